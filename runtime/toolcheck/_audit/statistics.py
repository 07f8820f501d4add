"""Counting calls by tool, last code, and what was at fault."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from .calls import Ending
from .records import Cause, Record, causes_of, listed, text_of


@dataclass(slots=True)
class Statistics:
    """Every key starts with a tool and a code, and a call counts at most once under each."""

    codes: Counter[tuple[str, str]] = field(default_factory=Counter)
    causes: Counter[tuple[str, str, Cause]] = field(default_factory=Counter)
    paths: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    rules: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    #: By what the candidate contract would have answered, and why.
    candidates: Counter[tuple[str, str, str, Cause]] = field(default_factory=Counter)

    def add(self, call: Ending) -> None:
        tool, code = text_of(call.line, "tool"), call.code
        self.codes[tool, code] += 1
        if faults := faults_of(call.line):
            self.causes.update((tool, code, cause) for cause in faults)
            self.paths.update({(tool, code, path): 1 for path, _ in faults if path})
            self.rules.update({(tool, code, rule): 1 for _, rule in faults if rule})
        if isinstance(candidate := call.candidate, Mapping):
            for cause in faults_of(candidate) or [Cause("", "")]:
                self.candidates[tool, code, text_of(candidate, "result"), cause] += 1


def faults_of(call: Record) -> list[Cause]:
    """The arguments, rules and checks that refused or held a call, each once."""
    faults = {cause.of_any_item() for cause in causes_of(call)}
    names = {text_of(call, "rule"), *listed(call, "checks", str)} - {"", *(f.rule for f in faults)}
    return sorted(faults | {Cause("", name) for name in names})
