"""`checks`, `facts`, `fill` and `summary`: loading them, and judging a call with no Toolbox."""

import itertools
import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from toolcheck import Context, ContractError, Tool, Toolbox, load_contracts, read_contract
from toolcheck._contracts.contract import contract_from
from toolcheck._contracts.rules import RuleError, Unanswered, rules_of, run

from support.docs import code_blocks
from support.projects import toolcheck, write_json
from support.replies import TARGETS
from support.rules import GET_ORDER, ORDER, REFUND, check, contracts_of

ANN, NOW = Context(user_id="ann"), datetime(2026, 1, 10, tzinfo=UTC)
CALL = {"order_id": "A1", "amount": 10}


def evaluation(call=CALL, caller=ANN, now=NOW, get_order=GET_ORDER, **keys):
    contracts = contracts_of(get_order, REFUND | keys)
    return rules_of(contracts.values())["refund_order"].judge(call, caller, now)


def judged(answer=ORDER, **keys):
    return run(evaluation(**keys).checks(), lambda _: answer)


def failed(outcome):
    return [(f.name, f.otherwise, f.code, f.message and f.message.text) for f in outcome.failures]


def test_a_fact_is_looked_up_once_for_the_checks_and_the_summary():
    asked, judging = [], evaluation()

    def look_up(lookup):
        asked.append(lookup)
        return ORDER | {"name": "Ann\n{args.amount}\x1b"}

    assert run(judging.checks(), look_up).passed
    summary = run(judging.summary(), look_up).summary
    assert summary.text == "Refund 10 of order A1 to Ann\\u000a{args.amount}\\u001b"
    assert asked == [("order", "get_order", {"order_id": "A1"})]


def test_a_fact_that_no_check_reaches_is_not_looked_up():
    checks = [check("args.amount < 20 || facts.order.paid > 0")]
    assert run(evaluation(checks=checks).checks(), lambda _: pytest.fail("looked up")).passed


@pytest.mark.parametrize("spell", [float, Decimal, str])
def test_the_exact_remainder_may_be_refunded_and_no_more(spell):
    order = ORDER | {"paid": spell("50.3"), "refunded": spell("10.2")}
    assert judged(order, call=CALL | {"amount": spell("40.1")}).passed
    outcome = judged(order, call=CALL | {"amount": spell("40.11")})
    assert failed(outcome) == [("left", "refuse", "CHECK_FAILED", "At most 40.1 is left.")]


def test_a_missing_order_and_someone_else_s_look_alike():
    theirs = judged(ORDER | {"customer_id": "bob", "paid": 0})
    missing = judged(Unanswered.REFUSED)
    assert failed(theirs) == [("own_order", "refuse", "ORDER_NOT_FOUND", "No order A1.")]
    assert failed(missing) == failed(theirs)
    assert (missing.refusal.refused_fact, theirs.refusal.refused_fact) == ("order", None)


@pytest.mark.parametrize("index", [1, 2])
def test_a_refused_fact_refuses_without_a_message_that_would_be_false(index):
    checks = [REFUND["checks"][index] | {"code": "GONE"}]
    outcome = judged(Unanswered.REFUSED, checks=checks, errors={"GONE": "It is gone."})
    assert failed(outcome) == [(checks[0]["name"], "refuse", "GONE", "It is gone.")]


def test_checks_that_ask_a_person_are_all_listed():
    checks = [check("false", name=level, otherwise=level) for level in ("review", "confirm")]
    outcome = judged(checks=checks)
    assert [f.otherwise for f in outcome.failures] == ["review", "confirm"]
    assert not (outcome.passed or outcome.refusal)
    assert read_contract(REFUND | {"checks": checks}).may_wait


@pytest.mark.parametrize("answer", [Unanswered.FAILED, None, "text", {}, ORDER | {"paid": "x"}])
def test_a_failed_or_misshapen_fact_is_never_absorbed(answer):
    outcome = judged(answer, checks=[check("facts.order.paid > 0 || true")])
    assert str(outcome.error).startswith("the check c: ")
    assert outcome.error.failed_fact == ("order" if answer is Unanswered.FAILED else None)
    assert not outcome.passed


@pytest.mark.parametrize("require", ["1 / 0 == 1", "dyn('yes')", "args.note == 'x'"])
def test_an_error_is_no_pass(require):
    outcome = judged(checks=[check(require)])
    assert outcome.error
    assert not outcome.passed


def test_what_is_not_to_be_had_leaves_a_check_undecided():
    assert judged(now=None).undecided == (("recent", "now"),)
    assert judged(caller=None).undecided == (("own_order", "caller.user_id"),)
    checks = [check("args.customer_id != ''"), *REFUND["checks"], check("false", name="last")]
    outcome = judged(Unanswered.UNKNOWN, caller=Context(), checks=checks)
    assert outcome.undecided[:2] == (("c", "caller.user_id"), ("own_order", "facts.order"))
    assert outcome.refusal.name == "last"


