"""What LangChain loses of a call between the model and the tool, kept in the model's message."""

import uuid
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from ..._providers.formats.anthropic import standing
from ..._providers.targets import TargetName
from ..._providers.wire import Message, get
from .arrival import Arrival, Ending, Said, arrival_of, distinct_ids, ending_of, own_text
from .bridge import Bridge
from .langchain_streams import Listener
from .supplies import call_message, result_message, user_message

_MARK = "toolcheck"
_STOP_REASONS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CALL_BLOCKS = ("function_call", "tool_use", "tool_call", "invalid_tool_call")


@dataclass(frozen=True, slots=True)
class ReceivedCall:
    sent: object
    key: str
    arrival: Arrival


def marked(message: AIMessage, bridge: Bridge, heard: Listener) -> AIMessage:
    """`message` with an id of our own, the text of each call, and a distinct id for each call.

    An agent skips calls that LangChain could not parse, so ours move in among the others.
    """
    if not any(call.name in bridge.names for call in _calls(message)):
        return message
    # The middleware of another Toolbox may have been here first.
    if _MARK not in message.response_metadata:
        message = _with_texts(message, heard.calls_of(message))
    earlier = message.response_metadata[_MARK]
    invalid = [call for call in message.invalid_tool_calls if call["name"] in bridge.names]
    ours = {call["id"] for call in message.tool_calls if call["name"] in bridge.names}
    texts = earlier.get("texts", {})
    unparsed = {i: texts[i] for i in ours & texts.keys() if bridge.parsed(texts[i]) is None}
    unparsed |= {call["id"]: call["args"] or "" for call in invalid}
    mark = earlier | {
        "id": uuid.uuid4().hex,
        "unparsed": earlier["unparsed"] | unparsed,
        "targets": earlier.get("targets", {}) | dict.fromkeys(ours | set(unparsed), bridge.target),
    }
    moved = [tool_call(name=call["name"] or "", args={}, id=call["id"]) for call in invalid]
    return message.model_copy(
        update={
            "response_metadata": {**message.response_metadata, _MARK: mark},
            "tool_calls": [*message.tool_calls, *moved],
            "invalid_tool_calls": [c for c in message.invalid_tool_calls if c not in invalid],
        }
    )


def _calls(message: AIMessage) -> list[Said]:
    calls = (*message.tool_calls, *message.invalid_tool_calls)
    return [Said(call["id"], call["name"], call["args"]) for call in calls]


def _with_texts(message: AIMessage, streamed: list[Said] | None) -> AIMessage:
    heard = defaultdict[str, deque[Any]](deque)
    for said in streamed or _kept_texts(message):
        heard[said.id or ""].append(said.arguments)
    found = [
        heard[c["id"] or ""].popleft() if heard[c["id"] or ""] else None for c in message.tool_calls
    ]
    calls = _calls(message)
    # Text tells a call that was cut off from the whole one that LangChain completes it to.
    calls[: len(found)] = (
        c._replace(arguments=t or c.arguments) for c, t in zip(calls, found, strict=False)
    )
    ids = distinct_ids(calls)
    texts = {own: text for own, text in zip(ids, found, strict=False) if own and type(text) is str}
    mark = {"unparsed": {}, "texts": texts, "streamed": streamed is not None}
    update: dict[str, Any] = {"response_metadata": {**message.response_metadata, _MARK: mark}}
    if ids != [call.id for call in calls]:
        update |= _under_ids(message, list(zip((call.id for call in calls), ids, strict=True)))
    return message.model_copy(update=update)


def _kept_texts(message: AIMessage) -> Iterator[Said]:
    """The arguments as the model wrote them, where the integration kept them."""
    invalid = [(call["id"], call["args"]) for call in message.invalid_tool_calls]
    found = [
        (get(call, "id"), get(get(call, "function"), "arguments"))
        for call in message.additional_kwargs.get("tool_calls") or ()
    ] or [(_id_of(block), get(block, "arguments", "partial_json")) for block in _blocks(message)]
    return (Said(call_id, None, text) for call_id, text in found if (call_id, text) not in invalid)


def _blocks(message: AIMessage) -> list[Any]:
    return [block for block in message.content if get(block, "type") in _CALL_BLOCKS]


def _id_of(call: Any) -> Any:
    return get(call, "call_id", "id")


