"""One tenant's part of the audit log: searched, and counted by tool and result code."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias

from .._events.search import AuditLog
from .._text.strings import as_json
from .._values.results import UnavailableError

Record: TypeAlias = dict[str, Any]

_ACCEPTED = ("OK", "NEED_CONFIRM", "NEED_REVIEW", "IN_PROGRESS")
# Errors can name a model's own keys, so there is no end to how many differ.
_MAX_ERRORS_COUNTED = 1000


@dataclass(frozen=True, slots=True)
class Tally:
    """How the calls of one tool ended. Without a `tool`, those that named none that exists."""

    tool: str | None
    codes: tuple[tuple[str, int], ...]
    commonest_error: tuple[str, int] | None

    @property
    def total(self) -> int:
        return sum(count for _, count in self.codes)

    @property
    def failed(self) -> int:
        return sum(count for code, count in self.codes if code not in _ACCEPTED)


@dataclass(frozen=True, slots=True)
class Found:
    """`records` is the newest page of the `total` that match, and `tallies` counts them all."""

    records: tuple[Record, ...]
    has_older: bool
    total: int
    tallies: tuple[Tally, ...]


def records_of(
    path: Path,
    tenant_id: str | None,
    equal: Mapping[str, str],
    *,
    since: datetime | None = None,
    text: str = "",
) -> Iterator[Record]:
    """Raises `UnavailableError`. Having no tenant is a tenant of its own, not a wildcard."""
    wanted = text.casefold()
    try:
        filters: dict[str, Any] = {"code" if k == "result" else k: v for k, v in equal.items()}
        for event in AuditLog(path).search(**filters, since=since):
            record = event.to_dict()
            is_ours = (record.get("tenant_id") or "") == (tenant_id or "")
            if is_ours and (not wanted or wanted in as_json(list(record.values())).casefold()):
                yield record
    except OSError as error:
        raise UnavailableError(f"cannot read the audit log {path}: {error.strerror}") from error


def summarise(records: Iterator[Record], page_size: int, before: str = "") -> Found:
    """One pass, which holds only a page of records. A merged log need not be in order."""
    codes: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    errors: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    total = 0

    def counted() -> Iterator[Record]:
        nonlocal total
        for record in records:
            total += 1
            # Decisions and starts are not the model's doing, and would count a call twice.
            if record.get("event") == "call":
                code = str(record.get("result"))
                tool = None if code == "UNKNOWN_TOOL" else str(record.get("tool"))
                codes[tool][code] += 1
                for error in map(str, record.get("errors") or ()):
                    if error in errors[tool] or len(errors[tool]) < _MAX_ERRORS_COUNTED:
                        errors[tool][error] += 1
            if not before or record["time"] < before:
                yield record

    newest = heapq.nlargest(page_size + 1, counted(), key=lambda record: record["time"])
    tallies = [_tally(tool, codes[tool], errors[tool]) for tool in codes]
    tallies.sort(key=lambda tally: (-tally.failed, -tally.total))
    return Found(tuple(newest[:page_size]), len(newest) > page_size, total, tuple(tallies))


def _tally(tool: str | None, codes: Counter[str], errors: Counter[str]) -> Tally:
    in_order = sorted(codes.most_common(), key=lambda entry: entry[0] in _ACCEPTED)
    return Tally(tool, tuple(in_order), next(iter(errors.most_common(1)), None))
