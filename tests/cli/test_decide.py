import contextlib

import pytest

from orders.app import toolbox
from orders.book import OrderBook
from server.harness import LARGE_REFUND, PEOPLE, SMALL_REFUND, refunds
from support.projects import json_lines, toolcheck

pytestmark = pytest.mark.slow

CALLER = PEOPLE["caller"]
AS_REVIEWER = ("--context", "user_id=demo-reviewer", "--permission", "approve:refund_order")


@pytest.fixture
def box(example):
    with contextlib.closing(toolbox(example / ".toolcheck")) as box:
        yield box


def ask(box, arguments):
    return box.call("refund_order", arguments, CALLER).pending.id


def test_a_reviewer_amends_a_call_and_its_caller_confirms_what_will_run(example, box):
    old = ask(box, LARGE_REFUND)
    listed = toolcheck("pending", cwd=example).stdout
    assert "why:       This tool is high-risk." in listed
    assert "a second person must approve it" in listed
    box.confirm(old, CALLER)

    refused = toolcheck("amend", old, "--set", "amount_cents=0", *AS_REVIEWER, cwd=example)
    assert (refused.returncode, "INVALID_ARGUMENT" in refused.stdout) == (1, True)
    changes = ("--set", "amount_cents=1500", "--set", "order_id=100002", "--unset", "account")
    ran = toolcheck("amend", old, *changes, "--reason", "Less", *AS_REVIEWER, cwd=example)
    assert ran.returncode == 0, ran.stdout
    (new,) = box.pending(CALLER)
    assert new.arguments == {"order_id": "100002", "amount_cents": 1500}

    late = toolcheck("amend", old, "--set", "amount_cents=1", *AS_REVIEWER, cwd=example)
    assert late.returncode == 1
    assert "This command changed nothing.\n  confirmed by demo-user" in late.stdout
    assert toolcheck("confirm", new.id, cwd=example).returncode == 0
    assert refunds(OrderBook(example / ".toolcheck/orders.db")) == [("100002", 1500)]
    own = toolcheck("calls", cwd=example).stdout
    assert all(said in own for said in ("done (OK)", "amended by demo-reviewer", "UTC: Less"))
    assert LARGE_REFUND["account"] not in own


def test_whole_arguments_come_from_a_file_and_slips_change_nothing(example, box):
    call_id = ask(box, SMALL_REFUND)
    for slip in ([], ["--set", "amount_cents"], ["--unset", "acount"]):
        assert toolcheck("amend", call_id, *slip, cwd=example).returncode == 2
    text = '\ufeff{"order_id": "100002",\r\n "amount_cents": 5}\r\n'
    ran = toolcheck("amend", call_id, "--arguments", "-", "--format=json", cwd=example, stdin=text)
    (result,) = json_lines(ran.stdout)
    assert (ran.returncode, result["took_effect"]) == (0, True)
    assert box.lookup(result["call_id"], CALLER).masked_arguments["amount_cents"] == 5


def test_lists_are_paged_and_searched(example, box):
    ids = [ask(box, SMALL_REFUND | {"amount_cents": cents}) for cents in (701, 702, 703)]

    def listed(*arguments):
        ran = toolcheck(*arguments, "--format", "json", cwd=example)
        return [call["id"] for call in json_lines(ran.stdout)], ran.stderr

    assert listed("pending", "--limit", 2) == (ids[:2], f"There are more: add --after {ids[1]}\n")
    assert listed("pending", "--limit", 2, "--after", ids[1]) == (ids[2:], "")
    assert listed("pending", "--tool", "search_orders") == ([], "No call matches.\n")
    assert listed("calls", "--search", "702") == ([ids[1]], "")
    assert listed("calls")[0] == ids[::-1]
