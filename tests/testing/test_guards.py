"""The tests that budgets, conditions, marks and rich types get, on contracts of many shapes."""

import pytest
from toolcheck import Tool, read_contract
from toolcheck.testing import sample_arguments
from toolcheck.testing._checks import checks
from toolcheck.testing._rig import Rig
from toolcheck.testing._suite import stand_in

from support.tools import CALLER, closed, import_module, make_box, write_package

TEXT, CENTS = {"type": "string"}, {"type": "integer", "minimum": 1}
SOURCES = ["user", "*", "search", "search#/rows/*/id", "search#/a~1b/0"]
BIG = {"properties": {"cents": {"minimum": 500}}, "required": ["cents"]}


def budget(**terms):
    return {"budgets": [{"name": "cap", "within": "24h", **terms}]}


def paying(cents=CENTS, **keys):
    return {"parameters": closed(["cents", "to"], cents=cents, to=TEXT), **keys}


def marked(schema, required=("v",), **keys):
    return {"parameters": closed(required, v=schema), **keys}


SHAPES = {
    "counted": paying(**budget(max=3, per=["/to", "workspace"])),
    "counted_read": paying(risk="read", **budget(max=1000, within="1s")),
    "nothing_allowed": paying(**budget(max=0, over="confirm")),
    "summed": paying(**budget(sum="/cents", max=1000, per=["user_id", "/to"])),
    "small_amounts": paying({**CENTS, "maximum": 5}, **budget(sum="/cents", max=10**6)),
    "large_amounts": paying({**CENTS, "minimum": 50}, **budget(sum="/cents", max=10)),
    "tenths": paying({"type": "number", "enum": [0.1]}, **budget(sum="/cents", max=0.3)),
    "as_text": paying({**TEXT, "format": "decimal"}, **budget(sum="/cents", max=99.5)),
    "reviewed": paying(risk="high", review_if=BIG, **budget(sum="/cents", max=900, over="review")),
    "nested_sum": marked(
        {"type": "array", "items": closed(n={"type": ["integer", "null"]})},
        **budget(sum="/v/0/n", max=10, over="confirm"),
    ),
    "conditions": paying(confirm_when={"is_new": "New."}, review_when={"is_odd": "Odd."}),
    "idempotent": paying(idempotent=True),
    "idempotent_high": paying(idempotent=True, risk="high", review_if=True),
    "from_text": marked({**TEXT, "x-from": SOURCES, "pattern": "^A[0-9]{4}$"}),
    "from_number": marked({**CENTS, "x-from": SOURCES, "default": 1}, (), unsourced="refuse"),
    "from_list": marked({"type": "array", "items": TEXT, "x-from": SOURCES}, risk="high"),
    "from_union": marked({"anyOf": [{"const": "me"}, {**TEXT, "x-from": ["user"]}]}, risk="read"),
    "from_secret": marked({**TEXT, "format": "email", "x-sensitive": True, "x-from": ["user"]}),
    "under": marked({**TEXT, "x-under": ["/srv/my docs", "/srv/a.b/"]}),
    "under_list": marked({"type": "array", "items": TEXT, "x-under": ["/srv"]}),
    "under_pattern": marked({**TEXT, "pattern": r"\.md$", "x-under": ["/srv/docs"]}),
    "all_at_once": {
        "parameters": {
            **closed(
                ["a", "b", "cents"], a={"$ref": "#/$defs/P"}, b={"$ref": "#/$defs/P"}, cents=CENTS
            ),
            "$defs": {"P": {**TEXT, "x-under": ["/srv/docs"], "x-from": ["user"]}},
        },
        "rules": ["is_open"],
        "confirm_if": BIG,
        **budget(sum="/cents", max=2),
    },
}
OF_A_GUARD = ("budget-", "sourced-", "unsourced-", "waits-", "repeats-")


def run_all(tool):
    """The names of the tests that a tool gets. One that cannot be built raises."""
    rig, names = Rig(make_box(), tool), []
    for name, check in checks(tool.contract):
        check(rig)
        names.append(name)
    rig.close()
    return names


@pytest.mark.parametrize("name", SHAPES)
def test_each_test_is_built_and_passes(name):
    names = run_all(stand_in(read_contract({"name": name, "risk": "write", **SHAPES[name]})))
    assert any(test.startswith(OF_A_GUARD) or test.endswith(":x-under") for test in names)


@pytest.mark.slow
def test_a_tool_with_rich_types_gets_calls_that_its_types_can_hold(tmp_path):
    price = {**TEXT, "format": "decimal", "minimum": 0.5, "maximum": 900}
    stated = {
        "name": "pay",
        "risk": "write",
        "parameters": closed(["cents", "at"], cents=price, at={**TEXT, "format": "date-time"}),
        "review_if": BIG,
        **budget(sum="/cents", max=1000.5),
    }
    module = import_module(write_package(tmp_path, {"pay.json": stated}), "pay")
    names = run_all(module.bind(run=print))
    assert {"outside-cents:minimum", "waits-review_if", "budget-cap"} <= {*names}


def test_sample_arguments_stay_in_their_folders_unless_told_otherwise():
    contract = read_contract({"name": "t", "risk": "read", **SHAPES["under"]})
    tool = Tool(contract, run=lambda args, ctx: None)
    assert make_box(tool).call("t", sample_arguments(tool.contract), CALLER).code == "OK"
    assert sample_arguments(tool.contract, v="/tmp/a") == {"v": "/tmp/a"}
