"""Replaying conversations, in each provider's shape and as real models held them."""

import json

import pytest
from toolcheck import Tool, read_contract

from support.projects import json_lines, write_json
from support.replay import differences, run, schemas_in, write_lines
from support.replies import TARGETS
from support.shared import shared
from support.sources import exchange, user
from support.tools import CALLER, closed, make_box

ORDER = {"type": "string", "x-from": ["user", "orders.search#/ids"]}
SEARCH = {"name": "orders.search", "risk": "read", "parameters": closed(q={"type": "string"})}
UNSOURCED = [("order", "x-from")]


def cancel(order=ORDER, **keys):
    return {"name": "cancel", "risk": "read", "parameters": closed(order=order), **keys}


def box_of(*contracts):
    found = {"ids": ["B2"], "note": "C3"}
    return make_box(*(Tool(read_contract(c), run=lambda args, ctx: found) for c in contracts))


def call(name, arguments, call_id="1"):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}


def answer(content, call_id="1"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


@pytest.fixture
def replay(tmp_path):
    def replay(messages, contract, *options):
        file = write_lines(tmp_path / "talks.jsonl", [{"messages": messages}])
        return differences(file, schemas_in(tmp_path / "next", SEARCH, contract), *options)

    return replay


@pytest.mark.parametrize("target", [target for target in TARGETS if target != "mcp"])
def test_each_call_is_checked_against_what_came_before_it(replay, tmp_path, target):
    box = box_of(SEARCH, cancel({"type": "string"}))
    search = "orders.search" if target == "gemini" else "orders_search"
    messages = [user(target, "Cancel A1.")]
    for calls in (
        [("cancel", {"order": "A1"}), (search, {}), ("cancel", {"order": "B2"})],
        [("cancel", {"order": "B2"}), ("cancel", {"order": "C3"}), ("cancel", {"order": 4})],
    ):
        messages += exchange(box, target, CALLER, *calls)[1]
    messages.append(user(target, "And C3."))
    assert replay(messages, cancel()) == [("changed", "OK", "NEED_CONFIRM", UNSOURCED)] * 2
    done = run("replay", tmp_path / "talks.jsonl", "--schemas", tmp_path / "next")
    assert [line.split()[0][-3:] for line in done.stdout.splitlines()[:2]] == ["1#3", "1#5"]
    assert "6 call(s): 2 changed, 4 unchanged" in done.stderr


def test_a_contract_may_refuse_a_value_without_a_source(replay):
    found = replay([call("cancel", '{"order": "A1"}')], cancel(unsourced="refuse"))
    assert found == [("changed", "OK", "UNSOURCED_VALUE", UNSOURCED)]


def test_a_call_that_was_refused_for_its_source_is_unchanged_until_the_mark_goes(replay):
    contract = cancel(unsourced="refuse")
    messages = exchange(box_of(contract), "openai", CALLER, ("cancel", {"order": "A1"}))[1]
    assert replay(messages, contract) == []
    assert [found[:3] for found in replay(messages, cancel({}))] == [
        ("changed", "UNSOURCED_VALUE", "OK")
    ]


def test_a_tool_that_always_waits_is_undecided_unless_something_else_holds_it(replay):
    messages = [user("openai", "A1"), call("cancel", '{"order": "A1"}'), answer("Done.")]
    messages += [call("cancel", '{"order": "A2"}'), answer("Done.")]
    assert replay(messages, cancel(risk="high")) == [
        ("undecided", "OK", None, [("", "risk")]),
        ("changed", "OK", "NEED_CONFIRM", UNSOURCED),
    ]


@pytest.mark.parametrize(
    ("name", "arguments", "option", "code"),
    [
        ("cancel", '{"order": null}', "--strict", "INVALID_ARGUMENT"),
        ("cancel", '```json\n{"order": "A1"}\n```', "--repair", "INVALID_JSON"),
        ("cancel", '{"order": "A', None, "INVALID_JSON"),
        ("cancel_order", "{}", None, "UNKNOWN_TOOL"),
        (None, None, None, "UNKNOWN_TOOL"),
    ],
)
def test_a_call_is_read_as_the_guard_would_read_it(replay, name, arguments, option, code):
    messages, contract = [call(name, arguments)], cancel({"type": "string"})
    assert [now for _, _, now, _ in replay(messages, contract)] == [code]
    assert option is None or replay(messages, contract, option) == []


def test_no_value_of_a_conversation_is_printed(tmp_path):
    sent = json.dumps({"order": "s3cret-order", "kim@example.com": "s3cret"})
    messages = [call("cancel", sent), call("cancel", '{"order": "s3cret"}'), call("\x1b[2J", "{}")]
    file = write_lines(tmp_path / "talks.jsonl", [{"id": "a\x1b[2J", "messages": messages}])
    for output in ("text", "json"):
        done = run("replay", file, "--schemas", schemas_in(tmp_path, cancel()), "--format", output)
        assert "3 changed" in done.stderr
        assert not any(text in done.output for text in ("s3cret", "kim@", "\x1b"))


def test_a_conversation_that_cannot_be_read_fails_the_command_but_not_the_others(tmp_path):
    talks = [{"messages": [call("cancel", "{}"), 7]}, {"messages": [call("gone", "{}")]}]
    file = write_lines(tmp_path / "talks.jsonl", talks)
    done = run("replay", file, "--schemas", schemas_in(tmp_path / "next", cancel()))
    assert done.exit_code == 2
    assert "talks.jsonl:1: messages[1] is not a message of openai" in done.stderr
    assert "1 call(s): 1 changed" in done.stderr


MARKED = {"user_id", "reservation_id", "payment_id", "flight_number", "first_name", "last_name"}


def mark(node):
    for key, member in node.get("properties", {}).items():
        if key in MARKED:
            member["x-from"] = ["user", "*"]
        mark(member.get("items", member))


@pytest.mark.slow
def test_real_conversations(tmp_path):
    talks, schemas = shared("data/conversations/airline-gpt-4o.jsonl"), tmp_path / "schemas"
    tools = json.loads(shared("data/conversations/airline-tools.json").read_bytes())
    for tool in tools:
        write_json(schemas / f"{tool['function']['name']}.json", tool)
    published = run("replay", talks, "--schemas", schemas)
    assert (published.exit_code, published.stderr[:23]) == (0, "572 call(s): 0 changed,")

    for tool in tools:
        mark(tool["function"]["parameters"])
    schemas_in(schemas, *({**tool["function"], "risk": "write"} for tool in tools))
    done = run("replay", talks, "--schemas", schemas, "--format", "json")
    assert (done.exit_code, done.stderr) == (1, "572 call(s): 5 changed, 567 unchanged\n")
    flagged = [
        (call["id"], cause["path"].rpartition(".")[2])
        for call in json_lines(done.stdout)
        for cause in call["violations"]
    ]
    assert sorted(flagged) == [
        *[("20.1", "payment_id"), ("24.0", "user_id"), ("26.0", "payment_id")],
        *[("32.1", "user_id")] * 2,
    ]
