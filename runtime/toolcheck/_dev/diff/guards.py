"""Guards that have become weaker, and those that have merely changed."""

from collections.abc import Iterator
from typing import Any

from ..._base.text.jsontext import copy_json
from ..._contracts.contract import Contract, uses_keyword
from ..._contracts.schema.defaults import ENTANGLING, Completer, TooManyDefaults, default_of
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import Node
from ..findings import Rule
from ..samples.joined import Joined, spelling
from ..samples.maker import Maker
from . import rules
from .budgets import budget_changes
from .checks import check_changes
from .evidence import OBJECT, breaches
from .marks import mark_changes
from .rules import RESTORE, Change
from .schemas import undecided

_RISKS = ("read", "write", "high")
_LISTS = {
    "rules": (rules.RULE_DROPPED, "rule"),
    "permissions": (rules.PERMISSION_DROPPED, "permission"),
    "context": (rules.CONTEXT_DROPPED, "context value"),
}
_MAX_DEFAULTS = 100_000


def guard_changes(old: Contract, new: Contract) -> Iterator[Change]:
    for changes in (
        _switches,
        _names,
        _conditions,
        _schema_conditions,
        check_changes,
        budget_changes,
        mark_changes,
    ):
        yield from changes(old, new)


def _switches(old: Contract, new: Contract) -> Iterator[Change]:
    if old.risk != new.risk:
        message = f"the risk went from {old.risk} to {new.risk}"
        if _RISKS.index(new.risk) < _RISKS.index(old.risk):
            yield Change(rules.RISK_LOWERED, "risk", message, RESTORE)
        else:
            yield Change(rules.GUARD_CHANGED, "risk", message)
    if old.idempotent != new.idempotent:
        message = f"the tool is {'now' if new.idempotent else 'no longer'} said to be idempotent"
        if new.idempotent and new.risk != "read":
            fix = "Have it approved that the handler is safe to repeat under ctx.idempotency_key."
            yield Change(rules.IDEMPOTENT_ADDED, "idempotent", message, fix)
        else:
            yield Change(rules.GUARD_CHANGED, "idempotent", message)
    if old.unsourced != new.unsourced:
        message = f"unsourced went from {old.unsourced} to {new.unsourced}"
        if new.unsourced == "confirm" and uses_keyword(old, "x-from"):
            yield Change(rules.SOURCE_WIDENED, "unsourced", message, RESTORE)
        else:
            yield Change(rules.GUARD_CHANGED, "unsourced", message)
    if old.on_bad_result != new.on_bad_result:
        message = f"on_bad_result went from {old.on_bad_result} to {new.on_bad_result}"
        if new.on_bad_result == "log" and old.returns is not None:
            yield Change(rules.RESULT_UNCHECKED, "on_bad_result", message, RESTORE)
        else:
            yield Change(rules.GUARD_CHANGED, "on_bad_result", message)


def _names(old: Contract, new: Contract) -> Iterator[Change]:
    refusing = {check.name for check in new.checks if check.otherwise == "refuse"}
    for key, (rule, noun) in _LISTS.items():
        before, after = getattr(old, key), getattr(new, key)
        for name in (name for name in before if name not in after):
            if key == "rules" and name in refusing:
                # A rule's code could always change unseen. The check's expression is shown.
                yield Change(rules.GUARD_CHANGED, "checks", f"the rule {name} is now a check")
            else:
                yield Change(rule, key, f"the {noun} {name} was dropped", RESTORE)
        for name in (name for name in after if name not in before):
            yield Change(rules.GUARD_CHANGED, key, f"the {noun} {name} was added")
    kept = [name for name in old.rules if name in new.rules]
    if kept != [name for name in new.rules if name in kept]:
        yield Change(rules.GUARD_CHANGED, "rules", "the rules run in another order")


def _conditions(old: Contract, new: Contract) -> Iterator[Change]:
    all_are_reviewed = new.review_if is True
    all_are_confirmed = all_are_reviewed or new.risk == "high" or new.confirm_if is True
    for key, is_covered in (("confirm_when", all_are_confirmed), ("review_when", all_are_reviewed)):
        before, after = getattr(old, key), getattr(new, key)
        for name in (name for name in before if name not in after):
            message = f"the condition {name} was dropped from {key}"
            if is_covered or name in new.review_when:
                yield Change(rules.GUARD_CHANGED, key, message)
            else:
                yield Change(rules.CONDITION_DROPPED, key, message, RESTORE)
        for name in (name for name in after if name not in before):
            message = f"the condition {name} was added to {key}"
            yield Change(rules.GUARD_CHANGED, key, message, path=(name,))


def _schema_conditions(old: Contract, new: Contract) -> Iterator[Change]:
    # A high risk asks for every call, and the loss of that is a finding of its own.
    if "high" not in (old.risk, new.risk):
        # A call that needs a review is confirmed first.
        after = [new.confirm_if, new.review_if]
        yield from _narrowed(rules.CONFIRM_NARROWED, "confirm_if", old.confirm_if, after, new)
    yield from _narrowed(rules.REVIEW_NARROWED, "review_if", old.review_if, [new.review_if], new)


def _narrowed(
    rule: Rule, key: str, before: Node | None, conditions: list[Node | None], new: Contract
) -> Iterator[Change]:
    """Among the calls that are valid now: one that `before` stops, and no condition does."""
    after = [condition for condition in conditions if condition is not None]
    if before is None or spelling(before) in map(spelling, after):
        return
    joined, arguments = Joined(new.parameters, before, *after), Maker(new.parameters)
    parameters, stopped, *stopping = joined.roots
    completer = Completer(arguments.schema)

    def slips_through(call: Any) -> bool:
        if not arguments.is_valid(call):
            return False
        call = copy_json(call)
        try:
            completer.complete(call, whole_floats=False, limit=_MAX_DEFAULTS)
        except TooManyDefaults:
            return False
        accepts = joined.maker.accepts
        return accepts(stopped, call) and not any(accepts(node, call) for node in stopping)

    narrow = [parameters, OBJECT, stopped, {"required": _always_filled(arguments.schema)}]
    wide: Node = stopping[0] if len(stopping) == 1 else {"anyOf": [False, *stopping]}
    found = breaches(joined, narrow, wide, slips_through, declared_only=False)
    need = "a second person's approval" if key == "review_if" else "a confirmation"
    if witnesses := [call for breach in found for call in breach.shown]:
        message = f"a call that needed {need} no longer does"
        yield Change(rule, key, message, RESTORE, witness=witnesses[0])
    elif found:
        yield undecided(key, f"every call that needed {need} still does", found[0])


def _always_filled(schema: Schema) -> list[str]:
    """The parameters that a condition always sees, since defaults are applied before it."""
    if any(ENTANGLING.intersection(node) for node in Place.root(schema, wide=True).nodes):
        return []
    root = Place.root(schema, wide=False)
    if any("anyOf" in node for node in root.nodes):
        return []
    return [key for key in root.declared if default_of(schema, root.at(key).nodes)]
