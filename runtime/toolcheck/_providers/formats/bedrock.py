"""Amazon Bedrock's Converse API."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._base.values.results import Result
from ..dialect import ADDRESS_FORMATS, LOOSE, TIME_FORMATS, NameRule
from ..entries import Entry, ToolCall, ToolOutput, UserText
from ..joining import Block, Ids, Joiner, StreamedCall, index_in
from ..target import Exported
from ..wire import Call, ForeignMessage, Message, Received, get, listed, received, text
from .anthropic import ANTHROPIC, STRICT

_STRICT = replace(
    STRICT,
    keywords=STRICT.keywords - {"default"},
    formats=(ADDRESS_FORMATS | TIME_FORMATS | {"uri"}) - {"uuid"},
)
# Nova takes nothing else at the root; `$defs` stays only for what cannot be written out.
_LOOSE = replace(
    LOOSE, root_keywords=frozenset({"type", "properties", "required"}), inline_up_to=200_000
)
_ERRORS = (
    *("internal_server_exception", "model_stream_error_exception", "validation_exception"),
    *("throttling_exception", "service_unavailable_exception"),
)


def _definition(tool: Exported) -> Message:
    return {"toolSpec": {**tool.head, "inputSchema": {"json": tool.parameters}, **tool.strict_flag}}


def _read(response: Any) -> Received | None:
    output = get(response, "output")
    message = get(output or response, "message") or response
    content = response if isinstance(response, list) else get(message, "content")
    if not isinstance(content, list):
        return None
    calls = [call for block in content if (call := _call(block))]
    request_id = get(get(response, "ResponseMetadata"), "RequestId")
    return received(calls, request_id, get(response, "stop_reason"), needs_stop=bool(output))


def _call(block: Any) -> Call | None:
    use = get(block, "tool_use")
    if use is None or get(use, "type") == "server_tool_use":
        return None
    return Call(get(use, "tool_use_id"), get(use, "name"), get(use, "input"))


class _Joiner(Joiner):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[tuple[str, Block]] = []
        self._by_address: dict[tuple[Any, str], Block] = {}

    def add(self, chunk: Any) -> str | None:
        if event := get(chunk, "content_block_start"):
            for kind, start in self.keep_object(get(event, "start")).items():
                self._start(index_in(event, "content_block_index"), kind, self.keep_object(start))
        elif event := get(chunk, "content_block_delta"):
            delta = self.keep_object(get(event, "delta"))
            for kind, piece in delta.items():
                self._extend(index_in(event, "content_block_index"), kind, piece)
            return text(delta.get("text"))
        elif event := get(chunk, "message_stop"):
            self.stop(get(event, "stop_reason"))
        elif (event := get(chunk, *_ERRORS)) is not None:
            self.fail(event)
        elif get(chunk, "message_start") is not None:
            if self.calls:
                self.start_again()
                self._blocks, self._by_address = [], {}
        else:
            return None
        return ""

    def _start(self, index: Any, kind: str, start: Message) -> Block:
        block, earlier = Block(start), self._by_address.get((index, kind))
        if earlier and earlier.start == start and earlier.awaits_arguments:
            return earlier  # the same event, sent twice
        if call := _call({kind: start}):
            block.call = self.new_call(call.id, call.name)
        else:
            self.new_part()
            # The input of a server's own tool arrives in the same way, but is no call for us.
            block.call = StreamedCall(None, "") if kind == "toolUse" else None
        self._blocks.append((kind, block))
        self._by_address[index, kind] = block
        return block

    def _extend(self, index: Any, kind: str, piece: Any) -> None:
        block = self._by_address.get((index, kind))
        if kind == "toolUse":
            if not (block and block.call):
                raise ValueError("the stream has arguments for a call that it never started")
            block.call.arguments.add(self.keep_arguments(get(piece, "input")))
        elif kind == "text":
            (block or self._start(index, kind, {})).extend("text", text(piece))
        elif kind == "citation":
            cited = self._by_address.get((index, "text")) or self._start(index, "text", {})
            cited.collect("citations", [piece])
        elif kind == "reasoningContent" and isinstance(piece, dict):
            block = block or self._start(index, kind, {})
            for key in piece.keys() & {"text", "signature"}:
                block.extend(key, text(piece[key]))
            block.start |= {key: piece[key] for key in piece.keys() & {"redactedContent"}}
        elif kind == "toolResult" and block:
            block.collect("content", listed(piece))
        elif kind == "image" and block and (source := get(piece, "source")):
            block.collect("source", [source])

    def messages(self, ids: Ids) -> list[Message]:
        content: list[Message] = []
        for kind, block in self._blocks:
            whole = block.joined()
            if block.call and block.call in ids:
                whole["toolUseId"] = ids[block.call]
            if block.call and (block.call in ids or whole.get("type") == "server_tool_use"):
                content.append({kind: {**whole, "input": block.call.as_object()}})
            elif kind == "text" and text(whole.get("text")).strip():  # blank text is refused
                said, citations = {"text": whole["text"]}, whole.get("citations")
                cited = {"citationsContent": {"content": [said], "citations": citations}}
                content.append(cited if citations else said)
            elif kind == "reasoningContent":
                thought = {"reasoningText": {"text": "", **whole}}
                content.append({kind: whole if "redactedContent" in whole else thought})
            elif kind == "toolResult":
                content.append({kind: {"content": [], **whole}})
            elif kind == "image" and (sources := listed(whole.get("source"))):
                data = b"".join(d for s in sources if isinstance(d := get(s, "bytes"), bytes))
                content.append({kind: whole | {"source": {"bytes": data} if data else sources[-1]}})
        return [{"role": "assistant", "content": content}] if content else []


def _answer(call: Call, result: Result) -> Message:
    status = {} if result.success else {"status": "error"}
    return {"toolResult": {"toolUseId": call.id, "content": [{"json": result.to_dict()}], **status}}


def _history(message: Any) -> Iterator[Entry]:
    role, content = get(message, "role"), get(message, "content")
    if role not in ("user", "assistant", "system") or not isinstance(content, list):
        raise ForeignMessage
    for block in content:
        if get(block, "type") is not None:
            raise ForeignMessage
        if call := _call(block):
            yield ToolCall(call.id, call.name, call.arguments)
        elif role == "user" and (result := get(block, "tool_result")):
            parts = listed(get(result, "content"))
            values = (get(part, "json", "text") for part in parts)
            blocks = [value for value in values if value is not None]
            failed = get(result, "status") == "error"
            yield ToolOutput(get(result, "tool_use_id"), None, blocks, failed)
        elif role == "user":
            guarded = get(get(block, "guard_content"), "text")
            # Text that is given as a grounding source is a document, and not the user's words.
            if "grounding_source" not in listed(get(guarded, "qualifiers")):
                yield from map(UserText, filter(None, [text(get(guarded or block, "text"))]))


BEDROCK = replace(
    ANTHROPIC,
    name="bedrock",
    langchain_models=("ChatBedrock", "ChatBedrockConverse"),
    tool_names=NameRule("A-Za-z0-9_-", 64),
    loose=_LOOSE,
    strict=_STRICT,
    definition=_definition,
    read=_read,
    joiner=_Joiner,
    answer=_answer,
    user_message=lambda words: {"role": "user", "content": [{"text": words}]},
    history=_history,
)
