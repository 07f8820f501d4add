"""One tenant's part of the audit log. All of it blocks, and raises `UnavailableError`."""

import contextlib
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .._audit.event import Event
from .._audit.search import AuditLog
from ._outcomes import Outcome, outcomes_of

#: How many of a search's newest events are counted.
MAX_COUNTED = 10_000

_PERIODS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}

_Day = Annotated[
    Annotated[date, Field(ge=date(1970, 1, 2), le=date(9998, 1, 1))] | None,
    BeforeValidator(lambda sent: sent or None),
]


class Search(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, frozen=True)

    text: str = ""
    user: str = ""
    tool: str = ""
    code: str = ""
    period: Literal["", "hour", "day", "week"] = ""
    #: The first and the last day, in `zone`.
    since: _Day = None
    until: _Day = None
    zone: str = ""
    #: From the chart: list the calls that it counted under this code or argument.
    outcome: str = ""
    argument: str = ""
    before: str = Field("", pattern=r"^[\w:.-]*$")

    @property
    def time_zone(self) -> tzinfo:
        with contextlib.suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(self.zone)
        return UTC

    def filters(self) -> dict[str, Any]:
        """As `AuditLog.search` takes them."""
        starts = [datetime.now(UTC) - _PERIODS[self.period]] if self.period else []
        starts += [datetime.combine(self.since, time.min, self.time_zone)] if self.since else []
        return {
            "text": self.text or None,
            "user_id": self.user or None,
            "tool": self.tool or None,
            "code": self.code.upper() or None,
            "since": max(starts, default=None),
            "until": self.until and datetime.combine(self.until, time.max, self.time_zone),
        }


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
        after = search.before or None
        return self._read(**search.filters(), after=after, newest_first=True, limit=limit)

    def trace(self, trace_id: str, limit: int) -> list[Event]:
        """Oldest first. The trace id of a retry or a decision leads to the call's whole trace."""
        found = self._read(trace_id=trace_id, limit=limit)
        others = {event.call_id for event in found if event.trace_id != trace_id} - {None}
        found += self._read(call_id=others, limit=limit) if others else []
        return sorted({event.id: event for event in found}.values(), key=lambda e: e.id)[:limit]

    def outcomes(self, search: Search) -> tuple[list[Outcome], bool]:
        """How the calls that a search touches ended, and whether older ones were left out."""
        found = self._read(**search.filters(), newest_first=True, limit=MAX_COUNTED + 1)
        events, followed = {event.id: event for event in found[:MAX_COUNTED]}, set[str | None]()
        # A call may have ended outside the search: on a later day, or by someone else's word.
        while calls := {event.call_id for event in events.values()} - followed - {None}:
            followed |= calls
            events |= {event.id: event for event in self._read(call_id=calls)}
        return outcomes_of(events.values()), len(found) > MAX_COUNTED

    def coverage(self) -> Coverage:
        """Ask last, since damage is found on the way."""
        path, first = self._log.path, next(self._log.search(tenant_id=self._tenant_id), None)
        return Coverage(
            file=path.name if path else None,
            is_missing=bool(path and not path.exists()),
            starts=first.time if first else None,
            rotated=_rotated(path) if path else (),
            damaged=tuple(sorted(self._damaged)),
        )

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
