"""Budgets: what many valid calls may add up to."""

import multiprocessing
from datetime import timedelta

import pytest
from toolcheck import ContractError, Refusal

from support.ledger import OPERATOR, PAYER, REVIEWER, Ledger
from support.tools import CALLER, closed, make_box, make_tool


def budgeted(ledger, **terms):
    budget = {"name": "paid", "sum": "/cents", "max": 100, "within": "1h", **terms}
    budget = {key: value for key, value in budget.items() if value is not None}
    parameters = closed(["cents"], cents={"type": "number"}, account={"type": "string"})
    return ledger.box(
        {"risk": "write", "review_if": False, "budgets": [budget], "parameters": parameters}
    )


def pay(box, *amounts, who=PAYER, **more):
    return [box.call("pay", {"cents": cents, **more}, who).code for cents in amounts]


def test_calls_pass_until_the_sum_is_reached_and_again_as_the_window_slides(ledger, pass_time):
    box = budgeted(ledger)
    assert pay(box, 60) == ["OK"]
    pass_time(1800)
    assert pay(box, 41, 40, 1) == ["BUDGET_EXCEEDED", "OK", "BUDGET_EXCEEDED"]
    refused = box.call("pay", {"cents": 50}, PAYER)
    assert (refused.retryable, "there is room for this call again at" in refused.errors[0]) == (
        True,
        True,
    )
    pass_time(1801)
    assert pay(box, 61, 60) == ["BUDGET_EXCEEDED", "OK"]


def test_a_call_that_can_never_fit_is_not_told_to_wait(ledger):
    refused = budgeted(ledger).call("pay", {"cents": 101}, PAYER)
    assert (refused.retryable, refused.errors) == (
        False,
        ("paid: this call alone is over the limit of 100",),
    )


def test_sums_are_exact_and_a_negative_amount_adds_no_room(ledger):
    box = budgeted(ledger, max=0.3)
    assert pay(box, 0.1, 0.1, -5, 0.1, 0.000001) == ["OK"] * 4 + ["BUDGET_EXCEEDED"]


def test_an_amount_that_cannot_be_added_up_is_refused(tmp_path):
    budgets = [{"name": "paid", "sum": "/amount", "max": 100, "within": "1h"}]
    parameters = closed(amount={"type": "string", "format": "decimal"})
    box = make_box(make_tool(parameters, budgets=budgets), store=tmp_path / "s.db")
    codes = [box.call("tool", {"amount": text}, CALLER).code for text in ("1_000", "99.5", "0.6")]
    assert codes == ["INVALID_ARGUMENT", "OK", "BUDGET_EXCEEDED"]


def test_each_tenant_user_and_argument_has_its_own_account(ledger):
    box = budgeted(ledger, sum=None, max=1, per=["user_id", "/account"])
    others = [PAYER, PAYER.replace(user_id="u9"), PAYER.replace(tenant_id="t9")]
    assert [pay(box, 1, 2, who=who, account="a") for who in others] == [
        ["OK", "BUDGET_EXCEEDED"]
    ] * 3
    assert pay(box, 1, account="b") == ["OK"]
    assert pay(box, 1, who=PAYER.replace(user_id=None)) == ["CONTEXT_MISSING"]


def test_check_and_replays_take_nothing(ledger):
    box = budgeted(ledger)
    assert [box.check("pay", {"cents": 100}, PAYER).code for _ in range(2)] == ["OK", "OK"]
    assert [box.call("pay", {"cents": 50}, PAYER, "k").code for _ in range(3)] == ["OK"] * 3
    assert [box.check("pay", {"cents": n}, PAYER).code for n in (50, 51)] == [
        "OK",
        "BUDGET_EXCEEDED",
    ]


def test_a_refusal_gives_its_share_back_and_an_unknown_outcome_only_once_settled(ledger):
    box = budgeted(ledger)

    def refuse():
        raise Refusal("DECLINED", "No.")

    ledger.before_paying = refuse
    assert pay(box, 100) == ["DECLINED"]
    ledger.before_paying = lambda: 1 / 0
    unknown = box.call("pay", {"cents": 100}, PAYER).call_id
    ledger.before_paying = lambda: None
    assert pay(box, 1) == ["BUDGET_EXCEEDED"]
    box.settle(unknown, OPERATOR, done=False)
    assert pay(box, 100, 1) == ["OK", "BUDGET_EXCEEDED"]


@pytest.mark.parametrize("over", ["confirm", "review"])
def test_a_person_sees_how_much_is_used_and_may_exceed_it(ledger, over):
    box = budgeted(ledger, over=over)
    assert (pay(box, 70), box.check("pay", {"cents": 40}, PAYER).needs) == (["OK"], over)
    pending = box.call("pay", {"cents": 40}, PAYER).pending
    assert pending.reasons == (
        (
            "The budget paid allows 100 within 1h. 70 is used; this call adds 40."
            " It adds up cents for everyone together."
        ),
    )
    result = box.confirm(pending.id, PAYER)
    result = box.confirm(pending.id, REVIEWER) if over == "review" else result
    assert (result.code, pay(box, 1)) == ("OK", ["NEED_CONFIRM"])


