"""The pages on which a person follows calls, decides them, and settles unknown outcomes."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field, Json
from starlette.requests import Request
from starlette.responses import Response

from .._base.values.context import Context
from .._base.values.results import CallRecord, Pending, Result, UnavailableError
from .._store.records import digest
from ._admission import Caller
from ._answers import status_of
from ._bodies import read_form, validated
from ._cards import Card, card_for, card_of
from ._decision_routes import Figures
from ._desk import Desk, desk_of
from ._rendering import HEADERS, PAGE_TAG, render
from ._service import service_of
from ._shapes import Reason

router = APIRouter(tags=[PAGE_TAG], include_in_schema=False)

PAGE_SIZE = 25

_MAX_WATCHED = 100
_WANTED = {"approve": "OK", "reject": "CANCELLED", "done": "OK", "not_done": "CANCELLED"}


class DecisionForm(Reason):
    call: str
    verdict: Literal["approve", "reject", "done", "not_done"]
    budgets_used: Json[Figures] | None = None


class _View(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, frozen=True)

    search: str = ""
    tool: str = ""
    after: str = Field("", pattern="^([0-9a-f]{32})?$")
    #: The one call whose sensitive values are sent to the browser.
    show: str = ""
    #: From an open page: the version that it has, and the cards on it that can still change.
    seen: str = ""
    watch: list[str] = Field([], max_length=_MAX_WATCHED)


View = Annotated[_View, Query()]


@router.get("/")
async def inbox(request: Request, person: Caller, view: View) -> Response:
    return await _list(request, person, view, "inbox", service_of(request).box.apending)


@router.get("/unknown")
async def unknown_outcomes(request: Request, person: Caller, view: View) -> Response:
    return await _list(request, person, view, "unknown", service_of(request).box.aunsettled)


@router.get("/calls")
async def own_calls(request: Request, person: Caller, view: View) -> Response:
    return await _list(request, person, view, "calls", service_of(request).box.acalls)


@router.get("/calls/{call_id}")
async def one_call(request: Request, person: Caller, call_id: str, view: View) -> Response:
    box = service_of(request).box
    card, desk = await card_for(box, call_id, person), await desk_of(box, person)
    cards = [card] if card else []
    if (version := _version(desk, cards)) == view.seen:
        return Response(status_code=204, headers=HEADERS)
    values = {"call_id": call_id, "cards": cards, "version": version, "show": view.show}
    return render(request, "call.html", 200 if card else 404, desk=desk, **values)


@router.post("/decide")
async def decide(request: Request, person: Caller) -> Response:
    form = validated(request, DecisionForm, await read_form(request))
    box, reason = service_of(request).box, (form.reason or "").strip() or None
    settles = form.verdict in ("done", "not_done")
    if settles:
        result = await box.asettle(form.call, person, done=form.verdict == "done", reason=reason)
    elif form.verdict == "approve":
        result = await box.aconfirm(form.call, person, reason, budgets_used=form.budgets_used)
    else:
        result = await box.areject(form.call, person, reason)
    status = status_of(result, _WANTED[form.verdict])
    return await after_click(request, person, form.call, result, status, settles=settles)


async def after_click(
    request: Request,
    person: Context,
    call_id: str,
    result: Result,
    status: int,
    *,
    settles: bool = False,
) -> Response:
    """The call as it now stands, and under it what this one click did."""
    box, cards = service_of(request).box, []
    with contextlib.suppress(UnavailableError):
        if card := await card_for(box, call_id, person):
            cards.append(card)
    desk = await desk_of(box, person)
    values = {"call_id": call_id, "cards": cards, "version": "", "show": ""}
    return render(request, "call.html", status, desk=desk, click=result, settles=settles, **values)


async def _list(
    request: Request,
    person: Context,
    view: _View,
    name: str,
    listing: Callable[..., Awaitable[Sequence[Pending | CallRecord]]],
) -> Response:
    box, filters = service_of(request).box, {"search": view.search, "tool": view.tool}
    stated: dict[str, Any] = {k: v or None for k, v in {**filters, "after": view.after}.items()}
    found = await listing(person, limit=PAGE_SIZE + 1, **stated)
    cards = [await card_of(box, call, person) for call in found[:PAGE_SIZE]]
    # A card that has left the list may have ended in any way, or only moved to the next page.
    unlisted = sorted(set(view.watch) - {card.call.id for card in cards})
    others = [card for call_id in unlisted if (card := await card_for(box, call_id, person))]
    desk, has_more = await desk_of(box, person), len(found) > PAGE_SIZE
    if (version := _version(desk, cards + others, has_more)) == view.seen:
        return Response(status_code=204, headers=HEADERS)
    return render(
        request,
        "list.html",
        here=name,
        desk=desk,
        cards=cards,
        others=others,
        version=version,
        show=view.show,
        filters=filters,
        after=view.after,
        has_more=has_more,
        tools=sorted(box.tools),
    )


def _version(desk: Desk, cards: Sequence[Card], has_more: bool = False) -> str:
    versions = [card.version + card.figures for card in cards]
    return digest(desk.owner, desk.to_decide, desk.to_settle, versions, has_more)[:16]
