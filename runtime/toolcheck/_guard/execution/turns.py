"""Calls that share one `deps=` object take turns, since a database session serves one at a time."""

import contextlib
import logging
import threading
from collections import deque
from concurrent.futures import Future
from contextvars import ContextVar

from ..._base.threads import reset_after_fork

log = logging.getLogger("toolcheck")

# The turns of the calls that this code runs inside: a handler may itself call a tool.
_held: ContextVar[tuple["Turn", ...]] = ContextVar("toolcheck_turns", default=())


class _Queues:
    def reset(self) -> None:
        self.lock = threading.Lock()
        self.by_holder: dict[int, deque[Turn]] = {}


_queues = _Queues()
reset_after_fork(_queues)


class Turn:
    """A place in the queue for `deps`. `has_come` gets False if that queue is stuck.

    `blocks` says that this thread will do nothing else until the turn has come.
    """

    def __init__(self, deps: object, *, blocks: bool) -> None:
        self._deps, self._is_stuck, self._has_ended = deps, False, False
        self.has_come: Future[bool] = Future()
        self.has_come.set_running_or_notify_cancel()
        self._thread = threading.get_ident()
        # The calls that a handler makes have a queue of their own, within that handler's turn.
        outer = (
            turn for turn in reversed(_held.get()) if turn._deps is deps and not turn._has_ended
        )
        self._holder = next(outer, deps)
        with _queues.lock:
            queue = _queues.by_holder.setdefault(id(self._holder), deque())
            waits_for_itself = blocks and any(turn._thread == self._thread for turn in queue)
            if waits_for_itself:
                log.error("these deps are in use on this thread's event loop: use acall there")
            if waits_for_itself or (queue and queue[0]._is_stuck):
                self.has_come.set_result(False)
                return
            queue.append(self)
            if len(queue) == 1:
                self.has_come.set_result(True)

    def __enter__(self) -> None:
        self._token = _held.set((*_held.get(), self))

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ValueError):  # a collected coroutine ends in another context
            _held.reset(self._token)

    def end(self) -> None:
        with _queues.lock:
            self._has_ended = True
            queue = _queues.by_holder.get(id(self._holder), deque())
            if self not in queue:
                return
            queue.remove(self)
            if not queue:
                del _queues.by_holder[id(self._holder)]
            elif not queue[0].has_come.done():
                queue[0].has_come.set_result(True)

    def mark_stuck(self) -> None:
        """Its function runs on, perhaps for ever, so those who wait behind it are sent away."""
        with _queues.lock:
            queue = _queues.by_holder.get(id(self._holder), deque())
            if queue and queue[0] is self:
                self._is_stuck = True
                while len(queue) > 1:
                    queue.pop().has_come.set_result(False)
