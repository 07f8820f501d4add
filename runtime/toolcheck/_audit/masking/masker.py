"""Masking one tool's arguments or result, and whatever repeats their sensitive values."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..._base.text.jsontext import JsonPath, kind_of
from ..._base.text.strings import unused
from ..._contracts.schema import patterns
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema
from .credentials import credential_spans
from .keynames import Level, is_a_key, level_of_name, names_a_business_number
from .literals import bare_credential
from .numbers import is_card
from .pairs import implied_by_sibling, item_levels, may_hold_a_named_value
from .plausible import level_of
from .scrubber import EVERYTHING, NOTHING, Scrubber
from .shapes import MASK, is_plainly_ordinary, mask_shapes, personal_spans
from .spans import Span, without
from .tables import headings_of

__all__ = ["EVERYTHING", "NOTHING", "Masker", "Scrubber", "outline"]

_PROSE = "Call me on 5 May"
_SMALLEST_CARD = 10**12
_KEY = "(a key)"  # stands for the key of a text that is itself a key


@dataclass(slots=True)
class _Search:
    """One search for sensitive values. Those whose name implies `least` or more are hidden."""

    least: int
    valid: bool
    hidden: list[tuple[str, Any]] = field(default_factory=list)  # each with its key
    shapes: dict[tuple[str, str], list[Span]] = field(default_factory=dict)  # by key and text

    def scrubber(self) -> Scrubber:
        keyed = list(_scalars(self.hidden))
        return Scrubber((value for _, value in keyed), keyed) if keyed else NOTHING


class Masker:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.root = Place.root(schema, wide=True)
        # The keys for which a scalar needs no more than a look at its shape.
        self._ordinary = frozenset(
            key
            for key in ([] if self.root.sensitive else self.root.declared)
            if not (self.root.at(key).holds_sensitive or level_of_name(key))
            and not may_hold_a_named_value(key, self.root.declared)
        )

    def masked(self, value: Any, valid: bool, known: Scrubber = NOTHING) -> tuple[Any, Scrubber]:
        """A JSON value fit to be written down, and a scrubber for what was taken out.

        `known` holds values from elsewhere, such as a call's arguments when this is its result.
        """
        if valid and type(value) is dict and not known.values and self._is_plain(value):
            return value, NOTHING
        search = _Search(Level.PERSONAL, valid)
        shown = self._hide(self.root, value, "", Level.PLAIN, search)
        scrubber = search.scrubber() | known
        return _without_repeats(shown, "", scrubber, search), scrubber

    def without_secrets(self, value: Any) -> tuple[Any, Scrubber]:
        """A valid value with only what is marked, or named like a credential, taken out."""
        search = _Search(Level.SECRET, valid=True)
        return self._hide(self.root, value, "", Level.PLAIN, search), search.scrubber()

    def show_path(self, path: JsonPath) -> str:
        """A path for an error. An undeclared key is the model's text, so it may be sensitive."""
        place, secret, steps = self.root, False, []
        for step in path:
            secret = secret or place.sensitive
            if isinstance(step, str) and step not in place.declared:
                steps.append("_" if secret else mask_shapes(step))
            else:
                steps.append(step)  # type: ignore[arg-type]
            place = place.at(step)
        return dotted(tuple(steps))

    def _is_plain(self, arguments: dict[str, Any]) -> bool:
        """The quick answer for the common call: a few ids, numbers and ordinary words."""
        for key, value in arguments.items():
            kind = type(value)
            if key not in self._ordinary or kind is dict or kind is list:
                return False
            needs_a_look = kind is str and not is_plainly_ordinary(value)
            if needs_a_look and (mask_shapes(value) != value or is_a_key(key, value)):
                return False
            if kind is int and value >= _SMALLEST_CARD:
                return False
        return True

    def _hide(
        self,
        place: Place,
        value: Any,
        key: str,
        level: int,
        search: _Search,
        beside: dict[str, Any] | None = None,
    ) -> Any:
        """Hide what a mark or a name makes sensitive, and note the shapes in what is left.

        `level` is what the value's name implies, and `beside` is the object that holds it.
        """
        kind = type(value)
        if value is None:
            return None
        if place.sensitive or (level >= search.least and kind is not bool):
            search.hidden.append((key, value))
            if kind is dict and _is_map(place):
                search.hidden.append((key, list(value)))
            return MASK
        if not search.valid and place.holds_sensitive and self._misshapen(place, value):
            search.hidden.append((key, value))
            return MASK
        if kind is list:
            return self._hide_items(place, value, key, search, beside or {})
        if kind is dict:
            return {
                name: self._hide(
                    place.at(name),
                    member,
                    name,
                    self._level(place, value, name, search),
                    search,
                    value,
                )
                for name, member in value.items()
            }
        if search.least == Level.PERSONAL:
            if kind is str:
                self._note_shapes(place, value, key, search)
            elif kind is int and _is_card_number(key, value):
                return MASK
        return value

    def _hide_items(
        self, place: Place, items: list[Any], key: str, search: _Search, beside: dict[str, Any]
    ) -> list[Any]:
        shown = [
            self._hide(place.at(i), items[i], key, implied, search)
            for i, implied in enumerate(item_levels(items))
        ]
        if items and type(items[0]) is list:
            headings, first = headings_of(items, beside)
            for row in shown[first:] if headings else ():
                _hide_cells(row, headings, search)
        return shown

    def _level(self, place: Place, members: dict[str, Any], key: str, search: _Search) -> Level:
        if key in place.exempt:
            return Level.PLAIN
        if key not in place.declared and search.least == Level.PERSONAL:
            self._note_shapes(place.at(key), key, _KEY, search)
            # A stray key may be a marked one, misspelt or wrapped.
            if self.root.holds_sensitive and (not search.valid or not place.at(key).nodes):
                return Level.SECRET
        if is_a_key(key, members[key]):
            return Level.SECRET
        level = level_of(key, members[key]) or implied_by_sibling(members, key)
        return Level.PLAIN if level and _is_listed(place.at(key), members[key]) else level

    def _note_shapes(self, place: Place, text: str, key: str, search: _Search) -> None:
        if is_plainly_ordinary(text) or (key, text) in search.shapes:
            return
        credentials = list(credential_spans(text))
        spans = [*credentials, *personal_spans(text, credentials, key)]
        if spans and (credentials or key is _KEY or not self._is_id(place, text)):
            search.shapes[key, text] = spans
            search.hidden += [("", bare_credential(text[start:end])) for start, end in credentials]

    def _misshapen(self, place: Place, value: Any) -> bool:
        """Whether a value has the wrong type for its place, so the marks below it cannot apply."""
        kind = kind_of(value)
        return not any("type" in n and kind in self._schema.kinds(n) for n in place.nodes) and (
            any("type" in node for node in place.nodes) or kind == "string"
        )

    def _is_id(self, place: Place, text: str) -> bool:
        """Whether text is one word that matches a pattern which prose would not match."""
        if len(text) > 128 or "@" in text or len(text.split()) != 1:
            return False
        return any(_is_id_pattern(p) and patterns.matches(p, text) for p in _patterns(place))


