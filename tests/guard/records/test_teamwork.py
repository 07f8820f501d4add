"""Conditions, reasons, amendments, and the lists that people work from."""

import json
from dataclasses import replace

import pytest
from toolcheck import Context, Limits, Preview, Tool, read_contract

from support.ledger import OPERATOR, PAYER, REVIEWER
from support.tools import CALLER, Recorder, closed, make_box, make_tool

SECRET = "Zq81-hidden-account"
LARGE = {"cents": 60_000, "account": SECRET}


def with_condition(store, condition, key="review_when"):
    definition = {"name": "pay", "risk": "write", "parameters": {"type": "object"}}
    contract = read_contract({**definition, key: {"is_flagged": "This customer is flagged."}})
    run = Recorder()
    return make_box(Tool(contract, run=run, conditions={"is_flagged": condition}), store=store), run


@pytest.mark.parametrize("level", ["confirm", "review"])
def test_a_condition_holds_a_call_and_says_why(tmp_path, level):
    box, run = with_condition(tmp_path / "s.db", lambda args, _: args["n"] == 1, f"{level}_when")
    pending = box.call("pay", {"n": 1}, CALLER).pending
    assert (pending.reasons, pending.needs_review) == (
        ("This customer is flagged.",),
        level == "review",
    )
    assert (box.check("pay", {"n": 1}, CALLER).needs, run.runs) == (level, [])
    assert box.call("pay", {"n": 2}, CALLER).code == "OK"


@pytest.mark.parametrize("answer", [None, 0, 1, "no", []])
def test_a_condition_that_gives_no_bool_runs_nothing(tmp_path, answer):
    box, run = with_condition(tmp_path / "s.db", lambda *_: answer)
    box = box.replace(exceptions={TypeError: "BAD_TYPE"})
    assert (box.call("pay", {}, CALLER).code, run.runs) == ("INTERNAL_ERROR", [])


def test_a_call_that_has_come_to_need_a_review_gets_one_and_keeps_it(tmp_path):
    flagged = []
    box, run = with_condition(tmp_path / "s.db", lambda *_: bool(flagged))
    tool = box.tools["pay"]
    box = box.replace([replace(tool, contract=replace(tool.contract, risk="high"))])
    call = box.call("pay", {}, CALLER).call_id
    flagged.append(True)
    result = box.confirm(call, CALLER)
    assert (result.code, result.pending.reasons[-1]) == (
        "NEED_CONFIRM",
        "This customer is flagged.",
    )
    flagged.clear()
    assert (box.confirm(result.call_id, CALLER).code, run.runs) == ("NEED_REVIEW", [])


def test_a_reviewers_amendment_starts_again_at_the_caller(ledger):
    box = ledger.box()
    first = box.call("pay", LARGE, PAYER, "k")
    box.confirm(first.call_id, PAYER)
    amended = box.amend(first.call_id, REVIEWER, {**LARGE, "cents": 500}, f"Less, to {SECRET}")
    assert (amended.code, amended.took_effect, amended.pending) == ("NEED_CONFIRM", True, None)
    assert amended.trace_id == first.trace_id
    late = box.confirm(first.call_id, PAYER)
    assert (late.took_effect, late.pending.id, ledger.payments) == (False, amended.call_id, [])
    (decision,) = late.pending.decisions
    assert (decision.action, decision.by, decision.reason) == ("amend", "u2", "Less, to ***")
    assert box.call("pay", LARGE, PAYER).call_id == amended.call_id
    assert box.confirm(amended.call_id, PAYER).code == "OK"
    assert (box.call("pay", LARGE, PAYER, "k").code, ledger.payments) == ("OK", [500])
    (event,) = [e for e in box.audit_log().search() if e.event == "amend"]
    assert (event.replaces, event.decided_by, event.args["cents"]) == (first.call_id, "u2", 500)


def test_an_amendment_is_evaluated_in_full_and_a_bad_one_changes_nothing(ledger):
    box = ledger.box(repair=True)
    call = box.call("pay", {"cents": 5}, PAYER).call_id
    assert box.amend(call, REVIEWER, {"cents": 6}).code == "CONFIRMATION_NOT_FOUND"
    assert box.amend(call, PAYER, {"cents": "6"}).code == "INVALID_ARGUMENT"
    ledger.is_open = False
    assert box.amend(call, PAYER, {"cents": 6}).code == "CLOSED"
    ledger.is_open = True
    assert [pending.arguments["cents"] for pending in box.pending(PAYER)] == [5]
    assert box.amend(call, PAYER, LARGE).pending.needs_review


def test_the_caller_learns_why_a_call_was_rejected_and_a_late_reason_is_kept(ledger):
    box = ledger.box()
    call = box.call("pay", LARGE, PAYER).call_id
    box.confirm(call, PAYER)
    assert box.reject(call, REVIEWER, "Ticket 4411 is closed").took_effect
    assert box.outcome(call, PAYER).message.endswith("Ticket 4411 is closed")
    assert box.confirm(call, REVIEWER, f"fine: {SECRET.upper()}").took_effect is False
    last = list(box.audit_log().search())[-1]
    assert (last.event, last.took_effect, last.reason) == ("review", False, "fine: ***")
    assert SECRET.lower() not in (ledger.folder / "audit.jsonl").read_text().lower()


