"""The retry queue: writes that the store refused, and that must not be lost."""

import contextlib
import logging
import threading
from collections.abc import Callable

from ..._base.threads import reset_after_fork
from ..._base.values.results import UnavailableError

log = logging.getLogger("toolcheck")


class RetryQueue:
    """The writes for one record stay in order. `on_failure` is called when one has to wait."""

    def __init__(self, on_failure: Callable[[], None]) -> None:
        self._on_failure = on_failure
        reset_after_fork(self)

    def reset(self) -> None:
        self._by_record: dict[str, Callable[[], object]] = {}
        self._lock = threading.RLock()

    def __bool__(self) -> bool:
        return bool(self._by_record)

    def has(self, record_id: str) -> bool:
        return record_id in self._by_record

    def run(self, record_id: str, write: Callable[[], object]) -> bool:
        """Make a write now, or else queue it. False if it has to wait."""
        try:
            self.run_queued(record_id)
            write()
        except BaseException as error:  # also what a signal raises, such as a task's time limit
            cause = error if isinstance(error, UnavailableError) else type(error).__name__
            log.error("a change to call %s waits for the store: %s", record_id, cause)
            earlier = self._by_record.get(record_id)
            self._by_record[record_id] = (lambda: (earlier(), write())) if earlier else write
            self._on_failure()
            if not isinstance(error, Exception):
                raise
            return False
        return True

    def run_queued(self, record_id: str) -> bool:
        """Make the writes that wait for this record, or raise. False if there are none."""
        if record_id not in self._by_record:
            return False
        with self._lock:
            if write := self._by_record.get(record_id):
                write()
                if self._by_record.get(record_id) is write:
                    del self._by_record[record_id]
        return True

    def run_all(self) -> None:
        """Try every write that waits. One that fails holds up no other."""
        for record_id in list(self._by_record):
            with contextlib.suppress(Exception):
                self.run_queued(record_id)
