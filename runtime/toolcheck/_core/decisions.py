"""What people do to a record: confirm, review, reject and settle."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from .._masking.masker import Scrubber
from .._store import records
from .._store.records import WAITING, Record, State
from .._text.jsontext import copy_json
from .._values.context import CallContext, Context
from .._values.results import Pending, Preview, Result, Stop
from . import running, waiting
from .attempt import UNREAD, Attempt
from .execution import Mode
from .gate import Gate
from .path import audit_interruption, audited, heed
from .setup import Setup

_RECORD_ID = re.compile(r"[0-9a-f]{32}")

Decide = Callable[[Attempt, Record, Context], Awaitable[Result | None]]


def may_see(record: Record, person: Context) -> bool:
    """The caller always may; a reviewer, once the call has reached review."""
    if record.tenant_id != (person.tenant_id or ""):
        return False
    reached_review = record.needs_review and any(d["action"] == "confirm" for d in record.decisions)
    is_reviewer = reached_review and f"approve:{record.tool}" in person.permissions
    return record.user_id == person.user_id or is_reviewer


def may_settle(record: Record, person: Context) -> bool:
    is_colleague = record.tenant_id == (person.tenant_id or "")
    return is_colleague and f"settle:{record.tool}" in person.permissions


def pending_for(setup: Setup, person: Context) -> list[Pending]:
    if "user_id" not in person._supplied:
        return []
    found = setup.store.waiting(person.tenant_id or "", person.user_id or "")
    return [r.as_pending() for r in found if may_see(r, person) and _is_turn_of(r, person)]


def unsettled_for(setup: Setup, person: Context) -> list[Pending]:
    found = setup.store.unknown(person.tenant_id or "") if "user_id" in person._supplied else []
    return [record.as_pending() for record in found if may_settle(record, person)]


def tool_of(setup: Setup, record_id: str, person: Context) -> str | None:
    record = _load(setup, record_id)
    return (
        record.tool if record and (may_see(record, person) or may_settle(record, person)) else None
    )


def _is_turn_of(record: Record, person: Context) -> bool:
    return record.state == (State.CONFIRM if record.user_id == person.user_id else State.REVIEW)


async def decision_path(
    setup: Setup,
    mode: Mode,
    event: str,
    decide: Decide | None,
    record_id: object,
    person: Context,
    reason: str | None = None,
) -> Result:
    """Load a record as `person`, and let `decide` act on it. Without `decide`, only look.

    `decide` returns None if there was nothing to decide, or someone else got there first; the
    answer is then whatever the record says.
    """
    if isinstance(record_id, Pending):
        raise TypeError("give the pending call's id, as in result.pending.id")
    attempt = Attempt(setup, mode, None, UNREAD, person)
    attempt.event, attempt.decided_by = event, person.user_id
    attempt.reason = None if reason is None else str(reason)
    allowed = may_settle if event == "settle" else may_see
    try:
        if "user_id" not in person._supplied:
            raise Stop("CONTEXT_MISSING")
        record = await mode.blocking(lambda: _load(setup, record_id))
        if record is None or not allowed(record, person):
            attempt.reason = None
            raise Stop("CONFIRMATION_NOT_FOUND")
        _describe(attempt, record)
        if decide and setup.audit:
            setup.audit.ready()
        result = (decide and await decide(attempt, record, person)) or await mode.blocking(
            lambda: _latest_answer(attempt, record, person)
        )
    except Exception as error:  # noqa: BLE001 - every decision ends in a result
        result = attempt.failure(error)
    except BaseException:
        audit_interruption(attempt)
        raise
    if (
        result.pending
        and result.pending.user_id != person.user_id
        and result.code == "NEED_CONFIRM"
    ):
        result.pending = None  # it is back with its caller
    return audited(attempt, result) if decide else result


def _load(setup: Setup, record_id: object) -> Record | None:
    is_an_id = isinstance(record_id, str) and _RECORD_ID.fullmatch(record_id)
    return setup.store.get(str(record_id)) if is_an_id else None


def _describe(attempt: Attempt, record: Record) -> None:
    """From here on, the attempt is about the record's call, and under its trace id."""
    attempt.name, attempt.trace_id, attempt.call_id = record.tool, record.trace_id, record.id
    attempt.caller = Context(user_id=record.user_id, tenant_id=record.tenant_id or None)
    attempt.arguments, attempt.erased = record.shown["arguments"], True
    if record.secret:
        attempt.hidden = Scrubber(record.secret["hidden"])
    elif record.state != State.UNKNOWN:
        attempt.reason = None  # nothing is left to tell whether it repeats a secret


def _latest_answer(attempt: Attempt, record: Record, person: Context) -> Result:
    store = attempt.setup.store
    latest = store.get(record.id) or record
    # An old id leads to the record that replaced it, but never decides that one.
    while latest.replaced_by and (successor := store.get(latest.replaced_by)):
        latest = successor
    result = waiting.replay(attempt, latest)
    if not may_see(latest, person) and not may_see(record, person):
        result.data = result.pending = None
    return result


