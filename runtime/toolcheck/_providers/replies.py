"""Reading the calls out of a provider's reply, whether a dict or the SDK's own object."""

from dataclasses import replace
from typing import Any

from .formats.openai_chat import first_choice
from .streams import StreamJoiner
from .targets import TARGETS, target_named
from .wire import Call, Received, get, listed

__all__ = ["Call", "Received", "read_reply", "recognise"]


def read_reply(target: str, response: Any, namespace: str | None = None) -> Received:
    """Raises ValueError if `response` is not in the target's shape at all.

    `namespace` is the one in which the host offered our tools, if it used one.
    """
    if isinstance(response, Received):
        return response
    if isinstance(response, StreamJoiner):
        received = response._received(target)
    else:
        received = target_named(target).read(response)
    # Finding no call in another provider's reply would leave its calls unanswered, in silence.
    if received is None or (not received.calls and _holds_calls(response)):
        raise ValueError(
            f"this is not a response or message of {target}; "
            "pass the chunks of a stream to toolcheck.join_stream first"
        )
    if namespace:
        calls = tuple(replace(call, our_namespace=namespace) for call in received.calls)
        return replace(received, calls=calls)
    return received


def recognise(document: Any) -> tuple[str, Received] | None:
    """The target and the calls of a reply, if `document` is one."""
    targets = [t for t in TARGETS.values() if t.name != "mcp" or get(document, "method")]
    found = [(target.name, read) for target in targets if (read := target.read(document))]
    with_calls = [reply for reply in found if reply[1].calls]
    has_usage = get(document, "usage", "usage_metadata") is not None
    return next(iter(with_calls or (found if has_usage else [])), None)


def _holds_calls(response: Any) -> bool:
    """Also as a list of chunks or messages, in a stream's event, or as OpenAI's older function."""
    candidates = [response, *listed(response), get(response, "response")]
    if any(found and found[1].calls for found in map(recognise, candidates)):
        return True
    _, message = first_choice(response)
    return get(message, "function_call") is not None
