import asyncio
import json
import warnings

import pytest
from toolcheck import Context, Tool, read_contract

from support.ledger import PAYER, Ledger
from support.provider_rules import check_request, unpack
from support.replies import TARGETS, answers_in, response_of
from support.shared import field_case, read_lines
from support.tools import CALLER, Recorder, closed, make_box, make_tool

MODELS = TARGETS[:-1]


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path, tmp_path / "state.db")


def sdk_objects(target, response):
    """The response and its message, as dicts and as the SDK's own objects."""
    if target in ("openai", "deepseek"):
        from openai.types.chat import ChatCompletion

        typed = ChatCompletion.model_validate(response)
        return [
            typed,
            typed.choices[0].message,
            response["choices"][0]["message"],
            typed.model_dump(),
        ]
    if target == "openai-responses":
        from openai.types.responses import Response

        typed = Response.model_construct(**response)
        return [typed, typed.output, response["output"]]
    if target == "anthropic":
        from anthropic.types import Message

        typed = Message.model_validate(response)
        return [typed, typed.content, {"role": "assistant", "content": response["content"]}]
    if target == "gemini":
        from google.genai.types import GenerateContentResponse

        typed = GenerateContentResponse.model_validate(response)
        return [typed, typed.candidates[0].content, typed.model_dump()]
    return [response["output"]["message"]]


@pytest.mark.parametrize("target", MODELS)
def test_every_call_gets_one_answer_in_order_with_the_error_flag(target):
    box = make_box(make_tool(closed(n={"type": ["integer", "null"]}), run=lambda args, ctx: args))
    response = response_of(target, ("tool", {"n": None}), ("nope", {}), ("tool", {"n": "x"}))
    flags = [None] * 3 if target.startswith(("openai", "deepseek")) else [False, True, True]
    for form in (response, *sdk_objects(target, response)):
        reply = box.respond(target, form, CALLER)
        assert answers_in(target, reply.messages) == [
            (f"call_{i}", result.to_dict(), flags[i]) for i, result in enumerate(reply.results)
        ]
        assert [r.code for r in reply.results] == ["OK", "UNKNOWN_TOOL", "INVALID_ARGUMENT"]
        assert reply.results[0].data == {"n": None}
    assert box.respond(target, response_of(target), CALLER).messages == []


@pytest.mark.parametrize(
    ("target", "stop"),
    [
        *(("openai", "length"), ("openai", "content_filter"), ("deepseek", "length")),
        *(("openai-responses", "incomplete"), ("anthropic", "max_tokens")),
        *(("anthropic", "schema_enforcement_failed"), ("anthropic", "refusal")),
        *(("gemini", "MAX_TOKENS"), ("gemini", "MALFORMED_FUNCTION_CALL"), ("gemini", "SAFETY")),
        *(("bedrock", "max_tokens"), ("bedrock", "guardrail_intervened")),
    ],
)
def test_no_call_of_a_reply_that_stopped_early_runs(ledger, target, stop):
    box = ledger.box({"risk": "write"})
    response = response_of(target, ("pay", {"cents": 1}), ("pay", {"cents": 2}), stop=stop)
    for form in (response, *sdk_objects(target, response)[: target != "bedrock"]):
        answers = answers_in(target, box.respond(target, form, PAYER).messages)
        assert [result["code"] for _, result, _ in answers] == ["INVALID_JSON"] * 2
    assert (ledger.payments, read_lines(box.audit_path)[0]["result"]) == ([], "INVALID_JSON")


@pytest.mark.parametrize("target", MODELS)
def test_the_same_response_does_not_repeat_a_write_but_the_same_call_id_does(ledger, target):
    box, calls = ledger.box({"risk": "write"}), [("pay", {"cents": 1})] * 2
    for response_id in ("r1", "r1", "r2"):
        box.respond(target, response_of(target, *calls, response_id=response_id), PAYER)
    assert ledger.payments == [1] * 4
    box.respond(target, response_of(target, ("pay", {"cents": 2}), response_id="r1"), PAYER)
    message = sdk_objects(target, response_of(target, ("pay", {"cents": 3})))[target != "bedrock"]
    for key in ("turn-1", "turn-1", None, None):
        box.respond(target, message, PAYER, key)
    assert ledger.payments[4:] == [2, 3, 3, 3]


def test_odd_entries_are_answered_and_a_repeated_one_runs_once():
    run = Recorder()
    call = {"id": "a", "type": "function", "function": {"name": "tool", "arguments": ""}}
    custom = {"id": "b", "type": "custom", "custom": {"name": "tool", "input": "text"}}
    ollama = {"function": {"name": "tool", "arguments": {"n": 1}}}
    message = {"role": "assistant", "tool_calls": [call, call, custom, {"id": "c"}, ollama]}
    reply = make_box(make_tool(run=run)).respond("openai", message, CALLER)
    assert [m.get("tool_call_id") for m in reply.messages] == ["a", "b", "c", None]
    assert [r.code for r in reply.results] == ["OK", "UNKNOWN_TOOL", "UNKNOWN_TOOL", "OK"]
    assert run.runs == [{}, {"n": 1}]


