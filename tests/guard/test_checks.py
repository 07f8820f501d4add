"""A contract's checks, facts, fill and summary, in live calls."""

import asyncio
import contextlib
import dataclasses
import threading
from datetime import UTC, datetime

import pytest
from toolcheck import ContractError, Refusal, Tool, read_contract

from support.rules import GET_ORDER, ORDER, REFUND, check
from support.tools import CALLER, Recorder, make_box

ANN = CALLER.replace(user_id="ann")
FINANCE = CALLER.replace(user_id="fin", permissions={"approve:refund_order"})
CALL = {"order_id": "A1", "amount": 40.1}


class Shop:
    def __init__(self, tmp_path):
        self.folder, self.refund, self.asked = tmp_path, Recorder(), []
        self.orders = {"A1": {**ORDER, "paid_at": datetime.now(UTC).isoformat()}}
        self.orders["B2"] = {**self.orders["A1"], "customer_id": "bob"}

    def get_order(self, args, ctx):
        self.asked.append((args["order_id"], ctx.user_id, ctx.deps, ctx.trace_id))
        if args["order_id"] not in self.orders:
            raise Refusal("MISSING", "The warehouse has never heard of it.")
        return self.orders[args["order_id"]]

    def box(self, refund=(), read=(), get_order=None, **options):
        tools = [
            Tool(read_contract(GET_ORDER | dict(read)), run=get_order or self.get_order),
            Tool(read_contract(REFUND | dict(refund)), run=self.refund),
        ]
        return make_box(*tools, store=self.folder / "s.db", audit=self.folder / "log", **options)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(params=["call", "acall"])
def refund(request):
    if request.param == "call":
        return lambda box, arguments=CALL: box.call("refund_order", arguments, ANN)
    return lambda box, arguments=CALL: asyncio.run(box.acall("refund_order", arguments, ANN))


def test_the_exact_remainder_runs_with_the_filled_argument_after_one_look_up(shop, refund):
    entered = []

    @contextlib.contextmanager
    def scope(caller):
        entered.append(caller.user_id)
        yield "session"

    box = shop.box(scope=scope)
    result = refund(box)
    assert (result.code, shop.refund.runs) == ("OK", [{**CALL, "customer_id": "ann"}])
    assert (shop.asked, entered) == ([("A1", "ann", "session", result.trace_id)], ["ann"])
    events = [(e.event, e.tool) for e in box.audit_log().search(trace_id=result.trace_id)]
    assert events == [("fact", "get_order"), ("start", "refund_order"), ("call", "refund_order")]


def test_a_cent_more_is_refused_by_the_checks_name(shop, refund):
    box = shop.box()
    result = refund(box, {**CALL, "amount": 40.11})
    assert (result.code, result.message) == ("CHECK_FAILED", "At most 40.1 is left.")
    last = list(box.audit_log().search())[-1]
    assert (result.violations[0].rule, last.checks, shop.refund.runs) == ("left", ("left",), [])


def test_a_missing_order_anothers_and_a_forbidden_look_up_look_alike(shop):
    said = {"checks": [{**REFUND["checks"][0], "message": "No such order."}]}
    boxes = {
        "ZZ": shop.box(said),
        "B2": shop.box(said),
        "A1": shop.box(said, {"permissions": ["x"]}),
    }
    caller = ANN.replace(trace_id="t")
    results = [
        box.call("refund_order", {**CALL, "order_id": id}, caller) for id, box in boxes.items()
    ]
    assert (results[0].code, results[0] == results[1] == results[2]) == ("ORDER_NOT_FOUND", True)


def busy(args, ctx):
    raise Refusal("BUSY", "Later.", retryable=True)


@pytest.mark.parametrize(
    ("get_order", "read", "code"),
    [
        (lambda *_: 1 / 0, {}, "INTERNAL_ERROR"),
        (lambda *_: {"customer_id": 7}, {}, "INTERNAL_ERROR"),
        (lambda *_: {"customer_id": 7}, {"on_bad_result": "log"}, "INTERNAL_ERROR"),
        (busy, {}, "UNAVAILABLE"),
        (lambda *_: threading.Event().wait(0.3) or ORDER, {"timeout_seconds": 0.01}, "TIMEOUT"),
    ],
)
def test_a_fact_that_fails_runs_nothing_and_no_or_absorbs_it(shop, refund, get_order, read, code):
    with shop.box(
        {"checks": [check("facts.order.customer_id == 'ann' || true")]}, read, get_order
    ) as box:
        assert refund(box).code == code
    assert shop.refund.runs == []


def test_a_facts_time_limit_ends_with_the_fact(shop, refund):
    shop.refund = lambda *_: threading.Event().wait(0.5)
    assert refund(shop.box(read={"timeout_seconds": 0.3})).code == "OK"


