"""The official clients throw on a schema that they cannot compile, or a result that breaks one."""

import random
import sys

import pytest
from mcp import StdioServerParameters
from toolcheck import ContractError, read_contract
from toolcheck._contracts.schema.schema import Schema
from toolcheck._dev.importing.tool_lists import import_definition

from integrations.frameworks.hosts import CHILD_ENV
from support.mcp_clients import CLIENTS, converse
from support.projects import write_json
from support.random_schemas import random_parameters, random_value
from support.shared import real_tools

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("client", CLIENTS)]

SERVER = """
import json, sys
from toolcheck import Context, Tool, Toolbox, read_contract
from toolcheck.mcp import serve_stdio
contracts = map(read_contract, json.load(open(sys.argv[1], encoding="utf-8")))
tools = [Tool(contract, run=lambda args, ctx: args["give"]) for contract in contracts]
serve_stdio(Toolbox(tools, store=None, audit=None), Context(user_id="alice"))
"""
# Each of these once made a client throw, some after the handler had run.
HARD_CASES = [
    ({"type": "number", "multipleOf": 0.01}, 19.99),
    ({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}, ["a", 1]),
    ({"prefixItems": [{"type": "string"}], "items": False}, ["a"]),
    ({"type": "string", "pattern": r"^\p{L}+$"}, "订单"),
    ({"type": "string", "pattern": r"^a\-b$"}, "a-b"),
    ({"type": "object", "properties": {"never": False, "any": True}}, {"any": 1}),
    ({"type": "object", "properties": {"constructor": {"type": "string"}}}, {}),
    ({"type": "string", "format": "duration"}, "P1M"),
    ({"oneOf": [{"type": "integer", "maximum": 1}, {"type": "integer", "minimum": 2}]}, 2),
]


def served(tmp_path, contracts):
    file = write_json(tmp_path / "contracts.json", contracts)
    return StdioServerParameters(
        command=sys.executable, args=["-c", SERVER, str(file)], env=CHILD_ENV
    )


def test_every_real_tool_is_listed(tmp_path, client):
    listed = [import_definition(tool).contents for tools in real_tools().values() for tool in tools]
    contracts = [
        {**tool, "name": f"n{number}_{tool['name']}"} for number, tool in enumerate(listed)
    ]
    tools, _ = converse(client, served(tmp_path, contracts))
    assert len({tool["name"] for tool in tools}) == len(contracts) > 600


def test_a_result_that_its_contract_accepts_is_accepted(tmp_path, client):
    rng, contracts, calls = random.Random(13), [], []

    def add(returns, values, parameter=True):
        parameters = {"type": "object", "properties": {"give": parameter}}
        name = f"tool_{len(contracts)}"
        contracts.append(
            {"name": name, "risk": "write", "parameters": parameters, "returns": returns}
        )
        calls.extend((name, {"give": value}) for value in values)

    for schema, value in HARD_CASES:
        add(schema, [value], parameter=schema)
    while len(contracts) < 200:
        returns = random_parameters(rng)
        try:
            is_valid = Schema(read_contract(returns).parameters).is_valid
        except ContractError:
            continue
        values = filter(is_valid, (random_value(rng, returns) for _ in range(6)))
        # JavaScript would round the larger integers before they are sent.
        add(returns, [value for value in values if "900719925" not in str(value)])
    tools, results = converse(client, served(tmp_path, contracts), calls)
    assert len(tools) == len(contracts) and len(calls) > 300
    assert [result["structuredContent"]["data"] for result in results] == [
        arguments["give"] for _, arguments in calls
    ]
