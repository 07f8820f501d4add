"""The store: reading records, and changing them atomically.

Every change names the version of the record that it expects. That is all the locking there is.
"""

import functools
import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from . import budgets, conversations, links, liveness, outbox, records, search
from .budgets import Charge
from .database import Conflict, Database, Rows, Statement, Transaction, listed
from .links import Link
from .records import FINAL, WAITING, Record, State

_JSON = ("shown", "card", "decisions", "result", "details")
_JSON_AT = tuple(Record._fields.index(name) for name in _JSON)
_BATCH = 500

_COLUMNS = ", ".join(f"CAST({n} AS TEXT)" if n in _JSON else n for n in Record._fields)
# A result can be megabytes long, and no list needs it.
_LISTED_COLUMNS = _COLUMNS.replace("kept", "CASE WHEN kept IS NULL THEN NULL ELSE '' END")
_INSERT = f"""INSERT INTO toolcheck_calls ({", ".join(Record._fields)}, slot_holder)
    VALUES ({", ".join(f":{name}" for name in Record._fields)}, :id)
    ON CONFLICT DO NOTHING RETURNING 1"""
# The state counts too, because a worker of format 1 that is finishing its last call changes no
# version. The two are compared as one text so that the planner uses the index on `id` alone.
_AS_EXPECTED = "id = :id AND state || version = :was"

# These conditions are spelt as in the partial indexes, or SQLite would not use those.
_UNFINISHED = "state NOT IN ('done', 'rejected', 'expired', 'replaced')"
_WAITING = "state IN ('confirm', 'review')"
_QUEUES = {
    "confirm": "state = 'confirm' AND user_id",
    "review": "state = 'review' AND tool",
    "settle": "state IN ('running', 'unknown') AND tool",
    "own": "user_id",
}
_HAS_TERM = """EXISTS (SELECT 1 FROM toolcheck_call_terms AS other WHERE other.term = :term{}
    AND other.called_at = rarest.called_at AND other.call_id = rarest.call_id)"""
_BY_KEY = """SELECT id FROM toolcheck_calls WHERE key_digest = :key
    UNION ALL SELECT call_id FROM toolcheck_keys WHERE key_digest = :key"""
_DUPLICATES = f"""SELECT id, NULL, NULL FROM ({_BY_KEY}) AS keyed
    UNION ALL SELECT id, state, slot FROM toolcheck_calls
    WHERE sent_digest IN (:sent, :call) AND {_UNFINISHED}
    UNION ALL SELECT id, state, slot FROM toolcheck_calls
    WHERE call_digest IN (:sent, :call) AND {_UNFINISHED}
    AND call_digest <> COALESCE(sent_digest, '')"""
_NEXT_DUE = """SELECT MIN(due_at) FROM toolcheck_calls WHERE state = 'confirm'
    UNION ALL SELECT MIN(due_at) FROM toolcheck_calls WHERE state = 'review'
    UNION ALL SELECT MIN(due_at) FROM toolcheck_calls WHERE state = 'running'
    UNION ALL SELECT MIN(erase_at) FROM toolcheck_calls WHERE erase_at IS NOT NULL
    UNION ALL SELECT MIN(erase_at) FROM toolcheck_conversations"""
_LEADING_TO_A_RECORD = ("toolcheck_keys", "toolcheck_links")
_COUNT_WAITING = f"""SELECT COUNT(*) FROM toolcheck_calls
    WHERE tenant_id = :tenant AND user_id = :user AND due_at > :now AND {_WAITING}"""

Queue = Literal["confirm", "review", "settle", "own"]


class TooManyWaiting(Exception):
    """A change was not made, because its caller has as many calls waiting as it allows."""


class Change(NamedTuple):
    """One transaction. A record in the state NEW has no row, so it is added or deleted."""

    before: Record | None = None
    after: Record | None = None
    #: A new record that takes the place of `after`, and its keys.
    successor: Record | None = None
    #: Make the change only if the lease has ended. Renewing a lease changes no version.
    if_lease_ended: bool = False
    #: The digest of a further idempotency key, and the id of the record that it leads to.
    extra_key: tuple[str, str] | None = None
    #: A model's call, and the id of the record that answers it.
    link: tuple[Link, str] | None = None
    #: Free all of the record's further keys, or just this one.
    frees_keys: bool = False
    dropped_key: str | None = None
    #: The claim for which `charges` are taken, or whose charges are given back.
    claim: str = ""
    charges: Sequence[Charge] = ()
    gives_back: bool = False
    #: How many calls the record's caller may have waiting after the change.
    max_waiting: int | None = None


