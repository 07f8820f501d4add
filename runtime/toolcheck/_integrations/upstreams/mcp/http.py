"""A server over streamable HTTP.

The SDK's transport gives a 401 and a 500 the same error. Here the difference decides whether a
write may have run.
"""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.shared import inbound

from ..failures import NotSent, Unanswered, UpstreamError
from ..loop import Tasks
from ..secrets import Secrets
from ..settings import Upstream
from .channel import MAX_MESSAGE_BYTES, STATELESS_REVISION, TOO_LARGE, Listener, Message, encoded

_SESSION = "mcp-session-id"
_BEFORE_SENDING = (
    *(httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError),
    *(httpx2.UnsupportedProtocol, httpx2.LocalProtocolError),
)
_CONNECT_SECONDS, _GOODBYE_SECONDS, _RESUME_SECONDS = 10, 2, 1
_RESUME_ATTEMPTS = 3
# Any other redirect may be how the server reports that it has done the work.
_MOVED = (301, 307, 308)
# The protocol gives these codes no meaning. With HTTP 400, servers use them for a lost session.
_SERVER_DEFINED = range(-32019, -31999)


@dataclass
class _Stream:
    """Where an event stream has got to. A server may close it, for the client to come back."""

    request_id: object = None
    last_event: str = ""
    #: How long the server wants us to wait before we come back, if it has said.
    retry_seconds: float | None = None


