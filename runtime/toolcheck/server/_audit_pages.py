"""The pages on which a holder of `audit:read` searches their tenant's audit trail."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from .._audit.event import KINDS
from .._audit.export import as_csv, as_json_lines
from .._base.text.messages import BUILT_IN_CODES
from .._base.values.context import Context
from .._base.values.results import UnavailableError
from ._admission import Caller
from ._answers import Refused
from ._desk import Desk, desk_of
from ._outcomes import Tally, tallies_of
from ._rendering import HEADERS, PAGE_TAG, render, tone_of
from ._service import service_of
from ._timeline import had_effect, row_of, steps_of
from ._trail import Search, Trail

T = TypeVar("T")

log = logging.getLogger("toolcheck")

router = APIRouter(tags=[PAGE_TAG], include_in_schema=False)

_PAGE_SIZE = 50
_MAX_EVENTS = 500
_SHADES = 5
_LINES_IN_A_CHUNK = 200
_EXPORTS = {"csv": (as_csv, "text/csv"), "jsonl": (as_json_lines, "application/x-ndjson")}


class _AuditView(Search):
    #: Count a search of more than one page too. The page asks for that once its list is shown.
    chart: bool = False


class _ExportView(Search):
    format: Literal["csv", "jsonl"] = "csv"


class _TraceView(Search):
    """The search is only carried along, for the way back."""

    id: str


@router.get("/audit")
async def audit(request: Request, person: Caller, view: Annotated[_AuditView, Query()]) -> Response:
    box, trail = service_of(request).box, _trail_for(request, person)
    desk = await desk_of(box, person)  # this also puts overdue calls on record as expired
    problem = view.problem()
    found = {} if problem else await _read(_found, trail, view)
    contracts = [tool.contract for tool in box.tools.values()]
    own_codes = [code for contract in contracts for code in contract.errors]
    own_codes += (check.code for contract in contracts for check in contract.checks)
    return await run_in_threadpool(
        render,
        request,
        "audit.html",
        422 if problem else 200,
        desk=desk,
        problem=problem,
        kinds=KINDS,
        search=view.model_dump(exclude={"chart"}),
        zone=str(view.time_zone),
        tools=sorted(box.tools),
        codes=sorted({*BUILT_IN_CODES, *own_codes}),
        had_effect=had_effect,
        **found,
    )


@router.get("/audit/export")
async def export(
    request: Request, person: Caller, view: Annotated[_ExportView, Query()]
) -> Response:
    trail = _trail_for(request, person)
    if problem := view.problem():
        raise Refused("INVALID_ARGUMENT", problem)
    await desk_of(service_of(request).box, person)  # for the overdue calls, as above
    encode, media_type = _EXPORTS[view.format]
    chunks = _in_chunks(encode(trail.export(view)))
    # Read the start here, so that a log which cannot be opened gives a page, and no empty file.
    first = await _read(next, chunks, b"")
    name = f"audit-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.{view.format}"
    headers = HEADERS | {"content-disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(itertools.chain([first], chunks), 200, headers, media_type)


def _in_chunks(rows: Iterator[bytes]) -> Iterator[bytes]:
    """Each chunk costs a trip to a thread, which takes longer than making a row."""
    while chunk := b"".join(itertools.islice(rows, _LINES_IN_A_CHUNK)):
        yield chunk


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
    tallies = None
    if view.lists_calls:
        statistics, events = trail.count(view, _PAGE_SIZE + 1)
        tallies = tallies_of(statistics)
    else:
        events = trail.newest(view, _PAGE_SIZE + 1)
        if view.chart or (events and len(events) <= _PAGE_SIZE and not view.before):
            tallies = tallies_of(trail.count(view, 1)[0])
    return {
        "rows": [row_of(event, bool(view.event)) for event in events[:_PAGE_SIZE]],
        "has_older": len(events) > _PAGE_SIZE,
        "tallies": tallies,
        "colours": _colours(tallies or ()),
        "coverage": trail.coverage(),
    }


def _colours(tallies: Sequence[Tally]) -> dict[str, str]:
    """A CSS class for each code. Refusals take turns at the shades, so that neighbours differ."""
    tones = {code: tone_of(code) for tally in tallies for code, _ in tally.codes}
    refusals = [code for code, tone in tones.items() if tone == "bad"]
    return tones | {code: f"shade-{turn % _SHADES}" for turn, code in enumerate(refusals)}
