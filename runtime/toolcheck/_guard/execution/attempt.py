"""One attempt at a call: the scope that its functions run in, and who writes its final event.

A call that loses a race in the store gets another attempt, from the start.

Its caller may leave at any moment, because it is cancelled or a time limit has run out. The call
still gets exactly one final event, and the attempt's `phase` alone says who writes it.
"""

import threading
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from time import perf_counter
from typing import Any, TypeAlias

from ..._audit.masking.scrubber import Scrubber
from ..._base.values.context import CallContext, Context
from ..._base.values.results import Cause, Result
from ..call import Call, Checked, LookedUp
from ..report import Report
from ..setup import Setup
from .modes import CallerLeft, Function, Mode

#: What an attempt does. It gives None if it lost a race.
Work: TypeAlias = Callable[["Attempt"], Awaitable[Result | None]]
Reporter: TypeAlias = Callable[[Setup, Call, Checked | None, float], Report]


class Phase(Enum):
    #: Nothing has changed. A caller that leaves writes the event, and the attempt is dropped.
    #: The handler of a read that has no record runs in this phase.
    CHECKING = auto()
    #: The attempt is writing to the store or the log. It goes on, and writes the event itself.
    WRITING = auto()
    #: A claimed handler is running. A caller that leaves records the outcome as unknown.
    RUNNING = auto()
    #: The caller left while CHECKING, and has written the event.
    ABANDONED = auto()


class _LostRace(Exception):
    """What the host's scope is left by when another call has got there first."""


