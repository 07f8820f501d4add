"""Events as a file to take away: JSON Lines for a program, or CSV for a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from .._base.text.strings import as_json, printable
from .event import Event, Line, encoded

_FIRST = ("time", "event", "result", "tool", "user_id", "decided_by", "args", "reason")
_COLUMNS = tuple(dict.fromkeys((*_FIRST, *(f.name for f in fields(Event) if f.name != "_line"))))

# Where lists are separated by semicolons, a spreadsheet that opens the file also starts a cell
# after each semicolon and line break, quoted or not.
_FORMULA = re.compile(r'(?:^|(?<=[;\n]))(?=[^\S\n]*+"*+[=+\-@＝＋－＠])')
# A spreadsheet would read these as numbers, and drop their leading zeros or their last digits.
_LOSES_DIGITS = re.compile(r"0\d+|\d{12,}|\d+[eE]\d+")
# Most cells are short ASCII with no semicolon, and start as no formula does. They stay as they are.
_PLAIN = re.compile(r"[A-Za-z0-9][ -:<-~]{0,1000}")
# Excel's limit is 32,767 UTF-16 units, and it pours the rest of a longer cell into the next row.
_MAX_CELL_BYTES = 2 * 32_000


def as_json_lines(lines: Iterable[Line]) -> Iterator[bytes]:
    return (encoded(line) + b"\n" for line in lines)


def as_csv(lines: Iterable[Line]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8 + _row(_COLUMNS)  # without the mark, Excel takes the local encoding
    for line in lines:
        yield _row(["" if value is None else _cell(value) for value in map(line.get, _COLUMNS)])


def _row(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    if type(value) in (int, float):
        return str(value)
    if type(value) is not str:
        text = as_json(value)
    elif _PLAIN.fullmatch(value) and not _LOSES_DIGITS.fullmatch(value):
        return value
    else:
        text = "\n".join(map(printable, value.replace("\r\n", "\n").split("\n")))
    text = f"'{text}" if _LOSES_DIGITS.fullmatch(text) else _FORMULA.sub("'", text)
    if len(units := text.encode("utf-16-le")) > _MAX_CELL_BYTES:
        return units[:_MAX_CELL_BYTES].decode("utf-16-le", "ignore") + "..."
    return text
