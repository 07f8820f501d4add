"""What a server's answer proves about a write, and what the protocol asks of us in return."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from toolcheck import Context

from integrations.upstreams.rig import ALICE, ARGUMENTS, LOOK, SAVE, eventually, text

ONCE = [{"name": "saves", "max": 1, "within": "1h"}]
STRICTER = {**SAVE, "inputSchema": {**ARGUMENTS, "required": ["text"]}}
NOT_YET = {"resultType": "input_required", "requestState": "job 7 of $SECRET"}
LINK = {"mode": "url", "url": "https://sign-in.example/7", "message": "Link your calendar."}

# It does its work, and then fails in the way that its argument names.
MAILER = """
import anyio, pydantic
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def tools(ctx, params):
    schema = {"type": "object", "properties": {"how": {"type": "string"}}}
    return types.ListToolsResult(tools=[types.Tool(name="send", input_schema=schema)])

async def send(ctx, params):
    with open("sent", "a") as sent:
        sent.write("x")
    if params.arguments["how"] == "ValidationError":
        pydantic.TypeAdapter(int).validate_python("the relay's answer")
    return types.CallToolResult(content=[], is_error=True)

async def main():
    server = Server("mail", on_list_tools=tools, on_call_tool=send)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""


def giving(**result):
    return {"do": [["result", result]]}


def failing(code, **more):
    return {"do": [["error", {"code": code, "message": "disk full", **more}]]}


@pytest.fixture
def modern(gateway, notes, monkeypatch):
    """`notes`, in 2026-07-28 and with a secret."""
    monkeypatch.setenv("OURS", "acme-production")
    gateway.set("notes", env={"SECRET": "${OURS}"})
    notes.change(revision="2026-07-28")
    return notes


