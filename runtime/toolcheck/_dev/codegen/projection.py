"""Projecting schemas onto types.

The generator sees only what is built here: types, names, defaults and prose. So no keyword can
put code into its output, and no model carries a constraint that could disagree with the schema.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..._base.text.jsontext import kind_of, pointer
from ..._base.text.strings import unused
from ..._contracts.loading.faults import Origin
from ..._contracts.schema.defaults import ENTANGLING, completed_default
from ..._contracts.schema.rich import TYPES
from ..._contracts.schema.schema import KINDS, Schema, choices, member_schemas, own_kinds, unions
from ..._contracts.schema.walk import CONSTRAINTS, Node, declared_properties, descendants
from .docstrings import description_of
from .held_defaults import held_defaults
from .naming import MODULE_NAMES, class_name, field_names
from .rich import rich_type

Type: TypeAlias = dict[str, Any]
# One way of satisfying a schema: the schema objects that then all hold.
_Way: TypeAlias = tuple[dict[str, Any], ...]

SHARED = "shared"

_MAX_WAYS = 64
_SHAPING = CONSTRAINTS - {"type", "$ref", "allOf", "anyOf", "oneOf"}
_TYPING = ("type", "enum", "const", "properties", "items", "anyOf", "oneOf", "format")
_SCALARS = ("string", "integer", "number", "boolean")


@dataclass
class Module:
    """The classes and aliases of one generated module, as schemas for the generator."""

    name: str
    reserved: frozenset[str] = MODULE_NAMES
    definitions: dict[str, Type] = field(default_factory=dict)
    # For each class in a union of objects, the subschemas that decide whether a value is one.
    branches: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The shared module's names, by where their schemas were written.
    by_origin: dict[tuple[Origin, ...], str] = field(default_factory=dict)

    def attributes(self) -> dict[str, str]:
        """The attribute of every renamed field, by the generator's name for the field."""
        return {
            f"{self.name}.{name}.{key}": attribute
            for name, definition in self.definitions.items()
            for key, attribute in field_names(
                definition.get("properties", ()), self.definitions
            ).items()
            if attribute != key
        }

    def names(self) -> set[str]:
        """The name of every class, alias and attribute."""
        keys = (key for d in self.definitions.values() for key in d.get("properties", ()))
        return {*self.definitions, *keys, *self.attributes().values()}


