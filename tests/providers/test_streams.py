"""Joining each provider's stream: whole, cut off anywhere, and as compatible servers send it."""

import asyncio
import json

import pytest
from toolcheck import ajoin_stream, join_stream
from toolcheck._providers.entries import ToolCall
from toolcheck._providers.history import read_history

from integrations.frameworks.wired import bedrock_client
from support.replies import answers_in, response_of
from support.streams import STREAMING, arrived, delta, entry, gemini_chunk, on_the_wire, stream_of
from support.tools import CALLER, Recorder, closed, make_box, make_tool

# Every argument has a default, so a call that is cut off anywhere would still be valid.
PAY = closed(to={"type": "string", "default": "all"}, cents={"type": "integer", "default": 1})
BOB, EVE = {"to": 'b"}ob\\', "cents": 1999}, {"to": "eve", "cents": 25}
DEFAULTS = {"to": "all", "cents": 1}
A, B = json.dumps(BOB), json.dumps(EVE)
CALLS = [("pay", A), ("pay", B)]
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def pay():
    return Recorder()


@pytest.fixture
def box(pay):
    return make_box(make_tool(PAY, name="pay", risk="write", run=pay))


def call_ids(target, joined):
    return [e.id for e in read_history(target, joined.messages) if isinstance(e, ToolCall)]


@pytest.mark.parametrize("shape", [*STREAMING, "deepseek", "vertex"])
def test_a_stream_that_is_cut_after_any_character_runs_just_its_whole_calls(shape, box, pay):
    target = shape.replace("vertex", "gemini")
    whole = stream_of(shape, *CALLS, size=1)
    for cut in range(len(whole) + 1):
        pay.runs.clear()
        joined = join_stream(target, whole[:cut])
        reply = box.respond(target, joined, CALLER)
        assert pay.runs == [BOB, EVE][: arrived(shape, whole[:cut], CALLS)]
        assert {r.code for r in reply.results[len(pay.runs) :]} <= {"INVALID_JSON"}
        answered = answers_in(target, reply.messages) if reply.results else []
        assert call_ids(target, joined) == [call_id for call_id, *_ in answered]
        assert not joined.ended or len(pay.runs) == 2
    assert (joined.ended, joined.text) == (True, "Here goes.")


def sdk_stream(target, url):
    if target == "bedrock":
        messages = [{"role": "user", "content": [{"text": "Hello"}]}]
        return bedrock_client(url).converse_stream(modelId="m", messages=messages)["stream"]
    if target == "gemini":
        from google import genai

        return gemini_chunks(genai.Client(api_key="none", http_options={"base_url": url}))
    if target == "anthropic":
        return anthropic(url).messages.create(model="m", max_tokens=9, messages=HELLO, stream=True)
    if target == "openai":
        return openai(url).chat.completions.create(model="m", messages=HELLO, stream=True)
    return openai(url).responses.create(model="m", input=HELLO, stream=True)


def gemini_chunks(client):
    with client:
        yield from client.models.generate_content_stream(model="m", contents="Hello")


def sdk_helper(target, url):
    if target == "anthropic":
        return anthropic(url).messages.stream(model="m", max_tokens=9, messages=HELLO)
    if target == "openai":
        return openai(url).chat.completions.stream(model="m", messages=HELLO)
    return openai(url).responses.stream(model="m", input=HELLO)


def anthropic(url):
    from anthropic import Anthropic

    return Anthropic(base_url=url, api_key="none")


def openai(url):
    from openai import OpenAI

    return OpenAI(base_url=url, api_key="none")


@pytest.mark.slow
@pytest.mark.parametrize("shape", [*STREAMING, "vertex"])
def test_the_sdks_own_chunks_are_joined_wherever_they_end(shape, box, pay, model):
    target, whole = shape.replace("vertex", "gemini"), stream_of(shape, *CALLS, text="Hi", size=8)
    for cut in range(1, len(whole) + 1):
        pay.runs.clear()
        model.script = [on_the_wire(target, whole[:cut])]
        joined = join_stream(target, sdk_stream(target, model.url))
        box.respond(target, joined, CALLER)
        assert pay.runs == [BOB, EVE][: arrived(shape, whole[:cut], CALLS)]
    assert joined.messages == join_stream(target, whole).messages


@pytest.mark.slow
@pytest.mark.parametrize("target", ["openai", "openai-responses", "anthropic"])
def test_the_events_of_an_sdks_stream_helper_are_joined_too(target, box, pay, model):
    model.script = [on_the_wire(target, stream_of(target, *CALLS))]
    with sdk_helper(target, model.url) as events:
        joined = join_stream(target, events)
    box.respond(target, joined, CALLER)
    assert (pay.runs, joined.text, joined.ended) == ([BOB, EVE], "Here goes.", True)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["openai", "anthropic"])
