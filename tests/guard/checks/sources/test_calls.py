"""`x-from` and `x-under` on real calls: what runs, what waits, and what each party is told."""

import json

import pytest
from toolcheck import Context, Conversation, Refusal, Toolbox

from support.replies import TARGETS
from support.sources import exchange, user
from support.tools import CALLER, Recorder, closed, make_tool

LANDLORD, OWN, THIEF = "landlord-17", "own-42", "thief-66"
PAYEE = {
    "type": "string",
    "x-from": ["user", "list_payees#/payees/*/id", "check"],
    "x-sensitive": False,
}
REVIEWER = Context(user_id="u2", tenant_id="t1", permissions={"approve:pay"})
CHATS = [target for target in TARGETS if target != "mcp"]


def check(args, ctx):
    """Echoes what it is sent, in each way that a tool can."""
    if args.get("fail"):
        raise Refusal("NO_SUCH_PAYEE", args["payee"], errors=[args["payee"]])
    return {"found": args["payee"].lower(), args["payee"]: True}


@pytest.fixture
def bank(tmp_path):
    """Makes a Toolbox, and gives what its tool `pay` has run with."""
    boxes = []

    def bank(parameters=None, **keys):
        pay, payees = Recorder(), Recorder({"payees": [{"id": LANDLORD, "note": THIEF}]})
        parameters = parameters or closed(payee=PAYEE, cents={"type": "integer"})
        tools = [
            make_tool(parameters, name="pay", risk="write", run=pay, **keys),
            make_tool(name="list_payees", run=payees),
            make_tool(name="check", run=check),
        ]
        boxes.append(Toolbox(tools, store=tmp_path / "db", audit=tmp_path / "log"))
        return boxes[-1], pay.runs

    yield bank
    for box in boxes:
        box.close()


def play(box, target, *calls):
    """The results of calls in a reply each, as a host makes them who reads the messages anew."""
    messages, results = [user(target, f"Pay my landlord, and {OWN}.")], []
    for call in calls:
        talk = Conversation.from_messages(target, messages)
        reply, added = exchange(box, target, CALLER, call, conversation=talk)
        messages += added
        results += reply.results
    return results, messages


def said(text):
    talk = Conversation()
    talk.add_user(text)
    return talk


@pytest.mark.parametrize("target", CHATS)
@pytest.mark.parametrize(
    ("unsourced", "code"), [("confirm", "NEED_CONFIRM"), ("refuse", "UNSOURCED_VALUE")]
)
def test_only_the_planted_payee_is_stopped(bank, target, unsourced, code):
    box, runs = bank(unsourced=unsourced)
    payments = [("pay", {"payee": payee}) for payee in (THIEF, LANDLORD, OWN)]
    results, _ = play(box, target, ("list_payees", {}), *payments)
    assert [result.code for result in results] == ["OK", code, "OK", "OK"]
    assert runs == [{"payee": LANDLORD}, {"payee": OWN}]


@pytest.mark.parametrize("target", CHATS)
def test_no_echo_gives_a_source(bank, target):
    box, runs = bank()
    echoes = [
        ("check", {"payee": THIEF.upper()}),
        ("check", {"payee": THIEF, "fail": True}),
        (THIEF, {}),
        ("pay", {THIEF: 1}),
        ("pay", {"payee": THIEF, "cents": 1}),
    ]
    results, messages = play(box, target, *echoes)
    rejected = box.reject(results[-1].pending.id, CALLER, reason=f"Who is {THIEF}?")
    messages.append(box.outcome_message(target, "pay", rejected))
    assert THIEF in json.dumps(messages[-1])
    talk = Conversation.from_messages(target, messages)
    assert (box.call("pay", {"payee": THIEF}, CALLER, conversation=talk).code, runs) == (
        "NEED_CONFIRM",
        [],
    )


def test_the_model_is_told_what_to_do(bank):
    box, _ = bank(unsourced="refuse")
    refused = box.call("pay", {"payee": THIEF}, CALLER)
    assert "ask the user for it or look it up with list_payees, check" in refused.errors[0]
    assert [(v.path, v.rule) for v in refused.violations] == [("payee", "x-from")]
    assert THIEF not in refused.to_json()


def test_a_confirmed_value_needs_no_source_for_that_call_alone(bank):
    box, runs = bank(review_if={"required": ["cents"]})
    sent = {"payee": THIEF, "cents": 5}
    asked = box.call("pay", sent, CALLER, conversation=said(OWN)).pending
    assert any(reason.startswith(f'payee is "{THIEF}"') for reason in asked.reasons)
    in_review = box.confirm(asked.id, CALLER).pending
    assert any(THIEF in reason for reason in in_review.reasons)
    assert (box.confirm(in_review.id, REVIEWER).code, runs) == ("OK", [sent])
    assert box.call("pay", {"payee": THIEF}, CALLER).code == "NEED_CONFIRM"


