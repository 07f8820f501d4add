"""Every change of a record's state. Nothing here reads or writes the store.

A call that needs a person starts in CONFIRM, and may go on to REVIEW. Any other call starts in
RUNNING. From there it is DONE when its handler answers, with success or with a refusal, and UNKNOWN
when nobody knows whether the handler did its work. A person settles an UNKNOWN call as DONE or
NOT_DONE. A handler that answers after that can contradict them, and the call is UNKNOWN again.

Each function takes a record as it is stored, and returns the `Change` that an action makes. The
store makes that change only if the record's version is still the same. So of two actions that race,
one fails, and its caller starts again from the record as it then is. That is why a call runs at
most once.
"""

from collections.abc import Sequence
from enum import StrEnum, auto
from typing import Any, Literal, NamedTuple, TypeAlias

from ..._base.values.results import Cause
from ..._store import liveness, records
from ..._store.budgets import Charge
from ..._store.records import FINAL, WAITING, Record, State
from ..._store.store import Change

#: How long after a call has ended its caller can still be given the unmasked result.
KEEP_SECONDS = 24 * 3600

#: How much of its work a handler did.
Effect: TypeAlias = Literal["all", "part", "nothing", "unknown"]


class Action(StrEnum):
    ASK_CALLER = auto()
    ASK_REVIEWER = auto()
    START = auto()
    REJECT = auto()
    EXPIRE = auto()
    REPLACE = auto()
    FINISH = auto()
    LOSE_TRACK = auto()
    SETTLE_DONE = auto()
    SETTLE_NOT_DONE = auto()
    CONTRADICT = auto()
    # These undo START, for a handler that did not start, or that asked to be tried again.
    DISCARD = auto()
    BACK_TO_CALLER = auto()
    BACK_TO_REVIEWER = auto()


_WHILE_WAITING: dict[Action, str] = {
    Action.START: State.RUNNING,
    Action.REJECT: State.REJECTED,
    Action.EXPIRE: State.EXPIRED,
    Action.REPLACE: State.REPLACED,
    # A failover can lose the claim of a handler that then succeeds. It must not run again.
    Action.FINISH: State.DONE,
}
_ONCE_STARTED: dict[Action, str] = {
    Action.FINISH: State.DONE,
    Action.LOSE_TRACK: State.UNKNOWN,
    Action.DISCARD: State.NEW,
    Action.BACK_TO_CALLER: State.CONFIRM,
    Action.BACK_TO_REVIEWER: State.REVIEW,
}
TRANSITIONS: dict[str, dict[Action, str]] = {
    State.NEW: {
        Action.ASK_CALLER: State.CONFIRM,
        Action.ASK_REVIEWER: State.REVIEW,
        Action.START: State.RUNNING,
    },
    State.CONFIRM: {**_WHILE_WAITING, Action.ASK_REVIEWER: State.REVIEW},
    State.REVIEW: _WHILE_WAITING,
    State.RUNNING: _ONCE_STARTED,
    State.UNKNOWN: {
        **_ONCE_STARTED,
        Action.START: State.RUNNING,  # only a tool that is `idempotent`
        Action.SETTLE_DONE: State.DONE,
        Action.SETTLE_NOT_DONE: State.NOT_DONE,
    },
    State.DONE: {Action.CONTRADICT: State.UNKNOWN},
    State.NOT_DONE: {Action.CONTRADICT: State.UNKNOWN},
    State.REJECTED: {},
    State.EXPIRED: {},
    State.REPLACED: {},
}

_UNDO: dict[str, Action] = {
    State.NEW: Action.DISCARD,
    State.CONFIRM: Action.BACK_TO_CALLER,
    State.REVIEW: Action.BACK_TO_REVIEWER,
    State.UNKNOWN: Action.LOSE_TRACK,
}


class IllegalTransition(Exception):
    """An action was tried on a record whose state does not allow it. That is a bug of ours."""


