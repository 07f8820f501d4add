"""A stored record as the model, the host and the logs each see it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ..._audit.masking.shapes import MASK
from ..._base.text.jsontext import copy_json
from ..._base.text.messages import LANGUAGES, say
from ..._base.values.results import (
    Amendment,
    BudgetUse,
    CallRecord,
    Decision,
    Pending,
    Preview,
    Result,
)
from ..._store import liveness
from ..._store.records import FINAL, WAITING, Record, State
from ..compiled import CompiledTool
from .previews import abridged

if TYPE_CHECKING:
    from ..setup import Setup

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
_FIGURES = ("name", "max", "within", "used", "amount", "sum", "per")


def answer(record: Record, setup: "Setup", **fields: Any) -> Result:
    """What a record means for its caller: unmasked, for as long as that is kept.

    `fields` are further fields of the result, or take the place of those that it would have.
    """
    language, tool = setup.options.language, setup.compiled(record.tool)
    parts = _logged_parts(record, language, tool)
    if record.state in WAITING and record.card:
        parts |= {"data": record.card["preview_for_model"], "pending": as_pending(record)}
    elif record.kept or record.result:
        parts |= _real_parts(record, language, tool)
    return Result(**parts | fields)


def logged_answer(record: Record, setup: "Setup", **fields: Any) -> Result:
    """The same result as logs may show it, with no data."""
    tool = setup.compiled(record.tool)
    return Result(**_logged_parts(record, setup.options.language, tool) | fields)


def status(record: Record, language: str) -> Result:
    """`logged_answer`, for the background, which knows no contracts."""
    return Result(**_logged_parts(record, language, None))


def as_amended(result: Result, ran_with: str | None, language: str) -> Result:
    """A handler's result that says with which arguments a person had it run."""
    if ran_with is None or result.code != "OK":
        return result
    return replace(result, message=_amended(result.message, ran_with, language))


def as_pending(record: Record) -> Pending:
    card, is_unknown = record.card or record.shown, record.state == State.UNKNOWN
    findings = card.get("findings") or [{"name": "", "budget": None}] * len(card.get("reasons", ()))
    budgets = (found["budget"] for found in findings if found["budget"])
    return Pending(
        id=record.id,
        tool=record.tool,
        stage=_STAGES.get(record.state, "settle"),
        user_id=record.user_id,
        tenant_id=record.tenant_id or None,
        trace_id=record.trace_id,
        arguments=copy_json(card["arguments"]),
        preview=Preview(**card["preview"]),
        masked_arguments=copy_json(record.shown["arguments"]),
        masked_preview=Preview(**record.shown["preview"]),
        created_at=_moment(record.created_at),
        expires_at=_moment(record.due_at) if record.state in WAITING else None,
        decisions=_decisions(record),
        reasons=tuple(card.get("reasons", ())),
        masked_reasons=tuple(record.shown.get("reasons", ())),
        needs_review=bool(record.needs_review),
        metadata=copy_json(record.details.get("metadata")),
        idempotency_key=record.handler_key,
        started_at=_started_at(record),
        cause=record.details.get("cause") if is_unknown else None,
        still_running=is_unknown and liveness.is_alive(record),
        reason_names=tuple(found["name"] for found in findings),
        budgets=tuple(BudgetUse(*(copy_json(b[name]) for name in _FIGURES)) for b in budgets),
        amendments=tuple(map(_amendment, card.get("amendments", ()))),
    )


def figures_in(reasons: Sequence[str], listed: Iterable[BudgetUse]) -> dict[str, str]:
    """The `budgets_used` of a person who reads these reasons. A masked figure was not read."""
    return {
        budget.name: budget.used
        for budget in listed
        for language in LANGUAGES
        if any(r.startswith(say("reason.budget", language, **asdict(budget))) for r in reasons)
    }


def pending_reference(pending: Pending) -> dict[str, Any]:
    """What a result in JSON says of its waiting call, masked."""
    changed = dict.fromkeys(name for made in pending.decisions for name in made.changed)
    used = figures_in(pending.masked_reasons, pending.budgets)
    return {
        "id": pending.id,
        "stage": pending.stage,
        "expires_at": pending.expires_at,
        "reasons": pending.masked_reasons,
        "needs_review": pending.needs_review,
        **({"changed": list(changed)} if changed else {}),
        **({"budgets_used": used} if used else {}),
    }


