"""The validator: a linked schema, and whether it or any part of it accepts a value."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jsonschema_rs

from ..._base.text.decimals import exact_amount
from ..._base.text.jsontext import kind_of
from . import patterns
from .walk import Node, declared_properties, descendants, rebuild

KINDS = frozenset({"object", "array", "string", "integer", "number", "boolean", "null"})
KNOWN_FORMATS = frozenset(jsonschema_rs.known_formats(jsonschema_rs.Draft202012))
# A keyword of our own, which holds number bounds and applies them to text that spells a number.
BOUNDS_ON_TEXT = "x-toolcheck-bounds-on-text"

_EMAIL = jsonschema_rs.EmailOptions(allow_display_text=False)


class Schema:
    """A linked schema. Validators are compiled on first use, and kept."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.definitions: dict[str, Node] = root.get("$defs", {}) if isinstance(root, dict) else {}
        self._validators: dict[tuple[int, tuple[str, ...]], Callable[[Any], bool]] = {}
        self._unions: dict[int, list[tuple[Node, Callable[[Any], bool]]]] = {}
        self._kinds: dict[int, frozenset[str]] = {}
        self._declared: dict[int, frozenset[str]] = {}
        # The places made so far, wide and narrow. `places.py` fills this in.
        self.places: dict[bool, dict[tuple[int, ...], Any]] = {True: {}, False: {}}
        # The caches go by id, which another object could take over if a node were freed.
        self._cached: list[object] = []

    @functools.cached_property
    def is_valid(self) -> Callable[[Any], bool]:
        """Validate a JSON value. Raises `TooCostly` if a backtracking pattern has to give up."""
        validator = self.validator(self.root)

        @patterns.budgeted
        def with_keys_first(value: Any) -> bool:
            # The engine runs `patternProperties` itself, so each key is tried under budget first.
            for pattern in self._backtracking_keys:
                for key in _keys(value):
                    patterns.matches(pattern, key)
            return validator(value)

        return with_keys_first if self._backtracking_keys else validator

    def accepts(self, node: Node, value: Any, only: tuple[str, ...] = ()) -> bool:
        """Whether a subschema of this schema, or `only` some of its keywords, accepts `value`."""
        return self.validator(node, only)(value)

    def validator(self, node: Node, only: tuple[str, ...] = ()) -> Callable[[Any], bool]:
        """`accepts` for one subschema, to keep and call many times."""
        return self._validators.get((id(node), only)) or self._compile(node, only)

    def target(self, node: dict[str, Any]) -> Node:
        """What the `$ref` of `node` points to."""
        return self.definitions[node["$ref"].removeprefix("#/$defs/")]

    def conjuncts(self, node: Node) -> list[dict[str, Any]]:
        """`node` and all that `$ref` and `allOf` add to it."""
        found = [node] if isinstance(node, dict) else []
        for part in found:
            linked = [self.target(part)] if "$ref" in part else []
            for more in (*linked, *part.get("allOf", ())):
                if isinstance(more, dict) and not any(more is seen for seen in found):
                    found.append(more)
        return found

    def parts_for(self, node: dict[str, Any], value: Any) -> list[Node]:
        """The subschemas, unions aside, that `value` must satisfy together with `node`."""
        parts = [self.target(node)] if "$ref" in node else []
        parts += node.get("allOf", ())
        if "if" in node:
            parts.append(node.get("then" if self.accepts(node["if"], value) else "else", True))
        if type(value) is dict:
            parts += [sub for key, sub in node.get("dependentSchemas", {}).items() if key in value]
        return parts

    def branch_for(self, branches: list[Node], value: Any) -> Node:
        """Of the branches that accept `value`, the first that declares the most of its keys."""
        best: Node = True
        fewest = None
        if id(branches) not in self._unions:
            self._cached.append(branches)
            self._unions[id(branches)] = [(branch, self.validator(branch)) for branch in branches]
        for branch, accepts in self._unions[id(branches)]:
            if accepts(value):
                strays = len(value.keys() - self.declared(branch)) if type(value) is dict else 0
                if not strays:
                    return branch
                if fewest is None or strays < fewest:
                    best, fewest = branch, strays
        return best

    def declared(self, node: Node) -> frozenset[str]:
        """The keys that `node`, or a branch of it, has under `properties`."""
        if id(node) not in self._declared:
            parts = self.conjuncts(node)
            branches = [branch for part in parts for union in unions(part) for branch in union]
            below = map(self.declared, branches)
            self._cached.append(node)
            self._declared[id(node)] = frozenset(declared_properties(parts)).union(*below)
        return self._declared[id(node)]

    def kinds(self, node: Node) -> frozenset[str]:
        """The types that a value of `node` can have. Where `number` is, `integer` is too."""
        if isinstance(node, bool):
            return KINDS if node else frozenset()
        if id(node) not in self._kinds:
            kinds = own_kinds(node)
            for part in [self.target(node)] if "$ref" in node else []:
                kinds &= self.kinds(part)
            for part in node.get("allOf", ()):
                kinds &= self.kinds(part)
            for branches in unions(node):
                kinds &= frozenset().union(*map(self.kinds, branches))
            self._cached.append(node)
            self._kinds[id(node)] = kinds
        return self._kinds[id(node)]

    def reachable(self, nodes: Iterable[Node]) -> Iterator[dict[str, Any]]:
        """Every schema object in or below `nodes`, through references."""
        queue, seen = list(nodes), set()
        for node in queue:
            for _, part in descendants(_without_definitions(node)):
                yield part
                if "$ref" in part and part["$ref"] not in seen:
                    seen.add(part["$ref"])
                    queue.append(self.target(part))

    def _compile(self, node: Node, only: tuple[str, ...] = ()) -> Callable[[Any], bool]:
        part = _without_definitions(node)
        if only and isinstance(part, dict):
            part = {keyword: part[keyword] for keyword in only if keyword in part}
        whole = _bounded(part, self._engine)
        if self.definitions and any("$ref" in sub for _, sub in descendants(part)):
            whole["$defs"] = self._bounded_definitions
        validator: Callable[[Any], bool] = jsonschema_rs.Draft202012Validator(
            whole,
            offline=True,
            validate_formats=True,
            email_options=_EMAIL,
            pattern_options=self._engine,
            keywords={patterns.KEYWORD: patterns.BacktrackingPattern, BOUNDS_ON_TEXT: _TextBounds},
        ).is_valid
        if self._backtracks:
            validator = patterns.budgeted(validator)
        self._cached.append(node)
        self._validators[id(node), only] = validator
        return validator

    @functools.cached_property
    def _bounded_definitions(self) -> dict[str, Any]:
        return {name: _bounded(node, self._engine) for name, node in self.definitions.items()}

    @property
    def _engine(self) -> Any:
        return patterns.BACKTRACKING if self._backtracking_keys else patterns.LINEAR

    @functools.cached_property
    def _backtracking_keys(self) -> list[str]:
        keys = (key for _, n in descendants(self.root) for key in n.get("patternProperties", ()))
        return [key for key in keys if not patterns.is_linear(key)]

    @functools.cached_property
    def _backtracks(self) -> bool:
        return bool(self._backtracking_keys) or any(
            patterns.KEYWORD in patterns.as_schema(node["pattern"])
            for _, node in descendants(self.root)
            if "pattern" in node
        )


