"""The API's routes through which a host passes on what a person decided."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from .._values.results import Pending
from . import _shapes as shapes
from ._admission import Caller
from ._answers import json_response, result_response
from ._bodies import read_model
from ._service import service_of

router = APIRouter(prefix="/api", tags=["decisions"])

_LISTED = shapes.results(401, 503)
_DECIDED = shapes.results(200, 202, 400, 401, 403, 404, 409, 410, 413, 415, 422, 500, 503, 504)
_REASON = shapes.takes(shapes.Reason, required=False)


@router.get("/pending", response_model=list[Pending], responses=_LISTED)
async def list_pending(request: Request, person: Caller) -> Response:
    """The calls that this person may decide, oldest first, with their true arguments."""
    return json_response(await service_of(request).box.apending(person))


@router.get("/pending/{call_id}", responses=_DECIDED)
async def get_outcome(request: Request, person: Caller, call_id: str) -> Response:
    """Where a call stands now, wherever it was decided. This decides nothing."""
    return result_response(await service_of(request).box.aoutcome(call_id, person))


@router.post("/pending/{call_id}/confirm", responses=_DECIDED, openapi_extra=_REASON)
async def confirm(request: Request, person: Caller, call_id: str) -> Response:
    """Confirm one's own call, or approve another's as its reviewer. It runs at most once."""
    sent = await read_model(request, shapes.Reason)
    return result_response(await service_of(request).box.aconfirm(call_id, person, sent.reason))


@router.post("/pending/{call_id}/reject", responses=_DECIDED, openapi_extra=_REASON)
async def reject(request: Request, person: Caller, call_id: str) -> Response:
    """Refuse a call for good. CANCELLED is a 200 here, and a call that has run is a 409."""
    sent = await read_model(request, shapes.Reason)
    result = await service_of(request).box.areject(call_id, person, sent.reason)
    return result_response(result, wanted="CANCELLED")


@router.get("/unsettled", response_model=list[Pending], responses=_LISTED)
async def list_unsettled(request: Request, person: Caller) -> Response:
    """The calls with an unknown outcome, for holders of `settle:<tool>`."""
    return json_response(await service_of(request).box.aunsettled(person))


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
