"""The durable record of a call that waits for a person or changes something."""

import enum
import hashlib
import json
import secrets
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from .._values.results import Decision, Pending, Preview


class State(enum.StrEnum):
    CONFIRM = "confirm"  # waits for its caller
    REVIEW = "review"  # waits for a second person
    RUNNING = "running"
    UNKNOWN = "unknown"  # started, and nobody knows how it ended
    DONE = "done"
    NOT_DONE = "not_done"  # was unknown, and a person found that nothing happened
    REJECTED = "rejected"
    EXPIRED = "expired"
    REPLACED = "replaced"  # its preview or contract changed, and a new record took its place


WAITING = (State.CONFIRM, State.REVIEW)
FINAL = (State.DONE, State.NOT_DONE, State.REJECTED, State.EXPIRED, State.REPLACED)


@dataclass(frozen=True, slots=True)
class Record:
    id: str
    state: str
    tenant_id: str
    user_id: str
    tool: str
    trace_id: str
    key_digest: str | None  # of the idempotency key; unique, and None once the key is free
    call_digest: str  # of the caller, the tool and the arguments
    contract_digest: str
    handler_key: str
    needs_review: bool
    created_at: float
    due_at: float  # while waiting, the expiry; while running, the lease's end; then, when it ended
    shown: dict[str, Any]  # the masked arguments and preview
    # The true arguments, context and preview: all that is erased when the record is decided.
    secret: dict[str, Any] | None = None
    decisions: tuple[dict[str, Any], ...] | list[dict[str, Any]] = ()
    runner: str | None = None
    result: dict[str, Any] | None = None
    replaced_by: str | None = None

    def decided(self, action: str, by: str | None, reason: str | None, **changes: Any) -> "Record":
        decision = {"action": action, "by": by, "at": now(), "reason": reason}
        return replace(self, decisions=(*self.decisions, decision), **changes)

    def as_pending(self) -> Pending:
        true = self.secret or self.shown
        return Pending(
            id=self.id,
            tool=self.tool,
            stage=_STAGES[self.state],
            user_id=self.user_id,
            tenant_id=self.tenant_id or None,
            trace_id=self.trace_id,
            arguments=true["arguments"],
            preview=Preview(**true["preview"]),
            masked_arguments=self.shown["arguments"],
            masked_preview=Preview(**self.shown["preview"]),
            created_at=_moment(self.created_at),
            expires_at=_moment(self.due_at) if self.state in WAITING else None,
            decisions=tuple(Decision(**{**d, "at": _moment(d["at"])}) for d in self.decisions),
        )


_STAGES: dict[str, Any] = {
    State.CONFIRM: "confirm",
    State.REVIEW: "review",
    State.UNKNOWN: "settle",
}


def now() -> float:
    return time.time()


def new_id() -> str:
    return secrets.token_hex(16)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
