"""The manual's example for each SDK, with the real SDK as the client of a scripted server."""

import json

import pytest

from support.docs import code_blocks, run_example
from support.model_server import completion, events
from support.replies import response_of
from support.streams import stream_of

SHARED, *EXAMPLES, STREAMING, CHAT = code_blocks("docs/reference/providers.md")
TARGETS = ("openai", "openai-responses", "anthropic", "gemini", "bedrock")


@pytest.fixture
def names(model, tmp_path, monkeypatch):
    """The examples' shared names, with every SDK pointed at the scripted server."""
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, model.url)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "AWS_ACCESS_KEY_ID"):
        monkeypatch.setenv(name, "none")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "none")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", model.url)
    monkeypatch.setenv("ORDERS_STATE", str(tmp_path))
    shared = run_example(SHARED, {"MODEL": "scripted"})
    yield shared
    shared["box"].close()


def answering(target):
    if target == "openai":
        return completion(text="Here goes.")
    response = response_of(target, response_id="last")
    if target == "openai-responses":
        content = [{"type": "output_text", "text": "Here goes.", "annotations": []}]
        message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
        response["output"] = [{**message, "content": content}]
    return response


@pytest.mark.slow
@pytest.mark.parametrize(("target", "example"), [*zip(TARGETS, EXAMPLES, strict=True)], ids=TARGETS)
def test_a_refusal_and_a_result_go_back_through_the_sdk(target, example, names, model, capsys):
    assert f'box.respond("{target}"' in example
    model.script += [
        response_of(target, ("queryOrderStatus", {"orderId": "1001"}), response_id="first"),
        response_of(target, ("queryOrderStatus", {"orderId": "A1001"}), response_id="second"),
        answering(target),
    ]
    run_example(example, names)
    first, second, third = map(json.dumps, model.requests)
    assert "queryOrderStatus" in first and "refund_order" not in first
    assert "INVALID_ARGUMENT" in second and "INVALID_ARGUMENT" not in first
    assert third.count("SHIPPED") == second.count("SHIPPED") + 1
    assert capsys.readouterr().out == "Here goes.\n"


def test_a_streamed_call_that_was_cut_off_is_sent_again(names, model, capsys):
    call = stream_of("openai", ("queryOrderStatus", '{"orderId": "A1001"}'), text="")
    model.script += map(events, [call[:-2], call, stream_of("openai")])
    messages = run_example(STREAMING, names)["messages"]
    codes = [json.loads(m["content"])["code"] for m in messages if m["role"] == "tool"]
    assert (codes, capsys.readouterr().out) == (["INVALID_JSON", "OK"], "Here goes.\n")


@pytest.mark.parametrize(("agreed", "code"), [(True, "OK"), (False, "CANCELLED")])
def test_the_chat_loop_asks_and_tells_the_model(names, model, capsys, agreed, code):
    refund = ("refund_order", {"order_id": "100002", "amount_cents": 1999})
    model.script += [completion(refund), completion(text="Done.")]
    user = names["user"].replace(permissions={"orders:refund"})
    run_example(CHAT, names | {"user": user, "ask": lambda summary: agreed})["chat"].close()
    assert json.loads(model.requests[-1]["messages"][-1]["content"])["code"] == code
    assert capsys.readouterr().out == "Done.\n"
