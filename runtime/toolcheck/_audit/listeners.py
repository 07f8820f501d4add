"""The host's functions that hear of events. Each has a thread, so it can hold up nothing else."""

import inspect
import json
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any, TypeAlias

from .._base.threads import NoThread, Pool, reset_after_fork
from .event import Event, as_event
from .masking.tracebacks import log_masked

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

log = logging.getLogger("toolcheck")

OnEvent: TypeAlias = Callable[[Event], Awaitable[object] | object]

_MAX_WAITING = 10_000
_SHUTDOWN_SECONDS = 5.0


class Listener:
    """Hears events in the order in which they were committed."""

    def __init__(self, function: OnEvent) -> None:
        if not callable(function):
            raise TypeError("on_event must be a function, or a list of functions")
        self._function, self._thread = function, Pool("listener", 1)
        #: Where an async listener runs while that loop does, since its clients belong to it.
        self.host_loop: AbstractEventLoop | None = None
        reset_after_fork(self)

    def reset(self) -> None:
        self._room = threading.Semaphore(_MAX_WAITING)
        self._last: Future[Any] | None = None

    def tell(self, line: bytes) -> None:
        if not self._room.acquire(blocking=False):
            log.error("a listener is %d events behind, and misses one", _MAX_WAITING)
            return
        try:
            self._last = self._thread.submit(lambda: self._hear(line))
        except NoThread as error:
            self._room.release()
            log.error("a listener misses an event: %s", error)

    def drain(self, seconds: float) -> None:
        """Wait until it has heard every event so far."""
        if self._last is None:
            return
        from .._base.loops import running_loop

        # An async listener cannot run while its own loop waits here.
        if self.host_loop and self.host_loop is running_loop():
            seconds = min(seconds, 1)
        wait([self._last], seconds)

    def _hear(self, line: bytes) -> None:
        try:
            heard = self._function(as_event(json.loads(line)))
            if inspect.isawaitable(heard):
                self._finish(heard)
        except BaseException as error:  # noqa: BLE001 - it changes no result
            log_masked("a listener failed", error)
        finally:
            self._room.release()

    def _finish(self, heard: Awaitable[object]) -> None:
        from .._base.loops import Portal

        portal = Portal(self.host_loop, lambda: _SHUTDOWN_SECONDS)
        try:
            portal.finish(heard)
        finally:
            portal.close()
