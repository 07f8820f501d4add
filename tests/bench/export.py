"""Counting and exporting 1,000,000 events, beside 50,000: time in proportion, and flat memory.

Each figure is that of a whole `toolcheck audit` process, less the time that it takes to start. The
page counts and exports with the same functions. `TOOLCHECK_BENCH_EVENTS` sets another size.
"""

from functools import partial

from bench.measure import Row
from bench.processes import BIN, run_process, two_at_a_time
from bench.trail import EVENTS, approved_refund, fill_sqlite, write_events
from bench.workload import SCRATCH

_SIZES = (EVENTS, EVENTS // 20, 0)
# Reading and writing are separate code, so each source and each output is here at least once.
_WORK = {
    "table: counting": ("table", "--stats"),
    "table: CSV": ("table", "--format", "csv"),
    "file: JSON Lines": ("file", "--format", "json"),
}


def run():
    steps, jobs = approved_refund(SCRATCH), {}
    for count in _SIZES:
        file, _ = write_events(SCRATCH, steps, count)
        logs = {"file": file, "table": fill_sqlite(file)}
        for work, (source, *options) in _WORK.items():
            command = (BIN / "toolcheck", "audit", "--file", logs[source], *options)
            jobs[work, count] = partial(run_process, *command)
    used = two_at_a_time(jobs)
    for work in _WORK:
        large, small, empty = (used[work, count] for count in _SIZES)
        ratio = (large.seconds - empty.seconds) / (small.seconds - empty.seconds) / 20
        yield Row(f"{work}, time for each event", ratio, 1.2, f"{large.seconds:.1f} s")
        memory = large.megabytes / small.megabytes
        yield Row(f"{work}, memory", memory, 1.2, f"{large.megabytes:.0f} MB")
