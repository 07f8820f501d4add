"""A contract: everything that is known about one tool, linked and checked."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, TypeAlias

from .._schema.walk import Node
from .._text.jsontext import JsonPath, locate
from .faults import Document, Origin

Risk: TypeAlias = Literal["read", "write", "high"]

SCHEMA_KEYS = ("parameters", "returns", "confirm_if", "review_if")


@dataclass(frozen=True)
class Example:
    """A call and the code that it must get. `context` and `permissions` replace the caller's."""

    arguments: Any
    code: str = "OK"
    description: str = ""
    context: Mapping[str, Any] | None = None
    permissions: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """Where a contract and each of its parts were written."""

    document: Document
    keys: Mapping[str, JsonPath]  # the contract keys that the file states, and their paths
    origins: Mapping[int, Origin]  # by the id() of each schema object in the contract
    shared: Mapping[str, Document]
    lint_ignore: Mapping[str, str]

    def origin(self, node: Node) -> Origin:
        return self.origins.get(id(node), Origin(self.document.file, ()))

    def position(self, origin: Origin) -> tuple[str, int]:
        """The file, as the developer should read it, and the line."""
        document = self.shared.get(origin.file, self.document)
        return document.shown, locate(document.text, origin.path)[0]


@dataclass(frozen=True)
class Contract:
    """One tool's contract. Its schemas are self-contained draft 2020-12.

    Contracts come from `load_contracts`, `read_contract` or a generated module.
    """

    name: str
    parameters: dict[str, Any]
    description: str = ""
    risk: Risk = "high"
    confirm_if: Node | None = None
    review_if: Node | None = None
    context: tuple[str, ...] = ()
    permissions: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    errors: Mapping[str, str] = field(default_factory=dict)
    returns: Node | None = None
    timeout_seconds: float | None = None
    examples: tuple[Example, ...] = field(default=(), compare=False)
    _source: Source | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The keys that govern a call, as the JSON of a contract file."""
        stated = {f.name: getattr(self, f.name) for f in fields(self) if f.compare}
        order = [key for key in stated if key not in SCHEMA_KEYS] + list(SCHEMA_KEYS)
        return {
            key: list(stated[key]) if isinstance(stated[key], tuple) else stated[key]
            for key in order
            if (key in SCHEMA_KEYS and stated[key] is not None)
            or (key not in SCHEMA_KEYS and stated[key])
        }

    @cached_property
    def digest(self) -> str:
        """Changes whenever `to_dict` does, whatever the order of its keys."""
        return hashlib.sha256(json.dumps(self.to_dict(), sort_keys=True).encode()).hexdigest()


def contract_from(stated: Mapping[str, Any], source: Source | None = None) -> Contract:
    """A contract from keys that are already checked and linked."""
    values = {f.name: stated[f.name] for f in fields(Contract) if f.compare and f.name in stated}
    for key in values.keys() & {"context", "permissions", "rules"}:
        values[key] = tuple(values[key])
    examples = tuple(
        Example(**{**e, "permissions": tuple(e["permissions"]) if "permissions" in e else None})
        for e in stated.get("examples", ())
    )
    return Contract(**values, examples=examples, _source=source)
