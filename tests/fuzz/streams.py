"""Chunks: joining them never crashes, runs only valid calls, and leaves a usable history."""

import json

from toolcheck import StreamJoiner
from toolcheck._providers.entries import ToolCall, ToolOutput
from toolcheck._providers.history import read_history

from support.streams import STREAMING, delta, entry, stream_of
from support.tools import CALLER, Recorder, closed, make_box, make_tool

RUN = Recorder()
PARAMETERS = closed(n={"type": "integer", "minimum": 1}, s={"type": "string"})
BOX = make_box(make_tool(PARAMETERS, run=RUN))


def streams(data):
    target = STREAMING[data[0] % len(STREAMING)]
    joiner, failed = StreamJoiner(target), False
    # One chunk on each line, so that a line that is no longer JSON is a chunk that was lost.
    for line in data[1:].splitlines():
        try:
            chunk = json.loads(line, parse_constant=str)
        except (ValueError, RecursionError):
            continue
        try:
            assert isinstance(joiner.add(chunk), str)
        except ValueError:
            failed = True
    RUN.runs.clear()
    try:
        reply = BOX.respond(target, joiner, CALLER)
    except ValueError as error:
        assert str(error).startswith(f"this is not a response or message of {target}")
        return
    assert not (failed and RUN.runs)
    ran = [sent for sent, r in zip(reply.arguments, reply.results, strict=True) if r.success]
    assert joiner.ended or all(sent.strip() for sent in ran)
    assert RUN.runs == [json.loads(sent.lstrip("\ufeff").strip() or "{}") for sent in ran]
    assert all(type(run.get("n", 1)) is int and run.get("n", 1) > 0 for run in RUN.runs)
    assert joiner.messages == joiner.messages
    json.dumps([joiner.messages, reply.messages], ensure_ascii=False).encode()
    _check_that_each_call_has_one_answer(target, joiner.messages, reply.messages)


def _check_that_each_call_has_one_answer(target, said, answers):
    try:
        asked = [e.id for e in read_history(target, said) if isinstance(e, ToolCall)]
    except ValueError:
        return  # a block that the server made up goes back to it as it came
    assert asked == [e.id for e in read_history(target, answers) if isinstance(e, ToolOutput)]
    ids = [call_id for call_id in asked if call_id]
    assert len(set(ids)) == len(ids)


def stream_seeds():
    calls = [("tool", '{"n": 19, "s": "a\\"}"}'), ("tool", "")]
    found = [(target, stream_of(target, *calls, text="Hi", size=9)) for target in STREAMING]
    found.append(("gemini", stream_of("vertex", *calls, text="Hi")))
    details = [{"type": "reasoning.text", "text": "Hm", "index": 0}]
    unruly = [delta(reasoning_content="Hm", reasoning_details=details, refusal="No")]
    unruly += [entry(0, "a", "tool", "{}"), entry(0, "a", None, '{"n": 1}', "stop")]
    found.append(("openai", [*unruly, entry(0, "a", "tool", '{"n": 2}'), {"error": "x"}]))
    for target, chunks in found:
        yield bytes([STREAMING.index(target)]) + "\n".join(map(json.dumps, chunks)).encode()
