import json
import logging
import multiprocessing
import stat

import pytest
from toolcheck import Context, Ok, Preview, Refusal
from toolcheck._audit.masking.shapes import mask_shapes

from support.shared import read_lines
from support.tools import CALLER, SHOWN, Recorder, closed, make_box, make_tool

MARKER = "CANARY-zq81"
SECRET = {"type": "string", "maxLength": 30, "x-sensitive": True}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "audit.jsonl"


def logged_arguments(log, parameters, arguments):
    make_box(make_tool(parameters), audit=log).call("tool", arguments, CALLER)
    return read_lines(log)[-1]["args"]


def test_a_record_has_the_designed_fields_and_its_file_is_private(log):
    result = make_box(make_tool(SHOWN), audit=log).call("tool", '{"n": 1}', CALLER)
    (record,) = read_lines(log)
    assert record.pop("time").endswith("Z")
    assert record.pop("duration_ms") >= 0
    assert record.pop("id").isalnum()
    assert record.pop("contract_digest") == make_tool(SHOWN).contract.digest
    assert record == {
        "trace_id": result.trace_id,
        "user_id": "u1",
        "tenant_id": "t1",
        "tool": "tool",
        "args": {"n": 1},
        "result": "OK",
        "message": "Done.",
        "event": "call",
        "decided_by": None,
        "v": 1,
    }
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "mark", [{"x-sensitive": True}, {"writeOnly": True}, {"format": "password"}]
)
@pytest.mark.parametrize(
    "place",
    [
        lambda s: (s, "x"),
        lambda s: ({"anyOf": [{"type": "null"}, s]}, "x"),
        lambda s: ({"if": {"type": "string"}, "then": s}, "x"),
        lambda s: ({"$ref": "#/properties/w"}, "x"),
        lambda s: ({"items": {"properties": {"k": s}}}, [{"k": "x"}]),
        lambda s: ({"additionalProperties": s}, {"k": "x"}),
        lambda s: ({"patternProperties": {"^k": s}}, {"k": "x"}),
    ],
)
def test_a_mark_masks_at_every_depth(log, mark, place):
    schema, value = place(mark)
    shown = logged_arguments(log, closed(v=schema, w=mark, n={}) | SHOWN, {"v": value, "n": "kept"})
    assert shown == {"v": json.loads(json.dumps(value).replace('"x"', '"***"')), "n": "kept"}


def test_names_mask_at_every_depth_and_ordinary_names_do_not(log):
    hidden = ["password", "accessToken", "Authorization", "set-cookie", "phone_no", "EMAIL", "密码"]
    kept = {"max_tokens": 5, "author": "me", "shipping": "air", "send_email": True}
    arguments = {"list": [{key: f"value {i}" for i, key in enumerate(hidden)}], **kept}
    assert logged_arguments(log, SHOWN, arguments) == {
        "list": [dict.fromkeys(hidden, "***")],
        **kept,
    }


@pytest.mark.parametrize(
    "secret",
    [
        *(
            "13812345678",
            "+44 20 7946 0958",
            "(202) 555-0143",
            "202.555.0143",
            "１３８１２３４５６７８",
        ),
        *("first.last+tag@example.co.uk", "josé@example.com", "Bearer abc.def-123"),
        *("sk-test-abcdefgh12345678", "ghp_abcdefghijklmnop1234", "AKIAABCDEFGHIJKLMNOP"),
        *("4111 1111 1111 1111", "4111111111111111", "11010519491231002X", "078-05-1120"),
        *("DE89370400440532013000", "eyJhbGciOiJub25lIn0.eyJhIjoxfQ."),
    ],
)
@pytest.mark.parametrize("around", ["see {} now", "请联系{}谢谢", "{}"])
def test_shapes_are_masked_inside_free_text(secret, around):
    assert mask_shapes(around.format(secret)) == around.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "Order A1234567890 of 2026-01-31 10:30:00, 3.14159265358979 kg",
        "123e4567-e89b-12d3-a456-426614174000 and 100001, 100002",
        "a Basic understanding of task-management",
    ],
)
def test_ordinary_text_stays(text):
    assert mask_shapes(text) == text


def test_a_credential_in_a_url_or_after_its_name_is_masked():
    text = 'GET https://me:pw1@host/a?api_key=k2&x=1 {"password": "p 3"}'
    assert mask_shapes(text) == 'GET https://me:***@host/a?api_key=***&x=1 {"password": ***}'


def test_an_id_stays_readable_only_if_it_matched_its_own_pattern(log):
    digits, number = {"type": "string", "pattern": "^[0-9]{6,20}$"}, "13812345678"
    schema = closed(
        order_id=digits, other={"pattern": r"\S"}, mobile=digits, wrong={"pattern": "^A"}
    )
    sent = {
        "order_id": number,
        "other": "13900000001",
        "mobile": "13700000002",
        "wrong": "13600000003",
    }
    assert logged_arguments(log, schema, sent) == dict.fromkeys(sent, "***") | {"order_id": number}


def fail(args, ctx):
    raise RuntimeError(f"upstream said {args} {MARKER}")


def refuse(args, ctx):
    raise Refusal("NO", f"{args['code']!r} is wrong", errors=[f"code: not {args['code']}"])


