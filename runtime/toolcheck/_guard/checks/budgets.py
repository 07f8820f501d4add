"""What a call would take from its tool's budgets, and whether there is room for that."""

from datetime import UTC, datetime
from decimal import Decimal

from ..._audit.masking.shapes import MASK
from ..._base.text.decimals import exact_amount
from ..._base.text.messages import say
from ..._base.values.context import Context
from ..._base.values.results import Stop, Violation
from ..._contracts.contract import Budget
from ..._contracts.loading.guards import pointer_steps, value_at
from ..._store import budgets
from ..._store.budgets import Charge
from ..._store.database import Database
from ..._store.records import digest
from ..call import Checked, Reason
from .arguments import refusal_of_invalid
from .identity import comparable


def judge_budgets(
    database: Database, caller: Context, checked: Checked
) -> tuple[tuple[Charge, ...], list[Reason]]:
    """The call's charges, and a reason to ask a person for each that does not fit. It blocks.

    Raises `Stop` for a budget that refuses instead.
    """
    tool, charges, reasons = checked.tool, [], []
    for budget in tool.contract.budgets:
        charge = charge_of(budget, caller, checked)
        used = budgets.used(database, charge)
        if not charge.fits(used):
            if budget.over == "refuse":
                raise _exceeded(budget, budgets.room_at(database, charge, used), tool.language)
            reasons.append(_reason(budget, charge, used, checked))
            charge = charge._replace(limit=None)  # it is only taken once a person has agreed
        charges.append(charge)
    return tuple(charges), reasons


def charge_of(budget: Budget, caller: Context, checked: Checked) -> Charge:
    context, scope = caller.to_dict(), {}
    for name in budget.per:
        if name.startswith("/"):
            scope[name] = comparable(value_at(checked.arguments, name))
        elif name in caller._supplied:
            scope[name] = comparable(context[name])
        elif name != "tenant_id":
            raise checked.tool.missing(name)
    scope.pop("tenant_id", None)
    account = digest("budget", budget.name, caller.tenant_id or "", scope, budget.sum is not None)
    amount = _amount(budget.sum, checked) if budget.sum else Decimal(1)
    return Charge(account, amount, budget.seconds, budget.limit)


def _amount(pointer: str, checked: Checked) -> Decimal:
    """An absent or negative amount counts as nothing, and so adds no room."""
    value, language = value_at(checked.arguments, pointer), checked.tool.language
    amount = Decimal(0) if value is None else exact_amount(value)
    if amount is None:  # such as "1_000", which a handler might well read as a number
        path = checked.tool.masker.show_path(tuple(pointer_steps(pointer)))
        violation = Violation(path, "format", say("rich.decimal", language))
        raise refusal_of_invalid(checked.tool, (violation,))
    return max(amount, Decimal(0))


def _exceeded(budget: Budget, room_at: float | None, language: str) -> Stop:
    if room_at is None:
        error = say("budget.never", language, name=budget.name, max=_figure(budget.limit))
    else:
        time = datetime.fromtimestamp(int(room_at) + 1, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        error = say("budget.room_at", language, name=budget.name, time=time)
    return Stop("BUDGET_EXCEEDED", [error], retryable=room_at is not None)


def _reason(budget: Budget, charge: Charge, used: Decimal, checked: Checked) -> Reason:
    terms = {"name": budget.name, "max": _figure(budget.limit), "within": budget.within}
    figures = {"used": _figure(used), "amount": _figure(charge.amount)}
    text = say("reason.budget", checked.tool.language, **terms, **figures)
    masked = None
    if budget.sum:  # what is used may be one earlier call's amount
        plain = checked.tool.plain(checked.arguments)
        if value_at(checked.tool.masker.masked(plain, True)[0], budget.sum) != value_at(
            plain, budget.sum
        ):
            masked = say("reason.budget", checked.tool.language, **terms, used=MASK, amount=MASK)
    level = "review" if budget.over == "review" else "confirm"
    return Reason(level, text, masked, (budget.sum or "", "budget"), budget.name)  # type: ignore[arg-type]


def _figure(amount: Decimal) -> str:
    return format(amount, "f")
