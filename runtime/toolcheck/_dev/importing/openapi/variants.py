"""Discriminators and inheritance, which OpenAPI states beside a schema, as plain unions."""

import contextlib
import functools
from collections import defaultdict
from typing import Any

from ..batch import Unsupported
from .document import ApiDocument, component, listed, members, name_in, text


class Families:
    """Which schemas extend which, through `allOf`."""

    def __init__(self, document: ApiDocument) -> None:
        self._document = document
        self.heirs = functools.cache(self._heirs)
        self._children: dict[str, list[str]] = defaultdict(list)
        self._names: dict[str, str] = {}
        for name in members(document.root.get("components"), "schemas"):
            home = document.home(component(name))
            self._names.setdefault(home, name)
            with contextlib.suppress(Unsupported):
                for parent in _references(listed(document.target(home), "allOf")):
                    self._children[document.home(parent)].append(home)

    def is_variant(self, reference: str, of: str) -> bool:
        """Whether `of` stands for a choice between schemas, of which `reference` is one."""
        home = self._document.home
        variants = [*_references(_branches(self._document.target(home(of)))), *self.heirs(home(of))]
        return home(reference) in map(home, variants)

    def _heirs(self, reference: str) -> list[str]:
        """For a schema with a discriminator and no union, the other schemas that it may be."""
        schema = self._document.target(reference)
        if not _tag_name(schema) or _branches(schema):
            return []
        found, seen = [reference], {reference}
        for parent in found:
            children = [child for child in self._children.get(parent, ()) if child not in seen]
            found += children
            seen.update(children)
        mapped = map(
            self._document.home, filter(None, [*_mapping(schema).values(), _default(schema)])
        )
        return [heir for heir in dict.fromkeys([*mapped, *found]) if heir != reference]

    def with_inherited_discriminator(self, union: dict[str, Any]) -> dict[str, Any]:
        """Generators for Java and C# list a class's heirs, and mark only the class itself."""
        branches = [branch for branch in _branches(union) if text(branch, "type") != "null"]
        if _tag_name(union) or len(branches) < 2 or len(_references(branches)) < len(branches):
            return union
        first, *others = (
            [part for part in self._document.conjuncts(branch) if _tag_name(part)]
            for branch in branches
        )
        common = (parent for parent in first if all(parent in parents for parents in others))
        return next(({**union, "discriminator": p["discriminator"]} for p in common), union)

    def own_tags(self, reference: str) -> dict[str, Any] | None:
        """What marks a value as the parent itself and none of its heirs, if a value can be that."""
        schema = self._document.target(reference)
        if self._is_default(reference, schema):
            return self._other_tags(schema, self.heirs(reference))
        is_mapped = not _mapping(schema) or self._mapped_to(reference, schema)
        return self.tags(schema, {"$ref": reference}) or None if is_mapped else None

    def tags(self, union: dict[str, Any], branch: Any) -> dict[str, Any]:
        """The keywords that tie one branch of a union to its values of the discriminator."""
        name, reference = _tag_name(union), text(branch, "$ref")
        if not (name and reference):
            return {}
        if self._is_default(reference, union):
            return self._other_tags(union, _references(_branches(union)))
        parts = self._document.conjuncts(branch)
        stated = [
            p
            for part in parts
            for p in self._document.conjuncts(members(part, "properties").get(name))
        ]
        if not stated and any(part.get("additionalProperties") is False for part in parts):
            return {}
        values = self._values(reference, union)
        choices = [[p["const"]] if "const" in p else listed(p, "enum") for p in stated]
        is_text = all(p.get("type") not in ("integer", "number", "boolean") for p in stated)
        # Where a branch names its own values, those count, and the schema's name may be none.
        if not is_text or any(c and (len(c) == 1 or values[0] not in c) for c in choices):
            return {"required": [name]}
        return {"properties": {name: {"enum": values}}, "required": [name]}

    def _is_default(self, reference: str, union: dict[str, Any]) -> bool:
        home = self._document.home
        return bool(_default(union)) and home(_default(union)) == home(reference)

    def _other_tags(self, union: dict[str, Any], variants: list[str]) -> dict[str, Any]:
        """The default variant takes a value with no tag, or with one that no other variant has."""
        others = (variant for variant in variants if not self._is_default(variant, union))
        taken = [value for variant in others for value in self._values(variant, union)]
        return {"properties": {_tag_name(union): {"not": {"enum": taken}} if taken else {}}}

    def _values(self, reference: str, union: dict[str, Any]) -> list[str]:
        name = self._names.get(self._document.home(reference)) or name_in(reference)
        return self._mapped_to(reference, union) or [name]

    def _mapped_to(self, reference: str, union: dict[str, Any]) -> list[str]:
        home, mapping = self._document.home, _mapping(union).items()
        exact = [tag for tag, target in mapping if target == reference]
        return exact or [tag for tag, target in mapping if home(target) == home(reference)]


def without_choice(schema: dict[str, Any]) -> dict[str, Any]:
    """What the variants of a schema inherit from it."""
    return {k: v for k, v in schema.items() if k not in ("discriminator", "oneOf", "anyOf")}


def _tag_name(schema: Any) -> str:
    return text(members(schema, "discriminator"), "propertyName")


def _default(schema: Any) -> str:
    return text(members(schema, "discriminator"), "defaultMapping")


def _mapping(schema: Any) -> dict[str, str]:
    mapping = members(members(schema, "discriminator"), "mapping")
    return {tag: target for tag, target in mapping.items() if isinstance(target, str)}


def _branches(schema: Any) -> list[Any]:
    return [*listed(schema, "oneOf"), *listed(schema, "anyOf")]


def _references(schemas: list[Any]) -> list[str]:
    return [reference for schema in schemas if (reference := text(schema, "$ref"))]
