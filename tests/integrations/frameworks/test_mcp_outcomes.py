"""A call that is decided elsewhere: the client repeats it, and is told the outcome once."""

import time
from datetime import timedelta

import pytest
from mcp import types
from toolcheck._integrations.mcp_server import outcomes as mcp_outcomes
from toolcheck.mcp import local_server

from integrations.frameworks.mcp_host import MODERN, NO, YES, talk, told
from integrations.frameworks.shop import ALICE, Shop

REFUND = {"order": "A1", "cents": 500}
DISMISSED = types.ElicitResult(action="cancel")


@pytest.fixture
def shop(store, tmp_path):
    shop = Shop(tmp_path, store=store)
    with shop.box:
        yield shop


def refund(box, arguments=REFUND, caller=ALICE, mode=MODERN, answer=None):
    """Each time through a new server, so that only the store can remember."""
    return told(
        talk(local_server(box, caller), lambda c: c.call_tool("refund", arguments), mode, answer)
    )


@pytest.mark.parametrize("mode", ["legacy", MODERN])
@pytest.mark.parametrize("answer", [None, DISMISSED], ids=["no forms", "dismissed"])
@pytest.mark.parametrize(("decide", "code"), [("confirm", "OK"), ("reject", "CANCELLED")])
def test_the_next_identical_call_gets_the_outcome_once(shop, mode, answer, decide, code):
    def again(arguments=REFUND):
        return refund(shop.box, arguments, mode=mode, answer=answer)

    first = again()
    assert first["code"] == again()["code"] == "NEED_CONFIRM"
    assert (
        "the same call gives the outcome" in first["message"] and "do not" not in first["message"]
    )
    [pending] = shop.waiting()
    decided = getattr(shop.box, decide)(pending.id, ALICE, "checked with the customer")
    outcome = again({"cents": 500.0, "order": "A1"})
    assert (outcome["code"], outcome["trace_id"]) == (code, first["trace_id"])
    assert outcome["data"] == decided.data
    assert ("checked with the customer" in outcome["message"]) == (decide == "reject")
    assert shop.waiting() == []
    assert again()["code"] == "NEED_CONFIRM"
    assert len(shop.runs()) == (code == "OK")


def test_the_outcome_goes_to_no_other_call_and_no_other_caller(shop):
    refund(shop.box)
    shop.box.confirm(shop.waiting()[0].id, ALICE)
    assert refund(shop.box, {**REFUND, "cents": 501})["code"] == "NEED_CONFIRM"
    assert refund(shop.box, caller=ALICE.replace(user_id="bob"))["code"] == "NEED_CONFIRM"
    assert refund(shop.box, caller=ALICE.replace(permissions=[]))["code"] == "PERMISSION_DENIED"
    assert refund(shop.box)["code"] == "OK"


@pytest.mark.parametrize("mode", ["legacy", MODERN])
def test_a_call_that_was_decided_in_its_own_form_is_not_told_again(shop, mode):
    codes = [refund(shop.box, mode=mode, answer=answer)["code"] for answer in (YES, NO, YES)]
    assert (codes, len(shop.runs())) == (["OK", "CANCELLED", "OK"], 2)


def test_an_amended_calls_outcome_answers_the_call_that_was_sent(shop):
    refund(shop.box)
    amended = shop.box.amend(shop.waiting()[0].id, ALICE, {**REFUND, "cents": 5})
    shop.box.confirm(amended.pending.id, ALICE)
    assert (refund(shop.box)["code"], len(shop.runs()), shop.waiting()) == ("OK", 1, [])


def test_an_answer_that_is_sent_again_decides_no_later_call(shop):
    def send(**again):
        def call(client):
            return client.session.call_tool("refund", REFUND, allow_input_required=True, **again)

        return talk(local_server(shop.box, ALICE), call, answer=YES)

    state = send().request_state
    assert told(send(request_state=state, input_responses={"confirm": YES}))["code"] == "OK"
    send()
    for answer in (YES, NO):
        assert told(send(request_state=state, input_responses={"confirm": answer}))["code"] == "OK"
    assert len(shop.runs()) == len(shop.waiting()) == 1


def test_a_call_starts_afresh_if_nobody_decided_or_that_was_long_ago(shop, monkeypatch):
    refund(shop.box.replace(confirm_within=timedelta(milliseconds=1)))
    time.sleep(0.01)
    assert refund(shop.box)["code"] == "NEED_CONFIRM"
    shop.box.confirm(shop.waiting()[0].id, ALICE)
    monkeypatch.setattr(mcp_outcomes, "KEPT_FOR", timedelta())
    assert refund(shop.box)["code"] == "NEED_CONFIRM"


def test_joining_a_hosts_own_call_leaves_its_key_alone(shop):
    waiting = shop.box.call("refund", REFUND, ALICE, "the host's key")
    refund(shop.box)
    shop.box.confirm(waiting.pending.id, ALICE)
    assert refund(shop.box)["code"] == "OK"
    assert shop.box.call("refund", REFUND, ALICE, "the host's key").code == "OK"
    assert len(shop.runs()) == 1
