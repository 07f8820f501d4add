"""A store that a release filled carries on under today's code."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from toolcheck import Context

from release.released import FIRST, RELEASES
from release.stores import Upgraded, execute, load_store
from support.tools import holds

PERMISSIONS = {"approve:pay", "settle:pay", "settle:post_note"}
BOB = Context(user_id="bob", tenant_id="acme", permissions=PERMISSIONS)
WAITING = [
    "confirm",
    "confirm-then-review",
    "review",
    "confirm-if",
    "confirm-no-tenant",
    "replaced",
]
UNKNOWN = ["unknown", "unknown-no-key", "unknown-confirmed", "running"]
PAY_DEFAULTS = {"currency": "EUR", "delivery": {"days": 2}}


def essence(answer):
    """A rejection may gain its reason, and a stored result keeps its very words."""
    stored = answer["code"] in ("OK", "LEDGER_FULL")
    shows_data = stored or answer["code"].startswith("NEED_")
    return (
        answer["code"],
        answer["trace_id"],
        shows_data and answer["data"],
        stored and answer["message"],
    )


def test_the_dump_is_of_the_releases_format_and_has_every_state(release, store):
    load_store(release, store)
    assert execute(store, "SELECT version FROM toolcheck_format") == [
        (RELEASES.index(release) + 1,)
    ]
    assert {state for (state,) in execute(store, "SELECT state FROM toolcheck_calls")} == {
        *("confirm", "review", "running", "unknown", "done"),
        *("not_done", "rejected", "expired", "replaced"),
    }


def test_every_record_has_the_outcome_that_the_release_gave(old):
    for name in old.calls.keys() - {"running", "done-masked"}:
        assert essence(old.outcome(name).to_dict()) == essence(old.calls[name]["outcome"]), name
    assert old.outcome("running").code == "OUTCOME_UNKNOWN"


def test_waiting_calls_are_listed_whole_for_those_who_decide_them(old):
    ann, solo = old.caller("confirm"), old.caller("confirm-no-tenant")
    listed = [[pending.trace_id for pending in old.box.pending(who)] for who in (ann, BOB, solo)]
    assert listed == [
        ["confirm", "confirm-then-review", "confirm-if", "replaced"],
        ["review"],
        ["confirm-no-tenant"],
    ]
    for name in WAITING:
        # Loading the store has moved these two times.
        then = {k: v for k, v in old.calls[name]["pending"].items() if not k.endswith("_at")}
        assert holds(old.outcome(name).pending.to_dict(), then), name


@pytest.mark.parametrize(
    ("name", "defaults", "values"),
    [
        ("confirm", PAY_DEFAULTS, {"workspace": "europe"}),
        ("confirm-if", {"weight": 1.0}, {"workspace": "europe"}),
        ("confirm-no-tenant", {"archive": True}, {}),
    ],
)
def test_a_waiting_call_is_confirmed_under_its_old_id_and_runs_once(old, name, defaults, values):
    first, second = old.confirm(name), old.confirm(name)
    assert (first.code, first.trace_id, second.code, second.data) == ("OK", name, "OK", first.data)
    arguments, key = old.calls[name]["arguments"] | defaults, old.handler_keys[old.id(name)]
    assert old.runs == [{"arguments": arguments, "values": values, "key": key}]


def test_a_call_that_needs_a_review_still_gets_one(old):
    asked = old.confirm("confirm-then-review")
    assert (asked.code, asked.pending.id) == ("NEED_REVIEW", old.id("confirm-then-review"))
    assert (old.confirm("review").code, old.runs) == ("NEED_REVIEW", [])
    for name in ("confirm-then-review", "review") * 2:
        assert old.box.confirm(old.id(name), BOB).code == "OK"
    assert [run["arguments"]["cents"] for run in old.runs] == [60000, 70000]
    assert [run["values"] for run in old.runs] == [{"workspace": "europe"}] * 2
    assert old.send_again("review").data == {"paid": 70000}
    assert len(old.runs) == 2


def test_workers_that_open_the_old_store_at_once_run_a_call_once(old, bank):
    books = bank.Books()

    def confirm(_):
        with contextlib.closing(bank.toolbox(books, store=old.url, audit=None)) as box:
            return box.confirm(old.id("confirm"), old.caller("confirm")).code

    with ThreadPoolExecutor(4) as workers:
        codes = set(workers.map(confirm, range(4)))
    assert (codes - {"IN_PROGRESS"}, len(books.runs)) == ({"OK"}, 1)


def test_a_replaced_id_leads_to_its_successor_and_decides_nothing(old):
    successor = old.confirm("replaced").pending.id
    assert (successor, old.runs) == (old.calls["replaced"]["pending"]["id"], [])
    assert old.box.confirm(successor, old.caller("replaced")).code == "OK"
    assert (old.outcome("replaced").data, len(old.runs)) == ({"paid": 200}, 1)


def test_an_ended_call_cannot_be_confirmed_into_running(old):
    assert old.box.reject(old.id("confirm"), old.caller("confirm")).code == "CANCELLED"
    names = ("confirm", "rejected", "expired", "done-reviewed", "unknown-confirmed")
    codes = ["CANCELLED", "CANCELLED", "CONFIRMATION_EXPIRED", "OK", "OUTCOME_UNKNOWN"]
    assert ([old.confirm(name).code for name in names], old.runs) == (codes, [])


def test_calls_that_expired_meanwhile_do_not_run_and_lose_their_secrets(upgrade):
    old = upgrade(age=2 * 86400)
    names = [name for name, call in old.calls.items() if call.get("pending")]
    assert {old.confirm(name).code for name in names} == {"CONFIRMATION_EXPIRED"}
    assert old.runs == []
    assert "SECRET" not in str(execute(old.url, "SELECT * FROM toolcheck_calls"))


def test_old_keys_replay(old):
    keyed = {name for name, call in old.calls.items() if call["key"] or "reply" in call}
    for name in keyed - {"running", "settled-not-done", "done-masked"}:
        again, then = old.send_again(name), old.calls[name]
        assert essence(again.to_dict()) == essence(then["outcome"]), name
        assert (again.pending and again.pending.id) == (then["pending"] and then["pending"]["id"])
    assert old.runs == []


def test_old_keys_conflict_with_other_arguments(old):
    for name in ("confirm", "review", "done", "rejected", "expired", "unknown", "running"):
        other = old.calls[name]["arguments"] | {"ledger": "L002"}
        assert old.send_again(name, arguments=other).code == "IDEMPOTENCY_CONFLICT", name
    other = old.calls["done"]["arguments"] | {"weight": 2}
    assert old.send_again("done", arguments=other).code == "IDEMPOTENCY_CONFLICT"
    assert old.runs == []


def test_an_ended_call_runs_again_where_no_key_holds_it(old):
    assert old.send_again("done-no-key").code == "OK"
    assert old.send_again("done", key="another").code == "OK"
    assert old.send_again("settled-not-done").code == "OK"
    assert len(old.runs) == 3


def test_unknown_outcomes_block_the_identical_call_whatever_its_key(old):
    for name in UNKNOWN:
        for key in (old.calls[name]["key"], None, "another"):
            again = old.send_again(name, key=key)
            assert (again.code, again.trace_id) == ("OUTCOME_UNKNOWN", name), key
    assert old.runs == []


def test_unknown_outcomes_can_be_settled(old):
    assert [call.id for call in old.box.unsettled(BOB)] == [old.id(name) for name in UNKNOWN]
    for name in UNKNOWN:
        done = name == "unknown"
        assert old.box.settle(old.id(name), BOB, done=done).code == ("OK" if done else "CANCELLED")
    assert old.box.unsettled(BOB) == []
    assert (old.send_again("unknown").code, old.runs) == ("OK", [])
    assert [old.send_again(name).code for name in UNKNOWN[1:]] == ["OK", "NEED_CONFIRM", "OK"]
    assert len(old.runs) == 2


def test_a_call_that_an_old_worker_still_runs_is_in_progress(old):
    lease = f"runner = 'another-machine/1', due_at = {time.time() + 3600}"
    execute(old.url, f"UPDATE toolcheck_calls SET {lease} WHERE state = 'running'")
    assert (old.send_again("running").code, old.runs) == ("IN_PROGRESS", [])


def test_purging_removes_the_ended_records_and_frees_their_keys(release, old):
    assert old.box.purge(timedelta(days=1)) == 0
    assert old.box.purge(timedelta(0)) == (13 if release == FIRST else 17)
    assert (len(old.box.pending(old.caller("confirm"))), len(old.box.unsettled(BOB))) == (4, 4)
    assert (old.send_again("done").code, len(old.runs)) == ("OK", 1)


def test_a_published_store_is_migrated(release, bank, postgres):
    old = Upgraded(release, bank, postgres.new_database(), 60, audit=None)
    execute(old.url, "CREATE PUBLICATION everything FOR ALL TABLES")
    with old.box:
        assert old.confirm("confirm").code == "OK"
