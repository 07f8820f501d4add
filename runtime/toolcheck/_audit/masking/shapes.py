"""Sensitive data that no schema marks: known by its shape inside free text.

Every pattern here and in the modules below takes linear time: repeats are possessive or bounded,
and start at a boundary.
"""

import re
from collections.abc import Iterator

from ..._base.text.lazy_regex import lazy_regex
from .credentials import credential_spans
from .numbers import number_spans
from .scrubber import NOTHING, Scrubber
from .spans import MASK, Span, without

__all__ = ["MASK", "is_plainly_ordinary", "mask_shapes", "mask_text", "personal_spans"]

_ORDINARY = lazy_regex(
    r"[A-Za-z0-9]{,8}+|(?!TEL|FAX|SSN)(?:[A-Z]{1,6}+[-_]?+|#)?+(?:20\d\d-)?+\d{1,10}+"
    r"|\d{4}-\d\d-\d\d(?:T[\d:.]{5,15}+(?:Z|[+-]\d\d:\d\d)?)?"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?:[A-Z]?+[a-z]*+[ ,.]++)*+[A-Z]?+[a-z]*+|[a-z]{1,12}+(?:_[a-z]{1,7}+){1,3}"
    r"|/[a-z]{1,12}+(?:[/.-][a-z]{1,12}+)*+",
    re.ASCII,
)
_LATIN = r"A-Za-z0-9_\u00c0-\u04ff"
_LOCAL = rf"[{_LATIN}.%+-]"
_EMAIL = lazy_regex(
    rf"(?:(?<!{_LOCAL})(?<!://)(?<!ssh )(?!git@)"
    rf"(?:[A-Za-z]')?(?:(?!%40){_LOCAL})++|(?<![^\W{_LATIN}])[^\W{_LATIN}]++)"
    # Neither `react@18.2.0` nor `icon@2x.png` is an address.
    rf"(?P<at>@|%40)(?!\dx\.|v?\d++\.\d++(?:\.\d|(?![\w.])))[\w-]{{1,63}}+(?:\.[{_LATIN}-]++)++"
    r"(?!:[/~])"  # nor is the account and folder in `backup@files.example:/srv`
)


def mask_shapes(text: str) -> str:
    """`text` without its credentials, e-mail addresses, and phone, card and id numbers."""
    if is_plainly_ordinary(text):
        return text
    credentials = list(credential_spans(text))
    return without(text, [*credentials, *personal_spans(text, credentials)])


def mask_text(text: str, known: Scrubber = NOTHING) -> str:
    """Free text fit to be written down: without the known values, and without any shape.

    Both are looked for in the whole text, so that masking one cannot break up the other.
    """
    if not known.values:
        return mask_shapes(text)
    credentials = list(credential_spans(text))
    return without(text, [*known.spans(text), *credentials, *personal_spans(text, credentials)])


def is_plainly_ordinary(text: str) -> bool:
    """The quick answer for most values: short ids, dates, UUIDs, paths and plain sentences."""
    if len(text) < 5:
        return True
    if _ORDINARY.fullmatch(text) is None:
        return False
    return " " not in text or not ("earer " in text or " login " in text or "assword " in text)


def personal_spans(text: str, credentials: list[Span], name: str = "") -> Iterator[Span]:
    """Addresses and numbers. `name` is the key that holds the text."""
    if "@" in text or "%40" in text:
        # In `https://me:password@example.com`, what follows the password is a host.
        passwords = {end for _, end in credentials}
        for found in _EMAIL.finditer(text):
            if found.start("at") not in passwords:
                yield found.span()
    yield from number_spans(text, name)
