"""Where a schema holds other schemas. Walking by position keeps a property named `title` data."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from ..._base.text.jsontext import JsonPath

Node: TypeAlias = dict[str, Any] | bool

ONE = frozenset(
    {"additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else"}
    | {"items", "additionalItems", "unevaluatedItems", "contains", "contentSchema"}
)
LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems", "items"})
MAPS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)
# Keywords whose subschemas apply to the same value as their parent.
IN_PLACE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})
BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
# Keywords that test a value with no help from a subschema, in the order errors are given.
ASSERTIONS = (
    *("type", "const", "enum"),
    *BOUNDS,
    *("minLength", "maxLength", "pattern", "format"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)
# Every keyword that can make a value invalid.
CONSTRAINTS = (
    (ONE | LISTS | MAPS)
    .difference({"contentSchema", "$defs", "definitions"})
    .union(ASSERTIONS, {"$ref", "required", "dependentRequired", "minContains", "maxContains"})
)
OWN_KEYWORDS = ("x-message", "x-sensitive", "x-lint-ignore", "x-from", "x-under")


def subschemas(node: Node) -> Iterator[tuple[JsonPath, Node]]:
    """Each direct subschema, with its path from `node`."""
    found: list[tuple[JsonPath, Node]] = []
    rebuild(node, lambda path, child: found.append((path, child)))
    return iter(found)


def descendants(node: Node, path: JsonPath = ()) -> Iterator[tuple[JsonPath, dict[str, Any]]]:
    """`node` and every subschema below it that is an object. References are not followed."""
    if isinstance(node, dict):
        yield path, node
        for step, child in subschemas(node):
            yield from descendants(child, path + step)


def rebuild(node: Node, change: Callable[[JsonPath, Node], Any]) -> Any:
    """A copy of `node` with each direct subschema replaced by `change(path, subschema)`."""
    if not isinstance(node, dict):
        return node

    def changed(path: JsonPath, child: Any) -> Any:
        return change(path, child) if isinstance(child, dict | bool) else child

    copy = dict(node)
    for keyword, value in node.items():
        if keyword in LISTS and isinstance(value, list):
            copy[keyword] = [changed((keyword, i), child) for i, child in enumerate(value)]
        elif keyword in MAPS and isinstance(value, dict):
            copy[keyword] = {key: changed((keyword, key), child) for key, child in value.items()}
        elif keyword in ONE:
            copy[keyword] = changed((keyword,), value)
    return copy


def declared_properties(parts: Iterable[dict[str, Any]]) -> dict[str, list[Node]]:
    """Each key that `parts` have under `properties`, in order, with its subschemas there."""
    declared: dict[str, list[Node]] = {}
    for part in parts:
        for key, member in part.get("properties", {}).items():
            declared.setdefault(key, []).append(member)
    return declared


def is_sensitive(node: dict[str, Any]) -> bool:
    return bool(
        node.get("x-sensitive") or node.get("writeOnly") or node.get("format") == "password"
    )
