"""Whatever goes wrong ends in a result: as JSON from the API, and as a page for a person."""

import logging
from typing import Any
from urllib.parse import quote

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from .._base.text.messages import say
from .._base.values.results import UnavailableError
from ._answers import Refused, result_response, status_of
from ._bodies import complaint, invalid
from ._rendering import PAGE_TAG, render, route_path
from ._service import service_of

log = logging.getLogger("toolcheck")


async def _refused(request: Request, refusal: Refused) -> Response:
    result = refusal.result
    if _is_for_a_person(request):
        values = {"result": result, "sign_in": _sign_in_link(request)}
        response = render(request, "failure.html", status_of(result), **values)
    else:
        response = result_response(result)
    response.headers.update(refusal.headers)
    return response


def _is_for_a_person(request: Request) -> bool:
    if PAGE_TAG in getattr(request.scope.get("route"), "tags", ()):
        return True
    is_browser = "text/html" in request.headers.get("accept", "")
    return is_browser and not route_path(request).startswith("/api/")


def _sign_in_link(request: Request) -> str | None:
    """The host's link, with the address to come back to in the place of `{next}`."""
    url, scope = service_of(request).sign_in_url, request.scope
    back = quote(scope["path"], errors="replace")
    if request.method != "GET":
        back = f"{scope.get('root_path', '')}/"
    elif query := scope["query_string"].decode(errors="replace"):
        back += f"?{query}"
    return url and url.replace("{next}", quote(back, safe="/"))


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    return await _refused(request, invalid(request, map(complaint, error.errors())))


async def _unavailable(request: Request, error: UnavailableError) -> Response:
    refusal = Refused("UNAVAILABLE", say("UNAVAILABLE", service_of(request).box.language))
    log.error("trace %s: %s", refusal.result.trace_id, error)
    return await _refused(request, refusal)


async def _no_route(request: Request, error: HTTPException) -> Response:
    return await _refused(request, Refused("NO_SUCH_ROUTE", "There is no such route."))


async def _wrong_method(request: Request, error: HTTPException) -> Response:
    message = "This route does not take that method."
    return await _refused(request, Refused("METHOD_NOT_ALLOWED", message, (), error.headers))


async def _unexpected(request: Request, error: Exception) -> Response:
    """Starlette raises the error again afterwards, so the server logs its traceback."""
    refusal = Refused("INTERNAL_ERROR", "The service failed unexpectedly.")
    log.error("trace %s: the service failed with %s", refusal.result.trace_id, type(error).__name__)
    return await _refused(request, refusal)


HANDLERS: dict[int | type[Exception], Any] = {
    Refused: _refused,
    RequestValidationError: _invalid,
    UnavailableError: _unavailable,
    404: _no_route,
    405: _wrong_method,
    Exception: _unexpected,
}
