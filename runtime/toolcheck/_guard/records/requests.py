"""One person's request about one stored call, and what the logs say of it."""

from collections.abc import Mapping
from decimal import Decimal
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self

from ..._audit.event import Line
from ..._audit.masking.scrubber import EVERYTHING, Scrubber
from ..._base.text.decimals import exact_amount
from ..._base.values.context import Context
from ..._base.values.results import Result
from ..._store import records
from ..._store.records import Record
from ..call import Call, Checked
from ..report import Report, masked_alone
from ..setup import Setup
from .reasons import masked_reason


class Request(NamedTuple):
    """`look` decides nothing, and only asks where the call stands."""

    action: Literal["confirm", "amend", "reject", "settle", "look"]
    call_id: object
    person: Context
    reason: str | None = None
    deps: Any = None
    #: For `amend`, the new arguments.
    arguments: Any = None
    #: For `settle`, whether the action was done.
    done: bool = False
    #: For `confirm`, how much the person saw used of each budget.
    budgets_used: Mapping[str, Decimal] = MappingProxyType({})

    def added_to(
        self, record: Record, action: str, logged_reason: str | None, **more: Any
    ) -> Record:
        """The record with this request among its decisions."""
        decision = {"action": action, "by": self.person.user_id, "at": records.now()}
        decisions = (*record.decisions, {**decision, "reason": logged_reason, **more})
        return record._replace(decisions=decisions)

    def event_name(self, record: Record) -> str:
        is_review = self.action == "confirm" and record.user_id != self.person.user_id
        return "review" if is_review else self.action

    def event_fields(self, record: Record, logged_reason: str | None) -> dict[str, Any]:
        own_trace = self.person.trace_id if self.person.trace_id != record.trace_id else None
        return {
            "decided_by": self.person.user_id,
            "reason": logged_reason,
            "request_trace_id": own_trace,
        }


class DecisionReport(Report):
    """The report of a stored call that is evaluated again, because a person confirms or amends."""

    took_effect: bool | None = False

    def __init__(
        self,
        request: Request,
        record: Record,
        setup: Setup,
        call: Call,
        checked: Checked | None,
        began: float,
    ) -> None:
        super().__init__(setup, call, checked, began)
        self._request, self._decided = request, record
        self.record, self.event = record, request.event_name(record)

    def about(self, running: Record) -> Self:
        decision = running.decisions[-1]["action"]
        return super().about(running).adding(decision=decision)._with(took_effect=True)

    def line(self, result: Result, event: str | None = None, **fields: Any) -> Line | None:
        if not self.setup.journal.wants_lines:
            return None
        asked = self._request.event_fields(self._decided, self.reason())
        return super().line(result, event, **asked, took_effect=result.took_effect, **fields)

    def reason(self) -> str | None:
        """The person's reason, as logs may show it."""
        request, known = self._request, self.masked()[1]
        if request.reason and request.action == "amend" and self.checked is None:
            known = secrets_in(self.setup, self._decided.tool, request.arguments)
        return masked_reason(request.reason, self._decided, known)

    def _mask(self) -> tuple[Any, Scrubber]:
        if self._request.action == "confirm" and self.checked is None:
            # The contract now refuses the arguments, or has gone, so it cannot say what to mask.
            return self._decided.shown["arguments"], Scrubber((self._decided.card or {})["hidden"])
        return super()._mask()


def secrets_in(setup: Setup, tool: str, arguments: object) -> Scrubber:
    """The masked values of an amendment that was not read. With no contract, any may be one."""
    return masked_alone(setup, tool, arguments)[1] if tool in setup.tools else EVERYTHING


def figures(budgets_used: Mapping[str, object] | None) -> dict[str, Decimal]:
    """Raises ValueError for the host's mistake."""
    exact = {name: exact_amount(used) for name, used in (budgets_used or {}).items()}
    if None in exact.values():
        raise ValueError("budgets_used must hold numbers, as Pending.budgets_used does")
    return {name: used for name, used in exact.items() if used is not None}
