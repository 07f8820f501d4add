"""Running a handler: a plain read, or a claimed call, which runs at most once."""

import contextlib
import functools

from .._base.values.results import Result
from .._store import records
from .call import Checked
from .endings import failure, success, unexpected
from .execution.watch import CallerLeft
from .passes import Pass
from .records.claims import Claim
from .subject import Subject


async def run_handler(this: Pass, subject: Subject, checked: Checked) -> Result:
    """The handler's result, once the host's scope has committed or rolled back."""
    tool, has_started = checked.tool, False
    try:
        ctx = this.ctx or await this.enter_scope(checked)
        arguments = this.bound(checked)
        if tool.seconds:
            await this.start_clock(tool.seconds)
        has_started = True
        returned = await this.mode.run(tool.tool.run, arguments, ctx)
        result = success(subject, tool, returned)
    except Exception as error:  # noqa: BLE001 - every call ends in a result
        result = failure(subject, error, has_acted=has_started and tool.changes_things)
        await roll_back(this, subject, error)
        return result
    if this.scope:
        try:
            await this.leave_scope()
        except Exception as error:  # noqa: BLE001 - a failed commit is never OK
            subject.also_mask(result.data)  # a database's error quotes the row that it refused
            return unexpected(subject, error, has_acted=tool.changes_things)
    return result


async def roll_back(this: Pass, subject: Subject, error: BaseException) -> None:
    """Leave the host's scope by `error`. Whatever it does then changes no result."""
    try:
        await this.leave_scope(error)
    except Exception as raised:  # noqa: BLE001 - logged, and the call still ends
        if raised is not error:
            subject.log_failure(raised)


async def run_claimed(
    this: Pass, subject: Subject, checked: Checked, claim: Claim
) -> Result | None:
    """None if another call won the claim. Raises `UnavailableError` if nothing could start."""
    ctx = this.ctx or await this.enter_scope(checked)  # if this fails, there is nothing to undo
    if checked.tool.seconds:
        await this.free_the_caller()
    this.take_last_word()
    with this.setup.in_flight:
        try:
            if not await this.mode.blocking(claim.take):
                return None
            if this.watch and not this.watch.act(claim.give_up):
                raise CallerLeft
        except (Exception, CallerLeft):
            await this.mode.blocking(claim.drop)
            raise
        except BaseException:
            claim.drop()  # the process is stopping, and may not wait for anything any more
            raise
        ctx.idempotency_key = claim.record.handler_key if claim.record else records.new_id()
        this.has_spoken, result = True, None
        try:
            result = await run_handler(this, subject, checked)
            this.take_last_word()
            return await this.mode.blocking(functools.partial(claim.finish, result))
        except BaseException as error:
            stopped = "TIMEOUT" if this.watch and this.watch.left == "timeout" else "CANCELLED"
            code = "OUTCOME_UNKNOWN" if checked.tool.changes_things else stopped
            with contextlib.suppress(BaseException):
                await this.leave_scope(error)
            claim.finish(result or subject.result(code, retryable=code == stopped), "cancelled")
            raise