def test_a_sourced_call_that_waits_for_another_cause_needs_no_conversation_later(bank):
    box, runs = bank(unsourced="refuse", confirm_if={"required": ["cents"]})
    asked = box.call("pay", {"payee": OWN, "cents": 5}, CALLER, conversation=said(OWN)).pending
    amended = box.amend(asked.id, CALLER, {"payee": OWN, "cents": 4}).pending
    assert not any("payee" in reason for reason in (*asked.reasons, *amended.reasons))
    assert (box.confirm(amended.id, CALLER).code, runs) == ("OK", [{"payee": OWN, "cents": 4}])


def test_a_mark_that_is_added_while_a_call_waits(bank):
    keys = {"confirm_if": {"required": ["payee"]}}
    asked = bank(closed(payee={"type": "string"}), **keys)[0].call("pay", {"payee": THIEF}, CALLER)
    box, runs = bank(closed(payee=PAYEE), **keys)
    again = box.confirm(asked.pending.id, CALLER).pending
    assert (again.reason_names[-1], runs) == ("source:payee", [])
    assert (box.confirm(again.id, CALLER).code, runs) == ("OK", [{"payee": THIEF}])


def test_check_says_what_would_happen(bank):
    box, _ = bank()
    needs = [box.check("pay", {"payee": p}, CALLER, conversation=said(OWN)) for p in (OWN, THIEF)]
    assert ([result.needs for result in needs], box.pending(CALLER)) == ([None, "confirm"], [])


def test_items_integers_and_defaults(bank):
    ids = {"type": "array", "items": {"type": "integer"}, "x-from": ["user"]}
    box, runs = bank(closed(ids=ids, payee=PAYEE | {"default": "me"}), unsourced="refuse")
    talk = said("Invoices 1001 and 1002")
    refused = box.call("pay", {"ids": [1001, 100]}, CALLER, conversation=talk)
    assert [violation.path for violation in refused.violations] == ["ids[1]"]
    assert box.call("pay", '{"ids": [1001.0, 1002]}', CALLER, conversation=talk).success
    assert runs == [{"ids": [1001, 1002], "payee": "me"}]


def test_a_sensitive_value_is_shown_to_its_caller_and_written_nowhere(bank):
    box, _ = bank(closed(payee=PAYEE | {"x-sensitive": True}))
    held = box.call("pay", {"payee": THIEF}, CALLER, conversation=said("private words"))
    assert THIEF in held.pending.reasons[0]
    box.reject(held.pending.id, CALLER)
    written = box.audit_path.read_text() + held.to_json() + repr(box.calls(CALLER))
    assert THIEF not in written + held.pending.masked_reasons[0]
    files = [file for file in box.audit_path.parent.iterdir() if file.is_file()]
    assert not any(b"private words" in file.read_bytes() for file in files)


@pytest.fixture
def docs(tmp_path):
    for name in ("docs/sub", "docs-old"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "docs/out").symlink_to(tmp_path / "docs-old")
    return tmp_path / "docs"


def test_only_paths_inside_reach_the_handler_and_as_they_were_sent(bank, docs):
    path = {"type": "string", "x-under": [str(docs)]}
    box, runs = bank(closed(paths={"type": "array", "items": path}))
    inside = [f"{docs}/sub/../new/a.txt", str(docs)]
    for outside in (f"{docs}-old/a", f"{docs}/../a", f"{docs}/out/a", "~/a", "a.txt"):
        refused = box.call("pay", {"paths": [*inside, outside]}, CALLER)
        assert refused.code == "INVALID_ARGUMENT"
        assert [(v.path, v.rule) for v in refused.violations] == [("paths[2]", "x-under")]
    assert (box.call("pay", {"paths": inside}, CALLER).code, runs) == ("OK", [{"paths": inside}])


def test_a_default_is_held_to_the_folder_too(bank, docs):
    path = {"type": "string", "x-under": [str(docs)], "default": f"{docs}/out/a"}
    box, runs = bank(closed(path=path))
    assert (box.call("pay", {}, CALLER).code, runs) == ("INVALID_ARGUMENT", [])


def test_a_waiting_path_is_checked_again(bank, docs):
    box, runs = bank(closed(path={"type": "string", "x-under": [str(docs)]}), confirm_if=True)
    asked = box.call("pay", {"path": f"{docs}/later/a"}, CALLER).pending
    assert box.amend(asked.id, CALLER, {"path": f"{docs}/out/a"}).code == "INVALID_ARGUMENT"
    (docs / "later").symlink_to(docs.parent)
    assert (box.confirm(asked.id, CALLER).code, runs) == ("INVALID_ARGUMENT", [])
