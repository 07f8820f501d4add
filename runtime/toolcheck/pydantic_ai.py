"""A Toolbox as a pydantic-ai capability. It needs the `pydantic-ai` extra."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from ._audit.event import new_trace_id
from ._base.extras import require
from ._base.values.context import Context
from ._base.values.results import Pending, Result
from ._guard.conversations.updates import Standing
from ._guard.toolbox import Toolbox
from ._integrations.frameworks.arrival import (
    Arrival,
    Ending,
    Said,
    arrival_of,
    distinct_ids,
    ending_of,
    own_text,
)
from ._integrations.frameworks.bridge import Approved, Bridge, Rejected, question_in
from ._integrations.frameworks.supplies import ContextOf, ConversationOf, Supplies
from ._providers.targets import TargetName
from ._store.records import digest

require("pydantic-ai", "pydantic_ai")

from pydantic_ai import (  # noqa: E402
    AbstractToolset,
    ApprovalRequired,
    CallToolsNode,
    ModelMessage,
    ModelRequestNode,
    ModelResponse,
    ModelRetry,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolReturn,
    ToolReturnPart,
    ToolsetTool,
    UserError,
    UserPromptNode,
)
from pydantic_ai._run_context import get_current_run_context  # noqa: E402
from pydantic_ai.capabilities import AbstractCapability, AgentNode, NodeResult  # noqa: E402
from pydantic_ai.messages import repair_messages  # noqa: E402
from pydantic_ai.models import ModelRequestContext  # noqa: E402

from ._integrations.frameworks.pydantic_history import (  # noqa: E402
    METADATA,
    as_read,
    as_sources,
    caught_up,
    is_foreign,
)

__all__ = ["capability"]

_CARDS = "toolcheck_pending"
_UNPARSED = "unparsed"


def capability(
    box: Toolbox[Any],
    context: ContextOf[RunContext[Any]],
    *,
    strict: bool = False,
    target: TargetName = "openai",
    deps: Any = None,
    metadata: Any = None,
    conversation: ConversationOf[RunContext[Any]] | None = None,
) -> AbstractCapability[Any]:
    """The tools, for `Agent(capabilities=[...])`. `context` says who the run acts for.

    A call that needs a person is deferred for approval, with its `Pending` as a dict in
    `requests.metadata[tool_call_id]["toolcheck"]`. An approval should bring that metadata back:
    without it, as from a browser, it covers only the card with which the call first paused.

    Args:
        target: The provider to export the tools for.
        deps: Replaces the Toolbox's `deps`. A value, or a function of the run like `context`.
        metadata: JSON for `Pending` and events. A value, or a function of the run.
        conversation: Gives the `Conversation` for `x-from`, in place of the run's messages.
    """
    supplies = Supplies(context, deps, metadata, conversation)
    return _Capability(_Toolset(Bridge(box, target, strict), supplies))


@dataclass(frozen=True, repr=False)
class _Unparsed:
    """Carries arguments that are no JSON object through a framework that needs a dict."""

    sent: object


@dataclass(frozen=True)
class _Passing:
    """In place of pydantic's validator, which would drop duplicate keys and answer by itself."""

    bridge: Bridge

    def validate_python(self, input: Any, **options: Any) -> dict[str, Any]:
        parsed = self.bridge.parsed(input)
        return {_UNPARSED: _Unparsed(input)} if parsed is None else parsed

    validate_json = validate_python


