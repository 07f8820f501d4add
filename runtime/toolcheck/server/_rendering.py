"""Pages and their static files. Every link is relative, so the app works under any prefix."""

import functools
import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from .._audit.masking.shapes import MASK
from .._base.text.strings import as_json, printable, shorten
from .._contracts.tool import Tool
from .._guard.records.edits import declared_names
from ._language import HTML_LANGUAGES, translate
from ._service import service_of
from ._shapes import MAX_REASON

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
_STATIC = {
    "page.css": "text/css",
    "icon.svg": "image/svg+xml",
    **dict.fromkeys(("page.js", "cards.js", "shared.js"), "text/javascript"),
}
_FOLD_CHARACTERS, _FOLD_LINES = 300, 6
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


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    box = service_of(request).box
    page = _environment(box.language).get_template(template)
    link = functools.partial(_link, _way_to_root(request))
    return HTMLResponse(
        page.render(values, link=link, in_order=_ordering(box.tools)), status, HEADERS
    )


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    content = files(__package__).joinpath("static", name).read_bytes()
    return Response(content, headers=HEADERS, media_type=_STATIC[name])


def tone_of(code: str) -> str:
    return _TONES.get(code, "bad")


def visible(value: Any) -> Any:
    """Characters that reorder or hide text are spelt out, so that nobody approves a disguise."""
    if type(value) is not str:  # what a macro made is Markup, and was treated already
        return value
    return "\n".join(map(printable, value.replace("\r\n", "\n").split("\n")))


def as_value(value: Any) -> str:
    is_plain = isinstance(value, str) and value.strip()
    return value if is_plain else json.dumps(value, ensure_ascii=False, indent=2)


def route_path(request: Request) -> str:
    """The path below the prefix under which the app is mounted."""
    return str(request.scope["path"]).removeprefix(request.scope.get("root_path", "").rstrip("/"))


@functools.cache
def _environment(language: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        as_json=as_json,
        as_value=as_value,
        holds_mask=lambda value: MASK in as_json(value),
        is_long=_is_long,
        opening=_opening,
        seconds_left=lambda moment: max(0, int((moment - datetime.now(UTC)).total_seconds())),
        shorten=shorten,
        tone=tone_of,
    )
    environment.globals.update(
        _=functools.partial(translate, language),
        language=HTML_LANGUAGES[language],
        max_reason=MAX_REASON,
    )
    return environment


def _ordering(tools: Mapping[str, Tool[Any]]) -> Callable[[str, Any], Any]:
    """Puts arguments in their contract's order, so that a model cannot choose which are folded."""

    @functools.cache
    def names(tool: str) -> list[str]:
        return declared_names(tools[tool].contract) if tool in tools else []

    def in_order(tool: str, arguments: Any) -> Any:
        if not isinstance(arguments, Mapping):
            return arguments
        return {name: arguments[name] for name in names(tool) if name in arguments} | {**arguments}

    return in_order


def _is_long(value: Any) -> bool:
    text = visible(as_value(value))
    return len(text) > _FOLD_CHARACTERS or text.count("\n") >= _FOLD_LINES


def _opening(value: Any, length: int = _FOLD_CHARACTERS // 2) -> str:
    """The start of a long value, on one line."""
    text = " ".join(value.split()) if isinstance(value, str) else as_json(value)
    return shorten(printable(text[: length + 1]), length)


def _way_to_root(request: Request) -> str:
    # To a browser, an escaped slash is no step down.
    escaped = request.scope.get("raw_path", b"").lower().count(b"%2f")
    return "../" * (route_path(request).count("/") - 1 - escaped) or "./"


def _link(root: str, page: str = "", query: Mapping[str, Any] | None = None, /, **more: Any) -> str:
    stated = {key: value for key, value in {**(query or {}), **more}.items() if value}
    path = root + quote(page, errors="replace")
    return f"{path}?{urlencode(stated, errors='replace')}" if stated else path