def as_call_record(record: Record, logged: Result, *, with_pending: bool) -> CallRecord:
    waits = record.state in (*WAITING, State.UNKNOWN)
    return CallRecord(
        id=record.id,
        tool=record.tool,
        state=record.state,  # type: ignore[arg-type]
        code=logged.code,
        message=logged.message,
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


def has_data(record: Record) -> bool:
    """Whether the handler returned any. Formats 1 and 2 stored it, masked, in `result` itself."""
    stored = record.result or {}
    return (
        bool(stored.get("has_data") or stored.get("is_withheld")) or stored.get("data") is not None
    )


def _logged_parts(record: Record, language: str, tool: CompiledTool | None) -> dict[str, Any]:
    parts: dict[str, Any] = {"trace_id": record.trace_id, "call_id": record.id}
    if record.state in (State.DONE, State.NOT_DONE) and (stored := record.result):
        message = _with_logged_amendment(record, stored["message"], language)
        errors, retryable = tuple(stored["errors"]), stored.get("retryable", False)
        return parts | {
            "code": stored["code"],
            "message": message,
            "errors": errors,
            "retryable": retryable,
        }
    code = _CODES[record.state]
    message = (tool and tool.contract.errors.get(code)) or say(code, language)
    if record.state == State.REJECTED and (reason := record.decisions[-1]["reason"]):
        message = say("rejected.because", language, reason=reason)
    elif record.state == State.UNKNOWN and record.details.get("cause") == "contradicted":
        late = record.details.get("late")
        said = f"{late['code']}: {late['message']}" if late else "?"
        message = say("contradicted", language, result=said)
    return parts | {"code": code, "message": message}


def _real_parts(record: Record, language: str, tool: CompiledTool | None) -> dict[str, Any]:
    stored, kept = record.result or {}, json.loads(record.kept) if record.kept else {}
    if record.state == State.REJECTED:
        return {"message": say("rejected.because", language, reason=kept["reason"])}
    data, instead = kept.get("data", copy_json(stored.get("data"))), None
    if data is None and has_data(record):
        instead = "replay.withheld" if stored.get("is_withheld") else "replay.erased"
    elif data is not None and ((not kept and MASK in json.dumps(data)) or _is_refused(data, tool)):
        instead = "replay.withheld"
    if instead:
        return {"message": _with_logged_amendment(record, say(instead, language), language)}
    if not kept:
        return {"data": data}
    message = kept["message"]
    if "ran_with" in kept and stored["code"] == "OK":
        message = _amended(message, kept["ran_with"], language)
    return {"message": message, "data": data, "errors": tuple(kept["errors"])}


def _is_refused(data: Any, tool: CompiledTool | None) -> bool:
    """Whether the contract has changed, so that its `returns` no longer allows the stored data."""
    if tool is None or tool.returns is None or tool.contract.on_bad_result == "log":
        return False
    return not tool.returns.is_valid(data)


def _with_logged_amendment(record: Record, message: str, language: str) -> str:
    is_amended = any(made["action"] == "amend" for made in record.decisions)
    if is_amended and record.result and record.result["code"] == "OK":
        return _amended(message, abridged(record.shown["arguments"]), language)
    return message


def _amended(message: str, ran_with: str, language: str) -> str:
    return say("ran_amended", language, message=message, arguments=ran_with)


def _decisions(record: Record) -> tuple[Decision, ...]:
    return tuple(
        Decision(d["action"], d["by"], _moment(d["at"]), d["reason"], tuple(d.get("changed", ())))
        for d in record.decisions
    )


def _amendment(stored: dict[str, Any]) -> Amendment:
    before, after = copy_json(stored["before"]), copy_json(stored["after"])
    at, earlier_reasons = _moment(stored["at"]), tuple(stored["earlier_reasons"])
    return Amendment(stored["by"], at, stored["reason"], before, after, earlier_reasons)


def _started_at(record: Record) -> datetime | None:
    started_at = record.details.get("started_at")
    return None if started_at is None else _moment(started_at)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
