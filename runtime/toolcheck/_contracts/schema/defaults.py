"""Completing valid arguments: defaults are filled in, and each number gets its place's type."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import jiter

from ..._base.text.decimals import as_parsed
from ..._base.text.jsontext import copy_json
from .patterns import budgeted
from .places import Place
from .schema import Schema, unions
from .walk import Node

# Through these, adding one valid member can make the value around it invalid.
ENTANGLING = frozenset(
    {"not", "if", "oneOf", "dependentRequired", "dependentSchemas", "maxProperties"}
    | {"propertyNames", "unevaluatedProperties", "const", "enum", "uniqueItems", "contains"}
)
# Finding the items that cannot have a default validates the whole call again for each guess.
_MAX_REVALIDATED_BYTES = 2 << 20


class TooManyDefaults(Exception):
    """Filling in the defaults would add more values than a call may hold."""


class _Plan(NamedTuple):
    defaults: dict[str, Any]
    nested: frozenset[str]  # the keys whose default has members, which may have defaults too
    source: tuple[int, ...]  # the same wherever recursion meets these properties again
    entangled: bool
    deeper: bool


class _Filling:
    """What has been done to one call so far."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.added: list[tuple[Place, str, dict[str, Any]]] = []
        self.visited: set[tuple[Place, int]] = set()
        self.inside: list[tuple[int, ...]] = []  # the plans whose default is itself being filled


def default_of(schema: Schema, nodes: Iterable[Node]) -> list[Any]:
    """The default for a member that all of `nodes` apply to, in a list; empty if none is valid."""
    nodes = list(nodes)
    parts = [part for node in nodes for part in schema.conjuncts(node)]
    for branches in [branches for part in parts for branches in unions(part)]:
        # "This, or null" has the default of "this".
        others = [branch for branch in branches if schema.kinds(branch) != {"null"}]
        parts += schema.conjuncts(others[0]) if len(others) == 1 else []
    stated = [part["default"] for part in parts if "default" in part]
    return [value for value in stated[:1] if all(schema.accepts(node, value) for node in nodes)]


def completed_default(schema: Schema, nodes: list[Node]) -> list[Any]:
    """`default_of`, with its whole floats as a handler would get them."""
    found = default_of(schema, nodes)
    place = Place.root(schema, wide=False).of(nodes) if found else None
    return [_typed_numbers(place, copy_json(default)) for default in found if place]


class Completer:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._root = Place.root(schema, wide=False)
        self._plans: dict[Place, _Plan] = {}
        self.has_defaults = self._root.holds_defaults

    @budgeted
    def complete(self, arguments: dict[str, Any], *, whole_floats: bool, limit: int) -> None:
        """Complete valid `arguments` in place. They are valid afterwards too."""
        if self.has_defaults:
            filling = _Filling(limit)
            self._fill(self._root, arguments, filling)
            if filling.added and not self._schema.is_valid(arguments):
                self._keep_harmless(arguments, filling.added)
        if whole_floats:
            _typed_numbers(self._root, arguments)

    def _fill(self, place: Place, value: Any, filling: _Filling) -> None:
        if not place.conditions:
            self._fill_stage(place, value, filling, undecided=False)
        elif (place, id(value)) not in filling.visited:
            filling.visited.add((place, id(value)))
            # A branch is chosen after the defaults around it, as if those had been sent.
            for decided, stage in enumerate(place.stages(value)):
                if stage.describes_members:
                    self._fill_stage(stage, value, filling, decided < len(stage.conditions))

    def _fill_stage(self, place: Place, value: Any, filling: _Filling, undecided: bool) -> None:
        plan = self._plans.get(place) or self._plan(place)
        if plan.deeper:
            for step, member in value.items() if type(value) is dict else enumerate(value):
                if type(member) in (dict, list) and (inner := place.at(step)).holds_defaults:
                    self._fill(inner, member, filling)
        for key, default in plan.defaults.items() if type(value) is dict else ():
            is_nested = key in plan.nested
            if key in value or (is_nested and plan.source in filling.inside):
                continue
            value[key] = copy_json(default)
            if (plan.entangled or undecided) and not self._holds(place, value):
                del value[key]
                continue
            filling.added.append((place, key, value))
            if is_nested:
                filling.inside.append(plan.source)
                self._fill(place.at(key), value[key], filling)
                filling.inside.pop()
        if len(filling.added) > filling.limit:
            raise TooManyDefaults

    def _holds(self, place: Place, value: Any) -> bool:
        return all(self._schema.accepts(node, value) for node in place.nodes)

    def _plan(self, place: Place) -> _Plan:
        defaults = {
            key: _typed_numbers(place.at(key), copy_json(default))
            for key in place.declared
            for default in default_of(self._schema, place.at(key).nodes)
        }
        nested = frozenset(k for k, v in defaults.items() if type(v) in (dict, list) and v != [])
        members = [sub for key in place.declared for sub in place.at(key).nodes]
        flat = all(not {"object", "array"} & self._schema.kinds(node) for node in members)
        closed = any(
            node.get("additionalProperties") is False and "patternProperties" not in node
            for node in place.nodes
            if node.get("type") == "object"
        )
        entangled = any(ENTANGLING.intersection(node) for node in place.nodes)
        source = tuple(id(node) for node in place.nodes if "properties" in node)
        self._plans[place] = _Plan(
            defaults, nested, source, entangled, deeper=not (flat and closed)
        )
        return self._plans[place]

    def _keep_harmless(
        self, arguments: dict[str, Any], added: list[tuple[Place, str, dict[str, Any]]]
    ) -> None:
        """Take every default out again, then put back each one that leaves the call valid."""
        by_default: dict[tuple[Place, str], list[tuple[dict[str, Any], Any]]] = {}
        for place, key, holder in added:
            by_default.setdefault((place, key), []).append((holder, holder.pop(key)))
        groups = [(key, uses) for (_, key), uses in reversed(by_default.items())]
        splits_left = _MAX_REVALIDATED_BYTES // len(jiter.to_json(arguments))
        while groups:
            key, uses = groups.pop()
            for holder, default in uses:
                holder[key] = default
            if self._schema.is_valid(arguments):
                continue
            for holder, _ in uses:
                del holder[key]
            # One item that cannot have the default is no reason to keep it from the others.
            if len(uses) > 1 and (splits_left := splits_left - 1) >= 0:
                half = len(uses) // 2
                groups += [(key, uses[half:]), (key, uses[:half])]


def _typed_numbers(place: Place, value: Any) -> Any:
    """`5.0` becomes `5` where it must be an integer. Only a decimal's place keeps a `Decimal`."""
    if type(value) is Decimal and "decimal" not in place.taken_by(value).formats:
        value = as_parsed(value)
    if type(value) is float:
        if value.is_integer() and place.taken_by(value).wants_integer:
            # Through its shortest spelling, so that 1e23 is the number that was written.
            return int(value) if abs(value) < 2**53 else int(Decimal(repr(value)))
    elif type(value) in (dict, list):
        place = place.taken_by(value)
        for step in list(value) if type(value) is dict else range(len(value)):
            if type(value[step]) in (float, Decimal, dict, list):
                value[step] = _typed_numbers(place.at(step), value[step])
    return value
