"""Time limits that follow each other, and deps that are bound to a thread."""

import asyncio
import contextlib
import sqlite3
import threading

from support.tools import CALLER, make_box, make_tool


def test_a_handlers_short_limit_holds_after_a_fact_with_a_long_one():
    ended = threading.Event()
    slow = make_tool(name="slow", run=lambda *_: not ended.wait(0.1), timeout_seconds=600)
    keys = {"facts": {"f": {"tool": "slow"}}, "checks": [{"name": "c", "require": "facts.f"}]}
    tool = make_tool(run=lambda *_: ended.wait(20), timeout_seconds=0.02, **keys)
    assert make_box(slow, tool).call("tool", {}, CALLER).code == "TIMEOUT"
    ended.set()


def test_the_transaction_of_an_async_tools_own_deps_stays_on_the_loops_thread():
    async def run(args, ctx):
        ctx.deps.execute("INSERT INTO notes VALUES (1)")

    box = make_box(make_tool(run=run, risk="write"), transaction=lambda connection: connection)
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE notes (n)")
        result = asyncio.run(box.acall("tool", {}, CALLER, deps=connection))
        assert (result.code, connection.in_transaction) == ("OK", False)
