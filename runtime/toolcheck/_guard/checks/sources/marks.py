"""Finding the values that a keyword such as `x-from` marks in valid arguments."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ...._base.text.jsontext import JsonPath
from ...._contracts.schema.places import Place
from ...._contracts.schema.schema import Schema, choices, unions
from ...._contracts.schema.walk import Node

Mark = tuple[str, ...]


class Marked(NamedTuple):
    path: JsonPath
    value: str | int | float
    mark: Mark


class _Plan(NamedTuple):
    """What one place says about the keyword, worked out once."""

    marks: tuple[Mark, ...]
    holds_marks: bool  # here or below
    defaults: list[Any]


class Marks:
    """A mark covers every string and number at or below its place. Where several apply, all do."""

    def __init__(self, schema: Schema, keyword: str, *, exempt_defaults: bool) -> None:
        self._schema, self._keyword, self._exempt_defaults = schema, keyword, exempt_defaults
        self._root = Place.root(schema, wide=False)
        self._plans: dict[Place, _Plan] = {}
        self.applies = self._plan(self._root).holds_marks

    def find(self, arguments: Any) -> list[Marked]:
        found: list[Marked] = []
        self._visit(self._root, arguments, (), (), found)
        return found

    def _visit(
        self, place: Place, value: Any, path: JsonPath, marks: tuple[Mark, ...], found: list[Marked]
    ) -> None:
        plan = self._plans.get(place) or self._plan(place)
        if not (plan.holds_marks or marks) or value is None or type(value) is bool:
            return
        if place.conditions:
            place = self._with_branches(place, value)
            plan = self._plan(place)
        if plan.defaults and value in plan.defaults:
            return
        marks = tuple(dict.fromkeys(marks + plan.marks)) if marks else plan.marks
        if type(value) is dict:
            for key, member in value.items():
                self._visit(place.at(key), member, (*path, key), marks, found)
        elif type(value) is list:
            for index, member in enumerate(value):
                self._visit(place.at(index), member, (*path, index), marks, found)
        else:
            for mark in marks:
                found.append(Marked(path, value, mark))

    def _with_branches(self, place: Place, value: Any) -> Place:
        """The place with every branch that accepts the value, so that none can be slipped past."""
        decided: set[int] = set()
        while undecided := [node for node in place.conditions if id(node) not in decided]:
            decided.update(map(id, undecided))
            parts: list[Node] = list(place.nodes)
            for node in undecided:
                parts += self._schema.parts_for(node, value)
                for branches in unions(node):
                    parts += self._accepting(branches, value)
            place = place.of(parts)
        return place

    def _accepting(self, branches: list[Node], value: Any) -> Iterable[Node]:
        """A branch that lists the value, such as `{"const": "me"}`, speaks for it alone."""
        accepting = [branch for branch in branches if self._schema.accepts(branch, value)]
        listing = [b for b in accepting if any(map(choices, self._schema.conjuncts(b)))]
        return listing or accepting

    def _plan(self, place: Place) -> _Plan:
        if place not in self._plans:

            def stated(keyword: str) -> list[Any]:
                return [node[keyword] for node in place.nodes if keyword in node]

            self._plans[place] = _Plan(
                tuple(dict.fromkeys(map(tuple, stated(self._keyword)))),
                any(self._keyword in node for node in self._schema.reachable(place.nodes)),
                stated("default") if self._exempt_defaults else [],
            )
        return self._plans[place]
