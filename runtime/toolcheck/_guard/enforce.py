"""From a verdict to a result: the change to the store, the handler's run, and the event."""

import functools

from .._base.text.messages import say
from .._base.values.results import Result, Stop, UnavailableError
from .._store.links import Link
from .._store.records import FINAL, Record, State
from .._store.store import Change, TooManyWaiting
from .call import Answer, Ask, Checked, Earlier, Refuse, Run, Verdict
from .execution.attempt import Attempt
from .execution.handlers import run_claimed, run_handler
from .records import cards, states, views
from .records.claims import Claim
from .report import Report
from .results import failure


async def enforce(attempt: Attempt, verdict: Verdict, report: Report) -> Result | None:
    """None if the store has changed since the verdict, and the call must be evaluated again."""
    if attempt.looked_up:
        await log_facts(attempt)
    if isinstance(verdict, Refuse):
        return await refuse(attempt, verdict, report)
    try:
        if attempt.call.is_dry_run:
            await attempt.commit()
            if isinstance(verdict, Ask):
                return report.result("OK", f"valid.{verdict.level}", needs=verdict.level)
            return report.result("OK", "valid")
        if verdict.earlier and verdict.earlier.outdated and await _update_store(attempt, verdict):
            return None
        if isinstance(verdict, Answer):
            return await _answer(attempt, verdict, report)
        if isinstance(verdict, Ask):
            return await _ask(attempt, verdict, report)
        if verdict.checked.tool.changes_things or verdict.charges or verdict.earlier:
            return await _claim_and_run(attempt, verdict, report)
        return await _read(attempt, verdict.checked, report)
    except Exception as error:  # noqa: BLE001 - every call ends in a result
        return await refuse(attempt, Refuse(error, verdict.checked), report)


async def refuse(attempt: Attempt, verdict: Refuse, report: Report) -> Result:
    result = failure(report, verdict.error)
    await attempt.roll_back(verdict.error, report)
    if attempt.call.is_dry_run:
        return result
    return await conclude(attempt, report.refused_by(verdict.finding), result)


async def log_facts(attempt: Attempt) -> None:
    """Write the events of the facts that were looked up for the verdict."""
    if attempt.setup.journal.may_block:
        await attempt.mode.blocking(attempt.log_facts)
    else:
        attempt.log_facts()


async def conclude(attempt: Attempt, report: Report, result: Result) -> Result:
    """`result`, once its event is written or waits to be."""
    attempt.take_final_event()
    journal = attempt.setup.journal
    if journal.may_block:
        await attempt.mode.blocking(functools.partial(journal.log, report.line(result)))
    elif journal.wants_lines:
        journal.log(report.line(result))
    return result


async def wake_upstream(attempt: Attempt, checked: Checked) -> None:
    """Raises `Refusal` if the tool's server is down, so that no approval is opened or used up."""
    if ready := getattr(checked.tool.tool.run, "_toolcheck_ready", None):
        await attempt.mode.run(ready)


async def _read(attempt: Attempt, checked: Checked, report: Report) -> Result:
    journal = attempt.setup.journal
    if journal.outlets and not journal.seems_ready:
        await attempt.mode.blocking(journal.ready) if journal.may_block else journal.ready()
    result, report, _ = await run_handler(attempt, checked, report)
    return await conclude(attempt, report, result) if journal.wants_lines else result


async def _claim_and_run(attempt: Attempt, verdict: Run, report: Report) -> Result | None:
    checked, earlier, record = verdict.checked, verdict.earlier, None
    if earlier:
        record = earlier.to_rerun or cards.new_record(
            report, checked, earlier.identity, earlier.slot
        )
    extra_key = _key_to_remember(attempt, earlier, earlier.to_rerun) if earlier else None
    claim = Claim(report, record, record, verdict.charges, extra_key, _link(attempt, record))
    return await run_claimed(attempt, checked, claim)


async def _ask(attempt: Attempt, verdict: Ask, report: Report) -> Result | None:
    journal, earlier, limits = attempt.setup.journal, verdict.earlier, attempt.setup.options.limits
    if earlier is None:
        raise UnavailableError("this Toolbox has no store")
    await wake_upstream(attempt, verdict.checked)
    draft = cards.waiting_record(report, verdict, earlier.identity, earlier.slot)
    change = states.ask(draft, limits.max_waiting)._replace(link=_link(attempt, draft))
    assert change.after is not None
    record = change.after
    await attempt.commit()
    result = views.answer(record, attempt.setup, repairs=verdict.checked.repairs)
    line = report.line(result, **cards.event_fields(record, verdict.findings))

    def add() -> bool:
        store = journal.store
        journal.ready()
        try:
            return journal.begin(change, line)
        except TooManyWaiting:
            error = say("too_many_waiting", report.language, limit=limits.max_waiting)
            raise Stop("LIMIT_EXCEEDED", [error], retryable=True) from None
        except UnavailableError:
            # Nobody may be asked to decide on a request that the audit log does not show.
            journal.recovery.retries.run(record.id, lambda: store.apply(Change(record, draft)))
            raise

    return result if await attempt.write(add) else None


async def _answer(attempt: Attempt, verdict: Answer, report: Report) -> Result:
    setup, record, journal = attempt.setup, verdict.earlier.answer, attempt.setup.journal
    assert record is not None
    await attempt.roll_back(Stop("IN_PROGRESS"), report)
    if record.state == State.NOT_DONE and record.alive_until is not None:
        record = record._replace(state=State.RUNNING)  # its handler may yet do the work
    if record.state not in FINAL:
        extra_key, link = _key_to_remember(attempt, verdict.earlier, record), _link(attempt, record)
        if extra_key or link:
            change = Change(extra_key=extra_key, link=link)
            await attempt.mode.blocking(lambda: journal.store.apply(change))
    if cards.has_budgets(record):
        record = await attempt.mode.blocking(functools.partial(cards.refreshed, record, journal))
    fields = {"replayed": True, "repairs": verdict.checked.repairs}
    await conclude(attempt, report, views.logged_answer(record, setup, **fields))
    return views.answer(record, setup, **fields)


async def _update_store(attempt: Attempt, verdict: Run | Ask | Answer) -> bool:
    """Write the expiries and crashes that `evaluate` only read. False if it cannot be done now."""
    assert verdict.earlier is not None
    outdated, recovery = verdict.earlier.outdated, attempt.setup.journal.recovery
    try:
        await attempt.mode.blocking(lambda: list(map(recovery.update, outdated)))
    except UnavailableError:
        if isinstance(verdict, Answer):
            return False  # the answer is right as it is
        raise
    return True


def _link(attempt: Attempt, record: Record | None) -> tuple[Link, str] | None:
    link = attempt.call.reply.link
    return (link, record.id) if link and record else None


def _key_to_remember(
    attempt: Attempt, earlier: Earlier, record: Record | None
) -> tuple[str, str] | None:
    """When a reply is answered again, each call's key must lead to the record that it had."""
    key = earlier.identity.key if attempt.call.reply.key_is_derived else None
    return (key, record.id) if key and record and record.key_digest != key else None
