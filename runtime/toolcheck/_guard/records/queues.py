"""The lists that people work from, and single calls by their id or key. All of it blocks."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..._base.text.search import mentions
from ..._base.values.context import Context
from ..._base.values.results import CallRecord, Pending
from ..._store.records import Record, State
from ..._store.search import searched_values
from ..._store.store import Queue, position
from ..checks.identity import scoped_digest
from ..setup import Setup
from . import cards, states
from .access import (
    is_call_id,
    latest,
    load,
    may_decide,
    may_follow,
    may_see,
    may_settle,
    tools_under,
)
from .views import as_call_record, as_pending, logged_answer

_BATCH = 500


class Page(NamedTuple):
    """Which part of a list is wanted. `after` is the id of the last call of the page before."""

    limit: int | None = None
    after: str | None = None
    tool: str | None = None
    search: str | None = None


def pending_for(setup: Setup, person: Context, page: Page) -> list[Pending]:
    own = _queue(setup, person, page, "confirm", [person.user_id or ""])
    others = _queue(setup, person, page, "review", tools_under(person, "approve"))
    both = heapq.merge(own, others, key=position)
    found = _page(setup, both, page, lambda record: may_decide(record, person))
    return [as_pending(cards.refreshed(record, setup.journal)) for record in found]


def unsettled_for(setup: Setup, person: Context, page: Page) -> list[Pending]:
    found = _queue(setup, person, page, "settle", tools_under(person, "settle"))
    return list(map(as_pending, _page(setup, found, page, lambda r: r.state == State.UNKNOWN)))


def calls_of(setup: Setup, person: Context, page: Page) -> list[CallRecord]:
    found = _queue(setup, person, page, "own", [person.user_id or ""])
    return [_as_seen_by(setup, r, person) for r in _page(setup, found, page, lambda _: True)]


def lookup(setup: Setup, call_id: object, person: Context) -> CallRecord | None:
    record = load(setup.journal, call_id) if "user_id" in person._supplied else None
    # A person who settles sees only the calls that have started.
    if record and (may_follow(record, person) or (record.runner and may_settle(record, person))):
        return _as_seen_by(setup, record, person)
    return None


def lookup_key(setup: Setup, tool: str, key: str, caller: Context) -> CallRecord | None:
    record = _under_key(setup, tool, key, caller)
    return record and _as_seen_by(setup, record, caller)


def release_key(setup: Setup, tool: str, key: str, caller: Context) -> bool:
    """Only one of several who try at once is told True."""
    freed = scoped_digest(caller, tool, key)
    # The record may change meanwhile because another of its keys is released.
    while record := _under_key(setup, tool, key, caller):
        change = states.release_key(record, freed)
        if change is None:
            break
        if setup.journal.store.apply(change):
            return True
    return False


def _under_key(setup: Setup, tool: str, key: str, caller: Context) -> Record | None:
    if "user_id" not in caller._supplied:
        return None
    journal = setup.journal
    stored = journal.store.by_key(scoped_digest(caller, tool, key))
    record = stored and journal.recovery.update_or_read(stored)
    return record and latest(journal, record)


def _as_seen_by(setup: Setup, record: Record, person: Context) -> CallRecord:
    may_act = (
        may_settle(record, person) if record.state == State.UNKNOWN else may_see(record, person)
    )
    record = cards.refreshed(record, setup.journal)
    return as_call_record(record, logged_answer(record, setup), with_pending=may_act)


def _queue(
    setup: Setup, person: Context, page: Page, queue: Queue, names: list[str]
) -> Iterator[Record]:
    if page.limit is not None and (type(page.limit) is not int or page.limit < 0):
        raise ValueError("limit must be a whole number, and not negative")
    if page.tool is not None and queue in ("review", "settle"):
        names = [name for name in names if name == page.tool]
    if "user_id" not in person._supplied or (page.after and not is_call_id(page.after)):
        return iter(())
    store = setup.journal.store
    setup.journal.recovery.sweep_if_due()
    size = min(page.limit or _BATCH, _BATCH)
    if not names:
        return iter(())
    return store.queue(queue, person.tenant_id or "", names, page.after, size, page.search or "")


def _page(
    setup: Setup, found: Iterable[Record], page: Page, belongs: Callable[[Record], bool]
) -> Iterator[Record]:
    wanted = (record for record in found if _is_wanted(record, page))
    current = filter(None, map(setup.journal.recovery.update_or_read, wanted))
    return itertools.islice(filter(belongs, current), page.limit)


def _is_wanted(record: Record, page: Page) -> bool:
    if page.tool is not None and record.tool != page.tool:
        return False
    return not (page.search or "").strip() or mentions(searched_values(record), page.search or "")