def test_what_an_sdk_makes_of_half_a_stream_runs_no_half_call(target, box, pay, model):
    whole = stream_of(target, *CALLS, text="Hi", size=5)
    for cut in range(1, len(whole) + 1):
        pay.runs.clear()
        model.script = [on_the_wire(target, whole[:cut])]
        with sdk_helper(target, model.url) as events:
            list(events)
            name = "completion" if target == "openai" else "message"
            box.respond(target, getattr(events, f"current_{name}_snapshot"), CALLER)
        assert pay.runs in ([], [BOB, EVE][: arrived(target, whole[:cut], CALLS)])
    assert pay.runs == [BOB, EVE]


@pytest.mark.parametrize(
    ("text", "runs"), [(B, [EVE]), ("{}", [DEFAULTS]), ("", []), (B[:-2], []), (EVE, [])]
)
def test_without_a_stop_reason_only_text_can_show_that_a_call_is_whole(text, runs, box, pay):
    response = response_of("openai", ("pay", {}))
    [choice] = response["choices"]
    choice["finish_reason"] = None
    choice["message"]["tool_calls"][0]["function"]["arguments"] = text
    box.respond("openai", response, CALLER)
    assert pay.runs == runs
    if isinstance(text, str):  # as the chat loop reads it
        box.respond("openai", join_stream("openai", [response]), CALLER)
        assert pay.runs == runs * 2


def test_a_bare_message_needs_no_stop_reason(box, pay):
    content = response_of("anthropic", ("pay", EVE))["content"]
    box.respond("anthropic", {"role": "assistant", "content": content}, CALLER)
    assert pay.runs == [EVE]


STOP = delta("tool_calls")
UNRULY = {
    "one index for all": ([entry(0, "a", "pay", A), entry(0, "b", "pay", B), STOP], [BOB, EVE]),
    "one id for all": ([entry(0, "a", "pay", A), entry(1, "a", "pay", B), STOP], [BOB, EVE]),
    "one index and id": ([entry(0, "a", "pay", A), entry(0, "a", "pay", B), STOP], [BOB, EVE]),
    "no index or id": ([entry(None, None, "pay", t) for t in (A, B)] + [STOP], [BOB, EVE]),
    "one index, in pieces": (
        [entry(0, "a", "pay", ""), entry(0, arguments=A), entry(0, "b", "pay"), entry(arguments=B)],
        [BOB, EVE],
    ),
    "interleaved": (
        [entry(0, "a", "pay", A[:9]), entry(1, "b", "pay", B[:9])]
        + [entry(index, arguments=text[9:]) for index, text in enumerate((A, B))],
        [BOB, EVE],
    ),
    "a new id for each piece": ([entry(0, "a", "pay", B[:9]), entry(0, "b", None, B[9:])], [EVE]),
    "a new index for each piece": (
        [entry(0, "a", "pay", B[:9]), entry(1, "a", None, B[9:])],
        [EVE],
    ),
    "the name in each piece": ([entry(0, "a", "pay", B[:9]), entry(0, "a", "pay", B[9:])], [EVE]),
    "a new id and the name in each piece": (
        [entry(0, i, "pay", t) for i, t in zip("abc", ("", B[:9], B[9:]), strict=True)] + [STOP],
        [EVE],
    ),
    "a new index and the name in each piece": (
        [entry(i, "a", "pay", t) for i, t in enumerate(("", B[:9], B[9:]))] + [STOP],
        [EVE],
    ),
    "a new id for a piece that looks like a call": (
        [entry(0, i, "pay", t) for i, t in zip("abc", ('{"to": ', B, "}"), strict=True)] + [STOP],
        [],
    ),
    "one index, and no arguments": (
        [entry(0, "a", "pay"), entry(0, "b", "pay"), STOP],
        [DEFAULTS, DEFAULTS],
    ),
    "the name in pieces": ([entry(0, "a", "p"), entry(0, None, "ay"), entry(arguments=B)], [EVE]),
    "braces first": ([entry(0, "a", "pay", "{}"), entry(arguments=B), STOP], [EVE]),
    "braces first, then cut": ([entry(0, "a", "pay", "{}")], []),
    "braces last": ([entry(0, "a", "pay", B), entry(arguments="{}"), STOP], [EVE]),
    "the last chunk twice": ([entry(0, "a", "pay", B, "tool_calls")] * 2, [EVE]),
    "the last piece twice": ([entry(0, "a", "pay", B[:-2]), *[entry(arguments=B[-2:])] * 2], [EVE]),
    "the whole again": (
        [entry(0, "a", "pay", B[:9]), entry(arguments=B[9:]), entry(0, "a", "pay", B), STOP],
        [EVE],
    ),
    "equal digits in a row": (
        [entry(0, "a", "pay", '{"cents": ')] + [entry(arguments=t) for t in "11}"],
        [{**DEFAULTS, "cents": 11}],
    ),
    "equal digits, each with a stop": (
        [entry(0, "a", "pay", '{"cents": ', "stop")]
        + [entry(arguments=t, finish="stop") for t in "11}"],
        [{**DEFAULTS, "cents": 11}],
    ),
    "two identical calls": ([entry(0, "a", "pay", B), entry(1, "b", "pay", B), STOP], [EVE, EVE]),
    "an object for arguments": ([entry(0, "a", "pay", EVE), STOP], [EVE]),
    "no arguments": ([entry(0, "a", "pay"), STOP], [DEFAULTS]),
    "stop in place of tool_calls": ([entry(0, "a", "pay", B), delta("stop")], [EVE]),
    "a stop before the end": ([entry(0, "a", "pay", B[:9], "stop"), entry(arguments=B[9:])], [EVE]),
    "a stop before a cut": ([delta("stop", content="Hi"), entry(0, "a", "pay", "")], []),
    "a stop in each chunk": ([delta("stop", content="Hi"), entry(0, "a", "pay", "", "stop")], []),
    "all is well, but it is cut": ([entry(0, "a", "pay", B[:-2]), STOP], []),
    "length, and then all is well": ([entry(0, "a", "pay", B), delta("length"), STOP], []),
    "arguments under another index": ([entry(0, "a", "pay"), entry(1, arguments=B), STOP], []),
    "usage and the end mark": ([entry(0, "a", "pay", B), STOP, {"choices": []}, "[DONE]"], [EVE]),
    "an error after the call": ([entry(0, "a", "pay", B), {"error": {"message": "No."}}], []),
}


