"""Keeping the store true while nobody calls: leases, expiry, crashes, and writes that failed."""

import contextlib
import logging
import threading
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING

from ..._base.threads import NoThread, Ticker, reset_after_fork
from ..._base.values.results import UnavailableError
from ..._store import liveness, records
from ..._store.records import WAITING, Record, State
from ..._store.store import Change
from ..lines import record_line
from .views import answer

if TYPE_CHECKING:
    from .journal import Journal

log = logging.getLogger("toolcheck")

_TICK_SECONDS = 1.0
_RENEW_SECONDS = 5.0
_SWEEP_SECONDS = 5.0
_SWEEP_SIZE = 20

# A ticker holds its object weakly. What waits to be written must outlast a Toolbox that is dropped.
_kept: set["Upkeep"] = set()


class Upkeep:
    def __init__(self, journal: "Journal") -> None:
        self._journal = journal
        self._ticker = Ticker("upkeep", self._tick, _TICK_SECONDS)
        self._always_sweeps = self._is_behind = False
        reset_after_fork(self)

    def reset(self) -> None:
        self._running: dict[str, str] = {}  # the record of each claim whose handler is at work
        self._owed: dict[str, Callable[[], object]] = {}  # by record
        self._paying = threading.RLock()
        self._renewed_at, self._swept_at = monotonic(), monotonic() - _SWEEP_SECONDS

    def hold(self, claimed: Record) -> None:
        """Keep renewing this record's lease."""
        self._running[claimed.claim or ""] = claimed.id
        self.wake()

    def release(self, claimed: Record) -> None:
        self._running.pop(claimed.claim or "", None)

    def now_or_later(self, record_id: str, write: Callable[[], object]) -> bool:
        """Make a write that must not be lost, until the store takes it. False if it must wait."""
        try:
            self.catch_up_on(record_id)
            write()
        except BaseException as error:  # also what a signal raises, such as a task's time limit
            cause = error if isinstance(error, UnavailableError) else type(error).__name__
            log.error("a change to call %s waits for the store: %s", record_id, cause)
            earlier = self._owed.get(record_id)
            self._owed[record_id] = (lambda: (earlier(), write())) if earlier else write
            self.wake()
            if not isinstance(error, Exception):
                raise
            return False
        return True

    def catch_up_on(self, record_id: str) -> bool:
        """Make the write that this record still waits for. False if there is none."""
        if record_id not in self._owed:
            return False
        with self._paying:
            if write := self._owed.get(record_id):
                write()
                if self._owed.get(record_id) is write:
                    del self._owed[record_id]
        return True

    def catch_up(self) -> None:
        """Try every write that waits. One that fails holds up no other."""
        for record_id in list(self._owed):
            with contextlib.suppress(Exception):
                self.catch_up_on(record_id)

    def current(self, record: Record | None) -> Record | None:
        """The record as it is by now: expired if it is overdue, unknown if its process died."""
        store = self._journal.store
        if record and self.catch_up_on(record.id):
            record = store.get(record.id)
        # A lost race is settled by reading again, but never for long: the other side moved it on.
        for _ in range(3):
            due = record and self._due_change(record)
            if not (record and due):
                break
            change, event = due
            assert change.after is not None
            language = self._journal.options.language
            line = event and record_line(change.after, answer(change.after, language), event)
            if self._journal.commit(change, line or None):
                return change.after
            record = store.get(record.id)
        return record

    def sweep_if_due(self) -> None:
        """Move on a few overdue records that nobody has looked at, so their secrets are erased."""
        if monotonic() - self._swept_at < _SWEEP_SECONDS:
            return
        self._swept_at = monotonic()
        overdue = self._journal.store.overdue(_SWEEP_SIZE)
        for record in overdue:
            self.current(record)
        self._is_behind = len(overdue) == _SWEEP_SIZE
        if self._is_behind:
            self.wake()

    def sweep_all(self) -> None:
        """Move on every overdue record, but for those that this process itself still runs."""
        while any([self.current(r) != r for r in self._journal.store.overdue(10 * _SWEEP_SIZE)]):  # noqa: C419 - each must be moved
            pass

    def keep_sweeping(self) -> None:
        """Sweep even while no call comes, for a host that wants to hear of each expiry."""
        self._always_sweeps = True
        self.wake()

    def rest(self) -> None:
        """Stop sweeping, which would open the store again after it was closed."""
        self._always_sweeps = self._is_behind = False

    def wake(self) -> None:
        if self._is_in_debt():
            _kept.add(self)
        with contextlib.suppress(NoThread):  # each later call tries again
            self._ticker.start()

    def _due_change(self, record: Record) -> tuple[Change, str | None] | None:
        if record.state in WAITING and record.due_at <= records.now():
            return Change(record, record.ended(State.EXPIRED)), "expire"
        if record.claim in self._running or liveness.is_alive(record):
            return None
        if record.state == State.RUNNING:
            crashed = record.unknown("crash", alive_until=None)
            # Its lease may have been renewed since it was read, which changes no version.
            return Change(
                record, crashed, if_lease_ended=not liveness.is_dead(record.runner)
            ), "expire"
        if record.state == State.NOT_DONE and record.alive_until is not None:
            return released(record), None
        return None

    def _tick(self) -> bool:
        journal = self._journal
        self.catch_up()
        with contextlib.suppress(UnavailableError):
            if self._running and monotonic() - self._renewed_at >= _RENEW_SECONDS:
                journal.store.renew(list(self._running.values()))
                self._renewed_at = monotonic()
            if journal.has_store and (self._always_sweeps or self._is_behind):
                self.sweep_if_due()
        for outlet in journal.outlets:
            with contextlib.suppress(UnavailableError):
                outlet.catch_up()
        _kept.discard(self)
        if self._is_in_debt():
            _kept.add(self)
        return bool(self._running or self in _kept or self._always_sweeps or self._is_behind)

    def _is_in_debt(self) -> bool:
        return bool(self._owed) or any(outlet.backlog for outlet in self._journal.outlets)


def released(record: Record) -> Change:
    """Frees the key and the budget of a call that was not done, once its handler has stopped."""
    after = record.changed(key_digest=None, alive_until=None)
    charged = record.details.get("charged", record.claim)
    return Change(record, after, frees_keys=True, claim=charged or "", gives_back=True)
