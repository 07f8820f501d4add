"""What each provider accepts, as data."""

import re
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from .._schema.walk import CONSTRAINTS

TargetName: TypeAlias = Literal[
    "openai", "openai-responses", "deepseek", "anthropic", "gemini", "bedrock", "mcp"
]


@dataclass(frozen=True)
class Dialect:
    """The part of JSON Schema that a target takes, in one mode."""

    keywords: frozenset[str]
    complete: bool = False  # every constraint may stand, below the root
    strict: bool = False  # every value has a type, and every object is closed
    formats: frozenset[str] | None = None  # None: any
    plain_root: bool = True  # no combinator at the root
    root_keywords: frozenset[str] | None = None
    all_required: bool = False  # so an optional member is sent as null
    recursion: Literal["keep", "cut", "refuse"] = "keep"
    enum_kinds: frozenset[str] = frozenset({"string", "integer", "number", "boolean", "null"})
    type_lists: bool = True
    empty_objects: bool = True
    min_items_up_to: int | None = None
    refused_in_patterns: re.Pattern[str] | None = None
    inline_up_to: int = 800  # characters of a definition; several servers never follow a $ref


@dataclass(frozen=True)
class SchemaLimits:
    """Of one strict schema."""

    properties: int = 5000
    depth: int = 10
    enum_values: int = 1000
    characters: int = 120_000
    long_enum_values: int = 250
    long_enum_characters: int = 15_000


@dataclass(frozen=True)
class Budget:
    """Of one request, summed over its strict tools."""

    tools: int
    optional: int
    unions: int


@dataclass(frozen=True)
class NameRule:
    characters: str
    length: int
    first: str = ""

    def allows(self, name: str) -> bool:
        pattern = f"[{self.first or self.characters}][{self.characters}]{{0,{self.length - 1}}}"
        return re.fullmatch(pattern, name) is not None


@dataclass(frozen=True)
class Target:
    name: TargetName
    tool_names: NameRule
    loose: Dialect
    strict: Dialect | None = None
    property_names: NameRule | None = None
    schema_limits: SchemaLimits | None = None
    budget: Budget | None = None
    all_or_none_strict: bool = False
    max_tools: int | None = None


_STRUCTURE = frozenset(
    {"type", "description", "properties", "required", "additionalProperties", "items", "enum"}
    | {"anyOf", "$ref"}
)
_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
_ADDRESSES = frozenset({"email", "hostname", "ipv4", "ipv6", "uuid"})
_TIMES = frozenset({"date-time", "time", "date", "duration"})
_BACKTRACKING = r"\(\?<?[=!]|\\[1-9k]"

_LOOSE = Dialect(CONSTRAINTS | {"description", "title", "default", "examples"}, complete=True)
_OPENAI_STRICT = Dialect(
    _STRUCTURE | _BOUNDS | {"pattern", "format", "minItems", "maxItems"},
    strict=True,
    formats=_ADDRESSES | _TIMES,
    all_required=True,
    refused_in_patterns=re.compile(_BACKTRACKING),
)
_DEEPSEEK_STRICT = replace(
    _OPENAI_STRICT,
    keywords=_STRUCTURE | _BOUNDS | {"pattern", "format"},
    formats=_ADDRESSES,
    empty_objects=False,
    # Its documents spell the container `$def`, so no reference is sent at all.
    recursion="refuse",
    inline_up_to=200_000,
)
_ANTHROPIC_STRICT = Dialect(
    _STRUCTURE | {"pattern", "format", "minItems", "default"},
    strict=True,
    formats=_ADDRESSES | _TIMES | {"uri"},
    recursion="refuse",
    min_items_up_to=1,
    refused_in_patterns=re.compile(_BACKTRACKING + r"|\\[bB]|\{\d*,?\d{3}"),
)
_BEDROCK_STRICT = replace(
    _ANTHROPIC_STRICT,
    keywords=_ANTHROPIC_STRICT.keywords - {"default"},
    formats=(_ADDRESSES | _TIMES | {"uri"}) - {"uuid"},
)
# Nova takes nothing else at the root; `$defs` stays only for what cannot be written out.
_BEDROCK_LOOSE = replace(
    _LOOSE, root_keywords=frozenset({"type", "properties", "required"}), inline_up_to=200_000
)
_GEMINI = Dialect(
    _STRUCTURE | {"format", "minimum", "maximum", "minItems", "maxItems"},
    recursion="cut",
    enum_kinds=frozenset({"string"}),
    type_lists=False,
)

_NAME_64 = NameRule("A-Za-z0-9_-", 64)
_NAME_128 = NameRule("A-Za-z0-9_-", 128)
_CLAUDE_PROPERTIES = NameRule("A-Za-z0-9_.-", 64)
_CLAUDE_BUDGET = Budget(tools=20, optional=24, unions=16)
_OPENAI = Target(
    "openai", _NAME_64, _LOOSE, _OPENAI_STRICT, schema_limits=SchemaLimits(), max_tools=128
)

TARGETS: dict[str, Target] = {
    target.name: target
    for target in (
        _OPENAI,
        replace(_OPENAI, name="openai-responses"),
        Target("deepseek", _NAME_64, _LOOSE, _DEEPSEEK_STRICT, all_or_none_strict=True),
        Target(
            "anthropic",
            _NAME_128,
            _LOOSE,
            _ANTHROPIC_STRICT,
            _CLAUDE_PROPERTIES,
            budget=_CLAUDE_BUDGET,
        ),
        Target(
            "gemini",
            NameRule("A-Za-z0-9_-", 64, first="A-Za-z_"),
            _GEMINI,
            property_names=NameRule("A-Za-z0-9_", 64, first="A-Za-z_"),
            max_tools=512,
        ),
        Target(
            "bedrock",
            _NAME_64,
            _BEDROCK_LOOSE,
            _BEDROCK_STRICT,
            _CLAUDE_PROPERTIES,
            budget=_CLAUDE_BUDGET,
        ),
        Target("mcp", NameRule("A-Za-z0-9_.-", 128), replace(_LOOSE, plain_root=False)),
    )
}


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise ValueError(f"unknown target {name!r}; the targets are {', '.join(TARGETS)}")
    return TARGETS[name]
