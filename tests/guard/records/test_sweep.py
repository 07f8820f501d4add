"""A fault at every step of a write, a confirmation and a review, and then a retry."""

import asyncio
import contextlib
import dataclasses
import itertools
import os
import signal
import threading
import time
from decimal import Decimal

import pytest
from toolcheck import UnavailableError, read_contract
from toolcheck._audit.file import FileDestination
from toolcheck._guard.records.journal import Journal
from toolcheck._store.postgres import Postgres
from toolcheck._store.sqlite import Sqlite

from support.ledger import PAYER, REVIEWER, Ledger
from support.tools import make_tool

FAULTS = ("fail", "cancel", "kill")
BUDGET = {"name": "paid", "sum": "/cents", "max": 10**9, "per": ["/cents"], "within": "1h"}
CHECKED = {
    "facts": {"balance": {"tool": "balance"}},
    "checks": [{"name": "covered", "require": "args.cents <= facts.balance"}],
}
NOTHING_RAN = ("UNAVAILABLE", "INTERNAL_ERROR", "NEED_CONFIRM", "NEED_REVIEW")

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Saboteur:
    """Counts the moments before and after each use of the store, the log and the application."""

    def __init__(self, monkeypatch):
        self.left, self.strike, self.has_struck = None, None, False
        for owner, name in (
            (Sqlite, "transact"),
            (Sqlite, "query"),
            (Postgres, "transact"),
            (FileDestination, "write"),
        ):
            monkeypatch.setattr(owner, name, self._around(getattr(owner, name)))

    def arm(self, step, strike):
        self.left, self.strike, self.has_struck = step, strike, False

    def moment(self, place):
        if self.left is None or threading.current_thread().name == "toolcheck-recovery":
            return
        self.left -= 1
        if self.left < 0:
            self.left, self.has_struck = None, True
            self.strike(place)

    def _around(self, method):
        def sabotaged(owner, *args):
            self.moment("store or log")
            value = method(owner, *args)
            # A line is written whole or not at all, but the reply to a commit can be lost.
            self.moment("written" if isinstance(owner, FileDestination) else "store or log")
            return value

        return sabotaged


