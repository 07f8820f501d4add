"""What people do to a stored call: confirm, review, amend, reject and settle."""

import contextlib
import functools
import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple, TypeAlias

from ..._audit.event import Line, new_trace_id
from ..._audit.masking.scrubber import NOTHING
from ..._audit.masking.tracebacks import log_masked
from ..._base.text.messages import say
from ..._base.threads import NoThread
from ..._base.values.context import Context
from ..._base.values.results import Result, Stop, UnavailableError
from ..._store import liveness
from ..._store.records import WAITING, Record, State
from ..._store.store import Change
from ..call import Call, Deciding, Translation
from ..entry import MAX_PASSES, one_pass
from ..execution.modes import Mode
from ..lines import Heading, line_of, masked_reason, record_line
from ..setup import Setup
from ..subject import secrets_in
from .access import is_call_id, latest, load, may_decide, may_see, may_settle
from .recovery import released
from .views import answer

log = logging.getLogger("toolcheck")


class Request(NamedTuple):
    """One person's word on one call. `look` decides nothing."""

    action: Literal["confirm", "amend", "reject", "settle", "look"]
    call_id: object
    person: Context
    reason: str | None = None
    deps: Any = None
    #: For `amend`, the new arguments. For `settle`, whether the action was done.
    value: Any = None


async def decide(setup: Setup, mode: Mode, request: Request) -> Result:
    """If there is nothing to decide, or someone else was first, the result is the record's."""
    if not isinstance(request.person, Context):
        raise TypeError("ctx must be a toolcheck.Context")
    is_call_id(request.call_id)
    record = None
    try:
        for _ in range(MAX_PASSES):
            record = await mode.blocking(functools.partial(_load, setup, request))
            step = _STEPS[request.action]
            if not step.applies(record, request.person):
                return await mode.blocking(functools.partial(_too_late, setup, request, record))
            if result := await step.take(setup, mode, request, record):
                return _without_others_pending(result, request.person)
        raise Stop("IN_PROGRESS", retryable=True)
    except Exception as error:  # noqa: BLE001 - every decision ends in a result
        result = _failure(setup, request, record, error)
    if request.action != "look" and setup.journal.wants_lines:
        note = functools.partial(setup.journal.note, _line(setup, request, record, result))
        await mode.blocking(note) if setup.journal.may_block else note()
    return result


def _load(setup: Setup, request: Request) -> Record:
    if "user_id" not in request.person._supplied:
        raise Stop("CONTEXT_MISSING")
    record = load(setup.journal, request.call_id)
    allowed = may_settle if request.action == "settle" else may_see
    if record is None or not allowed(record, request.person):
        raise Stop("CONFIRMATION_NOT_FOUND")
    if request.action != "look":
        setup.journal.ready()  # nothing is decided that the trail could not show
    return record


def _too_late(setup: Setup, request: Request, record: Record) -> Result:
    newest, person = latest(setup.journal, record), request.person
    result = answer(newest, setup.options.language, setup.compiled(newest.tool))
    result.replayed = True
    if not (may_see(newest, person) or may_see(record, person)):
        result.data = result.pending = None
    if request.action != "look":
        result.took_effect = False
        setup.journal.note(_line(setup, request, record, result))
    return _without_others_pending(result, person)


def _without_others_pending(result: Result, person: Context) -> Result:
    if (
        result.code == "NEED_CONFIRM"
        and result.pending
        and result.pending.user_id != person.user_id
    ):
        result.pending = None  # it is back with its caller
    return result


def _failure(setup: Setup, request: Request, record: Record | None, error: Exception) -> Result:
    trace_id = record.trace_id if record else request.person.trace_id or new_trace_id()
    if isinstance(error, UnavailableError | NoThread):
        log.error("trace %r: %s", trace_id, error)
        error = Stop("UNAVAILABLE", retryable=True)
    elif not isinstance(error, Stop):
        log_masked(f"trace {trace_id!r}: {request.action} failed", error)
        error = Stop("INTERNAL_ERROR")
    message = say(error.code, setup.options.language)
    result = Result(error.code, message, trace_id, retryable=error.retryable)
    result.call_id = record and record.id
    result.took_effect = None if request.action == "look" else False
    return result


