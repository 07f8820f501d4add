"""Calls that have a record: making one, and answering from one that is already there."""

from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from .._masking.masker import Scrubber
from .._masking.shapes import mask_shapes
from .._store import records
from .._store.records import WAITING, Record, State, digest
from .._text.strings import shorten
from .._values.context import CallContext, Context
from .._values.results import Preview, Result, Stop
from .attempt import Attempt
from .gate import Gate

_CODES: dict[str, str] = {
    State.CONFIRM: "NEED_CONFIRM",
    State.REVIEW: "NEED_REVIEW",
    State.RUNNING: "IN_PROGRESS",
    State.UNKNOWN: "OUTCOME_UNKNOWN",
    State.REJECTED: "CANCELLED",
    State.EXPIRED: "CONFIRMATION_EXPIRED",
    State.REPLACED: "CONFIRMATION_EXPIRED",
}


def needs_record(attempt: Attempt, gate: Gate, needs_person: str | None) -> bool:
    """Every change by a known user gets a record, so that a crash cannot hide it."""
    is_known = "user_id" in attempt.caller._supplied
    if needs_person or attempt.key is not None:
        if not is_known:
            raise gate.missing("user_id")
        return True
    return is_known and attempt.setup.options.store is not None


async def earlier_answer(attempt: Attempt) -> Result | None:
    """The answer that this call already has: under its key, or as an unknown outcome."""
    key, call = _key_digest(attempt), _call_digest(attempt)

    def look_up() -> Result | None:
        store = attempt.setup.store
        record = (key and store.by_key(key)) or store.unknown_twin(call)
        if record and record.call_digest != call:
            raise Stop("IDEMPOTENCY_CONFLICT")
        return replay(attempt, record) if record else None

    return await attempt.mode.blocking(look_up)


async def answer_of_the_winner(attempt: Attempt) -> Result:
    """For a call that lost the race for its idempotency key."""
    return await earlier_answer(attempt) or attempt.result("IN_PROGRESS", retryable=True)


def replay(attempt: Attempt, record: Record) -> Result:
    attempt.replayed = True
    return answer(attempt, record)


def answer(attempt: Attempt, record: Record) -> Result:
    """What a record's state means, as a result under the record's own trace id."""
    attempt.call_id, attempt.trace_id = record.id, record.trace_id
    if record.state in (State.DONE, State.NOT_DONE) and (stored := record.result):
        errors = tuple(stored["errors"])
        return Result(stored["code"], stored["message"], record.trace_id, stored["data"], errors)
    if record.state in WAITING and record.secret:
        data = record.secret["preview_for_model"]
        return attempt.result(_CODES[record.state], data=data, pending=record.as_pending())
    return attempt.result(_CODES[record.state])


async def ask_a_person(
    attempt: Attempt, gate: Gate, args: Any, ctx: CallContext[Any], needs: str
) -> Result:
    preview = await build_preview(attempt, gate, args, ctx)
    record = pending_record(attempt, gate, preview, needs)

    def add() -> Result | None:
        store = attempt.setup.store
        if not store.add(record):
            return None
        try:
            attempt.record(result := answer(attempt, record))
        except BaseException:
            # Nobody may be asked to decide on a request that the trail does not show.
            store.take_back(record, None)
            raise
        attempt.on_record = result
        return result

    return await attempt.mode.blocking(add) or await answer_of_the_winner(attempt)


async def build_preview(attempt: Attempt, gate: Gate, args: Any, ctx: CallContext[Any]) -> Preview:
    own = gate.functions[attempt.mode].preview
    preview = own(args, ctx) if own else gate.default_preview(attempt.arguments)
    if isinstance(preview, Awaitable):
        preview = await attempt.mode.wait(preview)
    if not isinstance(preview, Preview):
        attempt.log_failure(TypeError(f"a preview returned {type(preview).__name__}, not Preview"))
        raise Stop("INTERNAL_ERROR")
    return _reworded(preview, lambda text: text.encode(errors="replace").decode())


def pending_record(attempt: Attempt, gate: Gate, preview: Preview, needs: str | None) -> Record:
    shown, secrets = gate.masker.without_secrets(attempt.arguments)
    masked = attempt.masked_arguments()
    own = preview if gate.tool.preview else None
    for_model = _reworded(own, secrets.text) if own else gate.default_preview(secrets.data(shown))
    secret = {
        "arguments": attempt.arguments,
        "context": attempt.caller.to_dict(),
        "hidden": list(masked[1].values),
        "preview": preview.to_dict(),
        "preview_for_model": for_model.to_dict(),
    }
    lasts = attempt.setup.options.confirm_within.total_seconds()
    record = new_record(attempt, gate, masked, own)
    return replace(
        record, secret=secret, needs_review=needs == "review", due_at=record.due_at + lasts
    )


def new_record(
    attempt: Attempt, gate: Gate, masked: tuple[Any, Scrubber], own_preview: Preview | None = None
) -> Record:
    record_id, key, moment = records.new_id(), _key_digest(attempt), records.now()
    arguments, scrubber = masked
    # Ours is made from masked arguments, since escaping or cutting a value would hide its shape.
    preview = (
        _masked(own_preview, scrubber, arguments)
        if own_preview
        else gate.default_preview(arguments)
    )
    return Record(
        id=record_id,
        state=State.CONFIRM,
        tenant_id=attempt.caller.tenant_id or "",
        user_id=attempt.caller.user_id or "",
        tool=gate.contract.name,
        trace_id=attempt.trace_id,
        key_digest=key,
        call_digest=_call_digest(attempt),
        contract_digest=gate.contract.digest,
        handler_key=digest("handler", key or record_id)[:32],
        needs_review=False,
        created_at=moment,
        due_at=moment,
        shown={"arguments": arguments, "preview": preview.to_dict()},
    )


def stored_reason(attempt: Attempt) -> str | None:
    if not attempt.reason:
        return None
    return shorten(attempt.tell(attempt.reason, attempt.masked_arguments()[1]), 2000)


def _masked(preview: Preview, scrubber: Scrubber, readable: Any) -> Preview:
    values = readable.values() if type(readable) is dict else ()
    ids = {value for value in values if type(value) is str}
    return _reworded(
        preview, lambda text: text if text in ids else mask_shapes(scrubber.text(text))
    )


def _reworded(preview: Preview, change: Any) -> Preview:
    return Preview(change(preview.summary), map(change, preview.targets), preview.count)


def scoped_digest(caller: Context, tool: str, value: Any) -> str:
    return digest(caller.tenant_id or "", caller.user_id, tool, value)


def _key_digest(attempt: Attempt) -> str | None:
    return None if attempt.key is None else scoped_digest(attempt.caller, attempt.name, attempt.key)


def _call_digest(attempt: Attempt) -> str:
    return scoped_digest(attempt.caller, attempt.name, _comparable(attempt.arguments))


def _comparable(value: Any) -> Any:
    """JSON counts 5 and 5.0 as one number, so a retry may spell it either way."""
    if type(value) is dict:
        return {key: _comparable(member) for key, member in value.items()}
    if type(value) is list:
        return [_comparable(member) for member in value]
    return int(value) if type(value) is float and value.is_integer() else value
