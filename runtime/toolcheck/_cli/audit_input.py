"""Finding audit logs, and reading them under a progress bar."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from .._audit.query import Query, is_event
from .._audit.records import Record, is_record
from .._audit.search import AuditLog, find_lines
from .._dev.replay.files import Line, UnreadableFile, read_lines
from .._store.location import names_database
from .options import duration, project_from, toolbox_of
from .terminal import CannotRun, erase_bar, progress, remark

_LARGE_BYTES = 1 << 20
_MANY_EVENTS = 2000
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


def application_log(folder: Path | None) -> AuditLog:
    log = toolbox_of(project_from(folder)).audit_log()
    if log is None:
        raise CannotRun(
            "the application has switched its audit log off, or sends it only to a stream or a "
            "logger: give audit= a file or a database, or name a saved copy of the lines"
        )
    return log


def named_log(name: str) -> AuditLog:
    """A file or a database that exists. No error repeats a URL, which may hold a password."""
    if not names_database(name):
        log = AuditLog(name)
        with Path(name).open("rb") as file:
            try:
                next(read_lines(name, file), None)  # this finds a file of another kind
            except UnreadableFile as error:
                raise CannotRun(str(error)) from None
        return log
    if name.lower().startswith("sqlite") and not Path(name.partition("://")[2][1:]).is_file():
        raise CannotRun("there is no such SQLite file")  # opening it would make an empty one
    try:
        return AuditLog(name)
    except ValueError as error:
        raise CannotRun(f"cannot read the audit table: {error}") from None


class Reader:
    """Reads the audit records that a query matches, and conversations if they are wanted."""

    def __init__(self, query: Query, *, conversations: bool = False) -> None:
        self._query, self._conversations = query, conversations
        self._is_wanted = query.line_test()
        # Replay makes what it can of a damaged record. Counting skips it, as the page does.
        self._is_record = is_record if conversations else is_event
        self._bar: Any = None
        self.skipped = 0  # lines that could not be read

    def read(self, names: Sequence[str], folder: Path | None) -> Iterator[tuple[str, Record]]:
        """Each record or conversation with its place. With no names, the application's log."""
        if not names:
            log = application_log(folder)
            if log.path is None:
                yield from self._from_table(log)
            elif log.path.exists():
                names = [str(log.path)]
        for name in names:
            if names_database(name):
                yield from self._from_table(named_log(name))
                continue
            try:
                yield from self._wanted(name, self._lines(name))
            except UnreadableFile as error:
                raise CannotRun(str(error)) from None

    def make_room(self) -> None:
        """Call this before writing a line, which would otherwise land on the bar."""
        if self._bar is not None and not self._bar.hidden:
            erase_bar()

    def _from_table(self, log: AuditLog) -> Iterator[tuple[str, Record]]:
        """An event's place is its id. The table is not counted first, so the bar goes by time."""
        events = find_lines(log, self._query)
        first = list(itertools.islice(events, _MANY_EVENTS))
        yield from ((event["id"], event) for event in first)
        if len(first) < _MANY_EVENTS:
            return
        [last] = find_lines(log, self._query._replace(newest_first=True), 1)
        reached = _milliseconds(first[-1])
        with progress(_milliseconds(last) - reached + 1, "reading") as bar:
            self._bar = bar
            for event in events:
                yield event["id"], event
                bar.update(_milliseconds(event) - reached)
                reached = _milliseconds(event)
        self._bar = None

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
            if value and self._is_record(value):
                has_any = True
                if self._is_wanted(value):
                    yield place, value
            elif value and self._conversations and isinstance(value.get("messages"), list):
                has_any = True
                yield place, value
            elif (skipped := skipped + 1) <= _SHOWN_SKIPS:
                self.make_room()
                remark(f"{place}: not {kind}")
        self.skipped += skipped
        if skipped and not has_any:
            raise CannotRun(f"{name}: no line is {kind}; each must be one whole JSON object")
        if skipped > _SHOWN_SKIPS:
            remark(f"{name}: {skipped} lines in all were not {kind}")


def _milliseconds(event: Record) -> int:
    return int(datetime.fromisoformat(event["time"]).timestamp() * 1000)