class Outcome(NamedTuple):
    """How a handler ended. `result` and `kept` are as in a `Record`."""

    effect: Effect
    result: dict[str, Any]
    kept: str | None = None
    cause: Cause = "error"


def moved(record: Record, action: Action, **changes: Any) -> Record:
    """The record after an action. A call that has ended gives up its card and its slot."""
    state = TRANSITIONS[record.state].get(action)
    if state is None:
        raise IllegalTransition(f"cannot {action} a call in the state {record.state}")
    if state in FINAL:
        changes = {"card": None, "slot": None, "due_at": records.now(), **changes}
        has_secrets = changes.get("kept") or changes.get("details", record.details).get("hidden")
        changes["erase_at"] = changes["due_at"] + KEEP_SECONDS if has_secrets else None
    return _edited(record, state=state, **changes)


def ask(draft: Record, max_waiting: int) -> Change:
    """Store a new call, to wait for its caller."""
    return Change(draft, moved(draft, Action.ASK_CALLER), max_waiting=max_waiting)


def ask_reviewer(record: Record, confirmed: Record, due_at: float) -> Change:
    """`confirmed` is the record with its caller's decision added."""
    return Change(record, moved(confirmed, Action.ASK_REVIEWER, needs_review=True, due_at=due_at))


def reject(record: Record, rejected: Record, kept: str | None) -> Change:
    return Change(record, moved(rejected, Action.REJECT, kept=kept))


def replace(record: Record, decided: Record, draft: Record, stage: str) -> Change:
    """A new record takes over from a waiting one, so that the old id can approve nothing."""
    # A retry of what was first sent must find the new record, under its key or without one.
    successor = moved(
        draft,
        Action.ASK_REVIEWER if stage == State.REVIEW else Action.ASK_CALLER,
        key_digest=record.key_digest,
        sent_digest=record.sent_digest or record.call_digest,
        slot=record.slot,
    )
    replaced = moved(decided, Action.REPLACE, replaced_by=successor.id, key_digest=None)
    return Change(record, replaced, successor)


def start(record: Record, approved: Record, claim: str, charges: Sequence[Charge]) -> Change:
    """Take the one right to run the handler, and the call's share of its budgets."""
    now = records.now()
    # A repeat takes nothing from budgets, so the charges of the first run stay the record's.
    first_run = {"charged": record.claim} if record.state == State.UNKNOWN else {}
    running = moved(
        approved,
        Action.START,
        card=None,
        runner=liveness.this_process(),
        claim=claim,
        due_at=now + liveness.LEASE_SECONDS,
        alive_until=now + liveness.LEASE_SECONDS,
        details={**first_run, **approved.details, "started_at": now},
    )
    return Change(record, running, claim=claim, charges=charges)


def undo_start(record: Record, before: Record) -> Change:
    """Put a started record back to what it was `before`. Its approvals so far still stand."""
    restored = _edited(before, state=moved(record, _UNDO[before.state]).state)
    is_deleted, claim = restored.state == State.NEW, record.claim or ""
    return Change(record, restored, frees_keys=is_deleted, claim=claim, gives_back=True)


def stop_waiting(record: Record, claim: str, cause: Cause) -> Change | None:
    """The caller has left, or the time is up. The handler runs on, and so keeps its lease."""
    if record.state != State.RUNNING or record.claim != claim:
        return None
    return Change(record, _unknown(record, Action.LOSE_TRACK, {"cause": cause}))


