"""Masking on real calls: nothing sensitive is written down, and nothing else is changed."""

import sqlite3

import psycopg
import pytest
from toolcheck import Context, Ok, Preview, Refusal, Toolbox

from support.shared import read_lines
from support.tools import CALLER, SHOWN, Recorder, closed, make_tool

TEXT = {"type": "string"}
PARAMETERS = (
    closed(
        diagnosis={**TEXT, "x-sensitive": True}, letter=TEXT, password=TEXT, env={}, invoice=TEXT
    )
    | SHOWN
)
SENT = {
    "diagnosis": "Quinsy, lab report 2026-004417",
    "letter": "Re: QUINSY, LAB REPORT 2026-004417. Card 4111 1111 1111 1111; curl -u ann:walnut57",
    "password": "juniper-41",
    "env": [{"name": "DB_PASSWORD", "value": "marmalade"}],
    "invoice": "INV-2026-000123",
}
SECRETS = ("quinsy", "004417", "4111 1111", "walnut57", "juniper", "marmalade", "larch-77")
REASON = "Ticket 4500012345: quinsy, lab report 2026-004417, juniper-41, token=larch-77"
REVIEWER = Context(user_id="u2", tenant_id="t1", permissions={"approve:tool", "settle:tool"})


def rows_of(store):
    """All that is stored, but for the real result that a caller can fetch for a day."""
    if store.startswith("sqlite"):
        connection = sqlite3.connect(store.removeprefix("sqlite:///"))
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    else:
        connection = psycopg.connect(store)
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    tables = connection.execute(listing).fetchall()
    rows = []
    for (name,) in tables:
        found = connection.execute(f"SELECT * FROM {name}")
        columns = [column[0] for column in found.description]
        rows += [dict(zip(columns, row, strict=True)) | {"kept": None} for row in found]
    connection.close()
    return repr(rows)


def repeat(args, ctx):
    return Ok({"echo": args, "api_key": "larch-77"}, f"Sent {args['letter']}")


def refuse(args, ctx):
    raise Refusal("NO", f"Not {args['diagnosis']}", errors=[f"password: {args['password']}"])


def crash(args, ctx):
    raise OSError(f"failed on {args}")


def approve(box, pending_id):
    waiting = box.confirm(pending_id, CALLER, reason=REASON).pending
    return box.confirm(waiting.id, REVIEWER, reason=REASON)


def settle(box, pending_id):
    assert approve(box, pending_id).code == "OUTCOME_UNKNOWN"
    return box.settle(box.unsettled(REVIEWER)[0].id, REVIEWER, done=True, reason=REASON)


def reject(box, pending_id):
    return box.reject(pending_id, CALLER, reason=REASON)


def show_all(args, ctx):
    return Preview(args["letter"], [*map(str, args.values())])


@pytest.mark.parametrize("preview", [None, show_all])
@pytest.mark.parametrize(
    ("run", "decide", "code"),
    [
        (repeat, approve, "OK"),
        (refuse, approve, "NO"),
        (crash, settle, "OK"),
        (repeat, reject, "CANCELLED"),
    ],
)
def test_a_decided_call_leaves_no_secret(store, tmp_path, caplog, run, decide, code, preview):
    tool = make_tool(PARAMETERS, run=run, preview=preview, risk="high", review_if=True)
    events, log = [], tmp_path / "audit.jsonl"
    with Toolbox([tool], store=store, audit=[log, store], on_event=events.append) as box:
        box.call("tool", SENT | {"invoice": 7}, CALLER)
        box.call("gone", SENT, CALLER)
        assert decide(box, box.call("tool", SENT, CALLER, "key").pending.id).code == code
        again = box.call("tool", SENT, CALLER, "key")
    places = {
        "log": log.read_text(),
        "events": repr(events),
        "store": rows_of(store),
        "logger": caplog.text,
    }
    found = [(p, s) for p, text in places.items() for s in SECRETS if s in text.lower()]
    assert found == []
    assert again.code == code
    for place in ("log", "events", "store"):
        assert "INV-2026-000123" in places[place]
        assert "Ticket 4500012345" in places[place]


