"""What a model sent becomes a JSON value of our own, within the limits."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import jiter

from ..text.decimals import MAX_DIGITS, SentFloat, as_parsed, is_too_long, parse_decimals
from ..text.jsontext import JsonError, parse_json
from ..text.messages import say

_TOO_LARGE = 10**MAX_DIGITS
_EXACT_FLOATS = 2**53
# The validator compares floats exactly, at a cost that grows with their exponent.
_MAX_EXTREME_FLOATS = 2_000
_NEED_CHECKS = frozenset({dict, list, float})
_ARRAYS = (list, tuple)
_CONTAINERS = (dict, *_ARRAYS, Mapping)
_ALIKE = bytes.maketrans(b"123456789E{}", b"000000000e[]")
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[]")


@dataclass(frozen=True, slots=True)
class Limits:
    """Bounds on one call. Every object, array and scalar counts as a value.

    `max_result_bytes` bounds a result's data as JSON, and `max_waiting` the calls that one caller
    may have waiting for a person. The others bound the arguments.
    """

    max_bytes: int = 1 << 20
    max_depth: int = 64
    max_values: int = 100_000
    max_result_bytes: int = 1 << 20
    max_waiting: int = 1000

    def __post_init__(self) -> None:
        limits = (self.max_bytes, self.max_depth, self.max_values, self.max_result_bytes)
        if min(*limits, self.max_waiting) < 1 or self.max_depth > 128:
            raise ValueError("limits must be positive, and max_depth at most 128")


class LimitError(ValueError):
    """Arguments are past a limit. `what` names the limit."""

    def __init__(self, what: str, limit: int) -> None:
        super().__init__(what, limit)
        self.what, self.limit = what, limit

    def message(self, language: str = "en") -> str:
        """The limit, in words for a model."""
        return say(f"limit.{self.what}", language, limit=self.limit)

    sentence = message


def parse_arguments(sent: object, limits: Limits, *, decimals: bool = False) -> tuple[Any, bool]:
    """A fresh JSON value, and whether it holds a number that `Completer` may have to convert.

    Those are whole floats such as `5.0`. With `decimals`, every number that is written with a point
    or an exponent is a `Decimal` of the digits that were sent, and counts as one too.
    """
    if (flat := _short_flat_object(sent, limits)) is not None:
        return flat, False
    data = _as_bytes(sent, limits, decimals)
    if len(data) > limits.max_bytes:
        raise LimitError("bytes", limits.max_bytes)
    outline = _outline(data)
    _check_size(outline, limits)
    try:
        value = parse_json(data)
    except JsonError as error:
        if not data.decode("utf-8-sig", "replace").strip():
            return {}, False
        if error.cause == "too_deep":
            raise LimitError("depth", limits.max_depth) from None
        if error.cause == "huge_number":
            raise LimitError("number", MAX_DIGITS) from None
        raise
    if not (b"0." in outline or b"0e" in outline or b"0" * (MAX_DIGITS + 1) in outline):
        return value, False
    largest = _largest_whole_float(value)
    if not decimals:
        if largest >= _EXACT_FLOATS:
            value = json.loads(data.decode("utf-8-sig"), parse_float=_without_rounding)
        return value, largest >= 0
    try:
        return parse_decimals(data), True
    except JsonError:
        raise LimitError("number", MAX_DIGITS) from None


def _short_flat_object(sent: object, limits: Limits) -> dict[str, Any] | None:
    """The usual call, which no limit can touch: short text, with no float and nothing nested.

    Anything else gives None, and takes the general way, which is four times as slow.
    """
    if type(sent) is not str:
        return None
    length = len(sent)
    if length >= MAX_DIGITS or length >= limits.max_values or 4 * length > limits.max_bytes:
        return None
    try:
        value = jiter.from_json(sent.encode(), catch_duplicate_keys=True)
    except ValueError:
        return None
    is_flat = type(value) is dict and _NEED_CHECKS.isdisjoint(map(type, value.values()))
    return value if is_flat else None


def _outline(data: bytes) -> bytes:
    """The text without white space, with each string and digit as `0`, and braces as brackets."""
    between_strings = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2]
    return b"0".join(between_strings).translate(_ALIKE, b" \t\r\n")


def _check_size(outline: bytes, limits: Limits) -> None:
    """Count values and levels before they are built, since building them is what costs."""
    opened = outline.count(b"[")
    if 1 + outline.count(b",") + opened - outline.count(b"[]") > limits.max_values:
        raise LimitError("values", limits.max_values)
    if opened > limits.max_depth:
        brackets = outline.translate(None, _NOT_BRACKETS)
        for _ in range(limits.max_depth):
            brackets, before = brackets.replace(b"[]", b""), len(brackets)  # the innermost level
            if len(brackets) == before:
                return
        if b"[]" in brackets:
            raise LimitError("depth", limits.max_depth)


def _largest_whole_float(root: Any) -> float:
    """Refuse numbers that are past a limit. -1 if there is no whole float."""
    values, largest, extreme = [root], -1.0, 0
    for value in values:
        kind = type(value)
        if kind is dict or kind is list:
            values += value.values() if kind is dict else value
        elif kind is float:
            size = abs(value)
            if size and not 1e-30 <= size <= 1e30:
                if not math.isfinite(size):
                    raise JsonError("not_finite")
                if (extreme := extreme + 1) > _MAX_EXTREME_FLOATS:
                    raise LimitError("exponents", _MAX_EXTREME_FLOATS)
            if size > largest and size.is_integer():
                largest = size
        elif kind is int and not -_TOO_LARGE < value < _TOO_LARGE:
            raise LimitError("number", MAX_DIGITS)
    return largest


def _without_rounding(text: str) -> int | float:
    return float(text) if abs(float(text)) < _EXACT_FLOATS else as_parsed(Decimal(text))


def _as_bytes(sent: object, limits: Limits, decimals: bool) -> bytes:
    if isinstance(sent, str | bytes | bytearray | memoryview):
        if len(sent) > limits.max_bytes:
            raise LimitError("bytes", limits.max_bytes)
    elif sent is None:
        return b"{}"
    elif _check_python_value(sent, limits, decimals):
        sent = _as_written(sent)
    try:
        if isinstance(sent, bytes | bytearray | memoryview):
            return bytes(sent)
        return sent.encode() if isinstance(sent, str) else jiter.to_json(sent, fallback=dict)
    except UnicodeEncodeError:
        raise JsonError("surrogate") from None


def _check_python_value(root: object, limits: Limits, decimals: bool) -> bool:
    """Refuse what is not JSON, or would be too much of it, before any of it is written out.

    The answer says whether the value holds a `SentFloat`.
    """
    has_sent_floats = False
    level, depth, count, size = [root], 0, 1, 0
    while level:
        below: list[Any] = []
        for value in level:
            if isinstance(value, str):
                size += len(value)
            elif isinstance(value, int):
                if not -_TOO_LARGE < value < _TOO_LARGE:
                    raise LimitError("number", MAX_DIGITS)
            elif isinstance(value, float):
                if not math.isfinite(value):
                    raise JsonError("not_finite")
                has_sent_floats |= type(value) is SentFloat
            elif decimals and isinstance(value, Decimal):
                if not value.is_finite():
                    raise JsonError("not_finite")
                if is_too_long(value):
                    raise LimitError("number", MAX_DIGITS)
            elif isinstance(value, _CONTAINERS):
                count += len(value)
                if count > limits.max_values:
                    raise LimitError("values", limits.max_values)
                if depth == limits.max_depth:
                    raise LimitError("depth", limits.max_depth)
                if isinstance(value, _ARRAYS):
                    below += value
                    continue
                for key in value:
                    if not isinstance(key, str):
                        raise JsonError("not_json")
                    size += len(key)
                below += value.values()
            elif value is not None:
                raise JsonError("not_json")
        if size > limits.max_bytes:
            raise LimitError("bytes", limits.max_bytes)
        level, depth = below, depth + 1
    return has_sent_floats


def _as_written(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_written(member) for key, member in value.items()}
    if isinstance(value, _ARRAYS):
        return [_as_written(item) for item in value]
    return jiter.LosslessFloat(value.text.encode()) if type(value) is SentFloat else value
