import asyncio
import json

import pytest
from agents import (
    Agent,
    AgentHooks,
    OpenAIChatCompletionsModel,
    Runner,
    RunState,
    UserError,
    function_tool,
)
from agents.testing import ScriptedModel
from openai import AsyncOpenAI
from toolcheck import UnavailableError

from integrations.frameworks.agents_host import ECHO, calling, make_agent
from integrations.frameworks.shop import ALICE
from support.model_server import completion

REFUND = {"order": "A1", "cents": 500}


def start(agent):
    return asyncio.run(Runner.run(agent, "Go.", context=ALICE.to_dict()))


def paused(agent):
    state = start(agent).to_state()
    return state, *state.get_interruptions()


def code_after(agent, state):
    async def resume():
        return await Runner.run(agent, await RunState.from_string(agent, state.to_string()))

    return json.loads(asyncio.run(resume()).final_output)["code"]


@pytest.mark.parametrize("strict", [False, True])
def test_the_model_gets_our_schemas_and_nothing_of_the_pending_call(shop, model, strict):
    client = AsyncOpenAI(base_url=model.url, api_key="none")
    agent, _ = make_agent(shop.box, model=OpenAIChatCompletionsModel("m", client), strict=strict)
    model.script += [completion(("refund", REFUND)), completion(text="Done.")]

    async def converse():
        state = (await Runner.run(agent, "Go.", context=ALICE.to_dict())).to_state()
        [pending] = shop.waiting()
        state.approve(*state.get_interruptions())
        await Runner.run(agent, state)
        return pending.id

    assert asyncio.run(converse()) not in json.dumps(model.requests)
    ours = shop.box.definitions("openai", strict=strict)
    sent = [tool["function"] for tool in model.requests[0]["tools"]]
    assert sent == [{**tool["function"], "strict": strict} for tool in ours]
    assert [message["role"] for message in model.requests[1]["messages"]] == [
        "user",
        "assistant",
        "tool",
    ]
    assert len(shop.runs()) == 1


def test_the_sdks_own_approval_confirms_once(shop):
    agent, _ = make_agent(shop.box, [calling("refund", REFUND)], ECHO, ECHO)
    state, item = paused(agent)
    state.approve(item)
    assert [code_after(agent, state), code_after(agent, state)] == ["OK", "OK"]
    assert len(shop.runs()) == 1


def test_the_sdks_own_approval_never_confirms_a_changed_preview(shop):
    agent, _ = make_agent(shop.box, [calling("refund", REFUND)], ECHO, ECHO)
    state, item = paused(agent)
    state.approve(item)
    shop.set("fee")
    assert [code_after(agent, state), code_after(agent, state)] == ["NEED_CONFIRM"] * 2
    assert shop.runs() == []
    assert [pending.preview.summary for pending in shop.waiting()] == [
        "Refund 500 cents less a fee."
    ]


def test_always_approve_confirms_no_later_call(shop):
    calls = [[calling("refund", REFUND, call_id)] for call_id in ("first", "second")]
    agent, _ = make_agent(shop.box, *calls, ECHO)
    state, item = paused(agent)
    state.approve(item, always_approve=True)
    assert code_after(agent, state) == "NEED_CONFIRM"
    assert len(shop.runs()) == len(shop.waiting()) == 1


def test_always_reject_reaches_the_store_for_later_calls(shop):
    calls = [[calling("refund", REFUND, call_id)] for call_id in ("first", "second")]
    agent, _ = make_agent(shop.box, *calls, ECHO)
    state, item = paused(agent)
    state.reject(item, always_reject=True)
    assert code_after(agent, state) == "CANCELLED"
    assert [record["event"] for record in shop.audit()] == ["call", "reject"] * 2


def test_one_response_can_be_run_approved_and_rejected_in_parts(shop):
    calls = [calling("credit", {"cents": n}, f"c{n}") for n in (1, 200, 200, 300)]
    agent, approvals = make_agent(shop.box, calls, ECHO)
    state, first, second = paused(agent)
    pending = asyncio.run(approvals.pending(state, first))
    assert pending.arguments == {"cents": 200}
    assert asyncio.run(approvals.confirm(state, second, pending.id)).code == "NEED_CONFIRM"
    asyncio.run(approvals.confirm(state, first, pending.id))
    state.reject(second)
    code_after(agent, state)
    assert [run["cents"] for run in shop.runs()] == [1, 200]
    assert shop.waiting() == []


