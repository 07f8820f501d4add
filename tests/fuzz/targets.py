"""Each target takes bytes, of which the first picks the tool or the provider."""

import functools
import json
import random
import tempfile
from pathlib import Path

from toolcheck.testing._second_opinion import second_opinion

from fuzz.conversations import conversation_seeds, conversations
from fuzz.expressions import expression_seeds, expressions
from fuzz.importing import IMPORTING, importing_seeds
from fuzz.replay import replay, replay_seeds
from fuzz.streams import stream_seeds, streams
from support.random_schemas import random_parameters, random_value
from support.replies import TARGETS, response_of
from support.tools import CALLER, Recorder, closed, make_box, make_tool

SCHEMAS = [random_parameters(random.Random(seed)) for seed in range(120)] + [
    {"type": "object"},
    closed(["n"], n={"type": "number", "multipleOf": 0.01}, e={"enum": ["sms", "Email", 2]}),
    closed(s={"type": "string", "x-sensitive": True}, t={"type": "string"}, password={}),
    closed(p={"pattern": r"(a)\1(?<!b)"}, f={"format": "email"}, u={"uniqueItems": True}),
]
REFUSALS = {"INVALID_JSON", "INVALID_ARGUMENT", "LIMIT_EXCEEDED"}
SCRATCH = tempfile.TemporaryDirectory()
LOG = Path(SCRATCH.name, "audit.jsonl")


@functools.cache
def desk(index, repair=False):
    run, language = Recorder(), ("en", "zh")[index % 2]
    tool = make_tool(SCHEMAS[index], run=run)
    return make_box(tool, audit=LOG, repair=repair, language=language), run.runs


def called(index, sent, repair=False):
    """One call's result and what its handler got, after the checks that hold for every call."""
    box, runs = desk(index, repair)
    runs.clear()
    LOG.write_bytes(b"")
    result = box.call("tool", sent, CALLER)
    assert (result.code, len(runs)) in {("OK", 1), *((code, 0) for code in REFUSALS)}
    assert all(second_opinion(SCHEMAS[index], got) is not False for got in runs)
    json.dumps(result.to_dict(), allow_nan=False, ensure_ascii=False).encode()
    (line,) = LOG.read_text("utf-8").splitlines()
    assert json.loads(line)["result"] == result.code
    assert not any(ord(letter) < 32 or 127 <= ord(letter) < 160 for letter in line)
    return result, list(runs)


def calls(data):
    index, sent = data[0] % len(SCHEMAS), data[1:]
    result, runs = called(index, sent)
    try:
        text = sent.decode()
    except UnicodeDecodeError:
        assert not result.success
        return
    as_text, text_runs = called(index, text)
    assert (as_text.code, repr(text_runs)) == (result.code, repr(runs))
    if result.code == "INVALID_ARGUMENT":
        assert result.errors
        text = text.removeprefix("\ufeff")
        value = json.loads(text) if text.strip() else {}
        assert type(value) is not dict or not second_opinion(SCHEMAS[index], value)


def repairs(data):
    index, sent = data[0] % len(SCHEMAS), data[1:]
    plain, plain_runs = called(index, sent)
    result, runs = called(index, sent, repair=True)
    assert bool(result.repairs) == (result.success and not plain.success)
    assert repr(runs) == repr(plain_runs) or result.repairs
    if result.repairs:
        again, _ = called(index, runs[0], repair=True)
        assert (again.code, again.repairs) == ("OK", ())


def replies(data):
    target, (box, runs) = TARGETS[data[0] % len(TARGETS)], desk(121)
    try:
        response = json.loads(data[1:])
    except (ValueError, RecursionError):
        return
    runs.clear()
    LOG.write_bytes(b"")
    try:
        reply = box.respond(target, response, CALLER, strict=bool(data[0] & 128))
    except ValueError as error:
        assert str(error).startswith(f"this is not a response or message of {target}")
        assert runs == []
        return
    assert all(r.code in {"OK", "UNKNOWN_TOOL", *REFUSALS} for r in reply.results)
    assert len(runs) == sum(result.success for result in reply.results)
    assert all(second_opinion(SCHEMAS[121], got) for got in runs)
    assert len(LOG.read_text("utf-8").splitlines()) == len(reply.results)
    assert bool(reply.messages) == bool(reply.results)
    json.dumps(reply.messages)


def seeds(name, rng):
    """Inputs that are mostly well formed, for a search to start from."""
    if name in IMPORTING:
        yield from importing_seeds(name, rng)
        return
    if name == "conversations":
        yield from conversation_seeds()
        return
    if name == "replay":
        yield from replay_seeds()
        return
    if name == "expressions":
        yield from expression_seeds()
        return
    if name == "streams":
        yield from stream_seeds()
        return
    if name == "replies":
        for index, target in enumerate(TARGETS):
            for arguments in ({"n": 1.5}, {"n": 2, "e": None}, {"e": "x"}):
                response = response_of(target, *[("tool", arguments)] * (1 + (target != "mcp")))
                yield bytes([index]) + json.dumps(response).encode()
        return
    for index, schema in enumerate(SCHEMAS):
        value = random_value(rng, schema)
        texts = [json.dumps(value, ensure_ascii=False)]
        if name == "repairs" and type(value) is dict:
            quoted = json.dumps({key: json.dumps(member) for key, member in value.items()})
            texts = [quoted, json.dumps(texts[0]), f"```json\n{texts[0]}\n```"]
        yield from (bytes([index]) + text.encode() for text in texts)


WORDS = (
    *(b"null", b"true", b"[]", b"{}", b'""', b"1e400", b"5.0", b"-0.0", b"9007199254740993.0"),
    *(b"\\ud800", b"\\u0000", b"\\u001b", b"\\u2028", b"\xef\xbb\xbf", b"\xc2\x85", b"NaN", b'\\"'),
    *(b"```", b"1e-400", b"a@b.cn", b"13800138000", b"length", b"MAX_TOKENS", b'"role":', b"0,"),
)
FUZZED = {
    "conversations": conversations,
    "calls": calls,
    "expressions": expressions,
    "repairs": repairs,
    "replay": replay,
    "replies": replies,
    "streams": streams,
    **IMPORTING,
}
