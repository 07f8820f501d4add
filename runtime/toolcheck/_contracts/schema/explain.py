"""Why a schema refuses a value, in words from which a model can correct its call.

The engine's own error reports repeat the value and can take exponential time, so this walks only
the parts that fail, follows one branch of a union, and stops when it has enough.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._base.text.jsontext import JsonPath, kind_of
from ..._base.text.messages import say
from ..._base.text.strings import as_json, nearest, printable, shorten
from ..._base.values.results import Violation
from .describe import describe, list_values, requirement, type_message
from .patterns import budgeted
from .places import Place
from .schema import Schema, choices, member_schemas
from .walk import ASSERTIONS, CONSTRAINTS, IN_PLACE, Node, declared_properties

MAX_VIOLATIONS = 20

_PLAIN_KEY = re.compile(r"[\w$@-]+")
_PARTS = IN_PLACE | {"$ref", "unevaluatedProperties", "unevaluatedItems"}
_CONTAINS = ("contains", "minContains", "maxContains")


class _Found(NamedTuple):
    path: JsonPath
    rule: str
    message: str
    final: bool = False  # the contract's own message, or one that already names its branch


class _Plan(NamedTuple):
    """What is asked of one schema object again and again, worked out once."""

    assertions: list[tuple[Callable[[Any], bool], str, str]]  # validator, keyword, message
    members: list[tuple[str, Node, Callable[[Any], bool]]]  # of the declared keys
    has_parts: bool  # further subschemas apply to the same value


def dotted(path: JsonPath) -> str:
    """A path as `lines[0].sku`."""
    text = ""
    for step in path:
        if isinstance(step, str) and _PLAIN_KEY.fullmatch(step):
            text += "." + shorten(step, 64)
        else:
            text += f"[{step if isinstance(step, int) else as_json(shorten(step, 64))}]"
    return text.removeprefix(".")


class Explainer:
    def __init__(
        self, schema: Schema, language: str, show: Callable[[JsonPath], str] = dotted
    ) -> None:
        self._schema, self._language, self._show = schema, language, show
        self._accepts = schema.accepts
        self._places = Place.root(schema, wide=False)
        self._plans: dict[int, _Plan] = {}

    @budgeted
    def violations(self, value: Any) -> tuple[Violation, ...]:
        """The first violations, in the order of the schema. `value` must be invalid."""
        distinct: dict[tuple[JsonPath, str], Violation] = {}
        # Overlapping subschemas can repeat one violation very many times.
        found = itertools.islice(self._why(self._schema.root, value, ()), 5 * MAX_VIOLATIONS)
        for path, rule, message, _ in found:
            distinct.setdefault((path, message), Violation(self._show(path), rule, message))
            if len(distinct) == MAX_VIOLATIONS:
                break
        return tuple(distinct.values())

    def _say(self, key: str, **fields: Any) -> str:
        return say(key, self._language, **fields)

    def _why(self, node: Node, value: Any, path: JsonPath) -> Iterator[_Found]:
        """Why `node` refuses `value`, which it must."""
        if isinstance(node, bool):
            return iter([_Found(path, "false", self._say("false"))])
        found = self._keywords(node, value, path)
        return self._reworded(found, node["x-message"], path) if "x-message" in node else found

    def _reworded(self, all_found: Iterator[_Found], own: str, path: JsonPath) -> Iterator[_Found]:
        """A message speaks for its own value, and for members that have none of their own."""
        for found in all_found:
            if found.path == path:
                yield _Found(path, found.rule, own, True)
            elif found.final:
                yield found
            else:
                both = self._say("and", first=found.message, second=own)
                yield _Found(found.path, found.rule, both, True)

    def _keywords(self, node: dict[str, Any], value: Any, path: JsonPath) -> Iterator[_Found]:
        plan = self._plans.get(id(node)) or self._plan(node)
        for accepts, keyword, message in plan.assertions:
            if not accepts(value):
                yield _Found(path, keyword, message)
                if keyword in ("type", "const", "enum"):
                    return
        if type(value) is dict:
            yield from self._object(node, plan, value, path)
        elif type(value) is list:
            yield from self._array(node, value, path)
        if plan.has_parts:
            yield from self._parts(node, value, path)

    def _plan(self, node: dict[str, Any]) -> _Plan:
        validator = self._schema.validator
        messages = {k: requirement(k, node, self._language) for k in ASSERTIONS if k in node}
        if "type" in node and (listed := messages.get("const") or messages.get("enum")):
            messages["type"] = self._say("and", first=messages["type"], second=listed)
        members = [(k, sub) for k in node.get("properties", ()) for sub in member_schemas(node, k)]
        self._plans[id(node)] = _Plan(
            [(validator(node, (keyword,)), keyword, text) for keyword, text in messages.items()],
            [(key, sub, validator(sub)) for key, sub in members],
            not _PARTS.isdisjoint(node),
        )
        return self._plans[id(node)]

    def _parts(self, node: dict[str, Any], value: Any, path: JsonPath) -> Iterator[_Found]:
        for part in self._schema.parts_for(node, value):
            if not self._accepts(part, value):
                yield from self._why(part, value, path)
        for keyword in ("anyOf", "oneOf"):
            if keyword in node and not self._accepts(node, value, (keyword,)):
                yield from self._union(keyword, node[keyword], value, path)
        if "not" in node and self._accepts(node["not"], value):
            yield _Found(path, "not", requirement("not", node, self._language))
        if "unevaluatedProperties" in node or "unevaluatedItems" in node:
            yield from self._unevaluated(node, value, path)

    def _object(
        self, node: dict[str, Any], plan: _Plan, value: Any, path: JsonPath
    ) -> Iterator[_Found]:
        declared = node.get("properties", {})
        for key in node.get("required", ()):
            if key not in value:
                yield self._missing(declared.get(key, True), (*path, key))
        for key, child, accepts in plan.members:
            if key in value and not accepts(value[key]):
                yield from self._why(child, value[key], (*path, key))
        for key in sorted(value.keys() - declared):
            for child in member_schemas(node, key):
                if child is False:
                    yield self._unknown("additionalProperties", (*path, key), declared, value)
                elif not self._accepts(child, value[key]):
                    yield from self._why(child, value[key], (*path, key))
        if "dependentRequired" in node or "propertyNames" in node:
            yield from self._keys(node, value, path)

    def _keys(self, node: dict[str, Any], value: Any, path: JsonPath) -> Iterator[_Found]:
        for given, needed in node.get("dependentRequired", {}).items():
            for key in needed if given in value else ():
                if key not in value:
                    message = self._say("dependentRequired", other=printable(given))
                    yield _Found((*path, key), "dependentRequired", message)
        for key in sorted(value) if "propertyNames" in node else ():
            if not self._accepts(node["propertyNames"], key):
                why = next(self._why(node["propertyNames"], key, ()))
                message = self._say("propertyNames", message=why.message)
                yield _Found((*path, key), "propertyNames", why.message if why.final else message)

    def _missing(self, node: Node, path: JsonPath) -> _Found:
        message = self._say("required")
        parts = self._schema.conjuncts(node)
        own = next((part["x-message"] for part in parts if "x-message" in part), None)
        if own:
            return _Found(path, "required", self._say("and", first=message, second=own), True)
        for keyword in ("const", "enum", "type"):
            for part in parts:
                if keyword in part:
                    wanted = requirement(keyword, part, self._language)
                    return _Found(path, "required", self._say("required.typed", message=wanted))
        return _Found(path, "required", message)

    def _unknown(self, rule: str, path: JsonPath, declared: Any, value: Any) -> _Found:
        meant = nearest(str(path[-1]), (key for key in declared if key not in value), cutoff=0.7)
        if meant:
            hint = self._say("did_you_mean", name=printable(meant))
        elif declared:
            hint = self._say("known_keys", names=list_values(list(declared)))
        else:
            hint = self._say("remove_it")
        return _Found(path, rule, self._say("and", first=self._say("unknown_key"), second=hint))

    def _array(self, node: dict[str, Any], value: Any, path: JsonPath) -> Iterator[_Found]:
        if "contains" in node and not self._accepts(node, value, _CONTAINS):
            yield _Found(path, "contains", requirement("contains", node, self._language))
        for index, member in enumerate(value):
            for child in member_schemas(node, index):
                if not self._accepts(child, member):
                    yield from self._why(child, member, (*path, index))

    def _unevaluated(self, node: dict[str, Any], value: Any, path: JsonPath) -> Iterator[_Found]:
        rule = "unevaluatedProperties" if type(value) is dict else "unevaluatedItems"
        if type(value) not in (dict, list) or rule not in node:
            return
        # While anything else fails, what counts as evaluated is not settled.
        others = tuple(key for key in node if key != rule)
        if others and not self._accepts(node, value, others):
            return
        place = self._places.of([node]).taken_by(value)
        left_over = [
            step
            for step in (sorted(value) if type(value) is dict else range(len(value)))
            if not any(member_schemas(part, step) for part in place.nodes)
            and not self._accepts(node[rule], value[step])
        ]
        if not left_over and not self._accepts(node, value):
            yield _Found(path, rule, self._say("schema", expected=describe(node)))
        for step in left_over:
            if node[rule] is False and isinstance(step, str):
                yield self._unknown(rule, (*path, step), place.declared, value)
            else:
                yield from self._why(node[rule], value[step], (*path, step))

    def _union(
        self, keyword: str, branches: list[Node], value: Any, path: JsonPath
    ) -> Iterator[_Found]:
        schema, language = self._schema, self._language
        objects = [branch for branch in branches if isinstance(branch, dict)]
        if objects and all(CONSTRAINTS.intersection(b) == {"required"} for b in objects):
            names = ", ".join(" + ".join(map(printable, b["required"])) for b in objects)
            yield _Found(path, keyword, self._say(f"{keyword}.keys", names=names))
        elif keyword == "oneOf" and any(self._accepts(branch, value) for branch in branches):
            yield _Found(path, keyword, self._say("oneOf.many", expected=describe(branches)))
        elif members := self._choices(branches):
            yield _Found(path, keyword, self._say("enum", expected=list_values(members)))
        elif not (fitting := [b for b in branches if kind_of(value) in schema.kinds(b)]):
            kinds = frozenset().union(*map(schema.kinds, branches))
            yield _Found(path, keyword, type_message(kinds, language))
        elif len(fitting) == 1:
            yield from self._why(fitting[0], value, path)
        elif tag := self._unknown_tag(fitting, value):
            yield _Found((*path, tag[0]), keyword, self._say("enum", expected=list_values(tag[1])))
        else:
            best = min(fitting, key=lambda branch: self._distance(branch, value))
            name = self._branch_name(best) or f"{branches.index(best) + 1}/{len(branches)}"
            for found in self._why(best, value, path):
                message = self._say("nearest", message=found.message, name=name)
                yield found if found.final else _Found(found.path, found.rule, message, True)

    def _choices(self, branches: list[Node]) -> list[Any]:
        """Every value that the branches allow, if each of them lists its values."""
        members: list[Any] = []
        for branch in branches:
            listed = [choices(part) for part in self._schema.conjuncts(branch)]
            found = (
                [None] if self._schema.kinds(branch) == {"null"} else next(filter(None, listed), 0)
            )
            if not isinstance(found, list):
                return []
            members += [member for member in found if member not in members]
        return members

    def _properties(self, branch: Node) -> dict[str, Node]:
        declared = declared_properties(reversed(self._schema.conjuncts(branch)))
        return {key: members[-1] for key, members in declared.items()}

    def _unknown_tag(self, branches: list[Node], value: Any) -> tuple[str, list[Any]] | None:
        """A key that tells the branches apart, with its choices, if `value` picks none of them."""
        declared = [self._properties(branch) for branch in branches]
        for key in declared[0] if type(value) is dict else ():
            tags = [properties.get(key, True) for properties in declared]
            if key in value and any(self._accepts(tag, value[key]) for tag in tags):
                continue
            needed = all(
                any(key in part.get("required", ()) for part in self._schema.conjuncts(branch))
                for branch in branches
            )
            if (key in value or needed) and (members := self._choices(tags)):
                return key, members
        return None

    def _distance(self, branch: Node, value: Any) -> tuple[int, int]:
        """How far `value` is from a branch, looking one level deep: wrong tags, then the rest."""
        parts = self._schema.conjuncts(branch)
        if type(value) is not dict:
            return 0, sum(
                not self._accepts(part, value, (keyword,))
                for part in parts
                for keyword in CONSTRAINTS.intersection(part)
            )
        declared = self._properties(branch)
        wrong = [s for k, s in declared.items() if k in value and not self._accepts(s, value[k])]
        missing = {key for part in parts for key in part.get("required", ())} - value.keys()
        wrong_tags = sum(len(self._choices([sub])) == 1 for sub in wrong)
        return wrong_tags, len(wrong) + len(missing) + 2 * len(value.keys() - declared.keys())

    def _branch_name(self, branch: Node) -> str | None:
        for key, sub in self._properties(branch).items():
            if len(members := self._choices([sub])) == 1:
                return f"{printable(key)}={list_values(members)}"
        for part in self._schema.conjuncts(branch):
            if name := part.get("title") or part.get("$ref", "").removeprefix("#/$defs/"):
                return printable(name)
        return None
