"""A Toolbox as tools of the OpenAI Agents SDK. It needs the `openai-agents` extra."""

import functools
import uuid
import weakref
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from ._base.extras import require
from ._base.values.results import Pending, Result, UnavailableError
from ._guard.toolbox import Toolbox
from ._integrations.frameworks.arrival import Arrival, Said, arrival_of, ending_of
from ._integrations.frameworks.bridge import Answer, Approved, Bridge, Rejected, question_in
from ._integrations.frameworks.supplies import (
    ContextOf,
    ConversationOf,
    Supplies,
    call_message,
    result_message,
    user_message,
)
from ._providers.targets import TargetName
from ._providers.wire import Message, get, texts, user_text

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

from ._integrations.frameworks.run_notes import Note, Notes  # noqa: E402

__all__ = ["Approvals", "add_tools"]

_Run = RunContextWrapper[Any]


def add_tools(
    agent: Agent[Any],
    box: Toolbox[Any],
    context: ContextOf[_Run],
    *,
    strict: bool = False,
    target: TargetName = "openai",
    deps: Any = None,
    metadata: Any = None,
    conversation: ConversationOf[_Run] | None = None,
) -> "Approvals":
    """Give `agent` the tools, and a hook beside its own. `context` says who the run acts for.

    Args:
        target: The provider to export the tools for.
        deps: Replaces the Toolbox's `deps`. A value, or a function of the run like `context`.
        metadata: JSON for `Pending` and events. A value, or a function of the run.
        conversation: Gives the `Conversation` for `x-from`, in place of the model's input.
    """
    tools = _Tools(Bridge(box, target, strict), Supplies(context, deps, metadata, conversation))
    agent.tools = [*agent.tools, *map(tools.function_tool, tools.bridge.functions().values())]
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
        self,
        state: RunState[Any, Any],
        item: ToolApprovalItem,
        pending_id: str,
        *,
        budgets_used: Mapping[str, object] | None = None,
    ) -> Result:
        """Run the call that was shown under `pending_id`, and keep its result for the model.

        After NEED_CONFIRM, which means a changed preview, or UNAVAILABLE, the interruption stays.
        """
        result = await self._decide(state, item, Approved(pending_id, budgets_used))
        if result is None:
            raise UserError(f"This caller has no call of {item.name} that waits in the Toolbox.")
        return result

    async def postpone(self, state: RunState[Any, Any], item: ToolApprovalItem) -> None:
        """Lift the interruption and decide nothing. The model will read that the call waits."""
        await self._decide(state, item, None, stays_after=("UNAVAILABLE",))

    async def _decide(
        self,
        state: RunState[Any, Any],
        item: ToolApprovalItem,
        answer: Answer | None,
        stays_after: Collection[str] = ("NEED_CONFIRM", "UNAVAILABLE"),
    ) -> Result | None:
        notes, call_id = _notes_of(state, item), item.call_id or ""
        note = notes.read().get(call_id)
        if note is None:
            return None
        result = await self._tools.decide(notes, note, answer)
        if result and result.code not in stays_after:
            notes.put(call_id, replace(note, result=self._tools.told(result)))
            state.approve(item)
        return result


@dataclass(frozen=True)
class _Origin:
    """What a tool is not told of its call: what the model had read, and the calls beside it."""

    history: list[Message] = field(default_factory=list)
    calls: list[Said] = field(default_factory=list)


class _Shortened(str):
    """What the model reads in place of a result that is too large."""

    result: Result


