"""What a sender can put at one place in a value, if it keeps to declared properties."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import KINDS, member_schemas
from ..._contracts.schema.walk import ASSERTIONS, IN_PLACE, Node, subschemas
from ..samples.joined import Joined, bare
from ..samples.scalars import Parts, stated

_SHALLOW = frozenset({*ASSERTIONS, "required", "dependentRequired"})
_LEFTOVERS = ("additionalProperties", "unevaluatedProperties")


def declared_names(nodes: Parts) -> dict[str, None]:
    """The keys that schema objects name: as properties, as required, or in a listed value."""
    lists = [*stated(nodes, "properties"), *stated(nodes, "required")]
    for needs in stated(nodes, "dependentRequired"):
        lists += [needs, *needs.values()]
    listed = itertools.chain(stated(nodes, "const"), *stated(nodes, "enum"))
    lists += [*stated(nodes, "dependentSchemas"), *(v for v in listed if isinstance(v, dict))]
    return dict.fromkeys(itertools.chain(*lists))


def says_something(node: Node) -> bool:
    return isinstance(node, dict) and bool(bare(node))


def key_schema(nodes: Parts, *, may_be_free_form: bool) -> Node:
    """The keys that count as declared where these schema objects apply.

    Any key does in a map, and in a free-form object, which declares no property to go by.
    """
    leftovers = [value for keyword in _LEFTOVERS for value in stated(nodes, keyword)]
    keyed = [pattern for found in stated(nodes, "patternProperties") for pattern in found]
    listed = stated(nodes, "properties")
    if any(map(says_something, leftovers)):
        return True
    if not (any(listed) or keyed or False in leftovers) and (
        leftovers or stated(nodes, "propertyNames") or may_be_free_form
    ):
        return True
    names = list(declared_names(nodes))
    return {"anyOf": [{"enum": names} if names else False, *({"pattern": p} for p in keyed)]}


def unevaluated(joined: Joined, part: dict[str, Any], step: str | int) -> list[Node]:
    """The `unevaluated...` subschema of `part`, unless the member is sure to be evaluated."""
    keyword = "unevaluatedItems" if isinstance(step, int) else "unevaluatedProperties"
    if keyword not in part:
        return []
    conjuncts = joined.schema.conjuncts(part)
    if any(member_schemas(c, step) or (c is not part and keyword in c) for c in conjuncts):
        return []
    return [part[keyword]]


@dataclass(frozen=True)
class Sent:
    """The values that all of `nodes` accept. It errs towards more values, which keeps proofs true.

    `hints` may apply too, so what they declare can be sent. Of each union in `decided`, one branch
    is among the nodes.
    """

    joined: Joined
    places: Place
    nodes: tuple[Node, ...]
    hints: tuple[Node, ...] = ()
    decided: frozenset[int] = frozenset()
    declared_only: bool = True
    may_be_free_form: bool = True

    @property
    def identity(self) -> object:
        nodes = frozenset(id(part) for part in self.parts if part.keys() != {"$ref"})
        return nodes, frozenset(map(id, self.hints)), self.decided, self.may_be_free_form

    @cached_property
    def parts(self) -> list[dict[str, Any]]:
        found = (part for node in self.nodes for part in self.joined.schema.conjuncts(node))
        return list({id(part): part for part in found}.values())

    @cached_property
    def kinds(self) -> frozenset[str]:
        return KINDS.intersection(*map(self.joined.schema.kinds, self.nodes))

    @cached_property
    def declarers(self) -> list[dict[str, Any]]:
        """The schema objects that apply, and those that may."""
        maybe = list(self.hints)
        for part in (part for part in self.parts if not IN_PLACE.isdisjoint(part)):
            for (keyword, *_), child in subschemas(part):
                if keyword in IN_PLACE - {"allOf"} and id(part[str(keyword)]) not in self.decided:
                    maybe.append(child)
        return [*self.parts, *(self.places.of(maybe).nodes if maybe else ())]

    @cached_property
    def keys(self) -> Node:
        if not self.declared_only or "object" not in self.kinds:
            return True
        return key_schema(self.declarers, may_be_free_form=self.may_be_free_form)

    @property
    def closure(self) -> Node:
        return True if self.keys is True else {"propertyNames": self.keys}

    @property
    def whole(self) -> list[Node]:
        return [*self.nodes, self.closure]

    @cached_property
    def shallow(self) -> list[Node]:
        """`whole`, without its subschemas: less exact, and far quicker to reason about."""
        return [*({k: p[k] for k in p if k in _SHALLOW} for p in self.parts), self.closure]

    def may_hold(self, key: str) -> bool:
        if self.keys is True or key in self._names:
            return True
        keyed = stated(self.declarers, "patternProperties")
        return any(member_schemas({"patternProperties": found}, key) for found in keyed)

    @cached_property
    def _names(self) -> dict[str, None]:
        return declared_names(self.declarers)

    def at(self, step: str | int) -> "Sent":
        """What can be sent as the member at a key or an index."""
        nodes = [member for part in self.parts for member in member_schemas(part, step)]
        hints = [
            m for part in self.declarers[len(self.parts) :] for m in member_schemas(part, step)
        ]
        for part in self.parts:
            for leftover in unevaluated(self.joined, part, step):
                # A branch, or `contains`, may have evaluated the member instead.
                wide = self.places.of([part]).nodes
                rivals = (n for n in wide if n is not part)
                unsure = stated(wide, "contains") or any(
                    member_schemas(n, step) or unevaluated(self.joined, n, step) for n in rivals
                )
                (hints if unsure else nodes).append(leftover)
        hints += stated(self.declarers, "contains") if isinstance(step, int) else []
        for value in itertools.chain(stated(self.parts, "const"), *stated(self.parts, "enum")):
            if isinstance(value, dict | list):
                return replace(self._member(nodes, hints), declared_only=False)
        return self._member(nodes, hints)

    def _member(self, nodes: list[Node], hints: list[Node]) -> "Sent":
        return Sent(self.joined, self.places, (*nodes,), (*hints,), frozenset(), self.declared_only)

    def also(self, node: Node) -> "Sent":
        return replace(self, nodes=(*self.nodes, node))

    def cases(self) -> "list[Sent] | None":
        """One for each branch of the first union that is not yet decided, if there is one."""
        for branches in (part[k] for part in self.parts for k in ("anyOf", "oneOf") if k in part):
            if id(branches) not in self.decided:
                return list(self._cases(branches))
        return None

    def _cases(self, branches: list[Node]) -> "Iterator[Sent]":
        for branch in branches:
            case = replace(self.also(branch), decided=self.decided | {id(branches)})
            if case.kinds & {"object", "array"}:
                # Unless a tag tells the branches apart, a value may use what any of them declares.
                others = (b for b in branches if b is not branch and not case.plainly_misses(b))
                case = replace(case, hints=(*case.hints, *others))
            yield case

    def plainly_misses(self, node: Node) -> bool:
        """Whether `node` accepts none of these values, going by types and a tag such as `kind`."""
        schema = self.joined.schema
        shared = self.kinds & schema.kinds(node)
        if shared != {"object"}:
            return not shared
        theirs = schema.conjuncts(node)
        for key in {
            key: None for keys in stated([*self.parts, *theirs], "required") for key in keys
        }:
            members = [m for part in [*self.parts, *theirs] for m in member_schemas(part, key)]
            tags = [part for member in members for part in schema.conjuncts(member)]
            listed = [[tag] for tag in stated(tags, "const")] + stated(tags, "enum")
            if any(member is False for member in members) or (
                listed and all(any(v not in others for others in listed) for v in listed[0])
            ):
                return True
        return False
