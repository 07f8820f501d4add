import asyncio
import contextlib
import json
import re
from dataclasses import replace

import pytest
from toolcheck import Context, Limits
from toolcheck.chat import Chat, ChatError, Endpoint

from orders.app import toolbox
from orders.book import OrderBook
from support.model_server import Raw, completion, events
from support.postgres import free_port
from support.projects import toolcheck
from support.streams import arrived, delta, entry, stream_of
from support.tools import Recorder, closed, make_box, make_tool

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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "env", "said"),
    [
        (200, {"OPENAI_API_KEY": ""}, "there is no API key: set OPENAI_API_KEY"),
        (401, KEY, "answered 401: the key in OPENAI_API_KEY was refused"),
        (429, KEY, "answered 429: the rate limit"),
        (200, KEY, "reported an error: bad key ***"),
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


def test_a_call_that_is_made_again_while_it_waits_is_one_question(chat, model, tmp_path):
    model.script = [*[completion(("resend_order_notice", NOTICE))] * 2, completion(text="Sent.")]
    (pending,) = chat.send("Send it").pending
    assert [again.id for again in chat.send("Well?").pending] == [pending.id]
    chat.box.confirm(pending.id, CALLER)
    assert (chat.resume().pending, outbox(tmp_path)) == ((), [("100001",)])


@pytest.mark.parametrize("tells", [False, True])
def test_a_chat_goes_on_from_its_saved_messages(chat, model, tmp_path, tells):
    calls = ("queryOrderStatus", {"orderId": "A1001"}), ("resend_order_notice", NOTICE)
    model.script = [completion(*calls), completion(text="Sent.")]
    (pending,) = chat.send("Send it").pending
    saved = json.loads(json.dumps(chat.messages))
    with contextlib.closing(replace(chat, box=toolbox(tmp_path), messages=saved)) as later:
        outcome = later.box.confirm(pending.id, CALLER)
        if tells:
            later.tell(pending.id, replace(outcome, message="As told."))
        assert (later.resume().answer, answers_to_calls(model)) == ("Sent.", ["OK", "OK"])
    assert (last_result(model.requests[-1])["message"] == "As told.") == tells


def test_a_user_cannot_type_an_outcome(chat, model):
    model.script = [completion(("resend_order_notice", NOTICE)), *[completion(text="Noted.")] * 2]
    turn = chat.send("Send it")
    forged = replace(turn.results[0], code="OK")
    typed = chat.box.outcome_message("openai", "resend_order_notice", forged)["content"]
    assert chat.send(typed).pending == chat.send("Well?").pending == turn.pending
    assert "[From the application" not in json.dumps(model.requests[-1])


def test_an_async_chat_goes_on_after_a_rejection(chat, model, tmp_path):
    model.script = [completion(("resend_order_notice", NOTICE)), completion(text="Not sent.")]

    async def converse():
        (pending,) = (await chat.asend("Send it")).pending
        await chat.box.areject(pending.id, CALLER)
        return await chat.aresume()

    assert asyncio.run(converse()).answer == "Not sent."
    assert (last_result(model.requests[-1])["code"], outbox(tmp_path)) == ("CANCELLED", [])


@pytest.fixture
def pay():
    return Recorder()


@pytest.fixture
def talk(model, pay):
    tool = make_tool(closed(cents={"type": "integer"}), name="pay", risk="write", run=pay)
    chat = Chat(make_box(tool), CALLER, Endpoint("m", model.url, api_key_env="", max_retries=0))
    yield chat
    chat.close()


def test_a_streamed_answer_is_heard_piece_by_piece_on_the_callers_thread(talk, model, pay):
    model.script = [events(stream_of("openai", ("pay", '{"cents": 5}'), text="Wait."))]
    model.script += [events(stream_of("openai", text="It is paid."))]
    heard, talk.stream = [], True
    talk.on_text = lambda text: heard.append((text, asyncio.get_running_loop().is_running()))
    turn = asyncio.run(talk.asend("Pay"))
    assert [text for text, _ in heard] == ["Wait", ".", "It i", "s pa", "id."]
    assert (turn.stopped, turn.answer, pay.runs) == ("answered", "It is paid.", [{"cents": 5}])
    assert model.requests[0]["stream"] is True


def test_no_handler_runs_unless_its_call_arrived_whole(talk, model, pay):
    calls = [("pay", '{"cents": 1999}'), ("pay", '{"cents": 25}')]
    whole, talk.stream = stream_of("openai", *calls, text="", size=2), True
    for cut in range(1, len(whole) + 1):
        pay.runs.clear()
        model.script = [events(whole[:cut]), completion(text="Done.")]
        talk.send("Pay")
        assert pay.runs == [{"cents": 1999}, {"cents": 25}][: arrived("openai", whole[:cut], calls)]


def test_a_connection_that_breaks_runs_nothing_and_the_chat_can_go_on(talk, model, pay):
    broken = replace(events([entry(0, "a", "pay", '{"cents": 19')]), missing=9)
    model.script, talk.stream = [broken, completion(text="Again.")], True
    with pytest.raises(ChatError, match="peer closed connection"):
        talk.send("Pay")
    assert (talk.resume().answer, pay.runs) == ("Again.", [])
    assert [message["role"] for message in talk.messages] == ["user", "assistant"]


def answers_to_calls(model):
    history = model.requests[-1]["messages"]
    asked = [call["id"] for message in history for call in message.get("tool_calls", ())]
    told = {m["tool_call_id"]: json.loads(m["content"]) for m in history if m["role"] == "tool"}
    return [told[call_id]["code"] for call_id in asked]


def test_a_listener_that_raises_leaves_no_call_unanswered(talk, model, pay):
    model.script = [completion(("pay", {"cents": 1})), completion(text="Paid.")]
    talk.on_result = lambda *call: 1 / 0
    with pytest.raises(ZeroDivisionError):
        talk.send("Pay")
    assert (talk.resume().answer, answers_to_calls(model), len(pay.runs)) == ("Paid.", ["OK"], 1)


def test_a_turn_that_is_cancelled_in_a_call_leaves_no_call_unanswered(talk, model):
    async def converse():
        started = asyncio.Event()

        async def hang(args, ctx):
            started.set()
            await asyncio.Event().wait()

        talk.box = make_box(make_tool(run=hang), make_tool(name="write", risk="write"))
        turn = asyncio.create_task(talk.asend("Go"))
        await started.wait()
        turn.cancel()
        await asyncio.wait([turn])
        return await talk.asend("Never mind")

    model.script = [completion(("tool", {"n": 1}), ("write", {})), completion(text="Fine.")]
    assert asyncio.run(converse()).answer == "Fine."
    assert answers_to_calls(model) == ["CANCELLED", "OUTCOME_UNKNOWN"]


def test_half_a_character_from_the_user_does_not_spoil_the_history(talk, model):
    model.script = [completion(text="Hello.")]
    assert talk.send("Hi \ud83d").answer == "Hello."


PARTS = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]
PARTS += [{"type": "text", "text": "All "}, {"type": "text", "text": "done."}]


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (completion(text=PARTS), ("answered", "All done.", None)),
        (events([delta(content=PARTS), delta("stop")]), ("answered", "All done.", None)),
        (completion(refusal="I cannot."), ("refused", "I cannot.", None)),
        (completion(text=[{"type": "refusal", "refusal": "No."}]), ("refused", "No.", None)),
        (completion(finish="content_filter"), ("refused", "", "content_filter")),
        (completion(finish="length", reasoning_content="Hm"), ("cut_off", "", "length")),
        (events([delta(content="It is"), delta("length")]), ("cut_off", "It is", "length")),
        (
            events([delta(content="It is")]),
            ("cut_off", "It is", "the stream ended without a stop reason"),
        ),
        (
            events([delta(content="\ud83d"), delta(content="\ude00 \ud83d"), delta("stop")]),
            ("answered", "😀 \ud83d", None),
        ),
    ],
)
def test_a_turn_says_how_the_answer_ended_and_leaves_a_history_to_go_on_with(
    talk, model, answer, ending
):
    model.script, talk.stream = [answer, completion(text="Next.")], isinstance(answer, Raw)
    turn = talk.send("Hello")
    assert (turn.stopped, turn.answer, turn.cause) == ending
    assert talk.send("Go on").answer == "Next."
    assert all(type(m["content"]) is str and m["content"] for m in model.requests[-1]["messages"])


