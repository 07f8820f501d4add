"""Changes to `x-from` and `x-under`: where a value may come from, and where a path may lead."""

import itertools
import ntpath
import posixpath
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from ..._base.text.jsontext import JsonPath
from ..._contracts.contract import Contract, uses_keyword
from ..._contracts.loading.guards import pointer_steps
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import IN_PLACE, Node
from ..._guard.checks.sources.marks import Mark, Marks
from ..findings import Rule
from ..samples.boundaries import Spot, spots
from ..samples.joined import bare, spelling
from ..samples.maker import Maker
from ..samples.negation import reaching
from ..samples.scalars import stated
from . import rules
from .evidence import OBJECT
from .pairs import Pair, members, pairs
from .rules import RESTORE, Change

_VALUE: Node = {"type": ["string", "integer"]}


def _source_is_within(source: str, other: str) -> bool:
    """Whether `other` vouches for every value that `source` does."""
    (tool, _, place), (other_tool, _, other_place) = source.partition("#"), other.partition("#")
    if tool != other_tool and (other_tool != "*" or tool == "user"):
        return False
    steps, other_steps = pointer_steps(place), pointer_steps(other_place)
    return not other_steps or (
        len(steps) == len(other_steps)
        and all(wide in (step, "*") for step, wide in zip(steps, other_steps, strict=True))
    )


def _folder_is_within(folder: str, other: str) -> bool:
    return _normalised(folder).is_relative_to(_normalised(other))


def _normalised(folder: str) -> PurePath:
    if folder.startswith("/"):
        return PurePosixPath(posixpath.normpath(folder))
    return PureWindowsPath(ntpath.normpath(folder))


class _Keyword(NamedTuple):
    name: str
    is_within: Callable[[str, str], bool]
    widened: Rule
    narrowed: Rule
    verb: str  # completes "the value may ..." before the list of a mark's entries


_FROM = _Keyword(
    "x-from", _source_is_within, rules.SOURCE_WIDENED, rules.SOURCE_DROPPED, "come from"
)
_UNDER = _Keyword(
    "x-under", _folder_is_within, rules.FOLDER_WIDENED, rules.GUARD_CHANGED, "lie under"
)


class _Sample(NamedTuple):
    """A call, with the marks on one of its values in the old and the new schema."""

    call: dict[str, Any]
    was: list[Mark]
    now: list[Mark]


def mark_changes(old: Contract, new: Contract) -> Iterator[Change]:
    if spelling(old.parameters) == spelling(new.parameters):
        return
    for keyword in (_FROM, _UNDER):
        if uses_keyword(old, keyword.name) or uses_keyword(new, keyword.name):
            yield from _Comparison(keyword, old.parameters, new.parameters).changes()


