"""Checks, facts and fills in the commands that read calls back: replay, audit and validate."""

import json
from datetime import UTC, datetime

import pytest
from toolcheck import Context, Refusal, Tool, read_contract

from support.projects import json_lines, write_json
from support.replay import differences, exchange, run, schemas_in, without_digests, write_lines
from support.rules import GET_ORDER, ORDER, REFUND, check
from support.tools import Recorder, closed, make_box

ANN = Context(user_id="ann", tenant_id="shop")
CALL, LOOK = {"order_id": "A1", "amount": 45}, {"order_id": "A1"}
LEFT = REFUND | {"checks": [REFUND["checks"][1]]}
NOTE = {"name": "note", "risk": "write", "parameters": {"type": "object"}}
SPENT = ORDER | {"refunded": 50}
RICH = ORDER | {"refunded": 0}
TOO_MUCH = ("changed", "OK", "CHECK_FAILED", [("", "left")])
NO_FACT = ("undecided", "OK", None, [("facts.order", "left")])


def looked_up(answer, arguments=LOOK):
    return exchange("get_order", arguments, answer)


def ours(code, data=None):
    return {"success": code == "OK", "code": code, "message": "", "data": data, "trace_id": "t"}


@pytest.fixture
def talk(tmp_path):
    def talk(before, contract=LEFT, answer="Done", **record):
        messages = [*before, *exchange("refund_order", CALL, answer)]
        file = write_lines(tmp_path / "talk.jsonl", [{"messages": messages, **record}])
        return differences(file, schemas_in(tmp_path / "schemas", GET_ORDER, NOTE, contract))

    return talk


@pytest.mark.parametrize(
    ("before", "found"),
    [
        ([], NO_FACT),
        (looked_up(SPENT), TOO_MUCH),
        (looked_up(RICH), None),
        (looked_up(ours("OK", SPENT)), TOO_MUCH),
        (looked_up(SPENT) + looked_up(RICH), None),
        (looked_up(RICH) + looked_up(SPENT) + looked_up(RICH, {"order_id": "B2"}), TOO_MUCH),
        (looked_up(SPENT, {"order_id": "B2"}), NO_FACT),
        (looked_up(SPENT) + exchange("note", {}, "Done"), NO_FACT),
        (exchange("note", {}, "Done") + looked_up(SPENT), TOO_MUCH),
        (looked_up(RICH) + looked_up("Error: try later"), NO_FACT),
        (looked_up(ours("TIMEOUT")), NO_FACT),
        (looked_up(ours("MISSING")), TOO_MUCH),
    ],
)
def test_a_fact_is_the_latest_same_look_up_unless_a_write_came_between(talk, before, found):
    assert talk(before) == ([found] if found else [])


def test_a_look_up_in_the_same_reply_as_a_write_may_have_run_before_it(talk):
    (reply, done), (read, answer) = exchange("note", {}, "Done"), looked_up(SPENT)
    reply["tool_calls"].append(read["tool_calls"][0] | {"id": "2"})
    assert talk([reply, done, answer | {"tool_call_id": "2"}]) == [NO_FACT]


def test_the_time_and_the_caller_come_from_the_record_or_leave_a_check_undecided(talk):
    def found(**record):
        [(status, _, now, causes)] = talk(looked_up(RICH), REFUND, **record) or [(None,) * 4]
        return status, now, causes

    lacking = [("caller.user_id", "own_order"), ("now", "recent")]
    assert found() == ("undecided", None, lacking)
    assert found(user_id="ann", time="2026-01-02T00:00:00Z") == (None, None, None)
    assert found(user_id="bob") == ("changed", "ORDER_NOT_FOUND", [("", "own_order")])
    assert found(time="2026-03-01T00:00:00Z") == ("changed", "NEED_REVIEW", [("", "recent")])


def test_an_undecided_check_hides_no_other_change(talk):
    waits = LEFT | {"confirm_if": {"required": ["amount"]}}
    assert talk([], waits) == [("changed", "OK", "NEED_CONFIRM", [("", "confirm_if")])]


def test_a_refusal_that_a_check_would_give_again_is_no_change(talk):
    before = looked_up(ORDER)
    assert talk(before, REFUND, ours("ORDER_NOT_FOUND"), user_id="bob") == []
    assert talk(looked_up(RICH), LEFT, ours("CHECK_FAILED")) == [
        ("changed", "CHECK_FAILED", "OK", [])
    ]


