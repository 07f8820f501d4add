"""A model must be able to mend its call from the error alone."""

import re

import pytest
from toolcheck._contract.sentences import _SENTENCES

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
    for english, chinese in _SENTENCES.values():
        assert set(re.findall(r"\{\w+}", english)) == set(re.findall(r"\{\w+}", chinese))


@pytest.mark.parametrize(
    ("pattern", "text", "code"),
    [
        (r"^[\w-.]+$", "a-b.c", "OK"),
        (r"^[\w-.]+$", "a,b", "INVALID_ARGUMENT"),
        (r"^\d+$", "１２", "INVALID_ARGUMENT"),
        (r"^(?=.*\d)(?!.*\s).{4,}$", "abc1", "OK"),
        (r"^(?=.*\d)(?!.*\s).{4,}$", "ab c1", "INVALID_ARGUMENT"),
        (r"^(?!\s*$)", "x" * 500_000, "OK"),
        (r"^(?!a)b|a$", "a", "OK"),
        (r"(?<=a)b", "ab", "OK"),
        (r"(?<=a)b", "cb", "INVALID_ARGUMENT"),
        (r"(?=.*a)(?=.*b)x", "c" * 100_000, "LIMIT_EXCEEDED"),
        (r"^(?=.*a)(a+)+\1$", "a" * 40 + "b", "LIMIT_EXCEEDED"),
        (r"^(a+)+$", "a" * 40 + "b", "INVALID_ARGUMENT"),
    ],
    ids=lambda value: value[:20],
)
def test_patterns_have_their_ecma_meaning_and_a_bounded_cost(pattern, text, code):
    assert judged(closed(v={"pattern": pattern}), {"v": text})[0].code == code


def test_a_pattern_that_gives_up_never_lets_a_call_pass():
    hard = {"pattern": r"(?=.*a)(?=.*b)x"}
    assert judged(closed(v={"not": hard}), {"v": "c" * 5000})[0].code == "LIMIT_EXCEEDED"
    keyed = {"patternProperties": {hard["pattern"]: False}}
    assert judged(keyed, {"c" * 5000: 1})[0].code == "LIMIT_EXCEEDED"
    assert judged(closed(v=hard), {"v": "xab"})[0].code == "OK"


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
            closed(a={"type": "integer"}, b={"type": "number"}),
            '{"a": 5.0, "b": 5.0}',
            {"a": 5, "b": 5.0},
        ),
        (closed(a={"type": "integer"}), '{"a": 9007199254740993.0}', {"a": 9007199254740993}),
        (closed(a={"type": "integer"}), '{"a": 1e23}', {"a": 10**23}),
    ],
)
def test_defaults_and_whole_floats(schema, sent, got):
    assert repr(judged(schema, sent)[1]) == repr([got])
