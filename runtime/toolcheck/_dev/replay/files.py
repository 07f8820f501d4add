"""Reading JSON Lines of audit records and conversations, one line at a time."""

import codecs
import json
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ..._base.text.decimals import SentFloat

MAX_LINE_BYTES = 64 << 20

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_GZIP_MARK = b"\x1f\x8b"
_SQLITE_MARK = b"SQLite format 3\0"


class UnreadableFile(ValueError):
    """Nothing more can be read from a file. The message says why."""


class Line(NamedTuple):
    """`value` is None where the line is not a JSON object."""

    place: str
    value: dict[str, Any] | None
    size: int


def read_lines(name: str, file: IO[bytes]) -> Iterator[Line]:
    """Each line that is not blank. Raises `UnreadableFile`."""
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
        if line.removeprefix(codecs.BOM_UTF8).strip():
            yield Line(f"{name}:{number}", _parsed(line), len(line))


def _parsed(line: bytes) -> dict[str, Any] | None:
    # The lenient parser, since one NaN in a tool's result must not hide a whole conversation.
    # A call's own arguments are parsed strictly when they are checked.
    try:
        value = _DECODER.decode(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return value if type(value) is dict else None


def keeping_digits(text: str) -> float:
    if repr(float(text)) == text:
        return float(text)
    number = SentFloat(text)
    number.text = text
    return number


_DECODER = json.JSONDecoder(parse_float=keeping_digits)
