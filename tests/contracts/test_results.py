"""What a handler returns is carried exactly, or refused with a message that names the place."""

import json
import logging
import sqlite3
from collections import deque, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import IntEnum, StrEnum
from pathlib import PurePosixPath
from uuid import UUID

import pytest
import sqlalchemy
from pydantic import BaseModel, field_serializer
from toolcheck import Ok

from support.docs import code_blocks, run_example
from support.tools import (
    CALLER,
    Recorder,
    closed,
    import_module,
    make_box,
    make_tool,
    write_package,
)

LONG = "12345678901234567890.123456789"
SECRET = "hunter2-hunter2"


@dataclass
class Line:
    price: Decimal
    tags: set


class Loud(BaseModel):
    word: str

    @field_serializer("word")
    def refuse(self, word):
        raise ValueError(word)


def sqlalchemy_rows(statement):
    with sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.NullPool).connect() as db:
        return db.execute(sqlalchemy.text(statement)).all()


def sqlite_row(statement):
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    row = db.execute(statement).fetchone()
    db.close()
    return row


def holding_itself():
    found = []
    found.append(found)
    return found


def result_of(value, schema=None):
    keys = {} if schema is None else {"returns": closed(v=schema)}
    return make_box(make_tool(run=Recorder({"v": value}), **keys)).call("tool", "", CALLER)


@pytest.mark.parametrize(
    ("value", "schema", "data"),
    [
        ({10, 9, "b", "a", (1,)}, None, [9, 10, "a", "b", [1]]),
        (deque([range(2), {"a": 1}.keys()]), None, [[0, 1], ["a"]]),
        ("订单".encode(), None, "订单"),
        (b"\xff\x00", {"type": "string", "contentEncoding": "base64"}, "/wA="),
        (timedelta(days=400, seconds=61), {"format": "duration"}, "P400DT0H1M1S"),
        (timedelta(microseconds=-1500), None, "-PT0H0M0.0015S"),
        (PurePosixPath("/srv/a b"), None, "/srv/a b"),
        (sqlalchemy_rows("select 1 as id, 'x' as name"), None, [{"id": 1, "name": "x"}]),
        (sqlalchemy_rows("select 1 as keys")[0], None, {"keys": 1}),
        (sqlalchemy_rows("select 1 as id")[0]._mapping, None, {"id": 1}),
        (sqlite_row("select 1 as id"), None, {"id": 1}),
        (namedtuple("Pair", "a b")(1, 2), None, [1, 2]),
        ({"cut \ud83d": "\ud83d\ude00 \udc80"}, None, {"cut \\ud83d": "😀 \\udc80"}),
        (Decimal("19.90"), None, 19.9),
        (Decimal("19.90"), {"type": "string"}, "19.90"),
        (Decimal("0E-8"), {"anyOf": [{"type": "string"}, {"type": "null"}]}, "0.00000000"),
        (Decimal(5), {"type": "integer"}, 5),
        (Decimal("12345678901234567891.00"), {"type": "number"}, 12345678901234567891),
        (Line(Decimal(LONG), {1}), None, {"price": LONG, "tags": [1]}),
        ({1: 1, None: 2, date(2026, 1, 2): 3}, None, {"1": 1, "null": 2, "2026-01-02": 3}),
        ([IntEnum("N", "a").a, StrEnum("S", "b").b], None, [1, "b"]),
        (datetime(2026, 1, 2, tzinfo=UTC), {"format": "date-time"}, "2026-01-02T00:00:00Z"),
        (
            datetime(1900, 1, 2, tzinfo=timezone(timedelta(minutes=19, seconds=32))),
            None,
            "1900-01-02T00:00:00+00:19:32",
        ),
        (UUID(int=1), None, "00000000-0000-0000-0000-000000000001"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_ordinary_value_is_carried_exactly(value, schema, data):
    result = result_of(value, schema)
    assert (result.code, repr(result.data)) == ("OK", repr({"v": data}))
    assert json.loads(result.to_json().encode())["data"] == {"v": data}


@pytest.mark.parametrize(
    ("value", "schema", "message"),
    [
        ([0, Decimal(LONG)], {"items": {"type": "number"}}, "v[1]: is a Decimal that a float"),
        (Decimal("NaN"), None, "v: is a Decimal that is not finite"),
        ({"x": float("inf")}, None, "v.x: is NaN or infinite"),
        (SECRET.encode() + b"\xff", None, "v: is bytes that are not UTF-8"),
        ({1: SECRET, "1": 2}, None, "v: has two keys or columns of one name"),
        (sqlalchemy_rows("select 1 as id, 2 as id"), None, "v[0]: has two keys or columns"),
        ({(1, 2): 3}, None, "v: has a tuple as a key"),
        ([object()], None, "v[0]: has the type object, which has no JSON form"),
        (Loud(word=SECRET), None, "v: has the type Loud, and reading it raised"),
        (holding_itself(), None, "holds itself"),
        (SECRET, {"type": "integer"}, "v: must be an integer"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_other_is_refused_and_the_log_names_its_place(value, schema, message, caplog):
    with caplog.at_level(logging.ERROR, "toolcheck"):
        assert result_of(value, schema).code == "INTERNAL_ERROR"
    assert message in caplog.text
    assert SECRET not in caplog.text and LONG not in caplog.text


def test_a_writes_result_is_replayed_as_it_was_first_given(store, tmp_path):
    row = sqlalchemy_rows("select 1 as id")[0]
    value = [{1, 2}, b"a", timedelta(1), PurePosixPath("/a"), row, "cut \ud83d", Decimal(LONG)]
    data = [[1, 2], "a", "P1DT0H0M0S", "/a", {"id": 1}, "cut \\ud83d", LONG]
    run = Recorder(Ok(value, "Cut \ud83d"))
    box = make_box(make_tool(run=run, risk="write"), store=store, audit=tmp_path / "audit.jsonl")
    for _ in range(2):
        result = box.call("tool", "", CALLER, "key")
        assert (result.code, json.loads(result.to_json().encode())["data"]) == ("OK", data)
    assert len(run.runs) == 1


def test_a_write_whose_result_is_refused_is_ok_without_its_data(caplog):
    box = make_box(make_tool(run=Recorder({"rows": [object()]}), risk="write"))
    result = box.call("tool", "", CALLER)
    assert (result.code, result.data) == ("OK", None)
    assert "rows[0]: has the type object" in caplog.text


def test_the_manuals_example_meets_its_assertion():
    [example] = code_blocks("docs/reference/types.md")
    assert run_example(example, {})["result"].success


def test_ten_thousand_typed_rows_lose_their_nones(tmp_path):
    note = {"type": "string"}
    kinds = [closed(["id"], id={"type": "integer"}, note=note), closed(note={"type": "null"})]
    returns = closed(["rows"], rows={"type": "array", "items": {"anyOf": kinds}})
    files = {"t.json": {"name": "t", "risk": "read", "parameters": {}, "returns": returns}}
    module = import_module(write_package(tmp_path, files), "t")
    rows = [module.ResultRowsItemOption1(id=number, note=None) for number in range(10_000)]
    result = make_box(module.bind(run=Recorder(module.Result(rows=rows)))).call("t", "", CALLER)
    assert result.data == {"rows": [{"id": number} for number in range(10_000)]}
