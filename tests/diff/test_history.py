"""Real changes to real tools, from the history of GitHub's MCP server."""

from collections import Counter

import jsonschema
import pytest
from click.testing import CliRunner
from toolcheck._cli import cli

from support.projects import json_lines, write_json
from support.shared import read_lines, shared
from support.tools import judged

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
    call = {"inputs": {"environment": "staging"}}
    for inputs in ({"type": "object"}, {"type": "object", "properties": {}}):
        result, runs = judged({"type": "object", "properties": {"inputs": inputs}}, call)
        assert (result.code, runs) == ("OK", [call])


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
