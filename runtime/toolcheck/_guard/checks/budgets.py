"""Step 7, budgets: what a call would take from them, and whether there is room for that."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from ..._audit.masking.shapes import MASK
from ..._base.text.decimals import exact_amount
from ..._base.text.messages import say
from ..._base.text.strings import as_json, printable, shorten
from ..._base.values.context import Context
from ..._base.values.results import Stop, Violation
from ..._contracts.contract import Budget
from ..._contracts.loading.guards import pointer_steps, value_at
from ..._store import budgets
from ..._store.budgets import Charge
from ..._store.database import Database
from ..._store.records import digest
from ..call import Checked, Finding
from ..execution.attempt import Attempt
from ..titles import title_of
from .arguments import refusal_of_invalid
from .identity import comparable


async def findings(attempt: Attempt, checked: Checked) -> list[Finding]:
    """One for each budget that the call does not fit."""
    if not checked.tool.contract.budgets:
        return []
    database, caller = attempt.setup.journal.store.database, attempt.call.caller
    return await attempt.mode.blocking(lambda: _exceeded(database, caller, checked))


def charges(caller: Context, checked: Checked) -> tuple[Charge, ...]:
    return tuple(_charge(budget, caller, checked) for budget in checked.tool.contract.budgets)


def with_figure(finding: Finding, used: Decimal, language: str) -> Finding:
    """A budget's finding, in words that say how much of it is used."""
    assert finding.budget is not None
    figures = {**finding.budget, "used": _figure(used)}
    # What is used may be the amount of one earlier call, so it is masked along with the amount.
    logged = {**figures, "used": MASK, "amount": MASK} if figures["is_masked"] else figures
    text, masked = (say("reason.budget", language, **each) for each in (figures, logged))
    about, logged_about = figures["about"]
    return finding._replace(text=text + about, masked=masked + logged_about, budget=figures)


def used_now(database: Database, figures: dict[str, Any]) -> Decimal:
    """What is used of the budget of a finding that was stored earlier."""
    return budgets.used(database, figures["account"], figures["seconds"])


def _exceeded(database: Database, caller: Context, checked: Checked) -> list[Finding]:
    found, language = [], checked.tool.language
    for budget in checked.tool.contract.budgets:
        charge, name = _charge(budget, caller, checked), f"budget:{budget.name}"
        used = budgets.used(database, charge.account, charge.seconds)
        if charge.fits(used):
            continue
        if budget.over == "refuse":
            stop = _refusal(budget, budgets.room_at(database, charge, used), language)
            return [Finding("refuse", name, error=stop)]
        figures = {
            "name": budget.name,
            "max": _figure(budget.limit),
            "within": budget.within,
            "amount": _figure(charge.amount),
            "sum": budget.sum,
            "per": _owner(budget, caller, checked),
            "account": charge.account,
            "seconds": charge.seconds,
            "is_masked": _is_masked(budget.sum, checked),
            "about": [_about(budget, caller, checked, is_logged) for is_logged in (False, True)],
        }
        finding = Finding(budget.over, name, violation=(budget.sum or "", "budget"), budget=figures)
        found.append(with_figure(finding, used, language))
    return found


def _about(budget: Budget, caller: Context, checked: Checked, is_logged: bool) -> str:
    """A sentence on what the budget adds up, and whose it is."""
    tool, language, whom = checked.tool, checked.tool.language, []

    def title(pointer: str) -> str:
        steps = pointer_steps(pointer)
        return title_of(tool.masker.root, tuple(steps)) or " > ".join(steps)

    for name, value in _owner(budget, caller, checked).items():
        if name == "user_id":
            whom.append(say("budget.user", language, name=printable(value)))
            continue
        is_argument = name.startswith("/")
        # The host's own context values are in no log.
        is_masked = is_logged and (not is_argument or _is_masked(name, checked))
        true = value_at(tool.as_json(checked.arguments), name) if is_argument else value
        shown = MASK if is_masked else shorten(as_json(true), 200)
        whom.append(
            say("budget.value", language, name=title(name) if is_argument else name, value=shown)
        )
    owner = ", ".join(whom) or say("budget.everyone", language)
    key = "budget.sums" if budget.sum else "budget.counts"
    return say(key, language, title=title(budget.sum or ""), whom=owner)


def _charge(budget: Budget, caller: Context, checked: Checked) -> Charge:
    owner, is_sum = _owner(budget, caller, checked), budget.sum is not None
    account = digest("budget", budget.name, caller.tenant_id or "", owner, is_sum)
    amount = _amount(budget.sum, checked) if budget.sum else Decimal(1)
    return Charge(account, amount, budget.seconds, budget.limit)


def _owner(budget: Budget, caller: Context, checked: Checked) -> dict[str, Any]:
    """The values of `per`. Each tenant has its own total anyway, so `tenant_id` is left out."""
    context, owner = caller.to_dict(), {}
    for name in (name for name in budget.per if name != "tenant_id"):
        if name.startswith("/"):
            owner[name] = comparable(value_at(checked.arguments, name))
        elif name in caller._supplied:
            owner[name] = comparable(context[name])
        else:
            raise checked.tool.missing(name)
    return owner


def _amount(pointer: str, checked: Checked) -> Decimal:
    """An absent or negative amount counts as nothing, and so adds no room."""
    value, language = value_at(checked.arguments, pointer), checked.tool.language
    amount = Decimal(0) if value is None else exact_amount(value)
    if amount is None:  # such as "1_000", which a handler might well read as a number
        path = checked.tool.masker.show_path(tuple(pointer_steps(pointer)))
        violation = Violation(path, "format", say("rich.decimal", language))
        raise refusal_of_invalid(checked.tool, (violation,))
    return max(amount, Decimal(0))


def _is_masked(pointer: str | None, checked: Checked) -> bool:
    if pointer is None:
        return False
    plain = checked.tool.as_json(checked.arguments)
    masked = checked.tool.masker.masked(plain, True)[0]
    return bool(value_at(masked, pointer) != value_at(plain, pointer))


def _refusal(budget: Budget, room_at: float | None, language: str) -> Stop:
    if room_at is None:
        error = say("budget.never", language, name=budget.name, max=_figure(budget.limit))
    else:
        time = datetime.fromtimestamp(int(room_at) + 1, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        error = say("budget.room_at", language, name=budget.name, time=time)
    return Stop("BUDGET_EXCEEDED", [error], retryable=room_at is not None)


def _figure(amount: Decimal) -> str:
    return format(amount, "f")
