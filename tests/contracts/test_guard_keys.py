"""The keys for conditions, budgets, sources and folders: what loads, and what is refused."""

import json
import re
from decimal import Decimal

import pytest
from toolcheck import Contract, ContractError, read_contract
from toolcheck._contracts.contract import contract_from
from toolcheck._contracts.loading.guards import budget_conflicts, guard_faults
from toolcheck._providers.export import Exporter
from toolcheck._providers.targets import TARGETS

PROPERTIES = {
    "order_id": {"type": "string"},
    "cents": {"type": "integer"},
    "price": {"anyOf": [{"type": "string", "format": "decimal"}, {"type": "null"}]},
    "loose": {"type": ["number", "string"]},
    "payment": {"type": "object", "properties": {"a/b": {"type": "number"}}},
}
BUDGET = {"name": "daily", "sum": "/cents", "max": 0.1, "per": ["user_id"], "within": "24h"}


def contract(properties=None, **keys):
    parameters = {"type": "object", "properties": {**PROPERTIES, **(properties or {})}}
    return read_contract({"name": "pay", "risk": "write", "parameters": parameters, **keys})


def faults(properties=None, **keys):
    try:
        return guard_faults(contract(properties, **keys))
    except ContractError as error:
        return list(error.faults)


def test_the_keys_survive_the_trip_through_a_generated_module():
    stated = contract(
        idempotent=True,
        confirm_when={"is_new": "New payee."},
        review_when={"is_flagged": "Flagged."},
        budgets=[BUDGET | {"over": "review", "$comment": "Agreed with finance."}],
        unsourced="refuse",
    )
    [budget] = stated.budgets
    assert (budget.limit, budget.seconds, budget.per) == (Decimal("0.1"), 86400, ("user_id",))
    assert contract_from(json.loads(json.dumps(stated.to_dict()))) == stated


def test_stating_a_default_changes_no_digest():
    plain = contract()
    assert list(plain.to_dict()) == ["name", "risk", "parameters"]
    same = contract(idempotent=False, unsourced="confirm", budgets=[], confirm_when={})
    assert same.digest == plain.digest
    assert Contract("pay", plain.parameters, "", "write") == plain


@pytest.mark.parametrize("total", ["/cents", "/price", "/payment/a~1b"])
def test_any_numeric_argument_can_be_summed(total):
    assert not faults(budgets=[BUDGET | {"sum": total, "per": ["/order_id"]}])


@pytest.mark.parametrize(
    ("change", "path", "cause"),
    [
        ({"sum": "/cent"}, "/sum", "did you mean /cents?"),
        ({"sum": "cents"}, "/sum", "JSON Pointer"),
        ({"sum": "/order_id"}, "/sum", "must be an integer"),
        ({"sum": "/loose"}, "/sum", "must be an integer"),
        ({"per": ["/order"]}, "/per/0", "names no declared argument"),
        ({"per": ["order_id"]}, "/per/0", "write /order_id"),
        ({"within": "1 day"}, "/within", "such as 24h"),
        ({"within": "0h"}, "/within", "such as 24h"),
        ({"within": "1h\n"}, "/within", "not valid"),
        ({"max": -1}, "/max", "0"),
        ({"over": "ask"}, "/over", "refuse"),
        ({"sums": "/cents"}, "", "sums"),
    ],
)
def test_a_budget_that_cannot_be_enforced_is_refused_with_its_line(change, path, cause):
    [fault] = faults(budgets=[BUDGET | change])
    assert (fault.path, cause in fault.cause, bool(fault.line)) == (f"/budgets/0{path}", True, True)


def test_names_are_distinct_and_calls_are_counted_in_whole_numbers():
    found = faults(
        rules=["flagged"],
        confirm_when={"Flagged": "a", "new": "b"},
        review_when={"new": "c"},
        budgets=[BUDGET, {"name": "daily", "max": 1.5, "within": "1h"}],
    )
    paths = ["/confirm_when/Flagged", "/review_when/new", "/budgets/1/name", "/budgets/1/max"]
    assert [fault.path for fault in found] == paths


