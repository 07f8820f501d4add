"""Where every way in meets the call path."""

from collections.abc import Awaitable, Coroutine
from typing import Any

import jiter

from .._audit.event import new_trace_id
from .._base.values.context import Context
from .._base.values.results import Result
from .call import Call, unavailable
from .checks.sources.transcript import Transcript
from .execution.modes import SYNC, Mode, OnThread
from .execution.supervise import supervise
from .execution.turns import Turn
from .passes import Pass
from .path import note_stopped, take_pass
from .setup import Setup

#: A call that loses its race this often is told to come back.
MAX_PASSES = 8

_MAX_METADATA_BYTES = 64 << 10


def new_call(
    name: object,
    arguments: object,
    caller: Context,
    key: object = None,
    deps: Any = None,
    metadata: Any = None,
    conversation: Transcript | None = None,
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
    )


def guarded(setup: Setup, mode: Mode, call: Call) -> Coroutine[Any, Any, Result]:
    """The result of a new call. `mode` is SYNC or ASYNC."""
    tool = setup.compiled(call.tool)
    if tool and tool.is_plain_read and setup.is_plain and call.deps is None:
        # It has no race to lose and nothing to strand, so nobody needs to watch over it.
        if mode is SYNC:
            return take_pass(Pass(setup, call, OnThread()))  # type: ignore[return-value]
        if not tool.has_sync_rules:  # those share one thread with the handler
            return take_pass(Pass(setup, call, setup.on_loop))  # type: ignore[return-value]
    if setup.telemetry is None or call.is_dry_run:
        return _until_it_ends(setup, mode, call)
    return _in_span(setup, mode, call, tool.name if tool else None)


async def one_pass(setup: Setup, mode: Mode, call: Call) -> Result | None:
    """None if the call lost a race."""
    if call.deps is None:
        return supervise(setup, call) if mode is SYNC else await _asupervise(setup, call, None)
    turn = Turn(call.deps, blocks=mode is SYNC)
    try:
        has_come = turn.has_come.result() if mode is SYNC else await _awaitable(turn)
    except BaseException:
        turn.end()
        note_stopped(Pass(setup, call, mode), "CANCELLED")
        raise
    call = call if has_come else unavailable(call)
    with turn:
        return (
            supervise(setup, call, turn) if mode is SYNC else await _asupervise(setup, call, turn)
        )


async def _in_span(setup: Setup, mode: Mode, call: Call, tool: str | None) -> Result:
    assert setup.telemetry is not None
    with setup.telemetry.span(tool) as ended:
        return ended(await _until_it_ends(setup, mode, call))


async def _until_it_ends(setup: Setup, mode: Mode, call: Call) -> Result:
    for _ in range(MAX_PASSES):
        if result := await one_pass(setup, mode, call):
            return result
    return await mode.blocking(lambda: note_stopped(Pass(setup, call, mode), "IN_PROGRESS"))


def _asupervise(setup: Setup, call: Call, turn: Turn | None) -> Awaitable[Result | None]:
    from .execution.asupervise import asupervise  # importing asyncio costs a sync host 20 ms

    return asupervise(setup, call, turn)


def _awaitable(turn: Turn) -> Awaitable[bool]:
    import asyncio

    return asyncio.wrap_future(turn.has_come)


def _own_metadata(metadata: Any) -> Any:
    try:
        data = jiter.to_json(metadata, allow_inf_nan=False)
    except (TypeError, ValueError, RecursionError):
        raise TypeError("metadata must be JSON data") from None
    if len(data) > _MAX_METADATA_BYTES:
        raise ValueError(f"metadata may take {_MAX_METADATA_BYTES} bytes as JSON")
    return jiter.from_json(data)
