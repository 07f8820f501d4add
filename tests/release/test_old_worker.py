"""A worker of a release, whose store today's code migrates. It must fail safe."""

import contextlib

import pytest

from release.released import RELEASES, run_released, start_released
from support.ledger import PAYER
from support.tools import Recorder, make_box, make_tool

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("commit", RELEASES)]

# `pay` waits for a confirmation and `note` does not. The worker counts the runs of their handlers.
WORKER = """
import sys, threading
from toolcheck import Context, Tool, Toolbox, read_contract

runs, started, may_end = [], threading.Semaphore(0), threading.Event()

def run(args, ctx):
    runs.append(args)
    if args.get("slow"):
        started.release()
        may_end.wait()
    return {"echo": args.get("pin")}

parameters = {"type": "object", "properties": {"pin": {"type": "string", "x-sensitive": True}}}
contracts = [{"name": "pay", "risk": "high"}, {"name": "note", "risk": "write"}]
tools = [Tool(read_contract({**c, "parameters": parameters}), run=run) for c in contracts]
box, me = Toolbox(tools, store=sys.argv[1], audit=None), Context(user_id="u1", tenant_id="t1")
"""
PARAMETERS = {"type": "object", "properties": {"pin": {"type": "string", "x-sensitive": True}}}


@pytest.fixture
def run():
    return Recorder()


@pytest.fixture
def box(store, run):
    risks = {"pay": "high", "note": "write"}
    tools = [make_tool(PARAMETERS, name=name, risk=risk, run=run) for name, risk in risks.items()]
    with make_box(*tools, store=store) as box:
        yield box


@contextlib.contextmanager
def worker(commit, store, script):
    with start_released("-u", "-c", WORKER + script, store, release=commit) as process:
        try:
            yield process
        finally:
            process.kill()


def go_on(process):
    """Let the worker past its next `input()`, and return the words that it then prints."""
    print(file=process.stdin, flush=True)
    return process.stdout.readline().split()


CONNECTED = """
for n in range(8):  # often enough for its statements to be prepared
    box.confirm(box.call("pay", {"n": n}, me).pending.id, me), box.call("note", {}, me, f"k{n}")
waiting = box.call("pay", {}, me).pending.id
runs.clear()
print(waiting)
input()
for box in (box, Toolbox(tools, store=sys.argv[1], audit=None)):
    calls = [("note", {}, me), ("note", {}, me, "k0"), ("note", {}, me, "new"), ("pay", {}, me)]
    print(*(box.call(*call).code for call in calls), box.confirm(waiting, me).code, end=" ")
print(len(runs))
"""


def test_it_runs_nothing_whether_connected_or_newly_started(commit, store, box, run):
    with worker(commit, store, CONNECTED) as old:
        waiting = old.stdout.readline().strip()
        assert box.call("note", {}, PAYER, "new").code == "OK"  # this migrates the store
        assert go_on(old) == ["UNAVAILABLE"] * 10 + ["0"]
    assert (box.confirm(waiting, PAYER).code, len(run.runs)) == ("OK", 2)


BUSY = """
results = []
def write(n, key):
    results.append(box.call("note", {"slow": n}, me, key).code)
threads = [threading.Thread(target=write, args=each) for each in ((1, "k"), (2, None))]
for thread in threads:
    thread.start()
    started.acquire()
print("running")
input()
may_end.set()
for thread in threads:
    thread.join()
print(*results, len(runs))
"""


def test_a_write_that_runs_through_the_migration_does_not_run_again(commit, store, box, run):
    def retry():
        return box.call("note", {"slow": 1}, PAYER, "k").code

    with worker(commit, store, BUSY) as old:
        assert old.stdout.readline() == "running\n"
        assert (retry(), box.call("note", {"slow": 2}, PAYER).code) == ("IN_PROGRESS",) * 2
        assert go_on(old) == ["OK", "OK", "2"]
    # Whether it could still store the result or not, the key stays taken.
    assert (retry() in ("OK", "OUTCOME_UNKNOWN"), run.runs) == (True, [])


def test_a_result_that_it_stored_masked_is_not_handed_out_as_data(commit, store, box, run):
    script = 'print(box.call("note", {"pin": "PIN-SECRET-9"}, me, "k").code)'
    assert run_released("-c", WORKER + script, store, release=commit) == "OK\n"
    again = box.call("note", {"pin": "PIN-SECRET-9"}, PAYER, "k")
    assert (again.code, again.data, run.runs) == ("OK", None, [])
    assert box.outcome(again.call_id, PAYER).data is None
