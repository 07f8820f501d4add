"""Servers behind a URL: the SDK's own server, in each revision and each way of answering."""

import json
import logging
import socket
import threading
import time

import anyio
import pytest
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from starlette.responses import JSONResponse, RedirectResponse, Response

from integrations.upstreams.rig import ALICE, ARGUMENTS, LOOK, SAVE, eventually, text

pytestmark = pytest.mark.slow

TOKEN = "plain words as a token"
MIRRORED = {"type": "string", "x-mcp-header": "Text"}
STRICTER = {**SAVE, "inputSchema": {**ARGUMENTS, "required": ["text"]}}


class Remote:
    """It keeps its port across restarts. `instead` answers calls in the server's place."""

    def __init__(self, kind):
        self.kind, self.port, self.instead = kind, 0, None
        schema = {**ARGUMENTS, "properties": {**ARGUMENTS["properties"], "text": MIRRORED}}
        self.tools, self.calls, self.cancelled = [{**LOOK, "inputSchema": schema}, SAVE], [], []
        self.streams = 0
        self.start()

    def start(self):
        self._bus = InMemorySubscriptionBus()
        server = Server(
            "remote",
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=ListenHandler(self._bus),
        )
        options = {"json_response": self.kind == "json", "stateless_http": self.kind == "json"}
        self._app = server.streamable_http_app(**options)
        config = uvicorn.Config(
            self._front,
            interface="asgi3",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=0.1,
        )
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port, self._server = listener.getsockname()[1], uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    async def _front(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        first = [await receive()]
        method = json.loads(first[0].get("body") or "{}").get("method")
        self.streams += scope["method"] == "GET" or method == "subscriptions/listen"

        async def replay():
            return first.pop() if first else await receive()

        app = self._app
        if (b"authorization", f"Bearer {TOKEN}".encode()) not in scope["headers"]:
            app = Response(status_code=401)
        elif method == "initialize" and self.kind == "2026 only":
            error = {"code": -32022, "message": "Unsupported protocol version"}
            app = JSONResponse({"jsonrpc": "2.0", "id": 1, "error": error}, 400)
        elif method == "tools/call" and self.instead:
            app = self.instead
        await app(scope, replay, send)

    async def _list(self, ctx, params):
        at = int((params and params.cursor) or 0)
        cursor = str(at + 1) if at + 1 < len(self.tools) else None
        return types.ListToolsResult(tools=[types.Tool(**self.tools[at])], next_cursor=cursor)

    async def _call(self, ctx, params):
        self.calls.append((params.name, ctx.protocol_version))
        if "announce" in params.arguments.get("do", ()):
            await self._bus.publish(ToolsListChanged())
            if self.kind == "events":
                await ctx.session.send_tool_list_changed()
        if "wait" in params.arguments.get("do", ()):
            try:
                await anyio.sleep_forever()
            finally:
                self.cancelled.append(params.name)
        said = f"{params.arguments.get('text')} for {ctx.request.headers['authorization']}"
        return types.CallToolResult(content=[text(said)])


@pytest.fixture(params=["events", "json", "2026 only"])
def remote(request, gateway, monkeypatch):
    monkeypatch.setenv("REMOTE", TOKEN)
    server = Remote(request.param)
    try:
        url = f"http://127.0.0.1:{server.port}/mcp"
        gateway.set("remote", url=url, headers={"Authorization": "Bearer ${REMOTE}"})
        gateway.pull()
        gateway.edit("remote/save", risk="write")
        yield server
        gateway.opened.close()
    finally:
        server.stop()


def only(*kinds):
    return pytest.mark.parametrize("remote", kinds, indirect=True)


def test_a_call_carries_the_headers_and_no_secret_comes_back(gateway, remote, caplog):
    caplog.set_level(logging.INFO, "httpx2")
    gateway.set("remote", url=gateway.upstreams["remote"]["url"] + "/?key=${REMOTE}")
    result = gateway.toolbox().call("look", {"text": "文"}, ALICE)
    assert result.data["content"] == [text("文 for ***")]
    assert remote.calls == [("look", "2026-07-28" if remote.kind == "2026 only" else "2025-11-25")]
    assert "key=***" in caplog.text and "plain" not in caplog.text


@only("events")
def test_wrong_credentials_are_named_as_the_cause(gateway, remote, monkeypatch):
    monkeypatch.setenv("REMOTE", "another token")
    assert "HTTP 401" in gateway.pull(status=2)
    monkeypatch.setenv("REMOTE", "two\r\nlines")
    assert "the header Authorization holds a line break" in gateway.pull(status=2)


@only("events", "2026 only")
def test_a_status_says_whether_a_write_may_have_run(gateway, remote):
    box, elsewhere = gateway.toolbox(), f"http://127.0.0.1:{remote.port}/elsewhere"
    for number, (answer, code) in enumerate(
        [
            *((Response(status_code=status), "UNAVAILABLE") for status in (401, 403, 404, 429)),
            (RedirectResponse(elsewhere), "UNAVAILABLE"),
            (RedirectResponse(elsewhere, 303), "OUTCOME_UNKNOWN"),
            *((Response(status_code=status), "OUTCOME_UNKNOWN") for status in (202, 500, 504)),
            (Response("<html>", media_type="text/html"), "OUTCOME_UNKNOWN"),
            (Response("data: {", media_type="text/event-stream"), "OUTCOME_UNKNOWN"),
            (None, "OK"),
        ]
    ):
        remote.instead = answer
        assert box.call("save", {"text": str(number)}, ALICE).code == code, number
    assert len(remote.calls) == 1


def test_a_restart_costs_no_call_and_the_new_server_is_checked(gateway, remote):
    box = gateway.toolbox()
    assert box.call("save", {}, ALICE).success
    remote.stop()
    refused = box.call("save", {}, ALICE)
    assert (refused.code, refused.retryable) == ("UNAVAILABLE", True)
    remote.tools[1] = STRICTER
    remote.start()
    eventually(lambda: box.call("look", {}, ALICE).success)
    assert "toolcheck pull" in box.call("save", {}, ALICE).errors[0]


def test_a_server_that_goes_away_mid_write_leaves_it_unknown(gateway, remote):
    box = gateway.toolbox()
    stopper = threading.Thread(target=lambda: eventually(lambda: remote.calls) and remote.stop())
    stopper.start()
    assert box.call("save", {"do": ["wait"]}, ALICE).code == "OUTCOME_UNKNOWN"
    stopper.join()
    assert len(remote.calls) == 1


@only("events", "2026 only")
def test_changes_and_cancellations_pass(gateway, remote):
    gateway.edit("remote/look", timeout_seconds=2)
    box = gateway.toolbox()
    assert box.call("look", {"do": ["wait"]}, ALICE).code == "TIMEOUT"
    eventually(lambda: remote.cancelled and remote.streams)
    remote.tools[1] = STRICTER
    box.call("look", {"do": ["announce"]}, ALICE)
    eventually(lambda: box.tools["save"].run.is_withheld, 20)


class Failing:
    """Answers a call with a JSON-RPC error, and counts how often it was sent."""

    def __init__(self, status, code, has_id):
        self.status, self.code, self.has_id, self.sent = status, code, has_id, 0

    async def __call__(self, scope, receive, send):
        self.sent += 1
        request_id = json.loads((await receive())["body"])["id"] if self.has_id else None
        error = {"code": self.code, "message": "No such shelf"}
        body = {"jsonrpc": "2.0", "id": request_id, "error": error}
        await JSONResponse(body, self.status)(scope, receive, send)


@only("events")
def test_an_errors_words_are_kept_and_only_an_ended_session_has_it_sent_again(
    gateway, remote, caplog
):
    box = gateway.toolbox()
    for number, (answer, code, sent) in enumerate(
        [
            (Failing(400, -32602, has_id=True), "UPSTREAM_ERROR", 1),
            (Failing(400, -32602, has_id=False), "UPSTREAM_ERROR", 1),
            (Failing(200, -32602, has_id=False), "UPSTREAM_ERROR", 1),
            (Failing(400, -32000, has_id=True), "UNAVAILABLE", 1),
            (Failing(401, -32001, has_id=True), "UNAVAILABLE", 1),
            (Failing(404, -32001, has_id=False), "UNAVAILABLE", 2),
            (Failing(500, -32602, has_id=True), "OUTCOME_UNKNOWN", 1),
        ]
    ):
        remote.instead = answer
        caplog.clear()
        result = box.call("save", {"text": str(number)}, ALICE)
        assert (result.code, answer.sent) == (code, sent), number
        assert code == "OUTCOME_UNKNOWN" or "No such shelf" in f"{result.errors} {caplog.text}"


@only("2026 only")
def test_a_call_is_sent_again_with_the_headers_that_its_tool_has_come_to_need(gateway, remote):
    box = gateway.toolbox()
    assert box.call("look", {}, ALICE).success
    remote.tools[1] = {**SAVE, "inputSchema": remote.tools[0]["inputSchema"]}
    assert box.call("save", {"text": "a"}, ALICE).success
    assert [name for name, _ in remote.calls] == ["look", "save"]


@only("events", "2026 only")
def test_a_tool_with_an_invalid_header_is_left_out_where_headers_count(gateway, remote, caplog):
    ratio = {"type": "number", "x-mcp-header": "Ratio"}
    schema = {"type": "object", "properties": {"ratio": ratio}}
    remote.tools.append({**SAVE, "name": "scale", "inputSchema": schema})
    said, is_left_out = gateway.pull() + caplog.text, remote.kind == "2026 only"
    assert ("remote/scale.json" not in gateway.files()) == is_left_out
    assert ("scale left out: property 'ratio'" in said) == is_left_out


@only("events")
def test_a_closed_stream_is_resumed_no_sooner_than_asked_and_past_a_failure(gateway, remote):
    box = gateway.toolbox()
    assert box.call("look", {}, ALICE).success
    app, sent, times = remote._app, [], []

    async def break_off(scope, receive, send):
        sent.append(json.loads((await receive())["body"])["id"])
        times.append(time.monotonic())
        events = Response("id: 7\nretry: 1300\ndata:\n\n", media_type="text/event-stream")
        await events(scope, receive, send)

    async def resume(scope, receive, send):
        if (b"last-event-id", b"7") not in scope["headers"]:
            return await app(scope, receive, send)
        times.append(time.monotonic())
        answer = {"jsonrpc": "2.0", "id": sent[0], "result": {"content": [text("late")]}}
        events = Response(f"id: 8\ndata: {json.dumps(answer)}\n\n", media_type="text/event-stream")
        await (Response(status_code=503) if len(times) == 2 else events)(scope, receive, send)

    remote.instead, remote._app = break_off, resume
    assert box.call("save", {}, ALICE).data["content"] == [text("late")]
    assert len(sent) == 1
    assert min(times[1] - times[0], times[2] - times[1]) >= 1.3