@pytest.mark.parametrize("target", MODELS)
def test_another_providers_reply_is_an_error_and_not_an_empty_answer(target):
    box = make_box(make_tool())
    for other in (
        set(MODELS)
        - {target}
        - ({"openai", "deepseek"} if target in ("openai", "deepseek") else set())
    ):
        with pytest.raises(ValueError, match=f"not a response or message of {target}"):
            box.respond(target, response_of(other, ("tool", {})), CALLER)


@pytest.mark.parametrize(
    ("target", "wrap"),
    [
        ("openai", lambda _: {"role": "assistant", "function_call": {"name": "tool"}}),
        ("openai-responses", lambda whole: {"type": "response.completed", "response": whole}),
        ("gemini", lambda chunk: [chunk]),
        ("anthropic", lambda message: [message]),
    ],
)
def test_calls_in_a_shape_that_is_not_read_are_an_error_too(target, wrap):
    with pytest.raises(ValueError, match=f"not a response or message of {target}"):
        make_box(make_tool()).respond(target, wrap(response_of(target, ("tool", {}))), CALLER)


def test_a_write_that_needs_no_user_gets_no_key_that_would(tmp_path):
    box = make_box(make_tool(risk="write"), store=tmp_path / "state.db")
    assert box.respond("openai", response_of("openai", ("tool", {})), Context()).results[0].success


def test_async_reads_run_side_by_side_and_a_write_waits_for_them():
    async def main():
        both, order = asyncio.Barrier(2), []

        async def read(args, ctx):
            await both.wait()
            order.append("read")

        write = make_tool(name="w", risk="write", run=lambda args, ctx: order.append(args["n"]))
        box = make_box(make_tool(name="r", run=read), write)
        calls = [("r", {}), ("r", {}), ("w", {"n": 1}), ("w", {"n": 2}), ("r", {}), ("r", {})]
        await asyncio.wait_for(box.arespond("openai", response_of("openai", *calls), CALLER), 60)
        return order

    assert asyncio.run(main()) == ["read", "read", 1, 2, "read", "read"]


@pytest.mark.parametrize("target", MODELS)
def test_the_model_can_be_told_what_a_person_decided(ledger, target):
    box = ledger.box()
    reply = box.respond(
        target, response_of(target, ("pay", {"cents": 1}), ("pay", {"cents": 2})), PAYER
    )
    assert reply.pending[1].id not in json.dumps(reply.messages)
    outcome = box.confirm(reply.pending[1].id, PAYER)
    answers = answers_in(target, reply.with_outcome(reply.pending[1].id, outcome).messages)
    assert [result["code"] for _, result, _ in answers] == ["NEED_CONFIRM", "OK"]
    later = box.outcome_message(target, "pay", outcome)
    assert (later["role"], outcome.trace_id in json.dumps(later)) == ("user", True)


def test_gemini_never_gets_a_ref_key_in_a_response():
    box = make_box(make_tool(run=Recorder({"$ref": "x"})))
    ((_, body, _),) = answers_in(
        "gemini", box.respond("gemini", response_of("gemini", ("tool", {})), CALLER).messages
    )
    assert json.loads(body)["data"] == {"$ref": "x"}


