"""Google's `generateContent`, on the Gemini Developer API and on Vertex."""

import re
from collections.abc import Iterator
from typing import Any

from ..._base.values.results import Result
from ..dialect import STRUCTURE, Dialect, NameRule
from ..entries import Entry, ToolCall, ToolOutput, UserText
from ..joining import MAX_DEPTH, Arguments, Block, Ids, Joiner, StreamedCall
from ..target import Exported, Target
from ..wire import Call, ForeignMessage, Message, Received, get, has, listed, received, text

_DIALECT = Dialect(
    STRUCTURE | {"format", "minimum", "maximum", "minItems", "maxItems"},
    recursion="cut",
    enum_kinds=frozenset({"string"}),
    empty_enum_values=False,
    type_lists=False,
)
_MARKS = ("candidates", "prompt_feedback", "usage_metadata")
_STEP = re.compile(r"""\.([^.\[]+)|\[(\d{1,9})\]|\['([^'\\]*)'\]|\["([^"\\]*)"\]""")


def _definition(tool: Exported) -> Message:
    is_map = tool.parameters.get("additionalProperties", False) is not False
    if tool.declares_nothing and not is_map:
        return tool.head
    return {**tool.head, "parametersJsonSchema": tool.parameters}


def _read(response: Any) -> Received | None:
    candidate = next(iter(listed(get(response, "candidates"))), response)
    content = get(candidate, "content") or candidate
    parts = response if isinstance(response, list) else get(content, "parts")
    if parts is None and (
        get(response, *_MARKS, "finish_reason", "role") is None
        or get(response, "content", "tool_calls")
    ):
        return None
    found = [call for part in listed(parts) if (call := get(part, "function_call")) is not None]
    calls = [Call(get(c, "id"), get(c, "name"), get(c, "args")) for c in found]
    # A call needs no stop reason here: it arrives in one piece, unless it says that it does not.
    unfinished = ["unfinished" for call in found if get(call, "will_continue", "partial_args")]
    stop_reason = get(candidate, "finish_reason")
    return received(calls, get(response, "response_id"), stop_reason, *unfinished)


class _PartialArguments:
    """Arguments that Vertex sends value by value, each under its JSON path."""

    def __init__(self, call: StreamedCall, start: Message) -> None:
        self.call, self._values = call, start
        self._strings: dict[tuple[str | int, ...], list[str]] = {}  # those that will continue

    def add(self, piece: Any) -> None:
        path = _steps(text(get(piece, "json_path")))
        value = get(piece, "string_value", "number_value", "bool_value")
        if isinstance(value, str) or path in self._strings:
            self._strings.setdefault(path, []).append(text(value))
            value = "" if get(piece, "will_continue") else "".join(self._strings.pop(path))
        elif value is None and not (has(piece, "nullValue") or has(piece, "null_value")):
            raise ValueError("a piece of a call's arguments has no value")
        holder: Any = self._values
        for step, following in zip(path, (*path[1:], None), strict=True):
            fresh = value if following is None else [] if type(following) is int else {}
            if type(holder) is list and type(step) is int and step <= len(holder):
                holder += [fresh] if step == len(holder) else []
            elif type(holder) is dict and type(step) is str:
                holder.setdefault(step, fresh)
            else:
                raise ValueError("a piece of a call's arguments does not fit the earlier ones")
            if following is None:
                holder[step] = value
            holder = holder[step]

    def close(self, joiner: Joiner) -> None:
        self.call.is_cut, self.call.arguments = bool(self._strings), Arguments()
        self.call.arguments.add(joiner.keep_arguments(self._values))


def _steps(json_path: str) -> tuple[str | int, ...]:
    found = list(_STEP.finditer(json_path))
    if not 0 < len(found) <= MAX_DEPTH or "$" + "".join(m[0] for m in found) != json_path:
        raise ValueError("a piece of a call's arguments has a path that cannot be read")
    return tuple(int(m[2]) if m[2] else m[1] or m[3] or m[4] or "" for m in found)


