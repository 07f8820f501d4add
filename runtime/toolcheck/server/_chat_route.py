"""The API's route that runs one turn of the chat loop."""

import contextlib
import logging

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from .._base.text.strings import printable
from .._base.values.results import Result
from . import _shapes as shapes
from ._admission import Caller
from ._answers import Refused, json_response, result_response
from ._bodies import read_model
from ._service import metadata_of, service_of
from ._tool_routes import tool_results

log = logging.getLogger("toolcheck")

router = APIRouter(prefix="/api", tags=["chat"])


@router.post(
    "/tool-chat",
    response_model=shapes.ChatAnswer,
    responses=shapes.results(400, 401, 403, 413, 415, 422, 502, 503),
    openapi_extra=shapes.takes(shapes.ChatMessage),
)
async def tool_chat(request: Request, caller: Caller) -> Response:
    """Let the model answer one message with the caller's tools. No history is kept."""
    sent, service = await read_model(request, shapes.ChatMessage), service_of(request)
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
            turn = await chat.asend(sent.message)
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
