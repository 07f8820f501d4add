"""How each call among some events ended, and those endings counted by tool and argument."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from .._audit.event import Event
from .._audit.records import causes_of
from ._rendering import tone_of
from ._timeline import had_effect


@dataclass(frozen=True, slots=True)
class Outcome:
    """One call, under its last code. `event` is the one that gave it that code."""

    code: str
    event: Event

    @property
    def tool(self) -> str | None:
        """None for a call that named no tool that exists."""
        return None if self.code == "UNKNOWN_TOOL" else self.event.tool

    @property
    def arguments_at_fault(self) -> set[str]:
        causes = causes_of(self.event.to_dict()) if is_failure(self.code) else ()
        return {cause.of_any_item().path for cause in causes if cause.path}


@dataclass(frozen=True, slots=True)
class Tally:
    """How the calls of one tool ended, with the commonest first."""

    tool: str | None
    codes: tuple[tuple[str, int], ...]
    arguments: tuple[tuple[str, int], ...]

    @property
    def total(self) -> int:
        return sum(count for _, count in self.codes)

    @property
    def failed(self) -> int:
        return sum(count for code, count in self.codes if is_failure(code))


def is_failure(code: str) -> bool:
    """A call that waits, or that a person turned down or let expire, has not failed."""
    return tone_of(code) in ("bad", "warning")


def outcomes_of(events: Iterable[Event]) -> list[Outcome]:
    """Newest first. A retry is no call of its own, and nor is the call that replaced another."""
    calls: dict[str, Outcome] = {}
    for event in filter(had_effect, sorted(events, key=lambda event: event.id)):
        if event.call_id:
            calls.pop(event.replaces or "", None)
            calls[event.call_id] = _after(calls.get(event.call_id), event)
        elif event.event == "call":
            calls[event.id] = Outcome(event.result, event)
    return sorted(calls.values(), key=lambda outcome: outcome.event.id, reverse=True)


def tallies_of(outcomes: Iterable[Outcome]) -> list[Tally]:
    """The tool that fails most comes first."""
    codes = defaultdict[str | None, Counter[str]](Counter)
    arguments = defaultdict[str | None, Counter[str]](Counter)
    for outcome in outcomes:
        codes[outcome.tool][outcome.code] += 1
        arguments[outcome.tool].update(outcome.arguments_at_fault)
    tallies = [
        Tally(
            tool,
            tuple(sorted(counts.most_common(), key=lambda entry: not is_failure(entry[0]))),
            tuple(arguments[tool].most_common()),
        )
        for tool, counts in codes.items()
    ]
    return sorted(tallies, key=lambda tally: (-tally.failed, -tally.total))


def _after(before: Outcome | None, event: Event) -> Outcome:
    if not (before and before.event.event == "settle" and event.event == "late"):
        return Outcome(event.result, event)
    # A settlement stands, unless the handler's own word goes against it.
    agrees = event.result == "OUTCOME_UNKNOWN" or (event.result == "OK") == (before.code == "OK")
    return before if agrees else Outcome("OUTCOME_UNKNOWN", event)
