"""Finding audit logs, and reading them under a progress bar."""

import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from .._replay.files import Line, UnreadableFile, read_lines
from .._replay.records import Record, is_record
from .options import duration, project_from, toolbox_of
from .terminal import CannotRun, erase_bar, progress, remark

_LARGE_BYTES = 1 << 20
_SHOWN_SKIPS = 5


def moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    """The value of `--since` or `--until`."""
    if text is None:
        return None
    try:
        if (age := duration(text)) is not None:
            return datetime.now(UTC) - age
        found = datetime.fromisoformat(text)
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter("write it as 2026-01-31, 2026-01-31T09:30Z, 90m or 7d") from None


def application_log(folder: Path | None) -> Path:
    path = toolbox_of(project_from(folder)).audit_path
    if path is None:
        raise CannotRun("the application has switched its audit log off")
    return path


class Reader:
    """Reads audit records within a span of time, and conversations if they are wanted."""

    def __init__(
        self, since: datetime | None, until: datetime | None, *, conversations: bool = False
    ) -> None:
        self._earliest, self._latest = _stamp(since) or "", _stamp(until) or "~"
        self._conversations = conversations
        self._bar: Any = None

    def read(self, names: Sequence[str], folder: Path | None) -> Iterator[tuple[str, Record]]:
        """Each record or conversation with its place. With no names, the application's log."""
        if not names:
            path = application_log(folder)
            names = [str(path)] if path.exists() else []
        for name in names:
            try:
                yield from self._wanted(name, self._lines(name))
            except UnreadableFile as error:
                raise CannotRun(str(error)) from None

    def make_room(self) -> None:
        """Call this before writing a line, which would otherwise land on the bar."""
        if self._bar is not None and not self._bar.hidden:
            erase_bar()

    def _lines(self, name: str) -> Iterator[Line]:
        if name == "-":
            yield from read_lines("<stdin>", sys.stdin.buffer)
            return
        size = Path(name).stat().st_size
        with Path(name).open("rb") as file, progress(size, "reading", size > _LARGE_BYTES) as bar:
            self._bar = bar
            for line in read_lines(name, file):
                yield line
                bar.update(line.size)
        self._bar = None

    def _wanted(self, name: str, lines: Iterator[Line]) -> Iterator[tuple[str, Record]]:
        kind = "an audit record" + (" or a conversation" if self._conversations else "")
        has_any, skipped = False, 0
        for place, value, _ in lines:
            if value and is_record(value):
                has_any = True
                if self._earliest <= value["time"] <= self._latest:
                    yield place, value
            elif value and self._conversations and isinstance(value.get("messages"), list):
                has_any = True
                yield place, value
            elif (skipped := skipped + 1) <= _SHOWN_SKIPS:
                self.make_room()
                remark(f"{place}: not {kind}")
        if skipped and not has_any:
            raise CannotRun(f"{name}: no line is {kind}; each must be one whole JSON object")
        if skipped > _SHOWN_SKIPS:
            remark(f"{name}: {skipped} lines in all were not {kind}")


def _stamp(time: datetime | None) -> str | None:
    """A time in UTC as records write it, which sorts as text."""
    return time and time.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"
