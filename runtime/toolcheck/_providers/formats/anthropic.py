"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from ..._base.values.results import Result
from ..dialect import ADDRESS_FORMATS, LOOSE, STRUCTURE, TIME_FORMATS, Budget, Dialect, NameRule
from ..entries import Entry, ToolCall, ToolOutput, UserText
from ..joining import Block, Ids, Joiner, StreamedCall, index_in
from ..target import Exported, Target
from ..wire import Call, ForeignMessage, Message, Received, get, has, listed, received, text, texts

STRICT = Dialect(
    STRUCTURE | {"pattern", "format", "minItems", "default"},
    strict=True,
    formats=ADDRESS_FORMATS | TIME_FORMATS | {"uri"},
    recursion="refuse",
    min_items_up_to=1,
)
_THINKING = ("thinking", "redacted_thinking", "connector_text")


def _definition(tool: Exported) -> Message:
    return {**tool.head, "input_schema": tool.parameters, **tool.strict_flag}


def _read(response: Any) -> Received | None:
    content = response if isinstance(response, list) else get(response, "content")
    if not isinstance(content, list | str) or get(response, "tool_calls"):
        return None
    calls = [_call(block) for block in standing(content) if get(block, "type") == "tool_use"]
    needs_stop = has(response, "stop_reason") or has(response, "usage")
    return received(calls, get(response, "id"), get(response, "stop_reason"), needs_stop=needs_stop)


def standing(content: Any) -> list[Any]:
    """A turn without what was withdrawn. Whatever comes before the last `fallback` block was
    written by a model that then refused. Its thinking and its unanswered calls must not go back,
    and the model that took over makes its own calls."""
    blocks = listed(content)
    last = max((n for n, block in enumerate(blocks) if get(block, "type") == "fallback"), default=0)
    answered = {text(get(block, "tool_use_id")) for block in blocks} - {""} if last else ()

    def stands(block: Any) -> bool:
        kind = text(get(block, "type"))
        is_open = kind.endswith("tool_use") and text(get(block, "id")) not in answered
        return not is_open and kind not in _THINKING

    return [*filter(stands, blocks[:last]), *blocks[last:]]


def _call(block: Any) -> Call:
    toolset = get(block, "toolset_name")
    return Call(get(block, "id"), get(block, "name"), get(block, "input"), namespace=toolset)


class _Joiner(Joiner):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[Block] = []
        self._by_index: dict[Any, Block] = {}
        self._incomplete: set[Block | None] = set()

    def add(self, chunk: Any) -> str | None:
        kind, index = get(chunk, "type"), index_in(chunk, "index")
        if kind == "message_start":
            message, earlier = get(chunk, "message"), self.response_id
            self.response_id = text(get(message, "id")) or None
            if self.response_id != earlier:
                self.start_again()
                self._blocks, self._by_index = [], {}
            self.stop(get(message, "stop_reason"))
            return "".join(
                self._start(*pair) for pair in enumerate(listed(get(message, "content")))
            )
        if kind == "content_block_start":
            return self._start(index, get(chunk, "content_block"))
        if kind == "content_block_delta":
            return self._extend(index, get(chunk, "delta"))
        if kind == "content_block_stop" and get(chunk, "incomplete"):
            self._incomplete.add(self._by_index.pop(index, None))
        elif kind == "message_delta":
            self.stop(get(get(chunk, "delta"), "stop_reason"))
        elif kind == "error":
            self.fail(get(chunk, "error"))
        return "" if kind in ("message_delta", "error", "ping") else None

    def _start(self, index: Any, sent: Any) -> str:
        block, earlier = Block(self.keep_object(sent)), self._by_index.get(index)
        if earlier and earlier.start == block.start and earlier.awaits_arguments:
            return ""  # the same event, sent twice
        if block.start.get("type") == "tool_use":
            call = _call(block.start)
            block.call = self.new_call(call.id, call.name, namespace=call.namespace)
        else:
            self.new_part()
            # The input of a server's own tool arrives in the same way, but is no call for us.
            block.call = StreamedCall(None, "") if "input" in block.start else None
        if block.call and block.start.get("input"):
            block.call.arguments.add(self.keep_arguments(block.start["input"]))
        self._blocks.append(block)
        self._by_index[index] = block
        return "".join(texts([block.start]))

    def _extend(self, index: Any, sent: Any) -> str:
        block, delta = self._by_index.get(index), self.keep_object(sent)
        kind = delta.pop("type", None)
        if block is None or (kind == "input_json_delta" and not block.call):
            raise ValueError("the stream goes on with a content block that it never started")
        if block.call:
            block.call.arguments.add(self.keep_arguments(delta.get("partial_json")))
        elif kind == "citations_delta":
            block.collect("citations", [delta.get("citation")])
        elif kind == "compaction_delta":  # it comes whole, and null means that it failed
            block.start |= {"content": None, **delta}
        else:
            # Only text is a piece of the block. A count of tokens, for one, reports progress.
            for key, piece in delta.items():
                if isinstance(piece, str):
                    block.extend(key, piece)
        return text(delta.get("text"))

    def finish(self) -> None:
        whole = [block for block in self._blocks if block not in self._incomplete]
        starts = set(map(id, standing([block.start for block in whole])))
        self._blocks = [block for block in whole if id(block.start) in starts]
        kept = {block.call for block in self._blocks}
        self.calls = [call for call in self.calls if call in kept]

    def messages(self, ids: Ids) -> list[Message]:
        content = []
        for block in self._blocks:
            whole = block.joined()
            kind = whole.get("type")
            if block.call:
                whole["input"] = block.call.as_object()
            if kind == "tool_use":
                if block.call and block.call in ids:
                    content.append({**whole, "id": ids[block.call]})
            # The API refuses empty text, and thinking that was cut off before its signature.
            elif kind not in ("text", "thinking") or whole.get("text") or whole.get("signature"):
                content.append(whole)
        return [{"role": "assistant", "content": content}] if content else []


def _answer(call: Call, result: Result) -> Message:
    block = {"type": "tool_result", "tool_use_id": call.id, "content": result.to_json()}
    toolset = {"toolset_name": call.namespace} if call.namespace else {}
    return {**block, **toolset, "is_error": not result.success}


def _history(message: Any) -> Iterator[Entry]:
    role, content = get(message, "role"), get(message, "content")
    if role not in ("user", "assistant", "system") or get(message, "tool_calls", "parts"):
        raise ForeignMessage
    for block in [{"type": "text", "text": content}] if text(content) else standing(content):
        kind = get(block, "type")
        if kind is None:
            raise ForeignMessage
        if kind == "text" and role == "user":
            yield UserText(text(get(block, "text")))
        elif kind == "tool_use":
            call = _call(block)
            yield ToolCall(call.id, call.full_name, call.arguments)
        elif kind == "tool_result" and role == "user":
            failed = bool(get(block, "is_error")) or get(block, "status") == "failed"
            yield ToolOutput(get(block, "tool_use_id"), None, texts(get(block, "content")), failed)


ANTHROPIC = Target(
    name="anthropic",
    langchain_models=("ChatAnthropic", "ChatAnthropicVertex"),
    tool_names=NameRule("A-Za-z0-9_-", 128),
    loose=LOOSE,
    strict=STRICT,
    property_names=NameRule("A-Za-z0-9_.-", 64),
    budget=Budget(tools=20, optional=24, unions=16),
    definition=_definition,
    read=_read,
    joiner=_Joiner,
    answer=_answer,
    answer_messages=lambda blocks: [{"role": "user", "content": blocks}],
    history=_history,
)
