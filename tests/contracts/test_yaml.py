"""YAML contracts mean what their JSON means, and a faulty or hostile file is refused by line."""

import contextlib
import json
import subprocess
import sys
from functools import partial

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from toolcheck import ContractError, load_contracts, read_contract
from toolcheck._base.text.yamltext import MAX_BYTES, YamlError, dump_yaml, parse_yaml

from support.projects import write_json
from support.shared import real_tools

CONTRACT = """\
# A comment.
name: book
risk: write
parameters:
  type: object
  properties:
    room: {$ref: "_shared.yml#/$defs/Room"}
    nights:
      type: integer
      minimum: 1
"""
SHARED = "$defs:\n  Room: {type: string, description: 房间}\n"
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.text("ab #:-\n'\"|>,[]{}&*!?%@`0.e\\"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
PIECES = [*"[]{},:-?#|>'\"\t\r\\ \n", "a", "a: ", "- ", "\n  ", "&a ", "*a ", "<<: ", "!", "---\n"]


def parsed(text):
    return parse_yaml(text.encode())[0]


def faults_of(folder):
    with pytest.raises(ContractError) as caught:
        load_contracts(folder)
    return caught.value.faults


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[no, Yes, off, NO, y]", ["no", "Yes", "off", "NO", "y"]),
        ("[010, -7, 0x1F, 0o17, '010']", [10, -7, 31, 15, "010"]),
        ("[12:30, 1_000, 1.2.3]", ["12:30", "1_000", "1.2.3"]),
        ("[2026-01-02, 2026-01-02T10:00:00Z]", ["2026-01-02", "2026-01-02T10:00:00Z"]),
        ("[1.0, 1e3, .5, true, null, ~]", [1.0, 1000.0, 0.5, True, None, None]),
        ("{200: a, 010: b, true: c, 1.10: d}", {"200": "a", "010": "b", "true": "c", "1.10": "d"}),
        ('"\\ud83d\\ude00"', "\U0001f600"),
        ("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", {"a": {"x": 1, "y": 2}, "b": {"y": 3, "x": 1}}),
        ("%YAML 1.2\n---\na: |\n  b\n...\n", {"a": "b\n"}),
    ],
)
def test_a_value_means_what_a_person_expects(text, value):
    assert json.dumps(parsed(text)) == json.dumps(value)


