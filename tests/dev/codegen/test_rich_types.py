"""A typed handler gets Python's own types, and nothing is lost on the way."""

import json
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest
from toolcheck import Conversation

from support.projects import toolcheck, write_json
from support.tools import (
    CALLER,
    Recorder,
    closed,
    import_module,
    make_box,
    write_package,
)

LONG = "12345678901234567890.12"
ID = "123E4567-E89B-12D3-A456-426614174000"
INDIA = timezone(timedelta(hours=5, minutes=30))


def text(name, **more):
    return {"type": "string", "format": name, **more}


def number(**more):
    return {"type": "number", "format": "decimal", **more}


ARGUMENTS = closed(
    at=text("date-time"),
    date=text("date"),
    time=text("time"),
    id={"type": ["string", "null"], "format": "uuid"},
    amount=number(minimum=0.1, multipleOf=0.01),
    price=text("decimal", minimum=0),
    ratio={"type": "number", "exclusiveMaximum": 1},
    count={"type": "integer"},
    when={"anyOf": [text("date"), text("date-time"), {"const": "now"}]},
    limit={"anyOf": [text("decimal"), {"const": "all"}]},
    either={"anyOf": [text("decimal", maximum=1), text("decimal", minimum=5), text("date")]},
    label={"anyOf": [text("date-time"), {"type": "string"}]},
    days={"type": "object", "additionalProperties": {"type": "array", "items": text("date")}},
    money={"$ref": "_shared.json#/$defs/Money"},
)
BIG = {"type": "number", "minimum": 500}
FILES = {
    "_shared.json": {"$defs": {"Money": closed(fee=number(default=0.1))}},
    "t.json": {"name": "t", "risk": "read", "parameters": ARGUMENTS},
    "pay.json": {
        "name": "pay",
        "risk": "write",
        "confirm_if": {"properties": {"amount": BIG}},
        "parameters": closed(["amount"], amount={**number(), "type": ["number", "string"]}),
        "returns": closed(["paid", "at"], paid=text("decimal"), at=text("date-time")),
    },
    "sit.json": {
        "name": "sit",
        "risk": "write",
        "parameters": closed(seat={"type": "integer", "x-from": ["user"]}, tip=number()),
    },
    "spend.json": {
        "name": "spend",
        "risk": "write",
        "budgets": [{"name": "a_day", "sum": "/amount", "max": 0.3, "within": "24h"}],
        "parameters": closed(["amount"], amount={**number(), "type": ["number", "string"]}),
    },
}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return write_package(tmp_path_factory.mktemp("rich"), FILES)


def called(package, arguments, **options):
    run = Recorder()
    box = make_box(import_module(package, "t").bind(run=run), **options)
    return box.call("t", arguments, CALLER), run.runs


@pytest.mark.parametrize(
    ("key", "sent", "got"),
    [
        ("at", '"2026-01-31t09:30:00.5z"', datetime(2026, 1, 31, 9, 30, 0, 500_000, UTC)),
        ("at", '"2026-01-31T09:30:00.000001000+05:30"', datetime(2026, 1, 31, 9, 30, 0, 1, INDIA)),
        ("date", '"2024-02-29"', date(2024, 2, 29)),
        ("time", '"09:30:00+05:30"', time(9, 30, tzinfo=INDIA)),
        ("id", f'"{ID}"', UUID(ID)),
        ("id", "null", None),
        ("amount", "19.90", Decimal("19.90")),
        ("amount", "20", Decimal(20)),
        ("amount", LONG, Decimal(LONG)),
        ("price", f'"{LONG}0"', Decimal(f"{LONG}0")),
        ("ratio", "0.50", 0.5),
        ("count", "9007199254740993.0", 9007199254740993),
        ("count", "5.0", 5),
        ("when", '"2026-01-31"', date(2026, 1, 31)),
        ("when", '"2026-01-31T00:00:00Z"', datetime(2026, 1, 31, tzinfo=UTC)),
        ("when", '"now"', "now"),
        ("limit", '"all"', "all"),
        ("limit", '"1.50"', Decimal("1.50")),
        ("either", '"2026-01-31"', date(2026, 1, 31)),
        ("either", '"5.0"', Decimal("5.0")),
        ("label", '"2016-12-31T23:59:60Z"', "2016-12-31T23:59:60Z"),
        ("days", '{"a": ["2026-01-31"]}', {"a": [date(2026, 1, 31)]}),
    ],
)
def test_a_value_arrives_as_its_type(package, key, sent, got):
    result, runs = called(package, f'{{"{key}": {sent}}}')
    assert (result.code, repr(getattr(runs[0], key))) == ("OK", repr(got))


