"""Reading an ECMA-262 pattern's shape: its anchors, its repeats and its look-arounds."""

import re

from .._schema.regex import tokens

# The usual way to refuse blank text, which needs neither anchors nor an example.
NOT_BLANK = r"\S"

_OPEN_REPEAT = re.compile(r"[*+]|\{\d+,\}")
_GROUP_PREFIX = re.compile(r"\?(?::|<\w+>)")
_LOOK_AROUND = re.compile(r"\(\?<?[=!]")


def is_anchored(pattern: str) -> bool:
    """Whether every alternative runs from the start of the text to its end."""
    skeleton = _skeleton(pattern)
    return _is_tied(skeleton, "^") and _is_tied(skeleton, "$")


def bounds_length(pattern: str) -> bool:
    return is_anchored(pattern) and not _OPEN_REPEAT.search(_skeleton(pattern))


def looks_around(pattern: str) -> bool:
    return bool(_LOOK_AROUND.search(_skeleton(pattern)))


def refers_back(pattern: str) -> bool:
    return any(re.match(r"\\[1-9k]", token) for token in tokens(pattern))


def _skeleton(pattern: str) -> str:
    """The pattern with a letter in place of each escape and class, so that the rest is syntax."""
    return "".join("a" if token[0] in "\\[" else token for token in tokens(pattern))


def _is_tied(skeleton: str, anchor: str) -> bool:
    """Whether each alternative has `anchor` at its edge, perhaps inside a group."""
    for pieces in _alternatives(skeleton):
        pieces = [piece for piece in pieces if not _LOOK_AROUND.match(piece)] or [""]
        edge = pieces[0 if anchor == "^" else -1]
        is_optional = anchor == "^" and pieces[1:2] in (["?"], ["*"])
        if edge.startswith("(") and not is_optional:
            prefix = _GROUP_PREFIX.match(edge, 1)
            if not _is_tied(edge[prefix.end() if prefix else 1 : -1], anchor):
                return False
        elif edge != anchor:
            return False
    return True


def _alternatives(skeleton: str) -> list[list[str]]:
    """Each top-level alternative, as its characters and whole groups."""
    alternatives: list[list[str]] = [[]]
    depth = 0
    for character in skeleton:
        if depth:
            alternatives[-1][-1] += character
        elif character == "|":
            alternatives.append([])
        else:
            alternatives[-1].append(character)
        depth += {"(": 1, ")": -1}.get(character, 0)
    return alternatives
