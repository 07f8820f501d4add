"""Reading the calls out of a provider's reply, whether a dict or the SDK's own object."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

# Any other stop reason means that the calls may be cut off, or were not held to their schema.
_WHOLE = frozenset(
    {"", "stop", "tool_calls", "function_call", "completed", "tool_use", "end_turn"}
    | {"stop_sequence", "pause_turn", "finish_reason_unspecified", "eos", "eos_token", "tool_call"}
)


@dataclass(frozen=True, slots=True)
class Call:
    id: Any
    name: Any
    arguments: Any
    is_custom: bool = False  # a free-text tool, which no contract describes


@dataclass(frozen=True, slots=True)
class Received:
    calls: tuple[Call, ...]
    response_id: str | None = None
    is_whole: bool = True


def read_reply(target: str, response: Any) -> Received:
    """Raises ValueError if `response` is not in the target's shape at all."""
    received = _READERS[target](response)
    # Finding no call in another provider's reply would leave its calls unanswered, in silence.
    if received is None or (not received.calls and _holds_calls(response)):
        raise ValueError(f"this is not a response or message of {target}")
    return received


def recognise(document: Any) -> tuple[str, Received] | None:
    """The target and the calls of a reply, if `document` is one."""
    readers = [t for t in _READERS if t != "mcp" or _get(document, "method")]
    found = [(target, read) for target in readers if (read := _READERS[target](document))]
    with_calls = [reply for reply in found if reply[1].calls]
    has_usage = _get(document, "usage", "usage_metadata") is not None
    return next(iter(with_calls or (found if has_usage else [])), None)


def _holds_calls(response: Any) -> bool:
    """Also as a list of chunks or messages, in a stream's event, or as OpenAI's older function."""
    candidates = [response, *_list(response), _get(response, "response")]
    if any(found and found[1].calls for found in map(recognise, candidates)):
        return True
    _, message = _first_choice(response)
    return _get(message, "function_call") is not None


def _get(holder: Any, *names: str) -> Any:
    """The first of `names` that is set, spelt in snake case or as on the wire."""
    for name in names:
        for spelling in (name, re.sub("_(.)", lambda m: m[1].upper(), name)):
            if isinstance(holder, Mapping):
                value = holder.get(spelling)
            else:
                value = None if isinstance(holder, list) else getattr(holder, spelling, None)
            if value is not None:
                return value
    return None


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _received(calls: list[Call], response_id: Any, *stop_reasons: Any) -> Received:
    reasons = (getattr(reason, "value", reason) or "" for reason in stop_reasons)
    is_whole = all(isinstance(reason, str) and reason.lower() in _WHOLE for reason in reasons)
    return Received(tuple(calls), response_id if isinstance(response_id, str) else None, is_whole)


def _first_choice(response: Any) -> tuple[Any, Any]:
    """OpenAI's first choice and its message, given the response or either of those."""
    choice = next(iter(_list(_get(response, "choices"))), response)
    return choice, _get(choice, "message") or choice


def _openai(response: Any) -> Received | None:
    choices = _get(response, "choices")
    choice, message = _first_choice(response)
    if choices != [] and _get(message, "role", "tool_calls") is None:
        return None
    if any(_get(block, "type") == "tool_use" for block in _list(_get(message, "content"))):
        return None
    calls = []
    for entry in _list(_get(message, "tool_calls")):
        function = _get(entry, "function")
        name = _get(function or _get(entry, "custom"), "name")
        calls.append(Call(_get(entry, "id"), name, _get(function, "arguments"), not function))
    # Some servers draw their ids from a small range, so the time of creation is part of ours.
    own_id = _get(response, "id") if choices else None
    response_id = (
        f"{own_id}@{_get(response, 'created')}" if isinstance(own_id, str) and own_id else None
    )
    return _received(calls, response_id, _get(choice, "finish_reason", "done_reason"))


def _responses(response: Any) -> Received | None:
    output = _get(response, "output")
    if isinstance(output, list):
        items, response_id, status = output, _get(response, "id"), _get(response, "status")
    elif isinstance(response, list) or _get(response, "type"):
        items, response_id, status = _list(response) or [response], None, None
    else:
        return None
    items = [item for item in items if _get(item, "type") in ("function_call", "custom_tool_call")]
    calls = [
        Call(_get(i, "call_id"), _get(i, "name"), _get(i, "arguments"), _get(i, "type")[0] == "c")
        for i in items
    ]
    return _received(calls, response_id, status, *(_get(item, "status") for item in items))


def _anthropic(response: Any) -> Received | None:
    content = response if isinstance(response, list) else _get(response, "content")
    if not isinstance(content, list | str) or _get(response, "tool_calls"):
        return None
    blocks = [block for block in _list(content) if _get(block, "type") == "tool_use"]
    calls = [Call(_get(b, "id"), _get(b, "name"), _get(b, "input")) for b in blocks]
    return _received(calls, _get(response, "id"), _get(response, "stop_reason"))


def _gemini(response: Any) -> Received | None:
    candidate = next(iter(_list(_get(response, "candidates"))), response)
    content = _get(candidate, "content") or candidate
    parts = response if isinstance(response, list) else _get(content, "parts")
    marks = ("candidates", "prompt_feedback", "usage_metadata", "finish_reason", "role")
    if parts is None and (
        _get(response, *marks) is None or _get(response, "content", "tool_calls")
    ):
        return None
    found = [call for part in _list(parts) if (call := _get(part, "function_call")) is not None]
    calls = [Call(_get(c, "id"), _get(c, "name"), _get(c, "args")) for c in found]
    unfinished = ["unfinished" for call in found if _get(call, "will_continue", "partial_args")]
    stop_reason = _get(candidate, "finish_reason")
    return _received(calls, _get(response, "response_id"), stop_reason, *unfinished)


def _bedrock(response: Any) -> Received | None:
    message = _get(_get(response, "output") or response, "message") or response
    content = response if isinstance(response, list) else _get(message, "content")
    if not isinstance(content, list):
        return None
    uses = [use for block in content if (use := _get(block, "tool_use")) is not None]
    calls = [
        Call(_get(use, "tool_use_id"), _get(use, "name"), _get(use, "input"))
        for use in uses
        if _get(use, "type") != "server_tool_use"
    ]
    request_id = _get(_get(response, "ResponseMetadata"), "RequestId")
    return _received(calls, request_id, _get(response, "stop_reason"))


def _mcp(request: Any) -> Received | None:
    params = _get(request, "params") or request
    if _get(request, "method") not in (None, "tools/call") or _get(params, "name") is None:
        return None
    return Received((Call(_get(request, "id"), _get(params, "name"), _get(params, "arguments")),))


_READERS: dict[str, Callable[[Any], Received | None]] = {
    "openai": _openai,
    "openai-responses": _responses,
    "deepseek": _openai,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "mcp": _mcp,
}
