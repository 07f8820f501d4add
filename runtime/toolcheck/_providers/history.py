"""Reading a provider's message list: what the user wrote, and the calls and their answers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .entries import Entry
from .targets import TARGETS, target_named
from .wire import ForeignMessage


def read_history(target: str, messages: Iterable[Any]) -> Iterator[Entry]:
    """Raises ValueError at a message that is not in the target's shape."""
    return (entry for _, entry in read_numbered(target, messages))


def read_numbered(target: str, messages: Iterable[Any]) -> Iterator[tuple[int, Entry]]:
    """`read_history`, with the index of each entry's message."""
    history = target_named(target).history
    for number, message in enumerate([messages] if isinstance(messages, str) else messages):
        try:
            yield from ((number, entry) for entry in history(message))
        except ForeignMessage:
            raise ValueError(f"messages[{number}] is not a message of {target}") from None


def guess_target(messages: Sequence[Any]) -> str:
    """The target that can read the most of these messages. With nothing to go by, `openai`."""

    def entries_read(target: str) -> int:
        try:
            return sum(1 for _ in read_history(target, messages))
        except ValueError:
            return -1

    return max(TARGETS, key=entries_read)
