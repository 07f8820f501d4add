"""From a verdict to a result. Only this changes records, budgets, the trail or the world."""

import functools
from typing import Any

from .._base.text.messages import say
from .._base.values.results import Preview, Result, UnavailableError
from .._store import records
from .._store.records import WAITING, Record, State
from .._store.store import Change
from .call import Answer, Ask, Checked, Deciding, Refuse, Run, Verdict
from .checks.identity import identity_of
from .endings import failure
from .passes import Pass
from .records.claims import Claim
from .records.drafts import (
    hides_a_budget,
    new_record,
    waiting_record,
    with_earlier_reasons,
    with_reasons,
    with_secrets_of,
)
from .records.previews import visible
from .records.views import answer
from .running import roll_back, run_claimed, run_handler
from .subject import Subject


class _LostRace(Exception):
    """What a scope is left by when another call has got there first."""


async def enforce(this: Pass, verdict: Verdict) -> Result | None:
    """None if the store has changed since the verdict, and the call must be evaluated again."""
    subject = Subject(this, verdict.checked)
    try:
        if this.call.is_dry_run:
            result: Result | None = await _tell(this, subject, verdict)
        elif isinstance(verdict, Run):
            if verdict.checked.tool.changes_things or verdict.charges:
                result = await _claim(this, subject, verdict)
            else:
                result = await _read(this, subject, verdict.checked)
        elif isinstance(verdict, Refuse):
            result = await _refuse(this, subject, verdict.error)
        elif isinstance(verdict, Answer):
            result = await _repeat(this, subject, verdict)
        elif this.call.deciding:
            result = await _decide(this, subject, verdict, this.call.deciding)
        else:
            result = await _ask(this, subject, verdict)
    except Exception as error:  # noqa: BLE001 - every call ends in a result
        result = failure(subject, error)
        await roll_back(this, subject, error)
        return result if this.call.is_dry_run else await _conclude(this, subject, result)
    if result is None:
        await roll_back(this, subject, _LostRace())
    return result


async def _conclude(this: Pass, subject: Subject, result: Result) -> Result:
    """`result`, once its line is written or waits to be."""
    if this.watch:
        this.take_last_word()
    this.has_spoken = True
    journal = this.setup.journal
    if journal.wants_lines:
        if journal.may_block:
            await this.mode.blocking(functools.partial(journal.note, subject.line(result)))
        else:
            journal.note(subject.line(result))
    return result


async def _tell(this: Pass, subject: Subject, verdict: Verdict) -> Result:
    if isinstance(verdict, Refuse):
        raise verdict.error
    await this.leave_scope()
    if isinstance(verdict, Ask):
        return subject.result("OK", f"valid.{verdict.level}", needs=verdict.level)
    return subject.result("OK", "valid")


async def _refuse(this: Pass, subject: Subject, error: Exception) -> Result | None:
    result = failure(subject, error)
    await roll_back(this, subject, error)
    if deciding := this.call.deciding:
        # If another decision has just run the call, that is why a rule refuses it now.
        get = functools.partial(this.setup.journal.store.get, deciding.record.id)
        latest = None if result.code == "UNAVAILABLE" else await this.mode.blocking(get)
        if latest and latest.state != deciding.record.state:
            return None
        result.call_id, result.took_effect = deciding.record.id, False
    return await _conclude(this, subject, result)


async def _repeat(this: Pass, subject: Subject, verdict: Answer) -> Result:
    call, record, language = this.call, verdict.record, this.setup.options.language
    await roll_back(this, subject, _LostRace())
    result = answer(record, language, verdict.checked.tool)
    if record.state == State.NOT_DONE and record.alive_until is not None:
        result = subject.result("IN_PROGRESS", call_id=record.id)
    if call.deciding:
        result = subject.result("OUTCOME_UNKNOWN", "twin_unknown", took_effect=False)
        result.call_id = call.deciding.record.id
        return await _conclude(this, subject, result)
    if verdict.is_twin and call.key_is_derived and record.state in (*WAITING, State.RUNNING):
        # When this reply is answered again, its key must lead to the same record.
        key = identity_of(call, verdict.checked).key or ""
        alias = Change(extra_key=(key, record.id))
        await this.mode.blocking(functools.partial(this.setup.journal.store.apply, alias))
    result.replayed, result.repairs = True, verdict.checked.repairs
    return await _conclude(this, subject, result)


async def _read(this: Pass, subject: Subject, checked: Checked) -> Result:
    journal = this.setup.journal
    if journal.outlets and not journal.seems_ready:
        await this.mode.blocking(journal.ready) if journal.may_block else journal.ready()
    if this.watch:
        this.watch.check()
    result = await run_handler(this, subject, checked)
    return await _conclude(this, subject, result) if journal.wants_lines else result


async def _claim(this: Pass, subject: Subject, verdict: Run) -> Result | None:
    checked = verdict.checked
    before = record = None
    if vacancy := verdict.vacancy:
        before = vacancy.repeats
        record = before or new_record(subject, checked, vacancy)
    claim = Claim(subject, checked, before, record, verdict.charges)
    return await run_claimed(this, subject, checked, claim)


