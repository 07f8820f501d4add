"""One connection to a server: the handshake, requests and their answers, and its tool list."""

import asyncio
import contextlib
import itertools
import json
import logging
import math
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from typing import Any, TypeAlias

from ...._base.extras import require
from ...._base.text.strings import as_json, printable, shorten
from ..failures import ErrorReply, NotSent, TimedOut, Unanswered, UpstreamError
from ..settings import Upstream, resolved
from .channel import STATELESS_REVISION, Channel, Message
from .listing import hidden_from_models, read_list
from .stdio import StdioChannel

log = logging.getLogger("toolcheck.upstream")

#: Gets the parameters of a progress notification.
OnProgress: TypeAlias = Callable[[Message], None]

_HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_META = "io.modelcontextprotocol/"
_METHOD_NOT_FOUND = -32601
_LISTEN = "subscriptions/listen"
# Progress restarts a request's timeout, but a request never lasts longer than this many of them.
_MAX_TIMEOUTS = 10
# Behind a URL, a server can be replaced without any connection breaking.
_LIST_SECONDS = 60


class _Request:
    """A request that waits for its answer, with its timeout."""

    def __init__(self, method: str, timeout: float | None, on_progress: OnProgress | None) -> None:
        self._loop = asyncio.get_running_loop()
        self.method, self._timeout, self._on_progress = method, timeout, on_progress
        self.answer: asyncio.Future[Message] = self._loop.create_future()
        self._sent_at, self._progress = self._loop.time(), -math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._restart_timer()

    def report(self, step: Message) -> None:
        """Only a number that has grown shows that the server is working."""
        match step:
            case {"progress": int(done) | float(done)} if self._on_progress:
                if done > self._progress:
                    self._progress = done
                    self._restart_timer()
                    self._on_progress(step)

    def stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _restart_timer(self) -> None:
        self.stop_timer()
        if self._timeout:
            latest = self._sent_at + _MAX_TIMEOUTS * self._timeout
            deadline = min(self._loop.time() + self._timeout, latest)
            self._timer = self._loop.call_at(deadline, self._time_out)

    def _time_out(self) -> None:
        if not self.answer.done():
            waited = self._loop.time() - self._sent_at
            self.answer.set_exception(TimedOut(f"the call had no answer after {waited:.1f} s"))


