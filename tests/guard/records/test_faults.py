"""Races, crashes and outages, with real processes and real databases."""

import asyncio
import multiprocessing
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from toolcheck import UnavailableError
from toolcheck._guard.records import recovery
from toolcheck._store import liveness

from support.ledger import OPERATOR, PAYER, Ledger
from support.postgres import Postgres
from support.shared import read_lines
from support.tools import make_box, make_tool
from support.waiting import eventually

FORK = multiprocessing.get_context("fork")


def in_processes(count, work):
    """What `work(index)` gives in each of `count` processes that start together."""
    barrier, answers = FORK.Barrier(count), FORK.Queue()

    def main(index):
        barrier.wait()
        answers.put((index, work(index)))

    processes = [FORK.Process(target=main, args=(index,)) for index in range(count)]
    for process in processes:
        process.start()
    found = dict(answers.get(timeout=240) for _ in processes)
    for process in processes:
        process.join()
    return [found[index] for index in range(count)]


def killed(work):
    process = FORK.Process(target=work)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def ask_many(box, count):
    return [box.call("pay", {"cents": n}, PAYER).pending.id for n in range(count)]


def test_eight_processes_confirm_each_of_200_calls_and_each_runs_once(ledger):
    box = ledger.box()
    calls = ask_many(box, 200)
    codes = in_processes(8, lambda _: [box.confirm(call, PAYER).code for call in calls])
    assert sorted(ledger.payments) == list(range(200))
    assert {code for own in codes for code in own} <= {"OK", "IN_PROGRESS"}
    assert Counter(r["event"] for r in read_lines(box.audit_path))["start"] == 200


def test_confirm_against_reject_has_one_winner(ledger):
    box = ledger.box()
    calls, turn = ask_many(box, 60), FORK.Barrier(2)

    def decide(index):
        codes = []
        for call in calls:
            turn.wait()
            time.sleep(random.Random(call).random() / 150 * index)
            codes.append((box.reject if index else box.confirm)(call, PAYER).code)
        return codes

    for cents, (confirmed, rejected) in enumerate(zip(*in_processes(2, decide), strict=True)):
        ran = ledger.payments.count(cents)
        assert (confirmed, ran) == (("CANCELLED", 0) if rejected == "CANCELLED" else ("OK", 1))


def test_processes_that_start_at_once_share_one_new_store_and_one_key(ledger):
    def work(_):
        return ledger.box({"risk": "write"}).call("pay", {"cents": 1}, PAYER, "k").code

    assert set(in_processes(8, work)) <= {"OK", "IN_PROGRESS"}
    assert ledger.payments == [1]


def test_a_loser_of_the_race_gets_the_result_and_not_the_refusal_that_it_caused(ledger):
    box = ledger.box()
    calls = ask_many(box, 10)
    ledger.before_paying = lambda: setattr(ledger, "is_open", False)
    with ThreadPoolExecutor(8) as threads:
        for call in calls:
            ledger.is_open = True
            results = threads.map(box.confirm, [call] * 8, [PAYER] * 8)
            assert {result.code for result in results} <= {"OK", "IN_PROGRESS"}
    assert ledger.payments == list(range(10))


@pytest.mark.parametrize(
    ("step", "state", "payments"),
    [
        ("rule", "NEED_CONFIRM", []),
        ("handler start", "OUTCOME_UNKNOWN", []),
        ("handler end", "OUTCOME_UNKNOWN", [0]),
        ("afterwards", "OK", [0]),
    ],
)
def test_kill_9_leaves_a_true_state_and_no_second_run(ledger, step, state, payments):
    box = ledger.box()
    (call,) = ask_many(box, 1)

    def confirm_and_die():
        ledger.die_in = step
        box.confirm(call, PAYER)
        os.kill(os.getpid(), signal.SIGKILL)

    killed(confirm_and_die)
    assert (box.outcome(call, PAYER).code, ledger.payments) == (state, payments)
    assert len(box.unsettled(OPERATOR)) == (state == "OUTCOME_UNKNOWN")
    box.confirm(call, PAYER)
    assert ledger.payments == ([0] if step == "rule" else payments)


def test_a_crash_on_another_machine_is_known_when_its_lease_ends(ledger, pass_time):
    box = ledger.box({"risk": "write"})

    def die_elsewhere():
        liveness.this_process = lambda: "elsewhere/1"
        ledger.die_in = "handler end"
        box.call("pay", {"cents": 1}, PAYER, "k")

    killed(die_elsewhere)
    assert box.call("pay", {"cents": 1}, PAYER, "k").code == "IN_PROGRESS"
    pass_time(liveness.LEASE_SECONDS)
    assert (box.call("pay", {"cents": 1}, PAYER).code, ledger.payments) == ("OUTCOME_UNKNOWN", [1])


