"""Loading the stores that the release left behind."""

import contextlib
import sqlite3
import time

import psycopg

from release.released import STORED
from support.shared import read_lines


def execute(url, statement):
    """Run one statement on a store, and return its rows."""
    with contextlib.closing(_connect(url)) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def _connect(url):
    if kind_of(url) == "sqlite":
        return sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
    return psycopg.connect(url, autocommit=True)


def kind_of(url):
    return "sqlite" if url.startswith("sqlite") else "postgres"


def load_store(url, age=60):
    """Fill an empty store as the release left it `age` seconds ago. Returns the calls, by name.

    After the default minute, waiting calls still wait, and the crashed call's lease has ended.
    """
    folder = STORED / kind_of(url)
    dump = (folder / "dump.sql").read_text("utf-8")
    with contextlib.closing(_connect(url)) as connection:
        if kind_of(url) == "sqlite":
            connection.executescript(f"PRAGMA journal_mode=WAL; {dump}")
        else:
            connection.execute(dump)
    [(newest,)] = execute(url, "SELECT max(created_at) FROM toolcheck_calls")
    shift = time.time() - age - newest
    moved = f"created_at = created_at + {shift}, due_at = due_at + {shift}"
    execute(url, f"UPDATE toolcheck_calls SET {moved}")
    return {call["name"]: call for call in read_lines(folder / "calls.jsonl")}
