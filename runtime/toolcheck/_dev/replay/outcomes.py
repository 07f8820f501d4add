"""What happened to a recorded call, what would happen now, and whether the two differ."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from ..._audit.records import Cause

Status: TypeAlias = Literal["unchanged", "changed", "undecided", "skipped"]


class Outcome(enum.IntEnum):
    """From the most permissive to the strictest."""

    RUN = 0
    CONFIRM = 1
    REVIEW = 2
    REFUSE = 3


class Possible(NamedTuple):
    """The outcomes that a call may have. `code` and `causes` are those of the most permissive."""

    outcomes: frozenset[Outcome]
    code: str
    causes: tuple[Cause, ...] = ()
    doubts: tuple[Cause, ...] = ()  # why there is more than one

    @classmethod
    def exactly(cls, outcome: Outcome, code: str, causes: tuple[Cause, ...] = ()) -> "Possible":
        return cls(frozenset({outcome}), code, causes)

    @property
    def least(self) -> Outcome:
        return min(self.outcomes)

    def at_least_confirmed(self) -> "Possible":
        """For an amended call, which waits for its caller whatever its contract says."""
        if self.least is not Outcome.RUN:
            return self
        outcomes = self.outcomes - {Outcome.RUN} | {Outcome.CONFIRM}
        return self._replace(outcomes=outcomes, code="NEED_CONFIRM")

    def or_else(self, outcomes: Iterable[Outcome], doubts: Iterable[Cause]) -> "Possible":
        return self._replace(outcomes=self.outcomes.union(outcomes), doubts=(*self.doubts, *doubts))


@dataclass(frozen=True, slots=True)
class Replayed:
    """One recorded call. `label` is its trace id, or its conversation's id."""

    place: str
    label: str
    tool: str
    status: Status
    was: str = ""
    now: str = ""
    causes: tuple[Cause, ...] = ()


# These end a call before its arguments are checked, for reasons that replay cannot see.
_UNCHECKED = ("CONTEXT_MISSING", "PERMISSION_DENIED", "INVALID_JSON", "LIMIT_EXCEEDED")


def recorded(code: str, causes: tuple[Cause, ...] = ()) -> Possible | None:
    """What a call's first answer shows of its contract's verdict. None if it never got one."""
    if code in _UNCHECKED:
        return None
    if code in ("UNKNOWN_TOOL", "CHECK_FAILED") or (code == "INVALID_ARGUMENT" and causes):
        return Possible.exactly(Outcome.REFUSE, code, causes)
    if code == "INVALID_ARGUMENT":
        return Possible(frozenset(Outcome), code)  # the application may have said so itself
    if code == "NEED_CONFIRM":
        return Possible(frozenset({Outcome.CONFIRM, Outcome.REVIEW}), code, causes)
    if code == "OK":
        return Possible.exactly(Outcome.RUN, code)
    # A rule may have refused the call before anyone asked whether it needs a person.
    return passed_the_schema(code)


def passed_the_schema(code: str) -> Possible:
    return Possible(frozenset(Outcome) - {Outcome.REFUSE}, code)


def compared(place: str, label: str, tool: str, was: Possible, now: Possible) -> Replayed:
    """A call has changed only if no outcome is possible both then and now."""
    # A record may not tell whether a check, a rule or the handler gave the code that is due again.
    is_same_refusal = now.least is Outcome.REFUSE and now.code == was.code != "INVALID_ARGUMENT"
    if is_same_refusal or now.outcomes <= was.outcomes:
        return Replayed(place, label, tool, "unchanged", was.code, was.code)
    if now.outcomes & was.outcomes:
        return Replayed(place, label, tool, "undecided", was.code, "", now.doubts)
    causes = now.causes if now.least > was.least else was.causes
    return Replayed(place, label, tool, "changed", was.code, now.code, causes)
