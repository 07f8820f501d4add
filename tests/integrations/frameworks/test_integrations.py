"""The adapters behind each framework's real integrations, against a server that misbehaves."""

import contextlib
import json

import pytest
from toolcheck import Limits

from integrations.frameworks.wired import EVERY, STREAMED, WHOLE, ways
from support.streams import arrived, delta, entry, on_the_wire, stream_of
from support.tools import CALLER, Recorder, closed, make_box, make_tool

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*is deprecated")]

# Every argument has a default, so a call that is cut off anywhere would still be valid.
PAY = closed(to={"type": "string", "default": "all"}, cents={"type": "integer", "default": 1})
BOB, EVE = {"to": "bob", "cents": 1999}, {"to": "eve", "cents": 25}


@pytest.fixture
def pay():
    return Recorder({"paid": True})


@pytest.fixture
def box(pay, tmp_path):
    box = make_box(make_tool(PAY, name="pay", risk="write", run=pay), store=tmp_path / "state.db")
    yield box
    box.close()


def paid(pay):
    return sorted(pay.runs, key=lambda run: run["to"])


@ways(STREAMED)
def test_no_handler_runs_unless_its_call_arrived_whole(way, box, pay):
    calls = [("pay", json.dumps(BOB)), ("pay", json.dumps(EVE))]
    whole, run = stream_of(way.provider, *calls, text="Hi", size=2), way.agent(box)
    for cut in range(1, len(whole) + 1):
        pay.runs.clear()
        way.server.script = [on_the_wire(way.provider, whole[:cut]), way.response(turn=1)]
        # A framework may notice by itself that the stream broke off, and end the run.
        with contextlib.suppress(*[Exception] * (cut < len(whole))):
            run("Pay.")
        complete = [BOB, EVE][: arrived(way.provider, whole[:cut], calls)]
        assert paid(pay) in (complete, []), whole[cut - 1]
    assert (paid(pay), way.told()) == ([BOB, EVE], ["OK", "OK"])


@ways(STREAMED, "openai", "openai-responses", "anthropic", "bedrock")
@pytest.mark.parametrize(
    "text", ['{"to": "bob", "cents": 19', '{"to": "bo', '{"cents": 1, "cents": 2}', "{}{}"]
)
def test_faulty_text_does_not_run_under_a_stop_reason_that_says_all_is_well(way, box, pay, text):
    faulty = on_the_wire(way.provider, stream_of(way.provider, ("pay", text), size=3))
    way.server.script = [faulty, way.response(turn=1)]
    way.agent(box)("Pay.")
    assert (pay.runs, way.told()) == ([], ["INVALID_JSON"])


DEFAULTS = {"to": "all", "cents": 1}


@ways([way for way in EVERY if not way.startswith("langchain-")])
def test_a_write_without_arguments_waits_wherever_a_cut_could_be_hidden(way, box, pay):
    way.script([("pay", {})])
    if way.provider == "openai-responses" and not way.streams:
        way.server.script[0]["output"][0]["status"] = "completed"
    waiting = way.agent(box)("Pay.")
    if way.framework == "openai-agents":
        is_hidden = way.provider == "openai"  # only the Responses API gives a call a status
    else:
        is_hidden = way.framework != "chat" and way.streams
    if is_hidden:
        assert (len(waiting), pay.runs) == (1, [])
        way.approve()
    assert (pay.runs, way.told()) == ([DEFAULTS], ["OK"])


@ways(STREAMED, "openai", "anthropic", "bedrock", without=("chat",))
@pytest.mark.parametrize(("risk", "parameters"), [("read", PAY), ("write", closed())])
def test_blank_text_runs_where_nothing_is_at_stake_or_missing(way, pay, risk, parameters):
    blank = on_the_wire(way.provider, stream_of(way.provider, ("pay", "")))
    way.server.script = [blank, way.response(turn=1)]
    way.agent(make_box(make_tool(parameters, name="pay", risk=risk, run=pay)))("Pay.")
    assert (len(pay.runs), way.told()) == (1, ["OK"])


@ways(STREAMED, "anthropic")
def test_a_write_that_closes_as_incomplete_before_its_arguments_does_not_run(way, box, pay):
    chunks = stream_of("anthropic", ("pay", ""))
    chunks[-3]["incomplete"] = True
    way.server.script = [on_the_wire("anthropic", chunks), way.response(turn=1)]
    assert (len(way.agent(box)("Pay.")), pay.runs) == (1, [])


