"""Audit lines in a table that all machines share.

Each event is also filed under a few terms: numbers that stand for its trace, its kind, each of its
words and so on. A search walks its rarest term's events in time, so its cost does not grow with
the table, and it needs nothing that SQLite or PostgreSQL lacks.

Events are never filed again, so a search also asks for the terms that an earlier release used.
"""

import json
from collections.abc import Iterable, Iterator
from typing import TypeVar

from .._base.text.search import WORD, term_for, texts_in, words_of
from .._store.database import Database, Statement, listed
from .event import Line
from .query import OnDamage, Query, is_event, searched_values

T = TypeVar("T")

# An event with more words is filed as wordy instead, and every search for text has to read it.
_MAX_WORDS = 2000
_MAX_TRIED = 8
_FIRST_PAGE, _PAGE = 100, 1000
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}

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
    calls = query.call_ids
    for ids in _walk(database, query) if calls is None else _ids_of_calls(database, query, calls):
        yield from filter(query.matches, _lines(database, ids, query.newest_first, on_damage))


def _walk(database: Database, query: Query) -> Iterator[list[str]]:
    """Batches of ids, in order, among which are all the events that the query could match.

    Each batch is that of the group which is rarest just there: the one whose ids reach furthest.
    """
    (low, high), size, groups = query.id_range(), _FIRST_PAGE, _term_groups(query)
    order, furthest = ("DESC", min) if query.newest_first else ("ASC", max)
    while True:
        batches, under = [], dict[int | None, list[str]]()
        for group in groups:
            for term in group - under.keys():
                sql = f"{_ALL if term is None else _UNDER_TERM} {order} LIMIT :size"
                rows = database.query(sql, {"term": term, "low": low, "high": high, "size": size})
                under[term] = [row[0] for row in rows]
            found = {event_id for term in group for event_id in under[term]}
            batches.append(sorted(found, reverse=query.newest_first)[:size])
            if len(found) < size:
                yield batches[-1]
                return
        yield (ids := furthest(batches, key=lambda batch: batch[-1]))
        low, high = (low, ids[-1]) if query.newest_first else (ids[-1], high)
        size = min(2 * size, _PAGE)


def _ids_of_calls(database: Database, query: Query, calls: Iterable[str]) -> Iterator[list[str]]:
    (low, high), found = query.id_range(), set[str]()
    for some in _in_pages([term_for("id", call_id) for call_id in calls]):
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
        term_for("in tenant", tenant),
        term_for("event", line["event"], tenant),
        term_for("code", line["result"]),
        term_for("code", line["result"], tenant),
    }
    ids = ("trace_id", "request_trace_id", "call_id", "replaces")
    terms |= {term_for("id", line[name]) for name in ids if line.get(name)}
    words = {word for text in texts_in(searched_values(line)) for word in words_of(text)}
    if len(words) > _MAX_WORDS:
        return terms | {term_for("wordy")}
    return terms | {term_for("word", word) for word in words}


def _term_groups(query: Query) -> list[set[int | None]]:
    """Every event that the query could match has a term from each of these groups."""
    if query.trace_id is not None:
        return [{term_for("id", query.trace_id)}]
    # The names of users and tools are among an event's words, which have no case.
    groups = [g for text in (query.text, query.user_id, query.tool) for g in _word_groups(text)]
    tenant = () if query.tenant_id is None else (query.tenant_id,)
    if query.code:
        groups.append({term_for("code", query.code, *tenant)})
    if tenant:
        # "tenant" is only on the events of an earlier release, which were not filed by their kind.
        own = (
            term_for("event", query.event, *tenant)
            if query.event
            else term_for("in tenant", *tenant)
        )
        groups.append({own, term_for("tenant", *tenant)})
    return groups or [{None}]


def _word_groups(text: str | None) -> Iterator[set[int | None]]:
    words = set(words_of(text or ""))
    # An earlier release filed words as they were written, such as in full-width digits.
    as_typed = sorted(set(WORD.findall((text or "").casefold())) - words)[:1]
    # A walk stops at the first group that runs out, so the words that may be ids come first.
    for word in sorted(words, key=lambda word: (word.isalpha(), -len(word), word))[:_MAX_TRIED]:
        spellings = (word, word.translate(_FULL_WIDTH), *as_typed)
        yield {term_for("wordy"), *(term_for("word", spelling) for spelling in spellings)}
