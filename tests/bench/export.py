"""Counting and exporting 1,000,000 events, beside 100,000: time in proportion, and flat memory.

Each figure is that of a whole `toolcheck audit` process, less the time that it takes to start. The
page counts and exports with the same functions. `TOOLCHECK_BENCH_EVENTS` sets another size.
"""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import tempfile

from toolcheck import AuditLog

from bench.measure import Row
from bench.trail import approved_refund, refund_lines

_LARGE = int(os.environ.get("TOOLCHECK_BENCH_EVENTS", "1000000"))
_SMALL = _LARGE // 10
_WORK = {"counting": ("--stats",), "CSV": ("--format", "csv"), "JSON Lines": ("--format", "json")}
# The command reports its own peak, since a child's resource usage starts at its parent's.
_COMMAND = """
import atexit, sys
from toolcheck._cli import main
atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read()))
main()
"""


def _logs(folder, steps, count):
    """A file, and a table without its terms, which a search with no filter does not read."""
    file, url = f"{folder}/{count}.jsonl", f"sqlite:///{folder}/{count}.db"
    assert not list(AuditLog(url).search())  # this makes the tables
    with open(file, "w") as out, contextlib.closing(sqlite3.connect(f"{folder}/{count}.db")) as db:
        for line in refund_lines(steps, count):
            out.write(text := json.dumps(line) + "\n")
            db.execute("INSERT INTO toolcheck_events VALUES (?, ?)", (line["id"], text))
        db.commit()
    return {"file": file, "table": url}


def _cost(log, options):
    """Seconds of CPU time, and the peak of memory in MiB."""
    command = [sys.executable, "-c", _COMMAND, "audit", "--file", log, *options]
    before = os.times()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    after = os.times()
    seconds = sum(after[2:4]) - sum(before[2:4])
    return seconds, int(done.stderr.partition(b"VmHWM:")[2].split()[0]) / 1024


def run():
    with tempfile.TemporaryDirectory() as folder:
        steps = approved_refund(folder)
        logs = [_logs(folder, steps, count) for count in (0, _SMALL, _LARGE)]
        for kind in ("file", "table"):
            for name, options in _WORK.items():
                (empty, _), (small, low), (large, high) = (_cost(x[kind], options) for x in logs)
                ratio = (large - empty) / (small - empty)
                yield Row(
                    f"{kind}: {name}, time for ten times as many", ratio, 12, f"{large:.1f} s"
                )
                yield Row(f"{kind}: {name}, memory", high / low, 1.2, f"{high:.0f} MiB")
