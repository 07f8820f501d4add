"""Judging a call by contracts alone: for candidate contracts, and for replay."""

from typing import Any, NamedTuple

from .._base.values.results import Stop
from .call import Ask, Call, Refuse
from .evaluate import evaluate
from .execution.attempt import Attempt
from .execution.modes import SYNC, drive
from .setup import Setup

_WAITS = {"confirm": "NEED_CONFIRM", "review": "NEED_REVIEW"}


class Judgement(NamedTuple):
    """OK, a refusal's code, or for whom the call would wait; and each path and rule at fault."""

    code: str
    violations: tuple[tuple[str, str], ...] = ()


def judge(setup: Setup, call: Call) -> Judgement:
    """What `setup`, from `bare_setup`, makes of a call."""
    verdict = drive(evaluate(Attempt(setup, call._replace(is_dry_run=True), SYNC)))
    if isinstance(verdict, Ask):
        return Judgement(_WAITS[verdict.level], _held_by(verdict))
    if not isinstance(verdict, Refuse):
        return Judgement("OK")
    if not isinstance(verdict.error, Stop):
        return Judgement("INTERNAL_ERROR")
    return Judgement(verdict.error.code, tuple((v.path, v.rule) for v in verdict.error.violations))


def _held_by(ask: Ask) -> tuple[tuple[str, str], ...]:
    """The values without a source, and the key of the contract that asks for this much."""
    values = tuple(found.violation for found in ask.findings if found.violation)
    if ask.level == "review":
        return (("", "review_if"), *values)
    return values or (("", "risk" if ask.checked.tool.contract.risk == "high" else "confirm_if"),)


def difference(setup: Setup, call: Call) -> dict[str, Any] | None:
    """What the candidate contracts would do with a live call, if that is something else."""
    assert setup.candidate is not None
    current, candidate = (judge(bare, call) for bare in setup.candidate)
    if candidate.code == current.code:
        return None
    violations = [{"path": path, "rule": rule} for path, rule in candidate.violations]
    return {"result": candidate.code, "current": current.code, "violations": violations}
