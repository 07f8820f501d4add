"""`toolcheck serve`, as real processes."""

import json
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from orders.book import OrderBook
from server.harness import SMALL_REFUND, bearer, client_for, refunds, serve
from support.projects import toolcheck
from support.shared import read_lines
from support.waiting import eventually

REFUND = "/api/tools/refund_order/call"
IDENTITY = """
from toolcheck import Context

def authenticate(request):
    if request.headers.get("authorization") == "Bearer caller":
        return Context(user_id="demo-user", tenant_id="demo-shop", permissions={"orders:refund"})
"""


def configure(project, settings):
    head = '[tool.toolcheck]\nhandlers = "runtime/orders"\napp = "orders.app:toolbox"\n'
    (project / "pyproject.toml").write_text(head + settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "options", "complaint"),
    [
        ("", [], "set authenticate ="),
        ('context = {user_id = "demo-user"}', ["--dev", "--host", "0.0.0.0"], "loopback alone"),
        ("", ["--dev"], "needs a user_id under [tool.toolcheck.context]"),
        ('authenticate = "orders.waiting:NOTICE"', ["--port", "0"], "is not a function"),
    ],
)
def test_it_does_not_start_without_a_safe_identity(example, settings, options, complaint):
    configure(example, settings)
    ran = toolcheck("serve", *options, cwd=example)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert complaint in ran.stderr


@pytest.mark.slow
def test_a_port_in_use_is_one_line(example):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ran = toolcheck("serve", "--dev", "--port", port, cwd=example)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert ran.stderr == f"error: cannot listen on 127.0.0.1, port {port}: Address already in use\n"


@pytest.mark.slow
def test_dev_mode_takes_only_its_own_tokens_and_loopback_names(example):
    configure(example, 'context = {user_id = "demo-user", permissions = ["orders:refund"]}')
    with serve(example, "--dev") as earlier:
        stale = earlier.token("demo-user")
    with serve(example, "--dev") as served, client_for(served.url) as client:
        assert list(served.links) == ["demo-user"]
        for token in (stale, "", "é"):
            assert client.get("/sign-in", params={"token": token}).status_code == 401
        assert client.get("/api/pending", headers=bearer(stale)).status_code == 401

        signed = bearer(served.token("demo-user"))
        call_id = client.post(REFUND, json=SMALL_REFUND, headers=signed).json()["pending"]["id"]
        for host in ("other.example", "localhost.other.example"):
            foreign = signed | {"Host": host, "Origin": f"http://{host}"}
            assert (
                client.post(f"/api/pending/{call_id}/confirm", headers=foreign).status_code == 400
            )
            assert client.get(served.links["demo-user"], headers=foreign).status_code == 400
        for host in ("localhost:8000", "[::1]:8000"):
            assert client.get("/health", headers={"Host": host}).is_success

        assert "HttpOnly" in client.get(served.links["demo-user"]).headers["set-cookie"]
        assert [call["id"] for call in client.get("/api/pending").json()] == [call_id]


def test_two_processes_on_one_postgresql_run_a_double_click_once(example, postgres):
    (example / "identity.py").write_text(IDENTITY)
    configure(example, 'authenticate = "identity:authenticate"')
    env, book = (
        {"ORDERS_STORE": postgres.new_database()},
        OrderBook(example / ".toolcheck/orders.db"),
    )
    with (
        serve(example, env=env) as first,
        serve(example, env=env) as second,
        client_for(first.url, headers=bearer("caller")) as one,
        client_for(second.url, headers=bearer("caller")) as other,
        ThreadPoolExecutor(4) as pool,
    ):
        assert first.links == {}
        assert one.get("/sign-in").status_code == 404

        def ask():
            return f"/api/pending/{one.post(REFUND, json=SMALL_REFUND).json()['pending']['id']}"

        call = ask()
        assert other.post(f"{call}/confirm", json={"reason": "a\0b"}).json()["code"] == "OK"
        assert one.get(call).json()["data"] == {"refund_id": "R1"}

        together = threading.Barrier(4, timeout=60)

        def click(client, call):
            together.wait()
            return client.post(f"{call}/confirm").json()["code"]

        for _ in range(5):
            codes = set(pool.map(click, [one, other] * 2, [ask()] * 4))
            assert codes in ({"OK"}, {"OK", "IN_PROGRESS"})
    # The order book would itself refuse a second run, so the starts are counted too.
    events = [line["event"] for line in read_lines(example / ".toolcheck/audit.jsonl")]
    assert events.count("start") == len(refunds(book)) == 6
    assert not (example / ".toolcheck/state.db").exists()


SLOW_APP = """
import asyncio, datetime, pathlib
from toolcheck import Context, Tool, Toolbox, read_contract

async def run(args, ctx):
    pathlib.Path("started").touch()
    while not pathlib.Path("may-finish").exists():
        await asyncio.sleep(0.02)

contract = read_contract({"name": "slow", "risk": "write", "parameters": {"type": "object"}})
box = Toolbox([Tool(contract, run=run)], close_within=datetime.timedelta(seconds=4))

def authenticate(request):
    return Context(user_id="ann")
"""
MCP_CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {
        "name": "slow",
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        },
    },
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "path", "body"),
    [(["serve"], "/api/tools/slow/call", {}), (["mcp", "--http"], "/mcp", MCP_CALL)],
)
def test_sigterm_waits_for_a_running_write_but_not_for_a_stalled_client(
    tmp_path, command, path, body
):
    (tmp_path / "schemas").mkdir()
    (tmp_path / "app.py").write_text(SLOW_APP)
    settings = '[tool.toolcheck]\napp = "app:box"\nauthenticate = "app:authenticate"\n'
    (tmp_path / "pyproject.toml").write_text(settings)
    request = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        "Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2026-07-28\r\n"
        "Mcp-Method: tools/call\r\nMcp-Name: slow\r\n"
        f"Content-Length: {len(json.dumps(body))}\r\n\r\n{json.dumps(body)}"
    ).encode()
    command = [sys.executable, "-m", "toolcheck", *command, "--port", "0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **output) as server:
        try:
            address = ("127.0.0.1", int(re.search(r":(\d+)", server.stdout.readline())[1]))
            with (
                socket.create_connection(address) as stalled,
                socket.create_connection(address) as busy,
            ):
                stalled.sendall(request[:-1])
                busy.sendall(request)
                assert eventually((tmp_path / "started").exists)
                server.send_signal(signal.SIGTERM)
                assert any("graceful shutdown exceeded" in line for line in server.stdout)
                (tmp_path / "may-finish").touch()
                server.communicate(timeout=60)
        finally:
            server.kill()
    ending = read_lines(tmp_path / ".toolcheck/audit.jsonl")[-1]["result"]
    assert (server.returncode, ending) == (0, "OK")
