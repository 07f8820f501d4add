"""The two ways of waiting.

The call path is written once, as coroutines. Under `SYNC` they never suspend, so `drive` can run
them without an event loop; under `ASYNC` whatever blocks goes to a thread.
"""

import contextvars
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, Protocol, TypeAlias, TypeVar

T = TypeVar("T")
Function: TypeAlias = Callable[..., Any]
# Gets a function that returns, or raises, what a handler ended with after nobody waited any more.
Late: TypeAlias = Callable[[Callable[[], Any]], None]


class Overdue(Exception):
    """A handler ran past its contract's timeout."""


class Mode(Protocol):
    def adapt(self, function: Function) -> Function:
        """An application's function, in a form that is safe to call directly."""

    def wait(self, awaitable: Awaitable[T]) -> Awaitable[T]:
        """Finish what an application's function returned."""

    async def blocking(self, work: Callable[[], T], undo: Callable[[T], Any] | None = None) -> T:
        """Do store work. If the caller is cancelled meanwhile, it completes and is then undone."""

    async def watch(
        self, function: Callable[[], Any], seconds: float | None, late: Late | None
    ) -> Any:
        """Run a handler within `seconds`. With `late` it is never interrupted, only left behind."""


def drive(path: Coroutine[Any, Any, T]) -> T:
    try:
        path.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise RuntimeError("the call path suspended outside an event loop")


def is_async(function: Any) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def in_thread(work: Callable[[], T]) -> Future[T]:
    """A thread of its own, so that a handler that hangs holds up neither a pool nor the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(_without_stop_iteration(work))
        except BaseException as error:  # noqa: BLE001 - handed to whoever reads the future
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


def _completed(value: Any) -> Any:
    """`value`, or its result on an event loop of its own."""
    if not isinstance(value, Awaitable):
        return value
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return in_thread(lambda: _completed(value)).result()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(_awaited(value))


class _Sync:
    def adapt(self, function: Function) -> Function:
        return function

    async def wait(self, awaitable: Awaitable[T]) -> T:
        return _completed(awaitable)  # type: ignore[no-any-return]

    async def blocking(self, work: Callable[[], T], undo: Callable[[T], Any] | None = None) -> T:
        return work()

    async def watch(
        self, function: Callable[[], Any], seconds: float | None, late: Late | None
    ) -> Any:
        if seconds is None:
            return _completed(function())
        future, done = in_thread(lambda: _completed(function())), False
        try:
            done = bool(wait([future], seconds).done)
        finally:
            if late and not done:
                future.add_done_callback(lambda _: late(future.result))
        if not done:
            raise Overdue
        return future.result()


class _Async:
    def __init__(self) -> None:
        # An event loop holds its tasks only weakly.
        self._left_behind: set[Any] = set()

    def adapt(self, function: Function) -> Function:
        return function if is_async(function) else functools.partial(_off_the_loop, function)

    def wait(self, awaitable: Awaitable[T]) -> Awaitable[T]:
        return awaitable

    async def blocking(self, work: Callable[[], T], undo: Callable[[T], Any] | None = None) -> T:
        import asyncio

        future = in_thread(work)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if undo:
                future.add_done_callback(lambda _: in_thread(lambda: undo(future.result())))
            raise

    async def watch(
        self, function: Callable[[], Any], seconds: float | None, late: Late | None
    ) -> Any:
        import asyncio

        thread: Future[Any] | None = None
        task: asyncio.Future[Any]
        if is_async(function):
            task = asyncio.ensure_future(function())
        else:
            thread = in_thread(function)
            task = asyncio.ensure_future(_resolved(asyncio.wrap_future(thread)))
        try:
            await asyncio.wait([task], timeout=seconds)
        finally:
            overdue = not task.done()
            if overdue:
                self._leave_behind(task, thread, late)
        if overdue:
            raise Overdue
        if task.cancelled():
            raise RuntimeError("the handler was cancelled")
        return task.result()

    def _leave_behind(self, task: Any, thread: Future[Any] | None, late: Late | None) -> None:
        if late is None or (thread and not thread.done()):
            task.cancel()
            if late and thread:
                # The thread reports by itself, since it may outlive the event loop.
                thread.add_done_callback(lambda _: late(lambda: _completed(thread.result())))
            return
        self._left_behind.add(task)
        task.add_done_callback(self._left_behind.discard)
        task.add_done_callback(lambda _: threading.Thread(target=late, args=(task.result,)).start())


async def _resolved(awaitable: Awaitable[Any]) -> Any:
    """A sync function, such as a lambda, may hand back a coroutine."""
    value = await awaitable
    return await value if isinstance(value, Awaitable) else value


async def _off_the_loop(function: Function, *args: Any) -> Any:
    import asyncio

    return await _resolved(asyncio.to_thread(_without_stop_iteration, function, *args))


def _without_stop_iteration(function: Function, *args: Any) -> Any:
    try:
        return function(*args)
    except StopIteration as error:
        # A future cannot carry this exception, and whoever waited for it would wait for ever.
        raise RuntimeError("a function raised StopIteration") from error


SYNC: Mode = _Sync()
ASYNC: Mode = _Async()
