"""Candidate strings and numbers for a list of schema objects. The validator has the last word."""

import itertools
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from .language import language

Parts: TypeAlias = Sequence[dict[str, Any]]

# Longer strings and arrays are not made.
MAX_LENGTH = 200_000

# For each format, texts with a place for a counter. `~` is where one may grow.
_FORMATS = {
    "date": ["20{:02}-01-31"],
    "date-time": ["20{:02}-01-31T09:30:00Z", "20{:02}-01-31T09:30:00.0~+01:00"],
    "time": ["09:30:{:02}Z", "09:30:{:02}.0~+01:00"],
    "duration": ["P{}~D", "PT{}H"],
    "email": ["user{}~@example.com", "a{}@b.co"],
    "idn-email": ["user{}~@example.com", "用户{}@example.com"],
    "hostname": ["host{}~.example.com", "h{}~"],
    "idn-hostname": ["host{}~.example.com", "例{}.example.com"],
    "ipv4": ["192.0.2.{}", "203.0.113.1{:02}"],
    "ipv6": ["2001:db8::{}", "2001:0db8:0000:0000:0000:0000:0000:{:04}"],
    "uri": ["https://example.com/{}~", "http://example.com/{}~", "urn:a:{}~"],
    "uri-reference": ["https://example.com/{}~", "/page{}~"],
    "iri": ["https://example.com/{}~", "https://example.com/页{}"],
    "iri-reference": ["https://example.com/{}~", "/页{}~"],
    "uri-template": ["/pages/{{name}}/{}~", "a{}~"],
    "uuid": ["123e4567-e89b-42d3-a456-4266141740{:02}", "123E4567-E89B-12D3-A456-4266141740{:02}"],
    "json-pointer": ["/a{}~"],
    "relative-json-pointer": ["0/a{}~"],
    "regex": ["a{}~", "^a{}$"],
}
# No format takes this: it has a space, an open bracket and brace, and no scheme.
_MALFORMED = "a b({"


def stated(parts: Parts, keyword: str) -> list[Any]:
    return [part[keyword] for part in parts if keyword in part]


def size_range(parts: Parts, noun: str) -> tuple[int, float]:
    """The least and the most that all `parts` allow of `Length`, `Items` or `Properties`."""
    least = max(stated(parts, f"min{noun}"), default=0)
    return int(least), min(stated(parts, f"max{noun}"), default=math.inf)


def strings(parts: Parts, excluded: Parts) -> Iterator[str]:
    """`excluded` are schemas of one keyword each, which the string must fail."""
    least, most = size_range(parts, "Length")
    if least > min(most, MAX_LENGTH):
        return
    if "decimal" in stated(parts, "format") and not stated(excluded, "format"):
        # Under a pattern only a few are tried, since texts made from it may fit better.
        yield from itertools.islice(
            _decimals(parts, least), 40 if stated(parts, "pattern") else 400
        )
    matched, missed = tuple(stated(parts, "pattern")), tuple(stated(excluded, "pattern"))
    formats = [name for name in stated(parts, "format") if name in _FORMATS]
    texts = [text for name in formats for text in _FORMATS[name]]
    if stated(excluded, "format"):
        texts.append(_MALFORMED.replace("{", "{{") + "{}~")
    if not (matched or missed or formats):
        texts.append("text{}~")
    # The empty string comes late, since it makes a poor example.
    members = language(matched, missed).strings(max(least, 1), most)
    for count in range(1, 60):
        yield from (_grown(text.format(count), least) for text in texts)
        if count > 1 or not texts or matched or missed:
            yield from itertools.islice(members, 1)
        if count == 1:
            yield from ("", _MALFORMED[-2:], "%")
    yield from members


def decimal_texts(number: float, length: int = 0) -> list[str]:
    """Ways to write a number as text of at least `length`, with more and more decimal places."""
    whole, _, fraction = format(Decimal(repr(number)), "f").partition(".")
    counts = (2, 0, 1, 3, length - len(whole) - 1)
    texts = (f"{whole}.{fraction.ljust(count, '0')}".removesuffix(".") for count in counts)
    return [text for text in dict.fromkeys(texts) if len(text) >= length]


def _decimals(parts: Parts, length: int) -> Iterator[str]:
    """Texts within the bounds, which rich types apply to a decimal that is sent as text."""
    excluded = stated(parts, "exclusiveMinimum") + stated(parts, "exclusiveMaximum")
    for number in numbers(parts, whole=False):
        if number not in excluded:
            yield from decimal_texts(number, length)


def _grown(text: str, least: int) -> str:
    return text.replace("~", "0" * (least - len(text) + 1))


def numbers(parts: Parts, whole: bool) -> Iterator[int | float]:
    """Whole numbers or fractions: next to a bound if there is one, else counting from 1."""
    lows = [exact(n) for key in ("minimum", "exclusiveMinimum") for n in stated(parts, key)]
    highs = [exact(n) for key in ("maximum", "exclusiveMaximum") for n in stated(parts, key)]
    low, high = max(lows, default=None), min(highs, default=None)
    divisors = [*map(exact, stated(parts, "multipleOf")), *([Fraction(1)] if whole else [])]
    if divisors:
        numerator = math.lcm(*(divisor.numerator for divisor in divisors))
        steps = [Fraction(numerator, math.gcd(*(divisor.denominator for divisor in divisors)))]
    else:
        yield from (_plain(bound) for bound in (low, high) if bound is not None)
        steps = [Fraction(1, 2), Fraction(1, 10), Fraction(1, 1000), Fraction(1, 7)]
        steps += [(high - low) / 8] if low is not None and high is not None and low < high else []
    for distance in range(MAX_LENGTH):
        points = []
        for step in steps:
            if low is not None:
                points.append((math.ceil(low / step) + distance) * step)
            elif high is not None:
                points.append((math.floor(high / step) - distance) * step)
            else:
                points.append((distance + 1) * step)
        within = [point for point in points if high is None or point <= high]
        if not within:
            return
        yield from map(_plain, within)


def exact(number: float) -> Fraction:
    """The number as it was written: 0.1 is a tenth."""
    return Fraction(repr(number))


def _plain(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 or abs(number) > 2**53 else float(number)
