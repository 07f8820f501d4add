"""Arguments may widen, and results may narrow."""

from collections.abc import Iterator
from typing import Any

from .._contract.model import Contract
from .._samples.joined import Joined, bare, spelling
from .._samples.maker import Maker
from .._schema.walk import Node
from .._text.strings import as_json, shorten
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
        demand, place = breach.sentence("the call"), (breach.path, breach.keyword)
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


def result_changes(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = (True if c.returns is None else c.returns for c in (old, new))
    if spelling(before) == spelling(after):
        return
    for breach in _breaches(after, before, are_arguments=False):
        promise = breach.sentence("the result")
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


def _breaches(narrow: Node, wide: Node, *, are_arguments: bool) -> list[Breach]:
    if spelling(bare(narrow)) == spelling(bare(wide)):
        return []
    joined, sender, receiver = Joined(narrow, wide), Maker(narrow), Maker(wide)

    def check(value: Any) -> bool:
        """Against the contracts' own schemas, and not against anything made from them."""
        return sender.is_valid(value) and not receiver.is_valid(value)

    # A tool that declares no parameter takes none, while a nested object like that is free-form.
    sent = [joined.roots[0], OBJECT] if are_arguments else joined.roots[:1]
    return breaches(joined, sent, joined.roots[1], check, may_be_free_form=not are_arguments)
