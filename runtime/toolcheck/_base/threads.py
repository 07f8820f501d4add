"""Threads of our own: bounded, started on demand, and safe across a fork.

They are daemons, so that a handler that hangs cannot hold up the exit for ever.
"""

import contextvars
import logging
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

log = logging.getLogger("toolcheck")

_IDLE_SECONDS = 5.0
_MAX_GROWTH = 4

# The pool and the future of the work that this code is a part of.
_inside: contextvars.ContextVar["tuple[Pool, Future[Any]] | None"] = contextvars.ContextVar(
    "toolcheck_work", default=None
)


class NoThread(Exception):
    """The process may not start another thread."""


class Forkable(Protocol):
    def reset(self) -> None:
        """Forget the locks, threads and connections of the parent process."""


_forkables: "weakref.WeakSet[Forkable]" = weakref.WeakSet()


def reset_after_fork(owner: Forkable) -> None:
    """Reset `owner` now, and again in the child of every fork."""
    owner.reset()
    _forkables.add(owner)


def _reset_all() -> None:
    for owner in list(_forkables):
        owner.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)


def start_thread(name: str, work: Callable[[], object]) -> None:
    """Raises `NoThread`."""
    try:
        threading.Thread(target=work, name=f"toolcheck-{name}", daemon=True).start()
    except RuntimeError as error:
        raise NoThread(str(error)) from None


class Pool:
    """Runs work in order of arrival on at most `size` threads, which end when they are idle.

    With `nests`, work may submit more and wait for it. That gets a thread of its own, since every
    thread of the pool might be waiting in the same way.
    """

    def __init__(self, name: str, size: int, *, nests: bool = False) -> None:
        self._name, self._size, self._nests = name, size, nests
        reset_after_fork(self)

    def reset(self) -> None:
        self._arrived = threading.Condition()
        self._queue: deque[tuple[Future[Any], contextvars.Context, Callable[[], Any]]] = deque()
        self._threads = self._idle = self._abandoned = 0

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """`work` gets the caller's context variables. Raises `NoThread` if there is none at all."""
        future: Future[T] = Future()
        context = contextvars.copy_context()
        if self._nests:
            outer = _inside.get()
            context.run(_inside.set, (self, future))
            if outer and outer[0] is self and not outer[1].done():
                start_thread(self._name, lambda: _run(future, context, work))
                return future
        with self._arrived:
            if self._abandoned >= _MAX_GROWTH * self._size:
                raise NoThread("every thread is held by a function that nobody waits for any more")
            if len(self._queue) >= self._idle:
                self._grow()
            self._queue.append((future, context, work))
            self._arrived.notify()
        return future

    def abandon(self, future: Future[Any]) -> None:
        """Nobody waits for this work any more. It may hang for ever, so its thread is replaced."""
        with self._arrived:
            self._abandoned += 1
            if self._queue:
                self._grow()
        future.add_done_callback(self._take_back)

    def _take_back(self, _: object) -> None:
        with self._arrived:
            self._abandoned -= 1

    def _grow(self) -> None:
        if self._threads < min(self._size + self._abandoned, _MAX_GROWTH * self._size):
            try:
                start_thread(self._name, self._serve)
                self._threads += 1
            except NoThread:
                if not self._threads:
                    raise

    def _serve(self) -> None:
        while job := self._next():
            _run(*job)
            del job  # an idle thread must not keep a call's values alive

    def _next(self) -> tuple[Future[Any], contextvars.Context, Callable[[], Any]] | None:
        with self._arrived:
            self._idle += 1
            self._arrived.wait_for(lambda: self._queue or self._has_too_many(), _IDLE_SECONDS)
            self._idle -= 1
            if self._queue and not self._has_too_many():
                return self._queue.popleft()
            self._threads -= 1
            self._arrived.notify()  # this thread may have been woken for work that it leaves
            return None

    def _has_too_many(self) -> bool:
        """Whether an abandoned thread has come back, so that its replacement is one too many."""
        return self._threads > self._size + self._abandoned


def _run(future: Future[T], context: contextvars.Context, work: Callable[[], T]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(context.run(work))
    except StopIteration as error:
        # An asyncio future cannot carry this exception, and its waiter would wait for ever.
        failure = RuntimeError("a function raised StopIteration")
        failure.__cause__ = error
        future.set_exception(failure)
    except BaseException as error:  # noqa: BLE001 - handed to whoever reads the future
        future.set_exception(error)


class Ticker:
    """Calls a method at an interval, until it returns False or its object is collected."""

    def __init__(self, name: str, tick: Callable[[], bool], seconds: float) -> None:
        self._name, self._tick, self._seconds = name, weakref.WeakMethod(tick), seconds
        reset_after_fork(self)

    def reset(self) -> None:
        self._lock, self._hurry = threading.Lock(), threading.Event()
        self._is_running = self._is_wanted = False

    def start(self, *, at_once: bool = False) -> None:
        """Make sure that another tick will come. Raises `NoThread`."""
        with self._lock:
            self._is_wanted = True
            if not self._is_running:
                start_thread(self._name, self._run)
                self._is_running = True
        if at_once:
            self._hurry.set()

    def _run(self) -> None:
        while True:
            self._hurry.wait(self._seconds)
            self._hurry.clear()
            self._is_wanted = False
            goes_on = self._tick_once()
            with self._lock:
                if not (goes_on or self._is_wanted):
                    self._is_running = False
                    return

    def _tick_once(self) -> bool:
        tick = self._tick()
        try:
            return tick is not None and tick()
        except Exception:
            log.exception("background work failed, and will be tried again")
            return True
