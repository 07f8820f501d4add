"""The dearest calls that we know, with audit and repair on, each in a process of capped memory."""

import multiprocessing
import resource
import time
from pathlib import Path

from bench.measure import Row
from bench.workload import SCRATCH
from support.hostile import PAST_A_LIMIT, WITHIN_THE_LIMITS
from support.tools import CALLER, make_box, make_tool

CAP_MB = 200


def cost(name, target, answers):
    """The best of up to three runs. One run is enough for a case that is far from its target."""
    schema, make, code = WITHIN_THE_LIMITS.get(name) or ({}, PAST_A_LIMIT[name], "LIMIT_EXCEEDED")
    box, sent = make_box(make_tool(schema), audit=SCRATCH / "hostile.jsonl", repair=True), make()
    box.call("tool", "{}", CALLER)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + (CAP_MB << 20),) * 2)
    times = []
    while len(times) < 3 and min(times, default=target) > target / 2:
        started = time.process_time()
        result = box.call("tool", sent, CALLER)
        times.append(time.process_time() - started)
        assert result.code == code, (name, result)
    answers.send(min(times))


def seconds_of(name, target):
    """Infinite if the call broke the memory cap, or took very long."""
    fork = multiprocessing.get_context("fork")
    reader, writer = fork.Pipe(duplex=False)
    process = fork.Process(target=cost, args=(name, target, writer))
    process.start()
    process.join(60)
    process.kill()
    return reader.recv() if reader.poll() else float("inf")


def run():
    for title, cases, target in (
        ("past a limit", PAST_A_LIMIT, 50),
        ("within the limits", WITHIN_THE_LIMITS, 1000),
    ):
        costs = sorted(
            ((seconds_of(name, target / 1000) * 1000, name) for name in cases), reverse=True
        )
        missed = sum(milliseconds > target for milliseconds, _ in costs)
        for milliseconds, name in costs[: missed + 3]:
            yield Row(f"ms {title}, among {len(cases)} cases", milliseconds, target, name)
