"""Where findings point, and where rules are switched off."""

import json

import pytest
from toolcheck._base.text.jsontext import follow
from toolcheck._contracts.loading.load import load_files
from toolcheck._dev.lint.run import lint
from toolcheck._dev.lint.settings import Settings

from support.tools import closed

LOOSE = {"type": "string", "description": "Some text."}
IGNORE = {"x-lint-ignore": {"unbounded-string": "The limit on a call's size is enough."}}
NOTE = {"$ref": "_shared.json#/$defs/Note"}


def tool(name, **properties):
    parameters = closed(properties, **properties)
    return {"name": name, "description": "A tool.", "risk": "read", "parameters": parameters}


def written(value):
    return json.dumps(value, indent=2)


def findings(*tools, shared=None):
    files = {f"{t['name']}.json": t for t in tools} | ({"_shared.json": shared} if shared else {})
    folder = load_files({name: written(v).encode() for name, v in files.items()}, "schemas")
    return lint(folder.contracts.values(), Settings({"withheld-argument": "See test_logs."}))


def test_a_finding_gives_the_file_line_and_pointer_of_a_published_form():
    published = {"name": "a", "description": "A tool.", "annotations": {"readOnlyHint": True}}
    published["inputSchema"] = closed(["note"], note=LOOSE)
    [finding] = findings(published)
    assert (finding.tool, finding.file) == ("a", "schemas/a.json")
    assert follow(published, finding.path) == LOOSE
    assert written(published).split("\n")[finding.line - 1].strip() == '"note": {'


def test_a_finding_in_a_shared_file_is_reported_once():
    tools = tool("a", note=NOTE, title=NOTE), tool("b", body=NOTE)
    [finding] = findings(*tools, shared={"$defs": {"Note": LOOSE}})
    assert (finding.file, finding.path, finding.line) == ("schemas/_shared.json", "/$defs/Note", 3)


def test_the_rarer_spelling_is_the_one_reported():
    short = {**LOOSE, "maxLength": 9}
    tools = tool("a", roomId=short), tool("b", roomId=short), tool("c", room_id=short)
    assert [(f.tool, f.fix) for f in findings(*tools)] == [("c", "rename it to roomId")]


def test_an_ignore_covers_its_own_place_and_rule_only():
    found = findings(tool("a", data=LOOSE | IGNORE, note=LOOSE))
    assert [(f.rule, f.path) for f in found] == [
        ("vague-name", "/parameters/properties/data"),
        ("unbounded-string", "/parameters/properties/note"),
    ]


def test_an_ignore_on_a_contract_covers_that_tool_only():
    assert [f.tool for f in findings(tool("a", note=LOOSE) | IGNORE, tool("b", note=LOOSE))] == [
        "b"
    ]


def test_an_ignore_covers_what_lies_below_it_through_references():
    shared = {"$defs": {"Note": {**closed(["body"], body=LOOSE), "description": "A note."}}}
    assert len(findings(tool("a", note=NOTE), shared=shared)) == 1
    assert findings(tool("a", note=NOTE | IGNORE), shared=shared) == []


def test_an_ignore_beside_one_reference_leaves_the_others():
    shared = {"$defs": {"Note": LOOSE}}
    [finding] = findings(tool("a", note=NOTE | IGNORE), tool("b", note=NOTE), shared=shared)
    assert finding.tool == "b"
    [finding] = findings(tool("a", note=NOTE | IGNORE, title=NOTE), shared=shared)
    assert finding.message.startswith("title ")


@pytest.mark.parametrize(
    "shared", [{"$defs": {"Note": LOOSE | IGNORE}}, {"$defs": {"Note": LOOSE}, **IGNORE}]
)
def test_an_ignore_in_a_shared_file_serves_every_tool(shared):
    assert findings(tool("a", note=NOTE), tool("b", note=NOTE), shared=shared) == []


def test_an_unknown_id_at_the_top_of_a_shared_file_is_reported():
    shared = {"$defs": {"Note": LOOSE | IGNORE}, "x-lint-ignore": {"open-objects": "A typo."}}
    [finding] = findings(tool("a", note=NOTE), tool("b", note=NOTE), shared=shared)
    assert (finding.path, finding.fix) == ("/x-lint-ignore/open-objects", "write open-object")


def test_a_meta_schema_is_not_linted():
    meta = {"$ref": "https://json-schema.org/draft/2020-12/schema"}
    found = findings(tool("a", layout=meta | {"description": "A schema."}, note=LOOSE))
    assert [finding.path for finding in found] == ["/parameters/properties/note"]


def test_definitions_that_double_at_each_level_are_visited_once():
    levels = {"Note": {"anyOf": [{"$ref": "#/$defs/L0"}]}, "L40": LOOSE}
    for level in range(40):
        levels[f"L{level}"] = {"anyOf": [{"$ref": f"#/$defs/L{level + 1}"} for _ in range(2)]}
    [finding] = findings(tool("a", note=NOTE), shared={"$defs": levels})
    assert finding.path == "/$defs/L40"
