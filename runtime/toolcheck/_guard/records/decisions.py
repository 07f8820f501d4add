"""What people do to a stored call. Confirming and amending go on in `approvals`."""

import functools
import json
import logging
from typing import Any

from ..._audit.event import Line, new_trace_id
from ..._audit.masking.scrubber import NOTHING
from ..._audit.masking.tracebacks import log_masked
from ..._base.text.messages import say
from ..._base.threads import NoThread
from ..._base.values.context import Context
from ..._base.values.results import Result, Stop, UnavailableError
from ..._store.records import WAITING, Record, State
from ..._store.store import Change
from ..entry import MAX_ATTEMPTS
from ..events import Heading, line_of, record_line
from ..execution.modes import Mode
from ..setup import Setup
from . import access, cards, states, views
from .approvals import evaluate_again
from .reasons import masked_reason, storable
from .requests import Request, secrets_in

log = logging.getLogger("toolcheck")

_WHO_MAY = {"settle": access.may_settle, "look": access.may_follow}


async def decide(setup: Setup, mode: Mode, request: Request) -> Result:
    """If there is nothing to decide, or someone else was first, the result is the record's."""
    if not isinstance(request.person, Context):
        raise TypeError("ctx must be a toolcheck.Context")
    access.is_call_id(request.call_id)
    record = None
    try:
        for _ in range(MAX_ATTEMPTS):
            record = await mode.blocking(functools.partial(_load, setup, request))
            if not _is_open_to(request, record):
                return await mode.blocking(functools.partial(_as_it_stands, setup, request, record))
            if request.action in ("confirm", "amend"):
                result = await evaluate_again(setup, mode, request, record)
            else:
                result = await mode.blocking(functools.partial(_end, setup, request, record))
            if result:
                return result
        raise Stop("IN_PROGRESS", retryable=True)
    except Exception as error:  # noqa: BLE001 - every decision ends in a result
        result = _failure(setup, request, record, error)
    if request.action != "look" and setup.journal.wants_lines:
        note = functools.partial(setup.journal.log, _line(setup, request, record, result))
        await mode.blocking(note) if setup.journal.may_block else note()
    return result


def _load(setup: Setup, request: Request) -> Record:
    if "user_id" not in request.person._supplied:
        raise Stop("CONTEXT_MISSING")
    record = access.load(setup.journal, request.call_id)
    allowed = _WHO_MAY.get(request.action, access.may_see)
    if record is None or not allowed(record, request.person):
        raise Stop("CONFIRMATION_NOT_FOUND")
    if request.action != "look":
        setup.journal.ready()  # nothing is decided that the audit log could not show
    return record


def _is_open_to(request: Request, record: Record) -> bool:
    if request.action == "confirm":
        return access.may_decide(record, request.person)
    if request.action == "settle":
        return record.state == State.UNKNOWN
    # The caller may withdraw or amend a call until it runs, also while it waits for review.
    return request.action != "look" and record.state in WAITING


def _as_it_stands(setup: Setup, request: Request, record: Record) -> Result:
    newest = cards.refreshed(access.latest(setup.journal, record), setup.journal)
    fields: dict[str, Any] = {"replayed": True}
    if request.action != "look":
        fields["took_effect"] = False
        logged = views.logged_answer(newest, setup, **fields)
        setup.journal.log(_line(setup, request, record, logged))
    return access.answer_for(request.person, newest, setup, **fields)


def _end(setup: Setup, request: Request, record: Record) -> Result | None:
    """Reject or settle. None if it lost a race."""
    change = (_rejection if request.action == "reject" else _settlement)(setup, request, record)
    assert change.after is not None
    logged = views.logged_answer(change.after, setup, took_effect=True)
    if not setup.journal.commit(change, _line(setup, request, record, logged)):
        return None
    return access.answer_for(request.person, change.after, setup, took_effect=True)


def _rejection(setup: Setup, request: Request, record: Record) -> Change:
    rejected = request.added_to(record, "reject", masked_reason(request.reason, record))
    tool, reason, kept = setup.compiled(record.tool), storable(request.reason), None
    if reason and tool and record.card:
        # The caller reads the reason as it was written, less the call's secrets: a model is told.
        secrets = tool.masker.without_secrets(record.card["arguments"])[1]
        for amendment in record.card.get("amendments", ()):
            secrets |= tool.masker.without_secrets(amendment["before"])[1]
        kept = json.dumps({"reason": secrets.text(reason)})
    return states.reject(record, rejected, kept)


def _settlement(setup: Setup, request: Request, record: Record) -> Change:
    code, key = ("OK", "settled.done") if request.done else ("CANCELLED", "settled.not_done")
    found = {"code": code, "message": say(key, setup.options.language), "errors": []}
    settled = request.added_to(record, "settle", masked_reason(request.reason, record))
    is_running = record.alive_until is not None
    return states.settle(record, settled._replace(result=found), request.done, is_running)


def _failure(setup: Setup, request: Request, record: Record | None, error: Exception) -> Result:
    trace_id = record.trace_id if record else request.person.trace_id or new_trace_id()
    if isinstance(error, UnavailableError | NoThread):
        log.error("trace %r: %s", trace_id, error)
        error = Stop("UNAVAILABLE", retryable=True)
    elif not isinstance(error, Stop):
        log_masked(f"trace {trace_id!r}: {request.action} failed", error)
        error = Stop("INTERNAL_ERROR")
    return Result(
        error.code,
        say(error.code, setup.options.language),
        trace_id,
        retryable=error.retryable,
        call_id=record.id if record else None,
        took_effect=None if request.action == "look" else False,
    )


def _line(setup: Setup, request: Request, record: Record | None, logged: Result) -> Line:
    person = request.person
    if record is None:
        heading = Heading(request.action, person.user_id, person.tenant_id, None, None, None, None)
        fields = {"decided_by": person.user_id, "took_effect": logged.took_effect}
        return line_of(heading, logged, logged.message, [], 0, fields)
    is_amendment = request.action == "amend"
    brought = secrets_in(setup, record.tool, request.arguments) if is_amendment else NOTHING
    return record_line(
        record,
        logged,
        request.event_name(record),
        **request.event_fields(record, masked_reason(request.reason, record, brought)),
        took_effect=logged.took_effect,
        decision=request.action if logged.took_effect else None,
    )
