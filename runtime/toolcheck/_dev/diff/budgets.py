"""Budgets that allow more than they did, and those that have merely changed."""

import math
from collections.abc import Iterator

from ..._contracts.contract import Budget, Contract
from . import rules
from .rules import RESTORE, Change

WEAKEST_FIRST = ("confirm", "review", "refuse")


def budget_changes(old: Contract, new: Contract) -> Iterator[Change]:
    before = {budget.name: budget for budget in old.budgets}
    for index, budget in enumerate(new.budgets):
        earlier, name = before.pop(budget.name, None), f"the budget {budget.name}"
        if earlier is None:
            yield Change(rules.GUARD_CHANGED, "budgets", f"{name} was added", path=(index,))
        elif loosenings := list(_loosenings(earlier, budget)):
            for key, how in loosenings:
                path = (index, key) if key in budget.to_dict() else (index,)
                yield Change(rules.BUDGET_LOOSENED, "budgets", f"{name} {how}", RESTORE, path)
        elif earlier != budget:
            message = f"{name} changed, and allows no more than before"
            yield Change(rules.GUARD_CHANGED, "budgets", message, path=(index,))
    # Use is counted by name, so a renamed budget starts empty and is no longer shared.
    for name in before:
        message = f"the budget {name} was dropped or renamed"
        yield Change(rules.BUDGET_LOOSENED, "budgets", message, RESTORE)


def _loosenings(old: Budget, new: Budget) -> Iterator[tuple[str, str]]:
    """Each key that lets more through, with the words for how."""
    if old.sum != new.sum:
        yield "sum", f"now adds up {new.sum or 'calls'}, not {old.sum or 'calls'}"
    # The new allowance can be used up once for each new window that the old one touches.
    elif (most := new.limit * math.ceil(old.seconds / new.seconds)) > old.limit:
        key = "max" if new.limit > old.limit else "within"
        yield key, f"now allows {most:f} within {old.within}, where it allowed {old.limit:f}"
    if added := [name for name in new.per if name not in old.per]:
        yield "per", f"now starts afresh for each {' and '.join(added)}"
    if WEAKEST_FIRST.index(new.over) < WEAKEST_FIRST.index(old.over):
        yield "over", f"now answers a call without room with {new.over}, not {old.over}"
