import json
import subprocess
import sys

import jsonschema
import pytest
from toolcheck import ContractError, load_contracts, read_contract
from toolcheck._contracts.loading.checks import meta_schema

from support.projects import write_json
from support.shared import ROOT
from support.tools import closed, judged

PARAMETERS = closed(["city"], city={"type": "string", "description": "城市"})


def faults_of(folder):
    with pytest.raises(ContractError) as caught:
        load_contracts(folder)
    return caught.value.faults


@pytest.mark.parametrize(
    "definition",
    [
        {"name": "weather", "parameters": PARAMETERS},
        {
            "type": "function",
            "function": {"name": "weather", "parameters": PARAMETERS, "strict": True},
        },
        {"type": "function", "name": "weather", "description": None, "parameters": PARAMETERS},
        {"name": "weather", "input_schema": PARAMETERS, "cache_control": {"type": "ephemeral"}},
        {"name": "weather", "inputSchema": PARAMETERS, "outputSchema": None, "icons": []},
        {"name": "weather", "input_schema": PARAMETERS, "input_examples": [{"city": "Oslo"}]},
        {"toolSpec": {"name": "weather", "inputSchema": {"json": PARAMETERS}}},
        PARAMETERS,
    ],
)
def test_every_published_form_loads_as_a_high_risk_contract(tmp_path, definition):
    write_json(tmp_path / "nested" / "weather.json", definition)
    contract = load_contracts(tmp_path)["weather"]
    assert (contract.parameters, contract.risk) == (PARAMETERS, "high")


@pytest.mark.parametrize(("hint", "risk"), [(True, "read"), (False, "high"), ("true", "high")])
def test_only_a_true_read_only_hint_means_read(hint, risk):
    tool = {"name": "t", "inputSchema": PARAMETERS, "annotations": {"readOnlyHint": hint}}
    assert read_contract(tool).risk == risk


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({"name": "t", "parameters": {}, "permisions": ["a"]}, "did you mean permissions?"),
        ({"name": "t", "inputSchema": {}, "permisions": ["a"]}, "did you mean permissions?"),
        ({"name": "t", "parameters": {}, "confirmIf": True}, "did you mean confirm_if?"),
        (
            {"name": "t", "parameters": {"$ref": "#/$defs/ID", "$defs": {"Id": {}}}},
            "did you mean Id?",
        ),
        ({"name": "t", "parameters": {}, "owner": "me"}, "unknown key"),
        ({"name": "t", "parameters": {}, "risk": "low"}, "must be one of read, write, high"),
        ({"name": "t", "inputSchema": {}, "permissions": None}, "must be an array"),
        ({"name": "t", "parameters": {"permissions": ["a"]}}, "is ignored in a schema"),
        ({"type": "object", "risk": "read"}, "is ignored in a schema"),
        ({"name": "t", "parameters": closed(a={"x-sensitve": True})}, "did you mean x-sensitive?"),
        ({"name": "t", "parameters": closed(a={"x-sensitive": "yes"})}, "must be true or false"),
        ({"name": "t", "parameters": closed(a={"type": "strng"})}, "must be one of array"),
        ({"name": "t", "parameters": closed(a={"pattern": "("})}, "not an ECMA-262"),
        ({"name": "t", "parameters": {"type": "array"}}, "arguments are an object"),
        ({"name": "t", "parameters": {"$ref": "#"}}, "refers to itself"),
        ({"name": "t", "parameters": {"$schema": "urn:other"}}, "is not one of"),
        ({"name": "t", "parameters": closed(user_id={}), "context": ["user_id"]}, "from the host"),
        ({"name": "t", "parameters": {}, "errors": {"OK": "Fine."}}, "not a refusal"),
        ({"name": "t\n", "parameters": {}}, "no control characters"),
        ({"name": "t"}, "'parameters' is a required property"),
        ([{"name": "t", "parameters": {}}], "toolcheck import"),
    ],
)
def test_a_fault_names_its_file_line_and_cause(tmp_path, definition, cause):
    write_json(tmp_path / "t.json", definition)
    (fault,) = faults_of(tmp_path)
    assert cause in fault.cause
    assert fault.file.endswith("t.json")
    assert fault.line >= 1


