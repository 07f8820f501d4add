"""Listening to a LangChain model's stream, for the argument text as the model wrote it.

LangChain completes text that was cut off, and keeps neither the text nor a sign that it did so.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from ..._providers.wire import get, stop_name
from .arrival import Said


@dataclass(slots=True)
class _Stops:
    """Where a stream's stop reasons stand among the pieces of its calls."""

    has_stopped: bool = False
    went_on: bool = False

    def add(self, has_pieces: bool, stops: bool) -> None:
        # If every chunk has a stop reason, one beside a piece says nothing.
        if has_pieces or stops:
            self.went_on = has_pieces and self.has_stopped
        self.has_stopped |= stops


class Listener(BaseCallbackHandler):
    """It asks for no stream, so a model streams only if the application wants it to."""

    run_inline = True  # in order, and on the model's own thread
    raise_error = True  # a stream that was not heard must not pass for a whole response

    def __init__(self) -> None:
        self._chunks: dict[UUID, list[AIMessageChunk]] = defaultdict(list)
        self._events: dict[UUID, list[Any]] = defaultdict(list)
        self._calls: dict[str | None, list[Said]] = {}
        self._stops: dict[UUID, _Stops] = defaultdict(_Stops)
        self._went_on: dict[str | None, bool] = {}

    def calls_of(self, message: AIMessage) -> list[Said] | None:
        """The text of each of `message.tool_calls` that was heard. None if it was not streamed."""
        return self._calls.get(message.id)

    def stopped_falsely(self, message: AIMessage) -> bool:
        """Whether a call went on after the stop reason, and nothing marked the end after it."""
        return self._went_on.get(message.id, False)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        heard, message = self._chunks[run_id], getattr(chunk, "message", None)
        if pieces := getattr(message, "tool_call_chunks", None):
            heard.append(AIMessageChunk(content="", tool_call_chunks=pieces))
        reason = get(getattr(chunk, "generation_info", None), "finish_reason")
        self._stops[run_id].add(bool(pieces), bool(stop_name(reason)))

    def on_stream_event(self, event: Any, *, run_id: UUID, **_: Any) -> None:
        self._events[run_id].append(event)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        chunks, events = self._chunks.pop(run_id, None), self._events.pop(run_id, None)
        stops = self._stops.pop(run_id, _Stops())
        for generation in (each for choices in response.generations for each in choices):
            message_id = getattr(getattr(generation, "message", None), "id", None)
            self._went_on[message_id] = stops.went_on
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