def test_an_amendment_leaves_no_secret_of_the_call_that_it_replaced(store, tmp_path):
    log = tmp_path / "audit.jsonl"
    with Toolbox([make_tool(PARAMETERS, risk="high")], store=store, audit=log) as box:
        asked = box.call("tool", SENT, CALLER).pending
        amended = box.amend(asked.id, CALLER, {"invoice": "1"}, reason=REASON).pending
        box.confirm(amended.id, CALLER)
    written = (log.read_text() + rows_of(store)).lower()
    assert "ticket 4500012345" in written
    assert [secret for secret in SECRETS if secret in written] == []


def test_the_handler_and_the_live_result_keep_the_true_values(tmp_path):
    run = Recorder({"card": "4111 1111 1111 1111", "email": "kim@example.com"})
    tool = make_tool(PARAMETERS, run=run, risk="high")
    with Toolbox([tool], store=tmp_path / "db", audit=tmp_path / "log") as box:
        done = box.confirm(box.call("tool", SENT, CALLER).pending.id, CALLER)
    assert (run.runs, done.data) == ([SENT], run.returns)


def test_a_live_message_loses_only_marked_values_and_credentials(tmp_path):
    sent = {"password": "juniper-41", "email": "kim@example.com", "pin_count": 41}
    tool = make_tool(run=lambda args, ctx: Ok(None, "Sent {} to {}, {}".format(*args.values())))
    with Toolbox([tool], store=None, audit=tmp_path / "log") as box:
        assert box.call("tool", sent, CALLER).message == "Sent *** to kim@example.com, 41"
    assert read_lines(tmp_path / "log")[0]["message"] == "Sent *** to ***, 41"


@pytest.mark.parametrize(
    ("key", "schema", "value", "is_masked"),
    [
        ("token", {"x-sensitive": False}, "ETH", False),
        ("token", {"enum": ["arbitrum", "optimism"]}, "optimism", False),
        ("token", {}, "ETH", True),
        ("token", {"x-sensitive": True}, "ETH", True),
        ("token", {"enum": ["optimism"], "x-sensitive": True}, "optimism", True),
        ("token", {}, "optimism", True),
        ("token", {}, "QWKZP", True),
        ("token", {}, 551902, True),
        ("token", {}, "0x" + "9d1c77ab" * 8, True),
        ("api_token", {}, "ETH", True),
        ("password", {}, "ETH", True),
        ("secret_word", {}, "shortbread", True),
        ("token_github", {}, "larch77x", True),
    ],
)
def test_a_name_masks_a_value_unless_the_contract_says_otherwise(
    tmp_path, key, schema, value, is_masked
):
    tool = make_tool(closed(**{key: schema}), run=Recorder(Ok(None, f"Used {value}")))
    with Toolbox([tool], store=None, audit=tmp_path / "log") as box:
        message = box.call("tool", {key: value}, CALLER).message
    shown = "***" if is_masked else value
    assert (message, read_lines(tmp_path / "log")[0]["args"]) == (f"Used {shown}", {key: shown})


@pytest.mark.parametrize("key", ["api_key", "marked"])
def test_a_secret_of_the_result_that_its_message_repeats(tmp_path, key):
    returns = closed(api_key=TEXT, marked={**TEXT, "x-sensitive": True})
    tool = make_tool(run=Recorder(Ok({key: "larch77x"}, "Made larch77x")), returns=returns)
    with Toolbox([tool], store=None, audit=tmp_path / "log") as box:
        assert box.call("tool", {}, CALLER).data == {key: "larch77x"}
    assert read_lines(tmp_path / "log")[0]["message"] == "Made ***"


@pytest.mark.parametrize(
    "sent",
    [
        {"order_id": "4500012345", "when": "26-12-2026 08:58", "delta": "+1500000.00"},
        {"headphones": 1, "quantity": 1, "order_id": "A-1"},
        {"token_amount": 100},
    ],
)
def test_ordinary_data_is_logged_and_replayed_as_it_was(tmp_path, sent):
    tool = make_tool(
        SHOWN, run=lambda args, ctx: Ok({"id": 100, **args}, "Sent 100 of 1"), risk="write"
    )
    with Toolbox([tool], store=tmp_path / "db", audit=tmp_path / "log") as box:
        results = [box.call("tool", sent, CALLER, "key") for _ in range(2)]
    assert [(r.message, r.data) for r in results] == [("Sent 100 of 1", {"id": 100, **sent})] * 2
    assert [line["args"] for line in read_lines(tmp_path / "log")] == [sent] * 3
