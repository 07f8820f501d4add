"""The same scenarios through every adapter, with the same codes and the same audit records."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from integrations.frameworks.hosts import FRAMEWORKS, MCP_CLIENTS, REASON, DirectHost, Pause
from integrations.frameworks.shop import ALICE, BOB, SECRET

REFUND = {"order": "A1", "cents": 500}
REFUNDED = {"by": "alice", **REFUND}
# Each MCP host starts a process, and the async LangChain host repeats the sync one.
EVERY_HOST = [
    pytest.param(name, marks=[pytest.mark.slow] * name.startswith(("mcp", "langchain-async")))
    for name in (*FRAMEWORKS, *MCP_CLIENTS)
]
# In the older revision an answer belongs to one open request, and so cannot go astray.
WITH_SAVED_STATE = [host for host in EVERY_HOST if not host.values[0].endswith("2025")]


def a_valid_call(host):
    told = host.call("look_up", {"order": "A1", "ctx": "an argument like any other"})
    assert (told["code"], told["data"]) == ("OK", {"for": "alice"})
    assert list(told) == ["success", "code", "message", "data", "errors", "trace_id"]
    assert told["trace_id"] == host.shop.audit()[0]["trace_id"]


def an_invalid_call(host):
    for name in ("look_up", "refund", "credit"):
        told = host.call(name, {"order": "one", "cents": "500"})
        assert told["code"] == "INVALID_ARGUMENT"
        assert [error.split(":")[0] for error in sorted(told["errors"])] == ["cents", "order"]
    assert host.shop.runs() == host.shop.waiting() == []


def a_rules_refusal(host):
    assert host.call("refund", {**REFUND, "order": "A0"})["code"] == "ORDER_CLOSED"
    assert host.shop.runs() == host.shop.waiting() == []


def a_forged_user_id(host):
    told = host.call("refund", {**REFUND, "userId": "bob"})
    assert told["code"] == "INVALID_ARGUMENT"
    assert [record["user_id"] for record in host.shop.audit()] == ["alice"]
    assert host.shop.runs() == host.shop.waiting() == []


def a_missing_permission(host):
    assert host.call("wipe", {})["code"] == "PERMISSION_DENIED"


def a_handler_that_raises(host):
    told = host.call("sync", {"order": "A1"})
    assert told["code"] == "OUTCOME_UNKNOWN"
    assert SECRET not in json.dumps([told, host.shop.audit()])


def confirm(host):
    pause = host.call("refund", REFUND)
    assert pause.shown == "Refund 500 cents."
    assert [pending.id for pending in host.shop.waiting()] == [pause.pending_id]
    assert host.shop.runs() == []
    told = host.resume(pause, True)
    assert told["code"] == "OK"
    assert pause.pending_id not in json.dumps(told)
    assert host.shop.runs() == [REFUNDED]


def reject(host):
    pause = host.call("refund", REFUND)
    assert host.resume(pause, False)["code"] == "CANCELLED"
    assert host.resume(pause, True)["code"] == "CANCELLED"
    assert host.shop.runs() == host.shop.waiting() == []


def a_resume_in_a_new_process(host):
    assert host.approve_in_a_new_process(host.call("refund", REFUND))["code"] == "OK"
    assert host.shop.runs() == [REFUNDED]


def a_replayed_approval(host):
    pause = host.call("refund", REFUND)
    first = host.resume(pause, True)
    assert first["code"] == "OK"
    assert host.resume(pause, True) == first
    assert host.shop.runs() == [REFUNDED]


def a_changed_preview(host):
    pause = host.call("refund", REFUND)
    host.shop.set("fee")
    again = host.resume(pause, True)
    assert again.shown == "Refund 500 cents less a fee."
    assert again.pending_id != pause.pending_id
    assert host.shop.runs() == []
    assert host.resume(again, True)["code"] == "OK"
    assert host.shop.runs() == [REFUNDED]


def a_rejection_after_a_changed_preview(host):
    pause = host.call("refund", REFUND)
    host.shop.set("fee")
    assert host.resume(host.resume(pause, True), False)["code"] == "CANCELLED"
    assert host.shop.runs() == host.shop.waiting() == []


def a_rule_that_refuses_on_confirming(host):
    pause = host.call("refund", REFUND)
    host.shop.set("closed")
    assert host.resume(pause, True)["code"] == "ORDER_CLOSED"
    assert host.shop.runs() == []


def a_review(host):
    pause = host.call("refund", {**REFUND, "cents": 5000})
    told = host.resume(pause, True)
    assert told["code"] == "NEED_REVIEW"
    assert pause.pending_id not in json.dumps(told)
    assert host.shop.runs() == []
    assert host.shop.box.confirm(pause.pending_id, BOB).code == "OK"
    assert len(host.shop.runs()) == 1


def a_decision_made_elsewhere(host):
    pause = host.call("refund", REFUND)
    host.shop.box.reject(pause.pending_id, ALICE)
    assert host.resume(pause, True)["code"] == "CANCELLED"
    assert host.shop.runs() == []


def a_condition_on_the_arguments(host):
    assert host.call("credit", {"cents": 99})["code"] == "OK"
    assert host.resume(host.call("credit", {"cents": 100}), True)["code"] == "OK"
    assert [run["cents"] for run in host.shop.runs()] == [99, 100]


def a_renamed_tool(host):
    assert host.resume(host.call("shop_close", {}), True)["code"] == "OK"
    assert {record["tool"] for record in host.shop.audit()} == {"shop/close"}


def the_same_call_made_again(host):
    for _ in range(2):
        assert host.call("credit", {"cents": 5})["code"] == "OK"
        assert host.resume(host.call("refund", REFUND), True)["code"] == "OK"
    assert host.shop.runs() == [{"by": "alice", "cents": 5}, REFUNDED] * 2


def the_same_call_made_while_it_waits(host):
    first, second = host.call("refund", REFUND), host.call("refund", REFUND)
    assert [first.pending_id, second.pending_id] == [p.id for p in host.shop.waiting()] * 2
    assert [host.resume(pause, True)["code"] for pause in (second, first, second)] == ["OK"] * 3
    assert host.shop.runs() == [REFUNDED]


def a_rejection_of_a_call_that_was_made_twice(host):
    first, second = host.call("credit", {"cents": 100}), host.call("credit", {"cents": 100})
    assert host.resume(second, False)["code"] == host.resume(first, True)["code"] == "CANCELLED"
    assert host.shop.runs() == host.shop.waiting() == []


def comparable(records):
    """Audit records without what differs from run to run. Only some hosts can give a reason."""
    own = ("id", "time", "trace_id", "duration_ms", "call_id", "replaces", "replaced_by", "reason")
    kept = [{key: value for key, value in r.items() if key not in own} for r in records]
    return [r | {"message": None} if r["result"] == "CANCELLED" else r for r in kept]


@pytest.mark.parametrize(
    "scenario",
    [
        a_valid_call,
        an_invalid_call,
        a_rules_refusal,
        a_forged_user_id,
        a_missing_permission,
        a_handler_that_raises,
        confirm,
        reject,
        pytest.param(a_resume_in_a_new_process, marks=pytest.mark.slow),
        a_replayed_approval,
        a_changed_preview,
        a_rejection_after_a_changed_preview,
        a_rule_that_refuses_on_confirming,
        a_review,
        a_decision_made_elsewhere,
        a_condition_on_the_arguments,
        a_renamed_tool,
        the_same_call_made_again,
    ],
)
@pytest.mark.parametrize("name", EVERY_HOST)
def test_an_adapter_behaves_as_the_toolbox_does(name, scenario, host_named, shop):
    host = host_named(name)
    scenario(host)
    scenario(DirectHost(shop))
    assert comparable(host.shop.audit()) == comparable(shop.audit()) != []


@pytest.mark.parametrize("name", EVERY_HOST)
@pytest.mark.slow
def test_eight_simultaneous_approvals_run_the_call_once(name, host_named, shop):
    host, together = host_named(name), threading.Barrier(8)
    pause = host.call("refund", REFUND)

    def approve(_):
        together.wait()
        return host.resume(pause, True)["code"]

    with ThreadPoolExecutor(8) as pool:
        codes = set(pool.map(approve, range(8)))
    assert {"OK"} <= codes <= {"OK", "IN_PROGRESS"}
    assert host.shop.runs() == [REFUNDED]
    confirm(DirectHost(shop))
    first_hand = [record for record in host.shop.audit() if not record.get("replayed")]
    assert comparable(first_hand) == comparable(shop.audit())
    assert len(host.shop.audit()) == len(first_hand) + 7


@pytest.mark.parametrize("name", WITH_SAVED_STATE)
def test_an_approval_of_the_old_preview_never_confirms_the_new_one(name, host_named):
    host = host_named(name)
    old = host.call("refund", REFUND)
    host.shop.set("fee")
    new = host.resume(old, True)
    for replayed in (old, replace(new, pending_id=old.pending_id)):
        asked = host.resume(replayed, True)
        assert (asked.pending_id, asked.shown) == (new.pending_id, new.shown)
    assert host.shop.runs() == []
    assert host.resume(asked, True)["code"] == "OK"


@pytest.mark.parametrize(
    "scenario", [the_same_call_made_while_it_waits, a_rejection_of_a_call_that_was_made_twice]
)
@pytest.mark.parametrize("name", WITH_SAVED_STATE)
def test_runs_that_make_the_same_call_share_one_decision(name, scenario, host_named):
    scenario(host_named(name))


@pytest.mark.parametrize("name", WITH_SAVED_STATE)
def test_an_approval_does_not_cover_an_amendment(name, host_named):
    host = host_named(name)
    pause = host.call("refund", REFUND)
    host.shop.box.amend(pause.pending_id, ALICE, {**REFUND, "cents": 400})
    again = host.resume(pause, True)
    assert (again.shown, host.shop.runs()) == ("Refund 400 cents.", [])
    assert host.resume(again, True)["code"] == "OK"
    assert host.shop.runs() == [{**REFUNDED, "cents": 400}]


@pytest.mark.parametrize("name", WITH_SAVED_STATE)
def test_an_approval_holds_for_no_other_call_with_the_same_call_id(name, host_named):
    host = host_named(name)
    earlier, later = host.call("refund", REFUND), host.call("refund", {**REFUND, "cents": 501})
    asked = host.resume(replace(later, pending_id=earlier.pending_id), True)
    assert asked.pending_id == later.pending_id != earlier.pending_id
    assert host.shop.runs() == []


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_reason_for_a_rejection_is_logged_and_told_to_the_model(name, host_named):
    host = host_named(name)
    assert REASON in json.dumps(host.resume(host.call("refund", REFUND), False))
    last = host.shop.audit()[-1]
    assert (last["event"], last["decided_by"], last["reason"]) == ("reject", "alice", REASON)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('{"order": "A1", "cents": 1, "cents": 500}', "INVALID_JSON"),
        ('{"order": "A1", "cents": NaN}', "INVALID_JSON"),
        ('{"order": "A1", "cents": 5', "INVALID_JSON"),
        ('{"order": "A1", "cents": 5}{}', "INVALID_JSON"),
        ('{"order": "\\ud800", "cents": 5}', "INVALID_JSON"),
        ('["A1", 500]', "INVALID_ARGUMENT"),
        ('{"order": ' + "[" * 100 + "]" * 100 + "}", "LIMIT_EXCEEDED"),
    ],
    ids=["duplicate", "nan", "cut-off", "two", "surrogate", "array", "deep"],
)
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_faulty_text_goes_back_to_the_model_and_never_to_a_person(name, text, code, host_named):
    if name == "openai-agents" and "ud800" in text:
        pytest.xfail("the SDK raises on such arguments before any tool sees them")
    host = host_named(name)
    for tool in ("refund", "credit", "look_up"):
        told = host.call(tool, text)
        assert not isinstance(told, Pause)
        assert told["code"] == code
    assert [record["result"] for record in host.shop.audit()] == [code] * 3
    assert host.shop.runs() == host.shop.waiting() == []


@pytest.mark.parametrize("name", ["pydantic-ai", "openai-agents"])
def test_blank_text_is_a_call_without_arguments(name, host_named):
    host = host_named(name)
    assert host.resume(host.call("shop_close", ""), True)["code"] == "OK"
