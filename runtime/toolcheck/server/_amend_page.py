"""The form on which a person changes the arguments of a waiting call."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from .._audit.masking.shapes import MASK
from .._base.text.invisible import hidden_characters
from .._base.text.strings import printable
from .._base.values.context import Context
from .._base.values.results import Pending, Result
from .._contracts.contract import Contract
from .._guard.records.edits import NO_ARGUMENTS, declared_names, typed_value
from ._admission import Caller
from ._answers import status_of
from ._bodies import read_form, validated
from ._call_pages import after_click
from ._cards import card_for
from ._desk import desk_of
from ._rendering import HEADERS, PAGE_TAG, as_value, render, visible
from ._service import service_of
from ._shapes import Reason

router = APIRouter(tags=[PAGE_TAG], include_in_schema=False)

# An empty field leaves its argument out, so the empty text needs a spelling.
_EMPTY = '""'


@dataclass(frozen=True, slots=True)
class _Field:
    name: str
    text: str

    @property
    def key(self) -> str:
        """Its name in the form: JSON, so that any name comes back as it is, and none is ours."""
        return json.dumps(self.name)


@router.get("/calls/{call_id}/amend")
async def amend_form(request: Request, person: Caller, call_id: str, show: str = "") -> Response:
    if (pending := await _waiting(request, person, call_id)) is None:
        return _to_call(call_id)
    fields = _fields(_contract(request, pending), pending, is_shown=show == call_id)
    return await _form(request, person, pending, fields, show)


@router.post("/calls/{call_id}/amend")
async def amend(request: Request, person: Caller, call_id: str, show: str = "") -> Response:
    box, form = service_of(request).box, await read_form(request)
    reason = validated(request, Reason, {"reason": form.get("reason", "").strip() or None}).reason
    if (pending := await _waiting(request, person, call_id)) is None:
        # Nothing can be amended any more. The attempt goes on record, and its result says why.
        result = await box.aamend(call_id, person, NO_ARGUMENTS, reason)
        return await _too_late(request, person, call_id, result)

    contract = _contract(request, pending)
    offered = _fields(contract, pending, is_shown=show == call_id)
    typed = [replace(f, text=form.get(f.key, f.text).replace("\r\n", "\n")) for f in offered]
    edited = [field for field, before in zip(typed, offered, strict=True) if field != before]
    # What stands behind a mask would be overwritten with the mask itself.
    masked = [f.name for f in edited if MASK in f.text and _is_masked(pending, f.name)]
    if masked or not edited:
        problem = {"masked": masked, "is_unchanged": not edited}
        return await _form(request, person, pending, typed, show, 422, reason=reason, **problem)

    result = await box.aamend(call_id, person, _arguments(contract, pending, edited), reason)
    if result.took_effect:
        return _to_call(result.pending.id if result.pending else call_id)
    if result.replayed:
        return await _too_late(request, person, call_id, result)
    status = status_of(result)
    return await _form(request, person, pending, typed, show, status, reason=reason, refusal=result)


async def _waiting(request: Request, person: Context, call_id: str) -> Pending | None:
    card = await card_for(service_of(request).box, call_id, person)
    return card.call.pending if card and card.call.state in ("confirm", "review") else None


def _contract(request: Request, pending: Pending) -> Contract | None:
    tool = service_of(request).box.tools.get(pending.tool)
    return tool.contract if tool else None


def _fields(contract: Contract | None, pending: Pending, *, is_shown: bool) -> list[_Field]:
    """One for each argument that the call has or could have."""
    shown = pending.arguments if is_shown else pending.masked_arguments
    # A name can be sensitive too. Such an argument gets no field, and so stays as it is.
    present = [name for name in shown if name in pending.arguments]
    names = dict.fromkeys([*(declared_names(contract) if contract else ()), *present])
    return [_Field(name, _text(shown, name)) for name in names]


def _text(arguments: Mapping[str, Any], name: str) -> str:
    if name not in arguments:
        return ""
    value = arguments[name]
    return str(visible(value if value and isinstance(value, str) else as_value(value)))


def _is_masked(pending: Pending, name: str) -> bool:
    return bool(pending.arguments.get(name) != pending.masked_arguments.get(name))


def _arguments(contract: Contract | None, pending: Pending, edited: list[_Field]) -> dict[str, Any]:
    """A field that was left alone keeps its stored value, however a browser sent it back."""
    arguments = dict(pending.arguments)
    for field in edited:
        before = arguments.get(field.name)
        if not field.text:
            del arguments[field.name]
        elif field.text == _EMPTY:
            arguments[field.name] = ""
        elif isinstance(before, str):
            arguments[field.name] = _restored(field.text, before)
        else:
            arguments[field.name] = typed_value(contract, field.name, field.text, before)
    return arguments


def _restored(text: str, before: str) -> str:
    """An edited text, with the tabs, line ends and unseen characters that the form spelt out."""
    if before.count("\r\n") == before.count("\n") > 0:
        text = text.replace("\n", "\r\n")
    for character in {character for _, character in hidden_characters(before)}:
        if (escape := printable(character)) not in before:
            text = text.replace(escape, character)
    return text


async def _form(
    request: Request,
    person: Context,
    pending: Pending,
    fields: list[_Field],
    show: str,
    status: int = 200,
    **values: Any,
) -> Response:
    return render(
        request,
        "amend.html",
        status,
        desk=await desk_of(service_of(request).box, person),
        pending=pending,
        fields=fields,
        is_shown=show == pending.id,
        **{"reason": None, "refusal": None, "masked": (), "is_unchanged": False, **values},
    )


async def _too_late(request: Request, person: Context, call_id: str, result: Result) -> Response:
    status = 409 if result.replayed else status_of(result)
    return await after_click(request, person, call_id, result, status)


def _to_call(call_id: str) -> Response:
    return RedirectResponse(f"../{quote(call_id, safe='')}", 303, HEADERS)