def test_a_fact_that_changes_while_a_call_waits_changes_the_decision(shop):
    box, order = shop.box({"risk": "high"}), shop.orders["A1"]
    card = box.call("refund_order", CALL, ANN).pending
    assert (card.preview.summary, len(shop.asked)) == ("Refund 40.1 of order A1 to Ann", 1)
    assert card.masked_preview.summary == "Refund 40.1 of order A1 to ***"
    order["refunded"] = 10.21
    assert box.confirm(card.id, ANN).code == "CHECK_FAILED"
    order.update(refunded=10.2, paid_at="2020-01-01T00:00:00Z")
    again = box.confirm(card.id, ANN).pending
    assert (again.id != card.id, "The order is over 30 days old." in again.reasons) == (True, True)
    assert [box.confirm(again.id, who).code for who in (ANN, FINANCE)] == ["NEED_REVIEW", "OK"]
    assert "Ann" not in box.audit_path.read_text()


def test_logs_show_of_a_quoted_fact_only_what_its_returns_vouches_for(shop):
    box = shop.box(
        {"checks": [check("false", message="{facts.order.name} paid {facts.order.paid}.")]}
    )
    assert box.call("refund_order", CALL, ANN).message == "Ann paid 50.3."
    assert list(box.audit_log().search())[-1].message == "*** paid 50.3."


@pytest.mark.parametrize("closed", [False, True])
def test_a_filled_parameter_cannot_be_sent_or_amended(shop, closed):
    parameters = {**REFUND["parameters"], "additionalProperties": not closed}
    box = shop.box({"risk": "high", "parameters": parameters}, repair=True)
    for sent in ({**CALL, "customer_id": "ann"}, {"wrapper": {**CALL, "customer_id": "bob"}}):
        assert box.call("refund_order", sent, ANN).code == "INVALID_ARGUMENT"
    assert "customer_id" not in box.call("refund_order", {"stray": 1}, ANN).to_json()
    card = box.call("refund_order", CALL, ANN).pending
    assert box.amend(card.id, ANN, {**CALL, "customer_id": "bob"}).violations[0].rule == "fill"
    amended = box.amend(card.id, ANN, {**card.arguments, "amount": 1})
    box.confirm(amended.call_id, ANN)
    assert shop.refund.runs == [{**CALL, "amount": 1, "customer_id": "ann"}]


def test_a_fact_needs_no_source_and_takes_no_budget(shop):
    marked = {"type": "object", "properties": {"order_id": {"type": "string", "x-from": ["user"]}}}
    box = shop.box(
        read={"parameters": marked, "budgets": [{"name": "n", "max": 1, "within": "1h"}]}
    )
    assert [box.call("refund_order", CALL, ANN).code for _ in range(2)] == ["OK", "OK"]


def test_a_dry_run_looks_facts_up_and_writes_nothing(shop):
    box = shop.box()
    assert box.check("refund_order", {**CALL, "order_id": "B2"}, ANN).code == "ORDER_NOT_FOUND"
    assert list(shop.folder.iterdir()) == []


def test_a_check_on_a_callers_value_must_hold_for_todays_value_too(shop):
    box = shop.box({"risk": "high", "checks": [check("caller.values.role == 'agent'")]})
    assert box.call("refund_order", CALL, ANN).code == "CONTEXT_MISSING"
    call = box.call("refund_order", CALL, ANN.replace(role="agent")).call_id
    assert box.confirm(call, ANN.replace(role="guest")).code == "CHECK_FAILED"


def test_a_candidate_contracts_checks_are_applied_live(shop):
    stricter = read_contract(REFUND | {"checks": [check("facts.order.refunded == 0", "first")]})
    box = shop.box(candidate=[stricter, read_contract(GET_ORDER)])
    assert (box.call("refund_order", CALL, ANN).code, len(shop.asked)) == ("OK", 1)
    found = list(box.audit_log().search())[-1].candidate
    assert (found["result"], found["violations"][0]["rule"]) == ("CHECK_FAILED", "first")


def test_a_narrowed_toolbox_still_looks_facts_up_with_a_tool_that_it_does_not_offer(shop):
    whole = shop.box()
    box = whole.replace([whole.tools["refund_order"]]).replace(language="en")
    assert box.call("refund_order", CALL, ANN).code == "OK"
    assert box.call("refund_order", CALL | {"order_id": "C3"}, ANN).code == "ORDER_NOT_FOUND"
    assert box.call("get_order", {"order_id": "A1"}, ANN).code == "UNKNOWN_TOOL"
    assert list(box.tools) == ["refund_order"]


