"""The one schema walker: a contract's schema in a target's dialect.

The result accepts whatever the contract accepts, except for undeclared keys in strict mode. What
the dialect cannot say moves into the description and is reported.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._base.text.jsontext import JsonPath, copy_json, kind_of
from .._base.text.strings import as_json
from .._contracts.schema.describe import describe, requirement
from .._contracts.schema.schema import Schema, choices, own_kinds
from .._contracts.schema.walk import CONSTRAINTS, IN_PLACE, Node, rebuild
from .dialect import Dialect
from .flatten import (
    CONDITIONAL,
    Part,
    for_kind,
    hoisted,
    merged,
    type_keyword,
    with_portable_patterns,
)

_NOT_AT_THE_ROOT = ("if", *CONDITIONAL, "not", "enum", "const", "unevaluatedProperties")
_ANNOTATIONS = ("description", "default", "examples", "title")
_CONDITION_WORDS = {
    "if": "if it matches",
    "then": "then it must match",
    "else": "if not, it must match",
}
_ABOUT_PRESENCE = frozenset({*CONDITIONAL, "if", "not", "dependentRequired", "maxProperties"})
_MAX_STEPS = 200_000
# A strict mode turns names and enum values into a grammar, and refuses those that need escapes.
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x85\u2028\u2029]')


class Inexpressible(Exception):
    """Strict mode could take this schema only by refusing calls that the contract accepts."""

    def __init__(self, path: JsonPath, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause


class Dropped(NamedTuple):
    path: JsonPath
    keyword: str
    sentence: str


class Walker:
    def __init__(self, schema: Schema, dialect: Dialect, renamed: Mapping[str, str]) -> None:
        self._schema, self._dialect, self._renamed = schema, dialect, renamed
        self.dropped: list[Dropped] = []
        self._definitions: dict[str, Any] = {}
        self._open: list[str] = []  # the definitions being walked, outermost first
        self._recursive: set[str] = set()
        self._referenced: dict[str, None] = {}
        self._steps = 0

    def arguments(self) -> Part:
        """The root as the plain object that every provider asks for."""
        root, lost = self._schema.root, list[Part]()
        assert isinstance(root, dict)
        if self._dialect.plain_root:
            root, lost = merged(self._schema, root)
            lost += [{k: root[k]} for k in _NOT_AT_THE_ROOT if k in root]
            root = hoisted(self._schema, root, _NOT_AT_THE_ROOT)
        root = {**root, "type": "object", "properties": root.get("properties", {})}
        if allowed := self._dialect.root_keywords:
            lost += [
                {k: v} for k, v in root.items() if k in CONSTRAINTS - allowed and v is not True
            ]
            root = {k: v for k, v in root.items() if k in allowed or k == "description"}
        return dict(self._with_definitions(self._plain(root, (), lost)))

    def any_value(self) -> Any:
        return self._with_definitions(self.convert(self._schema.root, ()))

    def _with_definitions(self, root: Any) -> Any:
        if self._referenced:
            root["$defs"] = {name: self._definitions[name] for name in self._referenced}
        return copy_json(root)

    def convert(self, node: Node, path: JsonPath) -> Any:
        self._steps += 1
        if isinstance(node, bool):
            # OpenAI takes only an object for `items`, and so do MCP's clients for a property.
            refuses_all = self._dialect.complete and not node
            return {"not": {}} if refuses_all else self._plain({}, path, [])
        constraints = CONSTRAINTS.intersection(node)
        if constraints == {"$ref"}:
            return self._annotated(self._reference(node, path), node, path)
        if self._dialect.complete:
            if "$ref" in node:
                rest = {k: v for k, v in node.items() if k != "$ref"}
                node = {**rest, "allOf": [{"$ref": node["$ref"]}, *node.get("allOf", ())]}
            return self._plain(node, path, [])
        # Folding a reference in hides its recursion, so that is watched for here as well.
        names = [p["$ref"].rpartition("/")[2] for p in self._schema.conjuncts(node) if "$ref" in p]
        if set(names) & set(self._open) or self._steps > _MAX_STEPS:
            return self._unsaid(node, path)
        self._open += names
        converted = self._flattened(*merged(self._schema, node), path)
        del self._open[len(self._open) - len(names) :]
        return converted

    def _reference(self, node: Part, path: JsonPath) -> Any:
        name = node["$ref"].rpartition("/")[2]
        if name in self._open:
            if self._dialect.recursion != "keep" or self._definitions.get(name, 0) is not None:
                return self._unsaid(node, path)
            self._recursive.add(name)
        elif name not in self._definitions:
            self._definitions[name] = None
            self._open.append(name)
            self._definitions[name] = self.convert(self._schema.target(node), path)
            self._open.pop()
        written = self._definitions[name]
        if name not in self._recursive and len(json.dumps(written)) <= self._dialect.inline_up_to:
            return written
        self._referenced[name] = None
        return {"$ref": node["$ref"]}

    def _unsaid(self, node: Part, path: JsonPath) -> Part:
        """A recursive schema, in a dialect that cannot follow it: only its type is left."""
        if self._dialect.strict:
            raise Inexpressible(path, "is recursive")
        kinds = type_keyword(self._schema.kinds(node))
        sentence = "has the same shape as the value that holds it"
        self.dropped.append(Dropped(path, "$ref", sentence))
        typed = {"type": kinds} if isinstance(kinds, str) else {}
        return _described(typed, [sentence])

    def _annotated(self, converted: Part, node: Part, path: JsonPath) -> Part:
        """`converted`, with the annotations that stood beside its reference or union."""
        notes = self._plain({k: node[k] for k in _ANNOTATIONS if k in node}, path, [], False)
        if "description" in notes and converted.get("description") not in (
            None,
            notes["description"],
        ):
            notes["description"] += "\n" + converted["description"]
        if notes and "$ref" in converted and not self._dialect.complete:
            converted = {"anyOf": [converted]}
        return {**converted, **notes}

    def _flattened(self, node: Part, lost: list[Part], path: JsonPath) -> Part:
        """A schema object with no `$ref` or `allOf`, in a dialect that has only `anyOf`."""
        schema = self._schema
        keyword = next((keyword for keyword in ("anyOf", "oneOf") if keyword in node), None)
        branches = [branch for branch in node[keyword] if branch is not False] if keyword else []
        says_what = ("type", "enum", "const", "anyOf", "oneOf", "properties")
        if keyword and any(
            k in p for b in branches for p in schema.conjuncts(b) for k in says_what
        ):
            rest = {k: v for k, v in node.items() if k in CONSTRAINTS and k != keyword}
            if keyword == "oneOf":
                lost = [*lost, {"oneOf": None}]
            options = [self.convert({"allOf": [rest, b]} if rest else b, path) for b in branches]
            return self._noting(self._annotated(_any_of(options), node, path), lost, path)
        conditions = [keyword for keyword in ("if", *CONDITIONAL) if keyword in node]
        lost = [*lost, *({keyword: node[keyword]} for keyword in conditions)]
        node = hoisted(schema, node, conditions)
        has_type = "type" in node or choices(node) is not None
        kinds = type_keyword(own_kinds(node) or _types(node)) if has_type else []
        if isinstance(kinds, str):
            return self._plain(for_kind(node, kinds), path, lost)
        if not kinds:
            return self._plain({k: v for k, v in node.items() if k != "type"}, path, lost)
        is_scalar = not {"object", "array"} & set(kinds) and choices(node) is None
        if self._dialect.type_lists and is_scalar:
            return self._plain({**node, "type": kinds}, path, lost)
        bare = {k: v for k, v in node.items() if k not in _ANNOTATIONS}
        options = [self._plain(for_kind(bare, kind), path, []) for kind in kinds]
        return self._noting(self._annotated({"anyOf": options}, node, path), lost, path)

    def _plain(self, node: Part, path: JsonPath, lost: list[Part], is_whole: bool = True) -> Part:
        """One schema object, by the allow-list, with its subschemas converted."""
        dialect = self._dialect
        if not dialect.complete:
            node, lost = self._simplified(node, path, lost)
        node, unsent = with_portable_patterns(self._schema, node, dialect)
        lost = [*lost, *unsent]
        if dialect.strict and is_whole and "type" not in node:
            raise Inexpressible(path, "has no type")
        kept = {k: v for k, v in node.items() if self._allows(k, v)}
        unsaid = (CONSTRAINTS | {"default", "examples"}).intersection(node) - kept.keys()
        lost = [*lost, *({k: node[k]} for k in node if k in unsaid)]
        converted: Part = rebuild(kept, lambda step, sub: self._member(step, sub, path))
        if "array" in _types(converted) and "items" not in converted:
            rest = converted.pop("unevaluatedItems", None)
            # `items` would also judge the items that another keyword has dealt with.
            if rest is not None and converted.keys() & {*IN_PLACE, "contains"}:
                rest, lost = None, [*lost, {"unevaluatedItems": node["unevaluatedItems"]}]
            converted["items"] = self.convert({}, (*path, 0)) if rest is None else rest
        if dialect.strict and "object" in _types(converted):
            self._close(converted, path, lost)
        return self._noting(self._with_safe_names(converted), lost, path)

    def _member(self, step: JsonPath, sub: Node, path: JsonPath) -> Any:
        if step[0] in ("additionalProperties", "unevaluatedProperties") and isinstance(sub, bool):
            return sub
        inner = {"properties": step[-1:], "items": (0,), "additionalProperties": ("*",)}
        return self.convert(sub, path + inner.get(str(step[0]), ()))

    def _simplified(self, node: Part, path: JsonPath, lost: list[Part]) -> tuple[Part, list[Part]]:
        """Respell what has another spelling, and widen what depends on a keyword that must go."""
        node, lost = dict(node), list(lost)
        if (members := choices(node)) is not None:
            kinds = own_kinds({"type": node["type"]}) if "type" in node else None
            fitting = [m for m in members if kinds is None or kind_of(m) in kinds]
            node.pop("const", None)
            node["enum"] = fitting or members
            if node.get("type") == "null":
                del node["enum"]
        if "prefixItems" in node:
            lost.append({"prefixItems": node["prefixItems"]})
            options = [*node.pop("prefixItems"), node.get("items", True)]
            if node.get("maxItems", len(options)) < len(options):
                options.pop()
            node["items"] = {"anyOf": options} if True not in options else True
        is_map = (
            "patternProperties" in node or node.get("unevaluatedProperties", False) is not False
        )
        if self._dialect.strict and (
            is_map or node.get("additionalProperties", False) is not False
        ):
            raise Inexpressible(path, "takes keys that it does not declare")
        if "patternProperties" in node and "additionalProperties" in node:
            lost.append({"additionalProperties": node.pop("additionalProperties")})
        if not self._dialect.strict and node.get("required"):
            # Gemini refuses a required key that the same object does not declare.
            own, other = node.get("properties", {}), node.get("additionalProperties", True)
            node["properties"] = own | {key: other for key in node["required"] if key not in own}
        if "properties" in node:
            never = [key for key, sub in node["properties"].items() if sub is False]
            lost += [{"not": {"required": [key]}} for key in never]
            node["properties"] = {k: v for k, v in node["properties"].items() if k not in never}
        return node, lost

    def _allows(self, keyword: str, value: Any) -> bool:
        dialect = self._dialect
        if keyword not in dialect.keywords or dialect.complete:
            return keyword in dialect.keywords
        if keyword == "format":
            return dialect.formats is None or value in dialect.formats
        if keyword == "minItems" and dialect.min_items_up_to is not None:
            return bool(value <= dialect.min_items_up_to)
        if keyword == "enum":
            if dialect.strict and any(type(m) is str and _NEEDS_ESCAPE.search(m) for m in value):
                return False
            if "" in value and not dialect.empty_enum_values:
                return False
            return bool(value) and dialect.enum_kinds.issuperset(map(kind_of, value))
        return True

    def _close(self, node: Part, path: JsonPath, lost: list[Part]) -> None:
        declared, required = node.setdefault("properties", {}), node.get("required", [])
        for key in (key for key in required if key not in declared):
            raise Inexpressible((*path, key), "is required but not declared")
        for key in filter(_NEEDS_ESCAPE.search, declared.keys() - self._renamed.keys()):
            raise Inexpressible((*path, key), "has a quote or a control character in its name")
        is_closed = node.get("additionalProperties") is False
        if path and not declared and not (is_closed and self._dialect.empty_objects):
            raise Inexpressible(path, "is an object with no declared keys")
        node["additionalProperties"] = False
        if self._dialect.all_required:
            for key in (key for key in declared if key not in required):
                # A null that the contract allows stays null, so this key can never be left out.
                if not self._takes_null(declared[key]):
                    continue
                if any(_ABOUT_PRESENCE.intersection(part) for part in lost):
                    raise Inexpressible((*path, key), "may be null or absent, and those differ")
                self.dropped.append(
                    Dropped((*path, key), "optional", "is always sent, maybe as null")
                )
            node["properties"] = {
                k: v if k in required else _nullable(v) for k, v in declared.items()
            }
            node["required"] = list(declared)

    def _takes_null(self, converted: Part) -> bool:
        if "$ref" in converted:
            return "null" in self._schema.kinds(converted)
        return "null" in _types(converted) or any(map(self._takes_null, converted.get("anyOf", ())))

    def _with_safe_names(self, node: Part) -> Part:
        def safe(key: str) -> str:
            return self._renamed.get(key, key)

        for keyword in node.keys() & {"properties", "dependentSchemas", "dependentRequired"}:
            node[keyword] = {safe(key): value for key, value in node[keyword].items()}
        if "required" in node:
            node["required"] = list(map(safe, node["required"]))
        for key, needed in node.get("dependentRequired", {}).items():
            node["dependentRequired"][key] = list(map(safe, needed))
        return node

    def _noting(self, converted: Part, lost: list[Part], path: JsonPath) -> Part:
        sentences = []
        for part in lost:
            keyword = next(iter(part))
            sentences.append(_sentence(keyword, part))
            if keyword in CONSTRAINTS:
                self.dropped.append(Dropped(path, keyword, sentences[-1]))
        return _described(converted, sentences)


def _sentence(keyword: str, part: Part) -> str:
    value = part[keyword]
    if keyword in ("default", "examples"):
        return f"{keyword}: {as_json(value)}"
    if keyword == "oneOf" and value is None:
        return "must match exactly one alternative"
    if keyword == "additionalProperties" and value is False:
        return "takes no other keys"
    if keyword == "uniqueItems" and not value:
        return "may repeat an item"
    if keyword in _CONDITION_WORDS:
        return f"{_CONDITION_WORDS[keyword]} {describe(value)}"
    return requirement(keyword, part)


def _described(node: Part, sentences: list[str]) -> Part:
    if not sentences:
        return node
    text = f"({'; '.join(dict.fromkeys(sentences))})"
    return {**node, "description": f"{node.get('description', '')} {text}".lstrip()}


def _any_of(options: list[Part]) -> Part:
    """One flat union, since some targets want a type on every branch."""
    flat = [branch for option in options for branch in option.get("anyOf", [option])]
    lifted = [o["description"] for o in options if "anyOf" in o and "description" in o]
    return {"anyOf": flat, **({"description": "\n".join(lifted)} if lifted else {})}


def _types(node: Part) -> list[str]:
    stated = node.get("type", [])
    return [stated] if isinstance(stated, str) else list(stated)


def _nullable(node: Part) -> Part:
    options = node.get("anyOf", [node])
    if any("null" in _types(option) and None in option.get("enum", [None]) for option in options):
        return node
    if "type" in node and "enum" not in node and not {"object", "array"} & set(_types(node)):
        return {**node, "type": [*_types(node), "null"]}
    notes = {key: node[key] for key in _ANNOTATIONS if key in node}
    options = node.get("anyOf") or [{k: v for k, v in node.items() if k not in notes}]
    return {**notes, "anyOf": [*options, {"type": "null"}]}
