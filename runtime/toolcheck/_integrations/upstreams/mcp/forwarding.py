"""The handler of an upstream tool: it sends the call on, and says truly how that ended."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

from ...._base.text.decimals import parse_keeping_digits
from ...._base.text.strings import printable, shorten
from ...._base.values.context import CallContext, FactContext
from ...._base.values.results import PartialFailure, Refusal
from ...._contracts.contract import Contract
from ..failures import ErrorReply, NotSent, TimedOut, Unanswered, UpstreamError, Withheld
from ..loop import on_the_loop
from .channel import Message
from .relay import Relay, current_relay
from .servers import PinnedServer
from .session import OnProgress

log = logging.getLogger("toolcheck.upstream")

UPSTREAM_ERROR = "UPSTREAM_ERROR"
_SIGN_IN_REQUIRED = -32042
# The JSON-RPC errors by which the protocol says that a request was not acted on. "Invalid params"
# is not among them: the Python SDK also sends it for a ValidationError in the middle of a handler.
_NOT_ACTED_ON = (-32700, -32600, -32601, -32020, -32021, -32022, _SIGN_IN_REQUIRED)
# An internal error, and what a proxy sends for a lost connection or a timeout. After these, the
# work may even be going on.
_OUTCOME_UNKNOWN = (-32603, -32000, -32001)
_RESULT_KEYS = frozenset({"content", "structuredContent", "isError", "resultType", "_meta"})
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1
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

    async def __call__(self, args: dict[str, Any], ctx: CallContext[Any]) -> Message:
        # The client hears nothing of a look-up: neither its progress nor its error.
        relay = (None if isinstance(ctx, FactContext) else current_relay.get()) or Relay()
        params: Message = {"name": self.tool, "arguments": args}
        if self.server.upstream.pass_caller:
            params["_meta"] = self._caller_meta(ctx)
        try:
            self._check_fit()
            result = await on_the_loop(self._forward(params, relay))
        except UpstreamError as error:
            raise self._translated(error) from None
        if not (result.get("isError") or _is_tool_result(result)):
            if self.contract.risk == "read":
                raise self._reported([self.server.say("upstream.invalid")], may_have_acted=False)
            raise self._translated(Unanswered("its answer is not a valid MCP result"))
        content = result.get("content")
        data = {"content": content if isinstance(content, list) else []}
        if result.get("structuredContent") is not None:
            data["structuredContent"] = result["structuredContent"]
        if result.get("isError"):
            relay.error = data
            raise self._reported(_texts(data["content"]), may_have_acted=True)
        return data

    @staticmethod
    def _toolcheck_fact(data: Message) -> Any:
        """The guard's hook for what a check reads of `data`: the structured content, or else the
        one text, as JSON. Raises `ValueError` if there is neither."""
        if "structuredContent" in data:
            return data["structuredContent"]
        [text] = _texts(data["content"])
        return parse_keeping_digits(text.encode())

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

    def _caller_meta(self, ctx: CallContext[Any]) -> Message:
        """Only the values that the contract names are sent. Others may be the host's secrets, and
        do not count when the guard decides whether two calls are the same."""
        stated = ctx.caller.to_dict()
        caller = {key: stated[key] for key in ("user_id", "tenant_id", "permissions")}
        caller["values"] = {key: stated[key] for key in self.contract.context if key in ctx.values}
        key = {"toolcheck/idempotency_key": ctx.idempotency_key} if ctx.idempotency_key else {}
        return {"toolcheck/caller": caller, **key}

    async def _forward(self, params: Message, relay: Relay) -> Message:
        """`_call`, until our own client cancels."""
        sent, task, loop = asyncio.Event(), asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        if relay.cancelled.done():
            raise Refusal("CANCELLED")
        relay.cancelled.add_done_callback(lambda _: loop.call_soon_threadsafe(task.cancel))
        try:
            return await self._call(params, relay.on_progress or _ignore, sent)
        except asyncio.CancelledError:
            if not relay.cancelled.done():
                raise
        raise Unanswered("the client cancelled the call") if sent.is_set() else Refusal("CANCELLED")

    async def _call(self, params: Message, on_progress: OnProgress, sent: asyncio.Event) -> Message:
        """The last result. In 2026-07-28, a server that is not done asks to be called again."""
        timeout, own = self.server.upstream.timeout_seconds, self.contract.timeout_seconds
        if own:
            # We wait for a write past its contract's timeout, since a late result settles it.
            timeout = own if self.contract.risk == "read" else max(own, timeout)
        supervisor, clock = self.server.supervisor(), asyncio.get_running_loop().time
        result = await supervisor.call(params, timeout, on_progress, sent.set)
        deadline, pause = clock() + timeout, _FIRST_PAUSE
        while result.get("resultType") == "input_required":
            if result.get("inputRequests") or "requestState" not in result:
                raise ErrorReply(None, self.server.say("upstream.input"))
            if clock() > deadline:
                raise TimedOut(f"it still asked to be called again after {timeout:g} s")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            again = {**params, "requestState": result["requestState"]}
            try:
                result = await supervisor.call(again, timeout, on_progress, sent.set)
            except (NotSent, ErrorReply) as error:
                if isinstance(error, NotSent) or error.code in _NOT_ACTED_ON:
                    # That holds for this request only. The first one has started the work.
                    raise Unanswered(f"it had begun, and then {error}") from None
                raise
        return result

    def _reported(self, texts: list[str], may_have_acted: bool) -> Refusal:
        message = self.contract.errors.get(UPSTREAM_ERROR) or self.server.say("upstream.error")
        errors = [shorten(text, _KEPT_CHARACTERS) for text in texts[:_KEPT_ERRORS]]
        if may_have_acted and self.contract.risk != "read":
            warning = self.server.say("upstream.partial")
            return PartialFailure(UPSTREAM_ERROR, f"{message} {warning}", errors)
        return Refusal(UPSTREAM_ERROR, message, errors)

    def _translated(self, error: UpstreamError) -> Exception:
        """What to raise to the guard. Anything but a `Refusal` leaves a write's outcome unknown."""
        name, is_read = self.server.upstream.name, self.contract.risk == "read"
        if isinstance(error, Withheld):
            return Refusal("UNAVAILABLE", errors=[self.server.say("upstream.changed")])
        if isinstance(error, ErrorReply) and (is_read or error.code not in _OUTCOME_UNKNOWN):
            hint = [self.server.say("upstream.sign_in")] if error.code == _SIGN_IN_REQUIRED else []
            return self._reported([error.message, *hint], error.code not in _NOT_ACTED_ON)
        cause = printable(shorten(self.server.without_secrets(str(error)), 2000))
        if not (is_read or isinstance(error, NotSent)):
            return Unanswered(f"the server {name} may have run {self.tool}: {cause}")
        log.warning("the server %s did not run %s: %s", name, printable(self.tool), cause)
        if isinstance(error, TimedOut):
            return Refusal("TIMEOUT", retryable=True)
        return Refusal("UNAVAILABLE", errors=[self.server.say("upstream.down")], retryable=True)


def _is_tool_result(result: Message) -> bool:
    """A server that puts its answer anywhere else must not seem to succeed with nothing to say."""
    content = result.get("content")
    if result.get("resultType") not in (None, "complete") or not isinstance(content, list | None):
        return False
    return bool(content) or "structuredContent" in result or result.keys() <= _RESULT_KEYS


def _texts(content: list[Any]) -> list[str]:
    texts = (block.get("text") for block in content if isinstance(block, dict))
    return [text for text in texts if isinstance(text, str)]


def _ignore(progress: Message) -> None:
    """We ask for progress even when nobody watches, since it keeps a slow call from timing out."""
