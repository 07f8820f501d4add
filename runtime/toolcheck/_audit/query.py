"""What a search of the audit log asks for, the same for a file and for the table."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from .._base.text.search import folded, mentions
from .event import Line, first_id_at

OnDamage = Callable[[int], None]

# Messages and errors are left out: their examples, such as an order number, would match every line.
_SEARCHED = (
    "targets",
    "reason",
    "args",
    "tool",
    "result",
    "user_id",
    "decided_by",
    "rule",
    "checks",
)
_IDS = ("trace_id", "request_trace_id", "call_id")
_TEXTS = ("id", "event", "user_id", "tenant_id", "tool", "message", "decided_by", "reason")
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys((*_IDS, *_TEXTS, "replaces", "rule"), (str, type(None))),
    **dict.fromkeys(("errors", "violations", "targets", "checks", "changed"), (list,)),
}

#: The kinds of event that can have only these codes.
_CODES = {"start": ("STARTED",), "expire": ("CONFIRMATION_EXPIRED", "OUTCOME_UNKNOWN")}


class Query(NamedTuple):
    trace_id: str | None = None
    call_id: str | frozenset[str] | None = None
    user_id: str | None = None
    tenant_id: str | None = None  # the empty text stands for the events without a tenant
    tool: str | None = None
    code: str | None = None
    text: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    after: str | None = None
    newest_first: bool = False
    event: str | None = None
    #: For what a person typed. A program's ids are exact, since `Ann` may not be `ann`.
    any_case: bool = False

    @property
    def call_ids(self) -> Collection[str] | None:
        return (self.call_id,) if isinstance(self.call_id, str) else self.call_id

    def id_range(self) -> tuple[str, str]:
        """The ids that are wanted lie between these two."""
        low = first_id_at(self.since) if self.since else "0"
        high = first_id_at(self.until + timedelta(microseconds=1)) if self.until else "a"
        if self.after and self.newest_first:
            return low, min(high, self.after)
        return max(low, self.after or low), high

    def matches(self, line: Line) -> bool:
        """Whether a line passes every filter but those on its time."""
        get, calls = line.get, self.call_ids
        return (
            self.trace_id in (None, get("trace_id"), get("request_trace_id"))
            and (calls is None or get("call_id") in calls or get("replaces") in calls)
            and self._names(self.user_id, get("user_id"), get("decided_by"))
            and self.tenant_id in (None, get("tenant_id") or "")
            and self._names(self.tool, get("tool"))
            and self.code in (None, get("result"))
            and self.event in (None, get("event"))
            and (not self.text or mentions(searched_values(line), self.text))
        )

    def line_test(self) -> Callable[[Line], bool]:
        """`matches` with the period too, for lines that may have no id."""
        earliest, latest = _stamp(self.since) or "", _stamp(self.until) or "~"
        return lambda line: earliest <= line["time"] <= latest and self.matches(line)

    def whole_calls(self) -> "Query":
        """Only the filters on which all the events of a call agree."""
        return Query(tenant_id=self.tenant_id, tool=self.tool, any_case=self.any_case)

    def contradiction(self) -> str | None:
        """Why no event can pass these filters, in English."""
        if self.since and self.until and self.since > self.until:
            return "The period ends before it starts."
        if self.event and self.code:
            codes = _CODES.get(self.event)
            if self.code not in codes if codes else self.code == "STARTED":
                return "That kind of event never has that code."
        return None

    def _names(self, wanted: str | None, *names: Any) -> bool:
        if wanted is None or wanted in names:
            return True
        return self.any_case and any(type(n) is str and folded(n) == folded(wanted) for n in names)


def _stamp(time: datetime | None) -> str | None:
    """A time as events write it, which sorts as text."""
    return f"{time.astimezone(UTC).isoformat(timespec='microseconds')[:-6]}Z" if time else None


def is_event(line: Any) -> bool:
    """Whether what a line of JSON holds can be read as an event."""
    if type(line) is not dict or not (type(line.get("time")) is type(line.get("result")) is str):
        return False
    return all(type(value) in _TYPES[name] for name, value in line.items() if name in _TYPES)


def searched_values(line: Line) -> list[Any]:
    return [line.get(name) for name in (*_IDS, *_SEARCHED)]