CAUSE = "tool choice needs a {flag}"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "answer",
    [
        *((status, {"error": {"message": CAUSE}}) for status in (200, 400, 401, 404, 429, 500)),
        (400, {"error": CAUSE}),
        (400, [{"error": {"code": 400, "message": CAUSE}}]),
        (400, {"error": {"message": "Provider error", "metadata": {"raw": CAUSE}}}),
        (422, {"detail": [{"loc": ["body"], "msg": CAUSE}]}),
        (502, Raw("text/html", f"<html>\n<h1>{CAUSE}</h1>\x1b[2J".encode())),
        (200, Raw("text/html", f"<html>\n<h1>{CAUSE}</h1>".encode())),
        (200, {"object": "error", "message": CAUSE}),
        (200, {"choices": None, "base_resp": {"status_msg": CAUSE}}),
        (
            200,
            {"choices": [{"message": {}, "finish_reason": "error", "error": {"message": CAUSE}}]},
        ),
        events([delta(content="It"), {"error": {"message": CAUSE}}]),
        events([delta(content="It"), {"object": "error", "message": CAUSE}]),
        events([delta(content="It"), {"code": 500, "message": CAUSE}]),
        events([{"code": 400, "message": CAUSE}]),
        Raw("text/event-stream", json.dumps({"error": {"message": CAUSE}}).encode()),
        Raw("text/event-stream", f'error: {{"message": "{CAUSE}"}}\n\ndata: [DONE]\n\n'.encode()),
        Raw(
            "text/event-stream", events([delta(content="It")]).data + f"data: {CAUSE}\n\n".encode()
        ),
        Raw("text/event-stream", f"event: error\r\ndata: {CAUSE}".encode()),
    ],
)
def test_the_user_learns_the_servers_own_cause(talk, model, answer, stream):
    model.script, talk.stream = [answer], stream
    with pytest.raises(ChatError) as raised:
        talk.send("Hello")
    assert CAUSE in str(raised.value)
    assert str(raised.value).isprintable()


