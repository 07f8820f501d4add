"""Masking the reason that a person types, which may quote the call's masked values."""

import hashlib
import os
import re
from collections.abc import Iterator
from typing import Any

from ..._audit.masking.scrubber import NOTHING, Scrubber
from ..._audit.masking.shapes import MASK, mask_text
from ..._base.text.strings import shorten
from ..._store.records import Record

MAX_REASON = 2000

_MAX_FINGERPRINTS = 50
_WORD_START = re.compile(r"(?<![a-z0-9])\S")


def storable(reason: str | None) -> str | None:
    """A reason, unmasked, within the limit and fit for UTF-8."""
    return shorten(reason, MAX_REASON).encode(errors="replace").decode() if reason else None


def masked_reason(reason: str | None, record: Record, known: Scrubber = NOTHING) -> str | None:
    """A person's reason, without the call's masked values, even after those were erased."""
    if not reason:
        return None
    text = reason[: 2 * MAX_REASON].encode(errors="replace").decode()
    if record.card:
        known |= Scrubber(record.card["hidden"])
    elif hidden := record.details.get("hidden"):
        if hidden["prints"] is None:
            return MASK  # there were too many to keep, or they have been erased
        known |= Scrubber(_recognised(text, hidden))
    return shorten(mask_text(text, known), MAX_REASON)


def fingerprints(hidden: Scrubber) -> dict[str, Any] | None:
    """Enough to recognise each masked value in a later reason, and too little to single it out.

    A fingerprint has 16 bits, so one in 65,536 texts of its length shares it.
    """
    if not hidden.values:
        return None
    salt, texts = os.urandom(8).hex(), {str(value).lower() for value in hidden.values}
    prints = [[len(text), _fingerprint(text, salt)] for text in texts]
    return {"salt": salt, "prints": prints if len(prints) <= _MAX_FINGERPRINTS else None}


def _recognised(text: str, hidden: dict[str, Any]) -> Iterator[str]:
    lower = text.lower()
    # Only where a word starts, which keeps chance matches rare.
    for start in (found.start() for found in _WORD_START.finditer(lower)):
        for length, expected in hidden["prints"]:
            piece = lower[start : start + length]
            if len(piece) == length and _fingerprint(piece, hidden["salt"]) == expected:
                yield piece


def _fingerprint(text: str, salt: str) -> str:
    return hashlib.sha256((salt + text).encode(errors="replace")).hexdigest()[:4]
