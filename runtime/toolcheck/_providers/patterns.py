"""Which patterns can be sent to a provider.

One pattern that a provider cannot compile fails the whole request. Providers and MCP clients use
the engines of Python, Rust and JavaScript (with its `u` flag), so only what all three read in the
same way is sent.
"""

import functools
import re
from typing import Literal, TypeAlias

from .._contracts.schema.regex import (
    LOOK_AHEADS,
    SHORTHANDS,
    class_members,
    nesting,
    repeat,
    tokens,
)

#: Syntax that those engines share, but that some providers refuse all the same.
PatternExtra: TypeAlias = Literal["look-ahead", "word boundary", "long repeat"]

_SYNTAX_CHARACTERS = frozenset(r"^$\.*+?()[]{}|/")
_CHARACTER_ESCAPE = re.compile(r"\\[tnrfv]|\\x[0-9a-fA-F]{2}|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}")
_BOUNDARIES = (r"\b", r"\B")
_MAX_REPEAT = 1000  # an engine that builds an automaton writes each repeat out, up to a limit


class _NotShared(Exception):
    """The engines do not agree on this syntax."""


@functools.lru_cache(maxsize=1024)
def portable(pattern: str, extras: frozenset[PatternExtra]) -> str | None:
    """The pattern with its punctuation escaped as every engine wants it, or None if it uses
    syntax that is not shared, or an extra that is not among `extras`."""
    pieces = tokens(pattern)
    if not _repeats_only_characters(pieces) or not extras >= set(filter(None, map(_extra, pieces))):
        return None
    try:
        spelt = "".join(map(_spelt, pieces))
        re.compile(spelt)
    except (_NotShared, re.error, OverflowError, RecursionError):
        return None
    return spelt


def _extra(token: str) -> PatternExtra | None:
    if token in LOOK_AHEADS:
        return "look-ahead"
    if token in _BOUNDARIES:
        return "word boundary"
    return "long repeat" if repeat(token) and re.search(r"\d{3}", token) else None


def _repeats_only_characters(pieces: list[str]) -> bool:
    """JavaScript refuses to repeat a look-ahead or another repeat, as in `a++`."""
    opened, can_repeat = list[str](), False
    for token in pieces:
        is_repeat = repeat(token) is not None
        if is_repeat and not can_repeat:
            return False
        if nesting(token) > 0:
            opened.append(token)
        closed = opened.pop() if nesting(token) < 0 and opened else None
        can_repeat = not is_repeat and closed not in LOOK_AHEADS
    return True


def _spelt(token: str) -> str:
    if token[0] == "{" and any(int(n) > _MAX_REPEAT for n in re.findall(r"\d+", token)):
        raise _NotShared
    if token in ("(?:", *LOOK_AHEADS, *_BOUNDARIES) or repeat(token):
        return token
    if token in ("{", "}", "]"):
        return f"\\{token}"
    return _class(token) if token[0] == "[" else _character(token)


def _character(token: str) -> str:
    if len(token) == 1 or token in SHORTHANDS or _CHARACTER_ESCAPE.fullmatch(token):
        return token
    if len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
        return token if token[1] in _SYNTAX_CHARACTERS else token[1]
    raise _NotShared


def _class(token: str) -> str:
    members = class_members(token)
    # Rust reads a bracket as a nested class, and a doubled sign as an operation on sets.
    if token in ("[]", "[^]") or "[" in members[1:]:
        raise _NotShared
    spelt = []
    for i, member in enumerate(members):
        beside_shorthand = member == "-" and SHORTHANDS & {members[i - 1], members[i + 1]}
        is_inside = i < len(members) - 2 and members[:i] not in (["["], ["[", "^"])
        is_plain_hyphen = member == r"\-" or (beside_shorthand and is_inside)
        spelt.append(r"\-" if is_plain_hyphen else _character(member))
        if spelt[-1] in ("&", "-", "~", "|") and spelt[-2] == spelt[-1]:
            raise _NotShared
    return "".join(spelt)
