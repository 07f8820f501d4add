"""`deps` and `metadata`, through the chat loop and each adapter."""

import asyncio
import json

import pytest
from toolcheck import Preview

from adapters.wired import WHOLE, ways
from support.tools import make_box, make_tool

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
    with make_box(make_tool(risk=risk, **functions), **options) as box:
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
