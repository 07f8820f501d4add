"""One refund that meets most features at once, from the user's words to the replay of its log."""

import contextlib
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient
from toolcheck import Context, Toolbox
from toolcheck.chat import Chat, Endpoint
from toolcheck.http import upstream_tools
from toolcheck.server import create_app

from integrations.frameworks.test_conversations import told
from integrations.http_apis.conftest import gateway, shop  # noqa: F401
from server.conftest import browser, page  # noqa: F401
from server.harness import press, running, visit
from support.model_server import completion
from support.projects import json_lines

PEOPLE = {
    "alice": Context(user_id="alice"),
    "bob": Context(user_id="bob", permissions={"approve:refund_order"}),
}
RULES = {
    "risk": "high",
    "fill": {"reason": "'Asked for by ' + caller.user_id"},
    "facts": {"order": {"tool": "get_order", "arguments": {"order_id": "args.order_id"}}},
    "checks": [
        {
            "name": "own_order",
            "require": "facts.order.customer_id == caller.user_id",
            "code": "ORDER_NOT_FOUND",
            "message": "No such order.",
        },
        {
            "name": "was_paid",
            "require": "args.amount <= facts.order.paid",
            "message": "Only {facts.order.paid} was paid.",
        },
        {"name": "is_small", "require": "args.amount <= 20", "otherwise": "review"},
    ],
    "budgets": [
        {"name": "a_day", "sum": "/amount", "max": 60, "per": ["user_id"], "within": "24h"}
    ],
    "summary": "Refund {args.amount} of the {facts.order.paid} paid",
    "parameters": {
        "type": "object",
        "properties": {
            "order_id": {"type": "string", "pattern": "^[A-Z][0-9]$"},
            "amount": {"type": "number", "format": "decimal", "title": "Amount", "minimum": 0.01},
            "reason": {"type": "string", "x-sensitive": False},
        },
        "required": ["order_id", "amount", "reason"],
        "additionalProperties": False,
    },
}


@contextlib.contextmanager
def service(folder, database, model_url):
    """The application of one worker. Workers share only the store and the log."""
    endpoint = Endpoint("m", model_url, api_key_env="", max_retries=0)
    log = folder / ".toolcheck/audit.jsonl"
    with upstream_tools(project=folder) as tools, Toolbox(tools, store=database, audit=log) as box:
        yield create_app(
            box,
            authenticate=lambda request: PEOPLE.get(
                request.cookies.get("person") or request.headers.get("x-person")
            ),
            chat=lambda *who: Chat(*who, endpoint),
        )


def say(where, message):
    with service(*where) as app:
        sent = {"conversation_id": "c1", "message": message}
        answer = TestClient(app).post("/api/tool-chat", json=sent, headers={"x-person": "alice"})
        assert answer.is_success, answer.text
        return answer.json()


def say_to_a_new_worker(where, message):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        return worker.submit(say, where, message).result()


def refund(order_id, amount, **more):
    return "refund_order", {"order_id": order_id, "amount": amount, **more}


def codes(answer):
    return [result["code"] for result in answer["results"]]


def replayed(project):
    done = project.run("replay", ".toolcheck/audit.jsonl", "--format", "json")
    return done.exit_code, [(c["status"], c["was"], c["now"]) for c in json_lines(done.stdout)]


@pytest.mark.parametrize("shop", ["node"], indirect=True)
def test_a_checked_refund_is_amended_resumed_elsewhere_and_replayed(
    gateway,  # noqa: F811
    shop,  # noqa: F811
    postgres,
    model,
    page,  # noqa: F811
):
    gateway.edit("shop/refund_order", **RULES)
    where = (gateway.folder, postgres.new_database(), model.url)

    wrong = refund("B2", 5), refund("A1", 50.31), refund("A1", 5, reason="The boss agrees")
    model.script = [completion(*wrong, refund("A1", 50.3))]
    answer = say_to_a_new_worker(where, "Refund my order.")
    refusals = ["ORDER_NOT_FOUND", "CHECK_FAILED", "INVALID_ARGUMENT"]
    assert codes(answer) == [*refusals, "NEED_CONFIRM"]
    offered = {tool["function"]["name"]: tool["function"] for tool in model.requests[0]["tools"]}
    assert list(offered["refund_order"]["parameters"]["properties"]) == ["order_id", "amount"]

    with service(*where) as app, running(app) as site:
        card = page.get_by_role("article")
        visit(page, site, "alice")
        expect(card).to_contain_text("Refund 50.3 of the 50.3 paid")
        press(card, "Confirm")
        expect(card.get_by_role("button", name="Confirm")).to_have_count(0)

        visit(page, site, "bob")
        page.get_by_role("link", name="Amend").click()
        expect(page.locator("form")).to_contain_text("Asked for by alice")
        page.get_by_label("Amount").fill("55")
        press(page, "Look at the change")
        press(page, "Send the change")
        expect(page.get_by_text("Only 50.3 was paid.").first).to_be_visible()
        page.get_by_label("Amount").fill("40.1")
        press(page, "Look at the change")
        press(page, "Send the change")
        expect(card).to_contain_text("Refund 40.1 of the 50.3 paid")

        visit(page, site, "alice")
        expect(card).to_contain_text("50.3 → 40.1")
        press(card, "Confirm")
        expect(card.get_by_role("button", name="Confirm")).to_have_count(0)
        assert shop.refunds == []
        visit(page, site, "bob")
        press(card, "Approve")
        expect(card).to_contain_text("Done")

    # The budget holds 40.1, and not the 50.3 that the model asked for.
    model.script = [completion(refund("A1", 19.91), refund("A1", 19.9), response_id="second")]
    answer = say_to_a_new_worker(where, "Refund some more.")
    assert codes(answer)[-2:] == ["BUDGET_EXCEEDED", "NEED_CONFIRM"]
    assert told(model) == [*refusals, "OK"]
    assert "40.1" in json.dumps(model.requests[-1]["messages"][-2])
    assert [(done["amount"], done["user"]) for done in shop.refunds] == [("40.1", "alice")]
    [ran] = (e for e in gateway.audit() if (e["tool"], e["event"]) == ("refund_order", "start"))
    assert ran["args"] == {"order_id": "A1", "amount": 40.1, "reason": "Asked for by alice"}

    assert replayed(gateway) == (0, [])
    gateway.edit("shop/refund_order", {"amount": {"maximum": 30}})
    # Both the model's amount and the amended one are now too large. A log holds no facts.
    assert replayed(gateway) == (
        1,
        [
            ("undecided", "ORDER_NOT_FOUND", None),
            ("changed", "NEED_REVIEW", "INVALID_ARGUMENT"),
            ("changed", "NEED_REVIEW", "INVALID_ARGUMENT"),
            ("undecided", "BUDGET_EXCEEDED", None),
            ("undecided", "NEED_CONFIRM", None),
        ],
    )
