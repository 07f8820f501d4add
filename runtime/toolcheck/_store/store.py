"""The store: every change to a record is one atomic statement, conditional on its state."""

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from .._extras import MissingExtraError
from .._values.results import UnavailableError
from . import liveness, records
from .database import calls, open_database
from .records import FINAL, WAITING, Record, State

_SWEEP_SECONDS = 5.0

_c = calls.c
_COLUMNS = tuple(field.name for field in fields(Record))
_SELECT = sql.select(*(_c[name] for name in _COLUMNS))


def _state_in(*states: State) -> sql.ColumnElement[bool]:
    return sql.or_(*(_c.state == sql.literal_column(f"'{state}'") for state in states))


# Built once, since building a statement costs as much as running it.
_INSERT = calls.insert()
_BY_ID = _SELECT.where(_c.id == sql.bindparam("id"))
_BY_KEY = _SELECT.where(_c.key_digest == sql.bindparam("key"))
_UNFINISHED = _SELECT.where(_state_in(State.RUNNING, State.UNKNOWN))
_UNFINISHED_TWINS = _UNFINISHED.where(_c.call_digest == sql.bindparam("call"))
_THIS = _c.id == sql.bindparam("this")
_MOVE = calls.update().where(_THIS, _c.state == sql.bindparam("was"))
_FINISH = calls.update().where(
    _THIS, _state_in(State.RUNNING, State.UNKNOWN, State.NOT_DONE, State.DONE)
)
_EXPIRE = (
    calls.update()
    .where(_state_in(*WAITING), _c.due_at <= sql.bindparam("now"))
    .values(state=State.EXPIRED.value, secret=sql.null())
)


