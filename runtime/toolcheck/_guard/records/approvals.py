"""Confirming, reviewing and amending: the call is evaluated again, and its card must still hold."""

import functools
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from ..._base.text.messages import say
from ..._base.values.context import Context
from ..._base.values.results import Result, Stop
from ..._store import records
from ..._store.budgets import EXACT, Charge
from ..._store.records import Record
from ..._store.store import Change
from ..call import Ask, Call, Refuse, StoredText
from ..checks import duplicates, risk, rules
from ..checks.identity import Identity, identity_of
from ..checks.sources.check import Unsourced
from ..checks.sources.findings import value_at
from ..enforce import conclude, log_facts, refuse, wake_upstream
from ..evaluate import evaluate
from ..execution.attempt import Attempt
from ..execution.handlers import run_claimed
from ..execution.modes import Mode
from ..execution.supervisor import supervise
from ..setup import Setup
from . import access, cards, states, successors, views
from .claims import Claim
from .requests import DecisionReport, Request


async def evaluate_again(
    setup: Setup, mode: Mode, request: Request, record: Record
) -> Result | None:
    """The result of a confirmation or an amendment. None if it lost a race."""
    card, is_amendment = record.card, request.action == "amend"
    assert card is not None
    stored = Context(**card["context"])
    today = await _caller_today(setup, mode, request.person, stored)
    call = Call(
        record.tool,
        request.arguments
        if is_amendment
        else StoredText(card.get("sent") or json.dumps(card["arguments"])),
        # The host's own values, such as a workspace, say what was asked for, and so they stay.
        stored.replace(permissions=today.permissions) if today else stored,
        record.trace_id,
        deps=request.deps,
        metadata=record.details.get("metadata"),
        stop=None if today else Stop("PERMISSION_DENIED"),
        is_waiting=True,
        had_source=_had_source(card, is_amendment),
    )
    work = functools.partial(_evaluate_and_act, request, record, today)
    path = supervise(setup, mode, call, work, functools.partial(DecisionReport, request, record))
    if setup.telemetry is None:
        return await path
    tool = record.tool if record.tool in setup.tools else None
    return await setup.telemetry.in_span(path, tool, record.details.get("model_call_id"))


async def _caller_today(
    setup: Setup, mode: Mode, person: Context, stored: Context
) -> Context | None:
    """The call's caller with the rights and values that they have now. None if they may not act."""
    if person.user_id == stored.user_id:
        return stored.replace(permissions=person.permissions, **person.values)
    if setup.options.refresh_context is None:
        return stored
    fresh: Context | None = await mode.run(setup.options.refresh_context, stored)
    if fresh is None:
        return None
    if (fresh.user_id, fresh.tenant_id) != (stored.user_id, stored.tenant_id):
        raise TypeError("refresh_context must return the same user and tenant")
    return fresh.replace(
        permissions=stored.permissions & fresh.permissions, trace_id=stored.trace_id
    )


def _had_source(card: dict[str, Any], is_amendment: bool) -> Callable[[Unsourced], bool]:
    """The conversation is gone. A value that nobody has changed keeps the source that it had."""
    sourced = set(map(tuple, card.get("sourced", ())))

    def had_source(value: Unsourced) -> bool:
        is_same = not is_amendment or value_at(card["arguments"], value.json_path) == value.value
        return is_same and (value.path, *value.sources) in sourced

    return had_source


async def _evaluate_and_act(
    request: Request, record: Record, today: Context | None, attempt: Attempt
) -> Result | None:
    verdict = await evaluate(attempt)
    checked, journal = verdict.checked, attempt.setup.journal
    report = attempt.report(checked)
    assert isinstance(report, DecisionReport)
    try:
        if isinstance(verdict, Ask) and today and today != attempt.call.caller:
            verdict = await _with_todays_values(attempt, verdict, today)
        await log_facts(attempt)
        if checked:
            identity = identity_of(attempt.call, checked)
            if await duplicates.has_duplicate_in_doubt(attempt, identity, but=record.id):
                await attempt.roll_back(Stop("OUTCOME_UNKNOWN"), report)
                result = report.result("OUTCOME_UNKNOWN", "duplicate_unknown")
                return await conclude(attempt, report, result)
        if isinstance(verdict, Ask):
            await wake_upstream(attempt, verdict.checked)
            return await _act(attempt, request, record, verdict, identity, report)
        assert isinstance(verdict, Refuse)
        # If another decision has just run the call, that may be why a rule refuses it now.
        latest = await attempt.mode.blocking(lambda: journal.store.get(record.id))
        if latest and latest.state != record.state:
            return None
    except Exception as error:  # noqa: BLE001 - every decision ends in a result
        verdict = Refuse(error, checked)
    return await refuse(attempt, verdict, report)