def bomb(first):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join([f"a0: &a0 {first}", *levels])


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("name: a\nrisk: high\nrisk: read", 'duplicate key "risk"', 3),
        ("200: a\n'200': b", "duplicate key", 2),
        ("name: a\nx: !!python/object/apply:os.getcwd []", "tags are not allowed", 2),
        ("!!str name: a", "tags are not allowed", 1),
        (bomb("x"), "aliases repeat", 7),
        (bomb("x" * 10_000), "aliases repeat", 4),
        ("a: &a 1\nb: &a [*a]", "names no value that is complete", 2),
        ("- " * 100_000, "nested more than 100", 1),
        (f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", "nested more than 100", 2),
        ("#" * (MAX_BYTES + 1), "larger than 16 MiB", None),
        ("name: a\n---\nname: b", "one document", 2),
        ("%YAML 1.1\n---\na: no", "only YAML 1.2", 2),
        ("a: .inf", "not a finite number", 1),
        ("a: " + "9" * 5000, "1000 digits", 1),
        ("a:\n\tb: 1", "not a tab", 2),
        ("a: 1\nb: c: d", "is not YAML", 2),
        ("a: 1\n[b]: 2", "a key must be text", 2),
        ('a: "\\ud83d"', "half a surrogate", 1),
        ("a: 1\nb: \x1b", "U+001B", 2),
        ("a: |\n \n   b", "starts with a line of spaces", 3),
        ("# nothing\n", "is empty", 1),
        ("openapi: 3.1.0\npaths: {}", "toolcheck import", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_the_cause_and_the_line(tmp_path, text, cause, line):
    (tmp_path / "t.yaml").write_text(text)
    (fault,) = faults_of(tmp_path)
    assert (cause in fault.cause, fault.line) == (True, line), fault


def test_yaml_has_the_digest_of_its_json_however_it_was_saved(tmp_path):
    write_json(tmp_path / "json/book.json", parsed(CONTRACT.replace(".yml", ".json")))
    write_json(tmp_path / "json/_shared.json", parsed(SHARED))
    for name, text in (("book.YAML", CONTRACT), ("_shared.yml", SHARED)):
        (tmp_path / "yaml").mkdir(exist_ok=True)
        (tmp_path / "yaml" / name).write_text(text, "utf-8-sig", newline="\r\n")
    from_yaml, from_json = (load_contracts(tmp_path / form)["book"] for form in ("yaml", "json"))
    assert from_yaml.digest == from_json.digest


def test_a_fault_in_the_contract_names_its_line(tmp_path):
    (tmp_path / "book.yaml").write_text(CONTRACT.replace("1", "one").replace("write", "low"))
    (tmp_path / "_shared.yml").write_text(SHARED.replace("string", "text"), "utf-8")
    found = [(fault.file.rpartition("/")[2], fault.line) for fault in faults_of(tmp_path)]
    assert found == [("_shared.yml", 2), ("book.yaml", 3), ("book.yaml", 10)]


def test_a_file_that_only_looks_like_a_contract_is_reported(tmp_path):
    text = '{"name": "t", "parameters": {}}'
    meant = {"a.jsonc": "// soon", "b.json.txt": text, "c": CONTRACT, "d.toml": "[parameters]"}
    others = dict.fromkeys(["a.json.bak", "README.md", "_old.jsonc", ".a.swp"], text)
    for name, content in {**meant, **others, "notes.txt": "The parameters: see a."}.items():
        (tmp_path / name).write_text(content)
    assert {fault.file.rpartition("/")[2] for fault in faults_of(tmp_path)} == set(meant)


def test_a_tuple_in_the_old_spelling_is_told_the_way_out():
    point = {"type": "array", "items": [{"type": "number"}]}
    with pytest.raises(ContractError, match=r"/point/items: .*prefixItems.*draft-07"):
        read_contract({"name": "t", "parameters": {"properties": {"point": point}}})


@settings(max_examples=80)
@given(JSON_VALUES)
def test_what_is_written_is_read_back_by_either_version_of_yaml(value):
    text = dump_yaml({"value": value})
    assert json.dumps(parsed(text)["value"]) == json.dumps(value)
    assert json.dumps(yaml.safe_load(text)["value"]) == json.dumps(value)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join).map(str.encode) | st.binary())
def test_any_bytes_give_json_values_or_a_yaml_error(data):
    with contextlib.suppress(YamlError):
        value = parse_yaml(data)[0]
        assert json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) == value


@pytest.mark.slow
def test_json_contracts_load_no_yaml_parser(tmp_path):
    write_json(tmp_path / "t.json", {"name": "t", "parameters": {}})
    script = "import sys, toolcheck; toolcheck.load_contracts(sys.argv[1]); print(*sys.modules)"
    assert b"yaml" not in subprocess.check_output([sys.executable, "-c", script, tmp_path])


@pytest.mark.slow
@pytest.mark.parametrize(
    "dump", [dump_yaml, partial(yaml.safe_dump, sort_keys=False)], ids=["ours", "PyYAML"]
)
def test_the_real_definitions_have_the_same_digests_as_yaml(tmp_path, dump):
    def outcome(load, source):
        try:
            return load(source).digest
        except ContractError as error:
            return [(fault.path, fault.cause) for fault in error.faults]

    def from_yaml(tool):
        (tmp_path / "tool.yaml").write_text(dump(tool), "utf-8")
        return load_contracts(tmp_path)[tool.get("function", tool)["name"]]

    tools = [tool for tools in real_tools().values() for tool in tools]
    outcomes = [outcome(from_yaml, tool) for tool in tools]
    assert outcomes == [outcome(read_contract, tool) for tool in tools]
    assert sum(isinstance(digest, str) for digest in outcomes) == 611


@pytest.mark.parametrize("character", ["\x85", "\u2028", "\u2029"])
@pytest.mark.parametrize("style", ['"{}"', "'{}'", "{}", "|-\n  {}", ">-\n  {}"])
def test_what_only_yaml_1_1_takes_for_a_line_break_stays_as_it_is(character, style):
    text = f"a {character} b\U0010fffd"
    document = f'k{character}k: {style.format(text)}\nnext: "\\U0010FFFC"\n'
    assert parse_yaml(document.encode())[0] == {f"k{character}k": text, "next": "\U0010fffc"}
