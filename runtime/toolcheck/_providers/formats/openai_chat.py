"""OpenAI's Chat Completions, which DeepSeek, Qwen, vLLM, Ollama and many others also speak."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._base.values.results import Result
from ..dialect import (
    ADDRESS_FORMATS,
    LOOSE,
    STRUCTURE,
    TIME_FORMATS,
    Dialect,
    NameRule,
    SchemaLimits,
)
from ..entries import Entry, ToolCall, ToolOutput, UserText
from ..joining import Block, Ids, Joiner, StreamedCall, index_in
from ..target import Exported, Target
from ..wire import (
    Call,
    ForeignMessage,
    Message,
    Received,
    check_typed_parts,
    get,
    is_early_stop,
    listed,
    received,
    text,
    texts,
)

_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
_LOOSE = replace(LOOSE, pattern_extras=LOOSE.pattern_extras - {"look-ahead"})
_STRICT = Dialect(
    STRUCTURE | _BOUNDS | {"pattern", "format", "minItems", "maxItems"},
    strict=True,
    formats=ADDRESS_FORMATS | TIME_FORMATS,
    all_required=True,
    pattern_extras=_LOOSE.pattern_extras,
)
_DEEPSEEK_STRICT = replace(
    _STRICT,
    keywords=STRUCTURE | _BOUNDS | {"pattern", "format"},
    formats=ADDRESS_FORMATS,
    empty_objects=False,
    # Its documents spell the container `$def`, so no reference is sent at all.
    recursion="refuse",
    inline_up_to=200_000,
)
# Thinking models refuse a history in which these were dropped.
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


def _definition(tool: Exported) -> Message:
    function = {**tool.head, "parameters": tool.parameters, **tool.strict_flag}
    return {"type": "function", "function": function}


def _deepseek_definition(tool: Exported) -> Message:
    if tool.strict and tool.declares_nothing:
        return {"type": "function", "function": {**tool.head, **tool.strict_flag}}
    return _definition(tool)


def first_choice(response: Any) -> tuple[Any, Any]:
    """The first choice and its message, given the response or either of those."""
    choice = next(iter(listed(get(response, "choices"))), response)
    return choice, get(choice, "message") or choice


def _read(response: Any) -> Received | None:
    choices = get(response, "choices")
    choice, message = first_choice(response)
    if choices != [] and get(message, "role", "tool_calls") is None:
        return None
    if any(get(block, "type") == "tool_use" for block in listed(get(message, "content"))):
        return None
    if any(map(_is_flat, listed(get(message, "tool_calls")))):
        return None  # a framework has parsed these, and may have completed them
    # Ollama's own API, which has `done`, sends a call only once it has all of it.
    needs_stop = choice is not message and get(response, "done") is None
    response_id = _response_id(response) if choices else None
    stop_reason = get(choice, "finish_reason", "done_reason")
    return received(_calls(message), response_id, stop_reason, needs_stop=needs_stop)


def _is_flat(entry: Any) -> bool:
    """As in LangChain's messages and many traces, with `name` and `args` at the top."""
    return get(entry, "function", "custom") is None and get(entry, "name") is not None


def _calls(message: Any) -> Iterator[Call]:
    for entry in listed(get(message, "tool_calls")):
        function = entry if _is_flat(entry) else get(entry, "function")
        name = get(function or get(entry, "custom"), "name")
        namespace = get(entry, "namespace") or get(function, "namespace")
        arguments = get(function, "arguments", "args")
        yield Call(get(entry, "id"), name, arguments, not function, namespace)


def _response_id(response: Any) -> str | None:
    # Some servers draw their ids from a small range, so the time of creation is part of ours.
    own = text(get(response, "id"))
    return f"{own}@{index_in(response, 'created')}" if own else None


