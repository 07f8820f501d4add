import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from support.tools import CALLER, Recorder, closed, judged, make_box, make_tool

LINK = {"$ref": "#/$defs/Link", "default": {}}
EVERYTHING = {"properties": {"kind": {"const": "all", "default": "all"}}}
BY_TAG = {
    "properties": {"kind": {"const": "tag", "default": "tag"}, "tag": {}},
    "required": ["tag"],
}
BY_MODE = {
    "properties": {"mode": {"default": "soft"}},
    "if": {"properties": {"mode": {"const": "hard"}}},
    "then": {"properties": {"purge": {"default": True}}},
    "else": {"properties": {"days": {"default": 30}}},
}
BY_INNER_MODE = {
    **BY_MODE,
    "properties": {"how": {"properties": BY_MODE["properties"]}},
    "if": {"properties": {"how": BY_MODE["if"]}},
}


@pytest.mark.parametrize(
    ("schema", "sent", "got"),
    [
        (closed(a={"default": 1}, b=closed(c={"default": 2})), {}, {"a": 1}),
        (closed(b=closed(c={"default": 2})), {"b": {}}, {"b": {"c": 2}}),
        (closed(b={**closed(c={"default": 2}), "default": {}}), {}, {"b": {"c": 2}}),
        (
            closed(b={"items": closed(c={"default": 2})}),
            {"b": [{}, {"c": 3}]},
            {"b": [{"c": 2}, {"c": 3}]},
        ),
        (closed(a={"type": "string", "default": None}), {}, {}),
        (closed(a={"type": ["string", "null"], "default": "x"}), {"a": None}, {"a": None}),
        ({**closed(a={"default": 1}, b={}), "not": {"required": ["a", "b"]}}, {"b": 1}, {"b": 1}),
        (
            closed(a={"items": closed(n={"default": 1}), "uniqueItems": True}),
            {"a": [{}, {"n": 1}]},
            {"a": [{}, {"n": 1}]},
        ),
        (
            closed(a={"items": closed(id={}, n={"default": 1}), "uniqueItems": True}),
            {"a": [{"id": 1}, {}, {"n": 1}]},
            {"a": [{"id": 1, "n": 1}, {}, {"n": 1}]},
        ),
        (
            closed(a={"type": "integer"}, b={"type": "number"}),
            '{"a": 5.0, "b": 5.0}',
            {"a": 5, "b": 5.0},
        ),
        (closed(a={"type": "integer"}), '{"a": 9007199254740993.0}', {"a": 9007199254740993}),
        (closed(a={"anyOf": [EVERYTHING, BY_TAG]}), {"a": {}}, {"a": {"kind": "all"}}),
        (
            closed(a={"anyOf": [EVERYTHING, BY_TAG]}),
            {"a": {"tag": 1}},
            {"a": {"tag": 1, "kind": "tag"}},
        ),
        (BY_MODE, {}, {"mode": "soft", "days": 30}),
        (BY_MODE, {"mode": "hard"}, {"mode": "hard", "purge": True}),
        (BY_INNER_MODE, {"how": {}}, {"how": {"mode": "soft"}, "days": 30}),
        (
            closed(a={"anyOf": [{"type": "boolean", "default": True}, {"type": "null"}]}),
            {},
            {"a": True},
        ),
        (closed(a={"anyOf": [{"type": "boolean", "default": True}, {"type": "string"}]}), {}, {}),
        (
            {**closed(a=LINK), "$defs": {"Link": closed(n={"default": 1}, next=LINK)}},
            {},
            {"a": {"n": 1, "next": {"n": 1}}},
        ),
        (closed(a={"type": "integer"}), '{"a": 1e23}', {"a": 10**23}),
    ],
)
def test_defaults_and_whole_floats(schema, sent, got):
    assert repr(judged(schema, sent)[1]) == repr([got])


def test_the_first_calls_of_many_threads_all_get_their_defaults():
    defaults = {f"list_{number}": [{}] for number in range(30)}
    parameters = closed(**{key: {"default": value} for key, value in defaults.items()})
    run, start, interval = Recorder(), Barrier(8), sys.getswitchinterval()

    def first_call(box):
        start.wait()
        box.call("tool", "{}", CALLER)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            for _ in range(20):
                list(pool.map(first_call, [make_box(make_tool(parameters, run=run))] * 8))
    finally:
        sys.setswitchinterval(interval)
    assert run.runs == [defaults] * 160
