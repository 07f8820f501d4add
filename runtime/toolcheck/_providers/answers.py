"""Results as the messages that each provider wants back."""

from collections.abc import Sequence
from typing import Any

from .._values.results import Result
from .replies import Call

Message = dict[str, Any]


def messages_for(target: str, calls: Sequence[Call], results: Sequence[Result]) -> list[Message]:
    answers = [_ANSWERS[target](call, result) for call, result in zip(calls, results, strict=True)]
    if target in ("anthropic", "bedrock", "gemini") and answers:
        return [{"role": "user", "parts" if target == "gemini" else "content": answers}]
    return answers


def text_message(target: str, text: str) -> Message:
    if target == "gemini":
        return {"role": "user", "parts": [{"text": text}]}
    if target == "bedrock":
        return {"role": "user", "content": [{"text": text}]}
    if target == "mcp":
        return {"role": "user", "content": {"type": "text", "text": text}}
    return {"role": "user", "content": text}


def _openai(call: Call, result: Result) -> Message:
    # Ollama's own API gives no ids, and matches by name.
    address = {"tool_name": call.name} if call.id is None else {"tool_call_id": call.id}
    return {"role": "tool", **address, "content": result.to_json()}


def _responses(call: Call, result: Result) -> Message:
    kind = "custom_tool_call_output" if call.is_custom else "function_call_output"
    return {"type": kind, "call_id": call.id, "output": result.to_json()}


def _anthropic(call: Call, result: Result) -> Message:
    block = {"type": "tool_result", "tool_use_id": call.id, "content": result.to_json()}
    return {**block, "is_error": not result.success}


def _gemini(call: Call, result: Result) -> Message:
    text = result.to_json()
    # Gemini takes a `$ref` key anywhere in a response for a reference to a part.
    body = text if '"$ref":' in text else result.to_dict()
    address = {} if call.id is None else {"id": call.id}
    response = {"output" if result.success else "error": body}
    return {"functionResponse": {**address, "name": call.name, "response": response}}


def _bedrock(call: Call, result: Result) -> Message:
    status = {} if result.success else {"status": "error"}
    return {"toolResult": {"toolUseId": call.id, "content": [{"json": result.to_dict()}], **status}}


def _mcp(call: Call, result: Result) -> Message:
    return {
        "resultType": "complete",
        "content": [{"type": "text", "text": result.to_json()}],
        "structuredContent": result.to_dict(),
        "isError": not result.success,
    }


_ANSWERS = {
    "openai": _openai,
    "openai-responses": _responses,
    "deepseek": _openai,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "mcp": _mcp,
}
