"""Values that show a gap to be real, and the words for what they show."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import shorten
from ..._contracts.schema.describe import describe, requirement
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.places import Place
from ..._contracts.schema.walk import Node
from ..samples.joined import Joined, as_written
from .containment import Gap, Prover
from .sent import Sent, key_schema

OBJECT: Node = {"type": "object"}


class Breach(NamedTuple):
    """A gap, with a value in `shown` if one was found. Without one it is undecided."""

    path: JsonPath
    demand: Node
    shown: list[Any]

    @property
    def keyword(self) -> str:
        return next(iter(self.demand), "") if isinstance(self.demand, dict) else ""

    def in_words(self, root: str) -> str:
        """What the demand is, such as `amount must be at least 1`."""
        demand, name = self.demand, dotted(self.path) or root
        if not isinstance(demand, dict):
            return f"{name} is not allowed"
        if demand.keys() == {"required"}:
            return f"{dotted((*self.path, demand['required'][0]))} is required"
        text = requirement(self.keyword, demand) if len(demand) == 1 else None
        text = text or f"must match {describe(demand)}"
        return shorten(f"{name} {as_written(text)}", 300)


def breaches(
    joined: Joined,
    narrow: Sequence[Node],
    wide: Node,
    check: Callable[[Any], bool],
    *,
    declared_only: bool = True,
    may_be_free_form: bool = True,
) -> list[Breach]:
    """Where `wide` may refuse what all of `narrow` accept. `check` confirms each value."""
    places = Place.root(joined.schema, wide=True)
    sent = Sent(
        joined,
        places,
        tuple(narrow),
        declared_only=declared_only,
        may_be_free_form=may_be_free_form,
    )
    gaps = Prover(joined).gaps(sent, wide)

    def shows(value: Any) -> bool:
        return check(value) and (
            not declared_only or is_declared(joined, places.of(narrow), value, may_be_free_form)
        )

    def evidence(goal: Node) -> list[Any]:
        return joined.maker.find({"allOf": [*narrow, goal]}, shows)

    found = list(_distinct(gaps, evidence))
    shown = [breach for breach in found if breach.shown]
    if found and not shown and (value := evidence({"not": wide, "allOf": [sent.closure]})):
        return [found[0]._replace(shown=value)]
    return [breach for breach in found if not any(_says_more(o, breach) for o in shown)]


def _says_more(shown: Breach, other: Breach) -> bool:
    """Whether `other` is only a vaguer word on a place that is shown to break."""
    unions = ("anyOf", "oneOf")
    is_vaguer = not other.shown or (other.keyword in unions and shown.keyword not in unions)
    return is_vaguer and shown.path[: len(other.path)] == other.path


def _distinct(gaps: list[Gap], evidence: Callable[[Node], list[Any]]) -> Iterator[Breach]:
    """One breach for each demand, which several branches of a union may have led to."""
    found: dict[object, Breach] = {}
    for path, demand, goal in gaps:
        key = path, repr(demand)
        if key not in found or not found[key].shown:
            found[key] = Breach(path, demand, evidence(goal))
    return iter(found.values())


def is_declared(joined: Joined, place: Place, value: Any, may_be_free_form: bool = True) -> bool:
    """Whether a value uses only declared properties, at every depth."""
    if any("const" in node or "enum" in node for node in place.nodes):
        return True
    if isinstance(value, list):
        return all(is_declared(joined, place.at(at), item) for at, item in enumerate(value[:100]))
    if not isinstance(value, dict):
        return True
    keys = key_schema(place.nodes, may_be_free_form=may_be_free_form)
    return all(
        (key in place.declared or joined.maker.accepts(keys, key))
        and is_declared(joined, place.at(key), member)
        for key, member in value.items()
    )
