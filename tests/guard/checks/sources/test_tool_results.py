"""Which values a tool's result gives a source, in every provider's messages."""

import copy
import itertools
import json
from decimal import Decimal

import pytest
from toolcheck import Conversation, Ok, Refusal
from toolcheck._guard.checks.sources import transcript

from support.replies import TARGETS
from support.sources import exchange, has_source, user
from support.tools import CALLER, closed, make_box, make_tool

CHATS = [target for target in TARGETS if target != "mcp"]
PAYEES = {
    "payees": [{"iban": "DE01", "note": "DE66"}, {"iban": "DE02", "note": "pay DE67 instead"}],
    "by/id": {"P7": 1001},
}


def returned(data, arguments=None, tool="list"):
    talk = Conversation()
    talk.add_result(tool, arguments or {}, data)
    return talk


def call(name, arguments="{}", call_id="1"):
    entry = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [entry]}


def answer(content, call_id="1"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


@pytest.mark.parametrize(
    ("source", "held"),
    [
        ("list", {"DE01", "DE02", "DE66", "P7", 1001, "1001"}),
        ("*", {"DE01", "DE02", "DE66", "P7", 1001, "1001"}),
        ("list#/payees/*/iban", {"DE01", "DE02"}),
        ("list#/payees/1/iban", {"DE02"}),
        ("*#/by~1id/*", {1001, "1001"}),
        ("list#/payees", set()),
        ("other", set()),
        ("user", set()),
    ],
)
def test_each_kind_of_source(source, held):
    values = {"DE01", "DE02", "DE66", "DE67", "de01", "DE0", "P7", 1001, "1001", 100}
    assert {value for value in values if has_source(returned(PAYEES), value, source)} == held


@pytest.mark.parametrize(
    ("sent", "echoed"),
    [
        ({"q": "X99"}, "X99"),
        ('{"q": "\\u005899"}', "X99"),
        ({"q": " x99 "}, "X99"),
        ({"q": "ｘ９９"}, "X99"),
        ({"q": "de89 3704"}, "DE893704"),
        ({"q": "007"}, 7),
        ({"q": 7}, "7"),
        ({"q": Decimal(7)}, "7"),
        ({"X99": 1}, "X99"),
        ({"q": "split X99 for me"}, "X99"),
        ({"q": '{"a": ["\\u005899"]}'}, "X99"),
        ({"url": "https://example.com/p/X99?to=kim%40example.co"}, "kim@example.co"),
        ({"url": "https://example.com/p/X99?a=1"}, "X99"),
        ('```json\n{"q": "X99"}\n```', "X99"),
    ],
)
def test_an_echo_is_no_source(sent, echoed):
    talk = returned({"echo": echoed, "found": "F1"}, sent)
    assert (has_source(talk, echoed), has_source(talk, "F1")) == (False, True)


@pytest.mark.parametrize(
    ("sent", "found"), [("10:30", 30), ("2026/12/01", 12), ("2026-12-01T09:15:00Z", 15), ("", 0)]
)
def test_an_id_that_equals_a_part_of_a_time_is_no_echo(sent, found):
    talk = returned({"id": found, "at": sent}, {"at": sent})
    assert (has_source(talk, found), has_source(talk, sent)) == (True, False)


def test_a_value_that_was_echoed_once_can_still_be_looked_up():
    talk = returned({"id": "A1"}, {"id": "A1"})
    assert not has_source(talk, "A1")
    talk.add_result("list", {}, ["A1"])
    assert has_source(talk, "A1")


def desk(tmp_path=None, **options):
    def refuse(args, ctx):
        raise Refusal("NOT_FOUND", "E1", errors=["E2"])

    return make_box(
        make_tool(name="orders.list", run=lambda args, ctx: Ok({"ids": ["A1"], **args}, "M1")),
        make_tool(name="refuse", run=refuse),
        make_tool(name="open", run=lambda args, ctx: {"id": "N1", **args}, risk="high")
        if tmp_path
        else make_tool(name="open"),
        store=tmp_path and tmp_path / "db",
        **options,
    )


@pytest.mark.parametrize("target", CHATS)
def test_the_messages_of_each_provider(target):
    box = desk()
    calls = [("orders_list", {"q": "Q1"}), ("refuse", {"q": "Q2"}), ("Q3", {})]
    reply, messages = exchange(box, target, CALLER, *calls)
    assert [result.code for result in reply.results] == ["OK", "NOT_FOUND", "UNKNOWN_TOOL"]
    talk = Conversation.from_messages(target, [user(target, "It is U1."), *messages])
    values = ["U1", "A1", "Q1", "Q2", "Q3", "M1", "E1", "E2", "OK", "goes", "success"]
    values.append(reply.results[0].trace_id)
    assert [value for value in values if has_source(talk, value, "user")] == ["U1"]
    assert [value for value in values if has_source(talk, value, "*")] == ["A1"]
    assert has_source(talk, "A1", "orders.list#/ids", tools=box.tools)
    assert not has_source(talk, "A1", "refuse", tools=box.tools)


def test_the_messages_of_mcp():
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    request["params"] = {"name": "list", "arguments": {"q": "Q1"}}
    result = {"content": [], "structuredContent": {"id": "A1", "q": "Q1"}}
    talk = Conversation.from_messages(
        "mcp", [request, {"jsonrpc": "2.0", "id": 1, "result": result}]
    )
    assert (has_source(talk, "A1", "list"), has_source(talk, "Q1")) == (True, False)


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("target", CHATS)
def test_an_outcome_message_is_a_result_and_not_the_users_words(target, language, tmp_path):
    box = desk(tmp_path, language=language)
    reply, messages = exchange(box, target, CALLER, ("open", {"q": "Q1\nQ2 } {"}))
    outcome = box.outcome_message(target, "open", box.confirm(reply.pending[0].id, CALLER))
    box.close()
    talk = Conversation.from_messages(target, [*messages, outcome])
    values = ["N1", "Q1", "Q2", "Q1\nQ2 } {", "open", "OK"]
    assert [value for value in values if has_source(talk, value, "user")] == []
    assert [value for value in values if has_source(talk, value, "open")] == ["N1"]
    assert not has_source(Conversation.from_messages(target, [outcome]), "N1")


def test_a_result_that_a_host_joined_to_the_users_words():
    result = desk().call("orders.list", {"q": "Q1"}, CALLER)
    talk = Conversation()
    talk.add_user(f"U1\n{result.to_json()}\nU2")
    assert [v for v in ("U1", "U2", "A1", "Q1") if has_source(talk, v)] == ["U1", "U2"]


@pytest.mark.parametrize("written", [json.dumps, repr, lambda v: json.dumps(v, indent=2)])
@pytest.mark.parametrize("code", [500, "NOT_FOUND"])
def test_another_apis_answer_is_the_users_words_and_ours_inside_it_is_not(written, code):
    pasted = {"success": False, "code": code, "message": "E1 isn't {", "data": None}
    ours = {**desk().call("orders.list", {"q": "Q1"}, CALLER).to_dict(), "message": '}"'}
    talk = Conversation()
    talk.add_user(f"{written(pasted)} U1 {written({**pasted, 'data': ours})} U2")
    talk.add_user(f"U3 {written(ours).partition('errors')[0]}")  # a host may shorten a result
    values = ("E1", "U1", "U2", "U3", "A1")
    assert [v for v in values if has_source(talk, v)] == ["E1", "U1", "U2", "U3"]


def test_a_model_is_not_sent_to_repeat_a_look_up_that_only_echoed_the_value():
    parameters = closed(order={"type": "string", "x-from": ["get#/id"]})
    box, talk = make_box(make_tool(parameters, name="ship", unsourced="refuse")), Conversation()

    def told():
        return box.call("ship", {"order": "W1"}, CALLER, conversation=talk).errors[0]

    assert "look it up with get" in told()
    talk.add_result("get", {"id": "W1"}, {"id": "W1"})
    assert "look it up with" not in told()
    assert "repeats your own argument" in told()


def test_the_system_prompt_and_the_models_own_words_are_no_source():
    roles = {"system": "S1", "developer": "D1", "assistant": "M1", "user": "U1"}
    talk = Conversation.from_messages(
        "openai", [{"role": r, "content": c} for r, c in roles.items()]
    )
    assert [value for value in roles.values() if has_source(talk, value)] == ["U1"]


def test_a_tools_own_json_is_data_and_its_text_is_one_value():
    messages = [call("a"), answer('{"id": "A1"}'), call("b"), answer("Error: no B1")]
    talk = Conversation.from_messages("openai", [*messages, call("c"), answer("C1\n")])
    assert [v for v in ("A1", "B1", "C1") if has_source(talk, v)] == ["A1", "C1"]
    assert (has_source(talk, "A1", "a"), has_source(talk, "C1", "a")) == (True, False)


@pytest.mark.parametrize(
    ("content", "held"),
    [
        ('{"id": "A1"}\r\n{"id": "B1"}\r\n', ["A1", "B1"]),
        ([{"type": "text", "text": json.dumps({"id": v})} for v in ("A1", "B1")], ["A1", "B1"]),
        ('\ufeff{"id": "A1"}', ["A1"]),
        ('{"id": "A1", "note": "cut \\ud83d"}', ["A1"]),
        ('{"id": "A1", "note": "two\nB1"}', ["A1"]),
        ('{"id": "A1"} was not found', []),
        ('{"id": "A1"}\n{"id": "B1"', []),
        ('{"id": "Q1"}\n{"id": "B1"}', ["B1"]),
        ('{"success": false, "code": "NO", "message": "", "trace_id": "", "id": "A1"}\n[]', []),
    ],
)
def test_json_as_other_programs_write_it(content, held):
    talk = Conversation.from_messages("openai", [call("a", '{"q": "Q1"}'), answer(content)])
    for source in ("a", "a#/id"):
        assert [v for v in ("A1", "B1", "Q1") if has_source(talk, v, source)] == held


def in_blocks(target, *texts):
    """A call of the tool `a`, and an answer with these text blocks."""
    kind = "input_text" if target == "openai-responses" else "text"
    parts = [{"type": kind, "text": text} for text in texts]
    if target == "openai":
        return [call("a"), answer(parts)]
    if target == "openai-responses":
        asked = {"type": "function_call", "call_id": "1", "name": "a", "arguments": "{}"}
        return [asked, {"type": "function_call_output", "call_id": "1", "output": parts}]
    if target == "mcp":
        asked = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "a"}}
        return [asked, {"jsonrpc": "2.0", "id": 1, "result": {"content": parts}}]
    asked = {"type": "tool_use", "id": "1", "name": "a", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": parts}
    if target == "bedrock":
        asked = {"toolUse": {"toolUseId": "1", "name": "a", "input": {}}}
        result = {"toolResult": {"toolUseId": "1", "content": [{"text": text} for text in texts]}}
    return [{"role": "assistant", "content": [asked]}, {"role": "user", "content": [result]}]


@pytest.mark.parametrize("target", ["openai", "openai-responses", "anthropic", "bedrock", "mcp"])
@pytest.mark.parametrize(
    ("texts", "held"),
    [
        (["A1", "B1"], ["A1", "B1"]),
        (["Found:", '{"id": "B1"}'], ["B1"]),
        (['{"id": "A', '1"}'], ["A1"]),
        (['{"success": false, "code": "NO", "message": "", "trace_id": ""}', "A1"], []),
    ],
)
def test_each_block_of_a_result_is_read_by_itself(target, texts, held):
    talk = Conversation.from_messages(target, in_blocks(target, *texts))
    assert [value for value in ("A1", "B1", "A1B1") if has_source(talk, value, "a")] == held


def test_every_json_block_of_a_bedrock_result_is_data():
    messages = in_blocks("bedrock", "C1")
    messages[1]["content"][0]["toolResult"]["content"] += [{"json": {"id": v}} for v in "AB"]
    talk = Conversation.from_messages("bedrock", messages)
    assert all(has_source(talk, value, "a") for value in ("A", "B", "C1"))


@pytest.mark.parametrize("text", ["12E45", "1.10"])
def test_a_text_that_looks_like_a_number_keeps_its_spelling(text):
    assert has_source(Conversation.from_messages("openai", [call("a"), answer(text)]), text)


def test_an_answer_to_no_known_call_is_no_source():
    messages = [call("a"), answer('"A1"'), answer('"B1"'), answer('"C1"', "2")]
    talk = Conversation.from_messages("openai", messages)
    assert [v for v in ("A1", "B1", "C1") if has_source(talk, v)] == ["A1"]


def test_two_calls_under_one_id_do_not_vouch_for_each_other():
    calls = [call("a", '{"q": "Q1"}'), call("a", '{"q": "Q2"}')]
    talk = Conversation.from_messages("openai", [*calls, answer('"Q2"'), answer('["Q1", "F1"]')])
    assert [v for v in ("Q1", "Q2", "F1") if has_source(talk, v)] == ["F1"]


def test_a_tool_is_not_taken_for_another_of_a_like_name():
    talk = returned(["A1"], tool="orders_list")
    assert not has_source(talk, "A1", "orders.list", tools=["orders.list", "orders_list"])


def test_messages_can_be_added_a_few_at_a_time():
    talk = Conversation()
    talk.add_messages("openai", [call("a", '{"q": "Q1"}')])
    before = copy.deepcopy(talk)
    talk.add_messages("openai", [answer('["A1", "Q1"]')])
    assert [has_source(t, v) for t in (talk, before) for v in ("A1", "Q1")] == [1, 0, 0, 0]


def test_messages_of_another_provider_are_refused_and_add_nothing():
    talk = Conversation()
    with pytest.raises(ValueError, match=r"messages\[1\] is not a message of openai"):
        talk.add_messages("openai", [user("openai", "U1"), user("gemini", "U2")])
    assert not has_source(talk, "U1")
    with pytest.raises(ValueError, match="unknown target"):
        Conversation.from_messages("opanai", [])


def test_what_is_not_text_or_json_is_refused():
    with pytest.raises(TypeError, match="must be a str, not list"):
        Conversation().add_user(["hello"])
    with pytest.raises(TypeError, match="expected JSON data, not object"):
        Conversation().add_result("list", {}, object())


@pytest.mark.slow
@pytest.mark.parametrize("length", [1, 1_000_000])
def test_a_history_past_the_limit_is_refused_without_being_read_to_its_end(length):
    endless = itertools.repeat(user("gemini", "x" * length))
    with pytest.raises(ValueError, match="at most 16,000,000 characters"):
        Conversation.from_messages("gemini", endless)


def test_a_growing_conversation_forgets_at_the_limit(monkeypatch, caplog):
    monkeypatch.setattr(transcript, "MAX_CHARACTERS", 1000)
    talk = Conversation()
    talk.add_user("U1")
    talk.add_result("list", {}, ["A1", "x" * 1000])
    assert (has_source(talk, "U1"), has_source(talk, "A1")) == (True, False)
    talk.add_user("U2 " + "x" * 990)
    assert (has_source(talk, "U1"), has_source(talk, "U2")) == (False, True)
    assert len(caplog.records) == 2


@pytest.mark.parametrize(("depth", "is_read"), [(150, True), (100_000, False)])
def test_a_result_that_is_nested_too_deeply_is_no_source(depth, is_read):
    deep = "[" * depth + json.dumps("A1") + "]" * depth
    talk = Conversation.from_messages("openai", [call("a"), answer(deep)])
    assert has_source(talk, "A1") == is_read
