"""What judging asks for, and what it finds."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..contract import Otherwise

if TYPE_CHECKING:
    from .judge import Text


class Lookup(NamedTuple):
    """A call that the fact `fact` needs. The answer is its result's data, or an `Unanswered`."""

    fact: str
    tool: str
    arguments: dict[str, Any]


class Unanswered(Enum):
    REFUSED = "refused"
    FAILED = "failed"
    UNKNOWN = "unknown"  # there is no way to ask, as in a replay


class RuleError(Exception):
    """A rule could not be judged, so the call must not run. The message quotes no value.

    `failed_fact` names the fact whose tool failed, if that was the cause.
    """

    def __init__(self, message: str, failed_fact: str | None = None) -> None:
        super().__init__(message)
        self.failed_fact = failed_fact


@dataclass(frozen=True, slots=True)
class Failure:
    """A check that does not hold, or that needed `refused_fact`, which only logs may tell.

    Without a `message`, the built-in one for `code` is due.
    """

    name: str
    otherwise: Otherwise
    code: str
    message: "Text | None"
    refused_fact: str | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """`failures` are in the order of the checks, and end at the first that refuses.

    `undecided` pairs the name of a check with what it lacked, such as `facts.order` or `now`.
    """

    failures: tuple[Failure, ...] = ()
    undecided: tuple[tuple[str, str], ...] = ()
    error: RuleError | None = None
    summary: "Text | None" = None

    @property
    def passed(self) -> bool:
        return not (self.failures or self.undecided or self.error)

    @property
    def refusal(self) -> Failure | None:
        return next((each for each in self.failures if each.otherwise == "refuse"), None)


Steps: TypeAlias = Generator[Lookup, Any, Outcome]


def run(steps: Steps, look_up: Callable[[Lookup], Any] = lambda _: Unanswered.UNKNOWN) -> Outcome:
    """Take `steps` to their end with a plain function, which by default knows no fact."""
    answer = None
    while True:
        try:
            lookup = steps.send(answer)
        except StopIteration as end:
            outcome: Outcome = end.value
            return outcome
        answer = look_up(lookup)
