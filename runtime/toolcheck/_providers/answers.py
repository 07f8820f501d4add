"""Results as the messages that each provider wants back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._base.text.messages import say
from .._base.text.strings import as_json, shorten
from .._base.values.results import Result
from .export import Exporter
from .targets import TARGETS
from .wire import Call, Message

__all__ = ["Message", "Which", "for_model", "messages_for", "outcome_text", "text_message"]

_KEPT_ERRORS, _KEPT_CHARACTERS = 3, 200


def for_model(result: Result, max_bytes: int, language: str) -> Result:
    """The result, or a short stand-in if its JSON is over the limit. The code stays the same."""
    size = len(result.to_json().encode())
    if size <= max_bytes:
        return result
    key = "result.too_large" if result.success else "result.errors_too_large"
    kept = (shorten(error, _KEPT_CHARACTERS) for error in result.errors[:_KEPT_ERRORS])
    errors = (*kept, say(key, language, size=size, limit=max_bytes))
    message = shorten(result.message, _KEPT_CHARACTERS)
    short = replace(result, message=message, data=None, errors=errors)
    # Under a very low limit, the stand-in for a plain refusal would only be longer.
    return short if result.data is not None or len(short.to_json().encode()) < size else result


def messages_for(target: str, calls: Sequence[Call], results: Sequence[Result]) -> list[Message]:
    wire = TARGETS[target]
    answers = [wire.answer(call, result) for call, result in zip(calls, results, strict=True)]
    return wire.answer_messages(answers) if answers else []


class Which(NamedTuple):
    """What lets a model tell a call from others. `logged` are its arguments as logs show them."""

    tool: str
    call_id: str | None = None
    sent: Mapping[str, Any] = {}
    logged: Mapping[str, Any] = {}
    reference: str | None = None


def outcome_text(
    exporter: Exporter, call: Which, outcome: Result, max_bytes: int, language: str
) -> str:
    """Tells the model how a call that waited has ended."""
    which = [f"call id {as_json(call.call_id)}"] if call.call_id else []
    which.append(f"answered under trace_id {as_json(outcome.trace_id)}")
    which += [f"ref {call.reference}"] if call.reference else []
    # Only what logs show, since a model would take a mask for the value that it sent.
    sent = [f"{as_json(k)}={as_json(v)}" for k, v in call.logged.items() if call.sent.get(k) == v]
    if sent:
        which.append(shorten(f"arguments {', '.join(sent)}", 2 * _KEPT_CHARACTERS))
    return say(
        "outcome.of_call",
        language,
        tool=exporter.tool_names.get(call.tool, call.tool),
        # The first brace of the line must be that of the result.
        which="; ".join(which).replace("{", "(").replace("}", ")"),
        result=for_model(outcome, max_bytes, language).to_json(),
    )


def text_message(target: str, text: str) -> Message:
    return TARGETS[target].user_message(text)
