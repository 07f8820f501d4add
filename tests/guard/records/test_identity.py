"""When two calls are the same, and what the second one gets."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from toolcheck import Refusal
from toolcheck._integrations.frameworks.arrival import Arrival
from toolcheck._integrations.frameworks.bridge import Bridge
from toolcheck._providers.wire import Call, Occurrence, Received

from support.ledger import OPERATOR, PAYER, REVIEWER
from support.tools import closed
from support.waiting import eventually

CALL = ("pay", {"cents": 100}, PAYER)
WRITE = {"risk": "write", "review_if": False}


def crash():
    raise ConnectionError


def reply(response_id, *amounts):
    function = [{"name": "pay", "arguments": f'{{"cents": {cents}}}'} for cents in amounts]
    calls = [
        {"id": f"{response_id}{n}", "type": "function", "function": f}
        for n, f in enumerate(function)
    ]
    choice = {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
    return {"id": response_id, "choices": [choice]}


def while_it_runs(ledger, box, first_key, look):
    seen = []

    def once():
        ledger.before_paying = lambda: None
        seen.append(look())

    ledger.before_paying = once
    assert box.call(*CALL, first_key).code == "OK"
    return seen[0]


@pytest.mark.parametrize(("key", "is_same"), [(None, True), ("k", True), ("other", False)])
def test_an_identical_call_that_waits_is_that_same_call(ledger, key, is_same):
    box = ledger.box()
    first, second = box.call(*CALL, "k"), box.call("pay", '{"cents": 100.0}', PAYER, key)
    assert (second.pending.id == first.pending.id, second.replayed) == (is_same, is_same)
    assert len(box.pending(PAYER)) == (1 if is_same else 2)


@pytest.mark.parametrize(
    ("key", "code"), [(None, "IN_PROGRESS"), ("k", "IN_PROGRESS"), ("b", "OK")]
)
def test_an_identical_call_that_runs_is_in_progress(ledger, key, code):
    box = ledger.box(WRITE)
    assert while_it_runs(ledger, box, "k", lambda: box.call(*CALL, key).code) == code
    assert len(ledger.payments) == (2 if code == "OK" else 1)


@pytest.mark.parametrize("key", [None, "k", "other"])
def test_an_unknown_outcome_blocks_an_identical_call_under_any_key(ledger, key):
    box, ledger.before_paying = ledger.box(WRITE), crash
    box.call(*CALL, "k")
    ledger.before_paying = lambda: None
    assert (box.call(*CALL, key).code, ledger.payments) == ("OUTCOME_UNKNOWN", [])


@pytest.mark.parametrize(("key", "payments"), [(None, 2), ("k", 1), ("other", 2)])
def test_a_call_that_has_ended_answers_only_under_its_key(ledger, key, payments):
    box = ledger.box(WRITE)
    codes = [box.call(*CALL, "k").code, box.call(*CALL, key).code]
    assert (codes, len(ledger.payments)) == (["OK", "OK"], payments)


def test_identical_calls_that_race_open_one_approval(ledger):
    boxes, together = [ledger.box() for _ in range(6)], threading.Barrier(6, timeout=60)
    ledger._step = lambda step: step == "rule" and together.wait()  # all have found no twin
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda box: box.call(*CALL).pending.id, boxes))
    assert ids == {pending.id for pending in boxes[0].pending(PAYER)}
    assert len(ids) == 1


def test_a_call_that_fails_while_its_twin_is_in_the_rules_still_blocks_it(ledger):
    box, ledger.before_paying = ledger.box(WRITE), crash

    def overtake(step):
        if step == "rule":
            ledger._step = lambda _: None
            box.call(*CALL)
            ledger.before_paying = lambda: None

    ledger._step = overtake
    assert (box.call(*CALL).code, ledger.payments) == ("OUTCOME_UNKNOWN", [])


def test_replies_share_a_waiting_call_but_two_in_one_reply_are_two(ledger):
    box = ledger.box()

    def ids(response):
        return [pending.id for pending in box.respond("openai", response, PAYER).pending]

    first, second = ids(reply("a", 100, 100))
    assert (first != second, ids(reply("b", 100, 100))) == (True, [first, second])
    box.confirm(first, PAYER)
    again = box.respond("openai", reply("b", 100, 100), PAYER).results
    assert ([r.code for r in again], ledger.payments) == (["OK", "NEED_CONFIRM"], [100])
    assert len(set(ids(reply("c", 100, 100))) - {second}) == 1


def arriving(box, reply_id, place, total=3):
    """One of the identical calls of a reply, as a framework hands it over."""
    arrival = Arrival(occurrence=Occurrence(place, total))
    return asyncio.run(Bridge(box).call(*CALL, f"{reply_id}{place}", arrival))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("earlier_keys", [[], [None], ["k"], ["k", None]])
def test_identical_calls_of_a_reply_may_arrive_in_any_order(ledger, order, earlier_keys):
    box = ledger.box()
    earlier = {box.call(*CALL, key).pending.id for key in earlier_keys}
    first, again = (
        {place: arriving(box, reply_id, place).pending.id for place in places}
        for reply_id, places in (("a", order), ("b", range(3)))
    )
    assert first == again
    assert len(set(first.values()) | earlier) == len(set(first.values())) == 3


def test_a_write_that_its_twin_in_the_reply_has_overtaken_still_runs(ledger):
    box, seen = ledger.box(WRITE), []

    def overtaken():
        ledger.before_paying = lambda: None
        with ThreadPoolExecutor() as pool:
            seen.append(pool.submit(arriving, box, "a", 0, 2).result().code)

    ledger.before_paying = overtaken
    assert (arriving(box, "a", 1, 2).code, seen, ledger.payments) == ("OK", ["OK"], [100, 100])


def test_one_call_finds_the_last_of_a_reply_that_still_waits(ledger):
    box = ledger.box()
    first, second = box.respond("openai", reply("a", 100, 100), PAYER).pending
    box.confirm(first.id, PAYER)
    assert box.call(*CALL).pending.id == second.id


def test_a_key_never_returns_another_workspaces_result(ledger):
    box = ledger.box({**WRITE, "context": ["workspace"]})
    north, south = (PAYER.replace(workspace=name) for name in ("north", "south"))
    assert box.call("pay", {"cents": 1}, north, "k").code == "OK"
    assert box.call("pay", {"cents": 1}, south, "k").code == "IDEMPOTENCY_CONFLICT"
    assert box.call("pay", {"cents": 1}, north.replace(locale="de"), "k").replayed


def test_another_workspace_gets_an_approval_of_its_own(ledger):
    box = ledger.box({"context": ["workspace"]})
    calls = [box.call("pay", {"cents": 1}, PAYER.replace(workspace=name)) for name in "ab"]
    assert calls[0].pending.id != calls[1].pending.id


@pytest.mark.parametrize("key", [None, "k"])
def test_a_new_default_does_not_make_an_unknown_call_new(ledger, key):
    ledger.before_paying = crash
    ledger.box(WRITE).call(*CALL, key)
    ledger.before_paying = lambda: None
    deployed = closed(cents={}, notify={"default": True}, currency={"default": "EUR"})
    box = ledger.box({**WRITE, "parameters": deployed})
    assert (box.call(*CALL, key).code, ledger.payments) == ("OUTCOME_UNKNOWN", [])


@pytest.mark.parametrize("key", [None, "k"])
def test_an_idempotent_tool_runs_again_under_its_first_key_and_asks_nobody_twice(ledger, key):
    box, keys = ledger.box({"idempotent": True}), []
    ledger.before_paying = crash
    call = box.call(*CALL, key).pending
    assert box.confirm(call.id, PAYER).code == "OUTCOME_UNKNOWN"
    ledger.before_paying = lambda: None
    assert box.call(*CALL, "another").code == "OUTCOME_UNKNOWN"
    assert (box.call(*CALL, key).code, box.unsettled(OPERATOR)) == ("OK", [])
    keys += (ledger.folder / "payments").read_text().split()
    assert keys == ["100", call.idempotency_key]


def test_a_repeat_that_is_refused_leaves_the_outcome_unknown(ledger):
    box, ledger.before_paying = ledger.box({**WRITE, "idempotent": True}), crash
    box.call(*CALL)

    def refuse():
        raise Refusal("BUSY", "Later.", retryable=True)

    ledger.before_paying = refuse
    assert (box.call(*CALL).code, len(box.unsettled(OPERATOR))) == ("BUSY", 1)


def test_a_retryable_refusal_after_review_keeps_the_confirmation(ledger):
    box = ledger.box()
    call = box.call("pay", {"cents": 60_000}, PAYER).call_id
    box.confirm(call, PAYER)

    def refuse():
        raise Refusal("BUSY", "Later.", retryable=True)

    ledger.before_paying = refuse
    assert (box.confirm(call, REVIEWER).code, box.outcome(call, PAYER).code) == (
        "BUSY",
        "NEED_REVIEW",
    )
    ledger.before_paying = lambda: None
    assert (box.confirm(call, REVIEWER).code, ledger.payments) == ("OK", [60_000])


@pytest.mark.parametrize("key", [None, "k"])
def test_a_write_that_anyio_cancels_does_not_run_again_on_retry(ledger, key):
    box, started, release = ledger.box(WRITE), threading.Event(), threading.Event()
    ledger.before_paying = lambda: (started.set(), release.wait(60))

    async def cancelled():
        async with anyio.create_task_group() as group:
            group.start_soon(box.acall, *CALL, key)
            await asyncio.to_thread(started.wait, 60)
            group.cancel_scope.cancel()
        return await box.acall(*CALL, key)

    assert anyio.run(cancelled).code == "OUTCOME_UNKNOWN"
    (unknown,) = box.unsettled(OPERATOR)
    assert (unknown.cause, unknown.still_running) == ("cancelled", True)
    release.set()
    assert eventually(lambda: box.outcome(unknown.id, PAYER).code == "OK")
    assert ledger.payments == [100]


@pytest.mark.parametrize("is_paid", [True, False])
def test_not_done_holds_only_once_the_handler_has_stopped(ledger, is_paid):
    box, release = ledger.box({**WRITE, "timeout_seconds": 0.02}), threading.Event()

    def hang():
        release.wait(60)
        if not is_paid:
            raise Refusal("DECLINED", "No.")

    ledger.before_paying = hang
    call = box.call(*CALL, "k").call_id
    assert box.settle(call, OPERATOR, done=False).code == "CANCELLED"
    assert [box.call(*CALL, key).code for key in ("k", None, "other")] == ["IN_PROGRESS"] * 3
    release.set()
    assert eventually(lambda: not box.lookup(call, PAYER).still_running)
    ledger.before_paying = lambda: None
    causes = [unknown.cause for unknown in box.unsettled(OPERATOR)]
    expected = (["contradicted"], "OUTCOME_UNKNOWN") if is_paid else ([], "OK")
    assert (causes, ledger.box(WRITE).call(*CALL, "k").code) == expected
    assert ledger.payments == [100]


def test_a_call_whose_twin_is_unknown_says_that_it_has_not_started(ledger):
    box, ledger.before_paying = ledger.box(), crash
    first, second = (box.call(*CALL, key).call_id for key in "ab")
    box.confirm(first, PAYER)
    result = box.confirm(second, PAYER)
    assert (result.code, result.took_effect, result.call_id) == ("OUTCOME_UNKNOWN", False, second)
    assert "has not started" in result.message
    assert box.outcome(second, PAYER).code == "NEED_CONFIRM"


def test_releasing_the_key_of_a_twin_leaves_the_hosts_own(ledger):
    box = ledger.box()
    call = box.call(*CALL, "k").call_id
    box.respond("openai", Received((Call(None, "pay", '{"cents": 100}', key="derived"),)), PAYER)
    box.confirm(call, PAYER)
    assert [box.release_key("pay", "derived", PAYER) for _ in range(2)] == [True, False]
    assert (box.call(*CALL, "k").replayed, ledger.payments) == (True, [100])


def test_a_key_is_released_once_and_only_after_its_call_has_ended(ledger):
    box = ledger.box()
    call = box.call(*CALL, "k").call_id
    assert (box.lookup_key("pay", "k", PAYER).id, box.release_key("pay", "k", PAYER)) == (
        call,
        False,
    )
    assert box.lookup_key("pay", "k", REVIEWER) is None
    box.reject(call, PAYER)
    assert [box.release_key("pay", "k", PAYER) for _ in range(2)] == [True, False]
    assert box.call(*CALL, "k").call_id != call
