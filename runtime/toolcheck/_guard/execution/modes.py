"""The two ways of waiting.

The call path is written once, as coroutines. On a thread they never suspend, so `drive` runs them
without an event loop. On a loop, whatever blocks goes to a pool of our own.
"""

import abc
import functools
import inspect
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ..._base.threads import Pool
from .watch import CallerLeft

if TYPE_CHECKING:
    import asyncio

    from ..._base.loops import Servant

T = TypeVar("T")
Function: TypeAlias = Callable[..., Any]

MAX_THREADS = 32
# Store work has threads of its own, so that slow handlers cannot keep an outcome from being stored.
STORE_POOL = Pool("store", 8)


class Mode(abc.ABC):
    __slots__ = ()

    @abc.abstractmethod
    async def run(self, function: Function, *args: Any) -> Any:
        """Call an application's function, sync or async, for its result."""

    @abc.abstractmethod
    async def wait(self, awaitable: Awaitable[T]) -> T:
        """Finish what an application's function returned."""

    @abc.abstractmethod
    async def blocking(self, work: Callable[[], T]) -> T:
        """Do work on the store or the audit log."""

    def close(self) -> None:  # noqa: B027 - most keep nothing
        """Release what was kept for one pass."""


def drive(path: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that waits only in the ways of `OnThread`."""
    try:
        path.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise RuntimeError("the call path suspended outside an event loop")


@types.coroutine
def change_thread() -> Generator[None, None, None]:
    """Suspend once, so that whoever drives this coroutine can go on with it on another thread."""
    yield


def is_async(function: Any) -> bool:
    if type(function) is types.FunctionType and function.__code__.co_flags & inspect.CO_COROUTINE:
        return True
    while isinstance(function, functools.partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


class OnThread(Mode):
    """One pass on a thread. All its coroutines run in one task, on `host_loop` if there is one."""

    __slots__ = ("_host_loop", "_is_interrupted", "_patience", "_servant")

    def __init__(
        self,
        host_loop: "asyncio.AbstractEventLoop | None" = None,
        patience: Callable[[], float] = float,
    ) -> None:
        self._host_loop, self._patience = host_loop, patience
        self._servant: Servant | None = None
        self._is_interrupted = False

    async def run(self, function: Function, *args: Any) -> Any:
        try:
            value = function(*args)
        except BaseException as error:
            if type(error).__name__ != "CancelledError" or isinstance(error, Exception):
                raise
            raise RuntimeError("a function was cancelled, though its caller was not") from error
        kind: type = type(value)
        return await self.wait(value) if _is_awaitable_type(kind) else value

    async def wait(self, awaitable: Awaitable[T]) -> T:
        if self._servant is None:
            from ..._base.loops import Servant  # importing asyncio costs a sync host 20 ms

            self._servant = Servant(self._host_loop, self._patience)
        try:
            return self._servant.finish(awaitable)
        except BaseException as error:
            if type(error).__name__ != "CancelledError":
                raise
            if self._is_interrupted:
                raise CallerLeft from None
            raise RuntimeError("a function was cancelled, though its caller was not") from error

    async def blocking(self, work: Callable[[], T]) -> T:
        return work()

    def interrupt(self) -> None:
        """Cancel the coroutine that is being waited for, if any. Any thread may call this."""
        self._is_interrupted = True
        if servant := self._servant:
            servant.interrupt()

    def close(self) -> None:
        if self._servant:
            servant, self._servant = self._servant, None
            servant.close()


class OnLoop(Mode):
    """A pass on the running event loop. Sync functions go to `pool`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    async def run(self, function: Function, *args: Any) -> Any:
        try:
            if is_async(function):
                return await function(*args)
            value = await self._off_loop(functools.partial(function, *args))
            # A sync function, such as a lambda, may hand back a coroutine.
            return await value if isinstance(value, Awaitable) else value
        except BaseException as error:
            import asyncio

            task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
            if task and not task.cancelling():
                raise RuntimeError("a function was cancelled, though its caller was not") from error
            raise

    async def wait(self, awaitable: Awaitable[T]) -> T:
        return await awaitable

    async def blocking(self, work: Callable[[], T]) -> T:
        return await _in_pool(STORE_POOL, work)

    async def _off_loop(self, work: Callable[[], T]) -> T:
        import asyncio

        future = self._pool.submit(work)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if future.running():
                self._pool.write_off(future)
            raise


class _Anywhere(Mode):
    """For work outside a pass, on a thread: nothing is kept between two waits."""

    async def run(self, function: Function, *args: Any) -> Any:
        value = function(*args)
        return await self.wait(value) if isinstance(value, Awaitable) else value

    async def wait(self, awaitable: Awaitable[T]) -> T:
        mode = OnThread()
        try:
            return await mode.wait(awaitable)
        finally:
            mode.close()

    async def blocking(self, work: Callable[[], T]) -> T:
        return work()


@functools.lru_cache(maxsize=512)
def _is_awaitable_type(kind: type) -> bool:
    return issubclass(kind, Awaitable)


def _in_pool(pool: Pool, work: Callable[[], T]) -> Awaitable[T]:
    import asyncio

    return asyncio.wrap_future(pool.submit(work))


#: How a sync method and its async twin wait outside a pass.
SYNC: Mode = _Anywhere()
ASYNC: Mode = OnLoop(Pool("hooks", MAX_THREADS))
