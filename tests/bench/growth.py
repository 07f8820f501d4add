"""Two costs that could easily grow faster than the work: identical calls, and a large result."""

import itertools
import time

from toolcheck import Context, Limits

from bench.measure import Row, interleaved
from bench.workload import SCRATCH
from support.replies import response_of
from support.tools import CALLER, closed, make_box, make_tool

CALLS = 400
IDS = map(str, itertools.count())
FILES = {"store": SCRATCH / "growth.db", "audit": SCRATCH / "growth.jsonl"}


def waiting(box, numbers):
    def respond():
        reply = response_of("openai", *(("tool", {"n": n}) for n in numbers), response_id=next(IDS))
        started = time.process_time()
        results = box.respond("openai", reply, Context(user_id=next(IDS))).results
        taken = time.process_time() - started
        assert {result.code for result in results} == {"NEED_CONFIRM"}
        return taken

    return respond


def returning(size, row_bytes):
    rows = [{"id": f"A{n:07}", "note": "x" * (row_bytes - 28)} for n in range(size // row_bytes)]
    tool = make_tool(risk="write", run=lambda args, ctx: {"rows": rows})
    box = make_box(tool, limits=Limits(max_result_bytes=2 * size), **FILES)

    def write():
        started = time.process_time()
        result = box.call("tool", {}, CALLER, next(IDS))
        taken = time.process_time() - started
        assert len(result.data["rows"]) == len(rows)
        return taken

    return write


def row(work, dear, cheap, target):
    first, second = interleaved({"dear": dear, "cheap": cheap}, 3).values()
    return Row(work, first / second, target, f"{first * 1e3:.0f} ms / {second * 1e3:.0f} ms")


def run():
    box = make_box(make_tool(closed(n={"type": "integer"}), risk="high"), **FILES)
    work = f"{CALLS} identical waiting calls in one reply / distinct"
    yield row(work, waiting(box, [1] * CALLS), waiting(box, range(CALLS)), 2)
    for row_bytes in (100, 1000):
        large, small = (returning(size, row_bytes) for size in (30_000_000, 3_000_000))
        yield row(
            f"a write's result of 30 MB / 3 MB, in rows of {row_bytes} bytes", large, small, 12
        )
