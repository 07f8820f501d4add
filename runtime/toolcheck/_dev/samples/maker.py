"""The search for values that a schema accepts.

A goal is a schema, and may be put together from the parts of a real one with `allOf` and `not`.
Its unions are tried branch by branch. A condition (`not`, `if`, `dependentSchemas`) is taken apart
only once a candidate has failed it, which keeps the search small.
"""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..._base.text.jsontext import copy_json, kind_of, pointer
from ..._contracts.schema import patterns
from ..._contracts.schema.rich import RichTypes
from ..._contracts.schema.schema import KINDS, Schema, choices, own_kinds
from ..._contracts.schema.walk import ASSERTIONS, CONSTRAINTS, Node, declared_properties
from . import containers
from .negation import OPAQUE, ways_to_fail
from .scalars import Parts, numbers, stated, strings

_KIND_ORDER = ("string", "integer", "number", "boolean", "object", "array", "null")
_MAX_STEPS = 6_000
_MAX_DEPTH = 32
_MAX_MISSES = 70
_MAX_OFFERS = 40
_MAX_WAYS = 12


class _Case(NamedTuple):
    """One line of the search: what holds for sure, and what is still open."""

    parts: tuple[dict[str, Any], ...] = ()
    excluded: tuple[dict[str, Any], ...] = ()  # schemas of one keyword, which must fail
    unions: tuple[list[Node], ...] = ()
    refusers: tuple[Node, ...] = ()  # any other schemas that must fail
    implications: tuple[tuple[Node, Node, Node], ...] = ()  # if, then, else


class _GaveUp(Exception):
    """The search has used its steps. It counts steps, not time, so that it is repeatable."""


