"""What may be written down of one tool's arguments or result.

A value goes through three steps. Secrets are hidden, by mark and by name. Of the rest, whatever the
contract does not vouch for is withheld. What is then left loses the secrets that are found in it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from ..._base.text.jsontext import JsonPath, kind_of
from ..._base.text.strings import unused
from ..._contracts.schema import patterns
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema
from .credentials import credential_spans
from .keynames import Level, is_a_key, level_of_name, may_name_a_key, names_a_business_number
from .literals import bare_credential
from .numbers import is_card
from .pairs import implied_by_sibling, item_levels, may_hold_a_named_value
from .scrubber import NOTHING, Scrubber
from .shapes import MASK, is_plainly_ordinary, mask_shapes, personal_spans
from .spans import Span, without
from .vouching import Vouching, is_map, is_parameter_name

_PROSE = "Call me on 5 May"
_OPEN = Vouching(Place.root(Schema(True), wide=False), "", is_open=True)
_SMALLEST_CARD = 10**12
_KEY = "(a key)"  # stands for the key of a text that is itself a key


@dataclass(slots=True)
class _Search:
    """What is found in one value. Members whose name implies `least` or more are hidden."""

    least: int
    valid: bool
    hidden: list[tuple[str, Any]] = field(default_factory=list)  # each secret with its key
    withheld: list[Any] = field(default_factory=list)
    shapes: dict[tuple[str, str], list[Span]] = field(default_factory=dict)  # by key and text
    shows_free_text: bool = False

    def scrubber(self) -> Scrubber:
        keyed = list(_scalars(self.hidden))
        return Scrubber((value for _, value in keyed), keyed) if keyed else NOTHING


class Masker:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        # A mark in any branch of a union hides a value, but only the branch that it takes shows it.
        self.root = Place.root(schema, wide=True)
        self._narrow = Place.root(schema, wide=False)
        self._rules: dict[tuple[Place, str, bool, bool], Vouching] = {}
        nodes = schema.reachable(self.root.nodes)
        self._names = {key for node in nodes for key in node.get("properties", ())}
        self._top = Vouching(self._narrow, "")

    @cached_property
    def _ordinary(self) -> dict[str, Vouching]:
        """The parameters that no mark or name can make a secret."""
        return {
            key: self._rule(self._narrow.at(key), key, self._top)
            for key in ([] if self.root.sensitive else self._narrow.declared)
            if not (self.root.at(key).holds_sensitive or level_of_name(key) or may_name_a_key(key))
            and not may_hold_a_named_value(key, self.root.declared)
            and mask_shapes(key) == key
        }

    def masked(self, value: Any, valid: bool, known: Scrubber = NOTHING) -> tuple[Any, Scrubber]:
        """A JSON value fit to be written down, and a scrubber for all that was taken out.

        `known` holds values from elsewhere, such as a call's arguments when this is its result.
        """
        if type(value) is dict and known is NOTHING and (quick := self._of_flat(value)):
            return quick
        return self._masked(value, valid, known, None)

    def for_screen(self, value: Any) -> tuple[Any, Scrubber]:
        """A waiting call as its card first shows it: with its free text, but with no secret."""
        return self._masked(value, True, NOTHING, _OPEN)

    def without_secrets(self, value: Any) -> tuple[Any, Scrubber]:
        """A valid value with only what is marked, or named like a credential, taken out."""
        search = _Search(Level.SECRET, valid=True)
        return self._hide(self.root, value, "", Level.PLAIN, search), search.scrubber()

    def show_path(self, path: JsonPath) -> str:
        """A path for an error that the model reads. In a log it also needs the call's scrubber."""
        place, secret, steps = self.root, False, []
        for step in path:
            secret = secret or place.sensitive
            if isinstance(step, str) and step not in place.declared:
                steps.append("_" if secret else mask_shapes(step))
            else:
                steps.append(step)  # type: ignore[arg-type]
            place = place.at(step)
        return dotted(tuple(steps))

    def _masked(
        self, value: Any, valid: bool, known: Scrubber, around: Vouching | None
    ) -> tuple[Any, Scrubber]:
        search = _Search(Level.PERSONAL, valid)
        hidden = self._hide(self.root, value, "", Level.PLAIN, search)
        shown = self._withhold(self._narrow, value, hidden, "", around, search)
        if search.shows_free_text:
            search.hidden += [("", found) for found in _credentials_in(search.withheld)]
        secrets = search.scrubber() | known
        return _without_repeats(shown, "", secrets, search), secrets | _of_withheld(search.withheld)

    def _of_flat(self, arguments: dict[str, Any]) -> tuple[Any, Scrubber] | None:
        """The quick answer for the common call: a few scalars, of which none is a secret."""
        withheld, shows_free_text, ordinary = {}, False, self._ordinary
        for key, value in arguments.items():
            rule, kind = ordinary.get(key), type(value)
            if rule is None or kind is dict or kind is list:
                return None
            if rule.place.conditions:
                rule = self._rule(rule.place.taken_by(value), key, self._top)
            if not rule.shows(value):
                withheld[key] = value
            elif kind is str:
                if not is_plainly_ordinary(value) and mask_shapes(value) != value:
                    return None
                shows_free_text |= rule.is_open
            elif kind is int and value >= _SMALLEST_CARD:
                return None
        if not withheld:
            return arguments, NOTHING
        # Shown text may repeat a credential from withheld text, and a branch may vouch for more.
        if shows_free_text or self._narrow.conditions:
            return None
        return arguments | dict.fromkeys(withheld, MASK), _of_withheld([*withheld.values()])

    def _hide(self, place: Place, value: Any, key: str, level: int, search: _Search) -> Any:
        """A copy without what a mark or a name makes a secret. `level` is what the name implies."""
        kind = type(value)
        if value is None:
            return None
        if (
            place.sensitive
            or (level >= search.least and kind is not bool)
            or (not search.valid and place.holds_sensitive and self._misshapen(place, value))
        ):
            search.hidden.append((key, value))
            if kind is dict and is_map(place) and not place.declared:
                search.hidden.append((key, list(value)))
            return MASK
        if kind is list:
            items = []
            for index, implied in enumerate(item_levels(value)):
                items.append(self._hide(place.at(index), value[index], key, implied, search))
            return items
        if kind is dict:
            members = {}
            for name, member in value.items():
                implied = self._level(place, value, name, search)
                members[name] = self._hide(place.at(name), member, name, implied, search)
            return members
        return value

    def _level(self, place: Place, members: dict[str, Any], key: str, search: _Search) -> Level:
        if key in place.exempt:
            return Level.PLAIN
        # A stray key may be a marked one, misspelt or wrapped.
        is_stray = key not in place.declared and (not search.valid or not place.at(key).nodes)
        if is_stray and search.least == Level.PERSONAL and self.root.holds_sensitive:
            return Level.SECRET
        if is_a_key(key, members[key]):
            return Level.SECRET
        level = level_of_name(key) or implied_by_sibling(members, key)
        return Level.PLAIN if level and _is_listed(place.at(key), members[key]) else level

    def _misshapen(self, place: Place, value: Any) -> bool:
        """Whether a value has the wrong type for its place, so the marks below it cannot apply."""
        kind = kind_of(value)
        return not any("type" in n and kind in self._schema.kinds(n) for n in place.nodes) and (
            any("type" in node for node in place.nodes) or kind == "string"
        )

    def _withhold(
        self,
        place: Place,
        value: Any,
        hidden: Any,
        key: str,
        around: Vouching | None,
        search: _Search,
    ) -> Any:
        """`hidden`, the copy of `value` without secrets, less what nothing vouches for."""
        if hidden is MASK:
            return MASK
        if place.conditions:
            place = place.taken_by(value)
        rule, kind = self._rule(place, key, around), type(value)
        if kind is not dict and kind is not list:
            if rule.shows(value):
                return _noting_shapes(rule, value, key, search)
        elif rule.is_choice(value):
            return hidden
        elif kind is list and (place.nodes or rule.is_open):
            items = []
            for i, item in enumerate(value):
                items.append(self._withhold(place.at(i), item, hidden[i], key, rule, search))
            return items
        elif kind is dict and (place.describes_members or rule.is_open or around is None):
            shown: dict[str, Any] = {}
            for name, member in value.items():
                label = name
                if not rule.shows_key(name):
                    search.withheld.append(name)
                    label = _unused_key(MASK, shown)
                else:
                    _note_shapes(rule, name, _KEY, search)
                shown[label] = self._withhold(
                    place.at(name), member, hidden[name], name, rule, search
                )
            return shown
        search.withheld.append(value)
        return MASK

    def _rule(self, place: Place, key: str, around: Vouching | None) -> Vouching:
        inherited = (around.is_open, around.is_path) if around else (False, False)
        # The name of an undeclared key vouches for nothing, and there is no end to such names.
        slot = (place, key if key in self._names else "", *inherited)
        rule = self._rules.get(slot)
        if rule is None:
            rule = self._rules[slot] = Vouching(*slot)
        return rule


