"""The order of the checks. It is written here alone, for every way in, and changes nothing."""

import functools

from .._base.values.context import CallContext, Context
from .agreement import own_preview, reasons_to_ask
from .call import Answer, Ask, Checked, Mistake, Refuse, Run, Vacancy, Verdict
from .checks.arguments import checked_arguments
from .checks.duplicates import earlier_answer, has_record
from .passes import Pass


async def evaluate(this: Pass) -> Verdict:
    """What may happen to the call. Whatever fails on the way is a refusal."""
    setup, call, checked = this.setup, this.call, None
    try:
        tool = setup.compiled(call.tool)  # 1 tool
        if tool is None:
            raise setup.unknown_tool(call)
        tool.admit(call.caller)  # 2 caller
        checked = checked_arguments(tool, call, setup.options)  # 3 parse, 4 schema and defaults
        earlier = await _earlier(this, checked) if tool.changes_things else None  # 5
        if isinstance(earlier, Answer):
            return earlier
        try:
            if tool.rules:  # 6 rules
                # A context value may be a right, so a decision needs both today's and the stored.
                if call.deciding and call.deciding.today:
                    await _heed_rules(this, checked, call.deciding.today)
                await _heed_rules(this, checked)
            is_agreed = earlier is not None and earlier.repeats is not None
            if is_agreed or not (tool.may_be_held or call.deciding):
                return Run(checked, earlier)
            return await _who_must_agree(this, checked, earlier)  # 7
        except Exception:
            # An identical call may have run meanwhile, and be the reason for this refusal.
            if earlier and isinstance(since := await _earlier(this, checked), Answer):
                return since
            raise
    except Exception as error:  # noqa: BLE001 - when a check fails, the call does not run
        return Refuse(error, checked)


async def _earlier(this: Pass, checked: Checked) -> Answer | Vacancy | None:
    call, journal = this.call, this.setup.journal
    if call.key is not None and "user_id" not in call.caller._supplied:
        raise checked.tool.missing("user_id")
    if call.is_dry_run or not has_record(call, journal):
        return None
    return await this.mode.blocking(functools.partial(earlier_answer, journal, call, checked))


async def _heed_rules(this: Pass, checked: Checked, caller: Context | None = None) -> None:
    ctx = this.ctx or await this.enter_scope(checked)
    if caller:
        ctx = CallContext(caller, ctx.deps, ctx.trace_id)
    for rule in checked.tool.rules:
        if this.watch:
            this.watch.check()
        returned = await this.mode.run(rule, this.bound(checked), ctx)
        if returned is not None:  # False, above all, must not be taken for a pass
            kind = type(returned).__name__
            raise Mistake(f"a rule returned {kind}: return None, or raise Refusal")


async def _who_must_agree(this: Pass, checked: Checked, vacancy: Vacancy | None) -> Verdict:
    call, tool = this.call, checked.tool
    reasons, charges = await reasons_to_ask(this, checked)
    if not (reasons or call.deciding):
        return Run(checked, vacancy, charges)
    if "user_id" not in call.caller._supplied and not this.setup.is_bare:
        raise tool.missing("user_id")
    if call.is_dry_run:
        return Ask(checked, reasons, None)
    if not tool.changes_things:  # a read has a record only if it waits for a person
        earlier = await _earlier(this, checked)
        if isinstance(earlier, Answer):
            return earlier
        if earlier and earlier.repeats:
            return Run(checked, earlier)
        vacancy = earlier
    if ready := getattr(tool.tool.run, "_toolcheck_ready", None):
        await this.mode.run(ready)  # no approval is opened or used up for a server that is down
    return Ask(checked, reasons, await own_preview(this, checked), vacancy, charges)
