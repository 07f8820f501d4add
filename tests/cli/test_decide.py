import contextlib
import json

import pytest

from orders.app import toolbox
from orders.book import OrderBook
from server.harness import LARGE_REFUND, PEOPLE, SMALL_REFUND, refunds
from support.model_server import completion
from support.projects import json_lines, toolcheck, write_json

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
    assert "(changed order_id, amount_cents, account): Less" in ran.stdout
    listed = toolcheck("pending", cwd=example).stdout
    for said in ('by demo-reviewer: "Less"', ": 60000 → 1500", '-0042" → (left out)'):
        assert said in listed

    late = toolcheck("amend", old, "--set", "amount_cents=1", *AS_REVIEWER, cwd=example)
    assert late.returncode == 1
    assert "This command changed nothing.\n  confirmed by demo-user" in late.stdout
    assert toolcheck("confirm", new.id, cwd=example).returncode == 0
    assert refunds(OrderBook(example / ".toolcheck/orders.db")) == [("100002", 1500)]
    own = toolcheck("calls", cwd=example).stdout
    assert all(said in own for said in ("done (OK)", "amended by demo-reviewer", "account): Less"))
    assert LARGE_REFUND["account"] not in own


@pytest.fixture
def busy_budget(example):
    """A refund of 200 waits. Its budget was unused then, and now 15 is used."""
    contract = json.loads((example / "schemas/refund_order.json").read_bytes())
    budget = {
        "name": "daily",
        "sum": "/amount_cents",
        "max": 100,
        "within": "24h",
        "over": "confirm",
    }
    write_json(example / "schemas/refund_order.json", contract | {"budgets": [budget]})
    assert toolcheck("generate", cwd=example).returncode == 0
    for cents in (200, 15):
        arguments = json.dumps(SMALL_REFUND | {"amount_cents": cents})
        asked = toolcheck(
            "call", "--tool=refund_order", "--format=json", "-", cwd=example, stdin=arguments
        )
    toolcheck("confirm", json_lines(asked.stdout)[0]["call_id"], cwd=example)


def test_a_yes_in_the_chat_agrees_to_the_figure_that_it_shows(example, busy_budget, model):
    refund = ("refund_order", SMALL_REFUND | {"amount_cents": 200})
    model.script = [completion(refund), completion(text="Refunded.")]
    chat, key = ("chat", "--model", "m", "--base-url", model.url), {"OPENAI_API_KEY": "test"}
    said = toolcheck(*chat, cwd=example, stdin="Refund\ny\n", env=key).stdout
    assert ("15 is used" in said, said.count("[y/N]"), "refund_order: OK" in said) == (
        True,
        1,
        True,
    )


def test_the_command_that_pending_prints_agrees_to_the_figure_that_it_shows(example, busy_budget):
    listed = toolcheck("pending", cwd=example).stdout
    command = listed.partition("figures: toolcheck ")[2].split()
    assert ("15 is used" in listed, command[-1]) == (True, "--budget-used=daily=15")
    assert toolcheck(*command[:-1], "--budget-used=15", cwd=example).returncode == 2
    assert toolcheck(*command, cwd=example).returncode == 0


def test_a_caller_reads_all_of_a_rejections_reason(example, box):
    call_id = box.confirm(ask(box, LARGE_REFUND), CALLER).call_id
    box.reject(call_id, PEOPLE["reviewer"], "Write to ann@example.com")
    assert "Write to ann@example.com" in toolcheck("calls", cwd=example).stdout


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
