"""What a search of the audit log asks for, the same for a file and for the table."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from .event import Line, first_id_at

OnDamage = Callable[[int], None]

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# Messages and errors are left out: their examples, such as an order number, would match every line.
_SEARCHED = ("targets", "reason", "args", "tool", "result", "user_id", "decided_by")
_IDS = ("trace_id", "request_trace_id", "call_id")
_TEXTS = ("id", "event", "user_id", "tenant_id", "tool", "message", "decided_by", "reason")
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys((*_IDS, *_TEXTS, "replaces", "rule"), (str, type(None))),
    **dict.fromkeys(("errors", "violations", "targets", "checks", "changed"), (list,)),
}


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
            and self.user_id in (None, get("user_id"), get("decided_by"))
            and self.tenant_id in (None, get("tenant_id") or "")
            and self.tool in (None, get("tool"))
            and self.code in (None, get("result"))
            and (not self.text or mentions(searched_values(line), self.text))
        )


def is_event(line: Any) -> bool:
    """Whether what a line of JSON holds can be read as an event."""
    if type(line) is not dict or not (type(line.get("time")) is type(line.get("result")) is str):
        return False
    return all(type(value) in _TYPES[name] for name, value in line.items() if name in _TYPES)


def searched_values(line: Line) -> list[Any]:
    return [line.get(name) for name in (*_IDS, *_SEARCHED)]


def mentions(value: Any, query: str) -> bool:
    """Whether the texts and numbers in a JSON value hold all the words of a query between them."""
    if terms := search_terms(query):
        text = searchable_text(value)
        return all(term in text for term in terms)
    return any(query.strip() in text for text in texts_in(value))


def searchable_text(value: Any) -> str:
    """The words of a JSON value, in which each of a query's `search_terms` is a substring."""
    return "|".join(map(_spaced, texts_in(value)))


def search_terms(query: str) -> list[str]:
    """What was typed without a space, such as `19.99` or `订单`, is one term, and stays together.

    A term holds only letters, digits and spaces. A query of nothing but symbols has no term.
    """
    return [term for term in map(_spaced, query.split()) if not term.isspace()]


def _spaced(text: str) -> str:
    # A space on each side of every word, so that only whole words match.
    return f" {' '.join(words_of(text))} "


def words_of(text: str) -> list[str]:
    return WORD.findall(folded(text))


def folded(text: str) -> str:
    """The same for each case of a letter, and for its full-width and its usual form."""
    return unicodedata.normalize("NFKC", text).casefold()


def texts_in(value: Any) -> Iterator[str]:
    values = [value]
    for member in values:
        if isinstance(member, dict):
            values += member.values()
        elif isinstance(member, list | tuple):
            values += member
        elif type(member) in (str, int, float, Decimal):
            yield str(member)