class Store:
    """Every method raises `UnavailableError` if the database fails, and works once it is back."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._engine: sql.Engine | None = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        self._keeper = liveness.Keeper(self._renew)
        self._swept_at = 0.0
        if self._engine:
            # After a fork, the connections are the parent's.
            self._engine.dispose(close=False)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        if self._process_id != os.getpid():
            self._start_afresh()
        try:
            with self._lock:
                engine = self._engine = self._engine or open_database(self._url)
            with engine.begin() as connection:
                yield connection
        except IntegrityError:
            raise
        except (SQLAlchemyError, OSError, MissingExtraError) as error:
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise UnavailableError(f"cannot use the store: {cause}") from error

    def close(self) -> None:
        with contextlib.suppress(UnavailableError):
            self._keeper.retry_saves()
        if self._engine:
            self._engine.dispose()

    def get(self, record_id: str) -> Record | None:
        return next(iter(self._read(_BY_ID, {"id": record_id})), None)

    def by_key(self, key_digest: str) -> Record | None:
        return next(iter(self._read(_BY_KEY, {"key": key_digest})), None)

    def unknown_twin(self, call_digest: str) -> Record | None:
        """An identical call by the same caller whose outcome nobody knows."""
        twins = self._read(_UNFINISHED_TWINS, {"call": call_digest})
        return next((twin for twin in twins if twin.state == State.UNKNOWN), None)

    def waiting(self, tenant_id: str, user_id: str) -> list[Record]:
        """The user's calls to confirm, and the tenant's calls to review, oldest first."""
        self.sweep()
        own = sql.and_(_state_in(State.CONFIRM), _c.user_id == user_id)
        query = _SELECT.where(_c.tenant_id == tenant_id, own | _state_in(State.REVIEW))
        return [r for r in self._read(query.order_by(_c.created_at), {}) if r.state in WAITING]

    def unknown(self, tenant_id: str) -> list[Record]:
        query = _UNFINISHED.where(_c.tenant_id == tenant_id).order_by(_c.created_at)
        return [record for record in self._read(query, {}) if record.state == State.UNKNOWN]

    def add(self, record: Record, replacing: Record | None = None) -> bool:
        """False if the idempotency key is taken, or `replacing` was decided in the meantime."""
        if abs(records.now() - self._swept_at) > _SWEEP_SECONDS:
            self.sweep()
        try:
            with self._connection() as connection:
                if replacing:
                    gone = {"secret": None, "key_digest": None, "replaced_by": record.id}
                    after = replace(replacing, state=State.REPLACED, due_at=records.now(), **gone)  # type: ignore[arg-type]
                    if not connection.execute(_MOVE, _changes(replacing, after)).rowcount:
                        return False
                connection.execute(_INSERT, {name: _stored(record, name) for name in _COLUMNS})
        except IntegrityError:
            return False
        self._follow(record)
        return True

    def move(self, before: Record, after: Record) -> bool:
        """The atomic claim: False if the record is no longer in the state of `before`."""
        with self._connection() as connection:
            moved = bool(connection.execute(_MOVE, _changes(before, after)).rowcount)
        if moved:
            self._follow(after)
        return moved

    def finish(self, record_id: str, state: State, result: Any, free_key: bool) -> None:
        """Save how a run ended. If the store is down, keep trying while the process lives."""
        values = {
            "this": record_id,
            "state": state.value,
            "result": result,
            "due_at": records.now(),
        }
        if state == State.UNKNOWN:
            # Giving up on a run must not overwrite its late result.
            self._keep_trying(record_id, _MOVE, {**values, "was": State.RUNNING.value})
        else:
            self._keep_trying(
                record_id, _FINISH, values | ({"key_digest": None} if free_key else {})
            )

    def take_back(self, claimed: Record, before: Record | None) -> None:
        """Undo a change on which nothing has acted. Without `before`, the record was new."""
        if before:
            self._keep_trying(claimed.id, _MOVE, _changes(claimed, before))
        else:
            self._keep_trying(claimed.id, calls.delete().where(_THIS), {"this": claimed.id})

    def sweep(self) -> None:
        """Expire what is overdue, which erases its sensitive values."""
        self._swept_at = records.now()
        with self._connection() as connection:
            connection.execute(_EXPIRE, {"now": self._swept_at})

    def purge(self, before: float) -> int:
        self.sweep()
        with self._connection() as connection:
            old = calls.delete().where(_state_in(*FINAL), _c.due_at <= before)
            return connection.execute(old).rowcount

    def _keep_trying(
        self, record_id: str, statement: sql.Executable, values: dict[str, Any]
    ) -> None:
        save = functools.partial(self._execute, statement, values)
        try:
            save()
        except UnavailableError as error:
            logging.getLogger("toolcheck").error("call %s is not saved yet: %s", record_id, error)
            self._keeper.hold(record_id, retry=save)
        else:
            self._keeper.release(record_id)

    def _execute(self, statement: sql.Executable, values: dict[str, Any]) -> int:
        with self._connection() as connection:
            return connection.execute(statement, values).rowcount

    def _follow(self, record: Record) -> None:
        if record.state == State.RUNNING:
            self._keeper.hold(record.id)

    def _renew(self, record_ids: Sequence[str]) -> None:
        running = calls.update().where(_c.id.in_(record_ids), _state_in(State.RUNNING))
        self._execute(running, {"due_at": records.now() + liveness.LEASE_SECONDS})

    def _read(self, query: sql.Executable, values: dict[str, Any]) -> list[Record]:
        """Records in their true state: overdue ones expired, abandoned ones unknown."""
        self._keeper.retry_saves()
        with self._connection() as connection:
            found = [Record(*row) for row in connection.execute(query, values)]
        return [current for record in found if (current := self._current(record))]

    def _current(self, record: Record) -> Record | None:
        overdue = record.due_at <= records.now()
        if record.state in WAITING and overdue:
            self.sweep()
        elif record.state == State.RUNNING and (overdue or liveness.is_dead(record.runner)):
            # Unless the lease was renewed since it was read.
            abandoned = _MOVE.where(_c.due_at == record.due_at)
            self._execute(abandoned, _changes(record, replace(record, state=State.UNKNOWN)))
        else:
            return record
        return self.get(record.id)


def _stored(record: Record, name: str) -> Any:
    return str(record.state) if name == "state" else getattr(record, name)


def _changes(before: Record, after: Record) -> dict[str, Any]:
    changed = [name for name in _COLUMNS if getattr(before, name) is not getattr(after, name)]
    return {"this": before.id, "was": str(before.state)} | {n: _stored(after, n) for n in changed}
