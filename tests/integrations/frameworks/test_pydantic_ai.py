import asyncio
import json

import pytest
from pydantic_ai import DeferredToolResults, ModelResponse, ToolApproved, ToolCallPart, UserError
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from toolcheck import Context
from toolcheck.pydantic_ai import capability

from integrations.frameworks.hosts import CALL_ID
from integrations.frameworks.pydantic_host import make_agent, obedient, prompt
from integrations.frameworks.shop import ALICE
from support.model_server import completion
from support.tools import make_tool

REFUND = prompt("refund", {"order": "A1", "cents": 500})


def run(agent, *given, deps=ALICE, **options):
    return asyncio.run(agent.run(*given, deps=deps, **options))


def resume(agent, paused, answers):
    return run(agent, message_history=paused.all_messages(), deferred_tool_results=answers)


@pytest.mark.parametrize("strict", [False, True])
def test_the_model_gets_our_schemas_and_only_permitted_tools(shop, model, strict):
    provider = OpenAIProvider(base_url=model.url, api_key="none")
    agent = make_agent(shop.box, model=OpenAIChatModel("m", provider=provider), strict=strict)
    arguments = {"order": "A1", "title": None, "ctx": None}
    model.script += [completion(("look_up", arguments)), completion(text="Done.")]
    run(agent, "Go.")
    ours = [tool["function"] for tool in shop.box.definitions("openai", strict=strict, ctx=ALICE)]
    sent = [tool["function"] for tool in model.requests[0]["tools"]]
    assert [(f["name"], f.get("strict", False)) for f in sent] == [
        (f["name"], strict) for f in ours
    ]
    assert sent[-1]["parameters"] == ours[-1]["parameters"]
    assert sent[0]["parameters"]["required"] == ours[0]["parameters"]["required"]
    told = json.loads(model.requests[1]["messages"][-1]["content"])
    assert told["code"] == ("OK" if strict else "INVALID_ARGUMENT")


@pytest.mark.parametrize("called", ["no_such_tool", "wipe"])
def test_the_model_is_never_told_the_name_of_a_hidden_tool(shop, model, called):
    provider = OpenAIProvider(base_url=model.url, api_key="none")
    model.script += [completion((called, {})), completion(text="Done.")]
    run(make_agent(shop.box, model=OpenAIChatModel("m", provider=provider)), "Go.")
    sent = model.requests[-1]
    told = [message for message in sent["messages"] if message["role"] != "assistant"]
    assert [message["role"] for message in told] == ["user", "tool"]
    assert ("PERMISSION_DENIED" if called == "wipe" else "look_up") in told[-1]["content"]
    assert "wipe" not in json.dumps([sent["tools"], told])


@pytest.mark.parametrize(("amended", "code"), [(False, "OK"), (True, "NEED_CONFIRM")])
def test_an_approval_without_the_pending_id_covers_only_the_first_card(shop, amended, code):
    agent = make_agent(shop.box)
    paused = run(agent, REFUND)
    if amended:
        shop.box.amend(shop.waiting()[0].id, ALICE, {"order": "A1", "cents": 900})
    told = resume(agent, paused, DeferredToolResults(approvals={CALL_ID: True})).output
    assert (json.loads(told)["code"], len(shop.runs())) == (code, not amended)


def test_an_approval_cannot_edit_the_call(shop):
    agent = make_agent(shop.box)
    paused = run(agent, REFUND)
    edit = {CALL_ID: ToolApproved(override_args={"order": "A1", "cents": 1})}
    answers = paused.output.build_results(approvals=edit, metadata=paused.output.metadata)
    with pytest.raises(UserError, match="cannot change the arguments"):
        resume(agent, paused, answers)
    assert shop.runs() == []


@pytest.mark.parametrize(("approve", "code"), [(True, "OK"), (False, "CANCELLED")])
def test_a_handler_inside_the_run_can_decide(shop, approve, code):
    def decide(ctx, requests):
        return requests.build_results(approvals={CALL_ID: approve}, metadata=requests.metadata)

    agent = make_agent(shop.box, HandleDeferredToolCalls(decide))
    assert json.loads(run(agent, REFUND).output)["code"] == code
    assert shop.audit()[-1]["result"] == code


def test_a_call_id_that_returns_in_one_conversation_is_a_new_call(shop):
    agent = make_agent(shop.box)
    first = run(agent, REFUND)
    yes = first.output.build_results(approve_all=True, metadata=first.output.metadata)
    second = run(agent, REFUND, message_history=resume(agent, first, yes).all_messages())
    assert resume(agent, second, yes).output.metadata == second.output.metadata != yes.metadata
    assert len(shop.runs()) == 1


