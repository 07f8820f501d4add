"""Facts: what one of the Toolbox's own reads tells a check.

A fact is a call by the same caller, in the same scope and trace, under its own tool's permissions,
checks and rules. It needs no source and takes no budget.
"""

import functools
import json
from collections.abc import Awaitable, Callable
from typing import Any

from ..._audit.masking.scrubber import Scrubber
from ..._base.values.context import Context, FactContext
from ..._base.values.results import Result, Stop
from ..._contracts.rules import Lookup, Unanswered
from ..call import ApplicationBug, Call, Checked, LookedUp, Refuse, Run, Verdict
from ..execution.attempt import Attempt
from ..execution.handlers import run_handler
from ..report import Report
from ..results import failure

# Any other code is a refusal, which says that this caller gets no such answer.
FAILURES = ("INTERNAL_ERROR", "TIMEOUT", "UNAVAILABLE", "OUTCOME_UNKNOWN")

_as_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class _FactAttempt(Attempt):
    """A look-up inside another attempt, with which it shares the scope and the time limit."""

    def __init__(
        self, outer: Attempt, outer_checked: Checked | None, call: Call, deps: Any
    ) -> None:
        super().__init__(outer.setup, call, outer.mode)
        self._outer, self._outer_checked = outer, outer_checked
        self.tool, self.looked_up = outer.setup.fact_tool(call.tool), outer.looked_up
        self.ctx = FactContext(call.caller, deps, call.trace_id)

    def report(self, checked: Checked | None) -> Report:
        """Its arguments are made from the outer call's, so it masks what that call masks."""
        outer = self._outer.report(self._outer_checked)
        report = Report(self.setup, self.call, checked, self.began)
        return report.hiding(Scrubber.later(lambda: outer.masked()[1].values))

    def stop_if_abandoned(self) -> None:
        self._outer.stop_if_abandoned()

    def set_time_limit(self, seconds: float | None) -> None:
        self._outer.set_time_limit(seconds)


async def look_up(
    attempt: Attempt, checked: Checked | None, caller: Context, lookup: Lookup
) -> Any:
    """The fact, or an `Unanswered`. An attempt makes each look-up once, whoever needs it."""
    if earlier := _earlier(attempt, caller, lookup):
        return earlier.answer
    outer, sent = attempt.call, _as_text(lookup.arguments)  # text is quicker to take in than a dict
    call = Call(lookup.tool, sent, caller, outer.trace_id, metadata=outer.metadata, is_fact=True)
    deps = (attempt.ctx or await attempt.enter_scope()).deps
    inner = _FactAttempt(attempt, checked, call, deps)
    tool = inner.tool
    if tool is None:  # an upstream's tool, which only the command line adds by itself
        raise ApplicationBug(f"a fact comes from {lookup.tool}, which this Toolbox does not have")

    verdict = await _evaluate()(inner)
    report = inner.report(verdict.checked)
    if isinstance(verdict, Run):
        result, report, _ = await run_handler(inner, verdict.checked, report)
        if tool.seconds:
            attempt.set_time_limit(None)
    else:
        assert isinstance(verdict, Refuse)  # loading refuses a fact whose tool could wait
        result, report = failure(report, verdict.error), report.refused_by(verdict.finding)
    attempt.stop_if_abandoned()
    answer, line = _answer(tool.run, result), report.line(result, "fact")
    secrets = Scrubber.later(lambda: tool.result_masker.without_secrets(result.data)[1].values)
    asked = (caller, lookup.tool, lookup.arguments)
    attempt.looked_up.append(LookedUp(asked, answer, secrets, [line] if line else []))
    if result.retryable:  # the tool cannot answer just now, and so neither can the check
        raise Stop("UNAVAILABLE", retryable=True)
    return answer


async def look_up_for_candidate(attempt: Attempt, lookup: Lookup) -> Any:
    """A candidate contract changes no result, so it gets no fact that could end the live call."""
    caller, tool = attempt.call.caller, attempt.setup.fact_tool(lookup.tool)
    is_safe = tool and not (tool.changes_things or tool.contract.may_wait or tool.time_limit)
    if is_safe or _earlier(attempt, caller, lookup):
        return await look_up(attempt, None, caller, lookup)
    return Unanswered.UNKNOWN


def _earlier(attempt: Attempt, caller: Context, lookup: Lookup) -> LookedUp | None:
    asked = (caller, lookup.tool, lookup.arguments)
    return next((fact for fact in attempt.looked_up if fact.asked == asked), None)


@functools.cache
def _evaluate() -> Callable[[Attempt], Awaitable[Verdict]]:
    """Imported late because `evaluate` imports the checks, and so this module."""
    from ..evaluate import evaluate

    return evaluate


def _answer(handler: Any, result: Result) -> Any:
    if result.code != "OK":
        return Unanswered.FAILED if result.code in FAILURES else Unanswered.REFUSED
    # An MCP server wraps its answer in content blocks, and its tool says how to unwrap that.
    unwrap = getattr(handler, "_toolcheck_fact", None)
    try:
        return unwrap(result.data) if unwrap else result.data
    except ValueError:
        return Unanswered.FAILED
