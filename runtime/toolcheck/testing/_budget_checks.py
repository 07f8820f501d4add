"""The test of one budget: calls fill it to its limit, and the next one is over."""

import dataclasses
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from .._base.text.decimals import exact_amount
from .._base.values.context import Context
from .._contracts.contract import Budget
from .._contracts.loading.guards import pointer_steps, value_at
from .._contracts.schema.walk import Node
from .._dev.samples.negation import holding
from ._calls import Calls, one
from ._rig import Rig
from ._steps import reasons, runs_once

# A budget that takes more calls than this to fill is tested with a lower `max`.
_MAX_CALLS = 20
_FEW_CALLS = 3


def fills_up(budget: Budget, rig: Rig) -> None:
    arguments = _spending(rig.calls, budget)
    amount = _amount(budget, rig.calls.completed(arguments))
    fitting = int(budget.limit / amount)
    if fitting > _MAX_CALLS:
        # Half a call's room is left over, so that the verdict does not turn on a float's rounding.
        fitting, lower = _FEW_CALLS, float(amount * (_FEW_CALLS + Decimal("0.5")))
        budget = dataclasses.replace(budget, max=lower if budget.sum else fitting)
    # A short window could slide while the test runs.
    budget = dataclasses.replace(budget, within=budget.within if budget.seconds > 3600 else "1h")
    with rig.fresh(budgets=(budget,)) as own:
        for _ in range(fitting):
            own.check(arguments)  # which must take nothing
            _fits(own, budget, arguments, own.caller)
        _is_over(own, budget, arguments)
        for call, caller in _other_accounts(own, budget, arguments) if fitting else ():
            _fits(own, budget, call, caller)


def _fits(rig: Rig, budget: Budget, arguments: Any, caller: Context) -> None:
    outcome = runs_once(rig, arguments, caller)
    is_named = any(budget.name in reason for reason in reasons(outcome))
    outcome.expect(not is_named, "the budget has room, and should not ask for a person")


def _is_over(rig: Rig, budget: Budget, arguments: Any) -> None:
    if budget.over == "refuse":
        outcome = rig.call(arguments)
        is_refused = outcome.result.code == "BUDGET_EXCEEDED" and not outcome.handled
        outcome.expect(is_refused, "the budget is full, so the call should get BUDGET_EXCEEDED")
    else:
        outcome = runs_once(rig, arguments, at_least=budget.over)
        is_named = any(budget.name in reason for reason in reasons(outcome))
        outcome.expect(is_named, "the person is not told that the budget is full")


def _other_accounts(rig: Rig, budget: Budget, arguments: Any) -> Iterator[tuple[Any, Context]]:
    """Calls that differ in the tenant or in one `per` value, and so have room of their own."""
    completed = rig.calls.completed(arguments)
    for name in dict.fromkeys(["tenant_id", *budget.per]):
        if name.startswith("/"):
            other = _at(name, {"not": {"const": value_at(completed, name)}})
            same = (
                [_at(budget.sum, {"const": value_at(completed, budget.sum)})] if budget.sum else []
            )
            yield from ((call, rig.caller) for call in rig.calls.valid(other, *same))
        elif name != "permissions":
            yield arguments, rig.caller.replace(**{name: "another"})


def _spending(calls: Calls, budget: Budget) -> Any:
    """A valid call that takes something from the budget: much of it, if the schema allows."""
    if budget.sum is None:
        return calls.any_valid()
    positive = {"exclusiveMinimum": 0, "not": {"type": "null"}}
    sizes: list[dict[str, Any]] = [
        {"minimum": budget.max / 3, "maximum": budget.max},
        {"maximum": budget.max},
        {},
    ]
    goals = (_at(budget.sum, positive | size) for size in sizes)
    found = (calls.valid(goal, check=lambda call: _amount(budget, call) > 0) for goal in goals)
    return one(next(filter(None, found), []), f"valid call with an amount at {budget.sum}")


def _amount(budget: Budget, completed: Any) -> Decimal:
    if budget.sum is None:
        return Decimal(1)
    return exact_amount(value_at(completed, budget.sum)) or Decimal(0)


def _at(pointer: str, goal: Node) -> Node:
    """A goal for the whole call, from one for the value at a pointer."""
    for step in reversed(pointer_steps(pointer)):
        index = [holding(int(step), goal)] if step.isascii() and step.isdigit() else []
        goal = {"anyOf": [holding(step, goal), *index]}
    return goal
