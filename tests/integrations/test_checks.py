"""A contract's checks, facts and fill, by each way in and for each kind of tool."""

import contextlib
import json
from datetime import UTC, datetime

import pytest
from starlette.testclient import TestClient
from toolcheck import ContractError, Tool, read_contract
from toolcheck.chat import Chat, Endpoint
from toolcheck.server import create_app
from toolcheck.testing import Sandbox, sample_arguments

from integrations.frameworks.hosts import FRAMEWORKS, host_class
from integrations.frameworks.mcp_host import talk, told
from integrations.frameworks.shop import ALICE, Shop
from integrations.http_apis.conftest import api  # noqa: F401
from integrations.http_apis.rig import reply, write_contract
from integrations.upstreams.conftest import gateway  # noqa: F401
from integrations.upstreams.rig import text
from support.model_server import completion
from support.projects import json_lines, toolcheck, write_json
from support.rules import GET_ORDER, ORDER, REFUND, check
from support.tools import Recorder, as_sent, import_module, write_package

HERS = ORDER | {"customer_id": "alice", "paid_at": datetime.now(UTC).isoformat()}
RIGHT = {"order_id": "A1", "amount": 40.1}
CALLS = [RIGHT | {"amount": 40.2}, RIGHT | {"customer_id": "bob"}, RIGHT]
CODES = ["CHECK_FAILED", "INVALID_ARGUMENT", "OK"]
RAN = [RIGHT | {"customer_id": "alice"}]


@pytest.fixture
def refund():
    return Recorder()


@pytest.fixture
def shop(tmp_path, refund):
    shop = Shop.create(tmp_path / "shop")
    with shop.box as whole:
        read = Tool(read_contract(GET_ORDER), run=Recorder(HERS))
        shop.box = whole.replace([read, Tool(read_contract(REFUND), run=refund)])
        yield shop


@pytest.mark.slow
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_framework(name, shop, refund):
    with contextlib.closing(host_class(FRAMEWORKS[name])(shop)) as host:
        assert [host.call("refund_order", call)["code"] for call in CALLS] == CODES
    assert refund.runs == RAN


def test_the_chat_loop(shop, refund, model):
    model.script = [*(completion(("refund_order", c)) for c in CALLS), completion(text="Done.")]
    endpoint = Endpoint("m", model.url, api_key_env="")
    with contextlib.closing(Chat(shop.box, ALICE, endpoint)) as chat:
        chat.send("Refund A1.")
    *_, last = model.requests
    results = [json.loads(m["content"]) for m in last["messages"] if m["role"] == "tool"]
    assert ([result["code"] for result in results], refund.runs) == (CODES, RAN)
    assert results[0]["message"] == "At most 40.1 is left."
    assert "customer_id" not in json.dumps(last["tools"])


def test_the_service(shop, refund):
    client = TestClient(create_app(shop.box, authenticate=lambda request: ALICE))
    answers = [client.post("/api/tools/refund_order/call", json=call) for call in CALLS]
    assert [answer.status_code for answer in answers] == [422, 422, 200]
    assert ([answer.json()["code"] for answer in answers], refund.runs) == (CODES, RAN)
    document = client.get("/openapi.json").json()
    assert "customer_id" not in str(document["components"]["schemas"]["RefundOrderArguments"])
    responses = document["paths"]["/api/tools/refund_order/call"]["post"]["responses"]
    assert "202" in responses and "CHECK_FAILED" in responses["422"]["description"]


def test_a_sandbox_with_generated_modules(shop, tmp_path):
    package = write_package(tmp_path, {"get_order.json": GET_ORDER, "refund_order.json": REFUND})
    read, write = (import_module(package, name) for name in ("get_order", "refund_order"))
    tools = [read.bind(run=Recorder(HERS)), write.bind(run=Recorder())]
    with Sandbox(shop.box.replace(tools), caller=ALICE) as sandbox:
        assert [sandbox.call("refund_order", call).code for call in CALLS] == CODES
    assert [as_sent(args)["customer_id"] for _, args in sandbox.handled] == ["alice"]
    assert "customer_id" not in sample_arguments(write.CONTRACT)


def write_api(gateway):  # noqa: F811
    lookup = {"method": "GET", "url": "/orders/{order_id}", "path": {"order_id": "order_id"}}
    write_contract(
        gateway, "get_order", lookup, **{k: v for k, v in GET_ORDER.items() if k != "name"}
    )
    request = {"method": "POST", "url": "/refunds", "content_type": "application/json"}
    write_contract(
        gateway, "refund_order", request, **{k: v for k, v in REFUND.items() if k != "name"}
    )


