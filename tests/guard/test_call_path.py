import asyncio
import contextvars
import dataclasses
import datetime
import json
import pickle
import threading
from types import MappingProxyType

import pytest
from toolcheck import Context, ContractError, Limits, Ok, Refusal, Tool

from support.tools import CALLER, Recorder, closed, judged, make_box, make_tool


@pytest.fixture(params=["call", "acall"])
def call(request):
    if request.param == "call":
        return lambda box, *arguments: box.call(*arguments)
    return lambda box, *arguments: asyncio.run(box.acall(*arguments))


@pytest.fixture(params=["sync", "async"])
def flavour(request):
    """Turns a function into one of either kind."""

    def as_async(function):
        async def twin(args, ctx):
            await asyncio.sleep(0)
            return function(args, ctx)

        return twin

    return as_async if request.param == "async" else lambda function: function


def raising(error):
    def function(args, ctx):
        raise error

    return function


def test_rules_run_in_the_contracts_order_and_share_state_with_the_handler(call, flavour):
    def note(name):
        return flavour(lambda args, ctx: ctx.state.setdefault("seen", []).append(name))

    run = flavour(lambda args, ctx: [ctx.state["seen"], ctx.user_id, ctx.deps, args])
    contract = make_tool(rules={"first": note(1), "second": note(2)}).contract
    box = make_box(Tool(contract, run=run, rules={"second": note(2), "first": note(1)}), deps="db")
    for _ in range(2):
        result = call(box, "tool", '{"a": 1}', CALLER)
        assert result.to_dict() == {
            "success": True,
            "code": "OK",
            "message": "Done.",
            "data": [[1, 2], "u1", "db", {"a": 1}],
            "errors": [],
            "trace_id": result.trace_id,
        }


def test_the_checks_come_in_order(call):
    run = Recorder()
    rules = {"no": raising(Refusal("NO")), "later": run}
    keys = {"context": ["region"], "permissions": ["p"], "errors": {"NO": "Not now."}}
    box = make_box(make_tool(closed(), run=run, rules=rules, **keys))
    placed, allowed = Context(region="eu"), Context(region="eu", permissions={"p"})
    steps = [
        ("nothing", "{", Context(), "UNKNOWN_TOOL"),
        ("tool", "{", Context(region="  ", permissions={"p"}), "CONTEXT_MISSING"),
        ("tool", "{", placed, "PERMISSION_DENIED"),
        ("tool", "{", allowed, "INVALID_JSON"),
        ("tool", '{"a": 1}', allowed, "INVALID_ARGUMENT"),
        ("tool", "{}", allowed, "NO"),
    ]
    results = [call(box, *step[:3]) for step in steps]
    assert [result.code for result in results] == [step[3] for step in steps]
    assert (results[-1].message, run.runs) == ("Not now.", [])


def test_a_stranger_gets_no_hint_of_a_tool_that_they_may_not_use():
    box = make_box(make_tool(name="refund_order", permissions=["p"]))
    assert box.call("refund", "{}", CALLER).errors == ()
    assert box.call("refund", "{}", Context(permissions={"p"})).errors == (
        "did you mean refund_order?",
    )


@pytest.mark.parametrize("verdict", [False, True, 0, "no", Refusal("NO")])
def test_a_rule_that_returns_anything_blocks_the_call(call, flavour, verdict):
    run = Recorder()
    box = make_box(make_tool(run=run, rules={"r": flavour(lambda args, ctx: verdict)}))
    assert (call(box, "tool", "", CALLER).code, run.runs) == ("INTERNAL_ERROR", [])


def test_a_rule_cannot_change_what_the_handler_or_the_host_holds(call):
    run, sent = Recorder(), {"ids": [1]}
    rules = {"meddle": lambda args, ctx: args["ids"].append("not a number")}
    call(make_box(make_tool(run=run, rules=rules)), "tool", sent, CALLER)
    assert run.runs == [sent] == [{"ids": [1]}]


@pytest.mark.parametrize("rules", [{}, {"a": print, "b": print}, {"a": "not a function"}])
def test_rules_that_do_not_match_the_contract_stop_start_up(rules):
    with pytest.raises(ContractError):
        Tool(make_tool(rules={"a": print}).contract, run=print, rules=rules)


