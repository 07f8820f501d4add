"""Rich types: the formats whose values a handler gets as Python's own types.

The schema still decides what is valid. What it accepts and the type cannot hold exactly, such as a
leap second, is refused afterwards, so that no value is changed on its way to a handler.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from ..._base.text.decimals import DECIMAL_PATTERN, exact_amount
from ..._base.text.jsontext import JsonPath
from ..._base.text.messages import say
from ..._base.values.results import Violation
from .describe import requirement
from .explain import MAX_VIOLATIONS
from .patterns import budgeted
from .places import Place
from .schema import BOUNDS_ON_TEXT, Schema, unions
from .walk import BOUNDS, Node, descendants, rebuild

TYPES: Mapping[str, type] = {
    "date-time": datetime,
    "date": date,
    "time": time,
    "uuid": UUID,
    "decimal": Decimal,
}

# No text has two of these shapes, so the shape picks the type in a union.
_SHAPES = {
    datetime: re.compile(r"\d{4}-\d\d-\d\d[Tt].+"),
    date: re.compile(r"\d{4}-\d\d-\d\d"),
    time: re.compile(r"\d\d:.+"),
    UUID: re.compile(r"\w{8}(-\w{4}){3}-\w{12}"),
    Decimal: re.compile(DECIMAL_PATTERN),
}
_MAX_READINGS = 64
_BEYOND_PYTHON = {
    "rich.leap_second": re.compile(r"\d\d:\d\d:60"),
    "rich.fraction": re.compile(r"\.\d{6}0*[1-9]"),
    "rich.year": re.compile(r"^0000-"),
}


def uses_rich_formats(*schemas: Node | None) -> bool:
    """Whether rich types make any difference to a tool with these schemas."""
    nodes = (node for schema in schemas for _, node in descendants(schema or False))
    return any(node.get("format") in TYPES for node in nodes)


def from_text(text: str, types: list[Any]) -> Any:
    """Text that `RichTypes` has let pass, as the one of `types` that it spells."""
    (kind,) = [kind for kind in types if _SHAPES[kind].fullmatch(text)]
    if issubclass(kind, date | time):
        return kind.fromisoformat(text.upper())
    return kind(text)


class RichTypes:
    """What rich formats ask of one tool's arguments, beyond its schema.

    A decimal's text is held to its bounds for every handler. The limits of Python's dates count
    only for one that is `typed`, since any other gets the text.
    """

    def __init__(self, schema: Schema, *, typed: bool = True) -> None:
        self._schema, self._typed = schema, typed
        self._root = Place.root(schema, wide=False)
        self.has_decimals = any(n.get("format") == "decimal" for _, n in descendants(schema.root))
        self.applies = typed or self.has_decimals

    def condition(self, node: Node) -> Node:
        """A `confirm_if` or `review_if` whose bounds also compare a decimal that came as text."""
        return _with_bounds_on_text(node) if self.has_decimals else node

    @budgeted
    def violations(
        self, arguments: Any, language: str, show_path: Callable[[JsonPath], str]
    ) -> tuple[Violation, ...]:
        """Why valid, completed arguments cannot reach a handler as they are. Usually nothing."""
        if self.has_decimals and not self._schema.is_valid(arguments):
            # The schema saw every digit, but a number outside a decimal's place is now a float.
            return (Violation("", "type", say("rich.float", language)),)
        found = itertools.islice(self._walk(self._root, arguments, (), language), MAX_VIOLATIONS)
        return tuple(Violation(show_path(path), rule, message) for path, rule, message in found)

    def _walk(
        self, place: Place, value: Any, path: JsonPath, language: str
    ) -> Iterator[tuple[JsonPath, str, str]]:
        if type(value) is str:
            # To the schema any text is a decimal, so a later branch may be the one that is meant.
            readings = itertools.islice(self._readings(place, value), _MAX_READINGS)
            faults = [list(self._of_text(reading, value, language)) for reading in readings]
            if faults and all(faults):
                yield from ((path, rule, message) for rule, message in faults[0])
        elif type(value) in (dict, list) and place.nodes:
            taken = place.taken_by(value)
            for step, member in value.items() if type(value) is dict else enumerate(value):
                yield from self._walk(taken.at(step), member, (*path, step), language)

    def _of_text(self, place: Place, text: str, language: str) -> Iterator[tuple[str, str]]:
        if self._typed and place.formats & {"date-time", "date", "time"}:
            causes = [key for key, pattern in _BEYOND_PYTHON.items() if pattern.search(text)]
            yield from (("format", say(key, language)) for key in causes)
        elif "decimal" in place.formats:
            amount = exact_amount(text)
            if amount is None:
                yield "format", say("rich.decimal", language)
                return
            # To JSON Schema a bound says nothing about text, but this text becomes a number.
            for node, keyword in itertools.product(place.nodes, BOUNDS):
                if keyword in node and not self._schema.accepts(node, amount, (keyword,)):
                    yield keyword, requirement(keyword, node, language)

    def _readings(self, place: Place, text: str, decided: int = 0) -> Iterator[Place]:
        """The place of valid text, once for each choice among the branches that accept it."""
        if decided == len(place.conditions):
            yield place
            return
        node = place.conditions[decided]
        always = [*place.nodes, *self._schema.parts_for(node, text)]
        accepting = ([b for b in union if self._schema.accepts(b, text)] for union in unions(node))
        for branches in itertools.product(*accepting):
            yield from self._readings(place.of([*always, *branches]), text, decided + 1)


def _with_bounds_on_text(node: Node) -> Node:
    copy: Node = rebuild(node, lambda _, child: _with_bounds_on_text(child))
    if isinstance(copy, dict) and (bounds := {k: copy[k] for k in BOUNDS if k in copy}):
        copy[BOUNDS_ON_TEXT] = bounds
        if "type" in copy:
            as_text = {"type": "string", "pattern": DECIMAL_PATTERN}
            either = {"anyOf": [{"type": copy.pop("type")}, as_text]}
            copy["allOf"] = [*copy.get("allOf", ()), either]
    return copy
