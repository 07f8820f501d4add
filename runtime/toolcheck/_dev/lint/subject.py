"""What a rule reads, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ..._base.text.jsontext import follow, pointer
from ..._contracts.contract import SCHEMA_KEYS, Contract, Source
from ..._contracts.loading.faults import Document, Origin
from ..._contracts.rules.judge import Rules
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import descendants
from .values import Part, Spot, Value, values_of

# What linking has respelt for 2020-12, a finding must point to as the file has it.
_OLDER_SPELLINGS: dict[str | int, str] = {
    "prefixItems": "items",
    "dependentRequired": "dependencies",
    "dependentSchemas": "dependencies",
}


class Problem(NamedTuple):
    """`at` is a spot in a schema, or a place in a file. `about` is the value concerned, if any."""

    at: Spot | Origin
    message: str
    fix: str
    about: Value | None = None


class Conventions(NamedTuple):
    """What a tool is held to by the project around it."""

    max_parameters: int
    spellings: Mapping[str, tuple[str, str]]  # a rarer spelling: the usual one, and a tool with it
    contracts: Mapping[str, Contract]
    rules: Mapping[str, Rules]


@dataclass(frozen=True, eq=False)
class Subject:
    """One contract, with the views of it that rules share."""

    contract: Contract
    source: Source

    @cached_property
    def schemas(self) -> dict[str, Schema]:
        stated = {key: getattr(self.contract, key) for key in SCHEMA_KEYS}
        return {key: Schema(root) for key, root in stated.items() if isinstance(root, dict)}

    @cached_property
    def all_values(self) -> list[Value]:
        return values_of(self.schemas["parameters"], self.contract.parameters)

    @cached_property
    def values(self) -> list[Value]:
        """The values that a model gives: all but those that `fill` supplies."""
        return [value for value in self.all_values if not self._is_filled(value)]

    def _is_filled(self, value: Value) -> bool:
        while value.parent and value.parent.parent:
            value = value.parent
        return value.name in self.contract.fill

    @cached_property
    def parameters(self) -> list[tuple[str, Value]]:
        """The named values, at any depth."""
        return [(value.name, value) for value in self.values if value.name is not None]

    @cached_property
    def parts(self) -> list[tuple[Schema, Part]]:
        """Every schema object of the contract, with the schema that it belongs to."""
        return [(s, part) for s in self.schemas.values() for _, part in descendants(s.root)]

    def key(self, key: str, *steps: str | int) -> Origin:
        """Where the file states a contract key; the top of the file if it does not."""
        return Origin(self.source.document.file, (*self.source.keys.get(key, ()), *steps))

    def origin(self, at: Spot | Origin) -> Origin:
        if isinstance(at, Origin):
            return at
        file, path = self.source.origin(at.node)
        older = _OLDER_SPELLINGS.get(at.steps[0]) if at.steps else None
        if older and at.steps[0] not in self.as_written(at.node):
            return Origin(file, (*path, older, *at.steps[1:]))
        return Origin(file, path + at.steps)

    def document(self, origin: Origin) -> Document | None:
        """None for a meta-schema that a reference reached, which is not the developer's to fix."""
        own = self.source.document
        return own if origin.file == own.file else self.source.shared.get(origin.file)

    def as_written(self, part: Part) -> Any:
        """A schema object before linking respelt it."""
        origin = self.source.origin(part)
        document = self.document(origin)
        return follow(document.value, pointer(origin.path)) if document else part


Problems: TypeAlias = Iterator[Problem]
Check: TypeAlias = Callable[[Subject, Conventions], Problems]


def about(value: Value, message: str, fix: str, at: Spot | None = None) -> Problem:
    """A problem whose message goes on from the value's name."""
    return Problem(at or value.spot, f"{value.shown} {message}", fix, value)
