"""What is left of a contract's rules where some of what they read is not to be had."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from ..contract import Contract, Otherwise, without_checks, without_parameters
from . import rules_for

if TYPE_CHECKING:
    from ..expressions.syntax import Node
    from .judge import Rules

_CONDITIONS: dict[str, Otherwise] = {"confirm_if": "confirm", "review_if": "review"}


class LeftOut(NamedTuple):
    """A check or condition that cannot be judged, what it might do, and what it `lacks`."""

    name: str
    otherwise: Otherwise
    lacks: str
    #: If a fact's tool refuses, so does the check, whatever its `otherwise`.
    has_facts: bool = False


def reduced(
    contract: Contract, is_known: Callable[[str], bool], withheld: Collection[str] = ()
) -> tuple[Contract, list[LeftOut]]:
    """The contract with only the expressions that can be evaluated, and what was left out.

    `is_known` takes a variable, such as `now`, `facts.order` or `caller.user_id`. `withheld` are
    arguments whose values are not known. A parameter that cannot be filled is removed.
    """
    rules = rules_for(contract, {})
    if rules is None:
        return contract, []
    unfilled = [name for name in contract.fill if _lacking(rules, ("fill", name), is_known, ())]

    def lacking(*path: str | int) -> str | None:
        return _lacking(rules, path, is_known, {*withheld, *unfilled})

    checks, left_out = [], []
    for index, check in enumerate(contract.checks):
        if lacks := lacking("checks", index, "require"):
            has_facts = bool(rules.facts_behind("checks", index, "require"))
            left_out.append(LeftOut(check.name, check.otherwise, lacks, has_facts))
        else:
            checks.append(replace(check, message="") if lacking("checks", index) else check)
    conditions: dict[str, Any] = {}
    for key, level in _CONDITIONS.items():
        stated = json.dumps(getattr(contract, key))
        if name := next((name for name in unfilled if json.dumps(name) in stated), None):
            conditions[key] = None
            left_out.append(LeftOut(key, level, f"args.{name}"))
    rest = replace(
        without_checks(contract),
        parameters=without_parameters(contract.parameters, unfilled),
        fill={name: stated for name, stated in contract.fill.items() if name not in unfilled},
        facts={name: fact for name, fact in contract.facts.items() if not lacking("facts", name)},
        checks=tuple(checks),
        **conditions,
    )
    return rest, left_out


def _lacking(
    rules: "Rules",
    path: tuple[str | int, ...],
    is_known: Callable[[str], bool],
    withheld: Collection[str],
) -> str | None:
    """The first unknown thing that the expressions under `path`, or their facts, may read."""
    starts = [path, *(("facts", name) for name in rules.facts_behind(*path))]
    for at, expression in rules.expressions:
        if any(at[: len(start)] == start for start in starts):
            for variable in sorted({*expression.variables} - {"args", "item"}):
                if not is_known(variable):
                    return variable
            for name in _arguments_read(expression.tree, withheld):
                return f"args.{name}"
    return None


def _arguments_read(node: "Node", among: Collection[str]) -> Iterator[str]:
    """Any use of `args` other than `args.NAME` may read them all."""
    if node.kind == "field" and (node.parts[0].kind, node.parts[0].value) == ("name", "args"):
        yield from [node.value] if node.value in among else []
    elif (node.kind, node.value) == ("name", "args"):
        yield from sorted(among)
    else:
        for part in node.parts:
            yield from _arguments_read(part, among)
