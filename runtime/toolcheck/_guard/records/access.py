"""Who may see, decide and settle a stored call."""

import re

from ..._base.values.context import Context
from ..._base.values.results import Pending
from ..._store.records import Record, State
from .journal import Journal

_RECORD_ID = re.compile(r"[0-9a-f]{32}")


def is_call_id(given: object) -> bool:
    if isinstance(given, Pending):
        raise TypeError("give the pending call's id, as in result.pending.id")
    return isinstance(given, str) and bool(_RECORD_ID.fullmatch(given))


def load(journal: Journal, call_id: object) -> Record | None:
    """The record as it is by now. It blocks."""
    return journal.upkeep.current(journal.store.get(str(call_id))) if is_call_id(call_id) else None


def latest(journal: Journal, record: Record) -> Record:
    """An old id leads to the record that replaced it, but never decides that one."""
    while record.replaced_by and (successor := load(journal, record.replaced_by)):
        record = successor
    return record


def may_see(record: Record, person: Context) -> bool:
    """The caller always may; a reviewer, once the call has reached review."""
    if record.tenant_id != (person.tenant_id or ""):
        return False
    reached_review = record.needs_review and any(d["action"] == "confirm" for d in record.decisions)
    is_reviewer = reached_review and f"approve:{record.tool}" in person.permissions
    return record.user_id == person.user_id or bool(is_reviewer)


def may_decide(record: Record, person: Context) -> bool:
    """Whether the call waits for this very person's word."""
    stage = State.CONFIRM if record.user_id == person.user_id else State.REVIEW
    return record.state == stage and may_see(record, person)


def may_settle(record: Record, person: Context) -> bool:
    is_colleague = record.tenant_id == (person.tenant_id or "")
    return is_colleague and f"settle:{record.tool}" in person.permissions


def tools_under(person: Context, right: str) -> list[str]:
    """The tools for which this person holds `approve` or `settle`."""
    prefix = f"{right}:"
    return sorted(
        held.removeprefix(prefix) for held in person.permissions if held.startswith(prefix)
    )
