"""The ways in which a value can fail a schema object, each as a schema that it then passes."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ..._contracts.schema.schema import KINDS, KNOWN_FORMATS, Schema, member_schemas, own_kinds
from ..._contracts.schema.walk import Node
from .scalars import MAX_LENGTH

# These have no opposite. `{"not": {keyword: ...}}` is as far as they can be taken apart.
OPAQUE = {
    "pattern": "string",
    "format": "string",
    "multipleOf": "number",
    "uniqueItems": "array",
    "enum": None,
    "const": None,
    "type": None,
}
_OPPOSITE_BOUNDS = {
    "minimum": "exclusiveMaximum",
    "exclusiveMinimum": "maximum",
    "maximum": "exclusiveMinimum",
    "exclusiveMaximum": "minimum",
}
SIZED = {"Length": "string", "Items": "array", "Properties": "object"}


def holding(step: str | int, member: Node) -> dict[str, Any]:
    """An object or array that has such a member at a key or an index."""
    if isinstance(step, str):
        return {"type": "object", "required": [step], "properties": {step: member}}
    return {"type": "array", "minItems": step + 1, "prefixItems": [*[True] * step, member]}


def reaching(path: Sequence[str | int], member: Node) -> Node:
    for step in reversed(path):
        member = holding(step, member)
    return member


def ways_to_fail(
    schema: Schema, node: dict[str, Any], keyword: str, steps: Sequence[str | int]
) -> Iterator[Node]:
    """`steps` are the keys and indexes to try, where the keyword does not name its own."""
    value = node[keyword]
    if keyword in OPAQUE:
        yield from _opaque(keyword, value)
    elif keyword in _OPPOSITE_BOUNDS:
        yield {"type": "number", _OPPOSITE_BOUNDS[keyword]: value}
    elif keyword[:3] == "min" and keyword[3:] in SIZED:
        if value > 0:
            yield {"type": SIZED[keyword[3:]], keyword: value - 1, f"max{keyword[3:]}": value - 1}
            yield {"type": SIZED[keyword[3:]], f"max{keyword[3:]}": value - 1}
    elif keyword[:3] == "max" and keyword[3:] in SIZED:
        yield {"type": SIZED[keyword[3:]], f"min{keyword[3:]}": value + 1}
    else:
        yield from _in_place(schema, node, keyword)
        yield from _of_objects(schema, node, keyword, [s for s in steps if isinstance(s, str)])
        yield from _of_arrays(node, keyword, [step for step in steps if isinstance(step, int)])


def _opaque(keyword: str, value: Any) -> Iterator[Node]:
    failing = {"not": {keyword: value}}
    if keyword == "type":
        if own_kinds({"type": value}) != KINDS:
            yield failing
    elif value in KNOWN_FORMATS if keyword == "format" else keyword != "uniqueItems" or value:
        yield {"type": OPAQUE[keyword], **failing} if OPAQUE[keyword] else failing


def _in_place(schema: Schema, node: dict[str, Any], keyword: str) -> Iterator[Node]:
    value = node[keyword]
    if keyword == "$ref":
        yield {"not": schema.target(node)}
    elif keyword == "not":
        yield value
    elif keyword == "allOf":
        yield from ({"not": part} for part in value)
    elif keyword in ("anyOf", "oneOf"):
        yield {"allOf": [{"not": branch} for branch in value]}
        if keyword == "oneOf":
            yield from ({"allOf": list(pair)} for pair in itertools.combinations(value, 2))
    elif keyword in ("then", "else") and "if" in node:
        yield {"allOf": [node["if"] if keyword == "then" else {"not": node["if"]}], "not": value}


def _of_objects(
    schema: Schema, node: dict[str, Any], keyword: str, keys: list[str]
) -> Iterator[Node]:
    value = node[keyword]
    if keyword == "required":
        yield from ({"type": "object", "properties": {key: False}} for key in value)
    elif keyword == "dependentRequired":
        for key, needs in value.items():
            for needed in needs:
                yield {"type": "object", "required": [key], "properties": {needed: False}}
    elif keyword == "dependentSchemas":
        yield from ({"type": "object", "required": [key], "not": value[key]} for key in value)
    elif keyword == "properties":
        yield from (holding(key, {"not": member}) for key, member in value.items())
    elif keyword == "patternProperties":
        for key in keys:
            yield from (holding(key, {"not": m}) for m in member_schemas({keyword: value}, key))
    elif keyword == "propertyNames":
        yield from (holding(key, True) for key in keys if not schema.accepts(value, key))
    elif keyword in ("additionalProperties", "unevaluatedProperties") and value is not True:
        named = {k: v for k, v in node.items() if k in ("properties", "patternProperties")}
        yield from (holding(key, {"not": value}) for key in keys if not member_schemas(named, key))


def _of_arrays(node: dict[str, Any], keyword: str, indexes: list[int]) -> Iterator[Node]:
    value, first = node[keyword], len(node.get("prefixItems", ()))
    if keyword == "prefixItems":
        yield from (holding(index, {"not": member}) for index, member in enumerate(value))
    elif keyword in ("items", "unevaluatedItems") and value is not True:
        for index in sorted({first, *(index for index in indexes if index > first)}):
            yield holding(index, {"not": value})
    elif keyword == "contains" and (least := int(node.get("minContains", 1))):
        fewer = {"minContains": least - 1, "maxContains": least - 1}
        yield {"type": "array", "contains": value, **fewer}
        yield {"type": "array", "items": {"not": value}}
    elif keyword == "maxContains" and "contains" in node and value < MAX_LENGTH:
        yield {"type": "array", "contains": node["contains"], "minContains": value + 1}