async def confirm(attempt: Attempt, record: Record, person: Context) -> Result | None:
    if record.secret is None or not _is_turn_of(record, person):
        return None
    is_review, mode = record.state == State.REVIEW, attempt.mode
    attempt.event = "review" if is_review else "confirm"
    try:
        caller = await _caller_now(attempt, Context(**record.secret["context"]), person, is_review)
        now = caller if is_review else caller.replace(**person.values)
        gate, ctx, preview = await _check_again(attempt, record, caller, now)
    except Exception:
        # If another decision has just run the call, that is why a rule refuses it now.
        latest = await mode.blocking(lambda: attempt.setup.store.get(record.id))
        if latest and latest.state != record.state:
            return None
        raise
    if (
        gate.contract.digest != record.contract_digest
        or preview.to_dict() != record.secret["preview"]
    ):
        return await _ask_again(attempt, gate, record, preview)
    if twin := await mode.blocking(lambda: attempt.setup.store.unknown_twin(record.call_digest)):
        return waiting.replay(attempt, twin)
    if record.due_at <= records.now():
        return None
    action = "approve" if is_review else "confirm"
    decided = record.decided(action, person.user_id, waiting.stored_reason(attempt))
    if record.needs_review and not is_review:
        due_at = records.now() + attempt.setup.options.review_within.total_seconds()
        secret = {**record.secret, "context": caller.to_dict()}
        return await _move(
            attempt, record, replace(decided, state=State.REVIEW, due_at=due_at, secret=secret)
        )
    args = gate.bind(attempt.arguments)
    return await running.claim_and_run(attempt, gate, args, ctx, decided, before=record)


async def _caller_now(
    attempt: Attempt, stored: Context, person: Context, is_review: bool
) -> Context:
    """The original caller, with the rights that they hold now."""
    if not is_review:
        # The host's own values, such as a workspace, say what was asked for, and so they stay.
        return stored.replace(permissions=person.permissions)
    refresh = attempt.setup.options.refresh_context
    if refresh is None:
        return stored
    fresh = attempt.mode.adapt(refresh)(stored)
    if isinstance(fresh, Awaitable):
        fresh = await attempt.mode.wait(fresh)
    if fresh is None:
        raise Stop("PERMISSION_DENIED")
    if (fresh.user_id, fresh.tenant_id) != (stored.user_id, stored.tenant_id):
        raise TypeError("refresh_context must return the same user and tenant")
    return fresh  # type: ignore[no-any-return]


async def _check_again(
    attempt: Attempt, record: Record, caller: Context, now: Context
) -> tuple[Gate, CallContext[Any], Preview]:
    """Steps 1 to 6 and the preview, on the stored arguments.

    `now` is `caller` with today's values. One may be a right, so the rules must pass for both.
    """
    attempt.caller = caller
    gate = attempt.gate = attempt.setup.gate(attempt.name, caller)
    gate.admit(caller)
    arguments = _judge_again(attempt, gate, record)
    for context in [caller] if now == caller else [now, caller]:
        ctx = CallContext(context, attempt.setup.options.deps, attempt.trace_id)
        args = gate.bind(arguments)
        for rule in gate.functions[attempt.mode].rules:
            await heed(attempt, rule(args, ctx))
    return gate, ctx, await waiting.build_preview(attempt, gate, gate.bind(arguments), ctx)


def _judge_again(attempt: Attempt, gate: Gate, record: Record) -> dict[str, Any]:
    """The contract may have changed. The arguments were shown to a person, so none is repaired."""
    arguments: dict[str, Any] = copy_json((record.secret or {})["arguments"])
    if not gate.is_valid(arguments):
        raise gate.refusal_of(arguments)
    if gate.contract.digest != record.contract_digest:  # then the person is asked again
        gate.complete(arguments, whole_floats=True)
    attempt.arguments, attempt.valid, attempt.erased = arguments, True, False
    return arguments


async def _ask_again(attempt: Attempt, gate: Gate, old: Record, preview: Preview) -> Result | None:
    needs = gate.person_needed(attempt.arguments)
    fresh = waiting.pending_record(attempt, gate, preview, needs)
    fresh = replace(fresh, key_digest=old.key_digest, handler_key=old.handler_key)
    if not await attempt.mode.blocking(lambda: attempt.setup.store.add(fresh, replacing=old)):
        return None
    return replace(waiting.answer(attempt, fresh), message=attempt.say("changed"))


async def reject(attempt: Attempt, record: Record, person: Context) -> Result | None:
    """The caller may withdraw a call until it runs, also while it waits for review."""
    current: Record | None = record
    while current and current.state in WAITING:
        gone = {"state": State.REJECTED, "secret": None, "due_at": records.now()}
        rejected = current.decided("reject", person.user_id, waiting.stored_reason(attempt), **gone)
        if result := await _move(attempt, current, rejected):
            return result
        current = await attempt.mode.blocking(lambda: attempt.setup.store.get(record.id))
    return None


async def settle(attempt: Attempt, record: Record, person: Context, *, done: bool) -> Result | None:
    if record.state != State.UNKNOWN:
        return None
    code, sentence = ("OK", "settled.done") if done else ("CANCELLED", "settled.not_done")
    settled = record.decided(
        "settle",
        person.user_id,
        waiting.stored_reason(attempt),
        state=State.DONE if done else State.NOT_DONE,
        result={"code": code, "message": attempt.say(sentence), "data": None, "errors": []},
        key_digest=record.key_digest if done else None,
        due_at=records.now(),
    )
    return await _move(attempt, record, settled)


async def _move(attempt: Attempt, before: Record, after: Record) -> Result | None:
    moved = await attempt.mode.blocking(lambda: attempt.setup.store.move(before, after))
    return waiting.answer(attempt, after) if moved else None
