"""The airline's checks against the labelled writes of real conversations, through replay."""

from collections import Counter
from pathlib import Path

import pytest
from toolcheck import load_contracts
from toolcheck._dev.replay.conversations import ConversationReplay

from support.replay import exchange
from support.shared import read_lines, shared

pytestmark = pytest.mark.slow

# The benchmark calls these writes right, but each breaks a rule of the policy.
AGAINST_THE_POLICY = {
    # Modifying: basic economy keeps its flights. This one moves to another flight.
    "22.0#5": "basic_economy_keeps_its_flights",
    # Cancelling: only a trip of which nothing was flown. Both flights of this one are past.
    **dict.fromkeys(["26.0#4", "26.1#4", "27.0#4", "27.1#4"], "not_flown"),
    # Cancelling: after 24 hours, basic economy needs insurance, unless the airline cancelled.
    **dict.fromkeys(["34.0#11", "34.1#6"], "may_be_cancelled"),
    # Bags: a gold member in basic economy has two free, and this gives three.
    "5.1#6": "bags_charged",
    # Bags: a regular member in economy has one free, and this charges for it.
    "19.1#6": "bags_charged",
}


@pytest.fixture(scope="module")
def replay():
    return ConversationReplay(load_contracts(Path(__file__).with_name("schemas")))


@pytest.fixture
def writes():
    return read_lines(shared("data/conversations/airline-writes.jsonl"))


def after_look_ups(write):
    """A conversation of the write alone, after the look-ups that a live guard could have made."""
    messages = []
    for user_id, user in write["users"].items():
        messages += exchange("get_user_details", {"user_id": user_id}, user)
    for reservation_id, found in write["reservations"].items():
        messages += exchange("get_reservation_details", {"reservation_id": reservation_id}, found)
    return {"messages": messages + exchange(write["tool"], write["arguments"], "Done")}


def stopped(verdicts, writes, label):
    found = ((write["id"], verdicts[write["id"]]) for write in writes if write["label"] == label)
    return {place: call for place, call in found if call.status == "changed"}


def test_with_the_user_and_the_reservations_at_hand(replay, writes):
    verdicts = {w["id"]: [*replay.replay("", "", after_look_ups(w))][-1] for w in writes}
    assert Counter(write["label"] for write in writes) == {"wrong": 41, "right": 47, "failed": 33}
    wrong, right = (stopped(verdicts, writes, label) for label in ("wrong", "right"))
    assert Counter(call.now for call in wrong.values()) == {"CHECK_FAILED": 11, "NEED_REVIEW": 6}
    assert Counter(call.now for call in right.values()) == {"CHECK_FAILED": 7, "NEED_REVIEW": 2}
    assert {place: call.causes[0].rule for place, call in right.items()} == AGAINST_THE_POLICY


def test_with_only_the_look_ups_that_the_model_made(replay, writes):
    talks = read_lines(shared("data/conversations/airline-gpt-4o.jsonl"))
    verdicts = {call.place: call for talk in talks for call in replay.replay(talk["id"], "", talk)}
    wrong, right = (stopped(verdicts, writes, label) for label in ("wrong", "right"))
    assert (len(wrong), len(right)) == (10, 5)
    assert right.keys() <= AGAINST_THE_POLICY.keys()
    changed = {place for place, call in verdicts.items() if call.status == "changed"}
    assert changed <= {write["id"] for write in writes}
