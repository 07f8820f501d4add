"""The handler of an upstream tool: it sends the call on, and says truly how that ended."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

from ...._base.text.strings import printable, shorten
from ...._base.values.results import Refusal
from ...._contracts.contract import Contract
from ..failures import ErrorReply, NotSent, TimedOut, Unanswered, UpstreamError, Withheld
from ..loop import on_the_loop
from .channel import Message
from .relay import Relay, current_relay
from .servers import PinnedServer

log = logging.getLogger("toolcheck.upstream")

UPSTREAM_ERROR = "UPSTREAM_ERROR"
# An internal error, a lost connection and a timeout further on: each may come in mid-work.
_MAY_HAVE_ACTED = (-32603, -32000, -32001)
_MAX_ROUNDS = 10
_KEPT_ERRORS, _KEPT_CHARACTERS = 10, 4000


@dataclass(frozen=True)
class Forwarder:
    """Its data is the server's result: `content`, and `structuredContent` if there is any."""

    server: PinnedServer
    contract: Contract

    @property
    def tool(self) -> str:
        """The server's own name for the tool."""
        return self.contract.name.removeprefix(self.server.upstream.prefix)

    @property
    def is_withheld(self) -> bool:
        return self.contract.name in self.server.misfits or self.tool in self.server.withheld

    async def __call__(self, args: dict[str, Any], ctx: object) -> Message:
        relay = current_relay.get() or Relay()
        try:
            self._check_fit()
            result = await on_the_loop(self._forward(args, relay))
        except UpstreamError as error:
            raise self._translated(error) from None
        content = result.get("content")
        data = {"content": content if isinstance(content, list) else []}
        if result.get("structuredContent") is not None:
            data["structuredContent"] = result["structuredContent"]
        if result.get("isError"):
            relay.error = data
            raise self._reported(_texts(data["content"]))
        return data

    async def _toolcheck_ready(self) -> None:
        """The guard's hook before it asks a person, or takes their yes. Raises `Refusal`."""
        try:
            self._check_fit()
            await on_the_loop(self.server.supervisor().ready(self.tool))
        except NotSent as error:
            raise self._translated(error) from None

    def _check_fit(self) -> None:
        if self.contract.name in self.server.misfits:
            raise Withheld(self.server.misfits[self.contract.name])

    async def _forward(self, args: dict[str, Any], relay: Relay) -> Message:
        sent, task, loop = asyncio.Event(), asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        if relay.cancelled.done():
            raise Refusal("CANCELLED")
        relay.cancelled.add_done_callback(lambda _: loop.call_soon_threadsafe(task.cancel))
        try:
            return await self._call(args, relay, sent)
        except asyncio.CancelledError:
            if not relay.cancelled.done():
                raise
        raise Unanswered("the client cancelled the call") if sent.is_set() else Refusal("CANCELLED")

    async def _call(self, args: dict[str, Any], relay: Relay, sent: asyncio.Event) -> Message:
        params: Message = {"name": self.tool, "arguments": args}
        patience, own = self.server.upstream.timeout_seconds, self.contract.timeout_seconds
        if own:
            # A write is heard out past its timeout, so that a late result settles it.
            patience = own if self.contract.risk == "read" else max(own, patience)
        on_progress = relay.on_progress or _ignore
        for _ in range(_MAX_ROUNDS):
            result = await self.server.supervisor().call(params, patience, on_progress, sent.set)
            if result.get("resultType", "complete") == "complete":
                return result
            if result.get("inputRequests") or "requestState" not in result:
                raise ErrorReply(None, "the tool asks for input, which toolcheck does not pass on")
            params = {**params, "requestState": result["requestState"]}
        raise Unanswered(f"it asked to be called again {_MAX_ROUNDS} times")

    def _reported(self, texts: list[str]) -> Refusal:
        message = self.contract.errors.get(UPSTREAM_ERROR) or self.server.say("upstream.error")
        return Refusal(UPSTREAM_ERROR, message, texts)

    def _translated(self, error: UpstreamError) -> Exception:
        """A refusal promises that nothing changed. Any other error leaves a write unknown."""
        name, is_read = self.server.upstream.name, self.contract.risk == "read"
        if isinstance(error, Withheld):
            return Refusal("UNAVAILABLE", errors=[self.server.say("upstream.changed")])
        if isinstance(error, ErrorReply) and (is_read or error.code not in _MAY_HAVE_ACTED):
            return self._reported([shorten(error.message, _KEPT_CHARACTERS)])
        cause = printable(shorten(self.server.without_secrets(str(error)), 2000))
        if not (is_read or isinstance(error, NotSent)):
            return Unanswered(f"the server {name} may have run {self.tool}: {cause}")
        log.warning("the server %s did not run %s: %s", name, printable(self.tool), cause)
        if isinstance(error, TimedOut):
            return Refusal("TIMEOUT", retryable=True)
        return Refusal("UNAVAILABLE", errors=[self.server.say("upstream.down")], retryable=True)


def _texts(content: list[Any]) -> list[str]:
    texts = (block.get("text") for block in content if isinstance(block, dict))
    return [shorten(t, _KEPT_CHARACTERS) for t in texts if isinstance(t, str)][:_KEPT_ERRORS]


def _ignore(progress: Message) -> None:
    """Progress is asked for all the same, since it shows that a slow call is alive."""
