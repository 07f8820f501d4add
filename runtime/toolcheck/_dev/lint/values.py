"""The values that a model fills in: the arguments, each property, and the members of collections.

A definition is visited once, however many references lead to it, so recursion ends.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import words
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.schema import KINDS, Schema, choices, unions
from ..._contracts.schema.walk import Node, declared_properties, is_sensitive

Part: TypeAlias = dict[str, Any]


class Spot(NamedTuple):
    """A schema object of a contract, and the steps from it to what is meant."""

    node: Part
    steps: JsonPath = ()


@dataclass(frozen=True, eq=False)
class Value:
    schema: Schema
    nodes: tuple[Node, ...]  # its declarations, which all apply
    spot: Spot
    label: str = ""  # such as lines[].sku; empty for the arguments as a whole
    parent: "Value | None" = None
    name: str | None = None  # None unless it is a declared property
    required: bool = False

    @cached_property
    def parts(self) -> list[Part]:
        """The schema objects that always apply."""
        return [part for node in self.nodes for part in self.schema.conjuncts(node)]

    @cached_property
    def layers(self) -> list[tuple[list[Part], list[Part]]]:
        """Its parts and those of each branch, each with the parts that surround them."""
        layers: list[tuple[list[Part], list[Part]]] = [(self.parts, [])]
        seen = set(map(id, self.parts))
        for parts, around in layers:
            for branch in (branch for part in parts for branch in _branches(part)):
                fresh = [part for part in self.schema.conjuncts(branch) if id(part) not in seen]
                seen.update(map(id, fresh))
                layers.append((fresh, around + parts))
        return layers

    @cached_property
    def possible(self) -> list[Part]:
        """The schema objects that apply in some case. Conditions and negations are left out."""
        return [part for parts, _ in self.layers for part in parts]

    @cached_property
    def kinds(self) -> frozenset[str]:
        return KINDS.intersection(*map(self.schema.kinds, self.nodes))

    @cached_property
    def words(self) -> list[str]:
        return words(self.name or "")

    @cached_property
    def description(self) -> str:
        return " ".join(self.stated("description")).strip()

    @cached_property
    def declared(self) -> dict[str, list[Node]]:
        return declared_properties(self.possible)

    @property
    def shown(self) -> str:
        return self.label or "the arguments object"

    @property
    def is_top_level(self) -> bool:
        return self.parent is not None and self.parent.parent is None

    @property
    def is_in_collection(self) -> bool:
        return self.parent is not None and (self.name is None or self.parent.is_in_collection)

    @property
    def is_masked(self) -> bool:
        marked = any(map(is_sensitive, self.possible))
        return marked or (self.parent is not None and self.parent.is_masked)

    @property
    def is_choice(self) -> bool:
        """Whether any text that it takes comes from a fixed list."""
        return self.always("string", lambda part: False)

    def stated(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.possible if keyword in part]

    def is_typed(self, kind: str) -> bool:
        """Whether it is declared as `kind`, and does not merely allow anything."""
        return kind in self.kinds and self.kinds != KINDS

    def always(self, kind: str, holds: Callable[[Part], bool]) -> bool:
        """Whether, in every branch, a value of `kind` is listed or meets a part that `holds`."""
        return not self.lapses(kind, holds)

    def lapses(self, kind: str, holds: Callable[[Part], bool]) -> list[Spot]:
        """Where a value of `kind` gets by without a part that `holds`: the places to fix."""
        known: dict[tuple[int, ...], list[Spot]] = {}

        def unguarded(nodes: tuple[Node, ...]) -> list[Spot]:
            key = tuple(map(id, nodes))
            if key not in known:
                known[key] = list({id(spot.node): spot for spot in search(nodes)}.values())
            return known[key]

        def search(nodes: tuple[Node, ...]) -> list[Spot]:
            if any(kind not in self.schema.kinds(node) for node in nodes):
                return []
            parts = [part for node in nodes for part in self.schema.conjuncts(node)]
            if any(choices(part) is not None or is_never(part) or holds(part) for part in parts):
                return []
            by_union = [
                [spot for branch in branches for spot in unguarded((branch,))]
                for part in parts
                for branches in unions(part)
            ]
            if not all(by_union):
                return []
            typed = [Spot(part) for part in parts if "type" in part]
            return typed[:1] or next(iter(by_union), [self.spot])

        return unguarded(self.nodes)


def is_never(part: Part) -> bool:
    """Like `false`, `{"not": {}}` forbids a value on purpose."""
    return part.get("not") in ({}, True)


def values_of(schema: Schema, root: Part) -> list[Value]:
    """Every value below and including the arguments, outermost first."""
    queue, seen = [(Value(schema, (root,), Spot(root)), True)], set[tuple[int, JsonPath]]()
    for value, _ in queue:
        for parts, around in value.layers:
            queue += _members(value, parts, around, seen)
    return [value for value, is_new in queue if is_new]


def _members(
    value: Value, parts: list[Part], around: list[Part], seen: set[tuple[int, JsonPath]]
) -> Iterator[tuple[Value, bool]]:
    """The members that `parts` declare, and whether each is new or only narrows an outer one."""
    outer, own = _declarations(around), _declarations(parts)
    required = {key for part in around + parts for key in part.get("required", ())} if own else ()
    for steps, found in own.items():
        holder, node = found[0]
        if (id(holder), steps) in seen:
            continue
        seen.add((id(holder), steps))
        nodes = tuple(node for _, node in found + outer.get(steps, []))
        if any(not node if isinstance(node, bool) else is_never(node) for node in nodes):
            continue
        spot = Spot(node) if isinstance(node, dict) else Spot(holder, steps)
        name = str(steps[1]) if steps[0] == "properties" else None
        label = (value.label + _suffix(steps)).removeprefix(".")
        member = Value(value.schema, nodes, spot, label, value, name, name in required)
        yield member, steps not in outer


def _declarations(parts: list[Part]) -> dict[JsonPath, list[tuple[Part, Node]]]:
    found: dict[JsonPath, list[tuple[Part, Node]]] = {}
    for part in parts:
        for keyword in ("properties", "patternProperties"):
            for key, node in part.get(keyword, {}).items():
                found.setdefault((keyword, key), []).append((part, node))
        for index, node in enumerate(part.get("prefixItems", ())):
            found.setdefault(("prefixItems", index), []).append((part, node))
        for keyword in ("items", "additionalProperties"):
            # An empty schema here only says that the collection is open.
            if isinstance(part.get(keyword), dict) and part[keyword]:
                found.setdefault((keyword,), []).append((part, part[keyword]))
    return found


def _suffix(steps: JsonPath) -> str:
    if steps[0] in ("properties", "prefixItems"):
        step = dotted(steps[1:])
        return step if step.startswith("[") else f".{step}"
    return "[]" if steps[0] == "items" else ".*"


def _branches(part: Part) -> list[Node]:
    return [
        *(branch for branches in unions(part) for branch in branches),
        *(part[keyword] for keyword in ("then", "else") if keyword in part),
        *part.get("dependentSchemas", {}).values(),
    ]
