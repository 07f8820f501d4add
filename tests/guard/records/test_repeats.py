"""An idempotent tool's repeat, beside a first run that has not ended and beside replies."""

import threading

import pytest
from toolcheck import Refusal

from support.ledger import OPERATOR, PAYER
from support.waiting import eventually

IDEMPOTENT = {"risk": "write", "idempotent": True}
CALL = ("pay", {"cents": 5}, PAYER)


def in_turn(*steps):
    """A hook that takes the next step at each run."""
    left = iter(steps)
    return lambda: next(left)()


def refuse():
    raise Refusal("BUSY", "That key is in use.", retryable=True)


def crash():
    raise ConnectionError


def state_of(box, result):
    return box.lookup(result.call_id, PAYER).state


def test_nothing_is_repeated_beside_a_run_that_is_known_to_be_working(ledger):
    box, go = ledger.box({**IDEMPOTENT, "timeout_seconds": 0.1}), threading.Event()
    ledger.before_paying = in_turn(lambda: go.wait(30))
    first, retries = box.call(*CALL, "k"), [box.call(*CALL, key).code for key in ("k", None)]
    go.set()
    box.close()
    assert (first.code, retries) == ("OUTCOME_UNKNOWN", ["IN_PROGRESS"] * 2)
    assert (box.call(*CALL, "k").code, ledger.payments) == ("OK", [5])


@pytest.mark.parametrize("repeat", [refuse, crash])
@pytest.mark.parametrize("ends", ["during", "after"])
def test_a_run_that_lost_its_lease_still_counts_if_it_succeeds(ledger, pass_time, repeat, ends):
    first_box, go = ledger.box({**IDEMPOTENT, "timeout_seconds": 0.1}), threading.Event()

    def let_the_first_end():
        go.set()
        assert eventually(lambda: any(e.event == "late" for e in first_box.audit_log().search()))

    def second_run():
        let_the_first_end() if ends == "during" else None
        repeat()

    ledger.before_paying = in_turn(lambda: go.wait(30), second_run)
    first = first_box.call(*CALL)
    pass_time(60)  # as another machine sees it, which has lost touch with the first
    assert ledger.box(IDEMPOTENT).call(*CALL).code in ("BUSY", "OUTCOME_UNKNOWN")
    let_the_first_end()
    assert (state_of(first_box, first), ledger.payments) == ("done", [5])


@pytest.mark.parametrize("retryable", [True, False])
def test_a_refused_repeat_leaves_the_state_the_charge_and_the_key(ledger, retryable):
    def refuse_it():
        raise Refusal("NO", "No.", retryable=retryable)

    box = ledger.box({**IDEMPOTENT, "budgets": [{"name": "calls", "max": 1, "within": "1h"}]})
    ledger.before_paying = in_turn(crash, refuse_it)
    first = box.call(*CALL, "k")
    assert (box.call(*CALL, "k").code, state_of(box, first)) == ("NO", "unknown")
    assert box.lookup_key("pay", "k", PAYER).id == first.call_id
    assert box.call("pay", {"cents": 6}, PAYER).code == "BUDGET_EXCEEDED"


def test_not_done_waits_for_a_run_that_is_still_working(ledger):
    box, go = ledger.box({**IDEMPOTENT, "timeout_seconds": 0.1}), threading.Event()
    ledger.before_paying = in_turn(lambda: go.wait(30), lambda: None)
    first = box.call(*CALL)
    eventually(lambda: state_of(box, first) == "unknown")
    box.settle(first.call_id, OPERATOR, done=False)
    again = box.call(*CALL)
    go.set()
    box.close()
    assert (again.code, ledger.payments) == ("IN_PROGRESS", [5])


def test_a_reply_whose_call_was_a_repeat_can_be_answered_again(ledger):
    box, ledger.before_paying = ledger.box(IDEMPOTENT), in_turn(crash, bool, bool)

    def answer(reply_id):
        use = {"type": "tool_use", "id": f"{reply_id}1", "name": "pay", "input": {"cents": 5}}
        reply = {"id": reply_id, "role": "assistant", "content": [use], "stop_reason": "tool_use"}
        return box.respond("anthropic", reply, PAYER).results[0].code

    assert list(map(answer, "abba")) == ["OUTCOME_UNKNOWN", "OK", "OK", "OK"]
    assert ledger.payments == [5]


def test_a_repeat_is_in_its_requests_trace_and_is_found_under_its_own(ledger):
    box, ledger.before_paying = ledger.box(IDEMPOTENT), in_turn(crash, bool)
    first = box.call(*CALL)
    box.call("pay", {"cents": 5}, PAYER.replace(trace_id="retry"))
    whole, own = (
        [event.result for event in box.audit_log().search(trace_id=trace_id)]
        for trace_id in (first.trace_id, "retry")
    )
    assert (whole, own) == (["STARTED", "OUTCOME_UNKNOWN", "STARTED", "OK"], ["STARTED", "OK"])


def test_a_reply_that_met_an_unknown_outcome_runs_nothing_when_it_is_answered_again(ledger):
    box, go = ledger.box({"risk": "write", "timeout_seconds": 0.05}), threading.Event()
    ledger.before_paying = lambda: go.wait(30)

    def answer(reply_id):
        use = {"type": "tool_use", "id": f"{reply_id}1", "name": "pay", "input": {"cents": 5}}
        reply = {"id": reply_id, "role": "assistant", "content": [use], "stop_reason": "tool_use"}
        return box.respond("anthropic", reply, PAYER).results[0].code

    assert [answer("a"), answer("b")] == ["OUTCOME_UNKNOWN"] * 2
    go.set()
    box.close()
    assert (answer("b"), ledger.payments) == ("OK", [5])
