import asyncio
import base64
import contextlib
import json
import sqlite3

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from toolcheck.langchain import middleware

from integrations.frameworks.hosts import CALL_ID, REASON, Host, Pause, as_text, result_in
from integrations.frameworks.shop import ALICE, Shop

THREAD = {"configurable": {"thread_id": "1"}}


class Obedient(BaseChatModel):
    """Makes the calls in the prompt, and then repeats what it was told."""

    offered: list = []  # noqa: RUF012 - pydantic copies it
    finish_reason: str = "tool_calls"

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        self.offered = [convert_to_openai_tool(tool) for tool in tools]
        return self

    def _generate(self, messages, *unused, **options):
        if isinstance(messages[-1], ToolMessage) or messages[-1].additional_kwargs:
            message = AIMessage(result_in(messages[-1].content))
        else:
            calls = [
                {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": a}}
                for n, (name, a) in enumerate(json.loads(messages[-1].content))
            ]
            message = AIMessage(
                "",
                additional_kwargs={"tool_calls": calls},
                # As an integration that streams reports it; LangChain's own parser would raise.
                invalid_tool_calls=[
                    {"id": c["id"], "name": c["function"]["name"], "args": text}
                    for c in calls
                    if (text := c["function"]["arguments"]).startswith("[")
                ],
                response_metadata={"finish_reason": self.finish_reason},
            )
        return ChatResult(generations=[ChatGeneration(message=message)])


def prompt(*calls):
    text = json.dumps([(name, as_text(arguments)) for name, arguments in calls])
    return {"messages": [{"role": "user", "content": text}]}


def make_agent(box, checkpointer=None, model=None, strict=False, **options):
    guard = middleware(box, lambda runtime: runtime.context, strict=strict)
    return create_agent(
        model or Obedient(), middleware=[guard], checkpointer=checkpointer, **options
    )


class _Saver(SqliteSaver):
    """The SQLite saver, for async runs too."""

    async def aget_tuple(self, *given):
        return self.get_tuple(*given)

    async def aput(self, *given):
        return self.put(*given)

    async def aput_writes(self, *given, **options):
        return self.put_writes(*given, **options)


class LangChainHost(Host):
    """A pause holds a copy of the checkpoints, so that each resume starts from the same point."""

    def call(self, name, arguments):
        return self._run(prompt((name, arguments)))

    def resume(self, pause, approve):
        approval = {"type": "approve", "pending_id": pause.pending_id}
        decision = approval if approve else {"type": "reject", "message": REASON}
        return self._run(Command(resume=decision), pause.saved)

    def _invoke(self, agent, start):
        return agent.invoke(start, THREAD, context=ALICE)

    def _run(self, start, saved=None):
        with contextlib.closing(sqlite3.connect(":memory:", check_same_thread=False)) as db:
            if saved:
                db.deserialize(base64.b64decode(saved))
            state = self._invoke(make_agent(self.shop.box, _Saver(db)), start)
            saved = base64.b64encode(db.serialize()).decode()
        if "__interrupt__" not in state:
            return json.loads(state["messages"][-1].content)
        [question] = [interrupt.value for interrupt in state["__interrupt__"]]
        assert question["tool_call_id"] == CALL_ID
        return Pause(
            question["toolcheck"]["preview"]["summary"], question["toolcheck"]["id"], saved
        )


class AsyncLangChainHost(LangChainHost):
    def _invoke(self, agent, start):
        return asyncio.run(agent.ainvoke(start, THREAD, context=ALICE))

    def approve_in_a_new_process(self, pause):
        """The sync host starts a real one. Here, a sync agent takes over from an async one."""
        with contextlib.closing(LangChainHost(Shop(self.shop.folder))) as other:
            return other.resume(pause, True)
