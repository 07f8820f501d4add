"""What only the MCP server has: the list, the forms, raw streams and identity over HTTP."""

import asyncio
import json
import subprocess
import sys
from datetime import timedelta

import httpx2
import pytest
from mcp import Client, types
from mcp.client.auth.utils import extract_resource_metadata_from_www_auth
from toolcheck._base.text.messages import say
from toolcheck.mcp import HttpApp, local_server

from integrations.frameworks.hosts import CHILD_ENV
from integrations.frameworks.mcp_host import (
    MODERN,
    NO,
    PATIENCE,
    YES,
    command,
    http_server,
    over_http,
    over_stdio,
    serving,
    talk,
    told,
)
from integrations.frameworks.shop import ALICE, BOB
from support.projects import toolcheck

REFUND = {"order": "A1", "cents": 500}
each_revision = pytest.mark.parametrize("mode", ["legacy", MODERN])


def refund(client):
    return client.call_tool("refund", REFUND)


def first_round(client):
    return client.session.call_tool("refund", REFUND, allow_input_required=True)


def second_round(state, name="refund", arguments=REFUND):
    answer = {"confirm": YES}
    return lambda c: c.call_tool(name, arguments, request_state=state, input_responses=answer)


@each_revision
def test_the_list_has_output_schemas_and_hints_and_only_permitted_tools(shop, mode):
    listed = talk(local_server(shop.box, ALICE), lambda client: client.list_tools(), mode)
    sent = [tool.model_dump(by_alias=True, exclude_none=True) for tool in listed.tools]
    assert sent == shop.box.definitions("mcp", ctx=ALICE)
    tools = {tool.name: tool for tool in listed.tools}
    assert "wipe" not in tools
    assert tools["look_up"].annotations.read_only_hint
    assert tools["refund"].annotations.destructive_hint
    assert tools["look_up"].output_schema["properties"]["data"]["anyOf"][0]["required"] == ["for"]
    assert listed.cache_scope == "private"


@each_revision
def test_an_unknown_tool_is_a_protocol_error_with_our_result(shop, mode):
    error = talk(local_server(shop.box, ALICE), lambda client: client.call_tool("lookUp"), mode)
    assert (error.code, error.data["code"]) == (-32602, "UNKNOWN_TOOL")
    assert "look_up" in error.message
    assert [record["result"] for record in shop.audit()] == ["UNKNOWN_TOOL"]


@each_revision
@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (YES, "OK"),
        (NO, "CANCELLED"),
        (types.ElicitResult(action="accept", content={"confirm": False}), "CANCELLED"),
        (types.ElicitResult(action="accept", content={"confirm": "yes"}), "NEED_CONFIRM"),
        (types.ElicitResult(action="accept"), "NEED_CONFIRM"),
        (types.ElicitResult(action="cancel"), "NEED_CONFIRM"),
        (None, "NEED_CONFIRM"),
    ],
)
def test_only_a_ticked_form_runs_the_call(shop, mode, answer, code):
    result = talk(local_server(shop.box, ALICE), refund, mode, answer)
    assert told(result)["code"] == code
    assert len(shop.runs()) == (code == "OK")
    assert len(shop.waiting()) == (code == "NEED_CONFIRM")
    assert not any(pending.id in result.model_dump_json() for pending in shop.waiting())


@each_revision
@pytest.mark.parametrize(("language", "targets"), [("en", "Targets (1): A1"), ("zh", "目标")])
def test_the_form_shows_the_preview_and_the_arguments(shop, mode, language, targets):
    forms = []
    server = local_server(shop.box.replace(language=language), ALICE)
    talk(server, refund, mode, lambda form: forms.append(form) or NO)
    summary, listed, reason, _, *arguments, ahead = forms[0].message.splitlines()
    assert reason == say("reason.high", language)
    assert summary == "Refund 500 cents."
    assert listed.startswith(targets)
    assert (arguments, ahead) == (['  order: "A1"', "  cents: 500"], say("ask.runs", language))


def test_a_client_that_fails_to_ask_leaves_the_call_waiting(shop):
    failure = types.ErrorData(code=-32603, message="no window")
    result = talk(local_server(shop.box, ALICE), refund, "legacy", failure)
    assert told(result)["code"] == "NEED_CONFIRM"
    assert len(shop.waiting()) == 1


@pytest.mark.slow
def test_an_open_call_ends_when_its_question_expires(shop):
    server = local_server(shop.box.replace(confirm_within=timedelta(milliseconds=50)), ALICE)

    async def run():
        never = asyncio.Event()
        options = {"mode": "legacy", "elicitation_callback": lambda *_: never.wait()}
        async with Client(server, **options) as client:
            return await refund(client)

    assert told(asyncio.run(run()))["code"] == "CONFIRMATION_EXPIRED"


