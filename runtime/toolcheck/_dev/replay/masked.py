"""Whether a schema accepts a value of which some parts are masked: yes, no, or None for unknown."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..._audit.masking.spans import MASK
from ..._base.text.jsontext import JsonPath
from ..._contracts.schema.patterns import TooCostly
from ..._contracts.schema.schema import BOUNDS_ON_TEXT, Schema, member_schemas
from ..._contracts.schema.walk import CONSTRAINTS, IN_PLACE, Node

_ON_TEXT = frozenset(
    {"const", "enum", "minLength", "maxLength", "pattern", "format", "x-under", BOUNDS_ON_TEXT}
)
_ON_ANY_VALUE = (CONSTRAINTS - IN_PLACE - {"$ref"}) | _ON_TEXT | {"dependentSchemas"}
# These read only the type, the keys and the length of an object or an array.
_ON_OUTLINE = (
    *("type", "required", "dependentRequired", "propertyNames"),
    *("minProperties", "maxProperties", "minItems", "maxItems"),
)
# These read all members at once.
_ON_ALL_MEMBERS = frozenset(
    {"const", "enum", "uniqueItems", "contains", "unevaluatedItems", "unevaluatedProperties"}
    | {"x-under"}
)


def masked_paths(value: Any, path: JsonPath = ()) -> Iterator[JsonPath]:
    """Where a text has a mask in it, or an object has one in a key."""
    if type(value) is str:
        if MASK in value:
            yield path
    elif type(value) in (dict, list):
        if type(value) is dict and any(MASK in key for key in value):
            yield path
        for step, member in _members(value):
            yield from masked_paths(member, (*path, step))


class MaskedCheck:
    """One schema on one value. `doubts` collects the masked places that the schema asks about."""

    def __init__(self, schema: Schema, masked: Iterable[JsonPath]) -> None:
        self._schema = schema
        self._masked = set(masked)
        self._around = {path[:end] for path in self._masked for end in range(len(path) + 1)}
        self._answers: dict[tuple[int, JsonPath], bool | None] = {}
        self.doubts: dict[JsonPath, None] = {}

    def accepts(self, value: Any) -> bool | None:
        try:
            return self._accepts(self._schema.root, value, ())
        except TooCostly:
            return None

    def _accepts(self, node: Node, value: Any, path: JsonPath) -> bool | None:
        if isinstance(node, bool):
            return node
        if path not in self._around:
            return self._schema.accepts(node, value)
        if (id(node), path) not in self._answers:
            own = self._of_mask if path in self._masked else self._of_container
            answers = [*own(node, value, path), *self._of_parts(node, value, path)]
            self._answers[id(node), path] = _all(answers)
        return self._answers[id(node), path]

    def _of_mask(self, node: dict[str, Any], value: Any, path: JsonPath) -> Iterator[bool | None]:
        unknown = _ON_ANY_VALUE
        # A bare mask may stand for a value of any type. Anything else still shows its own.
        if value != MASK:
            yield self._schema.accepts(node, value, ("type",))
            unknown = _ON_TEXT if type(value) is str else _ON_ANY_VALUE - {"type"}
        if not unknown.isdisjoint(node):
            self.doubts[path] = None
            yield None

    def _of_container(
        self, node: dict[str, Any], value: Any, path: JsonPath
    ) -> Iterator[bool | None]:
        yield self._schema.accepts(node, value, _ON_OUTLINE)
        if not _ON_ALL_MEMBERS.isdisjoint(node):
            self.doubts[path] = None
            yield None
        for step, member in _members(value):
            for child in member_schemas(node, step):
                yield self._accepts(child, member, (*path, step))
        for key, part in node.get("dependentSchemas", {}).items() if type(value) is dict else ():
            if key in value:
                yield self._accepts(part, value, path)

    def _of_parts(self, node: dict[str, Any], value: Any, path: JsonPath) -> Iterator[bool | None]:
        """The answers of the subschemas that apply to the same value."""

        def answers(parts: Iterable[Node]) -> list[bool | None]:
            return [self._accepts(part, value, path) for part in parts]

        yield from answers([self._schema.target(node)] if "$ref" in node else [])
        yield from answers(node.get("allOf", ()))
        if "not" in node:
            yield _not(self._accepts(node["not"], value, path))
        if "anyOf" in node:
            yield _not(_all(map(_not, answers(node["anyOf"]))))
        if "oneOf" in node:
            found = answers(node["oneOf"])
            is_open = None in found and found.count(True) < 2
            yield None if is_open else found.count(True) == 1
        if "if" in node:
            test, then, otherwise = answers(node.get(k, True) for k in ("if", "then", "else"))
            if test is None:
                yield then if then is otherwise else None
            else:
                yield then if test else otherwise


def _members(value: Any) -> Iterable[tuple[str | int, Any]]:
    members: Iterable[tuple[str | int, Any]]
    members = value.items() if type(value) is dict else enumerate(value)
    return members


def _all(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return False if False in found else None if None in found else True


def _not(answer: bool | None) -> bool | None:
    return None if answer is None else not answer