class Store:
    """Every method raises `UnavailableError` if the database fails, and works once it is back.

    Records are returned as they are stored: one that is overdue has not been expired yet.
    """

    def __init__(self, database: Database) -> None:
        self.database = database

    def get(self, record_id: str) -> Record | None:
        return next(iter(self._read("id = :id", {"id": record_id}, _COLUMNS)), None)

    def get_many(self, record_ids: Sequence[str]) -> list[Record]:
        """These records, oldest first."""
        found = []
        for batch in _batches(record_ids):
            ids = listed("id", batch)
            found += self._read(f"id IN ({ids.sql})", ids.values, _COLUMNS)
        return sorted(found, key=position)

    def by_key(self, key_digest: str) -> Record | None:
        found = self.database.query(_BY_KEY, {"key": key_digest})
        return self.get(found[0][0]) if found else None

    def duplicates(
        self, key_digest: str | None, sent_digest: str, call_digest: str
    ) -> tuple[str | None, Rows]:
        """The id of the record that holds a key, and the unfinished records with these arguments.

        Each of those is only its id, state and slot, since few of them need to be read.
        """
        values = {"key": key_digest, "sent": sent_digest, "call": call_digest}
        rows = self.database.query(_DUPLICATES, values)
        keyed = next((row[0] for row in rows if row[1] is None), None)
        return keyed, [row for row in rows if row[1] is not None]

    def queue(
        self,
        queue: Queue,
        tenant_id: str,
        names: Sequence[str],
        after: str | None,
        size: int,
        text: str = "",
    ) -> Iterator[Record]:
        """The records of these users or tools, past the one with the id `after`.

        A person's own calls come newest first, and all others oldest first. They are read `size`
        at a time. Of waiting calls, most that cannot match the search `text` are left out.
        """
        walk = functools.partial(self._walk, queue, tenant_id, names, after, size)
        is_indexed = text and queue in WAITING
        if is_indexed and (
            terms := search.terms_of(self.database, text, queue, tenant_id, names[0])
        ):
            return heapq.merge(walk(terms), walk([search.UNINDEXED]), key=position)
        return walk(())

    def overdue(self, limit: int) -> list[Record]:
        """Some of the records that nobody decided in time, or whose lease has ended."""
        where = "state IN ('confirm', 'review', 'running') AND due_at <= :now LIMIT :limit"
        return self._read(where, {"now": records.now(), "limit": limit})

    def erasable(self, limit: int) -> list[Record]:
        """Some of the records whose unmasked result has been kept long enough."""
        return self._read("erase_at <= :now LIMIT :limit", {"now": records.now(), "limit": limit})

    def next_due(self) -> float | None:
        """When the next record will be overdue or erasable. None if no record ever will."""
        times = (row[0] for row in self.database.query(_NEXT_DUE, {}))
        return min((time for time in times if time is not None), default=None)

    def apply(self, change: Change, also: Sequence[Statement] = ()) -> bool:
        """Make the change, and run `also` with it. False, and nothing done, if it lost a race."""
        try:
            self.database.transact(functools.partial(_apply, change, also))
        except Conflict:
            return False
        return True

    def update_all(self, changes: Iterable[Change]) -> None:
        """Update records in one transaction, and skip each one that has changed meanwhile."""
        # In one order, so that two processes which do this at once cannot deadlock.
        self.database.execute(sorted(map(_write, changes), key=lambda each: each.values["id"]))

    def renew(self, record_ids: Sequence[str]) -> None:
        """Extend the leases of handlers that are still at work."""
        until = records.now() + liveness.LEASE_SECONDS
        for batch in _batches(record_ids):
            ids = listed("id", batch)
            sql = f"""UPDATE toolcheck_calls SET alive_until = :until,
                due_at = CASE WHEN state = '{State.RUNNING}' THEN :until ELSE due_at END
                WHERE id IN ({ids.sql}) AND alive_until IS NOT NULL"""
            self.database.execute([Statement(sql, {**ids.values, "until": until})])

    def purge(self, before: float) -> int:
        """Delete the records that ended before this time, a batch at a time, and count them."""
        states = listed("state", FINAL)
        values = {**states.values, "before": before, "now": records.now()}
        sql = f"""DELETE FROM toolcheck_calls WHERE id IN (
            SELECT id FROM toolcheck_calls WHERE state IN ({states.sql}) AND due_at <= :before
            AND COALESCE(alive_until, 0) <= :now LIMIT {_BATCH}) RETURNING id"""

        def delete_batch(transaction: Transaction) -> int:
            ids = listed("id", (row[0] for row in transaction.query(sql, values)))
            for table in _LEADING_TO_A_RECORD if ids.values else ():
                transaction.execute(f"DELETE FROM {table} WHERE call_id IN ({ids.sql})", ids.values)
            return len(ids.values)

        self.database.transact(budgets.purge)
        self.database.execute([outbox.purging(), conversations.erasing(before)])
        return sum(iter(lambda: self.database.transact(delete_batch), 0))

    def _walk(
        self,
        queue: Queue,
        tenant_id: str,
        names: Sequence[str],
        after: str | None,
        size: int,
        terms: Sequence[int],
    ) -> Iterator[Record]:
        beyond, order = ("<", "DESC") if queue == "own" else (">", "ASC")
        wanted = listed("name", names)
        where = f"tenant_id = :tenant AND {_QUEUES[queue]} IN ({wanted.sql})"
        values = {**wanted.values, "tenant": tenant_id}
        tables, time, call = "toolcheck_calls", "created_at", "id"
        if terms:
            # To SQLite, CROSS JOIN says which table to start from.
            tables = "toolcheck_call_terms AS rarest CROSS JOIN toolcheck_calls"
            time, call = "called_at", "call_id"
            values |= {f"term{index}": term for index, term in enumerate(terms)}
            others = (_HAS_TERM.format(index) for index in range(1, len(terms)))
            where = " AND ".join(["term = :term0 AND id = call_id", *others, where])
        # The cursor's time is looked up, since a server may round the floats that it sends.
        cursor = "((SELECT created_at FROM toolcheck_calls WHERE id = :after), :after)"
        while True:
            past = f" AND ({time}, {call}) {beyond} {cursor}" if after else ""
            page = self._read(
                f"{where}{past} ORDER BY {time} {order}, {call} {order} LIMIT :size",
                {**values, "after": after, "size": size},
                tables=tables,
            )
            yield from page
            if len(page) < size:
                return
            after, size = page[-1].id, _BATCH

    def _read(
        self,
        where: str,
        values: Any,
        columns: str = _LISTED_COLUMNS,
        tables: str = "toolcheck_calls",
    ) -> list[Record]:
        sql = f"SELECT {columns} FROM {tables} WHERE {where}"
        return list(map(_record, self.database.query(sql, values)))