def test_only_the_tools_that_a_caller_may_use_are_offered():
    box = make_box(
        make_tool(name="a"),
        make_tool(name="b", permissions=["p"]),
        make_tool(name="c", context=["site"]),
    )
    offered = [
        box.definitions("anthropic", ctx=ctx) for ctx in (None, CALLER, Context(permissions={"p"}))
    ]
    assert [[tool["name"] for tool in tools] for tools in offered] == [
        ["a", "b", "c"],
        ["a"],
        ["a", "b"],
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_refused_names_go_out_safe_and_come_back(target):
    keys = [
        "$skip",
        "@skip",
        "skip",
        "where[colour]",
        "订单",
        "title",
        "$ref",
        "x-message",
        "k" * 70,
    ]
    inner = closed(**{key: {"type": "integer"} for key in keys})
    run, names = Recorder(), ["a.b c", "a_b_c", "查询", "9" * 100]
    tools = [
        make_tool(closed(rows={"type": "array", "items": inner}), name=n, run=run) for n in names
    ]
    box = make_box(*tools)
    definitions = box.definitions(target)
    check_request(target, definitions)
    for name, (safe, _, schema, _) in zip(names, unpack(target, definitions), strict=True):
        sent = dict(zip(schema["properties"]["rows"]["items"]["properties"], range(9), strict=True))
        assert box.respond(target, response_of(target, (safe, {"rows": [sent]})), CALLER).tools == (
            name,
        )
        assert run.runs.pop() == {"rows": [dict(zip(keys, range(9), strict=True))]}
    for key in list(sent)[:4] if target in ("anthropic", "gemini", "bedrock") else ():
        (result,) = box.respond(
            target, response_of(target, (safe, {"rows": [{key: "x"}]})), CALLER
        ).results
        assert result.errors == (f"rows[0].{key}: must be an integer",)


def exported(case_id, target, strict=True):
    case, run = field_case(case_id), Recorder()
    box = make_box(Tool(read_contract({**case["tool"], "risk": "read"}), run=run))
    export = box.export(target, strict=strict)
    check_request(target, export.definitions)
    ((name, description, schema, _),) = unpack(target, export.definitions)
    sent = json.loads(case.get("arguments_text", "{}"))
    (result,) = box.respond(target, response_of(target, (name, sent)), CALLER).results
    return {"schema": schema, "description": description, "code": result.code, "runs": run.runs} | {
        "rules": [note.rule for note in export.notes],
        "box": box,
    }


@pytest.mark.slow
def test_b01_null_means_left_out_only_after_a_strict_export():
    strict, loose = exported("b01", "openai"), exported("b01", "openai", strict=False)
    assert strict["schema"]["properties"]["diet"]["anyOf"][1] == {"type": "null"}
    assert strict["runs"] == [{"query": "soup", "page": {"size": 5}}]
    assert loose["code"] == "INVALID_ARGUMENT"
    response = response_of("openai", ("find_recipes", {"query": "soup", "diet": None}))
    assert loose["box"].respond("openai", response, CALLER, strict=True).results[0].success


def test_a_declared_null_stays_null_in_strict_mode():
    run = Recorder()
    box = make_box(make_tool(closed(a={"type": ["string", "null"]}, b={"type": "string"}), run=run))
    assert [note.rule for note in box.export("openai", strict=True).notes] == ["optional"]
    box.respond("openai", response_of("openai", ("tool", {"a": None, "b": None})), CALLER)
    assert run.runs == [{"a": None}]


@pytest.mark.parametrize(
    ("case_id", "target", "rules", "words"),
    [
        ("b02", "anthropic", ["anyOf"], ["heading", "owner"]),
        (
            "b03",
            "gemini",
            ["exclusiveMinimum", "uniqueItems"],
            ["greater than 0", '"enum": ["point"]'],
        ),
        ("b09", "gemini", ["enum"], ["one of 1, 2, 3", '"type": "integer"']),
    ],
)
@pytest.mark.slow
def test_what_a_target_cannot_say_is_described_reported_and_still_enforced(
    case_id, target, rules, words
):
    found = exported(case_id, target)
    assert (found["rules"], found["code"]) == (rules, "INVALID_ARGUMENT")
    text = found["description"] if case_id == "b02" else json.dumps(found["schema"])
    assert all(word in text for word in words)


@pytest.mark.slow
def test_b05_b07_b08():
    assert list(exported("b05", "anthropic")["schema"]["properties"]) == [
        "skip",
        "mode",
        "where_colour",
    ]
    free_form = exported("b07", "openai")
    assert (free_form["rules"], free_form["runs"][0]["labels"]) == (["not-strict"], {"floor": "2"})
    with pytest.warns(UserWarning, match="tag_asset: labels: is an object with no declared keys"):
        free_form["box"].definitions("openai", strict=True)
    assert exported("b08", "openai", strict=False)["schema"] == {"type": "object", "properties": {}}
    assert exported("b08", "gemini")["schema"] is None


@pytest.mark.parametrize("target", TARGETS)
def test_recursion_and_ref_siblings(target):
    node = closed(children={"type": "array", "items": {"$ref": "#/$defs/Node"}})
    size = {"$ref": "#/$defs/Size", "maximum": 9, "description": "How big."}
    definitions = {"Node": node, "Size": {"type": "integer", "minimum": 1}}
    box = make_box(
        make_tool({**closed(tree={"$ref": "#/$defs/Node"}, size=size), "$defs": definitions})
    )
    export = box.export(target, strict=True)
    check_request(target, export.definitions)
    assert bool(export.strict) == target.startswith("openai")
    text = json.dumps(unpack(target, export.definitions)[0][2]["properties"]["size"])
    assert all(part in text for part in ('"maximum": 9', '"minimum": 1', "How big."))


def test_the_strict_limits_of_one_request_are_kept():
    tools = [make_tool(closed(["a"], a={"type": "string"}), name=f"t{i}") for i in range(22)]
    large = make_tool(closed(["a"], a={"enum": list(range(1001))}), name="large")
    with warnings.catch_warnings(record=True, action="always") as caught:
        definitions = make_box(*tools).definitions("anthropic", strict=True)
    assert (sum("strict" in tool for tool in definitions), len(caught)) == (20, 2)
    assert make_box(tools[0], large).export("openai", strict=True).strict == {"t0"}
