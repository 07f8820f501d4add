"""The chart: how the calls of each tool ended, and what was at fault in those that failed."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from .._audit.statistics import Statistics
from ._rendering import tone_of

_Counts = tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class Tally:
    """How the calls of one tool ended, with the commonest first."""

    tool: str | None
    codes: _Counts
    arguments: _Counts
    rules: _Counts

    @property
    def total(self) -> int:
        return sum(count for _, count in self.codes)

    @property
    def failed(self) -> int:
        return sum(count for code, count in self.codes if is_failure(code))


def is_failure(code: str) -> bool:
    """A call that waits, or that a person turned down or let expire, has not failed."""
    return tone_of(code) in ("bad", "warning")


def tallies_of(statistics: Statistics) -> list[Tally]:
    """The tool that fails most comes first. All the names of no tool are counted under None."""
    codes, arguments, rules = (defaultdict[str | None, Counter[str]](Counter) for _ in range(3))
    for (tool, code), count in statistics.codes.items():
        codes[None if code == "UNKNOWN_TOOL" else tool][code] += count
    for by_tool, counted in ((arguments, statistics.paths), (rules, statistics.rules)):
        for (tool, code, name), count in counted.items():
            if is_failure(code):
                by_tool[tool][name] += count
    tallies = [
        Tally(
            tool,
            tuple(sorted(_commonest(counts), key=lambda entry: not is_failure(entry[0]))),
            _commonest(arguments[tool]),
            _commonest(rules[tool]),
        )
        for tool, counts in codes.items()
    ]
    return sorted(tallies, key=lambda tally: (-tally.failed, -tally.total, tally.tool or ""))


def _commonest(counts: Counter[str]) -> _Counts:
    return tuple(sorted(counts.items(), key=lambda entry: (-entry[1], entry[0])))
