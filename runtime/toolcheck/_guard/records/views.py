"""A stored record as the model, the host and a webhook's receiver each see it."""

from datetime import UTC, datetime
from typing import Any

from ..._base.text.jsontext import copy_json
from ..._base.text.messages import say
from ..._base.values.results import CallRecord, Decision, Pending, Preview, Result
from ..._store import liveness
from ..._store.records import FINAL, WAITING, Record, State
from ..compiled import CompiledTool
from .previews import abridged

_CODES: dict[str, str] = {
    State.CONFIRM: "NEED_CONFIRM",
    State.REVIEW: "NEED_REVIEW",
    State.RUNNING: "IN_PROGRESS",
    State.UNKNOWN: "OUTCOME_UNKNOWN",
    State.REJECTED: "CANCELLED",
    State.EXPIRED: "CONFIRMATION_EXPIRED",
    State.REPLACED: "CONFIRMATION_EXPIRED",
}
_STAGES: dict[str, Any] = {State.CONFIRM: "confirm", State.REVIEW: "review"}


def answer(record: Record, language: str, tool: CompiledTool | None = None) -> Result:
    """What a record's state means, as a result under the record's own trace id."""
    if record.state in (State.DONE, State.NOT_DONE) and record.result:
        return with_amendment(
            _stored_result(record, record.result, language, tool), record, language
        )
    code = _CODES[record.state]
    result = Result(code, _message(record, language), record.trace_id, call_id=record.id)
    if record.state in WAITING and record.secret:
        result.data, result.pending = record.secret["preview_for_model"], as_pending(record)
    return result


def with_amendment(result: Result, record: Record, language: str) -> Result:
    """The model must not take an OK for that of the arguments that it sent."""
    if result.code == "OK" and any(made["action"] == "amend" for made in record.decisions):
        ran = abridged(record.shown["arguments"])
        result.message = say("ran_amended", language, message=result.message, arguments=ran)
    return result


def as_pending(record: Record) -> Pending:
    true = record.secret or record.shown
    is_unknown = record.state == State.UNKNOWN
    return Pending(
        id=record.id,
        tool=record.tool,
        stage=_STAGES.get(record.state, "settle"),
        user_id=record.user_id,
        tenant_id=record.tenant_id or None,
        trace_id=record.trace_id,
        arguments=copy_json(true["arguments"]),
        preview=Preview(**true["preview"]),
        masked_arguments=copy_json(record.shown["arguments"]),
        masked_preview=Preview(**record.shown["preview"]),
        created_at=_moment(record.created_at),
        expires_at=_moment(record.due_at) if record.state in WAITING else None,
        decisions=_decisions(record),
        reasons=tuple(true.get("reasons", ())),
        masked_reasons=tuple(record.shown.get("reasons", ())),
        needs_review=bool(record.needs_review),
        metadata=copy_json(record.details.get("metadata")),
        idempotency_key=record.handler_key,
        started_at=_started_at(record),
        cause=record.details.get("cause") if is_unknown else None,
        still_running=is_unknown and liveness.is_alive(record),
    )


def as_call_record(record: Record, language: str, *, with_pending: bool) -> CallRecord:
    result = answer(record, language)
    waits = record.state in (*WAITING, State.UNKNOWN)
    return CallRecord(
        id=record.id,
        tool=record.tool,
        state=record.state,  # type: ignore[arg-type]
        code=result.code,
        message=result.message,
        user_id=record.user_id,
        tenant_id=record.tenant_id or None,
        trace_id=record.trace_id,
        masked_arguments=record.shown["arguments"],
        masked_preview=Preview(**record.shown["preview"]),
        masked_reasons=tuple(record.shown.get("reasons", ())),
        decisions=_decisions(record),
        created_at=_moment(record.created_at),
        started_at=_started_at(record),
        ended_at=_moment(record.due_at) if record.state in FINAL else None,
        replaced_by=record.replaced_by,
        still_running=liveness.is_alive(record),
        metadata=record.details.get("metadata"),
        pending=as_pending(record) if with_pending and waits else None,
    )


def _stored_result(
    record: Record, stored: dict[str, Any], language: str, tool: CompiledTool | None
) -> Result:
    code, message, data = stored["code"], stored["message"], copy_json(stored["data"])
    # Masking, or a later contract, can make stored data into something that `returns` refuses.
    breaks_returns = data is not None and tool and tool.returns and not tool.returns.is_valid(data)
    if code == "OK" and (breaks_returns or stored.get("is_withheld")):
        message, data = say("replay.withheld", language), None
    errors, retryable = tuple(stored["errors"]), stored.get("retryable", False)
    return Result(
        code, message, record.trace_id, data, errors, retryable=retryable, call_id=record.id
    )


def _message(record: Record, language: str) -> str:
    if record.state == State.REJECTED and (reason := record.decisions[-1]["reason"]):
        return say("rejected.because", language, reason=reason)
    if record.state == State.UNKNOWN and record.details.get("cause") == "contradicted":
        return say("contradicted", language)
    return say(_CODES[record.state], language)


def _decisions(record: Record) -> tuple[Decision, ...]:
    return tuple(Decision(**{**made, "at": _moment(made["at"])}) for made in record.decisions)


def _started_at(record: Record) -> datetime | None:
    started_at = record.details.get("started_at")
    return None if started_at is None else _moment(started_at)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
