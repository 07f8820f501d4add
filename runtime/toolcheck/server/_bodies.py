"""Reading a request's body: within the Toolbox's limits, and as strictly as arguments."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request

from .._base.text.decimals import parse_keeping_digits
from .._base.text.jsontext import JsonError
from .._base.text.messages import say
from .._base.text.strings import printable, shorten
from .._base.values.arguments import LimitError, Limits, parse_arguments
from ._admission import require_browser_origin
from ._answers import Refused
from ._service import service_of

ModelT = TypeVar("ModelT", bound=BaseModel)

_JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_MAX_ERRORS = 20
_LONG_BODY = 64 << 10  # parsing more would hold up the event loop


async def read_bytes(
    request: Request, media_type: str = _JSON, limits: Limits | None = None
) -> bytes:
    """The body as it was sent, or a stand-in that is one byte too long if it is over the limit.

    The Toolbox refuses the stand-in by its length, so such a call is answered and audited like
    any other, though it was never read to its end.
    """
    stated = request.headers.get("content-type", media_type)
    if stated.partition(";")[0].strip().lower() != media_type:
        raise Refused("UNSUPPORTED_MEDIA_TYPE", f"Send the body as {media_type}.")
    limit = (limits or service_of(request).box.limits).max_bytes
    length = request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > limit:
        return bytes(limit + 1)
    body = bytearray()
    try:
        async for chunk in request.stream():
            if len(body) + len(chunk) > limit:
                return bytes(limit + 1)
            body += chunk
    except ClientDisconnect:
        raise _refusal(request, JsonError("cut_off")) from None
    return bytes(body)


async def read_json(request: Request, limits: Limits | None = None) -> Any:
    """A body that may hold a call's arguments, whose decimals keep their digits."""
    limits = limits or service_of(request).box.limits
    body = await read_bytes(request, limits=limits)
    try:
        if len(body) > _LONG_BODY:
            return await run_in_threadpool(_parsed, body, limits)
        return _parsed(body, limits)
    except (JsonError, LimitError) as error:
        raise _refusal(request, error) from None


async def read_model(request: Request, model: type[ModelT], limits: Limits | None = None) -> ModelT:
    return validated(request, model, await read_json(request, limits))


async def read_form(request: Request) -> dict[str, str]:
    require_browser_origin(request)
    body, limit = await read_bytes(request, _FORM), service_of(request).box.limits.max_bytes
    if len(body) > limit:
        raise _refusal(request, LimitError("bytes", limit))
    # A browser sends each line break as two characters, though it counts it as one.
    fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return {name: text.replace("\r\n", "\n") for name, text in fields}


def invalid(request: Request, errors: Iterable[str]) -> Refused:
    message = say("INVALID_ARGUMENT", service_of(request).box.language)
    return Refused("INVALID_ARGUMENT", message, list(errors)[:_MAX_ERRORS])


def complaint(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors, without the value that it holds."""
    place = ".".join(map(str, error["loc"])) or "body"
    return f"{shorten(printable(place), 100)}: {error['msg']}"


def validated(request: Request, model: type[ModelT], value: Any) -> ModelT:
    if type(value) is not dict:
        raise invalid(request, ["body: must be an object"])
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise invalid(request, map(complaint, error.errors())) from None


def _parsed(body: bytes, limits: Limits) -> Any:
    within_limits = parse_arguments(body, limits)[0]
    return within_limits and parse_keeping_digits(body)


def _refusal(request: Request, error: JsonError | LimitError) -> Refused:
    code = "INVALID_JSON" if isinstance(error, JsonError) else "LIMIT_EXCEEDED"
    language = service_of(request).box.language
    return Refused(code, say(code, language), [error.sentence(language)])
