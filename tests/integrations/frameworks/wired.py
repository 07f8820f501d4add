"""Each framework with its real integration for each provider, as a client of the scripted server.

`Wired.agent` takes a Toolbox and the adapter's options, and gives a function that runs one prompt.
That returns the pending calls, as dicts, with which the run paused. `Wired.kept` then has the
results that the host got apart from the model, and `Wired.approve()` approves and goes on.
"""

import asyncio
import contextlib
import json
import re
import uuid

import pytest

from support.model_server import completion
from support.replies import response_of
from support.streams import STREAMING, on_the_wire, stream_of
from support.tools import CALLER

CLAUDE_ON_BEDROCK = "us.anthropic.claude-sonnet-5"
_CODE = re.compile(r'"code\\*": ?\\*"([A-Z_]+)')


def bedrock_client(url):
    from botocore.config import Config
    from botocore.session import Session

    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    config = Config(retries={"total_max_attempts": 1})
    return Session().create_client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, config=config, **keys
    )


def langchain_model(target, url):
    if target.startswith("openai"):
        from langchain_openai import ChatOpenAI

        api = {"use_responses_api": target == "openai-responses"}
        return ChatOpenAI(model="m", api_key="none", base_url=url, max_retries=0, **api)
    if target == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model="m", api_key="none", base_url=url, max_retries=0)
    if target == "gemini":
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(model="gemini-2.5-flash", api_key="none", base_url=url)
    from langchain_aws import ChatBedrockConverse

    client = bedrock_client(url)
    return ChatBedrockConverse(
        model=CLAUDE_ON_BEDROCK, client=client, bedrock_client=client, disable_streaming=False
    )


def pydantic_model(target, url):
    if target.startswith("openai"):
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        kind = OpenAIChatModel if target == "openai" else OpenAIResponsesModel
        return kind("m", provider=OpenAIProvider(base_url=url, api_key="none"))
    if target == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        provider = AnthropicProvider(base_url=url, api_key="none")
        return AnthropicModel("m", provider=provider, settings={"max_tokens": 99})
    if target == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        provider = GoogleProvider(base_url=url, api_key="none")
        return GoogleModel("gemini-2.5-flash", provider=provider)
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    provider = BedrockProvider(bedrock_client=bedrock_client(url))
    return BedrockConverseModel(CLAUDE_ON_BEDROCK, provider=provider)


def _langchain(way, url, loop, box, **options):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command
    from toolcheck.langchain import middleware

    guard = middleware(box, lambda runtime: CALLER, **options)
    model = langchain_model(way.provider, url)
    if way.framework == "langchain-invoked":  # the model streams although the agent does not
        model = model.model_copy(update={"streaming": True})
    agent = create_agent(model, middleware=[guard], checkpointer=InMemorySaver())

    async def listed(events):
        return [event async for event in events]

    def run(prompt):
        start, modes = {"messages": [("user", prompt)]}, ["values", "messages"]
        thread = {"configurable": {"thread_id": uuid.uuid4().hex}}

        def approve():
            [interrupt] = agent.get_state(thread).interrupts
            answer = {"type": "approve", "pending_id": interrupt.value["toolcheck"]["id"]}
            list(agent.stream(Command(resume=answer), thread, stream_mode=modes[: 1 + way.streams]))

        way.approve = approve
        if way.framework == "langchain-events":
            stream = agent.stream_events(start, thread, version="v3")
            list(stream.messages)
            return [interrupt.value["toolcheck"] for interrupt in stream.interrupts]
        if not way.streams or way.framework == "langchain-invoked":
            state = agent.invoke(start, thread)
        elif way.framework == "langchain-async":
            state = dict(loop.run(listed(agent.astream(start, thread, stream_mode=modes))))[
                "values"
            ]
        else:
            state = dict(agent.stream(start, thread, stream_mode=modes))["values"]
        way.kept = [m.artifact for m in state["messages"] if getattr(m, "artifact", None)]
        return [interrupt.value["toolcheck"] for interrupt in state.get("__interrupt__", ())]

    return run


def _pydantic_ai(way, url, loop, box, **options):
    from pydantic_ai import Agent, DeferredToolRequests
    from toolcheck.pydantic_ai import capability

    async def listen(ctx, events):
        async for _ in events:
            pass

    streaming = {"event_stream_handler": listen if way.streams else None}
    agent = Agent(
        pydantic_model(way.provider, url),
        capabilities=[capability(box, lambda run: CALLER, **options)],
        output_type=[str, DeferredToolRequests],
    )

    def approve(paused):
        asked = paused.output
        yes = asked.build_results(approve_all=True, metadata=asked.metadata)
        history = paused.all_messages()
        loop.run(agent.run(message_history=history, deferred_tool_results=yes, **streaming))

    def run(prompt):
        result = loop.run(agent.run(prompt, **streaming))
        way.approve = lambda: approve(result)
        parts = (part for message in result.all_messages() for part in message.parts)
        way.kept = [part.metadata["toolcheck"] for part in parts if getattr(part, "metadata", None)]
        return [asked["toolcheck"] for asked in getattr(result.output, "metadata", {}).values()]

    return run


