"""Which values a tool's result vouches for."""

import json
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import jiter

from ...._base.text.lazy_regex import lazy_regex
from .wording import MAX_STEPS, Wording, fold

_NOT_ALPHANUMERIC = lazy_regex(r"[\W_]+")
_ESCAPE = lazy_regex(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
# A tool may take a URL, a path or a query apart, and hand back the parts.
_DELIMITER = lazy_regex(r"[/\\?&=#:,;]")
# The parts of a date or a time are no echo, though an id may well equal one of them.
_MOMENT = lazy_regex(
    r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?/\d\d?/\d{4})?[T ]?(?:\d\d?:[\d:.Z+-]{2,25})?"
)
_NEXT_DOCUMENT = lazy_regex(r"[\s\ufeff]*+(?=[{\[])")
# What other languages write may hold a raw line break, or half of an emoji that was cut off.
_LENIENT = json.JSONDecoder(strict=False)


def spelling(value: str | float) -> str:
    """A string or a number as text, so that 1001, 1001.0 and "1001" are one value."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def parsed(text: str) -> Any:
    """The JSON value in a tool's message. Any other text is one value."""
    try:
        return jiter.from_json(text.encode(errors="replace"), cache_mode="keys")
    except ValueError:
        return text.strip()


def documents(text: str) -> list[Any]:
    """The data in a tool's message: JSON values, as in JSON Lines, or else the text as one."""
    value = parsed(text)
    if type(value) is float:
        return [value, text.strip()]  # the id 12E45, or the version 1.10
    return (value == text.strip() and _in_a_row(value)) or [value]


def _in_a_row(text: str) -> list[Any]:
    """The objects and arrays of a text that has nothing else in it."""
    found, end = [], 0
    while gap := _NEXT_DOCUMENT.match(text, end):
        try:
            value, end = _LENIENT.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            return []
        found.append(value)
    return found if end == len(text) else []


def is_envelope(value: Any) -> bool:
    """Whether a value is a result of ours, as the model reads it."""
    return type(value) is dict and value.keys() >= {"success", "code", "message", "trace_id"}


def scalars(values: Iterable[Any]) -> Iterator[str]:
    """Every key, string and number in JSON values."""
    queue = list(values)
    for value in queue:
        if type(value) is dict:
            yield from value
            queue += value.values()
        elif type(value) is list:
            queue += value
        elif type(value) in (str, int, float):
            yield spelling(value)


def values_at(data: Any, pointer: str) -> Iterator[str]:
    """The strings and numbers that a pointer names. Of an array, these are its items."""
    reached = [data]
    for step in pointer.split("/")[1:]:
        reached = [member for value in reached for member in _members(value, step)]
    for value in reached:
        if type(value) is list:
            reached += value
        elif type(value) in (str, int, float):
            yield spelling(value)


def _members(value: Any, step: str) -> Iterable[Any]:
    if type(value) is list:
        if step == "*":
            return value
        return value[int(step) : int(step) + 1] if step.isdecimal() else ()
    if type(value) is not dict:
        return ()
    key = step.replace("~1", "/").replace("~0", "~")
    return value.values() if step == "*" else [value[key]] if key in value else ()


class Sent:
    """The arguments, as text, of a call or of several whose answers cannot be told apart."""

    def __init__(self, *arguments: str) -> None:
        self._arguments = list(arguments)
        self._included: set[Sent] = set()
        self._arguments_read = 0
        self._bare: set[str] = set()
        self._wording = Wording()

    def add(self, arguments: str) -> None:
        self._arguments.append(arguments)

    def include(self, other: "Sent") -> None:
        if other not in self._included:
            self._included.add(other)
            self._arguments += other._arguments

    def is_echoed_by(self, value: str) -> bool:
        """Whether a value was sent: alone, inside a text, or in another case or punctuation."""
        if self._arguments_read < len(self._arguments):
            self._read_arguments()
        if self._wording.steps > MAX_STEPS:
            return True
        return _bare(value) in self._bare or self._wording.holds(value.strip())

    def _read_arguments(self) -> None:
        unread = self._arguments[self._arguments_read :]
        for text in set(scalars(map(parsed, unread))):
            # Arguments may hold JSON text, or be JSON that was only accepted after a repair.
            decoded = _ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), unquote(text))
            for form in {text, decoded}:
                self._wording.add(form)
                parts = () if _MOMENT.fullmatch(form) else _DELIMITER.split(form)
                self._bare.update(map(_bare, {form, *parts}))
        self._arguments_read += len(unread)


def _bare(text: str) -> str:
    bare = _NOT_ALPHANUMERIC.sub("", fold(text))
    return bare.lstrip("0") or bare[:1]
