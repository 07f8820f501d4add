"""Audit lines, and the masking of the free text in them."""

import hashlib
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._audit.event import FORMAT_VERSION, Line, stamp
from .._audit.masking.scrubber import NOTHING, Scrubber
from .._audit.masking.shapes import MASK, mask_text
from .._base.text.strings import shorten
from .._base.values.results import Result
from .._store.records import Record
from .call import Checked

_MAX_REASON = 2000
_MAX_FINGERPRINTS = 50
_MAX_DEFAULTED = 100
_WORD_START = re.compile(r"(?<![a-z0-9])\S")


class Heading(NamedTuple):
    """Which call a line is about. `args` is masked."""

    event: str
    user_id: str | None
    tenant_id: str | None
    tool: str | None
    args: Any
    contract_digest: str | None
    metadata: Any


def line_of(
    heading: Heading,
    result: Result,
    scrubber: Scrubber | None,
    seconds: float,
    fields: dict[str, Any],
) -> Line:
    """Without a `scrubber` the message is our own. Empty `fields` are left out."""
    time, event_id = stamp()
    line = {
        "time": time,
        "trace_id": result.trace_id,
        "user_id": heading.user_id,
        "tenant_id": heading.tenant_id,
        "tool": heading.tool,
        "args": heading.args,
        "result": result.code,
        "message": result.message if scrubber is None else mask_text(result.message, scrubber),
        "duration_ms": int(seconds * 1e6) / 1000,
        "event": heading.event,
        "decided_by": None,
        "v": FORMAT_VERSION,
        "id": event_id,
    }
    if heading.contract_digest:
        line["contract_digest"] = heading.contract_digest
    if heading.metadata is not None:
        line["metadata"] = heading.metadata
    if result.errors:
        line["errors"] = [mask_text(error, scrubber or NOTHING) for error in result.errors]
    if result.violations:
        line["violations"] = [{"path": v.path, "rule": v.rule} for v in result.violations]
    if result.repairs:
        line["repairs"] = result.repairs
    if result.replayed:
        line["replayed"] = True
    if fields:
        line.update((name, value) for name, value in fields.items() if value or value is False)
    if result.call_id:
        line["call_id"] = result.call_id
    return line


def record_line(record: Record, result: Result, event: str, **fields: Any) -> Line:
    """A line about a stored call, made from its masked parts."""
    heading = Heading(
        event,
        record.user_id,
        record.tenant_id or None,
        record.tool,
        record.shown["arguments"],
        record.contract_digest,
        record.details.get("metadata"),
    )
    return line_of(heading, result, NOTHING, 0, {"call_id": record.id, **fields})


def added_paths(checked: Checked) -> list[str]:
    """The paths of the arguments that came from defaults."""
    paths = _added(checked.sent, checked.arguments, ())
    show = checked.tool.masker.show_path
    return [show(path) for path, _ in zip(paths, range(_MAX_DEFAULTED), strict=False)]


def _added(sent: Any, completed: Any, path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if type(sent) is dict:
        for key, member in completed.items():
            if key not in sent:
                yield (*path, key)
            elif type(member) in (dict, list):
                yield from _added(sent[key], member, (*path, key))
    elif type(sent) is list:
        for index, members in enumerate(zip(sent, completed, strict=True)):
            yield from _added(*members, (*path, index))


def masked_reason(reason: str | None, record: Record, known: Scrubber = NOTHING) -> str | None:
    """A person's reason, without the call's masked values, even after those were erased."""
    if not reason:
        return None
    text = reason[: 2 * _MAX_REASON].encode(errors="replace").decode()
    if record.secret:
        known |= Scrubber(record.secret["hidden"])
    elif hidden := record.details.get("hidden"):
        if hidden["prints"] is None:
            return MASK
        known |= Scrubber(_recognised(text, hidden))
    return shorten(mask_text(text, known), _MAX_REASON)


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
