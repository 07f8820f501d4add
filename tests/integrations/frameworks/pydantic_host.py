import asyncio
import json

from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolDenied,
    ToolReturnPart,
)
from pydantic_ai.models.function import FunctionModel
from toolcheck.pydantic_ai import capability

from integrations.frameworks.hosts import CALL_ID, REASON, Host, Pause, as_text, result_in
from integrations.frameworks.shop import ALICE


def obedient(messages, info):
    """A model that makes the call in the prompt, and then repeats what it was told."""
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart):
        return ModelResponse([TextPart(last.content)])
    if not isinstance(last.content, str):
        return ModelResponse([TextPart(result_in(last.content[0].content))])
    return ModelResponse([ToolCallPart(*json.loads(last.content), tool_call_id=CALL_ID)])


def prompt(name, arguments):
    return json.dumps([name, as_text(arguments)])


def make_agent(box, *more, model=None, **options):
    return Agent(
        model or FunctionModel(obedient),
        capabilities=[capability(box, lambda run: run.deps, **options), *more],
        output_type=[str, DeferredToolRequests],
    )


class PydanticHost(Host):
    def call(self, name, arguments):
        return self._run(prompt(name, arguments))

    def resume(self, pause, approve):
        results = DeferredToolResults(
            approvals={CALL_ID: approve or ToolDenied(REASON)},
            metadata={CALL_ID: {"toolcheck": {"id": pause.pending_id}}} if approve else {},
        )
        history = ModelMessagesTypeAdapter.validate_json(pause.saved)
        return self._run(message_history=history, deferred_tool_results=results)

    def _run(self, *given, **options):
        result = asyncio.run(make_agent(self.shop.box).run(*given, deps=ALICE, **options))
        if isinstance(result.output, str):
            return json.loads(result.output)
        pending = result.output.metadata[CALL_ID]["toolcheck"]
        saved = result.all_messages_json().decode()
        return Pause(pending["preview"]["summary"], pending["id"], saved)
