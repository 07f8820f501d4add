"""Running coroutines for a thread that has no event loop, and keeping a write alive on one."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from .threads import NoThread

T = TypeVar("T")

_Job = tuple[Awaitable[Any], Future[Any]]

# An event loop holds its tasks only weakly.
_tasks: set["LingeringTask"] = set()


class LingeringTask(asyncio.Task[Any]):
    """A task that outlasts the end of `asyncio.run` by as many seconds as `grace` then returns.

    `asyncio.run` cancels every task that is left, which would cut a write off in the middle.
    """

    def __init__(self, work: Coroutine[Any, Any, Any], grace: Callable[[], float]) -> None:
        super().__init__(work, name="toolcheck")
        self._grace = grace
        _tasks.add(self)
        self.add_done_callback(_tasks.discard)

    def cancel(self, msg: Any = None) -> bool:
        # Only a shutdown cancels while the loop is stopped. Any other cancellation, such as a
        # timeout inside a handler, takes effect at once.
        loop = self.get_loop()
        if not loop.is_running() and not self.done() and (seconds := self._grace()):
            loop.call_later(seconds, super().cancel, msg)
            return True
        return super().cancel(msg)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class Portal:
    """Lets a thread wait for awaitables. They run one after another, all in one task.

    It is one task so that what a rule leaves open, such as a session, still works in the handler.
    The task runs on the host's loop, or else on a loop that lasts until `close`.
    """

    def __init__(
        self, host_loop: asyncio.AbstractEventLoop | None, grace: Callable[[], float]
    ) -> None:
        self._runner: asyncio.Runner | None = None
        if host_loop is None or not host_loop.is_running():
            self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
            host_loop = self._runner.get_loop()
        self._loop, self._grace = host_loop, grace
        self._jobs: asyncio.Queue[_Job | None] = asyncio.Queue()
        self._task: LingeringTask | None = None
        self._is_busy = False
        # Context variables are copied both ways, as if the thread and the task were one.
        self._on_thread = contextvars.Context()  # the thread's, when it last sent a job
        self._in_task = contextvars.Context()  # the task's, when it last finished one
        self._seen = contextvars.Context()  # the thread's, as far as the task has copied them

    def finish(self, awaitable: Awaitable[T]) -> T:
        """Wait for the result of `awaitable`, which sees the context variables of this thread.

        On a host's loop the thread is one of ours, and then also gets those that `awaitable` sets.
        """
        outcome: Future[T] = Future()
        job = (awaitable, outcome)
        self._on_thread = contextvars.copy_context()
        self._loop.call_soon_threadsafe(self._accept, job, context=contextvars.copy_context())
        if self._runner:
            outcome.add_done_callback(lambda _: self._loop.stop())
            _off_any_loop(self._loop.run_forever)
        while not wait([outcome], timeout=1).done:
            if self._loop.is_closed():
                raise RuntimeError("the event loop was closed")
        if self._runner is None:
            _copy_changed_variables(self._in_task, self._on_thread)
        return outcome.result()

    def interrupt(self) -> None:
        """Cancel what is being waited for. Any thread may call this."""
        with contextlib.suppress(RuntimeError):  # the loop is closed
            self._loop.call_soon_threadsafe(self._cancel_job)

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop is closed
            self._loop.call_soon_threadsafe(self._jobs.put_nowait, None)
        if self._runner:
            self._grace = lambda: 0
            _off_any_loop(self._runner.close)

    def _cancel_job(self) -> None:
        # An idle task stays, since a scope must be left in the task that entered it.
        if self._task and self._is_busy:
            self._task.cancel()

    def _accept(self, job: _Job) -> None:
        if self._task is None or self._task.done():
            self._task = LingeringTask(self._serve(), lambda: self._grace())
        self._jobs.put_nowait(job)

    async def _serve(self) -> None:
        while job := await self._next():
            awaitable, outcome = job
            try:
                outcome.set_result(await self._work_on(awaitable))
            except GeneratorExit:
                raise
            except BaseException as error:  # noqa: BLE001 - raised again in the waiting thread
                outcome.set_exception(error)

    async def _work_on(self, awaitable: Awaitable[T]) -> T:
        seen, self._seen = self._seen, self._on_thread
        _copy_changed_variables(self._on_thread, seen)
        self._is_busy = True
        try:
            return await awaitable
        finally:
            self._is_busy = False
            self._in_task = contextvars.copy_context()

    async def _next(self) -> _Job | None:
        try:
            return await self._jobs.get()
        except asyncio.CancelledError:
            if self._jobs.empty():
                raise
            return self._jobs.get_nowait()  # its thread would wait for ever


def _copy_changed_variables(now: contextvars.Context, before: contextvars.Context) -> None:
    """Set here each variable that has changed between the two."""
    for variable, value in now.items():
        if variable not in before or before[variable] is not value:
            variable.set(value)


def _off_any_loop(work: Callable[[], object]) -> None:
    """A thread that is inside one event loop cannot run another."""
    if running_loop() is None:
        work()
        return
    thread = threading.Thread(target=work, name="toolcheck-loop", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise NoThread(str(error)) from None
    thread.join()
