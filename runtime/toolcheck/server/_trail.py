"""One tenant's part of the audit log. All of it blocks, and raises `UnavailableError`."""

import contextlib
import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, ConfigDict, Field

from .._audit.calls import Ending
from .._audit.event import KINDS, Event, Line, as_event
from .._audit.query import Query
from .._audit.scratch import in_order
from .._audit.search import AuditLog, find_calls, find_lines, stored_lines
from .._audit.statistics import Statistics, faults_of
from ._outcomes import is_failure

_PERIODS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}
_YEARS = range(1970, 9999)


class Search(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, frozen=True)

    text: str = ""
    user: str = ""
    tool: str = ""
    code: str = ""
    event: str = ""
    period: Literal["", "hour", "day", "week"] = ""
    #: The first and the last day, in `zone`.
    since: str = ""
    until: str = ""
    zone: str = ""
    #: From the chart: list the calls that it counted under this code, argument or rule.
    outcome: str = ""
    argument: str = ""
    rule: str = ""
    before: str = Field("", pattern=r"^[\w:.-]*$")

    @property
    def time_zone(self) -> tzinfo:
        with contextlib.suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(self.zone)
        return UTC

    @property
    def lists_calls(self) -> bool:
        return bool(self.outcome or self.argument or self.rule)

    def problem(self) -> str | None:
        """Why this search cannot be made, in English."""
        if any(day and _day(day) is None for day in (self.since, self.until)):
            return "A date is not valid. Choose a day from 1970 on, such as 2026-01-31."
        if self.event not in ("", *KINDS):
            return "There is no such kind of event."
        query = self.query()
        if self.period and query.until and query.until < datetime.now(UTC) - _PERIODS[self.period]:
            return "The period and the dates have no time in common. Clear one of them."
        return query.contradiction()

    def query(self) -> Query:
        first, last = _day(self.since), _day(self.until)
        starts = [datetime.now(UTC) - _PERIODS[self.period]] if self.period else []
        starts += [datetime.combine(first, time.min, self.time_zone)] if first else []
        return Query(
            text=self.text or None,
            user_id=self.user or None,
            tool=self.tool or None,
            code=self.code.upper() or None,
            event=self.event or None,
            since=max(starts, default=None),
            until=datetime.combine(last, time.max, self.time_zone) if last else None,
            any_case=True,
        )

    def lists(self, call: Ending) -> bool:
        """Whether the count that was clicked takes in this call."""
        faults = faults_of(call.line) if is_failure(call.code) else []
        return (
            self.outcome in ("", call.code)
            and self.argument in ("", *(fault.path for fault in faults))
            and self.rule in ("", *(fault.rule for fault in faults))
        )


def _day(text: str) -> date | None:
    with contextlib.suppress(ValueError):
        day = date.fromisoformat(text)
        return day if day.year in _YEARS else None
    return None


@dataclass(frozen=True, slots=True)
class Coverage:
    """What a search could see. Without a `file`, the log is the table."""

    file: str | None
    is_missing: bool
    #: The time of this tenant's first event.
    starts: str | None
    #: Files beside the log that look like its older parts.
    rotated: tuple[str, ...]
    #: The numbers of the lines that could not be read. A row of the table is 0.
    damaged: tuple[int, ...]


class Trail:
    """For one request. Having no tenant is a tenant of its own, not a wildcard."""

    def __init__(self, log: AuditLog, tenant_id: str | None) -> None:
        self._log, self._tenant_id, self._damaged = log, tenant_id or "", set[int]()

    def newest(self, search: Search, limit: int) -> list[Event]:
        query = self._query(search)._replace(after=search.before or None, newest_first=True)
        return [*map(as_event, find_lines(self._log, query, limit, self._damaged.add))]

    def trace(self, trace_id: str, limit: int) -> list[Event]:
        """Oldest first. The trace id of a retry or a decision leads to the call's whole trace."""
        found = self._read(trace_id=trace_id, limit=limit)
        others = {event.call_id for event in found if event.trace_id != trace_id} - {None}
        found += self._read(call_id=others, limit=limit) if others else []
        return sorted({event.id: event for event in found}.values(), key=lambda e: e.id)[:limit]

    def count(self, search: Search, limit: int) -> tuple[Statistics, list[Event]]:
        """All the calls that a search touches, and the newest of those that it lists."""
        statistics = Statistics()

        def listed() -> Iterator[Line]:
            for call in find_calls(self._log, self._query(search), self._damaged.add):
                statistics.add(call)
                if search.lists_calls and search.lists(call):
                    yield call.line

        older = (line for line in listed() if not search.before or line["id"] < search.before)
        newest = heapq.nlargest(limit, older, key=lambda line: line["id"])
        return statistics, [*map(as_event, newest)]

    def export(self, search: Search) -> Iterator[Line]:
        """Every page of a search, oldest first. The host's metadata is not masked, so stays out."""
        if search.lists_calls:
            calls = find_calls(self._log, self._query(search))
            lines = in_order(
                (call.line for call in calls if search.lists(call)), newest_first=False
            )
        else:
            lines = find_lines(self._log, self._query(search))
        for line in lines:
            line.pop("metadata", None)
            yield line

    def coverage(self) -> Coverage:
        """Ask last, since damage is found on the way."""
        path = self._log.path
        first = next(stored_lines(self._log, Query(tenant_id=self._tenant_id)), None)
        return Coverage(
            file=path.name if path else None,
            is_missing=bool(path and not path.exists()),
            starts=first["time"] if first else None,
            rotated=_rotated(path) if path else (),
            damaged=tuple(sorted(self._damaged)),
        )

    def _query(self, search: Search) -> Query:
        return search.query()._replace(tenant_id=self._tenant_id)

    def _read(self, **filters: Any) -> list[Event]:
        found = self._log.search(tenant_id=self._tenant_id, on_damage=self._damaged.add, **filters)
        return list(found)


def _rotated(log: Path) -> tuple[str, ...]:
    """Such as `audit.jsonl.1`, `audit.jsonl-20260131.gz` or `audit-2026-01-31.jsonl`."""
    starts = tuple(f"{stem}{mark}" for stem in (log.name, log.stem) for mark in ".-_")
    try:
        names = [path.name for path in log.parent.iterdir() if path != log]
    except OSError:
        return ()
    return tuple(sorted(name for name in names if name.startswith(starts) and log.suffix in name))
