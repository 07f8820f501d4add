"""Reading calls from files: bare arguments, calls, lists, JSON Lines and providers' replies."""

import codecs
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple

from .._base.text.decimals import parse_keeping_digits
from .._base.text.jsontext import JsonError, parse_json
from .._contracts.contract import Contract
from .._contracts.schema.places import Place
from .._contracts.schema.schema import Schema
from .._providers.replies import Received, recognise
from .terminal import CannotRun

MAX_DOCUMENT_BYTES = 64 << 20

_CALL_KEYS = frozenset({"name", "arguments", "id", "type", "call_id", "idempotency_key"})


class FoundCall(NamedTuple):
    place: str
    tool: Any  # None if the text is unreadable, and nothing else names the tool
    arguments: Any
    guessed: bool = False
    key: str | None = None


class FoundReply(NamedTuple):
    place: str
    target: str
    received: Received


class CallReader:
    def __init__(self, contracts: Mapping[str, Contract], tool: str | None) -> None:
        self._contracts, self._tool = contracts, tool
        self._keys: dict[str, tuple[set[str], set[str]]] = {}

    def read(self, name: str, file: IO[bytes]) -> Iterator[FoundCall | FoundReply]:
        """JSON Lines are read one at a time, so their number does not matter."""
        lines = enumerate(_lines(name, file), 1)
        head: list[tuple[int, bytes]] = []
        filled: list[bytes] = []
        for number, line in lines:
            head.append((number, line))
            filled += [line] if line.strip() else []
            if len(filled) == 2:
                break
        rest = itertools.chain(head, lines)
        if name.lower().endswith((".jsonl", ".ndjson")) or self._are_lines(filled):
            for number, line in rest:
                if line.strip():
                    yield from self._document(f"{name}:{number}", line)
        else:
            yield from self._document(name, _joined(name, (line for _, line in rest)))

    def _are_lines(self, first_two: list[bytes]) -> bool:
        if len(first_two) < 2:
            return False
        first, second = map(_parsed, first_two)
        # The first line may be the broken one, but then it does not open a list.
        opens_object = first_two[0].startswith(b"{") and first_two[1].startswith(b"{")
        return isinstance(first, dict | list) or (opens_object and self._is_call(second))

    def _document(self, place: str, text: bytes) -> Iterator[FoundCall | FoundReply]:
        try:
            document = parse_keeping_digits(text) if text.strip() else {}
        except JsonError as error:
            if error.cause == "encoding":
                raise CannotRun(f"{place}: {error}") from None
            only = next(iter(self._contracts)) if len(self._contracts) == 1 else None
            yield FoundCall(place, self._tool or only, text)
            return
        if not isinstance(document, list):
            yield self._entry(place, document, text)
        elif reply := recognise(document):
            yield FoundReply(place, *reply)
        elif self._tool and not (document and all(isinstance(d, dict) for d in document)):
            yield FoundCall(place, self._tool, text)
        else:
            for index, entry in enumerate(document):
                yield self._entry(f"{place}[{index}]", entry, entry)

    def _entry(self, place: str, document: Any, sent: Any) -> FoundCall | FoundReply:
        if not isinstance(document, dict):
            return FoundCall(place, self._tool or self._guess(place, set()), sent, not self._tool)
        if self._tool in self._contracts and document.keys() <= self._declared(str(self._tool))[0]:
            return FoundCall(place, self._tool, sent)
        call = (
            document["function"]
            if document.get("type") == "function" and "function" in document
            else document
        )
        if self._is_call(call):
            key = document.get("idempotency_key")
            return FoundCall(place, call["name"], call.get("arguments"), key=key)
        if reply := recognise(document):
            return FoundReply(place, *reply)
        return FoundCall(
            place, self._tool or self._guess(place, set(document)), sent, not self._tool
        )

    def _is_call(self, document: Any) -> bool:
        if not (isinstance(document, dict) and isinstance(document.get("name"), str)):
            return False
        names_a_tool = document["name"] in self._contracts
        if "arguments" in document:
            return names_a_tool or document.keys() <= _CALL_KEYS
        takes_a_name = any("name" in self._declared(tool)[0] for tool in self._contracts)
        return names_a_tool and len(document) == 1 and not takes_a_name

    def _declared(self, tool: str) -> tuple[set[str], set[str]]:
        """The keys that a tool knows, and those that it needs."""
        if tool not in self._keys:
            schema = Schema(self._contracts[tool].model_parameters)
            needed = {k for part in schema.conjuncts(schema.root) for k in part.get("required", ())}
            self._keys[tool] = set(Place.root(schema, wide=True).declared), needed
        return self._keys[tool]

    def _guess(self, place: str, keys: set[str]) -> str:
        """The one contract that knows most of the keys; on a tie, the one that lacks none."""
        scores = {}
        for tool in self._contracts:
            known, needed = self._declared(tool)
            if keys & known or not (keys or needed) or len(self._contracts) == 1:
                scores[tool] = len(keys & known), needed <= keys
        best = [tool for tool, score in scores.items() if score == max(scores.values())]
        if len(best) == 1:
            return best[0]
        listed = best or list(self._contracts)
        names = ", ".join(listed[:30]) + (", ..." if len(listed) > 30 else "")
        cause = "fit several tools" if best else "fit no tool"
        raise CannotRun(f"{place}: these arguments {cause}; name one with --tool: {names}")


def _lines(name: str, file: IO[bytes]) -> Iterator[bytes]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_DOCUMENT_BYTES + 1), b"")):
        if len(line) > MAX_DOCUMENT_BYTES:
            raise _too_large(name)
        yield line if number else line.removeprefix(codecs.BOM_UTF8)


def _joined(name: str, lines: Iterable[bytes]) -> bytes:
    whole = bytearray()
    for line in lines:
        whole += line
        if len(whole) > MAX_DOCUMENT_BYTES:
            raise _too_large(name)
    return bytes(whole)


def _too_large(name: str) -> CannotRun:
    limit = MAX_DOCUMENT_BYTES >> 20
    return CannotRun(f"{name}: one JSON document may have at most {limit} MiB; use JSON Lines")


def _parsed(line: bytes) -> Any:
    try:
        return parse_json(line)
    except JsonError:
        return None