@dataclass(frozen=True)
class _Tools:
    bridge: Bridge
    supplies: Supplies[_Run]
    #: By the id() of each call that is still in memory.
    origins: dict[int, _Origin] = field(default_factory=dict)

    def function_tool(self, function: dict[str, Any]) -> FunctionTool:
        name = function["name"]
        may_wait = self.bridge.may_wait(name)
        tool = FunctionTool(
            name=name,
            description=function["description"],
            params_json_schema=function["parameters"],
            on_invoke_tool=functools.partial(self._invoke, name),
            strict_json_schema=False,
            # Not a function, which would miss the raw text and never see text that does not parse.
            needs_approval=may_wait,
            is_enabled=functools.partial(self._pass_on_rejections, name) if may_wait else True,
            custom_data_extractor=lambda made: _data_left_out(made.output),
        )
        # Given to the constructor, this flag would make it rewrite the schema.
        tool.strict_json_schema = function["strict"]
        return tool

    async def prepare(
        self, run: _Run, agent: Agent[Any], response: ModelResponse, history: list[Message]
    ) -> None:
        """Let every call through that needs no person, so that only the others pause the run."""
        calls = [item for item in response.output if isinstance(item, ResponseFunctionToolCall)]
        said = [Said(call.call_id, call.name, call.arguments) for call in calls]
        for call in calls:
            if call.name in self.bridge.names and not call.namespace:
                self.origins[id(call)] = _Origin(history, said)
                weakref.finalize(call, self.origins.pop, id(call), None)
                if self.bridge.may_wait(call.name):
                    await self._prepare(Notes(run, agent, call.name), call)

    async def catch_up(self, run: _Run, items: list[Any]) -> list[str]:
        """Add to a request what the model has yet to hear, and give the news in it.

        The SDK saves nothing that a hook adds, so each later request needs it again.
        """
        if not any(get(item, "name") in self.bridge.names for item in items):
            return []
        caller = await self.supplies.caller(self.bridge, run)
        untold = await self.bridge.untold(_history(items, has_user=True, ours=None), caller)
        for (at, call_id), each in reversed(untold.answers.items()):
            later = (n for n in range(at, len(items)) if get(items[n], "type") != "function_call")
            output = {"call_id": call_id, "output": str(self.told(each.result))}
            items.insert(next(later, len(items)), {"type": "function_call_output", **output})
        end = len(items) - (bool(items) and get(items[-1], "role") == "user")
        items[end:end] = map(user_text, untold.news)
        return untold.news

    async def decide(self, notes: Notes, note: Note, answer: Answer | None) -> Result | None:
        bridge, caller = await self.supplies.for_call(self.bridge, notes.run, ())
        return await bridge.decide(notes.tool, caller, note.key, answer)

    def told(self, result: Result) -> str:
        shown = self.bridge.for_model(result)
        if shown is result:
            return result.to_json()
        text = _Shortened(shown.to_json())
        text.result = result
        return text

    async def _prepare(self, notes: Notes, call: ResponseFunctionToolCall) -> None:
        name, sent, origin = call.name, call.arguments, self.origins[id(call)]
        # A stream that was joined badly can repeat a call, id and all.
        if call.call_id in notes.read():
            return
        decision = notes.decision(call.call_id, sent)
        if decision is True:
            return  # `always_approve`, given before this call had a preview: it confirms nothing
        bridge, caller = await self.supplies.for_call(self.bridge, notes.run, origin.history)
        arrival = _arrival(call, origin)
        if await bridge.cannot_run_at_once(name, sent, caller, arrival):
            key = uuid.uuid4().hex
            result = await bridge.call(name, sent, caller, key, arrival)
            if pending := question_in(result):
                notes.put(call.call_id, Note(sent, key, pending_id=pending.id))
                await self._pass_on_rejections(name, notes.run, notes.agent)  # `always_reject`
                return
            notes.put(call.call_id, Note(sent, key, result=self.told(result)))
        if decision is None:
            notes.run.approve_tool(notes.item(call.call_id, sent))

    async def _invoke(self, name: str, run: ToolContext[Any], sent: str) -> str:
        notes = Notes(run, cast("Agent[Any]", run.agent), name)
        result = None
        if self.bridge.may_wait(name) and (note := notes.pop(run.tool_call_id)):
            if note.result:
                return note.result
            result = await self.decide(notes, note, Approved(note.pending_id or ""))
        if result is None:
            origin = self.origins.get(id(run.tool_call), _Origin())
            bridge, caller = await self.supplies.for_call(self.bridge, run, origin.history)
            result = await bridge.call(name, sent, caller, None, _arrival(run.tool_call, origin))
        return self.told(result)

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
    """An agent's own hooks, with one more step before and after each request to the model."""

    def __init__(self, own: AgentHooks[Any], tools: _Tools) -> None:
        self._own, self._tools = own, tools
        self._read: weakref.WeakKeyDictionary[_Run, list[Message]] = weakref.WeakKeyDictionary()
        for name in dir(AgentHooks()):
            if name.startswith("on_") and not name.startswith("on_llm_"):
                setattr(self, name, getattr(own, name))

    async def on_llm_start(
        self, context: _Run, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        news = await self._tools.catch_up(context, input_items)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)
        # An agent that is used as a tool runs in a tool's context, and a model wrote its prompt.
        has_user = not isinstance(context, ToolContext)
        # When the server keeps the conversation, a request holds only the answers to its calls.
        kinds = {get(item, "type") for item in input_items}
        is_partial = "function_call_output" in kinds and "function_call" not in kinds
        earlier = self._read.get(context, []) if is_partial else []
        self._read[context] = [*earlier, *_history(input_items, has_user, news)]

    async def on_llm_end(self, context: _Run, agent: Agent[Any], response: ModelResponse) -> None:
        await self._own.on_llm_end(context, agent, response)
        history = self._read.get(context, [])
        self._read[context] = [*history, *_history(response.output, has_user=False)]
        await self._tools.prepare(context, agent, response, history)


def _history(
    items: list[Any], has_user: bool, ours: Collection[str] | None = ()
) -> Iterator[Message]:
    """`ours` are the texts that we added. With None every text is kept as the model reads it."""
    for at, item in enumerate(items):
        kind, call_id = get(item, "type"), get(item, "call_id")
        if kind == "function_call":
            name, namespace = get(item, "name"), get(item, "namespace")
            full_name = name if namespace in (None, name) else f"{namespace}/{name}"
            yield call_message(call_id, full_name, get(item, "arguments"), at)
        elif kind == "function_call_output":
            yield result_message(call_id, texts(get(item, "output")), failed=False)
        elif get(item, "role") == "user":
            for text in texts(get(item, "content")):
                if (is_ours := ours is None or text in ours) or has_user:
                    yield user_message(text, is_ours)


def _arrival(call: ResponseFunctionToolCall | None, origin: _Origin) -> Arrival:
    """Only the Responses API gives a call a status. The SDK drops any other stop reason."""
    ending = ending_of([call and call.status], "unknown")
    return arrival_of(call.call_id if call else None, origin.calls, ending)


def _data_left_out(output: object) -> dict[str, Any] | None:
    return {"toolcheck": output.result.to_dict()} if isinstance(output, _Shortened) else None


def _notes_of(state: RunState[Any, Any], item: ToolApprovalItem) -> Notes:
    # A state has no public way to its run context, nor to that of an agent used as a tool.
    while nested := state._find_nested_approval_state(item):
        state, item = nested
    return Notes(cast("_Run", state._context), item.agent, item.name or "")
