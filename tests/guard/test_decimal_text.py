"""A handler that takes a dict gets JSON, and its decimals are held to their bounds all the same."""

import pytest
from toolcheck import Tool, read_contract

from support.tools import CALLER, Recorder, closed, make_box

MONEY = {"type": ["string", "number"], "format": "decimal", "minimum": 0.01, "maximum": 100}


def over(amount):
    return {"properties": {"amount": {"exclusiveMinimum": amount}}, "required": ["amount"]}


def paying(run):
    parameters = closed(amount=MONEY, at={"type": "string", "format": "date-time"})
    parameters["required"] = []
    stated = {"name": "pay", "risk": "write", "parameters": parameters}
    stated |= {"confirm_if": over(20), "review_if": over(50)}
    return make_box(Tool(read_contract(stated), run=run))


@pytest.mark.parametrize("amount", ["99999.00", "100.000000000000000001", "-5", "abc", "NaN"])
def test_text_outside_the_bounds_is_refused(amount):
    assert paying(Recorder()).call("pay", {"amount": amount}, CALLER).code == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("amount", "needs"), [("20.00", None), ("20.01", "confirm"), ("50.01", "review")]
)
def test_thresholds_compare_text_as_a_number(amount, needs):
    assert paying(Recorder()).check("pay", {"amount": amount}, CALLER).needs == needs


def test_the_handler_gets_the_json_that_was_sent():
    run, at = Recorder(), "2024-05-01T10:00:00.123456789Z"
    for sent in (f'{{"amount": "19.90", "at": "{at}"}}', '{"amount": 19.90}'):
        assert paying(run).call("pay", sent, CALLER).code == "OK"
    assert repr(run.runs) == repr([{"amount": "19.90", "at": at}, {"amount": 19.9}])
