"""No change to a check, a fact or a fill passes in silence."""

import pytest
from toolcheck import read_contract
from toolcheck._dev.diff.compare import diff_contract

from support.rules import REFUND, check

PLAIN = {key: REFUND[key] for key in ("name", "risk", "parameters", "facts")}
PLAIN["context"] = ["user_id", "tenant_id"]
SMALL, PAID = "args.amount <= 100", "facts.order.paid > 0"


def findings(before, after):
    return list(diff_contract(read_contract(PLAIN | before), read_contract(PLAIN | after)))


def rules(before, after):
    return [finding.rule for finding in findings(before, after)]


def requiring(*arguments, **keys):
    return {"checks": [check(*arguments, **keys)]}


def test_a_rule_may_become_a_check_of_its_name_that_refuses():
    as_rule = {"rules": ["c"]}
    assert set(rules(as_rule, requiring(SMALL))) == {"guard-changed"}
    assert "rule-dropped" in rules(as_rule, requiring(SMALL, otherwise="confirm"))
    assert "rule-dropped" in rules(as_rule, requiring(SMALL, name="other"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SMALL, "args.amount <= 100.5"),
        ("args.amount < 100", "100 >= args.amount"),
        (PAID, "facts.order.paid > -1"),
        (SMALL, f"{SMALL} || {PAID}"),
        (f"{PAID} && {SMALL}", SMALL),
        (SMALL, "true"),
    ],
)
def test_a_softer_expression_fails_and_a_stricter_one_is_shown(before, after):
    [softer] = findings(requiring(before), requiring(after))
    assert (softer.rule, softer.path) == ("check-softened", "/checks/0/require")
    assert f'from "{before}" to "{after}"' in softer.message
    [stricter] = findings(requiring(after), requiring(before))
    assert not stricter.fails
    assert f'from "{after}" to "{before}"' in stricter.message


@pytest.mark.parametrize("after", [PAID, "args.amount >= 100", "!(args.amount <= 50)"])
def test_a_change_that_cannot_be_judged_fails(after):
    [finding] = findings(requiring(SMALL), requiring(after))
    assert (finding.rule, finding.fails) == ("check-changed", True)


def test_other_changes_to_a_check():
    small = requiring(SMALL)
    assert rules(small, {}) == ["check-softened"]
    assert rules({}, small) == ["guard-changed"]
    assert rules(small, requiring("(args.amount<=100)")) == ["guard-changed"]
    assert rules(small, requiring(SMALL, "renamed")) == ["guard-changed"]
    assert "check-softened" in rules(small, requiring(SMALL, "renamed", otherwise="review"))
    assert rules(requiring(SMALL, otherwise="confirm"), small) == ["guard-changed"]
    assert rules(small, requiring(SMALL, code="BIG")) == ["code-removed"]
    assert rules(small, requiring(SMALL, message="{args.amount}")) == ["wording-changed"]
    assert rules({}, {"summary": "Refund."}) == ["wording-changed"]
    both = [check(SMALL, "a"), check(PAID, "b")]
    assert rules({"checks": both}, {"checks": both[::-1]}) == ["check-changed"]


def test_a_check_changes_with_a_fact_that_it_rests_on_through_another():
    def resting_on(order_id, require=PAID):
        first = {"tool": "get_order", "arguments": {"order_id": order_id}}
        order = {"tool": "get_order", "arguments": {"order_id": "facts.first.parent"}}
        return {"facts": {"first": first, "order": order}, **requiring(require)}

    [finding] = findings(resting_on("args.order_id"), resting_on("'A1'"))
    assert (finding.rule, finding.path) == ("check-changed", "/facts/first")
    assert all(text in finding.message for text in ("args.order_id", "'A1'"))
    assert rules(resting_on("args.order_id", SMALL), resting_on("'A1'", SMALL)) == ["guard-changed"]


def test_changes_to_a_fill():
    filled = {"fill": REFUND["fill"]}
    assert rules(filled, {}) == ["fill-changed"]
    assert rules(filled, {"fill": {"customer_id": "caller.tenant_id"}}) == ["fill-changed"]
    assert rules({}, filled) == ["arguments-narrowed"]


def test_a_new_parameter_that_is_filled_breaks_no_call():
    without = {"parameters": read_contract(REFUND).model_parameters}
    assert not any(finding.fails for finding in findings(without, {"fill": REFUND["fill"]}))
