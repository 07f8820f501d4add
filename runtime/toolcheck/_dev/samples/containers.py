"""Candidate objects and arrays: the smallest first, then others that differ in one member."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ..._contracts.schema.schema import member_schemas
from ..._contracts.schema.walk import Node, declared_properties
from .scalars import MAX_LENGTH, Parts, size_range, stated

# Gives the distinct values that all of some schemas accept.
Values: TypeAlias = Callable[[list[Node]], Iterator[Any]]

UNDECLARED = {"type": "string", "examples": ["undeclared"]}
_OPEN_ENDED = frozenset(
    {"patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames"}
)
_SPARE_KEYS = 20


def objects(parts: Parts, values: Values) -> Iterator[dict[str, Any]]:
    least, most = size_range(parts, "Properties")
    required = [key for keys in stated(parts, "required") for key in keys]
    smallest = _extended({}, required, parts, values) if least <= min(most, MAX_LENGTH) else None
    if smallest is None:
        return
    spare = itertools.islice(_spare_keys(parts, values), least + len(smallest) + _SPARE_KEYS)
    while len(smallest) < least:
        if (key := next(spare, None)) is None:
            return
        smallest = _extended(smallest, [key], parts, values) or smallest
    if len(smallest) > most:
        return
    yield smallest
    others = {key: itertools.islice(values(_members(parts, key)), 1, None) for key in smallest}
    for key, rest in others.items():
        yield from ({**smallest, key: member} for member in itertools.islice(rest, 2))
    for key in spare if len(smallest) < most else ():
        if key not in smallest and (larger := _extended(smallest, [key], parts, values)):
            yield larger
    for key, rest in others.items():
        yield from ({**smallest, key: member} for member in rest)


def _extended(
    start: dict[str, Any], keys: list[str], parts: Parts, values: Values
) -> dict[str, Any] | None:
    """`start` with these keys and all that they depend on. None if one of them cannot be there."""
    made, queue = dict(start), list(keys)
    for key in queue:
        if key in made:
            continue
        names = stated(parts, "propertyNames")
        if names and key not in values([{"const": key}, *names]):
            return None
        for member in values(_members(parts, key)):
            made[key] = member
            break
        else:
            return None
        queue += [
            more for needs in stated(parts, "dependentRequired") for more in needs.get(key, ())
        ]
    return made


def _spare_keys(parts: Parts, values: Values) -> Iterator[str]:
    yield from declared_properties(parts)
    names = [UNDECLARED, *stated(parts, "propertyNames")]
    for pattern in (pattern for keyed in stated(parts, "patternProperties") for pattern in keyed):
        count = size_range(parts, "Properties")[0] + 1
        yield from itertools.islice(values([*names, {"pattern": pattern}]), count)
    yield from values(names)


def arrays(parts: Parts, values: Values, *, repeated: bool) -> Iterator[list[Any]]:
    """With `repeated`, arrays in which an item occurs twice."""
    least, most = size_range(parts, "Items")
    counted = [part for part in parts if "contains" in part]
    needed = [int(part.get("minContains", 1)) for part in counted]
    least = max(least, 2 if repeated else 0, *needed)
    prefix = max(map(len, stated(parts, "prefixItems")), default=0)
    # The empty array comes late, since it makes a poor example.
    for length in dict.fromkeys([max(least, 1), least, *range(least, least + prefix + 3)]):
        if length > min(most, MAX_LENGTH):
            continue
        for demands in _placements(counted, needed, length, prefix):
            slots = [
                [*_members(parts, index), *demands.get(index, demands[-1])]
                for index in range(length)
            ]
            yield from _filled(slots, values, any(stated(parts, "uniqueItems")), repeated)


def _placements(
    counted: Parts, needed: list[int], length: int, prefix: int
) -> Iterator[dict[int, list[Node]]]:
    """What the `contains` keywords ask of each index. Index -1 stands for all the rest."""
    bans: list[Node] = [{"not": part["contains"]} for part in counted if "maxContains" in part]
    starts = (range(min(length - count, prefix + sum(needed)) + 1) for count in needed)
    for firsts in itertools.islice(itertools.product(*starts), 12):
        demands: dict[int, list[Node]] = {-1: bans}
        for part, first, count in zip(counted, firsts, needed, strict=True):
            for index in range(first, first + count):
                demands.setdefault(index, []).append(part["contains"])
        yield demands


def _filled(
    slots: list[list[Node]], values: Values, unique: bool, repeated: bool
) -> Iterator[list[Any]]:
    if repeated:
        slots = [*slots[:-2], *[slots[-2] + slots[-1]] * 2]
    sources: dict[tuple[int, ...], Iterator[Any]] = {}
    latest: dict[tuple[int, ...], Any] = {}
    made: list[Any] = []
    for slot in slots:
        key = tuple(map(id, slot))
        if unique or key not in sources:
            source = sources.setdefault(key, values(slot))
            for member in source:
                if not (unique and len(sources) > 1 and member in made):
                    latest[key] = member
                    break
            else:
                return
        made.append(latest[key])
    yield made
    if made and not repeated:
        yield from ([*made[:-1], member] for member in itertools.islice(sources[key], 10))


def _members(parts: Parts, step: str | int) -> list[Node]:
    found = [member for part in parts for member in member_schemas(part, step)]
    return found or stated(parts, f"unevaluated{'Items' if type(step) is int else 'Properties'}")


def steps_to_try(node: dict[str, Any], beside: Parts, values: Values) -> list[str | int]:
    """Keys and indexes at which a value that passes `beside` might fail `node`."""
    indexes = range(max(map(len, stated(beside, "prefixItems")), default=0) + 1)
    if _OPEN_ENDED.isdisjoint(node):
        return list(indexes)
    keys = list(declared_properties(beside))
    known = {"not": {"enum": [*keys, *node.get("properties", ())]}}
    names: list[Node] = [UNDECLARED, known, *stated(beside, "propertyNames")]
    patterns = itertools.chain(*stated([node, *beside], "patternProperties"))
    keyed: list[Node] = [{"pattern": pattern} for pattern in patterns]
    unkeyed: Node = {"allOf": [{"not": {"pattern": p}} for p in node.get("patternProperties", ())]}
    goals: list[list[Node]] = [[unkeyed], *([key] for key in keyed), *([k, unkeyed] for k in keyed)]
    goals += [[{"not": node["propertyNames"]}]] if "propertyNames" in node else []
    fresh = [key for goal in goals for key in itertools.islice(values(names + goal), 1)]
    return [*dict.fromkeys(fresh + keys), *indexes]
