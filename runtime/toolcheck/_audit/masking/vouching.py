"""What a contract vouches for, which is all that logs show of a value.

Nobody can tell from free text whether it is a secret. So text is shown only where its schema says
what it is, or says `"x-sensitive": false`.
"""

import enum
from collections.abc import Iterable
from typing import Any

from ..._base.text.decimals import exact_amount
from ..._base.text.jsontext import JsonPath
from ..._base.text.lazy_regex import lazy_regex
from ..._base.text.strings import words
from ..._contracts.schema.patterns import matches
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema
from .keynames import level_of_name

_FORMATS = frozenset({"date", "time", "date-time", "duration", "uuid", "decimal"})
_NO_TEXT = frozenset({"number", "integer", "boolean", "null"})
# Chinese has no spaces, so outside ASCII only a short text counts as one word.
_WORD = lazy_regex(r"[!-~]{1,200}|[\w-]{1,12}")
_PARAMETER_NAME = lazy_regex(r"[A-Za-z_$@][A-Za-z_.-]{0,39}[0-9]{0,2}")


class Shown(enum.IntEnum):
    """How much logs show of the values at one place."""

    MASKED = 0  # marked, or named like a secret
    WITHHELD = 1  # free text, or not declared
    VOUCHED = 2  # numbers, choices, dates, ids and the like
    ANY_TEXT = 3  # under `"x-sensitive": false`


def shown_at(schema: Schema, path: JsonPath) -> Shown:
    """Would logs show a scalar at this place? In a union, the branch that shows most counts.

    `Masker.masked` gives the answer for one value.
    """
    place, key, is_named = Place.root(schema, wide=True), "", False
    rule = Vouching(place, key)
    for step in path:
        if place.sensitive or is_named:
            return Shown.MASKED
        if isinstance(step, str):
            key, is_named = step, bool(level_of_name(step)) and step not in place.exempt
        place = place.at(step)
        rule = Vouching(place, key, rule.is_open, rule.is_path)
    kinds = schema.kinds(place.nodes[0]) if place.nodes else frozenset()
    if place.sensitive or (is_named and not rule.choices and kinds - {"boolean", "null"}):
        return Shown.MASKED
    if rule.choices or rule.formats or (place.nodes and kinds <= _NO_TEXT):
        return Shown.VOUCHED
    if rule.is_open:
        return Shown.ANY_TEXT
    return Shown.VOUCHED if rule.is_path or rule.is_id or rule.patterns else Shown.WITHHELD


class Vouching:
    """What the subschemas at one place vouch for. `key` is the name that the value stands under."""

    def __init__(
        self, place: Place, key: str, is_open: bool = False, is_path: bool = False
    ) -> None:
        """`is_open` and `is_path` are those of the object or array that holds the value."""
        self.place, nodes = place, place.nodes
        self.is_open = is_open or any(node.get("x-sensitive") is False for node in nodes)
        self.is_path = is_path or any("x-under" in node for node in nodes)
        self.is_map = is_map(place)
        self.is_id = bool(nodes) and words(key)[-1:] in (["id"], ["ids"])
        self.choices = [node for node in nodes if "enum" in node or "const" in node]
        self.formats = [node for node in nodes if node.get("format") in _FORMATS]
        self.patterns = [node for node in nodes if "pattern" in node]
        # A number that was sent in place of free text is no safer than that text.
        self._shows_numbers = self.is_id or all("integer" in place.schema.kinds(n) for n in nodes)

    def shows(self, value: Any) -> bool:
        """Whether this scalar may be shown. It may be invalid: refused calls are logged too."""
        if self.is_open:
            return True
        if type(value) is not str:
            is_number = value is not None and type(value) is not bool
            return bool(self.place.nodes) and (self._shows_numbers or not is_number)
        if self.is_path or (self.is_id and _WORD.fullmatch(value)):
            return True
        if (
            self.patterns
            and _WORD.fullmatch(value)
            and self._meets(self.patterns, value, "pattern")
        ):
            return True
        if self.formats and self._meets(self.formats, value, "format"):
            return "decimal" not in self.place.formats or exact_amount(value) is not None
        return self.is_choice(value)

    def is_choice(self, value: Any) -> bool:
        return bool(self.choices) and self._meets(self.choices, value, "enum", "const")

    def shows_key(self, key: str) -> bool:
        """Whether an object here may show this key. The keys of a map are data, like its values."""
        place = self.place
        if self.is_open or key in place.declared:
            return True
        if not self.is_map:
            return is_parameter_name(key)
        names = place.of(node["propertyNames"] for node in place.nodes if "propertyNames" in node)
        patterns = [p for node in place.nodes for p in node.get("patternProperties", ())]
        is_patterned = _WORD.fullmatch(key) and any(matches(p, key) for p in patterns)
        return bool(is_patterned) or Vouching(names, "").shows(key)

    def _meets(self, nodes: Iterable[dict[str, Any]], value: Any, *keywords: str) -> bool:
        return all(self.place.schema.accepts(node, value, keywords) for node in nodes)


def is_map(place: Place) -> bool:
    keywords = ("additionalProperties", "patternProperties", "propertyNames")
    described = (node.get(keyword) for node in place.nodes for keyword in keywords)
    return any(type(found) is dict and found for found in described)


def is_parameter_name(key: str) -> bool:
    """Whether an undeclared key looks like a misspelt parameter, and not like the model's text."""
    return bool(_PARAMETER_NAME.fullmatch(key))
