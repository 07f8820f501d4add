"""Who may see, decide and settle a stored call, and what each of them is told."""

import re
from typing import Any

from ..._base.text.messages import say
from ..._base.values.context import Context
from ..._base.values.results import Pending, Result
from ..._store.records import WAITING, Record, State
from ..setup import Setup
from . import views
from .journal import Journal

_RECORD_ID = re.compile(r"[0-9a-f]{32}")


def is_call_id(given: object) -> bool:
    if isinstance(given, Pending):
        raise TypeError("give the pending call's id, as in result.pending.id")
    return isinstance(given, str) and bool(_RECORD_ID.fullmatch(given))


def load(journal: Journal, call_id: object) -> Record | None:
    """The record as it is by now. It blocks."""
    record = journal.store.get(str(call_id)) if is_call_id(call_id) else None
    return record and journal.recovery.update_or_read(record)


def latest(journal: Journal, record: Record) -> Record:
    """An old id leads to the record that replaced it, but never decides that one."""
    while record.replaced_by and (successor := load(journal, record.replaced_by)):
        record = successor
    return record


def may_see(record: Record, person: Context) -> bool:
    """Who may see the card: the caller always, and a reviewer once the call has reached review."""
    reached_review = record.needs_review and _has_decision(record, "confirm")
    return _is_caller(record, person) or (reached_review and _is_reviewer(record, person))


def may_follow(record: Record, person: Context) -> bool:
    """A reviewer who has amended a call may also see what becomes of it, as logs would show it."""
    has_amended = _has_decision(record, "amend", person) and _is_reviewer(record, person)
    return may_see(record, person) or has_amended


def may_decide(record: Record, person: Context) -> bool:
    """Whether the call waits for this very person."""
    stage = State.CONFIRM if record.user_id == person.user_id else State.REVIEW
    return record.state == stage and may_see(record, person)


def may_settle(record: Record, person: Context) -> bool:
    return _is_colleague(record, person) and f"settle:{record.tool}" in person.permissions


def answer_for(person: Context, record: Record, setup: Setup, **fields: Any) -> Result:
    """The record's result, with as much of it as this person may have."""
    if record.state in WAITING:
        may_have_all = may_see(record, person)
    else:  # the reviewer who approved it was given the real result at the time
        may_have_all = _is_caller(record, person) or _has_decision(record, "approve", person)
    if may_have_all:
        return views.answer(record, setup, **fields)
    if views.has_data(record):
        fields["message"] = say("replay.not_yours", setup.options.language)
    return views.logged_answer(record, setup, **fields)


def tools_under(person: Context, right: str) -> list[str]:
    """The tools for which this person holds `approve` or `settle`."""
    prefix = f"{right}:"
    return sorted(
        held.removeprefix(prefix) for held in person.permissions if held.startswith(prefix)
    )


def _is_colleague(record: Record, person: Context) -> bool:
    return record.tenant_id == (person.tenant_id or "")


def _is_caller(record: Record, person: Context) -> bool:
    return _is_colleague(record, person) and record.user_id == person.user_id


def _is_reviewer(record: Record, person: Context) -> bool:
    return _is_colleague(record, person) and f"approve:{record.tool}" in person.permissions


def _has_decision(record: Record, action: str, person: Context | None = None) -> bool:
    made = (d for d in record.decisions if d["action"] == action)
    return any(person is None or decision["by"] == person.user_id for decision in made)