def _openai_agents(way, url, loop, box, **options):
    from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner
    from openai import AsyncOpenAI
    from toolcheck.openai_agents import add_tools

    kind = OpenAIChatCompletionsModel if way.provider == "openai" else OpenAIResponsesModel
    agent = Agent("desk", model=kind("m", AsyncOpenAI(base_url=url, api_key="none", max_retries=0)))
    approvals = add_tools(agent, box, lambda run: CALLER, **options)

    async def approve(state):
        [item] = state.get_interruptions()
        await approvals.confirm(state, item, (await approvals.pending(state, item)).id)
        await run(state)

    async def run(prompt):
        if way.streams:
            result = Runner.run_streamed(agent, prompt)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(agent, prompt)
        kept = (getattr(item, "custom_data", None) for item in result.new_items)
        way.kept, state = [data["toolcheck"] for data in kept if data], result.to_state()
        way.approve = lambda: loop.run(approve(state))
        return [(await approvals.pending(state, i)).to_dict() for i in state.get_interruptions()]

    return lambda prompt: loop.run(run(prompt))


def _chat(way, url, loop, box, **options):
    from toolcheck.chat import Chat, Endpoint

    def approve(chat, pending):
        box.confirm(pending.id, CALLER, **{k: v for k, v in options.items() if k == "deps"})
        chat.resume()

    def run(prompt):
        endpoint = Endpoint("m", url, api_key_env="", max_retries=0)
        chat = Chat(box, CALLER, endpoint, stream=way.streams, **options)
        turn = way.opened.enter_context(contextlib.closing(chat)).send(prompt)
        way.approve = lambda: approve(chat, *turn.pending)
        way.kept = [result.to_dict() for result in turn.results]
        return [pending.to_dict() for pending in turn.pending]

    return run


_RUNNERS = {
    "chat": (_chat, ("openai",)),
    "langchain": (_langchain, STREAMING),
    "langchain-async": (_langchain, ("openai",)),
    "langchain-invoked": (_langchain, ("openai", "openai-responses", "anthropic")),
    "langchain-events": (_langchain, STREAMING),
    "pydantic-ai": (_pydantic_ai, STREAMING),
    "openai-agents": (_openai_agents, ("openai", "openai-responses")),
}
STREAMED = [f"{name}/{target}/stream" for name, (_, each) in _RUNNERS.items() for target in each]
# pydantic-ai always asks Bedrock for a stream.
WHOLE = [
    way if way.startswith("pydantic-ai/bedrock") else way.removesuffix("/stream")
    for way in STREAMED
    if not way.startswith("langchain-")
]
EVERY = list(dict.fromkeys([*WHOLE, *STREAMED]))


def ways(names, *providers, without=()):
    """Parametrizes the fixture `way`."""
    chosen = [n for n in names if not providers or n.split("/")[1] in providers]
    chosen = [n for n in chosen if not n.startswith(without)]
    return pytest.mark.parametrize("way", chosen, indirect=True)


class Wired:
    """One way in, named `framework/provider`, with `/stream` after it if it streams."""

    def __init__(self, name, server):
        framework, provider, *streams = name.split("/")
        self.framework, self.provider, self.streams = framework, provider, bool(streams)
        self.server, self.opened = server, contextlib.ExitStack()
        self._loop = self.opened.enter_context(asyncio.Runner())

    def agent(self, box, **options):
        return _RUNNERS[self.framework][0](self, self.server.url, self._loop, box, **options)

    def script(self, *turns):
        """The model makes each turn's calls, as (name, arguments), and then ends with text."""
        self.server.script = [self.response(*calls, turn=n) for n, calls in enumerate([*turns, ()])]

    def response(self, *calls, turn=0, edit=lambda text: text):
        """Ids count from `call_0` in each turn. `edit` changes the JSON text of each document."""

        def edited(document):
            return json.loads(edit(json.dumps(document)).replace("response-1", f"response-{turn}"))

        if self.streams:
            texts = [(name, json.dumps(arguments)) for name, arguments in calls]
            chunks = stream_of(self.provider, *texts, size=12)
            return on_the_wire(self.provider, [edited(chunk) for chunk in chunks])
        if self.provider == "openai" and not calls:
            return completion(text="Here goes.")
        return edited(_with_text(self.provider, response_of(self.provider, *calls)))

    def told(self):
        """The codes of our results in the last request."""
        return _CODE.findall(json.dumps(self.server.requests[-1]))

    def close(self):
        self.opened.close()


def _with_text(target, response):
    if target == "openai-responses" and not response["output"]:
        content = [{"type": "output_text", "text": "Here goes.", "annotations": []}]
        message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
        response["output"] = [{**message, "content": content}]
    if target == "bedrock":
        response["usage"] = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
        response["metrics"] = {"latencyMs": 1}
    return response
