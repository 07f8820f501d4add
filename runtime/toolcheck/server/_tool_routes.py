"""The API's routes that list, check and call tools."""

from collections.abc import Callable, Coroutine, Iterable
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query
from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response

from .._base.text.strings import printable
from .._base.values.context import Context
from .._base.values.results import Result
from .._guard.conversations.conversation import Conversation
from .._providers.replies import read_reply
from .._providers.targets import TargetName
from . import _shapes as shapes
from ._admission import Caller, admit
from ._answers import call_response, json_response, result_body, result_response
from ._bodies import invalid, read_bytes, read_json
from ._service import metadata_of, service_of

router = APIRouter(prefix="/api", tags=["tools"])

_MAX_KEY = 255
CHECKED = (200, 400, 401, 403, 404, 413, 415, 422, 429, 500, 503)
CALLED = (*CHECKED, 202, 409, 410, 504)
_NAME = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A retry under the same key gets the first answer, and runs nothing.",
    "schema": {"type": "string", "minLength": 1, "maxLength": _MAX_KEY},
}
_ARGUMENTS = shapes.takes("The tool's arguments, exactly as the model sent them.", required=False)

Strict = Annotated[bool, Query(description="Whether the tool list is for strict mode.")]


class _DirectRoute(APIRoute):
    """For an endpoint that takes only the request. FastAPI's resolving of parameters would cost
    as much as the whole of a read call."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


async def call_tool(request: Request) -> Response:
    """Check a call and run it, or leave it waiting for a person. A tool's own code is a 422."""
    caller, key = await admit(request), idempotency_key(request)
    name, arguments = request.path_params["name"], await read_bytes(request)
    box, metadata = service_of(request).box, await metadata_of(request)
    return call_response(await box.acall(name, arguments, caller, key, metadata=metadata))


async def check_tool(request: Request) -> Response:
    """Judge a call up to its rules. No handler runs, and nothing is stored."""
    caller = await admit(request)
    name, arguments = request.path_params["name"], await read_bytes(request)
    return result_response(await service_of(request).box.acheck(name, arguments, caller))


def add_call_routes(app: FastAPI) -> None:
    """On the app itself, since an included router matches each request twice."""
    for verb, endpoint, parameters, statuses in (
        ("call", call_tool, [_NAME, KEY], CALLED),
        ("check", check_tool, [_NAME], CHECKED),
    ):
        app.router.add_api_route(
            f"/api/tools/{{name:path}}/{verb}",
            endpoint,
            methods=["POST"],
            tags=router.tags,
            responses=shapes.results(*statuses),
            openapi_extra={"parameters": parameters, **_ARGUMENTS},
            route_class_override=_DirectRoute,
        )


@router.get("/tools", response_model=list[dict[str, Any]], responses=shapes.results(401, 422))
def list_tools(
    request: Request, caller: Caller, target: TargetName = "openai", strict: Strict = False
) -> Response:
    """The tools that the caller may use, as the value of a provider request's `tools`."""
    export = service_of(request).box.export(target, strict=strict, ctx=caller)
    return json_response(export.definitions)


@router.post(
    "/respond",
    response_model=shapes.Reply,
    responses=shapes.results(400, 401, 403, 413, 415, 422),
    openapi_extra={"parameters": [KEY], **shapes.takes("The provider's response, unchanged.")},
)
async def respond(
    request: Request, caller: Caller, target: TargetName = "openai", strict: Strict = False
) -> Response:
    """Run every call in a provider's response, undoing what the tool list renamed or nulled."""
    return await answer_reply(request, caller, target, strict, await read_json(request))


async def answer_reply(
    request: Request,
    caller: Context,
    target: TargetName,
    strict: bool,
    response: Any,
    conversation: Conversation | None = None,
) -> Response:
    try:
        read_reply(target, response)
    except ValueError as error:
        raise invalid(request, [f"body: {error}"]) from None
    reply = await service_of(request).box.arespond(
        target,
        response,
        caller,
        idempotency_key(request),
        strict=strict,  # always stated, since another worker may have served the tool list
        metadata=await metadata_of(request),
        conversation=conversation,
    )
    results = tool_results(zip(reply.tools, reply.results, strict=True))
    return json_response({"messages": reply.messages, "results": results})


def tool_results(calls: Iterable[tuple[str, Result]]) -> list[dict[str, Any]]:
    return [{"tool": printable(tool), **result_body(result)} for tool, result in calls]


def idempotency_key(request: Request) -> str | None:
    """An empty key is refused, since its sender would believe that a retry is safe."""
    key = request.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= _MAX_KEY:
        raise invalid(request, [f"Idempotency-Key: must have 1 to {_MAX_KEY} characters"])
    return key