class _TextBounds:
    """`BOUNDS_ON_TEXT`, in the form that jsonschema-rs asks of a custom keyword."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: Any) -> None:
        self._is_valid = Schema(value).is_valid

    def validate(self, instance: Any) -> None:
        amount = exact_amount(instance) if isinstance(instance, str) else None
        if amount is not None and not self._is_valid(amount):
            raise ValueError("out of bounds")


def own_kinds(node: dict[str, Any]) -> frozenset[str]:
    """The types that the `type`, `enum` and `const` of one schema object allow."""
    declared = node.get("type", KINDS)
    kinds = frozenset([declared] if isinstance(declared, str) else declared)
    if "number" in kinds:
        kinds |= {"integer"}
    members = choices(node)
    return kinds if members is None else kinds.intersection(map(kind_of, members))


def choices(node: dict[str, Any]) -> list[Any] | None:
    """The values that `const` or `enum` lists, if the schema object has either."""
    return [node["const"]] if "const" in node else node.get("enum")


def unions(node: dict[str, Any]) -> list[list[Node]]:
    return [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]


def member_schemas(node: dict[str, Any], step: str | int) -> list[Node]:
    """The subschemas of one schema object that apply to the member at a key or an index."""
    if isinstance(step, int):
        prefix = node.get("prefixItems", ())
        return [prefix[step]] if step < len(prefix) else [node["items"]] if "items" in node else []
    found = [node["properties"][step]] if step in node.get("properties", ()) else []
    for pattern, child in node.get("patternProperties", {}).items():
        if patterns.matches(pattern, step):
            found.append(child)
    return [node["additionalProperties"]] if not found and "additionalProperties" in node else found


def _without_definitions(node: Node) -> Node:
    if isinstance(node, dict) and "$defs" in node:
        return {keyword: value for keyword, value in node.items() if keyword != "$defs"}
    return node


def _bounded(node: Node, engine: Any) -> Any:
    """A copy for the engine, with each pattern in a form whose cost is bounded."""
    copy = rebuild(node, lambda _, child: _bounded(child, engine))
    if isinstance(copy, dict) and "pattern" in copy:
        copy["allOf"] = [*copy.get("allOf", ()), patterns.as_schema(copy.pop("pattern"), engine)]
    if isinstance(copy, dict) and "patternProperties" in copy:
        by_pattern = copy["patternProperties"]
        copy["patternProperties"] = {
            patterns.respell(key, engine): by_pattern[key] for key in by_pattern
        }
    return copy


def _keys(value: Any) -> Iterator[str]:
    values = [value]
    for member in values:
        if isinstance(member, dict):
            yield from member
            values += member.values()
        elif isinstance(member, list):
            values += member