def _hide_cells(row: Any, headings: list[str], search: _Search) -> None:
    """`row` is our own copy, in which marks have been applied."""
    for i, (heading, cell) in enumerate(
        zip(headings, row, strict=False) if type(row) is list else ()
    ):
        if (
            cell not in (None, MASK)
            and type(cell) is not bool
            and level_of(heading, cell) >= search.least
        ):
            search.hidden.append((heading, cell))
            row[i] = MASK


def _is_listed(place: Place, value: Any) -> bool:
    """Whether the contract offers this value as a choice, so that every model has read it."""
    return any(value in node.get("enum", ()) for node in place.nodes)


def _is_map(place: Place) -> bool:
    """Whether the keys of an object here are data, as its values are."""
    keywords = ("additionalProperties", "patternProperties", "propertyNames")
    described = (type(node.get(keyword)) is dict for node in place.nodes for keyword in keywords)
    return not place.declared and any(described)


def _patterns(place: Place) -> list[str]:
    return [node["pattern"] for node in place.nodes if "pattern" in node]


def _is_id_pattern(pattern: str) -> bool:
    return patterns.is_linear(pattern) and not patterns.matches(pattern, _PROSE)


def _is_card_number(key: str, number: int) -> bool:
    is_long = _SMALLEST_CARD <= number < 10**19
    return is_long and is_card(str(number)) and not names_a_business_number(key)


def _without_repeats(value: Any, key: str, scrubber: Scrubber, search: _Search) -> Any:
    """Repeats and shapes are both found in the whole text, so neither hides a part of the other."""
    if not (scrubber.values or search.shapes):
        return value
    if type(value) is dict:
        shown: dict[str, Any] = {}
        for name, member in value.items():
            label = scrubber.key(name)
            if spans := search.shapes.get((_KEY, name)):
                label = without(name, spans) if label == name else MASK
            label = unused(f"{label}{len(shown)}", shown) if label in shown else label
            shown[label] = _without_repeats(member, name, scrubber, search)
        return shown
    if type(value) is list:
        return [_without_repeats(member, key, scrubber, search) for member in value]
    if value is MASK or scrubber.repeats(key, value):
        return MASK
    if type(value) is str:
        return without(value, [*scrubber.spans(value), *search.shapes.get((key, value), ())])
    return value


def outline(value: Any) -> Any:
    """The keys alone, for arguments of which no contract says what is sensitive."""
    return {mask_shapes(key): MASK for key in value} if type(value) is dict else MASK


def _scalars(hidden: list[tuple[str, Any]]) -> Iterator[tuple[str, str | float]]:
    queue = list(hidden)
    for key, value in queue:
        if type(value) is dict:
            queue += value.items()
        elif type(value) is list:
            queue += [(key, member) for member in value]
        elif type(value) in (str, int, float):
            yield key, value
