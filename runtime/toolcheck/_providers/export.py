"""Contracts as a provider's tool list."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .._base.text.jsontext import copy_json
from .._contracts.contract import Contract
from .._contracts.schema.explain import dotted
from .._contracts.schema.nulls import without_refused_nulls
from .._contracts.schema.places import Place
from .._contracts.schema.schema import Schema
from .._contracts.schema.walk import descendants
from .dialect import Budget, SchemaLimits
from .names import property_names, safe_names, with_own_names
from .target import Exported, Target
from .walker import Inexpressible, Walker


@dataclass(frozen=True, slots=True)
class Note:
    """Something that an export changed. `rule` is the keyword that moved into the description,
    `optional`, `renamed`, `not-strict` or `too-many-tools`."""

    tool: str
    path: str
    rule: str
    message: str

    @property
    def is_warning(self) -> bool:
        return self.rule in ("not-strict", "too-many-tools")

    def __str__(self) -> str:
        return ": ".join(part for part in (self.tool, self.path, self.message) if part)


@dataclass(frozen=True, slots=True)
class Export:
    """`definitions` is the value of the request's `tools`. `strict` names the strict tools.

    `functions` has the same tools without the provider's wrapping, for a framework that adds its
    own: each is a dict of `name`, `description`, `parameters` and `strict`. `names` leads from
    each tool's name in the export to its contract's.
    """

    definitions: list[dict[str, Any]]
    notes: tuple[Note, ...]
    strict: frozenset[str]
    functions: list[dict[str, Any]] = field(default_factory=list, repr=False)
    names: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class _Converted:
    parameters: dict[str, Any] | None  # None: strict mode cannot express it
    notes: tuple[Note, ...]


class Exporter:
    """Exports a fixed set of contracts to one target, and remembers the names that it mapped."""

    def __init__(self, contracts: Iterable[Contract], target: Target) -> None:
        self.target = target
        self._contracts = {contract.name: contract for contract in contracts}
        self.tool_names = safe_names(self._contracts, target.tool_names)
        self.original_tool_names = {safe: name for name, safe in self.tool_names.items()}
        self.ever_strict: set[str] = set()
        self._renamed: dict[str, dict[str, str]] = {}
        self._converted: dict[tuple[str, bool], _Converted] = {}

    def renamed_properties(self, tool: str) -> dict[str, str]:
        if tool not in self._renamed:
            names = property_names(self._contracts[tool].model_parameters)
            self._renamed[tool] = safe_names(names, self.target.property_names)
        return self._renamed[tool]

    def can_be_strict(self, tool: str) -> bool:
        return self._convert(tool, strict=True).parameters is not None

    def restorer(self, tool: str, strict: bool | None) -> Callable[[Schema, Any], Any] | None:
        """What turns arguments that were written against the export into the contract's own, or
        None if they are the same. `strict` is None to go by what was exported here."""
        dialect = self.target.strict
        if strict is None:
            strict = tool in self.ever_strict
        sends_nulls = bool(strict and dialect and dialect.all_required and self.can_be_strict(tool))
        originals = {safe: key for key, safe in self.renamed_properties(tool).items()}
        if not (originals or sends_nulls):
            return None

        def restore(schema: Schema, value: Any) -> Any:
            if originals:
                value = with_own_names(Place.root(schema, wide=True), value, originals)
            return without_refused_nulls(schema, value) if sends_nulls else value

        return restore

    def export(self, names: Iterable[str] | None = None, *, strict: bool = False) -> Export:
        names = list(self._contracts if names is None else names)
        strict_names, notes = self._choose_strict(names) if strict else (frozenset[str](), [])
        self.ever_strict |= strict_names
        tools = []
        for name in names:
            converted = self._convert(name, name in strict_names)
            notes += converted.notes
            parameters = copy_json(converted.parameters)
            tools.append(self._exported(name, parameters, name in strict_names))
        if self.target.max_tools and len(names) > self.target.max_tools:
            message = f"{self.target.name} takes at most {self.target.max_tools} tools a request"
            notes.append(Note("", "", "too-many-tools", message))
        definitions = self.target.tool_list([*map(self.target.definition, tools)]) if tools else []
        functions = [{**t.head, "parameters": t.parameters, "strict": t.strict} for t in tools]
        own_names = {tool.head["name"]: tool.contract.name for tool in tools}
        return Export(definitions, tuple(notes), strict_names, functions, own_names)

    def _choose_strict(self, names: list[str]) -> tuple[frozenset[str], list[Note]]:
        """The tools that strict mode can take, first come first served within its budget."""
        target, chosen, notes = self.target, list[str](), list[Note]()
        left = target.budget
        for name in names if target.strict else ():
            converted = self._convert(name, strict=True)
            if converted.parameters is None:
                notes += converted.notes
            elif left and not (rest := _spend(left, converted.parameters)):
                notes.append(_not_strict(name, "", "is past the strict limits of one request"))
            else:
                chosen.append(name)
                left = left and rest
        if notes and target.all_or_none_strict:
            cause = f"shares a request with a tool that is not strict, which {target.name} refuses"
            return frozenset(), notes + [_not_strict(name, "", cause) for name in chosen]
        return frozenset(chosen), notes

    def _convert(self, name: str, strict: bool) -> _Converted:
        if (name, strict) not in self._converted:
            self._converted[name, strict] = self._walk(name, strict)
        return self._converted[name, strict]

    def _walk(self, name: str, strict: bool) -> _Converted:
        target, renamed = self.target, self.renamed_properties(name)
        dialect = (strict and target.strict) or target.loose
        walker = Walker(Schema(self._contracts[name].model_parameters), dialect, renamed)
        try:
            parameters = walker.arguments()
        except Inexpressible as error:
            return _Converted(None, (_not_strict(name, dotted(error.path), error.cause),))
        if strict and target.schema_limits:
            for excess in _excesses(parameters, target.schema_limits):
                return _Converted(None, (_not_strict(name, "", f"has too many {excess}"),))
        notes = [
            Note(
                name,
                dotted(path),
                keyword,
                sentence if keyword == "optional" else f"only described: {sentence}",
            )
            for path, keyword, sentence in dict.fromkeys(walker.dropped)
        ]
        notes += [Note(name, key, "renamed", f"sent as {safe}") for key, safe in renamed.items()]
        if name in self.tool_names:
            notes.append(Note(name, "", "renamed", f"sent as {self.tool_names[name]}"))
        return _Converted(parameters, tuple(notes))

    def _exported(self, tool: str, parameters: dict[str, Any], strict: bool) -> Exported:
        contract = self._contracts[tool]
        description = contract.description.strip() or contract.name
        # Some targets take no description on the root, and all models read the tool's.
        if more := parameters.pop("description", "").removeprefix(contract.description).strip():
            description += f"\nArguments: {more}"
        head = {"name": self.tool_names.get(tool, tool), "description": description}
        return Exported(head, parameters, strict, contract)


def _not_strict(tool: str, path: str, cause: str) -> Note:
    return Note(tool, path, "not-strict", f"{cause}, so the tool is not strict")


def _spend(left: Budget, parameters: dict[str, Any]) -> Budget | None:
    nodes = [node for _, node in descendants(parameters)]
    optional = sum(len(n.get("properties", {}).keys() - set(n.get("required", ()))) for n in nodes)
    unions = sum("anyOf" in node or isinstance(node.get("type"), list) for node in nodes)
    rest = Budget(left.tools - 1, left.optional - optional, left.unions - unions)
    return rest if min(rest.tools, rest.optional, rest.unions) >= 0 else None


def _excesses(parameters: dict[str, Any], limits: SchemaLimits) -> Iterator[str]:
    found = list(descendants(parameters))
    keys = [key for _, node in found for key in node.get("properties", ())]
    enums = [[str(member) for member in node["enum"]] for _, node in found if "enum" in node]
    texts = [*keys, *parameters.get("$defs", ()), *(member for enum in enums for member in enum)]
    depths = (1 + sum(step in ("properties", "items") for step in path) for path, _ in found)
    long_enums = (enum for enum in enums if len(enum) > limits.long_enum_values)
    if len(keys) > limits.properties:
        yield "properties"
    if max(depths) > limits.depth:
        yield "levels"
    if sum(map(len, enums)) > limits.enum_values:
        yield "enum values"
    if sum(map(len, texts)) > limits.characters or any(
        sum(map(len, enum)) > limits.long_enum_characters for enum in long_enums
    ):
        yield "characters in its names and values"