class _Comparison:
    """One keyword in two versions of the parameters. Every mark on a value must hold."""

    def __init__(self, keyword: _Keyword, old: Node, new: Node) -> None:
        self._keyword, self._old, self._new = keyword, Maker(old), Maker(new)
        self._old_marks, self._new_marks = (
            Marks(maker.schema, keyword.name, exempt_defaults=keyword is _FROM)
            for maker in (self._old, self._new)
        )

    def changes(self) -> Iterator[Change]:
        for holder in pairs(self._old, self._new):
            for member in members(self._old, holder):
                # A mark on an array is a mark on each item, so it is compared there.
                around = [holder] if isinstance(member.path[-1], int) else []
                if _may_be_scalar(member):
                    yield from self._at(member.path, [member, *around])

    def _at(self, path: JsonPath, places: Sequence[Pair]) -> Iterator[Change]:
        keyword, name = self._keyword, dotted(path)
        before = [tuple(m) for pair in places for m in stated(pair.old.nodes, keyword.name)]
        after = [tuple(m) for pair in places for m in stated(pair.new.nodes, keyword.name)]
        at = next((pair.path for pair in places if stated(pair.new.nodes, keyword.name)), path)

        def change(rule: Rule, message: str, fix: str = "", witness: Any = None) -> Change:
            return Change(rule, "parameters", message, fix, at, keyword.name, witness)

        def comparison(was: list[Mark], now: list[Mark]) -> str:
            return f"{name} may now {self._words(now)}; before, it could {self._words(was)}"

        samples = list(self._samples(path, before)) if before else []
        if weaker := next((s for s in samples if not self._implies(s.now, s.was)), None):
            yield change(keyword.widened, comparison(weaker.was, weaker.now), RESTORE, weaker.call)
        elif not self._implies(after, before):
            yield change(keyword.widened, comparison(before, after), RESTORE)
        elif any(not self._implies(s.now, before) for s in samples) and self._branches_differ(path):
            message = f"cannot decide whether {keyword.name} still applies to {name} as it did"
            yield change(rules.UNDECIDED, message, "Review the branches that have the mark.")
        elif before and not self._implies(before, after):
            fix = "Keep it until no call relies on it." if keyword is _FROM else ""
            yield change(keyword.narrowed, comparison(before, after), fix)
        elif len(after) > len(before):
            yield change(rules.GUARD_CHANGED, f"{name} gained {keyword.name}")

    def _samples(self, path: JsonPath, marks: list[Mark]) -> Iterator[_Sample]:
        """A call with a value at `path` for each branch that leads there, since marks may differ.

        A call that was not valid before is held to all the old `marks`.
        """
        for maker, branch in self._branches(path):
            goal = {"allOf": [maker.schema.root, OBJECT, branch, reaching(path, _VALUE)]}
            for call in maker.find(goal, self._suits_both) or maker.find(goal, self._new.is_valid):
                was = _marks_at(self._old_marks, call, path) if self._old.is_valid(call) else marks
                yield _Sample(call, was, _marks_at(self._new_marks, call, path))

    def _branches(self, path: JsonPath) -> Iterator[tuple[Maker, Node]]:
        yield self._new, True
        for maker, spot in self._spots:
            if spot.path == path[: len(spot.path)]:
                for case in (True, *({"not": test} for test in _tests(spot.node))):
                    yield maker, spot.around({"allOf": [spot.node, case]})

    def _branches_differ(self, path: JsonPath) -> bool:
        """Whether a value on its way to `path` may take other branches than it did."""
        return _branching(self._old.schema, path) != _branching(self._new.schema, path)

    @cached_property
    def _spots(self) -> list[tuple[Maker, Spot]]:
        return [(maker, spot) for maker in (self._old, self._new) for spot in spots(maker)]

    def _suits_both(self, call: Any) -> bool:
        return self._old.is_valid(call) and self._new.is_valid(call)

    def _implies(self, marks: list[Mark], others: list[Mark]) -> bool:
        """Whether a value that meets all `marks` meets all `others`."""

        def is_within(mark: Mark, other: Mark) -> bool:
            return all(any(self._keyword.is_within(a, b) for b in other) for a in mark)

        return all(any(is_within(mark, other) for mark in marks) for other in others)

    def _words(self, marks: list[Mark]) -> str:
        listed = " and ".join(dict.fromkeys(" or ".join(mark) for mark in marks))
        return f"{self._keyword.verb} {listed}" if marks else "be anything"


def _marks_at(marks: Marks, call: Any, path: JsonPath) -> list[Mark]:
    return [found.mark for found in marks.find(call) if found.path == path]


def _tests(node: dict[str, Any]) -> list[Node]:
    """The subschemas that a valid value may fail, and so get past the marks that go with them."""
    present: list[Node] = [{"required": [key]} for key in node.get("dependentSchemas", ())]
    return [*stated([node], "if"), *node.get("anyOf", ()), *present]


def _branching(schema: Schema, path: JsonPath) -> list[str]:
    places = itertools.accumulate(path, Place.at, initial=Place.root(schema, wide=True))
    choices = [
        {keyword: node[keyword] for keyword in IN_PLACE.intersection(node)}
        for place in places
        for node in place.conditions
    ]
    return sorted(spelling(bare(node)) for node in schema.reachable(choices))


def _may_be_scalar(pair: Pair) -> bool:
    kinds = (pair.new.schema.kinds(node) for node in pair.new.nodes)
    return not pair.new.nodes or any(found & {"string", "integer"} for found in kinds)