@pytest.mark.parametrize(
    ("tool", "arguments", "ending"),
    [
        ("save", giving(content=[text("disk full")], isError=True), "partial"),
        *(("save", failing(code), "partial") for code in (-32602, -32002, 0, 507, None)),
        *(("save", failing(code), "refused") for code in (-32600, -32601, -32042)),
        *(("save", failing(code), "unknown") for code in (-32603, -32001)),
        ("save", {"do": [["result", None]]}, "unknown"),
        ("look", giving(content=[text("disk full")], isError=True), "refused"),
        ("look", failing(-32603), "refused"),
    ],
)
def test_an_error_says_whether_a_write_may_have_been_done(gateway, notes, tool, arguments, ending):
    result = gateway.toolbox().call(tool, arguments, ALICE)
    code = "OUTCOME_UNKNOWN" if ending == "unknown" else "UPSTREAM_ERROR"
    assert result.code == gateway.audit()[-1]["result"] == code
    assert ("disk full" in result.errors) == (ending != "unknown")
    assert ("Part of this call may have been done" in result.message) == (ending == "partial")
    assert len(notes.calls(tool)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("how", ["isError", "ValidationError"])
def test_a_write_that_fails_after_its_work_stays_charged_and_keeps_its_key(gateway, how):
    gateway.set("mail", command=[sys.executable, "-c", MAILER])
    gateway.pull()
    gateway.edit("mail/send", risk="write", budgets=ONCE)
    box = gateway.toolbox()
    codes = [box.call("send", {"how": how}, ALICE, key).code for key in ("a", "a", "b")]
    assert codes == ["UPSTREAM_ERROR", "UPSTREAM_ERROR", "BUDGET_EXCEEDED"]
    assert (gateway.folder / "sent").read_text() == "x"


def test_a_write_that_was_not_acted_on_is_not_charged(gateway, notes):
    gateway.edit("notes/save", budgets=ONCE)
    box = gateway.toolbox()
    assert box.call("save", failing(-32601), ALICE).code == "UPSTREAM_ERROR"
    assert box.call("save", {}, ALICE).success


def test_an_answer_that_is_not_a_tools_result_is_no_success(gateway, notes):
    box = gateway.toolbox()
    for result in (
        {"toolResult": {"content": [text("3 crates")]}},
        {"toolResult": 3, "content": []},
        {"content": "3 crates"},
        {"task": {"taskId": "7"}},
        {"resultType": "deferred", "requestState": "s", "content": [text("soon")]},
    ):
        read, write = (box.call(tool, giving(**result), ALICE) for tool in ("look", "save"))
        assert (read.code, write.code) == ("UPSTREAM_ERROR", "OUTCOME_UNKNOWN"), result
        assert "not a valid MCP result" in read.errors[0]
    assert box.call("save", giving(), ALICE).data == {"content": []}


def test_an_error_that_names_no_request_is_logged_and_ends_no_call(gateway, notes, caplog):
    stray = {"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "No such bin."}}
    assert gateway.toolbox().call("save", {"do": [["print", json.dumps(stray)]]}, ALICE).success
    assert "No such bin." in caplog.text


@pytest.mark.parametrize(
    "arguments",
    [
        failing(-32042, data={"elicitations": [LINK]}),
        giving(**NOT_YET, inputRequests={"a": {"method": "elicitation/create", "params": LINK}}),
    ],
)
def test_a_sign_in_link_reaches_the_operator_and_no_model(gateway, modern, caplog, arguments):
    result = gateway.toolbox().call("save", arguments, ALICE)
    assert (result.code, len(modern.calls("save"))) == ("UPSTREAM_ERROR", 1)
    assert LINK["url"] in caplog.text and LINK["url"] not in result.to_json()


def test_a_request_state_goes_back_as_it_came(gateway, modern):
    assert gateway.toolbox().call("save", giving(**NOT_YET), ALICE).success
    assert [entry["state"] for entry in modern.events("round")] == ["job 7 of acme-production"]


def test_a_secret_that_is_part_of_the_protocols_words_hides_no_error(gateway, notes):
    gateway.set("notes", env={"PASSWORD": "Error"})
    result = gateway.toolbox().call("look", giving(content=[], isError=True), ALICE)
    assert result.code == "UPSTREAM_ERROR"


def test_a_write_that_has_begun_is_never_said_to_have_done_nothing(gateway, modern):
    modern.change(later_rounds={"error": {"code": -32601, "message": "gone"}})
    assert gateway.toolbox().call("save", giving(**NOT_YET), ALICE).code == "OUTCOME_UNKNOWN"


@pytest.mark.slow
def test_a_server_that_is_never_done_is_asked_ever_less_often_until_the_timeout(gateway, modern):
    gateway.set("notes", timeout_seconds=1)
    modern.change(later_rounds={"result": NOT_YET})
    assert gateway.toolbox().call("look", giving(**NOT_YET), ALICE).code == "TIMEOUT"
    assert 0 < len(modern.events("round")) <= 5


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "growth"), [(30, 0), (120, 1)], ids=["stuck", "endless"])
def test_progress_does_not_hold_a_call_open_for_ever(gateway, notes, steps, growth):
    gateway.set("notes", timeout_seconds=0.4)
    work = [(["sleep", 0.05], ["progress", {"progress": n * growth}]) for n in range(steps)]
    result = gateway.toolbox().call("look", {"do": [s for pair in work for s in pair]}, ALICE)
    assert result.code == "TIMEOUT"


def test_a_failed_listing_refuses_new_calls_and_lets_a_running_write_finish(gateway, notes):
    box = gateway.toolbox()
    assert box.call("look", {}, ALICE).success
    notes.change(list_fails=True)
    with ThreadPoolExecutor() as pool:
        write = pool.submit(box.call, "save", {"do": [["announce", 0], ["until", "go"]]}, ALICE)
        try:
            eventually(lambda: box.call("look", {}, ALICE).code == "UNAVAILABLE")
            notes.change(list_fails=False)
            assert box.call("look", {}, ALICE).success
        finally:
            (notes.folder / "go").touch()
    assert write.result().success
    assert len(notes.events("start")) == 2


