"""Listening to a LangChain model's stream, for the argument text as the model wrote it.

LangChain completes text that was cut off, and keeps neither the text nor a sign that it did so.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from .arrival import Said


class Listener(BaseCallbackHandler):
    """It asks for no stream, so a model streams only if the application wants it to."""

    run_inline = True  # in order, and on the model's own thread
    raise_error = True  # a stream that was not heard must not pass for a whole response

    def __init__(self) -> None:
        self._chunks: dict[UUID, list[AIMessageChunk]] = defaultdict(list)
        self._events: dict[UUID, list[Any]] = defaultdict(list)
        self._calls: dict[str | None, list[Said]] = {}

    def calls_of(self, message: AIMessage) -> list[Said] | None:
        """The text of each of `message.tool_calls` that was heard. None if it was not streamed."""
        return self._calls.get(message.id)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        heard, message = self._chunks[run_id], getattr(chunk, "message", None)
        if pieces := getattr(message, "tool_call_chunks", None):
            heard.append(AIMessageChunk(content="", tool_call_chunks=pieces))

    def on_stream_event(self, event: Any, *, run_id: UUID, **_: Any) -> None:
        self._events[run_id].append(event)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        chunks, events = self._chunks.pop(run_id, None), self._events.pop(run_id, None)
        for generation in (each for choices in response.generations for each in choices):
            message_id = getattr(getattr(generation, "message", None), "id", None)
            if events is not None:
                self._calls[message_id] = list(_calls_in_events(events))
            elif chunks is not None:
                self._calls[message_id] = list(_calls_in_chunks(chunks))
            else:
                self._calls.pop(message_id, None)


def _calls_in_chunks(chunks: list[AIMessageChunk]) -> Iterator[Said]:
    for call in add_ai_message_chunks(*chunks).tool_call_chunks if chunks else ():
        # The others are among `invalid_tool_calls`, which keep their text.
        if AIMessageChunk(content="", tool_call_chunks=[call]).tool_calls:
            yield Said(call["id"], call["name"], call["args"] or "")


def _calls_in_events(events: list[Any]) -> Iterator[Said]:
    """The events of `stream_events(version="v3")`. There, only whole text becomes a call."""
    pieces = defaultdict[Any, list[str]](list)
    for event in events:
        match event:
            case {"index": index, "delta": {"type": "tool-call-delta", "args": str(piece)}}:
                pieces[index].append(piece)
            case {"event": "content-block-finish", "content": {"type": "tool_call"} as call}:
                text = "".join(pieces[event["index"]])
                yield Said(call.get("id"), call.get("name"), text or call.get("args") or "")


_listener: ContextVar[Listener | None] = ContextVar("toolcheck_listener", default=None)
register_configure_hook(_listener, inheritable=True)


@contextlib.contextmanager
def listening() -> Iterator[Listener]:
    """Hear every model that is called inside. The middleware of several Toolboxes share one."""
    listener = _listener.get() or Listener()
    token = _listener.set(listener)
    try:
        yield listener
    finally:
        _listener.reset(token)