def test_a_waiting_call_holds_no_room_and_is_judged_when_it_is_confirmed(ledger):
    budget = {"name": "paid", "sum": "/cents", "max": 100, "within": "1h"}
    box = ledger.box({"budgets": [budget]})
    first, second = (box.call("pay", {"cents": n}, PAYER).call_id for n in (60, 70))
    assert [box.confirm(call, PAYER).code for call in (second, first)] == ["OK", "BUDGET_EXCEEDED"]


def test_reads_and_callers_without_a_user_are_counted_and_tools_share_by_name(store):
    budgets = [{"name": "lookups", "max": 3, "within": "1m"}]
    tools = [make_tool(name=name, risk=name, budgets=budgets) for name in ("read", "write")]
    with make_box(*tools, store=store) as box:
        nobody = CALLER.replace(user_id=None)
        calls = [("read", CALLER), ("write", nobody), ("read", nobody), ("read", CALLER)]
        assert [box.call(name, {}, who).code for name, who in calls] == ["OK"] * 3 + [
            "BUDGET_EXCEEDED"
        ]
        box.purge(timedelta(0))
        assert box.call("write", {}, CALLER).code == "BUDGET_EXCEEDED"


def test_a_budget_without_a_store_or_stated_two_ways_does_not_start(tmp_path):
    tools = [
        make_tool(name=f"t{n}", budgets=[{"name": "b", "max": n, "within": "1m"}]) for n in (1, 2)
    ]
    with pytest.raises(ContractError, match="store=None"):
        make_box(tools[0])
    with pytest.raises(ContractError, match="must state it alike"):
        make_box(*tools, store=tmp_path / "s.db")


def spend(folder, store, number, together):
    box = budgeted(Ledger(folder, store), max=1000)
    together.wait(120)
    for index, cents in enumerate([7] * 25 + [1] * 7):
        code = box.call("pay", {"cents": cents}, PAYER, f"{number}/{index}").code
        assert code in ("OK", "BUDGET_EXCEEDED"), code


@pytest.mark.slow
def test_eight_processes_never_exceed_a_budget_and_leave_no_room(ledger):
    spawn = multiprocessing.get_context("spawn")
    together = spawn.Barrier(8)
    racers = [
        spawn.Process(target=spend, args=(ledger.folder, ledger.store, n, together))
        for n in range(8)
    ]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert ([racer.exitcode for racer in racers], sum(ledger.payments)) == ([0] * 8, 1000)


@pytest.mark.parametrize(
    ("over", "review_if"), [("confirm", False), ("confirm", True), ("review", True)]
)
def test_nobody_exceeds_a_budget_without_having_been_told_of_it(ledger, over, review_if):
    budget = {"name": "paid", "sum": "/cents", "max": 100, "within": "1h", "over": over}
    box = ledger.box({"budgets": [budget], "review_if": review_if})
    calls = [box.call("pay", {"cents": n}, PAYER).call_id for n in (60, 70, 80)]
    if review_if:
        assert {box.confirm(call, PAYER).code for call in calls} == {"NEED_REVIEW"}
    who, waits = (REVIEWER, "NEED_REVIEW") if review_if else (PAYER, "NEED_CONFIRM")
    done, second, third = (box.confirm(call, who) for call in calls)
    assert (done.code, second.code, third.code, second.took_effect) == ("OK", waits, waits, False)
    assert any("60 is used" in reason for reason in second.pending.reasons)
    assert (box.confirm(calls[1], who).code, ledger.payments) == (waits, [60])  # a double click
    # The second takes the budget further over than the third one's card said.
    done, fourth = (box.confirm(again.call_id, who) for again in (second, third))
    assert (done.code, fourth.code, "130 is used" in str(fourth.pending.reasons)) == (
        "OK",
        waits,
        True,
    )
    assert (box.confirm(fourth.call_id, who).code, ledger.payments) == ("OK", [60, 70, 80])


def test_a_repeated_call_takes_one_share_and_gives_it_back_if_it_was_not_done(ledger):
    budget = {"name": "paid", "sum": "/cents", "max": 100, "within": "1h"}
    box = ledger.box({"risk": "write", "idempotent": True, "budgets": [budget]})
    ledger.before_paying = lambda: 1 / 0
    assert pay(box, 60, 60, 60, 41) == ["OUTCOME_UNKNOWN"] * 3 + ["BUDGET_EXCEEDED"]
    [unknown] = box.unsettled(OPERATOR)
    box.settle(unknown.id, OPERATOR, done=False)
    ledger.before_paying = lambda: None
    assert pay(box, 100, 1) == ["OK", "BUDGET_EXCEEDED"]


def test_a_budget_of_marked_amounts_shows_its_figures_only_to_whoever_decides(tmp_path):
    budgets = [{"name": "paid", "sum": "/x", "max": 100, "within": "1h", "over": "confirm"}]
    parameters = closed(x={"type": "integer", "x-sensitive": True})
    box = make_box(make_tool(parameters, risk="write", budgets=budgets), store=tmp_path / "s.db")
    _, pending = (box.call("tool", {"x": x}, CALLER).pending for x in (73, 45))
    assert "73 is used; this call adds 45." in pending.reasons[0]
    assert "*** is used; this call adds ***." in pending.masked_reasons[0]
