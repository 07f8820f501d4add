"""What LangChain loses of a call between the model and the tool, kept in the model's message."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage
from langchain_core.messages.tool import tool_call

from .bridge import Bridge, is_whole

_MARK = "toolcheck"
_STOP_REASONS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")


@dataclass(frozen=True, slots=True)
class ReceivedCall:
    sent: object
    key: str
    is_whole: bool


def marked(message: AIMessage, names: Collection[str], bridge: Bridge) -> AIMessage:
    """`message` with an id of our own, and with the text of each call that is not strict JSON.

    An agent skips calls that LangChain could not parse, so ours move in among the others.
    """
    invalid = [call for call in message.invalid_tool_calls if call["name"] in names and call["id"]]
    ours = [call["id"] for call in message.tool_calls if call["name"] in names]
    if not (ours or invalid):
        return message
    texts = _raw_texts(message)
    unparsed = {i: texts[i] for i in ours if i in texts and bridge.parsed(texts[i]) is None}
    unparsed |= {call["id"]: call["args"] or "" for call in invalid}
    of_other_toolboxes = message.response_metadata.get(_MARK, {}).get("unparsed", {})
    mark = {"id": uuid.uuid4().hex, "unparsed": of_other_toolboxes | unparsed}
    moved = [tool_call(name=call["name"] or "", args={}, id=call["id"]) for call in invalid]
    return message.model_copy(
        update={
            "response_metadata": {**message.response_metadata, _MARK: mark},
            "tool_calls": [*message.tool_calls, *moved],
            "invalid_tool_calls": [c for c in message.invalid_tool_calls if c not in invalid],
        }
    )


def received(request: ToolCallRequest) -> ReceivedCall:
    call, task = request.tool_call, request.runtime.execution_info
    said = (m for m in reversed(request.state["messages"]) if isinstance(m, AIMessage))
    metadata = next((message.response_metadata for message in said), {})
    # A message that the application wrote itself has no mark.
    mark = metadata.get(_MARK) or {"id": task.task_id if task else uuid.uuid4().hex, "unparsed": {}}
    return ReceivedCall(
        sent=mark["unparsed"].get(call["id"], call["args"]),
        key=f"{mark['id']}/{call['id']}",
        # While streaming, LangChain completes text that was cut off.
        is_whole=all(is_whole(metadata.get(name)) for name in _STOP_REASONS),
    )


def _raw_texts(message: AIMessage) -> dict[str | None, str]:
    """The arguments as the model wrote them, by call id, where the integration kept them."""
    found: list[tuple[Any, Any]] = [
        (call.get("id"), (call.get("function") or {}).get("arguments"))
        for call in message.additional_kwargs.get("tool_calls") or ()
        if isinstance(call, dict)
    ]
    found += [
        (block.get("call_id", block.get("id")), block.get("arguments", block.get("partial_json")))
        for block in message.content
        if isinstance(block, dict)
    ]
    return {call_id: text for call_id, text in found if call_id and isinstance(text, str)}
