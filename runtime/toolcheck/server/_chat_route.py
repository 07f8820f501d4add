"""The API's routes for the chat loop, and for the conversations that it keeps."""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Path
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from .._base.text.messages import say
from .._base.text.strings import printable
from .._base.values.context import Context
from .._base.values.results import Result, UnavailableError
from .._store import liveness
from .._store.conversations import StoredConversation
from . import _shapes as shapes
from ._admission import Caller
from ._answers import Refused, json_response, result_response
from ._bodies import invalid, read_model
from ._service import metadata_of, service_of
from ._tool_routes import tool_results

if TYPE_CHECKING:
    from ..chat import Chat, Turn

log = logging.getLogger("toolcheck")

router = APIRouter(prefix="/api", tags=["chat"])

ConversationId = Annotated[str, Path(pattern=shapes.CONVERSATION_ID)]


@router.post(
    "/tool-chat",
    response_model=shapes.ChatAnswer,
    responses=shapes.results(400, 401, 403, 404, 409, 413, 415, 422, 502, 503),
    openapi_extra=shapes.takes(shapes.ChatMessage),
)
async def tool_chat(request: Request, caller: Caller) -> Response:
    """Let the model answer one message with the caller's tools."""
    sent, service = await read_model(request, shapes.ChatMessage), service_of(request)
    if sent.message is None and sent.conversation_id is None:
        raise invalid(request, ["message: it is required without a conversation_id"])
    if service.chat is None:
        mend = "Set TOOLCHECK_MODEL or [tool.toolcheck.chat], or pass chat= to create_app."
        raise Refused("UNAVAILABLE", "No model is configured.", [mend])
    from ..chat import ChatError  # only now, since the chat extra is optional

    calls: list[tuple[str, Result]] = []
    try:
        # Making a client reads the certificate store from disk.
        chat = await run_in_threadpool(service.chat, service.box, caller)
        with contextlib.closing(chat):
            observer = chat.on_result

            def keep(tool: str, arguments: object, result: Result) -> None:
                calls.append((tool, result))
                if observer:
                    observer(tool, arguments, result)

            chat.on_result = keep
            if service.metadata:
                chat.metadata = await metadata_of(request)
            if sent.conversation_id is None:
                turn = await chat.asend(sent.message or "")
            else:
                stored = _stored(request, sent.conversation_id, caller)
                turn = await _stored_turn(request, chat, stored, sent.message)
    except ChatError as error:
        # The cause names the model's address, which is the operator's business.
        failure = Refused("MODEL_UNAVAILABLE", "The model could not be asked.").result
        log.error("trace %s: %s", failure.trace_id, printable(str(error)))
        failure.data = {"results": tool_results(calls)}  # these calls were made all the same
        return result_response(failure)
    return json_response(
        {
            "answer": turn.answer.encode(errors="replace").decode(),  # half an emoji is no JSON
            "stopped": turn.stopped,
            "results": tool_results(calls),
            "pending": turn.pending,
        }
    )


@router.get(
    "/conversations/{conversation_id}",
    response_model=shapes.Conversation,
    responses=shapes.results(401, 403, 404, 422, 503),
)
def read_conversation(
    request: Request, caller: Caller, conversation_id: ConversationId
) -> Response:
    """One of this person's conversations, unmasked, and its calls that still wait."""
    messages = _stored(request, conversation_id, caller).read()
    if not messages:
        raise _not_found()
    pending = service_of(request).box.follow("openai", messages, caller).pending
    return json_response({"messages": messages, "pending": pending})


@router.delete(
    "/conversations/{conversation_id}",
    status_code=204,
    responses=shapes.results(401, 403, 404, 422, 503),
)
def delete_conversation(
    request: Request, caller: Caller, conversation_id: ConversationId
) -> Response:
    """Forget one of this person's conversations. Its calls stay as they are."""
    if not _stored(request, conversation_id, caller).delete():
        raise _not_found()
    return Response(status_code=204)


async def _stored_turn(
    request: Request, chat: "Chat", stored: StoredConversation, message: str | None
) -> "Turn":
    from ..chat import Turn

    async def save() -> None:
        if not await run_in_threadpool(stored.save, chat.messages):
            raise Refused("CANCELLED", "The conversation was deleted, or another turn took over.")

    async with _taking_the_turn(stored) as text:
        limit = service_of(request).conversation_limits.max_bytes
        if len(text.encode()) + len((message or "").encode()) > limit:
            mend = f"A conversation may take {limit} bytes. Start one under a new conversation_id."
            raise Refused("LIMIT_EXCEEDED", "The conversation is too long.", [mend])
        history = await run_in_threadpool(json.loads, text)
        if not (history or message):
            raise _not_found()
        chat.messages, chat._save = history or list(chat.messages), save
        try:
            if message is not None:
                return await chat.asend(message)
            waiting = await run_in_threadpool(chat._catch_up)
            # With nothing to answer, as after a second click, the model is not asked.
            if chat.messages[-1]["role"] == "assistant":
                return Turn("answered", "", (), tuple(waiting))
            return await chat.aresume()
        finally:
            await save()


@contextlib.asynccontextmanager
async def _taking_the_turn(stored: StoredConversation) -> AsyncIterator[str]:
    """Gives the messages as JSON text, and keeps other turns out."""

    async def keep_the_lease() -> None:
        while True:
            await asyncio.sleep(liveness.LEASE_SECONDS / 4)
            with contextlib.suppress(UnavailableError):
                await run_in_threadpool(stored.save)

    text = await run_in_threadpool(stored.begin_turn)
    if text is None:
        raise Refused("IN_PROGRESS", "Another turn of this conversation is under way.")
    renewing = asyncio.create_task(keep_the_lease())
    try:
        yield text
    finally:
        renewing.cancel()
        with contextlib.suppress(UnavailableError):  # the lease then ends by itself
            await run_in_threadpool(stored.save, ends_turn=True)


def _stored(request: Request, conversation_id: str, caller: Context) -> StoredConversation:
    box = service_of(request).box
    if not (caller.user_id or "").strip():
        mend = "A stored conversation needs a user_id."
        raise Refused("CONTEXT_MISSING", say("CONTEXT_MISSING", box.language), [mend])
    return box.stored_conversation(conversation_id, caller)


def _not_found() -> Refused:
    return Refused("CONVERSATION_NOT_FOUND", "There is no such conversation.")
