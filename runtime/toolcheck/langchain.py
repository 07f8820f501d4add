"""A Toolbox as LangChain agent middleware. It needs the `langchain` extra."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Literal, NoReturn

from typing_extensions import TypedDict

from ._adapters.bridge import Answer, Approved, Bridge, ContextOf, Rejected, question_in
from ._core.execution import SYNC, drive
from ._extras import require
from ._toolbox import Toolbox
from ._values.context import Context

require("langchain", "langchain", "langgraph")

from langchain.agents.middleware import (  # noqa: E402
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.human_in_the_loop import RejectDecision  # noqa: E402
from langchain_core.messages import AIMessage, ToolMessage  # noqa: E402
from langchain_core.tools import BaseTool  # noqa: E402
from langgraph.errors import GraphInterrupt  # noqa: E402
from langgraph.runtime import Runtime, get_runtime  # noqa: E402
from langgraph.types import Command, interrupt  # noqa: E402

from ._adapters.langchain_calls import marked, received  # noqa: E402

__all__ = ["middleware"]

_Reply = ToolMessage | Command[Any]


class _Approval(TypedDict):
    type: Literal["approve"]
    pending_id: str


_DECISION: Any = _Approval | RejectDecision


def middleware(
    box: Toolbox[Any], context: ContextOf[Runtime[Any]], *, strict: bool = False
) -> AgentMiddleware[Any, Any]:
    """The tools, for `create_agent(middleware=[...])`. `context` says who the run acts for.

    A call that needs a person interrupts, with its `Pending` as a dict under `"toolcheck"`. Resume
    with `{"type": "approve", "pending_id": ...}` or `{"type": "reject", "message": ...}`.
    """
    return _Middleware(Bridge(box, strict=strict), context)


class _Listed(BaseTool):
    """Makes a tool known to the agent. The middleware answers its calls."""

    def _run(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(f"{self.name} runs only through toolcheck's middleware")


class _Middleware(AgentMiddleware[Any, Any]):
    def __init__(self, bridge: Bridge, context: ContextOf[Runtime[Any]]) -> None:
        self._async, self._sync, self._context = bridge, replace(bridge, mode=SYNC), context
        self.tools = [
            _Listed(name=name, description=f["description"], args_schema=f["parameters"])
            for name, f in bridge.functions().items()
        ]
        self._names = frozenset(tool.name for tool in self.tools)

    @property
    def name(self) -> str:
        """An agent wants distinct names, and may have several Toolboxes."""
        return f"toolcheck-{min(self._names, default='')}"

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any]:
        caller = drive(self._sync.caller(self._context, request.runtime))
        return self._marked(handler(self._offering(request, caller)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        caller = await self._async.caller(self._context, request.runtime)
        return self._marked(await handler(self._offering(request, caller)))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Reply]
    ) -> _Reply:
        if request.tool_call["name"] not in self._names:
            return handler(request)
        return drive(self._answer(self._sync, request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        if request.tool_call["name"] not in self._names:
            return await handler(request)
        return await self._answer(self._async, request)

    def _offering(self, request: ModelRequest[Any], caller: Context) -> ModelRequest[Any]:
        """Only what the caller may use, and as dicts: LangChain rewrites a tool object's schema."""
        allowed, offered = self._async.functions(caller), list[BaseTool | dict[str, Any]]()
        for tool in request.tools:
            if not (isinstance(tool, _Listed) and tool.name in self._names):
                offered.append(tool)
            elif tool.name in allowed:
                offered.append({"type": "function", "function": allowed[tool.name]})
        return request.override(tools=offered)

    def _marked(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        messages = [
            marked(message, self._names, self._async) if isinstance(message, AIMessage) else message
            for message in response.result
        ]
        return replace(response, result=messages)

    async def _answer(self, bridge: Bridge, request: ToolCallRequest) -> ToolMessage:
        """This runs again from the top on each resume."""
        name, call = request.tool_call["name"], received(request)
        caller, result = await bridge.caller(self._context, get_runtime()), None
        if bridge.may_wait(name):
            result = await bridge.decide(name, caller, call.key, _latest_answer())
        result = result or await bridge.call(name, call.sent, caller, call.key, call.is_whole)
        if pending := question_in(result):
            question = {"tool_call_id": request.tool_call["id"], "toolcheck": pending.to_dict()}
            interrupt(question, response_schema=_DECISION)  # raises: every answer has been read
        return ToolMessage(
            result.to_json(),
            name=name,
            tool_call_id=request.tool_call["id"],
            status="success" if result.success else "error",
        )


def _latest_answer() -> Answer | None:
    """LangGraph replays every answer that a call has had. The earlier ones were dealt with."""
    decision = None
    with contextlib.suppress(GraphInterrupt):
        while True:
            decision = interrupt(None, response_schema=_DECISION)
    if decision is None:
        return None
    if decision["type"] == "approve":
        return Approved(decision["pending_id"])
    return Rejected(decision.get("message"))