@ways(["langchain/anthropic"])
def test_the_call_of_a_model_that_then_refused_does_not_run(way, box, pay):
    response = way.response(("pay", BOB), ("pay", EVE))
    hop = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
    response["content"].insert(-1, hop)
    way.server.script = [response, way.response(turn=1)]
    way.agent(box)("Pay.")
    assert pay.runs == [EVE]


PIECES = ("", '{"to": "b', 'ob"}')
NO_WHOLE_CALL = {
    "braces first, then cut": [entry(0, "a", "pay", "{}")],
    "a new id for each piece": [entry(0, f"c{n}", "pay", text) for n, text in enumerate(PIECES)],
    "a new index for each piece": [entry(n, "a", "pay", text) for n, text in enumerate(PIECES)],
    "arguments under no name": [entry(0, "a", "pay", ""), entry(1, arguments='{"to": "bob"}')],
    "braces, then no name": [entry(0, "a", "pay", "{}"), entry(1, arguments='{"to": "bob"}')],
}


@ways(STREAMED, "openai")
@pytest.mark.parametrize("habit", NO_WHOLE_CALL)
def test_a_write_does_not_run_on_its_defaults_when_its_arguments_went_astray(way, box, pay, habit):
    chunks = [delta(role="assistant", content=""), *NO_WHOLE_CALL[habit]]
    chunks += [] if "cut" in habit else [delta("tool_calls")]
    way.server.script = [on_the_wire("openai", chunks), way.response(turn=1)]
    with contextlib.suppress(*[Exception] * (way.framework == "openai-agents")):
        way.agent(box)("Pay.")
    assert pay.runs in ([], [{"to": "bob", "cents": 1}])


@ways(STREAMED, "openai")
@pytest.mark.parametrize(("text", "finish"), [("", None), ("", "stop"), ("{}", None)])
def test_a_stop_reason_before_a_call_does_not_show_its_end(way, box, pay, text, finish):
    chunks = [delta("stop", role="assistant", content="Hi"), entry(0, "a", "pay", text, finish)]
    way.server.script = [on_the_wire("openai", chunks), way.response(turn=1)]
    waiting = way.agent(box)("Pay.")
    assert pay.runs == []
    assert (way.told() == ["INVALID_JSON"]) if way.framework == "chat" else len(waiting) == 1


def gemini_chunk(call, stop=None):
    content = {"role": "model", "parts": [{"functionCall": call}]}
    return {"candidates": [{"content": content, **({"finishReason": stop} if stop else {})}]}


@ways(STREAMED, "gemini", without=("pydantic-ai",))
def test_a_write_whose_partial_arguments_were_dropped_does_not_run(way, box, pay):
    piece = {"partialArgs": [{"jsonPath": "$.to", "stringValue": "bob"}], "willContinue": True}
    calls = [({"name": "pay", "willContinue": True}, None), (piece, None), ({}, "STOP")]
    chunks = [gemini_chunk(*call) for call in calls]
    way.server.script = [on_the_wire("gemini", chunks), way.response(turn=1)]
    way.agent(box)("Pay.")
    assert (len(box.pending(CALLER)), pay.runs) == (1, [])


@ways(STREAMED, "gemini")
def test_geminis_whole_calls_run_with_a_stop_reason_beside_each(way, box, pay):
    chunks = [gemini_chunk({"name": "pay", "args": args}, "STOP") for args in (BOB, EVE)]
    way.server.script = [on_the_wire("gemini", chunks), way.response(turn=1)]
    way.agent(box)("Pay.")
    assert paid(pay) == [BOB, EVE]


@ways(STREAMED, "openai")
def test_a_stop_reason_that_comes_twice_refuses_nothing(way, box, pay):
    chunks = stream_of("openai", ("pay", json.dumps(BOB)))
    way.server.script = [on_the_wire("openai", [*chunks, chunks[-1]]), way.response(turn=1)]
    way.agent(box)("Pay.")
    assert pay.runs == [BOB]


@ways(EVERY, without=("openai-agents",))
def test_two_writes_that_share_an_id_both_run_and_get_an_answer_each(way, box, pay):
    both = way.response(("pay", BOB), ("pay", EVE), edit=lambda t: t.replace("call_1", "call_0"))
    way.server.script = [both, way.response(turn=1)]
    way.agent(box)("Pay.")
    assert (paid(pay), way.told()) == ([BOB, EVE], ["OK", "OK"])
    assert json.dumps(way.server.requests[-1]).count('"call_0"') <= 2


