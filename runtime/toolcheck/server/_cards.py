"""A call as its card shows it. All of it follows from the stored record, and who is looking."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from .._base.values.context import Context
from .._base.values.results import CallRecord, Decision, Pending
from .._guard.toolbox import Toolbox
from .._store.records import digest
from ._screen import on_screen

_CODES = {"confirm": "NEED_CONFIRM", "review": "NEED_REVIEW", "settle": "OUTCOME_UNKNOWN"}
_ENDED_BY_DECISION = ("running", "done", "not_done", "rejected")
_OPEN = ("confirm", "review", "running", "unknown")
_ROUNDING = timedelta(milliseconds=1)


@dataclass(frozen=True, slots=True)
class Card:
    call: CallRecord
    is_own: bool
    #: The call that took this one's place, if this person may see it.
    successor: str | None = None

    @classmethod
    def of(
        cls,
        box: Toolbox[Any],
        call: CallRecord | Pending,
        person: Context,
        successor: str | None = None,
    ) -> Self:
        record = _as_record(call) if isinstance(call, Pending) else call
        return cls(
            on_screen(record, box.tools.get(call.tool)), call.user_id == person.user_id, successor
        )

    @property
    def status(self) -> str:
        """The record's state, told apart further by how the call got there."""
        call, last = self.call, self.last_word
        if call.state == "done":
            if last and last.action == "settle":
                return "settled"
            return "done" if call.code == "OK" else "failed"
        if call.state == "rejected" and last and last.by == call.user_id:
            return "withdrawn"
        return "amended" if call.state == "replaced" and last else call.state

    @property
    def last_word(self) -> Decision | None:
        """The decision that ended the wait, if one did."""
        call = self.call
        if not call.decisions:
            return None
        last = call.decisions[-1]
        if call.state == "replaced" and call.ended_at:
            # A call also carries the amendment from which it came.
            return last if last.action == "amend" and last.at > call.ended_at - _ROUNDING else None
        return last if call.state in _ENDED_BY_DECISION else None

    @property
    def earlier_decisions(self) -> tuple[Decision, ...]:
        return self.call.decisions[:-1] if self.last_word else self.call.decisions

    @property
    def task(self) -> str | None:
        """What this person can do: confirm, review, withdraw or settle."""
        pending = self.call.pending
        if pending is None or (pending.stage == "confirm" and not self.is_own):
            return None
        return "withdraw" if pending.stage == "review" and self.is_own else pending.stage

    @property
    def has_hidden(self) -> bool:
        if (pending := self.call.pending) is None:
            return False
        true = (pending.arguments, pending.preview, pending.reasons)
        return true != (pending.masked_arguments, pending.masked_preview, pending.masked_reasons)

    @property
    def may_change(self) -> bool:
        return self.call.state in _OPEN or self.call.still_running

    @property
    def version(self) -> str:
        """Changes whenever the card would."""
        call, cause = self.call, self.call.pending and self.call.pending.cause
        still_runs = call.still_running and call.state != "running"
        return digest(call.id, call.state, len(call.decisions), still_runs, cause, self.task)[:12]


async def card_for(box: Toolbox[Any], call_id: str, person: Context) -> Card | None:
    """None if there is no such call that this person may see. Raises `UnavailableError`."""
    if (call := await box.alookup(call_id, person)) is None:
        return None
    successor = await box.alookup(call.replaced_by, person) if call.replaced_by else None
    return Card.of(box, call, person, successor.id if successor else None)


def _as_record(pending: Pending) -> CallRecord:
    return CallRecord(
        id=pending.id,
        tool=pending.tool,
        state="unknown" if pending.stage == "settle" else pending.stage,
        code=_CODES[pending.stage],
        message="",
        user_id=pending.user_id,
        tenant_id=pending.tenant_id,
        trace_id=pending.trace_id,
        masked_arguments=pending.masked_arguments,
        masked_preview=pending.masked_preview,
        masked_reasons=pending.masked_reasons,
        decisions=pending.decisions,
        created_at=pending.created_at,
        started_at=pending.started_at,
        ended_at=None,
        replaced_by=None,
        still_running=pending.still_running,
        metadata=pending.metadata,
        pending=pending,
    )
