"""Whether a value stands in a text as a whole, and not as part of a longer id, address or number.

Text is cut into pieces: each id, address, number or word is one, and so is every other character.
A value stands in the text if its own pieces appear there in a row.
"""

import functools
import re
import unicodedata
from array import array

from ...._base.text.lazy_regex import lazy_regex
from .markdown import as_shown

#: How long a search may go on, in places tried. Only many values of very frequent words get there.
MAX_STEPS = 1_000_000

_OTHER_WIDTH = lazy_regex("[\uff01-\uffee]+")
_OTHER_DIGIT = lazy_regex(r"[^\D0-9]")
# Forms that a keyboard or a word processor chooses for the writer.
_PLAIN_FORMS = {
    "’": "'",
    "\u2010": "-",
    "\u2011": "-",
    "\u2212": "-",
    "\u066b": ".",
    "\u066c": ",",
    "º": "°",
    "ς": "σ",
    "i\u0307": "i",  # what lowering makes of the Turkish İ
}
_LIST_COMMA = lazy_regex("，(?=[0-9])")
# `No.1001` is a label and a number, but `no.1001@example.com` is one address.
_NUMBER_LABEL = lazy_regex(r"(?<![-\w.@+/\\])n[or]\.(?=\d++(?![-\w@+/]|\.\w))", re.ASCII)


def fold(text: str) -> str:
    """`text` without differences of letter case, a character's form or the amount of space."""
    if not text.isascii():
        # A Chinese comma separates numbers, and must not come to look like one inside a number.
        text = _LIST_COMMA.sub(", ", text)
        text = _OTHER_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        text = unicodedata.normalize("NFC", text).lower()
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
        for form, plain in _PLAIN_FORMS.items():
            text = text.replace(form, plain)
    text = text.lower()
    if "no." in text or "nr." in text:
        text = _NUMBER_LABEL.sub(r"\g<0> ", text)
    return " ".join(text.split())


@functools.cache
def _piece() -> re.Pattern[str]:
    # Thai, Lao, Myanmar, Khmer, Chinese, Japanese and Korean put no space around an id.
    unspaced = (
        "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff"
        "\U00020000-\U0003ffff"
    )
    # Hebrew, Arabic and the Indic scripts have spaces, but attach short words to a Latin id.
    attaching = "\u0591-\u05bd\u05d0-\u05f2\u0620-\u065f\u066e-\u06d3\u0900-\u0963\u0966-\u0dff"
    # Accents belong to their word, though `\w` leaves them out.
    word = rf"(?:[^\W{unspaced}{attaching}]++|[\u0300-\u036f]++)++"
    unseen = (
        r"\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef"
    )
    joint = (
        rf"(?!\.\.\.)[-.@+/\\&%~{unseen}]++"
        r"|(?<!\d)'(?!s\b(?!@))"  # O'Brien is one name, but Mia's holds Mia, and A1'i holds A1.
        r"|(?<=\d)(?:[:'](?=\d)|,(?=\d{1,3}(?!\w)))"  # 10:30 and 1,000, but not 1001,1002
    )
    run = rf"{word}(?:(?:{joint}){word})*+"
    other_run = rf"[{attaching}]++(?:[-.@_{unseen}]++[{attaching}]++)*+"
    # A hyphen after a Hebrew prefix is no minus.
    start = r"(?<![\u05d0-\u05ea])-(?=\d)|(?<![^ $€£¥`\"'(\[“])\.|\*\."
    root = r"(?:~|\.\.?|[a-z]:)?[/\\]{1,2}"
    # A path may go on with a step that is no word, and its folder is then only a part of it.
    last_step = rf"(?:[/\\][*{unspaced}{attaching}])?"
    next_url = r"[,;][a-z]{2,16}://"
    url = rf"[a-z][a-z0-9+]{{1,15}}://(?:(?!{next_url})[-.,:;!?'/#=&%+~@*$()\[\]]*+{word})++"
    # One colon follows a label, as in `order:A1001`. More of them make one name, such as an ARN.
    colons = rf"(?:(?::++{run}){{2,}}+|::{run})?"
    multiple = r"\d{1,4}+(?:\.\d++)?(?:[百千万萬亿億]\d*+)++"  # 3万5 is 35,000
    return re.compile(
        rf"(?:{url}|{root}{run}{colons}){last_step}|{multiple}"
        rf"|(?:{start})?{run}{colons}(?:/\*)?|{other_run}|."
    )


def pieces(text: str) -> list[str]:
    return _piece().findall(fold(text))


class Wording:
    """Texts, indexed so that a look-up tries only the places of the value's rarest piece."""

    def __init__(self) -> None:
        self.steps = 0  # the work of all look-ups so far
        self._numbers: dict[str, int] = {}  # a number for each distinct piece, from 1
        self._sequence = array("I", [0])  # a 0 stands between texts, so no value spans two
        # By number: how often a piece occurs, and where last. By position: where before that.
        self._count, self._last = array("I", [0]), array("I", [0])
        self._before = array("I", [0])

    def add(self, text: str) -> None:
        """A value may stand in the text as it was typed, or as Markdown shows it."""
        self._add(text)
        if (shown := as_shown(text)) != text:
            self._add(shown)

    def _add(self, text: str) -> None:
        numbers, count, last = self._numbers, self._count, self._last
        # Not `pieces`: one search through megabytes of text would keep other threads waiting.
        for found in _piece().finditer(fold(text)):
            number = numbers.get(piece := found[0])
            if number is None:
                number = len(count)
                count.append(0)
                last.append(0)
                numbers[piece] = number
            self._before.append(last[number])
            self._sequence.append(number)
            last[number] = len(self._sequence) - 1
            count[number] += 1
        self._before.append(0)
        self._sequence.append(0)

    def holds(self, value: str) -> bool:
        if value.isascii() and value.isalnum():
            return value.lower() in self._numbers
        # Any sentence has a full stop or a space in it, which must not make one a value.
        if value != value.strip() or not any(map(str.isalnum, value)):
            return False
        wanted = array("I", [self._numbers.get(piece, 0) for piece in pieces(value)])
        if 0 in wanted:
            return False
        rarest = min(wanted, key=self._count.__getitem__)
        if self._count[rarest] * len(wanted) > 64 * len(self._sequence):
            return self._scan(wanted)
        position, offset = self._last[rarest], wanted.index(rarest)
        while position > offset:
            if self._sequence[position - offset : position - offset + len(wanted)] == wanted:
                return True
            position = self._before[position]
            self.steps += 1 + len(wanted) // 64
        return False

    def _scan(self, wanted: "array[int]") -> bool:
        """One pass over everything, for a long value whose pieces are all frequent."""
        self.steps += len(self._sequence)
        return f" {' '.join(map(str, wanted))} " in f" {' '.join(map(str, self._sequence))} "
