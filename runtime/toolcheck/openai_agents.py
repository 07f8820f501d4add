"""A Toolbox as tools of the OpenAI Agents SDK. It needs the `openai-agents` extra."""

import functools
import uuid
from dataclasses import dataclass, replace
from typing import Any, cast

from ._adapters.bridge import Answer, Approved, Bridge, ContextOf, Rejected, is_whole, question_in
from ._extras import require
from ._toolbox import Toolbox
from ._values.results import Pending, Result, UnavailableError

require("openai-agents", "agents", "openai")

from agents import (  # noqa: E402
    Agent,
    AgentHooks,
    FunctionTool,
    ModelResponse,
    RunContextWrapper,
    RunState,
    ToolApprovalItem,
    UserError,
)
from agents.tool_context import ToolContext  # noqa: E402
from openai.types.responses import ResponseFunctionToolCall  # noqa: E402

from ._adapters.run_notes import Note, Notes  # noqa: E402

__all__ = ["Approvals", "add_tools"]

_Run = RunContextWrapper[Any]


def add_tools(
    agent: Agent[Any], box: Toolbox[Any], context: ContextOf[_Run], *, strict: bool = False
) -> "Approvals":
    """Give `agent` the tools, and a hook beside its own. `context` says who the run acts for."""
    bridge = Bridge(box, strict=strict)
    functions = bridge.functions()
    tools = _Tools(bridge, context, frozenset(filter(bridge.may_wait, functions)))
    agent.tools = [*agent.tools, *map(tools.function_tool, functions.values())]
    agent.hooks = _Hooks(agent.hooks or AgentHooks(), tools)
    return Approvals(tools)


@dataclass(frozen=True)
class Approvals:
    """The Toolbox's side of a run's interruptions. To reject one, use `state.reject`."""

    _tools: "_Tools"

    async def pending(self, state: RunState[Any, Any], item: ToolApprovalItem) -> Pending | None:
        """What to show the person. Raises `UnavailableError`.

        None for another tool's call, which is left alone. None also for a call that was decided
        elsewhere or has expired: its interruption is lifted, and the model will read how it ended.
        """
        result = await self._decide(state, item, None)
        if result and result.code == "UNAVAILABLE":
            raise UnavailableError("cannot read the pending call from the store")
        return question_in(result) if result else None

    async def confirm(
        self, state: RunState[Any, Any], item: ToolApprovalItem, pending_id: str
    ) -> Result:
        """Run the call that was shown under `pending_id`, and keep its result for the model.

        After NEED_CONFIRM, which means a changed preview, or UNAVAILABLE, the interruption stays.
        """
        result = await self._decide(state, item, Approved(pending_id))
        if result is None:
            raise UserError(f"This caller has no call of {item.name} that waits in the Toolbox.")
        return result

    async def _decide(
        self, state: RunState[Any, Any], item: ToolApprovalItem, answer: Answer | None
    ) -> Result | None:
        notes, call_id = _notes_of(state, item), item.call_id or ""
        note = notes.read().get(call_id)
        if note is None:
            return None
        result = await self._tools.decide(notes, note, answer)
        if result and result.code not in ("NEED_CONFIRM", "UNAVAILABLE"):
            notes.put(call_id, replace(note, result=result.to_json()))
            state.approve(item)
        return result


