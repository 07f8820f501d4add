"""A model must be able to mend its call from the error alone."""

import re

import pytest
from toolcheck._base.text.messages import _MESSAGES

from support.tools import closed, judged

CARD = closed(["kind", "number"], kind={"const": "card"}, number={"type": "string"})
CASH = closed(["kind", "cents"], kind={"const": "cash"}, cents={"type": "integer"})


@pytest.mark.parametrize(
    ("schema", "value", "error"),
    [
        ({"enum": ["sms", "email", "1", 1]}, "fax", 'v: must be one of sms, email, "1", 1'),
        ({"type": "integer"}, "5", "v: must be an integer"),
        ({"type": "integer"}, True, "v: must be an integer"),
        ({"type": ["string", "null"]}, 5, "v: must be a string or null"),
        ({"maximum": 10}, 11, "v: must be at most 10"),
        ({"minLength": 5}, "x", "v: must have at least 5 character(s)"),
        ({"pattern": "^A\\d+$"}, "A1\n", "v: must match the pattern ^A\\d+$"),
        ({"format": "date"}, "soon", "v: must have the format date, such as 2026-01-31"),
        ({"format": "email"}, "Bob <b@example.com>", "v: must have the format email"),
        (
            {"minLength": 5, "pattern": "^A", "x-message": "请填写订单号。"},
            "x",
            "v: 请填写订单号。",
        ),
        (closed(["a"], a={"enum": ["x", "y"]}), {}, "v.a: is required, and must be one of x, y"),
        (closed(dryRun={}), {"dry_run": 1}, "v.dry_run: is not a known key; did you mean dryRun?"),
        (closed(a={}), {"01": 1}, "v.01: is not a known key; the keys are a"),
        ({"items": closed(n={"type": "integer"})}, [{}, {"n": "x"}], "v[1].n: must be an integer"),
        (
            {"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 1}]},
            0,
            "v: must be at least 1",
        ),
        (
            {"anyOf": [{"const": "a"}, {"enum": ["b"]}, {"type": "null"}]},
            0,
            "v: must be one of a, b, null",
        ),
        (
            {"oneOf": [CARD, CASH]},
            {"kind": "cash", "cents": "5"},
            "v.cents: must be an integer (nearest alternative: kind=cash)",
        ),
        ({"oneOf": [CARD, CASH]}, {"kind": "cheque"}, "v.kind: must be one of card, cash"),
        (
            {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
            {},
            "v: must have at least one of a, b",
        ),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1}, "v.b: is required when a is given"),
        (
            {"allOf": [{"properties": {"size": {}}}], "unevaluatedProperties": False},
            {"sise": 1},
            "v.sise: is not a known key; did you mean size?",
        ),
        (
            {"propertyNames": {"maxLength": 1}},
            {"ab": 1},
            "v.ab: the key must have at most 1 character(s)",
        ),
    ],
)
def test_an_error_says_where_and_what_is_expected(schema, value, error):
    result, runs = judged(closed(v=schema), {"v": value})
    assert (result.code, result.errors, runs) == ("INVALID_ARGUMENT", (error,), [])


def test_violations_stop_at_twenty_and_keep_their_order_however_the_keys_came():
    schema = closed(**{f"k{i:02}": {"type": "string"} for i in range(30)})
    arguments = {f"k{i:02}": i for i in range(30)}
    forward, backward = (
        judged(schema, arguments)[0],
        judged(schema, dict(reversed(arguments.items())))[0],
    )
    assert forward.violations == backward.violations
    assert [(v.path, v.rule) for v in forward.violations] == [
        (f"k{i:02}", "type") for i in range(20)
    ]


def test_chinese_messages():
    result, _ = judged(closed(v={"enum": ["a", "b"]}), {"v": 1}, language="zh")
    assert (result.message, result.errors) == ("参数不合法。", ("v: 必须是以下之一：a, b",))


def test_both_languages_of_each_sentence_take_the_same_fields():
    for english, chinese in _MESSAGES.values():
        assert set(re.findall(r"\{\w+}", english)) == set(re.findall(r"\{\w+}", chinese))
