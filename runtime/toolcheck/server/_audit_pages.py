"""The pages on which a holder of `audit:read` searches their tenant's audit trail."""

import heapq
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from .._text.messages import BUILT_IN_CODES
from .._values.context import Context
from ._admission import Caller
from ._answers import Refused
from ._desk import AUDIT_PERMISSION, Desk, desk_or_empty
from ._rendering import PAGE_TAG, render, tone_of
from ._service import service_of
from ._trail import Tally, records_of, summarise

router = APIRouter(tags=[PAGE_TAG], include_in_schema=False)

_PAGE_SIZE = 50
_MAX_BARS = 10
_MAX_STEPS = 500
_SHADES = 5
_PERIODS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}


class Search(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, frozen=True)

    text: str = ""
    user: str = ""
    tool: str = ""
    code: str = ""
    period: Literal["", "hour", "day", "week"] = ""
    before: str = ""


@router.get("/audit")
async def audit(request: Request, person: Caller, search: Annotated[Search, Query()]) -> Response:
    box, log = service_of(request).box, _log_for(request, person)
    fields = {"user_id": search.user, "tool": search.tool, "result": search.code.upper()}
    equal = {field: value for field, value in fields.items() if value}
    since = datetime.now(UTC) - _PERIODS[search.period] if search.period else None
    records = records_of(log, person.tenant_id, equal, since=since, text=search.text)
    found = await run_in_threadpool(summarise, records, _PAGE_SIZE, search.before)
    own_codes = (code for tool in box.tools.values() for code in tool.contract.errors)
    return render(
        "audit.html",
        desk=await desk_or_empty(box, person),
        search=search.model_dump(),
        found=found,
        bars=found.tallies[:_MAX_BARS],
        colours=_colours(found.tallies),
        tools=sorted(box.tools),
        codes=sorted({*BUILT_IN_CODES, *own_codes}),
    )


@router.get("/trace")
async def trace(
    request: Request, person: Caller, trace_id: Annotated[str, Query(alias="id")]
) -> Response:
    records = records_of(_log_for(request, person), person.tenant_id, {"trace_id": trace_id})
    steps = await run_in_threadpool(
        lambda: heapq.nsmallest(_MAX_STEPS + 1, records, key=lambda record: record["time"])
    )
    return render(
        "trace.html",
        200 if steps else 404,
        desk=await desk_or_empty(service_of(request).box, person),
        trace_id=trace_id,
        steps=steps[:_MAX_STEPS],
        is_cut=len(steps) > _MAX_STEPS,
    )


def _log_for(request: Request, person: Context) -> Path:
    if not Desk(person).may_audit:
        message = f"The audit trail takes the permission {AUDIT_PERMISSION}."
        raise Refused("PERMISSION_DENIED", message)
    if (log := service_of(request).audit_log) is None:
        raise Refused("UNAVAILABLE", "The application has switched its audit log off.")
    return log


def _colours(tallies: Sequence[Tally]) -> dict[str, str]:
    """A CSS class for each code. Refusals take turns at the shades, so that neighbours differ."""
    tones = {code: tone_of(code) for tally in tallies for code, _ in tally.codes}
    refusals = [code for code, tone in tones.items() if tone == "bad"]
    return tones | {code: f"shade-{turn % _SHADES}" for turn, code in enumerate(refusals)}