class _Toolset(AbstractToolset[Any]):
    def __init__(self, bridge: Bridge, supplies: Supplies[RunContext[Any]]) -> None:
        self.bridge, self.supplies = bridge, supplies
        self.has_user = True  # False in a run whose prompt a model wrote
        self.functions = bridge.functions()

    @property
    def id(self) -> None:
        return None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=name,
                    description=function["description"],
                    parameters_json_schema=function["parameters"],
                    strict=function["strict"],
                ),
                max_retries=ctx.max_retries,
                args_validator=_Passing(self.bridge),
            )
            for name, function in self.functions.items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str | ToolReturn:
        history = as_sources(ctx, self.bridge, self.has_user)
        bridge, caller = await self.supplies.for_call(self.bridge_in(ctx), ctx, history)
        response = _last_response(ctx)
        key, result, may_ask = _key(response, ctx.tool_call_id), None, True
        if ctx.tool_call_approved:
            approval = _approval(ctx)
            result = await bridge.decide(name, caller, key, approval)
            if approval is None and (result is None or question_in(result)):
                result = await self._approve_first_card(ctx, bridge, caller) or result
                if result is None and is_foreign(response):  # no model made this call
                    code = "CONFIRMATION_NOT_FOUND"
                    result = Result(code, bridge.say(code), caller.trace_id or new_trace_id())
                # A second yes could not be told from this one, so a new card is decided elsewhere.
                may_ask = result is None
        if result is None:
            made, carried = _call_in(response, ctx.tool_call_id), tool_args.get(_UNPARSED)
            sent = (
                carried.sent
                if isinstance(carried, _Unparsed)
                else own_text(made and made.args, tool_args)
            )
            result = await bridge.call(name, sent, caller, key, _arrival(response, made))
        if may_ask and (pending := question_in(result)):
            _show_in_browser(response, ctx.tool_call_id, pending)
            raise ApprovalRequired(metadata={METADATA: pending.to_dict()})
        if result.code == "PERMISSION_DENIED" and name not in bridge.functions(caller):
            # After any other answer, pydantic-ai tells the model that it once had this tool.
            raise ModelRetry(result.to_json())
        # Not a retry: those are counted, and the last one would end the run.
        shown = bridge.for_model(result)
        if shown is result and not bridge.may_wait(name):
            return result.to_json()
        return ToolReturn(shown.to_json(), metadata={METADATA: result.to_dict()})

    def bridge_in(self, ctx: RunContext[Any]) -> Bridge:
        return replace(self.bridge, place=ctx.conversation_id)

    async def find(self, ctx: RunContext[Any], call_id: str | None) -> Standing | None:
        """The record of a call of the last response, where a browser has dropped what `_key` needs.

        Only this caller's own call with this very id and these very arguments is found.
        """
        bridge = self.bridge_in(ctx)
        at = max(n for n, m in enumerate(ctx.messages) if isinstance(m, ModelResponse))
        caller = await self.supplies.caller(bridge, ctx)
        untold = await bridge.untold(as_read(ctx.messages[: at + 1]), caller)
        found = untold.answers.get((at, call_id or ""))
        return found if found and found.link else None

    async def _approve_first_card(
        self, ctx: RunContext[Any], bridge: Bridge, caller: Context
    ) -> Result | None:
        """For a yes that names no pending id, as a browser's. It saw the model's own arguments."""
        found = await self.find(ctx, ctx.tool_call_id)
        if not (found and found.link):
            return None
        is_amended = found.result.pending and found.result.pending.amendments
        answer = None if is_amended else Approved(found.link.first_id)
        return await bridge.decide_on(found.link.call_id, caller, answer)


@dataclass
class _Capability(AbstractCapability[Any]):
    tools: _Toolset

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_toolset(self) -> AbstractToolset[Any]:
        return self.tools

    async def for_run(self, ctx: RunContext[Any]) -> "_Capability":
        if not _is_inside_a_tool():
            return self
        tools = copy.copy(self.tools)
        tools.has_user = False
        return replace(self, tools=tools)

    async def before_node_run(
        self, ctx: RunContext[Any], *, node: "AgentNode[Any]"
    ) -> "AgentNode[Any]":
        """pydantic-ai refuses a prompt during a pause. Its stand-ins get our answers later."""
        if isinstance(node, UserPromptNode) and node.user_prompt and not node.deferred_tool_results:
            calls = _last_response(ctx).tool_calls
            if any(call.tool_name in self.tools.functions for call in calls):
                ctx.messages[:] = repair_messages(ctx.messages)
        return node

    async def process_history(
        self, ctx: RunContext[Any], messages: list[ModelMessage]
    ) -> list[ModelMessage]:
        bridge = self.tools.bridge_in(ctx)
        caller = await self.tools.supplies.caller(bridge, ctx)
        return caught_up(messages, await bridge.untold(as_read(messages), caller), bridge)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Offer only what the caller may use. A call to another tool is still ours to refuse."""
        parameters, hidden = request_context.model_request_parameters, await self._hidden(ctx)
        offered = [tool for tool in parameters.function_tools if tool.name not in hidden]
        request_context.model_request_parameters = replace(parameters, function_tools=offered)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        calls = response.tool_calls
        if calls and ctx.tool_manager and (known := ctx.tool_manager.tools):
            # pydantic-ai answers an unknown name with a list of all the tools that it knows.
            for name in await self._hidden(ctx) - {call.tool_name for call in calls}:
                known.pop(name, None)
        if any(call.tool_name in self.tools.functions for call in calls):
            if request_context.streaming:
                response.metadata = {**(response.metadata or {}), METADATA: "streamed"}
            # Answers and approvals find their call by its id, which some servers repeat.
            dropped = set()
            for call, own in zip(calls, distinct_ids(_said(response)), strict=True):
                call.tool_call_id = own or call.tool_call_id
                dropped |= set() if own else {id(call)}
            response.parts = [part for part in response.parts if id(part) not in dropped]
        return response

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        """What runs is the stored call, so an edit must not look as if it had been made."""
        if ctx.tool_call_approved and call.tool_name in self.tools.functions:
            made = _call_in(_last_response(ctx), ctx.tool_call_id)
            is_edited = made and made.args_as_dict() != call.args_as_dict()
            if is_edited and (_approval(ctx) or await self.tools.find(ctx, ctx.tool_call_id)):
                raise UserError(
                    f"An approval cannot change the arguments of {call.tool_name}. Deny the call "
                    "with a message, so that the model makes a new one."
                )
        return args

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: "AgentNode[Any]", result: "NodeResult[Any]"
    ) -> "NodeResult[Any]":
        """A denial never reaches a tool, so it is picked up from the answers to the model."""
        if isinstance(node, CallToolsNode):
            answers = result.request if isinstance(result, ModelRequestNode) else ctx.messages[-1]
            for part in answers.parts:
                if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                    await self._reject(ctx, node.model_response, part)
        return result

    async def _hidden(self, ctx: RunContext[Any]) -> set[str]:
        """The tools that this run's caller may not use."""
        caller = await self.tools.supplies.caller(self.tools.bridge, ctx)
        return self.tools.functions.keys() - self.tools.bridge.functions(caller).keys()

    async def _reject(
        self, ctx: RunContext[Any], response: ModelResponse, denial: ToolReturnPart
    ) -> None:
        bridge, key = self.tools.bridge, _key(response, denial.tool_call_id)
        if bridge.may_wait(denial.tool_name):
            caller, reason = await self.tools.supplies.caller(bridge, ctx), str(denial.content)
            result = await bridge.decide(denial.tool_name, caller, key, Rejected(reason))
            found = None if result else await self.tools.find(ctx, denial.tool_call_id)
            if found and found.link:
                result = await bridge.decide_on(found.link.call_id, caller, Rejected(reason))
            if result:
                denial.content = result.to_json()


