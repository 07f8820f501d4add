"""OpenAPI's schemas as JSON Schema 2020-12, with each component as one shared definition."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

from ...._base.text.jsontext import JsonPath
from ...._base.text.strings import as_json, shorten, unused
from ...._contracts.loading.dialect import LATEST, upgrade, with_numeric_bounds
from ...._contracts.schema.walk import CONSTRAINTS, IN_PLACE, OWN_KEYWORDS, descendants, rebuild
from ..batch import Unsupported
from ..keywords import is_secret, or_null, without_faults
from .credentials import may_be_text
from .document import ApiDocument, component, members, name_in, text, texts
from .habits import with_decimal, with_inherited_fields, with_usable_enum
from .size import check_count
from .variants import Families, without_choice

Side: TypeAlias = Literal["request", "response"]

MAX_DEPTH = 40

# The mark of a property that is not sent on each side.
_NOT_SENT: dict[Side, str] = {"request": "readOnly", "response": "writeOnly"}
_ANNOTATIONS = frozenset(
    {"title", "description", "examples", "deprecated", "writeOnly", *OWN_KEYWORDS}
    | {"contentEncoding", "contentMediaType"}
)


class _Key(NamedTuple):
    """One way of using a component, which is one definition."""

    reference: str
    side: Side
    is_base: bool = False  # what a variant inherits, without the choice between the variants
    hidden: frozenset[str] = frozenset()  # properties that a schema beside it says are not sent


class _Place(NamedTuple):
    side: Side
    notes: list[str]
    owner: str = ""  # the reference of the component that is being converted
    depth: int = 0
    hidden: frozenset[str] = frozenset()


class Definition(NamedTuple):
    schema: Any
    notes: list[str]
    uses: list[str]


class Schemas:
    """Converts schemas. A component is converted once, when it is first reached."""

    def __init__(self, document: ApiDocument, shared_file: str) -> None:
        self._document, self._families = document, Families(document)
        self._prefix = f"{shared_file}#/$defs/"
        self._names: dict[_Key, str] = {}
        self._keys: dict[str, _Key] = {}
        self._definitions: dict[str, Definition] = {}
        self._differs: dict[str, bool] = {}
        self._objects = 0
        # The document's own names are never given to anything else.
        for name in members(document.root.get("components"), "schemas"):
            self._name(_Key(component(name), "response"))

    def convert(self, schema: Any, side: Side, notes: list[str], hidden: Iterable[str] = ()) -> Any:
        """A schema for a contract, without the `hidden` properties. `notes` gains what is lost."""
        return self._convert(schema, _Place(side, notes, hidden=frozenset(hidden)))

    def marked(self, name: str, stated: Any, converted: Any) -> Any:
        """A converted property or parameter, marked as sensitive if it is named like a secret."""
        if isinstance(converted, dict) and is_secret(name) and may_be_text(self._document, stated):
            return {**converted, "x-sensitive": converted.get("x-sensitive", True)}
        return converted

    def definitions(self, schema: Any, limit: int) -> dict[str, Definition]:
        """Each definition that a converted schema reaches. Raises `Unsupported` past `limit`."""
        found: dict[str, Definition] = {}
        queue = self._uses(schema)
        for name in queue:
            if name not in found:
                if len(found) == limit:
                    raise Unsupported(f"it reaches more than {limit:,} components")
                found[name] = self._definition(name)
                queue += found[name].uses
        return found

    def in_shared_file(self, schema: Any) -> Any:
        """A definition with its references as they are written inside the shared file."""
        node = rebuild(schema, lambda _, child: self.in_shared_file(child))
        if isinstance(node, dict) and "$ref" in node:
            node["$ref"] = "#" + node["$ref"].partition("#")[2]
        return node

    def unsent(self, schema: Any, side: Side) -> frozenset[str]:
        """The properties of an object that are not sent on this side."""
        return frozenset(
            name
            for part in self._document.conjuncts(schema)
            for name, member in members(part, "properties").items()
            if any(p.get(_NOT_SENT[side]) is True for p in self._document.conjuncts(member))
        )

    def _uses(self, schema: Any) -> list[str]:
        nodes = (node for _, node in descendants(schema) if "$ref" in node)
        return [node["$ref"].removeprefix(self._prefix) for node in nodes]

    def _definition(self, name: str) -> Definition:
        if name not in self._definitions:
            key, notes = self._keys[name], list[str]()
            stated = self._document.target(key.reference)
            target = with_inherited_fields(self._document, stated, notes)
            place = _Place(key.side, notes, key.reference, hidden=key.hidden)
            if key.is_base:
                schema = self._convert(without_choice(target), place)
            elif heirs := self._families.heirs(key.reference):
                schema = self._choice(key, heirs, place)
            else:
                schema = self._convert(target, place)
            self._definitions[name] = Definition(schema, notes, self._uses(schema))
        return self._definitions[name]

    def _choice(self, key: _Key, heirs: list[str], place: _Place) -> dict[str, Any]:
        """A parent with a discriminator stands for whichever heir the value names."""
        parent = self._document.target(key.reference)
        branches = [{"$ref": heir} for heir in heirs]
        union = {"anyOf": branches, "discriminator": parent["discriminator"]}
        schema: dict[str, Any] = self._convert(union, place)
        if tags := self._families.own_tags(key.reference):
            schema["anyOf"].append({"$ref": self._reference(key._replace(is_base=True)), **tags})
        return schema

    def _convert(self, schema: Any, place: _Place) -> Any:
        if isinstance(schema, bool):
            return schema
        if not isinstance(schema, dict):
            raise Unsupported(f"{shorten(as_json(schema), 60)} stands where a schema belongs")
        if place.depth > MAX_DEPTH:
            raise Unsupported(f"a schema is nested more than {MAX_DEPTH} levels deep")
        self._objects += 1
        check_count(self._objects)
        schema = self._families.with_inherited_discriminator(schema)
        hidden = place.hidden | self._own_unsent(schema, place.side)
        node = _without_unsent(self._keywords(schema, place.notes), hidden, place.side)
        if hidden and "anyOf" not in node and hidden & self._named_in({"oneOf": node.get("oneOf")}):
            # The property that is gone may be all that told the branches apart.
            node["anyOf"] = node.pop("oneOf")

        def convert_child(path: JsonPath, child: Any) -> Any:
            if path[0] not in IN_PLACE:
                below = self._convert(child, _Place(place.side, place.notes, depth=place.depth + 1))
                return self.marked(str(path[1]), child, below) if path[0] == "properties" else below
            owner = place.owner if path[0] == "allOf" else ""
            inner = _Place(place.side, place.notes, owner, place.depth + 1, hidden)
            converted = self._convert(child, inner)
            tags = self._families.tags(schema, child) if path[0] in ("oneOf", "anyOf") else {}
            if not tags:
                return converted
            return {"allOf": [converted], **tags} if converted.keys() & tags else converted | tags

        node = rebuild(node, convert_child)
        if "$ref" in node:
            node["$ref"] = self._reference(self._key(node["$ref"], place._replace(hidden=hidden)))
        is_nullable = schema.get("nullable") is True or schema.get("x-nullable") is True
        return or_null(node) if is_nullable else node

    def _own_unsent(self, schema: dict[str, Any], side: Side) -> frozenset[str]:
        is_object = schema.keys() & {"properties", "required", "allOf", "anyOf", "oneOf"}
        return self.unsent(schema, side) if is_object else frozenset()

    def _keywords(self, schema: dict[str, Any], notes: list[str]) -> dict[str, Any]:
        """One object's own keywords in 2020-12. Its subschemas are left as they are."""
        node = with_usable_enum(with_numeric_bounds(schema), notes)
        node = with_decimal(self._document, node, notes)
        if not isinstance(node.get("dependencies", {}), dict):
            del node["dependencies"]
        node = {k: v for k, v in upgrade(node, LATEST).items() if k in CONSTRAINTS | _ANNOTATIONS}
        if "$dynamicRef" in schema:
            notes.append("a $dynamicRef is left out, so any value passes there")
        if "example" in schema and "examples" not in node:
            node["examples"] = [schema["example"]]
        if schema.get("default") is not None:
            # A contract's default is filled in, which would turn a partial update into a full one.
            default = f"Left out, it is {as_json(schema['default'])}."
            node["description"] = f"{text(node, 'description')} {default}".strip()
        if isinstance(node.get("required"), list):
            node["required"] = list(dict.fromkeys(texts(node, "required")))
        node, left_out = without_faults(node)
        notes += left_out
        return node

    def _key(self, reference: str, place: _Place) -> _Key:
        target = self._document.target(reference)
        is_base = bool(place.owner) and self._families.is_variant(place.owner, of=reference)
        reference = self._document.home(reference) if is_base else reference
        hidden = place.hidden
        if hidden:
            hidden = (hidden & self._named_in(target)) - self.unsent(target, place.side)
        side = place.side if hidden or self._differs_by_side(reference) else "response"
        return _Key(reference, side, is_base, hidden)

    def _named_in(self, schema: Any) -> set[str]:
        parts = self._document.alternatives(schema)
        return {
            n for part in parts for n in (*members(part, "properties"), *texts(part, "required"))
        }

    def _reference(self, key: _Key) -> str:
        return self._prefix + self._name(key)

    def _name(self, key: _Key) -> str:
        if key not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]+", "_", name_in(key.reference)) or "Definition"
            name += "Base" * key.is_base + "Input" * (key.side == "request")
            self._names[key] = unused(name, self._keys)
            self._keys[self._names[key]] = key
        return self._names[key]

    def _differs_by_side(self, reference: str) -> bool:
        """Whether a request and a response need a definition each."""
        # Each component is read once: first all that this one reaches, then back from the marks.
        queue, marked, users = [reference], [], defaultdict(list)
        for current in queue:
            if current not in self._differs:
                self._differs[current], references = self._own_marks(current)
                queue += references
                for used in references:
                    users[used].append(current)
            if self._differs[current]:
                marked.append(current)
        for current in marked:
            for user in users.pop(current, ()):
                self._differs[user] = True
                marked.append(user)
        return self._differs[reference]

    def _own_marks(self, reference: str) -> tuple[bool, set[str]]:
        """Whether a component has `readOnly` or `writeOnly` in it, and what it refers to."""
        try:
            nodes = [node for _, node in descendants(self._document.target(reference))]
            heirs = self._families.heirs(reference)
        except Unsupported:
            return False, set()
        is_marked = any(node.get(mark) is True for node in nodes for mark in _NOT_SENT.values())
        return is_marked, {*heirs, *filter(None, (text(node, "$ref") for node in nodes))}


def _without_unsent(node: dict[str, Any], hidden: Iterable[str], side: Side) -> dict[str, Any]:
    hidden = set(hidden)
    if hidden and "required" in node:
        node["required"] = [name for name in node["required"] if name not in hidden]
    if hidden and "properties" in node:
        # An open object would take the property from a model again, unless it is forbidden.
        forbids = side == "request" and node.get("additionalProperties") is not False
        node["properties"] = {
            name: False if name in hidden else member
            for name, member in node["properties"].items()
            if forbids or name not in hidden
        }
    return node
