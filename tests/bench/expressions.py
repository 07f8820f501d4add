"""An expression beside cel-expr-python, a check beside a rule, a fact, and loading."""

import tempfile
from pathlib import Path

from cel_expr_python import cel
from toolcheck import Refusal, Tool, Toolbox, load_contracts
from toolcheck._contracts.expressions import Declared, compile_expression
from toolcheck._contracts.schema.schema import Schema

from bench.measure import Row, interleaved
from bench.processes import TOOLS, varied_contract
from support.projects import write_json
from support.rules import GET_ORDER, ORDER, REFUND, check
from support.tools import CALLER, closed, make_tool

REPEATS, CALLS = 5000, 1000
THREE = "args.amount <= order.paid && order.customer_id == user && args.order_id != 'A0'"


def evaluation():
    """Each starts from plain JSON data. Ours also validates what it reads of the order."""
    data = {"args": {"order_id": "A1", "amount": 40.1}, "order": ORDER, "user": "ann"}
    types = {
        "args": Declared(Schema(REFUND["parameters"]), "args"),
        "order": Declared(Schema(GET_ORDER["returns"]), "order", verify=True),
        "user": Declared(Schema({"type": "string"}), "user"),
    }
    ours = compile_expression(THREE, types)
    theirs = cel.NewEnv(variables=dict.fromkeys(data, cel.Type.DYN)).compile(THREE)

    def with_ours():
        for _ in range(REPEATS):
            assert ours.evaluate({name: types[name].read(data[name]) for name in data}) is True

    def with_theirs():
        for _ in range(REPEATS):
            assert theirs.eval(data=data).value() is True

    taken = interleaved({"ours": with_ours, "theirs": with_theirs}, 9)
    detail = " / ".join(f"{seconds / REPEATS * 1e6:.1f} µs" for seconds in taken.values())
    return Row("three comparisons / cel-expr-python", taken["ours"] / taken["theirs"], 1, detail)


def nothing(args, ctx):
    return None


def timed_calls(tools, calls):
    """The seconds of one call of each tool, with the audit log in a file, as it is by default."""

    def repeating(name):
        def work():
            for _ in range(CALLS):
                assert box.call(name, calls[name], CALLER).code == "OK"

        return work

    with (
        tempfile.TemporaryDirectory() as scratch,
        Toolbox(tools, store=None, audit=Path(scratch, "audit.jsonl")) as box,
    ):
        taken = interleaved({name: repeating(name) for name in calls}, 15)
    return {name: seconds / CALLS for name, seconds in taken.items()}


def in_microseconds(*seconds):
    return " / ".join(f"{each * 1e6:.1f} µs" for each in seconds)


def check_beside_rule():
    def rule(args, ctx):
        if not (args["cents"] <= 5000 and args["owner"] == ctx.user_id and args["order"] != "A0"):
            raise Refusal("NO")

    require = "args.cents <= 5000 && args.owner == caller.user_id && args.order != 'A0'"
    text = {"type": "string"}
    parameters = closed(
        ["cents", "owner", "order"], cents={"type": "integer"}, owner=text, order=text
    )
    tools = [
        make_tool(parameters, name="checked", run=nothing, checks=[check(require)]),
        make_tool(parameters, name="ruled", run=nothing, rules={"c": rule}, context=["user_id"]),
    ]
    call = '{"cents": 1999, "owner": "u1", "order": "A1"}'
    checked, ruled = timed_calls(tools, {"checked": call, "ruled": call}).values()
    detail = in_microseconds(checked, ruled)
    return Row("a call with a check / with the same rule in Python", checked / ruled, 1.3, detail)


def fact_beside_read():
    """A fact's cost is what it adds to a call whose check makes the same test of an argument."""
    parameters, facts = GET_ORDER["parameters"], REFUND["facts"]
    of_fact, of_argument = check("facts.order.name != 'Bob'"), check("args.order_id != 'Bob'")
    tools = [
        make_tool(**GET_ORDER, run=lambda args, ctx: ORDER),
        make_tool(parameters, name="with", run=nothing, facts=facts, checks=[of_fact]),
        make_tool(parameters, name="without", run=nothing, checks=[of_argument]),
    ]
    taken = timed_calls(
        tools, dict.fromkeys(("with", "without", "get_order"), '{"order_id": "A1"}')
    )
    fact, read = taken["with"] - taken["without"], taken["get_order"]
    return Row("a fact / a read of its tool", fact / read, 1, in_microseconds(fact, read))


def five_checks(index):
    """No two tools share an expression, so a cache would not help."""
    requires = [
        f"facts.order.customer_id == caller.values.customer_{index}",
        f"facts.order.paid - facts.order.refunded >= {index}",
        f"now - timestamp(facts.order.paid_at) < duration('{index + 1}h')",
        f"!has(args.channel) || args.channel != 'other_{index}'",
        f"args.lines.all(line, line.count_{index} > 0)",
    ]
    return {
        "facts": {"order": {"tool": "get_order", "arguments": {"order_id": "args.channel"}}},
        "checks": [
            {"name": f"check_{number}", "require": require, "message": "That is not allowed."}
            for number, require in enumerate(requires)
        ],
    }


def toolbox_from(folder):
    contracts = load_contracts(folder).values()
    tools = [Tool(c, run=nothing, rules=dict.fromkeys(c.rules, nothing)) for c in contracts]
    Toolbox(tools, store=None, audit=None).close()


def loading():
    with tempfile.TemporaryDirectory() as scratch:
        checked, plain = Path(scratch, "checked"), Path(scratch, "plain")
        for folder in (checked, plain):
            write_json(folder / "get_order.json", GET_ORDER)
        for index in range(TOOLS):
            write_json(plain / f"{index}.json", varied_contract(index))
            write_json(checked / f"{index}.json", varied_contract(index) | five_checks(index))
        work = {"checked": lambda: toolbox_from(checked), "plain": lambda: toolbox_from(plain)}
        taken = interleaved(work, 3)
    detail = " / ".join(f"{seconds:.2f} s" for seconds in taken.values())
    ratio = taken["checked"] / taken["plain"]
    return Row("Toolbox of 1,000 tools, five checks each / none", ratio, 2, detail)


def run():
    yield evaluation()
    yield check_beside_rule()
    yield fact_beside_read()
    yield loading()
