"""The examples of docs/reference/service.md, run from the page itself."""

import hashlib
import json
import re
import sys
import types

import pytest
from starlette.testclient import TestClient
from toolcheck.server import create_app
from toolcheck.server._answers import STATUSES

from server.harness import SMALL_REFUND, bearer, refunds
from support.docs import code_blocks
from support.shared import ROOT

PAGE = "docs/reference/service.md"


def run_example(mark):
    (source,) = (block for block in code_blocks(PAGE, language="python") if mark in block)
    module = types.ModuleType("example")
    exec(compile(source, PAGE, "exec"), vars(module))  # noqa: S102 - the manual's own text
    return module


@pytest.fixture
def shop(monkeypatch, tmp_path):
    """The bearer token example as `shop.identity`, and the order desk's state in `tmp_path`."""
    monkeypatch.setenv("ORDERS_STATE", str(tmp_path))
    monkeypatch.setenv("BACKEND_TOKEN_SHA256", hashlib.sha256(b"the-token").hexdigest())
    monkeypatch.setitem(sys.modules, "shop.identity", run_example("BACKEND_TOKEN_SHA256"))


def test_a_backend_with_a_bearer_token_refunds_through_the_mounted_app(shop, book):
    app, backend = run_example("app.mount").app, run_example("def refund")
    service = TestClient(app, base_url="http://testserver/tools/", headers=bearer("the-token"))
    assert service.get("api/tools", headers=bearer("another")).status_code == 401
    assert service.get("openapi.json").json()["servers"] == [{"url": "/tools"}]
    for _ in range(2):
        result = backend.refund(service, json.dumps(SMALL_REFUND), "refund-1")
        result = backend.confirm(service, result) if "pending" in result else result
        assert result["data"] == {"refund_id": "R1"}
    assert refunds(book) == [("100002", 1999)]


def test_the_proxys_headers_count_only_with_its_secret(monkeypatch, box):
    monkeypatch.setenv("PROXY_SECRET", "the-secret")
    client = TestClient(create_app(box, authenticate=run_example("PROXY_SECRET").authenticate))

    def audit(secret, groups):
        person = {"X-Forwarded-User": "demo-reviewer", "X-Forwarded-Groups": groups}
        return client.get("/audit", headers=person | {"X-Proxy-Secret": secret}).status_code

    assert audit("the-secret", "finance, auditors") == 200
    assert audit("the-secret", "finance") == 403
    assert audit("another", "auditors") == audit("", "auditors") == 401


def test_workers_share_the_store_and_the_audit(shop, monkeypatch, postgres, capsys):
    monkeypatch.setenv("DATABASE_URL", postgres.new_database())
    backend, workers = run_example("def refund"), [run_example("DATABASE_URL") for _ in "12"]
    one, other = (TestClient(worker.app, headers=bearer("the-token")) for worker in workers)
    assert backend.confirm(other, backend.refund(one, json.dumps(SMALL_REFUND), "k"))["success"]
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["event"] for line in printed] == ["fact", "call", "fact", "start", "confirm"]
    for worker in workers:
        assert [event.to_dict() for event in worker.box.audit_log().search()] == printed
        worker.box.close()


def test_the_table_of_statuses_is_the_services_own():
    table = re.findall(r"^\| (\d{3}) \|(.*)", (ROOT / PAGE).read_text("utf-8"), re.MULTILINE)
    listed = {
        code: int(status) for status, row in table for code in re.findall(r"`([A-Z_]+)`", row)
    }
    assert listed == STATUSES
