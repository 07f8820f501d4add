"""An event: one audit line, as a dict while we build it and as a value for the host."""

import os
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, TypeAlias

import jiter

from .._base.text.jsontext import copy_json
from .._base.text.strings import printable

Line: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
KINDS = (
    *("call", "confirm", "review", "amend", "reject", "settle"),
    *("start", "late", "expire", "fact"),
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Ids need to be distinct, not secret. A generator of our own cannot be seeded by accident.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


@dataclass(frozen=True, slots=True)
class Event:
    """One step of a call, masked. Its attributes are the fields of its audit line."""

    id: str = ""
    time: str = ""
    event: str = "call"
    trace_id: str = ""
    user_id: str | None = None
    tenant_id: str | None = None
    tool: str | None = None
    args: Any = None
    result: str = ""
    message: str = ""
    duration_ms: float = 0.0
    decided_by: str | None = None
    v: int = FORMAT_VERSION
    errors: tuple[str, ...] = ()
    violations: tuple[Mapping[str, str], ...] = ()
    repairs: tuple[Mapping[str, str], ...] = ()
    defaulted: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    contract_digest: str | None = None
    call_id: str | None = None
    replaces: str | None = None
    request_trace_id: str | None = None
    replayed: bool = False
    decision: str | None = None
    reason: str | None = None
    took_effect: bool | None = None
    metadata: Any = None
    candidate: Mapping[str, Any] | None = None
    rule: str | None = None
    checks: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    bad_result: tuple[Mapping[str, str], ...] = ()
    _line: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The audit line, as JSON data."""
        return dict(copy_json(dict(self._line)))


_FIELDS = frozenset(f.name for f in fields(Event)) - {"_line"}
_HOLD_ANY_JSON = ("args", "metadata")


def as_event(line: Line) -> Event:
    """The event for a line that was read or parsed, and that nobody else holds."""
    stated: dict[str, Any] = {
        name: tuple(value) if type(value) is list and name not in _HOLD_ANY_JSON else value
        for name, value in copy_json(line).items()
        if name in _FIELDS
    }
    return Event(**stated, _line=line)


def new_trace_id() -> str:
    return _random.getrandbits(128).to_bytes(16).hex()


def stamp(at: float | None = None) -> tuple[str, str]:
    """The time now, or the earlier one `at`, and an event id that sorts by it."""
    microseconds = time.time_ns() // 1000
    if at is not None:
        microseconds = min(microseconds, round(at * 1e6))
    digits = str(microseconds)
    unique = _random.getrandbits(48).to_bytes(6).hex()
    return f"{_second(microseconds // 10**6)}.{digits[-6:]}Z", digits + unique


def first_id_at(moment: datetime) -> str:
    """What the ids of this moment start with. Those of earlier events sort before it."""
    microseconds = (moment.astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)
    return f"{min(max(microseconds, 0), 10**16 - 1):016}"


@lru_cache(maxsize=2)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def encoded(line: Line) -> bytes:
    """One line of JSON, without its line break, that hides nothing and cannot drive a terminal."""
    data = jiter.to_json(line)
    return data if data.isascii() and 0x7F not in data else printable(data.decode()).encode()