@pytest.mark.parametrize(("chunks", "runs"), UNRULY.values(), ids=UNRULY)
def test_what_compatible_servers_send(chunks, runs, box, pay):
    joined = join_stream("openai", chunks)
    reply = box.respond("openai", joined, CALLER)
    ids = call_ids("openai", joined)
    assert pay.runs == runs
    assert ids == [message["tool_call_id"] for message in reply.messages]
    assert len(set(ids)) == len(ids) == (len(runs) or len(ids))
    for call in joined.messages[0]["tool_calls"]:
        assert type(json.loads(call["function"]["arguments"])) is dict


@pytest.mark.parametrize("target", STREAMING)
def test_no_chunk_that_comes_twice_runs_a_call_twice_or_alters_it(target, box, pay):
    whole = stream_of(target, ("pay", B), size=99)
    for index in range(len(whole)):
        pay.runs.clear()
        box.respond(target, join_stream(target, [*whole[: index + 1], *whole[index:]]), CALLER)
        assert pay.runs == [EVE], whole[index]


@pytest.mark.parametrize("shape", ["openai", "vertex"])
def test_a_stop_reason_in_every_chunk_drops_no_piece_that_repeats(shape, box, pay):
    sent = {"to": "aaa", "cents": 1000}
    chunks = stream_of(shape, ("pay", json.dumps(sent)), text="", size=1)
    for chunk in chunks:
        [choice] = chunk.get("choices") or chunk["candidates"]
        choice["finish_reason" if shape == "openai" else "finishReason"] = "stop"
    target = shape.replace("vertex", "gemini")
    box.respond(target, join_stream(target, chunks), CALLER)
    assert pay.runs == [sent]
    assert join_stream("openai", [delta("stop", content=c) for c in "Hmm"]).text == "Hmm"


@pytest.mark.parametrize("target", ["openai-responses", "anthropic", "bedrock"])
def test_a_response_that_starts_again_runs_only_its_own_calls(target, box, pay):
    first = stream_of(target, ("pay", A))
    again = json.dumps(stream_of(target, ("pay", B))).replace("response-1", "response-2")
    for cut in range(len(first)):
        pay.runs.clear()
        joined = join_stream(target, [*first[:cut], *json.loads(again.replace("call_0", "new"))])
        box.respond(target, joined, CALLER)
        assert (pay.runs, call_ids(target, joined)) == ([EVE], ["new"])


