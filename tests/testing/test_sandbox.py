"""The helpers with which users test their own rules and handlers."""

import pytest
from toolcheck import Context
from toolcheck.testing import Sandbox, sample_arguments

from orders.app import toolbox
from support.tools import judged, make_box, make_tool

CALLER = Context(user_id="demo-user", permissions={"orders:refund"})


@pytest.fixture
def desk(tmp_path):
    with Sandbox(toolbox(tmp_path), caller=CALLER) as sandbox:
        yield sandbox
    assert {file.name for file in tmp_path.iterdir()} <= {"orders.db"}


def test_call_runs_the_rules_and_records_the_handler(desk):
    assert desk.call("add_order_note", {"order_id": "999999", "note": "Hi"}).code != "OK"
    assert desk.call("add_order_note", {"order_id": "100001", "note": "Hi"}).code == "OK"
    assert [(tool, args.note) for tool, args in desk.handled] == [("add_order_note", "Hi")]
    assert [record["result"] for record in desk.audit] == ["ORDER_NOT_FOUND", "STARTED", "OK"]
    real = desk.run("add_order_note", {"order_id": "100001", "note": "Hi"})
    assert real.data == {"note_id": "N1"}, "the recorder must have left no note"


def test_run_goes_through_confirmation_and_review(desk):
    result = desk.run("refund_order", {"order_id": "100001", "amount_cents": 60_000})
    assert result.data == {"refund_id": "R1"}
    codes = [record["result"] for record in desk.audit if record["event"] != "fact"]
    assert codes == ["NEED_CONFIRM", "NEED_REVIEW", "STARTED", "OK"]
    assert [record["tool"] for record in desk.audit if record["event"] == "fact"] == [
        "get_order"
    ] * 3


def test_one_rule_runs_alone(desk):
    others = {"order_id": "200001", "note": "Hi"}
    assert desk.rule("add_order_note", "order_exists", others).code == "OK"
    with pytest.raises(LookupError, match="did you mean order_exists"):
        desk.rule("add_order_note", "order_exist", others)


def test_what_the_guard_would_hide_is_raised():
    box = make_box(make_tool(run=lambda args, ctx: 1 / 0))
    with Sandbox(box) as sandbox, pytest.raises(ZeroDivisionError):
        sandbox.run("tool", {})


def test_sample_arguments_fill_in_what_is_required(desk):
    contract = desk.toolbox.tools["resend_order_notice"].contract
    arguments = sample_arguments(contract, order_id="100001", channel="sms")
    assert arguments.keys() == {"order_id", "channel", "reason", "preview_only"}
    assert judged(contract.parameters, arguments)[0].code == "OK"
    with pytest.raises(ValueError, match="channel"):
        sample_arguments(contract, channel="pigeon")
