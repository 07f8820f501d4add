"""A worker of the release, which runs on while today's code migrates its store."""

import pytest

from release.released import start_released
from support.ledger import PAYER, Ledger
from support.tools import Recorder, make_box, make_tool
from support.waiting import eventually

WORKER = """
import sys
from pathlib import Path
from toolcheck import Context, Tool, Toolbox, read_contract

def pay(args, ctx):
    with Path(sys.argv[1], "payments").open("a") as payments:
        payments.write(f"{args['cents']} old\\n")

parameters = {"type": "object", "properties": {"cents": {"type": "integer"}}}
tools = [Tool(read_contract({"name": "pay", "parameters": parameters}), run=pay)]
box, me = Toolbox(tools, store=sys.argv[2], audit=None), Context(user_id="u1", tenant_id="t1")
print(*(box.call("pay", {"cents": n}, me).pending.id for n in range(40)), flush=True)
print(*(box.confirm(call, me).code for call in input().split()), flush=True)
print(box.call("pay", {"cents": 99}, me).pending.id, flush=True)
print(Toolbox(tools, store=sys.argv[2], audit=None).call("pay", {"cents": 1}, me).code)
"""


@pytest.mark.slow
def test_old_and_new_workers_share_the_store_and_run_each_call_once(store, tmp_path):
    ledger, parameters = Ledger(tmp_path, store), {"properties": {"cents": {"type": "integer"}}}
    box = make_box(
        make_tool({"type": "object", **parameters}, name="pay", risk="high", run=ledger._pay),
        store=store,
    )
    with box, start_released("-c", WORKER, tmp_path, store) as old:
        calls = old.stdout.readline().split()
        assert len(box.pending(PAYER)) == 40  # this migrates the store
        calls += [box.call("pay", {"cents": n}, PAYER).call_id for n in range(40, 60)]
        print(*calls, file=old.stdin, flush=True)
        for call in reversed(calls):
            box.confirm(call, PAYER)
        assert set(old.stdout.readline().split()) <= {"OK", "IN_PROGRESS"}
        assert box.confirm(old.stdout.readline().strip(), PAYER).code == "OK"
        assert old.stdout.readline().strip() == "UNAVAILABLE"
    assert sorted(ledger.payments) == [*range(60), 99]


BUSY_WORKER = """
import sys, threading
from toolcheck import Context, Tool, Toolbox, read_contract

started, go = threading.Semaphore(0), threading.Event()

def pay(args, ctx):
    started.release()
    go.wait()
    return "old"

keys = {"risk": "write", "parameters": {"type": "object"}}
contracts = [{**keys, "name": "pay"}, {**keys, "name": "timed", "timeout_seconds": 0.05}]
box = Toolbox([Tool(read_contract(c), run=pay) for c in contracts], store=sys.argv[1], audit=None)
me = Context(user_id="u1", tenant_id="t1")
for n, key in ((1, "k"), (2, None)):
    threading.Thread(target=box.call, args=("pay", {"n": n}, me, key)).start()
    started.acquire()
print(box.call("timed", {}, me, "k").code, flush=True)
input()
go.set()
input()
"""


@pytest.mark.slow
def test_writes_that_run_through_the_migration_block_their_retries_and_are_recorded(store):
    run = Recorder()
    tools = [make_tool(name=name, risk="write", run=run) for name in ("pay", "timed")]
    retries = [("pay", {"n": 1}, PAYER, "k"), ("timed", {}, PAYER, "k"), ("pay", {"n": 2}, PAYER)]
    with make_box(*tools, store=store) as box, start_released("-c", BUSY_WORKER, store) as old:
        assert old.stdout.readline().strip() == "OUTCOME_UNKNOWN"
        during = [box.call(*retry).code for retry in retries]
        print(file=old.stdin, flush=True)
        eventually(lambda: {call.state for call in box.calls(PAYER)} == {"done"})
        print(file=old.stdin, flush=True)
        assert during == ["IN_PROGRESS", "OUTCOME_UNKNOWN", "IN_PROGRESS"]
        assert ([box.call(*retry).data for retry in retries[:2]], run.runs) == (["old"] * 2, [])
