import asyncio
import functools
import json
import time
from datetime import timedelta

import pytest
from toolcheck import Context
from toolcheck._guard.checks.sources.wording import Wording
from toolcheck._store import liveness, records
from toolcheck.chat import Chat, Endpoint

from server.harness import SMALL_REFUND, bearer, refunds
from support.model_server import completion
from support.tools import closed, make_tool

CHAT, C1 = "/api/tool-chat", "/api/conversations/c1"
STATUS = ("queryOrderStatus", {"orderId": "A1001"})


@pytest.fixture
def chatting(connect, model):
    endpoint = Endpoint("scripted", model.url, api_key_env="", max_retries=0)
    return connect(chat=lambda box, ctx: Chat(box, ctx, endpoint), metadata=lambda request: "web")


def test_the_model_answers_from_a_tools_result(chatting, model):
    model.script = [completion(STATUS), completion(text="It has shipped.")]
    body = chatting.post(CHAT, json={"message": "Where is A1001?"}).json()
    assert (body["answer"], body["stopped"], body["pending"]) == ("It has shipped.", "answered", [])
    assert [(r["tool"], r["code"]) for r in body["results"]] == [("queryOrderStatus", "OK")]
    assert "SHIPPED" in model.requests[1]["messages"][-1]["content"]


def test_a_call_that_needs_a_person_comes_back_pending(chatting, model, book):
    model.script = [completion(("refund_order", SMALL_REFUND))]
    body = chatting.post(CHAT, json={"message": "Refund it."}).json()
    assert (body["stopped"], refunds(book)) == ("paused", [])
    assert body["pending"][0]["metadata"] == "web"
    assert chatting.post(f"/api/pending/{body['pending'][0]['id']}/confirm").json()["success"]
    assert refunds(book) == [("100002", 1999)]


def test_half_a_character_from_the_model_does_not_break_the_answer(chatting, model):
    model.script = [completion(text="Done \ud83d")]
    assert chatting.post(CHAT, json={"message": "Hello"}).json()["answer"] == "Done ?"


def test_a_failing_model_is_a_502_that_lists_the_calls_already_made(chatting, model, caplog):
    model.script = [completion(STATUS), (500, {})]
    response = chatting.post(CHAT, json={"message": "Where is A1001?"})
    assert (response.status_code, response.json()["code"]) == (502, "MODEL_UNAVAILABLE")
    assert [result["code"] for result in response.json()["data"]["results"]] == ["OK"]
    assert model.url in caplog.text
    assert model.url not in response.text


@pytest.mark.parametrize(
    "sent",
    [
        {},
        {"message": ""},
        {"message": " \n\u3000"},
        {"message": 5},
        {"message": "a", "conversation_id": "a/b"},
        {"message": "a", "user_id": "b"},
    ],
)
def test_a_blank_or_faulty_message_is_refused_even_without_a_model(client, sent):
    assert client.post(CHAT, json=sent).status_code == 422


def test_without_a_model_the_route_says_so(client):
    response = client.post(CHAT, json={"message": "Hello"})
    assert (response.status_code, response.json()["message"]) == (503, "No model is configured.")


@pytest.fixture
def keeping(connect, model, box, store):
    """Makes a client of a service with each kind of store."""
    endpoint = Endpoint("scripted", model.url, api_key_env="", max_retries=0)
    with box.replace(store=store) as own:
        yield functools.partial(connect, own, chat=lambda box, ctx: Chat(box, ctx, endpoint))


def say(client, message=None, person="caller"):
    sent = {"conversation_id": "c1", **({"message": message} if message else {})}
    return client.post(CHAT, json=sent, headers=bearer(person))


def roles(messages):
    return [message["role"] for message in messages]


def test_a_conversation_goes_on_after_a_decision_in_another_app(keeping, model, book):
    model.script = [completion(("refund_order", SMALL_REFUND)), completion(text="Refunded.")]
    [pending] = say(keeping(), "Refund it \0 好.").json()["pending"]
    client = keeping()
    assert client.get(C1).json()["pending"] == [pending]
    client.post(f"/api/pending/{pending['id']}/confirm")
    assert [say(client).json()["answer"] for _ in range(2)] == ["Refunded.", ""]
    read = client.get(C1).json()
    assert read["messages"][:-1] == model.requests[-1]["messages"][1:]
    assert json.loads(read["messages"][2]["content"])["code"] == "OK"
    assert (read["pending"], len(model.requests), len(refunds(book))) == ([], 2, 1)


