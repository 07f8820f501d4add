"""Audit lines in a table that all machines share.

Each event is also filed under a few terms: numbers that stand for its trace, its user, each of its
words and so on. A search walks one term's events in order of time, so its cost does not grow with
the table, and it needs nothing that SQLite or PostgreSQL lacks.
"""

import hashlib
import heapq
import json
from collections.abc import Iterator

from .._store.database import Database, Statement, listed
from .event import Line
from .query import Query, searched_values, texts_in, words_of

_MAX_WORDS = 200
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


def search_table(database: Database, query: Query) -> Iterator[Line]:
    """Raises `UnavailableError`."""
    walks = [_lines_under(database, query, term) for term in _narrowest_terms(query)]
    in_order = heapq.merge(*walks, key=lambda line: line["id"], reverse=query.newest_first)
    return filter(query.matches, in_order)


def _lines_under(database: Database, query: Query, term: int | None) -> Iterator[Line]:
    (low, high), size = query.id_range(), _FIRST_PAGE
    order = "DESC" if query.newest_first else "ASC"
    sql = f"{_ALL if term is None else _UNDER_TERM} {order} LIMIT :size"
    while rows := database.query(sql, {"term": term, "low": low, "high": high, "size": size}):
        ids = listed("id", (row[0] for row in rows))
        read = f"SELECT line FROM toolcheck_events WHERE id IN ({ids.sql}) ORDER BY id {order}"
        yield from (json.loads(line) for (line,) in database.query(read, ids.values))
        if len(rows) < size:
            return
        low, high = (low, rows[-1][0]) if query.newest_first else (rows[-1][0], high)
        size = _PAGE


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


def _narrowest_terms(query: Query) -> list[int | None]:
    """Terms that hold every event that the query could match, and few others."""
    tenant = () if query.tenant_id is None else (query.tenant_id,)
    if some_id := query.trace_id or query.call_id:
        return [_term("id", some_id)]
    if words := words_of(query.text or ""):
        rarest = max(words, key=lambda word: (any(map(str.isdigit, word)), len(word)))
        return [_term("word", rarest), _term("wordy")]
    if query.user_id:
        return [_term("user", query.user_id)]
    if query.code and not (query.tool and query.code in ("OK", "STARTED")):
        return [_term("code", query.code, *tenant)]
    if query.tool:
        return [_term("tool", query.tool, *tenant)]
    return [_term("tenant", *tenant) if tenant else None]


def _term(*parts: str | None) -> int:
    spelt = "\0".join(part or "" for part in parts).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(spelt, digest_size=8).digest(), signed=True)
