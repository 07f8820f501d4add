"""Amending a waiting call: a form, a look at the change, and only then the amendment.

Each step posts the whole form, so that nothing typed is lost and the service keeps nothing.
"""

import functools
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from .._audit.masking.shapes import MASK
from .._base.text.decimals import plain_json
from .._base.values.context import Context
from .._base.values.results import Pending, Result
from .._contracts.contract import Contract
from .._guard.records.edits import NO_ARGUMENTS
from ._admission import Caller
from ._answers import status_of
from ._bodies import read_form
from ._call_pages import after_click
from ._cards import card_for
from ._desk import desk_of
from ._fields import Field, arguments_from, fields_for
from ._rendering import HEADERS, PAGE_TAG, render
from ._service import service_of
from ._shapes import MAX_REASON

router = APIRouter(tags=[PAGE_TAG], include_in_schema=False)


@router.get("/calls/{call_id}/amend")
async def amend_form(request: Request, person: Caller, call_id: str, show: str = "") -> Response:
    if (views := await _waiting(request, person, call_id)) is None:
        return _to_call(call_id)
    pending, view = views[0], views[0] if show == call_id else views[1]
    return await _page(request, person, pending, view, edited=[], reason="")


@router.post("/calls/{call_id}/amend")
async def amend(request: Request, person: Caller, call_id: str, show: str = "") -> Response:
    box, form = service_of(request).box, await read_form(request)
    step, reason = form.get("step"), form.get("reason", "").strip()
    if (views := await _waiting(request, person, call_id)) is None:
        # Nothing can be amended any more. The attempt goes on record, and its result says why.
        result = await box.aamend(call_id, person, NO_ARGUMENTS, reason or None)
        return await _too_late(request, person, call_id, result)

    pending, view = views[0], views[0] if show == call_id else views[1]
    contract = _contract(request, pending)
    edited = [
        replace(field, text=form[field.key])
        for field in fields_for(contract, pending, view.arguments)
        if form.get(field.key, field.text) != field.text
    ]
    page = functools.partial(_page, request, person, pending, edited=edited, reason=reason)
    if step in ("show", "edit"):
        return await page(pending if step == "show" else view)
    # What stands behind a mask would be overwritten with the mask itself.
    hidden = {n for n, value in pending.arguments.items() if views[1].arguments.get(n) != value}
    masked = [field.title for field in edited if MASK in field.text and field.name in hidden]
    if masked or not edited or len(reason) > MAX_REASON or any(f.has_stray_point for f in edited):
        return await page(view, 422, masked=masked, is_unchanged=not edited)

    arguments = arguments_from(contract, pending, edited)
    if step != "send":
        return await page(view, after=plain_json(arguments))
    result = await box.aamend(call_id, person, arguments, reason or None)
    if result.took_effect:
        return _to_call(result.call_id or call_id)
    if result.replayed:
        return await _too_late(request, person, call_id, result)
    return await page(view, status_of(result), refusal=result)


async def _waiting(
    request: Request, person: Context, call_id: str
) -> tuple[Pending, Pending] | None:
    """The call with its true values, and with its secrets masked."""
    card = await card_for(service_of(request).box, call_id, person)
    if card and card.call.pending and card.screen and card.call.state in ("confirm", "review"):
        return card.call.pending, card.screen
    return None


def _contract(request: Request, pending: Pending) -> Contract | None:
    tool = service_of(request).box.tools.get(pending.tool)
    return tool.contract if tool else None


async def _page(
    request: Request,
    person: Context,
    pending: Pending,
    view: Pending,
    status: int = 200,
    *,
    edited: list[Field],
    **values: Any,
) -> Response:
    """The form with what was typed into it. Given `after`, the look at the change instead."""
    contract, typed = _contract(request, pending), {field.name: field for field in edited}
    offered = fields_for(contract, pending, view.arguments)
    return render(
        request,
        "amend.html",
        status,
        desk=await desk_of(service_of(request).box, person),
        view=view,
        fields=[typed.get(field.name, field) for field in offered],
        edited=edited,
        filled=[name for name in view.arguments if contract and name in contract.fill],
        is_shown=view is pending,
        has_hidden=view.arguments != pending.arguments,
        **{"after": None, "refusal": None, "masked": (), "is_unchanged": False, **values},
    )


async def _too_late(request: Request, person: Context, call_id: str, result: Result) -> Response:
    status = 409 if result.replayed else status_of(result)
    return await after_click(request, person, call_id, result, status)


def _to_call(call_id: str) -> Response:
    return RedirectResponse(f"../{quote(call_id, safe='')}", 303, HEADERS)
