"""The calls in a history, and what the model last heard of each. Nothing here reads the store."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._base.text.jsontext import JsonError
from ..._base.values.arguments import LimitError, Limits, parse_arguments
from ..._base.values.context import Context
from ..._providers.entries import ToolCall, ToolOutput, UserText
from ..._providers.history import read_numbered
from ..._store.records import digest
from ..checks.identity import comparable, scoped_digest
from ..checks.sources.results import is_envelope, parsed
from ..checks.sources.transcript import answer_keys, outcomes_in, place_after, texts_of

#: The codes after which more is to be told.
OPEN = ("NEED_CONFIRM", "NEED_REVIEW", "IN_PROGRESS", "OUTCOME_UNKNOWN")

# A browser may send the history, so the work for each of its messages is bounded.
_MAX_SHARING_A_TRACE = 1000
_REFERENCE = re.compile(r"; ref ([0-9a-f]{8})\b")


@dataclass(eq=False, slots=True)
class MadeCall:
    """A call in a history. The fields that end in `_at` are indexes of its messages."""

    call: ToolCall
    #: Names the call in our messages, since it may have no id, or share one.
    reference: str
    place: str
    made_at: int
    answered_at: int | None = None
    #: Those of its answer, if that is a result of ours.
    trace_id: str | None = None
    first_code: str | None = None
    #: The last that was heard of it, in that answer or in a message since.
    code: str | None = None
    heard_at: int = -1


def signature_of(caller: Context, tool: str, call: ToolCall, limits: Limits) -> str:
    """The same for a call as a reply holds it, and as a history does."""
    try:
        arguments = comparable(parse_arguments(call.arguments or {}, limits)[0])
    except (JsonError, LimitError):
        arguments = None
    return scoped_digest(caller, tool, [str(call.id or ""), arguments])


def calls_in(target: str, messages: Sequence[Any], place: str | None = None) -> list[MadeCall]:
    """`place` is for a framework that names its conversations. Otherwise the user's words do."""
    words, calls, counts = "", list[MadeCall](), Counter[str]()
    reply: dict[tuple[str, str], ToolCall] = {}  # the calls since the last answer or user's text
    unanswered: dict[tuple[str, str], deque[MadeCall]] = {}
    by_trace = defaultdict[str, list[MadeCall]](list)
    for at, entry in read_numbered(target, messages):
        if isinstance(entry, ToolCall):
            if entry.id and reply.get(("id", str(entry.id))) == entry:
                continue  # `respond` gives one answer to a call that a stream repeated
            name = str((entry.id, entry.name))
            counts[name] += 1
            reference = digest(name, counts[name])[:8]
            calls.append(MadeCall(entry, reference, words if place is None else place, at))
            for key in answer_keys(entry):
                if key not in reply:  # an answer belongs to the newest reply that used its id
                    unanswered[key] = deque()
                reply[key] = entry
                unanswered[key].append(calls[-1])
            continue
        reply = {}
        if isinstance(entry, UserText):
            words = place_after(words, entry.text)
            for tool, which, result in outcomes_in(entry.text):
                if made := _subject(by_trace[str(result["trace_id"])], tool, which):
                    made.code, made.heard_at = str(result["code"]), at
        elif (keys := answer_keys(entry)) and (waiting := unanswered.get(keys[0])):
            made = waiting.popleft()
            _note_answer(made, entry, at)
            by_trace[made.trace_id or ""].append(made)
    return calls


def _note_answer(made: MadeCall, output: ToolOutput, at: int) -> None:
    made.answered_at = made.heard_at = at
    result = parsed(next(iter(texts_of(output)), ""))
    if is_envelope(result):
        made.trace_id = str(result["trace_id"])
        made.code = made.first_code = str(result["code"])


def _subject(calls: list[MadeCall], tool: str, which: str) -> MadeCall | None:
    """The call that an outcome message speaks of. One from `outcome_message` has no reference."""
    calls = [made for made in calls[-_MAX_SHARING_A_TRACE:] if made.call.name == tool]
    stated = _REFERENCE.search(which)
    if named := [made for made in calls if stated and made.reference == stated[1]]:
        return named[0]
    calls = [made for made in calls if made.code in OPEN]
    return next(iter([made for made in calls if f'"{made.call.id}"' in which] or calls), None)
