"""Audit lines in a table that all machines share.

Each event is also filed under a few terms: numbers that stand for its trace, its user, each of its
words and so on. A search walks its rarest term's events in time, so its cost does not grow with
the table, and it needs nothing that SQLite or PostgreSQL lacks.
"""

import hashlib
import heapq
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from .._store.database import Database, Statement, listed
from .event import Line
from .query import OnDamage, Query, is_event, searched_values, texts_in, words_of

T = TypeVar("T")

# An event with more words is filed as wordy instead, and every search for text has to read it.
_MAX_WORDS = 2000
_MAX_TRIED = 8
_FIRST_PAGE, _PAGE = 100, 1000

_ADD = "INSERT INTO toolcheck_events VALUES (:id, :line) ON CONFLICT DO NOTHING"
_ALL = "SELECT id FROM toolcheck_events WHERE id > :low AND id < :high ORDER BY id"
_UNDER_TERM = """SELECT event_id FROM toolcheck_event_terms
    WHERE term = :term AND event_id > :low AND event_id < :high ORDER BY event_id"""


class TableDestination:
    may_block = True

    def __init__(self, database: Database) -> None:
        self.database = database

    def ready(self) -> None:
        pass

    def write(self, line: bytes) -> None:
        self.database.execute(adding(line))

    def close(self) -> None:
        self.database.close()


def adding(line: bytes) -> list[Statement]:
    """The statements that add an event. Running them twice adds it once."""
    parsed = json.loads(line)
    rows = ", ".join(f"({term}, :id)" for term in _terms(parsed))
    return [
        Statement(_ADD, {"id": parsed["id"], "line": line.decode()}),
        Statement(
            f"INSERT INTO toolcheck_event_terms VALUES {rows} ON CONFLICT DO NOTHING",
            {"id": parsed["id"]},
        ),
    ]


def search_table(database: Database, query: Query, on_damage: OnDamage | None) -> Iterator[Line]:
    """Raises `UnavailableError`."""

    def read(batches: Iterable[list[str]]) -> Iterator[Line]:
        for ids in batches:
            yield from _lines(database, ids, query.newest_first, on_damage)

    if query.call_ids is not None:
        return filter(query.matches, read(_ids_of_calls(database, query, query.call_ids)))
    walks = [read(_walk(database, query, terms)) for terms in _alternatives(query)]
    in_order = heapq.merge(*walks, key=lambda line: line["id"], reverse=query.newest_first)
    # One event can turn up on two walks.
    distinct = (next(same) for _, same in itertools.groupby(in_order, lambda line: line["id"]))
    return filter(query.matches, distinct)


def _walk(database: Database, query: Query, terms: Sequence[int | None]) -> Iterator[list[str]]:
    """Batches of ids, in order, among which are all the events that have every one of the terms.

    Each batch is that of the term which is rarest just there: the one whose ids reach furthest.
    """
    (low, high), size = query.id_range(), _FIRST_PAGE
    order, furthest = ("DESC", min) if query.newest_first else ("ASC", max)
    while True:
        batches = []
        for term in terms:
            sql = f"{_ALL if term is None else _UNDER_TERM} {order} LIMIT :size"
            rows = database.query(sql, {"term": term, "low": low, "high": high, "size": size})
            batches.append([row[0] for row in rows])
            if len(rows) < size:
                yield batches[-1]
                return
        yield (ids := furthest(batches, key=lambda batch: batch[-1]))
        low, high = (low, ids[-1]) if query.newest_first else (ids[-1], high)
        size = _PAGE


def _ids_of_calls(database: Database, query: Query, calls: Iterable[str]) -> Iterator[list[str]]:
    (low, high), found = query.id_range(), set[str]()
    for some in _in_pages([_term("id", call_id) for call_id in calls]):
        terms = listed("term", some)
        sql = f"SELECT event_id FROM toolcheck_event_terms WHERE term IN ({terms.sql})"
        found.update(row[0] for row in database.query(sql, terms.values))
    return _in_pages(sorted((i for i in found if low < i < high), reverse=query.newest_first))


def _in_pages(values: list[T]) -> Iterator[list[T]]:
    return (values[start : start + _PAGE] for start in range(0, len(values), _PAGE))


def _lines(
    database: Database, ids: list[str], newest_first: bool, on_damage: OnDamage | None
) -> Iterator[Line]:
    if not ids:
        return
    wanted = listed("id", ids)
    sql = f"SELECT id, line FROM toolcheck_events WHERE id IN ({wanted.sql})"
    for event_id, text in sorted(database.query(sql, wanted.values), reverse=newest_first):
        try:
            line = json.loads(text)
        except ValueError:
            line = None
        if is_event(line) and line.get("id") == event_id:
            yield line
        elif on_damage:
            on_damage(0)


def _terms(line: Line) -> set[int]:
    tenant = line["tenant_id"] or ""
    terms = {
        _term("tenant", tenant),
        _term("tool", line["tool"]),
        _term("tool", line["tool"], tenant),
        _term("code", line["result"]),
        _term("code", line["result"], tenant),
    }
    for kind, names in (
        ("id", ("trace_id", "request_trace_id", "call_id", "replaces")),
        ("user", ("user_id", "decided_by")),
    ):
        terms |= {_term(kind, line[name]) for name in names if line.get(name)}
    words = {word for text in texts_in(searched_values(line)) for word in words_of(text)}
    if len(words) > _MAX_WORDS:
        return terms | {_term("wordy")}
    return terms | {_term("word", word) for word in words}


def _alternatives(query: Query) -> list[Sequence[int | None]]:
    """Every event that the query could match has all the terms of one of these lists."""
    if query.trace_id is not None:
        return [[_term("id", query.trace_id)]]
    tenant = () if query.tenant_id is None else (query.tenant_id,)
    terms = [_term("user", query.user_id)] if query.user_id else []
    scoped = [("code", query.code), ("tool", query.tool)]
    terms += [_term(kind, value, *tenant) for kind, value in scoped if value]
    if tenant and not (query.code or query.tool):
        terms.append(_term("tenant", *tenant))
    if words := set(words_of(query.text or "")):
        # A walk stops at the first term that runs out, so those that may be ids come first.
        likely = sorted(words, key=lambda word: (word.isalpha(), -len(word), word))[:_MAX_TRIED]
        return [[*(_term("word", word) for word in likely), *terms], [_term("wordy"), *terms]]
    return [terms or [None]]


def _term(*parts: str | None) -> int:
    spelt = "\0".join(part or "" for part in parts).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(spelt, digest_size=8).digest(), signed=True)
