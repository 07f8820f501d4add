"""A Toolbox as LangChain agent middleware. It needs the `langchain` extra."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Literal, NoReturn, NotRequired, cast

from typing_extensions import TypedDict

from ._base.extras import require
from ._base.values.results import Result
from ._guard.execution.modes import ASYNC, SYNC, Mode, drive
from ._guard.toolbox import Toolbox
from ._integrations.frameworks.bridge import Answer, Approved, Bridge, Rejected, question_in
from ._integrations.frameworks.supplies import ContextOf, ConversationOf, Supplies
from ._providers.targets import TARGETS, TargetName

require("langchain", "langchain", "langgraph")

from langchain.agents.middleware import (  # noqa: E402
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain.agents.middleware.human_in_the_loop import RejectDecision  # noqa: E402
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage  # noqa: E402
from langchain_core.tools import BaseTool  # noqa: E402
from langgraph.config import get_config  # noqa: E402
from langgraph.errors import GraphInterrupt  # noqa: E402
from langgraph.graph.message import REMOVE_ALL_MESSAGES  # noqa: E402
from langgraph.runtime import Runtime, get_runtime  # noqa: E402
from langgraph.types import Command, interrupt  # noqa: E402

from ._integrations.frameworks.langchain_calls import (  # noqa: E402
    history,
    last_target,
    marked,
    news_message,
    received,
    target_of_call,
)
from ._integrations.frameworks.langchain_streams import Listener, listening  # noqa: E402

__all__ = ["middleware"]

_Reply = ToolMessage | Command[Any]


class _Approval(TypedDict):
    type: Literal["approve"]
    pending_id: str
    budgets_used: NotRequired[dict[str, str]]


_DECISION: Any = _Approval | RejectDecision


def middleware(
    box: Toolbox[Any],
    context: ContextOf[Runtime[Any]],
    *,
    strict: bool = False,
    target: TargetName | None = None,
    deps: Any = None,
    metadata: Any = None,
    conversation: ConversationOf[Runtime[Any]] | None = None,
) -> AgentMiddleware[Any, Any]:
    """The tools, for `create_agent(middleware=[...])`. `context` says who the run acts for.

    A call that needs a person interrupts, with its `Pending` as a dict under `"toolcheck"`. Resume
    with `{"type": "approve", "pending_id": ...}` or `{"type": "reject", "message": ...}`.

    Args:
        target: The provider to export the tools for. By default, that of the model's class.
        deps: Replaces the Toolbox's `deps`. A value, or a function of the runtime like `context`.
        metadata: JSON for `Pending` and events. A value, or a function of the runtime.
        conversation: Gives the `Conversation` for `x-from`, in place of the agent's messages.
    """
    return _Middleware(box, Supplies(context, deps, metadata, conversation), strict, target)


class _Listed(BaseTool):
    """Makes a tool known to the agent. The middleware answers its calls."""

    def _run(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(f"{self.name} runs only through toolcheck's middleware")


class _Middleware(AgentMiddleware[Any, Any]):
    def __init__(
        self,
        box: Toolbox[Any],
        supplies: Supplies[Runtime[Any]],
        strict: bool,
        target: TargetName | None,
    ) -> None:
        self._supplies, self._target = supplies, target
        self._bridge = functools.cache(lambda target: Bridge(box, target, strict))
        self._listing: Bridge = self._bridge(target or "openai")
        self.tools = [
            _Listed(name=name, description=f["description"], args_schema=f["parameters"])
            for name, f in self._listing.functions().items()
        ]

    @property
    def name(self) -> str:
        """An agent wants distinct names, and may have several Toolboxes."""
        return f"toolcheck-{min(self._listing.names, default='')}"

    def before_model(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return drive(self._catch_up(SYNC, state["messages"], runtime))

    async def abefore_model(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await self._catch_up(ASYNC, state["messages"], runtime)

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any]:
        bridge = replace(self._bridge(self._target or _target_of(request.model)), mode=SYNC)
        offering = drive(self._offering(bridge, request))
        with listening() as listener:
            return _marked(handler(offering), bridge, listener)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        bridge = self._bridge(self._target or _target_of(request.model))
        offering = await self._offering(bridge, request)
        with listening() as listener:
            return _marked(await handler(offering), bridge, listener)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Reply]
    ) -> _Reply:
        bridge = self._bridge(target_of_call(request) or self._listing.target)
        if request.tool_call["name"] not in bridge.names:
            return handler(request)
        return drive(self._answer(replace(bridge, mode=SYNC), request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        bridge = self._bridge(target_of_call(request) or self._listing.target)
        if request.tool_call["name"] not in bridge.names:
            return await handler(request)
        return await self._answer(bridge, request)

    async def _catch_up(
        self, mode: Mode, messages: list[Any], runtime: Runtime[Any]
    ) -> dict[str, Any] | None:
        """New input drops an interrupt, and leaves its call without an answer."""
        bridge = self._bridge(last_target(messages) or self._listing.target)
        bridge = replace(bridge, mode=mode, place=_thread_id())
        caller = await self._supplies.caller(bridge, runtime)
        untold = await bridge.untold(history(messages, has_user=True, as_read=True), caller)
        added: list[Any] = []
        if untold.answers:  # each must follow its call, so the whole list is written anew
            added = [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]
            for (at, call_id), each in reversed(untold.answers.items()):
                added.insert(at + 2, _told(bridge, each.made.call.name, call_id, each.result))
        added += map(news_message, untold.news)
        return {"messages": added} if added else None

    async def _offering(self, bridge: Bridge, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """Only what the caller may use, and as dicts: LangChain rewrites a tool object's schema."""
        functions = bridge.functions(await self._supplies.caller(bridge, request.runtime))
        allowed = {bridge.names[name]: function for name, function in functions.items()}
        offered = list[BaseTool | dict[str, Any]]()
        for tool in request.tools:
            if not (isinstance(tool, _Listed) and tool.name in self._listing.names):
                offered.append(tool)
            elif function := allowed.get(self._listing.names[tool.name]):
                offered.append(_definition(bridge.target, function))
        return request.override(tools=offered)

    async def _answer(self, bridge: Bridge, request: ToolCallRequest) -> ToolMessage:
        """This runs again from the top on each resume."""
        name, call, result = request.tool_call["name"], received(request), None
        messages = history(request.state["messages"], has_user=not _is_inside_a_tool(request))
        bridge = replace(bridge, place=_thread_id())
        bridge, caller = await self._supplies.for_call(bridge, get_runtime(), messages)
        if bridge.may_wait(name):
            result = await bridge.decide(name, caller, call.key, _latest_answer())
        result = result or await bridge.call(name, call.sent, caller, call.key, call.arrival)
        if pending := question_in(result):
            question = {"tool_call_id": request.tool_call["id"], "toolcheck": pending.to_dict()}
            interrupt(question, response_schema=_DECISION)  # raises: every answer has been read
        return _told(bridge, name, request.tool_call["id"], result)


