"""Taking known sensitive values out of text and data, however they are spelt there."""

import base64
import html
import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from ..._base.text.lazy_regex import lazy_regex
from ..._base.text.strings import unused
from .spans import MASK, Span, lowered, without

# Searching is counted in characters read. Past this much, text is masked whole, to save time.
_MAX_WORK = 500_000_000
_WORK_PER_STEP = 500
_MAX_VALUES = 10_000
_FEW = 32  # spellings, which are quicker to try one by one than to index
_ANY_VALUE = "*** any value ***"

_OPENING = 20
_LONG = 6  # a shorter value is inside a key, a number or an encoding by chance
_COMMON = frozenset(
    {"yes", "true", "false", "null", "none", "n/a", "the", "and", "for", "not", "all", "any"}
    | {"off", "new", "default", "unknown", "other", "basic", "bearer", "password", "token", MASK}
)
_SPACED_NUMBER = lazy_regex(r"\+?\(?\d(?:[ ().-]{0,2}\d){6,}+")
_IN_A_NUMBER = lazy_regex(r"(?<=\d)|(?<=\d[-.,:/])")
_NUMBER_GOES_ON = lazy_regex(r"[-.,:/]?\d")
# What may follow a number and leave it the same, by whether it has a point already.
_ZEROS = {True: lazy_regex(r"0++(?!\d)"), False: lazy_regex(r"\.0++(?!\d)")}
_THOUSANDS = lazy_regex(r"(-?[1-9][0-9]{3,17})(\.[0-9]+)?")


class Scrubber:
    """Masks the given values wherever they are repeated.

    A value of one or two characters, or a common word, is in most texts by chance. It is masked
    only in quotes, or in data under the key that it came from: `keyed` holds those pairs.
    """

    def __init__(
        self, values: Iterable[str | float], keyed: Iterable[tuple[str, str | float]] = ()
    ) -> None:
        self._find: Callable[[], Iterable[str | float]] = list(values).copy
        self._keyed = frozenset(keyed)
        self._work = 0

    @classmethod
    def later(cls, find: Callable[[], Iterable[str | float]]) -> "Scrubber":
        """A scrubber whose values are looked for when they are first needed."""
        scrubber = cls(())
        scrubber._find = find
        return scrubber

    @cached_property
    def values(self) -> set[str | float]:
        return {value for value in self._find() if value != ""}

    def __or__(self, other: "Scrubber") -> "Scrubber":
        if self is NOTHING or other is NOTHING:
            return other if self is NOTHING else self
        both = Scrubber.later(lambda: self.values | other.values)
        both._keyed = self._keyed | other._keyed
        return both

    def text(self, text: str) -> str:
        return without(text, self.spans(text)) if self.values else text

    def data(self, value: Any) -> Any:
        if not self.values:
            return value
        if type(value) is dict:
            shown: dict[str, Any] = {}
            for key, member in value.items():
                name = self.key(key)
                name = unused(f"{name}{len(shown)}", shown) if name in shown else name
                shown[name] = MASK if self.repeats(key, member) else self.data(member)
            return shown
        if type(value) is list:
            return [MASK if self.repeats("", member) else self.data(member) for member in value]
        if self.repeats("", value):
            return MASK
        return self.text(value) if type(value) is str else value

    def repeats(self, key: str, value: Any) -> bool:
        """Whether a number is one of the values, or a value stands under its own key again."""
        if type(value) in (int, float):
            return (key, value) in self._keyed or _as_text(abs(value)) in self._numbers
        return type(value) is str and (key, value) in self._keyed

    def key(self, key: str) -> str:
        if key in self.values and not _is_common(key):
            return MASK
        if len(key) < _LONG or self._is_spent() or not (spans := self.spans(key)):
            return key
        return without(key, [(start, end) for start, end in spans if end - start >= _LONG])

    def spans(self, text: str) -> list[Span]:
        """Where the values stand in `text`."""
        found: list[Span] = []
        lower = lowered(text)
        for spelling in () if self._is_spent() else self._candidates(lower):
            self._work += len(text) + _WORK_PER_STEP
            # Previews and errors cut a long value short, so its opening is enough to know it by.
            opening = spelling[:_OPENING]
            start = lower.find(opening)
            while start >= 0 and self._work <= _MAX_WORK:
                self._work += len(spelling) + _WORK_PER_STEP
                end = start + _shared_length(spelling, lower[start : start + len(spelling)])
                if spelling[-1].isdigit() and (zeros := _ZEROS["." in spelling].match(lower, end)):
                    end = zeros.end()
                if _stands_apart(lower, start, end):
                    found.append((start, end))
                start = lower.find(opening, end)
            if self._work > _MAX_WORK:
                break
        if self._is_spent():
            return [(0, len(text))]
        if self._long_numbers:
            numbers = _SPACED_NUMBER.finditer(text)
            found += [n.span() for n in numbers if _digits(n[0]) in self._long_numbers]
        return found

    def _candidates(self, lower: str) -> Iterable[str]:
        if len(self._spellings) <= _FEW:
            return self._spellings
        by_part = self._by_part
        parts = {lower[i : i + n] for n in self._part_lengths for i in range(len(lower) - n + 1)}
        return [spelling for part in parts if part in by_part for spelling in by_part[part]]

    def _is_spent(self) -> bool:
        return self._work > _MAX_WORK or len(self.values) > _MAX_VALUES or _ANY_VALUE in self.values

    @cached_property
    def _spellings(self) -> set[str]:
        return {lowered(s) for value in self.values for s in _spellings(_as_text(value)) if s}

    @cached_property
    def _by_part(self) -> dict[str, list[str]]:
        """Each spelling under four of its characters that few other spellings are under."""
        by_part: dict[str, list[str]] = {}
        for spelling in self._spellings:
            parts = (
                spelling[i : i + 4] for i in range(min(max(len(spelling) - 3, 1), _OPENING - 3))
            )
            rarest = min(parts, key=lambda part: len(by_part.get(part, ())))
            by_part.setdefault(rarest, []).append(spelling)
        return by_part

    @cached_property
    def _part_lengths(self) -> set[int]:
        return set(map(len, self._by_part))

    @cached_property
    def _numbers(self) -> set[str]:
        texts = (_as_text(value).removeprefix("-") for value in self.values)
        return {text for text in texts if not _is_common(text)} | self._long_numbers

    @cached_property
    def _long_numbers(self) -> set[str]:
        """The digits of phone and account numbers, which are repeated in other groupings."""
        texts = map(_as_text, self.values)
        return {_digits(text) for text in texts if _SPACED_NUMBER.fullmatch(text)}


