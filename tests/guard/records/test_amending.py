"""Amendments, where they meet sources, reviews, masking and the model."""

import pytest
from toolcheck import Conversation, Preview, Tool, read_contract

from support.ledger import PAYER, REVIEWER
from support.tools import CALLER, Recorder, closed, make_box, make_tool

OLD, NEW = "Zq81-first-account", "Kx27-second-account"
MARKED = {"type": "string", "x-from": ["user"]}


def paying(tmp_path, parameters, **keys):
    return make_box(make_tool(parameters, risk="high", **keys), store=tmp_path / "s.db")


def said(text):
    talk = Conversation()
    talk.add_user(text)
    return talk


def lacks_a_source(result):
    return any("payee" in reason for reason in result.pending.reasons)


@pytest.mark.parametrize("unsourced", ["confirm", "refuse"])
def test_only_a_value_that_is_left_alone_keeps_its_source(tmp_path, unsourced):
    box = paying(tmp_path, closed(payee=MARKED, cents={}), unsourced=unsourced)
    result = box.call("tool", {"payee": "ann"}, CALLER, conversation=said("Pay ann"))
    lacks = []
    for payee, cents in [("ann", 1), ("ann", 2), ("eve", 2), ("eve", 3)]:
        result = box.amend(result.call_id, CALLER, {"payee": payee, "cents": cents})
        lacks.append(lacks_a_source(result))
    assert lacks == [False, False, True, True]


def test_a_value_that_needed_no_source_does_not_get_one_from_an_amendment(tmp_path):
    parameters = closed(payee={"type": "string"}, abroad={"type": "boolean"})
    parameters["anyOf"] = [
        {"properties": {"abroad": {"const": False}}},
        {"properties": {"abroad": {"const": True}, "payee": MARKED}},
    ]
    box = paying(tmp_path, parameters)
    first = box.call("tool", {"payee": "eve", "abroad": False}, CALLER)
    assert lacks_a_source(box.amend(first.call_id, CALLER, {"payee": "eve", "abroad": True}))


def test_nor_does_one_that_was_marked_while_its_call_waited(tmp_path):
    first = paying(tmp_path, closed(payee={})).call("tool", {"payee": "eve"}, CALLER)
    box = paying(tmp_path, closed(payee=MARKED, cents={}))
    assert lacks_a_source(box.amend(first.call_id, CALLER, {"payee": "eve", "cents": 1}))


@pytest.mark.parametrize("payee", ["ann", "eve"])
def test_a_changed_preview_neither_gives_nor_takes_a_source(tmp_path, payee):
    wordings = iter("abc")
    parameters = closed(payee=MARKED, cents={})
    box = paying(tmp_path, parameters, preview=lambda *_: Preview(next(wordings)))
    first = box.call("tool", {"payee": payee}, CALLER, conversation=said("Pay ann"))
    changed = box.confirm(first.call_id, CALLER)
    amended = box.amend(changed.call_id, CALLER, {"payee": payee, "cents": 1})
    assert lacks_a_source(amended) == (payee == "eve")


def test_an_amendment_that_changes_nothing_drops_no_review(tmp_path):
    flagged, run = [True], Recorder()
    keys = {"name": "pay", "risk": "write", "parameters": {"type": "object"}}
    contract = read_contract({**keys, "review_when": {"is_flagged": "Flagged."}})
    tool = Tool(contract, run=run, conditions={"is_flagged": lambda *_: bool(flagged)})
    box = make_box(tool, store=tmp_path / "s.db")
    call = box.call("pay", {"n": 1}, CALLER).call_id
    flagged.clear()
    amended = box.amend(call, CALLER, {"n": 1})
    assert (box.confirm(amended.call_id, CALLER).code, run.runs) == ("NEED_REVIEW", [])


@pytest.mark.parametrize("decision", ["confirm", "reject"])
def test_no_reason_repeats_a_secret_that_an_amendment_took_out_or_brought(ledger, decision):
    box, reason = ledger.box(), f"It was {OLD}, and is {NEW}"
    first = box.call("pay", {"cents": 1, "account": OLD}, PAYER).call_id
    second = box.amend(first, PAYER, {"cents": 1, "account": NEW}, reason).call_id
    box.amend(first, PAYER, {"cents": 1, "account": NEW}, reason)  # a double click
    getattr(box, decision)(second, PAYER, reason)
    box.confirm(second, PAYER, reason)
    box.confirm(first, PAYER, reason)
    written = (ledger.folder / "audit.jsonl").read_text() + repr(box.calls(PAYER))
    assert ("It was" in written, OLD in written, NEW in written) == (True, False, False)


def test_the_model_learns_that_what_ran_is_not_what_it_sent(ledger):
    box = ledger.box()
    first = box.call("pay", {"cents": 60_000, "account": OLD}, PAYER, "k").call_id
    box.confirm(first, PAYER)
    second = box.amend(first, REVIEWER, {"cents": 500, "account": OLD}).call_id
    ledger.wording = "Send"  # the news outlasts a further change
    results = [box.confirm(box.confirm(second, PAYER).call_id, PAYER), box.outcome(first, PAYER)]
    results.append(box.call("pay", {"cents": 60_000, "account": OLD}, PAYER, "k"))
    for result in results:
        assert (result.code, result.message.count("A person amended")) == ("OK", 1)
        assert ('"cents": 500' in result.message, OLD in result.message) == (True, False)


@pytest.mark.parametrize("change", [{"refresh_context": lambda _: None}, {"tools": []}])
def test_nor_does_the_reason_of_an_amendment_that_is_refused_unread(ledger, change):
    box = ledger.box()
    call = box.call("pay", {"cents": 60_000}, PAYER).call_id
    box.confirm(call, PAYER)
    result = box.replace(**change).amend(call, REVIEWER, {"cents": 1, "account": NEW}, f"Use {NEW}")
    assert (result.took_effect, NEW in (ledger.folder / "audit.jsonl").read_text()) == (
        False,
        False,
    )
