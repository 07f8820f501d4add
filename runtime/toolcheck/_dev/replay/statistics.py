"""Counting the calls in an audit log by tool, final code, and the argument and rule at fault."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..._audit.records import WAITING, Cause, Record, causes_of, text_of

# A later record can still change these.
_NOT_FINAL = (*WAITING, "STARTED", "IN_PROGRESS", "OUTCOME_UNKNOWN")
# In a log that does not say whether a decision took effect, these show that it did not.
_NO_DECISION = ("PERMISSION_DENIED", "CONFIRMATION_NOT_FOUND", "IN_PROGRESS", "UNAVAILABLE")


@dataclass(slots=True)
class Statistics:
    codes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by tool and code
    causes: Counter[tuple[str, str, Cause]] = field(default_factory=Counter)
    #: By tool, code, and what the candidate contract would have answered, and why.
    candidates: Counter[tuple[str, str, str, Cause]] = field(default_factory=Counter)

    def only(self, code: str) -> "Statistics":
        return Statistics(
            Counter({key: count for key, count in self.codes.items() if key[1] == code}),
            Counter({key: count for key, count in self.causes.items() if key[1] == code}),
            Counter({key: count for key, count in self.candidates.items() if key[1] == code}),
        )


@dataclass(slots=True)
class _Open:
    """A call that has not ended. Identical calls that joined it will end as it does."""

    tool: str
    code: str
    causes: tuple[Cause, ...] = ()
    calls: int = 1
    is_answered: bool = True  # False while its `start` is its only record
    candidate: Record | None = None


def count_calls(records: Iterable[Record]) -> Statistics:
    """Each call counts once, under its last code. Only calls that have not ended take memory."""
    counting = _Counting()
    for record in records:
        counting.add(record)
    return counting.finish()


class _Counting:
    def __init__(self) -> None:
        self._statistics = Statistics()
        self._open: dict[str, _Open] = {}  # by the call's id
        self._starts: Counter[tuple[str, str]] = Counter()  # of writes with no id
        self._waiting: dict[tuple[str, str], str] = {}  # the latest id, by trace and tool

    def add(self, record: Record) -> None:
        event, call_id = text_of(record, "event"), text_of(record, "call_id")
        if event == "start":
            self._add_start(record, call_id)
        elif event == "call":
            self._add_call(record, call_id)
        else:
            self._add_decision(record, call_id)

    def finish(self) -> Statistics:
        for call in self._open.values():
            self._count(call)
        for (_, tool), starts in self._starts.items():
            self._count(_Open(tool, "STARTED", calls=starts))
        return self._statistics

    def _add_start(self, record: Record, call_id: str) -> None:
        if not call_id:
            self._starts[_trace(record)] += 1
        elif call_id in self._open:
            self._open[call_id].code = "STARTED"
        elif not record.get("decided_by"):
            self._open[call_id] = _Open(text_of(record, "tool"), "STARTED", is_answered=False)

    def _add_call(self, record: Record, call_id: str) -> None:
        call = self._open.get(call_id)
        code = text_of(record, "result")
        if call and code == "IN_PROGRESS":
            call.calls += 1
        elif call and code != "IDEMPOTENCY_CONFLICT":
            call.calls += call.is_answered
            call.is_answered = True
            self._advance(record, call_id, call)
        else:
            if not call_id and _trace(record) in self._starts:
                self._starts[_trace(record)] -= 1
                if not self._starts[_trace(record)]:
                    del self._starts[_trace(record)]
            self._advance(record, "" if call else call_id, _Open(text_of(record, "tool"), code))

    def _add_decision(self, record: Record, call_id: str) -> None:
        code = text_of(record, "result")
        if not record.get("took_effect", code not in _NO_DECISION):
            return
        earlier = text_of(record, "replaces") or call_id
        if earlier not in self._open and "took_effect" not in record and code == "NEED_CONFIRM":
            # The call was asked again under a new id, and only its trace tells which one it was.
            earlier = self._waiting.get(_trace(record), "")
        if call := self._open.pop(earlier, None):
            self._advance(record, call_id, call)

    def _advance(self, record: Record, call_id: str, call: _Open) -> None:
        code = text_of(record, "result")
        # The line of a call that joins a waiting one does not repeat why that one waits.
        call.causes = causes_of(record) or (call.causes if code == call.code else ())
        call.code = code
        if isinstance(candidate := record.get("candidate"), Mapping):
            call.candidate = candidate
        if call.code == "NEED_CONFIRM":
            self._waiting[_trace(record)] = call_id
        elif call.code not in WAITING:
            self._waiting.pop(_trace(record), None)
        if call_id and call.code in _NOT_FINAL:
            self._open[call_id] = call
        else:
            self._open.pop(call_id, None)
            self._count(call)

    def _count(self, call: _Open) -> None:
        self._statistics.codes[call.tool, call.code] += call.calls
        for cause in {cause.of_any_item() for cause in call.causes}:
            self._statistics.causes[call.tool, call.code, cause] += call.calls
        if call.candidate:
            other, causes = text_of(call.candidate, "result"), causes_of(call.candidate)
            for cause in {cause.of_any_item() for cause in causes} or {Cause("", "")}:
                self._statistics.candidates[call.tool, call.code, other, cause] += call.calls


def _trace(record: Record) -> tuple[str, str]:
    return text_of(record, "trace_id"), text_of(record, "tool")
