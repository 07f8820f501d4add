"""Arguments may widen, and results may narrow."""

from collections.abc import Iterator
from typing import Any

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import as_json, shorten
from ..._contracts.contract import Contract
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema, member_schemas
from ..._contracts.schema.walk import Node
from ..samples.joined import Joined, bare, spelling
from ..samples.maker import Maker
from . import rules
from .evidence import OBJECT, Breach, breaches
from .members import Members
from .rules import Change

_FIXES = {
    "required": "Leave it optional, with a default if it needs one.",
    "": "Keep it until no caller sends it.",
}


def argument_changes(old: Contract, new: Contract) -> Iterator[Change]:
    if spelling(old.parameters) == spelling(new.parameters):
        return
    for breach in _breaches(old.parameters, new.parameters, are_arguments=True):
        demand, place = breach.in_words("the call"), (breach.path, breach.keyword)
        if breach.shown:
            fix = _FIXES.get(breach.keyword, "Accept the old values too, or add a new tool.")
            message = f"now {demand}, which refuses a call that was valid"
            yield Change(
                rules.ARGUMENTS_NARROWED, "parameters", message, fix, *place, breach.shown[0]
            )
        else:
            yield undecided("parameters", f"every valid call meets this: {demand}", breach)
    members = Members("parameters", old.parameters, new.parameters)
    yield from members.dropped()
    yield from members.changed_defaults()
    yield from members.lost_marks()


def widened_arguments(old: Contract, new: Contract) -> Iterator[Change]:
    """What a write lets through that it refused before. A new parameter is not counted."""
    if new.risk == "read":
        return
    places = [Place.root(Schema(contract.parameters), wide=True) for contract in (old, new)]
    for breach in _breaches(new.parameters, old.parameters, are_arguments=True, any_key=True):
        if _is_new_parameter(breach.path, *places):
            continue
        demand, witness = breach.in_words("the call"), next(iter(breach.shown), None)
        if breach.shown:
            message = (
                f"a call that was refused is now let through: it breaks the rule that {demand}"
            )
        else:
            message = f"cannot decide whether it still holds that {demand}"
        fix = "Make sure that the handler is safe with such a call, or put the constraint back."
        at = (breach.path, breach.keyword)
        yield Change(rules.ARGUMENTS_WIDENED, "parameters", message, fix, *at, witness)


def _is_new_parameter(path: JsonPath, old: Place, new: Place) -> bool:
    for step in path:
        if step in new.declared and step not in old.declared:
            return all(member is False for n in old.nodes for member in member_schemas(n, step))
        old, new = old.at(step), new.at(step)
    return False


def result_changes(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = (True if c.returns is None else c.returns for c in (old, new))
    if spelling(before) == spelling(after):
        return
    for breach in _breaches(after, before, are_arguments=False):
        promise = breach.in_words("the result")
        if breach.shown:
            example = shorten(as_json(breach.shown[0]), 300)
            message = f"a result such as {example} breaks the old promise that {promise}"
            fix = "Keep to the old result, or update its readers first."
            yield Change(rules.RESULT_WIDENED, "returns", message, fix, breach.path, breach.keyword)
        else:
            yield undecided("returns", f"every result still meets this: {promise}", breach)
    yield from Members("returns", before, after).lost_marks()


def undecided(key: str, question: str, breach: Breach) -> Change:
    fix = "Review this change. A smaller step, or a simpler schema, may be provable."
    message = f"cannot decide whether {question}"
    return Change(rules.UNDECIDED, key, message, fix, breach.path, breach.keyword)


def _breaches(
    narrow: Node, wide: Node, *, are_arguments: bool, any_key: bool = False
) -> list[Breach]:
    if spelling(bare(narrow)) == spelling(bare(wide)):
        return []
    joined, sender, receiver = Joined(narrow, wide), Maker(narrow), Maker(wide)

    def check(value: Any) -> bool:
        """Against the contracts' own schemas, and not against anything made from them."""
        return sender.is_valid(value) and not receiver.is_valid(value)

    # A tool that declares no parameter takes none, while a nested object like that is free-form.
    sent = [joined.roots[0], OBJECT] if are_arguments else joined.roots[:1]
    return breaches(
        joined,
        sent,
        joined.roots[1],
        check,
        declared_only=not any_key,
        may_be_free_form=not are_arguments,
    )
