"""The pages on which a person decides waiting calls, and settles unknown outcomes."""

from typing import Literal, TypeAlias

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from .._values.results import Result
from ._admission import Caller
from ._answers import status_of
from ._bodies import read_form, validated
from ._desk import Desk, desk_of, desk_or_empty
from ._rendering import HEADERS, PAGE_TAG, render
from ._service import service_of
from ._shapes import MAX_REASON, Reason

router = APIRouter(tags=[PAGE_TAG], include_in_schema=False)

Verdict: TypeAlias = Literal["approve", "reject", "done", "not_done"]

_MAX_CARDS = 100
_WANTED = {"approve": "OK", "reject": "CANCELLED", "done": "OK", "not_done": "CANCELLED"}
_HEADLINES = {
    ("approve", "OK"): "Approved and done",
    ("approve", "CANCELLED"): "Already rejected",
    ("approve", "NEED_REVIEW"): "Confirmed. It now waits for a second person",
    ("approve", "NEED_CONFIRM"): "The call has changed, so its caller must confirm it again",
    ("reject", "CANCELLED"): "Rejected",
    ("reject", "OK"): "Too late to reject: it has already run",
    ("reject", "NEED_CONFIRM"): "Not rejected: a changed call has taken its place",
    ("reject", "NEED_REVIEW"): "Not rejected: a changed call has taken its place",
    ("done", "OK"): "Settled as done",
    ("done", "CANCELLED"): "Already settled as not done",
    ("not_done", "CANCELLED"): "Settled as not done",
    ("not_done", "OK"): "Already known to be done",
}
_HEADLINES_BY_CODE = {
    "IN_PROGRESS": "Already approved, and still running",
    "OUTCOME_UNKNOWN": "The outcome is unknown",
    "CONFIRMATION_EXPIRED": "Expired",
    "CONFIRMATION_NOT_FOUND": "Not found",
    "UNAVAILABLE": "Not decided. Try again",
}


class DecisionForm(Reason):
    call: str
    verdict: Verdict


@router.get("/")
async def inbox(request: Request, person: Caller, show: str = "", seen: str = "") -> Response:
    """`show` names the one call whose sensitive values are sent to the browser."""
    desk = await desk_of(service_of(request).box, person)
    return _cards("inbox.html", desk, seen, show)


@router.get("/unknown")
async def unknown_outcomes(request: Request, person: Caller, seen: str = "") -> Response:
    return _cards("unknown.html", await desk_of(service_of(request).box, person), seen)


@router.post("/decide")
async def decide(request: Request, person: Caller) -> Response:
    form, box = validated(request, DecisionForm, await read_form(request)), service_of(request).box
    reason, settles = (form.reason or "").strip() or None, form.verdict in ("done", "not_done")
    if settles:
        result = await box.asettle(form.call, person, done=form.verdict == "done", reason=reason)
    else:
        act = box.aconfirm if form.verdict == "approve" else box.areject
        result = await act(form.call, person, reason)
    desk = await desk_or_empty(box, person)
    # A rule that refuses a confirmation leaves the call waiting, to try again or to reject.
    listed = any(call.id == form.call for call in (desk.unsettled if settles else desk.pending))
    is_open = listed or result.code == "UNAVAILABLE"
    return render(
        "outcome.html",
        status_of(result, _WANTED[form.verdict]),
        desk=desk,
        result=result,
        headline=_headline(form.verdict, result, is_open),
        is_open=is_open,
        settles=settles,
    )


def _cards(template: str, desk: Desk, seen: str, show: str = "") -> Response:
    if seen == desk.version:
        return Response(status_code=204, headers=HEADERS)
    return render(template, desk=desk, show=show, max_cards=_MAX_CARDS, max_reason=MAX_REASON)


def _headline(verdict: Verdict, result: Result, is_open: bool) -> str:
    refused = "Nothing ran, and the call is still waiting" if is_open else "It did not succeed"
    return _HEADLINES.get((verdict, result.code)) or _HEADLINES_BY_CODE.get(result.code, refused)