@pytest.mark.parametrize("error", [KeyError("secret"), TimeoutError(), StopIteration()])
@pytest.mark.parametrize(
    ("risk", "code"), [("read", "INTERNAL_ERROR"), ("write", "OUTCOME_UNKNOWN")]
)
def test_an_exception_is_logged_under_the_trace_id(call, flavour, caplog, error, risk, code):
    result = call(make_box(make_tool(run=flavour(raising(error)), risk=risk)), "tool", "", CALLER)
    (record,) = caplog.records
    assert (result.code, record.name, record.trace_id) == (code, "toolcheck", result.trace_id)
    assert record.exc_info


@pytest.mark.parametrize("code", ["OK", "NEED_CONFIRM", ""])
def test_a_refusal_cannot_pose_as_success(code):
    with pytest.raises(ValueError, match="cannot be the code"):
        Refusal(code)


def cyclic():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    "returned", [{"n": "x"}, {"n": float("nan")}, object(), cyclic(), {"n": "\ud800"}]
)
@pytest.mark.parametrize(("risk", "code"), [("read", "INTERNAL_ERROR"), ("write", "OK")])
def test_a_result_that_breaks_returns_never_reaches_the_model(returned, risk, code):
    tool = make_tool(run=Recorder(returned), risk=risk, returns=closed(n={"type": "number"}))
    result = make_box(tool).call("tool", "", CALLER)
    assert (result.code, result.data) == (code, None)


def test_ordinary_python_values_become_json():
    @dataclasses.dataclass
    class Row:
        day: datetime.date

    tool = make_tool(run=Recorder(Ok((Row(datetime.date(2026, 1, 31)),), message="One row.")))
    result = make_box(tool).call("tool", "", CALLER)
    assert (result.data, result.message) == ([{"day": "2026-01-31"}], "One row.")


@pytest.mark.parametrize(
    ("sent", "code", "cause"),
    [
        ('{"a": 1, "a": 2}', "INVALID_JSON", "duplicate key"),
        ('{"a": NaN}', "INVALID_JSON", "NaN"),
        ('{"a": -Infinity}', "INVALID_JSON", "Infinity"),
        ('{"a": 1e400}', "INVALID_JSON", "Infinity"),
        ('{"a": "x', "INVALID_JSON", "cut off"),
        ('{"a": "订'.encode()[:-1], "INVALID_JSON", "cut off"),
        ("{} {}", "INVALID_JSON", "run together"),
        ('{"a": 1,}', "INVALID_JSON", "trailing comma"),
        ('```json\n{"a": 1}\n```', "INVALID_JSON", "code fence"),
        ("{'a': 1}", "INVALID_JSON", "double quotes"),
        ('{"a": "\\ud800"}', "INVALID_JSON", "surrogate"),
        ('{"a": "\ud800"}', "INVALID_JSON", "surrogate"),
        (b'{"a": "\xff"}', "INVALID_JSON", "UTF-8"),
        ({"a": "\ud800"}, "INVALID_JSON", "surrogate"),
        ({"a": float("inf")}, "INVALID_JSON", "Infinity"),
        ({"a": {1, 2}}, "INVALID_JSON", "only objects"),
        ({"a": b"x"}, "INVALID_JSON", "only objects"),
        ({1: 2}, "INVALID_JSON", "only objects"),
        ("[]", "INVALID_ARGUMENT", "must be an object"),
        ("null", "INVALID_ARGUMENT", "must be an object"),
        (cyclic(), "LIMIT_EXCEEDED", "64 deep"),
        ("[" * 10_000, "LIMIT_EXCEEDED", "64 deep"),
        ('{"a": "' + "x" * 2**20 + '"}', "LIMIT_EXCEEDED", "1048576 bytes"),
        ({"a": "订" * 400_000}, "LIMIT_EXCEEDED", "1048576 bytes"),
        ({"a": [0] * 100_000}, "LIMIT_EXCEEDED", "100000 values"),
        ({"a": 10**4400}, "LIMIT_EXCEEDED", "308 digits"),
        ('{"a": 1' + "0" * 400 + "}", "LIMIT_EXCEEDED", "308 digits"),
        ('{"a": 1' + "0" * 5000 + "}", "LIMIT_EXCEEDED", "308 digits"),
    ],
    ids=lambda value: ascii(value[:16]) if isinstance(value, str | bytes) else "mapping",
)
def test_unreadable_arguments_are_refused_with_their_cause(tmp_path, sent, code, cause):
    result, runs = judged({}, sent, audit=tmp_path / "audit.jsonl")
    assert (result.code, runs) == (code, [])
    assert cause in result.errors[0]
    assert len((tmp_path / "audit.jsonl").read_bytes().splitlines()) == 1


