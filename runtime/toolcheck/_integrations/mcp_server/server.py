"""The MCP server's two methods, and asking for confirmation in each revision of the protocol."""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, urlencode

import anyio
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ..._base.text.strings import printable
from ..._base.values.context import Context
from ..._base.values.results import Pending, Result
from ..._contracts.schema.walk import descendants
from ..._guard.records.requests import figures
from ..._guard.titles import amendment_lines, root_of, titled
from ..._guard.toolbox import Toolbox
from ..._providers.answers import messages_for
from ..._providers.replies import Call
from ..frameworks.bridge import Answer, Approved, Bridge, Rejected, question_in
from .clients import Clients
from .outcomes import SharedKey
from .upstream import Upstreams, relaying, values_in
from .wire import arguments_of

log = logging.getLogger("toolcheck")

Request: TypeAlias = ServerRequestContext[Clients, Any]
#: Raises `MCPError` for a request that has no caller. `again` asks for who they are by now.
CallerOf: TypeAlias = Callable[[Request, bool], Awaitable[Context]]

_CONFIRM = "confirm"
_BAD_STATE = "Invalid or expired requestState"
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
    sources = frozenset(
        source.partition("#")[0]
        for tool in box.tools.values()
        for _, node in descendants(tool.contract.parameters)
        for source in node.get("x-from", ())
    )
    methods = _Methods(bridge, upstreams, caller_of, elicit, sources)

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
    #: What any `x-from` names. The results of other tools are not kept.
    sources: frozenset[str]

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
        name, sent, relay = params.name, arguments_of(params), None
        caller, bridge = await self.caller_of(request, False), self.bridge
        if self.sources:
            conversation = request.lifespan_context.of(request, caller).conversation
            bridge = replace(bridge, conversation=conversation)
        if name in self.upstreams.tools:
            async with relaying(request) as relay:
                result = await self._call(request, params, bridge, caller)
        else:
            result = await self._call(request, params, bridge, caller)
        if isinstance(result, types.InputRequiredResult):
            return result
        tool = bridge.names.get(name, name)
        if bridge.conversation and result.success and not self.sources.isdisjoint((tool, "*")):
            for data in values_in(result.data) if relay else [result.data]:
                bridge.conversation.add_result(tool, sent or {}, data)
        if result.code in ("NEED_CONFIRM", "NEED_REVIEW"):
            # Elsewhere a model is told not to repeat the call. Here that is how it learns more.
            is_usual = result.message == bridge.say("NEED_CONFIRM")
            state = bridge.say("mcp.waits") if is_usual else result.message
            result = replace(result, message=bridge.say("mcp.repeat", state=state))
        answer = relay and self.upstreams.answer(name, result, relay, request.protocol_version)
        return answer or _tool_result(bridge.for_model(result))

    async def _call(
        self, request: Request, params: types.CallToolRequestParams, bridge: Bridge, caller: Context
    ) -> Result | types.InputRequiredResult:
        name, sent = params.name, arguments_of(params)
        if (key := SharedKey.of(bridge, name, sent, caller)) is None:
            return await bridge.call(name, sent, caller)
        can_ask = self.elicit and request.session.check_client_capability(_FORMS)
        in_rounds = can_ask and request.protocol_version in MODERN_PROTOCOL_VERSIONS
        if in_rounds and params.request_state:
            return await self._next_round(params, key)
        await key.drop_if_stale()
        result = await bridge.call(name, sent, caller, key.text)
        if in_rounds and (pending := question_in(result)):
            return self._question(pending, key)
        if can_ask and question_in(result):
            result = await self._ask_until_decided(request, result, caller)
        await key.told(result)
        return result

    async def _ask_until_decided(self, request: Request, result: Result, caller: Context) -> Result:
        while pending := question_in(result):
            answer = await self._ask(request, pending)
            if answer is None:
                return await self._decide(pending.id, caller, None)  # time has passed
            caller = await self.caller_of(request, True)
            result = await self._decide(pending.id, caller, answer, pending.budgets_used)
        return result

    async def _decide(
        self,
        call_id: str,
        caller: Context,
        answer: Answer | None,
        used: Mapping[str, object] | None = None,
    ) -> Result:
        """Without an answer, this only says where the call stands."""
        box = self.bridge.box
        if answer is None:
            return await box.aoutcome(call_id, caller)
        if isinstance(answer, Approved):
            return await box.aconfirm(call_id, caller, budgets_used=used)
        return await box.areject(call_id, caller)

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

    def _question(self, pending: Pending, key: SharedKey) -> types.InputRequiredResult:
        """2026-07-28: the question is the result, and the client calls again with the answer."""
        used = f".{urlencode(pending.budgets_used)}" if pending.budgets else ""
        return types.InputRequiredResult(
            input_requests={_CONFIRM: types.ElicitRequest(params=self._form(pending))},
            request_state=f"{key.text}.{pending.id}{used}",
        )

    async def _next_round(
        self, params: types.CallToolRequestParams, key: SharedKey
    ) -> Result | types.InputRequiredResult:
        """The store vouches for the state: a record is found only for the same user, tool and
        arguments, and confirmed only under the id that was shown. So there is no secret to share
        between processes, and a changed state can approve no other call. Its figures are the
        client's word on what it showed of each budget, as the answer itself is."""
        stated_key, seen, shown, *_ = [*(params.request_state or "").split(".", 2), "", ""]
        try:
            used = figures(dict(parse_qsl(shown, strict_parsing=True)))
        except ValueError:
            raise MCPError(types.INVALID_PARAMS, _BAD_STATE) from None
        reply = (params.input_responses or {}).get(_CONFIRM)
        answer, result = _answer_in(reply, seen), None
        if stated_key == key.text:
            # An answer that is sent again must not touch an identical call that was made since.
            if not await key.has_let_go_of(seen):
                is_yes = isinstance(answer, Approved)
                other = None if is_yes else answer
                result = await self.bridge.decide(params.name, key.caller, key.text, other)
                if is_yes and result and result.call_id == seen:
                    result = await self._decide(seen, key.caller, answer, used)
            if result is None and await key.has_let_go_of(seen):
                return await self._decide(seen, key.caller, answer)  # too late, but on record
        if result is None:
            raise MCPError(types.INVALID_PARAMS, _BAD_STATE)
        if (pending := question_in(result)) and (answer or not reply):
            return self._question(pending, key)
        await key.told(result)
        return result

    def _form(self, pending: Pending) -> types.ElicitRequestFormParams:
        """Whoever decides sees the true arguments, and none of them can forge a line."""
        box, say, preview = self.bridge.box, self.bridge.say, pending.preview
        root = root_of(tool.contract if (tool := box.tools.get(pending.tool)) else None)
        targets = say("ask.targets", count=preview.count, targets=", ".join(preview.targets))
        lines = [preview.summary, *([targets] if preview.count else []), *pending.reasons]
        lines += amendment_lines(root, pending, box.language)
        if pending.arguments:
            lines.append(say("ask.arguments", tool=pending.tool))
            lines += [f"  {line}" for line in titled(root, pending.arguments)]
        lines.append(say("ask.then_review" if pending.needs_review else "ask.runs"))
        # A field that must be set: some clients accept an empty form without showing it.
        field = {"type": "boolean", "title": say("ask.confirm")}
        return types.ElicitRequestFormParams(
            message="\n".join(map(printable, lines)),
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
