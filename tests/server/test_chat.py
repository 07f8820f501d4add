import pytest
from toolcheck.chat import Chat, Endpoint

from server.harness import SMALL_REFUND, refunds
from support.model_server import completion

CHAT = "/api/tool-chat"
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
        {"message": "a", "user_id": "b"},
    ],
)
def test_a_blank_or_faulty_message_is_refused_even_without_a_model(client, sent):
    assert client.post(CHAT, json=sent).status_code == 422


def test_without_a_model_the_route_says_so(client):
    response = client.post(CHAT, json={"message": "Hello"})
    assert (response.status_code, response.json()["message"]) == (503, "No model is configured.")