FROM = {"x-from": ["user", "*", "list#/payees/*/iban"]}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": ["integer", "null"], **FROM},
        {"enum": ["a", 1], **FROM},
        {"type": "array", "items": {"type": "string"}, **FROM},
        {"type": "array", "items": {"type": "string", **FROM}},
        {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}], **FROM},
        {"type": "string", "allOf": [FROM]},
        {"properties": {"a": {"type": "string"}}, "if": True, "then": {"properties": {"a": FROM}}},
        {"type": "string", "x-under": ["/srv/docs", "C:\\docs"]},
    ],
)
def test_a_mark_loads_wherever_its_value_has_a_fitting_type(schema):
    assert not faults({"value": schema})


@pytest.mark.parametrize(
    "schema",
    [
        FROM,
        {"type": "number", **FROM},
        {"type": "object", **FROM},
        {"type": "array", **FROM},
        {"type": "array", "items": {"type": "object"}, **FROM},
        {"type": "string", "not": {"const": "a", **FROM}},
        {"type": "integer", "x-under": ["/srv"]},
    ],
)
def test_a_mark_that_would_hold_nothing_is_refused(schema):
    [fault] = faults({"value": schema})
    assert fault.path.startswith("/parameters/properties/value/") and fault.line


def test_tools_that_share_a_budget_state_it_alike():
    first, same = contract(budgets=[BUDGET]), contract(budgets=[BUDGET | {"within": "1d"}])
    assert not budget_conflicts([first, same])
    [fault] = budget_conflicts([first, contract(name="refund", budgets=[BUDGET | {"max": 2}])])
    assert fault.file == "refund" and "another max" in fault.cause


@pytest.mark.parametrize(
    ("keys", "waits"),
    [
        ({}, False),
        ({"risk": "high"}, True),
        ({"review_if": {}}, True),
        ({"confirm_when": {"new": "New."}}, True),
        ({"budgets": [BUDGET]}, False),
        ({"budgets": [BUDGET | {"over": "confirm"}]}, True),
        ({"properties": {"to": {"type": "string", **FROM}}}, True),
        ({"properties": {"to": {"type": "string", **FROM}}, "unsourced": "refuse"}, False),
        ({"properties": {"x-from": {"type": "string"}}}, False),
    ],
)
def test_may_wait(keys, waits):
    assert contract(**keys).may_wait is waits


@pytest.mark.parametrize("key", ["sources", "idempotentHint", "widget", "x-idempotent"])
def test_a_published_tool_may_have_its_own_keys(key):
    assert read_contract({"name": "t", "inputSchema": {"type": "object"}, key: 1}).name == "t"


def test_a_mark_beside_a_reference_holds_in_the_older_drafts_too():
    parameters = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {"to": {"$ref": "#/definitions/Id", **FROM, "x-under": ["/srv"]}},
        "definitions": {"Id": {"type": "string"}},
    }
    linked = read_contract({"name": "pay", "parameters": parameters}).parameters
    assert linked["properties"]["to"].keys() >= {"x-from", "x-under"}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("strict", [False, True])
def test_no_export_shows_a_guard_to_a_model(target, strict):
    marked = {"type": "string", "x-from": ["guard_tool"], "x-under": ["/guard_folder"]}
    shapes = {
        "plain": marked,
        "listed": {"type": "array", "items": marked},
        "either": {"oneOf": [marked, {"type": "integer"}]},
        "joined": {"allOf": [marked, {"maxLength": 9}]},
        "mapped": {"type": "object", "patternProperties": {"^a": marked}},
        "paired": {"type": "array", "prefixItems": [marked]},
        "shared": {"$ref": "#/properties/plain"},
        "picked": {"type": "string", "if": {"maxLength": 2}, "then": marked},
    }
    guarded = contract(
        shapes,
        idempotent=True,
        review_when={"guard_condition": "guard_reason"},
        budgets=[BUDGET | {"name": "guard_budget"}],
        unsourced="refuse",
        returns={"type": "object", "properties": {"id": marked}},
    )
    shown = json.dumps(Exporter([guarded], TARGETS[target]).export(strict=strict).definitions)
    assert "plain" in shown
    assert not re.findall("guard_|x-from|x-under|unsourced|budget|review_when", shown)
