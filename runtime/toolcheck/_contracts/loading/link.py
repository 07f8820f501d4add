"""Linking: a schema and all it refers to become one self-contained draft 2020-12 schema.

In a linked schema every reference is `{"$ref": "#/$defs/Name"}`, the root holds the only `$defs`,
and each entry there is in use. Nothing is ever fetched.

`referencing` is slow to import, so it is loaded only for a schema that has a reference.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import nearest, unused
from ..schema.walk import IN_PLACE, Node, rebuild, subschemas
from .dialect import LATEST, META_SCHEMAS, draft_named, upgrade
from .faults import Origin

if TYPE_CHECKING:
    from referencing import Registry, Resource
    from referencing._core import Resolver

BASE = "file:///schemas/"

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")

# The outermost dynamic anchor of each name that is in scope, with the resolver found beside it.
_Scope: TypeAlias = "Mapping[str, tuple[Any, Resolver[Any]]]"


class LinkError(Exception):
    def __init__(self, problems: Iterable[tuple[Origin, str]]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)


@dataclass(frozen=True)
class Linked:
    schema: Node
    origins: Mapping[int, Origin]  # by the id() of each schema object in `schema`


class _Written(NamedTuple):
    origin: Origin
    draft: int


class Library:
    """The shared files that references may reach, by their path in the schemas folder."""

    def __init__(self, files: Mapping[str, Any], base: str = BASE) -> None:
        self.base = base
        self.written: dict[int, _Written] = {}
        self._files = {base + file: contents for file, contents in files.items()}
        self._anchors: dict[int, dict[str, Node]] = {}
        for file, contents in files.items():
            self.written.update(_index(contents, Origin(file, ()), LATEST))
            self._anchors[id(contents)] = _dynamic_anchors(contents)

    @cached_property
    def registry(self) -> "Registry[Any]":
        from referencing import Registry

        registry: Registry[Any] = Registry(retrieve=self._retrieve)  # type: ignore[call-arg]
        return registry.with_resources((uri, self._file(uri)) for uri in self._files).crawl()

    def dynamic_anchors(self, resource: Node) -> dict[str, Node]:
        """Each reference asks for these, so a shared file, which may be large, is searched once."""
        known = self._anchors.get(id(resource))
        return _dynamic_anchors(resource) if known is None else known

    def _file(self, uri: str) -> "Resource[Any]":
        return _resource(self._files[uri], _draft_of(self._files[uri], LATEST))

    def _retrieve(self, uri: str) -> "Resource[Any]":
        if unquote(uri) in self._files:
            return self._file(unquote(uri))
        from jsonschema_specifications import REGISTRY
        from referencing.exceptions import NoSuchResource

        if uri not in REGISTRY:
            raise NoSuchResource(uri)
        meta_schema: Resource[Any] = REGISTRY[uri]
        self.written.update(_index(meta_schema.contents, Origin(uri, ()), LATEST))
        return meta_schema


def link(schema: Node, origin: Origin, library: Library, draft: int = LATEST) -> Linked:
    """Link `schema`, which stands at `origin` and is written in `draft` unless it names one."""
    if any(keyword in repr(schema) for keyword in _REFERENCES):
        return _Linker(schema, origin, library, draft).run()
    written, origins = dict(_index(schema, origin, draft)), {}

    def upgraded(_: JsonPath, node: Node) -> Any:
        if isinstance(node, bool):
            return node
        copy = rebuild(upgrade(node, written[id(node)].draft), upgraded)
        origins[id(copy)] = written[id(node)].origin
        return copy

    return Linked(upgraded((), schema), origins)


class _Linker:
    def __init__(self, root: Node, origin: Origin, library: Library, draft: int) -> None:
        self.root, self.library = root, library
        self.own = dict(_index(root, origin, draft))
        self.address = library.base + origin.file
        self.registry = library.registry.with_resource(
            self.address, _resource(root, _draft_of(root, draft))
        )
        self.names: dict[object, str] = {}
        self.definitions: dict[str, Node] = {}
        self.queue: list[tuple[str, Node, Resolver[Any], _Scope]] = []
        self.origins: dict[int, Origin] = {}
        self.problems: list[tuple[Origin, str]] = []

    def run(self) -> Linked:
        resolver = self._enter(self.root, self.registry.resolver(self.address))
        schema = self._copy(self.root, resolver, self._widen({}, resolver, self.root))
        for name, target, resolver, scope in self.queue:
            self.definitions[name] = self._copy(target, resolver, scope)
        for name in _endless(self.definitions):
            cause = "refers to itself without ever reading into the value"
            self.problems.append((self.origins[id(self.definitions[name])], cause))
        if self.problems:
            raise LinkError(self.problems)
        if self.definitions:
            schema["$defs"] = self.definitions
        return Linked(schema, self.origins)

    def _written(self, node: Node) -> _Written:
        return self.own.get(id(node)) or self.library.written[id(node)]

    def _enter(self, node: Node, resolver: "Resolver[Any]") -> "Resolver[Any]":
        if isinstance(node, bool):
            return resolver
        return resolver.in_subresource(_resource(node, self._written(node).draft))

    def _copy(self, node: Node, resolver: "Resolver[Any]", scope: _Scope) -> Any:
        if isinstance(node, bool):
            return node
        origin, draft = self._written(node)

        def copy_child(_: JsonPath, child: Node) -> Any:
            inner = self._enter(child, resolver)
            return self._copy(
                child, inner, scope if inner is resolver else self._widen(scope, inner)
            )

        copy = rebuild(upgrade(node, draft), copy_child)
        for keyword in _REFERENCES:
            if keyword not in copy:
                continue
            name = self._define(keyword, copy.pop(keyword), resolver, scope, origin)
            if "$ref" in copy:
                copy["allOf"] = [*copy.get("allOf", ()), {"$ref": f"#/$defs/{name}"}]
            else:
                copy["$ref"] = f"#/$defs/{name}"
        self.origins[id(copy)] = origin
        return copy

    def _define(
        self, keyword: str, reference: str, resolver: "Resolver[Any]", scope: _Scope, at: Origin
    ) -> str:
        """The name under `$defs` of what a reference points to, queued for copying if new."""
        from referencing.exceptions import PointerToNowhere, Unresolvable

        why = (
            "a reference reaches only its own schema, and files in the schemas folder whose name "
            "or folder starts with _"
        )
        try:
            target, resolver = self._look_up(keyword, reference, resolver, scope)
        except PointerToNowhere as error:
            target, why = None, _nothing_at(error.ref, error.resource.contents)
        except (Unresolvable, ValueError, TypeError):
            target = None
        if not isinstance(target, dict | bool):
            cause = f"cannot resolve {reference}: {why}"
            self.problems.append((Origin(at.file, (*at.path, keyword)), cause))
            return ""
        scope = self._widen(scope, resolver)
        # A dynamic reference below the target resolves by scope, so each scope gets its own copy.
        key = id(target), frozenset((name, id(found[0])) for name, found in scope.items())
        if key not in self.names:
            self.names[key] = unused(self._name_for(target), self.names.values())
            self.queue.append((self.names[key], target, resolver, scope))
        return self.names[key]

    def _look_up(
        self, keyword: str, reference: str, resolver: "Resolver[Any]", scope: _Scope
    ) -> "tuple[Any, Resolver[Any]]":
        address, _, anchor = reference.partition("#")
        holder = resolver.lookup(address or "#")
        anchors = self.library.dynamic_anchors(holder.contents)
        if anchor in anchors:
            static = anchors[anchor], holder.resolver
            return static if keyword == "$ref" else scope.get(anchor, static)
        resolved = resolver.lookup(reference)
        return resolved.contents, resolved.resolver

    def _widen(
        self, scope: _Scope, resolver: "Resolver[Any]", resource: Node | None = None
    ) -> _Scope:
        anchors = self.library.dynamic_anchors(
            resolver.lookup("#").contents if resource is None else resource
        )
        return {**{name: (node, resolver) for name, node in anchors.items()}, **scope}

    def _name_for(self, target: Node) -> str:
        if isinstance(target, bool):
            return "Anything" if target else "Nothing"
        file, path = self._written(target).origin
        last = (
            "Root" if target is self.root else str(path[-1] if path else PurePosixPath(file).stem)
        )
        return re.sub(r"[^A-Za-z0-9_]+", "_", last).strip("_") or "Definition"


def _nothing_at(pointer: str, document: Any) -> str:
    held = [document.get(key) for key in ("$defs", "definitions")] if type(document) is dict else []
    names = [name for definitions in held if type(definitions) is dict for name in definitions]
    meant = nearest(pointer.rpartition("/")[2], names)
    is_other = meant and not pointer.endswith(f"/{meant}")
    return "there is nothing at that place" + (f"; did you mean {meant}?" if is_other else "")


def _dynamic_anchors(resource: Node) -> dict[str, Node]:
    """The dynamic anchors of one resource. A 2019-09 recursive anchor has the empty name."""
    if not isinstance(resource, dict) or "Anchor" not in repr(resource):
        return {}
    found: dict[str, Node] = {"": resource} if resource.get("$recursiveAnchor") is True else {}
    nodes = [resource]
    for node in nodes:
        if "$dynamicAnchor" in node:
            found[node["$dynamicAnchor"]] = node
        nodes += [sub for _, sub in subschemas(node) if isinstance(sub, dict) and "$id" not in sub]
    return found


def _endless(definitions: Mapping[str, Node]) -> Iterator[str]:
    """Definitions that reach themselves in place, which no value could ever be judged against."""

    def targets(node: Node) -> Iterator[str]:
        if isinstance(node, dict) and "$ref" in node:
            yield node["$ref"].removeprefix("#/$defs/")
        for path, child in subschemas(node):
            if path[0] in IN_PLACE:
                yield from targets(child)

    edges = {name: list(targets(node)) for name, node in definitions.items()}
    for name in definitions:
        reached = list(edges[name])
        for other in reached:
            reached += [target for target in edges.get(other, ()) if target not in reached]
        if name in reached:
            yield name


def _index(value: Any, origin: Origin, draft: int) -> Iterator[tuple[int, _Written]]:
    """Every object in a document, since a pointer may lead to any of them."""
    if isinstance(value, dict):
        draft = _draft_of(value, draft)
        yield id(value), _Written(origin, draft)
    for step, member in value.items() if isinstance(value, dict) else _items(value):
        if isinstance(member, dict | list):
            yield from _index(member, Origin(origin.file, (*origin.path, step)), draft)


def _items(value: Any) -> Iterable[tuple[int, Any]]:
    return enumerate(value) if isinstance(value, list) else ()


def _draft_of(node: Node, default: int) -> int:
    return (draft_named(node.get("$schema")) if isinstance(node, dict) else None) or default


def _resource(contents: Node, draft: int) -> "Resource[Any]":
    from referencing.jsonschema import specification_with

    return specification_with(META_SCHEMAS[draft]).create_resource(contents)
