"""`toolcheck lint`, its settings, its output and its manual."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner
from toolcheck._cli import cli
from toolcheck._cli.findings import show_findings
from toolcheck._dev.findings import Finding
from toolcheck._dev.lint.rules import RULES, reference

from support.projects import json_lines, toolcheck, write_json
from support.shared import ROOT
from support.tools import closed

VAGUE = {
    "name": "get_room",
    "description": "Look up a room.",
    "risk": "read",
    "parameters": closed(
        ["id", "floor"],
        id={"type": "integer", "description": "The room."},
        floor={"type": "integer", "description": "Its floor."},
    ),
}


@pytest.fixture(autouse=True)
def outside_github(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs lint in a project with one vague name, under the given lint settings."""
    write_json(tmp_path / "schemas/get_room.json", VAGUE)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, settings=""):
        (tmp_path / "pyproject.toml").write_text(f"[tool.toolcheck.lint]\n{settings}\n")
        return CliRunner().invoke(cli, ["lint", *arguments])

    return run


def test_our_own_contracts_are_clean():
    done = toolcheck("lint", cwd=ROOT)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_a_new_project_is_clean(tmp_path):
    assert toolcheck("init", cwd=tmp_path).returncode == 0
    assert toolcheck("lint", cwd=tmp_path).returncode == 0


def test_text_gives_place_rule_and_fix(run):
    done = run()
    first, at, fix, summary = done.stdout.splitlines()
    assert done.exit_code == 1
    assert first.startswith("schemas/get_room.json:8: warning vague-name: get_room: id ")
    assert (at, fix[:7]) == ("  at: /parameters/properties/id", "  fix: ")
    assert summary == "1 warning(s) in 1 contract(s)"


def test_json_is_one_object_a_finding(run):
    [line] = json_lines(run("--format", "json").stdout)
    assert list(line) == ["tool", "rule", "severity", "file", "line", "path", "message", "fix"]


def test_github_is_one_annotation_a_finding(run):
    [line] = run("--format", "github").stdout.splitlines()
    assert line.startswith("::warning file=schemas/get_room.json,line=8,title=vague-name::")


def test_an_annotation_names_its_file_from_the_top_of_the_checkout(run, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    assert f" file={tmp_path.name}/schemas/get_room.json," in run("--format", "github").stdout


def test_information_alone_exits_0(run):
    done = run(settings='severity = { vague-name = "info" }')
    assert (done.exit_code, "info vague-name" in done.stdout) == (0, True)


def test_a_project_can_switch_a_rule_off_and_set_the_limit(run):
    ignore = 'ignore = { vague-name = "These mirror an API." }'
    assert run(settings=ignore).exit_code == 0
    done = run("--format", "json", settings=f"{ignore}\nmax_parameters = 1")
    assert [line["rule"] for line in json_lines(done.stdout)] == ["too-many-parameters"]


def test_schemas_alone_takes_settings_only_from_a_named_project(run):
    ignore = 'ignore = { vague-name = "These mirror an API." }'
    assert run("--schemas", "schemas", settings=ignore).exit_code == 1
    assert run("--schemas", "schemas", "--project", ".", settings=ignore).exit_code == 0


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            'ignore = { vague-names = "Why." }',
            "ignore.vague-names is not a lint rule; write vague-name",
        ),
        ('severity = { zzz = "info" }', "severity.zzz is not a lint rule"),
        ('ignore = ["vague-name"]', "ignore must be a table"),
        ('ignore = { vague-name = " " }', "must be the reason"),
        ('severity = { vague-name = "off" }', "must be error, warning or info"),
        ("max_parameters = true", "must be a whole number"),
        ("ignored = {}", "did you mean ignore?"),
    ],
)
def test_a_faulty_setting_exits_2(run, settings, said):
    done = run(settings=settings)
    assert (done.exit_code, said in done.stderr) == (2, True)


def test_a_contract_that_does_not_load_exits_2(run, tmp_path):
    write_json(tmp_path / "schemas/bad.json", {**VAGUE, "name": "bad", "permisions": []})
    done = run()
    assert (done.exit_code, "did you mean permissions?" in done.stderr) == (2, True)


AWKWARD = Finding("t\x1b[2J", "r", "info", "a,b:c%.json", 3, "/x", "5%0A\r\n::error::x", "f", {})


def test_text_from_a_file_stays_inert(capsys):
    show_findings([AWKWARD], "text")
    assert capsys.readouterr().out.split("\n") == [
        r"a,b:c%.json:3: info r: t\u001b[2J: 5%0A\u000d\u000a::error::x",
        *("  at: /x", "  witness: {}", "  fix: f", ""),
    ]


def test_an_annotation_is_escaped(capsys):
    show_findings([AWKWARD], "github")
    assert capsys.readouterr().out == (
        "::notice file=a%2Cb%3Ac%25.json,line=3,title=r::"
        r"t\u001b[2J: 5%250A\u000d\u000a::error::x%0Aat: /x%0Awitness: {}%0Afix: f" + "\n"
    )


def test_json_keeps_the_text_and_an_empty_witness(capsys):
    show_findings([AWKWARD], "json")
    assert json.loads(capsys.readouterr().out) == vars(AWKWARD)


def test_the_manual_holds_the_rule_table_of_the_code(run):
    table = run("--rules").stdout
    assert table.splitlines() == reference()
    assert f"\n\n{table}\n" in (ROOT / "docs/reference/lint-and-diff.md").read_text("utf-8"), (
        "paste `lint --rules`"
    )
    assert [line["id"] for line in json_lines(run("--rules", "--format", "json").stdout)] == [
        *RULES
    ]


def test_each_hook_is_a_command_line_that_parses():
    entries = re.findall(r"entry: (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
    commands = [shlex.split(entry)[1:] for entry in entries]
    assert [name for name, *_ in commands] == ["generate", "lint", "diff"]
    for name, *arguments in commands:
        cli.get_command(None, name).make_context(name, arguments)