class Trial:
    """One call, with its own amount, taken up to the step that is tested."""

    amounts = itertools.count(50_000)

    def __init__(self, folder, store, flow, audit, saboteur):
        self.cents, self.flow, self.saboteur = next(self.amounts), flow, saboteur
        (folder := folder / str(self.cents)).mkdir()
        self.ledger = Ledger(folder, store)
        self.ledger._step = lambda _: saboteur.moment("application")
        contract = {"budgets": [BUDGET], "risk": "write" if flow == "write" else "high"}
        contract |= {} if flow == "review" else {"review_if": False}
        self.box = self.ledger.box(contract, **({"audit": store} if audit == "table" else {}))
        balance = make_tool(name="balance", run=lambda *_: saboteur.moment("application") or 10**9)
        pay = self.box.tools["pay"]
        pay = dataclasses.replace(pay, contract=read_contract(pay.contract.to_dict() | CHECKED))
        self.box = self.box.replace([pay, balance])
        self.caller = PAYER.replace(trace_id=f"trace-{self.cents}")
        self.call = ("pay", {"cents": self.cents}, self.caller, f"key-{self.cents}")
        if flow != "write":
            call_id = self.box.call(*self.call).call_id
            if flow == "review":
                self.box.confirm(call_id, self.caller)
            self.decision = (call_id, REVIEWER if flow == "review" else self.caller)

    def act(self):
        return (
            self.box.call(*self.call) if self.flow == "write" else self.box.confirm(*self.decision)
        )

    def aact(self):
        box = self.box
        return box.acall(*self.call) if self.flow == "write" else box.aconfirm(*self.decision)

    def suffer(self, fault, entry, step):
        """The result that the caller got, if any; and whether the fault came at all."""
        if fault == "kill":
            return None, self._in_a_child_that_is_killed(entry, step)
        result = None
        with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
            if entry == "sync":
                self.saboteur.arm(step, fail if fault == "fail" else interrupt)
                result = self.act()
            else:
                result = asyncio.run(self._async(fault, step))
        self.box._setup.in_flight.wait()
        self.saboteur.left = None
        return result, self.saboteur.has_struck

    async def _async(self, fault, step):
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def cancel(_):
            loop.call_soon_threadsafe(task.cancel)
            time.sleep(0.02)

        self.saboteur.arm(step, {"fail": fail, "cancel": cancel, "kill": kill}[fault])
        return await self.aact()

    def _in_a_child_that_is_killed(self, entry, step):
        if (child := os.fork()) == 0:
            try:
                self.saboteur.arm(step, kill)
                self.act() if entry == "sync" else asyncio.run(self._async("kill", step))
            finally:
                os._exit(0)
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])

    def check(self, first, fault, audit):
        runs = len(self.ledger.payments)
        if first is not None:
            assert runs == (first.code == "OK"), first
            assert first.code in ("OK", *NOTHING_RAN), first
        retry = self.act()
        self.ledger.close()
        runs, record = len(self.ledger.payments), self.box.lookup(retry.call_id, self.caller)
        assert runs <= 1
        assert record is not None
        assert (retry.code, record.state) in (("OK", "done"), ("OUTCOME_UNKNOWN", "unknown"))
        assert runs == 1 or retry.code == "OUTCOME_UNKNOWN"
        # Only the end of a process, or an interrupt of its thread, may leave a call in doubt.
        assert retry.code == "OK" or fault in ("kill", "interrupt")
        assert not record.still_running
        assert self._charged() == self.cents
        events = list(self.box.audit_log().search(trace_id=self.caller.trace_id))
        first_hand = [e.result for e in events if not e.replayed and e.event != "fact"]
        assert "STARTED" in first_hand or (fault == "kill" and audit == "file" and not runs)
        assert first_hand.count("OK") <= runs
        # A process can die between a commit and its line, but not inside one transaction.
        if audit == "table" or fault not in ("kill", "interrupt"):
            assert first_hand.count("OK") == (retry.code == "OK")
        assert events[-1].result == retry.code

    def _charged(self):
        sql = "SELECT amount FROM toolcheck_charges WHERE amount = :amount"
        rows = self.box._setup.journal.database.query(sql, {"amount": str(self.cents)})
        return sum(Decimal(amount) for (amount,) in rows)


def fail(place):
    if place == "store or log":
        raise UnavailableError("broken on purpose")


def interrupt(_):
    raise KeyboardInterrupt


def kill(_):
    os.kill(os.getpid(), signal.SIGKILL)


def sweep(tmp_path, store, saboteur, flow, entry, fault, audit):
    for step in itertools.count():
        trial = Trial(tmp_path, store, flow, audit, saboteur)
        try:
            first, has_struck = trial.suffer(fault, entry, step)
            trial.check(
                first, "interrupt" if (fault, entry) == ("cancel", "sync") else fault, audit
            )
        except AssertionError as error:
            error.add_note(f"at step {step}")
            raise
        finally:
            trial.ledger.close()
        if not has_struck:
            return step


@pytest.fixture
def saboteur(monkeypatch):
    return Saboteur(monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("audit", ["file", "table"])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("entry", ["sync", "async"])
@pytest.mark.parametrize("flow", ["write", "confirm", "review"])
def test_no_fault_runs_a_call_twice_strands_it_or_falsifies_its_record(
    tmp_path, store, saboteur, flow, entry, fault, audit
):
    assert sweep(tmp_path, store, saboteur, flow, entry, fault, audit) >= 10


@pytest.mark.parametrize("fault", ["fail", "cancel"])
def test_a_short_sweep(tmp_path, saboteur, fault):
    assert sweep(tmp_path, tmp_path / "s.db", saboteur, "write", "async", fault, "file") >= 10


@pytest.mark.slow
@pytest.mark.parametrize("flow", ["write", "confirm"])
def test_the_sweep_finds_a_claim_that_is_not_stored(tmp_path, saboteur, monkeypatch, flow):
    begin = Journal.begin

    def without_the_claim(journal, change, line):
        is_claim = change is not None and change.after.state == "running"
        return begin(journal, None if is_claim else change, line)

    monkeypatch.setattr(Journal, "begin", without_the_claim)
    with pytest.raises(AssertionError):
        sweep(tmp_path, tmp_path / "s.db", saboteur, flow, "sync", "kill", "file")
