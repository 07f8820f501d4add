"""Which changes a webhook's receiver hears of. They follow from the change, so none is missed."""

from collections.abc import Iterator
from typing import Any

from ..._store.records import WAITING, Record, State
from ..._store.store import Change
from .views import as_call_record, status


def notices_of(change: Change, language: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The kind of each message, with the masked record that it is about."""
    before, after = change.before, change.after
    if before is None or after is None:
        return
    if len(after.decisions) > len(before.decisions):
        yield "call.decided", _shown(after, language)
    if before.state != after.state:
        if after.state in WAITING and before.state in (State.NEW, *WAITING):
            yield "call.waiting", _shown(after, language)
        elif after.state == State.EXPIRED:
            yield "call.expired", _shown(after, language)
        elif after.state == State.UNKNOWN:
            yield "call.unknown", _shown(after, language)
    if change.successor:
        yield "call.waiting", _shown(change.successor, language)


def _shown(record: Record, language: str) -> dict[str, Any]:
    shown = as_call_record(record, status(record, language), with_pending=False).to_dict()
    del shown["pending"]
    return shown
