"""The store and the audit log, written together so that each change has its event."""

import operator
import weakref
from collections.abc import Callable

from ..._audit import table
from ..._audit.delivery import Delivery
from ..._audit.event import Line, encoded
from ..._audit.listeners import Listener
from ..._audit.trail import Outlet, destination_for, write_or_keep
from ..._base.values.results import UnavailableError
from ..._store import outbox, records
from ..._store.database import Database, Statement
from ..._store.location import database_at
from ..._store.store import Change, Store
from ..options import Options, as_list
from .notices import notices_of
from .recovery import Recovery

_PARTS = ("store", "audit", "on_event", "notify")
_DRAIN_SECONDS = 5.0
_backlog_of = operator.attrgetter("backlog")

_all: "weakref.WeakSet[Journal]" = weakref.WeakSet()


def journal_for(options: Options, parent: "Journal | None") -> "Journal":
    """The journal of a copy is its parent's, unless an option sets it apart."""
    is_same = parent and all(_is_same(options, parent.options, name) for name in _PARTS)
    if parent and is_same and options.language == parent.options.language:
        return parent
    return Journal(options, parent)


def _is_same(options: Options, others: Options, name: str) -> bool:
    return bool(getattr(options, name) == getattr(others, name))


class Journal:
    """Whatever reads or writes blocks, and raises `UnavailableError` unless it says otherwise."""

    def __init__(self, options: Options, parent: "Journal | None" = None) -> None:
        self.options = options
        self._own: list[Callable[[], None]] = []  # closes what was not borrowed from the parent
        same = {name for name in _PARTS if parent and _is_same(options, parent.options, name)}
        self.database: Database | None = None
        if parent and "store" in same:
            self.database = parent.database
        elif options.store is not None:
            self.database = database_at(options.store)
            self._own.append(self.database.close)
        self._store = Store(self.database) if self.database else None
        self.outlets: list[Outlet] = parent.outlets if parent and "audit" in same else self._open()
        self.listeners: list[Listener] = (
            parent.listeners
            if parent and "on_event" in same
            else list(map(Listener, as_list(options.on_event)))
        )
        self.has_store = self.database is not None
        self.wants_lines = bool(self.outlets or self.listeners)
        self.may_block = any(outlet.destination.may_block for outlet in self.outlets)
        self._in_store = [outlet for outlet in self.outlets if self._is_in_store(outlet)]
        self._beside_store = [outlet for outlet in self.outlets if outlet not in self._in_store]
        self._was_ready = False
        self.recovery = Recovery(self)
        self._delivery: Delivery | None = None
        if options.notify and self.database:
            self._delivery = Delivery(self.database, options.notify)
            self._delivery.start()
            self.recovery.sweep_always()
        _all.add(self)

    @property
    def store(self) -> Store:
        if self._store is None:
            raise UnavailableError("this Toolbox has no store")
        return self._store

    def ready(self) -> None:
        """Raises if the audit log is known to be failing. Nothing may start while it is."""
        for outlet in self.outlets:
            outlet.catch_up()
            outlet.destination.ready()
        self._was_ready = True

    @property
    def seems_ready(self) -> bool:
        """The log is not known to be failing. That is enough for a read, and costs nothing."""
        return self._was_ready and not any(map(_backlog_of, self.outlets))

    def log(self, line: Line | None) -> bool:
        """Write a line about what has happened, now or later. False if later. It never raises."""
        return line is None or self._publish(self.outlets, encoded(line))

    def commit(
        self, change: Change, line: Line | None, after_commit: Callable[[], object] = lambda: None
    ) -> bool:
        """Make a change, and write its line now or later. False if the change lost a race.

        `after_commit` is called between the two.
        """
        data = line and encoded(line)
        if not self._apply(change, data or None):
            return False
        after_commit()
        if data:
            self._publish(self._beside_store, data)
        return True

    def begin(self, change: Change | None, line: Line | None) -> bool:
        """Like `commit`, for a change that must not stand without its line.

        If the line is refused this raises, and the caller undoes the change.
        """
        data = line and encoded(line)
        if change:
            self.recovery.sweep_if_due()
        if change and not self._apply(change, data or None):
            return False
        if data:
            for outlet in self._beside_store if change else self.outlets:
                outlet.write(data)
            for listener in self.listeners:
                listener.tell(data)
        return True

    def flush(self) -> None:
        """Write out what waits in this process's memory, as far as it can. It never raises."""
        self.recovery.retries.run_all()
        for outlet in self.outlets:
            outlet.close()
        for listener in self.listeners:
            listener.drain(_DRAIN_SECONDS)
        if self._delivery:
            self._delivery.close(_DRAIN_SECONDS)

    def close(self) -> None:
        """Release files and connections. The next use opens them again."""
        self._was_ready = False
        self.recovery.stop_sweeping()
        self.flush()
        for close in reversed(self._own):
            close()

    def _apply(self, change: Change, line: bytes | None) -> bool:
        also: list[Statement] = table.adding(line) if line and self._in_store else []
        notices = self._notices(change)
        if not self.store.apply(change, also + notices):
            return False
        for record in filter(None, (change.after, change.successor)):
            self.recovery.schedule_sweep(record)
        if notices and self._delivery:
            self._delivery.start(at_once=True)
            self.recovery.sweep_always()
        return True

    def _publish(self, outlets: list[Outlet], line: bytes) -> bool:
        is_written = write_or_keep(outlets, line)
        if not is_written:
            self.recovery.wake()
        for listener in self.listeners:
            listener.tell(line)
        return is_written

    def _notices(self, change: Change) -> list[Statement]:
        if self._delivery is None:
            return []
        notifier = self._delivery.notifier
        return [
            outbox.adding(records.new_id(), notifier._receiver, notifier._body(kind, call))
            for kind, call in notices_of(change, self.options.language)
        ]

    def _open(self) -> list[Outlet]:
        outlets = []
        for given in as_list(self.options.audit):
            outlets.append(outlet := Outlet(destination_for(given, self.database)))
            if not self._is_in_store(outlet):
                self._own.append(outlet.destination.close)
        return outlets

    def _is_in_store(self, outlet: Outlet) -> bool:
        destination = outlet.destination
        return (
            isinstance(destination, table.TableDestination)
            and destination.database is self.database
        )


def flush_all() -> None:
    for journal in list(_all):
        journal.flush()
