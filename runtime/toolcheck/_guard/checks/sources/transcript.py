"""Reading a conversation's entries into an index: who said what, and which call was answered."""

import hashlib
import json
import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ...._base.text.lazy_regex import lazy_regex
from ...._base.text.messages import LANGUAGES, say
from ...._providers.entries import Entry, ToolCall, ToolOutput, UserText
from .index import Index, Spellings
from .results import Sent, is_envelope, parsed

MAX_CHARACTERS = 16_000_000
_LEAST_SIZE = 100  # what any entry counts for, since even an empty one takes memory

log = logging.getLogger("toolcheck")

# Our outcome message to the end of its line, or the start of what may be a bare result of ours.
# A host may have joined either to what the user wrote next.
_OPENINGS = tuple(
    say("outcome", language, tool="\0", result="").split("\0")[0] for language in LANGUAGES
)
_OUTCOME = lazy_regex(
    rf"(?:{'|'.join(map(re.escape, _OPENINGS))})(?P<tool>\S*)(?P<which>[^\n{{]*)(?P<result>.*)"
)
_OURS = lazy_regex(_OUTCOME.pattern + r"""|\{\s*["']success["']: ?\w+,\s*["']code["']: ?["']""")
_TRACE_ID = lazy_regex(r"""["']trace_id["']:""")
_STRING_OR_BRACE = lazy_regex(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[{}]""", re.DOTALL)
_NOT_OK = lazy_regex(r'"success": ?false')


@dataclass(slots=True)
class _Calls:
    """The calls of one reply that share an id, or that have none and share a name."""

    turn: int
    unanswered: deque[str] = field(default_factory=deque)  # their tools
    sent: Sent = field(default_factory=Sent)


class Transcript:
    """The part of `Conversation` that knows no provider."""

    def __init__(self, spellings: Spellings) -> None:
        self._spellings = spellings
        self._turn = 0
        self._place = ""
        self._may_forget = True
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._index = Index(self._spellings)
        self._size = 0
        self._calls: dict[tuple[str, str], _Calls] = {}
        self._waiting: dict[tuple[str, str], Sent] = {}  # by tool and trace id

    def _read(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, ToolCall):
                self._read_call(entry)
                continue
            self._turn += 1
            if isinstance(entry, UserText):
                self._place = place_after(self._place, entry.text)
                self._read_user(entry.text)
            else:
                self._read_output(entry)

    def _read_whole(self, entries: Iterable[Entry]) -> None:
        """Raises ValueError as soon as the entries pass the limit, and forgets none of them."""
        self._may_forget = False
        try:
            self._read(entries)
        finally:
            self._may_forget = True

    def add_user(self, text: str) -> None:
        """Add something that the user wrote. Never pass a document or a tool's output here."""
        if not isinstance(text, str):
            raise TypeError(f"the user's text must be a str, not {type(text).__name__}")
        self._read([UserText(text)])

    def add_result(self, tool: str, arguments: Any, data: Any) -> None:
        """Add the `data` of an OK result, with the arguments of its call as text or a mapping.

        Raises TypeError if either is not JSON data, and ValueError if it is nested too deeply.
        """
        if not isinstance(tool, str):
            raise TypeError(f"the tool must be named by a str, not {type(tool).__name__}")
        sent, text = _as_text(arguments), _as_json(data)
        if self._has_room(len(sent) + len(text)):
            self._index.add_result(tool, Sent(sent), text)

    def _read_user(self, text: str) -> None:
        if not self._has_room(len(text)):
            return
        start = end = 0
        while ours := _OURS.search(text, end):
            closed = ours.end() if ours["result"] is not None else _object_end(text, ours.start())
            end = closed or len(text)
            # Many APIs begin an answer as we do. One that the user pasted has no `trace_id`.
            if closed and ours["result"] is None and not _TRACE_ID.search(text, ours.start(), end):
                continue
            self._index.add_user(text[start : ours.start()])
            start = end
            outcome = parsed(ours["result"] or "")
            # An outcome counts only for a call that is known, since its echoes must be left out.
            if is_envelope(outcome) and (
                sent := self._waiting.get((ours["tool"], str(outcome["trace_id"])))
            ):
                self._index.add_result(ours["tool"], sent, ours["result"])
        self._index.add_user(text[start:])

    def _read_call(self, call: ToolCall) -> None:
        arguments = _readable(call.arguments)
        is_known = arguments is not None and self._has_room(len(arguments))
        for key in answer_keys(call):
            calls = self._calls.get(key)
            # Some servers use an id again in a later reply.
            if calls is None or calls.turn != self._turn:
                calls = self._calls[key] = _Calls(self._turn)
            calls.unanswered.append(call.name if is_known and isinstance(call.name, str) else "")
            calls.sent.add(arguments if is_known and arguments else "")

    def _read_output(self, output: ToolOutput) -> None:
        keys = answer_keys(output)
        calls = self._calls.get(keys[0]) if keys else None
        if calls is None or not calls.unanswered:
            return
        tool, texts = calls.unanswered.popleft(), texts_of(output)
        if not tool or output.name not in (None, "", tool):
            return
        if not self._has_room(sum(max(len(text), _LEAST_SIZE) for text in texts)):
            return
        failures = (parsed(text) for text in texts if _NOT_OK.search(text))
        if refusal := next(filter(is_envelope, failures), None):
            # A host may give all calls one trace id, so any of them may be the one that waited.
            self._waiting.setdefault((tool, str(refusal["trace_id"])), Sent()).include(calls.sent)
        elif not output.is_error:
            for text in texts:
                self._index.add_result(tool, calls.sent, text)

    def _has_room(self, size: int) -> bool:
        """Make room by forgetting, which can only take a value's source away."""
        if size > MAX_CHARACTERS:
            log.warning("a message of over %d characters gives no value a source", MAX_CHARACTERS)
            return False
        size = max(size, _LEAST_SIZE)
        if self._size + size > MAX_CHARACTERS:
            if not self._may_forget:
                raise ValueError(f"a conversation may have at most {MAX_CHARACTERS:,} characters")
            log.warning("a conversation passed %d characters, and starts afresh", MAX_CHARACTERS)
            self._start_afresh()
        self._size += size
        return True


def outcomes_in(text: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each outcome message of ours in a text: its tool, how it names the call, and its result."""
    for found in _OUTCOME.finditer(text):
        if is_envelope(result := parsed(found["result"])):
            yield found["tool"], found["which"], result


def without_outcomes(text: str) -> str:
    """For text that a person may have typed, in which an outcome message would be a forgery."""
    return _OUTCOME.sub("", text)


def as_quoted(text: str) -> str:
    """What a person typed, changed so that none of it passes for an outcome message."""
    for opening in _OPENINGS:
        text = text.replace(opening, opening.replace("[", "(").replace("]", ")"))
    return text


def place_after(place: str, text: str) -> str:
    """A digest of all that the user has said, which tells one conversation from another."""
    words = without_outcomes(text).strip().encode(errors="replace")
    return hashlib.sha256(place.encode() + words).hexdigest() if words else place


def _object_end(text: str, start: int) -> int | None:
    """Where an object ends, written as JSON or as Python prints it. None if it was cut off."""
    depth = 0
    for mark in _STRING_OR_BRACE.finditer(text, start):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if depth == 0:
            return mark.end()
    return None


def answer_keys(entry: ToolCall | ToolOutput) -> list[tuple[str, str]]:
    """What an answer can be matched by, the surest first."""
    stated = {"id": entry.id, "name": entry.name}
    return [(kind, str(value)) for kind, value in stated.items() if value not in (None, "")]


def texts_of(output: ToolOutput) -> list[str]:
    """Each block as text. Blocks that are the pieces of one JSON document are joined."""
    texts = list(filter(None, map(_readable, output.blocks)))
    if len(texts) > 1 and type(parsed(joined := "".join(texts))) in (dict, list):
        return [joined]
    return texts


def _readable(content: Any) -> str | None:
    """What a model or a tool wrote, as text. It is not the host's fault if that fails."""
    try:
        return _as_text(content)
    except (TypeError, ValueError):
        return None


def _as_text(content: Any) -> str:
    if isinstance(content, bytes | bytearray):
        return content.decode(errors="replace")
    return content if isinstance(content, str) else _as_json(content)


def _as_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except RecursionError:
        raise ValueError("the value is nested too deeply") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"expected JSON data, not {type(value).__name__}")
