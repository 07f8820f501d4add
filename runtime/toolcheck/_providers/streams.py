"""Joining a streamed response, so that `respond` can tell a whole call from half of one."""

from collections.abc import AsyncIterable, Collection, Iterable
from typing import Any

from .joining import encodable, joined_text
from .targets import TargetName, target_named
from .wire import Call, Message, Received, received


class StreamJoiner:
    """The chunks of one streamed response, joined. `Toolbox.respond` takes it as the response.

    It keeps each call's argument text as the model wrote it, and never completes it.

    Args:
        target: The provider whose chunks these are.
        used_ids: Call ids from earlier in the conversation. A call that repeats one gets a new id.
    """

    def __init__(self, target: TargetName, *, used_ids: Collection[str] = ()) -> None:
        self._target = target_named(target)
        if self._target.joiner is None:
            raise ValueError(f"{target} does not stream its calls")
        self._joiner, self._used_ids = self._target.joiner(), frozenset(used_ids)
        self._text: list[str] = []
        self._has_chunks = self._knows_a_chunk = False

    def add(self, chunk: Any) -> str:
        """Take the next chunk, as a dict or the SDK's object, and return the text that it adds.

        Raises ValueError if the stream is malformed or past a limit. None of its calls runs then.
        """
        if chunk == "[DONE]":
            return ""
        try:
            if isinstance(chunk, str | bytes):
                raise ValueError("a chunk must be a dict or the SDK's object, not text")  # noqa: TRY004
            said = self._joiner.add(chunk)
        except ValueError as error:
            self._joiner.stop_reason, self._joiner.error = "error", str(error)
            raise
        self._has_chunks = True
        self._knows_a_chunk |= said is not None
        self._text += [said] if said else []
        return said or ""

    @property
    def text(self) -> str:
        """What the model has said to the user so far, without its thinking."""
        return joined_text(self._text)

    @property
    def refusal(self) -> str | None:
        """The model's words, if it declined to answer and the provider reports that apart."""
        return "".join(self._joiner.refusal) or None

    @property
    def ended(self) -> bool:
        """Whether the provider said that the response is over. If not, the stream was cut off."""
        return self.stop_reason not in (None, "error")

    @property
    def stop_reason(self) -> str | None:
        """The provider's stop reason in lower case, or `error` if the stream reported one."""
        return self._joiner.stop_reason or None

    @property
    def error(self) -> str | None:
        """The cause of the error that the stream reported."""
        return self._joiner.error

    @property
    def messages(self) -> list[Message]:
        """The model's turn, to add to the history before `Reply.messages`."""
        return [*map(encodable, self._joiner.messages(self._joiner.distinct_ids(self._used_ids)))]

    def _received(self, target: str) -> Received | None:
        """None if these are not chunks of `target`."""
        is_foreign = self._has_chunks and not self._knows_a_chunk
        if is_foreign or target_named(target).joiner is not self._target.joiner:
            return None
        calls = []
        for call, own_id in self._joiner.distinct_ids(self._used_ids).items():
            # Some servers send `{}` ahead of the real arguments, so alone it shows no end.
            may_go_on = call.arguments.is_empty_object and not (self.ended or call.came_whole)
            name, sent, is_cut = encodable(call.name), call.arguments.text, call.is_cut or may_go_on
            calls.append(
                Call(own_id, name, sent, call.is_custom, call.namespace, is_cut, caller=call.caller)
            )
        return received(calls, self._joiner.response_id, self.stop_reason, needs_stop=True)


def join_stream(target: TargetName, chunks: Iterable[Any]) -> StreamJoiner:
    """Read a stream to its end. An exception of the stream, or of `StreamJoiner.add`, passes."""
    joiner = StreamJoiner(target)
    for chunk in chunks:
        joiner.add(chunk)
    return joiner


async def ajoin_stream(target: TargetName, chunks: AsyncIterable[Any]) -> StreamJoiner:
    """`join_stream` for an async stream."""
    joiner = StreamJoiner(target)
    async for chunk in chunks:
        joiner.add(chunk)
    return joiner
