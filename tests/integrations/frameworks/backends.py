"""A chat back end in each framework. Every step starts from what earlier ones left on disk.

A back end takes a user's `text`, or their yes to the pending call `approve`.
"""

import asyncio
import contextlib
import json
import sqlite3
from datetime import timedelta

from integrations.frameworks.shop import ALICE, toolbox
from integrations.frameworks.wired import langchain_model, pydantic_model


def _service(box, folder, url, text, approve):
    from starlette.testclient import TestClient
    from toolcheck.chat import Chat, Endpoint
    from toolcheck.server import create_app

    endpoint = Endpoint("m", url, api_key_env="", max_retries=0)
    app = create_app(box, authenticate=lambda _: ALICE, chat=lambda *who: Chat(*who, endpoint))
    client = TestClient(app)
    if approve:
        client.post(f"/api/pending/{approve}/confirm")
    client.post("/api/tool-chat", json={"conversation_id": "1", "message": text}).raise_for_status()


def _pydantic_ai(box, folder, url, text, approve):
    from pydantic_ai import DeferredToolResults, ModelMessagesTypeAdapter

    from integrations.frameworks.pydantic_host import make_agent

    agent, saved = make_agent(box, model=pydantic_model("openai", url)), folder / "messages.json"
    history = ModelMessagesTypeAdapter.validate_json(saved.read_bytes()) if saved.exists() else []
    yes = approve and DeferredToolResults(
        approvals={"call_0": True}, metadata={"call_0": {"toolcheck": {"id": approve}}}
    )
    run = agent.run(text, deps=ALICE, message_history=history, deferred_tool_results=yes)
    saved.write_bytes(asyncio.run(run).all_messages_json())


def _langchain(box, folder, url, text, approve):
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.types import Command

    from integrations.frameworks.langchain_host import THREAD, make_agent

    yes = Command(resume={"type": "approve", "pending_id": approve})
    with contextlib.closing(sqlite3.connect(folder / "graph.db", check_same_thread=False)) as db:
        agent = make_agent(box, SqliteSaver(db), langchain_model("openai", url))
        agent.invoke(yes if approve else {"messages": [("user", text)]}, THREAD, context=ALICE)


async def _agents_turn(box, folder, url, text, approve, in_a_session):
    from agents import OpenAIChatCompletionsModel, Runner, RunState, SQLiteSession
    from openai import AsyncOpenAI

    from integrations.frameworks.agents_host import make_agent

    client = AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
    agent, approvals = make_agent(box, model=OpenAIChatCompletionsModel("m", client))
    paused, saved = folder / "paused.json", folder / "items.json"
    session = SQLiteSession("1", folder / "session.db") if in_a_session else None
    if paused.exists() and (approve or session):
        state = await RunState.from_string(agent, paused.read_text())
        for item in state.get_interruptions():
            if approve:
                await approvals.confirm(state, item, approve)
            else:
                await approvals.postpone(state, item)
        if text:
            state.add_input(text)
        result = await Runner.run(agent, state, session=session)
    else:
        items = json.loads(saved.read_text()) if saved.exists() and not session else []
        items.append({"role": "user", "content": text})
        result = await Runner.run(agent, items, context=ALICE.to_dict(), session=session)
    saved.write_text(json.dumps(result.to_input_list()))
    paused.unlink(missing_ok=True)
    if result.interruptions:
        paused.write_text(result.to_state().to_string())
    if session:
        session.close()


BACKENDS = {
    "service": _service,
    "pydantic-ai": _pydantic_ai,
    "langchain": _langchain,
    "openai-agents": lambda *given: asyncio.run(_agents_turn(*given, in_a_session=True)),
    "openai-agents-list": lambda *given: asyncio.run(_agents_turn(*given, in_a_session=False)),
}


def step(backend, folder, store, url, text=None, approve=None):
    with toolbox(folder, store=store) as box:
        BACKENDS[backend](box, folder, url, text, approve)


def decide(folder, store, action, *given, review_seconds=3600):
    with toolbox(folder, store=store, review_within=timedelta(seconds=review_seconds)) as box:
        return getattr(box, action)(*given).code
