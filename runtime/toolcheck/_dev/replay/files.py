"""Reading audit records and conversations: JSON Lines one line at a time, or one JSON array."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ..._base.text.decimals import keeping_digits

MAX_LINE_BYTES = 64 << 20

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_GZIP_MARK = b"\x1f\x8b"
_SQLITE_MARK = b"SQLite format 3\0"
_ARRAY = re.compile(rb"\[\s*(?:[\[{\]]|$)")  # and not a log's `[INFO]`


class UnreadableFile(ValueError):
    """Nothing more can be read from a file. The message says why."""


class Line(NamedTuple):
    """`value` is None where the line is not a JSON object."""

    place: str
    value: dict[str, Any] | None
    size: int


def read_lines(name: str, file: IO[bytes]) -> Iterator[Line]:
    """Each line that is not blank, or each item of an array. Raises `UnreadableFile`."""
    is_first = True
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        if number == 1 and line.startswith(_GZIP_MARK):
            raise UnreadableFile(f"{name} is compressed; unpack it first, as with zcat")
        if number == 1 and line.startswith(_SQLITE_MARK):
            raise UnreadableFile(f"{name} is a database; name it as sqlite:///{name}")
        if number == 1 and line.startswith(_UTF16_MARKS):
            raise UnreadableFile(f"{name}: the encoding must be UTF-8")
        if len(line) > MAX_LINE_BYTES:
            limit = MAX_LINE_BYTES >> 20
            raise UnreadableFile(f"{name}:{number}: a line may have at most {limit} MiB")
        if content := line.removeprefix(codecs.BOM_UTF8).strip():
            if is_first and _ARRAY.match(content):
                yield from _items(name, line + file.read(MAX_LINE_BYTES + 1 - len(line)))
                return
            is_first = False
            yield Line(f"{name}:{number}", _parsed(line), len(line))


def _items(name: str, data: bytes) -> Iterator[Line]:
    if len(data) > MAX_LINE_BYTES:
        limit = MAX_LINE_BYTES >> 20
        raise UnreadableFile(f"{name}: an array may have at most {limit} MiB; use JSON Lines")
    try:
        items = _DECODER.decode(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(f"{name} is not one whole JSON array: {error}") from None
    is_one_conversation = any(type(item) is dict and "role" in item for item in items)
    for index, item in enumerate([items] if is_one_conversation else items):
        value = {"messages": item} if type(item) is list else item
        size = len(data) // len(items)
        yield Line(f"{name}[{index}]", value if type(value) is dict else None, size)


def _parsed(line: bytes) -> dict[str, Any] | None:
    # The lenient parser, since one NaN in a tool's result must not hide a whole conversation.
    # A call's own arguments are parsed strictly when they are checked.
    try:
        value = _DECODER.decode(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return value if type(value) is dict else None


_DECODER = json.JSONDecoder(parse_float=keeping_digits)
