"""Reading a pydantic-ai history, which a browser may have written, and adding to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RunContext,
    TextContent,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from ..._providers.wire import Message
from .bridge import Bridge, Untold
from .supplies import call_message, result_message, user_message

#: A browser can send no metadata with a text or a result, so this key marks those that we gave.
METADATA = "toolcheck"
_OURS = {METADATA: "update"}


def is_foreign(response: ModelResponse) -> bool:
    """A run puts its id on each response, and no UI protocol lets a browser send one back."""
    return response.run_id is None


def as_sources(ctx: RunContext[Any], bridge: Bridge, has_user: bool) -> Iterator[Message]:
    """What `x-from` may rely on."""
    asked_in = None
    for at, message in enumerate(ctx.messages):
        if isinstance(message, ModelResponse):
            asked_in = message.run_id
        # Another tool's `ToolReturn.content` follows its result, as if the user had said it.
        is_users = has_user
        for part in message.parts:
            if isinstance(part, ToolCallPart):
                yield call_message(part.tool_call_id, part.tool_name, part.args, at)
            elif isinstance(part, ToolReturnPart):
                is_users &= part.tool_name in bridge.names
                # Even where the server keeps the history, a browser can answer a call that paused.
                may_be_claimed = asked_in is None or (
                    bridge.may_wait(part.tool_name) and message.run_id != asked_in
                )
                is_ours = isinstance(part.metadata, dict) and METADATA in part.metadata
                texts = [] if may_be_claimed and not is_ours else [part.model_response_str()]
                yield result_message(part.tool_call_id, texts, part.outcome != "success")
            elif isinstance(part, UserPromptPart):
                is_prompt = has_user and part.content == ctx.prompt
                for text, is_ours in _texts(part):
                    if is_ours or is_users or is_prompt:
                        yield user_message(text, is_ours)


def as_read(messages: Sequence[ModelMessage]) -> Iterator[Message]:
    """All that the model read, less the stand-ins that pydantic-ai gives for missing answers."""
    for at, message in enumerate(messages):
        for part in message.parts:
            if isinstance(part, ToolCallPart):
                yield call_message(part.tool_call_id, part.tool_name, part.args, at)
            elif isinstance(part, ToolReturnPart) and part.outcome != "interrupted":
                yield result_message(part.tool_call_id, [part.model_response_str()], failed=False)
            elif isinstance(part, UserPromptPart):
                yield from (user_message(text, is_ours=True) for text, _ in _texts(part))


def caught_up(messages: list[ModelMessage], untold: Untold, bridge: Bridge) -> list[ModelMessage]:
    """The history with answers in the place of stand-ins, and the news before the last prompt."""
    if not (untold.answers or untold.news):
        return messages
    messages, asked_at = list(messages), -1
    for at, message in enumerate(messages):
        if not isinstance(message, ModelRequest):
            asked_at = at
            continue
        given = [
            ToolReturnPart(
                each.made.call.name,
                bridge.for_model(each.result).to_json(),
                call_id,
                metadata={METADATA: each.result.to_dict()},
            )
            for (made_at, call_id), each in untold.answers.items()
            if made_at == asked_at == at - 1
        ]
        parts = [p for p in message.parts if (asked_at, _answered_by(p)) not in untold.answers]
        if at == len(messages) - 1:
            prompts = (n for n, part in enumerate(parts) if isinstance(part, UserPromptPart))
            end = next(prompts, len(parts))
            parts[end:end] = (UserPromptPart([TextContent(t, metadata=_OURS)]) for t in untold.news)
        if given or parts != message.parts:
            messages[at] = replace(message, parts=[*given, *parts])
    return messages


def _answered_by(part: object) -> str | None:
    return part.tool_call_id if isinstance(part, ToolReturnPart) else None


def _texts(part: UserPromptPart) -> Iterator[tuple[str, bool]]:
    """Each text, and whether we added it."""
    for item in [part.content] if isinstance(part.content, str) else part.content:
        if isinstance(item, str):
            yield item, False
        elif isinstance(item, TextContent):
            yield item.content, item.metadata == _OURS