def position(record: Record) -> tuple[float, str]:
    """Sorts records from the oldest to the newest."""
    return record.created_at, record.id


def _apply(change: Change, also: Sequence[Statement], transaction: Transaction) -> None:
    before, after, successor = change.before, change.after, change.successor
    more = (
        also,
        successor,
        change.extra_key,
        change.link,
        change.frees_keys,
        change.dropped_key,
        change.charges,
        change.gives_back,
        change.max_waiting,
        any(record and record.state in WAITING for record in (before, after)),
    )
    if after and not transaction.query(*_write(change), alone=not any(more)):
        if transaction.is_retry and _has_version(transaction, after):
            return  # the earlier try was committed, and only its reply was lost
        raise Conflict
    if after and change.max_waiting:
        caller = {"tenant": after.tenant_id, "user": after.user_id, "now": records.now()}
        if transaction.query(_COUNT_WAITING, caller)[0][0] > change.max_waiting:
            raise TooManyWaiting
    if before and successor:
        if not transaction.query(_INSERT, _row(successor)):
            raise Conflict
        for table in _LEADING_TO_A_RECORD:
            sql = f"UPDATE {table} SET call_id = :new WHERE call_id = :old"
            transaction.execute(sql, {"new": successor.id, "old": before.id})
    if after and after.state == State.NEW:
        transaction.execute("DELETE FROM toolcheck_links WHERE call_id = :id", {"id": after.id})
    if change.link:
        transaction.execute(*links.adding(*change.link))
    search.reindex(transaction, before, after, successor)
    if before and change.frees_keys:
        transaction.execute("DELETE FROM toolcheck_keys WHERE call_id = :id", {"id": before.id})
    if change.dropped_key:
        sql = "DELETE FROM toolcheck_keys WHERE key_digest = :key"
        transaction.execute(sql, {"key": change.dropped_key})
    if change.extra_key:
        transaction.execute(
            "INSERT INTO toolcheck_keys VALUES (:key, :id) ON CONFLICT DO NOTHING",
            dict(zip(("key", "id"), change.extra_key, strict=True)),
        )
    if change.gives_back:
        budgets.give_back(transaction, change.claim)
    budgets.take(transaction, change.claim, change.charges)
    for statement in also:
        transaction.execute(*statement)


def _write(change: Change) -> Statement:
    before, after = change.before, change.after
    assert before is not None and after is not None
    if before.state == State.NEW:
        return Statement(_INSERT, _row(after))
    values: dict[str, Any] = {"id": before.id, "was": before.state + before.version}
    where = _AS_EXPECTED
    if change.if_lease_ended:
        values["now"], where = records.now(), f"{where} AND due_at <= :now"
    if after.state == State.NEW:
        return Statement(f"DELETE FROM toolcheck_calls WHERE {where} RETURNING 1", values)
    changed = {
        name: _stored(name, new)
        for name, old, new in zip(Record._fields, before, after, strict=True)
        if old is not new
    }
    assignments = ", ".join(f"{name} = :{name}" for name in changed)
    sql = f"UPDATE toolcheck_calls SET {assignments} WHERE {where} RETURNING 1"
    return Statement(sql, changed | values)


def _has_version(transaction: Transaction, record: Record) -> bool:
    sql = "SELECT 1 FROM toolcheck_calls WHERE id = :id AND version = :version"
    return bool(transaction.query(sql, {"id": record.id, "version": record.version}))


def _row(record: Record) -> dict[str, Any]:
    return {name: _stored(name, value) for name, value in zip(Record._fields, record, strict=True)}


def _stored(name: str, value: Any) -> Any:
    return json.dumps(value) if name in _JSON and value is not None else value


def _record(row: Sequence[Any]) -> Record:
    values = list(row)
    for index in _JSON_AT:
        values[index] = values[index] and json.loads(values[index])
    return Record._make(values)


def _batches(values: Sequence[str]) -> Iterator[Sequence[str]]:
    return (values[start : start + _BATCH] for start in range(0, len(values), _BATCH))
