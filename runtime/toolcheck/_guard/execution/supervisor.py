"""Choosing the thread or task of an attempt, and waiting for it on its caller's behalf.

An attempt runs in its caller's own thread or task where it can. It runs apart if its caller must be
able to leave while it goes on: at a time limit, or when an async caller is cancelled. A
cancellation then cannot land between two of its steps.
"""

import inspect
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

from ..._base.threads import NoThread
from ..._base.values.results import Cause, Result
from ..call import Call
from ..compiled import CompiledTool
from ..report import Report
from ..setup import Setup
from .attempt import Attempt, Phase, Reporter, Work
from .modes import STORE_POOL, SYNC, Mode, OnThread, drive
from .turns import Turn

# How long a cancelled caller stays to see its event written. The writing goes on either way.
_STAY_SECONDS = 2.0


def supervise(
    setup: Setup, mode: Mode, call: Call, work: Work, reporter: Reporter = Report
) -> Coroutine[Any, Any, Result | None]:
    """One attempt at a call. `mode` is its caller's, SYNC or ASYNC. None if it lost a race."""
    tool = setup.compiled(call.tool)
    if call.deps is None and tool:
        if mode is SYNC and not tool.time_limit:
            return Attempt(setup, call, OnThread(), reporter).run(work)
        if tool.is_droppable_read and tool.has_async_handler and setup.reads_cancel_safely:
            return Attempt(setup, call, setup.on_loop, reporter).run(work)
    return _Supervisor(setup, mode, call, work, reporter).run()


class _Supervisor:
    def __init__(
        self, setup: Setup, mode: Mode, call: Call, work: Work, reporter: Reporter
    ) -> None:
        self._setup, self._mode, self._work = setup, mode, work
        self._turn = None if call.deps is None else Turn(call.deps, blocks=mode is SYNC)
        inner: Mode = OnThread()
        if mode is not SYNC:
            import asyncio

            loop = asyncio.get_running_loop()
            for listener in setup.journal.listeners:
                listener.host_loop = loop
            is_on_loop = _stays_on_loop(setup, call, setup.compiled(call.tool))
            inner = setup.on_loop if is_on_loop else OnThread(loop, self._grace)
        self._attempt = Attempt(setup, call, inner, reporter)

    async def run(self) -> Result | None:
        if self._turn is None:
            return await self._start_and_wait()
        try:
            await self._mode.until_done([self._turn.has_come])
        except BaseException:
            self._turn.end()
            self._attempt.stop("CANCELLED")
            raise
        if not self._turn.has_come.result():
            return await self._mode.blocking(lambda: self._attempt.stop("UNAVAILABLE"))
        with self._turn:
            return await self._start_and_wait()

    async def _start_and_wait(self) -> Result | None:
        attempt = self._attempt
        limit = attempt.tool.time_limit if attempt.tool else None
        if self._mode is SYNC and limit is None:
            return _raised_or_returned(await self._to_the_end())
        try:
            outcome = self._start()
        except NoThread:
            self._end_turn()
            return attempt.stop("UNAVAILABLE")
        phase = None
        try:
            while phase is None and not outcome.done():
                # A function that has not started yet cannot run out of time sooner than `limit`.
                waits = (s for s in (limit, attempt.seconds_left()) if s is not None)
                await self._mode.until_done([outcome], min(waits, default=None))
                phase = attempt.leave("timeout")
        except GeneratorExit:
            raise
        except BaseException:
            await self._leave(outcome, attempt.leave("cancelled") or Phase.WRITING, "cancelled")
            raise
        if phase is None:
            return _raised_or_returned(outcome.result())
        return await self._leave(outcome, phase, "timeout")

    def _start(self) -> Any:
        """A future or a task, which gets what `_to_the_end` returns."""
        if isinstance(self._attempt.mode, OnThread):
            return self._setup.pool.submit(lambda: drive(self._to_the_end()))
        from ..._base.loops import LingeringTask

        task = LingeringTask(self._to_the_end(), self._grace)
        task.add_done_callback(lambda _: self._end_turn())  # it may be cancelled before it starts
        return task

    async def _to_the_end(self) -> Result | BaseException | None:
        """An interruption is returned, since a future that nobody reads would log it."""
        try:
            return await self._attempt.run(self._work)
        except GeneratorExit:
            raise
        except BaseException as interruption:  # noqa: BLE001 - raised again for the caller
            return interruption
        finally:
            self._end_turn()

    async def _leave(self, outcome: Any, phase: Phase, cause: Cause) -> Result | None:
        attempt, turn = self._attempt, self._turn
        # A handler that changes things is never interrupted, only left behind.
        is_read = attempt.tool is not None and not attempt.tool.changes_things
        interrupts = phase is Phase.CHECKING or (phase is Phase.RUNNING and is_read)
        is_on_thread = isinstance(outcome, Future)
        if interrupts:
            attempt.mode.interrupt() if isinstance(attempt.mode, OnThread) else outcome.cancel()
        if is_on_thread and outcome.running():
            self._setup.pool.abandon(outcome)
        try:
            written = STORE_POOL.submit(lambda: attempt.write_callers_event(phase, cause))
            if cause == "timeout":
                await self._mode.until_done([written])
                return written.result()
            # With a turn, the host is about to close the session that the functions still use.
            ends_soon = turn or phase is Phase.WRITING or (interrupts and not is_on_thread)
            seconds = self._setup.in_flight.seconds if turn else _STAY_SECONDS
            awaited = [written, outcome] if ends_soon else [written]
            await self._mode.until_done(awaited, seconds, shielded=True)
            return None
        except NoThread:
            return attempt.write_callers_event(phase, cause)
        finally:
            if turn and not outcome.done():
                turn.mark_stuck()

    def _grace(self) -> float:
        """How long the attempt may outlast the host's event loop."""
        has_changed_nothing = self._attempt.phase in (Phase.CHECKING, Phase.ABANDONED)
        return 0 if has_changed_nothing else self._setup.in_flight.seconds

    def _end_turn(self) -> None:
        if self._turn:
            self._turn.end()


def _stays_on_loop(setup: Setup, call: Call, tool: CompiledTool | None) -> bool:
    """Otherwise the attempt gets one thread, which a sync scope and sync functions share."""
    scope = setup.options.scope if call.deps is None else setup.options.transaction
    if tool is None or not callable(scope):
        return tool is None or tool.has_async_handler
    is_async = inspect.isasyncgenfunction(inspect.unwrap(scope)) or hasattr(scope, "__aenter__")
    # A call's own deps were made on the loop's thread, and may be bound to it.
    return tool.is_all_async and (is_async or call.deps is not None)


def _raised_or_returned(ended: Result | BaseException | None) -> Result | None:
    if isinstance(ended, BaseException):
        raise ended
    return ended
