"""The way of a new call: it is evaluated, and the verdict is enforced."""

from collections.abc import Coroutine
from typing import Any

import jiter

from .._audit.event import new_trace_id
from .._base.values.context import Context
from .._base.values.results import Result
from .call import Call
from .candidate import difference
from .checks.sources.transcript import Transcript
from .enforce import enforce
from .evaluate import evaluate
from .execution.attempt import Attempt
from .execution.modes import Mode
from .execution.supervisor import supervise
from .setup import Setup

#: A call that loses its race this often is told to come back.
MAX_ATTEMPTS = 8

_MAX_METADATA_BYTES = 64 << 10


def new_call(
    name: object,
    arguments: object,
    caller: Context,
    key: object = None,
    deps: Any = None,
    metadata: Any = None,
    conversation: Transcript | None = None,
    is_dry_run: bool = False,
) -> Call:
    """Raises TypeError or ValueError for the host's mistakes, and never for a model's."""
    if not isinstance(caller, Context):
        raise TypeError("ctx must be a toolcheck.Context")
    if conversation is not None and not isinstance(conversation, Transcript):
        raise TypeError("conversation must be a toolcheck.Conversation")
    return Call(
        name,
        arguments,
        caller,
        caller.trace_id or new_trace_id(),
        None if key is None or key == "" else str(key),
        deps,
        None if metadata is None else _own_metadata(metadata),
        conversation,
        is_dry_run,
    )


def guarded(setup: Setup, mode: Mode, call: Call) -> Coroutine[Any, Any, Result]:
    """The result of a new call. `mode` is SYNC or ASYNC."""
    tool = setup.compiled(call.tool)
    path: Coroutine[Any, Any, Result]
    if tool and tool.is_droppable_read:  # it stores nothing, so it cannot lose a race and give None
        path = supervise(setup, mode, call, _evaluate_and_enforce)  # type: ignore[assignment]
    else:
        path = _until_it_ends(setup, mode, call)
    if setup.telemetry is None or call.is_dry_run:
        return path
    return setup.telemetry.in_span(path, tool.name if tool else None, call.reply.call_id)


async def _until_it_ends(setup: Setup, mode: Mode, call: Call) -> Result:
    for _ in range(MAX_ATTEMPTS):
        if result := await supervise(setup, mode, call, _evaluate_and_enforce):
            return result
    return await mode.blocking(lambda: Attempt(setup, call, mode).stop("IN_PROGRESS"))


async def _evaluate_and_enforce(attempt: Attempt) -> Result | None:
    verdict = await evaluate(attempt)
    report = attempt.report(verdict.checked)
    if attempt.setup.candidate and not attempt.call.is_dry_run:
        report = report.adding(candidate=await difference(attempt))
    return await enforce(attempt, verdict, report)


def _own_metadata(metadata: Any) -> Any:
    try:
        data = jiter.to_json(metadata, allow_inf_nan=False)
    except (TypeError, ValueError, RecursionError):
        raise TypeError("metadata must be JSON data") from None
    if len(data) > _MAX_METADATA_BYTES:
        raise ValueError(f"metadata may take {_MAX_METADATA_BYTES} bytes as JSON")
    return jiter.from_json(data)
