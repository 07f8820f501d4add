"""What the providers' stream joiners share: the calls as they arrive, and the limits."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .._base.text.jsontext import parse_json
from .wire import Message, get, is_early_stop, stop_name, text

MAX_CHARACTERS = 16 << 20
MAX_PARTS = 10_000
MAX_DEPTH = 150

# Every value costs memory, however short it is.
_COST_OF_A_VALUE = 8
_WRAPPED = "INVALID_JSON"
_MARKS = re.compile(r'\\.?|["{}\[\]]', re.DOTALL)


class Arguments:
    """A call's argument text as it arrives, and whether its outermost brackets have closed."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._depth, self._in_string, self._backslash = 0, False, ""
        self._visible = 0  # how many characters are not white space
        self.is_blank, self.is_closed, self.is_empty_object = True, False, False

    @property
    def text(self) -> str:
        return joined_text(self._pieces)

    @property
    def is_open(self) -> bool:
        return not (self.is_blank or self.is_closed)

    def add(self, piece: str) -> None:
        if not piece or (self.is_closed and self._adds_nothing(piece)):
            return
        if self.is_empty_object:
            # Some servers send `{}` first, and then the real arguments.
            self._pieces, self._visible = [], 0
        self.is_empty_object = self.is_blank and piece.strip() == "{}"
        self.is_blank = self.is_blank and piece.isspace()
        self._pieces.append(piece)
        self._visible += _visible_in(piece)
        marks = _MARKS.findall(self._backslash + piece)
        self._backslash = "\\" if marks[-1:] == ["\\"] else ""
        for mark in marks:
            if mark == '"':
                self._in_string = not self._in_string
            elif not self._in_string:
                self._depth += (mark in "{[") - (mark in "}]")
        self.is_closed = self._depth == 0 and piece.rstrip().endswith("}") and not self._in_string

    def _adds_nothing(self, piece: str) -> bool:
        """After the end, servers repeat the last piece or the whole text, or send `{}`."""
        if piece.strip() in ("", "{}") or piece == self._pieces[-1]:
            return True
        # The count comes first, since joining the text for every piece would take quadratic time.
        return _visible_in(piece) == self._visible and piece.strip() == self.text.strip()


def _visible_in(piece: str) -> int:
    return sum(map(len, piece.split()))


@dataclass(eq=False)
class StreamedCall:
    id: str | None
    name: str
    #: Calls that share this, their name and their arguments are one call, sent twice.
    place: Hashable = None
    namespace: Any = None
    is_custom: bool = False
    is_cut: bool = False
    came_whole: bool = False  # in one piece, and not as deltas
    caller: Any = None
    arguments: Arguments = field(default_factory=Arguments)

    def as_object(self) -> dict[str, Any]:
        """The arguments for the history, where providers refuse anything but a JSON object."""
        try:
            value = parse_json(self.arguments.text.encode())
            json.dumps(value, allow_nan=False)  # 1e999 is read as infinity
        except ValueError:
            value = None
        if type(value) is dict:
            return value
        # Repair can unwrap these. If the call runs, `x-from` must know what it was sent.
        is_wrapped = self.arguments.text.lstrip("\ufeff").lstrip().startswith(("`", '"'))
        return {_WRAPPED: self.arguments.text} if is_wrapped else {}

    def as_text(self) -> str:
        value = self.as_object()
        is_own = value and value.keys() != {_WRAPPED}
        return self.arguments.text if is_own else json.dumps(value, ensure_ascii=False)


Ids: TypeAlias = Mapping[StreamedCall, str | None]


