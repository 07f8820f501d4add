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


@pytest.mark.parametrize("repeat", [refuse, crash])
def test_the_first_runs_late_result_counts_after_a_repeat_that_failed(ledger, repeat):
    box, go = ledger.box({**IDEMPOTENT, "timeout_seconds": 0.1}), threading.Event()
    ledger.before_paying = in_turn(lambda: go.wait(30), repeat)
    first = box.call(*CALL, "k")
    box.call(*CALL, "k")
    go.set()
    box.close()
    assert (first.code, state_of(box, first)) == ("OUTCOME_UNKNOWN", "done")
    assert (box.call(*CALL, "k").code, ledger.payments) == ("OK", [5])


@pytest.mark.parametrize("repeat", [refuse, crash])
def test_it_also_counts_while_the_repeat_runs(ledger, repeat):
    box, go = ledger.box({**IDEMPOTENT, "timeout_seconds": 0.1}), threading.Event()

    def after_the_first():
        go.set()
        eventually(lambda: any(event.event == "late" for event in box.audit_log().search()))
        repeat()

    ledger.before_paying = in_turn(lambda: go.wait(30), after_the_first)
    first = box.call(*CALL)
    box.call(*CALL)
    box.close()
    assert (state_of(box, first), ledger.payments) == ("done", [5])


def test_not_done_waits_for_the_first_run_though_its_repeat_has_ended(ledger):
    box, go = ledger.box({**IDEMPOTENT, "timeout_seconds": 0.1}), threading.Event()
    ledger.before_paying = in_turn(lambda: go.wait(30), crash, lambda: None)
    first = box.call(*CALL)
    box.call(*CALL)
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
