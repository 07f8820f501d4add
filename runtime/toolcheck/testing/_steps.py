"""What every valid call must go through, whichever guard a test is about."""

from typing import Any

from .._base.values.context import Context
from .._base.values.results import Level
from .._guard.conversations.conversation import Conversation
from ._calls import CannotTest
from ._rig import Outcome, Rig
from ._sandbox import reviewer_for


def admitted(
    rig: Rig,
    arguments: Any,
    caller: Context | None = None,
    conversation: Conversation | None = None,
    at_least: Level | None = None,
) -> Outcome:
    """A valid call passes every rule in order, and then runs once or waits."""
    outcome = rig.call(arguments, caller, conversation)
    if outcome.result.code == "LIMIT_EXCEEDED":
        raise CannotTest("the call is beyond the toolbox's limits")
    waits = rig.calls.person_needed(arguments, at_least) is not None
    code = "NEED_CONFIRM" if waits else "OK"
    outcome.expect(outcome.result.code == code, f"this valid call should get {code}")
    outcome.expect(outcome.rules == list(rig.contract.rules), "each rule should run, in order")
    if waits:
        outcome.expect(outcome.handled == 0, "the handler ran before a person confirmed")
    else:
        outcome.expect(outcome.handled == 1, "the handler should run once")
    return outcome


def agreed(
    rig: Rig, outcome: Outcome, caller: Context | None = None, at_least: Level | None = None
) -> Outcome:
    """What an admitted call comes to, once all who must agree to it have."""
    caller, needed = caller or rig.caller, rig.calls.person_needed(outcome.sent, at_least)
    if needed is None:
        return outcome
    preview = outcome.result.data
    outcome.expect(isinstance(preview, dict) and "summary" in preview, "there is no preview")
    decided = rig.confirm(outcome, caller)
    if needed == "review":
        reviewer = reviewer_for(rig.contract.name, caller)
        oneself = reviewer.replace(user_id=caller.user_id)
        for attempt in (decided, rig.confirm(outcome, oneself)):
            attempt.expect(not attempt.handled, "the call ran without a second person")
        decided.expect(decided.result.code == "NEED_REVIEW", "the call should get NEED_REVIEW")
        decided = rig.confirm(outcome, reviewer)
    return decided


def runs_once(
    rig: Rig,
    arguments: Any,
    caller: Context | None = None,
    conversation: Conversation | None = None,
    at_least: Level | None = None,
) -> Outcome:
    """A valid call runs once, after the right people agree. Gives its first answer."""
    outcome = admitted(rig, arguments, caller, conversation, at_least)
    decided = agreed(rig, outcome, caller, at_least)
    decided.expect(decided.result.success and decided.handled == 1, "the call should now run")
    if decided is not outcome:
        again = rig.confirm(outcome, caller or rig.caller)
        again.expect(not again.handled, "a second confirmation ran the call again")
    return outcome


def reasons(outcome: Outcome) -> tuple[str, ...]:
    """What the person who decides is told."""
    return outcome.result.pending.reasons if outcome.result.pending else ()
