"""An expression beside cel-expr-python, and the loading of contracts with checks and without."""

import tempfile
from pathlib import Path

from cel_expr_python import cel
from toolcheck import load_contracts
from toolcheck._contracts.expressions import Declared, compile_expression
from toolcheck._contracts.schema.schema import Schema

from bench.measure import Row, interleaved
from bench.processes import TOOLS, varied_contract
from support.projects import write_json
from support.rules import GET_ORDER, ORDER, REFUND

REPEATS = 5000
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


def loading():
    with tempfile.TemporaryDirectory() as scratch:
        checked, plain = Path(scratch, "checked"), Path(scratch, "plain")
        for folder in (checked, plain):
            write_json(folder / "get_order.json", GET_ORDER)
        for index in range(TOOLS):
            write_json(plain / f"{index}.json", varied_contract(index))
            write_json(checked / f"{index}.json", varied_contract(index) | five_checks(index))
        work = {"checked": lambda: load_contracts(checked), "plain": lambda: load_contracts(plain)}
        taken = interleaved(work, 3)
    detail = " / ".join(f"{seconds:.2f} s" for seconds in taken.values())
    ratio = taken["checked"] / taken["plain"]
    return Row("load 1,000 tools, with five checks each / with none", ratio, 2, detail)


def run():
    yield evaluation()
    yield loading()
