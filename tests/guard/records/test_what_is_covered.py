"""An approval covers what its card showed, and no more."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from toolcheck import Limits, Refusal, Tool, read_contract
from toolcheck._audit.file import FileDestination
from toolcheck._base.values.results import PartialFailure
from toolcheck._store.store import Store

from support.ledger import PAYER, REVIEWER
from support.tools import CALLER, Recorder, make_box, make_tool

BUDGET = {"name": "daily", "sum": "/cents", "max": 100, "within": "1d", "per": ["user_id"]}


@pytest.mark.parametrize("key", ["confirm_when", "review_when"])
@pytest.mark.parametrize("stage", ["confirm", "review"])
def test_a_condition_that_has_come_true_is_shown_under_a_new_id(store, key, stage):
    flagged, run = [], Recorder()
    keys = {"name": "pay", "review_if": True, key: {"flagged": "Flagged for fraud."}}
    contract = read_contract({**keys, "parameters": {"type": "object"}})
    box = make_box(
        Tool(contract, run=run, conditions={"flagged": lambda *_: bool(flagged)}), store=store
    )
    call, who = box.call("pay", {}, PAYER).call_id, PAYER if stage == "confirm" else REVIEWER
    if stage == "review":
        box.confirm(call, PAYER)
    flagged.append(True)
    first, double_click = box.confirm(call, who), box.confirm(call, who)
    [card] = box.pending(who)
    assert (first.pending, double_click.pending, card.id != call, run.runs) == (
        card,
        card,
        True,
        [],
    )
    assert (card.stage, card.reasons[-1], first.took_effect) == (stage, "Flagged for fraud.", False)
    assert box.confirm(card.id, who).code == ("NEED_REVIEW" if stage == "confirm" else "OK")


def over_budget(ledger, amounts):
    box = ledger.box({"risk": "write", "budgets": [{**BUDGET, "over": "confirm"}]})
    box.call("pay", {"cents": 90}, PAYER)
    return box, [box.call("pay", {"cents": cents}, PAYER).call_id for cents in amounts]


def test_a_card_shows_the_live_figure_and_a_decision_may_send_it_back(ledger):
    box, (first, second) = over_budget(ledger, (20, 30))
    box.confirm(first, PAYER)
    cards = [box.pending(PAYER)[0], box.lookup(second, PAYER).pending]
    cards += [box.outcome(second, PAYER).pending, box.call("pay", {"cents": 30}, PAYER).pending]
    assert {("110 is used" in card.reasons[0], card.budgets[0].used) for card in cards} == {
        (True, "110")
    }
    assert (cards[0].budgets[0].sum, cards[0].budgets[0].per) == ("/cents", {"user_id": "u1"})
    done = box.confirm(second, PAYER, budgets_used=cards[0].budgets_used)
    assert (done.code, ledger.payments) == ("OK", [90, 20, 30])
    assert "110 is used" in box.lookup(second, PAYER).masked_reasons[0]
    with pytest.raises(ValueError, match="budgets_used"):
        box.confirm(second, PAYER, budgets_used={"daily": "plenty"})


def test_of_approvals_that_race_only_one_goes_over_on_the_figure_that_all_saw(ledger):
    box, calls = over_budget(ledger, range(20, 26))
    with ThreadPoolExecutor(6) as threads:
        codes = sorted(r.code for r in threads.map(box.confirm, calls, [PAYER] * 6))
    assert (codes, len(ledger.payments)) == (["NEED_CONFIRM"] * 5 + ["OK"], 2)


def test_refresh_context_changes_no_value_and_adds_no_right(tmp_path):
    today, seen = {"workspace": "production", "role": "guest"}, []

    def is_admin(args, ctx):
        if ctx.values["role"] != "admin":
            raise Refusal("NOT_ADMIN", "No.")

    def run(args, ctx):
        seen.append((ctx.values["workspace"], ctx.permissions))

    tool = make_tool(name="pay", risk="high", review_if=True, run=run, rules={"admin": is_admin})
    refresh = {"refresh_context": lambda old: old.replace(permissions={"pay", "root"}, **today)}
    box = make_box(tool, store=tmp_path / "s.db", **refresh)
    caller = PAYER.replace(workspace="staging", role="admin")
    call = box.call("pay", {}, caller).call_id
    box.confirm(call, caller)
    assert box.confirm(call, REVIEWER).code == "NOT_ADMIN"
    today["role"] = "admin"
    without_a_role = box.replace(refresh_context=lambda _: PAYER.replace(workspace="staging"))
    assert without_a_role.confirm(call, REVIEWER).code == "INTERNAL_ERROR"
    assert (box.confirm(call, REVIEWER).code, seen) == ("OK", [("staging", {"pay"})])


def test_a_card_shows_the_whole_chain_of_amendments_and_its_amender_can_follow_it(ledger):
    box = ledger.box()
    first = box.call("pay", {"cents": 60_000, "account": "Zq81-first"}, PAYER)
    box.confirm(first.call_id, PAYER)
    second = box.amend(first.call_id, REVIEWER, {"cents": 60_000, "account": "Kx27-next"}, "Typo")
    card = box.amend(second.call_id, PAYER, {"cents": 5}).pending
    assert [(a.by, a.reason, a.before, a.after) for a in card.amendments] == [
        ("u2", "Typo", {"account": "Zq81-first"}, {"account": "Kx27-next"}),
        ("u1", None, {"cents": 60_000, "account": "Kx27-next"}, {"cents": 5}),
    ]
    assert card.amendments[0].earlier_reasons == first.pending.reasons
    assert card.expires_at - card.created_at > timedelta(hours=23)
    changed = [event.changed for event in box.audit_log().search() if event.event == "amend"]
    assert changed == [d.changed for d in card.decisions] == [("account",), ("cents", "account")]
    followed = box.lookup(card.id, REVIEWER)
    assert (followed.state, followed.pending) == ("confirm", None)
    assert (box.reject(card.id, REVIEWER).took_effect, box.confirm(card.id, PAYER).code) == (
        False,
        "OK",
    )
    assert (box.outcome(card.id, REVIEWER).code, box.outcome(card.id, REVIEWER).data) == (
        "OK",
        None,
    )


def test_a_retry_finds_a_call_that_is_amended_between_its_two_reads(ledger, monkeypatch):
    box, duplicates = ledger.box(), Store.duplicates
    call, amended = box.call("pay", {"cents": 1}, PAYER, "k").call_id, []

    def then_amend(store, key, *digests):
        found = duplicates(store, key, *digests)
        if key and not amended:
            amended.append(box.amend(call, PAYER, {"cents": 2}).call_id)
        return found

    monkeypatch.setattr(Store, "duplicates", then_amend)
    retry = box.call("pay", {"cents": 1}, PAYER, "k")
    assert (retry.code, [retry.call_id]) == ("NEED_CONFIRM", amended)


def test_once_its_start_is_logged_a_handler_runs_though_its_caller_is_cancelled(
    ledger, monkeypatch
):
    box, write, has_left = ledger.box(), FileDestination.write, threading.Event()
    call = box.call("pay", {"cents": 1}, PAYER).call_id

    async def main():
        loop, task = asyncio.get_running_loop(), asyncio.create_task(box.aconfirm(call, PAYER))

        def cancel_at_the_start(destination, line):
            if line and b'"STARTED"' in line:
                loop.call_soon_threadsafe(
                    lambda: (task.cancel(), loop.call_later(0.01, has_left.set))
                )
                has_left.wait(30)
            write(destination, line)

        monkeypatch.setattr(FileDestination, "write", cancel_at_the_start)
        await asyncio.wait([task])
        await box.aclose()
        return task.cancelled()

    assert (asyncio.run(main()), ledger.payments) == (True, [1])
    assert [event.result for event in box.audit_log().search()][1:] == [
        "STARTED",
        "OUTCOME_UNKNOWN",
        "OK",
    ]


def test_a_caller_can_have_only_so_many_calls_waiting(ledger, pass_time):
    box = ledger.box(limits=Limits(max_waiting=2))
    first, _ = (box.call("pay", {"cents": n}, PAYER).call_id for n in (60_000, 2))
    box.confirm(first, PAYER)  # in review, it still waits
    results = [box.call("pay", {"cents": n}, PAYER) for n in (2, 3)]
    assert [r.code for r in results] == ["NEED_CONFIRM", "LIMIT_EXCEEDED"]
    assert box.amend(results[0].call_id, PAYER, {"cents": 4}).code == "NEED_CONFIRM"
    assert box.call("pay", {"cents": 3}, PAYER.replace(user_id="u9")).code == "NEED_CONFIRM"
    pass_time(15 * 60)
    assert box.call("pay", {"cents": 3}, PAYER).code == "NEED_CONFIRM"


@pytest.mark.parametrize("caller", [CALLER, CALLER.replace(user_id=None)])
def test_a_write_that_failed_halfway_stays_charged(store, caller):
    def run(args, ctx):
        raise PartialFailure("UPSTREAM_ERROR")

    budgets = [{"name": "calls", "max": 1, "within": "1h"}]
    box = make_box(make_tool(run=run, risk="write", budgets=budgets), store=store)
    codes = [box.call("tool", {}, caller).code for _ in range(2)]
    assert codes == ["UPSTREAM_ERROR", "BUDGET_EXCEEDED"]


def test_a_contracts_errors_give_the_words_for_a_built_in_code(tmp_path):
    errors = {"CONTEXT_MISSING": "Sign in first.", "CANCELLED": "They said no."}
    box = make_box(make_tool(risk="high", errors=errors), store=tmp_path / "s.db")
    assert box.call("tool", {}, CALLER.replace(user_id=None)).message == "Sign in first."
    assert box.reject(box.call("tool", {}, CALLER).call_id, CALLER).message == "They said no."


def test_a_rules_refusal_names_the_rule_on_its_event(ledger):
    box, ledger.is_open = ledger.box(), False
    box.call("pay", {"cents": 1}, PAYER)
    assert [event.rule for event in box.audit_log().search()] == ["is_open"]
