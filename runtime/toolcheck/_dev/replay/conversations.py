"""Replaying the calls of a conversation, each against the messages that came before it."""

from collections import deque
from collections.abc import Container, Iterator, Mapping
from typing import Any

from ..._audit.masking.shapes import mask_shapes
from ..._audit.records import Cause, Record, causes_in_errors
from ..._base.text.strings import shorten
from ..._contracts.contract import Contract
from ..._guard.checks.sources.results import is_envelope, parsed
from ..._guard.checks.sources.transcript import answer_keys, texts_of
from ..._guard.conversations.conversation import Conversation
from ..._providers.entries import ToolCall, ToolOutput
from ..._providers.export import Exporter
from ..._providers.history import guess_target, read_history
from ..._providers.targets import target_named
from .facts import PastCall, PastLookups
from .outcomes import Outcome, Possible, Replayed, compared, recorded
from .unseen import Unseen
from .verdicts import Known, Verdicts

_BY_RISK = Cause("", "risk")


class ConversationReplay:
    """`target` is the format of the messages. Without one, each conversation's own is found."""

    def __init__(
        self,
        contracts: Mapping[str, Contract],
        *,
        rich: Container[str] = (),
        target: str | None = None,
        repair: bool = False,
        strict: bool = False,
    ) -> None:
        self._contracts, self._target = contracts, target
        self._strict = strict
        self._exporters: dict[str, Exporter] = {}
        self._verdicts = Verdicts(contracts.values(), rich, repair)
        self._unseen: dict[str, Unseen] = {}

    def replay(self, place: str, label: str, record: Record) -> Iterator[Replayed]:
        """Raises ValueError, before it yields anything, if the `messages` cannot be read."""
        for number, call in enumerate(self._calls(record["messages"], Known.of(record)), 1):
            yield self._compared(f"{place}#{number}", label, call)

    def _calls(self, messages: list[Any], known: Known) -> list[PastCall]:
        target = self._target or guess_target(messages)
        conversation, calls = Conversation(), list[PastCall]()
        unanswered: dict[tuple[str, str], deque[PastCall]] = {}
        is_new_reply, lookups = True, PastLookups(self._contracts)
        known = known._replace(look_up=lookups.look_up)
        for entry in read_history(target, messages):
            if isinstance(entry, ToolCall):
                if is_new_reply:
                    unanswered.clear()  # some servers use an id again in a later reply
                calls.append(self._checked(target, entry, conversation, known))
                lookups.add(calls[-1], is_new_reply)
                for key in answer_keys(entry):
                    unanswered.setdefault(key, deque()).append(calls[-1])
            elif isinstance(entry, ToolOutput):
                keys = answer_keys(entry)
                if keys and (waiting := unanswered.get(keys[0])):
                    waiting.popleft().answer = entry
            is_new_reply = not isinstance(entry, ToolCall)
            conversation._read_whole([entry])
        return calls

    def _checked(
        self, target: str, call: ToolCall, conversation: Conversation, known: Known
    ) -> PastCall:
        if target not in self._exporters:
            self._exporters[target] = Exporter(self._contracts.values(), target_named(target))
        exporter = self._exporters[target]
        name = call.name if isinstance(call.name, str) else ""
        tool = exporter.original_tool_names.get(name, name)
        if tool not in self._contracts:
            shown = shorten(mask_shapes(name[:1000]), 128)
            return PastCall(shown, None, Possible.exactly(Outcome.REFUSE, "UNKNOWN_TOOL"))
        if tool not in self._unseen:
            self._unseen[tool] = Unseen(self._contracts[tool], has_conversation=True)
        restore = exporter.restorer(tool, self._strict)
        now = self._verdicts.of(tool, call.arguments, known, conversation, restore)
        return PastCall(tool, call.arguments, now)

    def _compared(self, place: str, label: str, call: PastCall) -> Replayed:
        code, causes = _code_of(call.answer)
        was, now = recorded(code, causes), call.now
        if code == "UNSOURCED_VALUE":
            was = Possible.exactly(Outcome.REFUSE, code, causes)
        if was is None:
            return Replayed(place, label, call.tool, "skipped", code)
        if code == "OK" and now.least is Outcome.CONFIRM and now.causes == (_BY_RISK,):
            # Messages do not show that a person was asked, and every call of this tool needs one.
            return Replayed(place, label, call.tool, "undecided", code, "", now.causes)
        if call.tool in self._unseen:
            now = self._unseen[call.tool].allowed_for(was, now)
        return compared(place, label, call.tool, was, now)


def _code_of(answer: ToolOutput | None) -> tuple[str, tuple[Cause, ...]]:
    """How a call ended. Unless a result of ours says otherwise, it was let through."""
    values = (parsed(text) for text in (texts_of(answer) if answer else ()) if "trace_id" in text)
    result = next(filter(is_envelope, values), None)
    if result is None or type(result["code"]) is not str:
        return "OK", ()
    return shorten(result["code"], 64), causes_in_errors(result)
