"""The durable record of a call that waits for a person or changes something."""

import hashlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple


class State:
    CONFIRM: Final = "confirm"  # waits for its caller
    REVIEW: Final = "review"  # waits for a second person
    RUNNING: Final = "running"
    UNKNOWN: Final = "unknown"  # started, and nobody knows how it ended
    DONE: Final = "done"
    NOT_DONE: Final = "not_done"  # was unknown, and a person found that nothing happened
    REJECTED: Final = "rejected"
    EXPIRED: Final = "expired"
    REPLACED: Final = "replaced"  # it was amended or has changed, and a new record took its place


WAITING = (State.CONFIRM, State.REVIEW)
FINAL = (State.DONE, State.NOT_DONE, State.REJECTED, State.EXPIRED, State.REPLACED)


class Record(NamedTuple):
    """A row of `toolcheck_calls`. Rows of format 1 have the defaults from `version` on."""

    id: str
    state: str
    tenant_id: str
    user_id: str
    tool: str
    trace_id: str
    key_digest: str | None  # of the idempotency key; unique, and None once the key is free
    call_digest: str  # of the caller, the tool and the arguments with their defaults
    contract_digest: str
    handler_key: str
    needs_review: bool
    created_at: float
    due_at: float  # while waiting, the expiry; while running, the lease's end; then, when it ended
    shown: dict[str, Any]  # the masked arguments, preview and reasons
    # The true arguments, context and preview: all that is erased when the record is decided.
    secret: dict[str, Any] | None = None
    decisions: Sequence[dict[str, Any]] = ()
    runner: str | None = None  # the process that ran it
    result: dict[str, Any] | None = None
    replaced_by: str | None = None
    version: str = ""  # new with each change, which names the version that it expects
    sent_digest: str | None = None  # like `call_digest`, of the arguments before defaults
    slot: str | None = None  # unique until the call ends, so that identical calls cannot race
    claim: str | None = None  # names one run of the handler, and what it took from budgets
    alive_until: float | None = None  # the lease of a handler that has not returned yet
    # `context` (a digest of each value that identifies the call), `metadata`, `started_at`,
    # `hidden` (fingerprints of the masked values), the `cause` of an unknown outcome, and after a
    # repeat the claim that was `charged`.
    details: Mapping[str, Any] = {}

    def changed(self, **changes: Any) -> "Record":
        return self._replace(version=new_id(), **changes)

    def decided(self, action: str, by: str | None, reason: str | None, **changes: Any) -> "Record":
        decision = {"action": action, "by": by, "at": now(), "reason": reason}
        return self.changed(decisions=(*self.decisions, decision), **changes)

    def ended(self, state: str, **changes: Any) -> "Record":
        return self.changed(state=state, secret=None, slot=None, due_at=now(), **changes)

    def unknown(self, cause: str, **changes: Any) -> "Record":
        details = {**self.details, "cause": cause}
        return self.changed(state=State.UNKNOWN, details=details, **changes)


def now() -> float:
    return time.time()


def new_id() -> str:
    return os.urandom(16).hex()


_canonical = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: Any) -> str:
    return hashlib.sha256(_canonical(parts).encode()).hexdigest()
