"""The rules that a contract states in expressions: `checks`, `facts`, `fill` and `summary`.

Judging does no I/O. It is a generator that yields each `Lookup` that it needs, and is sent the
answer, so live calls, examples and replays share it whether they are sync or async.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..contract import Contract
from .outcomes import Failure, Lookup, Outcome, RuleError, Steps, Unanswered, run

if TYPE_CHECKING:
    from .judge import Rules

__all__ = [
    "Failure",
    "Lookup",
    "Outcome",
    "RuleError",
    "Steps",
    "Unanswered",
    "rules_for",
    "rules_of",
    "run",
    "verified",
]

# `compiling` is imported where it is used, so that a project without expressions never loads it.


def verified(contracts: Iterable[Contract], *, complete: bool = True) -> dict[str, Contract]:
    """The contracts by name, each with the caller's values that it reads added to `context`.

    Raises `ContractError` for a faulty expression. Unless the contracts are `complete`, a fact may
    come from a tool that is not among them. No compiled rules are kept: in a large project most
    tools are never called, and holding their closures costs more than making a few again.
    """
    by_name = {contract.name: contract for contract in contracts}
    new = [c for c in by_name.values() if c.has_expressions and not _is_sound(c, by_name)]
    if not (new or any(contract.facts for contract in by_name.values())):
        return by_name
    from .compiling import circle_faults, compile_rules

    compiled = compile_rules(new, by_name, complete, circle_faults(by_name))
    read = {rules.contract.name: rules.context for rules in compiled}
    for old in new:
        if unnamed := [name for name in read[old.name] if name not in old.context]:
            by_name[old.name] = replace(old, context=(*old.context, *unnamed))
    for contract in (by_name[old.name] for old in new):
        asked = tuple(by_name.get(fact.tool) for fact in contract.facts.values())
        object.__setattr__(contract, "_sound_with", asked)
    return by_name


def rules_for(contract: Contract, contracts: Mapping[str, Contract]) -> "Rules | None":
    """The compiled rules of one of the `verified` contracts, if it has any."""
    if not contract.has_expressions:
        return None
    from .compiling import compile_rules

    [rules] = compile_rules([contract], contracts, complete=False)
    return rules


def rules_of(contracts: Iterable[Contract], *, complete: bool = True) -> dict[str, "Rules"]:
    """The compiled rules of each contract that has any, by its name. Raises `ContractError`."""
    by_name = verified(contracts, complete=complete)
    return {name: rules for name, c in by_name.items() if (rules := rules_for(c, by_name))}


def _is_sound(contract: Contract, contracts: Mapping[str, Contract]) -> bool:
    """Whether it was verified before, against the very contracts that now give its facts."""
    if contract._sound_with is None:
        return False
    pairs = zip(contract.facts.values(), contract._sound_with, strict=True)
    return all(asked and contracts.get(fact.tool) is asked for fact, asked in pairs)
