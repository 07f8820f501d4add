"""Changes to checks, facts and fills. A changed expression is always shown, old beside new."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ..._base.text.strings import as_json
from ..._contracts.contract import Check, Contract, Fact
from ..._contracts.expressions.syntax import Node, parse
from ..._contracts.rules import rules_of
from . import rules
from .budgets import WEAKEST_FIRST
from .rules import RESTORE, Change
from .wording import in_words

_APPROVE = "Have it approved that this lets no wrong call through."
_MIRRORED = {">": "<", ">=": "<="}


def check_changes(old: Contract, new: Contract) -> Iterator[Change]:
    if old.has_expressions or new.has_expressions:
        for changes in (_checks, _facts, _fills):
            yield from changes(old, new)


def _checks(old: Contract, new: Contract) -> Iterator[Change]:
    before, names = {check.name: check for check in old.checks}, [c.name for c in new.checks]
    dropped = [check for check in old.checks if check.name not in names]
    order = []
    for index, check in enumerate(new.checks):
        earlier = before.get(check.name)
        alike = [each for each in dropped if _form(each.require) == _form(check.require)]
        if earlier is None and alike:
            dropped.remove(earlier := alike[0])
            message = f"the check {earlier.name} is now called {check.name}"
            yield Change(rules.GUARD_CHANGED, "checks", message, path=(index,))
        if earlier is None:
            message = f"the check {check.name} was added: {as_json(check.require)}"
            yield Change(rules.GUARD_CHANGED, "checks", message, path=(index,))
        else:
            order.append(old.checks.index(earlier))
            yield from _check(earlier, check, index)
    for check in dropped:
        message = f"the check {check.name} was dropped: {as_json(check.require)}"
        yield Change(rules.CHECK_SOFTENED, "checks", message, RESTORE)
    if order != sorted(order):
        fix = "See that no message now tells what an earlier check kept from the caller."
        yield Change(rules.CHECK_CHANGED, "checks", "the checks run in another order", fix)


def _check(old: Check, new: Check, index: int) -> Iterator[Change]:
    name = f"the check {new.name}"
    if old.require != new.require:
        was, now = parse(old.require), parse(new.require)
        message = in_words(name, old.require, new.require)
        if _implies(now, was):
            rule, fix = rules.GUARD_CHANGED, ""
        elif _implies(was, now):
            rule, fix = rules.CHECK_SOFTENED, RESTORE
        else:
            rule, fix = rules.CHECK_CHANGED, _APPROVE
        yield Change(rule, "checks", message, fix, (index, "require"))
    if old.otherwise != new.otherwise:
        message = f"{name} now answers with {new.otherwise}, not {old.otherwise}"
        if WEAKEST_FIRST.index(new.otherwise) < WEAKEST_FIRST.index(old.otherwise):
            yield Change(rules.CHECK_SOFTENED, "checks", message, RESTORE, (index,))
        else:
            yield Change(rules.GUARD_CHANGED, "checks", message, path=(index,))
    if old.code != new.code:
        message = in_words(f"the code of {name}", old.code, new.code)
        fix = "Keep it until no host or prompt acts on it."
        yield Change(rules.CODE_REMOVED, "checks", message, fix, (index,))
    if old.message != new.message:
        message = in_words(f"the message of {name}", old.message, new.message)
        yield Change(rules.WORDING_CHANGED, "checks", message, path=(index,))


def _facts(old: Contract, new: Contract) -> Iterator[Change]:
    if old.facts == new.facts:
        return
    compiled = rules_of([old], complete=False).get(old.name)
    for name in {**old.facts, **new.facts}:
        was, now = old.facts.get(name), new.facts.get(name)
        if was == now:
            continue
        message = in_words(f"the fact {name}", was and was.to_dict(), now and now.to_dict())
        checks = [
            check.name
            for index, check in enumerate(old.checks)
            if compiled and name in compiled.facts_behind("checks", index, "require")
        ]
        # A fact that is gone has changed the checks that read it, and those are reported.
        if was and now and checks and _call(was) != _call(now):
            message += f", and with it the meaning of {', '.join(checks)}"
            yield Change(rules.CHECK_CHANGED, "facts", message, _APPROVE, (name,))
        else:
            yield Change(rules.GUARD_CHANGED, "facts", message, path=(name,) if now else ())


def _fills(old: Contract, new: Contract) -> Iterator[Change]:
    for name in {**old.fill, **new.fill}:
        was, now = old.fill.get(name), new.fill.get(name)
        message = in_words(f"the fill of {name}", was, now)
        if was is None and name in old.parameters.get("properties", ()):
            fix = "Have it approved that a call which sends it is now refused."
            yield Change(rules.ARGUMENTS_NARROWED, "fill", message, fix, (name,))
        elif was is None:
            yield Change(rules.GUARD_CHANGED, "fill", message, path=(name,))
        elif now is None or _form(was) != _form(now):
            yield Change(
                rules.FILL_CHANGED, "fill", message, RESTORE, () if now is None else (name,)
            )
        elif was != now:
            yield Change(rules.GUARD_CHANGED, "fill", message, path=(name,))


def _form(stated: Any) -> tuple[Any, ...]:
    return parse(stated if isinstance(stated, str) else json.dumps(stated)).form()


def _call(fact: Fact) -> tuple[Any, ...]:
    arguments = {name: _form(stated) for name, stated in fact.arguments.items()}
    return fact.tool, arguments, fact.each and _form(fact.each)


def _implies(first: Node, second: Node) -> bool:
    """Whether it is plain that `second` is true wherever `first` is. False means not known."""
    known: dict[tuple[int, int], bool] = {}

    def implies(one: Node, other: Node) -> bool:
        if (key := (id(one), id(other))) not in known:
            known[key] = decide(one, other)
        return known[key]

    def decide(one: Node, other: Node) -> bool:
        if other.is_operator("&&"):
            return all(implies(one, part) for part in other.parts)
        if one.is_operator("||"):
            return all(implies(part, other) for part in one.parts)
        return (
            one.form() == other.form()
            or (other.kind == "literal" and other.value is True)
            or (one.is_operator("&&") and any(implies(part, other) for part in one.parts))
            or (other.is_operator("||") and any(implies(one, part) for part in other.parts))
            or _is_tighter(one, other)
        )

    return implies(first, second)


def _is_tighter(first: Node, second: Node) -> bool:
    """Whether both are bounds on the same value, and the first allows no more."""
    if not all(node.is_operator("<", "<=", ">", ">=") for node in (first, second)):
        return False
    (sign, low, high), (other_sign, other_low, other_high) = map(_ascending, (first, second))
    gaps = [_gap(other_low, low), _gap(high, other_high)]
    return None not in gaps and -1 not in gaps and (1 in gaps or sign in ("<", other_sign))


def _ascending(node: Node) -> tuple[str, Node, Node]:
    left, right = node.parts
    return (
        (_MIRRORED[node.value], right, left)
        if node.value in _MIRRORED
        else (node.value, left, right)
    )


def _gap(start: Node, end: Node) -> int | None:
    """1 if `end` is above `start`, 0 if they are equal, -1 if it is below, and None if unknown."""
    if all(n.kind == "literal" and type(n.value) in (int, Decimal) for n in (start, end)):
        return int(end.value > start.value) - int(end.value < start.value)
    return 0 if start.form() == end.form() else None
