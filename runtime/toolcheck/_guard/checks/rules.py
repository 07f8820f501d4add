"""Step 6: the business rules. The contract's checks come first, and then those in Python."""

from ..._base.values.context import CallContext, Context
from ..call import ApplicationBug, Checked, Finding
from ..execution.attempt import Attempt
from . import expressions


async def findings(
    attempt: Attempt, checked: Checked, caller: Context | None = None
) -> list[Finding]:
    """What they find, up to the first refusal. `caller` stands in for the call's own."""
    tool, found = checked.tool, []
    if tool.contract.checks:
        found = await expressions.findings(attempt, checked, caller or attempt.call.caller)
    if not tool.rules or (found and found[-1].action == "refuse"):
        return found
    ctx = attempt.ctx or await attempt.enter_scope()
    if caller:
        ctx = CallContext(caller, ctx.deps, ctx.trace_id)
    for name, rule in tool.rules:
        attempt.stop_if_abandoned()
        try:
            returned = await attempt.mode.run(rule, attempt.arguments(checked), ctx)
            if returned is not None:  # False, above all, must not be taken for a pass
                kind = type(returned).__name__
                raise ApplicationBug(f"a rule returned {kind}: return None, or raise Refusal")
        except Exception as error:  # noqa: BLE001 - a rule that fails refuses the call too
            return [Finding("refuse", f"rule:{name}", error=error)]
    return found
