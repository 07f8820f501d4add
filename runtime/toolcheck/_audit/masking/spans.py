"""Stretches of a text, and the text without them."""

import itertools
import re
from collections.abc import Iterable
from typing import TypeAlias

from ..._base.text.lazy_regex import lazy_regex

MASK = "***"

Span: TypeAlias = tuple[int, int]


def without(text: str, spans: Iterable[Span]) -> str:
    """`text` with a mask for each span. Spans that overlap or touch share one."""
    pieces, done = list[str](), 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:] if pieces else text


def any_of(words: Iterable[str]) -> re.Pattern[str]:
    """Finds any of the words. Grouped by their first letter, few are tried at each place."""
    groups = itertools.groupby(sorted(words), key=lambda word: word[0])
    return lazy_regex(
        "|".join(
            f"{re.escape(first)}(?:{'|'.join(re.escape(word[1:]) for word in group)})"
            for first, group in groups
        )
    )


def lowered(text: str) -> str:
    """`text` in lower case, with each character at its old index."""
    return text.lower() if text.isascii() else text.replace("İ", "i").lower().replace("ς", "σ")
