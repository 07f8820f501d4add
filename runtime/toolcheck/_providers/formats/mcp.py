"""The Model Context Protocol's tool list, `tools/call` and its result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._base.values.results import Result
from ..._contracts.contract import Contract
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import descendants
from ..dialect import LOOSE, STRUCTURE, Dialect, NameRule
from ..entries import Entry, ToolCall, ToolOutput, UserText
from ..target import Exported, Target
from ..walker import Walker
from ..wire import Call, ForeignMessage, Message, Received, get, texts

# A client validates each result after the call has run, and throws if its validator disagrees
# with ours. They differ on patterns, formats, fractions and tuples, but not on structure.
_RESULTS = Dialect(STRUCTURE - {"enum"} | {"title"})
# A JavaScript validator finds these on every object, and checks them as if they had been sent.
_INHERITED = frozenset(
    {"constructor", "toString", "toLocaleString", "valueOf", "hasOwnProperty", "isPrototypeOf"}
    | {"propertyIsEnumerable", "__proto__"}
)


def _definition(tool: Exported) -> Message:
    is_read = tool.contract.risk == "read"
    return {
        **tool.head,
        "inputSchema": tool.parameters,
        "outputSchema": _output_schema(tool.contract),
        # `destructiveHint: false` promises that a tool only adds, which no contract says.
        "annotations": {
            "readOnlyHint": is_read,
            "destructiveHint": not is_read,
            "idempotentHint": is_read,
        },
    }


def _output_schema(contract: Contract) -> Message:
    """The schema of our result, since that is what a call gives, with `returns` as its data."""
    returns = Schema(True if contract.returns is None else contract.returns)
    data = Walker(returns, _RESULTS, {}).any_value()
    for _, node in list(descendants(data)):
        for key in _INHERITED.intersection(node.get("properties", ())):
            node["properties"][key] = {}
    definitions = {"$defs": data.pop("$defs")} if "$defs" in data else {}
    fields = {
        "success": {"type": "boolean"},
        "code": {"type": "string"},
        "message": {"type": "string"},
        "data": {"anyOf": [data, {"type": "null"}]} if data else {},
        "errors": {"type": "array", "items": {"type": "string"}},
        "trace_id": {"type": "string"},
    }
    return {"type": "object", "properties": fields, "required": list(fields), **definitions}


def _read(request: Any) -> Received | None:
    params = get(request, "params") or request
    if get(request, "method") not in (None, "tools/call") or get(params, "name") is None:
        return None
    return Received((Call(get(request, "id"), get(params, "name"), get(params, "arguments")),))


def _answer(call: Call, result: Result) -> Message:
    return {
        "resultType": "complete",
        "content": [{"type": "text", "text": result.to_json()}],
        "structuredContent": result.to_dict(),
        "isError": not result.success,
    }


def _history(message: Any) -> Iterator[Entry]:
    """JSON-RPC messages, their bare results, and prompt messages."""
    result, content = get(message, "result") or message, get(message, "content")
    if get(message, "role") is not None:
        if get(content, "type") is None:
            raise ForeignMessage
        yield from map(UserText, texts([content]) if get(message, "role") == "user" else ())
    elif get(result, "content", "structured_content") is not None:
        structured = get(result, "structured_content")
        blocks = [structured] if structured else texts(get(result, "content"))
        yield ToolOutput(get(message, "id"), None, blocks, bool(get(result, "is_error")))
    elif get(message, "type") is None and (request := _read(message)):
        yield from (ToolCall(call.id, call.name, call.arguments) for call in request.calls)
    elif get(message, "jsonrpc") is None:
        raise ForeignMessage


MCP = Target(
    name="mcp",
    tool_names=NameRule("A-Za-z0-9_.-", 128),
    # A client hands these on to its model's provider, and for one bad name Anthropic refuses all.
    property_names=NameRule("A-Za-z0-9_.-", 64),
    loose=replace(LOOSE, plain_root=False),
    definition=_definition,
    read=_read,
    answer=_answer,
    user_message=lambda words: {"role": "user", "content": {"type": "text", "text": words}},
    history=_history,
)