class Joiner(ABC):
    """Joins one provider's chunks. Whatever it keeps of a chunk goes through `keep`."""

    needs_ids = True

    def __init__(self) -> None:
        self.calls: list[StreamedCall] = []
        self.response_id: str | None = None
        self.stop_reason = ""
        self.error: str | None = None
        self.refusal: list[str] = []
        self._characters = self._parts = 0

    @abstractmethod
    def add(self, chunk: Any) -> str | None:
        """Take a chunk, and give the text that it adds for the user. None: it is not known."""

    @abstractmethod
    def messages(self, ids: Ids) -> list[Message]:
        """The model's turn for the history, with only the calls in `ids`."""

    def finish(self) -> None:  # noqa: B027
        """Bring `calls` up to date, in a format that cannot do so with each chunk."""

    def stop(self, reason: Any) -> None:
        """A normal stop reason does not undo an earlier `length`."""
        if stop_name(reason) and not is_early_stop(self.stop_reason):
            self.stop_reason = stop_name(reason)

    def start_again(self) -> None:
        """A proxy that retries sends a new response down the same stream. Its stop reason says
        nothing of the calls before it, and the model makes them again, so they are dropped."""
        self.calls.clear()
        self.stop_reason = self.stop_reason if is_early_stop(self.stop_reason) else ""

    def fail(self, error: Any) -> None:
        self.stop_reason = "error"
        self.error = self.error or cause_in(self.keep(error)) or "the server gave no cause"

    def new_part(self) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise ValueError(f"a stream may hold at most {MAX_PARTS:,} calls and content blocks")

    def new_call(self, call_id: Any, name: Any, **more: Any) -> StreamedCall:
        self.new_part()
        own_id = encodable(self.keep_text(call_id)) or None
        more["place"] = own_id or more.get("place") or object()
        self.calls.append(StreamedCall(own_id, self.keep_text(name), **more))
        return self.calls[-1]

    def keep_text(self, value: Any) -> str:
        self._count(text(value))
        return text(value)

    def keep_arguments(self, value: Any) -> str:
        """A piece of argument text. Some servers send the arguments as an object instead."""
        if value is None or isinstance(value, str):
            return self.keep_text(value)
        try:
            return json.dumps(self.keep(value), ensure_ascii=False)
        except TypeError:
            raise ValueError("a stream's arguments must be JSON") from None

    def keep(self, value: Any, depth: int = 0) -> Any:
        """A copy as plain data, counted against the limits."""
        if depth > MAX_DEPTH:
            raise ValueError(f"a chunk may be nested at most {MAX_DEPTH} deep")
        self._count(value)
        if hasattr(value, "model_dump"):
            # As the SDKs send an object back: all that the server sent, and nothing more.
            added = getattr(value, "__api_exclude__", None)
            value = value.model_dump(
                by_alias=True, exclude_unset=True, exclude=added, warnings=False
            )
        if isinstance(value, Mapping):
            return {self.keep(key): self.keep(member, depth + 1) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return [self.keep(member, depth + 1) for member in value]
        return value

    def keep_object(self, value: Any) -> Message:
        kept = self.keep(value)
        return kept if isinstance(kept, dict) else {}

    def _count(self, value: Any) -> None:
        self._characters += (
            (len(value) or 1) if isinstance(value, str | bytes) else _COST_OF_A_VALUE
        )
        if self._characters > MAX_CHARACTERS:
            raise ValueError(f"a stream may hold at most {MAX_CHARACTERS:,} characters")

    def distinct_ids(self, taken: Collection[str] = ()) -> Ids:
        """An id of its own for each call, leaving out a call that was only sent twice."""
        self.finish()
        ids, used, seen = dict[StreamedCall, str | None](), set(taken), set[Hashable]()
        for call in self.calls:
            arguments = json.dumps(call.as_object(), sort_keys=True)
            said = call.arguments.text.strip() or "{}" if arguments == "{}" else arguments
            if (content := (call.place, call.name, said)) in seen:
                continue
            seen.add(content)
            own = call.id
            while own in used or (own is None and self.needs_ids):
                # Joining the stream again must give the same id. Mistral takes nine characters.
                seed = ascii((self.response_id, own, len(used)))
                own = hashlib.sha256(seed.encode()).hexdigest()[:9]
            ids[call] = own
            used.update([own] if own else [])
        return ids


class Block:
    """A content block whose text fields arrive in pieces."""

    def __init__(self, start: Message, call: StreamedCall | None = None) -> None:
        self.start, self.call = start, call
        self._pieces: dict[str, list[str]] = {}

    @property
    def awaits_arguments(self) -> bool:
        return self.call is not None and self.call.arguments.is_blank

    def extend(self, key: str, piece: str) -> None:
        self._pieces.setdefault(key, [text(self.start.get(key))]).append(piece)

    def collect(self, key: str, items: list[Any]) -> None:
        if not isinstance(self.start.get(key), list):
            self.start[key] = []
        self.start[key] += items

    def joined(self) -> Message:
        return self.start | {key: joined_text(pieces) for key, pieces in self._pieces.items()}


def joined_text(pieces: list[str]) -> str:
    """A server written in JavaScript or Java may split a character between two chunks."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def encodable(value: Any) -> Any:
    """Half a character in the history would fail every later request."""
    if isinstance(value, dict):
        return {encodable(key): encodable(member) for key, member in value.items()}
    if isinstance(value, list):
        return [encodable(member) for member in value]
    return value.encode(errors="replace").decode() if type(value) is str else value


def index_in(chunk: Any, name: str) -> int | str | None:
    index = get(chunk, name)
    return index[:100] if isinstance(index, str) else index if isinstance(index, int) else None


def cause_in(error: Any) -> str:
    """The words of a server's error, in whichever of the usual shapes it comes."""
    if isinstance(error, list):
        return "; ".join(filter(None, map(cause_in, error)))
    if not isinstance(error, dict):
        return "" if error is None else str(error)
    own = cause_in(get(error, "error"))
    said = cause_in(get(error, "message", "detail", "msg"))
    # A router's message is general, and it keeps that of the provider behind it here.
    behind = cause_in(get(get(error, "metadata"), "raw"))
    words = ": ".join(dict.fromkeys(filter(None, (own, said, behind))))
    return words or (json.dumps(error, ensure_ascii=False, default=repr) if error else "")
