"""The order of the checks, for every way in. It reads the store, and changes nothing."""

import logging

from .._base.text.messages import say
from .._base.values.results import Preview, Stop
from .call import Answer, ApplicationBug, Ask, Checked, Earlier, Finding, Refuse, Run, Verdict
from .checks import budgets, duplicates, expressions, risk, rules
from .checks.arguments import checked_arguments
from .checks.sources import findings as sources
from .execution.attempt import Attempt
from .options import NOT_GIVEN
from .records.previews import default_preview

log = logging.getLogger("toolcheck")


async def evaluate(attempt: Attempt) -> Verdict:
    """What may happen to the call. Whatever fails on the way is a refusal."""
    call, tool, checked = attempt.call, attempt.tool, None
    try:
        if tool is None:  # 1. Find the tool.
            raise attempt.setup.unknown_tool(call)
        tool.admit(call.caller)  # 2. Check the caller.
        if call.deps is not None and tool.changes_things:
            _require_transaction(attempt)
        checked = checked_arguments(tool, call, attempt.setup.options)  # 3. Parse. 4. Validate.

        earlier = await duplicates.look_up(attempt, checked) if tool.changes_things else None  # 5.
        if earlier and earlier.answer:
            return Answer(checked, earlier)

        findings = await rules.findings(attempt, checked) if tool.has_rules else []  # 6.
        if findings or tool.may_be_held or call.is_waiting or call.reply.may_be_cut:
            return await _who_must_agree(attempt, checked, earlier, findings)  # 7.
        return Run(checked, earlier)
    except Exception as error:  # noqa: BLE001 - when a check fails, the call does not run
        return Refuse(error, checked)


async def _who_must_agree(
    attempt: Attempt, checked: Checked, earlier: Earlier | None, findings: list[Finding]
) -> Verdict:
    call, tool = attempt.call, checked.tool
    # Nobody is asked twice, and nothing is charged twice, for a call that is only repeated.
    is_repeat = earlier is not None and earlier.to_rerun is not None
    for check in () if is_repeat or call.is_fact else (risk, sources, budgets):
        if not _refusal_in(findings):
            findings += await check.findings(attempt, checked)

    if refusal := _refusal_in(findings):
        # An identical call may have run since step 5, and be the very reason for this refusal.
        since = earlier and await duplicates.look_up(attempt, checked)
        assert refusal.error is not None
        return (
            Answer(checked, since)
            if since and since.answer
            else Refuse(refusal.error, checked, refusal)
        )
    charges = () if is_repeat or call.is_fact else budgets.charges(call.caller, checked)
    if is_repeat or not (findings or call.is_waiting):
        return Run(checked, earlier, charges)

    if "user_id" not in call.caller._supplied and not attempt.setup.is_bare:
        raise tool.missing("user_id")
    if call.is_dry_run:
        return Ask(checked, tuple(findings))
    if not tool.changes_things:  # a read has a record only if it waits, so it skipped step 5
        earlier = await duplicates.look_up(attempt, checked)
        if earlier and (earlier.answer or earlier.to_rerun):
            return Answer(checked, earlier) if earlier.answer else Run(checked, earlier)
    preview, logged_summary = await _own_preview(attempt, checked)
    return Ask(checked, tuple(findings), preview, earlier, charges, logged_summary)


def _require_transaction(attempt: Attempt) -> None:
    """Without one, OK would be stored for a write that the host may still roll back."""
    options = attempt.setup.options
    if options.transaction is NOT_GIVEN and not attempt.call.is_dry_run:
        log.error("%s", say("no_transaction"))
        raise Stop("INTERNAL_ERROR", [say("no_transaction", options.language)])


def _refusal_in(findings: list[Finding]) -> Finding | None:
    return next((found for found in findings if found.action == "refuse"), None)


async def _own_preview(attempt: Attempt, checked: Checked) -> tuple[Preview | None, str | None]:
    """What the tool's preview function says, or else its `summary` and that as logs may show it."""
    tool = checked.tool
    if tool.tool.preview:
        preview = await attempt.run_function(tool.tool.preview, checked)
        if not isinstance(preview, Preview):
            raise ApplicationBug(f"a preview returned {type(preview).__name__}, not Preview")
        return preview, None
    if not tool.contract.summary:
        return None, None
    summary, logged = await expressions.summary(attempt, checked)
    usual = default_preview(tool, tool.as_json(checked.arguments))
    return Preview(summary, usual.targets, usual.count), logged
