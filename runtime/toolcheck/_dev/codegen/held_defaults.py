"""Which defaults a schema can hold back, because filling them in would make a call invalid.

Such a member is absent for the conditions and for the person, so it is None for the handler, and
its type has to say so. Where in doubt, the answer is yes.
"""

import itertools
from typing import Any

from ..._contracts.schema.defaults import default_of
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema, choices
from ..._contracts.schema.walk import Node, declared_properties

# These look at the value a second time, beside the subschemas that give its defaults.
_WATCHING = ("not", "if", "contains")
# These can notice a new member without naming its key.
_NOTICING_ANY_KEY = frozenset(
    {"additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames"}
    | {"minProperties", "maxProperties"}
)


def held_defaults(schema: Schema) -> set[tuple[int, str]]:
    """Each key whose default can be held back, after the id of the object that declares it."""
    root, held = Place.root(schema, wide=True), set[tuple[int, str]]()
    if not root.holds_defaults:
        return held
    for node in schema.reachable([schema.root]):
        for key, member in node.get("properties", {}).items():
            is_nested = any(type(value) in (dict, list) for value in default_of(schema, [member]))
            # A default is not filled in again inside itself.
            if is_nested and any(part is node for part in schema.reachable([member])):
                held.add((id(node), key))
        parts = root.of([node]).nodes
        watchers = list(schema.reachable(w for part in parts for w in _watchers(schema, part)))
        notices_any = any(map(_compares_whole, [*parts, *watchers])) or any(
            _NOTICING_ANY_KEY.intersection(watcher) for watcher in watchers
        )
        named = {key for watcher in watchers for key in _keys_named(watcher)}
        for part in schema.reachable([node]) if notices_any or named else ():
            keys = part.get("properties", ())
            held.update((id(part), key) for key in keys if notices_any or key in named)
    return held


def _watchers(schema: Schema, node: dict[str, Any]) -> list[Node]:
    found = [node[keyword] for keyword in _WATCHING if keyword in node]
    found += node.get("dependentSchemas", {}).values()
    found += [node[keyword] for keyword in ("then", "else") if keyword in node]
    if "oneOf" in node and not _told_apart(schema, node["oneOf"]):
        found += node["oneOf"]
    if node.keys() & {"dependentRequired", "dependentSchemas", "maxProperties", "propertyNames"}:
        found.append(node)
    return found


def _compares_whole(node: dict[str, Any]) -> bool:
    listed = choices(node) or ()
    return bool(node.get("uniqueItems")) or any(type(value) in (dict, list) for value in listed)


def _keys_named(node: dict[str, Any]) -> list[str]:
    naming = ("properties", "required", "dependentRequired", "dependentSchemas")
    return [key for keyword in naming for key in node.get(keyword, ())]


def _told_apart(schema: Schema, branches: list[Node]) -> bool:
    """Whether no default can make a value fit a second branch, as in a union with a tag."""

    def differ(one: Node, other: Node) -> bool:
        if not {"object", "array"} & schema.kinds(one) & schema.kinds(other):
            return True
        ours, theirs = _tags(schema, one), _tags(schema, other)
        return any(key in theirs and not any(v in theirs[key] for v in ours[key]) for key in ours)

    return all(itertools.starmap(differ, itertools.combinations(branches, 2)))


def _tags(schema: Schema, branch: Node) -> dict[str, list[Any]]:
    """The required keys of a branch that list their values, with those values."""
    parts = schema.conjuncts(branch)
    return {
        key: listed
        for key, members in declared_properties(parts).items()
        if any(key in part.get("required", ()) for part in parts)
        for member in members
        for part in schema.conjuncts(member)
        if (listed := choices(part))
    }
