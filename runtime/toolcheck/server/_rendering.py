"""Pages and their static files. Every link is relative, so the app works under any prefix."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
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
from .._base.values.results import Amendment
from .._contracts.tool import Tool
from .._guard.records.views import figures_in
from .._guard.titles import root_of, titles_at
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
_AROUND = 30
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
        page.render(values, link=link, titles_of=_titling(box.tools)), status, HEADERS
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
        differing=_differing,
        holds_mask=lambda value: MASK in as_json(value),
        is_long=_is_long,
        opening=_opening,
        seconds_left=lambda moment: max(0, int((moment - datetime.now(UTC)).total_seconds())),
        shorten=shorten,
        tone=tone_of,
    )
    environment.globals.update(
        _=functools.partial(translate, language),
        figures_in=figures_in,
        first_values=_first_values,
        language=HTML_LANGUAGES[language],
        max_reason=MAX_REASON,
    )
    return environment


def _titling(tools: Mapping[str, Tool[Any]]) -> Callable[[str | None], dict[str, str]]:
    """For each tool, the titles of its arguments, in its contract's order."""
    return functools.cache(
        lambda tool: titles_at(root_of(tools[tool].contract)) if tool in tools else {}
    )


def _first_values(amendments: Sequence[Amendment]) -> tuple[list[str], dict[str, Any]]:
    """The names of all the arguments that were changed, and the values that they had at first."""
    first: dict[str, Mapping[str, Any]] = {}
    for made in amendments:
        first |= {name: made.before for name in (*made.before, *made.after) if name not in first}
    return list(first), {name: before[name] for name, before in first.items() if name in before}


def _differing(old: Any, new: Any) -> list[str]:
    """Of two long values, only the part in which they differ, with a little around it."""
    texts = [value if isinstance(value, str) else as_json(value) for value in (old, new)]
    start = _alike(*texts)
    end = _alike(*(text[start:][::-1] for text in texts))
    start, end = max(0, start - _AROUND), max(0, end - _AROUND)
    return ["…" * bool(start) + text[start : len(text) - end] + "…" * bool(end) for text in texts]


def _alike(one: str, other: str) -> int:
    """How many characters the two have in common at their start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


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
