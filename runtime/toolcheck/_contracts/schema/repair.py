"""Lossless, schema-directed repairs to a value that its schema refuses. Nothing is mutated."""

import math
from decimal import Decimal
from typing import Any, TypeAlias

from ..._base.text.decimals import exact_amount, parse_decimals
from ..._base.text.jsontext import JsonError, JsonPath, kind_of, parse_json
from ..._base.text.strings import nearest
from ..._base.values.results import Repair
from .explain import dotted
from .patterns import budgeted
from .places import Place
from .schema import KINDS, Schema, choices, member_schemas, unions
from .walk import Node

_MAX_WRAPPERS = 3
# A call that is wrong as sent gets this many members looked at, and is then refused unrepaired.
_MAX_STEPS = 100_000

_Notes: TypeAlias = tuple[tuple[JsonPath, str], ...]
Repaired: TypeAlias = tuple[Any, _Notes]


class _GaveUp(Exception):
    pass


def without_optional_nulls(schema: Schema, value: Any) -> Any:
    """`value` with only the repair `null_for_optional`. Right values need it, so it never stops."""
    return _Repairer(schema, only_nulls=True).location([schema.root], value, ())[0]


@budgeted
def repaired(
    schema: Schema, wide_root: Place, value: Any, *, decimals: bool = False
) -> Repaired | None:
    """Valid arguments that say what `value` says, with the repairs made; or None.

    With `decimals`, a number that is taken out of a string keeps its digits, as a `Decimal`.
    """
    repairer, notes = _Repairer(schema, decimals=decimals), list[tuple[JsonPath, str]]()
    for _ in range(1 + _MAX_WRAPPERS):
        if type(value) is str and type(decoded := _decoded(value, decimals)) is dict:
            value = decoded
            notes.append(((), "double_encoding"))
        if type(value) is not dict:
            return None
        try:
            result, made = repairer.location([schema.root], value, ())
        except _GaveUp:
            return None
        if schema.accepts(schema.root, result):
            # Unwrapped arguments must say something, or the call would run on its defaults.
            unwrapped = any(kind == "wrapper_key" for _, kind in notes)
            if not (unwrapped and wide_root.declared) or result.keys() & wide_root.declared.keys():
                return result, (*notes, *made)
        if len(value) != 1 or nearest(key := next(iter(value)), wide_root.declared, cutoff=0.85):
            return None
        value = value[key]
        notes.append(((key,), "wrapper_key"))
    return None


def as_repairs(notes: _Notes, show: Any = dotted) -> tuple[Repair, ...]:
    return tuple(Repair(show(path), kind) for path, kind in notes)


class _Repairer:
    def __init__(self, schema: Schema, *, only_nulls: bool = False, decimals: bool = False) -> None:
        self._schema, self._only_nulls, self._decimals = schema, only_nulls, decimals
        self._steps_left = math.inf if only_nulls else _MAX_STEPS
        # Nested unions try one member against one subschema again and again. The member is kept
        # with its answer, so that no other object can take over its id.
        self._tried: dict[tuple[int, int], tuple[Any, Repaired]] = {}

    def location(self, nodes: list[Node], value: Any, path: JsonPath) -> Repaired:
        notes: _Notes = ()
        if all(self._schema.accepts(node, value) for node in nodes):
            return value, notes
        if not self._only_nulls and type(value) is str:
            value, notes = self._text(nodes, value, path)
        for node in nodes if type(value) in (dict, list) else ():
            value, more = self._inside(node, value, path)
            notes += more
        return value, notes

    def _text(self, nodes: list[Node], text: str, path: JsonPath) -> Repaired:
        kinds = KINDS.intersection(*map(self._schema.kinds, nodes))
        if "string" in kinds:
            place = Place.root(self._schema, wide=True).of(nodes)
            members = (member for node in place.nodes for member in choices(node) or ())
            fitting = {m for m in members if type(m) is str and m.lower() == text.lower()}
            return (fitting.pop(), ((path, "enum_case"),)) if len(fitting) == 1 else (text, ())
        value = _decoded(text, self._decimals)
        kind = kind_of(value)
        if kind not in kinds or kind == "null":
            return text, ()
        if kind in ("object", "array"):
            return value, ((path, "json_in_string"),)
        if text != text.strip().removeprefix("\ufeff"):
            return text, ()
        if kind == "boolean":
            return value, ((path, "quoted_boolean"),)
        is_exact = exact_amount(text) == Decimal(str(value))
        return (value, ((path, "quoted_number"),)) if is_exact else (text, ())

    def _inside(self, node: Node, value: Any, path: JsonPath) -> Repaired:
        key = id(node), id(value)
        if key not in self._tried:
            self._steps_left -= 1 + len(value)
            if self._steps_left < 0:
                raise _GaveUp
            self._tried[key] = value, self._repair_inside(node, value, path)
        return self._tried[key][1]

    def _repair_inside(self, node: Node, value: Any, path: JsonPath) -> Repaired:
        accepts = self._schema.accepts
        if isinstance(node, bool) or accepts(node, value):
            return value, ()
        value, notes = self._members(node, value, path)
        for part in self._schema.parts_for(node, value):
            value, more = self._inside(part, value, path)
            notes += more
        for branches in unions(node):
            if not any(accepts(branch, value) for branch in branches):
                value, more = self._one_reading(branches, value, path)
                notes += more
        return value, notes

    def _members(self, node: dict[str, Any], value: Any, path: JsonPath) -> Repaired:
        copy, notes = value.copy(), list[tuple[JsonPath, str]]()
        optional = node.get("properties", {}).keys() - set(node.get("required", ()))
        for step, member in value.items() if type(value) is dict else enumerate(value):
            if member is None and step in optional:
                if not all(self._schema.accepts(sub, None) for sub in member_schemas(node, step)):
                    del copy[step]
                    notes.append(((*path, step), "null_for_optional"))
            elif type(member) in (str, dict, list):  # no repair changes another kind of value
                copy[step], more = self.location(member_schemas(node, step), member, (*path, step))
                notes += more
        return (copy, tuple(notes)) if notes else (value, ())

    def _one_reading(self, branches: list[Node], value: Any, path: JsonPath) -> Repaired:
        """The repair that satisfies a branch, unless branches disagree about what was meant."""
        tried = [(branch, self._inside(branch, value, path)) for branch in branches]
        valid = [result for branch, result in tried if self._schema.accepts(branch, result[0])]
        if valid and self._only_nulls:
            return min(valid, key=lambda result: len(result[1]))
        return valid[0] if valid and all(other == valid[0] for other in valid) else (value, ())


def _decoded(text: str, decimals: bool) -> Any:
    """The JSON value that `text` spells, or None."""
    try:
        value = parse_json(text.encode())
        return parse_decimals(text.encode()) if decimals else value
    except JsonError:
        return None