GOOD = {"code": MARKER, "note": f"my code is {MARKER}"}
PATHS = {
    "unknown tool": ({}, {"name": "other"}),
    "no context": ({"context": ["region"]}, {}),
    "no permission": ({"permissions": ["p"]}, {}),
    "cut off": ({}, {"sent": json.dumps(GOOD)[:-3]}),
    "duplicate key": ({}, {"sent": f'{{"{MARKER}": 1, "{MARKER}": 2}}'}),
    "too large": ({}, {"sent": {**GOOD, "pad": "x" * 2**20}}),
    "too long": ({}, {"sent": {"code": MARKER * 5}}),
    "wrong type": ({}, {"sent": {"code": {MARKER: [MARKER]}}}),
    "misspelt key": ({}, {"sent": {"cdoe": MARKER}}),
    "wrapped": ({}, {"sent": {"arguments": GOOD}}),
    "double encoded": ({}, {"sent": json.dumps(json.dumps(GOOD))}),
    "in a list": ({}, {"sent": [GOOD]}),
    "object as text": ({}, {"sent": {"card": json.dumps({"digits": MARKER})}}),
    "object in a list": ({}, {"sent": {"card": [{"digits": MARKER}]}}),
    "key of a marked map": ({}, {"sent": {"vault": {MARKER: 1}}}),
    "rule refuses": ({"rules": {"r": refuse}}, {}),
    "rule raises": ({"rules": {"r": fail}}, {}),
    "rule returns": ({"rules": {"r": lambda args, ctx: args}}, {}),
    "handler refuses": ({"run": refuse, "risk": "write"}, {}),
    "read raises": ({"run": fail}, {}),
    "write raises": ({"run": fail, "risk": "write"}, {}),
    "broken result": ({"run": lambda args, ctx: args, "returns": closed()}, {}),
    "message repeats": ({"run": lambda args, ctx: Ok(1, f"Set {args['code']}.")}, {}),
    "default preview": ({"risk": "high"}, {}),
    "own preview": ({"risk": "high", "preview": lambda a, c: Preview(a["note"], [a["code"]])}, {}),
    "preview raises": ({"risk": "high", "preview": fail}, {}),
}


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_a_marker_secret_is_in_no_result_and_no_audit_line(log, tmp_path, path, repair):
    keys, sent = PATHS[path]
    vault = {"type": "object", "x-sensitive": True, "additionalProperties": {"type": "string"}}
    parameters = closed(
        code=SECRET, note={"type": "string"}, card=closed(digits=SECRET), vault=vault
    )
    box = make_box(make_tool(parameters, **keys), audit=log, store=tmp_path / "s.db", repair=repair)
    result = box.call(sent.get("name", "tool"), sent.get("sent", GOOD), CALLER)
    assert MARKER not in result.to_json() + repr(result)
    assert read_lines(log)[-1]["result"] == result.code
    assert MARKER not in log.read_text()


def test_unparseable_text_is_logged_by_its_length(log):
    assert logged_arguments(log, {}, '{"a": "cut') == {"unparsed_length": 10}


def test_control_characters_cannot_forge_a_line_or_drive_a_terminal(log):
    text = 'a\n{"result": "OK"}\r\x1b[2J\x7f\x85\x9b\u2028\u202e订'
    box = make_box(make_tool(SHOWN), audit=log)
    box.call("tool", {text: text}, Context(user_id=text))
    box.call(text + "\ud800", {}, CALLER)
    lines = log.read_text("utf-8").splitlines()
    assert len(lines) == 2
    assert all(line.isprintable() for line in lines)
    assert json.loads(lines[0])["args"] == {text: text}


def test_a_write_starts_only_after_its_start_is_on_record(log):
    tool = make_tool(run=lambda args, ctx: [r["event"] for r in read_lines(log)], risk="write")
    assert make_box(tool, audit=log).call("tool", "", CALLER).data == ["start"]
    assert [r["result"] for r in read_lines(log)] == ["STARTED", "OK"]


@pytest.mark.parametrize("risk", ["read", "write", "high"])
def test_nothing_runs_without_the_log_and_the_toolbox_recovers(log, tmp_path, caplog, risk):
    run = Recorder()
    box = make_box(make_tool(run=run, risk=risk), audit=log, store=tmp_path / "s.db")
    log.mkdir(parents=True)
    assert (box.call("tool", "", CALLER, "k").code, run.runs) == ("UNAVAILABLE", [])
    assert caplog.records[0].levelno == logging.ERROR
    log.rmdir()
    assert box.pending(CALLER) == []
    assert box.call("tool", "", CALLER, "k").code == ("NEED_CONFIRM" if risk == "high" else "OK")


def test_a_rotated_log_is_reopened_and_a_torn_line_stays_apart(log):
    box = make_box(make_tool(risk="write"), audit=log)
    box.call("tool", "", CALLER)
    log.rename(log.with_suffix(".1"))
    log.write_text('{"time": "cut sho')
    box.call("tool", "", CALLER)
    assert [json.loads(line)["event"] for line in log.read_text().splitlines()[1:]] == [
        "start",
        "call",
    ]


def append_many(log, writer):
    box = make_box(make_tool(SHOWN), audit=log)
    for number in range(200):
        box.call("tool", {"writer": writer, "number": number, "pad": "x" * 20_000}, CALLER)


def test_several_processes_append_whole_lines(log):
    fork = multiprocessing.get_context("fork")
    writers = [fork.Process(target=append_many, args=(log, writer)) for writer in range(6)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    records = read_lines(log)
    assert len({(r["args"]["writer"], r["args"]["number"]) for r in records}) == 1200
    assert len({record["trace_id"] for record in records}) == len(records) == 1200