@dataclass(frozen=True)
class _Tools:
    bridge: Bridge
    context: ContextOf[_Run]
    may_wait: frozenset[str]

    def function_tool(self, function: dict[str, Any]) -> FunctionTool:
        name = function["name"]
        may_wait = name in self.may_wait
        tool = FunctionTool(
            name=name,
            description=function["description"],
            params_json_schema=function["parameters"],
            on_invoke_tool=functools.partial(self._invoke, name),
            strict_json_schema=False,
            # Not a function, which would miss the raw text and never see text that does not parse.
            needs_approval=may_wait,
            is_enabled=functools.partial(self._pass_on_rejections, name) if may_wait else True,
        )
        # Given to the constructor, this flag would make it rewrite the schema.
        tool.strict_json_schema = function["strict"]
        return tool

    async def prepare(self, run: _Run, agent: Agent[Any], response: ModelResponse) -> None:
        """Let every call through that needs no person, so that only the others pause the run."""
        for call in response.output:
            if isinstance(call, ResponseFunctionToolCall) and call.name in self.may_wait:
                await self._prepare(Notes(run, agent, call.name), call)

    async def decide(self, notes: Notes, note: Note, answer: Answer | None) -> Result | None:
        caller = await self.bridge.caller(self.context, notes.run)
        return await self.bridge.decide(notes.tool, caller, note.key, answer)

    async def _prepare(self, notes: Notes, call: ResponseFunctionToolCall) -> None:
        bridge, name, sent = self.bridge, call.name, call.arguments
        # A stream that was joined badly can repeat a call, id and all.
        if call.namespace or call.call_id in notes.read():
            return
        decision = notes.decision(call.call_id, sent)
        if decision is True:
            return  # `always_approve`, given before this call had a preview: it confirms nothing
        caller = await bridge.caller(self.context, notes.run)
        if await bridge.cannot_run_at_once(name, sent, caller):
            key = uuid.uuid4().hex
            result = await bridge.call(name, sent, caller, key, is_whole(call.status))
            if pending := question_in(result):
                notes.put(call.call_id, Note(sent, key, pending_id=pending.id))
                await self._pass_on_rejections(name, notes.run, notes.agent)  # `always_reject`
                return
            notes.put(call.call_id, Note(sent, key, result=result.to_json()))
        if decision is None:
            notes.run.approve_tool(notes.item(call.call_id, sent))

    async def _invoke(self, name: str, run: ToolContext[Any], sent: str) -> str:
        notes = Notes(run, cast("Agent[Any]", run.agent), name)
        result = None
        if name in self.may_wait and (note := notes.pop(run.tool_call_id)):
            if note.result:
                return note.result
            result = await self.decide(notes, note, Approved(note.pending_id or ""))
        if result is None:
            caller = await self.bridge.caller(self.context, run)
            whole = is_whole(run.tool_call and run.tool_call.status)
            result = await self.bridge.call(name, sent, caller, None, whole)
        return result.to_json()

    async def _pass_on_rejections(self, name: str, run: _Run, agent: Any) -> bool:
        """A rejection never reaches a tool. But before the SDK acts on one, it asks which tools
        are enabled: the one moment at which the store can be told, and our result put in."""
        notes = Notes(run, agent, name)
        for call_id, note in notes.read().items():
            if notes.decision(call_id, note.arguments) is False:
                item = notes.item(call_id, note.arguments)
                reason = run.get_rejection_message(name, call_id, existing_pending=item)
                if result := await self.decide(notes, note, Rejected(reason)):
                    run.reject_tool(item, rejection_message=result.to_json())
                notes.pop(call_id)
        return True


class _Hooks(AgentHooks[Any]):
    """An agent's own hooks, with one more step after each of the model's responses."""

    def __init__(self, own: AgentHooks[Any], tools: _Tools) -> None:
        self._own, self._tools = own, tools
        for name in dir(AgentHooks()):
            if name.startswith("on_") and name != "on_llm_end":
                setattr(self, name, getattr(own, name))

    async def on_llm_end(self, context: _Run, agent: Agent[Any], response: ModelResponse) -> None:
        await self._own.on_llm_end(context, agent, response)
        await self._tools.prepare(context, agent, response)


def _notes_of(state: RunState[Any, Any], item: ToolApprovalItem) -> Notes:
    # A state has no public way to its run context, nor to that of an agent used as a tool.
    while nested := state._find_nested_approval_state(item):
        state, item = nested
    return Notes(cast("_Run", state._context), item.agent, item.name or "")