NOTHING = Scrubber(())
EVERYTHING = Scrubber([_ANY_VALUE])


def _as_text(value: str | float) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _shared_length(one: str, other: str) -> int:
    if one == other:
        return len(one)
    return next((i for i, character in enumerate(other) if character != one[i]), len(other))


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _is_common(text: str) -> bool:
    return len(text) < (3 if text.isascii() else 2) or text.lower() in _COMMON


def _spellings(value: str) -> Iterator[str]:
    """A value as Python, JSON, URLs, HTML, SQL and base64 write it. Letter case is left aside."""
    text = value.strip()
    if _is_common(text):
        yield from (f"'{text}'", f'"{text}"') if text and text != MASK else ()
        return
    yield text
    if amount := _THOUSANDS.fullmatch(text):
        yield f"{int(amount[1]):,}{amount[2] or ''}"
    encoded = text.encode(errors="replace")
    if not (text.isascii() and text.isalnum()):
        escaped = json.dumps(text)[1:-1]
        yield from (escaped, json.dumps(escaped)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
        yield from (repr(text)[1:-1], repr(f'"{text}')[2:-1], repr(encoded)[2:-1])
        yield from (quote(encoded), quote(encoded, safe=""), quote_plus(encoded))
        yield quote(encoded, safe="!#$%&'()*+,/:;=?@[]~")
        yield from (html.escape(text), html.escape(text, quote=False), text.replace("'", "''"))
        yield from (text.upper(), " ".join(text.split()), escaped.replace("/", "\\/"))
        yield from (unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC"))
    if len(encoded) >= _LONG:
        yield encoded.hex()
        yield base64.b64encode(encoded).decode().rstrip("=")
        # Inside a longer text, such as `user:password`, a value has one of three offsets.
        for offset in range(3):
            shifted = base64.b64encode(bytes(offset) + encoded).decode()
            inner = shifted[(0, 2, 3)[offset] : (offset + len(encoded)) * 4 // 3]
            yield from (inner, inner.replace("+", "-").replace("/", "_"))


def _stands_apart(text: str, start: int, end: int) -> bool:
    """Whether a short value stands by itself, and is not a part of some word, number or date."""
    value = text[start:end]
    if len(value) >= (8 if value.isalpha() else _LONG) or not value.isascii() or value[0] in "'\"":
        return True
    if value[0].isdigit() and _IN_A_NUMBER.match(text, start):
        return False
    if value[-1].isdigit() and _NUMBER_GOES_ON.match(text, end):
        return False
    if len(value) > 3 and not value.isalpha():
        return True
    # The letter of an escape such as `\n` is no part of the next word.
    before = "" if text[start - 2 : start - 1] == "\\" else text[start - 1 : start]
    return not any(side.isascii() and side.isalpha() for side in (before, text[end : end + 1]))
