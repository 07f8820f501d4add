"""Streams that are too large, too deep, or hold values of the wrong type."""

import json

import pytest
from toolcheck import StreamJoiner
from toolcheck._providers.joining import MAX_CHARACTERS, MAX_DEPTH, MAX_PARTS
from toolcheck._providers.wire import listed

from fuzz.streams import stream_seeds, streams
from support.streams import delta, entry
from support.tools import CALLER, Recorder, make_box, make_tool


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    return value


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        (lambda: [delta(content="x" * (MAX_CHARACTERS // 4))] * 5, "16,777,216 characters"),
        (lambda: (entry(n, f"c{n}", "pay") for n in range(1, MAX_PARTS + 1)), "10,000 calls"),
        (lambda: [entry(1, "b", "pay", nested(MAX_DEPTH + 1))], "nested at most 150 deep"),
        (lambda: [entry(1, "b", "pay", nested(100_000))], "nested at most 150 deep"),
        (lambda: ["data: {}"], "not text"),
    ],
)
def test_a_stream_past_a_limit_is_refused_and_runs_nothing(chunks, cause):
    joiner, pay = StreamJoiner("openai"), Recorder()
    joiner.add(entry(0, "a", "pay", '{"cents": 25}'))
    with pytest.raises(ValueError, match=cause):
        for chunk in chunks():
            joiner.add(chunk)
    assert (joiner.ended, joiner.stop_reason) == (False, "error")
    if "calls" not in cause:
        make_box(make_tool(name="pay", run=pay)).respond("openai", joiner, CALLER)
        assert pay.runs == []


JUNK = (
    None,
    True,
    7,
    1.5,
    "",
    "x\ud800",
    "tool_use",
    "function_call",
    [],
    [[]],
    [{}],
    {},
    {"a": {}},
)


def with_junk(value):
    """Every copy of `value` in which one member, at any depth, is something else."""
    yield from JUNK
    if isinstance(value, dict):
        for key, member in value.items():
            yield from ({**value, key: other} for other in with_junk(member))
    elif isinstance(value, list):
        for at, member in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in with_junk(member))


@pytest.mark.slow
def test_no_value_of_the_wrong_type_anywhere_in_a_stream_breaks_the_joiner():
    for seed in stream_seeds():
        for chunks in with_junk([json.loads(line) for line in seed[1:].splitlines()]):
            streams(seed[:1] + "\n".join(map(json.dumps, listed(chunks))).encode())