def test_each_looks_up_every_item_and_may_use_another_fact():
    others = {"tool": "get_order", "each": "facts.order.related", "arguments": {"order_id": "item"}}
    keys = {
        "facts": {"others": others, **REFUND["facts"]},
        "checks": [check("facts.others.map(o, o.paid).sum() == 100.6")],
    }
    asked = []

    def look_up(lookup):
        asked.append(lookup.arguments["order_id"])
        return ORDER | {"related": ["B", "C"]}

    assert run(evaluation(**keys).checks(), look_up).passed
    assert asked == ["A1", "B", "C"]
    assert "at most 100" in str(judged(ORDER | {"related": ["B"] * 101}, **keys).error)


def test_an_example_stands_in_for_the_back_end_and_the_clock():
    examples = [
        {"arguments": CALL, "facts": {"order": ORDER}, "now": "2027-01-01T00:00:00Z"},
        {"arguments": CALL, "refused_facts": ["order"], "check": "own_order"},
    ]
    rules = rules_of(contracts_of(GET_ORDER, REFUND | {"examples": examples}).values())
    rules = rules["refund_order"]
    outcomes = [run(rules.judge_example(e, CALL, ANN).checks()) for e in rules.contract.examples]
    assert [outcome.failures[0].name for outcome in outcomes] == ["recent", "own_order"]


def test_a_log_shows_no_value_that_is_made_from_a_masked_one():
    summary = (
        "{{{args.amount}}} {args.note} {size(args.note)} {facts.order.paid - 0.3} "
        "{facts.order.name == 'Ann'} {facts.order} {caller.user_id} {caller.values.pin}"
    )
    caller = Context(user_id="ann", pin=1234)
    judging = evaluation(CALL | {"note": "secret"}, caller, summary=summary)
    text = run(judging.summary(), lambda _: ORDER).summary
    hidden = {("refund_order", "parameters"): "note", ("get_order", "returns"): "name"}
    masked = text.masked(lambda tool, key, data: data | {hidden[tool, key]: "***"})
    assert text.text.startswith("{10} secret 6 50 true customer_id: ann, ")
    assert masked == "{10} *** *** 50 *** *** ann ***"
    assert text.masked(lambda *_: "***") == "{***} *** *** *** *** *** ann ***"


def test_fill_supplies_values_that_a_model_is_not_shown():
    fill = {"customer_id": "caller.user_id", "note": "'via ' + caller.values.app", "amount": 2.5}
    checks = [check("caller.tenant_id != '' || 'admin' in caller.permissions")]
    contract = read_contract(REFUND | {"fill": fill, "checks": checks, "context": ["user_id"]})
    assert contract.context == ("user_id", "tenant_id", "app")
    assert list(contract.model_parameters["properties"]) == ["order_id"]
    assert contract.model_parameters["required"] == ["order_id"]
    rules = rules_of([contract], complete=False)["refund_order"]
    filled = {"customer_id": "ann", "note": "via web", "amount": 2.5}
    assert rules.fill(ANN.replace(app="web")) == filled
    with pytest.raises(RuleError, match=r"caller\.values\.app"):
        rules.fill(ANN)


def order_fact(**keys):
    return {"facts": {"order": REFUND["facts"]["order"] | keys}}


TIED = REFUND["parameters"] | {"dependentRequired": {"note": ["customer_id"]}}


