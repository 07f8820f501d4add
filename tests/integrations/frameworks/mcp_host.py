"""The official client, against `toolcheck mcp` in a process of its own."""

import asyncio
import contextlib
import functools
import json
import queue
import re
import socket
import subprocess
import sys
import threading

import anyio
import httpx2
import uvicorn
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from integrations.frameworks.hosts import CHILD_ENV, DirectHost, Host, Pause
from support.projects import toolcheck

YES = types.ElicitResult(action="accept", content={"confirm": True})
NO = types.ElicitResult(action="decline")
MODERN = "2026-07-28"
PATIENCE = 120


def command(shop, *options):
    return [sys.executable, "-P", "-m", "toolcheck", "mcp", "--project", str(shop.folder), *options]


def over_stdio(shop, *options):
    program, *arguments = command(shop, *options)
    return StdioServerParameters(command=program, args=arguments, env=CHILD_ENV, cwd="/")


@contextlib.contextmanager
def http_server(shop, *options):
    """Gives the server's URL."""
    log = shop.folder / "server.log"
    arguments = command(shop, "--http", "--port", "0", *options)
    with log.open("a") as output:
        start = output.tell()
        server = subprocess.Popen(arguments, env=CHILD_ENV, stdout=output, stderr=output)
    try:
        while not (found := re.search(r"(http://\S+/mcp) ", log.read_text()[start:])):
            with contextlib.suppress(subprocess.TimeoutExpired):
                raise AssertionError(f"exit {server.wait(0.05)}: {log.read_text()}")
        yield found[1]
    finally:
        server.kill()
        server.wait()


@contextlib.contextmanager
def serving(app):
    """An ASGI application on loopback, in a thread. Gives the URL of its /mcp."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


@contextlib.asynccontextmanager
async def over_http(url, token="alice"):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


def talk(server, conversation, mode=MODERN, answer=None):
    """Run `conversation(client)`. The client can show forms only if `answer` is given."""

    async def asked(context, params):
        return answer(params) if callable(answer) else answer

    async def run():
        async with Client(server, mode=mode, elicitation_callback=answer and asked) as client:
            try:
                return await conversation(client)
            except MCPError as error:
                return error

    return asyncio.run(run())


def told(result):
    [text] = result.content
    assert json.loads(text.text) == result.structured_content
    assert result.is_error is not result.structured_content["success"]
    return result.structured_content


class StdioHost(Host):
    """2026-07-28: the question is a result, and the answer a new request."""

    mode = MODERN

    def __init__(self, shop):
        super().__init__(shop)
        with contextlib.ExitStack() as self._open:
            self.portal = self._open.enter_context(start_blocking_portal())
            client = Client(self._transport(), mode=self.mode, elicitation_callback=self._asked)
            self.client = self._open.enter_context(self.portal.wrap_async_context_manager(client))
            self._open = self._open.pop_all()

    def close(self):
        self._open.close()
        super().close()

    def call(self, name, arguments, **again):
        send = self.client.session.call_tool
        result = self.portal.call(
            functools.partial(send, name, arguments, allow_input_required=True, **again)
        )
        if isinstance(result, types.CallToolResult):
            return told(result)
        nonce, pending_id = result.request_state.split(".")
        shown = result.input_requests["confirm"].params.message
        return Pause(shown.splitlines()[0], pending_id, [name, arguments, nonce])

    def resume(self, pause, approve):
        name, arguments, nonce = pause.saved
        answer = {"confirm": YES if approve else NO}
        state = f"{nonce}.{pause.pending_id}"
        return self.call(name, arguments, request_state=state, input_responses=answer)

    def approve_in_a_new_process(self, pause):
        with contextlib.closing(type(self)(self.shop)) as another_server:
            return another_server.resume(pause, True)

    def _transport(self):
        return over_stdio(self.shop)

    async def _asked(self, context, params):
        raise AssertionError("in this revision a server sends no requests")


class HttpHost(StdioHost):
    def _transport(self):
        self.url = self._open.enter_context(http_server(self.shop))
        return over_http(self.url)


class OlderStdioHost(StdioHost):
    """2025-11-25: the call stays open, and its question can be answered once, on this connection.

    So any further approval of the same call, and one from another process, goes to the store.
    """

    mode = "legacy"

    def __init__(self, shop):
        self._events, self._unanswered, self._lock = queue.Queue(), {}, threading.Lock()
        super().__init__(shop)

    def call(self, name, arguments):
        call = self.portal.start_task_soon(self.client.call_tool, name, arguments)
        call.add_done_callback(self._events.put)
        return self._next()

    def resume(self, pause, approve):
        with self._lock:
            answer = self._unanswered.pop(pause.pending_id, None)
        if answer is None:
            return DirectHost(self.shop).resume(pause, approve)
        answer.put(YES if approve else NO)
        return self._next()

    def approve_in_a_new_process(self, pause):
        self._unanswered.pop(pause.pending_id).put(types.ElicitResult(action="cancel"))
        assert self._next()["code"] == "NEED_CONFIRM"
        arguments = ("confirm", pause.pending_id, "--format", "json")
        done = toolcheck(*arguments, cwd=self.shop.folder, env=CHILD_ENV)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout[done.stdout.index('{"success"') :])

    def _next(self):
        event = self._events.get(timeout=PATIENCE)
        if not isinstance(event, tuple):
            return told(event.result())
        message, answer = event
        pending = self.shop.waiting()[-1]
        self._unanswered[pending.id] = answer
        return Pause(message.splitlines()[0], pending.id, None)

    async def _asked(self, context, params):
        answer = queue.Queue()
        self._events.put((params.message, answer))
        return await anyio.to_thread.run_sync(functools.partial(answer.get, timeout=PATIENCE))


class OlderHttpHost(OlderStdioHost, HttpHost):
    pass
