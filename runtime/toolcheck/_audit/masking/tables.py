"""Values whose name is a column's heading: in rows of JSON, and in CSV or Markdown text."""

import re
from collections.abc import Iterator
from typing import Any

from .keynames import Level, level_of_name
from .literals import is_value
from .plausible import level_of
from .spans import Span

_HEADINGS_KEYS = ("columns", "headers", "header", "fields", "cols")
_HEADING = re.compile(r"[^\W\d][\w-]{0,40}+(?: [^\W\d]{1,20}+){0,2}")
_FIRST_LINE = re.compile(r"(?m)^[\w \"|-]{1,60}?([,;\t|])[\w \",;\t|-]{1,1000}+\r?\n")
_CELLS = {
    mark: re.compile(rf'(?:^|(?<=[{mark}])) *+("(?:[^"]|"")*+"|[^{mark}]*+)') for mark in ",;\t|"
}
_LINE = re.compile(r"([^\r\n]++)\r?\n?")


def headings_of(rows: list[Any], members: dict[str, Any]) -> tuple[list[str], int]:
    """The headings of rows if one is sensitive, and the index of the first row of data.

    They stand beside the rows in `members`, or are the first row.
    """
    for key in _HEADINGS_KEYS:
        names = members.get(key)
        if type(names) is list and len(names) == len(rows[0]) and _are_sensitive_headings(names):
            return names, 0
    return (rows[0], 1) if _are_sensitive_headings(rows[0]) and not _is_pair(rows[0]) else ([], 0)


def _are_sensitive_headings(names: list[Any]) -> bool:
    are_names = all(type(name) is str and _HEADING.fullmatch(name) for name in names)
    return are_names and any(map(level_of_name, names))


def _is_pair(names: list[str]) -> bool:
    """Whether a first row is rather a name and its value, as in a list of headers."""
    return len(names) < 3 and not level_of_name(names[-1])


def cell_spans(text: str) -> Iterator[Span]:
    """The cells under a sensitive heading, as far as the lines have the same number of cells."""
    at = 0
    while first := _FIRST_LINE.search(text, at):
        at, cells = first.end(), _CELLS[first[1]]
        names = [cell.strip('" ') for cell in cells.findall(first[0].rstrip("\r\n"))]
        named = [name for name in names if name]
        if len(named) < 2 or not _are_sensitive_headings(named):
            continue
        while (line := _LINE.match(text, at)) and len(cells.findall(line[1])) == len(names):
            for name, cell in zip(names, cells.finditer(line[1]), strict=True):
                value = cell[1].rstrip()
                if _is_sensitive_cell(name, value):
                    yield at + cell.start(1), at + cell.start(1) + len(value)
            at = line.end()


def _is_sensitive_cell(heading: str, value: str) -> bool:
    # A list of names in code, one line under another, is no table.
    is_data = value.strip("-:") and is_value(value) and not _is_a_name(value.strip('"'))
    return bool(is_data) and level_of(heading, value.strip('"')) != Level.PLAIN


def _is_a_name(value: str) -> bool:
    return "_" in value and value.replace("_", "").isalpha() and value.islower()
