"""Interleaved rounds, and the rows of the report."""

import statistics
import time
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    figure: float
    target: float | None = None
    detail: str = ""
    at_least: bool = False

    def __str__(self):
        verdict = ""
        if self.target is not None:
            met = self.figure >= self.target if self.at_least else self.figure <= self.target
            verdict = (
                f"{'>=' if self.at_least else '<='} {self.target:<5g} {'met' if met else 'MISSED'}"
            )
        return f"{self.work:<58}{self.figure:8.2f}  {verdict:<17}{self.detail}"


def interleaved(contenders, rounds):
    """Each contender's median seconds. All run once in every round, after one round to warm up.

    A contender that returns a number has timed itself.
    """
    times = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            started = time.perf_counter()
            own = work()
            times[name].append(own if type(own) is float else time.perf_counter() - started)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}
