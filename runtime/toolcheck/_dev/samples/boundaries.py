"""Each constraint of a schema, with a value just inside it and one just outside."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._base.text.jsontext import JsonPath
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.schema import KINDS, KNOWN_FORMATS, own_kinds
from ..._contracts.schema.walk import ASSERTIONS, Node
from .maker import Maker
from .negation import OPAQUE, SIZED, holding
from .scalars import stated

_SHAPING = ("required", "dependentRequired", "propertyNames", "contains", "maxContains", "not")
_OTHER_KEYS: tuple[str, ...] = ("additionalProperties", "unevaluatedProperties")
_OTHER_ITEMS: tuple[str, ...] = ("items", "unevaluatedItems")
_NEXT_TO = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_BOUNDS = ("minimum", "maximum", *_NEXT_TO)


@dataclass(frozen=True)
class Spot:
    """A subschema, and how to lead a whole value to it.

    `around` gives the root schema with this subschema replaced, and made to apply. `alone` does
    the same, and leaves out every other subschema that applies to the same value.
    """

    node: dict[str, Any]
    path: JsonPath
    around: Callable[[Node], Node]
    alone: Callable[[Node], Node]


class Constraint(NamedTuple):
    spot: Spot
    keyword: str
    key: str | None = None  # for a keyword that makes one demand for each key

    @property
    def name(self) -> str:
        path = self.spot.path if self.key is None else (*self.spot.path, self.key)
        return f"{dotted(path)}:{self.keyword}" if path else self.keyword


def spots(maker: Maker) -> Iterator[Spot]:
    """Every subschema that a valid value can be held to. A definition comes at its first use."""
    root, seen = maker.schema.root, set()
    queue = [Spot(root, (), lambda n: n, lambda n: n)] if isinstance(root, dict) else []
    for spot in queue:
        yield spot
        for child, step, put in _children(maker, spot.node):
            if isinstance(child, dict) and id(child) not in seen:
                seen.add(id(child))
                around = _composed(spot.around, put)
                queue.append(Spot(child, spot.path + step, around, around if step else spot.alone))


def constraints(maker: Maker) -> Iterator[Constraint]:
    """The constraints that can refuse something."""
    for spot in spots(maker):
        node = spot.node
        for keyword in (k for k in (*ASSERTIONS, *_SHAPING, "oneOf", "anyOf") if k in node):
            if keyword in ("required", "dependentRequired"):
                yield from (Constraint(spot, keyword, key) for key in node[keyword])
            elif not _is_idle(keyword, node):
                yield Constraint(spot, keyword)
        yield from (Constraint(spot, k) for k in _OTHER_KEYS + _OTHER_ITEMS if node.get(k) is False)
        banned = (key for key, member in node.get("properties", {}).items() if member is False)
        yield from (Constraint(spot, "properties", key) for key in banned)


def inside(maker: Maker, constraint: Constraint) -> list[Any]:
    """A valid value that the constraint applies to: on its very edge, if any is valid there."""
    spot = constraint.spot
    for edge in (
        *_edges(constraint),
        *_as_decimal_text(maker, spot, _edge_bound(constraint)),
        True,
    ):
        goal = spot.around({"allOf": [spot.node, edge]})
        if found := maker.find(goal, maker.is_valid):
            return found
    return []


def outside(maker: Maker, constraint: Constraint) -> list[Any]:
    """An invalid value that fails the constraint: and no other, if that can be."""
    (spot, keyword, key), root = constraint, maker.schema.root
    node, rest = spot.node, _without(spot.node, keyword)
    if key is not None:
        demands = node[keyword]
        is_list = isinstance(demands, list)
        rest[keyword] = [k for k in demands if k != key] if is_list else _without(demands, key)
        node = {keyword: [key] if is_list else {key: demands[key]}}
    if keyword in ("type", "enum", "const"):
        rest = _without(rest, "examples", "default")
    typed = {"type": rest["type"]} if "type" in rest else True
    beside = maker.schema.conjuncts(spot.node)[1:]
    ways = maker.ways_to_fail(node, keyword, beside)
    ways = [*(_as_decimal_text(maker, spot, ways) if keyword in _BOUNDS else ()), *ways]
    # Another branch of a union may accept the value, and then the whole root has to be failed.
    wholes: tuple[Node, ...] = (True, {"not": root})
    settings = [(spot.around, rest), (spot.around, typed), (spot.alone, True)]
    for whole, (placed, kept), way in itertools.product(wholes, settings, ways):
        goal = {"allOf": [placed({"allOf": [way, kept]}), whole]}
        if found := maker.find(goal, lambda value: not maker.is_valid(value)):
            return found
    return []


def _as_decimal_text(maker: Maker, spot: Spot, goals: list[Node]) -> list[Node]:
    """Goals for a number as goals for its text, where rich types hold that to the same bounds."""
    if not (maker.rich and "decimal" in stated(maker.schema.conjuncts(spot.node), "format")):
        return []
    return [{**goal, "type": "string"} for goal in goals if isinstance(goal, dict)]


def _edge_bound(constraint: Constraint) -> list[Node]:
    spot, keyword, _ = constraint
    if keyword not in ("minimum", "maximum"):
        return []
    return [dict.fromkeys(("minimum", "maximum"), spot.node[keyword])]


def _is_idle(keyword: str, node: dict[str, Any]) -> bool:
    value = node[keyword]
    if keyword == "format":
        return value not in KNOWN_FORMATS or "string" not in own_kinds(node)
    if keyword == "type":
        return own_kinds({keyword: value}) == KINDS
    if keyword == "propertyNames":
        return value is True or value in ({}, {"type": "string"})
    if keyword == "uniqueItems" or (keyword[:3] == "min" and keyword[3:] in SIZED):
        return not value
    return False


def _edges(constraint: Constraint) -> Iterator[Node]:
    (spot, keyword, key), noun = constraint, constraint.keyword[3:]
    value = spot.node[keyword]
    if keyword in _BOUNDS:
        if keyword in _NEXT_TO:
            nearby = value + 1 if keyword == "exclusiveMinimum" else value - 1
            yield {"type": "number", "const": nearby}
        else:
            yield {"const": value}
        yield {"type": "number"}
    elif noun in SIZED:
        yield {"type": SIZED[noun], f"min{noun}": value, f"max{noun}": value}
        yield {"type": SIZED[noun]}
    elif keyword == "uniqueItems":
        yield {"type": "array", "minItems": 2}
    elif keyword == "dependentRequired" and key is not None:
        yield holding(key, True)
    elif keyword == "propertyNames":
        yield {"type": "object", "minProperties": 1}
    elif keyword == "maxContains" and "contains" in spot.node:
        yield {"type": "array", "contains": spot.node["contains"], "minContains": value}
    elif OPAQUE.get(keyword):
        yield {"type": OPAQUE[keyword]}


def _children(
    maker: Maker, node: dict[str, Any]
) -> Iterator[tuple[Node, JsonPath, Callable[[Node], Node]]]:
    """Each subschema, the step to its value if any, and what puts another in its place."""

    def beside(rest: dict[str, Any], *more: Node) -> Callable[[Node], Node]:
        return lambda child: {"allOf": [child, *more, rest]}

    def below(rest: dict[str, Any], step: str | int) -> Callable[[Node], Node]:
        return lambda child: {"allOf": [rest, holding(step, child)]}

    if "$ref" in node:
        yield maker.schema.target(node), (), beside(_without(node, "$ref"))
    for at, part in enumerate(parts := node.get("allOf", [])):
        yield part, (), beside(_without(node, "allOf"), *parts[:at], *parts[at + 1 :])
    for keyword in ("anyOf", "oneOf"):
        for at, branch in enumerate(branches := node.get(keyword, [])):
            rivals = branches[:at] + branches[at + 1 :] if keyword == "oneOf" else []
            yield branch, (), beside(_without(node, keyword), *({"not": r} for r in rivals))
    for keyword in (k for k in ("then", "else") if k in node and "if" in node):
        condition = node["if"] if keyword == "then" else {"not": node["if"]}
        yield node[keyword], (), beside(_without(node, "if"), condition)
    for key, then in node.get("dependentSchemas", {}).items():
        rest = {**node, "dependentSchemas": _without(node["dependentSchemas"], key)}
        yield then, (), beside(rest, holding(key, True))
    for step, member in _members(maker, node):
        yield member, (step,), below(_freed(node, step), step)


def _members(maker: Maker, node: dict[str, Any]) -> Iterator[tuple[str | int, Node]]:
    yield from node.get("properties", {}).items()
    yield from enumerate(node.get("prefixItems", ()))
    for keyword in (k for k in _OTHER_ITEMS if k in node):
        yield len(node.get("prefixItems", ())), node[keyword]
    keyed = node.get("patternProperties", {})
    for pattern, member in keyed.items():
        yield from ((key, member) for key in maker.undeclared_key([node], [pattern]))
    for keyword in (k for k in _OTHER_KEYS if isinstance(node.get(k), dict)):
        yield from ((key, node[keyword]) for key in maker.undeclared_key([node], [], keyed))


def _freed(node: dict[str, Any], step: str | int) -> dict[str, Any]:
    """`node`, with no demand on the member at one step."""
    if isinstance(step, int):
        prefix = node.get("prefixItems", [])
        return {**node, "prefixItems": [*prefix[:step], True, *prefix[step + 1 :]]}
    declared = node.get("properties", {})
    rest = node if step in declared else _without(node, "patternProperties")
    return {**rest, "properties": {**declared, step: True}}


def _composed(
    outer: Callable[[Node], Node], inner: Callable[[Node], Node]
) -> Callable[[Node], Node]:
    return lambda node: outer(inner(node))


def _without(node: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in node.items() if key not in keys}
