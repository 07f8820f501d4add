"""Replaying audit records."""

from collections import OrderedDict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._audit.records import NEW_CALL, Record, causes_of, text_of
from ..._base.text.jsontext import JsonPath
from ..._contracts.contract import Contract
from ..._contracts.schema.explain import dotted
from .logged import LoggedCalls
from .outcomes import Outcome, Possible, Replayed, compared, passed_the_schema, recorded
from .unseen import Unseen
from .verdicts import Known

MAX_WAITING = 100_000


@dataclass(frozen=True, slots=True)
class _Call:
    place: str
    trace_id: str
    tool: str
    was: Possible
    now: Possible
    is_same_contract: bool


class LogReplay:
    """Takes records oldest first. A call that waited is reported once its confirmation is read,
    since only that shows whether it needed a review too."""

    def __init__(self, contracts: Mapping[str, Contract], *, rich: Container[str] = ()) -> None:
        self._contracts, self._rich = contracts, rich
        self._tools: dict[str, LoggedCalls] = {}
        self._unseen: dict[str, Unseen] = {}
        self._waiting: OrderedDict[str, _Call] = OrderedDict()

    def add(self, place: str, record: Record) -> Iterator[Replayed]:
        event, code, call_id = (text_of(record, key) for key in ("event", "result", "call_id"))
        if event in NEW_CALL and record.get("took_effect") is not False:
            yield from self._add_call(place, record, call_id)
        elif event == "confirm" and call_id in self._waiting and not record.get("replayed"):
            needed = {"OK": Outcome.CONFIRM, "NEED_REVIEW": Outcome.REVIEW}.get(code)
            if needed and record.get("took_effect") is not False:
                call = self._waiting.pop(call_id)
                was = Possible.exactly(needed, f"NEED_{needed.name}", call.was.causes)
                yield self._compared(replace(call, was=was))

    def finish(self) -> Iterator[Replayed]:
        while self._waiting:
            yield self._compared(self._waiting.popitem(last=False)[1])

    def _add_call(self, place: str, record: Record, call_id: str) -> Iterator[Replayed]:
        tool, code, trace_id = (text_of(record, key) for key in ("tool", "result", "trace_id"))
        was, arguments = recorded(code, causes_of(record)), record.get("args")
        if record.get("checks") and not code.startswith("NEED_"):  # a check refused it
            was = Possible.exactly(Outcome.REFUSE, code, causes_of(record))
        if was is None or type(arguments) is not dict or arguments.keys() == {"unparsed_length"}:
            yield Replayed(place, trace_id, tool, "skipped", code)
            return
        if record.get("replayed") and was.least is not Outcome.REFUSE:
            was = passed_the_schema(code)  # the answer is that of an earlier call
        contract = self._contracts.get(tool)
        if contract is None:
            now = Possible.exactly(Outcome.REFUSE, "UNKNOWN_TOOL")
        else:
            if tool not in self._tools:
                self._tools[tool] = LoggedCalls(contract, self._rich)
                self._unseen[tool] = Unseen(contract, has_conversation=False)
            sent = _as_sent(arguments, record.get("defaulted"))
            now = self._tools[tool].possible(sent, Known.of(record))
            if text_of(record, "event") == "amend":
                now = now.at_least_confirmed()
        is_same = contract is not None and record.get("contract_digest") == contract.digest
        call = _Call(place, trace_id, tool, was, now, is_same)
        if was.least is not Outcome.CONFIRM or not call_id or call_id in self._waiting:
            yield self._compared(call)
            return
        self._waiting[call_id] = call
        if len(self._waiting) > MAX_WAITING:
            yield self._compared(self._waiting.popitem(last=False)[1])

    def _compared(self, call: _Call) -> Replayed:
        unseen = self._unseen.get(call.tool)
        now = unseen.allowed_for(call.was, call.now) if unseen else call.now
        replayed = compared(call.place, call.trace_id, call.tool, call.was, now)
        if replayed.status == "undecided" and call.is_same_contract:
            # Whatever the masked values or facts were, the same contract says the same of them.
            return replace(replayed, status="unchanged", now=replayed.was, causes=())
        return replayed


def _as_sent(arguments: dict[str, Any], defaulted: Any) -> dict[str, Any]:
    """Logged arguments without the defaults and fills of that time, to make room for today's."""
    listed = defaulted if isinstance(defaulted, list | tuple) else ()
    paths = {path for path in listed if isinstance(path, str)}
    queue: list[tuple[Any, JsonPath]] = [(arguments, ())] if paths else []
    for value, path in queue:
        if type(value) is dict:
            for key in [key for key in value if dotted((*path, key)) in paths]:
                del value[key]
        members = value.items() if type(value) is dict else enumerate(value)
        queue += ((m, (*path, step)) for step, m in members if type(m) in (dict, list))
    return arguments
