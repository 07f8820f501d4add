"""Who has the last word on a call whose caller may leave: its pass, or whoever waits for it.

A caller leaves when it is cancelled, or when the handler's time is up. Whichever side comes first
writes the call's audit line, so that there is exactly one.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from enum import Enum, auto
from typing import TypeAlias

from ..._base.values.results import Cause, Result

#: Puts on record that nobody waits for a running handler any more. It blocks.
GiveUp: TypeAlias = Callable[[Cause], Result]


class CallerLeft(BaseException):
    """Ends a pass that nobody waits for. It is no `Exception`, so no handler swallows it."""


class Phase(Enum):
    #: Nothing has changed, so the pass can be dropped. A read's handler runs in this phase.
    JUDGING = auto()
    #: The pass is writing to the store or the log, which takes a bounded time.
    RECORDING = auto()
    #: A claimed handler is running.
    ACTING = auto()


class Watch:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.phase = Phase.JUDGING
        self.left: Cause | None = None
        self.give_up: GiveUp | None = None
        #: Gets the handler's time limit, in seconds, when a handler that has one starts.
        self.time_limit: Future[float] = Future()
        self.time_limit.set_running_or_notify_cancel()

    def check(self) -> None:
        """For the pass: raises `CallerLeft` if there is no point in judging on."""
        if self.left and self.phase is Phase.JUDGING:
            raise CallerLeft

    def record(self) -> None:
        """For the pass: take the last word. Raises `CallerLeft` if the other side has it."""
        with self._lock:
            self.check()
            self.phase = Phase.RECORDING

    def act(self, give_up: GiveUp) -> bool:
        """For the pass: whether the claimed handler may start."""
        with self._lock:
            if not self.left:
                self.phase, self.give_up = Phase.ACTING, give_up
            return not self.left

    def leave(self, cause: Cause) -> Phase:
        """For whoever waits: stop waiting, and learn what the pass was doing."""
        with self._lock:
            # A handler that has ended is in time, however long its outcome takes to store.
            if cause != "timeout" or self.phase is not Phase.RECORDING:
                self.left = self.left or cause
            return self.phase
