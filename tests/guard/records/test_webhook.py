"""The webhook, against a local receiver that verifies with the Standard Webhooks library."""

import base64
import os
import subprocess
import sys
import time
import types
from email.utils import formatdate

import pytest
from toolcheck._audit import delivery
from toolcheck._store import records
from toolcheck.notify import Webhook

from support.ledger import OPERATOR, PAYER, REVIEWER
from support.shared import ROOT
from support.waiting import eventually
from support.webhooks import KEY, Receiver

SECRET = "Zq81-hidden-account"


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


def test_each_wait_decision_and_unknown_outcome_is_posted_masked_and_linked(ledger, receiver):
    box = ledger.box(notify=Webhook(receiver.url, KEY, page_url="https://review.example/"))
    call = box.call("pay", {"cents": 60_000, "account": SECRET}, PAYER).call_id
    box.confirm(call, PAYER, f"to {SECRET}")
    ledger.before_paying = lambda: 1 / 0
    box.confirm(call, REVIEWER)
    box.settle(call, OPERATOR, done=True)
    assert receiver.heard(6) == [
        ("call.decided", "done"),
        ("call.decided", "review"),
        ("call.decided", "running"),
        ("call.unknown", "unknown"),
        ("call.waiting", "confirm"),
        ("call.waiting", "review"),
    ]
    links = {message["data"]["link"] for message in receiver.messages.values()}
    assert (links, SECRET in str(receiver.messages)) == (
        {f"https://review.example/calls/{call}"},
        False,
    )


@pytest.mark.slow
def test_an_expiry_is_posted_while_no_call_comes(ledger, receiver, pass_time):
    ledger.box(notify=Webhook(receiver.url, KEY)).call("pay", {"cents": 1}, PAYER)
    receiver.heard(1)
    pass_time(3600)
    assert receiver.heard(2) == [("call.expired", "expired"), ("call.waiting", "confirm")]


def test_a_receiver_that_hangs_delays_no_call(ledger, receiver):
    receiver.may_answer.clear()
    box = ledger.box(notify=Webhook(receiver.url, KEY))
    call = box.call("pay", {"cents": 1}, PAYER).call_id
    assert eventually(lambda: receiver.tries)
    assert (box.confirm(call, PAYER).code, receiver.messages) == ("OK", {})
    receiver.may_answer.set()
    assert len(receiver.heard(2)) == 2


KILLED = """
import os, sys
from pathlib import Path
from toolcheck.notify import Webhook
from support.ledger import PAYER, Ledger
box = Ledger(Path(sys.argv[1]), sys.argv[2]).box(notify=Webhook(*sys.argv[3:]))
for cents in range(5):
    box.reject(box.call("pay", {"cents": cents}, PAYER).call_id, PAYER)
input()
"""


@pytest.mark.slow
def test_every_message_arrives_after_an_outage_and_a_restart(ledger, receiver, pass_time):
    receiver.status = 500
    command = [sys.executable, "-c", KILLED, ledger.folder, ledger.store, receiver.url, KEY]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env) as first:
        assert eventually(lambda: receiver.tries > 10 and len(ledger.box().calls(PAYER)) == 5)
        first.kill()
    receiver.status = 204
    pass_time(delivery._SEND_SECONDS)
    ledger.box(notify=Webhook(receiver.url, KEY))
    assert (
        receiver.heard(10) == [("call.decided", "rejected")] * 5 + [("call.waiting", "confirm")] * 5
    )


def send_three(ledger, receiver):
    """Closing a Toolbox waits until it has sent all that it may."""
    box = ledger.box(notify=Webhook(receiver.url, KEY))
    for cents in range(3):
        box.call("pay", {"cents": cents}, PAYER)
    box.close()
    return box


@pytest.fixture
def clock(monkeypatch):
    """The store's time, which moves only when the test moves it."""
    clock = types.SimpleNamespace(now=time.time())
    monkeypatch.setattr(records, "now", lambda: clock.now)
    return clock


def send_again(box):
    box.call("pay", {"cents": 9}, PAYER)
    box.close()


@pytest.mark.parametrize(
    ("status", "retry_after", "too_early", "late_enough"),
    [
        (429, "120", 119, 121),
        (500, "date", 100, 200),
        (503, "soon", 0.5, 2),
        (502, None, 0.5, 2),
        (429, "9" * 400, 3599, 3601),
    ],
    ids=["seconds", "date", "unreadable", "none", "endless"],
)
def test_a_receiver_that_asks_for_a_pause_gets_no_message_meanwhile(
    ledger, receiver, clock, status, retry_after, too_early, late_enough
):
    date, start = formatdate(time.time() + 180, usegmt=True), clock.now
    receiver.status, receiver.retry_after = status, date if retry_after == "date" else retry_after
    box = send_three(ledger, receiver)
    receiver.status, clock.now = 204, start + too_early
    send_again(box)
    assert receiver.tries == 1
    clock.now = start + late_enough
    box.call("pay", {"cents": 10}, PAYER)
    assert receiver.heard(4)


def test_a_message_that_is_refused_holds_up_no_other(ledger, receiver, clock):
    receiver.status = 400
    send_three(ledger, receiver)
    assert receiver.tries == 3


def test_after_410_messages_are_kept_until_a_restart(ledger, receiver, clock):
    receiver.status = 410
    box = send_three(ledger, receiver)
    receiver.status, clock.now = 204, clock.now + 600
    send_again(box)
    assert receiver.tries == 1
    ledger.box(notify=Webhook(receiver.url, KEY)).close()
    assert receiver.heard(4) == [("call.waiting", "confirm")] * 4


def secret(size, prefix="whsec_"):
    return prefix + base64.b64encode(b"k" * size).decode()


@pytest.mark.parametrize(
    "key",
    [
        *("changeme", "${WEBHOOK_SECRET_1}", "whsec_!", KEY.replace("Y", "!")),
        *(secret(23), secret(65), secret(32, "whsk_"), secret(32, "whpk_"), secret(32, "")),
    ],
)
def test_a_secret_that_is_no_signing_key_is_refused_at_once(key):
    with pytest.raises(ValueError, match="24 to 64 bytes"):
        Webhook("https://hooks.example", key)


@pytest.mark.parametrize("key", [KEY + "\n", KEY.rstrip("=")])
def test_a_secret_works_as_people_save_it(ledger, receiver, key):
    ledger.box(notify=Webhook(receiver.url, key)).call("pay", {"cents": 1}, PAYER)
    assert receiver.heard(1)


def test_an_address_without_a_scheme_is_refused_at_once():
    with pytest.raises(ValueError, match="https://"):
        Webhook("hooks.example/x", KEY)
