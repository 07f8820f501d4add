"""A stored result is the real one for a day, and is then erased."""

import json
from datetime import datetime, timedelta

import pytest
from toolcheck import Ok
from toolcheck._guard.records import recovery

from support.ledger import OPERATOR, PAYER, REVIEWER
from support.tools import CALLER, make_box, make_tool
from support.waiting import eventually

REAL = {"email": "kim@example.com", "api_key": "k9Xq2LmZ7vTb4RwY", "voucher": 73920411}
DAY = 24 * 3600


def rows(box):
    return str(box._setup.journal.database.query("SELECT * FROM toolcheck_calls", {}))


@pytest.fixture
def quick_ticks(monkeypatch):
    monkeypatch.setattr(recovery, "_TICK_SECONDS", 0.01)


def test_the_caller_gets_the_real_result_after_a_review_and_the_logs_do_not(store, tmp_path):
    keys = {"name": "pay", "risk": "high", "review_if": True}
    tool = make_tool(run=lambda *_: Ok(REAL, f"Sent to {REAL['email']}"), **keys)
    with make_box(tool, store=store, audit=tmp_path / "log") as box:
        call = box.call("pay", {}, PAYER, "k").call_id
        box.confirm(call, PAYER)
        given = [box.confirm(call, REVIEWER), box.confirm(call, REVIEWER)]
        given += [box.outcome(call, PAYER), box.call("pay", {}, PAYER, "k")]
        assert [(r.data, r.message) for r in given] == [(REAL, "Sent to kim@example.com")] * 4
        others = [box.outcome(call, REVIEWER.replace(user_id="u9"))]
        others.append(box.settle(call, OPERATOR, done=True))
        assert [(r.code, r.data, "Only" in r.message) for r in others] == [("OK", None, True)] * 2
        shown = repr(box.calls(PAYER)) + (tmp_path / "log").read_text()
    assert [value for value in REAL.values() if str(value) in shown] == []


def test_a_day_later_the_store_holds_none_of_it_though_nobody_calls(store, pass_time, quick_ticks):
    with make_box(make_tool(run=lambda *_: REAL, risk="write"), store=store) as box:
        box.call("tool", {"pin": "918273"}, CALLER, "k")
        assert (REAL["api_key"] in rows(box), "salt" in rows(box)) == (True, True)
        pass_time(DAY - 60)
        assert box.call("tool", {"pin": "918273"}, CALLER, "k").data == REAL
        pass_time(60)
        assert eventually(lambda: "salt" not in rows(box))
        assert [value for value in REAL.values() if str(value) in rows(box)] == []
        again = box.call("tool", {"pin": "918273"}, CALLER, "k")
    assert (again.code, again.data, "24 hours" in again.message) == ("OK", None, True)


def test_an_expired_call_loses_its_card_though_nobody_calls(store, tmp_path, quick_ticks):
    options = {"audit": tmp_path / "log", "confirm_within": timedelta(seconds=0.05)}
    with make_box(make_tool(risk="high"), store=store, **options) as box:
        pending = box.call("tool", {"password": "hunter2xyz"}, CALLER).pending
        assert eventually(lambda: "hunter2xyz" not in rows(box))
        assert eventually(lambda: len(list(box.audit_log().search())) == 2)
        expiry = list(box.audit_log().search())[-1]
    assert abs(datetime.fromisoformat(expiry.time) - pending.expires_at) < timedelta(seconds=1e-5)


def test_the_caller_reads_a_rejection_as_it_was_written_less_the_calls_secrets(ledger, pass_time):
    box, reason = ledger.box(), "Zq81-account is closed. Write to kim@example.com"
    call = box.call("pay", {"cents": 60_000, "account": "Zq81-account"}, PAYER).call_id
    box.confirm(call, PAYER)
    box.reject(call, REVIEWER, reason)
    assert box.outcome(call, PAYER).message.endswith("*** is closed. Write to kim@example.com")
    assert "kim@" not in box.audit_path.read_text() + repr(box.calls(PAYER))
    pass_time(DAY)
    assert box.outcome(call, PAYER).message.endswith("*** is closed. Write to ***")


def test_each_record_has_a_key_of_its_own_though_the_hosts_key_is_used_again(ledger):
    box = ledger.box({"risk": "write"})
    for _ in range(2):
        box.call("pay", {"cents": 1}, PAYER, "k")
        box.release_key("pay", "k", PAYER)
    assert len(set((ledger.folder / "payments").read_text().splitlines())) == 2


def test_a_contradicted_settlement_says_what_the_result_was(tmp_path):
    def run(args, ctx):
        assert eventually(lambda: box.unsettled(OPERATOR))
        box.settle(box.unsettled(OPERATOR)[0].id, OPERATOR, done=False)
        return Ok(None, "Paid in full.")

    tool = make_tool(name="pay", run=run, risk="write", timeout_seconds=0.01)
    with make_box(tool, store=tmp_path / "s.db") as box:
        call = box.call("pay", {}, PAYER).call_id
    assert "OK: Paid in full." in box.outcome(call, PAYER).message


def test_a_result_that_breaks_returns_is_passed_on_and_noted_if_the_contract_says_so(tmp_path):
    keys = {"risk": "write", "returns": {"required": ["id"]}, "on_bad_result": "log"}
    tool = make_tool(run=lambda *_: {"n": 1}, **keys)
    box = make_box(tool, store=tmp_path / "s.db", audit=tmp_path / "log")
    assert [box.call("tool", {}, CALLER, "k").data for _ in range(2)] == [{"n": 1}] * 2
    done = json.loads((tmp_path / "log").read_text().splitlines()[1])
    assert done["bad_result"] == [{"path": "id", "rule": "required"}]