def test_a_request_state_holds_for_one_user_tool_and_arguments(shop):
    alices, bobs = local_server(shop.box, ALICE), local_server(shop.box, BOB)
    state = talk(alices, first_round, answer=YES).request_state
    pending_id = shop.waiting()[0].id
    for server, retry in [
        (bobs, second_round(state)),
        (alices, second_round(state, arguments={**REFUND, "cents": 1})),
        (alices, second_round(state, name="credit")),
        (alices, second_round(f"other.{pending_id}")),
        (alices, second_round(pending_id)),
    ]:
        assert talk(server, retry, answer=YES).message == "Invalid or expired requestState"
    assert shop.runs() == []
    assert told(talk(alices, second_round(state), answer=YES))["code"] == "OK"


def test_an_answer_without_a_question_confirms_nothing(shop):
    def unasked(client):
        options = {"input_responses": {"confirm": YES}, "allow_input_required": True}
        return client.session.call_tool("refund", REFUND, **options)

    assert talk(local_server(shop.box, ALICE), unasked, answer=YES).request_state
    assert shop.runs() == []


@pytest.mark.slow
def test_with_no_elicit_a_client_cannot_confirm_even_with_a_true_state(shop):
    state = talk(local_server(shop.box, ALICE), first_round, answer=YES).request_state
    result = talk(over_stdio(shop, "--no-elicit"), second_round(state), answer=YES)
    assert told(result)["code"] == "NEED_CONFIRM"
    older = talk(local_server(shop.box, ALICE, elicit=False), refund, "legacy", YES)
    assert told(older)["code"] == "NEED_CONFIRM"
    assert shop.runs() == []
    assert shop.box.confirm(shop.waiting()[-1].id, ALICE).code == "OK"


_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
RAW_CALLS = [
    (b'{"order": "A1", "cents": 1, "cents": 500}', "INVALID_JSON"),
    (b'{"order": "A1", "cents": NaN}', "INVALID_JSON"),
    (b'{"order": "A1", "cents": 1e400}', "INVALID_JSON"),
    (b'{"order": "\\ud800", "cents": 5}', "INVALID_JSON"),
    (b'{"order": "A\xff", "cents": 5}', "INVALID_JSON"),
    (b'{"order": "A1", "cents": 1}, "arguments": {"order": "A1", "cents": 500}', "INVALID_JSON"),
    (b'{"order": ' + b"[" * 300 + b"]" * 300 + b"}", "LIMIT_EXCEEDED"),
    (b'["A1", 500]', "INVALID_ARGUMENT"),
]


def raw_call(name, arguments):
    head = f'"name": "{name}", "_meta": {json.dumps(_META)}, "arguments" : '.encode()
    return b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {%s}}' % (
        head + arguments
    )


SERVED_FROM_PYTHON = """
from toolcheck.mcp import serve_stdio
from integrations.frameworks.shop import ALICE, toolbox
serve_stdio(toolbox(), ALICE)
"""


@pytest.mark.parametrize("from_python", [False, True])
@pytest.mark.slow
def test_stdio_carries_raw_arguments_in_and_nothing_but_messages_out(shop, from_python):
    calls = [raw_call("refund", text) for text, _ in RAW_CALLS]
    calls.append(raw_call("look_up", b'{"order": "A1"}'))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    program = [sys.executable, "-c", SERVED_FROM_PYTHON] if from_python else command(shop)
    with subprocess.Popen(program, cwd=shop.folder, env=CHILD_ENV, **pipes) as server:
        codes = []
        for call in calls:
            server.stdin.write(call + b"\n")
            server.stdin.flush()
            codes.append(
                json.loads(server.stdout.readline())["result"]["structuredContent"]["code"]
            )
        rest, remarks = server.communicate(timeout=PATIENCE)
    assert codes == [*(code for _, code in RAW_CALLS), "OK"]
    assert (server.returncode, rest) == (0, b"")
    sources = ["a handler"] if from_python else ["an import", "a library", "a handler"]
    assert all(f"noise from {source}" in remarks.decode() for source in sources)
    assert shop.waiting() == []


@pytest.mark.slow
def test_stdio_may_be_a_file_whose_last_line_has_no_end(shop):
    (requests := shop.folder / "requests").write_bytes(raw_call("look_up", b"{}"))
    with requests.open("rb") as stdin, (shop.folder / "answers").open("wb") as stdout:
        subprocess.run(command(shop), stdin=stdin, stdout=stdout, env=CHILD_ENV, check=True)
    assert json.loads((shop.folder / "answers").read_text())["id"] == 1


