"""A call as its card shows it. All of it follows from the stored record, and who is looking."""

from dataclasses import dataclass
from typing import Any

from .._audit.masking.shapes import MASK
from .._base.text.messages import say
from .._base.values.context import Context
from .._base.values.results import CallRecord, Decision, Pending
from .._guard.toolbox import Toolbox
from .._store.records import digest
from ._screen import on_screen

_CODES = {"confirm": "NEED_CONFIRM", "review": "NEED_REVIEW", "settle": "OUTCOME_UNKNOWN"}
_ENDED_BY_DECISION = ("running", "done", "not_done", "rejected")
_OPEN = ("confirm", "review", "running", "unknown")


@dataclass(frozen=True, slots=True)
class Card:
    call: CallRecord
    is_own: bool
    #: `call.pending` as it is shown until its sensitive values are asked for.
    screen: Pending | None
    #: The call that took this one's place, if this person may see it.
    successor: str | None = None
    #: For the caller of a rejected call: the message with its reason as that was written.
    rejection: str | None = None
    #: How the handler said that it ended, as logs may show it. Empty if it said only "Done."
    message: str = ""
    #: Whether its tool has a budget that no yes can override.
    has_hard_budget: bool = False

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
            is_at_end = call.ended_at - last.at < last.at - call.created_at
            return last if last.action == "amend" and is_at_end else None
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
        return self.screen != self.call.pending

    @property
    def changed(self) -> set[str]:
        """The names of the arguments that any amendment changed, as logs may show them."""
        return {name for made in self.earlier_decisions for name in made.changed}

    @property
    def may_change(self) -> bool:
        return self.call.state in _OPEN or self.call.still_running

    @property
    def version(self) -> str:
        """Changes whenever the card would."""
        call, cause = self.call, self.call.pending and self.call.pending.cause
        still_runs = call.still_running and call.state != "running"
        parts = (call.state, len(call.decisions), still_runs, cause, self.task, self.successor)
        return digest(call.id, *parts, call.state == "done" and call.message)[:12]

    @property
    def figures(self) -> str:
        """Changes with the figure of a budget, for which only the reasons are drawn again."""
        return digest(self.screen.reasons)[:12] if self.screen and self.screen.budgets else ""


async def card_for(box: Toolbox[Any], call_id: str, person: Context) -> Card | None:
    """None if there is no such call that this person may see. Raises `UnavailableError`."""
    call = await box.alookup(call_id, person)
    return await card_of(box, call, person) if call else None


async def card_of(box: Toolbox[Any], listed: CallRecord | Pending, person: Context) -> Card:
    call = _as_record(listed) if isinstance(listed, Pending) else listed
    if isinstance(listed, Pending) and listed.cause == "contradicted":
        call = await box.alookup(call.id, person) or call  # only its message names the late result
    is_own, successor, rejection = call.user_id == person.user_id, call.replaced_by, None
    if successor and not (is_own or await box.alookup(successor, person)):
        successor = None
    if is_own and call.state == "rejected" and MASK in call.message:
        real = await box.aoutcome(call.id, person)
        rejection = real.message if real.code == call.code else None
    tool = box.tools.get(call.tool)
    screen = call.pending and on_screen(call.pending, tool)
    # A model is also told with which arguments an amended call ran. A card shows those itself.
    ran_with = say("ran_amended", box.language).removeprefix("{message}").partition("{")[0]
    message = call.message.partition(ran_with)[0]
    return Card(
        call,
        is_own,
        screen,
        successor,
        rejection,
        "" if message == say("OK", box.language) else message,
        bool(tool and any(budget.over == "refuse" for budget in tool.contract.budgets)),
    )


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