@pytest.fixture
def log(tmp_path):
    """A refund that ran, one that was too large, and one of an order that does not exist."""

    def get_order(args, ctx):
        if args["order_id"] != "A1":
            raise Refusal("MISSING")
        return ORDER | {"paid_at": datetime.now(UTC).isoformat()}

    tools = (
        Tool(read_contract(GET_ORDER), run=get_order),
        Tool(read_contract(REFUND), run=Recorder()),
    )
    with make_box(*tools, store=tmp_path / "db", audit=tmp_path / "audit.jsonl") as box:
        for changes in ({"amount": 30, "note": "Call me"}, {}, {"order_id": "B2"}):
            box.call("refund_order", CALL | changes, ANN)
    return tmp_path / "audit.jsonl"


def with_note(schema):
    """Logs withhold the note, so anything that its schema asks of it is undecided."""
    parameters = REFUND["parameters"]
    return parameters | {"properties": parameters["properties"] | {"note": schema}}


@pytest.fixture
def under(log, tmp_path):
    def under(*checks, **keys):
        contract = REFUND | {"checks": list(checks), "parameters": with_note({}), **keys}
        return differences(without_digests(log), schemas_in(tmp_path / "next", GET_ORDER, contract))

    return under


def test_a_log_is_unchanged_under_its_own_contracts_and_holds_no_facts(log, under, tmp_path):
    done = run("replay", log, "--schemas", schemas_in(tmp_path / "same", GET_ORDER, REFUND))
    assert "3 call(s): 0 changed, 3 unchanged" in done.stderr
    assert [status for status, *_ in under(*REFUND["checks"])] == ["undecided"] * 3


def test_a_call_that_a_dropped_check_refused_would_now_run(under):
    assert under() == [
        ("changed", "CHECK_FAILED", "OK", [("", "left")]),
        ("changed", "ORDER_NOT_FOUND", "OK", [("", "own_order")]),
    ]


@pytest.mark.parametrize(
    ("require", "status"),
    [
        ("args.customer_id == 'ann' && caller.tenant_id == 'shop'", None),
        ("args.customer_id == 'bob'", "changed"),
        ("args.amount < 30", "changed"),
        ("now > timestamp('2020-01-01T00:00:00Z')", None),
        ("now < timestamp('2020-01-01T00:00:00Z')", "changed"),
        ("'admin' in caller.permissions", "undecided"),
        ("caller.values.region == 'eu'", "undecided"),
        ("!has(args.note) || args.note == 'Call me'", "undecided"),
        ("!has(args.note) || args['note'] != 'Call me'", "undecided"),
    ],
)
def test_a_line_gives_its_caller_and_time_but_nothing_that_was_withheld(under, require, status):
    of_the_call_that_ran = [found[0] for found in under(check(require)) if found[1] == "OK"]
    assert of_the_call_that_ran == ([status] if status else [])


def test_a_mask_that_the_schema_would_refuse_hides_no_check_on_another_argument(under):
    parameters = with_note({"pattern": "^Call"})
    checks = check("!has(args.note) || args.note != ''", "noted"), check("args.amount > 30")
    assert under(*checks, parameters=parameters)[0][:2] == ("changed", "OK")


def test_facts_can_be_listed_and_are_not_counted_as_calls(log):
    listed = run("audit", "--file", log, "--event", "fact", "--format", "json").stdout
    assert [line["result"] for line in json_lines(listed)] == ["OK", "OK", "MISSING"]
    rows = json_lines(run("audit", "--file", log, "--stats", "--format", "json").stdout)
    found = {r["code"]: (r["tool"], r["calls"], [v["rule"] for v in r["violations"]]) for r in rows}
    assert found == {
        "OK": ("refund_order", 1, []),
        "CHECK_FAILED": ("refund_order", 1, ["left"]),
        "ORDER_NOT_FOUND": ("refund_order", 1, ["own_order"]),
    }


def test_schemas_alone_apply_the_checks_that_need_no_fact_or_caller(tmp_path):
    small = check("args.amount < 100", "small", message="Not so much, {facts.order.name}.")
    mine = check("args.customer_id != 'eve'", "mine")
    web = {"fill": {"via": "'web'"}, "checks": [check("args.via == 'web' && args.n > 0")]}
    web |= {"name": "web", "parameters": closed(["via"], via={"type": "string"}, n={})}
    refund = REFUND | {"checks": [*REFUND["checks"], mine, small]}
    schemas = schemas_in(tmp_path / "schemas", GET_ORDER, refund, web)
    calls = [CALL, CALL | {"amount": 100}, CALL | {"customer_id": "x"}, {"n": 1}, {"n": 0}]
    files = [write_json(tmp_path / f"{n}.json", call) for n, call in enumerate(calls)]
    done = run("validate", *files, "--schemas", schemas, "--format", "json")
    codes = [json.loads(line)["code"] for line in done.stdout.splitlines()]
    assert codes == ["OK", "CHECK_FAILED", "INVALID_ARGUMENT", "OK", "CHECK_FAILED"]
    assert done.stderr.count("want of facts or a caller: own_order, left, recent, mine.") == 1
