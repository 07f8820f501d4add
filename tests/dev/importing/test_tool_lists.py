"""Tool lists as people have them, and what overwriting a contract would lose."""

import json

import pytest
from toolcheck import load_contracts

from support.projects import write_json
from support.tools import closed, judged


def tool(name):
    return {"name": name, "inputSchema": closed(city={"type": "string", "title": "城市 {"})}


def page(name, **more):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool(name)], **more}})


FIRST, LAST = page("a", nextCursor="p2"), page("b")
GREETING = json.dumps({"jsonrpc": "2.0", "id": 0, "result": {"capabilities": {"tools": {}}}})


@pytest.mark.parametrize(
    "document",
    [
        [{"type": "function", "function": {"name": "ping"}}],
        [{"type": "function", "function": {"name": "ping", "parameters": None}}],
        [{"type": "function", "name": "ping", "parameters": None, "strict": None}],
        {"functions": [{"name": "ping", "description": "Ping."}]},
        {"tools": [{"name": "ping", "annotations": {"title": "Ping"}}]},
        {"tools": [{"name": "ping", "inputSchema": None}]},
        {"tools": [{"type": "custom", "name": "ping", "input_schema": None}]},
        {"toolConfig": {"tools": [{"toolSpec": {"name": "ping"}}]}},
        {"tools": [{"function_declarations": [{"name": "ping"}]}]},
        {"name": "ping"},
    ],
)
def test_a_function_that_states_no_parameters_takes_none(run_import, tmp_path, document):
    assert run_import(data=json.dumps(document).encode()).exit_code == 0
    schema = load_contracts(tmp_path / "schemas")["ping"].parameters
    assert [judged(schema, call)[0].success for call in ({}, {"a": 1})] == [True, False]


@pytest.mark.parametrize("key", ["paramters", "schema", "args"])
def test_a_schema_under_an_unknown_key_does_not_pass_for_none(run_import, key):
    done = run_import(data=json.dumps([{"name": "t", key: closed(a={})}]).encode())
    assert (done.exit_code, done.stdout, key in done.stderr) == (1, "", True)


def as_events(*messages):
    return "".join(f"event: message\nid: 1\ndata: {message}\n\n" for message in messages)


@pytest.mark.parametrize(
    "text",
    [
        as_events(FIRST, LAST),
        as_events(GREETING, FIRST, LAST).replace("\n", "\r\n"),
        "\ufeff: ping\n\ndata: /messages?id=1\n\n" + as_events(FIRST, LAST).rstrip(),
        as_events(FIRST, LAST.replace('"result"', '\ndata: "result"'), "[DONE]"),
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + as_events(FIRST, LAST),
        f"{GREETING}\n{FIRST}\n{LAST}\n",
        f"{FIRST}{LAST}",
        f"[{FIRST}, {LAST}]",
    ],
    ids=range(8),
)
def test_pages_are_read_however_they_were_saved(run_import, tmp_path, text):
    done = run_import("-", stdin=text.encode())
    assert (done.exit_code, list(load_contracts(tmp_path / "schemas"))) == (0, ["a", "b"])


def test_a_list_with_more_pages_says_how_to_get_them(run_import, tmp_path):
    done = run_import(data=FIRST.encode(), name="1.json")
    assert (done.exit_code, 'with the cursor "p2"' in done.stderr) == (1, True)
    assert list(load_contracts(tmp_path / "schemas")) == ["a"]
    done = run_import(tmp_path / "1.json", "--force", data=LAST.encode())
    assert (done.exit_code, list(load_contracts(tmp_path / "schemas"))) == (0, ["a", "b"])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (as_events(FIRST[:-5]), "the data of an event is not JSON"),
        (f"{FIRST}\n{LAST[:-5]}", "line 2"),
        ('{"jsonrpc": "2.0", "error": {"message": "No session"}}', "No session"),
        (as_events(GREETING), "no tool"),
    ],
)
def test_a_reply_that_holds_no_list_is_named(run_import, text, said):
    done = run_import("-", stdin=text.encode())
    assert (done.exit_code, said in done.stderr) == (2, True)


def test_a_tuple_in_the_old_spelling_is_carried(run_import, tmp_path):
    point = {"type": "array", "items": [{"type": "number"}], "additionalItems": False}
    run_import(data=json.dumps([{"name": "t", "inputSchema": closed(at=point)}]).encode())
    schema = load_contracts(tmp_path / "schemas")["t"].parameters
    verdicts = [judged(schema, {"at": at})[0].success for at in ([1], ["a"], [1, 2])]
    assert verdicts == [True, False, False]


def test_force_says_what_it_loses_and_without_it_what_it_would(run_import, tmp_path):
    tightened = {
        "name": "a",
        "risk": "write",
        "permissions": ["cities:edit"],
        "budgets": [{"name": "edits", "max": 3, "within": "1h"}],
        "parameters": closed(["city"], city={"type": "string", "x-from": ["user"]}),
    }
    file = write_json(tmp_path / "schemas/a.json", tightened)
    places = ["/risk", "/permissions", "/budgets", "/parameters/required"]
    places.append("/parameters/properties/city/x-from")
    asked = run_import(data=page("a").encode())
    assert [place for place in places if f"would lose {place}: " not in asked.stderr] == []
    assert (asked.exit_code, json.loads(file.read_bytes())) == (1, tightened)
    forced = run_import("--force", data=page("a").encode())
    assert [place for place in places if f"lost: {place}: " not in forced.stderr] == []
    assert "lost" not in run_import("--force", data=page("a").encode()).stderr


def test_a_yaml_contract_stays_yaml_and_its_comments_are_a_loss(run_import, tmp_path):
    run_import("--yaml", data=LAST.encode())
    file = tmp_path / "schemas/b.yaml"
    file.write_text("# Agreed with finance.\n" + file.read_text("utf-8"), "utf-8")
    assert "lost: its comments" in run_import("--force", data=LAST.encode()).stderr
    assert list((tmp_path / "schemas").iterdir()) == [file]


def test_a_number_too_large_to_write_leaves_its_tool_out(run_import):
    data = b'[{"name": "t", "parameters": {}, "examples": [{"arguments": {"n": 1e400}}]}]'
    done = run_import(data=data)
    assert (done.stdout, "too large" in done.stderr) == ("", True)


def test_names_that_differ_only_in_case_leave_a_folder_that_loads(run_import, tmp_path):
    done = run_import(data=json.dumps([tool("getOAuth"), tool("getOauth")]).encode())
    assert "differs from getOAuth only in case" in done.stderr
    assert list(load_contracts(tmp_path / "schemas")) == ["getOAuth"]


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf\r\n", b"HTTP/1.1 202 Accepted\r\n\r\n"])
def test_an_empty_file_is_named_as_empty(run_import, data):
    done = run_import(data=data)
    assert (done.exit_code, done.stderr.endswith("tools.json: is empty\n")) == (2, True)
