"""The types of expressions, and those that a JSON Schema gives its values."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeAlias

from ..schema.schema import KINDS, Schema, member_schemas, own_kinds, unions
from ..schema.walk import CONSTRAINTS, Node
from .errors import Misshapen
from .numbers import parse_double
from .values import NUMBERS, Items, Map

# The schema objects that apply together to one value, if it takes one branch of a union.
_Shape: TypeAlias = list[dict[str, Any]]

_NAMES = {
    "null": "null",
    "boolean": "bool",
    "integer": "int",
    "number": "double",
    "string": "string",
    "array": "list",
    "object": "map",
}


class Type:
    """`name` is CEL's. `item` is the type of a list's items, or of a map's values."""

    fields: Collection[str] = ()
    required: Collection[str] = ()
    is_decimal_text = False
    place = "a value"

    def __init__(self, name: str, item: "Type | None" = None) -> None:
        self.name, self._item = name, item

    def __str__(self) -> str:
        return self.name

    @property
    def item(self) -> "Type":
        return self._item or DYN

    @property
    def has_default(self) -> bool:
        return False

    def member(self, step: str | int) -> "Type":
        """The type of the member at a key or an index."""
        return self.item

    def read(self, data: Any) -> Any:
        """JSON data of this type as the value of an expression. Raises `Misshapen`."""
        if self.name == "list" and type(data) in (list, tuple):
            return Items(data, self)
        raise Misshapen(self.place)


class Namespace(Type):
    """A prefix of variables, as `facts` is of `facts.order`. It is no value itself.

    With `other`, every name is a variable of that type.
    """

    def __init__(self, members: Mapping[str, Type], other: Type | None = None) -> None:
        super().__init__("namespace")
        self.members, self.other = members, other


class Declared(Type):
    """The type of the data that a schema describes, which is called `place` in errors.

    Data is taken to be valid, with its defaults filled in. With `verify` it is neither, and each
    plain value is validated when it is read.
    """

    def __init__(
        self, schema: Schema, place: str, verify: bool = False, shapes: list[_Shape] | None = None
    ) -> None:
        self._schema, self.place, self._verify = schema, place, verify
        shapes = list(_shapes(schema, [schema.root])) if shapes is None else shapes
        self._shapes = [(shape, _kinds(shape)) for shape in shapes]
        self._kinds = kinds = frozenset[str]().union(*(kinds for _, kinds in self._shapes))
        self._members: dict[str | int | None, Type] = {}
        self._text_is_decimal = "string" in kinds and all(
            any(part.get("format") == "decimal" for part in shape) for shape in self._of("string")
        )
        self.is_decimal_text = self._text_is_decimal and "integer" not in kinds
        names = {_NAMES[kind] for kind in kinds - {"null"} or kinds}
        if self._text_is_decimal:
            names = names - {"string"} | {"double"}
        self._is_int = "double" not in names
        names -= set() if self._is_int else {"int"}
        super().__init__(names.pop() if len(names) == 1 else "dyn")

    @cached_property
    def fields(self) -> Collection[str]:  # type: ignore[override]
        parts = (part for shape in self._of("object") for part in shape)
        return {name: None for part in parts for name in part.get("properties", ())}

    @cached_property
    def required(self) -> Collection[str]:  # type: ignore[override]
        listed = [{n for part in s for n in part.get("required", ())} for s in self._of("object")]
        return set.intersection(*listed) if listed else ()

    @property
    def has_default(self) -> bool:
        shapes = (shape for shape, _ in self._shapes)
        return not self._verify and all(any("default" in part for part in s) for s in shapes)

    @property
    def item(self) -> Type:
        if self.name == "list" and not self._prefix:
            return self.member(0)
        is_uniform = self.name == "map" and not (self.fields or self._is_patterned)
        return self.member("") if is_uniform else DYN

    def member(self, step: str | int) -> Type:
        if known := self._members.get(step):
            return known
        # Members that have one schema share a slot, so that data cannot make this cache grow.
        slot: str | int | None = step if step in self.fields else None
        if isinstance(step, int):
            slot = min(step, self._prefix)
        elif slot is None and self._is_patterned:
            return self._member(step)
        if slot not in self._members:
            self._members[slot] = self._member(step)
        return self._members[slot]

    def read(self, data: Any) -> Any:
        kind, kinds = type(data), self._kinds
        if (kind is dict or kind is MappingProxyType) and "object" in kinds:
            return Map(data, self)
        if (kind is list or kind is tuple) and "array" in kinds:
            return Items(data, self)
        value = data
        if kind is str:
            value = parse_double(data) if self._text_is_decimal else data
            fits = "string" in kinds and value is not None
        elif kind is int:
            value, fits = data if self._is_int else Decimal(data), "integer" in kinds
        elif kind is Decimal or isinstance(data, float):
            # A float stands for the shortest decimal that gives it, which is what was written.
            value = data if kind is Decimal else Decimal(repr(data))
            fits = "integer" in kinds and math.isfinite(data)
            if fits and self._is_int:
                value, fits = int(value), value == int(value)
        else:
            fits = "null" in kinds if data is None else kind is bool and "boolean" in kinds
        if fits and (not (self._verify and self._validators) or self._accepts(data)):
            return value
        raise Misshapen(self.place)

    def _accepts(self, data: Any) -> bool:
        for validators in self._validators:
            for is_valid in validators:
                if not is_valid(data):
                    break
            else:
                return True
        return False

    @cached_property
    def _validators(self) -> list[list[Any]]:
        """Those of each shape. There are none if the schema states only the type."""
        shapes = [shape for shape, _ in self._shapes]
        if all(CONSTRAINTS.intersection(part) <= {"type"} for shape in shapes for part in shape):
            return []
        return [[self._schema.validator(part) for part in shape] for shape in shapes]

    @cached_property
    def _prefix(self) -> int:
        parts = (part for shape in self._of("array") for part in shape)
        return max((len(part.get("prefixItems", ())) for part in parts), default=0)

    @cached_property
    def _is_patterned(self) -> bool:
        return any("patternProperties" in part for shape in self._of("object") for part in shape)

    def _of(self, kind: str) -> list[_Shape]:
        return [shape for shape, kinds in self._shapes if kind in kinds]

    def _member(self, step: str | int) -> Type:
        holders = self._of("array" if isinstance(step, int) else "object")
        place = f"{self.place}[]"
        if step in self.fields:
            holders = [s for s in holders if any(step in part.get("properties", ()) for part in s)]
            place = f"{self.place}.{step}"
        found = ([m for part in holder for m in member_schemas(part, step)] for holder in holders)
        shapes = [shape for nodes in found for shape in _shapes(self._schema, nodes)]
        if not any(shapes) and step not in self.fields:
            return DYN
        return Declared(self._schema, place, self._verify, shapes or [[]])