def test_a_conversation_is_its_owners_alone(keeping, model):
    model.script, client = [completion(text="Hello.")] * 2, keeping()
    say(client, "My secret")
    for person in ("colleague", "outsider", "tenantless"):
        tried = [client.request(way, C1, headers=bearer(person)) for way in ("GET", "DELETE")]
        assert [answer.status_code for answer in (*tried, say(client, None, person))] == [404] * 3
    say(client, "Mine", "colleague")
    assert "My secret" not in json.dumps(model.requests[-1])
    assert [client.delete(C1).status_code, client.get(C1).status_code] == [204, 404]
    nobody = keeping(authenticate=lambda request: Context())
    assert say(nobody, "Hello").json()["code"] == "CONTEXT_MISSING"


def test_a_long_turn_keeps_a_second_one_out(keeping, model, monkeypatch):
    monkeypatch.setattr(liveness, "LEASE_SECONDS", 1)
    client, refused = keeping(), []

    def slowly(request):
        time.sleep(1.2)
        refused.append(say(keeping(), "Second"))
        return completion(text="Done.")

    model.script = [slowly]
    assert say(client, "First").status_code == 200
    assert (refused[0].status_code, refused[0].json()["code"]) == (409, "IN_PROGRESS")
    assert [message["content"] for message in client.get(C1).json()["messages"]] == [
        "First",
        "Done.",
    ]


def test_no_call_runs_unless_its_message_was_saved(keeping, model):
    client = keeping()
    model.script = [lambda _: keeping().delete(C1) and completion(("refund_order", SMALL_REFUND))]
    assert say(client, "Refund it.").json()["code"] == "CANCELLED"
    assert (client.get("/api/calls").json(), client.get(C1).status_code) == ([], 404)


def test_after_a_failure_of_the_model_the_turn_can_be_tried_again(keeping, model):
    model.script, client = [completion(STATUS), (500, {}), completion(text="Shipped.")], keeping()
    assert say(client, "Where is A1001?").status_code == 502
    assert say(client).json()["answer"] == "Shipped."
    assert roles(client.get(C1).json()["messages"]) == ["user", "assistant", "tool", "assistant"]


def test_a_conversation_that_is_too_long_is_refused_and_kept(keeping, model):
    model.script, client = [completion(text="Go on.")], keeping(max_conversation_bytes=1000)
    say(client, "a" * 600)
    refused = say(client, "b" * 600)
    assert (refused.status_code, "new conversation_id" in refused.text) == (413, True)
    assert roles(client.get(C1).json()["messages"]) == ["user", "assistant"]


@pytest.mark.parametrize("days", [1, 8])
def test_an_idle_conversation_goes_with_a_purge_or_after_a_week(keeping, model, monkeypatch, days):
    model.script, client, now = [completion(text="Hello.")], keeping(), records.now()
    say(client, "Hello")
    monkeypatch.setattr(records, "now", lambda: now + days * 86400)
    box = client.app.state.service.box
    box._setup.journal.recovery._sweep(1)
    rows = box._setup.journal.database.query("SELECT 1 FROM toolcheck_conversations", {})
    box.purge(timedelta(days=2))
    assert (len(rows), client.get(C1).status_code) == ((1, 200) if days == 1 else (0, 404))
    box.purge(timedelta(hours=1))
    assert client.get(C1).status_code == 404


def test_a_long_conversation_is_indexed_off_the_event_loop(connect, box, monkeypatch):
    marked = closed(to={"type": "string", "x-from": ["user"]})
    client = connect(box.replace([make_tool(marked, risk="write", unsourced="refuse")]))
    add, loops = Wording.add, []
    monkeypatch.setattr(
        Wording, "add", lambda *given: loops.append(asyncio._get_running_loop()) or add(*given)
    )
    messages = [{"role": "user", "content": "Pay Ann. " * 5000}]
    sent = {"messages": messages, "name": "tool", "arguments": {"to": "Ann"}}
    assert client.post("/api/conversation/call", json=sent).json()["code"] == "OK"
    assert set(loops) == {None}
