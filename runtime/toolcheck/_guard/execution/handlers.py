"""Running a handler: a plain read, or a claimed call, which runs at most once."""

import contextlib
import functools

from ..._base.threads import NoThread
from ..._base.values.results import PartialFailure, Result
from ..call import Checked
from ..records.claims import Claim
from ..records.states import Effect
from ..report import Report
from ..results import failure, success, unexpected
from .attempt import Attempt


async def run_handler(
    attempt: Attempt, checked: Checked, report: Report
) -> tuple[Result, Report, Effect]:
    """The handler's result, once the host's scope has committed or rolled back.

    The report comes back with whatever the run adds to the event.
    """
    tool, may_have_acted = checked.tool, False
    try:
        ctx = attempt.ctx or await attempt.enter_scope()
        arguments = attempt.arguments(checked)
        attempt.stop_if_abandoned()
        if tool.seconds:
            attempt.set_time_limit(tool.seconds)
        may_have_acted = tool.changes_things
        result, report = success(report, tool, await attempt.mode.run(tool.run, arguments, ctx))
    except Exception as error:  # noqa: BLE001 - every call ends in a result
        result = failure(report, error, may_have_acted=may_have_acted)
        await attempt.roll_back(error, report)
        if result.code == "OUTCOME_UNKNOWN":
            return result, report, "unknown"
        return result, report, "part" if isinstance(error, PartialFailure) else "nothing"
    if attempt.scope is not None:
        try:
            await attempt.commit()
        except Exception as error:  # noqa: BLE001 - a failed commit is never OK
            report = report.also_masking(result.data)  # a database's error quotes the refused row
            result = unexpected(report, error, may_have_acted=may_have_acted)
            return result, report, "unknown" if may_have_acted else "nothing"
    return result, report, "all" if result.code == "OK" else "nothing"


async def run_claimed(attempt: Attempt, checked: Checked, claim: Claim) -> Result | None:
    """None if another call won the claim. Raises `UnavailableError` if nothing could start.

    Once the claim is committed the handler runs, whether or not the caller still waits.
    """
    ctx = attempt.ctx or await attempt.enter_scope()  # if this fails, there is nothing to undo
    database = attempt.setup.journal.database
    if database and attempt.scope is not None and checked.tool.changes_things:
        await attempt.mode.blocking(database.check_scope)
    with attempt.setup.in_flight:
        try:
            if not await attempt.write(claim.take):
                return None
        except Exception:
            await attempt.mode.blocking(claim.undo)
            raise
        except BaseException:
            claim.undo()  # the process is stopping, and may not wait for anything any more
            raise
        ctx.idempotency_key, finish = claim.handler_key, None
        try:
            left = attempt.handler_starts(claim.stop_waiting)
            if left and checked.tool.changes_things:
                await attempt.mode.blocking(functools.partial(claim.stop_waiting, left))
            finish = functools.partial(
                claim.finish, *await run_handler(attempt, checked, claim.report)
            )
            attempt.take_final_event()
            return await attempt.mode.blocking(finish)
        except BaseException as interruption:
            attempt.take_final_event()
            with contextlib.suppress(BaseException):
                await attempt.roll_back(interruption, claim.report)
            if finish and isinstance(interruption, NoThread):
                return finish()  # the handler has run, so its result must not be lost
            finish() if finish else claim.interrupt(attempt.leave_cause or "cancelled")
            raise