@pytest.mark.parametrize(
    ("keys", "path", "cause"),
    [
        ({"checks": [check("facts.order.payd > 0")]}, "/checks/0/require", "did you mean paid?"),
        ({"checks": [check("facts.ordr.paid > 0")]}, "/checks/0/require", "did you mean order?"),
        ({"checks": [check("args.amount")]}, "/checks/0/require", "must be true or false"),
        ({"checks": [check("size(caller.values) > 0")]}, "/checks/0/require", "is no value"),
        ({"checks": [check("has(caller.tenant_id)")]}, "/checks/0/require", "cannot be absent"),
        ({"checks": [check("true"), check("true")]}, "/checks/1/name", "another check"),
        ({"checks": [check("true", code="OK")]}, "/checks/0/code", "not a refusal"),
        ({"checks": [check("true", otherwise="deny")]}, "/checks/0/otherwise", "refuse"),
        ({"checks": [check("true", message="a {args.x}")]}, "/checks/0/message", "character 9"),
        ({"summary": "Refund {args.amount"}, "/summary", "write {{"),
        (order_fact(tool="get_ordr"), "/facts/order/tool", "did you mean get_order?"),
        (order_fact(arguments={}), "/facts/order", "needs the argument order_id"),
        (order_fact(arguments={"order_id": 1}), "/facts/order/arguments/order_id", "be string"),
        (order_fact(arguments={"order_id": "''", "x": 1}), "/facts/order/arguments/x", "takes no"),
        (order_fact(arguments={"order_id": "facts.order.name"}), "/facts/order", "order -> order"),
        ({"fill": {"customer": "'a'"}}, "/fill/customer", "did you mean customer_id?"),
        ({"fill": {"note": "args.order_id"}}, "/fill/note", "args is not known here"),
        ({"parameters": TIED}, "/fill/customer_id", "ties customer_id"),
        ({"examples": [{"arguments": {}, "check": "lef"}]}, "/examples/0/check", "mean left?"),
        ({"examples": [{"arguments": {}, "facts": {"x": 1}}]}, "/examples/0/facts", "no fact x"),
        ({"examples": [{"arguments": {}, "now": "today"}]}, "/examples/0/now", "is written like"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_place(keys, path, cause):
    with pytest.raises(ContractError) as raised:
        contracts_of(GET_ORDER, REFUND | keys)
    [fault] = raised.value.faults
    assert (fault.file, fault.path) == ("schemas/refund_order.json", path)
    assert cause in fault.cause


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"risk": "write"}, "get_order is write"),
        ({"checks": [check("true", otherwise="confirm")]}, "could wait"),
        ({"facts": {"r": {"tool": "refund_order"}}}, "ask each other for facts"),
    ],
)
def test_contracts_that_were_read_alone_are_checked_together(keys, cause):
    contracts = [read_contract(GET_ORDER | keys), read_contract(REFUND)]
    with pytest.raises(ContractError, match=cause):
        rules_of(contracts)


def test_a_fault_in_yaml_has_its_line(tmp_path):
    text = "name: t\nparameters: {properties: {n: {type: integer}}}\nchecks:\n"
    (tmp_path / "t.yaml").write_text(text + "  - name: c\n    require: args.m > 0\n")
    with pytest.raises(ContractError, match=r"t\.yaml:5:.* args has no field m"):
        load_contracts(tmp_path)


def test_the_form_that_a_generated_module_embeds_keeps_every_rule():
    contract = read_contract(REFUND)
    assert contract_from(json.loads(json.dumps(contract.to_dict()))) == contract
    assert read_contract(REFUND | {"checks": REFUND["checks"][1:]}).digest != contract.digest
    assert set(read_contract(GET_ORDER).to_dict()) == set(GET_ORDER)


def test_a_project_without_expressions_does_not_import_the_language():
    program = (
        "import sys, toolcheck as t\n"
        f"tool = t.Tool(t.read_contract({GET_ORDER!r}), run=lambda args, ctx: {ORDER!r})\n"
        "box = t.Toolbox([tool], store=None)\n"
        "assert box.call('get_order', {'order_id': 'A1'}, t.Context()).success\n"
        "assert not [name for name in sys.modules if '_contracts.expressions' in name]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_manual_s_contract_loads_and_its_example_holds(tmp_path):
    (tmp_path / "refund.yaml").write_text(code_blocks("docs/reference/checks.md", "yaml")[0])
    (tmp_path / "get.json").write_text(json.dumps(GET_ORDER))
    rules = rules_of(load_contracts(tmp_path).values())["refund_order"]
    [example] = rules.contract.examples
    judging = rules.judge_example(example, example.arguments, Context(**example.context))
    refusal = run(judging.checks()).refusal
    assert (refusal.name, refusal.code) == (example.check, example.code)


def test_no_export_shows_a_filled_parameter_or_a_rule():
    tools = [Tool(c, run=lambda args, ctx: None) for c in contracts_of(GET_ORDER, REFUND).values()]
    box = Toolbox(tools, store=None)
    for target, strict in itertools.product(TARGETS, (False, True)):
        shown = json.dumps(box.export(target, strict=strict).functions)
        assert "amount" in shown
        assert not [word for word in ("customer_id", "own_order", "facts") if word in shown]


@pytest.mark.slow
def test_a_generated_module_has_the_rules_and_its_model_has_the_filled_parameter(tmp_path):
    for definition in (GET_ORDER, REFUND):
        write_json(tmp_path / f"schemas/{definition['name']}.json", definition)
    (tmp_path / "pyproject.toml").write_text("[tool.toolcheck]\n")
    toolcheck("generate", cwd=tmp_path).check_returncode()
    program = (
        "import toolcheck, generated.refund_order as module\n"
        "assert module.CONTRACT == toolcheck.load_contracts('schemas')['refund_order']\n"
        "assert 'customer_id' in module.Arguments.model_fields"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
