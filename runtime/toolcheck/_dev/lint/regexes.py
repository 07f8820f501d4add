"""Reading an ECMA-262 pattern's shape: its anchors, its repeats and its look-arounds."""

from ..._contracts.schema.regex import (
    LOOK_AROUNDS,
    alternatives,
    is_back_reference,
    nesting,
    repeat,
    tokens,
)

# The usual way to refuse blank text, which needs neither anchors nor an example.
NOT_BLANK = r"\S"


def is_anchored(pattern: str) -> bool:
    """Whether every alternative runs from the start of the text to its end."""
    pieces = tokens(pattern)
    return _is_tied(pieces, "^") and _is_tied(pieces, "$")


def bounds_length(pattern: str) -> bool:
    repeats = filter(None, map(repeat, tokens(pattern)))
    return is_anchored(pattern) and all(most is not None for _, most in repeats)


def looks_around(pattern: str) -> bool:
    return any(token in LOOK_AROUNDS for token in tokens(pattern))


def refers_back(pattern: str) -> bool:
    return any(map(is_back_reference, tokens(pattern)))


def _is_tied(pieces: list[str], anchor: str) -> bool:
    """Whether each alternative has `anchor` at its edge, perhaps inside a group."""
    for terms in alternatives(pieces):
        # A look-around, or flags such as `(?i)`, takes up no text.
        terms = [term for term in terms if not _is_empty(term[0])] or [[""]]
        edge = terms[0 if anchor == "^" else -1]
        after = repeat(terms[1][0]) if anchor == "^" and len(terms) > 1 else None
        if after and after[0] == 0:
            return False
        if not (edge == [anchor] or (len(edge) > 1 and _is_tied(edge[1:-1], anchor))):
            return False
    return True


def _is_empty(opening: str) -> bool:
    is_flags = opening.startswith("(?") and nesting(opening) == 0 and "m" not in opening
    return is_flags or opening in LOOK_AROUNDS
