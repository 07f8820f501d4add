"""Serving MCP over streamable HTTP, to callers whom the application has identified."""

import contextlib
import re
from collections.abc import AsyncIterator, Iterable
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import (
    DEFAULT_MAX_REQUEST_BODY_SIZE,
    RequestBodyLimitMiddleware,
    TransportSecuritySettings,
)
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Router
from starlette.types import Message, Receive, Scope, Send

from ..._base.values.context import Context
from ..._guard.toolbox import Toolbox
from ..._store.records import digest
from ..identity import Authenticate, identify
from .server import build_server
from .wire import keeping_raw_arguments

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

_IDENTIFIED = "toolcheck.identified"
# Nothing that could end the header's quoted string, and no fragment.
_METADATA_URL = re.compile(r"https?://(?![/?])[!$-\[\]-~]+")


def challenge(resource_metadata: str | None) -> str:
    """The `WWW-Authenticate` header of a 401. Raises ValueError for a URL that it cannot hold."""
    if resource_metadata is None:
        return "Bearer"
    if not _METADATA_URL.fullmatch(resource_metadata):
        raise ValueError(
            "the resource metadata must be an http:// or https:// URL in ASCII, "
            "with no space, quote, backslash or fragment"
        )
    return f'Bearer resource_metadata="{resource_metadata}"'


class HttpApp:
    """The MCP server as an ASGI application. It answers at whatever path it is given.

    An application that mounts it must also run its `lifespan`.
    """

    def __init__(
        self,
        box: Toolbox[Any],
        authenticate: Authenticate,
        *,
        name: str = "toolcheck",
        elicit: bool = True,
        allowed_hosts: Iterable[str] = LOOPBACK,
        resource_metadata: str | None = None,
    ) -> None:
        """
        Args:
            authenticate: Gives the caller of each request, or None for a 401.
            elicit: False leaves every confirmation in the store, for a decision elsewhere.
            allowed_hosts: The names under which clients reach the server, on any port. Another
                `Host` or `Origin` is refused, against DNS rebinding.
            resource_metadata: The URL of your OAuth protected resource metadata (RFC 9728). A 401
                names it, so that a client finds where to sign in.
        """
        if not callable(authenticate):
            raise TypeError("over HTTP, an authenticate function must say who is calling")
        hosts = [host + port for host in allowed_hosts for port in ("", ":*")]
        origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
        self._authenticate = authenticate
        self._challenge = {"WWW-Authenticate": challenge(resource_metadata)}
        self._sessions = StreamableHTTPSessionManager(
            build_server(box, self._caller_of, name, elicit),
            security_settings=TransportSecuritySettings(
                allowed_hosts=hosts, allowed_origins=origins
            ),
            # Raw arguments grow on their way through the SDK. The real limit is applied first.
            max_request_body_size=8 * DEFAULT_MAX_REQUEST_BODY_SIZE,
        )
        self._limited = RequestBodyLimitMiddleware(self._serve, DEFAULT_MAX_REQUEST_BODY_SIZE)

    @contextlib.asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        async with self._sessions.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._limited(scope, receive, send)
        else:
            await Router(lifespan=self.lifespan)(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            body = await request.body()
        except ClientDisconnect:
            return
        caller = await identify(self._authenticate, request)
        if caller is None:
            refusal = JSONResponse({"error": "unauthorized"}, 401, self._challenge)
            return await refusal(scope, receive, send)
        # The SDK keeps a session to this user, so that nobody else can answer its questions.
        owner = AccessToken(token="", client_id=digest(caller.tenant_id, caller.user_id), scopes=[])
        scope = {**scope, "user": AuthenticatedUser(owner), _IDENTIFIED: (caller, request)}
        unread: list[Message] = [{"type": "http.request", "body": keeping_raw_arguments(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._sessions.handle_request(scope, replay, send)

    async def _caller_of(self, request: ServerRequestContext[Any, Any], again: bool) -> Context:
        http: Any = request.request
        caller, original = http.scope[_IDENTIFIED]
        if again:
            caller = await identify(self._authenticate, original)
        if not isinstance(caller, Context):
            raise MCPError(types.INVALID_REQUEST, "The caller is no longer authenticated")
        return caller