def _line(setup: Setup, request: Request, record: Record | None, result: Result) -> Line:
    person, event = request.person, str(request.action)
    fields: dict[str, Any] = {"decided_by": person.user_id, "took_effect": result.took_effect}
    if record is None:
        heading = Heading(event, person.user_id, person.tenant_id, None, None, None, None)
        return line_of(heading, result, None, 0, fields)
    if event == "confirm" and record.user_id != person.user_id:
        event = "review"
    brought = secrets_in(setup, record.tool, request.value) if event == "amend" else NOTHING
    fields["reason"] = masked_reason(request.reason, record, brought)
    fields["decision"] = request.action if result.took_effect else None
    fields["request_trace_id"] = person.trace_id if person.trace_id != record.trace_id else None
    return record_line(record, result, event, **fields)


async def _evaluate_again(
    setup: Setup, mode: Mode, request: Request, record: Record
) -> Result | None:
    """Confirming, reviewing and amending all send the call down the call path once more."""
    secret, person = record.secret, request.person
    assert secret is not None
    today, stop = None, None
    if record.user_id == person.user_id:
        # The host's own values, such as a workspace, say what was asked for, and so they stay.
        caller = Context(**{**secret["context"], "permissions": person.permissions})
        today = caller.replace(**person.values) if person.values else None
    else:
        caller, stop = await _refreshed(setup, mode, Context(**secret["context"]))
    is_amended = request.action == "amend"
    call = Call(
        record.tool,
        request.value if is_amended else secret.get("sent") or json.dumps(secret["arguments"]),
        caller,
        record.trace_id,
        deps=request.deps,
        metadata=record.details.get("metadata"),
        translation=Translation(stop=stop) if stop else None,
        deciding=Deciding(
            record,
            "amend" if is_amended else "confirm",
            person,
            request.reason,
            None if today == caller else today,
        ),
    )
    tool = record.tool if record.tool in setup.tools else None
    span = setup.telemetry.span(tool) if setup.telemetry else contextlib.nullcontext(None)
    with span as ended:
        result = await one_pass(setup, mode, call)
        return ended(result) if ended and result else result


async def _refreshed(setup: Setup, mode: Mode, stored: Context) -> tuple[Context, Stop | None]:
    """The original caller with the rights that they hold now, and a refusal if they have none."""
    if setup.options.refresh_context is None:
        return stored, None
    fresh = await mode.run(setup.options.refresh_context, stored)
    if fresh is None:
        return stored, Stop("PERMISSION_DENIED")
    if (fresh.user_id, fresh.tenant_id) != (stored.user_id, stored.tenant_id):
        raise TypeError("refresh_context must return the same user and tenant")
    return fresh, None


async def _reject(setup: Setup, mode: Mode, request: Request, record: Record) -> Result | None:
    reason = masked_reason(request.reason, record)
    rejected = record.decided("reject", request.person.user_id, reason).ended(State.REJECTED)
    return await _commit(setup, mode, request, Change(record, rejected))


async def _settle(setup: Setup, mode: Mode, request: Request, record: Record) -> Result | None:
    is_done = bool(request.value)
    code, key = ("OK", "settled.done") if is_done else ("CANCELLED", "settled.not_done")
    found: dict[str, Any] = {
        "code": code,
        "message": say(key, setup.options.language),
        "data": None,
        "errors": [],
    }
    settled = record.decided(
        "settle", request.person.user_id, masked_reason(request.reason, record)
    )
    settled = settled.ended(State.DONE if is_done else State.NOT_DONE, result=found)
    change = Change(record, settled)
    # While the handler still runs it may yet do the work, so its key stays taken.
    if not is_done and not liveness.is_alive(record):
        change = released(settled)._replace(before=record)
    return await _commit(setup, mode, request, change)


async def _commit(setup: Setup, mode: Mode, request: Request, change: Change) -> Result | None:
    assert change.after is not None
    result = answer(change.after, setup.options.language)
    result.took_effect = True
    line = _line(setup, request, change.before, result)
    return result if await mode.blocking(lambda: setup.journal.commit(change, line)) else None


_Take: TypeAlias = Callable[[Setup, Mode, Request, Record], Awaitable[Result | None]]


class _Step(NamedTuple):
    applies: Callable[[Record, Context], bool]
    take: _Take


_STEPS = {
    "confirm": _Step(may_decide, _evaluate_again),
    # The caller may withdraw or amend a call until it runs, also while it waits for review.
    "amend": _Step(lambda record, _: record.state in WAITING, _evaluate_again),
    "reject": _Step(lambda record, _: record.state in WAITING, _reject),
    "settle": _Step(lambda record, _: record.state == State.UNKNOWN, _settle),
    "look": _Step(lambda *_: False, _reject),
}
