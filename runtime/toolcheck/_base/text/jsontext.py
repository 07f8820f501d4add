"""Strict JSON text: parsing with a named cause for each failure, and finding a path's line."""

import codecs
import functools
import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import jiter

from .messages import say

JsonPath: TypeAlias = tuple[str | int, ...]

_BOM = codecs.BOM_UTF8
_POSITION = re.compile(r"at line (\d+) column (\d+)$")
_SPACE = re.compile(r"[ \t\r\n]*")
_CAUSES = {
    "Detected duplicate key": "duplicate_key",
    "EOF while parsing": "cut_off",
    "trailing comma": "trailing_comma",
    "recursion limit": "too_deep",
    "number out of range": "huge_number",
    "control character": "control_character",
    "unexpected end of hex escape": "surrogate",
    "lone leading surrogate": "surrogate",
}


class JsonError(ValueError):
    """Text is not strict JSON. It holds a cause and a position, and nothing of the text."""

    def __init__(self, cause: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(cause, line, column)
        self.cause, self.line, self.column = cause, line, column

    def sentence(self, language: str = "en") -> str:
        text = say(f"json.{self.cause}", language)
        if self.line is None:
            return text
        return say("json.at", language, cause=text, line=self.line, column=self.column)

    def __str__(self) -> str:
        return self.sentence()


def parse_json(data: bytes) -> Any:
    """Parse one JSON value. Duplicate keys, NaN and anything after the value are errors."""
    data = data.removeprefix(_BOM)
    try:
        return jiter.from_json(
            data, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys"
        )
    except ValueError as error:
        raise _diagnosis(data, str(error)) from None


def _diagnosis(data: bytes, complaint: str) -> JsonError:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        start = data.rfind(b"\n", 0, error.start) + 1
        cause = "cut_off" if error.reason == "unexpected end of data" else "encoding"
        return JsonError(cause, data.count(b"\n", 0, start) + 1, error.start - start + 1)
    if b"\0" in data[:4]:
        return JsonError("encoding")
    position = _POSITION.search(complaint)
    line, column = (int(position[1]), max(int(position[2]), 1)) if position else (1, 1)
    text = data.split(b"\n", line - 1)[-1]
    rest = text[column - 1 : column + 8]
    known = [cause for start, cause in _CAUSES.items() if complaint.startswith(start)]
    if known:
        cause = known[0]
    elif rest.startswith((b"//", b"/*", b"#")):
        cause = "comment"
    elif rest.startswith((b"NaN", b"Infinity")):
        cause = "not_finite"
    elif complaint.startswith("trailing characters"):
        cause = "run_together" if rest.lstrip(b", ").startswith((b"{", b"[")) else "trailing_text"
    elif rest.startswith((b"True", b"False")) or b"None" in text[max(column - 2, 0) : column + 3]:
        cause = "python_literal"  # the parser reads the N of None as the start of NaN
    elif rest.startswith(b"```"):
        cause = "code_fence"
    elif rest.startswith(b"'"):
        cause = "single_quotes"
    else:
        cause = "syntax"
    return JsonError(cause, line, len(text[: column - 1].decode(errors="ignore")) + 1)


def locate(text: str, path: Sequence[str | int]) -> tuple[int, int]:
    """The line and column of `path` in valid JSON text, or of its nearest existing ancestor."""
    mark = value = _skip_space(text, 0)
    for step in path:
        found = _members(text, value).get(step)
        if found is None:
            break
        mark, value = found
    return text.count("\n", 0, mark) + 1, mark - text.rfind("\n", 0, mark)


@functools.lru_cache(maxsize=64)
def _members(text: str, start: int) -> dict[str | int, tuple[int, int]]:
    """Where each member of the container at `start` begins, and where its value does."""
    found: dict[str | int, tuple[int, int]] = {}
    if text[start] not in "{[":
        return found
    read = json.JSONDecoder().raw_decode
    at = _skip_space(text, start + 1)
    while text[at] not in "}]":
        mark, key = at, len(found)
        if text[start] == "{":
            key, at = read(text, at)
            at = _skip_space(text, _skip_space(text, at) + 1)
        found[key] = mark, at
        at = _skip_space(text, read(text, at)[1])
        at = _skip_space(text, at + (text[at] == ","))
    return found


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def pointer(path: Sequence[str | int]) -> str:
    """A path as a JSON Pointer."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def follow(document: Any, json_pointer: str) -> Any:
    """The value that a JSON Pointer names."""
    for step in json_pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        document = document[int(key) if isinstance(document, list) else key]
    return document


def copy_json(value: Any) -> Any:
    if type(value) is dict:
        return {key: copy_json(member) for key, member in value.items()}
    if type(value) is list:
        return [copy_json(member) for member in value]
    return value


def kind_of(value: Any) -> str:
    """A value's JSON Schema type; a whole float or `Decimal` is an integer."""
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    if isinstance(value, Decimal):
        return "integer" if value == value.to_integral_value() else "number"
    return _KINDS[type(value)]


_KINDS: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    type(None): "null",
}
