"""The durable record of a call that waits for a person or changes something."""

import hashlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple


class State:
    NEW: Final = "new"  # not in the store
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
    """A row of `toolcheck_calls`. `_guard/records/states.py` holds every way to change one."""

    id: str
    state: str
    tenant_id: str
    user_id: str
    tool: str
    trace_id: str
    #: Of the host's idempotency key. It is unique, and None once the key is free again.
    key_digest: str | None
    #: Of the caller, the tool and the arguments with their defaults.
    call_digest: str
    contract_digest: str
    #: What the handler gets as `ctx.idempotency_key`.
    handler_key: str
    needs_review: bool
    created_at: float
    #: While the call waits, its deadline. While it runs, the end of its lease. Then, when it ended.
    due_at: float
    #: The arguments, preview and reasons as logs may show them.
    shown: dict[str, Any]
    #: The same unmasked, and the caller's context, for as long as the call waits for a person.
    card: dict[str, Any] | None = None
    decisions: Sequence[dict[str, Any]] = ()
    #: The process that ran the handler.
    runner: str | None = None
    #: The result's code, and its message and errors as logs may show them.
    result: dict[str, Any] | None = None
    replaced_by: str | None = None
    #: New with each change. Rows of store format 1 have the defaults from here on.
    version: str = ""
    #: Like `call_digest`, of the arguments before their defaults.
    sent_digest: str | None = None
    #: Unique until the call ends, so that of identical calls that race only one gets a record.
    slot: str | None = None
    #: Names one run of the handler, and what that run took from budgets.
    claim: str | None = None
    #: The end of the lease of a handler that has not returned yet, whatever the state.
    alive_until: float | None = None
    #: `context`: a digest of each context value that identifies the call. `metadata`: the host's.
    #: `hidden`: fingerprints of the masked values. `started_at`. `cause`: why the outcome is
    #: unknown. `late`: a result that contradicted a settlement. `charged`: after a repeat, the
    #: claim of the first run.
    details: Mapping[str, Any] = {}
    #: The unmasked result, as JSON text. Lists do not load it, and have the empty text instead.
    kept: str | None = None
    #: When `kept` and the fingerprints are to be erased.
    erase_at: float | None = None


def now() -> float:
    return time.time()


def new_id() -> str:
    return os.urandom(16).hex()


_canonical = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: Any) -> str:
    return hashlib.sha256(_canonical(parts).encode()).hexdigest()
