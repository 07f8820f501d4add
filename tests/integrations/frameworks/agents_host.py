import asyncio
import json

from agents import Agent, Runner, RunState
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from toolcheck import Context
from toolcheck.openai_agents import add_tools

from integrations.frameworks.hosts import CALL_ID, REASON, Host, Pause, as_text, result_in
from integrations.frameworks.shop import ALICE

# Repeats what the model was last told.
ECHO = ModelStep.respond(lambda call: [assistant_message(_told(call.input[-1]))])


def _told(item):
    return item.get("output") or result_in(item["content"])


def calling(name, arguments, call_id=CALL_ID):
    return function_call(name, as_text(arguments), call_id=call_id)


def make_agent(box, *steps, strict=False, **options):
    agent = Agent(name="desk", **{"model": ScriptedModel(steps), **options})
    return agent, add_tools(agent, box, lambda run: Context(**run.context), strict=strict)


class AgentsHost(Host):
    def call(self, name, arguments):
        agent, approvals = make_agent(self.shop.box, [calling(name, arguments)], ECHO)
        return asyncio.run(self._run(agent, approvals, "Go.", context=ALICE.to_dict()))

    def resume(self, pause, approve):
        return asyncio.run(self._resume(pause, approve))

    async def _resume(self, pause, approve):
        agent, approvals = make_agent(self.shop.box, ECHO)
        state = await RunState.from_string(agent, pause.saved)
        [item] = state.get_interruptions()
        if approve:
            await approvals.confirm(state, item, pause.pending_id)
        else:
            state.reject(item, rejection_message=REASON)
        return await self._run(agent, approvals, state)

    async def _run(self, agent, approvals, start, **options):
        result = await Runner.run(agent, start, **options)
        if not result.interruptions:
            return json.loads(result.final_output)
        state = result.to_state()
        pending = await approvals.pending(state, *result.interruptions)
        return Pause(pending.preview.summary, pending.id, state.to_string())
