"""Upstream tools as our MCP client sees them: the server's own content, progress and changes."""

import asyncio
import contextlib
import functools
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import anyio
from mcp import types
from mcp.server import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ..._base.text.jsontext import JsonError, parse_json
from ..._base.values.results import Result
from ..._contracts.loading.faults import ContractError
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import rebuild
from ..._providers.export import Exporter
from ..._providers.targets import TARGETS
from ..frameworks.bridge import Bridge
from ..upstreams.definitions import as_published
from ..upstreams.mcp.channel import Message
from ..upstreams.mcp.forwarding import UPSTREAM_ERROR, Forwarder
from ..upstreams.mcp.relay import Relay, current_relay
from ..upstreams.tools import servers_of
from .stdio import client_has_left

# A slow server must not hold up the list of the others. Its calls are checked all the same.
_LIST_WAIT_SECONDS = 10
_MAX_UNSENT_PROGRESS = 1000
_OUR_RESULT = {"required": ["success", "code", "message", "trace_id"]}
_MEDIA = ("image", "audio")


class Upstreams:
    """The upstream tools of one Toolbox, by the names that a client uses."""

    def __init__(self, bridge: Bridge) -> None:
        handlers = {name: bridge.box.tools[own].run for name, own in bridge.names.items()}
        self._handlers = handlers
        self.tools = {name: run for name, run in handlers.items() if isinstance(run, Forwarder)}
        self._servers = servers_of(bridge.box.tools.values())
        self._bridge = bridge
        self._output_schemas: dict[str, Schema | None] = {}
        self._starting: list[Future[None]] = []
        self._list_by = 0.0

    @contextlib.asynccontextmanager
    async def running(self, on_change: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """Start the servers. `on_change` is called whenever other tools are withheld."""
        if not self._servers:
            yield
            return
        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        async def announce() -> None:
            while await changed.wait():
                changed.clear()
                await on_change()

        with contextlib.ExitStack() as stack:
            for server in self._servers:
                stack.enter_context(server.subscribed(functools.partial(_soon, loop, changed.set)))
            self._starting = [server.start() for server in self._servers]
            self._list_by = loop.time() + _LIST_WAIT_SECONDS
            stack.callback(asyncio.create_task(announce()).cancel)
            yield

    async def offered(self, definitions: list[Message]) -> list[Message]:
        """A tool list without the withheld tools, and with the servers' own kind of result."""
        if starting := [asyncio.wrap_future(f) for f in self._starting if not f.done()]:
            await asyncio.wait(starting, timeout=self._list_by - asyncio.get_running_loop().time())
        offered = []
        for tool in definitions:
            if getattr(self._handlers[tool["name"]], "is_withheld", False):
                continue
            if tool["name"] not in self.tools:
                offered.append(tool)
            else:
                schema = self._output_schema(tool["name"])
                offered.append({**tool, "outputSchema": schema and schema.root})
        return offered

    def answer(
        self, name: str, result: Result, relay: Relay, revision: str
    ) -> types.CallToolResult | None:
        """The server's own result. None where the client must get one of ours instead."""
        is_error = result.code == UPSTREAM_ERROR
        data = relay.error if is_error else result.data
        if not (isinstance(data, dict) and (is_error or result.success)):
            return None
        structured, schema = data.get("structuredContent"), self._output_schema(name)
        # A client throws at structured content that breaks the schema, so ours wraps it.
        if schema and not schema.is_valid(structured):
            structured = None if is_error else replace(result, data=structured).to_dict()
        elif not (isinstance(structured, dict) or revision in MODERN_PROTOCOL_VERSIONS):
            structured = None
        content = data.get("content")
        if result.success and result.message != self._bridge.say("OK"):  # a person amended it
            content = [*(content or ()), {"type": "text", "text": result.message}]
        elif is_error and self.tools[name].contract.risk != "read":
            warning = {"type": "text", "text": self._bridge.say("upstream.partial")}
            content = [*(content or ()), warning]
        answer = {"content": content, "structuredContent": structured}
        if _size_as_text(answer) > self._bridge.box.limits.max_result_bytes:
            return None
        try:
            return types.CallToolResult.model_validate({**answer, "isError": is_error})
        except ValidationError:
            return None

    def _output_schema(self, name: str) -> Schema | None:
        """What we tell a client to expect: the structure in the pin, or a result of ours."""
        if name not in self._output_schemas:
            forwarder, schema = self.tools[name], None
            with contextlib.suppress(ContractError, KeyError):
                pinned = as_published(forwarder.server.pin.tools[forwarder.tool], "tool")
                if pinned.returns is not None:
                    [tool] = Exporter([pinned], TARGETS["mcp"]).export().definitions
                    ours = _without_prose(tool["outputSchema"])
                    theirs = ours["properties"]["data"]["anyOf"][0]
                    shared = {"$defs": ours["$defs"]} if "$defs" in ours else {}
                    schema = Schema({"type": "object", "anyOf": [theirs, _OUR_RESULT], **shared})
            self._output_schemas[name] = schema
        return self._output_schemas[name]


@contextlib.asynccontextmanager
async def relaying(request: ServerRequestContext[Any, Any]) -> AsyncIterator[Relay]:
    """While a call is open, its progress goes to the client and a cancellation to the server."""
    progress = _Progress(request.session)
    relay = Relay(functools.partial(_soon, asyncio.get_running_loop(), progress.add))
    token = current_relay.set(relay)
    try:
        yield relay
        await progress.flush()  # a step that came after the result would be an error to the client
    except anyio.get_cancelled_exc_class():
        # A client that has merely left did not ask for its write to be broken off.
        if not client_has_left():
            relay.cancelled.set_result(None)
        raise
    finally:
        current_relay.reset(token)
        progress.stop()


def values_in(data: Any) -> Iterator[Any]:
    """What counts for `x-from`: an upstream result, its structure, and each text that is JSON."""
    if not isinstance(data, dict):
        return
    yield data
    if "structuredContent" in data:
        yield data["structuredContent"]
    for block in data.get("content", ()):
        if isinstance(block, dict) and isinstance(text := block.get("text"), str):
            with contextlib.suppress(JsonError):
                yield parse_json(text.encode())


class _Progress:
    """Sends steps in order. If the client reads too slowly, the oldest are dropped."""

    def __init__(self, session: ServerSession) -> None:
        self._session: ServerSession | None = session
        self._unsent: deque[Message] = deque(maxlen=_MAX_UNSENT_PROGRESS)
        self._sending: asyncio.Task[None] | None = None

    def add(self, step: Message) -> None:
        self._unsent.append(step)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    async def flush(self) -> None:
        if self._sending:
            await self._sending

    def stop(self) -> None:
        """A write may go on, and report progress, after its call has been answered."""
        self._session = None

    async def _send(self) -> None:
        while self._unsent and self._session:
            with contextlib.suppress(ValidationError):
                step = types.ProgressNotificationParams.model_validate(self._unsent.popleft())
                await self._session.report_progress(step.progress, step.total, step.message)


def _soon(loop: asyncio.AbstractEventLoop, function: Callable[..., None], *args: Any) -> None:
    with contextlib.suppress(RuntimeError):  # the loop has closed, and nobody is left to tell
        loop.call_soon_threadsafe(function, *args)


def _without_prose(node: Any) -> Any:
    """A server's titles and descriptions have not been reviewed, so no model may read them."""
    node = rebuild(node, lambda _, child: _without_prose(child))
    if not isinstance(node, dict):
        return node
    return {key: value for key, value in node.items() if key not in ("title", "description")}


def _size_as_text(answer: Message) -> int:
    """About how many bytes of text a model would read. A client gives it either `content` or
    `structuredContent`, and does not give it images and audio as text."""
    blocks = [b for b in answer["content"] or () if isinstance(b, dict) and b.get("type") in _MEDIA]
    media = {block["data"] for block in blocks if isinstance(block.get("data"), str)}

    def size(value: Any) -> int:
        if isinstance(value, dict):
            return sum(size(key) + size(member) for key, member in value.items())
        if isinstance(value, list):
            return sum(map(size, value))
        return 0 if value in media else len(str(value).encode(errors="replace")) + 2

    return max(map(size, answer.values()))