class Session:
    """The tools, results and errors that it gives out hold no secret of the server's settings."""

    def __init__(self, upstream: Upstream, on_change: Callable[[], None] = lambda: None) -> None:
        """`on_change` hears that the tools have changed, or that the connection is lost.

        Raises `NotSent` if the environment lacks something.
        """
        upstream, self.secrets = resolved(upstream)
        self.revision = ""
        self.tools: Mapping[str, Message] = {}
        #: How long `tools` may be trusted, unless the server announces a change.
        self.list_seconds = math.inf
        #: Why the connection ended, once it has.
        self.loss: str | None = None
        self._upstream, self._on_change = upstream, on_change
        self._left_out: set[str] = set()
        self._closing = asyncio.Lock()
        self._ids = itertools.count(1)
        self._requests: dict[object, _Request] = {}
        # What 2026-07-28 puts in every request's `_meta`, in place of a handshake.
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
            greeting = await self._request("initialize", offer)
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
        """The tools that a model may be offered. Raises `UpstreamError`."""
        self.list_seconds = _LIST_SECONDS if self._upstream.url or self._envelope else math.inf
        listed = await read_list(self._get_page, self.secrets)
        self.tools = {name: tool for name, tool in listed.items() if self._may_offer(tool)}
        return self.tools

    async def call_tool(self, params: Message, timeout: float, on_progress: OnProgress) -> Message:
        result = await self._request("tools/call", params, timeout, on_progress)
        if isinstance(asked := result.get("inputRequests"), dict):
            self._log_links(each.get("params") for each in asked.values() if isinstance(each, dict))
        # The rest is the protocol's own: `requestState`, for one, must go back exactly as it came.
        shown = result.keys() & {"content", "structuredContent"}
        return result | {key: self.secrets.data(result[key]) for key in shown}

    async def hear_changes(self) -> None:
        """Listen for changes of the list. Once this returns, a change could go unnoticed."""
        if self.revision != STATELESS_REVISION:
            await self._channel.hear_notifications()
        elif self._announces_changes:
            try:
                wanted = {"notifications": {"toolsListChanged": True}}
                await self._request(_LISTEN, wanted)
            except ErrorReply:
                await asyncio.Event().wait()  # it has refused, so asking again would not help
            except UpstreamError:
                return
        else:
            await asyncio.Event().wait()

    async def answers(self) -> bool:
        """Wait for a sign of life. An error is one too."""
        try:
            await self._request("server/discover" if self._envelope else "ping", {})
        except UpstreamError as error:
            return isinstance(error, ErrorReply)
        return True

    async def _request(
        self,
        method: str,
        params: Message,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
    ) -> Message:
        """The result, unmasked. The server is told if the request is cancelled or times out."""
        if self.loss:
            raise NotSent(self.loss)
        request_id = next(self._ids)
        meta = params.get("_meta", {}) | self._envelope
        if on_progress:
            meta["progressToken"] = request_id
        params = {**params, "_meta": meta} if meta else params
        self._channel.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        request = self._requests[request_id] = _Request(method, timeout, on_progress)
        try:
            return await request.answer
        except (TimedOut, asyncio.CancelledError):
            if method not in ("initialize", "server/discover"):
                self._notify("notifications/cancelled", {"requestId": request_id})
            raise
        finally:
            del self._requests[request_id]
            request.stop_timer()
            self._channel.forget(request_id)

    def receive(self, data: bytes | str, reply_to: object = None) -> bool:
        try:
            text = data.decode("utf-8-sig", "replace") if isinstance(data, bytes) else data
            value = json.loads(text, strict=False)
        except (ValueError, RecursionError):
            return False
        batch = value if isinstance(value, list) else [value]
        messages = [m for m in batch if isinstance(m, dict) and m.keys() & {"jsonrpc", "id"}]
        for message in messages:
            self._dispatch(message, reply_to)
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
        return await self._request("server/discover", {})

    async def _get_page(self, params: Message) -> Message:
        page = await self._request("tools/list", params)
        # 0 is what SDKs send by default. Taken at its word, it would cost each call a listing.
        if isinstance(ttl := page.get("ttlMs"), int) and 0 < ttl < self.list_seconds * 1000:
            self.list_seconds = ttl / 1000
        return page

    def _may_offer(self, tool: Message) -> bool:
        name, cause = tool["name"], hidden_from_models(tool) or self._channel.cannot_call(tool)
        if cause and name not in self._left_out and not self._upstream.excludes(name):
            self._left_out.add(name)
            self._warn(f"has its tool {name} left out: {cause}")
        return cause is None

    def _dispatch(self, message: Message, reply_to: object) -> None:
        match message:
            case {"method": method, "id": request_id}:
                # Sampling, roots and elicitation would each pass around the guard.
                refusal = {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}
                self._send({"id": request_id, **({"result": {}} if method == "ping" else refusal)})
            case {"method": "notifications/tools/list_changed"}:
                self._on_change()
            case {"method": "notifications/progress", "params": {"progressToken": token} as step}:
                if request := self._waiting(token):
                    request.report(self.secrets.data(step))
            case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                # In older revisions this id is of the server's own request, and not of ours.
                if (request := self._waiting(request_id)) and request.method == _LISTEN:
                    request.answer.set_result({})
            case {"error": dict(error)}:
                request_id = message.get("id")
                self._receive_error(error, reply_to if request_id is None else request_id)
            case {"id": request_id, "result": dict(result)}:
                if request := self._waiting(request_id):
                    request.answer.set_result(result)
            case {"id": request_id, "jsonrpc": _}:
                self.fail(request_id, Unanswered("its answer holds neither a result nor an error"))

    def _receive_error(self, error: Message, request_id: object) -> None:
        reply = ErrorReply(error.get("code"), self.secrets.text(str(error.get("message", ""))))
        match error:
            case {"data": {"elicitations": list(asked)}}:
                self._log_links(asked)
        if request_id is None:
            # It may be about a notification, so it cannot end any one request.
            self._warn(f"sent an error that names no request: {reply.message}")
        self.fail(request_id, reply)

    def _log_links(self, elicitations: Iterable[Any]) -> None:
        """A sign-in link is for the operator alone: all callers share the account that it links."""
        for elicitation in elicitations:
            match elicitation:
                case {"url": str(url)}:
                    self._warn(f"asks that a person opens {url}")

    def _warn(self, text: str) -> None:
        shown = printable(shorten(self.secrets.text(text), 4000))
        log.warning("the server %s %s", self._upstream.name, shown)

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