async def _ask(this: Pass, subject: Subject, verdict: Ask) -> Result | None:
    journal, record = this.setup.journal, waiting_record(subject, verdict)
    await this.leave_scope()
    result = answer(record, this.setup.options.language)
    result.repairs = verdict.checked.repairs
    line = subject.line(result, **_why(record, verdict))

    def add() -> bool:
        store = journal.store
        journal.ready()
        try:
            this.has_spoken = journal.begin(Change(after=record), line)
        except UnavailableError:
            # Nobody may be asked to decide on a request that the trail does not show.
            journal.upkeep.now_or_later(record.id, lambda: store.apply(Change(record)))
            raise
        return this.has_spoken

    this.take_last_word()
    return result if await this.mode.blocking(add) else None


async def _decide(this: Pass, subject: Subject, verdict: Ask, deciding: Deciding) -> Result | None:
    record, by = deciding.record, deciding.person.user_id
    if record.due_at <= records.now():
        return None
    if deciding.event == "amend" or _has_changed(verdict, record):
        return await _replace(this, subject, verdict, deciding)
    is_review = record.state == State.REVIEW
    decided = record.decided("approve" if is_review else "confirm", by, subject.reason())
    if is_review or not (record.needs_review or verdict.level == "review"):
        if hides_a_budget(record, verdict.reasons):  # only who has been told may exceed one
            return await _replace(this, subject, verdict, deciding, keeps_stage=True)
        claim = Claim(subject, verdict.checked, record, decided, verdict.charges)
        return await run_claimed(this, subject, verdict.checked, claim)
    assert record.secret is not None
    in_review = with_reasons(decided, subject, verdict.reasons)
    in_review = in_review._replace(
        state=State.REVIEW,
        needs_review=True,
        due_at=records.now() + this.setup.options.review_within.total_seconds(),
        secret={**(in_review.secret or {}), "context": this.call.caller.to_dict()},
    )
    result = answer(in_review, this.setup.options.language)
    fields = {**_why(in_review, verdict), "decision": "confirm"}
    return await _commit(this, subject, Change(record, in_review), result, fields)


def _has_changed(verdict: Ask, record: Record) -> bool:
    """Whether what would run, or what the application says of it, is not what the person saw."""
    if verdict.vacancy is None or verdict.vacancy.identity.completed != record.call_digest:
        return True
    if verdict.preview is None:
        return False
    shown = visible(Preview(**(record.secret or {})["preview"]))
    return verdict.preview != shown


async def _replace(
    this: Pass, subject: Subject, verdict: Ask, deciding: Deciding, *, keeps_stage: bool = False
) -> Result | None:
    """A new record takes the old one's place. Unless `keeps_stage`, it starts at its caller."""
    old, language = deciding.record, this.setup.options.language
    is_amended = deciding.event == "amend"
    fresh = with_secrets_of(waiting_record(subject, verdict), old)
    ended = with_secrets_of(old, fresh).ended(State.REPLACED, replaced_by=fresh.id, key_digest=None)
    is_another_call = is_amended and fresh.call_digest != old.call_digest
    if is_amended:
        ended = ended.decided("amend", deciding.person.user_id, subject.reason())
    else:
        fresh = with_earlier_reasons(fresh, old, say("reason.changed", language))
    # A retry of what was first sent must still find the call, under its key or without one.
    fresh = fresh._replace(
        key_digest=old.key_digest,
        handler_key=old.handler_key,
        sent_digest=old.sent_digest or old.call_digest,
        slot=old.slot,
        needs_review=fresh.needs_review or (old.needs_review and not is_another_call),
        decisions=[made for made in ended.decisions if made["action"] == "amend"][-1:],
    )
    if keeps_stage:
        fresh = fresh._replace(state=old.state, decisions=old.decisions, due_at=old.due_at)
    result = answer(fresh, language)
    why = "amended" if is_amended else "over_budget" if keeps_stage else "changed"
    result.message = say(why, language)
    fields = {
        **_why(fresh, verdict),
        "replaces": old.id,
        "decision": "amend" if is_amended else None,
    }
    change = Change(old, ended, successor=fresh)
    return await _commit(this, subject, change, result, fields, took_effect=is_amended)


async def _commit(
    this: Pass,
    subject: Subject,
    change: Change,
    result: Result,
    fields: dict[str, Any],
    *,
    took_effect: bool = True,
) -> Result | None:
    await this.leave_scope()
    result.took_effect = took_effect
    line = subject.line(result, **fields, took_effect=took_effect)

    def commit() -> bool:
        this.has_spoken = this.setup.journal.commit(change, line)
        return this.has_spoken

    this.take_last_word()
    return result if await this.mode.blocking(commit) else None


def _why(record: Record, verdict: Ask) -> dict[str, Any]:
    found = (reason.violation for reason in verdict.reasons if reason.violation)
    violations = [{"path": path, "rule": rule} for path, rule in found]
    return {"targets": record.shown["preview"]["targets"], "violations": violations}