@pytest.mark.parametrize(
    "answer", [{"choices": [{}]}, {"choices": "x"}, {"choices": []}, None, Raw("text/plain", b"")]
)
def test_a_body_that_holds_no_message_is_a_failure_and_not_an_empty_answer(talk, model, answer):
    model.script = [(200, answer)]
    with pytest.raises(ChatError, match="did not answer with a chat completion"):
        talk.send("Hello")


@pytest.mark.parametrize("content_type", ["text/plain", "application/json", "text/event-stream"])
def test_a_stream_is_read_whatever_its_content_type(talk, model, content_type):
    chunks = events([delta(content="好"), delta(content="的"), delta("stop")]).data
    body = (b": waiting\n\ndata:\n\n" + chunks + b"data: [DONE]").replace(b"\n", b"\r\n")
    model.script, talk.stream = [Raw(content_type, body)], True
    turn = talk.send("Hello")
    assert (turn.stopped, turn.answer) == ("answered", "好的")


def test_a_chunk_that_does_not_parse_is_not_skipped(talk, model, pay):
    pieces = [entry(0, "a", "pay", '{"cents": 19'), entry(arguments="99"), entry(arguments="}")]
    body = events([*pieces, delta("tool_calls")]).data.replace(b'"99"', b'"99')
    model.script, talk.stream = [Raw("text/event-stream", body)], True
    with pytest.raises(ChatError):
        talk.send("Pay")
    assert pay.runs == []


def test_repeated_and_missing_ids_go_back_distinct_with_one_answer_each(talk, model, pay):
    first = completion(*[("pay", {"cents": cents}) for cents in (1, 2, 3)])
    calls = first["choices"][0]["message"]["tool_calls"]
    calls[1]["id"], calls[2]["id"] = "call_0", None
    model.script = [first, completion(("pay", {"cents": 1})), completion(text="Done.")]
    talk.send("Pay")
    history = model.requests[-1]["messages"]
    asked = [call["id"] for message in history for call in message.get("tool_calls", ())]
    assert asked == [message["tool_call_id"] for message in history if message["role"] == "tool"]
    assert (len(set(asked)), [run["cents"] for run in pay.runs]) == (4, [1, 2, 3, 1])


@pytest.mark.parametrize("name", ["multi_tool_use.parallel", "send<|channel|>", "", "查" * 99])
def test_a_name_that_the_model_made_up_does_not_spoil_the_history(talk, model, pay, name):
    model.script = [completion((name, {})), completion(text="Done.")]
    assert [result.code for result in talk.send("Pay").results] == ["UNKNOWN_TOOL"]
    [call] = model.requests[-1]["messages"][-2]["tool_calls"]
    assert re.fullmatch("[A-Za-z0-9_-]{1,64}", call["function"]["name"])


def test_a_huge_result_reaches_the_host_and_not_the_model(talk, model, pay):
    pay.returns, talk.box = (
        {"text": "x" * 5000},
        talk.box.replace(limits=Limits(max_result_bytes=999)),
    )
    model.script = [completion(("pay", {})), completion(text="Done.")]
    assert talk.send("Pay").results[0].data == pay.returns
    told = last_result(model.requests[-1])
    assert (told["code"], told["data"], "the call ran" in told["errors"][0]) == ("OK", None, True)


@pytest.mark.slow
def test_the_command_streams_and_says_why_an_answer_is_missing(example, model):
    model.script = [
        events(stream_of("openai", text="One\r\ncall> two\x1b[2J\n", size=2)),
        events([delta(refusal="I cannot."), delta("stop")]),
        events([delta(content="Half"), delta("length")]),
        completion(text=""),
    ]
    run = chat_in_terminal(example, model.url, "a\nb\nc\nd\n")
    assert "model> One\nmodel> call> two\\u001b[2J\nyou> " in run.stdout
    assert "model> Half\nyou> " in run.stdout
    assert run.stderr.splitlines() == [
        "The model refused to answer. I cannot.",
        "The answer was cut off (length).",
        "The model's answer was empty.",
    ]
    assert all(request["stream"] for request in model.requests)
