"""The contract's own `checks`, as findings, and its `summary`."""

from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ..._base.text.messages import say
from ..._base.text.strings import printable
from ..._base.values.context import Context
from ..._base.values.results import Stop, Violation
from ..._contracts.contract import CHECK_FAILED, Example
from ..._contracts.rules import Failure, Outcome, Steps
from ..._store import records
from ..call import ApplicationBug, Checked, Finding
from ..execution.attempt import Attempt
from . import facts

if TYPE_CHECKING:
    from ..._contracts.rules.judge import Evaluation, Text

#: Set by a contract test: the example whose facts and time stand in for the back end and the clock.
example_under_test: ContextVar[Example | None] = ContextVar("toolcheck_example", default=None)


class Undecided(Exception):
    """A check needs something that is not to be had, as in a replay. `lacking` says what."""

    def __init__(self, lacking: tuple[tuple[str, str], ...]) -> None:
        super().__init__(", ".join(f"{check} needs {what}" for check, what in lacking))
        self.lacking = lacking


async def findings(attempt: Attempt, checked: Checked, caller: Context) -> list[Finding]:
    """One for each check that does not hold, up to the first that refuses."""
    evaluation = _evaluation(attempt, checked, caller)
    if evaluation.passes_without_facts():
        return []
    outcome = await _judge(attempt, checked, caller, evaluation.checks())
    return [_finding(attempt, failure) for failure in outcome.failures]


async def summary(attempt: Attempt, checked: Checked) -> tuple[str, str]:
    """The summary for the person who decides, and as logs may show it."""
    caller = attempt.call.caller
    outcome = await _judge(
        attempt, checked, caller, _evaluation(attempt, checked, caller).summary()
    )
    if outcome.summary is None:  # a fact that it quotes was refused
        raise Stop(CHECK_FAILED)
    return outcome.summary.text, _for_logs(attempt, outcome.summary)


def _evaluation(attempt: Attempt, checked: Checked, caller: Context) -> "Evaluation":
    rules, recorded = checked.tool.expressions, attempt.call.recorded
    assert rules is not None
    if recorded:
        return rules.judge(checked.arguments, caller, recorded.now)
    now = datetime.fromtimestamp(records.now(), UTC) if checked.tool.reads_now else None
    if (example := example_under_test.get()) and not attempt.call.is_fact:
        return rules.judge_example(example, checked.arguments, caller, now)
    return rules.judge(checked.arguments, caller, now)


async def _judge(attempt: Attempt, checked: Checked, caller: Context, steps: Steps) -> Outcome:
    """Give the judge each fact that it asks for. Raises if a check can neither pass nor fail."""
    answer, recorded = None, attempt.call.recorded
    while True:
        try:
            lookup = steps.send(answer)
        except StopIteration as end:
            outcome: Outcome = end.value
            break
        answer = await (
            recorded.look_up(lookup)
            if recorded
            else facts.look_up(attempt, checked, caller, lookup)
        )
    if outcome.error:
        raise ApplicationBug(str(outcome.error))
    if outcome.undecided and not outcome.refusal:
        raise Undecided(outcome.undecided)
    return outcome


def _finding(attempt: Attempt, failure: Failure) -> Finding:
    language, name, said = attempt.setup.options.language, failure.name, failure.message
    usual = CHECK_FAILED if failure.otherwise == "refuse" else "reason.check"
    text = printable(said.text) if said else say(usual, language, name=name)
    logged = printable(_for_logs(attempt, said)) if said else text
    finding = Finding(failure.otherwise, f"check:{name}", text, logged, ("", name))
    if failure.otherwise != "refuse":
        return finding
    return finding._replace(
        error=Stop(failure.code, (), (Violation("", name, text),), message=text)
    )


def _for_logs(attempt: Attempt, text: "Text") -> str:
    def mask(name: str, schema: str, data: Any) -> Any:
        tool = attempt.setup.fact_tool(name)
        if tool is None:
            return None
        if schema == "returns" and hasattr(tool.run, "_toolcheck_fact"):
            # An MCP server's `returns` describes the result that the fact was taken out of.
            whole = tool.result_masker.masked({"structuredContent": data}, True)[0]
            return whole.get("structuredContent") if type(whole) is dict else None
        return (tool.masker if schema == "parameters" else tool.result_masker).masked(data, True)[0]

    return text.masked(mask)
