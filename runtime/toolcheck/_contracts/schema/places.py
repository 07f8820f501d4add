"""Places: the subschemas that speak about one location in a value.

Places are made on first use and shared, so walking a value costs a look-up for each member.
"""

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from .schema import Schema, member_schemas, own_kinds
from .walk import IN_PLACE, Node, declared_properties, is_sensitive, subschemas

_CONDITIONAL = frozenset({"anyOf", "oneOf", "if", "dependentSchemas"})


class Place:
    """A wide place holds every subschema that could apply, whichever branch a value takes.

    A narrow place holds those that always apply, and `taken_by` adds a valid value's branches.
    """

    def __init__(self, schema: Schema, nodes: tuple[dict[str, Any], ...], wide: bool) -> None:
        self.schema, self.nodes, self._wide = schema, nodes, wide
        self.declared = declared_properties(nodes)
        self._prefix = max((len(node.get("prefixItems", ())) for node in nodes), default=0)
        self._patterned = any("patternProperties" in node for node in nodes)
        self.conditions = tuple(node for node in nodes if _CONDITIONAL.intersection(node))
        self._wider: dict[int, Place] = {}
        self._members: dict[str | int | None, Place] = {}

    @classmethod
    def root(cls, schema: Schema, *, wide: bool) -> "Place":
        return cls(schema, (), wide).of([schema.root])

    def at(self, step: str | int) -> "Place":
        """The place of the member at a key or an index."""
        if step in self._members:
            return self._members[step]
        slot: str | int | None = step
        if isinstance(step, int):
            slot = min(step, self._prefix)
        elif step not in self.declared:
            if self._patterned:
                return self._member(step)
            slot = None
        if slot not in self._members:
            self._members[slot] = self._member(step)
        return self._members[slot]

    def taken_by(self, value: Any) -> "Place":
        """This place, with the branch of each union and each `if` that `value` takes."""
        place, decided = self, 0
        while decided < len(place.conditions):
            place, decided = place._deciding(place.conditions[decided], value), decided + 1
        return place

    def stages(self, value: Any) -> Iterator["Place"]:
        """This place, then a wider one for each choice of branches. `value` may change between."""
        place, decided = self, 0
        yield place
        while decided < len(place.conditions):
            before, place = place, place._deciding(place.conditions[decided], value)
            decided += 1
            if place is not before:
                yield place

    def _deciding(self, node: dict[str, Any], value: Any) -> "Place":
        place = self
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                place = place._with(self.schema.branch_for(node[keyword], value))
        if "if" in node or "dependentSchemas" in node:
            for part in self.schema.parts_for(node, value):
                place = place._with(part)
        return place

    def _with(self, branch: Node) -> "Place":
        if id(branch) not in self._wider:
            self._wider[id(branch)] = self._shared([*self.nodes, *self.schema.conjuncts(branch)])
        return self._wider[id(branch)]

    @cached_property
    def sensitive(self) -> bool:
        names = (self.schema.conjuncts(node.get("propertyNames", True)) for node in self.nodes)
        return any(map(is_sensitive, itertools.chain(self.nodes, *names)))

    @cached_property
    def exempt(self) -> frozenset[str]:
        """The keys that have `"x-sensitive": false` wherever they are declared."""
        return frozenset(self.declared).difference(
            key
            for node in self.nodes
            for key, member in node.get("properties", {}).items()
            if not any(part.get("x-sensitive") is False for part in self.schema.conjuncts(member))
        )

    @cached_property
    def holds_sensitive(self) -> bool:
        """Whether this place or any below it is marked."""
        return any(map(is_sensitive, self.schema.reachable(self.nodes)))

    @cached_property
    def describes_members(self) -> bool:
        return any(path[0] not in IN_PLACE for n in self.nodes for path, _ in subschemas(n))

    @cached_property
    def wants_integer(self) -> bool:
        return any("number" not in own_kinds(node) for node in self.nodes)

    @cached_property
    def formats(self) -> frozenset[str]:
        return frozenset(node["format"] for node in self.nodes if "format" in node)

    @cached_property
    def holds_defaults(self) -> bool:
        return any("default" in node for node in self.schema.reachable(self.nodes))

    def _member(self, step: str | int) -> "Place":
        found = [child for node in self.nodes for child in member_schemas(node, step)]
        leftover = "unevaluatedItems" if isinstance(step, int) else "unevaluatedProperties"
        if not found:
            found = [node[leftover] for node in self.nodes if leftover in node]
        if self._wide and isinstance(step, int):
            found += [node["contains"] for node in self.nodes if "contains" in node]
        return self.of(found)

    def of(self, starts: Iterable[Node]) -> "Place":
        """The place at which these subschemas of the same schema apply."""
        nodes = {id(part): part for start in starts for part in self.schema.conjuncts(start)}
        queue = list(nodes.values()) if self._wide else []
        for node in queue:
            for path, branch in subschemas(node):
                for part in self.schema.conjuncts(branch) if path[0] in IN_PLACE else ():
                    if id(part) not in nodes:
                        nodes[id(part)] = part
                        queue.append(part)
        return self._shared(nodes.values())

    def _shared(self, nodes: Iterable[dict[str, Any]]) -> "Place":
        distinct = {id(node): node for node in nodes}
        key, known = tuple(distinct), self.schema.places[self._wide]
        if key not in known:
            place = Place(self.schema, tuple(distinct.values()), self._wide)
            known.setdefault(key, place)  # another thread may have been quicker
        shared: Place = known[key]
        return shared
