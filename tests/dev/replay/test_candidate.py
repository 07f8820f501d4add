"""`Toolbox(candidate=...)`: live calls are checked against other contracts too, to no effect."""

import asyncio
import json

import pytest
from toolcheck import Conversation, Refusal, Tool, Toolbox, load_contracts, read_contract

from support.replay import differences, run, schemas_in
from support.replies import response_of
from support.shared import read_lines
from support.tools import CALLER, Recorder, closed

LARGE = {"properties": {"cents": {"minimum": 100}}, "required": ["cents"]}
SENT = {"payee": "eve", "cents": 500}


def pay(payee=(), cents=(), **keys):
    payee, cents = (
        {"type": "string", "x-sensitive": False, **dict(payee)},
        {"type": "integer", **dict(cents)},
    )
    return {"name": "pay", "risk": "write", "parameters": closed(payee=payee, cents=cents), **keys}


SOURCED = {"x-from": ["user"]}


@pytest.fixture
def trial(tmp_path):
    """A Toolbox with a candidate, and what its handler got. It logs to `log`."""
    boxes = []

    def trial(current, candidate, **functions):
        handler, contracts = Recorder({"paid": True}), schemas_in(tmp_path / "next", candidate)
        tool = Tool(read_contract(current), run=handler, **functions)
        places = {"store": tmp_path / "db", "audit": tmp_path / "log"}
        boxes.append(Toolbox([tool], **places, candidate=load_contracts(contracts)))
        return boxes[-1], handler.runs

    yield trial
    for box in boxes:
        box.close()


def noted(box):
    return [line["candidate"] for line in read_lines(box.audit_path) if "candidate" in line]


@pytest.mark.parametrize(
    ("candidate", "result", "violations"),
    [
        (pay(cents={"maximum": 100}), "INVALID_ARGUMENT", [("cents", "maximum")]),
        (pay(payee={"x-under": ["/srv"]}), "INVALID_ARGUMENT", [("payee", "x-under")]),
        (pay(confirm_if=LARGE), "NEED_CONFIRM", [("", "confirm_if")]),
        (pay(review_if=LARGE), "NEED_REVIEW", [("", "review_if")]),
        (pay(risk="high"), "NEED_CONFIRM", [("", "risk")]),
        (pay(SOURCED), "NEED_CONFIRM", [("payee", "x-from")]),
        (pay(SOURCED, unsourced="refuse"), "UNSOURCED_VALUE", [("payee", "x-from")]),
        (pay(permissions=["pay"]), "PERMISSION_DENIED", []),
        (pay(name="send_money"), "UNKNOWN_TOOL", []),
    ],
)
def test_a_stricter_candidate_is_noted_once_and_stops_nothing(trial, candidate, result, violations):
    box, runs = trial(pay(), candidate)
    answer = box.call("pay", SENT, CALLER)
    assert (answer.code, runs, box.pending(CALLER)) == ("OK", [SENT], [])
    assert "candidate" not in answer.to_json()
    listed = [{"path": path, "rule": rule} for path, rule in violations]
    assert noted(box) == [{"result": result, "current": "OK", "violations": listed}]


@pytest.mark.parametrize(
    ("current", "code"),
    [(pay(cents={"maximum": 100}), "INVALID_ARGUMENT"), (pay(risk="high"), "NEED_CONFIRM")],
)
def test_a_looser_candidate_lets_nothing_through(trial, current, code):
    box, runs = trial(current, pay())
    assert (box.call("pay", SENT, CALLER).code, runs) == (code, [])
    assert noted(box) == [{"result": "OK", "current": code, "violations": []}]


def test_a_candidates_default_never_reaches_the_handler(trial):
    box, runs = trial(pay(), pay(cents={"default": 7}))
    sent = {"payee": "eve"}
    box.call("pay", sent, CALLER)
    assert (runs, sent, noted(box)) == ([{"payee": "eve"}], {"payee": "eve"}, [])


def test_rules_and_budgets_make_no_difference_and_run_once(trial):
    heard = []

    def refuse_large(args, ctx):
        heard.append(args["cents"])
        if args["cents"] > 100:
            raise Refusal("NO_FUNDS", "Too much.")

    same = pay(rules=["funds"], budgets=[{"name": "daily", "max": 1, "within": "24h"}])
    box, _ = trial(same, same, rules={"funds": refuse_large})
    codes = [box.call("pay", {"cents": cents}, CALLER).code for cents in (500, 1, 2)]
    assert (codes, heard, noted(box)) == (["NO_FUNDS", "OK", "BUDGET_EXCEEDED"], [500, 1, 2], [])


def test_the_conversation_counts_on_every_way_in(trial):
    box, runs = trial(pay(), pay(SOURCED))
    talk, events = Conversation(), []
    talk.add_user("Pay kim.")
    with box.replace(on_event=events.append) as heard:
        for payee in ("kim", "eve"):
            sent = {"payee": payee}
            heard.call("pay", sent, CALLER, conversation=talk)
            asyncio.run(heard.acall("pay", sent, CALLER, conversation=talk))
            reply = response_of("anthropic", ("pay", sent))
            heard.respond("anthropic", reply, CALLER, conversation=talk)
    assert len(runs) == 6
    assert [event.args["payee"] for event in events if event.candidate] == ["eve"] * 3


def test_statistics_and_replay_agree_with_the_candidate(trial, tmp_path):
    box, _ = trial(pay(), pay(cents={"maximum": 100}))
    for cents in (5, 500, 600):
        box.call("pay", {"cents": cents}, CALLER)
    assert run("audit", "--file", box.audit_path, "--stats").stdout.splitlines()[-2:] == [
        "TOOL  CODE  CANDIDATE         PATH   RULE     CALLS",
        "pay   OK    INVALID_ARGUMENT  cents  maximum      2",
    ]
    counted = run("audit", "--file", box.audit_path, "--stats", "--format", "json").stdout
    assert json.loads(counted)["candidates"] == [
        {"candidate": "INVALID_ARGUMENT", "path": "cents", "rule": "maximum", "calls": 2}
    ]
    replayed = ("changed", "OK", "INVALID_ARGUMENT", [("cents", "maximum")])
    assert differences(box.audit_path, tmp_path / "next") == [replayed] * 2
