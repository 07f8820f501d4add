"""What a framework's run supplies to each call: its caller, deps, metadata and conversation."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeAlias, TypeVar

from ..._base.values.context import Context
from ..._guard.checks.sources.results import is_envelope, parsed
from ..._guard.checks.sources.transcript import without_outcomes
from ..._guard.conversations.conversation import Conversation
from ..._providers.wire import Message
from .bridge import Bridge

RunT = TypeVar("RunT")
#: From a framework's run context to ours. Sync or async.
ContextOf: TypeAlias = Callable[[RunT], Context | Awaitable[Context]]
ConversationOf: TypeAlias = Callable[[RunT], Conversation | Awaitable[Conversation]]


@dataclass(frozen=True)
class Supplies(Generic[RunT]):
    """An adapter's options. `deps` and `metadata` are values, or functions of the run."""

    context: ContextOf[RunT]
    deps: Any = None
    metadata: Any = None
    conversation: ConversationOf[RunT] | None = None

    async def caller(self, bridge: Bridge, run: RunT) -> Context:
        caller = self.context(run)
        if isinstance(caller, Awaitable):
            caller = await bridge.mode.wait(caller)
        if not isinstance(caller, Context):
            raise TypeError(f"context must return a toolcheck.Context, not {type(caller).__name__}")
        return caller

    async def for_call(
        self, bridge: Bridge, run: RunT, history: Iterable[Message]
    ) -> tuple[Bridge, Context]:
        """The bridge and the caller of one call. `history` is in the shape of `openai`."""
        if self.conversation:
            conversation = await _finished(bridge, self.conversation(run))
            bridge = replace(bridge, place=bridge.place or "")  # its words are not the history's
        else:
            conversation = Conversation()
            await bridge.mode.blocking(lambda: conversation.add_messages("openai", history))
        deps, metadata = [await _value(bridge, given, run) for given in (self.deps, self.metadata)]
        supplied = replace(bridge, deps=deps, metadata=metadata, conversation=conversation)
        return supplied, await self.caller(bridge, run)


async def _value(bridge: Bridge, given: Any, run: Any) -> Any:
    # Other things that can be called, such as a session factory, are themselves the value.
    is_function = inspect.isroutine(given) or isinstance(given, functools.partial)
    return await _finished(bridge, given(run)) if is_function else given


async def _finished(bridge: Bridge, value: Any) -> Any:
    return await bridge.mode.wait(value) if inspect.iscoroutine(value) else value


def user_message(text: str, is_ours: bool = False) -> Message:
    """Anyone can type what looks like an outcome, so only one that we added may be a source."""
    return {"role": "user", "content": text if is_ours else without_outcomes(text)}


def call_message(call_id: str | None, name: str | None, arguments: Any, at: int) -> Message:
    """`at` is the index of the framework's message that holds the call."""
    call = {"id": call_id, "function": {"name": name, "arguments": arguments or "{}"}}
    return {"role": "assistant", "tool_calls": [call], "at": at}


def result_message(call_id: str, texts: Iterable[str], failed: bool) -> Message:
    """What a tool said in failing gives no value a source. Our own refusals never do."""
    parts = [{"type": "text", "text": text} for text in texts if not failed or _is_refusal(text)]
    return {"role": "tool", "tool_call_id": call_id, "content": parts}


def _is_refusal(text: str) -> bool:
    return is_envelope(result := parsed(text)) and result["code"] != "OK"
