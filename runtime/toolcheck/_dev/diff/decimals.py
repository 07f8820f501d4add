"""Decimals that are sent as text. With rich types their bounds apply, as they do to a number.

JSON Schema, and so the prover, lets any text pass a bound. Contracts with such values are therefore
compared a second time, with a number in the place of each.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ..._base.text.decimals import exact_amount
from ..._contracts.contract import Contract
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.places import Place
from ..._contracts.schema.rich import RichTypes
from ..._contracts.schema.schema import Schema, own_kinds
from ..._contracts.schema.walk import BOUNDS, Node, rebuild
from ..samples.maker import Maker
from ..samples.scalars import decimal_texts
from . import rules
from .pairs import pairs
from .rules import Change

_ABOUT_TEXT = ("format", "pattern", "minLength", "maxLength", "examples", "default")


def decimal_changes(
    old: Contract, new: Contract, compare: Callable[[Contract, Contract], Iterator[Change]]
) -> Iterator[Change]:
    """What `compare` finds about bounds and conditions, once the decimals are numbers."""
    if not any(RichTypes(Schema(c.parameters)).has_decimals for c in (old, new)):
        return
    yield from _format_changes(old, new)
    as_numbers = (replace(c, parameters=_with_numbers(c.parameters)) for c in (old, new))
    for change in compare(*as_numbers):
        is_about_a_bound = change.key == "parameters" and change.keyword in BOUNDS
        if is_about_a_bound or change.key in ("confirm_if", "review_if"):
            sender = old if change.rule is rules.ARGUMENTS_NARROWED else new
            yield change._replace(witness=_as_sent(change.witness, Schema(sender.parameters)))


def _format_changes(old: Contract, new: Contract) -> Iterator[Change]:
    for path, was, now, _ in pairs(Maker(old.parameters), Maker(new.parameters)):
        is_decimal = "decimal" in now.formats
        takes_text = any("string" in was.schema.kinds(node) for node in was.nodes)
        if is_decimal == ("decimal" in was.formats) or not takes_text:
            continue
        if is_decimal:
            message = f"{dotted(path)} became a decimal, so rich types refuse other text there"
            yield Change(rules.UNDECIDED, "parameters", message, "Review this change.", path)
        elif new.risk != "read":
            message = f"{dotted(path)} is no longer a decimal, so no bound applies to its text"
            yield Change(rules.ARGUMENTS_WIDENED, "parameters", message, rules.RESTORE, path)


def _with_numbers(node: Node) -> Any:
    copy = rebuild(_text_branches_only(node), lambda _, child: _with_numbers(child))
    if not isinstance(copy, dict) or copy.get("format") != "decimal":
        return copy
    numeric = {keyword: value for keyword, value in copy.items() if keyword not in _ABOUT_TEXT}
    if stated := copy.get("type"):
        kinds = [stated] if isinstance(stated, str) else stated
        numeric["type"] = sorted({"number" if kind == "string" else kind for kind in kinds})
    if (default := exact_amount(copy.get("default"))) is not None:
        numeric["default"] = float(default)
    return numeric


def _text_branches_only(node: Node) -> Node:
    """Beside a decimal, a branch for plain numbers would cover up what happens to the text."""
    if not isinstance(node, dict):
        return node
    kept = dict(node)
    for keyword in node.keys() & {"anyOf", "oneOf"}:
        branches = [branch for branch in node[keyword] if isinstance(branch, dict)]
        if any(b.get("format") == "decimal" and "string" in own_kinds(b) for b in branches):
            kept[keyword] = [b for b in branches if not own_kinds(b) <= {"integer", "number"}]
    return kept


def _as_sent(call: Any, schema: Schema) -> Any:
    """A call with its decimals as text again. None if that is not a valid call."""
    sent = _with_texts(Place.root(schema, wide=True), call)
    return sent if schema.is_valid(sent) else None


def _with_texts(place: Place, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_texts(place.at(key), member) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_texts(place.at(index), item) for index, item in enumerate(value)]
    if type(value) in (int, float):
        for node in (node for node in place.nodes if node.get("format") == "decimal"):
            fitting = (text for text in decimal_texts(value) if place.schema.accepts(node, text))
            return next(fitting, value)
    return value
