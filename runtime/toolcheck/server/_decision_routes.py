"""The API's routes through which a host passes on what a person decided."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from .._base.text.messages import say
from .._base.values.results import CallRecord, Pending
from . import _shapes as shapes
from ._admission import Caller
from ._answers import Refused, json_response, result_response
from ._bodies import read_model
from ._service import service_of

router = APIRouter(prefix="/api", tags=["decisions"])

Figures = dict[str, Annotated[str, Field(pattern=r"^[0-9]{1,400}(\.[0-9]{1,400})?$")]]


class Confirmation(shapes.Reason):
    budgets_used: Figures | None = Field(
        None, description="For each budget, by name, the figure `used` that the person was shown."
    )


_LISTED = shapes.results(401, 422, 503)
_DECIDED = shapes.results(200, 202, 400, 401, 403, 404, 409, 410, 413, 415, 422, 429, 500, 503, 504)
_REASON = shapes.takes(shapes.Reason, required=False)
_CONFIRMATION = shapes.takes(Confirmation, required=False)


class _Part(BaseModel):
    limit: int | None = Field(None, ge=1, le=1000, description="At most this many calls.")
    after: str | None = Field(
        None, pattern="^[0-9a-f]{32}$", description="The id of the last call of the page before."
    )
    tool: str | None = Field(None, description="Only calls of this tool.")
    search: str | None = Field(None, description="Whole words in arguments, reasons or ids.")


Part = Annotated[_Part, Query()]


@router.get("/pending", response_model=list[Pending], responses=_LISTED)
async def list_pending(request: Request, person: Caller, part: Part) -> Response:
    """The calls that this person may decide, oldest first, with their true arguments."""
    return json_response(await service_of(request).box.apending(person, **part.model_dump()))


@router.get("/pending/{call_id}", responses=_DECIDED)
async def get_outcome(request: Request, person: Caller, call_id: str) -> Response:
    """Where a call stands now, wherever it was decided. This decides nothing."""
    return result_response(await service_of(request).box.aoutcome(call_id, person))


@router.post("/pending/{call_id}/confirm", responses=_DECIDED, openapi_extra=_CONFIRMATION)
async def confirm(request: Request, person: Caller, call_id: str) -> Response:
    """Confirm one's own call, or approve another's as its reviewer. It runs at most once."""
    sent, box = await read_model(request, Confirmation), service_of(request).box
    result = await box.aconfirm(call_id, person, sent.reason, budgets_used=sent.budgets_used)
    return result_response(result)


@router.post("/pending/{call_id}/reject", responses=_DECIDED, openapi_extra=_REASON)
async def reject(request: Request, person: Caller, call_id: str) -> Response:
    """Refuse a call for good, or withdraw one's own. CANCELLED is a 200 here, and OK a 409."""
    sent = await read_model(request, shapes.Reason)
    result = await service_of(request).box.areject(call_id, person, sent.reason)
    return result_response(result, wanted="CANCELLED")


@router.post(
    "/pending/{call_id}/amend", responses=_DECIDED, openapi_extra=shapes.takes(shapes.Amendment)
)
async def amend(request: Request, person: Caller, call_id: str) -> Response:
    """Replace a call with one that its caller must confirm. It is a 409 if that came too late."""
    sent, box = await read_model(request, shapes.Amendment), service_of(request).box
    result = await box.aamend(call_id, person, sent.arguments, sent.reason)
    response = result_response(result)
    if response.status_code < 300 and not result.took_effect:
        response.status_code = 409
    return response


@router.get("/calls", response_model=list[CallRecord], responses=_LISTED)
async def list_calls(request: Request, person: Caller, part: Part) -> Response:
    """This person's own stored calls, newest first. The limit is 50 unless it is stated."""
    stated = part.model_dump(exclude_none=True)
    return json_response(await service_of(request).box.acalls(person, **stated))


@router.get("/calls/{call_id}", response_model=CallRecord, responses=_LISTED | shapes.results(404))
async def get_call(request: Request, person: Caller, call_id: str) -> Response:
    """One stored call with its state and decisions, if this person may see or settle it."""
    box = service_of(request).box
    if (record := await box.alookup(call_id, person)) is None:
        raise Refused("CONFIRMATION_NOT_FOUND", say("CONFIRMATION_NOT_FOUND", box.language))
    return json_response(record)


@router.get("/unsettled", response_model=list[Pending], responses=_LISTED)
async def list_unsettled(request: Request, person: Caller, part: Part) -> Response:
    """The calls with an unknown outcome, for holders of `settle:<tool>`."""
    return json_response(await service_of(request).box.aunsettled(person, **part.model_dump()))


@router.post(
    "/unsettled/{call_id}/settle",
    responses=_DECIDED,
    openapi_extra=shapes.takes(shapes.Settlement),
)
async def settle(request: Request, person: Caller, call_id: str) -> Response:
    """Record what a person found. It is a 409 if the call was settled the other way before."""
    sent, box = await read_model(request, shapes.Settlement), service_of(request).box
    result = await box.asettle(call_id, person, done=sent.done, reason=sent.reason)
    return result_response(result, wanted="OK" if sent.done else "CANCELLED")
