"""What a conversation has established: the user's words, and the data of tools' results."""

import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .results import Sent, documents, is_envelope, scalars, values_at
from .wording import Wording

#: The names under which a tool may appear in messages, given the names of all tools.
Spellings: TypeAlias = Callable[[str, Collection[str]], Collection[str]]


class _Indexing:
    """A lock with which a conversation can still be copied. It is held to index what is new."""

    def __init__(self) -> None:
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[type["_Indexing"], tuple[()]]:
        return _Indexing, ()


class _Result(NamedTuple):
    tool: str
    sent: Sent
    text: str


@dataclass(slots=True)
class _Vouched:
    """The values of one source, among the first `results_read` results."""

    values: set[str] = field(default_factory=set)
    echoes: set[str] = field(default_factory=set)  # returned by a call that was sent them
    results_read: int = 0


class Index:
    """Text is indexed when it is first asked for, so an unused index costs little."""

    def __init__(self, spellings: Spellings) -> None:
        self._spellings, self._indexing = spellings, _Indexing()
        self._texts: list[str] = []
        self._texts_read = 0
        self._wording = Wording()
        self._results: list[_Result] = []
        self._vouched: dict[str, _Vouched] = {}

    def add_user(self, text: str) -> None:
        self._texts.append(text)

    def add_result(self, tool: str, sent: Sent, text: str) -> None:
        self._results.append(_Result(tool, sent, text))

    @property
    def steps(self) -> int:
        """The work of all searches in the user's words so far."""
        return self._wording.steps

    def holds(self, source: str, value: str, tools: Collection[str]) -> bool:
        """Whether `value` came from `source`. `tools` names every tool that the model was given."""
        if source == "user":
            if self._texts_read < len(self._texts):
                self._read_texts()
            # People leave out the sign in front of an order's number or a channel's name.
            holds = self._wording.holds
            return holds(value) or (value.startswith("#") and holds(value[1:]))
        vouched = self._vouched.get(source) or self._vouched.setdefault(source, _Vouched())
        if vouched.results_read < len(self._results):
            self._read_results(source, vouched, tools)
        return value in vouched.values

    def was_echoed(self, source: str, value: str) -> bool:
        """Whether `holds` found the value only in the answer to a call that was sent it."""
        return source in self._vouched and value in self._vouched[source].echoes

    def _read_texts(self) -> None:
        with self._indexing.lock:
            for text in self._texts[self._texts_read :]:
                self._wording.add(text)
                self._texts_read += 1

    def _read_results(self, source: str, vouched: _Vouched, tools: Collection[str]) -> None:
        tool, has_pointer, pointer = source.partition("#")
        names = None if tool == "*" else self._spellings(tool, tools)
        with self._indexing.lock:
            for result in self._results[vouched.results_read :]:
                if names is None or result.tool in names:
                    new = set(_values(result.text, pointer if has_pointer else None))
                    new -= vouched.values
                    echoes = set(filter(result.sent.is_echoed_by, new))
                    vouched.values |= new - echoes
                    vouched.echoes |= echoes
                vouched.results_read += 1


def _values(text: str, pointer: str | None) -> Iterator[str]:
    for data in documents(text):
        # A tool may pass on the result of another guarded tool, so one may lie inside another.
        while is_envelope(data):
            data = data.get("data") if data["code"] == "OK" else None
        yield from scalars([data]) if pointer is None else values_at(data, pointer)