@pytest.mark.parametrize(
    "sent", ["", " \n", b"", None, "\ufeff{}", bytearray(b"{}"), MappingProxyType({})]
)
def test_blank_and_unusual_forms_of_no_arguments(sent):
    assert judged(closed(), sent)[1] == [{}]


@pytest.mark.parametrize(
    ("limits", "within", "past"),
    [
        (Limits(max_bytes=9), '{"a":"x"}', '{"a":"订"}'),
        (Limits(max_depth=2), '{"a":[1]}', '{"a":[[]]}'),
        (Limits(max_values=3), '{"a":1,"b":2}', '{"a":1,"b":2,"c":3}'),
    ],
)
def test_limits_are_exact_and_the_same_for_text_and_mappings(limits, within, past):
    for form in (str, json.loads):
        codes = [judged({}, form(sent), limits=limits)[0].code for sent in (within, past)]
        assert codes == ["OK", "LIMIT_EXCEEDED"]


def test_check_runs_no_handler_and_stores_nothing(tmp_path):
    run, rule = Recorder(), Recorder()
    tool = make_tool(run=run, rules={"r": rule}, risk="high")
    box = make_box(tool, store=tmp_path / "state.db", audit=tmp_path / "audit.jsonl")
    for result in (box.check("tool", "", CALLER), asyncio.run(box.acheck("tool", "", CALLER))):
        assert (result.code, "confirmation" in result.message) == ("OK", True)
    assert (len(rule.runs), run.runs, list(tmp_path.iterdir())) == (2, [], [])


def test_a_slow_read_times_out(call):
    release = threading.Event()

    async def never(args, ctx):
        await asyncio.to_thread(release.wait, 0.5)

    for run in (lambda args, ctx: release.wait(30), never):
        result = call(make_box(make_tool(run=run, timeout_seconds=0.01)), "tool", "", CALLER)
        assert (result.code, result.retryable) == ("TIMEOUT", True)
    release.set()


@pytest.mark.parametrize("keys", [{}, {"timeout_seconds": 30}, {"risk": "write"}])
def test_acall_keeps_sync_functions_off_the_loop_and_gives_them_its_context(keys):
    variable, seen = contextvars.ContextVar("variable"), []

    def note(args, ctx):
        seen.append((threading.current_thread() is threading.main_thread(), variable.get()))

    async def main():
        variable.set("set")
        return await make_box(make_tool(run=note, rules={"r": note}, **keys)).acall(
            "tool", "", CALLER
        )

    assert threading.current_thread() is threading.main_thread()
    assert (asyncio.run(main()).code, seen) == ("OK", [(False, "set")] * 2)


def test_call_runs_an_async_handler_even_inside_an_event_loop():
    async def run(args, ctx):
        await asyncio.sleep(0)
        return 7

    async def main():
        return make_box(make_tool(run=run)).call("tool", "", CALLER)

    assert asyncio.run(main()).data == 7


def test_a_context_is_immutable_json_data():
    roles = ["a"]
    context = Context(user_id="u", permissions=["p"], trace_id="t-1", profile={"roles": roles})
    roles.append("admin")
    assert context.values["profile"]["roles"] == ("a",)
    assert pickle.loads(pickle.dumps(context)) == context
    assert make_box(make_tool()).call("tool", "", context).trace_id == "t-1"
    with pytest.raises(AttributeError):
        context.user_id = "admin"
    for wrong in ({"user_id": 1}, {"permissions": "abc"}, {"db": object()}):
        with pytest.raises(TypeError):
            Context(**wrong)


@pytest.mark.parametrize(("code", "warned"), [("SLOT_TAKEN", False), ("SLOT_TAKN", True)])
def test_a_refusal_that_has_no_sentence_anywhere_is_logged(caplog, code, warned):
    def refuse(args, ctx):
        raise Refusal(code)

    box = make_box(make_tool(run=refuse, errors={"SLOT_TAKEN": "That slot is taken."}))
    assert (box.call("tool", "", CALLER).code, code in caplog.text) == (code, warned)
