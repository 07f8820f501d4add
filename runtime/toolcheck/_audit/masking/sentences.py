"""Credentials that the words around them give away, though no name stands just before them."""

import functools
import re
from collections.abc import Iterator

from .keynames import looks_random
from .spans import Span

# One word with a letter, and a digit or a sign, as passwords have and words do not.
_MIXED = (
    r"(?=[^\s/@]{0,40}?[A-Za-z])(?=[^\s/@]{0,40}?[\d!#$%*])(?![A-Z]+-?\d+\b|\$)"
    r"(?P<value>[\w!#$%^&*+-]{6,40}+)(?![/@]|\.\w)"
)
_DIGITS = r"(?P<value>\d{4,8}|\d{3}[ -]\d{3})(?![\w-]|[.,:/]\d)"
_USER = r"[\w.@-]{1,60}+"

# Each pattern is tried only on text that has one of its words.
_SENTENCES = {
    ("password",): (
        rf"(?<!\S){_MIXED}(?<![A-Z]{{4}}\d) (?:is|as) (?:the|my|your|his|her|our|their)"
        r"(?: \w{1,20}+){0,2}? password(?! (?:hash|manager|policy|field|file))"
    ),
    ("log in", "login", "sign in"): (
        rf"(?i:\b(?:log ?in|sign in)) (?:as|with|using) {_USER} (?:with|and|/) {_MIXED}"
    ),
    ("login", "cred"): rf"(?i:\b(?:login|creds|credentials))(?::| is| are) {_USER} ?/ ?{_MIXED}",
    ("code",): (
        r"(?i:\b(?:your|enter(?: the| this)?) code(?: is)?"
        r"|\bcode(?: that)? (?:we|i|they) (?:just )?(?:sent|texted|e?mailed)(?: to)?(?: you)? is)"
        rf":? {_DIGITS}"
    ),
    ("phrase", "mnemonic"): (
        r"(?i:(?:\b(?:seed|recovery) |pass)phrase|mnemonic)(?::| is:?| ?=) ?"
        r"(?!(?:the|not|too|must|used|required|stored)\b)"
        r"(?P<value>[a-z]{3,12}+(?: [a-z]{3,12}+){3,23}+)(?! ?\w)"
    ),
}
_WORDS = [(word, pattern) for words, pattern in _SENTENCES.items() for word in words]
_compiled = functools.cache(re.compile)

# Whoever has such a link can sign in, whatever its secret part is called.
_ONE_TIME_LINK = re.compile(
    r"(?i)/(?:[a-z]{1,12}+[-_])?(?:reset|verify|verification|invit(?:e|ation)s?|magic|confirm"
    r"|activate)(?:[-_][a-z]{1,12}+)?(?:/|/?\?\w{1,20}+=)(?P<value>[\w-]{16,200}+)"
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def sentence_spans(text: str, lower: str) -> Iterator[Span]:
    """`lower` is the text in lower case."""
    for pattern in {pattern for word, pattern in _WORDS if word in lower}:
        yield from (found.span("value") for found in _compiled(pattern).finditer(text))


def link_spans(text: str) -> Iterator[Span]:
    for found in _ONE_TIME_LINK.finditer(text):
        if looks_random(found["value"]) or _UUID.fullmatch(found["value"]):
            yield found.span("value")
