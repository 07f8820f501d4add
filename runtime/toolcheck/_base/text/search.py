"""Finding whole words in JSON values, the same way for events and for stored calls."""

import hashlib
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from .lazy_regex import lazy_regex

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = lazy_regex(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def mentions(value: Any, query: str) -> bool:
    """Whether the texts and numbers in a JSON value hold all the words of a query between them."""
    if terms := search_terms(query):
        text = searchable_text(value)
        return all(term in text for term in terms)
    return any(query.strip() in text for text in texts_in(value))


def searchable_text(value: Any) -> str:
    """The words of a JSON value, in which each of a query's `search_terms` is a substring."""
    return "|".join(map(_spaced, texts_in(value)))


def search_terms(query: str) -> list[str]:
    """What was typed without a space, such as `19.99` or `订单`, is one term, and stays together.

    A term holds only letters, digits and spaces. A query of nothing but symbols has no term.
    """
    return [term for term in map(_spaced, query.split()) if not term.isspace()]


def _spaced(text: str) -> str:
    # A space on each side of every word, so that only whole words match.
    return f" {' '.join(words_of(text))} "


def words_of(text: str) -> list[str]:
    return WORD.findall(folded(text))


def folded(text: str) -> str:
    """The same for each case of a letter, and for its full-width and its usual form."""
    return unicodedata.normalize("NFKC", text).casefold()


def texts_in(value: Any) -> Iterator[str]:
    values = [value]
    for member in values:
        if isinstance(member, dict):
            values += member.values()
        elif isinstance(member, list | tuple):
            values += member
        elif type(member) in (str, int, float, Decimal):
            yield str(member)


def term_for(*parts: str | None) -> int:
    """A number that stands for these texts in an index. Stores hold these, so it never changes."""
    spelt = "\0".join(part or "" for part in parts).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(spelt, digest_size=8).digest(), signed=True)
