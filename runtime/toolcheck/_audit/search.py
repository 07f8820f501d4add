"""Reading the audit log back, from a file or from the table."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from .._base.text.jsontext import JsonError, parse_json
from .._base.values.results import UnavailableError
from .._store.database import Database
from .._store.location import database_at, names_database
from .calls import Ending, fold_calls, is_step
from .event import Event, Line, as_event, first_id_at
from .file import own_descriptor
from .query import OnDamage, Query, is_event
from .records import had_effect
from .scratch import in_order
from .table import search_table

_FOLLOWED_AT_ONCE = 500


class AuditLog:
    """An audit log that can be searched. `Toolbox.audit_log` gives a Toolbox's own.

    Raises `UnavailableError` for a path that cannot be read back, such as `/dev/stdout`.

    Args:
        location: The path of a JSON Lines file, or the URL of the database that has the table.
    """

    def __init__(self, location: Any) -> None:
        self._database: Database | None = None
        #: The file, or None for the table.
        self.path: Path | None = None
        if isinstance(location, Database) or names_database(location):
            self._database = location if isinstance(location, Database) else database_at(location)
            return
        path = self.path = Path(location).absolute()
        if not can_be_read_back(path):
            raise UnavailableError(f"cannot read the audit log {path}: it is not a regular file")

    def search(
        self,
        *,
        trace_id: str | None = None,
        call_id: str | Iterable[str] | None = None,
        user_id: str | None = None,
        tenant_id: str | None = None,
        tool: str | None = None,
        code: str | None = None,
        event: str | None = None,
        text: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        after: str | None = None,
        newest_first: bool = False,
        limit: int | None = None,
        on_damage: OnDamage | None = None,
    ) -> Iterator[Event]:
        """The events that pass every filter, oldest first. Raises `UnavailableError`.

        Args:
            trace_id: Also finds a retry that came with this trace id of its own.
            call_id: One id, or several. Also finds the event at which a call was replaced.
            user_id: Also finds what this user decided.
            tenant_id: The empty text finds the events without a tenant.
            event: The kind of event, such as `amend`.
            text: Whole words, each in an argument, a target, a reason or an id.
            after: The id of the last event of the page before.
            on_damage: Gets the number of each line of a file that is not an event, and 0
                for each such row of the table.
        """
        call_ids = call_id if isinstance(call_id, str | None) else frozenset(call_id)
        filters = (trace_id, call_ids, user_id, tenant_id, tool, code, text)
        query = Query(*filters, since, until, after, newest_first, event)
        return map(as_event, find_lines(self, query, limit, on_damage))


def find_lines(
    log: AuditLog, query: Query, limit: int | None = None, on_damage: OnDamage | None = None
) -> Iterator[Line]:
    """In the order of their ids."""
    found = stored_lines(log, query, on_damage)
    if log.path is None:
        return itertools.islice(found, limit)
    # A file is only roughly in order: processes share it, and an expiry is dated at its deadline.
    if limit is None:
        return in_order(found, query.newest_first)
    pick = heapq.nlargest if query.newest_first else heapq.nsmallest
    return iter(pick(limit, found, key=_id_of))


def stored_lines(log: AuditLog, query: Query, on_damage: OnDamage | None = None) -> Iterator[Line]:
    """In the order in which the log keeps them, so the first comes at once."""
    if log._database:
        return search_table(log._database, query, on_damage)
    assert log.path is not None
    return _search_file(log.path, query, on_damage)


def find_calls(log: AuditLog, query: Query, on_damage: OnDamage | None = None) -> Iterator[Ending]:
    """Each call that the query touches, in no order. See `fold_calls`."""
    whole = query.whole_calls()
    if log.path or query == whole:
        return fold_calls(stored_lines(log, whole, on_damage), query)

    def with_their_calls(found: Iterator[Line]) -> Iterator[Line]:
        while lines := list(itertools.islice(found, _FOLLOWED_AT_ONCE)):
            yield from lines
            followed = set[str]()
            # Each round finds the calls that replaced those of the round before.
            while calls := {line["call_id"] for line in lines if line.get("call_id")} - followed:
                followed |= calls
                steps = stored_lines(log, whole._replace(call_id=frozenset(calls)), on_damage)
                lines = [line for line in steps if had_effect(line) and is_step(line)]
                yield from lines

    def end_of(start: Line) -> Line:
        later = Query(trace_id=start["trace_id"], tool=start["tool"], event="call")
        ends = stored_lines(log, later._replace(tenant_id=query.tenant_id, after=start["id"]))
        return next(ends, start)

    found = filter(had_effect, stored_lines(log, query, on_damage))
    return fold_calls(with_their_calls(found), query, end_of)


def can_be_read_back(path: Path) -> bool:
    """Reading a pipe would wait for ever, and take lines away from their real reader."""
    return own_descriptor(path) is None and (path.is_file() or not path.exists())


def _id_of(line: Line) -> str:
    return str(line["id"])


def _search_file(path: Path, query: Query, on_damage: OnDamage | None) -> Iterator[Line]:
    low, high = query.id_range()
    try:
        with path.open("rb") as file:
            for number, text in enumerate(file, 1):
                line = _line_from(text, number)
                if line is None:
                    if on_damage and text.strip():
                        on_damage(number)
                elif low < line["id"] < high and query.matches(line):
                    yield line
    except FileNotFoundError:
        return
    except OSError as error:
        raise UnavailableError(f"cannot read the audit log {path}: {error.strerror}") from error


def _line_from(text: bytes, number: int) -> Line | None:
    try:
        line = parse_json(text)
        if not isinstance(line.get("id"), str):  # lines of the first release have none
            line["id"] = f"{first_id_at(datetime.fromisoformat(line['time']))}{number:012x}"
        return line if is_event(line) else None
    except (JsonError, AttributeError, KeyError, TypeError, ValueError, OverflowError):
        return None
