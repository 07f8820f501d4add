"""The rules that a contract states in expressions: `checks`, `facts`, `fill` and `summary`.

Judging does no I/O. It is a generator that yields each `Lookup` that it needs, and is sent the
answer, so live calls, examples and replays share it whether they are sync or async.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ..contract import Contract
from .outcomes import Failure, Lookup, Outcome, RuleError, Steps, Unanswered, run

if TYPE_CHECKING:
    from .judge import Rules

__all__ = ["Failure", "Lookup", "Outcome", "RuleError", "Steps", "Unanswered", "rules_of", "run"]


def rules_of(contracts: Iterable[Contract], *, complete: bool = True) -> dict[str, "Rules"]:
    """The compiled rules of each contract that has any, by its name. Raises `ContractError`.

    Unless the contracts are `complete`, a fact may come from a tool that is not among them.
    """
    return {rules.contract.name: rules for rules in each_rules(contracts, complete)}


def each_rules(contracts: Iterable[Contract], complete: bool) -> Iterator["Rules"]:
    """`rules_of` one at a time, for a caller that need not keep them. Faults come at the end."""
    by_name = {contract.name: contract for contract in contracts}
    if any(contract.has_expressions for contract in by_name.values()):
        # Imported here, so that a project without expressions never loads the language.
        from .compiling import compile_rules

        yield from compile_rules(by_name, complete)