def _is_inside_a_tool() -> bool:
    """Whether another agent's tool starts this run. pydantic-ai has no public way to tell."""
    outer = get_current_run_context()
    return outer is not None and outer.tool_name is not None


def _last_response(ctx: RunContext[Any]) -> ModelResponse:
    responses = (m for m in reversed(ctx.messages) if isinstance(m, ModelResponse))
    return next(responses, None) or ModelResponse(parts=[])


def _call_in(response: ModelResponse, call_id: str | None) -> ToolCallPart | None:
    return next((call for call in response.tool_calls if call.tool_call_id == call_id), None)


def _said(response: ModelResponse) -> list[Said]:
    return [Said(call.tool_call_id, call.tool_name, call.args) for call in response.tool_calls]


def _arrival(response: ModelResponse, call: ToolCallPart | None) -> Arrival:
    """pydantic-ai makes up a `finish_reason` for a stream that has none, but keeps the true one."""
    stated = (response.provider_details or {}).get("finish_reason")
    streamed = METADATA in (response.metadata or {})
    unstated: Ending = "unknown" if streamed else "normal"
    ending = ending_of([response.finish_reason or stated], unstated, streamed)
    if ending != "early" and response.provider_url and not stated:
        ending = "missing"
    if call is None:  # the response does not hold it, since another tool makes it
        return Arrival("early" if ending == "early" else "normal")
    namespace = (call.provider_details or {}).get("namespace")
    return arrival_of(call.tool_call_id, _said(response), ending, namespace)


def _key(response: ModelResponse, call_id: str | None) -> str:
    """The run's id and the time of arrival set a response apart, and are saved with it."""
    return digest(response.run_id, response.timestamp.timestamp(), call_id)


def _approval(ctx: RunContext[Any]) -> Approved | None:
    match ctx.tool_call_metadata:
        case {"toolcheck": {"id": str(pending_id), "budgets": list(budgets)}}:
            return Approved(pending_id, {budget["name"]: budget["used"] for budget in budgets})
        case {"toolcheck": {"id": str(pending_id)}}:
            return Approved(pending_id)
    return None


def _show_in_browser(response: ModelResponse, call_id: str | None, pending: Pending) -> None:
    """Vercel's protocol drops an approval's metadata, but passes on that of the response."""
    card = {"id": pending.id, "preview": pending.preview.to_dict(), "reasons": [*pending.reasons]}
    metadata = response.metadata or {}
    response.metadata = {**metadata, _CARDS: {**metadata.get(_CARDS, {}), call_id: card}}
