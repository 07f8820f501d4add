"""A real FastAPI service and a real Node one, behind a project that has no Python."""

import json
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from integrations.frameworks.hosts import CHILD_ENV
from integrations.frameworks.mcp_host import YES, talk, told
from integrations.http_apis.rig import write_contract
from integrations.upstreams.rig import ALICE, eventually
from server.conftest import browser  # noqa: F401
from support.model_server import completion
from support.projects import toolcheck

pytestmark = pytest.mark.slow

ORDER = {"id": "A1", "customer_id": "alice", "paid": 50.3}


def refund(amount, reason=""):
    return {"order_id": "A1", "amount": amount, "reason": reason}


def test_each_way_in_reads_and_writes(gateway, shop, browser):  # noqa: F811
    def run(*arguments, stdin=""):
        done = toolcheck(*arguments, "--format", "json", cwd=gateway.folder, stdin=stdin)
        return json.loads(done.stdout)

    write_contract(
        gateway, "away", {"method": "GET", "url": "/", "server": "//a.example"}, api="shop"
    )
    assert run("call", "--tool", "get_order", "-", stdin='{"order_id": "A1"}')["data"] == ORDER
    long = '{"order_id": "A1", "amount": 1234567890123456789.01}'
    waiting = run("call", "--tool", "refund_order", "-", stdin=long)
    assert (waiting["code"], shop.refunds) == ("NEED_CONFIRM", [])
    assert run("confirm", waiting["pending"]["id"])["code"] == "OK"

    async def work(client):
        names = {tool.name for tool in (await client.list_tools()).tools}
        calls = ("get_order", {"order_id": "A1"}), ("refund_order", refund(2.5))
        return names, [told(await client.call_tool(*call)) for call in calls]

    with ThreadPoolExecutor() as aside:  # Playwright has this thread's event loop
        talking = aside.submit(talk, gateway.over_stdio(), work, answer=lambda form: YES)
    names, (read, write) = talking.result()
    assert (names, read["data"], write["code"]) == ({"get_order", "refund_order"}, ORDER, "OK")

    assert gateway.toolbox().call("refund_order", refund(3, "Torn box"), ALICE).pending
    serve = gateway.command("serve", "--dev", "--port", "0")
    with subprocess.Popen(serve, env=CHILD_ENV, stdout=subprocess.PIPE, text=True) as ours:
        try:
            with browser.new_page() as page:
                page.goto(re.search(r"http://\S+", ours.stdout.readline())[0])
                expect(page.get_by_text("Torn box").first).to_be_visible()
                page.get_by_role("button", name=re.compile("^(Confirm|Approve)")).click()
                eventually(lambda: len(shop.refunds) == 3)
        finally:
            ours.send_signal(signal.SIGINT)
    assert [done["amount"] for done in shop.refunds] == ["1234567890123456789.01", "2.5", "3"]
    assert {done["user"] for done in shop.refunds} == {"alice"}
    assert len({done["key"] for done in shop.refunds}) == 3


@pytest.mark.parametrize("shop", ["fastapi"], indirect=True)
def test_a_slash_is_refused_since_fastapi_would_route_it(gateway, shop):
    elsewhere = {"order_id": "A1/refunds"}
    assert gateway.toolbox().call("get_order", elsewhere, ALICE).code == "INVALID_ARGUMENT"
    gateway.set("shop", allow_encoded_slashes=True)
    assert gateway.toolbox().call("get_order", elsewhere, ALICE).errors[0].startswith("HTTP 405")


@pytest.mark.parametrize("shop", ["node"], indirect=True)
def test_the_chat_command_needs_no_application(gateway, shop, model):
    model.script += [completion(("get_order", {"order_id": "A1"})), completion(text="Paid.")]
    server = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
    done = toolcheck("chat", "--model", "m", cwd=gateway.folder, stdin="A1?\n", env=server)
    assert "Paid." in done.stdout, done.stderr
    assert json.loads(model.requests[1]["messages"][-1]["content"])["data"] == ORDER


def test_a_write_that_may_have_acted_is_unknown_and_is_sent_once(gateway, shop):
    gateway.edit("shop/refund_order", risk="write")
    patient = gateway.toolbox()
    assert patient.call("get_order", {"order_id": "C3"}, ALICE).code == "UPSTREAM_ERROR"
    gateway.set("shop", timeout_seconds=2)
    for count, reason in enumerate(("502", "redirect", "hang", "die"), 1):
        box = gateway.toolbox() if reason == "hang" else patient
        codes = [box.call("refund_order", refund(1, reason), ALICE).code for _ in range(2)]
        assert (codes, len(shop.refunds)) == (["OUTCOME_UNKNOWN"] * 2, count), reason
    eventually(lambda: patient.call("get_order", {"order_id": "A1"}, ALICE).retryable)