class _Joiner(Joiner):
    """It also takes a whole completion as one chunk, since some servers ignore `stream`."""

    def __init__(self) -> None:
        super().__init__()
        self._said = Block({"role": "assistant", "content": ""})
        self._details: list[Block] = []
        self._extras: dict[StreamedCall, Message] = {}
        self._custom: defaultdict[StreamedCall, Block] = defaultdict(lambda: Block({"input": ""}))
        self._by_address: dict[tuple[Any, Any], StreamedCall] = {}
        self._named_again: set[StreamedCall] = set()
        self._displaced: dict[StreamedCall, StreamedCall] = {}  # by a later call of the same tool
        self._has_deltas = self._has_stopped_falsely = self._stopped_apart = False
        self._last_words: Any = None
        self._spoke_after_a_stop = False

    def add(self, chunk: Any) -> str | None:
        chunk = get(chunk, "chunk") or chunk  # an event of the SDK's stream helper
        choices, is_ollama = get(chunk, "choices"), get(chunk, "done") is not None
        choice = next((c for c in listed(choices) if not get(c, "index")), None)
        if error := get(chunk, "error") or get(choice, "error"):
            self.fail(error)
            return ""
        if choices is None and not is_ollama:
            return None
        if is_ollama:
            choice, self.needs_ids = chunk, False
        self.response_id = self.response_id or _response_id(chunk)
        delta = get(choice, "delta")
        self._has_deltas |= bool(get(delta, "content") or get(delta, "tool_calls"))
        # After deltas, a message is only a summary of them.
        whole = None if self._has_deltas else get(choice, "message")
        stop_reason = get(choice, "finish_reason", "done_reason")
        stop_reason = stop_reason or ("stop" if get(chunk, "done") else None)
        if stop_reason and self._is_the_last_chunk_again(whole or delta):
            self.stop(stop_reason)
            return ""
        self._last_words = whole or delta
        said = self._add_words(whole or delta)
        self._spoke_after_a_stop |= bool(said and self.stop_reason)
        entries = listed(get(whole or delta, "tool_calls"))
        for entry in entries:
            self._add_entry(entry, is_whole=bool(whole))
        if entries or stop_reason:
            self._stopped_apart = not entries
        self.stop(stop_reason)
        return said

    def _is_the_last_chunk_again(self, words: Any) -> bool:
        """Some servers put a stop reason in every chunk, and a model may well repeat a token."""
        if not self.stop_reason or words != self._last_words:
            return False
        if get(words, "tool_calls"):
            latest = self._by_address.get((None, None))
            return not (latest and latest.arguments.is_open)
        return not self._spoke_after_a_stop

    def _add_words(self, delta: Any) -> str:
        self.refusal += filter(None, [self.keep_text(get(delta, "refusal"))])
        content = get(delta, "content")
        self.refusal += filter(None, (self.keep_text(get(p, "refusal")) for p in listed(content)))
        for name in _REASONING_FIELDS:
            value = self.keep(found) if (found := get(delta, name)) is not None else None
            if isinstance(value, str):
                self._said.extend(name, value)
            elif name == "reasoning_details" and isinstance(value, list):
                self._add_details(value)
            elif value is not None:
                self._said.start[name] = value
        if audio := self.keep_text(get(get(delta, "audio"), "id")):
            self._said.start["audio"] = {"id": audio}  # the server keeps the sound under this id
        if said := self.keep_text("".join(texts(content))):
            self._said.extend("content", said)
        return said

    def _add_details(self, details: list[Any]) -> None:
        """A router's reasoning comes in pieces, and its signature holds only for the whole."""
        for detail in (detail for detail in details if isinstance(detail, dict)):
            key = next((key for key in ("text", "summary") if key in detail), None)
            last = self._details[-1] if self._details else Block({})
            is_same = all(last.start.get(k) == detail.get(k) for k in ("type", "index"))
            if not (self._details and is_same and (key or "signature" in detail)):
                self.new_part()
                self._details.append(Block(detail))
                continue
            last.start |= {k: v for k, v in detail.items() if k != key and v}
            if key:
                last.extend(key, text(detail[key]))

    def _add_entry(self, entry: Any, is_whole: bool) -> None:
        function, custom = get(entry, "function"), get(entry, "custom")
        index, call_id = index_in(entry, "index"), text(get(entry, "id")) or None
        name = text(get(function or custom, "name"))
        piece = self.keep_arguments(get(function, "arguments"))
        call = None if is_whole else self._continued(index, call_id, name, piece)
        if call is None:
            earlier = self._by_address.get((index, None))
            if not is_whole and earlier and not name and call_id in (None, earlier.id):
                call_id, name = earlier.id, earlier.name
            call = self.new_call(call_id, name, place=None if is_whole else ("index", index))
            call.is_custom, call.came_whole = custom is not None, is_whole
            self._doubt_the_stop()
            earlier = earlier or self._by_address.get((None, call_id) if call_id else (index, None))
            if earlier and earlier.name == call.name and not is_whole:
                self._displaced[earlier] = call
        elif name != call.name:
            call.name += self.keep_text(name)
        elif name and call.arguments.is_closed:
            self._named_again.add(call)
        call.namespace = call.namespace or get(entry, "namespace") or get(function, "namespace")
        if piece and not call.arguments.is_closed:
            self._doubt_the_stop()
        call.arguments.add(piece)
        if call.is_custom:
            self._custom[call].extend("input", self.keep_text(get(custom, "input")))
        for address in ((index, call.id), (index, None), (None, call.id), (None, None)):
            self._by_address[address] = call
        if (extra := get(entry, "extra_content")) is not None:
            self._extras[call] = {"extra_content": self.keep(extra)}

    def _continued(self, index: Any, call_id: Any, name: str, piece: str) -> StreamedCall | None:
        """The call that an entry goes on with. Neither an index nor an id can be relied on: some
        servers use one for all their calls, and some a new one for each chunk."""
        at_index = self._by_address.get((index, call_id)) or self._by_address.get((index, None))
        call = at_index or (self._by_address.get((None, call_id)) if call_id else None)
        if call is None or not (at_index or name):
            return call
        so_far, opens = call.arguments, piece.lstrip().startswith("{")
        goes_on = bool(piece) and (so_far.is_blank or (so_far.is_open and not opens))
        if not at_index:
            return call if goes_on and name == call.name else None
        if name and call.name and name != call.name:
            return call if so_far.is_blank and not call_id else None  # the name comes in pieces
        if name and call_id and call.id and call_id != call.id:
            return call if goes_on else None
        is_named = bool(name) or call in self._named_again
        starts_again = so_far.is_closed and opens and is_named and not so_far.is_empty_object
        return None if starts_again else call

    def _doubt_the_stop(self) -> None:
        """More has come, so a stop reason before it did not mark the end."""
        if self.stop_reason and not is_early_stop(self.stop_reason):
            self.stop_reason, self._has_stopped_falsely = "", True

    def finish(self) -> None:
        # Arguments that came under no name may be those of a call that seems to have none.
        has_strays = any(not call.name and not call.arguments.is_blank for call in self.calls)
        # If every chunk has a stop reason, the one beside a call's name says nothing.
        may_go_on = self._has_stopped_falsely and not self._stopped_apart
        for call in self.calls:
            is_last = call is self.calls[-1] and not call.came_whole
            has_none = call.arguments.is_blank or call.arguments.is_empty_object
            call.is_cut = has_none and (has_strays or (may_go_on and is_last))
        # What seems a second call of one tool may be the first one's arguments, or a part of them.
        for first, second in self._displaced.items():
            first.is_cut |= first.arguments.is_blank and not second.arguments.is_blank
            second.is_cut |= first.arguments.is_open or (first.is_cut and first.arguments.is_closed)

    def messages(self, ids: Ids) -> list[Message]:
        message = self._said.joined()
        message["content"] = message["content"] or "".join(self.refusal)
        if self._details:
            message["reasoning_details"] = [detail.joined() for detail in self._details]
        if ids:
            message["tool_calls"] = [self._entry(call, own) for call, own in ids.items()]
        return [message] if ids or message["content"] or "audio" in message else []

    def _entry(self, call: StreamedCall, own_id: str | None) -> Message:
        arguments = call.as_text() if self.needs_ids else call.as_object()
        function = {"name": call.name, "arguments": arguments}
        address = {"id": own_id} if own_id else {}
        if call.is_custom:
            custom = {"name": call.name, **self._custom[call].joined()}
            return {**address, "type": "custom", "custom": custom}
        return {**address, "type": "function", "function": function, **self._extras.get(call, {})}


