"""Real changes to real tools, from the history of GitHub's MCP server."""

from collections import Counter

import jsonschema
import pytest
from click.testing import CliRunner
from toolcheck import read_contract
from toolcheck._cli import cli
from toolcheck._dev.diff.compare import diff_contract

from support.projects import json_lines, write_json
from support.shared import read_lines, shared

pytestmark = pytest.mark.slow

ABOUT_ARGUMENTS = {"arguments-narrowed", "parameter-dropped"}


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    """Each usable change's two schemas, with the command's exit status and findings."""
    folder, found = tmp_path_factory.mktemp("history"), []
    for row in read_lines(shared("data/history.jsonl")):
        schemas = [row[side].get("inputSchema") for side in ("before", "after")]
        if not all(schemas):
            continue
        for side in ("before", "after"):
            write_json(folder / side / "tool.json", row[side])
        command = ["diff", str(folder / "before"), str(folder / "after"), "--format", "json"]
        done = CliRunner().invoke(cli, command)
        found.append((*schemas, done.exit_code, json_lines(done.stdout)))
    return found


def accepts(schema, call):
    return jsonschema.Draft202012Validator(schema).is_valid(call)


def test_each_change_gets_its_verdict(changes):
    verdicts = Counter()
    for _, _, status, findings in changes:
        rules = {finding["rule"] for finding in findings}
        verdict = min(rules & ABOUT_ARGUMENTS, default="compatible")
        verdicts[verdict] += 1
        assert "undecided" not in rules
        assert status == any(finding["severity"] != "info" for finding in findings)
        assert status == 1 or verdict == "compatible"
    assert verdicts == {"arguments-narrowed": 21, "parameter-dropped": 11, "compatible": 130}


def test_an_empty_list_of_properties_drops_no_parameter():
    """Two changes only add one, and look like drops if every such object is closed."""

    def failures(before, after):
        schemas = ({"type": "object", "properties": {"inputs": s}} for s in (before, after))
        old, new = (read_contract({"name": "tool", "parameters": s}) for s in schemas)
        return [finding.rule for finding in diff_contract(old, new) if finding.fails]

    free_form, empty = {"type": "object"}, {"type": "object", "properties": {}}
    assert failures(free_form, empty) == failures(empty, free_form) == []
    assert failures(free_form | {"properties": {"ref": {}}}, empty) == ["parameter-dropped"]


def test_every_witness_holds_under_another_validator(changes):
    count = 0
    for before, after, _, findings in changes:
        for finding in (finding for finding in findings if finding["rule"] in ABOUT_ARGUMENTS):
            witness, count = finding["witness"], count + 1
            assert accepts(before, witness)
            assert witness.keys() <= before["properties"].keys()
            if finding["rule"] == "arguments-narrowed":
                assert not accepts(after, witness)
            else:
                assert witness.keys() - after.get("properties", {}).keys()
    assert count >= 34
