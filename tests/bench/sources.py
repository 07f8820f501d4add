"""Checking `x-from`: how it grows with the conversation, and what a prepared one costs a call."""

import json
import random
import time

from toolcheck import Conversation

from bench.measure import Row, interleaved
from bench.workload import CALLER
from support.tools import closed, make_box, make_tool

ROUNDS = 9
MEGABYTE = 1_000_000
WORDS = ("please", "check", "my", "order", "the", "parcel", "was", "late", "and", "refund", "it")


def messages_of(size):
    """Turns of about equal parts user text and results. The last names the values to be sent."""
    rng, messages, length = random.Random(1), [], 0
    while length < size:
        ids = [f"A{rng.randrange(10**7)}" for _ in range(12)]
        address = f"kim.{rng.randrange(10**6)}@example.com"
        said = " ".join([*rng.choices(WORDS, k=80), ids[0], address])
        function = {"name": "search", "arguments": json.dumps({"order": ids[0]})}
        orders = [{"id": order, "status": "paid", "cents": 1999} for order in ids]
        turn = [
            {"role": "user", "content": said},
            {"role": "assistant", "tool_calls": [{"id": ids[0], "function": function}]},
            {"role": "tool", "tool_call_id": ids[0], "content": json.dumps({"orders": orders})},
        ]
        messages += turn
        length += len(json.dumps(turn))
    return messages, json.dumps({"order": ids[-1], "notify": address, "cents": 1999})


def box_with(**marks):
    text = {"type": "string", "maxLength": 60}
    members = {key: {**text, **marks} for key in ("order", "notify")}
    parameters = closed(["order"], **members, cents={"type": "integer", "minimum": 1})
    return make_box(make_tool(parameters, run=lambda args, ctx: None, unsourced="refuse"))


def run():
    plain, marked = box_with(), box_with(**{"x-from": ["user", "*"]})

    def from_scratch(size):
        messages, sent = messages_of(size)

        def read_and_call():
            talk = Conversation.from_messages("openai", messages)
            assert marked.call("tool", sent, CALLER, conversation=talk).success

        return read_and_call

    sizes = {"0.25 MB": MEGABYTE // 4, "1 MB": MEGABYTE, "4 MB": 4 * MEGABYTE}
    taken = interleaved({name: from_scratch(size) for name, size in sizes.items()}, 3)
    each = {name: taken[name] / size for name, size in sizes.items()}
    for name in ("1 MB", "4 MB"):
        work = f"reading and checking, for each byte: {name} / 0.25 MB"
        yield Row(work, each[name] / each["0.25 MB"], 1.5, f"{taken[name] * 1000:.0f} ms")

    messages, sent = messages_of(MEGABYTE)
    talk = Conversation.from_messages("openai", messages)
    invented = json.dumps({"order": "B1", "notify": "kim@example.com", "cents": 1999})
    assert marked.call("tool", sent, CALLER, conversation=talk).success
    assert marked.call("tool", invented, CALLER, conversation=talk).code == "UNSOURCED_VALUE"
    contenders = {
        "plain": calling(plain, sent, None),
        "sourced": calling(marked, sent, talk),
    }
    taken = interleaved(contenders, ROUNDS)
    detail = f"{taken['sourced'] * 1e6:.1f} µs / {taken['plain'] * 1e6:.1f} µs"
    work = "two marked values, a prepared 1 MB / a plain call"
    yield Row(work, taken["sourced"] / taken["plain"], 5, detail)


def calling(box, sent, talk, calls=2000):
    def batch():
        started = time.perf_counter()
        for _ in range(calls):
            box.call("tool", sent, CALLER, conversation=talk)
        return (time.perf_counter() - started) / calls

    return batch
