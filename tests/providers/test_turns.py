"""A joined turn goes back as the provider wants it: nothing dropped, invented or withdrawn."""

import pytest
from toolcheck import Conversation, join_stream

from support.replies import response_of
from support.streams import delta, gemini_chunk, on_the_wire
from support.tools import CALLER, Recorder, closed, make_box, make_tool

FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
TEXT = {"type": "text", "text": "Sure."}


@pytest.fixture
def pay():
    return Recorder()


@pytest.fixture
def box(pay):
    return make_box(make_tool(closed(cents={"type": "integer", "default": 1}), name="pay", run=pay))


def use(own_id, kind="tool_use", **arguments):
    return {"type": kind, "id": own_id, "name": "pay", "input": arguments}


def block(index, start, *deltas, **stop):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    yield {"type": "content_block_stop", "index": index, **stop}


def claude(*blocks):
    message = {**response_of("anthropic"), "content": [], "stop_reason": None}
    end = {"delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}}
    return [
        {"type": "message_start", "message": message},
        *(event for events in blocks for event in events),
        {"type": "message_delta", **end},
        {"type": "message_stop"},
    ]


@pytest.fixture(params=["dicts", pytest.param("the SDK", marks=pytest.mark.slow)])
def join_claude(request, model):
    def through_the_sdk(events):
        import anthropic

        model.script.append(on_the_wire("anthropic", events))
        with (
            anthropic.Anthropic(base_url=model.url, api_key="none") as client,
            client.beta.messages.stream(model="m", max_tokens=9, messages=[]) as stream,
        ):
            return join_stream("anthropic", stream)

    return through_the_sdk if request.param == "the SDK" else lambda e: join_stream("anthropic", e)


SEARCHED = [
    use("found", "server_tool_use"),
    {"type": "web_search_tool_result", "tool_use_id": "found", "content": []},
]
DECLINED = [THINKING, TEXT, *SEARCHED, use("open", "server_tool_use"), use("a", cents=5), FALLBACK]
TURN = [*DECLINED, use("b", cents=6), FALLBACK, THINKING, use("c", cents=7)]


def test_a_refused_models_calls_and_thinking_are_withdrawn(box, pay, join_claude):
    joined = join_claude(claude(*(block(*pair) for pair in enumerate(TURN))))
    [answers] = box.respond("anthropic", joined, CALLER).messages
    assert pay.runs == [{"cents": 7}]
    assert [answer["tool_use_id"] for answer in answers["content"]] == ["c"]
    assert joined.messages[0]["content"] == [TEXT, *SEARCHED, FALLBACK, FALLBACK, *TURN[-2:]]


def test_a_refused_models_calls_do_not_run_from_a_whole_response(box, pay):
    box.respond("anthropic", {**response_of("anthropic"), "content": TURN}, CALLER)
    assert pay.runs == [{"cents": 7}]


@pytest.mark.parametrize("sent", ["", '{"cents": 19}'])
def test_an_incomplete_block_neither_runs_nor_goes_back(box, pay, join_claude, sent):
    piece = {"type": "input_json_delta", "partial_json": sent}
    whole = block(0, use("a", cents=5), incomplete=False)
    joined = join_claude(claude(whole, block(1, use("b"), piece, incomplete=True), block(1, TEXT)))
    box.respond("anthropic", joined, CALLER)
    assert pay.runs == [{"cents": 5}]
    assert joined.messages[0]["content"] == [use("a", cents=5), TEXT]


def test_claudes_blocks_have_their_own_fields_and_no_others(join_claude):
    failed = {"content": None, "encrypted_content": None}
    counted = {"type": "thinking_delta", "thinking": "Hm.", "estimated_tokens": 50}
    place = {"document_index": 0, "start_char_index": 0, "end_char_index": 1}
    # A request must state the title, even if it is null.
    citation = {"type": "char_location", "cited_text": "x", "document_title": None, **place}
    events = claude(
        block(0, {"type": "compaction", "content": ""}, {"type": "compaction_delta", **failed}),
        block(1, {**THINKING, "thinking": ""}, counted),
        block(2, TEXT, {"type": "citations_delta", "citation": citation}),
    )
    assert join_claude(events).messages[0]["content"] == [
        {"type": "compaction", **failed},
        THINKING,
        {**TEXT, "citations": [citation]},
    ]


def test_bedrocks_citations_and_images_go_back_in_a_shape_that_its_sdk_accepts():
    from botocore.session import Session
    from botocore.validate import validate_parameters

    def event(kind, index, **more):
        return {f"contentBlock{kind}": {"contentBlockIndex": index, **more}}

    citation = {"title": "Terms", "sourceContent": [{"text": "30 days"}]}
    chunks = [
        event("Delta", 0, delta={"citation": citation}),
        *(event("Delta", 0, delta={"text": piece}) for piece in ("A ", "month.")),
        event("Start", 1, start={"image": {"format": "png"}}),
        *(event("Delta", 1, delta={"image": {"source": {"bytes": b}}}) for b in (b"ab", b"c")),
    ]
    [message] = join_stream("bedrock", chunks).messages
    assert message["content"] == [
        {"citationsContent": {"content": [{"text": "A month."}], "citations": [citation]}},
        {"image": {"format": "png", "source": {"bytes": b"abc"}}},
    ]
    service = Session().get_service_model("bedrock-runtime")
    validate_parameters(message, service.shape_for("Message"))


def test_the_answer_to_a_hosted_programs_call_names_that_program(box):
    from openai.types.responses import Response

    response = response_of("openai-responses", ("pay", {}), ("pay", {"cents": 2}))
    caller = response["output"][0]["caller"] = {"type": "program", "caller_id": "p"}
    joined = join_stream("openai-responses", [{"type": "response.completed", "response": response}])
    for form in (response, Response.construct(**response), joined):
        first, second = box.respond("openai-responses", form, CALLER).messages
        assert (first["caller"], "caller" in second) == (caller, False)


def test_reasoning_that_led_to_nothing_does_not_go_back():
    item = {"type": "reasoning", "id": "rs_1", "summary": []}
    done = {"type": "response.output_item.done", "output_index": 0, "item": item}
    assert join_stream("openai-responses", [done]).messages == []


def test_a_custom_call_and_spoken_words_go_back_as_they_came():
    call = {"id": "a", "type": "custom", "custom": {"name": "sql", "input": "select 1"}}
    pieces = [{**call, "custom": {"name": "sql", "input": "select"}}, {"custom": {"input": " 1"}}]
    chunks = [delta(tool_calls=[{"index": 0, **piece}]) for piece in pieces]
    assert join_stream("openai", chunks).messages[0]["tool_calls"] == [call]
    [spoken] = join_stream("openai", [delta(audio={"id": "au", "data": "AA=="})]).messages
    assert spoken["audio"] == {"id": "au"}


def test_geminis_signature_is_kept_from_any_piece_of_a_call():
    first = {"functionCall": {"name": "pay", "willContinue": True}}
    chunks = [gemini_chunk(first), gemini_chunk({"functionCall": {}, "thoughtSignature": "c2ln"})]
    [part] = join_stream("gemini", chunks).messages[0]["parts"]
    assert part == {"functionCall": {"name": "pay", "args": {}}, "thoughtSignature": "c2ln"}


def test_a_flat_call_is_read_in_a_history_and_never_run(box):
    said = {"role": "assistant", "tool_calls": [{"id": "1", "name": "find", "args": {"q": "A1"}}]}
    answer = {"role": "tool", "tool_call_id": "1", "content": '["A1", "B2"]'}
    talk = Conversation.from_messages("openai", [said, answer])
    parameters = closed(to={"type": "string", "x-from": ["find"]})
    guarded = make_box(make_tool(parameters, name="send", unsourced="refuse"))
    codes = [
        guarded.call("send", {"to": to}, CALLER, conversation=talk).code for to in ("A1", "B2")
    ]
    assert codes == ["UNSOURCED_VALUE", "OK"]
    with pytest.raises(ValueError, match="not a response or message of openai"):
        box.respond("openai", said, CALLER)
