"""What goes back to a model: results within a limit, and no run for a call that is not ours."""

import io
import json

import pytest
from toolcheck import Limits, Refusal, join_stream

from support.replies import TARGETS, answers_in, response_of
from support.streams import stream_of
from support.tools import CALLER, Recorder, make_box, make_tool

MIB = 1 << 20


def answered(target, run, **options):
    """The host's result, and the one that the model reads."""
    box = make_box(make_tool(run=run, errors={"SOLD_OUT": "Sold out."}), **options)
    reply = box.respond(target, response_of(target, ("tool", {})), CALLER)
    [(_, told, _)] = answers_in(target, reply.messages)
    return reply.results[0], told


@pytest.mark.parametrize("target", TARGETS[:-1])
def test_a_result_of_two_megabytes_reaches_the_host_and_not_the_model(target):
    data = {"text": "x" * 2 * MIB}
    result, told = answered(target, Recorder(data))
    assert (result.data, told["code"], told["success"], told["data"]) == (data, "OK", True, None)
    [advice] = told["errors"]
    assert all(words in advice for words in ("the call ran", "ask for less", str(MIB)))
    assert len(json.dumps(told)) < 1000


def test_mcp_gets_a_huge_result_in_neither_of_its_two_forms():
    box = make_box(make_tool(run=Recorder({"text": "x" * 2 * MIB})))
    [answer] = box.respond("mcp", response_of("mcp", ("tool", {})), CALLER).messages
    assert (answer["isError"], len(json.dumps(answer)) < 2000) == (False, True)


@pytest.mark.parametrize(("over", "has_data"), [(0, True), (1, False)])
def test_the_limit_counts_the_bytes_of_the_whole_result(over, has_data):
    run = Recorder({"text": "汉" * 500})
    size = len(answered("openai", run)[0].to_json().encode())
    _, told = answered("openai", run, limits=Limits(max_result_bytes=size - over))
    assert told["data"] == (run.returns if has_data else None)


def test_a_huge_refusal_keeps_its_code_and_does_not_claim_success():
    def refuse(args, ctx):
        raise Refusal("SOLD_OUT", errors=["No. " * 99] * 9)

    result, told = answered("anthropic", refuse, limits=Limits(max_result_bytes=999))
    assert (told["code"], told["success"], len(result.errors)) == ("SOLD_OUT", False, 9)
    assert "did not succeed" in told["errors"][-1]
    assert len(json.dumps(told)) < 999


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("target", "key"),
    [("openai", "namespace"), ("openai-responses", "namespace"), ("anthropic", "toolset_name")],
)
def test_a_call_in_another_namespace_is_answered_and_does_not_run(target, key, streams):
    sent = stream_of(target, ("tool", "{}")) if streams else response_of(target, ("tool", {}))
    sent = json.loads(json.dumps(sent).replace('"name": "tool"', f'"name": "tool", "{key}": "crm"'))
    response, run = join_stream(target, sent) if streams else sent, Recorder()
    box = make_box(make_tool(run=run), audit=(log := io.StringIO()))
    [(call_id, told, _)] = answers_in(target, box.respond(target, response, CALLER).messages)
    assert (call_id, told["code"], run.runs) == ("call_0", "UNKNOWN_TOOL", [])
    assert told["errors"] == ["this call belongs to another toolset, which is not served here"]
    assert json.loads(log.getvalue())["errors"] == told["errors"]


@pytest.mark.parametrize(
    ("target", "key"), [("openai-responses", "namespace"), ("anthropic", "toolset_name")]
)
@pytest.mark.parametrize(
    ("used", "code"), [("shop", "OK"), ("crm", "UNKNOWN_TOOL"), (None, "UNKNOWN_TOOL")]
)
def test_tools_that_were_offered_in_a_namespace_run_only_in_that_one(target, key, used, code):
    text = json.dumps(response_of(target, ("tool", {})))
    sent = json.loads(
        text.replace('"name": "tool"', f'"name": "tool", "{key}": {json.dumps(used)}')
    )
    run = Recorder()
    [result] = make_box(make_tool(run=run)).respond(target, sent, CALLER, namespace="shop").results
    assert (result.code, len(run.runs)) == (code, int(code == "OK"))


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("target", TARGETS)
def test_an_outcome_says_which_call_it_means_within_the_limit(target, language, tmp_path):
    parameters = {"properties": {"order": {"pattern": "^[A-Z][0-9]$"}}}
    tool = make_tool(parameters, risk="high", run=Recorder({"text": "x" * 2 * MIB}))
    with make_box(tool, store=tmp_path / "state.db", language=language) as box:
        _, second = (
            box.call("tool", {"order": o, "password": "hunter2"}, CALLER) for o in ("A1", "B2")
        )
        outcome = box.confirm(second.pending.id, CALLER)
        told = json.dumps(box.outcome_message(target, second.pending, outcome, call_id="call_7"))
    assert all(named in told for named in ("B2", "call_7", second.trace_id))
    assert not any(kept in told for kept in ("A1", "hunter2", "***", second.pending.id))
    assert len(told) < 2000