def outline(value: Any) -> Any:
    """The keys alone, for arguments of which no contract says anything."""
    if type(value) is not dict:
        return MASK
    return {mask_shapes(key) if is_parameter_name(key) else MASK: MASK for key in value}


def _noting_shapes(rule: Vouching, value: Any, key: str, search: _Search) -> Any:
    if type(value) is str:
        search.shows_free_text |= rule.is_open
        _note_shapes(rule, value, key, search)
    is_long = type(value) is int and _SMALLEST_CARD <= value < 10**19
    if is_long and is_card(str(value)) and not names_a_business_number(key):
        search.hidden.append((key, value))
        return MASK
    return value


def _note_shapes(rule: Vouching, text: str, key: str, search: _Search) -> None:
    if is_plainly_ordinary(text) or (key, text) in search.shapes:
        return
    credentials = list(credential_spans(text))
    spans = [*credentials, *personal_spans(text, credentials, key)]
    if spans and (credentials or key is _KEY or not _is_id(rule, text)):
        search.shapes[key, text] = spans
        search.hidden += [("", bare_credential(text[start:end])) for start, end in credentials]


def _is_id(rule: Vouching, text: str) -> bool:
    """Whether text is one word that matches a pattern which prose would not match."""
    if len(text) > 128 or "@" in text or len(text.split()) != 1:
        return False
    return any(
        patterns.is_linear(p) and patterns.matches(p, text) and not patterns.matches(p, _PROSE)
        for p in (node["pattern"] for node in rule.patterns)
    )


