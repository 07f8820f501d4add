"""A sensitive value is written down nowhere, however it is repeated."""

import sqlite3
from contextlib import closing

import pytest
from toolcheck import Ok

from support.tools import CALLER, closed, make_box, make_tool

MARKER = "48151623"
SECRET = {"type": "string", "x-sensitive": True}
MAP = {"type": "object", "additionalProperties": {"type": "integer"}}


@pytest.fixture
def written(tmp_path, caplog):
    """One write's code, and all that the store, the audit log and the logger then hold."""

    def call(parameters, arguments, run=lambda args, ctx: None, **keys):
        tool = make_tool(parameters, run=run, risk="write", **keys)
        with closing(make_box(tool, store=tmp_path / "db", audit=tmp_path / "log")) as box:
            code = box.call("tool", arguments, CALLER).code
        with closing(sqlite3.connect(tmp_path / "db")) as db:
            rows = db.execute("SELECT shown, card, result FROM toolcheck_calls").fetchall()
        return code, f"{rows} {(tmp_path / 'log').read_text()} {caplog.text}"

    return call


@pytest.mark.parametrize(
    ("member", "value", "returned"),
    [
        (SECRET, MARKER, {"number": int(MARKER)}),
        (SECRET, MARKER, {f"account:{MARKER}": 1}),
        ({**MAP, "x-sensitive": True}, {MARKER: 1}, Ok(None, f"Paid {MARKER}")),
        ({**MAP, "propertyNames": SECRET}, {MARKER: 1}, Ok(None, f"Paid {MARKER}")),
        ({}, f"Call me on\n010 {MARKER}", None),
        ({}, "n " * 240 + f"{MARKER}@an-ordinary-example.com", None),
    ],
)
def test_an_argument(written, member, value, returned):
    code, text = written(closed(v=member), {"v": value}, lambda args, ctx: returned)
    assert (code, MARKER in text, "***" in text) == ("OK", False, True)


def test_a_marked_result(written):
    returned = Ok({"code": MARKER, "link": f"/redeem/{MARKER}"}, f"Your code is {MARKER}")
    code, text = written({}, {}, lambda args, ctx: returned, returns=closed(code=SECRET, link={}))
    assert (code, MARKER in text, "Your code is ***" in text) == ("OK", False, True)


def test_a_traceback(written):
    code, text = written(closed(v=SECRET), {"v": MARKER}, lambda args, ctx: {}[args["v"]])
    assert (code, MARKER in text, "KeyError: '***'" in text) == ("OUTCOME_UNKNOWN", False, True)


def test_a_contract_can_say_that_a_name_means_no_secret(written):
    parameters = closed(token={"x-sensitive": False}, api_token={})
    _, text = written(parameters, {"token": "USDC", "api_token": MARKER})
    assert ("USDC" in text, MARKER in text) == (True, False)
