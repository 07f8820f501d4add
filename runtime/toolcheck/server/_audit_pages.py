"""The pages on which a holder of `audit:read` searches their tenant's audit trail."""

import logging
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from .._base.text.messages import BUILT_IN_CODES
from .._base.values.context import Context
from .._base.values.results import UnavailableError
from ._admission import Caller
from ._answers import Refused
from ._desk import Desk, desk_of
from ._outcomes import Outcome, Tally, tallies_of
from ._rendering import PAGE_TAG, render, tone_of
from ._service import service_of
from ._timeline import had_effect, row_of, steps_of
from ._trail import MAX_COUNTED, Search, Trail

T = TypeVar("T")

log = logging.getLogger("toolcheck")

router = APIRouter(tags=[PAGE_TAG], include_in_schema=False)

_PAGE_SIZE = 50
_MAX_EVENTS = 500
_SHADES = 5


class _AuditView(Search):
    #: Count a search of more than one page too. The page asks for that once its list is shown.
    chart: bool = False


class _TraceView(Search):
    """The search is only carried along, for the way back."""

    id: str


@router.get("/audit")
async def audit(request: Request, person: Caller, view: Annotated[_AuditView, Query()]) -> Response:
    box, trail = service_of(request).box, _trail_for(request, person)
    desk = await desk_of(box, person)  # this also puts overdue calls on record as expired
    found = await _read(_found, trail, view)
    own_codes = (code for tool in box.tools.values() for code in tool.contract.errors)
    return await run_in_threadpool(
        render,
        request,
        "audit.html",
        desk=desk,
        search=view.model_dump(exclude={"chart"}),
        zone=str(view.time_zone),
        tools=sorted(box.tools),
        codes=sorted({*BUILT_IN_CODES, *own_codes}),
        had_effect=had_effect,
        **found,
    )


@router.get("/trace")
async def trace(request: Request, person: Caller, view: Annotated[_TraceView, Query()]) -> Response:
    trail = _trail_for(request, person)
    desk = await desk_of(service_of(request).box, person)
    events = await _read(trail.trace, view.id, _MAX_EVENTS + 1)
    return render(
        request,
        "trace.html",
        200 if events else 404,
        desk=desk,
        trace_id=view.id,
        search=view.model_dump(exclude={"id"}),
        steps=steps_of(events[:_MAX_EVENTS]),
        is_cut=len(events) > _MAX_EVENTS,
        coverage=await _read(trail.coverage),
        had_effect=had_effect,
    )


def _trail_for(request: Request, person: Context) -> Trail:
    if not Desk(person).may_audit:
        raise Refused("PERMISSION_DENIED", "The audit trail takes the permission audit:read.")
    try:
        audit_log = service_of(request).audit_log()
    except UnavailableError as error:
        raise _unreadable(error, "It goes to standard output, a pipe or a device.") from None
    if audit_log is None:
        raise _unreadable(None, "It goes only to a stream or a logger, or is switched off.")
    return Trail(audit_log, person.tenant_id)


async def _read(read: Callable[..., T], *arguments: Any) -> T:
    try:
        return await run_in_threadpool(read, *arguments)
    except UnavailableError as error:
        raise _unreadable(error, "Its file or its database cannot be opened.") from None


def _unreadable(error: UnavailableError | None, cause: str) -> Refused:
    refusal = Refused("UNAVAILABLE", "This page cannot read the audit log.", [cause])
    if error:  # it names a path or a server, which is the operator's business
        log.error("trace %s: %s", refusal.result.trace_id, error)
    return refusal


def _found(trail: Trail, view: _AuditView) -> dict[str, Any]:
    """A page of events, or of calls if the chart led here. The chart is left out if it is dear."""
    counted = None
    if view.outcome or view.argument:
        counted = trail.outcomes(view)
        listed = [outcome.event for outcome in counted[0] if _is_wanted(outcome, view)]
        events = [event for event in listed if not view.before or event.id < view.before]
    else:
        events = trail.newest(view, _PAGE_SIZE + 1)
        if view.chart or (events and len(events) <= _PAGE_SIZE and not view.before):
            counted = trail.outcomes(view)
    tallies = counted and tallies_of(counted[0])
    return {
        "rows": [row_of(event) for event in events[:_PAGE_SIZE]],
        "has_older": len(events) > _PAGE_SIZE,
        "tallies": tallies,
        "colours": _colours(tallies or ()),
        "counted_only": MAX_COUNTED if counted and counted[1] else None,
        "coverage": trail.coverage(),
    }


def _is_wanted(outcome: Outcome, search: Search) -> bool:
    has_fault = not search.argument or search.argument in outcome.arguments_at_fault
    return has_fault and search.outcome in ("", outcome.code)


def _colours(tallies: Sequence[Tally]) -> dict[str, str]:
    """A CSS class for each code. Refusals take turns at the shades, so that neighbours differ."""
    tones = {code: tone_of(code) for tally in tallies for code, _ in tally.codes}
    refusals = [code for code, tone in tones.items() if tone == "bad"]
    return tones | {code: f"shade-{turn % _SHADES}" for turn, code in enumerate(refusals)}
