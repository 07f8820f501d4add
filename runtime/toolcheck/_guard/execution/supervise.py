"""Waiting for one pass on behalf of a sync caller, who leaves when a handler's time is up."""

import contextlib
from collections.abc import Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from ..._base.threads import NoThread
from ..._base.values.results import Cause, Result
from ..call import Call
from ..passes import Pass
from ..path import note_stopped, take_pass
from ..setup import Setup
from .modes import OnThread, drive
from .turns import Turn
from .watch import CallerLeft, Phase, Watch

Path = Coroutine[Any, Any, Result | None]


def supervise(setup: Setup, call: Call, turn: Turn | None = None) -> Result | None:
    """Run a pass on this thread, and leave it only for a handler with a time limit."""
    this, outcome = Pass(setup, call, OnThread()), None
    if is_timed(setup, call):
        this.watch, this.is_on_caller = Watch(), True
    path = take_pass(this)
    try:
        path.send(None)
        try:
            outcome = setup.pool.submit(lambda: to_the_end(path, turn))
        except NoThread as error:
            path.throw(error)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    finally:
        if turn and outcome is None:
            turn.end()
    assert outcome is not None
    return _wait(this, outcome, turn)


def is_timed(setup: Setup, call: Call) -> bool:
    tool = setup.compiled(call.tool)
    return bool(tool and tool.seconds and not call.is_dry_run)


def to_the_end(path: Path, turn: Turn | None) -> Result | None:
    """Drive a pass on a thread of the pool."""
    try:
        with contextlib.suppress(CallerLeft):
            return drive(path)
        return None
    finally:
        if turn:
            turn.end()


def put_on_record(this: Pass, phase: Phase, cause: Cause) -> Result | None:
    """Write down that the caller has left, unless that is for the pass to do. It blocks."""
    assert this.watch is not None
    if phase is Phase.JUDGING:
        return note_stopped(this, "TIMEOUT" if cause == "timeout" else "CANCELLED")
    return this.watch.give_up(cause) if phase is Phase.ACTING and this.watch.give_up else None


def may_interrupt(this: Pass, phase: Phase) -> bool:
    """A handler that changes things is never interrupted, only left behind."""
    tool = this.setup.compiled(this.call.tool)
    is_read = tool is not None and not tool.changes_things
    return phase is Phase.JUDGING or (phase is Phase.ACTING and is_read)


def _wait(this: Pass, outcome: "Future[Result | None]", turn: Turn | None) -> Result | None:
    watch = this.watch
    assert watch is not None

    def leave(phase: Phase, cause: Cause) -> Result | None:
        assert isinstance(this.mode, OnThread)
        if may_interrupt(this, phase):
            this.mode.interrupt()
        this.setup.pool.write_off(outcome)
        if turn:
            turn.overstay()
        return put_on_record(this, phase, cause)

    try:
        either: list[Future[Any]] = [outcome, watch.time_limit]
        wait(either, return_when=FIRST_COMPLETED)
        is_overdue = not outcome.done() and not wait([outcome], watch.time_limit.result()).done
        if not is_overdue or (phase := watch.leave("timeout")) is Phase.RECORDING:
            wait([outcome])
    except BaseException:
        leave(watch.leave("cancelled"), "cancelled")
        raise
    return leave(phase, "timeout") if watch.left else outcome.result()
