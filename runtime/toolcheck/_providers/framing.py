"""The documents in an answer's body, which may be an event stream whatever its content type.

The SDK's own reader drops what is not a JSON event, and that is often a failure's only cause.
"""

import codecs
import json
from collections.abc import Iterable, Iterator
from typing import Any

from .joining import MAX_CHARACTERS

_FIELDS = (b"data", b"error", b"event", b"id", b"retry", b"")


def documents_in(pieces: Iterable[bytes]) -> Iterator[Any]:
    """Each event's data, and then what stood outside events. Raises ValueError past the limit."""
    data, outside = bytearray(), bytearray()
    is_error = has_events = False
    for line in _lines(pieces):
        field, colon, value = line.partition(b":")
        if not line:
            if data.strip() == b"[DONE]":
                return
            if data.strip():
                has_events = True
                yield _event(data, is_error)
            data, is_error = bytearray(), False
        elif not colon or field not in _FIELDS:
            outside += line + b"\n"
        elif field in (b"data", b"error"):  # llama.cpp has the second
            data += value + b"\n"
        is_error |= field == b"error" or (field, value.strip()) == (b"event", b"error")
        _check_size(len(data) + len(outside))
    if data.strip() and is_error:
        yield _event(data, is_error)
    # In a stream, text that is left over at the end is only where it broke off.
    for rest in (_parsed(data), _parsed(outside)):
        if rest != "" and not (has_events and isinstance(rest, str)):
            yield rest


def _event(data: bytearray, is_error: bool) -> Any:
    """An event that does not parse is a failure too: it may have held a piece of a call."""
    value = _parsed(data)
    return {"error": value} if is_error or isinstance(value, str) else value


def _parsed(data: bytearray) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        return data.decode(errors="replace").strip()


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    line = bytearray()
    for piece in pieces:
        *ends, start = piece.split(b"\n")
        for end in ends:
            yield bytes(line + end).removeprefix(codecs.BOM_UTF8).removesuffix(b"\r")
            line.clear()
        line += start
        _check_size(len(line))
    if line:
        yield bytes(line)


def _check_size(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise ValueError(f"it answered with over {MAX_CHARACTERS:,} bytes")
