"""What happens to records while nobody calls: leases, expiry, crashes, erasure, failed writes."""

import contextlib
import math
from time import monotonic
from typing import TYPE_CHECKING

from ..._base.threads import NoThread, Ticker, reset_after_fork
from ..._base.values.results import UnavailableError
from ..._store import conversations, liveness, records
from ..._store.records import WAITING, Record, State
from ..._store.store import Change
from ..events import record_line
from . import states
from .retries import RetryQueue
from .views import status

if TYPE_CHECKING:
    from .journal import Journal

_TICK_SECONDS = 1.0
_RENEW_SECONDS = 5.0
# How often a process that is in use looks for what other processes have left to do.
_SWEEP_SECONDS = 5.0
# How many records one sweep handles: few if a call waits for it, and more in the background.
_SMALL_SWEEP, _LARGE_SWEEP = 20, 500

# A ticker holds its object weakly. What waits to be written must outlast a Toolbox that is dropped.
_with_unwritten: set["Recovery"] = set()


class Recovery:
    """Its thread runs while there is anything left to wait for, until `stop_sweeping`."""

    def __init__(self, journal: "Journal") -> None:
        self._journal = journal
        self._ticker = Ticker("recovery", self._tick, _TICK_SECONDS)
        self.retries = RetryQueue(self.wake)
        self._always_sweeps = False
        reset_after_fork(self)

    def reset(self) -> None:
        self._running: dict[str, str] = {}  # the record of each claim whose handler is at work here
        self._renewed_at, self._swept_at = monotonic(), -math.inf
        self._next_due = math.inf

    def keep_alive(self, claimed: Record) -> None:
        """Renew this record's lease until `let_go`."""
        self._running[claimed.claim or ""] = claimed.id
        self.wake()

    def let_go(self, claimed: Record) -> None:
        self._running.pop(claimed.claim or "", None)

    def as_of_now(self, record: Record) -> Record:
        """The record as time has left it, such as expired if it is overdue. Nothing is written."""
        change = self._overdue(record)
        return change.after if change and change.after else record

    def update(self, record: Record) -> Record | None:
        """Write what `as_of_now` says, and whatever still waits to be written for the record."""
        store, current = self._journal.store, record
        found = store.get(record.id) if self.retries.run_queued(record.id) else record
        # A lost race is settled by reading again, and soon: the other side has moved it on.
        for _ in range(3):
            if found is None or (change := self._overdue(found)) is None:
                return found
            assert change.after is not None
            current, line = change.after, None
            if current.state != found.state:
                at = current.due_at if current.state == State.EXPIRED else None
                line = record_line(
                    current, status(current, self._journal.options.language), "expire", at
                )
            if self._journal.commit(change, line):
                return current
            found = store.get(record.id)
        return found

    def update_or_read(self, record: Record) -> Record | None:
        """`update`, for a reader. If the store takes no writes, the record still reads rightly."""
        try:
            return self.update(record)
        except UnavailableError:
            return self.as_of_now(record)

    def schedule_sweep(self, record: Record) -> None:
        """Sweep when this record, which has just been written, is due."""
        due_at = record.due_at if record.state in WAITING else record.erase_at
        if due_at is not None and due_at < self._next_due:
            self._next_due = due_at
            self.wake()

    def sweep_if_due(self) -> None:
        """Now and then, sweep a few records that other processes left. It never raises."""
        if monotonic() - self._swept_at >= _SWEEP_SECONDS:
            self._sweep(_SMALL_SWEEP)

    def sweep_all(self) -> None:
        """Bring every record up to date, but for those that this process itself still runs."""
        while self._sweep_once(_LARGE_SWEEP):
            pass

    def sweep_always(self) -> None:
        """Sweep even while no call comes, for a host that wants to hear of each expiry."""
        self._always_sweeps = True
        self.wake()

    def stop_sweeping(self) -> None:
        """Stop sweeping, which would open the store again after it was closed."""
        self._always_sweeps, self._next_due = False, math.inf

    def wake(self) -> None:
        if self._has_unwritten():
            _with_unwritten.add(self)
        with contextlib.suppress(NoThread):  # each later call tries again
            self._ticker.start()

    def _overdue(self, record: Record) -> Change | None:
        return states.overdue(record, record.claim in self._running or liveness.is_alive(record))

    def _sweep(self, size: int) -> None:
        store, self._swept_at, self._next_due = self._journal.store, monotonic(), math.inf
        try:
            due_at = store.next_due()
            if due_at is not None and due_at <= records.now():
                self._sweep_once(size)
                due_at = store.next_due()
        except UnavailableError:
            due_at = records.now() + _SWEEP_SECONDS
        if due_at is not None:
            self._next_due = min(self._next_due, due_at)
            self.wake()

    def _sweep_once(self, size: int) -> bool:
        """Whether it changed anything."""
        store = self._journal.store
        moved = [record for record in store.overdue(size) if self.update(record) != record]
        if erasable := store.erasable(size):
            store.update_all(map(states.erase, erasable))
        store.database.execute([conversations.erasing()])
        return bool(moved or erasable)

    def _tick(self) -> bool:
        journal = self._journal
        self.retries.run_all()
        if self._running and monotonic() - self._renewed_at >= _RENEW_SECONDS:
            with contextlib.suppress(UnavailableError):
                journal.store.renew(list(self._running.values()))
                self._renewed_at = monotonic()
        if self._next_due <= records.now():
            self._sweep(_LARGE_SWEEP)
        elif self._always_sweeps:
            self.sweep_if_due()
        for outlet in journal.outlets:
            with contextlib.suppress(UnavailableError):
                outlet.catch_up()
        _with_unwritten.discard(self)
        if self._has_unwritten():
            _with_unwritten.add(self)
        is_waiting = self._always_sweeps or self._next_due < math.inf
        return bool(self._running) or self in _with_unwritten or is_waiting

    def _has_unwritten(self) -> bool:
        return bool(self.retries) or any(outlet.backlog for outlet in self._journal.outlets)
