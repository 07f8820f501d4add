"""Two versions of one schema, walked side by side."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._base.text.jsontext import JsonPath
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import member_schemas
from ..samples.maker import Maker
from ..samples.scalars import stated

_OPEN_ENDED = ("additionalProperties", "unevaluatedProperties")
_OF_ITEMS = ("items", "prefixItems", "contains", "unevaluatedItems")


class Pair(NamedTuple):
    """One place in a value, as the old and the new schema see it."""

    path: JsonPath
    old: Place
    new: Place
    is_masked: bool  # by the new schema, here or further up


def pairs(old: Maker, new: Maker) -> Iterator[Pair]:
    """The old schema's places, outermost first. One that recurs unchanged comes only once."""
    was, now = (Place.root(maker.schema, wide=True) for maker in (old, new))
    queue, seen = [Pair((), was, now, now.sensitive)], set()
    for pair in queue:
        yield pair
        for member in members(old, pair):
            identity = id(member.old), id(member.new), member.is_masked
            if member.old.nodes and identity not in seen:
                seen.add(identity)
                queue.append(member)


def members(old: Maker, pair: Pair) -> Iterator[Pair]:
    """The old schema's members at a place, as far as the new one still takes them."""
    nodes, both = pair.old.nodes, (*pair.old.nodes, *pair.new.nodes)
    steps: list[str | int] = list(pair.old.declared)
    if any(keyword in node for node in nodes for keyword in _OF_ITEMS):
        steps += range(max(map(len, stated(both, "prefixItems")), default=0) + 1)
    keyed = [pattern for found in stated(nodes, "patternProperties") for pattern in found]
    is_map = any(isinstance(node.get(k), dict) for node in nodes for k in _OPEN_ENDED)
    if keyed or is_map:
        steps += [key for key in pair.new.declared if key not in pair.old.declared]
    for pattern in keyed:
        steps += old.undeclared_key(both, [pattern])
    if is_map:
        steps += old.undeclared_key(both, [], keyed)
    for step in (step for step in steps if may_hold(pair.new, step)):
        new = pair.new.at(step)
        yield Pair((*pair.path, step), pair.old.at(step), new, pair.is_masked or new.sensitive)


def sure_nodes(place: Place) -> list[dict[str, Any]]:
    """Schema objects that apply at a place whichever branch a value takes there."""
    has_one_start = place.nodes and place.of(place.nodes[:1]) is place
    return place.schema.conjuncts(place.nodes[0]) if has_one_start else []


def may_hold(place: Place, step: str | int) -> bool:
    """False only where the member is sure to be refused."""
    kind = "object" if isinstance(step, str) else "array"
    for node in sure_nodes(place):
        is_banned = any(member is False for member in member_schemas(node, step))
        if is_banned or kind not in place.schema.kinds(node):
            return False
        if kind == "object" and node.get("unevaluatedProperties") is False:
            return any(member_schemas(other, step) for other in place.nodes)
    return True
