"""Lint on contracts with expressions."""

import pytest
from toolcheck._dev.lint.run import lint
from toolcheck._dev.lint.settings import Settings

from support.rules import GET_ORDER, ORDER, REFUND, check, contracts_of


def found(rule=None, **keys):
    findings = lint(contracts_of(GET_ORDER, REFUND | keys).values(), Settings())
    return [f.path for f in findings if f.tool == "refund_order" and rule in (None, f.rule)]


def test_a_check_is_tested_by_an_example_that_fails_it_or_names_it():
    call = {"arguments": {"order_id": "A1", "amount": 99}, "context": {"user_id": "ann"}}
    examples = [
        call | {"facts": {"order": ORDER}, "code": "CHECK_FAILED"},
        call | {"refused_facts": ["order"], "check": "own_order", "code": "ORDER_NOT_FOUND"},
        call | {"check": "recent", "code": "NEED_CONFIRM"},
    ]
    assert found("untested-check") == ["/checks/0", "/checks/1", "/checks/2"]
    assert found("untested-check", examples=examples) == ["/checks/0"]
    assert not [path for path in found(examples=examples) if path.startswith("/examples")]


@pytest.mark.parametrize(
    ("require", "is_found"),
    [
        ("args.note != ''", True),
        ("args['note'] != ''", True),
        ("has(args.note) || args.note != ''", True),
        ("has(args.note) ? true : args.note != ''", True),
        ("size(facts.order.related) > 0", True),
        ("!has(args.note) || args.note != ''", False),
        ("args.note != '' && has(args.note)", False),
        ("'note' in args ? args['note'] != '' : true", False),
        ("[args].filter(a, has(a.note)).all(b, b.note != '')", False),
        ("args.amount > 0", False),
    ],
)
def test_an_optional_field_needs_has(require, is_found):
    assert bool(found("unguarded-field", checks=[check(require)])) is is_found


@pytest.mark.parametrize(("otherwise", "paths"), [("refuse", []), ("confirm", ["/summary"])])
def test_an_earlier_refusal_guards_a_field(otherwise, paths):
    checks = [check("has(args.note)", otherwise=otherwise)]
    assert found("unguarded-field", checks=checks, summary="{args.note}") == paths


def test_a_filled_parameter_is_not_judged_as_the_model_s():
    schema = {"type": "object", "properties": {"user_id": {"type": "string"}}}
    keys = {"parameters": schema, "facts": {}, "checks": [], "summary": "For {args.user_id}"}
    assert found("identity-parameter", **keys, fill={})
    paths = found(**keys, fill={"user_id": "caller.user_id"})
    assert not [path for path in paths if "user_id" in path or "summary" in path]
