"""The MCP server's two methods, and asking for confirmation in each revision of the protocol."""

import contextlib
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, TypeAlias

import anyio
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from .._contract.model import uses_keyword
from .._providers.answers import messages_for
from .._providers.replies import Call
from .._store.records import digest
from .._text.strings import as_json, printable
from .._toolbox import Toolbox
from .._values.context import Context
from .._values.results import Pending, Result
from .bridge import Answer, Approved, Bridge, Rejected, question_in
from .mcp_clients import Clients
from .mcp_upstream import Upstreams, relaying
from .mcp_wire import arguments_of

log = logging.getLogger("toolcheck")

Request: TypeAlias = ServerRequestContext[Clients, Any]
#: Raises `MCPError` for a request that has no caller. `again` asks for who they are by now.
CallerOf: TypeAlias = Callable[[Request, bool], Awaitable[Context]]

_CONFIRM = "confirm"
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)


class _Server(Server[Clients]):
    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *args: Any, **kwargs: Any
    ) -> InitializationOptions:
        """Before 2026-07-28, a server says here whether its list can change."""
        changes = self.get_request_handler("subscriptions/listen") is not None
        options = notification_options or NotificationOptions(tools_changed=changes)
        return super().create_initialization_options(options, *args, **kwargs)


def build_server(box: Toolbox[Any], caller_of: CallerOf, name: str, elicit: bool) -> Server[Any]:
    bridge, bus = Bridge(box, "mcp"), InMemorySubscriptionBus()
    upstreams = Upstreams(bridge)
    needs_sources = any(uses_keyword(tool.contract, "x-from") for tool in box.tools.values())
    methods = _Methods(bridge, upstreams, caller_of, elicit, needs_sources)

    @contextlib.asynccontextmanager
    async def lifespan(server: Server[Clients]) -> AsyncIterator[Clients]:
        clients = Clients(bus)
        async with upstreams.running(clients.announce_tools):
            yield clients

    return _Server(
        name,
        version=version("toolcheck"),
        lifespan=lifespan,
        on_list_tools=methods.list_tools,
        on_call_tool=methods.call_tool,
        on_subscriptions_listen=ListenHandler(bus) if upstreams.tools else None,
        # No argument is mirrored in a header. Unless told so, the SDK lists the tools on each call.
        get_tool_input_schema=lambda name: None,
    )


@dataclass(frozen=True)
class _Methods:
    bridge: Bridge
    upstreams: Upstreams
    caller_of: CallerOf
    elicit: bool
    #: Without any `x-from`, no result is kept.
    needs_sources: bool

    async def list_tools(
        self, request: Request, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        caller = await self.caller_of(request, False)
        tools = await self.upstreams.offered(self.bridge.box.definitions("mcp", ctx=caller))
        if self.upstreams.tools and request.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            request.lifespan_context.of(request, caller).session = request.session
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools])

    async def call_tool(
        self, request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        relay = None
        if params.name in self.upstreams.tools:
            async with relaying(request) as relay:
                result = await self._call(request, params)
        else:
            result = await self._call(request, params)
        if isinstance(result, types.InputRequiredResult):
            return result
        answer = relay and self.upstreams.answer(
            params.name, result, relay, request.protocol_version
        )
        return answer or _tool_result(self.bridge.for_model(result))

    async def _call(
        self, request: Request, params: types.CallToolRequestParams
    ) -> Result | types.InputRequiredResult:
        name, sent = params.name, arguments_of(params)
        caller = await self.caller_of(request, False)
        can_ask = self.elicit and request.session.check_client_capability(_FORMS)
        if not (can_ask and self.bridge.may_wait(name)):
            return await self.bridge.call(name, sent, caller)
        if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return await self._call_in_rounds(params, caller)
        key = secrets.token_hex(16)
        result = await self.bridge.call(name, sent, caller, key)
        while (pending := question_in(result)) and (answer := await self._ask(request, pending)):
            caller = await self.caller_of(request, True)
            decided = await self.bridge.decide(name, caller, key, answer)
            if decided is None:
                break
            result = decided
        if pending := question_in(result):
            result = await self.bridge.box.aoutcome(pending.id, caller)  # time has passed
        return result

    async def _ask(self, request: Request, pending: Pending) -> Answer | None:
        """2025-11-25: the server sends a request of its own while the call is open."""
        form, expiry = self._form(pending), pending.expires_at
        seconds_left = (expiry - datetime.now(UTC)).total_seconds() if expiry else None
        with anyio.move_on_after(seconds_left):
            try:
                reply = await request.session.elicit_form(
                    form.message, form.requested_schema, request.request_id
                )
            except (MCPError, ValidationError) as error:
                log.warning("trace %r: the client did not ask: %r", pending.trace_id, type(error))
            else:
                return _answer_in(reply, pending.id)
        return None

    async def _call_in_rounds(
        self, params: types.CallToolRequestParams, caller: Context
    ) -> Result | types.InputRequiredResult:
        """2026-07-28: the question is the result, and the client calls again with the answer.

        The state is two random handles, and the store vouches for both: a record is found only
        for the same user, tool and arguments, and confirmed only under the id that was shown. So
        there is no secret to share between processes, and a changed state can approve nothing.
        """
        name, sent = params.name, arguments_of(params)
        nonce, _, seen = (params.request_state or secrets.token_hex(16)).partition(".")
        key = digest(nonce, sent.hex() if isinstance(sent, bytes) else sent)
        if params.request_state:
            reply = (params.input_responses or {}).get(_CONFIRM)
            answer = _answer_in(reply, seen)
            result = await self.bridge.decide(name, caller, key, answer)
            if result is None:
                raise MCPError(types.INVALID_PARAMS, "Invalid or expired requestState")
            if reply and not answer:
                return result
        else:
            result = await self.bridge.call(name, sent, caller, key)
        if pending := question_in(result):
            return types.InputRequiredResult(
                input_requests={_CONFIRM: types.ElicitRequest(params=self._form(pending))},
                request_state=f"{nonce}.{pending.id}",
            )
        return result

    def _form(self, pending: Pending) -> types.ElicitRequestFormParams:
        """Whoever decides sees the true arguments, and none of them can forge a line."""
        say, preview = self.bridge.say, pending.preview
        call = say("preview", tool=pending.tool, arguments=as_json(pending.arguments))
        targets = say("ask.targets", count=preview.count, targets=", ".join(preview.targets))
        lines = [preview.summary, *([targets] if preview.count else []), call]
        # A field that must be set: some clients accept an empty form without showing it.
        field = {"type": "boolean", "title": say("ask.confirm")}
        return types.ElicitRequestFormParams(
            message="\n".join(map(printable, dict.fromkeys(lines))),
            requested_schema={
                "type": "object",
                "properties": {_CONFIRM: field},
                "required": [_CONFIRM],
            },
        )


def _answer_in(reply: object, pending_id: str) -> Answer | None:
    """None if the form was dismissed, or came back empty: the call then goes on waiting."""
    if not isinstance(reply, types.ElicitResult):
        return None
    said = (reply.content or {}).get(_CONFIRM) if reply.action == "accept" else None
    if said is True:
        return Approved(pending_id)
    return Rejected() if said is False or reply.action == "decline" else None


def _tool_result(result: Result) -> types.CallToolResult:
    if result.code == "UNKNOWN_TOOL":
        # The one refusal that the protocol wants as an error of its own.
        message = " ".join((result.message, *result.errors))
        raise MCPError(types.INVALID_PARAMS, message, result.to_dict())
    [answer] = messages_for("mcp", [Call(None, None, None)], [result])
    return types.CallToolResult.model_validate(answer)