def test_a_slow_run_keeps_its_lease(ledger, pass_time, monkeypatch):
    monkeypatch.setattr(recovery, "_RENEW_SECONDS", 0.01)
    monkeypatch.setattr(recovery, "_TICK_SECONDS", 0.01)
    box, seen = ledger.box(), []
    (call,) = ask_many(box, 1)

    def outlast_the_lease():
        for _ in range(2):
            due_at = box._setup.journal.store.get(call).due_at
            pass_time(liveness.LEASE_SECONDS * 0.6)
            assert eventually(
                lambda due_at=due_at: box._setup.journal.store.get(call).due_at > due_at + 10
            )
        seen.append(box.outcome(call, PAYER).code)

    ledger.before_paying = outlast_the_lease
    assert (box.confirm(call, PAYER).code, seen) == ("OK", ["IN_PROGRESS"])


@pytest.mark.parametrize("entry", ["sync", "async"])
def test_a_timeout_is_an_unknown_outcome_and_the_late_result_is_recorded(ledger, entry):
    box, release = ledger.box({"timeout_seconds": 0.02}), threading.Event()
    (call,) = ask_many(box, 1)
    ledger.before_paying = release.wait
    result = box.confirm(call, PAYER) if entry == "sync" else asyncio.run(box.aconfirm(call, PAYER))
    assert (result.code, len(box.unsettled(OPERATOR))) == ("OUTCOME_UNKNOWN", 1)
    release.set()
    assert eventually(lambda: read_lines(box.audit_path)[-1]["event"] == "late")
    assert (box.confirm(call, PAYER).data["paid"], ledger.payments) == (0, [0])
    assert box.unsettled(OPERATOR) == []


def test_a_cancelled_call_is_unknown_while_its_handler_runs_on(store, tmp_path):
    async def main():
        started, release = asyncio.Event(), asyncio.Event()

        async def run(args, ctx):
            started.set()
            await release.wait()
            return "late"

        box = make_box(
            make_tool(run=run, risk="write"), store=store, audit=tmp_path / "audit.jsonl"
        )
        task = asyncio.create_task(box.acall("tool", "", PAYER, "k"))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (await box.acall("tool", "", PAYER)).code == "OUTCOME_UNKNOWN"
        release.set()
        await asyncio.to_thread(
            eventually, lambda: read_lines(box.audit_path)[-1]["event"] == "late"
        )
        assert (await box.acall("tool", "", PAYER, "k")).data == "late"
        return [record["result"] for record in read_lines(box.audit_path)]

    assert asyncio.run(main()) == ["STARTED", "OUTCOME_UNKNOWN", "OUTCOME_UNKNOWN", "OK", "OK"]


def test_a_full_audit_disk_leaves_the_call_waiting(ledger):
    if not os.path.exists("/dev/full"):
        pytest.skip("this system has no /dev/full")
    box = ledger.box()
    (call,) = ask_many(box, 1)
    full = box.replace(audit="/dev/full")
    assert (full.confirm(call, PAYER).code, ledger.payments) == ("UNAVAILABLE", [])
    assert full.call("pay", {"cents": 5}, PAYER).code == "UNAVAILABLE"
    assert [pending.id for pending in box.pending(PAYER)] == [call]
    assert (box.confirm(call, PAYER).code, ledger.payments) == ("OK", [0])


@pytest.mark.parametrize("obstacle", ["folder", "garbage"])
def test_an_unusable_sqlite_file_blocks_only_what_needs_it(tmp_path, obstacle):
    path = tmp_path / "state.db"
    path.mkdir() if obstacle == "folder" else path.write_text("not a database" * 100)
    ledger = Ledger(tmp_path, path)
    box = ledger.box({"risk": "write"})
    assert (box.call("pay", {"cents": 1}, PAYER, "k").code, ledger.payments) == ("UNAVAILABLE", [])
    assert ledger.box({"risk": "read"}).call("pay", {"cents": 2}, PAYER).code == "OK"
    path.rmdir() if obstacle == "folder" else path.unlink()
    assert box.call("pay", {"cents": 1}, PAYER, "k").code == "OK"


@pytest.fixture
def own_postgres():
    server = Postgres()
    yield server
    server.close()


def test_a_postgres_crash_mid_traffic_loses_no_record_and_runs_nothing_twice(
    tmp_path, own_postgres, pass_time
):
    ledger = Ledger(tmp_path, own_postgres.new_database())
    box = ledger.box()
    calls = ask_many(box, 80)
    crashed = threading.Lock()

    def crash_once():
        if len(ledger.payments) >= 20 and crashed.acquire(blocking=False):
            own_postgres.crash()

    ledger.before_paying = crash_once
    with ThreadPoolExecutor(4) as threads:
        codes = [
            r.code
            for r in threads.map(box.confirm, [c for c in calls for _ in "ab"], [PAYER] * 160)
        ]
    assert {"OK", "UNAVAILABLE"} <= set(codes) <= {"OK", "UNAVAILABLE", "IN_PROGRESS"}
    with pytest.raises(UnavailableError):
        box.pending(PAYER)
    own_postgres.start()
    for call in calls:
        box.confirm(call, PAYER)
    pass_time(liveness.LEASE_SECONDS)
    # A claim whose commit was never acknowledged is unknown; it cannot have run.
    restarted = ledger.box()
    states = [restarted.outcome(call, PAYER).code for call in calls]
    assert states.count("OK") >= 76
    assert set(states) <= {"OK", "OUTCOME_UNKNOWN"}
    assert sorted(ledger.payments) == [n for n, state in enumerate(states) if state == "OK"]
    ledger.close()