def test_a_call_decided_elsewhere_needs_nobody(shop):
    agent, approvals = make_agent(shop.box, [calling("refund", REFUND)], ECHO)
    state, item = paused(agent)
    shop.box.confirm(shop.waiting()[0].id, ALICE)
    assert asyncio.run(approvals.pending(state, item)) is None
    assert code_after(agent, state) == "OK"
    assert len(shop.runs()) == 1


def test_while_the_store_is_down_the_interruption_stays(shop):
    saved = paused(make_agent(shop.box, [calling("refund", REFUND)])[0])[0].to_string()
    agent, approvals = make_agent(shop.box.replace(store=shop.folder / "noisy.py" / "state.db"))
    state = asyncio.run(RunState.from_string(agent, saved))
    [item] = state.get_interruptions()
    with pytest.raises(UnavailableError):
        asyncio.run(approvals.pending(state, item))
    assert asyncio.run(approvals.confirm(state, item, shop.waiting()[0].id)).code == "UNAVAILABLE"
    assert asyncio.run(Runner.run(agent, state)).interruptions


def test_another_tools_interruption_is_left_alone(shop):
    @function_tool(needs_approval=True)
    def greet() -> str:
        return "Hello."

    agent, approvals = make_agent(shop.box, [calling("greet", {})], tools=[greet])
    state, item = paused(agent)
    assert asyncio.run(approvals.pending(state, item)) is None
    assert asyncio.run(Runner.run(agent, state)).interruptions


def test_another_user_cannot_confirm(shop):
    agent, approvals = make_agent(shop.box, [calling("refund", REFUND)])
    saved = paused(agent)[0].to_string()
    as_bob = ALICE.replace(user_id="bob").to_dict()
    state = asyncio.run(RunState.from_string(agent, saved, context_override=as_bob))
    with pytest.raises(UserError, match="no call of refund"):
        asyncio.run(approvals.confirm(state, *state.get_interruptions(), shop.waiting()[0].id))
    assert shop.runs() == []


@pytest.mark.parametrize("approve", [True, False])
def test_an_agent_used_as_a_tool_pauses_the_outer_run(shop, approve):
    inner, approvals = make_agent(shop.box, [calling("refund", REFUND)], ECHO)
    steps = [[calling("desk", {"input": "Go."}, "outer")], ECHO]
    outer = Agent(name="outer", model=ScriptedModel(steps), tools=[inner.as_tool("desk", "Ask.")])
    state, item = paused(outer)
    pending = asyncio.run(approvals.pending(state, item))
    if approve:
        asyncio.run(approvals.confirm(state, item, pending.id))
    else:
        state.reject(item)
    assert code_after(outer, state) == ("OK" if approve else "CANCELLED")


def test_a_streamed_run_pauses_for_valid_calls_alone(shop):
    steps = [calling("refund", "{", "broken")], [calling("refund", REFUND)], ECHO
    agent, _ = make_agent(shop.box, *steps)

    async def stream(start, **options):
        result = Runner.run_streamed(agent, start, **options)
        async for _ in result.stream_events():
            pass
        return result

    state = asyncio.run(stream("Go.", context=ALICE.to_dict())).to_state()
    state.reject(*state.get_interruptions())
    assert json.loads(asyncio.run(stream(state)).final_output)["code"] == "CANCELLED"
    assert [r["result"] for r in shop.audit()] == ["INVALID_JSON", "NEED_CONFIRM", "CANCELLED"]


def test_the_agents_own_hooks_still_run_also_in_a_clone(shop):
    events = []

    class Recorder(AgentHooks):
        async def on_llm_end(self, *given):
            events.append("response")

        async def on_tool_end(self, *given):
            events.append("tool")

    agent, _ = make_agent(shop.box, [calling("credit", {"cents": 5})], ECHO, hooks=Recorder())
    start(agent.clone())
    assert events == ["response", "tool", "response"]
    assert len(shop.runs()) == 1
