"""What an import has read: the contents of contract files, and what it could not carry."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class SourceError(Exception):
    """Nothing can be imported from a source. The message says why."""


class Unsupported(Exception):
    """One tool cannot be imported. The message says why, and the others go on."""


class Imported(NamedTuple):
    """The contents of one contract file, and each way in which it differs from its original."""

    contents: dict[str, Any]
    notes: tuple[str, ...] = ()
    # The definitions of the batch that this contract reaches.
    uses: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return str(self.contents["name"])


@dataclass
class Batch:
    """All that was read from one source."""

    tools: list[Imported] = field(default_factory=list)
    # Each tool that is left out, with the reason. These make the command exit with status 1.
    problems: list[str] = field(default_factory=list)
    # Remarks on the source as a whole.
    notes: list[str] = field(default_factory=list)
    # The `$defs` of the shared file, and that file's name.
    definitions: dict[str, Any] = field(default_factory=dict)
    shared_file: str = ""