def _under_ids(message: AIMessage, ids: list[tuple[str | None, str | None]]) -> dict[str, Any]:
    """The fields of `message` that hold calls, with each old id replaced. None drops a call."""

    def renamed(entries: Iterable[Any], calls: list[Any], plan: list[Any]) -> list[Any]:
        left = defaultdict[Any, deque[str | None]](deque)
        for old, new in plan:
            left[old or ""].append(new)
        kept = []
        for entry in entries:
            if entry not in calls or not (queue := left[_id_of(entry) or ""]):
                kept.append(entry)
            elif new := queue.popleft():
                kept.append({**entry, "call_id" if "call_id" in entry else "id": new})
        return kept

    valid, invalid = message.tool_calls, message.invalid_tool_calls
    update: dict[str, Any] = {
        "tool_calls": renamed(valid, valid, ids),
        "invalid_tool_calls": renamed(invalid, invalid, ids[len(valid) :]),
    }
    if isinstance(message.content, list):
        update["content"] = renamed(message.content, _blocks(message), ids)
    if raw := message.additional_kwargs.get("tool_calls"):
        update["additional_kwargs"] = {
            **message.additional_kwargs,
            "tool_calls": renamed(raw, raw, ids),
        }
    return update


def _last_said(request: ToolCallRequest) -> AIMessage:
    said = (m for m in reversed(request.state["messages"]) if isinstance(m, AIMessage))
    return next(said, None) or AIMessage("")


def target_of_call(request: ToolCallRequest) -> TargetName | None:
    """The target whose export the model was given when it made this call."""
    targets = _last_said(request).response_metadata.get(_MARK, {}).get("targets", {})
    target: TargetName | None = targets.get(request.tool_call["id"])
    return target


def received(request: ToolCallRequest) -> ReceivedCall:
    call, task, message = request.tool_call, request.runtime.execution_info, _last_said(request)
    metadata = message.response_metadata
    # A message that the application wrote itself has no mark.
    mark = metadata.get(_MARK) or {"id": task.task_id if task else uuid.uuid4().hex}
    # Only a response has a field for the stop reason. A bare message has none.
    unstated: Ending = "unknown" if metadata.keys() & set(_STOP_REASONS) else "normal"
    streamed, stated = bool(mark.get("streamed")), map(metadata.get, _STOP_REASONS)
    ending = ending_of(stated, "missing" if streamed else unstated, streamed)
    block = next((block for block in _blocks(message) if _id_of(block) == call["id"]), None)
    if block and block not in standing(message.content):
        ending = "early"
    namespace = get(block, "namespace", "toolset_name") or get(
        get(block, "extras"), "namespace", "toolset_name"
    )
    said = [Said(each["id"], each["name"], _sent(each, mark)) for each in message.tool_calls]
    said += _calls(message)[len(said) :]
    arrival = arrival_of(call["id"], said, ending, namespace)
    return ReceivedCall(_sent(call, mark), f"{mark['id']}/{call['id']}", arrival)


def _sent(call: Any, mark: dict[str, Any]) -> object:
    if call["id"] in mark.get("unparsed", ()):
        return mark["unparsed"][call["id"]]
    return own_text(mark.get("texts", {}).get(call["id"]), call["args"])


def history(
    messages: Sequence[BaseMessage], has_user: bool, as_read: bool = False
) -> Iterator[Message]:
    """The messages for a `Conversation`. Without `has_user`, a model wrote the human's part.

    With `as_read` they are all that the model read, and are not fit to be sources.
    """
    for at, message in enumerate(messages):
        if isinstance(message, HumanMessage):
            is_ours = as_read or _MARK in message.additional_kwargs
            # LangChain's summaries carry a source, and hold whatever the tools' results said.
            if is_ours or (has_user and "lc_source" not in message.additional_kwargs):
                yield from (user_message(text, is_ours) for text in _texts(message))
        elif isinstance(message, AIMessage):
            mark = message.response_metadata.get(_MARK, {})
            yield from (
                call_message(c["id"], c["name"], _sent(c, mark), at) for c in message.tool_calls
            )
        elif isinstance(message, ToolMessage):
            yield result_message(message.tool_call_id, _texts(message), message.status == "error")


def news_message(text: str) -> HumanMessage:
    return HumanMessage(text, additional_kwargs={_MARK: "update"})


def last_target(messages: Sequence[BaseMessage]) -> TargetName | None:
    """The target whose export the model was given when it last called one of the tools."""
    marks = (message.response_metadata.get(_MARK, {}) for message in reversed(messages))
    return next((target for mark in marks for target in mark.get("targets", {}).values()), None)


def _texts(message: BaseMessage) -> list[str]:
    return [block["text"] for block in message.content_blocks if block["type"] == "text"]
