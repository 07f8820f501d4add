"""The manual's other examples, its tables and its links."""

import inspect
import json
import re
import shlex

import pytest
import toolcheck
from toolcheck._base.text.messages import BUILT_IN_CODES
from toolcheck._cli import cli
from toolcheck._project.settings import find_project

from support.docs import code_blocks, run_example
from support.shared import ROOT
from support.tools import folder_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


@pytest.fixture(autouse=True)
def own_order_book(tmp_path, monkeypatch):
    monkeypatch.setenv("ORDERS_STATE", str(tmp_path / "state"))


@pytest.mark.parametrize(
    "page",
    [
        "docs/reference/calls.md",
        "docs/reference/approvals.md",
        "docs/reference/budgets.md",
        "docs/reference/contract.md",
    ],
)
def test_an_example_meets_its_own_assertions(page):
    [example] = code_blocks(page)
    assert "\nassert " in example
    run_example(example, {})["box"].close()


def test_the_sandbox_example_passes(tmp_path):
    names = run_example(code_blocks("docs/guides/testing.md")[1], {})
    names["test_an_order_is_not_refunded_twice"](tmp_path)
    assert not (tmp_path / "state").exists()


def test_the_sample_contract_loads():
    [contract] = code_blocks("docs/reference/contract.md", "json")
    shared = json.loads(text_of("schemas/_shared.json"))
    folder = folder_of({"refund.json": json.loads(contract), "_shared.json": shared})
    assert list(folder.contracts) == ["refund_order"]


def test_the_sample_settings_are_known(tmp_path):
    [settings] = code_blocks("docs/reference/cli.md", "toml")
    (tmp_path / "pyproject.toml").write_text(settings)
    assert find_project(tmp_path).context().permissions == {"orders:refund"}


def test_the_sample_commands_parse():
    text = (
        code_blocks("docs/guides/testing.md", "yaml")[0]
        + code_blocks("docs/reference/audit.md", "sh")[0]
    )
    text += code_blocks("docs/reference/approvals.md", "sh")[0]
    commands = re.findall(r"(?:^|run: )toolcheck (.*)", text, re.MULTILINE)
    assert len(commands) == 7
    for name, *arguments in map(shlex.split, commands):
        cli.get_command(None, name).make_context(name, arguments)


def first_column(page):
    """The names that the page's tables explain."""
    cells = re.findall(r"^\| (.*?) \|", text_of(page), re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(.*?)`", cell)}


def test_the_table_of_commands_is_the_command_lines_own_help():
    commands = {name: cli.get_command(None, name) for name in cli.list_commands(None)}
    table = "\n".join(f"| `{name}` | {c.get_short_help_str(200)} |" for name, c in commands.items())
    assert f"|---|\n{table}\n\n" in text_of("docs/reference/cli.md"), table


def test_every_contract_key_has_a_row():
    keys = json.loads(text_of("runtime/toolcheck/contract.schema.json"))["properties"]
    own = {key for key in keys if not key.startswith(("$", "x-"))}
    assert own - first_column("docs/reference/contract.md") == set()


def test_every_code_and_toolbox_option_has_a_row():
    options = set(inspect.signature(toolcheck.Toolbox.__init__).parameters) - {"self", "tools"}
    assert {*BUILT_IN_CODES, *options} - first_column("docs/reference/calls.md") == set()


def test_every_public_name_is_documented():
    manual = "".join(map(text_of, PAGES))
    assert [name for name in toolcheck.__all__ if name not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    index = text_of("docs/README.md")
    assert page.name == "README.md" or f"({page.relative_to(ROOT / 'docs')})" in index
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.is_file(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], file