def test_lists_page_through_calls_of_one_moment_and_past_a_decided_one(ledger, monkeypatch):
    monkeypatch.setattr("toolcheck._store.records.now", lambda: 4e9)
    box = ledger.box()
    ids = sorted(box.call("pay", {"cents": n}, PAYER).call_id for n in range(7))
    seen = []
    while page := box.pending(PAYER, limit=3, after=seen[-1] if seen else None):
        seen += [pending.id for pending in page]
        box.reject(seen[-1], PAYER)
    assert seen == ids
    newest = box.calls(PAYER, limit=4)
    assert [call.id for call in newest + box.calls(PAYER, after=newest[-1].id)] == ids[::-1]
    assert (newest[0].state, newest[0].decisions[0].by) == ("rejected", "u1")
    assert box.calls(REVIEWER) == box.calls(PAYER.replace(tenant_id="t2")) == []


def test_lists_are_searched_by_whole_values_and_by_tool(ledger):
    box, ledger.before_paying = ledger.box(), lambda: 1 / 0
    small, _ = (box.call("pay", {"cents": n}, PAYER).call_id for n in (100, 1001))
    assert [pending.id for pending in box.pending(PAYER, search="100", tool="pay")] == [small]
    assert box.pending(PAYER, tool="other") == box.pending(PAYER, search="%") == []
    assert box.lookup(small, OPERATOR) is None
    box.confirm(small, PAYER)
    assert box.lookup(small, OPERATOR).state == "unknown"
    assert [len(box.unsettled(OPERATOR, search=text)) for text in ("100", "1001")] == [1, 0]


def test_metadata_comes_back_to_the_host_and_never_to_the_model(ledger):
    box, metadata = ledger.box(), {"conversation": "c-17"}
    result = box.call("pay", {"cents": 1}, PAYER, metadata=metadata)
    metadata["conversation"] = "changed later"
    done = box.confirm(result.call_id, PAYER)
    assert result.pending.metadata == {"conversation": "c-17"}
    assert [event.metadata for event in box.audit_log().search()] == [{"conversation": "c-17"}] * 3
    assert "c-17" not in result.to_json() + done.to_json()
    with pytest.raises(TypeError, match="JSON"):
        box.call("pay", {"cents": 1}, PAYER, metadata=object())


def preview_of(tmp_path, arguments, **keys):
    box = make_box(make_tool(risk="high", **keys), store=tmp_path / "s.db")
    return box.call("tool", json.dumps(arguments), CALLER).pending.preview


def test_the_default_preview_shows_every_argument_in_the_contracts_order(tmp_path):
    parameters = closed(payee={}, lines={}, memo={}, cents={})
    arguments = {"memo": "x" * 9000, "lines": list(range(80)), "cents": 123456, "payee": "Acme"}
    summary = preview_of(tmp_path, arguments, parameters=parameters).summary
    assert summary.startswith('Run tool with payee: "Acme", lines: [0, 1, ')
    assert (summary.endswith("cents: 123456"), "… +70]" in summary, len(summary) < 400) == (
        True,
    ) * 3


@pytest.mark.parametrize("own", [None, lambda args, _: Preview(args["to"], [args["to"]])])
def test_no_preview_hides_a_character_and_none_spoils_a_script(tmp_path, own):
    text = "a\U000e0041b\u2060c\u00add\u202ee 订单 👩‍👩‍👧 é"
    summary = preview_of(tmp_path, {"to": text}, preview=own).summary
    assert r"a\udb40\udc41b\u2060c\u00add\u202ee 订单 👩‍👩‍👧 é" in summary


def test_expiry_is_an_event_even_if_nobody_looks_at_the_call(ledger, pass_time):
    ledger.box().call("pay", LARGE, PAYER)
    pass_time(16 * 60)
    box = ledger.box()
    box.pending(Context(user_id="someone", tenant_id="else"))
    box.pending(PAYER)
    events = [(event.event, event.result) for event in box.audit_log().search()]
    assert events == [("call", "NEED_CONFIRM"), ("expire", "CONFIRMATION_EXPIRED")]


@pytest.mark.parametrize("sent", ['{"n":[' + "1," * 95 + "1]}", '{"n":[' + "1e15," * 30 + "1]}"])
def test_a_call_near_the_size_limit_can_be_confirmed(tmp_path, sent):
    box = make_box(make_tool(risk="high"), store=tmp_path / "s.db", limits=Limits(max_bytes=200))
    assert box.confirm(box.call("tool", sent, CALLER).pending.id, CALLER).code == "OK"


@pytest.mark.parametrize("after", ["\0", "\ud800", "0" * 32])
def test_no_page_follows_an_id_that_no_call_has(ledger, after):
    box = ledger.box()
    box.call("pay", {"cents": 1}, PAYER)
    assert box.pending(PAYER, after=after) == box.calls(PAYER, after=after) == []