class Maker:
    """Makes values for goals whose references point into one linked schema.

    With `rich`, a value is valid only if it also meets what its formats ask.
    """

    def __init__(self, root: Node, *, rich: bool = False, typed: bool = True) -> None:
        self.schema = Schema(root)
        self.rich = RichTypes(self.schema, typed=typed) if rich else None
        self._steps = 0
        # The validator knows a node by its id(), so one that it has seen must stay alive.
        self._validated: dict[int, Node] = {}

    def find(self, goal: Node, check: Callable[[Any], bool] | None = None) -> list[Any]:
        """A value for `goal` that passes `check`, in a list; empty if none was found.

        Without a `check`, the validator confirms that `goal` accepts it.
        """
        self._steps = 0
        try:
            for value in itertools.islice(self._values([goal], ()), _MAX_OFFERS):
                if check(value) if check else self.accepts(goal, value):
                    return [copy_json(value)]
        except (_GaveUp, patterns.TooCostly, RecursionError):
            pass
        return []

    def undeclared_key(
        self, parts: Parts, matched: Iterable[str] = (), missed: Iterable[str] = ()
    ) -> list[str]:
        """A key that `parts` do not name, in a list. If possible, one that they allow."""
        named = list(declared_properties(parts))
        goal: list[Node] = [containers.UNDECLARED, {"not": {"enum": named}}]
        goal += [{"pattern": p} for p in matched] + [{"not": {"pattern": p}} for p in missed]
        allowed = stated(parts, "propertyNames")
        return self.find({"allOf": goal + allowed}) or self.find({"allOf": goal})

    def ways_to_fail(self, node: dict[str, Any], keyword: str, beside: Parts) -> list[Node]:
        """The first few goals that fail one keyword, for a value that passes those `beside` it."""
        self._steps = 0
        try:
            return list(itertools.islice(self._ways_to_fail(node, beside, [keyword]), _MAX_WAYS))
        except (_GaveUp, patterns.TooCostly):
            return []

    def is_valid(self, value: Any) -> bool:
        if not self.accepts(self.schema.root, value):
            return False
        return self.rich is None or not self.rich.violations(value, "en", pointer)

    def accepts(self, node: Node, value: Any, only: tuple[str, ...] = ()) -> bool:
        if isinstance(node, bool):
            return node
        self._validated[id(node)] = node
        return self.schema.accepts(node, value, only)

    def _values(self, nodes: list[Node], above: tuple[frozenset[int], ...]) -> Iterator[Any]:
        """Distinct values. `above` are the goals that wait for this one, which must not recur."""
        goal, seen = frozenset(map(id, nodes)), set()
        if above.count(goal) > 1 or len(above) > _MAX_DEPTH:
            return
        for value in self._search(self._with(_Case(), nodes), (*above, goal)):
            if (text := json.dumps(value, sort_keys=True)) not in seen:
                seen.add(text)
                yield value

    def _with(self, case: _Case, nodes: Iterable[Node]) -> _Case | None:
        """`case` with more schemas to pass. None if that is plainly impossible."""
        parts, excluded, unions, refusers, implications = (list[Any](field) for field in case)
        queue = list(nodes)
        for node in queue:
            if node is False:
                return None
            if node is True or any(node is part for part in parts):
                continue
            parts.append(node)
            queue += [self.schema.target(node)] if "$ref" in node else []
            queue += node.get("allOf", ())
            unions += [node["anyOf"]] if "anyOf" in node else []
            unions += [_exclusive(node["oneOf"])] if "oneOf" in node else []
            if "not" in node:
                (excluded if _is_opaque(node["not"]) else refusers).append(node["not"])
            if "if" in node:
                implications.append((node["if"], node.get("then", True), node.get("else", True)))
            for key, then in node.get("dependentSchemas", {}).items():
                implications.append(({"type": "object", "required": [key]}, then, True))
        if any(refuser is True or any(refuser is p for p in parts) for refuser in refusers):
            return None
        return _Case(*map(tuple, (parts, excluded, unions, refusers, implications)))

    def _search(self, case: _Case | None, above: tuple[frozenset[int], ...]) -> Iterator[Any]:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise _GaveUp
        if case is None or not (kinds := _kinds(case)):
            return
        options: Iterable[Node] = ()
        if case.unions:
            options, case = case.unions[0], case._replace(unions=case.unions[1:])
        else:
            for value in self._candidates(case, kinds, above):
                if failed := self._failed_condition(case, value):
                    options, case = failed
                    break
                yield value
        for option in options:
            yield from self._search(self._with(case, [option]), above)

    def _failed_condition(self, case: _Case, value: Any) -> tuple[Iterable[Node], _Case] | None:
        """The ways to meet the first condition that `value` fails, and the case without it."""
        for at, (condition, then, otherwise) in enumerate(case.implications):
            if not self.accepts(then if self.accepts(condition, value) else otherwise, value):
                rest = case.implications[:at] + case.implications[at + 1 :]
                options: list[Node] = [
                    {"allOf": [condition, then]},
                    {"not": condition, "allOf": [otherwise]},
                ]
                return options, case._replace(implications=rest)
        for at, refuser in enumerate(case.refusers):
            if isinstance(refuser, dict) and self.accepts(refuser, value):
                others = case.refusers[:at] + case.refusers[at + 1 :]
                return self._ways_to_fail(refuser, case.parts, refuser), case._replace(
                    refusers=others
                )
        return None

    def _ways_to_fail(
        self, node: dict[str, Any], beside: Parts, keywords: Iterable[str]
    ) -> Iterator[Node]:
        self._validated[id(node)] = node
        steps = containers.steps_to_try(node, beside, lambda nodes: self._values(nodes, ()))
        # Leaving a key out disturbs the rest of a value least, so that is tried first.
        for keyword in sorted((k for k in keywords if k in CONSTRAINTS), key="required".__ne__):
            yield from ways_to_fail(self.schema, node, keyword, steps)

    def _candidates(
        self, case: _Case, kinds: list[str], above: tuple[frozenset[int], ...]
    ) -> Iterator[Any]:
        """Values that pass the case's own keywords. What the schema suggests comes first."""
        parts, excluded = case.parts, case.excluded
        listed = next((found for found in map(choices, parts) if found is not None), None)
        given = listed
        if given is None:
            examples = [e for found in stated(parts, "examples") for e in found]
            given = [v for v in examples + stated(parts, "default") if _is_plain(v)]
        for value in given:
            if kind_of(value) in kinds and self._passes(case, value, whole=not _is_plain(value)):
                yield value
        for kind in kinds if listed is None else ():
            misses = 0
            for value in _made(kind, parts, excluded, lambda nodes: self._values(nodes, above)):
                if kind_of(value) == kind and self._passes(case, value):
                    yield value
                elif (misses := misses + 1) > _MAX_MISSES:
                    break

    def _passes(self, case: _Case, value: Any, whole: bool = False) -> bool:
        # The type is right already, and the members of what was made here are too.
        return all(
            self.accepts(part, value, () if whole else ASSERTIONS)
            for part in case.parts
            if whole or not part.keys().isdisjoint(ASSERTIONS[1:])
        ) and not any(self.accepts(node, value) for node in case.excluded if "type" not in node)


def _made(kind: str, parts: Parts, excluded: Parts, values: containers.Values) -> Iterable[Any]:
    if kind == "string":
        return strings(parts, excluded)
    if kind in ("integer", "number"):
        return numbers(parts, whole=kind == "integer")
    if kind == "object":
        return containers.objects(parts, values)
    if kind == "array":
        return containers.arrays(parts, values, repeated=bool(stated(excluded, "uniqueItems")))
    return (True, False) if kind == "boolean" else (None,)


def _kinds(case: _Case) -> list[str]:
    kinds = KINDS.intersection(*map(own_kinds, case.parts))
    kinds = kinds.difference(*(own_kinds(node) for node in case.excluded if "type" in node))
    return [kind for kind in _KIND_ORDER if kind in kinds]


def _exclusive(branches: list[Node]) -> list[Node]:
    """The branches of a `oneOf`, each without the others."""
    return [
        {"allOf": [branch, *({"not": other} for other in branches[:at] + branches[at + 1 :])]}
        for at, branch in enumerate(branches)
    ]


def _is_opaque(node: Node) -> bool:
    return isinstance(node, dict) and len(node) == 1 and node.keys() <= OPAQUE.keys()


def _is_plain(value: Any) -> bool:
    return value is not None and not isinstance(value, dict | list)
