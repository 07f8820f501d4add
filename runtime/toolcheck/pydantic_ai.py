"""A Toolbox as a pydantic-ai capability. It needs the `pydantic-ai` extra."""

from dataclasses import dataclass, replace
from typing import Any

from ._adapters.bridge import Approved, Bridge, ContextOf, Rejected, is_whole, question_in
from ._extras import require
from ._store.records import digest
from ._toolbox import Toolbox

require("pydantic-ai", "pydantic_ai")

from pydantic_ai import (  # noqa: E402
    AbstractToolset,
    ApprovalRequired,
    CallToolsNode,
    ModelRequestNode,
    ModelResponse,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolReturnPart,
    ToolsetTool,
    UserError,
)
from pydantic_ai.capabilities import AbstractCapability, AgentNode, NodeResult  # noqa: E402
from pydantic_ai.models import ModelRequestContext  # noqa: E402

__all__ = ["capability"]

_METADATA = "toolcheck"
_UNPARSED = "unparsed"


def capability(
    box: Toolbox[Any], context: ContextOf[RunContext[Any]], *, strict: bool = False
) -> AbstractCapability[Any]:
    """The tools, for `Agent(capabilities=[...])`. `context` says who the run acts for.

    A call that needs a person is deferred for approval, with its `Pending` as a dict in
    `requests.metadata[tool_call_id]["toolcheck"]`. An approval must bring that metadata back.
    """
    return _Capability(_Toolset(Bridge(box, strict=strict), context))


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
    def __init__(self, bridge: Bridge, context: ContextOf[RunContext[Any]]) -> None:
        self.bridge, self.context = bridge, context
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
    ) -> str:
        bridge, response = self.bridge, _last_response(ctx)
        caller, key = await bridge.caller(self.context, ctx), _key(response, ctx.tool_call_id)
        result = None
        if ctx.tool_call_approved:
            seen = _pending_id(ctx)
            result = await bridge.decide(name, caller, key, Approved(seen) if seen else None)
            if result and question_in(result) and not seen:
                raise UserError(
                    f"The approval of {name} does not say which pending call was seen. Pass "
                    "`metadata=requests.metadata` with the approvals."
                )
        if result is None:
            carried = tool_args.get(_UNPARSED)
            sent = carried.sent if isinstance(carried, _Unparsed) else tool_args
            result = await bridge.call(name, sent, caller, key, is_whole(response.finish_reason))
        if pending := question_in(result):
            raise ApprovalRequired(metadata={_METADATA: pending.to_dict()})
        # Not a retry: those are counted, and the last one would end the run.
        return result.to_json()


@dataclass
class _Capability(AbstractCapability[Any]):
    tools: _Toolset

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_toolset(self) -> AbstractToolset[Any]:
        return self.tools

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Offer only what the caller may use. A call to another tool is still ours to refuse."""
        bridge, parameters = self.tools.bridge, request_context.model_request_parameters
        allowed = bridge.functions(await bridge.caller(self.tools.context, ctx))
        hidden = self.tools.functions.keys() - allowed.keys()
        offered = [tool for tool in parameters.function_tools if tool.name not in hidden]
        request_context.model_request_parameters = replace(parameters, function_tools=offered)
        return request_context

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        """What runs is the stored call, so an edit must not look as if it had been made."""
        if ctx.tool_call_approved and _pending_id(ctx):
            made = [c for c in _last_response(ctx).tool_calls if c.tool_call_id == ctx.tool_call_id]
            if made and made[0].args_as_dict() != call.args_as_dict():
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

    async def _reject(
        self, ctx: RunContext[Any], response: ModelResponse, denial: ToolReturnPart
    ) -> None:
        bridge, key = self.tools.bridge, _key(response, denial.tool_call_id)
        if bridge.may_wait(denial.tool_name):
            caller, reason = await bridge.caller(self.tools.context, ctx), str(denial.content)
            if result := await bridge.decide(denial.tool_name, caller, key, Rejected(reason)):
                denial.content = result.to_json()


def _last_response(ctx: RunContext[Any]) -> ModelResponse:
    responses = (m for m in reversed(ctx.messages) if isinstance(m, ModelResponse))
    return next(responses, None) or ModelResponse(parts=[])


def _key(response: ModelResponse, call_id: str | None) -> str:
    """The run's id and the time of arrival set a response apart, and are saved with it."""
    return digest(response.run_id, response.timestamp.timestamp(), call_id)


def _pending_id(ctx: RunContext[Any]) -> str | None:
    match ctx.tool_call_metadata:
        case {"toolcheck": {"id": str(pending_id)}}:
            return pending_id
    return None