def test_all_faults_are_reported_together_with_their_positions(tmp_path):
    (tmp_path / "a.json").write_text('{\n  "name": "a",\n  "parameters": {},\n}')
    (tmp_path / "b.json").write_text(
        '{\n "name": "b",\n "risk": 1,\n "parameters": {\n'
        '  "properties": {\n   "n": {"minimum": "1"}}}}'
    )
    found = [(f.file[-6:], f.line, f.path) for f in faults_of(tmp_path)]
    assert found == [
        ("a.json", 4, ""),
        ("b.json", 3, "/risk"),
        ("b.json", 6, "/parameters/properties/n/minimum"),
    ]


@pytest.mark.parametrize(
    ("content", "cause", "line"),
    [
        (b'{\n// note\n"name": "t"}', "no comments", 2),
        (b'{"name": "t",\n"name": "u"}', "duplicate key", 2),
        ('{\n"name": "订单"}'.encode("gbk"), "must be UTF-8", 2),
        ('{"name": "t"}'.encode("utf-16"), "must be UTF-8", 1),
        (b"", "is empty", 1),
    ],
)
def test_text_that_is_not_json_gets_its_cause(tmp_path, content, cause, line):
    (tmp_path / "t.json").write_bytes(content)
    (fault,) = faults_of(tmp_path)
    assert (cause in fault.cause, fault.line) == (True, line)


def test_files_as_people_save_them_load_like_clean_ones(tmp_path):
    definition = {"name": "t", "parameters": closed(a={"$ref": "../_共用 defs/ids.JSON#/$defs/Id"})}
    shared = {"$defs": {"Id": {"type": "string", "description": "编号"}}}
    for name, value in (("我的 tools/t.JSON", definition), ("_共用 defs/ids.JSON", shared)):
        write_json(tmp_path / "clean" / name, value)
        path = write_json(tmp_path / "saved" / name, value)
        path.write_bytes(
            b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\r\n"
        )
    (tmp_path / "saved" / "._t.json").write_bytes(b"\0\5\x16\7")
    clean = load_contracts(tmp_path / "clean")
    assert load_contracts(tmp_path / "saved") == clean
    script = "import sys, toolcheck; print(toolcheck.load_contracts(sys.argv[1])['t'].digest)"
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "saved"], env=ascii_locale
    )
    assert output.decode().strip() == clean["t"].digest


def test_a_reference_never_leaves_the_folder(tmp_path, model):
    outside = write_json(tmp_path / "_outside.json", {"type": "string"})
    references = [
        "../_outside.json",
        outside.as_uri(),
        str(outside),
        f"{model.url}/s.json",
        "b.json",
    ]
    for index, reference in enumerate(references):
        tool = {"name": f"t{index}", "parameters": closed(a={"$ref": reference})}
        write_json(tmp_path / "schemas" / f"t{index}.json", tool)
    write_json(tmp_path / "schemas" / "b.json", {"name": "b", "parameters": {}})
    (tmp_path / "schemas" / "_link.json").symlink_to(outside)
    causes = [fault.cause for fault in faults_of(tmp_path / "schemas")]
    assert sum("cannot resolve" in cause for cause in causes) == len(references)
    assert "is a link that leaves the folder" in causes


def test_names_that_differ_only_in_case_collide(tmp_path):
    write_json(tmp_path / "a.json", {"name": "close_account", "parameters": {}})
    write_json(tmp_path / "b.json", {"name": "Close_Account", "parameters": {}})
    (fault,) = faults_of(tmp_path)
    assert "a.json names a tool close_account" in fault.cause


@pytest.mark.parametrize(
    ("draft", "schema", "good", "bad"),
    [
        ("draft-04/schema#", {"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        (
            "draft-07/schema",
            {"items": [{"type": "string"}], "additionalItems": False},
            ["a"],
            ["a", 1],
        ),
        ("draft-07/schema#", {"dependencies": {"a": ["b"]}}, {"b": 1}, {"a": 1}),
        ("draft-07/schema#", {"format": "uuid"}, "123e4567-e89b-12d3-a456-426614174000", "x"),
    ],
)
def test_an_older_draft_keeps_its_meaning(draft, schema, good, bad):
    parameters = {"$schema": f"http://json-schema.org/{draft}", "properties": {"v": schema}}
    assert [judged(parameters, {"v": v})[0].code for v in (good, bad)] == ["OK", "INVALID_ARGUMENT"]


def test_the_shipped_meta_schema_takes_our_contracts_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(meta_schema())
    validator.check_schema(meta_schema())
    contract = json.loads((ROOT / "schemas" / "refund_order.json").read_bytes())
    assert validator.is_valid(contract)
    assert not validator.is_valid({**contract, "permisions": []})
