"""Rewriting a schema object without the combinators that a target lacks. It can only widen."""

from collections.abc import Iterable
from typing import Any

from .._schema.schema import Schema, own_kinds
from .._schema.walk import CONSTRAINTS, Node, subschemas

Part = dict[str, Any]

CONDITIONAL = ("then", "else", "anyOf", "oneOf", "dependentSchemas")

# The keywords of a group make sense only together, so all are taken from the same part.
_GROUPS = (
    ("additionalProperties", "patternProperties"),
    ("items", "prefixItems"),
    ("contains", "minContains", "maxContains"),
    ("if", "then", "else"),
    ("anyOf",),
    ("oneOf",),
)
_BY_KIND = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "array": ("items", "prefixItems", "minItems", "maxItems", "uniqueItems", *_GROUPS[2]),
    "object": ("properties", "required", "minProperties", "maxProperties", *_GROUPS[0]),
}


def merged(schema: Schema, node: Part) -> tuple[Part, list[Part]]:
    """`node` with its `$ref` and `allOf` folded in, and the constraints that did not fit."""
    parts = schema.conjuncts(node)
    whole: Part = {}
    left_over: list[Part] = []
    for part in parts:
        own = {k: v for k, v in part.items() if k not in ("$ref", "allOf", "$defs")}
        if "properties" in own:
            known = whole.setdefault("properties", {})
            for key, member in own.pop("properties").items():
                known[key] = {"allOf": [known[key], member]} if key in known else member
        if "required" in own:
            whole["required"] = list(dict.fromkeys(whole.get("required", []) + own.pop("required")))
        if "type" in own and "type" in whole:
            both = own_kinds({"type": whole["type"]}) & own_kinds({"type": own.pop("type")})
            whole["type"] = type_keyword(both) or whole["type"]
        while own:
            first = next(iter(own))
            group = next((group for group in _GROUPS if first in group), (first,))
            taken = {keyword: own.pop(keyword) for keyword in group if keyword in own}
            if not whole.keys() & set(group):
                whole.update(taken)
            elif first in CONSTRAINTS and any(whole.get(k) != v for k, v in taken.items()):
                left_over.append(taken)
    return whole, left_over


def hoisted(schema: Schema, node: Part, keywords: Iterable[str]) -> Part:
    """`node` without `keywords`, but with the properties that their subschemas declare."""
    keywords = set(keywords)
    own, found = node.get("properties", {}), dict[str, list[Node]]()
    branches = [sub for path, sub in subschemas(node) if path[0] in keywords - {"not", "if"}]
    for branch in branches:
        for part in schema.conjuncts(branch):
            branches += [sub for path, sub in subschemas(part) if path[0] in CONDITIONAL]
            for key, member in part.get("properties", {}).items():
                if key not in own and member is not False and member not in found.get(key, ()):
                    found.setdefault(key, []).append(member)
    rest = {keyword: value for keyword, value in node.items() if keyword not in keywords}
    if found and node.get("additionalProperties") is not False:
        more = {key: one[0] if len(one) == 1 else {"anyOf": one} for key, one in found.items()}
        rest["properties"] = own | more
    return rest


def for_kind(node: Part, kind: str) -> Part:
    """`node` for values of one type: keywords about other types say nothing there."""
    own = "number" if kind == "integer" else kind
    foreign = {k for other, keywords in _BY_KIND.items() if other != own for k in keywords}
    return {k: v for k, v in node.items() if k not in foreign} | {"type": kind}


def type_keyword(kinds: Iterable[str]) -> str | list[str]:
    kinds = set(kinds)
    names = sorted(
        kinds - {"integer"} if "number" in kinds else kinds, key=lambda k: (k == "null", k)
    )
    return names[0] if len(names) == 1 else names
