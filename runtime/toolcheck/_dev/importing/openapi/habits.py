"""What some generators write, as the schema that they mean."""

import re
from typing import Any

from ...._base.text.decimals import exact_amount
from ...._base.text.jsontext import kind_of
from ...._base.text.strings import as_json
from ...._contracts.schema.walk import BOUNDS, CONSTRAINTS
from .bodies import fields_of
from .document import ApiDocument, listed, members, text, texts

_WHOLE_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,6})\.[0-9]{1,8}")


def with_usable_enum(node: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """An enum on a list is that of its items, and `"1"` in an enum of integers is 1."""
    values = [value for value in listed(node, "enum") if value is not None]
    kinds = {text(node, "type"), *texts(node, "type")} - {"", "null"}
    stated = {kind_of(value) for value in values}
    if len(kinds) != 1 or not values or stated & {*kinds, "array", "object"}:
        return node
    if kinds == {"array"} and isinstance(items := node.get("items", {}), dict):
        notes.append("its enum is taken to be that of its items")
        rest = {key: value for key, value in node.items() if key != "enum"}
        return {**rest, "items": {"enum": node["enum"], **items}}
    [kind] = kinds
    respelt = [_as(kind, value) for value in node["enum"]]
    if respelt == node["enum"]:
        return node
    notes.append(f"the values of its enum are rewritten as {kind}s, to match its type")
    return {**node, "enum": respelt}


def _as(kind: str, value: Any) -> Any:
    if not isinstance(value, str):
        return as_json(value) if kind == "string" and value is not None else value
    if kind in ("integer", "number") and _WHOLE_NUMBER.fullmatch(value):
        return int(value)
    if kind == "number" and _FRACTION.fullmatch(value):
        return float(value)
    return {"true": True, "false": False}.get(value, value) if kind == "boolean" else value


def with_decimal(document: ApiDocument, node: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """pydantic's `Decimal` is "a number or any text", which no bound holds and no budget sums."""
    match listed(node, "anyOf"):
        case [{"type": "number", **limits}, {"type": "string", **shape}, *nulls] if (
            nulls in ([], [{"type": "null"}])
            and limits.keys() <= {*BOUNDS, "multipleOf"}
            and shape.keys() <= {"pattern"}
            and CONSTRAINTS & node.keys() == {"anyOf"}
        ):
            pass
        case _:
            return node
    is_fastapi = "HTTPValidationError" in members(document.root.get("components"), "schemas")
    # `float | str` is written in the same way. Only its sample values can give it away.
    samples = [node.get("default"), node.get("example"), *listed(node, "examples")]
    has_words = any(isinstance(value, str) and exact_amount(value) is None for value in samples)
    is_other_text = not text(shape, "pattern").startswith("^(?!^[-+.]*$)") and shape
    if has_words or is_other_text or not (is_fastapi or "title" in node or shape):
        return node
    notes.append('a number or text is taken for a decimal; to allow any text, remove its "format"')
    rest = {key: value for key, value in node.items() if key != "anyOf"}
    kinds = ["number", "string", *["null"] * len(nulls)]
    decimal: dict[Any, Any] = {"type": kinds, "format": "decimal", **limits, **shape}
    return decimal | rest


def with_inherited_fields(document: ApiDocument, schema: Any, notes: list[str]) -> Any:
    """A class and its parent that are each closed refuse each other's fields. Make them one."""
    if not listed(schema, "allOf"):
        return schema
    parts = (p for p in document.conjuncts(schema) if p.get("additionalProperties") is False)
    allowed = [set(members(part, "properties")) for part in parts]
    if len(allowed) < 2 or not any(allowed) or set.intersection(*allowed):
        return schema
    if (fields := fields_of(document, schema)) is None:
        return schema
    notes.append("its closed parts would refuse each other's fields, so they are joined")
    joined = {"type": "object", "properties": fields.properties, "additionalProperties": False}
    rules = {"required": fields.required, "allOf": fields.relations}
    own = {key: value for key, value in schema.items() if key not in CONSTRAINTS}
    return own | joined | {key: value for key, value in rules.items() if value}