def _is_listed(place: Place, value: Any) -> bool:
    """Whether the contract offers this value as a choice, so that every model has read it."""
    return any(value in node.get("enum", ()) for node in place.nodes)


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
            shown[_unused_key(label, shown)] = _without_repeats(member, name, scrubber, search)
        return shown
    if type(value) is list:
        return [_without_repeats(member, key, scrubber, search) for member in value]
    if value is MASK or scrubber.repeats(key, value):
        return MASK
    if type(value) is str:
        return without(value, [*scrubber.spans(value), *search.shapes.get((key, value), ())])
    return value


def _unused_key(label: str, shown: dict[str, Any]) -> str:
    return unused(f"{label}{len(shown)}", shown) if label in shown else label


def _of_withheld(withheld: list[Any]) -> Scrubber:
    """Most calls write no text that could repeat these, so they are read only when one does."""
    return Scrubber.later(partial(_withheld_values, withheld)) if withheld else NOTHING


def _withheld_values(withheld: list[Any]) -> Iterator[str | float]:
    for key, value in _scalars([("", withheld)]):
        yield value
        if key and not is_parameter_name(key):
            yield key
    yield from _credentials_in(withheld)


def _credentials_in(withheld: list[Any]) -> Iterator[str]:
    """An error may quote only the password of a command or a URL."""
    for _, text in _scalars([("", withheld)]):
        if isinstance(text, str) and not is_plainly_ordinary(text):
            yield from (bare_credential(text[start:end]) for start, end in credential_spans(text))


def _scalars(keyed: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, str | float]]:
    queue = list(keyed)
    for key, value in queue:
        if type(value) is dict:
            queue += value.items()
        elif type(value) is list:
            queue += [(key, member) for member in value]
        elif type(value) in (str, int, float):
            yield key, value