def post(url, body, name="refund", token="alice", **headers):
    headers |= {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": "tools/call",
        "Mcp-Name": name,
        "Authorization": f"Bearer {token}",
    }
    return httpx2.post(url, content=body, headers=headers, timeout=PATIENCE, trust_env=False)


@pytest.fixture
def served(host_named):
    return host_named("mcp-http-2026")


@pytest.mark.slow
def test_http_carries_raw_arguments(served):
    for text, code in RAW_CALLS:
        body = raw_call("refund", text).replace(b'"params"', b'\n"params"')
        assert post(served.url, body).json()["result"]["structuredContent"]["code"] == code
    assert served.shop.waiting() == []


@pytest.mark.slow
def test_http_listens_on_loopback_and_refuses_strangers(served):
    body = raw_call("look_up", b'{"order": "A1"}')
    assert served.url.startswith("http://127.0.0.1:")
    assert post(served.url, body, "look_up", token="nobody").status_code == 401
    assert post(served.url, body, "look_up", Host="shop.example").status_code == 421
    assert post(served.url, body, "look_up", Origin="https://shop.example").status_code == 403
    assert served.shop.runs() == served.shop.audit() == []
    assert post(served.url, body, "look_up", token="bob").status_code == 200
    assert served.shop.runs() == [{"by": "bob", "order": "A1"}]


@pytest.mark.slow
def test_an_http_session_belongs_to_the_user_who_opened_it(served):
    client = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    start = {"method": "initialize", "params": {"protocolVersion": "2025-11-25", **client}}
    accept = {"Accept": "application/json, text/event-stream"}
    with httpx2.Client(headers=accept, timeout=PATIENCE, trust_env=False) as http:

        def send(token, message, **headers):
            headers["Authorization"] = f"Bearer {token}"
            message = {"jsonrpc": "2.0", "id": 1, **message}
            return http.post(served.url, json=message, headers=headers)

        session = {"Mcp-Session-Id": send("alice", start).headers["mcp-session-id"]}
        assert send("bob", {"method": "ping"}, **session).status_code == 404
        assert send("alice", {"method": "ping"}, **session).status_code == 200


@each_revision
def test_a_caller_who_loses_their_rights_while_asked_cannot_confirm(shop, mode):
    people = [ALICE]

    def answer(form):
        people.append(ALICE.replace(permissions=[]))
        return YES

    with serving(HttpApp(shop.box, lambda request: people[-1])) as url:
        assert told(talk(over_http(url), refund, mode, answer))["code"] == "PERMISSION_DENIED"
    assert shop.runs() == []


@pytest.mark.slow
def test_without_authenticate_the_http_server_does_not_start(shop):
    settings = shop.folder / "pyproject.toml"
    settings.write_text(settings.read_text().replace("authenticate =", "# authenticate ="))
    done = toolcheck("mcp", "--http", "--port", "0", cwd=shop.folder, env=CHILD_ENV)
    assert done.returncode == 2
    assert "set authenticate =" in done.stderr
    with pytest.raises(TypeError, match="authenticate"):
        HttpApp(shop.box, None)


def test_a_server_for_one_caller_refuses_http(shop):
    with serving(local_server(shop.box, ALICE).streamable_http_app()) as url:
        answer = post(url, raw_call("look_up", b'{"order": "A1"}'), "look_up").json()
    assert "HttpApp" in answer["error"]["message"]
    assert shop.runs() == []


@pytest.mark.parametrize("options", [["--http", "--context", "user_id=bob"], ["--port", "0"]])
def test_options_of_the_other_transport_are_refused(shop, options):
    done = toolcheck("mcp", *options, cwd=shop.folder, env=CHILD_ENV)
    assert (done.returncode, done.stdout) == (2, "")
    assert "HTTP" in done.stderr.upper()


METADATA = "https://shop.example/.well-known/oauth-protected-resource/mcp"


@pytest.mark.slow
def test_a_401_names_the_resource_metadata_in_a_form_that_the_sdk_reads(shop):
    body = raw_call("look_up", b"{}")
    with http_server(shop, "--resource-metadata", METADATA) as url:
        refusal = post(url, body, "look_up", token="nobody")
    assert refusal.status_code == 401
    assert extract_resource_metadata_from_www_auth(refusal) == METADATA
    with serving(HttpApp(shop.box, lambda request: None)) as url:
        assert post(url, body, "look_up").headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("tail", ['"', "\\", "\r\nSet-Cookie: a", "\n", " a", "#a", "文"])
def test_a_metadata_url_cannot_break_out_of_its_header(shop, tail):
    with pytest.raises(ValueError, match="resource metadata"):
        HttpApp(shop.box, lambda request: None, resource_metadata=METADATA + tail)