def end_run(record: Record, before: Record, claim: str, outcome: Outcome) -> Change | None:
    """The handler that started from `before` has ended. None if that adds nothing to the record."""
    succeeded = outcome.effect == "all"
    is_open = record.state not in FINAL or record.state == State.NOT_DONE
    if record.claim != claim and not (succeeded and is_open):
        return None  # a repeat has taken over, and only a success adds to what is known
    if before.state == State.UNKNOWN and not succeeded:
        # A repeat that fails or refuses says nothing about the run before it.
        outcome = outcome._replace(effect="unknown")
    if record.state in FINAL:
        return _end_settled_run(record, outcome)
    if outcome.effect == "unknown":
        is_first_cause = record.state == State.RUNNING
        cause = {"cause": outcome.cause} if is_first_cause else {}
        return Change(record, _unknown(record, Action.LOSE_TRACK, cause, alive_until=None))
    did_nothing = outcome.effect == "nothing"
    may_retry = did_nothing and bool(outcome.result.get("retryable"))
    if may_retry and before.state in WAITING:
        return undo_start(record, before)
    done = moved(
        record,
        Action.FINISH,
        result=outcome.result,
        kept=outcome.kept,
        alive_until=None,
        key_digest=None if may_retry else record.key_digest,
    )
    return Change(record, done, frees_keys=may_retry, claim=claim, gives_back=did_nothing)


def _end_settled_run(record: Record, outcome: Outcome) -> Change:
    was_done = record.state == State.DONE
    if outcome.effect in (("nothing",) if was_done else ("all", "part")):
        why = {"cause": "contradicted", "late": outcome.result}
        forgotten = dict.fromkeys(("alive_until", "result", "kept", "erase_at"))
        return Change(record, _unknown(record, Action.CONTRADICT, why, **forgotten))
    if not was_done:
        return _freed(record, record)
    if outcome.effect != "all":
        return Change(record, _edited(record, alive_until=None))
    erase_at = records.now() + KEEP_SECONDS
    real = {"result": outcome.result, "kept": outcome.kept, "erase_at": erase_at}
    return Change(record, _edited(record, alive_until=None, **real))


def settle(record: Record, settled: Record, is_done: bool, is_running: bool) -> Change:
    """`settled` is the record with the person's decision, and the result that follows from it."""
    after = moved(settled, Action.SETTLE_DONE if is_done else Action.SETTLE_NOT_DONE)
    # A handler that is still running may yet do the work, so its key and its charge stay taken.
    return Change(record, after) if is_done or is_running else _freed(record, after)


def release_key(record: Record, key_digest: str) -> Change | None:
    """Free one of an ended call's idempotency keys. None if the call has not ended."""
    if record.state not in FINAL or record.alive_until is not None:
        return None
    own_key = None if record.key_digest == key_digest else record.key_digest
    return Change(record, _edited(record, key_digest=own_key), dropped_key=key_digest)


def overdue(record: Record, is_running: bool) -> Change | None:
    """What time alone has done to a record. `is_running`: its handler is known to be at work."""
    now = records.now()
    if record.state in WAITING and record.due_at <= now:
        return Change(record, moved(record, Action.EXPIRE, due_at=record.due_at))
    if record.state == State.RUNNING and not is_running:
        crashed = _unknown(record, Action.LOSE_TRACK, {"cause": "crash"}, alive_until=None)
        return Change(record, crashed, if_lease_ended=not liveness.is_dead(record.runner))
    if record.alive_until is not None and not is_running:  # the process of a late handler died
        is_not_done = record.state == State.NOT_DONE
        stopped = _edited(record, alive_until=None)
        return _freed(record, record) if is_not_done else Change(record, stopped)
    return erase(record) if record.erase_at is not None and record.erase_at <= now else None


def erase(record: Record) -> Change:
    """Forget an ended call's unmasked result, and the fingerprints of its masked values."""
    details = record.details
    if details.get("hidden"):
        details = {**details, "hidden": {"prints": None}}
    return Change(record, _edited(record, kept=None, erase_at=None, details=details))


def _freed(record: Record, not_done: Record) -> Change:
    """Give back the key and the charges of a call that was not done, and no longer can be."""
    after = _edited(not_done, key_digest=None, alive_until=None)
    charged = record.details.get("charged", record.claim)
    return Change(record, after, frees_keys=True, claim=charged or "", gives_back=True)


def _unknown(record: Record, action: Action, why: dict[str, Any], **changes: Any) -> Record:
    return moved(record, action, details={**record.details, **why}, **changes)


def _edited(record: Record, **changes: Any) -> Record:
    return record._replace(version=records.new_id(), **changes)