def test_a_toolbox_without_a_facts_tool_does_not_start(shop):
    box = shop.box()
    with pytest.raises(ContractError, match="get_order"):
        make_box(box.tools["refund_order"])
    write = dataclasses.replace(box.tools["get_order"].contract, risk="write")
    with pytest.raises(ContractError, match="a fact comes from a read"):
        box.replace([box.tools["refund_order"], Tool(write, run=Recorder())])


def test_a_caller_who_is_demoted_while_a_call_waits_does_not_skip_the_review(shop):
    managers = check("caller.values.role == 'manager'", otherwise="review")
    box, intern = shop.box({"risk": "high", "checks": [managers]}), ANN.replace(role="intern")
    again = box.confirm(box.call("refund_order", CALL, ANN.replace(role="manager")).call_id, intern)
    assert [again.code, box.confirm(again.call_id, intern).code] == ["NEED_CONFIRM", "NEED_REVIEW"]


@pytest.mark.parametrize("summary", ["Refund {args.amount}", None])
def test_the_model_never_reads_a_filled_value(shop, summary):
    keys = {key: value for key, value in REFUND.items() if key != "summary"}
    keys |= {"risk": "high", "fill": {"customer_id": "'LEDGER-9'"}} | (
        {"summary": summary} if summary else {}
    )
    tools = [
        Tool(read_contract(GET_ORDER), run=shop.get_order),
        Tool(read_contract(keys), run=shop.refund),
    ]
    box = make_box(*tools, store=shop.folder / "s.db")
    asked = box.call("refund_order", CALL, ANN)
    done = box.confirm(box.amend(asked.call_id, ANN, {**CALL, "amount": 1}).call_id, ANN)
    assert (done.code, "LEDGER-9" in asked.pending.preview.targets) == ("OK", True)
    assert "LEDGER-9" not in asked.to_json() + done.to_json()


def test_what_a_call_masks_is_masked_on_its_facts_event_too(shop):
    shop.orders["Zebedee77"] = shop.orders["A1"]
    marked = {
        **REFUND["parameters"]["properties"],
        "order_id": {"type": "string", "x-sensitive": True},
    }
    box = shop.box({"parameters": {**REFUND["parameters"], "properties": marked}})
    assert box.call("refund_order", {**CALL, "order_id": "Zebedee77"}, ANN).code == "OK"
    assert ('"fact"' in box.audit_path.read_text(), "Zebedee" in box.audit_path.read_text()) == (
        True,
        False,
    )


def test_the_check_of_a_facts_own_tool_is_logged_as_if_it_had_been_called(shop):
    box = shop.box(
        read={"checks": [check("false", "shut", message="{caller.values.name} is blocked")]}
    )
    box.call("refund_order", CALL, ANN.replace(name="Zebedee"))
    fact = next(box.audit_log().search())
    assert (fact.event, fact.checks, fact.message) == ("fact", ("shut",), "*** is blocked")


def test_a_reason_does_not_bring_a_sensitive_fact_into_the_log(shop):
    shop.orders["A1"]["name"] = "Zebedee Quux"
    marked = {**GET_ORDER["returns"]["properties"], "name": {"type": "string", "x-sensitive": True}}
    box = shop.box({"risk": "high"}, {"returns": {**GET_ORDER["returns"], "properties": marked}})
    box.reject(box.call("refund_order", CALL, ANN).call_id, ANN, "Not to Zebedee Quux")
    assert list(box.audit_log().search())[-1].reason == "Not to ***"


def test_a_fact_that_only_a_candidate_needs_cannot_time_the_live_call_out(shop):
    live = {"checks": [check("true")], "timeout_seconds": 0.05}
    slow = {"get_order": lambda *_: threading.Event().wait(0.3), "read": {"timeout_seconds": 0.01}}
    box = shop.box(live, **slow, candidate=[read_contract(REFUND), read_contract(GET_ORDER)])
    assert box.call("refund_order", CALL, ANN).code == "OK"
    assert list(box.audit_log().search())[-1].candidate["result"] == "UNDECIDED"


def test_facts_that_were_looked_up_before_a_time_limit_ran_out_are_logged(shop):
    def get_order(args, ctx):
        return shop.orders.get(args["order_id"]) or threading.Event().wait(0.5)

    facts = {**REFUND["facts"], "late": {"tool": "get_order", "arguments": {"order_id": "'ZZ'"}}}
    keys = {"facts": facts, "checks": [check("facts.order.name == facts.late.name")]}
    box = shop.box(keys, {"timeout_seconds": 0.2}, get_order)
    box.call("refund_order", CALL, ANN)
    assert [(e.event, e.result) for e in box.audit_log().search()] == [
        ("fact", "OK"),
        ("call", "TIMEOUT"),
    ]