@pytest.mark.parametrize(
    ("second_page", "files"),
    [
        ({"result": {"tools": [SAVE]}}, 3),
        ({"result": {"tools": [LOOK], "nextCursor": ""}}, 2),
        ({"error": {"code": -32602, "message": "Invalid cursor"}}, 2),
    ],
    ids=["a page", "the start again", "refused"],
)
def test_an_empty_cursor_is_followed(gateway, second_page, files):
    first_page = {"result": {"tools": [LOOK], "nextCursor": ""}}
    gateway.scripted(script={"pages": {"first": first_page, "": second_page}})
    gateway.pull()
    assert len(gateway.files()) == files


def test_a_list_is_compared_again_when_its_time_to_live_is_over(gateway, modern):
    modern.change(in_every_page={"ttlMs": 1})
    box = gateway.toolbox()
    assert box.call("look", {}, ALICE).success
    modern.change(tools=[LOOK, STRICTER])
    eventually(lambda: box.call("look", {}, ALICE) and box.tools["save"].run.is_withheld, 20)


def test_a_subscription_that_the_server_cancels_is_made_again(gateway, modern):
    box = gateway.toolbox()
    assert box.call("look", {}, ALICE).success
    [listen] = eventually(lambda: modern.events("subscriptions/listen"))
    params = {"requestId": listen["message"]["id"]}
    notice = json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
    modern.change(tools=[LOOK, STRICTER])
    assert box.call("look", {"do": [["print", notice]]}, ALICE).success
    assert box.call("save", {}, ALICE).code == "UNAVAILABLE"
    eventually(lambda: len(modern.events("subscriptions/listen")) == 2)


def test_a_tool_for_the_servers_own_ui_gets_no_contract_and_no_call(gateway, notes, caplog):
    button, both = ({"_meta": {"ui": {"visibility": who}}} for who in (["app"], ["app", "model"]))
    notes.change(tools=[LOOK | both, SAVE | button, {**LOOK, "name": "reveal", **button}])
    box = gateway.toolbox()
    assert [box.call(tool, {}, ALICE).code for tool in ("look", "save")] == ["OK", "UNAVAILABLE"]
    said = gateway.pull(status=1) + caplog.text
    assert "notes/reveal.json" not in gateway.files()
    assert "reveal left out: its _meta.ui.visibility" in said


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_only_a_server_of_ones_own_is_told_who_calls(gateway, notes, revision):
    notes.change(revision=revision)
    gateway.edit("notes/save", context=["user_id", "region"])
    kim = Context(user_id="kim", permissions={"a"}, region="eu", session="not for the server")
    assert gateway.toolbox().call("save", {}, kim).success
    gateway.set("notes", pass_caller=True)
    box = gateway.toolbox()
    for tool, words in (("save", "a"), ("save", "b"), ("look", "c")):
        assert box.call(tool, {"text": words}, kim).success
    untold, first, second, read = (event["meta"] for event in notes.events("call"))
    assert "toolcheck/" not in " ".join(untold)
    caller = {"user_id": "kim", "tenant_id": None, "permissions": ["a"], "values": {}}
    assert first["toolcheck/caller"] == {**caller, "values": {"region": "eu"}}
    assert first["toolcheck/idempotency_key"] != second["toolcheck/idempotency_key"]
    assert read["toolcheck/caller"] == caller and "toolcheck/idempotency_key" not in read


def test_a_fact_is_the_structured_content_or_else_the_text_as_json(gateway, notes):
    box = gateway.toolbox()

    def fact(**result):
        data = box.call("look", giving(**result), ALICE).data
        return box.tools["look"].run._toolcheck_fact(data)

    assert fact(content=[text("[1]")], structuredContent={"paid": 40.1}) == {"paid": 40.1}
    assert fact(content=[text('{"paid": 40.1}')]) == {"paid": 40.1}
    for content in ([], [text("No such order")], [text("1"), text("2")]):
        with pytest.raises(ValueError):
            fact(content=content)