def _told(bridge: Bridge, name: str, call_id: str | None, result: Result) -> ToolMessage:
    shown = bridge.for_model(result)
    return ToolMessage(
        shown.to_json(),
        name=name,
        tool_call_id=call_id,
        status="success" if result.success else "error",
        artifact=None if shown is result else result.to_dict(),
    )


def _thread_id() -> str | None:
    thread_id = get_config().get("configurable", {}).get("thread_id")
    return None if thread_id is None else str(thread_id)


def _target_of(model: object) -> TargetName:
    """By the name of the model's class, or of one that it derives from."""
    classes = type(getattr(model, "bound", model)).__mro__
    found = (t.name for c in classes for t in TARGETS.values() if c.__name__ in t.langchain_models)
    return cast("TargetName", next(found, "openai"))


def _definition(target: TargetName, function: dict[str, Any]) -> dict[str, Any]:
    """Without `strict: false`, OpenAI's Responses API makes a tool strict. Bedrock refuses it."""
    if not (function["strict"] or target.startswith("openai")):
        del function["strict"]
    if target == "anthropic":  # the integration drops `strict` from any other shape
        function["input_schema"] = function.pop("parameters")
        return function
    return {"type": "function", "function": function}


def _marked(response: ModelResponse[Any], bridge: Bridge, heard: Listener) -> ModelResponse[Any]:
    messages = [
        marked(message, bridge, heard) if isinstance(message, AIMessage) else message
        for message in response.result
    ]
    return replace(response, result=messages)


def _is_inside_a_tool(request: ToolCallRequest) -> bool:
    """Whether another agent's tool runs this agent, so that a model wrote its prompt."""
    path = request.runtime.config.get("configurable", {}).get("checkpoint_ns", "")
    return any(step.startswith("tools:") for step in path.split("|")[:-1])


def _latest_answer() -> Answer | None:
    """LangGraph replays every answer that a call has had. The earlier ones were dealt with."""
    decision = None
    with contextlib.suppress(GraphInterrupt):
        while True:
            decision = interrupt(None, response_schema=_DECISION)
    if decision is None:
        return None
    if decision["type"] == "approve":
        return Approved(decision["pending_id"], decision.get("budgets_used"))
    return Rejected(decision.get("message"))
