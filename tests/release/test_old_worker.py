"""A worker of the release, which runs on while today's code migrates its store."""

import pytest

from release.released import start_released
from support.ledger import PAYER, Ledger
from support.tools import make_box, make_tool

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
