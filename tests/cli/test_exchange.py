import json

import pytest
from toolcheck import load_contracts, read_contract

from support.projects import toolcheck, write_json
from support.replies import TARGETS
from support.shared import ROOT, shared
from support.tools import closed, judged


def import_into(folder, document, *flags):
    source = write_json(folder / "list_tools.json", document)
    return toolcheck("import", source, "--schemas", folder / "schemas", *flags, cwd=folder)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_an_export_can_be_imported_again(tmp_path, target):
    export = toolcheck("export", "--for", target, "--strict", cwd=ROOT)
    assert (export.returncode, '"x-' in export.stdout) == (0, False)
    assert import_into(tmp_path, {"tools": json.loads(export.stdout)}).returncode == 0
    ours, theirs = load_contracts(ROOT / "schemas"), load_contracts(tmp_path / "schemas")
    assert {name: list(c.parameters["properties"]) for name, c in theirs.items()} == {
        name: list(c.parameters["properties"]) for name, c in ours.items()
    }
    assert theirs["queryOrderStatus"].risk == ("read" if target == "mcp" else "high")


@pytest.mark.slow
def test_a_real_tools_list_result_keeps_every_contract(tmp_path):
    tools = json.loads(shared("data/tools/signoz-mcp-server.json").read_bytes())
    assert (
        import_into(tmp_path, {"jsonrpc": "2.0", "id": 1, "result": {"tools": tools}}).returncode
        == 0
    )
    assert load_contracts(tmp_path / "schemas") == {
        tool["name"]: read_contract(tool) for tool in tools
    }


def test_import_overwrites_nothing_unasked_and_reports_what_it_leaves_out(tmp_path):
    mine = write_json(
        tmp_path / "schemas/sub/mine.json", {"name": "a", "parameters": closed(old={})}
    )
    tools = [
        {"name": "a", "input_schema": closed(new={})},
        {"name": "../../_b", "input_schema": closed()},
        {"name": "c", "input_schema": {"type": "nothing"}},
        {"type": "web_search_20250305", "name": "web_search"},
    ]
    run = import_into(tmp_path, tools)
    assert (run.returncode, "old" in mine.read_text()) == (1, True)
    assert all(
        said in run.stderr for said in ("--force overwrites", "entry 3: c:", "skipped entry 4")
    )
    assert set(load_contracts(tmp_path / "schemas")) == {"a", "../../_b"}
    assert (import_into(tmp_path, tools[:1], "--force").returncode, "new" in mine.read_text()) == (
        0,
        True,
    )


def test_a_bare_schema_and_geminis_own_dialect_are_imported(tmp_path):
    tags = {"type": "ARRAY", "items": {"type": "STRING"}, "maxItems": "1", "nullable": True}
    declaration = {"name": "tag", "parameters": {"type": "OBJECT", "properties": {"type": tags}}}
    import_into(
        tmp_path, [{"functionDeclarations": [declaration, {"name": "ping"}]}, {"googleSearch": {}}]
    )
    import_into(tmp_path, closed(tools={"type": "array"}))
    contracts = load_contracts(tmp_path / "schemas")
    assert set(contracts) == {"tag", "ping", "list_tools"}
    verdicts = [
        judged(contracts["tag"].parameters, {"type": v})[0].success
        for v in (None, ["a"], ["a", "b"])
    ]
    assert verdicts == [True, True, False]
