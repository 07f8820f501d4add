"""Characters that a reader cannot see, though a model or a terminal acts on them."""

import re
import unicodedata
from collections.abc import Iterator

from .lazy_regex import lazy_regex

# Controls, format characters, surrogates, private and unassigned code points, line separators.
_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"})
# Fillers and variation selectors are letters and marks by category, but draw nothing.
_BLANK = lazy_regex(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# Arabic number signs are format characters that are drawn. Emoji and ideographs that are newer
# than this Python's Unicode tables count as unassigned there.
_DRAWN = lazy_regex(
    "[\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2\U0001f300-\U0001faff\U00020000-\U0002ee5d"
    "\U00030000-\U00033479]"
)

_EMOJI = (
    "\u00a9\u00ae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf"
    "\u2934\u2935\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff"
)
# The letters and signs of Arabic, Syriac, N'Ko, the Indic scripts, Myanmar, Khmer and Mongolian.
_JOINING = (
    "\u0620-\u06dc\u06de-\u070d\u0710-\u07ff\u08a0-\u08e1\u0900-\u0dff\u1000-\u109f"
    "\u1780-\u17b3\u17b6-\u17dd\u1820-\u18aa"
)
_SUBDIVISIONS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in code) for code in ("gbeng", "gbsct", "gbwls")
)
# Invisible characters where ordinary writing needs them. Each stands alone after a visible one,
# so a run of them cannot carry a message.
_IN_ORDINARY_USE = (
    f"(?<=[{_EMOJI}])(?:\ufe0f?\u200d(?=[{_EMOJI}])|[\ufe0e\ufe0f])"
    "|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    f"|(?<=\U0001f3f4)(?:{_SUBDIVISIONS})\U000e007f"
    f"|(?<=[{_JOINING}])[\u200c\u200d]"
    "|(?<=[\u1820-\u18aa])[\u180b-\u180f]"
    "|(?<=[\u3400-\u9fff\U00020000-\U00033479])[\ufe00-\ufe02\U000e0100-\U000e010f]"
)


def hidden_characters(text: str) -> Iterator[tuple[int, str]]:
    """Each invisible or control character with its index, line breaks and tabs included.

    The joiners, variation selectors and flag tags that emoji and scripts need are not among them.
    """
    if text.isprintable() and (text.isascii() or not _BLANK.search(text)):
        return
    invisible = "".join(filter(_is_invisible, set(text)))
    if not invisible:
        return
    # Compiled on first use, and then cached by `re`: its large ranges would slow every import.
    ordinary = None if invisible.isascii() else re.compile(_IN_ORDINARY_USE)
    suspects, checked_to = set(invisible), 0
    for index, character in enumerate(text):
        if character in suspects and index >= checked_to:
            if ordinary and (use := ordinary.match(text, index)):
                checked_to = use.end()
            else:
                yield index, character


def _is_invisible(character: str) -> bool:
    if unicodedata.category(character) in _CATEGORIES:
        return not _DRAWN.match(character)
    return bool(_BLANK.match(character))
