"""Folding events into calls. The audit page and `toolcheck audit --stats` both count these.

A search touches a call if it finds one of the call's events that had an effect. The call then
counts once, under its last code, even if that came outside the search. A retry is no call of its
own, and a call that was replaced counts together with the one that replaced it.
"""

import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from .event import Line
from .query import Query
from .records import had_effect, text_of
from .scratch import as_key, scratch_database

_STEPS = "CREATE TABLE steps (call, time, id, replaces, is_found, line)"
_IN_ORDER = "CREATE UNIQUE INDEX in_order ON steps (call, time, id)"
_BY_REPLACED = "CREATE INDEX by_replaced ON steps (replaces) WHERE replaces IS NOT NULL"
_ADD_STEP = "INSERT OR IGNORE INTO steps VALUES (?, ?, ?, ?, ?, ?)"
_STEPS_OF_TOUCHED_CALLS = """
    WITH RECURSIVE touched (call) AS (
        SELECT call FROM steps WHERE is_found
        UNION SELECT steps.call FROM touched JOIN steps ON steps.replaces = touched.call
    )
    SELECT call, line FROM steps WHERE call IN touched
    AND NOT EXISTS (SELECT 1 FROM steps AS later WHERE later.replaces = steps.call)
    ORDER BY call, time, id"""


class Ending(NamedTuple):
    """One call: its last code, and the event that gave it that code."""

    code: str
    line: Line
    #: What a candidate contract would have done, which only a call's first event tells.
    candidate: Any = None


def fold_calls(
    lines: Iterable[Line], query: Query, end_of: Callable[[Line], Line] = lambda start: start
) -> Iterator[Ending]:
    """Each call that the query touches.

    `lines` must hold all the events of each such call that has an id, in any order, and may
    repeat them. For a start without an id that no line ends, `end_of` can look further.
    """
    is_wanted = query.line_test()
    # A call that is not stored has no id, so its start and its end are paired by trace and tool.
    starts: dict[tuple[str, str], list[Line]] = {}
    with scratch_database() as database:
        for statement in (_STEPS, _IN_ORDER, _BY_REPLACED):
            database.execute(statement)
        for number, line in enumerate(_with_replaces(filter(had_effect, lines))):
            if line["result"] == "IN_PROGRESS":  # the first release did not mark these as retries
                continue
            if is_step(line):
                keys = (line["call_id"], line["time"], line.get("id") or f"{number:020}")
                replaced = as_key(line["replaces"]) if line.get("replaces") else None
                step = (*map(as_key, keys), replaced, is_wanted(line), pickle.dumps(line))
                database.execute(_ADD_STEP, step)
            elif line.get("event") == "start":
                starts.setdefault(_trace(line), []).append(line)
            elif line.get("event", "call") == "call":
                running = starts.pop(_trace(line), [])
                has_wanted_start = bool(running) and is_wanted(running.pop())
                if running:
                    starts[_trace(line)] = running
                if has_wanted_start or is_wanted(line):
                    yield _ending([line])
        for _, steps in itertools.groupby(database.execute(_STEPS_OF_TOUCHED_CALLS), itemgetter(0)):
            yield _ending(pickle.loads(line) for _, line in steps)
    for start in filter(is_wanted, itertools.chain(*starts.values())):
        yield _ending([end_of(start)])


def is_step(line: Line) -> bool:
    """Whether a line belongs to a stored call. One that misuses a call's key only names it."""
    return bool(line.get("call_id")) and line["result"] != "IDEMPOTENCY_CONFLICT"


def _ending(steps: Iterable[Line]) -> Ending:
    last = Ending("", {})
    for step in steps:
        code, before = step["result"], last.line.get("event")
        if before == "expire" and last.code == "CONFIRMATION_EXPIRED":
            break  # it is dated at its deadline, which a very short wait puts before other steps
        if before == "settle" and step.get("event") == "late":
            # A settlement stands, unless the handler's own result goes against it.
            if code == "OUTCOME_UNKNOWN" or (code == "OK") == (last.code == "OK"):
                continue
            code = "OUTCOME_UNKNOWN"
        last = Ending(code, step, step.get("candidate", last.candidate))
    return last


def _with_replaces(lines: Iterable[Line]) -> Iterator[Line]:
    """The first release asked again under a new id, and only the trace tells for which call."""
    waiting: dict[tuple[str, str], str] = {}
    for line in lines:
        if line["result"] == "NEED_CONFIRM" and "contract_digest" not in line:
            earlier = waiting.get(_trace(line))
            if line.get("event") == "confirm" and earlier != line.get("call_id"):
                line.setdefault("replaces", earlier)
            waiting[_trace(line)] = text_of(line, "call_id")
        yield line


def _trace(line: Line) -> tuple[str, str]:
    return text_of(line, "trace_id"), text_of(line, "tool")
