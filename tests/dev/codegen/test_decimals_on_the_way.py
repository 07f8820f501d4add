"""A decimal reaches its handler with every digit, by each way in that has the model's own text."""

import json
import subprocess
import sys

import pytest
from starlette.testclient import TestClient
from toolcheck import join_stream
from toolcheck.server import create_app

from support.projects import toolcheck, write_json
from support.replies import TARGETS, response_of
from support.streams import stream_of
from support.tools import CALLER, Recorder, closed, import_module, make_box, write_package

LONG = "12345678901234567890.120"
AMOUNT = {"type": "number", "format": "decimal"}
PAY = {
    "name": "pay",
    "risk": "write",
    "parameters": closed(["amount"], amount=AMOUNT, tip=AMOUNT),
}
CALL = ("pay", {"amount": 0.125})  # which `with_digits` respells, since no float holds LONG
HANDLER = """
from shop.generated.pay import bind

tool = bind(run=lambda args, ctx: {"paid": f"exactly {args.amount}"})
"""


def with_digits(document):
    return json.dumps(document).replace("0.125", LONG)


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    package = write_package(tmp_path_factory.mktemp("rich"), {"pay.json": PAY})
    return import_module(package, "pay")


@pytest.fixture
def paid(module, tmp_path):
    """A Toolbox, and a function that gives the amounts which its handler has got."""
    run = Recorder()
    with make_box(module.bind(run=run), store=tmp_path / "state.db") as box:
        yield box, lambda: [str(args.amount) for args in run.runs]


@pytest.mark.parametrize("target", ["openai", "openai-responses"])
def test_in_a_strict_reply(paid, target):
    box, amounts = paid
    reply = with_digits(response_of(target, ("pay", {**CALL[1], "tip": None})))
    box.respond(target, json.loads(reply), CALLER, strict=True)
    assert amounts() == [LONG]


@pytest.mark.parametrize("target", ["openai", "openai-responses", "anthropic", "bedrock"])
def test_in_a_stream(paid, target):
    box, amounts = paid
    chunks = stream_of(target, ("pay", with_digits(CALL[1])))
    box.respond(target, join_stream(target, chunks), CALLER)
    assert amounts() == [LONG]


@pytest.mark.parametrize("target", [None, *TARGETS])
def test_over_http(paid, target):
    box, amounts = paid
    path = f"respond?target={target}" if target else "tools/pay/call"
    body = with_digits(response_of(target, CALL) if target else CALL[1])
    client = TestClient(create_app(box, authenticate=lambda request: CALLER))
    client.post(f"/api/{path}", content=body, headers={"Content-Type": "application/json"})
    assert amounts() == [LONG]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("shop")
    toolcheck("init", "--package", "shop", cwd=root)
    write_json(root / "schemas/pay.json", PAY)
    toolcheck("generate", cwd=root)
    (root / "shop/tools/pay.py").write_text(HANDLER)
    return root


@pytest.mark.slow
def test_on_the_command_line(project):
    documents = [CALL[1], {"name": "pay", "arguments": CALL[1]}, response_of("anthropic", CALL)]
    done = toolcheck("call", "-", stdin="\n".join(map(with_digits, documents)), cwd=project)
    assert done.stdout.count(f"exactly {LONG}") == 3, done.stdout + done.stderr


@pytest.mark.slow
def test_over_mcp(project):
    client = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    start = {"method": "initialize", "params": {"protocolVersion": "2025-11-25", **client}}
    command, pipe = [sys.executable, "-m", "toolcheck", "mcp"], subprocess.PIPE
    with subprocess.Popen(command, cwd=project, stdin=pipe, stdout=pipe, text=True) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 0, **start}), file=server.stdin, flush=True)
        server.stdout.readline()
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        print(json.dumps(ready), file=server.stdin)
        print(with_digits(response_of("mcp", CALL)), file=server.stdin, flush=True)
        answer = server.stdout.readline()
    assert f"exactly {LONG}" in answer
