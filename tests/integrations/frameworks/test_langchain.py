import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from toolcheck.langchain import middleware

from integrations.frameworks.langchain_host import THREAD, Obedient, make_agent, prompt
from integrations.frameworks.shop import ALICE

REFUND = prompt(("refund", {"order": "A1", "cents": 500}))


class Scripted(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def run(agent, start, config=THREAD):
    return agent.invoke(start, config, context=ALICE)


def approval(interrupt):
    return {"type": "approve", "pending_id": interrupt.value["toolcheck"]["id"]}


def approving(state):
    return Command(resume=approval(*state["__interrupt__"]))


def answers(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def codes(state):
    return [json.loads(message.content)["code"] for message in answers(state)]


@pytest.mark.parametrize("strict", [False, True])
def test_the_model_gets_our_schemas_and_only_permitted_tools(shop, strict):
    model, arguments = Obedient(), {"order": "A1", "title": None, "ctx": None}
    state = run(make_agent(shop.box, model=model, strict=strict), prompt(("look_up", arguments)))
    ours = shop.box.definitions("openai", strict=strict, ctx=ALICE)
    assert [t["function"] for t in model.offered] == [
        {**t["function"], "strict": strict} for t in ours
    ]
    assert codes(state) == ["OK" if strict else "INVALID_ARGUMENT"]
    assert answers(state)[0].status == ("success" if strict else "error")


def test_other_tools_are_left_alone(shop):
    @tool
    def greet(name: str) -> str:
        """Greet someone."""
        return f"Hello, {name}."

    state = run(make_agent(shop.box, tools=[greet]), prompt(("greet", {"name": "you"})))
    assert state["messages"][-1].content == "Hello, you."
    assert shop.audit() == []


def test_one_response_can_be_run_approved_and_rejected_in_parts(shop):
    agent = make_agent(shop.box, InMemorySaver())
    state = run(agent, prompt(*[("credit", {"cents": n}) for n in (1, 200, 300)]))
    first, second = sorted(state["__interrupt__"], key=lambda i: i.value["tool_call_id"])
    run(agent, Command(resume={first.id: approval(first)}))
    state = run(agent, Command(resume={second.id: {"type": "reject"}}))
    assert sorted(codes(state)) == ["CANCELLED", "OK", "OK"]
    assert [run["cents"] for run in shop.runs()] == [1, 200]
    assert not any(record.get("replayed") for record in shop.audit())


def test_an_approval_without_the_pending_id_is_refused_and_can_be_given_again(shop):
    agent = make_agent(shop.box, InMemorySaver())
    state = run(agent, REFUND)
    for careless in (True, {"type": "approve"}):
        with pytest.raises(ValueError, match="validation error"):
            run(agent, Command(resume=careless))
    assert shop.runs() == []
    assert codes(run(agent, approving(state))) == ["OK"]


def test_a_call_id_that_returns_in_one_thread_is_a_new_call(shop):
    agent = make_agent(shop.box, InMemorySaver())
    first = run(agent, REFUND)
    run(agent, approving(first))
    second = run(agent, REFUND)
    assert approving(run(agent, approving(first))) == approving(second) != approving(first)
    assert len(shop.runs()) == 1


def test_resumes_from_one_checkpoint_run_the_call_once(shop):
    agent = make_agent(shop.box, InMemorySaver())
    yes = approving(run(agent, REFUND))
    checkpoint = agent.get_state(THREAD).config
    with ThreadPoolExecutor(8) as pool:
        states = list(pool.map(lambda _: run(agent, yes, checkpoint), range(8)))
    assert ["OK"] in map(codes, states)
    assert len(shop.runs()) == 1


def test_calls_of_a_response_that_was_cut_off_do_not_run(shop):
    agent = make_agent(shop.box, model=Obedient(finish_reason="length"))
    assert codes(run(agent, prompt(("credit", {"cents": 5})))) == ["INVALID_JSON"]


@pytest.mark.parametrize(
    ("content", "cents"),
    [
        ("", float("nan")),
        ([{"type": "function_call", "call_id": "c", "arguments": '{"cents":1,"cents":5}'}], 5),
        ([{"type": "tool_use", "id": "c", "partial_json": '{"cents": 5'}], 5),
    ],
)
def test_faults_are_found_in_whatever_an_integration_keeps(shop, content, cents):
    call = {"name": "credit", "args": {"cents": cents}, "id": "c"}
    model = Scripted(responses=[AIMessage(content, tool_calls=[call]), AIMessage("Sorry.")])
    assert codes(run(make_agent(shop.box, model=model), prompt())) == ["INVALID_JSON"]


def test_an_agent_can_have_two_toolboxes(shop):
    async def context(runtime):
        return runtime.context

    boxes = [shop.box.replace([shop.box.tools[name]]) for name in ("credit", "shop/close")]
    agent = create_agent(Obedient(), middleware=[middleware(box, context) for box in boxes])
    state = run(agent, prompt(("credit", "{"), ("shop_close", "{")))
    assert codes(state) == ["INVALID_JSON", "INVALID_JSON"]
