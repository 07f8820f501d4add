"""Facts: what one of the Toolbox's own reads tells a check.

A fact is a call by the same caller, in the same scope and trace, under its own tool's permissions,
checks and rules. It needs no source and takes no budget.
"""

import functools
import json
from collections.abc import Awaitable, Callable
from typing import Any

from ..._base.values.context import Context, FactContext
from ..._base.values.results import Result, Stop
from ..._contracts.rules import Lookup, Unanswered
from ..call import Call, LookedUp, Run, Verdict
from ..execution.attempt import Attempt
from ..execution.handlers import run_handler
from ..results import failure

# Any other code is a refusal, which says that this caller gets no such answer.
FAILURES = ("INTERNAL_ERROR", "TIMEOUT", "UNAVAILABLE", "OUTCOME_UNKNOWN")

_as_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class _FactAttempt(Attempt):
    """A look-up inside another attempt, with which it shares the scope and the time limit."""

    __slots__ = ("_outer",)

    def __init__(self, outer: Attempt, call: Call, deps: Any) -> None:
        super().__init__(outer.setup, call, outer.mode)
        self.tool = outer.setup.fact_tool(call.tool)
        self._outer, self.ctx = outer, FactContext(call.caller, deps, call.trace_id)

    def looked_up(self) -> list[LookedUp]:
        return self._outer.looked_up()

    def stop_if_abandoned(self) -> None:
        self._outer.stop_if_abandoned()

    def set_time_limit(self, seconds: float | None) -> None:
        self._outer.set_time_limit(seconds)


async def look_up(attempt: Attempt, caller: Context, lookup: Lookup) -> Any:
    """The fact, or an `Unanswered`. An attempt makes each look-up once, whoever needs it."""
    outer, known = attempt.call, attempt.looked_up()
    asked = (caller, lookup.tool, lookup.arguments)
    for earlier in known:
        if earlier.asked == asked:
            return earlier.answer
    sent = _as_text(lookup.arguments)  # text is quicker to take in than a dict, which is vetted
    call = Call(lookup.tool, sent, caller, outer.trace_id, metadata=outer.metadata, is_fact=True)
    deps = (attempt.ctx or await attempt.enter_scope()).deps
    inner = _FactAttempt(attempt, call, deps)
    if inner.tool is None or inner.tool.changes_things:  # only a candidate contract can ask this
        return Unanswered.FAILED

    verdict = await _evaluate()(inner)
    report = inner.report(verdict.checked)
    if isinstance(verdict, Run):
        result, report, _ = await run_handler(inner, verdict.checked, report)
        if inner.tool.seconds:
            attempt.set_time_limit(None)
    else:
        result = failure(report, getattr(verdict, "error", RuntimeError("a fact cannot wait")))
    attempt.stop_if_abandoned()
    answer = _answer(inner.tool.run, result)
    known.append(LookedUp(asked, answer, report.line(result, "fact")))
    if result.retryable:  # the tool cannot answer just now, and so neither can the check
        raise Stop("UNAVAILABLE", retryable=True)
    return answer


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
