"""The two ways of waiting: on a thread, and on an event loop.

The call path is written once, as coroutines. On a thread they never suspend, so `drive` runs them
without an event loop. On a loop, whatever blocks goes to a thread pool of our own. asyncio is
imported only where it is needed, since that import costs a sync host 20 ms.
"""

import abc
import concurrent.futures
import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ..._base.threads import Pool

if TYPE_CHECKING:
    import asyncio

    from ..._base.loops import Portal

T = TypeVar("T")
Function: TypeAlias = Callable[..., Any]

MAX_THREADS = 32
# Store work has threads of its own, so that slow handlers cannot keep an outcome from being stored.
STORE_POOL = Pool("store", 8)

_CANCELLED_ITSELF = "a function was cancelled, though its caller was not"


class CallerLeft(BaseException):
    """Ends a call that nobody waits for. It is no `Exception`, so no handler swallows it."""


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

    @abc.abstractmethod
    async def until_done(
        self, futures: Sequence[Any], seconds: float | None = None, *, shielded: bool = False
    ) -> None:
        """Wait for futures, and never cancel them. `shielded`: the waiting task is cancelled."""

    def close(self) -> None:  # noqa: B027 - only a thread keeps anything
        """Release what was kept for one call."""


def drive(path: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that waits only in the ways of `OnThread`."""
    try:
        path.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise RuntimeError("the call path suspended outside an event loop")


def is_async(function: Any) -> bool:
    if type(function) is types.FunctionType and function.__code__.co_flags & inspect.CO_COROUTINE:
        return True
    while isinstance(function, functools.partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


class OnThread(Mode):
    """One call on a thread. Its coroutines all run in one task, on `host_loop` if there is one.

    `grace` says how long that task may outlast the end of the host's loop.
    """

    __slots__ = ("_grace", "_host_loop", "_is_interrupted", "_portal")

    def __init__(
        self,
        host_loop: "asyncio.AbstractEventLoop | None" = None,
        grace: Callable[[], float] = lambda: 0,
    ) -> None:
        self._host_loop, self._grace = host_loop, grace
        self._portal: Portal | None = None
        self._is_interrupted = False

    async def run(self, function: Function, *args: Any) -> Any:
        try:
            value = function(*args)
        except BaseException as error:
            if _is_cancellation(error):
                raise RuntimeError(_CANCELLED_ITSELF) from error
            raise
        kind: type = type(value)
        return await self.wait(value) if value is not None and _is_awaitable_type(kind) else value

    async def wait(self, awaitable: Awaitable[T]) -> T:
        from ..._base.loops import Portal

        portal = self._portal or Portal(self._host_loop, self._grace)
        if self is not SYNC:  # which all threads share, and which therefore keeps nothing
            self._portal = portal
        try:
            return portal.finish(awaitable)
        except BaseException as error:
            if not _is_cancellation(error):
                raise
            if self._is_interrupted:
                raise CallerLeft from None
            raise RuntimeError(_CANCELLED_ITSELF) from error
        finally:
            if self is SYNC:
                portal.close()

    async def blocking(self, work: Callable[[], T]) -> T:
        return work()

    async def until_done(
        self, futures: Sequence[Any], seconds: float | None = None, *, shielded: bool = False
    ) -> None:
        concurrent.futures.wait(futures, seconds)

    def interrupt(self) -> None:
        """Cancel the coroutine that is being waited for, if any. Any thread may call this."""
        self._is_interrupted = True
        if portal := self._portal:
            portal.interrupt()

    def close(self) -> None:
        if self._portal:
            portal, self._portal = self._portal, None
            portal.close()


class OnLoop(Mode):
    """Calls on the running event loop. Sync functions go to `pool`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    async def run(self, function: Function, *args: Any) -> Any:
        try:
            if is_async(function):
                return await function(*args)
            value = await self._in_pool(self._pool, functools.partial(function, *args))
            # A sync function, such as a lambda, may hand back a coroutine.
            return await value if isinstance(value, Awaitable) else value
        except BaseException as error:
            import asyncio

            task = asyncio.current_task() if _is_cancellation(error) else None
            if task and not task.cancelling():
                raise RuntimeError(_CANCELLED_ITSELF) from error
            raise

    async def wait(self, awaitable: Awaitable[T]) -> T:
        return await awaitable

    async def blocking(self, work: Callable[[], T]) -> T:
        return await self._in_pool(STORE_POOL, work)

    async def until_done(
        self, futures: Sequence[Any], seconds: float | None = None, *, shielded: bool = False
    ) -> None:
        import asyncio

        # anyio cancels a cancelled task again at every await, unless its own shield is up.
        anyio = sys.modules.get("anyio") if shielded else None
        with anyio.CancelScope(shield=True) if anyio else contextlib.nullcontext():
            await asyncio.wait(list(map(asyncio.wrap_future, futures)), timeout=seconds)

    async def _in_pool(self, pool: Pool, work: Callable[[], T]) -> T:
        import asyncio

        future = pool.submit(work)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if future.running() and pool is self._pool:
                pool.abandon(future)
            raise


def _is_cancellation(error: BaseException) -> bool:
    """Whether it is asyncio's `CancelledError`, without importing asyncio to find out."""
    return type(error).__name__ == "CancelledError" and not isinstance(error, Exception)


@functools.lru_cache(maxsize=512)
def _is_awaitable_type(kind: type) -> bool:
    return issubclass(kind, Awaitable)


#: How a sync method and its async version wait, outside the functions of one call.
SYNC: Mode = OnThread()
ASYNC: Mode = OnLoop(Pool("hooks", MAX_THREADS))