class _HiddenAddress(logging.Filter):
    """The HTTP library logs each address that it requests, and one may hold a key."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._secrets.text(record.getMessage()), ()
        return True


class HttpChannel:
    def __init__(self, upstream: Upstream, secrets: Secrets, listener: Listener) -> None:
        self._upstream, self._listener = upstream, listener
        self.is_open = False
        self._session: str | None = None
        self._tasks = Tasks()
        self._posts: dict[object, asyncio.Task[None]] = {}
        self._initialized: asyncio.Task[None] | None = None
        self._log_filter = _HiddenAddress(secrets)
        # No limit on connections: a call that queued for one could not tell if it was sent.
        self._client = httpx2.AsyncClient(
            headers=dict(upstream.headers),
            timeout=httpx2.Timeout(
                None, connect=min(_CONNECT_SECONDS, upstream.timeout_seconds / 2)
            ),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=1),
        )

    async def open(self) -> None:
        try:
            self._url = httpx2.URL(self._upstream.url)
        except httpx2.InvalidURL:
            raise NotSent("its url is not a valid address") from None
        logging.getLogger("httpx2").addFilter(self._log_filter)
        self.is_open = True

    def send(self, message: Message) -> None:
        is_request = "id" in message and "method" in message
        if not self.is_open:
            raise NotSent("its session has ended")
        if not is_request and self._is_stateless:
            return  # in this revision, closing a request's stream is what cancels it
        post = self._tasks.start(self._post(message, message["id"] if is_request else None))
        if is_request:
            self._posts[message["id"]] = post
        elif message.get("method") == "notifications/initialized":
            self._initialized = post

    def forget(self, request_id: int) -> None:
        if post := self._posts.pop(request_id, None):
            # A server ends a stream just after its answer. If we let it, the connection is reused.
            asyncio.get_running_loop().call_later(0.05, post.cancel)

    def cannot_call(self, tool: Message) -> str | None:
        if not self._is_stateless:
            return None
        return inbound.find_invalid_x_mcp_header(tool.get("inputSchema"))

    async def hear_notifications(self) -> None:
        await self._after_the_handshake()
        stream = _Stream()
        with contextlib.suppress(httpx2.HTTPError, UpstreamError):
            async with self._request("GET", self._headers()) as response:
                if response.is_success:
                    await self._read(response, stream)
            if not response.is_success:
                await asyncio.Event().wait()  # this server offers no such stream
        await asyncio.sleep(stream.retry_seconds or 0)

    async def close(self) -> None:
        self.is_open = False
        await self._tasks.stop()
        if self._session and not self._client.is_closed:
            with contextlib.suppress(httpx2.HTTPError, TimeoutError):
                async with asyncio.timeout(_GOODBYE_SECONDS):
                    await self._client.delete(self._url, headers=self._headers())
        await self._client.aclose()
        logging.getLogger("httpx2").removeFilter(self._log_filter)

    @property
    def _is_stateless(self) -> bool:
        return self._listener.revision == STATELESS_REVISION

    async def _after_the_handshake(self) -> None:
        """Each message is a POST of its own, and none may overtake `notifications/initialized`."""
        if (notice := self._initialized) and notice is not asyncio.current_task():
            await asyncio.wait([notice])

    async def _post(self, message: Message, request_id: object) -> None:
        await self._after_the_handshake()
        try:
            await self._exchange(message, request_id)
            error: UpstreamError = Unanswered("its reply ended without an answer")
        except UpstreamError as failure:
            error = failure
        except _BEFORE_SENDING as failure:
            # Another process may be there by the next call, with other tools.
            self.is_open, error = False, NotSent(f"it cannot be reached: {_cause(failure)}")
        except httpx2.HTTPError as failure:
            error = Unanswered(f"the connection broke: {_cause(failure)}")
        self._listener.fail(request_id, error)

    async def _exchange(self, message: Message, request_id: object) -> None:
        headers = {"content-type": "application/json", **self._headers(), **self._routing(message)}
        stream = _Stream(request_id)
        async with self._request("POST", headers, encoded(message)) as response:
            if not response.is_success:
                raise await self._failure(response, request_id)
            if message.get("method") == "initialize":
                self._session = response.headers.get(_SESSION)
            await self._read(response, stream)
        if stream.last_event and not self._is_stateless:
            await self._resume(stream)

    async def _resume(self, stream: _Stream) -> None:
        """Fetch the rest of a stream that closed before its answer. Nothing is sent again."""
        failures = 0
        while self._listener.awaits(stream.request_id):
            await asyncio.sleep(stream.retry_seconds or _RESUME_SECONDS)
            try:
                headers = {**self._headers(), "last-event-id": stream.last_event}
                async with self._request("GET", headers) as response:
                    await self._read(response.raise_for_status(), stream)
                failures = 0
            except httpx2.HTTPError as failure:
                failures += 1
                if failures == _RESUME_ATTEMPTS:
                    raise Unanswered(f"its reply broke off: {type(failure).__name__}") from None

    async def _failure(self, response: httpx2.Response, request_id: object) -> UpstreamError:
        """What an HTTP error means. A JSON-RPC error in its body may be the request's answer."""
        status, error = response.status_code, await _error_in(response)
        cause = f"it answered HTTP {status} {response.reason_phrase}".strip()
        if error:
            cause += f" ({error.get('message')})"
        if response.is_redirect:
            cause += f", to {response.headers.get('location')}: put that address in url"
        elif status in (401, 403):
            cause += ": see that its headers hold the right credentials"
        elif status == 404 and self._session:
            self.is_open = False  # the session has ended, so the request goes to a new one
        elif status in (400, 404) and error and error.get("code") not in _SERVER_DEFINED:
            self._listener.receive(encoded({"id": None, "error": error}), request_id)
        return NotSent(cause) if response.is_client_error or status in _MOVED else Unanswered(cause)

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, headers: dict[str, str], body: bytes | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """The only redirect followed is between `/mcp` and `/mcp/`: headers go nowhere else."""
        async with self._client.stream(method, self._url, headers=headers, content=body) as reply:
            target = reply.next_request.url if reply.next_request else self._url
            if reply.status_code not in (307, 308) or not _differ_by_a_slash(target, self._url):
                yield reply
                return
        self._url = target
        async with self._client.stream(method, target, headers=headers, content=body) as reply:
            yield reply

    async def _read(self, response: httpx2.Response, stream: _Stream) -> None:
        """Give a response's messages to the listener."""
        if "text/event-stream" not in response.headers.get("content-type", "").lower():
            self._listener.receive(await _body(response), stream.request_id)
            return
        try:
            async for event in httpx2.EventSource(response, max_event_size=MAX_MESSAGE_BYTES):
                stream.last_event = event.id or stream.last_event
                if event.retry is not None:
                    stream.retry_seconds = event.retry / 1000
                if event.data:
                    self._listener.receive(event.data, stream.request_id)
        except httpx2.TransportError as failure:
            can_resume = stream.last_event and not isinstance(failure, httpx2.SSEError)
            if not can_resume:
                raise

    def _headers(self) -> dict[str, str]:
        stated = {
            "accept": "application/json, text/event-stream",
            inbound.MCP_PROTOCOL_VERSION_HEADER: self._listener.revision,
            _SESSION: self._session,
        }
        return {name: value for name, value in stated.items() if value}

    def _routing(self, message: Message) -> dict[str, str]:
        """What 2026-07-28 repeats of a request in its headers."""
        if not self._is_stateless:
            return {}
        headers = {inbound.MCP_METHOD_HEADER: message["method"]}
        if message["method"] == "tools/call":
            params: Any = message["params"]
            schema = self._listener.tools.get(params["name"], {}).get("inputSchema")
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params["name"])
            mirrored = inbound.x_mcp_header_map(schema)
            headers |= inbound.mcp_param_headers(mirrored, params["arguments"])
        return headers


async def _body(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            raise Unanswered(TOO_LARGE)
    return bytes(body)


async def _error_in(response: httpx2.Response) -> Message | None:
    """The JSON-RPC error in the body of an HTTP error, if there is one."""
    with contextlib.suppress(httpx2.HTTPError, Unanswered, ValueError, RecursionError):
        match json.loads(await _body(response)):
            case {"jsonrpc": _, "error": dict(error)}:
                return error
    return None


def _differ_by_a_slash(first: httpx2.URL, second: httpx2.URL) -> bool:
    bare = [url.copy_with(path=url.path.rstrip("/") or "/") for url in (first, second)]
    return first != second and bare[0] == bare[1]


def _cause(failure: Exception) -> str:
    return f"{type(failure).__name__}: {failure}".removesuffix(": ")