def test_one_response_can_be_run_approved_and_denied_in_parts(shop):
    def model(messages, info):
        if len(messages) > 1:
            return obedient(messages, info)
        return ModelResponse([ToolCallPart("credit", {"cents": n}, f"c{n}") for n in (1, 200, 300)])

    agent = make_agent(shop.box, model=FunctionModel(model))
    paused = run(agent, "Go.")
    approvals = {"c200": True, "c300": False}
    answers = paused.output.build_results(approvals=approvals, metadata=paused.output.metadata)
    resume(agent, paused, answers)
    assert [run["cents"] for run in shop.runs()] == [1, 200]
    assert shop.waiting() == []


def test_a_streamed_run_pauses_and_passes_on_a_denial(shop):
    async def stream(messages, info):
        [part] = obedient(messages, info).parts
        is_call = isinstance(part, ToolCallPart)
        yield {0: DeltaToolCall(part.tool_name, part.args)} if is_call else part.content

    async def converse():
        agent = make_agent(shop.box, model=FunctionModel(stream_function=stream))
        async with agent.run_stream(REFUND, deps=ALICE) as paused:
            requests = await paused.get_output()
        no = requests.build_results(approvals={requests.approvals[0].tool_call_id: False})
        again = {"message_history": paused.all_messages(), "deferred_tool_results": no}
        async with agent.run_stream(deps=ALICE, **again) as resumed:
            return await resumed.get_output()

    assert json.loads(asyncio.run(converse()))["code"] == "CANCELLED"
    assert shop.waiting() == []


def test_calls_of_a_response_that_was_cut_off_do_not_run(shop):
    def model(messages, info):
        response = obedient(messages, info)
        response.finish_reason = "length" if response.tool_calls else "stop"
        return response

    result = run(make_agent(shop.box, model=FunctionModel(model)), prompt("credit", {"cents": 5}))
    assert json.loads(result.output)["code"] == "INVALID_JSON"


def test_a_write_runs_without_a_store_or_a_user(shop):
    credit = prompt("credit", {"cents": 5})
    run(make_agent(shop.box.replace(store=None)), credit)
    run(make_agent(shop.box), credit, deps=Context())
    assert [run["by"] for run in shop.runs()] == ["alice", None]


def test_an_approval_while_the_store_is_down_is_unavailable(shop):
    paused = run(make_agent(shop.box), REFUND)
    yes = paused.output.build_results(approve_all=True, metadata=paused.output.metadata)
    broken = shop.box.replace(store=shop.folder / "noisy.py" / "state.db")
    assert json.loads(resume(make_agent(broken), paused, yes).output)["code"] == "UNAVAILABLE"
    assert len(shop.waiting()) == 1


def test_a_context_function_must_give_a_context(shop):
    with pytest.raises(TypeError, match=r"toolcheck\.Context, not str"):
        run(make_agent(shop.box), REFUND, deps="alice")


def test_an_agent_can_have_two_toolboxes(shop):
    async def context(run):
        return run.deps

    credit, refund = (shop.box.replace([shop.box.tools[name]]) for name in ("credit", "refund"))
    agent = make_agent(credit, capability(refund, context))
    assert json.loads(run(agent, prompt("credit", {"cents": 5})).output)["code"] == "OK"
    denied = resume(agent, run(agent, REFUND), DeferredToolResults(approvals={CALL_ID: False}))
    assert json.loads(denied.output)["code"] == "CANCELLED"


def test_a_handler_inside_the_run_never_confirms_a_changed_preview(shop):
    def approve_the_first_preview(ctx, requests):
        if not (shop.folder / "fee").exists():
            shop.set("fee")
            return requests.build_results(approve_all=True, metadata=requests.metadata)

    asked = run(make_agent(shop.box, HandleDeferredToolCalls(approve_the_first_preview)), REFUND)
    preview = asked.output.metadata[CALL_ID]["toolcheck"]["preview"]
    assert preview["summary"] == "Refund 500 cents less a fee."
    assert shop.runs() == []


def test_an_approval_covers_the_budget_figure_that_its_pause_showed(shop):
    budget = {"name": "daily", "max": 1, "per": ["user_id"], "within": "24h", "over": "confirm"}
    box = shop.box.replace([make_tool(risk="write", budgets=[budget])])
    box.call("tool", {"n": 1}, ALICE)
    box.call("tool", {"n": 2}, ALICE)
    box.confirm(box.call("tool", {"n": 3}, ALICE).call_id, ALICE)
    agent = make_agent(box)
    paused = run(agent, prompt("tool", {"n": 2}))
    yes = paused.output.build_results(approve_all=True, metadata=paused.output.metadata)
    assert json.loads(resume(agent, paused, yes).output)["code"] == "OK"
