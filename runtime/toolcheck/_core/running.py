"""Step 8: running a handler. One that changes things runs at most once, and on record."""

import contextlib
import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from dataclasses import replace
from typing import Any

from .._masking.shapes import MASK
from .._store import liveness, records
from .._store.records import Record, State
from .._values.context import CallContext
from .._values.results import Ok, Result, UnavailableError
from . import waiting
from .attempt import Attempt, log
from .gate import BrokenResult, Gate


async def run_timed_read(attempt: Attempt, gate: Gate, args: Any, ctx: CallContext[Any]) -> Result:
    handler = functools.partial(gate.tool.run, args, ctx)
    returned = await attempt.mode.watch(handler, gate.contract.timeout_seconds, late=None)
    return success(attempt, gate, returned)


async def run_write(
    attempt: Attempt, gate: Gate, args: Any, ctx: CallContext[Any], *, recorded: bool
) -> Result:
    """Run a call that needs no person."""
    if not recorded:
        ctx.idempotency_key = records.new_id()
        _announce(attempt)
        return await _run(attempt, gate, args, ctx, None)
    record = waiting.new_record(attempt, gate, attempt.masked_arguments())
    result = await claim_and_run(attempt, gate, args, ctx, record, before=None)
    return result or await waiting.answer_of_the_winner(attempt)


async def claim_and_run(
    attempt: Attempt,
    gate: Gate,
    args: Any,
    ctx: CallContext[Any],
    record: Record,
    before: Record | None,
) -> Result | None:
    """Run the call if this process wins the claim; None if another did.

    `before` is the record as the store holds it, or None if it is new.
    """
    lease = records.now() + liveness.LEASE_SECONDS
    claimed = replace(
        record, state=State.RUNNING, secret=None, runner=liveness.this_process(), due_at=lease
    )

    def claim() -> bool:
        store = attempt.setup.store
        if not (store.move(before, claimed) if before else store.add(claimed)):
            return False
        try:
            attempt.call_id = claimed.id
            _announce(attempt)
        except BaseException:
            store.take_back(claimed, before)
            raise
        return True

    def undo(won: bool) -> None:
        if won:
            attempt.setup.store.take_back(claimed, before)

    if not await attempt.mode.blocking(claim, undo):
        return None
    ctx.idempotency_key = claimed.handler_key
    return await _run(attempt, gate, args, ctx, claimed)


def _announce(attempt: Attempt) -> None:
    if audit := attempt.setup.audit:
        audit.ready()
        attempt.record(attempt.result("STARTED", "started"), event="start")


async def _run(
    attempt: Attempt, gate: Gate, args: Any, ctx: CallContext[Any], record: Record | None
) -> Result:
    mode, handler = attempt.mode, functools.partial(gate.tool.run, args, ctx)
    late = functools.partial(_record_late, attempt, gate, record) if gate.changes_things else None
    attempt.effects_possible = gate.changes_things
    try:
        returned = await mode.watch(handler, gate.contract.timeout_seconds, late)
        result = success(attempt, gate, returned)
    except Exception as error:  # noqa: BLE001 - every call ends in a result
        result = attempt.failure(error)
    except BaseException:
        result = attempt.result("OUTCOME_UNKNOWN" if gate.changes_things else "CANCELLED")
        raise
    finally:
        attempt.outcome = result
        if record:
            await mode.blocking(functools.partial(_save, attempt, gate, record, result))
    return result


def success(attempt: Attempt, gate: Gate, returned: Any) -> Result:
    message = attempt.setup.done
    if type(returned) is Ok:
        message = attempt.tell(str(returned.message)) if returned.message else message
        returned = returned.data
    try:
        data = gate.data_of(returned)
    except BrokenResult as error:
        if isinstance(returned, Awaitable | Generator | AsyncGenerator):
            # Its work may never have begun, so it must not count as done.
            raise TypeError(f"the handler left a {type(returned).__name__} unfinished") from None
        attempt.log_failure(error)
        return attempt.result(*(("OK", "withheld") if gate.changes_things else ("INTERNAL_ERROR",)))
    return Result("OK", message, attempt.trace_id, data, (), (), attempt.repairs)


def _save(attempt: Attempt, gate: Gate, record: Record, result: Result) -> None:
    """Store a result for later retries, without the sensitive values that it repeats."""
    try:
        shown, marked = gate.result_masker.without_marked(result.data)
        data, message = attempt.secrets().data(marked.data(shown)), marked.text(result.message)
    except Exception as error:  # noqa: BLE001 - the outcome matters more than its data
        attempt.log_failure(error)
        data, message = None, MASK
    stored = {"code": result.code, "message": message, "data": data, "errors": result.errors}
    state = State.UNKNOWN if result.code == "OUTCOME_UNKNOWN" else State.DONE
    attempt.setup.store.finish(record.id, state, stored, free_key=result.retryable)


def _record_late(
    attempt: Attempt, gate: Gate, record: Record | None, ending: Callable[[], Any]
) -> None:
    """A handler ended after its caller was told that the outcome is unknown."""
    try:
        result = success(attempt, gate, ending())
    except BaseException as error:  # noqa: BLE001 - nobody is left to raise it to
        result = attempt.failure(error)
    log.warning("trace %r: %s ended late, with %s", attempt.trace_id, attempt.name, result.code)
    if record:
        _save(attempt, gate, record, result)
    with contextlib.suppress(UnavailableError):
        attempt.record(result, event="late")