@pytest.mark.parametrize(
    ("key", "sent", "error"),
    [
        ("at", '"2016-12-31T23:59:60Z"', "at: must not be a leap second"),
        ("time", '"23:59:60Z"', "time: must not be a leap second"),
        ("at", '"2026-01-31T09:30:00.0000001Z"', "at: must have at most 6 digits after"),
        ("days", '{"a": ["0000-01-01"]}', "days.a[0]: must not be in the year 0000"),
        ("at", '"2026-01-31T09:30:00"', "at: must have the format date-time"),
        ("amount", "0.09999999999999999999999", "amount: must be at least 0.1"),
        ("amount", f"{LONG}1", "amount: must be a multiple of 0.01"),
        ("amount", "1e-999999999", "numbers must have at most 308 digits"),
        ("price", '"-0.01"', "price: must be at least 0"),
        *(
            ("price", f'"{bad}"', "price: must be a decimal")
            for bad in ("NaN", "1_0", "1\\n", "１")
        ),
        ("limit", '"some"', "limit: must be a decimal number"),
        ("either", '"3"', "either: must be at most 1"),
        ("when", "1.5", "when: must be a string"),
        ("ratio", "0.99999999999999999999", "is not valid once rounded"),
    ],
)
def test_what_the_schema_or_the_type_cannot_take_is_refused(package, key, sent, error):
    result, runs = called(package, f'{{"{key}": {sent}}}')
    assert error in result.errors[0] and not runs


def test_a_decimal_keeps_its_digits_from_a_mapping_a_repair_and_a_default(package):
    for sent in (
        {"amount": Decimal(LONG)},
        {"amount": LONG},
        f'```json\n{{"arguments": {{"amount": {LONG}}}}}\n```',
        json.dumps(f'{{"amount": {LONG}}}'),
    ):
        assert str(called(package, sent, repair=True)[1][0].amount) == LONG
    assert repr(called(package, {"money": {}})[1][0].money.fee) == "Decimal('0.1')"


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_decimal_survives_a_condition_the_store_and_a_replay(package, store, tmp_path, quote):
    pay, paid = import_module(package, "pay"), []

    def run(args, ctx):
        paid.append(str(args.amount))
        return pay.Result(paid=args.amount, at=datetime(2026, 1, 31, tzinfo=UTC))

    def call(amount, key):
        return box.call("pay", f'{{"amount": {quote}{amount}{quote}}}', CALLER, idempotency_key=key)

    box = make_box(pay.bind(run=run), store=store, audit=tmp_path / "audit.jsonl")
    assert call("499.99999999999999999999", "small").code == "OK"
    waiting = call(f"{LONG}0", "big").pending
    assert LONG in waiting.preview.summary and LONG in json.dumps(waiting.to_dict())

    box = make_box(pay.bind(run=run), store=store, audit=tmp_path / "audit.jsonl")
    data = {"paid": f"{LONG}0", "at": "2026-01-31T00:00:00Z"}
    assert box.confirm(waiting.id, CALLER).data == data
    assert call(f"{LONG}0", "big").data == data
    assert call(f"{LONG}1", "big").code == "IDEMPOTENCY_CONFLICT"
    assert paid == ["499.99999999999999999999", f"{LONG}0"]


@pytest.mark.parametrize("amended", [{"amount": Decimal(f"{LONG}0")}, f'{{"amount": {LONG}0}}'])
def test_an_amendment_keeps_its_digits(package, tmp_path, amended):
    run = Recorder()
    box = make_box(import_module(package, "pay").bind(run=run), store=tmp_path / "state.db")
    first = box.call("pay", '{"amount": 600}', CALLER).pending
    box.confirm(box.amend(first.id, CALLER, amended).pending.id, CALLER)
    assert [str(args.amount) for args in run.runs] == [f"{LONG}0"]


def test_a_budget_adds_decimals_exactly(package, store):
    box = make_box(import_module(package, "spend").bind(run=Recorder()), store=store)
    amounts = ["0.1", "0.20000000000000000001", '"0.2"', "0.00000000000000000001"]
    codes = [box.call("spend", f'{{"amount": {amount}}}', CALLER).code for amount in amounts]
    assert codes == ["OK", "BUDGET_EXCEEDED", "OK", "BUDGET_EXCEEDED"]


def test_a_whole_number_with_a_point_has_the_source_of_its_integer(package, tmp_path):
    box = make_box(import_module(package, "sit").bind(run=Recorder()), store=tmp_path / "state.db")
    talk = Conversation()
    talk.add_user("Seat 12, please.")
    codes = [
        box.call("sit", f'{{"seat": {n}.0}}', CALLER, conversation=talk).code for n in (12, 13)
    ]
    assert codes == ["OK", "NEED_CONFIRM"]


@pytest.mark.slow
def test_a_project_that_asked_for_plain_types_runs_but_is_not_generated_over(example):
    assert toolcheck("generate", cwd=example).returncode == 0
    settings, table = example / "pyproject.toml", "[tool.toolcheck]\n"
    before = settings.read_text()
    settings.write_text(before.replace(table, f'{table}types = "plain"\n'))
    call = '{"name": "add_order_note", "arguments": {}}'
    assert "INVALID_ARGUMENT" in toolcheck("validate", "-", stdin=call, cwd=example).stdout
    write_json(example / "schemas/pay.json", FILES["pay.json"])
    refused = toolcheck("generate", cwd=example)
    assert refused.returncode == 2 and "Change the handlers of" in refused.stderr
    assert not (example / "generated/pay.py").exists()
    settings.write_text(before.replace(table, f'{table}types = "rich"\n'))
    assert toolcheck("generate", cwd=example).returncode == 0
    call = '{"name": "pay", "arguments": {"amount": "abc"}}'
    assert "must be a decimal" in toolcheck("validate", "-", stdin=call, cwd=example).stdout
