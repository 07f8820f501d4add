"""The claimed calls that have not ended yet, for which closing and a normal exit wait."""

import logging
import threading
import weakref
from datetime import timedelta
from time import monotonic

from ..._base.threads import reset_after_fork

log = logging.getLogger("toolcheck")

_all: "weakref.WeakSet[InFlight]" = weakref.WeakSet()


class InFlight:
    """A context manager around each such call. A copy's calls also count for its `parent`."""

    def __init__(self, close_within: timedelta, parent: "InFlight | None") -> None:
        self.seconds = close_within.total_seconds()
        # Only the first Toolbox is kept, or a chain of copies would never be collected.
        self._root: InFlight | None = parent and (parent._root or parent)
        reset_after_fork(self)
        _all.add(self)

    def reset(self) -> None:
        self._ended, self._count = threading.Condition(), 0

    def __enter__(self) -> None:
        with self._ended:
            self._count += 1
        if self._root:
            self._root.__enter__()

    def __exit__(self, *_: object) -> None:
        with self._ended:
            self._count = max(self._count - 1, 0)  # a handler may have forked
            if not self._count:
                self._ended.notify_all()
        if self._root:
            self._root.__exit__()

    def wait(self, since: float | None = None) -> None:
        """Wait for them, for `seconds` from `since` at most."""
        left = self.seconds - (0 if since is None else monotonic() - since)
        with self._ended:
            if not self._ended.wait_for(lambda: not self._count, max(left, 0)):
                log.warning("%d calls are still running after %g s", self._count, self.seconds)


def wait_for_all() -> None:
    since = monotonic()
    for in_flight in list(_all):
        in_flight.wait(since)
