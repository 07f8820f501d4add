"""What the providers' formats share: reading a dict or an SDK's object, and the calls in it."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias


class Occurrence(NamedTuple):
    """A call's place, from 0, among the identical calls of its reply, and how many those are."""

    place: int
    total: int


Message: TypeAlias = dict[str, Any]

# Any other stop reason means that the calls may be cut off, or were not held to their schema.
# If a server sends its reason in two chunks, LangChain and others join the strings.
_NORMAL_STOPS = re.compile(
    "(?:stop|tool_calls|function_call|completed|tool_use|end_turn"
    "|stop_sequence|pause_turn|eos|eos_token|tool_call|complete){1,8}"
)


@dataclass(frozen=True, slots=True)
class Call:
    id: Any
    name: Any
    arguments: Any
    is_custom: bool = False  # a free-text tool, which no contract describes
    namespace: Any = None  # OpenAI's `namespace`, or Anthropic's `toolset_name`
    is_cut: bool = False  # nothing shows that all of its arguments have arrived
    may_be_cut: bool = False  # its framework hides whether the stream was cut
    our_namespace: str | None = None  # the one in which the host offered our tools
    key: str | None = None  # from an adapter, to find the call again when its run resumes
    occurrence: Occurrence | None = None  # from an adapter, which has seen the rest of its reply
    written: Any = None  # from an adapter: the arguments before the host could edit them
    place: str | None = None  # from an adapter: what tells its conversation from others
    caller: Any = None  # OpenAI's hosted program that made the call, which the answer must name

    @property
    def is_ours(self) -> bool:
        """False for a call to another tool, which may well have the name of one of ours."""
        return not self.is_custom and (self.namespace or None) == self.our_namespace

    @property
    def full_name(self) -> Any:
        is_qualified = self.namespace and self.namespace != self.our_namespace
        return f"{self.namespace}/{self.name}" if is_qualified else self.name


@dataclass(frozen=True, slots=True)
class Received:
    calls: tuple[Call, ...]
    response_id: str | None = None
    is_whole: bool = True


class ForeignMessage(ValueError):
    """A message of a conversation is not in this provider's shape."""


def received(
    calls: Iterable[Call], response_id: Any, *stop_reasons: Any, needs_stop: bool = False
) -> Received:
    """`needs_stop` is for a response, as opposed to a bare message. If it has no stop reason, it
    may be what an SDK made of half a stream, so each call must show that it is complete."""
    if needs_stop and not any(map(stop_name, stop_reasons)):
        calls = (replace(c, is_cut=c.is_cut or not shows_its_end(c.arguments)) for c in calls)
    own_id = response_id if isinstance(response_id, str) else None
    return Received(tuple(calls), own_id, not any(map(is_early_stop, stop_reasons)))


def shows_its_end(arguments: Any) -> bool:
    """Text that is cut off fails to parse. Blank text and parsed values give no such sign."""
    return isinstance(arguments, str) and bool(arguments.lstrip("\ufeff").strip())


def stop_name(reason: Any) -> str:
    """A stop reason in lower case. It is empty if the provider gave none."""
    reason = getattr(reason, "value", reason) or ""
    name = reason.lower() if isinstance(reason, str) else "unknown"
    return "" if name in ("finish_reason_unspecified", "null") else name


def is_early_stop(reason: Any) -> bool:
    name = stop_name(reason)
    return bool(name) and not _NORMAL_STOPS.fullmatch(name)


def get(holder: Any, *names: str) -> Any:
    """The first of `names` that is set, spelt in snake case or as on the wire."""
    if holder is None or isinstance(holder, list | str):
        return None
    is_mapping = isinstance(holder, Mapping)
    for name in names:
        for spelling in _spellings(name):
            value = holder.get(spelling) if is_mapping else getattr(holder, spelling, None)
            if value is not None:
                return value
    return None


@functools.cache
def _spellings(name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((name, re.sub("_(.)", lambda m: m[1].upper(), name))))


def has(holder: Any, name: str) -> bool:
    """Whether there is such a field, even if it is null."""
    return name in holder if isinstance(holder, Mapping) else hasattr(holder, name)


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def texts(content: Any) -> list[str]:
    """Content that is text, or the text parts of a list. Thinking, files and images are not."""
    if isinstance(content, str):
        return [content]
    kinds = ("text", "input_text", "output_text")
    return [text(get(part, "text")) for part in listed(content) if get(part, "type") in kinds]


def check_typed_parts(content: Any) -> None:
    """For OpenAI's formats: refuse the content blocks of providers that put calls there."""
    if any(get(part, "type") in (None, "tool_use", "tool_result") for part in listed(content)):
        raise ForeignMessage


def user_text(words: str) -> Message:
    return {"role": "user", "content": words}
