"""The one scanner of ECMA-262 patterns, for everything that reads or rewrites them."""

import re

_TOKEN = re.compile(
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
_CLASS_MEMBER = re.compile(r"\\[pPu]\{[^}]*\}|\\u\w{4}|\\x\w\w|\\c\w|\\.|.", re.DOTALL)


def tokens(pattern: str) -> list[str]:
    r"""The pattern in pieces that join to give it back: `(?:`, `[a-z]`, `\p{L}`, `{2,}`..."""
    return _TOKEN.findall(pattern)


def class_members(token: str) -> list[str]:
    """A class token as its brackets, and each character, escape and hyphen between them."""
    return _CLASS_MEMBER.findall(token)


def nesting(token: str) -> int:
    """1 if the token opens a group, -1 if it closes one, and otherwise 0."""
    return token.startswith("(") - token.endswith(")") if token[0] in "()" else 0
