"""`toolcheck audit --stats`."""

import contextlib

import pytest
from toolcheck import Context, Toolbox

from support.projects import json_lines
from support.replay import run
from support.shared import ROOT
from support.tools import CALLER, closed, make_tool

RELEASED_LOG = ROOT / "tests/release/f670f43/sqlite/audit.jsonl"
STRANGER = Context(user_id="u9", tenant_id="t1")
REVIEWER = Context(user_id="u2", tenant_id="t1", permissions={"approve:pay", "settle:send"})


def statistics(log, *options):
    done = run("audit", "--file", log, "--stats", "--format", "json", *options)
    assert done.exit_code == 0
    return {(row["tool"], row["code"]): row["calls"] for row in json_lines(done.stdout)}


def fail(args, ctx):
    raise OSError("the line went dead")


@pytest.fixture
def box(tmp_path):
    lines = {"type": "array", "items": {"maximum": 5}}
    tools = [
        make_tool(name="pay", risk="high", review_if={"required": ["large"]}),
        make_tool(closed(["lines"], lines=lines), name="add", risk="write"),
        make_tool(name="send", risk="write", run=fail),
    ]
    with contextlib.closing(Toolbox(tools, store=tmp_path / "db", audit=tmp_path / "log")) as box:
        yield box


@pytest.mark.parametrize("trace_id", [None, "one for all"])
def test_each_call_counts_once_under_its_last_code(box, trace_id):
    caller = CALLER.replace(trace_id=trace_id)
    ids = [box.call("pay", {"n": n}, caller).pending.id for n in range(3)]
    ids += [box.call("pay", {"large": n}, caller).pending.id for n in range(2)]
    box.reject(ids[0], STRANGER)
    for pending_id in (ids[0], ids[0], ids[3], ids[4]):
        box.confirm(pending_id, caller)
    box.reject(ids[1], caller)
    box.confirm(ids[1], caller)
    box.confirm(ids[3], REVIEWER)
    for key in (None, "k", "k"):
        box.call("add", {"lines": [1]}, caller, key)
    for number in range(2):
        box.call("send", {"n": number}, caller)
    box.settle(box.unsettled(REVIEWER)[0].id, REVIEWER, done=True)
    assert statistics(box.audit_path) == {
        ("pay", "OK"): 2,
        ("pay", "CANCELLED"): 1,
        ("pay", "NEED_CONFIRM"): 1,
        ("pay", "NEED_REVIEW"): 1,
        ("add", "OK"): 2,  # the third was a retry, and nothing ran
        ("send", "OK"): 1,
        ("send", "OUTCOME_UNKNOWN"): 1,
    }
    assert statistics(box.audit_path, "--code", "OK", "--tool", "pay") == {("pay", "OK"): 2}


def test_the_arguments_and_rules_at_fault(box):
    for arguments in ({"lines": [6, 7]}, {"lines": [1, 6]}, {}, {"lines": []}):
        box.call("add", arguments, CALLER)
    assert run("audit", "--file", box.audit_path, "--stats").stdout.splitlines() == [
        "TOOL  CODE              CALLS",
        "add   INVALID_ARGUMENT      3",
        "add   OK                    1",
        "",
        "TOOL  CODE              PATH      RULE      CALLS",
        "add   INVALID_ARGUMENT  lines[*]  maximum       2",
        "add   INVALID_ARGUMENT  lines     required      1",
    ]


def test_a_log_of_the_release():
    counted = statistics(RELEASED_LOG)
    assert sum(counted.values()) == 25
    # One call was asked again twice, and one was killed while it ran.
    assert (counted["pay", "NEED_CONFIRM"], counted["post_note", "STARTED"]) == (4, 1)
    done = run("audit", "--file", RELEASED_LOG, "--stats", "--code", "INVALID_ARGUMENT")
    assert done.stdout.splitlines()[-1].split() == [
        "get_balance",
        "INVALID_ARGUMENT",
        "ledger",
        "-",
        "1",
    ]


def test_nothing_matches():
    done = run("audit", "--file", RELEASED_LOG, "--stats", "--since", "2999-01-01")
    assert (done.exit_code, done.stdout, done.stderr) == (0, "", "No call matches.\n")
