"""Putting lines in order on disk, so that a log of any length takes the same memory."""

import contextlib
import pickle
import sqlite3
from collections.abc import Iterable, Iterator

from .._base.values.results import UnavailableError
from .event import Line


@contextlib.contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """A private database that moves to a temporary file once it outgrows its cache."""
    try:
        # A streamed response is advanced by one thread after another.
        with contextlib.closing(sqlite3.connect("", check_same_thread=False)) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise UnavailableError(f"cannot sort the audit log in a temporary file: {error}") from error


def as_key(text: str) -> bytes:
    """A damaged log can hold half of a surrogate pair, which SQLite does not take as text."""
    return text.encode(errors="surrogatepass")


def in_order(lines: Iterable[Line], newest_first: bool) -> Iterator[Line]:
    with scratch_database() as database:
        database.execute("CREATE TABLE lines (id, line)")
        database.execute("CREATE INDEX by_id ON lines (id)")
        rows = ((as_key(line["id"]), pickle.dumps(line)) for line in lines)
        database.executemany("INSERT INTO lines VALUES (?, ?)", rows)
        order = "DESC" if newest_first else "ASC"
        for (line,) in database.execute(f"SELECT line FROM lines ORDER BY id {order}"):
            yield pickle.loads(line)