def _shapes(schema: Schema, nodes: Sequence[Node]) -> Iterator[_Shape]:
    """One shape for each branch of each union, and for each part that applies on a condition."""
    parts = [part for node in nodes for part in schema.conjuncts(node)]
    branches = [branch for part in parts for union in unions(part) for branch in union]
    if not branches:
        yield parts
    for part in parts:
        branches += [part[keyword] for keyword in ("then", "else") if keyword in part]
        branches += part.get("dependentSchemas", {}).values()
    for branch in branches:
        yield from ([*parts, *shape] for shape in _shapes(schema, [branch]) if branch is not False)


def _kinds(shape: _Shape) -> frozenset[str]:
    kinds = KINDS.intersection(*map(own_kinds, shape))
    # A number stays a double even if its `enum` happens to list only whole ones.
    if "integer" in kinds and "number" not in kinds:
        stated = [part["type"] for part in shape if "type" in part]
        if stated and all("number" in types for types in stated):
            return kinds | {"number"}
    return kinds


DYN: Type = Declared(Schema(True), "a value")


def are_comparable(left: Type, right: Type, depth: int = 8) -> bool:
    """Whether a value of one type could be equal to one of the other."""
    names = {left.name, right.name}
    if names in ({"list"}, {"map"}):
        # A schema may refer to itself, so this has to stop somewhere.
        return not depth or are_comparable(left.item, right.item, depth - 1)
    return len(names) == 1 or names == set(NUMBERS) or bool(names & {"dyn", "null"})


def common_type(types: Sequence[Type], depth: int = 8) -> Type:
    """The type of a value that may have any of these."""
    types = [each for each in types if each.name != "null"] or types
    if len(set(types)) == 1:
        return types[0]
    if len({each.name for each in types}) != 1 or not depth:
        return DYN
    name = types[0].name
    items = [each.item for each in types] if name in ("list", "map") else []
    return Type(name, common_type(items, depth - 1))
