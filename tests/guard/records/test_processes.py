"""What a process does around a Toolbox: it forks, exits, and runs out of threads."""

import os
import subprocess
import sys

import pytest
from toolcheck import Context, UnavailableError
from toolcheck._store.store import Store

from support.ledger import PAYER
from support.tools import CALLER, make_box, make_tool

PRELUDE = """
import asyncio, os, sys, threading, time
from toolcheck import Context, Tool, Toolbox, read_contract
me, ran = Context(user_id="u1"), []
def toolbox(run, **keys):
    keys |= {"name": "tool", "risk": "write", "parameters": {"type": "object"}}
    contract = read_contract(keys)
    return Toolbox([Tool(contract, run=run)], store=sys.argv[1], audit=None)
"""


def run_python(script, store):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script, store], capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_call_that_a_child_ran_after_its_parent_closed_does_not_run_again(ledger):
    box = ledger.box()
    call = box.call("pay", {"cents": 1}, PAYER).call_id
    wait, go = os.pipe()
    if (child := os.fork()) == 0:
        os.read(wait, 1)
        os._exit(box.confirm(call, PAYER).code != "OK")
    box.close()
    os.write(go, b".")
    assert os.waitpid(child, 0)[1] == 0
    assert (ledger.box().confirm(call, PAYER).replayed, ledger.payments) == (True, [1])


EXITS = {
    "sync": "toolbox(lambda *_: time.sleep(0.5), timeout_seconds=0.01).call('tool', {}, me, 'k')",
    "async": """
async def run(args, ctx):
    await asyncio.sleep(0.5)
asyncio.run(toolbox(run, timeout_seconds=0.01).acall("tool", {}, me, "k"))
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("entry", EXITS)
def test_a_normal_exit_lets_a_timed_out_write_finish(store, entry):
    run_python(EXITS[entry], store)
    with make_box(make_tool(risk="write"), store=store) as box:
        assert box.lookup_key("tool", "k", Context(user_id="u1")).code == "OK"


CROWD = """
start = threading.Thread.start
def start_if_allowed(thread):  # as a container's limit does, which does not bind root
    if threading.active_count() >= int(LIMIT):
        raise RuntimeError("can't start new thread")
    start(thread)
threading.Thread.start = start_if_allowed
def plain(args, ctx):
    time.sleep(0.005)
    ran.append(args["n"])
async def awaitable(args, ctx):
    await asyncio.sleep(0.005)
    ran.append(args["n"])
async def crowd(box):
    return await asyncio.gather(*(box.acall("tool", {"n": n}, me, f"k{n}") for n in range(2000)))
results = asyncio.run(crowd(box := toolbox(HANDLER)))
print(*{result.code for result in results}, sorted(ran) == list(range(2000)))
print(*{call.state for call in box.calls(me, limit=None)})
"""


@pytest.mark.slow
@pytest.mark.parametrize(("handler", "limit"), [("plain", 64), ("awaitable", 64), ("plain", 6)])
def test_two_thousand_concurrent_writes_end_once_each_under_a_thread_limit(store, handler, limit):
    script = CROWD.replace("LIMIT", str(limit)).replace("HANDLER", handler)
    assert run_python(script, store) == ["OK", "True", "done"]


def test_a_result_that_cannot_be_saved_holds_up_no_other_call(tmp_path, monkeypatch):
    apply = Store.apply

    def within_a_quota(store, change, also=()):
        if change.after and len(change.after.kept or "") > 50_000:
            raise UnavailableError("the row is too large")
        return apply(store, change, also)

    monkeypatch.setattr(Store, "apply", within_a_quota)
    box = make_box(
        make_tool(risk="write", run=lambda args, _: "word " * args["n"]), store=tmp_path / "s.db"
    )
    assert len(box.call("tool", {"n": 20_000}, CALLER, "k").data) == 100_000
    assert box.call("tool", {"n": 1}, CALLER).code == "OK"
    replayed = box.call("tool", {"n": 20_000}, CALLER, "k")
    assert (replayed.code, replayed.data, "withheld" in replayed.message) == ("OK", None, True)


def test_a_replay_never_breaks_the_returns_of_a_later_contract(tmp_path):
    def box(returns):
        tool = make_tool(risk="write", run=lambda args, _: args, returns=returns)
        return make_box(tool, store=tmp_path / "s.db")

    assert box(True).call("tool", {"id": 100}, CALLER, "k").data == {"id": 100}
    again = box({"required": ["name"]}).call("tool", {"id": 100}, CALLER, "k")
    assert (again.code, again.data, "withheld" in again.message) == ("OK", None, True)
