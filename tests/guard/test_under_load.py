"""Calls inside calls, shared `deps`, and copies that are dropped: nothing hangs or is lost."""

import asyncio
import gc
import logging
import threading

from toolcheck import UnavailableError
from toolcheck._store.store import Store

from support.tools import CALLER, make_box, make_tool
from support.waiting import eventually


def ends(work):
    """The result of `work`. A deadlock fails the test, where it would hang the suite."""
    results = []
    thread = threading.Thread(target=lambda: results.append(work()), daemon=True)
    thread.start()
    thread.join(20)
    assert results
    return results[0]


def test_handlers_that_fill_the_pool_can_still_call_tools():
    outer = make_tool(name="outer", run=lambda *_: box.call("inner", {}, CALLER).code)
    box = make_box(outer, make_tool(name="inner", timeout_seconds=30), max_threads=2)

    async def main():
        return await asyncio.gather(*(box.acall("outer", {}, CALLER) for _ in range(40)))

    assert [result.data for result in ends(lambda: asyncio.run(main()))] == ["OK"] * 40


def test_a_pool_whose_every_thread_hangs_refuses_calls_and_recovers():
    go = threading.Event()
    box = make_box(make_tool(run=lambda *_: go.wait(60), timeout_seconds=0.05), max_threads=1)
    try:
        codes = ends(lambda: [box.call("tool", {}, CALLER).code for _ in range(6)])
    finally:
        go.set()
    assert codes == ["TIMEOUT"] * 4 + ["UNAVAILABLE"] * 2
    assert eventually(lambda: box.call("tool", {}, CALLER).code == "OK")


def test_the_calls_that_a_handler_makes_with_its_deps_take_turns_too():
    users, most = [], []

    async def inner(args, ctx):
        users.append(ctx)
        await asyncio.sleep(0.01)
        most.append(len(users))
        users.pop()

    async def outer(args, ctx):
        await asyncio.gather(*(box.acall("inner", {}, CALLER, deps=ctx.deps) for _ in range(3)))

    box = make_box(make_tool(name="inner", run=inner), make_tool(name="outer", run=outer))
    ends(lambda: asyncio.run(box.acall("outer", {}, CALLER, deps=object())))
    assert most == [1, 1, 1]


def test_a_sync_call_does_not_wait_for_deps_on_the_loop_that_must_free_them(caplog):
    async def main():
        started, go, deps = asyncio.Event(), asyncio.Event(), object()

        async def slow(args, ctx):
            started.set()
            await go.wait()

        box = make_box(make_tool(name="slow", run=slow), make_tool())
        first = asyncio.create_task(box.acall("slow", {}, CALLER, deps=deps))
        await started.wait()
        blocked = box.call("tool", {}, CALLER, deps=deps)
        go.set()
        return blocked.code, (await first).code, box.call("tool", {}, CALLER, deps=deps).code

    assert ends(lambda: asyncio.run(main())) == ("UNAVAILABLE", "OK", "OK")
    assert "acall" in caplog.text


def test_an_outcome_that_waits_for_the_store_outlives_the_copy_that_made_it(tmp_path, monkeypatch):
    def fail(*_):
        raise UnavailableError("the store is down")

    tool = make_tool(risk="write", run=lambda *_: monkeypatch.setattr(Store, "apply", fail))
    box = make_box(tool, store=tmp_path / "s.db")
    monkeypatch.setattr(logging.getLogger("toolcheck"), "disabled", True)  # records hold frames
    call = box.replace(language="zh").call("tool", {}, CALLER).call_id
    gc.collect()
    monkeypatch.undo()
    eventually(lambda: box.lookup(call, CALLER).state != "running")
    assert box.lookup(call, CALLER).state == "done"
