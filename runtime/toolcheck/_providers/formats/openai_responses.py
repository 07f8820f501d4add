"""OpenAI's Responses API."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._base.values.results import Result
from ..entries import Entry, ToolCall, ToolOutput, UserText
from ..joining import Arguments, Block, Ids, Joiner, index_in
from ..target import Exported
from ..wire import (
    Call,
    ForeignMessage,
    Message,
    Received,
    check_typed_parts,
    get,
    listed,
    received,
    text,
    texts,
)
from .openai_chat import OPENAI

_CALLS = ("function_call", "custom_tool_call")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def _definition(tool: Exported) -> Message:
    # Left out, this flag would make the server convert the schema to strict by itself.
    return {"type": "function", **tool.head, "parameters": tool.parameters, "strict": tool.strict}


def _read(response: Any) -> Received | None:
    output = get(response, "output")
    if isinstance(output, list):
        items, response_id, status = output, get(response, "id"), get(response, "status")
    elif isinstance(response, list) or get(response, "type"):
        items, response_id, status = listed(response) or [response], None, None
    else:
        return None
    items = [item for item in items if get(item, "type") in _CALLS]
    own = received(map(_call, items), response_id, status, needs_stop=isinstance(output, list))
    of_items = received((), None, *(get(item, "status") for item in items))
    return replace(own, is_whole=own.is_whole and of_items.is_whole)


def _call(item: Any) -> Call:
    is_custom = get(item, "type") == "custom_tool_call"
    name, namespace = get(item, "name"), get(item, "namespace")
    # A top-level function with `defer_loading` is called in a namespace of its own name.
    namespace = None if namespace == name else namespace
    caller = get(item, "caller")
    caller = dict(caller) if get(caller, "type") else None
    arguments = get(item, "arguments")
    return Call(get(item, "call_id"), name, arguments, is_custom, namespace, caller=caller)


class _Joiner(Joiner):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Block] = []
        self._by_address: dict[Any, Block] = {}
        self._done: set[Block] = set()

    def add(self, chunk: Any) -> str | None:
        kind, response = text(get(chunk, "type")), get(chunk, "response")
        if kind == "error":
            self.fail(chunk)
            return ""
        if not kind.startswith("response."):
            return None
        own_id = text(get(response, "id")) or None
        if kind == "response.created" and own_id != self.response_id:
            self.start_again()
            self.response_id, self._items, self._by_address, self._done = None, [], {}, set()
        self.response_id = self.response_id or own_id
        index = index_in(chunk, "output_index")
        item = self._find(index, text(get(chunk, "item_id")))
        if kind == "response.output_item.added":
            self._start(index, self.keep_object(get(chunk, "item")))
        elif kind == "response.output_item.done":
            self._complete(index, self.keep_object(get(chunk, "item")))
        elif kind.startswith("response.function_call_arguments."):
            if not (item and item.call):
                raise ValueError("the stream has arguments for a call that it never started")
            if kind.endswith(".done"):
                self._replace_arguments(item, self.keep_text(get(chunk, "arguments")))
            else:
                item.call.arguments.add(self.keep_arguments(get(chunk, "delta")))
        elif kind == "response.refusal.delta":
            self.refusal.append(self.keep_text(get(chunk, "delta")))
        elif kind == "response.output_text.delta":
            said = self.keep_text(get(chunk, "delta"))
            if item:
                item.extend("content", said)
            return said
        elif kind in _ENDS:
            self._end(kind.removeprefix("response."), response)
        return ""

    def _find(self, index: Any, item_id: str) -> Block | None:
        """Some servers give every item the same index, and some change an item's id."""
        addresses = ((index, item_id), (None, item_id) if item_id else None, (index, ""))
        return next(filter(None, map(self._by_address.get, addresses)), None)

    def _start(self, index: Any, start: Message) -> Block:
        item, earlier = Block(start), self._by_address.get((index, ""))
        if earlier and earlier.start == start and earlier.awaits_arguments:
            return earlier  # the same event, sent twice
        if start.get("type") in _CALLS:
            sent = _call(start)
            item.call = self.new_call(
                sent.id, sent.name, namespace=sent.namespace, is_custom=sent.is_custom
            )
            item.call.caller = sent.caller
            item.call.arguments.add(self.keep_arguments(sent.arguments))
        else:
            self.new_part()
        self._items.append(item)
        item_id = text(start.get("id"))
        self._by_address |= dict.fromkeys(((index, item_id), (None, item_id), (index, "")), item)
        return item

    def _complete(self, index: Any, whole: Message) -> None:
        item = self._find(index, text(whole.get("id")))
        if not item or any(item.start.get(k) != whole.get(k) for k in ("type", "call_id")):
            item = self._start(index, whole)
        item.start = whole
        self._done.add(item)
        if item.call:
            item.call.name = text(whole.get("name")) or item.call.name
            item.call.namespace = _call(whole).namespace or item.call.namespace
            item.call.caller = _call(whole).caller or item.call.caller
            item.call.is_cut = whole.get("status") not in (None, "completed")
            self._replace_arguments(item, self.keep_arguments(whole.get("arguments")))

    def _replace_arguments(self, item: Block, whole: str) -> None:
        """The closing events repeat the whole text, but some servers leave it empty there."""
        if item.call and (item.awaits_arguments or whole.strip() not in ("", "{}")):
            item.call.arguments = Arguments()
            item.call.arguments.add(whole)

    def _end(self, status: str, response: Any) -> None:
        # Some servers report an item only here.
        done = {text(item.start.get(key)) for item in self._done for key in ("id", "call_id")}
        done.discard("")
        for index, whole in enumerate(listed(get(response, "output"))):
            is_known = text(get(whole, "call_id", "id")) in done
            if not is_known and (get(whole, "type") in _CALLS or len(self._done) <= index):
                self._complete(index, self.keep_object(whole))
        if status == "failed":
            self.fail(get(response, "error"))
        self.stop(get(get(response, "incomplete_details"), "reason"))
        self.stop(status)
        self.stop(get(response, "status"))

    def messages(self, ids: Ids) -> list[Message]:
        items = []
        for item in self._items:
            whole = {k: v for k, v in item.start.items() if k != "parsed_arguments"}
            if item.call in ids and item.call:
                arguments = {} if item.call.is_custom else {"arguments": item.call.as_text()}
                items.append({**whole, "call_id": ids[item.call], **arguments})
            elif item in self._done and not item.call:
                items.append(whole)
            elif said := text(item.joined().get("content")):
                items.append({"role": "assistant", "content": said})
        # The API refuses reasoning without the item that it led to.
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        return items


def _answer(call: Call, result: Result) -> Message:
    kind = "custom_tool_call_output" if call.is_custom else "function_call_output"
    caller = {"caller": call.caller} if call.caller else {}
    return {"type": kind, "call_id": call.id, "output": result.to_json(), **caller}


def _history(item: Any) -> Iterator[Entry]:
    kind, role, content = get(item, "type"), get(item, "role"), get(item, "content")
    if isinstance(item, str):
        yield UserText(item)
    elif kind in _CALLS:
        call = _call(item)
        yield ToolCall(call.id, call.full_name, call.arguments or get(item, "input"))
    elif kind in ("function_call_output", "custom_tool_call_output"):
        yield ToolOutput(get(item, "call_id"), None, texts(get(item, "output")))
    elif kind in (None, "message") or get(item, "tool_calls"):
        check_typed_parts(content)
        if role in (None, "tool", "function") or get(item, "parts", "tool_calls"):
            raise ForeignMessage
        yield from map(UserText, texts(content) if role == "user" else ())


RESPONSES = replace(
    OPENAI,
    name="openai-responses",
    definition=_definition,
    read=_read,
    joiner=_Joiner,
    answer=_answer,
    history=_history,
)
