"""Closing a linked schema, so that a call with a key which it does not declare is refused."""

from collections.abc import Iterator
from typing import Any

from ..._base.text.jsontext import copy_json
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import IN_PLACE, Node, declared_properties, descendants, subschemas

_OPENINGS = ("additionalProperties", "unevaluatedProperties")
_MEMBERS = frozenset({"properties", "items", "prefixItems", "patternProperties", *_OPENINGS})
_CHOICES = frozenset({"anyOf", "oneOf", "$ref"})


def says_nothing(parameters: dict[str, Any]) -> bool:
    """Whether a schema neither names an argument nor says that there is none."""
    parts = list(_in_place(Schema(parameters), parameters))
    is_open = any(parameters.get(key) in (True, {}) for key in _OPENINGS)
    return not any(
        part.get("properties")
        or ("properties" in part and not is_open)
        or part.keys() & {"patternProperties", "required"}
        or any(part.get(key, True) not in (True, {}) for key in _OPENINGS)
        for part in parts
    )


def closed(parameters: dict[str, Any]) -> dict[str, Any]:
    """A copy in which objects take only the keys that they declare.

    Below the top, an object stays open if it declares no key, or says itself that it is open.
    """
    root: dict[str, Any] = {"type": "object", **copy_json(parameters)}
    for key in (key for key in _OPENINGS if root.get(key) in (True, {})):
        del root[key]
    schema = Schema(root)
    # These are joined with other schemas, whose keys they would refuse if they were closed.
    joined = {
        id(part)
        for _, node in descendants(root)
        if _is_combination(node)
        for part in list(_in_place(schema, node))[1:]
    }
    _Closer(schema, joined).close(root, is_root=True)
    return root


class _Closer:
    def __init__(self, schema: Schema, joined: set[int]) -> None:
        self._schema, self._joined = schema, joined
        self._seen: set[int] = set()

    def close(self, node: Node, is_root: bool = False) -> None:
        if not isinstance(node, dict) or id(node) in self._seen:
            return
        self._seen.add(id(node))
        parts = list(_in_place(self._schema, node))
        declared = declared_properties(parts)
        is_whole = not any(id(part) in self._joined for part in parts[1:])
        if len(parts) > 1 and is_whole and (declared or not is_root):
            for branch in _branches(self._schema, node):
                self.close(branch, is_root)
            return
        is_decided = any(part.keys() & _OPENINGS for part in parts)
        if not is_decided and (is_root or (declared and not self._may_be_free_form(node))):
            for key in (k for part in parts for k in part.get("required", ()) if k not in declared):
                node.setdefault("properties", {})[key] = {}
            node[_OPENINGS[len(parts) > 1]] = False
        for part in parts:
            for path, member in subschemas(part):
                # What two parts say of one member is joined too.
                is_alone = path[0] == "properties" and len(declared.get(str(path[1]), ())) == 1
                if path[0] in _MEMBERS and (len(parts) == 1 or is_alone):
                    self.close(member)

    def _may_be_free_form(self, node: dict[str, Any]) -> bool:
        """Whether one of its alternatives is an object that declares no key."""
        return "properties" not in node and any(
            "object" in self._schema.kinds(branch)
            and not declared_properties(_in_place(self._schema, branch))
            for branch in (*node.get("anyOf", ()), *node.get("oneOf", ()))
        )


def _is_combination(node: dict[str, Any]) -> bool:
    """Whether several schemas describe the value together, and not one among alternatives."""
    applied = node.keys() & (IN_PLACE | {"$ref"})
    is_choice = len(applied) == 1 and (applied <= _CHOICES or len(node.get("allOf", ())) == 1)
    return bool(applied) and not (is_choice and not node.keys() & {*_MEMBERS, "required"})


def _branches(schema: Schema, node: dict[str, Any]) -> Iterator[Node]:
    if "$ref" in node:
        yield schema.target(node)
    yield from (child for path, child in subschemas(node) if path[0] in IN_PLACE)


def _in_place(schema: Schema, node: Node) -> Iterator[dict[str, Any]]:
    """`node`, and every schema that may apply to the same value."""
    queue, seen = [node], set()
    for part in queue:
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            queue += _branches(schema, part)