class _Joiner(Joiner):
    needs_ids = False

    def __init__(self) -> None:
        super().__init__()
        self._parts_kept: list[Block] = []
        self._open: _PartialArguments | None = None
        self._call_part = Block({})
        self._last: Any = None

    def add(self, chunk: Any) -> str | None:
        if error := get(chunk, "error"):
            self.fail(error)
            return ""
        if get(chunk, *_MARKS) is None:
            return None
        self.response_id = self.response_id or text(get(chunk, "response_id")) or None
        self.stop(get(get(chunk, "prompt_feedback"), "block_reason"))
        candidate = next((c for c in listed(get(chunk, "candidates")) if not get(c, "index")), None)
        parts = [self.keep_object(p) for p in listed(get(get(candidate, "content"), "parts"))]
        # Some servers put a stop reason in every chunk, and a value may well repeat a piece.
        is_repeat = bool(self.stop_reason) and parts == self._last and self._open is None
        self._last = parts or self._last
        self.stop(get(candidate, "finish_reason"))
        return "" if is_repeat else "".join(map(self._add_part, parts))

    def _add_part(self, part: Message) -> str:
        if (sent := get(part, "function_call")) is not None:
            self._add_call(part, sent)
            return ""
        said, last = text(part.get("text")), self._parts_kept[-1:]
        # A signature must go back on the part that it came with, so such parts are not merged.
        is_plain = "text" in part and part.keys() <= {"text", "thought"}
        if is_plain and last and {**last[0].start, "text": said} == part:
            last[0].extend("text", said)
        elif said or not is_plain:
            self.new_part()
            self._parts_kept.append(Block(part))
        return "" if part.get("thought") else said

    def _add_call(self, part: Message, sent: Any) -> None:
        rest = {k: v for k, v in part.items() if k not in ("functionCall", "function_call")}
        name, arguments = get(sent, "name"), get(sent, "args")
        if name:
            call = self.new_call(get(sent, "id"), name, is_cut=True, came_whole=True)
            self._call_part = Block({}, call)
            self._parts_kept.append(self._call_part)
            self._open = _PartialArguments(call, self.keep_object(arguments))
            if arguments is not None and not isinstance(arguments, dict):
                raise ValueError("the arguments of a call must be an object")
        elif self._open is None:
            if sent:
                raise ValueError("the stream has arguments for a call that it never started")
            return
        self._call_part.start |= rest  # its signature may come with any piece
        pieces = listed(get(sent, "partial_args"))
        for piece in pieces:
            self._open.add(piece)
        if not get(sent, "will_continue") and not (pieces and get(pieces[-1], "will_continue")):
            self._open.close(self)
            self._open = None

    def messages(self, ids: Ids) -> list[Message]:
        parts = []
        for block in self._parts_kept:
            if block.call is None:
                parts.append(block.joined())
            elif block.call in ids:
                address = {"id": ids[block.call]} if ids[block.call] else {}
                call = {**address, "name": block.call.name, "args": block.call.as_object()}
                parts.append({"functionCall": call, **block.start})
        return [{"role": "model", "parts": parts}] if parts else []


def _answer(call: Call, result: Result) -> Message:
    as_text = result.to_json()
    # Gemini takes a `$ref` key anywhere in a response for a reference to a part.
    body = as_text if '"$ref":' in as_text else result.to_dict()
    address = {} if call.id is None else {"id": call.id}
    response = {"output" if result.success else "error": body}
    return {"functionResponse": {**address, "name": call.name, "response": response}}


def _history(message: Any) -> Iterator[Entry]:
    """The SDK also takes a bare string or part as the user's turn."""
    role, parts = get(message, "role"), get(message, "parts")
    is_foreign = get(message, "content", "type", "tool_calls", "jsonrpc", "method") is not None
    if is_foreign or role not in (None, "user", "model", "function", "tool"):
        raise ForeignMessage
    for part in [message] if parts is None else listed(parts):
        if (call := get(part, "function_call")) is not None:
            yield ToolCall(get(call, "id"), get(call, "name"), get(call, "args") or {})
        elif (answer := get(part, "function_response")) is not None:
            body = get(answer, "response")
            keys = list(body) if isinstance(body, dict) else []
            output = body[keys[0]] if keys in (["output"], ["error"], ["result"]) else body
            failed = get(body, "error") is not None
            yield ToolOutput(get(answer, "id"), get(answer, "name"), [output], failed)
        elif role in (None, "user") and (said := text(part) or text(get(part, "text"))):
            yield UserText(said)


GEMINI = Target(
    name="gemini",
    langchain_models=("ChatGoogleGenerativeAI", "ChatVertexAI"),
    tool_names=NameRule("A-Za-z0-9_-", 64, first="A-Za-z_"),
    loose=_DIALECT,
    property_names=NameRule("A-Za-z0-9_", 64, first="A-Za-z_"),
    max_tools=512,
    definition=_definition,
    tool_list=lambda definitions: [{"functionDeclarations": definitions}],
    read=_read,
    joiner=_Joiner,
    answer=_answer,
    answer_messages=lambda parts: [{"role": "user", "parts": parts}],
    user_message=lambda words: {"role": "user", "parts": [{"text": words}]},
    history=_history,
)
