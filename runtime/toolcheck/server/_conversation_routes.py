"""The API's routes that take a call together with its conversation, for `x-from`.

They are routes of their own because the body of a plain call is the model's. If messages could
stand in it, a model could give any value a source.
"""

from typing import Any

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from .._guard.conversations.conversation import Conversation
from .._providers.targets import TargetName
from . import _shapes as shapes
from ._admission import Caller
from ._answers import call_response, result_response
from ._bodies import invalid, read_model
from ._service import metadata_of, service_of
from ._tool_routes import CALLED, CHECKED, KEY, Strict, answer_reply, idempotency_key

router = APIRouter(prefix="/api/conversation", tags=["tools"])


@router.post(
    "/call",
    responses=shapes.results(*CALLED),
    openapi_extra={"parameters": [KEY], **shapes.takes(shapes.CallInConversation)},
)
async def call_in_conversation(
    request: Request, caller: Caller, target: TargetName = "openai"
) -> Response:
    """Call a tool whose marked values must come from these messages."""
    key, box = idempotency_key(request), service_of(request).box
    sent, conversation = await _read(request, shapes.CallInConversation, target)
    metadata = await metadata_of(request)
    result = await box.acall(
        sent.name, sent.arguments, caller, key, metadata=metadata, conversation=conversation
    )
    return call_response(result)


@router.post(
    "/check",
    responses=shapes.results(*CHECKED),
    openapi_extra=shapes.takes(shapes.CallInConversation),
)
async def check_in_conversation(
    request: Request, caller: Caller, target: TargetName = "openai"
) -> Response:
    """Say what that call would do. No handler runs, and nothing is stored."""
    sent, conversation = await _read(request, shapes.CallInConversation, target)
    box = service_of(request).box
    return result_response(
        await box.acheck(sent.name, sent.arguments, caller, conversation=conversation)
    )


@router.post(
    "/respond",
    response_model=shapes.Reply,
    responses=shapes.results(400, 401, 403, 413, 415, 422),
    openapi_extra={"parameters": [KEY], **shapes.takes(shapes.ResponseInConversation)},
)
async def respond_in_conversation(
    request: Request, caller: Caller, target: TargetName = "openai", strict: Strict = False
) -> Response:
    """Run every call in a provider's response to these messages."""
    sent, conversation = await _read(request, shapes.ResponseInConversation, target)
    return await answer_reply(request, caller, target, strict, sent.response, conversation)


async def _read(
    request: Request, model: type[shapes.InConversation], target: TargetName
) -> tuple[Any, Conversation]:
    sent = await read_model(request, model, service_of(request).conversation_limits)
    try:
        return sent, await run_in_threadpool(Conversation.from_messages, target, sent.messages)
    except ValueError as error:
        raise invalid(request, [str(error)]) from None
