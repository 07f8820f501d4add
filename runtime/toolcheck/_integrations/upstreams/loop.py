"""The one event loop on which every server is spoken to.

Callers come from any thread and any loop, and a connection outlives them all.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_lock = threading.Lock()
# By process, since a forked child has its parent's loop but not the thread that runs it.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Cancelling the future cancels the work."""
    return asyncio.run_coroutine_threadsafe(work, _loops.get(os.getpid()) or _start())


def on_the_loop(work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """`submit`, for a caller on any event loop. The work gets a task of its own."""
    if asyncio.get_running_loop() is _loops.get(os.getpid()):
        return asyncio.create_task(work)
    return asyncio.wrap_future(submit(work))


def _start() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            # Not the application's kind of loop: uvloop cannot put a child in a process group.
            loop = asyncio.new_event_loop() if os.name == "nt" else asyncio.SelectorEventLoop()
            threading.Thread(
                target=loop.run_forever, name="toolcheck-upstream", daemon=True
            ).start()
            _loops[os.getpid()] = loop
        return _loops[os.getpid()]


class Tasks:
    """Background work that ends with its owner."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        # An empty context, so that the call which happened to start it is not kept alive.
        task = asyncio.create_task(work, context=contextvars.Context())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def finish(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def stop(self) -> None:
        for task in self._running:
            task.cancel()
        await self.finish()
