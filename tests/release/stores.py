"""Loading the stores that the releases left behind."""

import contextlib
import sqlite3
import time

import psycopg
from toolcheck import Context

from release.released import FIRST, stored_by
from support.shared import read_lines

_TIMES = {"calls": ["created_at", "due_at"]}
_TIMES_OF_FORMAT_2 = {
    "calls": ["created_at", "due_at", "alive_until"],
    "budgets": ["empty_at"],
    "charges": ["taken_at"],
    "outbox": ["due_at"],
}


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


def load_store(release, url, age=60):
    """Fill an empty store as the release left it `age` seconds ago. Returns the calls, by name.

    After the default minute, waiting calls still wait, and the crashed call's lease has ended.
    """
    folder = stored_by(release) / kind_of(url)
    dump = (folder / "dump.sql").read_text("utf-8")
    with contextlib.closing(_connect(url)) as connection:
        if kind_of(url) == "sqlite":
            connection.executescript(f"PRAGMA journal_mode=WAL; {dump}")
        else:
            connection.execute(dump)
    [(newest,)] = execute(url, "SELECT max(created_at) FROM toolcheck_calls")
    shift = time.time() - age - newest
    for table, columns in (_TIMES if release == FIRST else _TIMES_OF_FORMAT_2).items():
        moved = ", ".join(f"{column} = {column} + {shift}" for column in columns)
        execute(url, f"UPDATE toolcheck_{table} SET {moved}")
    return {call["name"]: call for call in read_lines(folder / "calls.jsonl")}


class Upgraded:
    """Today's Toolbox on the old store. Calls go by the names that `traffic.py` gave them."""

    def __init__(self, release, bank, url, age, **options):
        self.url, self.calls, books = url, load_store(release, url, age), bank.Books()
        self.handler_keys = dict(execute(url, "SELECT id, handler_key FROM toolcheck_calls"))
        self.box, self.runs = bank.toolbox(books, store=url, **options), books.runs

    def id(self, name):
        return self.calls[name]["id"]

    def caller(self, name):
        return Context(**self.calls[name]["caller"])

    def outcome(self, name):
        return self.box.outcome(self.id(name), self.caller(name))

    def confirm(self, name):
        return self.box.confirm(self.id(name), self.caller(name))

    def send_again(self, name, **changes):
        call, caller = self.calls[name] | changes, self.caller(name)
        if "reply" in call:
            return self.box.respond("anthropic", call["reply"], caller, call["key"]).results[0]
        return self.box.call(call["tool"], call["arguments"], caller, call["key"])
