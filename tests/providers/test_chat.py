import asyncio
import json

import pytest
from toolcheck import Context
from toolcheck.chat import Chat, Endpoint

from orders.app import toolbox
from orders.book import OrderBook
from support.model_server import completion
from support.postgres import free_port
from support.projects import toolcheck

CALLER = Context(user_id="demo-user", permissions={"orders:notify", "orders:refund"})
NOTICE = {"order_id": "100001", "channel": "sms", "reason": "It never came.", "preview_only": False}
KEY = {"OPENAI_API_KEY": "sk-test-CANARY"}


def last_result(request):
    return json.loads(request["messages"][-1]["content"])


def outbox(state):
    with OrderBook(state / "orders.db").transaction() as db:
        return db.execute("SELECT order_id FROM outbox").fetchall()


def chat_in_terminal(example, url, typed, env=KEY):
    return toolcheck("chat", "--model", "m", "--base-url", url, cwd=example, stdin=typed, env=env)


@pytest.mark.parametrize(
    ("typed", "code", "sent"), [("y", "OK", [("100001",)]), ("n", "CANCELLED", [])]
)
def test_the_model_corrects_a_bad_id_and_a_person_decides(example, model, typed, code, sent):
    def correct_itself(request):
        example_id = last_result(request)["errors"][0].rpartition("such as ")[2].rstrip(".")
        return completion(("resend_order_notice", {**NOTICE, "order_id": example_id}))

    model.script = [
        completion(("resend_order_notice", {**NOTICE, "order_id": "#1"}), reasoning_content="Hm."),
        correct_itself,
        lambda request: completion(text=f"It is {last_result(request)['code']}.\x1b[2J"),
    ]
    run = chat_in_terminal(example, model.url, f"Send my notice again\n{typed}\n")
    assert (run.returncode, outbox(example / ".toolcheck")) == (0, sent)
    for shown in (
        "INVALID_ARGUMENT",
        "preview:   Send the SHIPPED",
        "[y/N]",
        f"model> It is {code}.\\u001b",
    ):
        assert shown in run.stdout
    system, _, first, *_ = model.requests[-1]["messages"]
    assert ("never invent a result" in system["content"], first["reasoning_content"]) == (
        True,
        "Hm.",
    )


@pytest.mark.parametrize(
    ("status", "env", "said"),
    [
        (200, {"OPENAI_API_KEY": ""}, "there is no API key: set OPENAI_API_KEY"),
        (401, KEY, "answered 401: the key in OPENAI_API_KEY was refused"),
        (429, KEY, "answered 429: the rate limit"),
        (200, KEY, "did not answer with a chat completion"),
        (None, KEY, "cannot reach http://127.0.0.1"),
    ],
)
def test_a_failure_gets_one_clear_line(example, model, status, env, said):
    with (example / "pyproject.toml").open("a") as settings:
        settings.write("\n[tool.toolcheck.chat]\nmax_retries = 0\n")
    model.script = [(status, {"error": {"message": "bad key sk-test-CANARY"}})]
    url = model.url if status else f"http://127.0.0.1:{free_port()}"
    run = chat_in_terminal(example, url, "Hello\n", env)
    assert (run.returncode, run.stderr.count("\n"), said in run.stderr) == (2, 1, True), run.stderr
    assert "CANARY" not in run.stderr


@pytest.fixture
def chat(tmp_path, model):
    chat = Chat(toolbox(tmp_path), CALLER, Endpoint("m", model.url, api_key_env=""), "Be brief.", 3)
    yield chat
    chat.close()


def test_the_rounds_are_bounded_and_the_history_stays_parseable(chat, model):
    model.script = [completion(("queryOrderStatus", '{"orderId": "A1'))] * 5
    turn = asyncio.run(chat.asend("Go"))
    assert (turn.stopped, [r.code for r in turn.results]) == ("rounds", ["INVALID_JSON"] * 3)
    system, _, said, *_ = model.requests[-1]["messages"]
    assert (system["content"], said["tool_calls"][0]["function"]["arguments"]) == (
        "Be brief.",
        "{}",
    )


def test_a_decision_made_later_reaches_the_model_once(chat, model, tmp_path):
    model.script = [completion(("resend_order_notice", NOTICE)), *[completion(text="Noted.")] * 3]
    (pending,) = chat.send("Send it").pending
    assert chat.send("I am still thinking").pending == (pending,)
    assert json.loads(model.requests[-1]["messages"][-2]["content"])["code"] == "NEED_CONFIRM"
    chat.box.confirm(pending.id, CALLER)
    assert (chat.resume().pending, chat.send("Thanks").answer) == ((), "Noted.")
    assert json.dumps(model.requests[-1]).count("The notice is in the outbox") == 1
    assert outbox(tmp_path) == [("100001",)]


def test_an_async_chat_goes_on_after_a_rejection(chat, model, tmp_path):
    model.script = [completion(("resend_order_notice", NOTICE)), completion(text="Not sent.")]

    async def converse():
        (pending,) = (await chat.asend("Send it")).pending
        await chat.box.areject(pending.id, CALLER)
        return await chat.aresume()

    assert asyncio.run(converse()).answer == "Not sent."
    assert (last_result(model.requests[-1])["code"], outbox(tmp_path)) == ("CANCELLED", [])
