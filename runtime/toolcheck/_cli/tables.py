"""Counts as a table of text."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._base.text.strings import printable
from .terminal import show


def show_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """The keys are the headings. Numbers stand at the right, and an empty cell shows a dash."""
    if not rows:
        return
    columns = []
    for key, first in rows[0].items():
        cells = [key.upper(), *(printable(str(row[key])) or "-" for row in rows)]
        width = max(map(len, cells))
        columns.append([c.rjust(width) if type(first) is int else c.ljust(width) for c in cells])
    for line in zip(*columns, strict=True):
        show("  ".join(line).rstrip())
