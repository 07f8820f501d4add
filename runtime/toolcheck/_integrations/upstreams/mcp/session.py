"""One connection to a server: the handshake, requests and their answers, and its tool list."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeAlias

from ...._base.extras import require
from ...._base.text.strings import as_json, shorten
from ..failures import ErrorReply, NotSent, TimedOut, Unanswered, UpstreamError
from ..settings import Upstream, resolved
from .channel import STATELESS_REVISION, Channel, Message
from .stdio import StdioChannel

#: Gets the parameters of a progress notification.
OnProgress: TypeAlias = Callable[[Message], None]

MAX_TOOLS = 10_000
_HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_META = "io.modelcontextprotocol/"
_METHOD_NOT_FOUND = -32601


@dataclass(slots=True)
class _Request:
    answer: asyncio.Future[Message]
    on_progress: OnProgress | None
    patience: float | None
    clock: asyncio.TimerHandle | None = None


class Session:
    """Nothing that leaves it holds a secret of the server's settings."""

    def __init__(self, upstream: Upstream, on_change: Callable[[], None] = lambda: None) -> None:
        """`on_change` hears that the tools have changed, or that the connection is lost.

        Raises `NotSent` if the environment lacks something.
        """
        upstream, self.secrets = resolved(upstream)
        self.revision = ""
        self.tools: Mapping[str, Message] = {}
        self.loss: str | None = None
        self._on_change = on_change
        self._loop = asyncio.get_running_loop()
        self._closing = asyncio.Lock()
        self._ids = itertools.count(1)
        self._requests: dict[object, _Request] = {}
        self._envelope: Message = {}
        self._announces_changes = False
        self._channel: Channel
        if upstream.url:
            require("mcp", "mcp")
            from .http import HttpChannel

            self._channel = HttpChannel(upstream, self.secrets, self)
        else:
            self._channel = StdioChannel(upstream, self.secrets, self)

    @property
    def is_open(self) -> bool:
        return self._channel.is_open and self.loss is None

    async def open(self) -> None:
        """The older handshake comes first: some servers crash on a method they do not know."""
        await self._channel.open()
        client = {"name": "toolcheck", "version": version("toolcheck")}
        offer = {
            "protocolVersion": _HANDSHAKE_REVISIONS[0],
            "capabilities": {},
            "clientInfo": client,
        }
        try:
            greeting = await self.request("initialize", offer)
        except (ErrorReply, NotSent) as refusal:
            if not self.is_open:
                raise
            try:
                greeting = await self._discover(client)
            except UpstreamError:
                raise refusal from None
        else:
            if (revision := greeting.get("protocolVersion")) not in _HANDSHAKE_REVISIONS:
                raise NotSent(f"it speaks the unknown revision {shorten(as_json(revision), 40)}")
            self.revision = str(revision)
            self._notify("notifications/initialized", {})
        match greeting:
            case {"capabilities": {"tools": {"listChanged": True}}}:
                self._announces_changes = True

    async def close(self) -> None:
        self.lose("it was stopped")
        async with self._closing:
            await self._channel.close()

    async def list_tools(self) -> Mapping[str, Message]:
        """Every page of the list. Raises `UpstreamError` for a list that cannot be trusted."""
        tools: dict[str, Message] = {}
        cursors, params = set[str](), dict[str, Any]()
        while True:
            page = await self.request("tools/list", params, is_masked=False)
            listed = self.secrets.data(page.get("tools"))
            if not isinstance(listed, list):
                raise NotSent("its answer to tools/list holds no list of tools")
            for tool in listed:
                if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
                    raise NotSent("it lists a tool without a name")
                if tools.setdefault(tool["name"], tool) != tool:
                    raise NotSent(f"it lists two tools named {shorten(as_json(tool['name']), 130)}")
            if max(len(tools), len(cursors)) > MAX_TOOLS:
                raise NotSent(f"its list has over {MAX_TOOLS:,} tools or pages")
            if (cursor := page.get("nextCursor")) in (None, ""):
                self.tools = tools
                return tools
            if as_json(cursor) in cursors:
                raise NotSent("the pages of its list go round in a circle")
            cursors.add(as_json(cursor))
            params = {"cursor": cursor}

    async def hear_changes(self) -> None:
        """Returns once a change of the list could be missed."""
        if self.revision != STATELESS_REVISION:
            await self._channel.hear_notifications()
        elif self._announces_changes:
            try:
                wanted = {"notifications": {"toolsListChanged": True}}
                await self.request("subscriptions/listen", wanted)
            except ErrorReply:
                await asyncio.Event().wait()  # it will not say, however often it is asked
            except UpstreamError:
                return
        else:
            await asyncio.Event().wait()

    async def answers(self) -> bool:
        """Wait for a sign of life. An error is one too."""
        try:
            await self.request("server/discover" if self._envelope else "ping", {})
        except UpstreamError as error:
            return isinstance(error, ErrorReply)
        return True

    async def request(
        self,
        method: str,
        params: Message,
        *,
        patience: float | None = None,
        on_progress: OnProgress | None = None,
        is_masked: bool = True,
    ) -> Message:
        """The result. `patience` is in seconds, and each progress notification renews it.

        The server is told if the request is cancelled or times out.
        """
        if self.loss:
            raise NotSent(self.loss)
        request_id = next(self._ids)
        meta = {**self._envelope, "progressToken": request_id} if on_progress else self._envelope
        params = {**params, "_meta": meta} if meta else params
        request = _Request(self._loop.create_future(), on_progress, patience)
        self._channel.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        self._requests[request_id] = request
        try:
            self._start_clock(request)
            result = await request.answer
            return self.secrets.data(result) if is_masked else result
        except (TimedOut, asyncio.CancelledError):
            if method not in ("initialize", "server/discover"):
                self._notify("notifications/cancelled", {"requestId": request_id})
            raise
        finally:
            del self._requests[request_id]
            if request.clock:
                request.clock.cancel()
            self._channel.forget(request_id)

    def receive(self, data: bytes | str) -> bool:
        try:
            text = data.decode("utf-8-sig", "replace") if isinstance(data, bytes) else data
            value = json.loads(text, strict=False)
        except (ValueError, RecursionError):
            return False
        batch = value if isinstance(value, list) else [value]
        messages = [m for m in batch if isinstance(m, dict) and m.keys() & {"jsonrpc", "id"}]
        for message in messages:
            self._dispatch(message)
        return bool(messages)

    def awaits(self, request_id: object) -> bool:
        return self._waiting(request_id) is not None

    def fail(self, request_id: object, error: UpstreamError) -> None:
        if request := self._waiting(request_id):
            request.answer.set_exception(error)

    def lose(self, cause: str) -> None:
        if self.loss is None:
            self.loss = cause
            for request_id in self._requests:
                self.fail(request_id, Unanswered(cause))
            self._on_change()

    async def _discover(self, client: Message) -> Message:
        self.revision = STATELESS_REVISION
        self._envelope = {
            f"{_META}protocolVersion": self.revision,
            f"{_META}clientInfo": client,
            f"{_META}clientCapabilities": {},
        }
        return await self.request("server/discover", {})

    def _dispatch(self, message: Message) -> None:
        match message:
            case {"method": method, "id": request_id}:
                # Sampling, roots and elicitation would each pass around the guard.
                refusal = {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}
                self._send({"id": request_id, **({"result": {}} if method == "ping" else refusal)})
            case {"method": "notifications/tools/list_changed"}:
                self._on_change()
            case {"method": "notifications/progress", "params": {"progressToken": token} as params}:
                if (request := self._waiting(token)) and request.on_progress:
                    self._start_clock(request)
                    request.on_progress(self.secrets.data(params))
            case {"id": request_id, "error": dict(error)}:
                text = self.secrets.text(str(error.get("message", "")))
                self.fail(request_id, ErrorReply(error.get("code"), text))
            case {"id": request_id, "result": dict(result)}:
                if request := self._waiting(request_id):
                    request.answer.set_result(result)
            case {"id": request_id, "jsonrpc": _}:
                self.fail(request_id, Unanswered("its answer holds neither a result nor an error"))

    def _start_clock(self, request: _Request) -> None:
        def time_out() -> None:
            if not request.answer.done():
                request.answer.set_exception(TimedOut(f"it was silent for {request.patience:g} s"))

        if request.clock:
            request.clock.cancel()
        if request.patience:
            request.clock = self._loop.call_later(request.patience, time_out)

    def _waiting(self, request_id: Any) -> _Request | None:
        # Some servers give an id back as text.
        if isinstance(request_id, str) and request_id.isdecimal() and len(request_id) < 20:
            request_id = int(request_id)
        request = self._requests.get(request_id) if type(request_id) is int else None
        return request if request and not request.answer.done() else None

    def _notify(self, method: str, params: Message) -> None:
        self._send({"method": method, "params": params})

    def _send(self, message: Message) -> None:
        with contextlib.suppress(NotSent):
            self._channel.send({"jsonrpc": "2.0", **message})