@ways(["openai-agents/openai"])
def test_the_agents_sdk_ends_the_run_at_a_shared_id_before_anything_runs(way, box, pay):
    both = way.response(("pay", BOB), ("pay", EVE), edit=lambda t: t.replace("call_1", "call_0"))
    way.server.script = [both]
    with pytest.raises(Exception, match="reused a tool call ID"):
        way.agent(box)("Pay.")
    assert pay.runs == []


@ways(WHOLE)
def test_a_call_that_is_sent_twice_under_one_id_runs_once(way, box, pay):
    twice = way.response(("pay", BOB), ("pay", BOB), edit=lambda t: t.replace("call_1", "call_0"))
    way.server.script = [twice, way.response(turn=1)]
    way.agent(box)("Pay.")
    assert (pay.runs, way.told()) == ([BOB], ["OK"])


@ways(WHOLE, "openai", without=("openai-agents",))
def test_identical_calls_under_their_own_ids_or_in_a_later_turn_all_run(way, box, pay):
    way.script([("pay", BOB), ("pay", BOB)], [("pay", BOB)], [("pay", EVE)])
    way.agent(box)("Pay.")
    assert (paid(pay), way.told()) == ([BOB, BOB, BOB, EVE], ["OK"] * 4)


@ways(EVERY, "openai-responses", "anthropic", without=("pydantic-ai/anthropic",))
def test_a_call_in_another_namespace_does_not_run_our_tool_of_that_name(way, box, pay):
    key = "toolset_name" if way.provider == "anthropic" else "namespace"

    def foreign(text):
        return text.replace('"name": "pay"', f'"name": "pay", "{key}": "other_app"')

    way.server.script = [way.response(("pay", BOB), edit=foreign), way.response(turn=1)]
    if way.framework == "openai-agents":
        with pytest.raises(Exception, match=r"other_app\.pay not found"):
            way.agent(box)("Pay.")
    else:
        way.agent(box)("Pay.")
        assert way.told() == ["UNKNOWN_TOOL"]
    assert pay.runs == []


@ways(WHOLE, "openai")
def test_a_huge_result_reaches_the_host_and_not_the_model(way, box, pay):
    pay.returns = {"text": "x" * 5000}
    way.script([("pay", BOB)])
    way.agent(box.replace(limits=Limits(max_result_bytes=999)))("Pay.")
    told = way.server.requests[-1]["messages"][-1]["content"]
    assert (way.told(), len(told) < 999, "the call ran" in told) == (["OK"], True, True)
    assert [result["data"] for result in way.kept] == [pay.returns]


@ways(WHOLE, "bedrock")
def test_bedrock_gets_no_strict_flag_that_is_false(way, box):
    way.script()
    way.agent(box)("Hello.")
    [tool] = way.server.requests[0]["toolConfig"]["tools"]
    assert "strict" not in tool["toolSpec"]


@ways(WHOLE, "openai-responses")
def test_the_responses_api_is_told_not_to_make_a_tool_strict(way, box):
    way.script()
    way.agent(box)("Hello.")
    assert [tool["strict"] for tool in way.server.requests[0]["tools"]] == [False]


@ways(WHOLE, "anthropic", "bedrock", without=("pydantic-ai",))
def test_langchain_sends_each_provider_its_own_strict_export(way, box):
    way.script()
    way.agent(box, strict=True)("Hello.")
    request = way.server.requests[0]
    sent = request.get("toolConfig", request)["tools"]
    assert sent == box.definitions(way.provider, strict=True)


@ways(WHOLE, "anthropic", "gemini", "bedrock")
def test_names_that_the_provider_refuses_go_out_safe_and_come_back(way, pay):
    parameters = closed(**{"$top": {"type": "integer", "enum": [1, 2]}})
    box = make_box(make_tool(parameters, name="1st/page", run=pay))
    [name] = box.export(way.provider).names
    way.script([(name, {"top": 2})])
    way.agent(box, **({} if way.framework == "langchain" else {"target": way.provider}))("Go.")
    assert "$top" not in json.dumps(way.server.requests[0])
    assert pay.runs == [{"$top": 2}]