class Attempt:
    """Only its own methods change it. Those of the caller's side run on other threads."""

    phase = Phase.CHECKING
    #: Why the caller no longer waits, if it does not.
    leave_cause: Cause | None = None
    #: What the functions get. It is None while there is a scope to enter first.
    ctx: CallContext[Any] | None = None
    #: The host's context manager, while the attempt is inside it.
    scope: Any = None
    _deadline: float | None = None
    _bound: Any = None

    def __init__(self, setup: Setup, call: Call, mode: Mode, reporter: Reporter = Report) -> None:
        self.setup, self.call, self.mode = setup, call, mode
        self.tool, self.began = setup.compiled(call.tool), perf_counter()
        #: The facts so far, in order.
        self.looked_up: list[LookedUp] = []
        self._reporter, self._lock = reporter, threading.Lock()
        if call.deps is None and setup.options.scope is None:
            self.ctx = CallContext(call.caller, setup.options.deps, call.trace_id)

    async def run(self, work: Work) -> Result | None:
        """Do the work. Only an interruption is raised, after the scope and the event have ended."""
        try:
            result = await work(self)
            if result is None:
                await self.roll_back(_LostRace())
                self.stop_if_abandoned()
            return result
        except GeneratorExit:
            raise
        except BaseException as interruption:
            try:
                await self.roll_back(interruption)
            finally:
                if self.leave("cancelled") is Phase.CHECKING:
                    self.stop("CANCELLED")
            raise
        finally:
            self.mode.close()

    def report(self, checked: Checked | None) -> Report:
        report = self._reporter(self.setup, self.call, checked, self.began)
        if not self.looked_up:
            return report
        secrets = [fact.secrets for fact in self.looked_up]
        return report.hiding(Scrubber.later(lambda: [v for each in secrets for v in each.values]))

    def log_facts(self) -> None:
        """Write the events of the facts that have been looked up, each once. It blocks."""
        for fact in self.looked_up:
            while fact.unwritten and not self.call.is_dry_run:
                self.setup.journal.log(fact.unwritten.pop())

    # The application's functions

    async def enter_scope(self) -> CallContext[Any]:
        """Enter the host's `scope`, or the `transaction` of the call's own deps."""
        call, options = self.call, self.setup.options
        self.stop_if_abandoned()
        if call.deps is None:
            assert options.scope is not None
            deps = await self._enter("scope", options.scope(call.caller))
        else:
            deps = call.deps
            if callable(options.transaction):
                await self._enter("transaction", options.transaction(deps))
        self.ctx = CallContext(call.caller, deps, call.trace_id)
        return self.ctx

    async def commit(self) -> None:
        """Leave the scope normally, if the attempt is inside one."""
        await self._exit(None, None, None)

    async def roll_back(self, error: BaseException, report: Report | None = None) -> None:
        """Leave the scope by `error`. It cannot swallow the error, or change the result."""
        try:
            await self._exit(type(error), error, error.__traceback__)
        except Exception as raised:  # noqa: BLE001 - logged, and the call still ends
            if raised is not error:
                (report or self.report(None)).log_failure(raised)

    def arguments(self, checked: Checked) -> Any:
        """Arguments for one function, which no other function can have changed."""
        if self._bound is None or not checked.tool.binds_immutably:
            self._bound = checked.tool.bind(checked.arguments)
        return self._bound

    async def run_function(
        self, function: Function, checked: Checked, caller: Context | None = None
    ) -> Any:
        """What a condition or a preview says of the call. `caller` stands in for the call's own."""
        ctx = self.ctx or await self.enter_scope()
        if caller:
            ctx = CallContext(caller, ctx.deps, ctx.trace_id)
        self.stop_if_abandoned()
        return await self.mode.run(function, self.arguments(checked), ctx)

    async def _enter(self, option: str, scope: Any) -> Any:
        if hasattr(scope, "__aenter__"):
            entered = await self.mode.wait(scope.__aenter__())
        elif hasattr(scope, "__enter__"):
            entered = scope.__enter__()
        else:
            raise TypeError(f"{option} must return a context manager; is @contextmanager missing?")
        self.scope = scope
        return entered

    async def _exit(self, *cause: Any) -> None:
        scope, self.scope = self.scope, None
        if hasattr(scope, "__aexit__"):
            await self.mode.wait(scope.__aexit__(*cause))
        elif scope is not None:
            scope.__exit__(*cause)

    # The final event: the attempt's side

    def stop_if_abandoned(self) -> None:
        if self.leave_cause and self.phase in (Phase.CHECKING, Phase.ABANDONED):
            raise CallerLeft

    def take_final_event(self) -> None:
        """From now on the attempt writes the final event. Raises `CallerLeft` if it is too late."""
        with self._lock:
            self.stop_if_abandoned()
            self.phase, self._deadline = Phase.WRITING, None

    async def write(self, change: Callable[[], bool]) -> bool:
        """Make a change in the store, which writes an event too. False if it lost a race."""
        self.take_final_event()
        is_made = False
        try:
            is_made = await self.mode.blocking(change)
            return is_made
        finally:
            if not is_made:
                self.phase = Phase.CHECKING

    def handler_starts(self, stop_waiting: Callable[[Cause], Result]) -> Cause | None:
        """A claimed handler starts. The answer says why the caller has left, if it already has."""
        with self._lock:
            self.phase, self._stop_waiting = Phase.RUNNING, stop_waiting
            return self.leave_cause

    def set_time_limit(self, seconds: float | None) -> None:
        """The function that starts now may take this long. With None, it has ended."""
        with self._lock:
            self._deadline = None if seconds is None else perf_counter() + seconds

    # The final event: the caller's side

    def seconds_left(self) -> float | None:
        """Of the function that is running. None if no function with a time limit is."""
        deadline = self._deadline
        return None if deadline is None else max(deadline - perf_counter(), 0)

    def leave(self, cause: Cause) -> Phase | None:
        """Stop waiting, and learn what the attempt was doing. None: no time limit has run out."""
        with self._lock:
            if cause == "timeout" and self.seconds_left() != 0:
                return None
            self.leave_cause, phase = self.leave_cause or cause, self.phase
            if phase is Phase.CHECKING:
                self.phase = Phase.ABANDONED
            return phase

    def write_callers_event(self, phase: Phase, cause: Cause) -> Result | None:
        """Write the event of a caller that left in this phase, if it is the caller's. It blocks."""
        if phase is Phase.CHECKING:
            return self.stop("TIMEOUT" if cause == "timeout" else "CANCELLED")
        return self._stop_waiting(cause) if phase is Phase.RUNNING else None

    def stop(self, code: str) -> Result:
        """The result and the event of a call that was stopped with nothing changed. It blocks."""
        report = self.report(None)
        result = report.result(code, retryable=code != "CANCELLED")
        if not self.call.is_dry_run:
            self.log_facts()
            self.setup.journal.log(report.line(result))
        return result
