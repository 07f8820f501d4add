"""Reading the audit log back."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .._text.jsontext import JsonError, parse_json


def search_audit(
    path: Path,
    *,
    equal: Mapping[str, str | None] | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    on_damage: Callable[[int], None] | None = None,
) -> Iterator[dict[str, Any]]:
    """The records, oldest first, whose fields have the values in `equal`, within the times.

    A filter on `user_id` also finds what that user decided. `on_damage` gets the number of each
    line that is not a record, such as one that a full disk cut short.
    """
    wanted = dict(equal or {})
    user = wanted.pop("user_id", None)
    earliest, latest = _stamp(since) or "", _stamp(until) or "~"
    if not path.exists():
        return
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            record = _record(line)
            if record is None:
                if on_damage and line.strip():
                    on_damage(number)
            elif (
                earliest <= record["time"] <= latest
                and all(record.get(field) == value for field, value in wanted.items())
                and (user is None or user in (record.get("user_id"), record.get("decided_by")))
            ):
                yield record


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        record = parse_json(line)
    except JsonError:
        return None
    return record if isinstance(record, dict) and isinstance(record.get("time"), str) else None


def _stamp(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ") if moment else None
