"""Faults in contract files: the developer's errors, each with its file, place and cause."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._base.text.jsontext import JsonPath, locate, pointer
from ..._base.text.strings import printable

if TYPE_CHECKING:
    from ..._base.text.yamltext import Position


class Origin(NamedTuple):
    """Where something was written: a file, relative to the schemas folder, and a path in it."""

    file: str
    path: JsonPath


@dataclass(frozen=True)
class Fault:
    file: str
    cause: str
    path: str = ""
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return printable(": ".join(part for part in (place, self.path, self.cause) if part))


class ContractError(ValueError):
    """Contracts, or the functions bound to them, are faulty. `faults` lists every fault found."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = tuple(dict.fromkeys(faults))
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


@dataclass(frozen=True, eq=False)
class Document:
    """One parsed file. `shown` is its name as the developer should read it."""

    file: str
    shown: str
    text: str
    value: Any
    # YAML's positions come from its parser. Those of JSON are found in the text when needed.
    position: "Position | None" = None

    def locate(self, path: JsonPath) -> tuple[int, int]:
        """The line and column of `path`, or of its nearest existing ancestor."""
        return self.position.locate(path) if self.position else locate(self.text, path)

    def fault(self, path: JsonPath, cause: str) -> Fault:
        return Fault(self.shown, cause, pointer(path), *self.locate(path))
