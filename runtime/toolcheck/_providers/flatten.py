"""Rewriting a schema object without what a target lacks. Each rewrite can only widen it."""

from collections.abc import Iterable, Iterator
from typing import Any

from .._contracts.schema.schema import Schema, own_kinds
from .._contracts.schema.walk import CONSTRAINTS, Node, declared_properties, descendants, subschemas
from .dialect import Dialect
from .patterns import portable

Part = dict[str, Any]

CONDITIONAL = ("then", "else", "anyOf", "oneOf", "dependentSchemas")

# The keywords of a group make sense only together, so all are taken from the same part.
_GROUPS = (
    ("additionalProperties", "patternProperties"),
    ("items", "prefixItems"),
    ("contains", "minContains", "maxContains"),
    ("if", "then", "else"),
    ("anyOf",),
    ("oneOf",),
)
_BY_KIND = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "array": ("items", "prefixItems", "minItems", "maxItems", "uniqueItems", *_GROUPS[2]),
    "object": ("properties", "required", "minProperties", "maxProperties", *_GROUPS[0]),
}


def merged(schema: Schema, node: Part) -> tuple[Part, list[Part]]:
    """`node` with its `$ref` and `allOf` folded in, and the constraints that did not fit."""
    parts = schema.conjuncts(node)
    whole: Part = {}
    left_over: list[Part] = []
    for part in parts:
        own = {k: v for k, v in part.items() if k not in ("$ref", "allOf", "$defs")}
        if "properties" in own:
            known = whole.setdefault("properties", {})
            for key, member in own.pop("properties").items():
                known[key] = {"allOf": [known[key], member]} if key in known else member
        if "required" in own:
            whole["required"] = list(dict.fromkeys(whole.get("required", []) + own.pop("required")))
        if "type" in own and "type" in whole:
            both = own_kinds({"type": whole["type"]}) & own_kinds({"type": own.pop("type")})
            whole["type"] = type_keyword(both) or whole["type"]
        while own:
            first = next(iter(own))
            group = next((group for group in _GROUPS if first in group), (first,))
            taken = {keyword: own.pop(keyword) for keyword in group if keyword in own}
            if not whole.keys() & set(group):
                whole.update(taken)
            elif first in CONSTRAINTS and any(whole.get(k) != v for k, v in taken.items()):
                left_over.append(taken)
    return whole, left_over


def hoisted(schema: Schema, node: Part, keywords: Iterable[str]) -> Part:
    """`node` without `keywords`, but with the properties that their subschemas declare."""
    keywords = set(keywords)
    branches = [sub for path, sub in subschemas(node) if path[0] in keywords - {"not", "if"}]
    parts: list[Part] = []
    for branch in branches:
        for part in schema.conjuncts(branch):
            branches += [sub for path, sub in subschemas(part) if path[0] in CONDITIONAL]
            parts.append(part)
    rest = {keyword: value for keyword, value in node.items() if keyword not in keywords}
    own, more = node.get("properties", {}), dict[str, Node]()
    only_declared = node.get("unevaluatedProperties") is False and not any(
        map(_takes_other_keys, (node, *parts))
    )
    for key, members in declared_properties(parts).items():
        options = [m for i, m in enumerate(members) if m is not False and m not in members[:i]]
        if options and key not in own:
            # An open branch that does not declare the key lets it have any value.
            options += [] if only_declared or _always_constrains(schema, node, key) else [{}]
            more[key] = options[0] if len(options) == 1 else {"anyOf": options}
    if more and node.get("additionalProperties") is not False:
        rest["properties"] = own | more
    return rest


def _takes_other_keys(part: Part) -> bool:
    return "patternProperties" in part or part.get("additionalProperties", False) is not False


def _always_constrains(schema: Schema, node: Node, key: str) -> bool:
    """Whether `key` is declared or forbidden, whichever branches of `node` a value matches."""
    for part in schema.conjuncts(node):
        is_closed = part.get("additionalProperties") is False and not _takes_other_keys(part)
        if is_closed or key in part.get("properties", ()):
            return True
        outcomes = [part.get("then", True), part.get("else", True)] if "if" in part else None
        for branches in filter(None, (part.get("anyOf"), part.get("oneOf"), outcomes)):
            if all(_always_constrains(schema, branch, key) for branch in branches):
                return True
    return node is False


def with_portable_patterns(schema: Schema, node: Part, dialect: Dialect) -> tuple[Part, list[Part]]:
    """`node` with only patterns that the dialect takes, and the constraints that had to go."""

    def spelt(pattern: str) -> str | None:
        return portable(pattern, dialect.pattern_extras)

    def loses_a_pattern(below: Any) -> bool:
        return not all(spelt(pattern) is not None for pattern in _patterns_in(schema, below))

    kept, gone = dict(node), list[str]()
    if "pattern" in node:
        kept["pattern"] = spelt(node["pattern"])
        gone += ["pattern"] if kept["pattern"] is None else []
    if keyed := node.get("patternProperties"):
        kept["patternProperties"] = {spelt(pattern): sub for pattern, sub in keyed.items()}
        if None in kept["patternProperties"] or len(kept["patternProperties"]) < len(keyed):
            gone += _GROUPS[0]
    # In these places, a subschema that accepts more makes the whole accept less.
    for first, *others in (("not",), ("oneOf",), ("if", "then", "else"), _GROUPS[2]):
        if first in node and dialect.complete and loses_a_pattern({first: node[first]}):
            gone += [first, *others]
    for keyword in node.keys() & {"unevaluatedProperties", "unevaluatedItems"}:
        gone += [keyword] if loses_a_pattern(node) else []
    kept = {keyword: value for keyword, value in kept.items() if keyword not in gone}
    lost = [{keyword: node[keyword]} for keyword in node if keyword in gone]
    if "oneOf" in gone:
        kept["allOf"] = [*node.get("allOf", ()), {"anyOf": node["oneOf"]}]
        lost[lost.index({"oneOf": node["oneOf"]})] = {"oneOf": None}
    return kept, lost


def _patterns_in(schema: Schema, root: Node) -> Iterator[str]:
    """Every pattern in a schema, and in those that it refers to."""
    queue, followed = [root], set[str]()
    for _, node in (found for start in queue for found in descendants(start)):
        yield from node.get("patternProperties", ())
        if "pattern" in node:
            yield node["pattern"]
        if "$ref" in node and node["$ref"] not in followed:
            followed.add(node["$ref"])
            queue.append(schema.target(node))


def for_kind(node: Part, kind: str) -> Part:
    """`node` for values of one type: keywords about other types say nothing there."""
    own = "number" if kind == "integer" else kind
    foreign = {k for other, keywords in _BY_KIND.items() if other != own for k in keywords}
    return {k: v for k, v in node.items() if k not in foreign} | {"type": kind}


def type_keyword(kinds: Iterable[str]) -> str | list[str]:
    kinds = set(kinds)
    names = sorted(
        kinds - {"integer"} if "number" in kinds else kinds, key=lambda k: (k == "null", k)
    )
    return names[0] if len(names) == 1 else names
