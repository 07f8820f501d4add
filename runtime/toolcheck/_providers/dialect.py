"""The terms in which a provider's rules for tool definitions are stated."""

import re
from dataclasses import dataclass
from typing import Literal

from .._contracts.schema.walk import CONSTRAINTS
from .patterns import PatternExtra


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
    empty_enum_values: bool = True
    type_lists: bool = True
    empty_objects: bool = True
    min_items_up_to: int | None = None
    pattern_extras: frozenset[PatternExtra] = frozenset()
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


STRUCTURE = frozenset(
    {"type", "description", "properties", "required", "additionalProperties", "items", "enum"}
    | {"anyOf", "$ref"}
)
ADDRESS_FORMATS = frozenset({"email", "hostname", "ipv4", "ipv6", "uuid"})
TIME_FORMATS = frozenset({"date-time", "time", "date", "duration"})
# Only listed keywords go out, so no `x-` keyword of ours can reach a model.
LOOSE = Dialect(
    CONSTRAINTS | {"description", "title", "default", "examples"},
    complete=True,
    pattern_extras=frozenset({"look-ahead", "word boundary", "long repeat"}),
)
