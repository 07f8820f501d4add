"""The examples in the pages on replay and sources."""

import shlex

import pytest

from support.docs import blocks, code_blocks, run_example
from support.replay import run

PAGE = "docs/guides/changing-a-contract.md"


@pytest.fixture(autouse=True)
def saved_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "next").mkdir()
    for _, name, text in blocks(PAGE):
        if name:
            (tmp_path / name).write_text(text, "utf-8")


@pytest.mark.parametrize("session", code_blocks(PAGE, "console"), ids=lambda s: s.split("\n")[0])
def test_a_command_prints_what_the_page_shows(session):
    command, _, shown = session.partition("\n")
    assert run(*shlex.split(command)[2:]).output == shown


@pytest.mark.parametrize(
    "page", ["docs/reference/sources.md", "docs/guides/changing-a-contract.md"]
)
def test_an_example_meets_its_own_assertions(page):
    example = code_blocks(page)[0]
    assert "\nassert " in example
    run_example(example, {})["box"].close()
