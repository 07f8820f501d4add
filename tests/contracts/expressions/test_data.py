"""Expressions over data that a schema describes: types, faults and limits."""

import decimal
from decimal import Decimal

import pytest
from toolcheck._contracts.expressions import (
    DYN,
    Declared,
    EvaluationError,
    ExpressionError,
    Misshapen,
    OutOfSteps,
    compile_expression,
)
from toolcheck._contracts.schema.schema import Schema

MONEY = {"type": "string", "format": "decimal"}
ORDER = {
    "type": "object",
    "required": ["count"],
    "properties": {
        "count": {"type": "integer"},
        "weight": {"type": "number"},
        "size": {"type": "number", "enum": [1, 3]},
        "total": MONEY,
        "status": {"enum": ["paid", "refunded"]},
        "note": {"type": ["string", "null"]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "prices": {"type": "object", "additionalProperties": MONEY},
        "payer": {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/line"}]},
        "extra": {"type": "object"},
    },
    "if": {"required": ["note"]},
    "then": {"properties": {"fee": MONEY}},
    "$defs": {"line": {"type": "object", "properties": {"price": MONEY}}},
}
TYPE = Declared(Schema(ORDER), "order", verify=True)


def value(text, **data):
    return compile_expression(text, {"order": TYPE}).evaluate({"order": TYPE.read(data)})


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("order.count / 2 == 3", {"count": 7.0}),
        ("order.weight / 2 == 3.5 && order.size / 2 == 1.5", {"weight": 7, "size": 3}),
        ("order.extra.n / 2 == 3.5", {"extra": {"n": 7}}),
        ("order.total == 19.9 && order.fee == 1", {"total": "19.90", "fee": "1"}),
        ("order.lines.map(l, l.price).sum() == .3", {"lines": [{"price": ".1"}, {"price": ".2"}]}),
        ("dyn(order).prices == {'a': 1.5}", {"prices": {"a": "1.50"}}),
        ("order.prices.all(k, order.prices[k] > 9)", {"prices": {"a": "10"}}),
        ("order.note == null && order.payer.price > 0", {"note": None, "payer": {"price": "1"}}),
        ("order['count'] == 1", {"count": 1, "weight": "not read"}),
        ("order.note == 'x' || true", {}),
    ],
)
def test_the_schema_decides_the_type_of_a_value(text, data):
    assert value(text, **data) is True


def test_the_application_s_decimal_context_changes_nothing():
    with decimal.localcontext(prec=2):
        assert value("-order.weight + 0.001 == -1234.566", weight=Decimal("1234.567")) is True


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("order.count == 1", {}),
        ("has(order.count)", {}),
        ("order.count == 1", {"count": "1"}),
        ("order.count == 1", {"count": True}),
        ("order.count == 1", {"count": 1.5}),
        ("order.count == 1", {"count": None}),
        ("order.weight > 1", {"weight": float("nan")}),
        ("order.total > 1", {"total": "NaN"}),
        ("order.status != 'refunded'", {"status": "REFUNDED"}),
        ("order.lines.exists(l, l.price > 1)", {"lines": [{"price": []}, {"price": "2"}]}),
        ("size(order.lines) == 0", {"lines": {}}),
    ],
)
def test_no_operator_absorbs_a_value_that_breaks_its_schema(text, data):
    with pytest.raises(Misshapen, match=r"^order\."):
        value(f"{text} || true", **data)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("1 < order.cuont", "order has no field cuont; did you mean count? (at character 11:"),
        ("order.lines.all(l, l.prize > 0)", "order.lines[] has no field prize; did you mean price"),
        ("has(order.notes)", "did you mean note?"),
        ("order.payer['prise'] > 0", "did you mean price?"),
        ("ordr.count", "did you mean order?"),
        ("order.count == '1'", "int is never equal to string"),
        ("order.status in [1, 2]", "string is never equal to int"),
        ("order.total + 'x'", "+ cannot take double and string"),
        ("order.count && true", "expected bool, not int"),
        ("order.note.startswith('a')", "did you mean startsWith?"),
        ("sum(order.lines)", "as in x.sum(...)"),
        ("order.lines.sum()", "sum cannot take a list of map"),
        ("order.note.matches(order.note)", "a valid pattern in quotes"),
        ("order.note.matches('[[:alpha:]]')", "as in [A-Za-z]"),
        ("duration('30d')", "a duration is written like 1h30m"),
        ("true and true", "write &&"),
        ("order.count = 1", "write =="),
        ("'open", "not closed"),
        ("(1", "expected ) (at the end)"),
        ("1 + " * 1000 + "1", "longer than 4000 characters"),
        ("(" * 1000 + "1" + ")" * 1000, "nested over 50 deep"),
        ("1+" * 1000 + "1", "nested over 100 deep"),
        ("!" * 3000 + "true", "nested over 100 deep"),
        ("order" + "['a']" * 700, "nested over 100 deep"),
        ("1e999999999", "out of range"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_found_before_any_data_is_seen(text, fault):
    with pytest.raises(ExpressionError) as raised:
        compile_expression(text, {"order": TYPE})
    assert fault in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "n.all(a, n.all(b, n.all(c, true)))",
        "n.exists(a, n.exists(b, 1 / 0 == 1))",
        "n.all(a, !(-1 in n))",
        "['ab']" + ".map(s, s + s)" * 40 + " == []",
        "[[1]]" + ".map(s, s + s)" * 40 + " == []",
        "[1]" + ".map(s, [s, s])" * 40 + ".all(s, s == s)",
    ],
    ids=range(6),
)
def test_costly_work_is_stopped_and_no_operator_absorbs_that(text):
    with pytest.raises(OutOfSteps):
        compile_expression(f"{text} || true", {"n": DYN}).evaluate({"n": DYN.read([1] * 2000)})


def test_a_number_cannot_grow_without_end():
    with pytest.raises(EvaluationError, match="too many digits"):
        value("[1.1]" + ".map(x, x * x)" * 40)