def _answer(call: Call, result: Result) -> Message:
    # Ollama's own API gives no ids, and matches by name.
    address = {"tool_name": call.name} if call.id is None else {"tool_call_id": call.id}
    return {"role": "tool", **address, "content": result.to_json()}


def _history(message: Any) -> Iterator[Entry]:
    role, content = get(message, "role"), get(message, "content")
    check_typed_parts(content)
    if role is None or get(message, "parts") is not None:
        raise ForeignMessage
    if role == "user":
        yield from map(UserText, texts(content))
    elif role in ("tool", "function"):
        name = get(message, "tool_name", "name")
        blocks = [content] if isinstance(content, dict) else texts(content)
        yield ToolOutput(get(message, "tool_call_id"), name, blocks)
    elif role == "assistant":
        yield from (ToolCall(c.id, c.full_name, c.arguments) for c in _calls(message))
        if older := get(message, "function_call"):
            yield ToolCall(None, get(older, "name"), get(older, "arguments"))


OPENAI = Target(
    name="openai",
    tool_names=NameRule("A-Za-z0-9_-", 64),
    loose=_LOOSE,
    strict=_STRICT,
    schema_limits=SchemaLimits(),
    max_tools=128,
    definition=_definition,
    read=_read,
    joiner=_Joiner,
    answer=_answer,
    history=_history,
)
DEEPSEEK = replace(
    OPENAI,
    name="deepseek",
    langchain_models=("ChatDeepSeek",),
    strict=_DEEPSEEK_STRICT,
    schema_limits=None,
    max_tools=None,
    all_or_none_strict=True,
    definition=_deepseek_definition,
)
