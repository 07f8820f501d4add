"""A request body as arguments: its fields where it is a plain object, and else one argument."""

import contextlib
from typing import Any, NamedTuple

from ...._base.text.jsontext import kind_of
from ...._contracts.request import essence, is_form, is_json, is_multipart
from ...._contracts.schema.walk import CONSTRAINTS, IN_PLACE, subschemas
from ..batch import Unsupported
from .document import ApiDocument, listed, members, text, texts

# Keywords that relate an object's fields to each other.
RELATIONS = ("anyOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")
_FLAT = frozenset({"type", "properties", "required", "additionalProperties", "$ref", "allOf"})


class Fields(NamedTuple):
    """The members of an object, gathered from all the schemas that make it up."""

    properties: dict[str, Any]
    required: list[str]
    relations: list[dict[str, Any]]
    is_open: bool  # whether the document says in so many words that it takes other fields


def schema_in(media: Any) -> Any:
    return media.get("schema") if isinstance(media, dict) else None


def choose_content(document: ApiDocument, content: dict[str, Any]) -> tuple[str, Any]:
    """The media type that arguments fit best, and its schema. Raises `Unsupported` for a file."""
    for media_type in sorted(content, key=_rank):
        if "itemSchema" in content[media_type]:
            raise Unsupported(f"its body is a stream of items ({media_type})")
        schema = schema_in(content[media_type])
        if schema is None and essence(media_type).endswith("json"):
            return media_type, {}
        if schema is None and media_type.startswith("text/"):
            return media_type, {"type": "string"}
        is_bytes = media_type.startswith(("image/", "audio/", "video/", "application/octet-stream"))
        if schema is not None and not (is_bytes or is_file(document, schema)):
            return media_type, schema
    if content and all(media_type.startswith("text/") for media_type in content):
        # A file that can only be text, such as a certificate, is one that a model can write.
        return min(content, key=_rank), {"type": "string"}
    if any(map(is_form, content)):
        raise Unsupported("its body is a form with no schema")
    raise Unsupported(f"its body is a file upload ({', '.join(content)})")


def is_file(document: ApiDocument, schema: Any) -> bool:
    """Whether a schema stands for raw bytes, or a list of them, which a model cannot write."""
    parts = document.conjuncts(schema)
    for keyword in ("anyOf", "oneOf"):
        branches = [b for part in parts for b in listed(part, keyword) if text(b, "type") != "null"]
        parts += document.conjuncts(branches[0]) if len(branches) == 1 else []
    parts += [item for part in parts for item in document.conjuncts(part.get("items"))]
    return any(
        "binary" in (part.get("format"), part.get("contentEncoding"))
        or part.get("type") == "file"
        or ("contentEncoding" not in part and _is_binary(text(part, "contentMediaType")))
        for part in parts
    )


def without_null(schema: Any) -> tuple[Any, bool]:
    """A body that is "X or null" as X, and whether it was. That is one way to make it optional."""
    branches = listed(schema, "anyOf") or listed(schema, "oneOf")
    others = [branch for branch in branches if branch != {"type": "null"}]
    is_optional = (len(branches), len(others)) == (2, 1) and len(CONSTRAINTS & schema.keys()) == 1
    return (others[0], True) if is_optional else (schema, False)


def fields_of(document: ApiDocument, schema: Any) -> Fields | None:
    """The fields of a body, or None if closing them into one object would change what it takes."""
    parts = document.conjuncts(schema)
    stated: dict[str, list[Any]] = {}
    for part in parts:
        kinds = texts(part, "type") or [part.get("type", "object")]
        is_map = bool(members(part, "additionalProperties"))
        others = (CONSTRAINTS & part.keys()) - _FLAT - {*RELATIONS, "format"}
        if "object" not in kinds or is_map or others - _idle(part):
            return None
        for name, member in members(part, "properties").items():
            stated.setdefault(name, []).append(member)
    if not (stated or any(part.get("additionalProperties") is False for part in parts)):
        return None
    required = list(dict.fromkeys(name for part in parts for name in texts(part, "required")))
    properties = {name: s[0] if len(s) == 1 else {"allOf": s} for name, s in stated.items()}
    properties |= {name: {} for name in required if name not in properties}
    relations = [{key: part[key] for key in RELATIONS if key in part} for part in parts]
    if not all(_is_only_about(relation, properties) for relation in relations):
        return None
    is_open = any(part.get("additionalProperties") in (True, {}) for part in parts)
    return Fields(properties, required, list(filter(None, relations)), is_open)


def fields_in_examples(document: ApiDocument, media: dict[str, Any]) -> dict[str, Any]:
    """A schema for each field that a body's examples send, unless its schema is closed."""
    closers = ("additionalProperties", "unevaluatedProperties")
    parts = document.conjuncts(without_null(schema_in(media))[0])
    if any(part.get(keyword) is False for part in parts for keyword in closers):
        return {}
    examples = [members(media, "example")]
    for example in members(media, "examples").values():
        with contextlib.suppress(Unsupported):
            examples.append(members(document.resolved(example, "an example"), "value"))
    kinds: dict[str, set[str]] = {}
    for name, value in (field for example in examples for field in example.items()):
        kinds.setdefault(name, set()).add(kind_of(value).replace("integer", "number"))
    return {n: {"type": k.pop()} if len(k) == 1 and k != {"null"} else {} for n, k in kinds.items()}


def _idle(part: dict[str, Any]) -> set[str]:
    """Keywords that add nothing once the object is closed."""
    return (
        {"unevaluatedProperties"} if isinstance(part.get("unevaluatedProperties"), bool) else set()
    )


def _is_only_about(schema: Any, names: dict[str, Any]) -> bool:
    """Whether a schema means the same beside other arguments, since it speaks only of `names`."""
    if not isinstance(schema, dict):
        return True
    needs = members(schema, "dependentRequired")
    named = {*members(schema, "properties"), *texts(schema, "required"), *needs}
    named |= {
        *members(schema, "dependentSchemas"),
        *(n for key in needs for n in texts(needs, key)),
    }
    others = (CONSTRAINTS & schema.keys()) - {*RELATIONS, "allOf", "properties", "required", "type"}
    in_place = (child for path, child in subschemas(schema) if path[0] in IN_PLACE)
    return not others and named <= names.keys() and all(_is_only_about(c, names) for c in in_place)


def _is_binary(media_type: str) -> bool:
    return bool(media_type) and not media_type.startswith("text/") and "json" not in media_type


def _rank(media_type: str) -> tuple[bool, ...]:
    kind = essence(media_type)
    return kind != "application/json", not is_json(kind), not is_form(kind), is_multipart(kind)
