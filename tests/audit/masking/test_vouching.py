"""A log shows only what the contract vouches for."""

import collections
import json
import re

import pytest
from toolcheck import AuditLog, Preview, Refusal, Toolbox
from toolcheck._audit.masking.vouching import Shown, shown_at
from toolcheck._contracts.schema.schema import Schema

from support.shared import read_lines, shared
from support.tools import CALLER, closed, make_box, make_tool

TEXT = {"type": "string"}
CODE = {**TEXT, "pattern": "^[A-Z]{3}"}
LETTER = "Dear Ines, the scan shows a shadow on the left lung, so please come in."


def logged(parameters, arguments):
    events = []
    with make_box(make_tool(parameters), on_event=events.append) as box:
        box.call("tool", arguments, CALLER)
    return dict(events[0].args)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    ("key", "schema", "value", "shown"),
    [
        ("v", {"type": "number", "maximum": 1}, 2.5, 2.5),
        ("v", {"type": ["boolean", "null"]}, None, None),
        ("v", {"enum": ["two words"]}, "two words", "two words"),
        ("v", {"enum": ["two words"]}, "other", "***"),
        ("v", {**TEXT, "format": "date"}, "2024-05-01", "2024-05-01"),
        ("v", {**TEXT, "format": "date"}, "heron", "***"),
        ("v", {**TEXT, "format": "duration"}, "heron", "***"),
        ("v", {**TEXT, "format": "decimal"}, "19.90", "19.90"),
        ("v", {**TEXT, "format": "decimal"}, "heron", "***"),
        ("v", {"type": "array", "items": TEXT, "x-under": ["/srv"]}, ["/srv/a b"], ["/srv/a b"]),
        ("v", CODE, "JFK", "JFK"),
        ("v", CODE, "JFK is ill", "***"),
        ("v", CODE, "heron", "***"),
        ("v", {"anyOf": [{"type": "null"}, CODE]}, "JFK", "JFK"),
        ("v", {"anyOf": [{**CODE, "x-sensitive": False}, TEXT]}, "heron", "***"),
        ("orderId", TEXT, "A-17", "A-17"),
        ("item_ids", {"items": TEXT}, ["A-17", "my own one"], ["A-17", "***"]),
        ("user_id", TEXT, "ines@corp.example", "***"),
        ("paid", TEXT, "heron", "***"),
        ("v", TEXT, 73091648, "***"),
        ("v", {"type": "object"}, {"heron": 1}, "***"),
        ("v", {"properties": {"n": {}}}, {"n": 1, "m": 2}, {"n": 1, "m": "***"}),
        ("v", {"properties": {"n": {}}}, {"Ines is ill": 2}, {"***": "***"}),
        ("v", {"additionalProperties": {"type": "integer"}}, {"Ines": 2}, {"***": 2}),
        ("v", {"x-sensitive": False}, {"a": ["b c"], "pin": 7}, {"a": ["b c"], "pin": "***"}),
    ],
)
def test_the_table(key, schema, value, shown, is_nested):
    parameters, sent, expected = closed(**{key: schema}), {key: value}, {key: shown}
    if is_nested:
        parameters, sent, expected = closed(o=parameters), {"o": sent}, {"o": expected}
    assert logged(parameters, sent) == expected


@pytest.mark.parametrize(
    ("key", "schema", "shown"),
    [
        ("password", TEXT, Shown.MASKED),
        ("note", TEXT, Shown.WITHHELD),
        ("order_id", TEXT, Shown.VOUCHED),
        ("count", {"type": "integer", "x-sensitive": False}, Shown.VOUCHED),
        ("token", {**TEXT, "x-sensitive": False}, Shown.ANY_TEXT),
    ],
)
def test_what_is_shown_at_a_place(key, schema, shown):
    assert shown_at(Schema(closed(**{key: schema})), (key,)) is shown


def test_a_key_that_is_free_text_reaches_the_model_but_not_the_log(tmp_path):
    with make_box(make_tool(closed(n={})), audit=tmp_path / "log") as box:
        result = box.call("tool", {LETTER: 1}, CALLER)
    assert "shadow" in result.errors[0]
    assert "shadow" not in (tmp_path / "log").read_text()


def refuse(args, ctx):
    raise Refusal("NO", f"Cannot send {args['letter']!r}", errors=[args["letter"].upper()])


def crash(args, ctx):
    raise OSError(f"failed on {args['letter'][:50]}...")


@pytest.mark.parametrize("run", [refuse, crash])
def test_withheld_text_does_not_come_back_in_what_is_written_down(run, tmp_path, caplog):
    def preview(args, ctx):
        return Preview(f"Send {args['letter'][:50]}...", [args["letter"]])

    tool = make_tool(closed(letter=TEXT), run=run, preview=preview, risk="high")
    with Toolbox([tool], store=tmp_path / "db", audit=tmp_path / "log") as box:
        pending = box.call("tool", {"letter": LETTER}, CALLER).pending
        box.confirm(pending.id, CALLER, reason=f"Read it: {LETTER}")
        record = box.lookup(pending.id, CALLER)
    assert pending.arguments == {"letter": LETTER}
    written = json.dumps(read_lines(tmp_path / "log")) + caplog.text + repr(record.masked_preview)
    assert "Read it: ***" in written
    assert "shadow" not in written.lower()


@pytest.mark.slow
def test_an_airline_call_is_found_by_its_user_reservation_or_payment_id(tmp_path):
    definitions = json.loads(shared("data/conversations/airline-tools.json").read_bytes())
    tools = [
        make_tool(d["function"]["parameters"], name=d["function"]["name"]) for d in definitions
    ]
    calls = [
        call["function"]
        for talk in read_lines(shared("data/conversations/airline-gpt-4o.jsonl"))
        for message in talk["messages"]
        for call in message.get("tool_calls") or ()
    ]
    traces = collections.defaultdict(set)
    with make_box(*tools, audit=tmp_path / "log") as box:
        for call in calls:
            trace_id = box.call(call["name"], call["arguments"], CALLER).trace_id
            for value in re.findall(
                r'"(?:user|reservation|payment)_id": ?"(.+?)"', call["arguments"]
            ):
                traces[value].add(trace_id)
    assert len(traces) > 100
    log = AuditLog(tmp_path / "log")
    for value, expected in traces.items():
        assert {event.trace_id for event in log.search(text=value)} >= expected, value