def test_a_fact_comes_over_http_and_a_filled_argument_reaches_the_api(gateway, api):  # noqa: F811
    write_api(gateway)
    orders = [HERS, HERS | {"customer_id": "bob"}, HERS]
    api.answers.extend([reply(status=404), reply(status=500), *map(reply, orders)])
    calls = "\n".join(map(json.dumps, [RIGHT, RIGHT, CALLS[0], RIGHT, RIGHT]))
    done = gateway.run("call", "-", "--tool", "refund_order", "--format", "json", stdin=calls)
    missing, failed, *codes = [result["code"] for result in json_lines(done.stdout)]
    assert (missing, codes) == ("ORDER_NOT_FOUND", ["CHECK_FAILED", "ORDER_NOT_FOUND", "OK"])
    assert failed in ("UNAVAILABLE", "INTERNAL_ERROR")
    *lookups, sent = api.requests
    assert [(request.method, request.target) for request in lookups] == [("GET", "/orders/A1")] * 5
    assert json.loads(sent.body) == RAN[0]


APP = """
from toolcheck import Tool, Toolbox, load_contracts

def toolbox():
    return Toolbox([Tool(load_contracts("schemas")["{name}"], run=lambda args, ctx: {result})])
"""


@pytest.mark.slow
@pytest.mark.parametrize("own", [GET_ORDER, REFUND], ids=["the read", "the write"])
def test_a_fact_crosses_between_the_application_and_an_upstream(gateway, api, own):  # noqa: F811
    write_api(gateway)
    (gateway.folder / f"schemas/api/{own['name']}.json").unlink()
    write_json(gateway.folder / "schemas/own.json", own)
    (gateway.folder / "own_app.py").write_text(APP.format(name=own["name"], result=HERS))
    gateway.settings = f'[tool.toolcheck]\napp = "own_app:toolbox"\n{gateway.settings}'
    gateway.set("api")
    api.answers.extend([reply(HERS)] * 4)
    for command in ("validate", "call"):
        options = ("-", "--tool", "refund_order", "--format", "json")
        stdin = "\n".join(map(json.dumps, CALLS))
        done = toolcheck(command, *options, cwd=gateway.folder, stdin=stdin)
        assert [result["code"] for result in json_lines(done.stdout)] == CODES, done.stderr


def guard_save(gateway, require, steps, **look):  # noqa: F811
    """`save` takes a fact from `look`, which answers by these steps of the scripted server."""
    server = gateway.scripted()
    gateway.pull()
    gateway.edit("notes/look", **look)
    fact = {"tool": "look", "arguments": {"do": json.dumps(steps)}}
    checks = [check(require, code="NO", message="Not for {facts.it.owner}.")]
    gateway.edit("notes/save", risk="write", facts={"it": fact}, checks=checks)
    return server


@pytest.mark.slow
def test_an_mcp_servers_fact_is_typed_and_masked_by_its_structured_content(gateway):  # noqa: F811
    owner = {"properties": {"owner": {"type": "integer", "x-sensitive": True}}}
    returns = {
        "properties": {"content": {}, "structuredContent": {"$ref": "#/$defs/Owned"}},
        "$defs": {"Owned": {"type": "object", **owner}},
    }
    answer = [["result", {"content": [], "structuredContent": {"owner": 7007}}]]
    guard_save(gateway, "facts.it.owner == 1", answer, returns=returns)
    assert gateway.toolbox().call("save", {}, ALICE).message == "Not for 7007."
    assert gateway.audit()[-1]["message"] == "Not for ***."
    gateway.edit("notes/save", checks=[check("facts.it.onwer == 1")])
    with pytest.raises(ContractError, match="did you mean owner"):
        gateway.toolbox()


@pytest.mark.slow
def test_an_mcp_client_hears_nothing_of_a_look_up(gateway):  # noqa: F811
    refusal = [["result", {"content": [text("It is bob's.")], "isError": True}]]
    server = guard_save(gateway, "facts.it.owner == 1", refusal)
    gateway.edit("notes/save", checks=[check("facts.it.owner == 1", code="UPSTREAM_ERROR")])

    async def on_progress(*step):
        pass

    async def work(client):
        return await client.call_tool("save", {}, progress_callback=on_progress)

    result = talk(gateway.over_stdio(), work)
    assert "bob" not in str(result) and told(result)["code"] == "UPSTREAM_ERROR"
    [lookup] = server.events("call")
    assert lookup["tool"] == "look"
