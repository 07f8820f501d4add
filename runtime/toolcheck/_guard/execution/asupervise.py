"""Waiting for one pass on behalf of an async caller, who may be cancelled at any moment.

A pass that could change something runs apart from its caller's task, so that no cancellation
reaches it between two steps.
"""

import asyncio
import contextlib
import functools
import inspect
import sys
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from ..._base.loops import Worker
from ..._base.threads import NoThread
from ..._base.values.results import Cause, Result
from ..call import Call, unavailable
from ..compiled import CompiledTool
from ..passes import Pass
from ..path import take_pass
from ..setup import Setup
from .modes import STORE_POOL, OnThread
from .supervise import is_timed, may_interrupt, put_on_record, to_the_end
from .turns import Turn
from .watch import CallerLeft, Phase, Watch

# How long a cancelled caller stays to see its call put on record. The work goes on either way.
_GRACE_SECONDS = 2.0


async def asupervise(setup: Setup, call: Call, turn: Turn | None = None) -> Result | None:
    tool, loop = setup.compiled(call.tool), asyncio.get_running_loop()
    for listener in setup.journal.listeners:
        listener.host_loop = loop
    watch, thread = Watch(), None

    def patience() -> float:
        return 0 if watch.phase is Phase.JUDGING else setup.in_flight.seconds

    outcome: asyncio.Future[Result | None]
    if _stays_on_loop(setup, call, tool):
        this = Pass(setup, call, setup.on_loop, watch)
        outcome = Worker(_to_the_end(this), patience)
    else:
        this = Pass(setup, call, OnThread(loop, patience), watch)
        try:
            thread = setup.pool.submit(lambda: to_the_end(take_pass(this), turn))
            outcome = asyncio.wrap_future(thread)
        except NoThread:
            this = Pass(setup, unavailable(call), setup.on_loop, watch)
            outcome = Worker(_to_the_end(this), patience)
    if turn and thread is None:
        outcome.add_done_callback(lambda _: turn.end())
    try:
        phase = await _until_done_or_overdue(this, outcome)
    except asyncio.CancelledError:
        await _leave(this, outcome, thread, turn, watch.leave("cancelled"), "cancelled")
        raise
    if phase is None:
        return outcome.result()
    return await _leave(this, outcome, thread, turn, phase, "timeout")


def _stays_on_loop(setup: Setup, call: Call, tool: CompiledTool | None) -> bool:
    """Otherwise the pass gets one thread, which a sync scope and sync functions share."""
    scope = setup.options.scope if call.deps is None else None
    if tool is None or scope is None:
        return tool is None or tool.has_async_handler
    is_async = inspect.isasyncgenfunction(inspect.unwrap(scope)) or hasattr(scope, "__aenter__")
    return is_async and tool.is_all_async


async def _to_the_end(this: Pass) -> Result | None:
    with contextlib.suppress(CallerLeft):
        return await take_pass(this)
    return None


async def _until_done_or_overdue(this: Pass, outcome: asyncio.Future[Any]) -> Phase | None:
    """What the pass was doing when its handler's time was up, or None if it ended."""
    watch = this.watch
    assert watch is not None
    if is_timed(this.setup, this.call):
        time_limit = asyncio.wrap_future(watch.time_limit)
        await asyncio.wait([outcome, time_limit], return_when=asyncio.FIRST_COMPLETED)
        if not outcome.done():
            await asyncio.wait([outcome], timeout=time_limit.result())
        if not outcome.done() and (phase := watch.leave("timeout")) is not Phase.RECORDING:
            return phase
    await asyncio.wait([outcome])  # unlike `await outcome`, this passes no cancellation on
    return None


async def _leave(
    this: Pass,
    outcome: asyncio.Future[Any],
    thread: "Future[Any] | None",
    turn: Turn | None,
    phase: Phase,
    cause: Cause,
) -> Result | None:
    is_interrupted = may_interrupt(this, phase)
    if is_interrupted:
        this.mode.interrupt() if isinstance(this.mode, OnThread) else outcome.cancel()
    if thread and thread.running():
        this.setup.pool.write_off(thread)
    outcome.add_done_callback(lambda done: done.cancelled() or done.exception())
    write = functools.partial(put_on_record, this, phase, cause)
    try:
        written = asyncio.wrap_future(STORE_POOL.submit(write))
    except NoThread:
        return write()
    try:
        if cause == "timeout":
            return await asyncio.shield(written)
        if turn:  # the host is about to close its session, which the functions still use
            await _stay_for([written, outcome], this.setup.in_flight.seconds)
        elif phase is Phase.RECORDING or (is_interrupted and thread is None):
            await _stay_for([written, outcome], _GRACE_SECONDS)
        else:
            await _stay_for([written], _GRACE_SECONDS)
        return None
    finally:
        if turn and not outcome.done():
            turn.overstay()


async def _stay_for(futures: Iterable[asyncio.Future[Any]], seconds: float) -> None:
    # anyio cancels again at every await, unless its own shield is up.
    anyio = sys.modules.get("anyio")
    with anyio.CancelScope(shield=True) if anyio else contextlib.nullcontext():
        await asyncio.wait(futures, timeout=seconds)
