"""Rules on schemas that let through more than their author meant."""

import re
from functools import partial
from typing import Any

from ..._contracts.schema.schema import KINDS, Schema
from ..._contracts.schema.walk import CONSTRAINTS, Node
from . import regexes
from .subject import Conventions, Problem, Problems, Subject, about
from .values import Part, Spot

_SHORT_FORMATS = frozenset(
    {"date", "time", "date-time", "duration", "uuid", "ipv4", "ipv6"}
    | {"hostname", "idn-hostname", "email", "idn-email", "decimal"}
)
_ANYTHING = re.compile(r"(?i)\b(any|arbitrary) (json|type|value)")


def open_object(tool: Subject, _: Conventions) -> Problems:
    for value in tool.values:
        is_object = value.is_typed("object") or value.declared or value.parent is None
        for spot in value.lapses("object", _closes) if is_object else ():
            # additionalProperties sees only the properties written beside it.
            is_spread = any(
                part is not spot.node and "properties" in part for part in value.possible
            )
            fix = f'add "{"unevaluated" if is_spread else "additional"}Properties": false'
            if value.parent and not value.declared:
                fix = 'declare its properties, or give "additionalProperties" its values\' schema'
            yield about(value, "accepts any key, so a misspelt one passes unseen", fix, spot)


def untyped_value(tool: Subject, _: Conventions) -> Problems:
    for value in tool.values[1:]:
        if value.kinds != KINDS or value.declared or _ANYTHING.search(value.description):
            continue
        if all(value.lapses(kind, lambda part: False) for kind in KINDS):
            yield about(value, "accepts a value of any type", 'add "type" or "enum"')


def unbounded_string(tool: Subject, _: Conventions) -> Problems:
    for value in tool.values:
        for spot in value.lapses("string", _bounds_text) if value.is_typed("string") else ():
            yield about(value, "is a string of any length", 'add "maxLength"', spot)


def unbounded_array(tool: Subject, _: Conventions) -> Problems:
    for value in tool.values:
        bounds = partial(_bounds_array, value.schema)
        for spot in value.lapses("array", bounds) if value.is_typed("array") else ():
            yield about(value, "is an array of any length", 'add "maxItems"', spot)


def unanchored_pattern(tool: Subject, _: Conventions) -> Problems:
    for value in tool.values:
        for parts, around in value.layers:
            loose = [
                part
                for part in parts
                if part.get("pattern", regexes.NOT_BLANK) != regexes.NOT_BLANK
            ]
            # Beside an anchored pattern, a loose one means "and it contains".
            if loose and not any(regexes.is_anchored(p.get("pattern", "")) for p in parts + around):
                message = "has a pattern that accepts any text around a match"
                fix = "write it as ^(...)$"
                yield about(value, message, fix, Spot(loose[0], ("pattern",)))


def look_around_pattern(tool: Subject, _: Conventions) -> Problems:
    for part in (part for schema, part in tool.parts if schema is tool.schemas["parameters"]):
        written = [(("patternProperties", key), key) for key in part.get("patternProperties", ())]
        for steps, pattern in [(("pattern",), part.get("pattern", "")), *written]:
            if pattern and (regexes.looks_around(pattern) or regexes.refers_back(pattern)):
                feature = "look-around" if regexes.looks_around(pattern) else "a back-reference"
                message = f"the pattern uses {feature}, which providers' strict modes refuse"
                fix = "use a plain pattern, and check the rest in a business rule"
                yield Problem(Spot(part, steps), message, fix)


def _closes(part: Part) -> bool:
    """A map whose keys or values have a schema is open on purpose."""
    keywords = ("additionalProperties", "unevaluatedProperties", "propertyNames")
    rest, unevaluated, names = (part.get(keyword, True) for keyword in keywords)
    limits_names = names != {"type": "string"} and _constrains(names)
    return (
        _constrains(rest)
        or _constrains(unevaluated)
        or limits_names
        or part.get("maxProperties") == 0
    )


def _constrains(node: Node) -> bool:
    return not node if isinstance(node, bool) else not CONSTRAINTS.isdisjoint(node)


def _bounds_text(part: Part) -> bool:
    if "maxLength" in part or part.get("format") in _SHORT_FORMATS:
        return True
    return "pattern" in part and regexes.bounds_length(part["pattern"])


def _bounds_array(schema: Schema, part: Part) -> bool:
    items: Any = part.get("items", part.get("unevaluatedItems", True))
    if "maxItems" in part or items is False:
        return True
    return bool(part.get("uniqueItems")) and any("enum" in p for p in schema.conjuncts(items))