def test_a_name_that_is_sent_again_under_a_new_id_does_not_run_on_its_defaults(box, pay):
    chunks = [entry(0, "a", "pay", ""), entry(0, "b", "pay", ""), entry(arguments=B), STOP]
    reply = box.respond("openai", join_stream("openai", chunks), CALLER)
    assert (pay.runs, [r.code for r in reply.results]) == ([EVE], ["INVALID_JSON", "OK"])


@pytest.mark.parametrize("target", STREAMING)
def test_a_stream_that_hit_the_token_limit_runs_nothing(target, box, pay):
    limit = {"openai": "length", "openai-responses": "max_output_tokens"}.get(target, "max_tokens")
    joined = join_stream(target, stream_of(target, *CALLS, stop=limit))
    assert [r.code for r in box.respond(target, joined, CALLER).results] == ["INVALID_JSON"] * 2
    assert (pay.runs, joined.ended, joined.stop_reason) == ([], True, limit)


@pytest.mark.parametrize(
    ("target", "chunk"),
    [
        ("openai", {"error": {"message": "Overloaded"}}),
        ("openai-responses", {"type": "error", "message": "Overloaded"}),
        ("anthropic", {"type": "error", "error": {"message": "Overloaded"}}),
        ("gemini", {"error": {"message": "Overloaded"}}),
        ("bedrock", {"throttlingException": {"message": "Overloaded"}}),
    ],
)
def test_an_error_in_the_stream_is_reported_and_runs_nothing(target, chunk, box, pay):
    joined = join_stream(target, [*stream_of(target, *CALLS)[:-2], chunk])
    box.respond(target, joined, CALLER)
    assert (pay.runs, joined.ended, joined.error) == ([], False, "Overloaded")


@pytest.mark.parametrize("target", STREAMING)
def test_the_same_stream_joined_again_repeats_no_write(target, box, pay, tmp_path):
    async def chunks():
        for chunk in stream_of(target, *CALLS):
            yield chunk

    box, key = box.replace(store=tmp_path / "state.db"), "own" if target == "bedrock" else None
    for joined in (
        join_stream(target, stream_of(target, *CALLS)),
        asyncio.run(ajoin_stream(target, chunks())),
    ):
        assert [r.code for r in box.respond(target, joined, CALLER, key).results] == ["OK", "OK"]
    box.close()
    assert pay.runs == [BOB, EVE]


def test_thinking_and_its_signature_go_back_and_never_reach_the_text():
    start = {"type": "content_block_start", "index": 0}
    chunks = [{**start, "content_block": {"type": "thinking", "thinking": "", "signature": ""}}]
    for key, piece in (("thinking", "H"), ("thinking", "m"), ("signature", "S")):
        more = {"type": f"{key}_delta", key: piece}
        chunks.append({"type": "content_block_delta", "index": 0, "delta": more})
    signed = {"functionCall": {"name": "pay", "args": {}}, "thoughtSignature": "S"}
    thought = [{"text": "H"}, {"text": "m"}, {"signature": "S"}]
    joined = [
        join_stream("anthropic", chunks),
        join_stream("gemini", [gemini_chunk({"text": "Hm", "thought": True}, signed)]),
        join_stream(
            "bedrock", [{"contentBlockDelta": {"delta": {"reasoningContent": t}}} for t in thought]
        ),
        join_stream(
            "deepseek", [delta(reasoning_content=t) for t in "Hm"] + [entry(0, "a", "pay")]
        ),
    ]
    claude, gemini, bedrock, deepseek = (each.messages[0] for each in joined)
    assert claude["content"] == [{"type": "thinking", "thinking": "Hm", "signature": "S"}]
    assert gemini["parts"] == [{"text": "Hm", "thought": True}, signed]
    assert bedrock["content"] == [
        {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "S"}}}
    ]
    assert (deepseek["reasoning_content"], {each.text for each in joined}) == ("Hm", {""})


def test_ollamas_own_stream(box, pay):
    call = {"function": {"name": "pay", "arguments": EVE}}
    said = {"role": "assistant", "content": "", "tool_calls": [call]}
    last = {"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": "stop"}
    joined = join_stream("openai", [{"message": said, "done": False}, last])
    [answer] = box.respond("openai", joined, CALLER).messages
    assert (pay.runs, answer["tool_name"], joined.ended) == ([EVE], "pay", True)
    assert joined.messages[0]["tool_calls"][0]["function"] == call["function"]


@pytest.mark.parametrize("target", STREAMING)
def test_another_providers_chunks_are_an_error_and_not_an_empty_answer(target, box):
    for other in set(STREAMING) - {target}:
        for joined_as in (target, other):
            with pytest.raises(ValueError, match=f"not a response or message of {target}"):
                box.respond(target, join_stream(joined_as, stream_of(other, *CALLS)), CALLER)
