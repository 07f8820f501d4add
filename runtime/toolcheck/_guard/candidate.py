"""Judging a call by contracts alone: for candidate contracts, and for replay."""

import functools
from datetime import UTC, datetime
from typing import Any, NamedTuple

from .._base.values.results import Stop
from .._contracts.rules import Lookup, Unanswered
from .call import Ask, Call, Recorded, Refuse
from .checks import facts
from .checks.expressions import Undecided
from .evaluate import evaluate
from .execution.attempt import Attempt
from .execution.modes import SYNC, drive
from .setup import Setup

_WAITS = {"confirm": "NEED_CONFIRM", "review": "NEED_REVIEW"}


async def unknown_fact(_: Lookup) -> Unanswered:
    return Unanswered.UNKNOWN


_NOTHING_KNOWN = Recorded(unknown_fact, None)


class Judgement(NamedTuple):
    """OK, a refusal's code, for whom the call would wait, or UNDECIDED; and what is at fault.

    Each violation is a path and a rule. For UNDECIDED, it is what a check lacks, and that check.
    """

    code: str
    violations: tuple[tuple[str, str], ...] = ()


def judge(setup: Setup, call: Call) -> Judgement:
    """What `setup`, from `bare_setup`, makes of a call. Without `recorded`, no fact is known."""
    return drive(_judge(setup, call._replace(recorded=call.recorded or _NOTHING_KNOWN)))


async def _judge(setup: Setup, call: Call) -> Judgement:
    verdict = await evaluate(Attempt(setup, call._replace(is_dry_run=True, deps=None), SYNC))
    if isinstance(verdict, Ask):
        return Judgement(_WAITS[verdict.level], _held_by(verdict))
    if not isinstance(verdict, Refuse):
        return Judgement("OK")
    if isinstance(verdict.error, Undecided):
        return Judgement("UNDECIDED", tuple((what, by) for by, what in verdict.error.lacking))
    if not isinstance(verdict.error, Stop):
        return Judgement("INTERNAL_ERROR")
    return Judgement(verdict.error.code, tuple((v.path, v.rule) for v in verdict.error.violations))


def _held_by(ask: Ask) -> tuple[tuple[str, str], ...]:
    """The checks and values at fault, and the key of the contract that asks for this much."""
    named = tuple(found.violation for found in ask.findings if found.violation)
    keys = [("", f.name) for f in ask.findings if f.action == ask.level and not f.violation]
    return (*keys, *named) if ask.level == "review" else named or tuple(keys)


async def difference(attempt: Attempt) -> dict[str, Any] | None:
    """What the candidate contracts would do with a live call, if that is something else."""
    assert attempt.setup.candidate is not None
    look_up = functools.partial(facts.look_up_for_candidate, attempt)
    call = attempt.call._replace(recorded=Recorded(look_up, datetime.now(UTC)))
    current, candidate = [await _judge(bare, call) for bare in attempt.setup.candidate]
    if candidate.code == current.code:
        return None
    violations = [{"path": path, "rule": rule} for path, rule in candidate.violations]
    return {"result": candidate.code, "current": current.code, "violations": violations}
