"""Results as HTTP responses."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

import jiter
from starlette.responses import Response

from .._base.text.messages import LANGUAGES, say
from .._base.values.results import Result
from .._guard.records.views import pending_reference

STATUSES = {
    "OK": 200,
    "NEED_CONFIRM": 202,
    "NEED_REVIEW": 202,
    "INVALID_JSON": 400,
    "UNAUTHENTICATED": 401,
    "CONTEXT_MISSING": 403,
    "PERMISSION_DENIED": 403,
    "CROSS_SITE_REQUEST": 403,
    "UNKNOWN_TOOL": 404,
    "CONFIRMATION_NOT_FOUND": 404,
    "CONVERSATION_NOT_FOUND": 404,
    "NO_SUCH_ROUTE": 404,
    "METHOD_NOT_ALLOWED": 405,
    "CANCELLED": 409,
    "IN_PROGRESS": 409,
    "IDEMPOTENCY_CONFLICT": 409,
    "CONFIRMATION_EXPIRED": 410,
    "LIMIT_EXCEEDED": 413,
    "UNSUPPORTED_MEDIA_TYPE": 415,
    "INVALID_ARGUMENT": 422,
    "UNSOURCED_VALUE": 422,
    "CHECK_FAILED": 422,
    "BUDGET_EXCEEDED": 429,
    "INTERNAL_ERROR": 500,
    "OUTCOME_UNKNOWN": 500,
    "MODEL_UNAVAILABLE": 502,
    "UNAVAILABLE": 503,
    "TIMEOUT": 504,
}
_OWN_CODE = 422
_OVER_BUDGET = {say("BUDGET_EXCEEDED", language) for language in LANGUAGES}
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


class Refused(Exception):
    """Ends a request that never reached the Toolbox, with a result like any other."""

    def __init__(
        self,
        code: str,
        message: str,
        errors: Iterable[str] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(code)
        self.result = Result(code, message, secrets.token_hex(16), errors=tuple(errors))
        self.headers = headers or {}


def status_of(result: Result, wanted: str = "OK") -> int:
    """`wanted` is the code that means success: CANCELLED, for one who rejects."""
    if result.code == wanted:
        return 200
    if result.code == "BUDGET_EXCEEDED" and result.message not in _OVER_BUDGET:
        return _OWN_CODE  # a tool's own code of that name
    return 409 if result.success else STATUSES.get(result.code, _OWN_CODE)


def result_body(result: Result) -> dict[str, Any]:
    """What the model reads, and after it whatever there is for the host alone."""
    body = result.to_dict()
    if result.violations:
        body["violations"] = result.violations
    if result.repairs:
        body["repairs"] = result.repairs
    if result.retryable:
        body["retryable"] = True
    if result.needs:
        body["needs"] = result.needs
    if result.call_id:
        body["call_id"] = result.call_id
    if result.took_effect is not None:
        body["took_effect"] = result.took_effect
    if result.pending:
        body["pending"] = pending_reference(result.pending)
    return body


def json_response(value: Any, status: int = 200) -> Response:
    return Response(jiter.to_json(value), status, _HEADERS, "application/json")


def result_response(result: Result, wanted: str = "OK") -> Response:
    return json_response(result_body(result), status_of(result, wanted))


def call_response(result: Result) -> Response:
    """The answer to a new call. A retry gets the same body, so a header tells it apart."""
    response = result_response(result)
    if result.replayed:
        response.headers["idempotent-replayed"] = "true"
    return response
