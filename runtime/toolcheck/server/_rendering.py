"""Pages and their static files. Every link is relative, so the app works under any prefix."""

import functools
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from .._masking.shapes import MASK
from .._text.strings import as_json, printable, shorten

PAGE_TAG = "page"

router = APIRouter(include_in_schema=False)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "content-security-policy": _POLICY,
    "cache-control": "no-store",
    # With no-referrer, a browser would also withhold the Origin of our own forms.
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_STATIC = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}
_UNITS = (("h", 3600), ("min", 60))
_TONES = {
    "OK": "good",
    "NEED_CONFIRM": "waiting",
    "NEED_REVIEW": "waiting",
    "IN_PROGRESS": "waiting",
    "STARTED": "plain",
    "CANCELLED": "plain",
    "CONFIRMATION_EXPIRED": "plain",
    "OUTCOME_UNKNOWN": "warning",
}


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(_environment().get_template(template).render(values), status, HEADERS)


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    content = files(__package__).joinpath("static", name).read_bytes()
    return Response(content, headers=HEADERS, media_type=_STATIC[name])


def tone_of(code: str) -> str:
    return _TONES.get(code, "bad")


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        as_json=as_json,
        as_value=_as_value,
        holds_mask=lambda value: MASK in as_json(value),
        seconds_left=lambda moment: int((moment - datetime.now(UTC)).total_seconds()),
        shorten=shorten,
        span=_span,
        tone=tone_of,
    )
    environment.globals.update(link=_link)
    return environment


def _visible(value: Any) -> Any:
    """Characters that reorder or hide text are spelt out, so that nobody approves a disguise."""
    if type(value) is not str:  # what a macro made is Markup, and was treated already
        return value
    return "\n".join(map(printable, value.replace("\r\n", "\n").split("\n")))


def _as_value(value: Any) -> str:
    is_plain = isinstance(value, str) and value.strip()
    return value if is_plain else json.dumps(value, ensure_ascii=False, indent=2)


def _span(seconds: int) -> str:
    """As page.js words it."""
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{max(seconds, 0)} s"


def _link(page: str, query: Mapping[str, Any] | None = None, /, **more: Any) -> str:
    stated = {key: value for key, value in {**(query or {}), **more}.items() if value}
    return f"{page}?{urlencode(stated, errors='replace')}" if stated else page
