"""What lint and diff report: findings, each made by a rule."""

from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias

Severity: TypeAlias = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Rule:
    """A rule's stable id, the severity of its findings, and its purpose in one sentence."""

    id: str
    severity: Severity
    purpose: str


@dataclass(frozen=True)
class Finding:
    """One thing found. `path` is a JSON pointer into `file`; `witness` is a call's arguments."""

    tool: str
    rule: str
    severity: Severity
    file: str
    line: int | None
    path: str
    message: str
    fix: str
    witness: dict[str, Any] | None = None

    @property
    def fails(self) -> bool:
        """Whether a command that found this exits with status 1."""
        return self.severity != "info"

    def to_dict(self) -> dict[str, Any]:
        stated = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.witness is None:
            del stated["witness"]
        return stated