async def _with_todays_values(attempt: Attempt, ask: Ask, today: Context) -> Ask | Refuse:
    """A context value may be a right, such as a role. So what today's values find counts too."""
    findings = await rules.findings(attempt, ask.checked, today)
    if findings and (error := findings[-1].error):
        return Refuse(error, ask.checked, findings[-1])
    findings += await risk.conditions(attempt, ask.checked, today)
    names = {found.name for found in ask.findings}
    return ask._replace(findings=(*ask.findings, *(f for f in findings if f.name not in names)))


async def _act(
    attempt: Attempt,
    request: Request,
    record: Record,
    ask: Ask,
    identity: Identity,
    report: DecisionReport,
) -> Result | None:
    if record.due_at <= records.now():
        return None  # it has expired while it was evaluated
    ask = successors.naming_who_typed(request, record, ask)
    is_callers, options = request.person.user_id == record.user_id, attempt.setup.options
    if request.action == "amend":
        change, key = successors.amended(request, record, ask, identity, report), "amended"
    elif not cards.shows_this_call(record, ask, identity):
        change = successors.changed(request, record, ask, identity, report)
        key = "changed" if is_callers else "changed.back"
    elif not all(cards.covers(record, found, request.budgets_used) for found in ask.findings):
        change = successors.with_new_reason(request, record, ask, identity, report)
        key = "new_reason"
    elif is_callers and (record.needs_review or ask.level == "review"):
        confirmed = _agreed(request, record, ask, report)
        confirmed = confirmed._replace(
            card={**(confirmed.card or {}), "context": attempt.call.caller.to_dict()}
        )
        due_at = records.now() + options.review_within.total_seconds()
        change, key = states.ask_reviewer(record, confirmed, due_at), "NEED_REVIEW"
    else:
        claim = Claim(report, record, _agreed(request, record, ask, report), _agreed_charges(ask))
        return await run_claimed(attempt, ask.checked, claim)
    return await _wait_again(attempt, request, change, ask, report, key)


async def _wait_again(
    attempt: Attempt, request: Request, change: Change, ask: Ask, report: DecisionReport, key: str
) -> Result | None:
    """Store a change after which the call still waits. `key` is that of the result's message."""
    setup, waiting = attempt.setup, change.successor or change.after
    assert waiting is not None and change.before is not None
    took_effect = request.action == "amend" or change.successor is None
    fields = cards.event_fields(waiting, ask.findings)
    if change.successor:
        fields["replaces"] = change.before.id
    if took_effect:
        decision = waiting.decisions[-1]
        fields |= {"decision": decision["action"], "changed": decision.get("changed")}
    said: dict[str, Any] = {"message": say(key, report.language), "took_effect": took_effect}
    line = report.line(views.logged_answer(waiting, setup, **said), **fields)
    await attempt.commit()
    if not await attempt.write(lambda: setup.journal.commit(change, line)):
        return None
    return access.answer_for(request.person, waiting, setup, **said)


def _agreed(request: Request, record: Record, ask: Ask, report: DecisionReport) -> Record:
    """The record with the person's yes, and with the figures that they said it to."""
    action = "confirm" if request.person.user_id == record.user_id else "approve"
    findings = cards.merged(cards.findings_on(record), cards.masked(ask.findings, report))
    return cards.with_findings(request.added_to(record, action, report.reason()), findings)


def _agreed_charges(ask: Ask) -> tuple[Charge, ...]:
    """A budget may go as far over as the person agreed, and no further, whatever races with it."""
    used = {f.budget["account"]: Decimal(f.budget["used"]) for f in ask.findings if f.budget}
    return tuple(
        c._replace(limit=EXACT.add(used[c.account], c.amount)) if c.account in used else c
        for c in ask.charges
    )
