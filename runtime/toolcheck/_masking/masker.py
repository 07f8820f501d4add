"""Masking one tool's arguments, and whatever repeats their sensitive values."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from .._schema import patterns
from .._schema.explain import dotted
from .._schema.places import Place
from .._schema.schema import Schema
from .._text.jsontext import JsonPath, kind_of
from .keynames import Level, level_of_name
from .shapes import MASK, mask_shapes

# Past this many sensitive values, or searches for them, text is masked whole, to save time.
_MAX_SEARCHED = 200
_MAX_SEARCHES = 2_000_000
_SHORTEST_IN_A_KEY = 6  # a shorter value is inside a key by chance
_SHORT_WORD = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]{1,3}(?![A-Za-z0-9])")
_PROSE = "Call me on 5 May"


class Scrubber:
    """Takes known sensitive values out of text and data."""

    def __init__(self, values: Iterable[str | float]) -> None:
        self.values = {value for value in values if value != ""}
        self._searches = 0

    @cached_property
    def _spellings(self) -> tuple[list[str], set[str]]:
        """Those that are masked anywhere, and the short words that are masked standing alone."""
        found = set()
        for value in self.values:
            text = str(value)
            found |= {text, text.strip() or text, repr(text)[1:-1], json.dumps(text)[1:-1]}
            found.add(json.dumps(text, ensure_ascii=False)[1:-1])
        short = set(filter(_SHORT_WORD.fullmatch, found))
        return sorted(found - short, key=len, reverse=True), short

    def text(self, text: str) -> str:
        if not self.values:
            return text
        if self._is_spent():
            return MASK
        anywhere, short = self._spellings
        self._searches += len(anywhere)
        for secret in anywhere:
            if secret in text:
                text = text.replace(secret, MASK)
        if short:
            text = _SHORT_WORD.sub(lambda word: MASK if word[0] in short else word[0], text)
        return text

    def data(self, value: Any) -> Any:
        if not self.values:
            return value
        if type(value) is dict:
            shown: dict[str, Any] = {}
            for key, member in value.items():
                name = self._key(key)
                shown[f"{name}{len(shown)}" if name in shown else name] = self.data(member)
            return shown
        if type(value) is list:
            return [self.data(member) for member in value]
        if type(value) is str:
            return self.text(value)
        is_number = type(value) in (int, float)
        return MASK if is_number and (value in self.values or str(value) in self.values) else value

    def _key(self, key: str) -> str:
        if key in self.values:
            return MASK
        if len(key) > _SHORTEST_IN_A_KEY and not self._is_spent():
            self._searches += len(self._spellings[0])
            for secret in self._spellings[0]:
                if len(secret) >= _SHORTEST_IN_A_KEY and secret in key:
                    key = key.replace(secret, MASK)
        return key

    def _is_spent(self) -> bool:
        return len(self.values) > _MAX_SEARCHED or self._searches > _MAX_SEARCHES


NOTHING = Scrubber(())
EVERYTHING = Scrubber(range(_MAX_SEARCHED + 1))


class Masker:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.root = Place.root(schema, wide=True)
        always = Place.root(schema, wide=False)
        # The keys for which a scalar needs no more than a look at its shape; True for ids.
        self._ordinary = {
            key: any(map(_is_id_pattern, _patterns(always.at(key))))
            for key in ([] if self.root.sensitive else self.root.declared)
            if not (self.root.at(key).holds_sensitive or level_of_name(key))
        }

    def masked(self, arguments: Any, valid: bool) -> tuple[Any, Scrubber]:
        """A JSON value fit to be written down, and a scrubber for what was taken out."""
        if valid and type(arguments) is dict:
            for key, value in arguments.items():
                is_id, kind = self._ordinary.get(key), type(value)
                if is_id is None or kind is dict or kind is list:
                    break
                if kind is str and not (is_id and value.isalnum()) and mask_shapes(value) != value:
                    break
            else:
                return arguments, NOTHING
        hidden: list[Any] = []
        shown = self._mask(self.root, arguments, Level.PLAIN, Level.PERSONAL, valid, hidden)
        scrubber = Scrubber(_scalars(hidden))
        return scrubber.data(shown), scrubber

    def without_secrets(self, value: Any) -> tuple[Any, Scrubber]:
        """A valid value with only what is marked, or named like a credential, taken out."""
        hidden: list[Any] = []
        shown = self._mask(self.root, value, Level.PLAIN, Level.SECRET, True, hidden)
        return shown, Scrubber(_scalars(hidden))

    def without_marked(self, value: Any) -> tuple[Any, Scrubber]:
        """A valid value with only what the schema marks taken out."""
        if not self.root.holds_sensitive:
            return value, NOTHING
        hidden: list[Any] = []
        shown = self._mask(self.root, value, Level.PLAIN, _MARKED_ONLY, True, hidden)
        return shown, Scrubber(_scalars(hidden))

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

    def _mask(
        self, place: Place, value: Any, level: int, least: int, valid: bool, hidden: list[Any]
    ) -> Any:
        """`level` is what the value's name implies; from `least` up it is hidden."""
        kind = type(value)
        if value is None:
            return None
        if place.sensitive or (level >= least and kind is not bool):
            hidden += [value, list(value)] if kind is dict and _is_map(place) else [value]
            return MASK
        if not valid and place.holds_sensitive and self._misshapen(place, value):
            hidden.append(value)
            return MASK
        if kind is list:
            return [
                self._mask(place.at(index), member, Level.PLAIN, least, valid, hidden)
                for index, member in enumerate(value)
            ]
        if kind is dict:
            shown: dict[str, Any] = {}
            for key, member in value.items():
                name, implied = key, Level.PLAIN if key in place.exempt else level_of_name(key)
                if key not in place.declared and least == Level.PERSONAL:
                    name = mask_shapes(key)
                    name = f"{name}{len(shown)}" if name in shown else name
                    # A stray key may be a marked one, misspelt or wrapped.
                    implied = (
                        Level.SECRET
                        if self.root.holds_sensitive and (not valid or not place.at(key).nodes)
                        else implied
                    )
                shown[name] = self._mask(place.at(key), member, implied, least, valid, hidden)
            return shown
        if kind is str and least == Level.PERSONAL:
            text = mask_shapes(value)
            return value if text == value or self._is_id(place, value) else text
        return value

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


def _is_map(place: Place) -> bool:
    """Whether the keys of an object here are data, as its values are."""
    keywords = ("additionalProperties", "patternProperties", "propertyNames")
    described = (type(node.get(keyword)) is dict for node in place.nodes for keyword in keywords)
    return not place.declared and any(described)


def _patterns(place: Place) -> list[str]:
    return [node["pattern"] for node in place.nodes if "pattern" in node]


def _is_id_pattern(pattern: str) -> bool:
    return patterns.is_linear(pattern) and not patterns.matches(pattern, _PROSE)


_MARKED_ONLY = Level.SECRET + 1


def outline(value: Any) -> Any:
    """The keys alone, for arguments of which no contract says what is sensitive."""
    return {mask_shapes(key): MASK for key in value} if type(value) is dict else MASK


def _scalars(values: list[Any]) -> Iterator[str | float]:
    for value in values:
        if type(value) is dict:
            values += value.values()
        elif type(value) is list:
            values += value
        elif type(value) in (str, int, float):
            yield value
