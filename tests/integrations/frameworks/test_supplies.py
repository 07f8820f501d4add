"""`deps` and `metadata`, through the chat loop and each adapter."""

import asyncio
import contextlib
import json

import pytest
from toolcheck import Preview

from integrations.frameworks.wired import WHOLE, ways
from support.tools import CALLER, Recorder, make_box, make_tool

pytestmark = pytest.mark.slow

METADATA = {"conversation": "c-17"}


async def from_the_run(run):
    return "the request's"


@ways(WHOLE, "openai")
@pytest.mark.parametrize("risk", ["read", "high"])
def test_deps_reach_each_function_and_metadata_reaches_all_but_the_model(way, tmp_path, risk):
    seen, events = [], []

    def noting(name, value=None):
        return lambda args, ctx: seen.append((name, ctx.deps)) or value

    functions = {"run": noting("run"), "rules": {"allowed": noting("rule")}}
    functions |= {"preview": noting("preview", Preview("Go?"))} if risk == "high" else {}
    options = {"store": tmp_path / "state.db", "deps": "the box's", "on_event": events.append}
    with make_box(make_tool(risk=risk, **functions), transaction=None, **options) as box:
        way.script([("tool", {})])
        deps = "the request's" if way.framework == "chat" else from_the_run
        for pending in way.agent(box, deps=deps, metadata=METADATA)("Go."):
            assert pending["metadata"] == METADATA
            way.approve()
    assert (way.told(), {deps for _, deps in seen}) == (["OK"], {"the request's"})
    assert (seen[0][0], seen[-1][0]) == ("rule", "run")
    assert events and all(event.metadata == METADATA for event in events)
    assert "c-17" not in json.dumps(way.server.requests)


@ways([*WHOLE, "langchain-async/openai/stream"], "openai")
def test_calls_that_share_deps_run_one_at_a_time(way):
    steps = []

    async def read(args, ctx):
        steps.append("start")
        await asyncio.sleep(0.02)
        steps.append("end")

    way.script([("tool", {"n": n}) for n in range(3)])
    way.agent(make_box(make_tool(run=read)), deps=object())("Go.")
    assert (steps, way.told()) == (["start", "end"] * 3, ["OK"] * 3)


@ways([*WHOLE, "langchain-async/openai/stream"], "openai")
@pytest.mark.parametrize("risk", ["write", "high"])
def test_without_deps_a_call_runs_in_the_toolboxs_scope(way, tmp_path, risk):
    steps = []

    @contextlib.asynccontextmanager
    async def scope(caller):
        yield "a session"
        steps.append("commit")

    tool = make_tool(risk=risk, run=lambda args, ctx: steps.append(ctx.deps))
    with make_box(tool, scope=scope, store=tmp_path / "state.db") as box:
        way.script([("tool", {})])
        if way.agent(box)("Go."):
            way.approve()
    assert (steps[-2:], way.told()) == (["a session", "commit"], ["OK"])


@ways(WHOLE, "openai")
@pytest.mark.parametrize("in_one_reply", [False, True])
def test_a_call_over_its_budget_waits_for_a_person(way, tmp_path, in_one_reply):
    run, budget = Recorder(), {"name": "calls", "max": 1, "within": "1h", "over": "confirm"}
    tool = make_tool(risk="write", run=run, budgets=[budget])
    calls = [("tool", {"n": 1}), ("tool", {"n": 2})]
    turns = [calls] if in_one_reply else [calls[:1], calls[1:]]
    way.server.script = [
        way.response(*each, turn=n, edit=lambda text, n=n: text.replace('"call_', f'"c{n}_'))
        for n, each in enumerate([*turns, ()])
    ]
    with make_box(tool, store=tmp_path / "state.db") as box:
        asked = way.agent(box)("Go.")
        assert (len(run.runs), len(box.pending(CALLER))) == (1, 1)
        if way.framework == "openai-agents" and in_one_reply:
            # The SDK decides on pauses before any call of the reply has run.
            assert (asked, sorted(way.told())) == ([], ["NEED_CONFIRM", "OK"])
        else:
            way.approve()
            assert (len(run.runs), way.told()) == (2, ["OK", "OK"])
