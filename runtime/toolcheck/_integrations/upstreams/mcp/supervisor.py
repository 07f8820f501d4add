"""Keeping one server running, and knowing which of its tools still match their pins."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from ...._base.text.strings import printable, shorten
from ..failures import ErrorReply, NotSent, TimedOut, UpstreamError, Withheld
from ..loop import Tasks
from ..settings import Upstream
from .channel import Message
from .session import OnProgress, Session

log = logging.getLogger("toolcheck.upstream")

#: From the live tools to those that must be withheld, each with the cause. It may take a while.
Compare: TypeAlias = Callable[[Mapping[str, Message]], Mapping[str, str]]

# How long to leave a server alone after one, two, ... failed starts in a row.
_PAUSES = (0, 0.5, 1, 2, 5, 10)
_PING_SECONDS = 5
# A header mismatch, and an unsupported revision: the server has changed since we listed its tools.
_OUT_OF_DATE = (-32020, -32022)
# A server that announces a change whenever it is asked for its list would never be ready.
_MAX_LISTINGS = 3


class Supervisor:
    """It lives on the upstream loop. Only `withheld` may be read from elsewhere."""

    def __init__(self, upstream: Upstream, compare: Compare, on_change: Callable[[], None]) -> None:
        self._upstream, self._compare, self._on_change = upstream, compare, on_change
        self.withheld: Mapping[str, str] = {}
        self._session: Session | None = None
        self._tasks = Tasks()
        self._preparing: asyncio.Task[None] | None = None
        self._pinging: asyncio.Task[None] | None = None
        self._listening: asyncio.Task[None] | None = None
        self._is_stale, self._listed_at = True, 0.0
        self._failed_starts, self._next_start = 0, 0.0
        # Why the last start or listing failed. No call is sent until one has succeeded.
        self._failure = ""
        self._calls: set[asyncio.Future[None]] = set()

    async def ready(self, tool: str | None = None) -> Session:
        """A session whose list has been compared with the pin. Raises `NotSent`."""
        if self._pinging and not self._pinging.done():
            # A write that is sent to a hung server would end as unknown, for nothing.
            await asyncio.wait([self._pinging], timeout=self._upstream.start_timeout_seconds)
            if not self._pinging.done():
                raise NotSent("it does not answer")
        if not self._is_ready():
            await asyncio.wait([self._prepare_soon()])
        if self._failure or self._session is None or not self._session.is_open:
            raise NotSent(self._failure or "it was stopped")
        if tool is not None and tool in self.withheld:
            raise Withheld(self.withheld[tool])
        return self._session

    async def call(
        self, params: Message, timeout: float, on_progress: OnProgress, on_send: Callable[[], None]
    ) -> Message:
        """The result of `tools/call`. It is sent again only if it cannot have been acted on."""
        session = await self.ready(params["name"])
        try:
            return await self._call(session, params, timeout, on_progress, on_send)
        except NotSent:
            if session.is_open:
                raise
        except ErrorReply as error:
            if error.code not in _OUT_OF_DATE:
                raise
        # The server had gone or changed, and we had not noticed yet.
        session = await self.ready(params["name"])
        return await self._call(session, params, timeout, on_progress, on_send)

    async def close(self, seconds: float) -> None:
        """Stop the server, once its running calls have ended or `seconds` have passed."""
        if self._calls:
            await asyncio.wait(self._calls, timeout=seconds)
        session, self._session = self._session, None
        await self._tasks.stop()
        if session:
            await session.close()

    async def _call(
        self,
        session: Session,
        params: Message,
        timeout: float,
        on_progress: OnProgress,
        on_send: Callable[[], None],
    ) -> Message:
        loop = asyncio.get_running_loop()
        running, deadline = loop.create_future(), loop.time() + timeout
        self._calls.add(running)
        on_send()
        try:
            return await session.call_tool(params, timeout, on_progress)
        except (TimedOut, asyncio.CancelledError):
            if not (self._pinging and not self._pinging.done()):
                self._pinging = self._tasks.start(self._stop_if_hung(session, deadline))
            raise
        except UpstreamError:
            # Behind a URL, an error may be the only sign that the server was replaced.
            self._is_stale |= bool(self._upstream.url)
            raise
        finally:
            self._calls.discard(running)
            running.set_result(None)

    async def _stop_if_hung(self, session: Session, deadline: float) -> None:
        """Stop a server that answers no ping. Some do one thing at a time and cannot answer while
        they work, so we first wait until `deadline`, and for every call that is still running."""
        ping = self._tasks.start(session.answers())
        least = min(_PING_SECONDS, self._upstream.timeout_seconds)
        await asyncio.wait([ping], timeout=max(least, deadline - asyncio.get_running_loop().time()))
        while self._calls and not ping.done():
            awaited: list[asyncio.Future[Any]] = [ping, *self._calls]
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        if not ping.done():
            session.lose("it answers no ping, and was stopped")

    def _is_ready(self) -> bool:
        if self._is_stale or self._is_preparing() or not (self._session and self._session.is_open):
            return False
        age = asyncio.get_running_loop().time() - self._listed_at
        return age < self._session.list_seconds

    def _is_preparing(self) -> bool:
        return self._preparing is not None and not self._preparing.done()

    def _prepare_soon(self) -> asyncio.Task[None]:
        if self._preparing is None or self._preparing.done():
            self._preparing = self._tasks.start(self._prepare())
        return self._preparing

    async def _prepare(self) -> None:
        seconds, loop = self._upstream.start_timeout_seconds, asyncio.get_running_loop()
        if self._session and self._session.is_open:
            try:
                async with asyncio.timeout(max(seconds, self._upstream.timeout_seconds)):
                    return await self._compare_list(self._session)
            except Exception as error:  # noqa: BLE001 - unchecked, the session must not be used
                self._failure = f"cannot list its tools: {self._cause(error)}"
                self._warn(self._failure)
            if self._calls and not self._upstream.url and self._session.is_open:
                return  # a restart would kill its running calls, so new ones are refused instead
        await self._discard()
        if loop.time() < self._next_start:
            return
        try:
            async with asyncio.timeout(seconds):
                session = self._session = Session(self._upstream, self._changed)
                await session.open()
                await self._compare_list(session)
        except Exception as error:  # noqa: BLE001 - whatever it is, only this server is down
            self._failure = self._cause(error)
            self._warn(f"did not start: {self._failure}")
            self._next_start = loop.time() + _PAUSES[min(self._failed_starts, len(_PAUSES) - 1)]
            self._failed_starts += 1
            await self._discard()
        else:
            self._failed_starts = 0

    async def _compare_list(self, session: Session) -> None:
        if self._listening is None or self._listening.done():
            self._listening = self._tasks.start(self._listen(session))
        try:
            for _ in range(_MAX_LISTINGS):
                self._is_stale = False
                tools = await session.list_tools()
                withheld = await asyncio.to_thread(self._compare, tools)
                if not self._is_stale:
                    break
        except BaseException:
            self._is_stale = True
            raise
        self._listed_at, self._failure = asyncio.get_running_loop().time(), ""
        before, self.withheld = self.withheld, withheld
        for tool in (tool for tool in withheld if tool not in before):
            self._warn(f"has its tool {tool} withheld: {withheld[tool]}. Run `toolcheck pull`")
        if before.keys() != withheld.keys():
            self._on_change()

    async def _listen(self, session: Session) -> None:
        await session.hear_changes()
        self._is_stale = True

    def _changed(self) -> None:
        self._is_stale, session = True, self._session
        if session is None or self._is_preparing():
            return
        if session.loss:
            self._warn(f"is down, and starts again with the next call: {session.loss}")
            self._tasks.start(session.close())
        else:
            self._prepare_soon()

    async def _discard(self) -> None:
        session, self._session = self._session, None
        if self._listening:
            self._listening.cancel()
        self._listening = None
        if session and self._upstream.url and self._calls:
            # A server that takes no new requests may yet answer those that it has.
            self._tasks.start(_close_after(set(self._calls), session))
        elif session:
            await session.close()

    def _cause(self, error: Exception) -> str:
        cause = str(error) or type(error).__name__
        if isinstance(error, TimeoutError):
            cause = f"it was not ready within {self._upstream.start_timeout_seconds:g} s"
        return self._session.secrets.text(cause) if self._session else cause

    def _warn(self, text: str) -> None:
        log.warning("the server %s %s", self._upstream.name, printable(shorten(text, 2000)))


async def _close_after(calls: set[asyncio.Future[None]], session: Session) -> None:
    try:
        await asyncio.wait(calls)
    finally:
        await session.close()