class Projector:
    """Projects one linked schema into `module`. What `shared` already holds is used from there."""

    def __init__(
        self, schema: Schema, origins: Mapping[int, Origin], module: Module, shared: Module
    ) -> None:
        self._schema, self._origins, self._module, self._shared = schema, origins, module, shared
        self._pointers = {id(node): pointer(path) for path, node in descendants(schema.root)}
        self._named = {id(node): name for name, node in schema.definitions.items()}
        self._classes: dict[tuple[int, ...], str] = {}
        self._deciding: dict[str, tuple[str, ...]] = {}
        self._open: list[tuple[int, ...]] = []
        self._root: tuple[tuple[int, ...], str] | None = None
        self._held_defaults: set[tuple[int, str]] = set()
        self.branches: dict[str, tuple[str, ...]] = {}

    def root(self, name: str) -> None:
        """Define `name` as the type of the whole schema. `Arguments` is always made of classes."""
        root, is_arguments = self._schema.root, name == "Arguments"
        if is_arguments:
            self._held_defaults = held_defaults(self._schema)
        ways = self._ways([root])
        if len(ways) == 1:
            self._root = _key(_shaping(ways[0])), name
        hint = "" if is_arguments else name
        whole = self._union(ways, hint, only_classes=is_arguments)
        self._module.definitions.setdefault(name, whole)

    def shared_definition(self, name: str) -> None:
        """Give one entry of the schema's `$defs` a class, or else an alias."""
        node = self._schema.definitions[name]
        if not isinstance(node, dict):
            return
        whole = self.type_of([node], name)
        if not ("$ref" in whole and self._module.by_origin.get(self._origin([node]))):
            alias = self._new_name(name)
            self._module.definitions[alias] = {**whole, **description_of([node])}
            self._module.by_origin[self._origin([node])] = alias

    def type_of(self, nodes: list[Node], hint: str) -> Type:
        key = tuple(map(id, nodes))
        if key in self._open:
            return {}  # recursion that passes through no class
        self._open.append(key)
        whole = self._union(self._ways(nodes), hint)
        self._open.pop()
        only = nodes[0] if len(nodes) == 1 else None
        if isinstance(only, dict) and CONSTRAINTS.intersection(only) == {"$ref"}:
            alias = self._shared.by_origin.get(self._origin([self._schema.target(only)]))
            if (
                alias
                and "$ref" not in whole
                and "properties" not in self._shared.definitions[alias]
            ):
                return _reference(f"{SHARED}.{alias}")
        return whole

    def _ways(self, nodes: list[Node]) -> list[_Way]:
        """The ways of satisfying all of `nodes`, one for each choice of branches that matters."""
        if any(node is False for node in nodes):
            return []
        parts = tuple(part for node in nodes for part in self._schema.conjuncts(node))
        ways = [parts]
        for branches in (branches for part in parts for branches in unions(part)):
            below = (part for branch in branches for part in self._schema.conjuncts(branch))
            if any(keyword in part for part in below for keyword in _TYPING):
                options = [way for branch in branches for way in self._ways([branch])]
                if len(ways) * len(options) <= _MAX_WAYS:
                    ways = [way + option for way, option in itertools.product(ways, options)]
        return ways

    def _union(self, ways: list[_Way], hint: str, only_classes: bool = False) -> Type:
        literals, scalars, arrays, objects = [], set[str](), [], []
        rich: dict[str, frozenset[str]] = {}  # each rich format, with the kinds that it stands for
        for way in ways:
            kinds = KINDS.intersection(*map(own_kinds, way))
            listed = next((members for part in way if (members := choices(part)) is not None), None)
            name, as_rich = self._rich_format(way, kinds)
            if only_classes:
                kinds &= {"object"}
            elif listed is not None:
                members = [m for m in listed if all(self._schema.accepts(part, m) for part in way)]
                members = [m for m in members if kind_of(m) not in as_rich]
                named = [m for m in members if kind_of(m) in ("string", "integer", "boolean")]
                literals += [int(m) if type(m) is float else m for m in named if _is_exact(m)]
                kinds = frozenset(kind_of(m) for m in members if m not in named or not _is_exact(m))
            elif not any("type" in part for part in way):
                return {}
            if as_rich and not only_classes:
                rich[name] = rich.get(name, as_rich) | as_rich
            scalars |= kinds - {"array", "object"} - as_rich
            arrays += [way] if "array" in kinds else []
            objects += [way] if "object" in kinds else []
        literals = list({repr(m): m for m in literals if kind_of(m) not in scalars}.values())
        scalars |= {"integer"} if "number" in scalars else set()
        options: list[Type] = [{"enum": literals}] if literals else []
        # Where any text is allowed, nothing says that this text is a date, so it stays text.
        options += [rich_type(name) for name in rich if rich[name] - (scalars & {"string"})]
        options += [{"type": kind} for kind in _SCALARS if kind in scalars]
        options += [self._array(arrays, hint)] if arrays else []
        options += self._objects(objects or ([()] if only_classes else []), hint, only_classes)
        options += [{"type": "null"}] if "null" in scalars else []
        return options[0] if len(options) == 1 else {"anyOf": options} if options else {}

    def _rich_format(self, way: _Way, kinds: frozenset[str]) -> tuple[str, frozenset[str]]:
        """The rich format of one way, and those of its `kinds` that get the format's type."""
        formats = {part.get("format") for part in way}
        for name in (name for name in TYPES if name in formats):
            return name, kinds & (
                {"string", "integer", "number"} if name == "decimal" else {"string"}
            )
        return "", frozenset()

    def _array(self, ways: list[_Way], hint: str) -> Type:
        """One list type for all the ways, so that each item picks its own branch."""
        positions = []
        for way in ways:
            fixed = max((len(part.get("prefixItems", ())) for part in way), default=0)
            most = min((part.get("maxItems", fixed + 1) for part in way), default=1)
            for index in range(min(fixed + 1, int(most))):
                positions.append([sub for part in way for sub in member_schemas(part, index)])
        if len(positions) == 1:
            return {"type": "array", "items": self.type_of(positions[0], f"{hint} item")}
        key = tuple(id(node) for nodes in positions for node in nodes)
        if key in self._open:
            return {"type": "array", "items": {}}
        self._open.append(key)
        items = self._union([w for nodes in positions for w in self._ways(nodes)], f"{hint} item")
        self._open.pop()
        return {"type": "array", "items": items}

    def _objects(self, ways: list[_Way], hint: str, only_classes: bool) -> list[Type]:
        distinct = list({_key(_shaping(way)): way for way in ways}.values())
        if len(distinct) == 1 and not only_classes and _is_map(distinct[0]):
            rest = [p["additionalProperties"] for p in distinct[0] if "additionalProperties" in p]
            patterned = any("patternProperties" in part for part in distinct[0])
            values = {} if patterned else self.type_of(rest, f"{hint} value")
            return [{"type": "object", "additionalProperties": values or True}]
        if len(distinct) == 1:
            return [_reference(self._class(distinct[0], hint))]
        names = [
            self._class(way, f"{hint} {_tag(way) or f'option {number}'}")
            for number, way in enumerate(distinct, 1)
        ]
        self.branches |= {name: self._deciding[name] for name in names}
        return [_reference(name) for name in names]

    def _class(self, way: _Way, hint: str) -> str:
        """The qualified name of the class for one way of being an object."""
        parts = _shaping(way)
        key = _key(parts)
        if key in self._classes:
            return self._classes[key]
        known = self._shared.by_origin.get(self._origin(parts)) if parts else None
        is_known = known is not None and "properties" in self._shared.definitions[known]
        if len(parts) == 1:
            hint = self._named.get(id(parts[0]), hint)
        if is_known:
            name = str(known)
        elif self._root and self._root[0] == key:
            name = self._root[1]
        else:
            name = self._new_name(hint)
        qualified = self._classes[key] = f"{SHARED if is_known else self._module.name}.{name}"
        self._deciding[qualified] = tuple(self._pointers[id(part)] for part in parts)
        definition: Type = {"type": "object", "properties": {}}
        if not is_known:
            self._module.definitions[name] = definition
            self._module.by_origin[self._origin(parts)] = name
        # A shared class is walked all the same, for the branches inside it.
        outer, self._open = self._open, []
        definition |= self._fields(parts, "" if name == "Arguments" else name)
        self._open = outer
        return qualified

    def _fields(self, parts: _Way, hint: str) -> Type:
        required = [key for part in parts for key in part.get("required", ())]
        defaults_apply = not any(ENTANGLING.intersection(part) for part in parts)
        properties = {}
        for key in dict.fromkeys([*declared_properties(parts), *required]):
            nodes = [sub for part in parts for sub in member_schemas(part, key)]
            if any(node is False for node in nodes):
                continue
            below = [part for node in nodes for part in self._schema.conjuncts(node)]
            whole = self.type_of(nodes, f"{hint} {key}")
            has_default = key not in required and defaults_apply
            for default in completed_default(self._schema, nodes) if has_default else ():
                if any((id(part), key) in self._held_defaults for part in parts):
                    whole = _or_null(whole)
                whole = {**whole, "default": default}
            properties[key] = {**whole, **description_of(below)}
        is_closed = any(
            part.get("additionalProperties") is False and "patternProperties" not in part
            for part in parts
        )
        return {
            "properties": properties,
            "required": [key for key in properties if key in required],
            "additionalProperties": not is_closed,
            **description_of(parts),
        }

    def _new_name(self, hint: str) -> str:
        return unused(class_name(hint), self._module.reserved | self._module.definitions.keys())

    def _origin(self, nodes: Any) -> tuple[Origin, ...]:
        return tuple(self._origins.get(id(node), Origin("", (id(node),))) for node in nodes)


def _shaping(way: _Way) -> _Way:
    return tuple({id(part): part for part in way if _SHAPING.intersection(part)}.values())


def _key(parts: _Way) -> tuple[int, ...]:
    return tuple(map(id, parts))


def _is_exact(member: Any) -> bool:
    return type(member) is not float or abs(member) < 2**53


def _is_map(way: _Way) -> bool:
    return not any(part.get("properties") or part.get("required") for part in way)


def _tag(way: _Way) -> str:
    """A word for one branch of a union: its title, or the constant that marks it."""
    for part in reversed(way):
        for member in part.get("properties", {}).values():
            listed = choices(member) if isinstance(member, dict) else None
            if listed and len(listed) == 1 and isinstance(listed[0], str):
                return listed[0]
    return next((str(part["title"]) for part in reversed(way) if "title" in part), "")


def _or_null(whole: Type) -> Type:
    options, null = whole.get("anyOf", [whole]), {"type": "null"}
    return whole if not whole or null in options else {"anyOf": [*options, null]}


def _reference(qualified: str) -> Type:
    return {"$ref": f"#/$defs/{qualified}"}
