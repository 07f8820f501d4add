"""What only the second release stored: budgets, amended calls, webhook messages and events."""

import hashlib
import json

import pytest
from sqlalchemy.ext.asyncio import create_async_engine
from toolcheck import Context, UnavailableError
from toolcheck.notify import Webhook

from release.released import SECOND, stored_by
from release.stores import execute, kind_of, load_store
from support.shared import read_lines
from support.waiting import eventually
from support.webhooks import KEY, Receiver

pytestmark = pytest.mark.parametrize("origin", [SECOND], indirect=True)


def credit(old, amount):
    arguments = old.calls["done-masked"]["arguments"] | {"amount": amount}
    return old.send_again("done-masked", arguments=arguments, key=None).code


def test_a_budget_keeps_its_exact_total(old):
    assert [credit(old, 39.91), credit(old, 39.9)] == ["NEED_CONFIRM", "OK"]


def test_old_charges_leave_the_budgets_window(upgrade):
    assert credit(upgrade(age=86400 + 60), 100) == "OK"


def test_a_call_that_waits_for_its_budget_needs_no_second_confirmation(old):
    assert (old.confirm("over-budget").code, len(old.runs)) == ("OK", 1)


def test_a_call_that_waits_for_a_condition_needs_no_second_review(old):
    reviewer = Context(user_id="dan", tenant_id="corp", permissions={"approve:credit"})
    [waiting] = old.box.pending(reviewer)
    assert (waiting.id, waiting.reasons) == (old.id("watched"), ("This ledger is being watched.",))
    done = old.box.confirm(waiting.id, reviewer)
    assert (done.code, done.data["credited"], len(old.runs)) == ("OK", "1", 1)


def test_a_waiting_call_is_found_by_its_words_and_leaves_none_behind(old):
    caller = old.caller("over-budget")
    assert [call.id for call in old.box.pending(caller, search="L001 50")] == [
        old.id("over-budget")
    ]
    assert old.box.pending(caller, search="zebra") == []
    old.box.reject(old.id("over-budget"), caller)
    assert (old.id("over-budget"),) not in execute(
        old.url, "SELECT call_id FROM toolcheck_call_terms"
    )


def test_an_amended_call_runs_with_its_new_arguments_under_its_first_key(old):
    successor = old.confirm("amended").pending
    assert (successor.id, old.runs) == (old.calls["amended"]["pending"]["id"], [])
    assert old.box.confirm(successor.id, old.caller("amended")).code == "OK"
    retries = [old.send_again(name).data for name in ("amended", "amended-done")]
    assert (retries, len(old.runs)) == ([{"paid": 601}, {"paid": 701}], 1)


def test_unsent_webhook_messages_arrive_unchanged(old):
    with Receiver() as receiver:
        # The release named a receiver by the hash of its URL, whose port is another one today.
        name = hashlib.sha256(receiver.url.encode()).hexdigest()
        execute(old.url, f"UPDATE toolcheck_outbox SET receiver = '{name}'")
        unsent = dict(execute(old.url, "SELECT id, body FROM toolcheck_outbox"))
        with old.box.replace(notify=Webhook(receiver.url, KEY)):
            assert eventually(lambda: receiver.messages.keys() >= unsent.keys())
    assert all(receiver.messages[key] == json.loads(body) for key, body in unsent.items())
    kinds = {json.loads(body)["type"] for body in unsent.values()}
    assert kinds == {"call.waiting", "call.decided", "call.expired", "call.unknown"}


def test_old_events_in_the_table_are_found_and_their_traces_go_on(upgrade, store):
    old = upgrade(audit=store)
    lines, log = read_lines(stored_by(SECOND) / kind_of(store) / "audit.jsonl"), old.box.audit_log()
    assert [event.id for event in log.search()][: len(lines)] == sorted(x["id"] for x in lines)
    assert {event.trace_id for event in log.search(text="L007")} == {"watched"}
    assert {event.trace_id for event in log.search(user_id="solo")} == {"confirm-no-tenant"}
    old.confirm("confirm")
    assert [event.event for event in log.search(trace_id="confirm")] == ["call", "start", "confirm"]


def test_data_that_was_stored_masked_is_not_handed_out(old):
    assert old.calls["done-masked"]["outcome"]["data"]["to"] == "***"
    answers = [old.send_again("done-masked"), old.outcome("done-masked")]
    assert ([(each.code, each.data) for each in answers], old.runs) == ([("OK", None)] * 2, [])


def test_tables_outside_an_async_engines_search_path_are_not_left_behind(bank, postgres):
    url = postgres.new_database()
    caller = Context(**load_store(SECOND, url)["confirm"]["caller"])
    execute(url, "CREATE SCHEMA app")
    engine = create_async_engine(
        url.replace("postgresql", "postgresql+psycopg"),
        connect_args={"options": "-c search_path=app"},
    )
    with bank.toolbox(store=engine, audit=None) as box:
        with pytest.raises(UnavailableError, match="schema public"):
            box.pending(caller)
        for (table,) in execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
            execute(url, f"ALTER TABLE {table} SET SCHEMA app")
        assert len(box.pending(caller)) == 4
