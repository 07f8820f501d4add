"""The one scanner of ECMA-262 patterns, for everything that reads or rewrites them."""

import re

from ..._base.text.lazy_regex import lazy_regex

_TOKEN = lazy_regex(
    r"""
      \\[pPu]\{[^}]*\}                    # a Unicode property, or a code point in braces
    | \\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w  # a surrogate pair
    | \\u\w{4} | \\x\w\w | \\c\w          # one character, by its number
    | \\k<\w+> | \\[1-9]\d*               # a back-reference
    | \\.                                 # any other escape
    | \[(?:\\.|[^\]\\])*\]                # a whole class
    | \(\?P?<\w+> | \(\?<?[=!]            # the opening of a named group or a look-around
    | \(\?[a-zA-Z-]*[:)]                  # `(?:`, `(?i:` or `(?i)`
    | (?:[*+?]|\{\d+(?:,\d*)?\}|\{,\d+\})\??  # a repeat, perhaps lazy
    | .
    """,
    re.DOTALL | re.VERBOSE,
)
_CLASS_MEMBER = lazy_regex(r"\\[pPu]\{[^}]*\}|\\u\w{4}|\\x\w\w|\\c\w|\\.|.", re.DOTALL)
_REPEAT = lazy_regex(r"\{(\d+)(,?)(\d*)\}\??|([*+?])\??")
_SIGNS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_BACK_REFERENCE = lazy_regex(r"\\[1-9k]")

SHORTHANDS = frozenset({r"\w", r"\d", r"\s", r"\W", r"\D", r"\S"})
LOOK_AHEADS = ("(?=", "(?!")
LOOK_AROUNDS = (*LOOK_AHEADS, "(?<=", "(?<!")


def tokens(pattern: str) -> list[str]:
    r"""The pattern in pieces that join to give it back: `(?:`, `[a-z]`, `\p{L}`, `{2,}`..."""
    return _TOKEN.findall(pattern)


def class_members(token: str) -> list[str]:
    """A class token as its brackets, and each character, escape and hyphen between them."""
    return _CLASS_MEMBER.findall(token)


def nesting(token: str) -> int:
    """1 if the token opens a group, -1 if it closes one, and otherwise 0."""
    return token.startswith("(") - token.endswith(")") if token[0] in "()" else 0


def repeat(token: str) -> tuple[int, int | None] | None:
    """The least and the most times that a repeat allows, or None for any other token."""
    count = _REPEAT.fullmatch(token)
    if count is None:
        return None
    least, comma, most, sign = count.groups()
    if sign:
        return _SIGNS[sign]
    return int(least), int(most) if most else None if comma else int(least)


def is_back_reference(token: str) -> bool:
    return bool(_BACK_REFERENCE.match(token))


def alternatives(pieces: list[str]) -> list[list[list[str]]]:
    """Each top-level alternative as its terms. A term is one token, or those of a whole group."""
    found: list[list[list[str]]] = [[]]
    depth = 0
    for token in pieces:
        if depth > 0:
            found[-1][-1].append(token)
        elif token == "|":
            found.append([])
        else:
            found[-1].append([token])
        depth += nesting(token)
    return found
