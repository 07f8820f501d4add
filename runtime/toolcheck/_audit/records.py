"""What an audit record says about a call, whichever release wrote it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from .._base.text.messages import LANGUAGES, say

Record: TypeAlias = Mapping[str, Any]

#: The events at which a call's arguments are first checked.
NEW_CALL = ("call", "amend")

_DECISIONS = ("confirm", "review", "amend", "reject", "settle")
# The first release did not record whether a decision took effect. These codes show that it did not.
_NEVER_DECIDED = ("PERMISSION_DENIED", "CONFIRMATION_NOT_FOUND", "IN_PROGRESS", "UNAVAILABLE")
_INDEX = re.compile(r"\[\d+\]")
_ROOT_NAMES = {say("root", language) for language in LANGUAGES}
_OUR_REFUSALS = {
    say(code, language)
    for code in ("INVALID_ARGUMENT", "UNSOURCED_VALUE")
    for language in LANGUAGES
}
_ERROR = re.compile(r'((?:[\w$@.*-]|\[(?:\d+|"(?:[^"\\]|\\.)*+")\])++): ')


class Cause(NamedTuple):
    """An argument, and the rule that refuses or holds it. An empty path is the call as a whole."""

    path: str
    rule: str

    def of_any_item(self) -> "Cause":
        """`lines[3].sku` as `lines[*].sku`, so that the items of one array are counted together."""
        return Cause(_INDEX.sub("[*]", self.path), self.rule)


def is_record(value: Record) -> bool:
    return all(isinstance(value.get(field), str) for field in ("time", "event", "result"))


def text_of(record: Record, field: str) -> str:
    """A field that should be text. It is empty if it is missing or anything else."""
    value = record.get(field)
    return value if isinstance(value, str) else ""


def had_effect(record: Record) -> bool:
    """False for a repeated answer, and for a decision that came too late or was refused."""
    event, code, took_effect = record.get("event"), record["result"], record.get("took_effect")
    if record.get("replayed"):
        return False
    if took_effect is not None or event not in _DECISIONS:
        return took_effect is not False or bool(record.get("replaces"))
    if event == "reject":
        return bool(code == "CANCELLED")
    was_over = event != "settle" and code in ("CANCELLED", "CONFIRMATION_EXPIRED")
    return not was_over and code not in _NEVER_DECIDED


def causes_of(record: Record) -> tuple[Cause, ...]:
    """The violations on a record. One from before that field has paths, but no rules."""
    if violations := listed(record, "violations", dict):
        return tuple(Cause(text_of(v, "path"), text_of(v, "rule")) for v in violations)
    return () if record.get("contract_digest") else causes_in_errors(record)


def causes_in_errors(result: Record) -> tuple[Cause, ...]:
    """The paths that the errors of a result start with, if a check of ours wrote them."""
    # An application can refuse with one of our codes too, but does so in words of its own.
    if text_of(result, "message") not in _OUR_REFUSALS:
        return ()
    paths = (found[1] for found in map(_ERROR.match, listed(result, "errors", str)) if found)
    return tuple(Cause("" if path in _ROOT_NAMES else path, "") for path in paths)


def listed(record: Record, field: str, kind: type) -> list[Any]:
    value = record.get(field)
    members = value if isinstance(value, list | tuple) else ()
    return [member for member in members if isinstance(member, kind)]
