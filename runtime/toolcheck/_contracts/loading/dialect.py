"""Older drafts, respelt as draft 2020-12, so that everything after the loader knows one dialect."""

import re
from typing import Any

from ..._base.text.jsontext import JsonPath
from ..schema.walk import CONSTRAINTS, descendants

LATEST = 2020
META_SCHEMAS = {
    4: "http://json-schema.org/draft-04/schema#",
    6: "http://json-schema.org/draft-06/schema#",
    7: "http://json-schema.org/draft-07/schema#",
    2019: "https://json-schema.org/draft/2019-09/schema",
    2020: "https://json-schema.org/draft/2020-12/schema",
}

# A draft ignores the keywords that came after it.
_INTRODUCED = {
    **dict.fromkeys(("const", "contains", "propertyNames"), 6),
    **dict.fromkeys(("if", "then", "else"), 7),
    **dict.fromkeys(("dependentRequired", "dependentSchemas", "minContains", "maxContains"), 2019),
    **dict.fromkeys(("unevaluatedProperties", "unevaluatedItems", "$recursiveRef"), 2019),
    **dict.fromkeys(("prefixItems", "$dynamicRef"), 2020),
}
# Linking resolves every reference, after which these say nothing.
_ADDRESSING = frozenset(
    {"$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"}
    | {"$defs", "definitions"}
)


def draft_named(uri: object) -> int | None:
    """The draft that a `$schema` value names, however its scheme and fragment are spelt."""
    return _BY_ADDRESS.get(_address(uri)) if isinstance(uri, str) else None


def _address(uri: str) -> str:
    return re.sub(r"^https?://|#$", "", uri)


_BY_ADDRESS = {_address(uri): draft for draft, uri in META_SCHEMAS.items()} | {
    "json-schema.org/schema": LATEST
}


def old_tuples(schema: Any, draft: int) -> list[JsonPath]:
    """The place of each `items` that holds a list, in a schema whose draft does not allow that."""
    if isinstance(schema, dict) and (draft_named(schema.get("$schema")) or draft) < LATEST:
        return []
    nodes = descendants(schema)
    return [(*path, "items") for path, node in nodes if isinstance(node.get("items"), list)]


def upgrade(node: dict[str, Any], draft: int) -> dict[str, Any]:
    """One schema object with the same meaning in 2020-12. Its subschemas are left as they are."""
    node = {
        keyword: value
        for keyword, value in node.items()
        if keyword not in _ADDRESSING and _INTRODUCED.get(keyword, 0) <= draft
    }
    if draft <= 7 and "$ref" in node:
        kept = {key: value for key, value in node.items() if key not in CONSTRAINTS}
        secret = {"x-sensitive": True} if node.get("format") == "password" else {}
        return {"$ref": node["$ref"], **kept, **secret}
    if draft == 4:
        node.pop("id", None)
        node = with_numeric_bounds(node)
    rest = node.pop("additionalItems", None)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if rest is not None:
            node["items"] = rest
    for key, needs in node.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        node[keyword] = {key: needs, **node.get(keyword, {})}
    return node


def with_numeric_bounds(node: dict[str, Any]) -> dict[str, Any]:
    """One schema object, with draft 4's `"exclusiveMinimum": true` turned into the bound itself."""
    node = dict(node)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if node.get(exclusive) is False:
            del node[exclusive]
        elif node.get(exclusive) is True and bound in node:
            node[exclusive] = node.pop(bound)
    return node
