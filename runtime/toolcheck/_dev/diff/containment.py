"""Whether one schema accepts all that another does and, if that is not proved, where not.

The engine decides. This module takes both schemas apart for it, member by member and branch by
branch: to name the place, to see through recursion, and to keep the sender to declared properties.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._base.text.jsontext import JsonPath
from ..._contracts.schema.schema import member_schemas
from ..._contracts.schema.walk import CONSTRAINTS, Node
from ..samples.joined import Joined, bare, spelling
from ..samples.language import language
from ..samples.negation import holding
from ..samples.scalars import size_range, stated
from .engine import Engine
from .sent import Sent, declared_names, unevaluated

_MAX_COMPARISONS = 20_000
_MAX_DEPTH = 60
_MAX_GAPS = 50
_MAX_KEY_PATTERNS = 5

_OF_KEYS = ("properties", "patternProperties", "additionalProperties", "unevaluatedProperties")
_OF_INDEXES = ("prefixItems", "items", "unevaluatedItems")
_TOGETHER = {"if": ("if", "then", "else"), "contains": ("contains", "minContains", "maxContains")}
_HANDLED_ELSEWHERE = frozenset(
    {*_OF_KEYS, *_OF_INDEXES, "$ref", "allOf", "then", "else", "minContains", "maxContains"}
)


class Gap(NamedTuple):
    """A demand of the wider schema that is not proved to be met.

    `demand` is a schema of one keyword, or False where nothing may be at `path`. A value that
    `goal` accepts shows the gap to be real.
    """

    path: JsonPath
    demand: Node
    goal: Node


class Prover:
    def __init__(self, joined: Joined) -> None:
        self._joined, self._schema = joined, joined.schema
        self._engine = Engine(joined.schema)
        self._known: dict[object, list[Gap]] = {}
        self._assumed: set[object] = set()
        self._open: set[object] = set()
        self._spellings: dict[int, tuple[Node, str]] = {}
        self._comparisons = 0

    def gaps(self, sent: Sent, wide: Node) -> list[Gap]:
        """Empty only if `wide` accepts everything that can be sent."""
        if self._spelt(wide) in ["true", "{}", *map(self._spelt, sent.nodes)] or not sent.kinds:
            return []
        pair = sent.identity, sent.declared_only, id(wide)
        if pair in self._open:
            # A counterexample is finite, so one inside the recursion has a twin outside it.
            self._assumed.add(pair)
            return []
        if pair not in self._known:
            self._comparisons += 1
            if self._comparisons > _MAX_COMPARISONS or len(self._open) > _MAX_DEPTH:
                return [Gap((), wide, {"not": wide})]
            earlier = len(self._known)
            self._open.add(pair)
            found = list(itertools.islice(self._compare(sent, wide), _MAX_GAPS))
            self._open.remove(pair)
            if found and pair in self._assumed:
                # What was proved meanwhile may rest on an assumption that has proved false.
                self._known = dict(itertools.islice(self._known.items(), earlier))
            self._known[pair] = found
        return self._known[pair]

    def _spelt(self, node: Node) -> str:
        """The node is kept too, so that its id() stays its own."""
        if id(node) not in self._spellings:
            self._spellings[id(node)] = node, spelling(bare(node))
        return self._spellings[id(node)][1]

    def _compare(self, sent: Sent, wide: Node) -> Iterator[Gap]:
        if (cases := sent.cases()) is not None:
            for case in cases:
                yield from (_within(case.nodes[-1], gap) for gap in self.gaps(case, wide))
            return
        parts = self._schema.conjuncts(wide)
        if not self._schema.kinds(wide):
            yield from self._unless_proved(sent, False, [Gap((), False, True)])
            return
        for part in parts:
            if any(self._spelt(own) == self._spelt(part) for own in sent.parts):
                continue
            for demand in _demands(part):
                yield from (_within(sent.closure, gap) for gap in self._unmet(sent, demand))
            found = [*self._in_objects(sent, part), *self._in_arrays(sent, part)]
            if found and self._engine.proves(sent.whole, part):
                continue
            yield from (_within(sent.closure, gap) for gap in found)

    def _unless_proved(self, sent: Sent, demand: Node, found: list[Gap]) -> list[Gap]:
        return [] if found and self._engine.proves(sent.whole, demand) else found

    def _unmet(self, sent: Sent, demand: dict[str, Any]) -> list[Gap]:
        keyword, text = next(iter(demand)), self._spelt(demand)
        if keyword == "required" and any(
            demand[keyword][0] in keys for keys in stated(sent.parts, keyword)
        ):
            return []
        for part in (part for part in sent.parts if keyword in part):
            own = {k: part[k] for k in _TOGETHER.get(keyword, [keyword]) if k in part}
            if self._spelt(own) == text:
                return []
        if self._engine.proves(sent.shallow, demand) or _patterns_imply(sent, demand):
            return []
        found = [Gap((), demand, {"not": demand})]
        if keyword in ("anyOf", "oneOf"):
            found = self._in_union(sent, keyword, demand[keyword], found)
        elif keyword == "if":
            found = self._in_conditional(sent, demand, found)
        elif keyword == "dependentSchemas":
            found = self._in_dependent(sent, demand)
        return self._unless_proved(sent, demand, found)

    def _in_union(
        self, sent: Sent, keyword: str, branches: list[Node], whole: list[Gap]
    ) -> list[Gap]:
        """No gap if one branch takes everything; else the gaps of the branch that comes closest."""
        near = [branch for branch in branches if not sent.plainly_misses(branch)]
        tried = []
        for branch in near:
            tried.append(self.gaps(sent, branch))
            rivals = [other for other in near if other is not branch] if keyword == "oneOf" else []
            is_twice = sum(other is branch for other in near) > 1 and keyword == "oneOf"
            if not (tried[-1] or is_twice) and all(
                self._engine.proves(sent.whole, {"not": rival}) for rival in rivals
            ):
                return []
        closest = min(tried, key=len, default=[])
        # With several branches in reach, the fault may lie in none of them alone.
        found = [_within(whole[0].goal, gap) for gap in closest]
        return found if found and len(near) == 1 else found + whole

    def _in_conditional(self, sent: Sent, demand: dict[str, Any], whole: list[Gap]) -> list[Gap]:
        condition, found = demand["if"], []
        same = [
            p for p in sent.parts if "if" in p and self._spelt(p["if"]) == self._spelt(condition)
        ]
        for keyword, taken in (("then", condition), ("else", {"not": condition})):
            case = sent.also(taken)
            for own in stated(same, keyword):
                case = case.also(own)
            found += [_within(taken, gap) for gap in self.gaps(case, demand.get(keyword, True))]
        return found and (found if same else whole)

    def _in_dependent(self, sent: Sent, demand: dict[str, Any]) -> list[Gap]:
        found = []
        for key, then in demand["dependentSchemas"].items():
            present = holding(key, True)
            case = sent.also(present)
            for own in (own[key] for own in stated(sent.parts, "dependentSchemas") if key in own):
                case = case.also(own)
            if sent.may_hold(key):
                found += [_within(present, gap) for gap in self.gaps(case, then)]
        return found

    def _in_objects(self, sent: Sent, part: dict[str, Any]) -> Iterator[Gap]:
        if "object" not in sent.kinds or part.keys().isdisjoint(_OF_KEYS):
            return
        beside = self._schema.conjuncts(part)
        names = declared_names([*sent.declarers, *beside])
        for key in filter(sent.may_hold, names):
            yield from self._in_member(sent, part, key)
        if part.keys().isdisjoint(_OF_KEYS[1:]):
            return
        keyed = stated([*sent.declarers, *beside], "patternProperties")
        patterns = list(dict.fromkeys(itertools.chain(*keyed)))
        if sent.keys is not True and not any(stated(sent.declarers, "patternProperties")):
            return
        unproved = Gap((), part, {"not": part})
        if len(patterns) > _MAX_KEY_PATTERNS:
            yield unproved
            return
        # Keys that no schema names differ only in which patterns they match.
        holder = [*sent.parts, {"properties": names}]
        for size in range(len(patterns) + 1):
            for matched in itertools.combinations(patterns, size):
                missed = tuple(pattern for pattern in patterns if pattern not in matched)
                if language(matched, missed).is_surely_empty(0, float("inf")):
                    continue
                keys = self._joined.maker.undeclared_key(holder, matched, missed)
                if not keys:
                    yield unproved
                elif sent.may_hold(keys[0]):
                    yield from self._in_member(sent, part, keys[0])

    def _in_arrays(self, sent: Sent, part: dict[str, Any]) -> Iterator[Gap]:
        if "array" in sent.kinds and not part.keys().isdisjoint(_OF_INDEXES):
            prefixes = stated([*sent.declarers, *self._schema.conjuncts(part)], "prefixItems")
            for index in range(max(map(len, prefixes), default=0) + 1):
                if index < size_range(sent.parts, "Items")[1]:
                    yield from self._in_member(sent, part, index)

    def _in_member(self, sent: Sent, part: dict[str, Any], step: str | int) -> Iterator[Gap]:
        for member in member_schemas(part, step) + unevaluated(self._joined, part, step):
            for path, demand, goal in self.gaps(sent.at(step), member):
                yield Gap((step, *path), demand, holding(step, goal))


def _within(node: Node, gap: Gap) -> Gap:
    return gap if node is True else gap._replace(goal={"allOf": [gap.goal, node]})


def _demands(part: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """What a schema object asks of the value itself, as schemas that can stand alone."""
    for keyword in bare({k: v for k, v in part.items() if k not in _HANDLED_ELSEWHERE}):
        if keyword == "required":
            yield from ({keyword: [key]} for key in part[keyword])
        elif keyword in CONSTRAINTS:
            yield {k: part[k] for k in _TOGETHER.get(keyword, [keyword]) if k in part}


def _patterns_imply(sent: Sent, demand: dict[str, Any]) -> bool:
    """The engine compares patterns only by example, so it cannot prove that one has widened."""
    matched, (least, most) = tuple(stated(sent.parts, "pattern")), size_range(sent.parts, "Length")
    if "pattern" in demand:
        return language(matched, (demand["pattern"],)).is_surely_empty(least, most)
    if matched and "maxLength" in demand:
        return language(matched).is_surely_empty(max(least, int(demand["maxLength"]) + 1), most)
    if matched and "minLength" in demand:
        return language(matched).is_surely_empty(least, min(most, demand["minLength"] - 1))
    return False
