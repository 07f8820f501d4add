"""Small helpers for text that someone else wrote."""

import difflib
import json
import re
from collections.abc import Iterable
from typing import Any

from .invisible import hidden_characters

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def printable(text: str) -> str:
    """`text` on one line that hides nothing and cannot drive a terminal.

    The escapes are valid inside JSON, so one beyond U+FFFF is a surrogate pair.
    """
    if text.isascii() and text.isprintable():
        return text
    pieces, start = [], 0
    for index, character in hidden_characters(text):
        units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
        pieces += [text[start:index], *(f"\\u{unit}" for unit in units)]
        start = index + 1
    return "".join(pieces) + text[start:]


def as_json(value: Any) -> str:
    """A value as printable JSON on one line."""
    return printable(_to_json(value))


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def words(name: str) -> list[str]:
    """The lower-case words of a name in any convention: `userID` gives user, id."""
    return [word.lower() for word in _WORD_BREAK.split(name) if word]


def nearest(name: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The candidate that `name` most likely meant, whatever its case, separators or namespace."""
    by_spelling = {"".join(words(candidate)): candidate for candidate in candidates}
    spelling = "".join(words(name[:200]))
    for exact in (spelling, "".join(words(re.split(r"[.:/]", name[:200])[-1]))):
        if exact in by_spelling:
            return by_spelling[exact]
    close = difflib.get_close_matches(spelling, by_spelling, n=1, cutoff=cutoff)
    return by_spelling[close[0]] if close else None


def unused(name: str, taken: Iterable[str], separator: str = "") -> str:
    """`name`, with the lowest number after it that sets it apart from `taken`."""
    taken = taken if isinstance(taken, set | dict) else set(taken)
    candidate, number = name, 2
    while candidate in taken:
        candidate, number = f"{name}{separator}{number}", number + 1
    return candidate
