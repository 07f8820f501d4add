"""Message lists: reading one never crashes, and gives no source to what nobody supplied."""

import json

from toolcheck import Conversation
from toolcheck._guard.checks.sources.results import scalars
from toolcheck._guard.checks.sources.wording import fold
from toolcheck._providers.entries import UserText
from toolcheck._providers.history import read_history

from support.replies import TARGETS, response_of
from support.sources import exchange, has_source, user
from support.tools import CALLER, make_box, make_tool


def conversations(data):
    target = TARGETS[data[0] % len(TARGETS)]
    try:
        messages = json.loads(data[1:])
    except (ValueError, RecursionError):
        messages = [user(target, data[1:].decode(errors="surrogateescape"))]
    messages = messages if type(messages) is list else [messages]
    try:
        talk = Conversation.from_messages(target, messages)
    except ValueError as error:
        assert str(error).endswith(f"is not a message of {target}")
        return
    said = [fold(e.text) for e in read_history(target, messages) if isinstance(e, UserText)]
    values = {*scalars(messages), "A1001", "kim@example.co"}
    for value in values:
        if has_source(talk, value, "user"):
            assert any(_letters(fold(value)) in _letters(text) for text in said)
        has_source(talk, value, "*", "tool#/a/*")
    talk.add_result("mirror", {"sent": list(values)}, dict.fromkeys(values, "own value"))
    assert not any(has_source(talk, value, "mirror") for value in values - {"own value"})


def _letters(text):
    return "".join(filter(str.isalnum, text))


def conversation_seeds():
    box = make_box(make_tool(run=lambda args, ctx: {"a": ["B2", 7], **args}))
    outcome = box.call("tool", {}, CALLER)
    for index, target in enumerate(TARGETS):
        messages = [user(target, "查一下订单A1001, for kim@example.co.")]
        if target == "mcp":
            answer = {"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": {"a": ["B2"]}}}
            messages += [response_of(target, ("tool", {"q": "Q1"})), answer]
        else:
            messages += exchange(box, target, CALLER, ("tool", {"q": "Q1"}), ("gone", {}))[1]
            messages.append(box.outcome_message(target, "tool", outcome))
        yield bytes([index]) + json.dumps(messages, ensure_ascii=False).encode()
