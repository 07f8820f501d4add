"""One call through the guard, beside each framework's plain dispatch."""

import asyncio
import logging
import time

from toolcheck import Toolbox

from bench import peers
from bench.measure import Row, interleaved
from bench.workload import CALLER, INVALID, SCRATCH, VALID, typed_tools

ROUNDS = 21


def awaiting(loop, dispatch, text, calls):
    async def batch():
        started = time.perf_counter()
        for _ in range(calls):
            await dispatch(text)
        return (time.perf_counter() - started) / calls

    return lambda: loop.run(batch())


def calling(box, text, calls=1000, name="refund"):
    def batch():
        started = time.perf_counter()
        for _ in range(calls):
            box.call(name, text, CALLER)
        return (time.perf_counter() - started) / calls

    return batch


def acalling(loop, box, text, calls=1000):
    async def batch():
        started = time.perf_counter()
        for _ in range(calls):
            await box.acall("refund", text, CALLER)
        return (time.perf_counter() - started) / calls

    return lambda: loop.run(batch())


def run():
    # Some peers log each refusal. They are not charged for that.
    logging.disable()
    plain, awaitable = typed_tools()
    with asyncio.Runner() as loop:
        contenders = {"bare pydantic": awaiting(loop, peers.bare_pydantic(), VALID, 1000)}
        for name, make in peers.PEERS.items():
            dispatch = make()
            answers = [str(loop.run(_awaited(dispatch, text))) for text in (VALID, INVALID)]
            assert ["R1" in answer for answer in answers] == [True, False], (name, answers)
            contenders[name] = awaiting(loop, dispatch, VALID, 150)
            contenders[name, "refused"] = awaiting(loop, dispatch, INVALID, 50)
        cases = {
            "valid, audit off": (VALID, None, 0.6),
            "valid, masked audit line written": (VALID, SCRATCH / "audit.jsonl", 1.2),
            "refused, audit off": (INVALID, None, None),
        }
        for case, (text, audit, _) in cases.items():
            box = Toolbox([plain], audit=audit)
            assert box.call("refund", text, CALLER).success == (text is VALID)
            contenders[case, "call"] = calling(box, text)
            contenders[case, "acall"] = acalling(loop, box.replace([awaitable]), text)
        taken = interleaved(contenders, ROUNDS)
    logging.disable(logging.NOTSET)
    fastest = min(peers.PEERS, key=taken.get)
    for name in ("bare pydantic", *peers.PEERS):
        yield Row(f"{name} / {fastest}", taken[name] / taken[fastest], detail=_micro(taken[name]))
    for case, (text, _, target) in cases.items():
        peer = taken[fastest if text is VALID else (fastest, "refused")]
        for entry in ("call", "acall"):
            ours = taken[case, entry]
            yield Row(f"{entry}: {case}", ours / peer, target, f"{_micro(ours)} / {_micro(peer)}")


async def _awaited(dispatch, text):
    return await dispatch(text)


def _micro(seconds):
    return f"{seconds * 1e6:.1f} µs"
