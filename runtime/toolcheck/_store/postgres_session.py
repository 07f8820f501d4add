"""One PostgreSQL connection: its transactions, sent in as few round trips as possible.

Parameters are quoted by libpq on the client, so one round trip can carry several statements. Behind
a pooler nothing is left on the server's connection. On a direct one, statements are prepared.
"""

import contextlib
import functools
import math
import os
import re
import socket
import threading
import time
from collections.abc import Mapping
from typing import Any

import psycopg
import psycopg.adapt
import psycopg.generators

from .._base.threads import NoThread, Ticker, reset_after_fork
from .database import Rows

_PARAMETER = re.compile(r"(?<!:):([a-z_]\w*)")
_MAX_PREPARED = 100
_SETTINGS = (
    "SET default_transaction_isolation = 'read committed'",
    # A plan that was made while a table was small would go on reading all of it.
    "SET enable_seqscan = off",
    # Only a plain index scan drops the entries of calls that have ended.
    "SET enable_bitmapscan = off",
    "SET jit = off",
)
# Without an answer for this long after the server's own timeout, the server counts as silent.
_SILENCE_SECONDS = 2


class Silence(psycopg.OperationalError):
    """The server did not answer, and its connection was cut."""


class Session:
    """What is kept for as long as a connection lives."""

    def __init__(self, connection: Any, seconds: int) -> None:
        if not connection.autocommit:
            connection.rollback()  # what the host's own connect hook left open
            connection.autocommit = True
        self.connection, self.seconds = connection, seconds
        self._loader = psycopg.adapt.Transformer(connection)
        self._encoding = connection.info.encoding
        self._escaping = psycopg.pq.Escaping(connection.pgconn)
        self._names: dict[str, str | None] = {}  # None for a statement that was seen only once
        # A pooler makes up the process id that it announces.
        [(process_id,)] = self.send(["SELECT pg_backend_pid()"], seconds)
        self.is_direct = process_id == connection.info.backend_pid
        if self.is_direct:
            self.send([f"SET statement_timeout = {seconds * 1000}", *_SETTINGS], seconds)

    def text_of(self, sql: str, values: Mapping[str, Any]) -> str:
        """A statement with its values in it."""
        if not values:
            return sql
        pieces, names, numbered = _parsed(sql)
        if name := self._prepared(sql, numbered):
            return f"EXECUTE {name}({','.join([self._literal(values[n]) for n in names])})"
        return "".join(self._literal(values[p]) if i % 2 else p for i, p in enumerate(pieces))

    def send(self, statements: list[str], seconds: int) -> Rows:
        """The rows of the last statement. Without BEGIN, all of them are one transaction."""
        pgconn = self.connection.pgconn
        descriptor = pgconn.socket
        _watchdog.watch(descriptor, seconds + _SILENCE_SECONDS)
        try:
            # A cursor would add half as much again to a short statement.
            pgconn.send_query("; ".join(statements).encode(self._encoding))
            results = self.connection.wait(psycopg.generators.execute(pgconn))
        finally:
            if not _watchdog.release(descriptor):
                raise Silence("the server does not answer")
        for result in results:
            if result.status == psycopg.pq.ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result, self._encoding)
        if not results[-1].ntuples:
            return []
        self._loader.set_pgresult(results[-1])
        return self._loader.load_rows(0, results[-1].ntuples, tuple)

    def _prepared(self, sql: str, numbered: str) -> str | None:
        """Planning costs more than running, so a statement is prepared when it comes again."""
        if sql not in self._names:
            # The best plan for a page depends on its values, and pages are few.
            if self.is_direct and len(self._names) < _MAX_PREPARED and "LIMIT" not in sql:
                self._names[sql] = None
            return None
        if self._names[sql] is None:
            name = f"toolcheck_{os.urandom(4).hex()}"
            self.send([f"PREPARE {name} AS {numbered}"], self.seconds)
            self._names[sql] = name
        return self._names[sql]

    def _literal(self, value: Any) -> str:
        if type(value) is not str:
            return "NULL" if value is None else f"({value!r})"  # a number or a bool
        if "\0" in value:
            raise psycopg.DataError("PostgreSQL text cannot hold a NUL character")
        return self._escaping.escape_literal(value.encode(self._encoding)).decode(self._encoding)


@functools.lru_cache(maxsize=256)
def _parsed(sql: str) -> tuple[list[str], list[str], str]:
    """SQL and parameters in turn; the distinct parameters; and the SQL with `$1` and so on."""
    pieces = _PARAMETER.split(sql)
    names = list(dict.fromkeys(pieces[1::2]))
    return pieces, names, _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", sql)


class PostgresTransaction:
    """Holds back statements whose rows nobody reads, and sends them with the next round trip."""

    def __init__(self, session: Session, is_retry: bool, seconds: int) -> None:
        self.is_retry, self._session, self._seconds = is_retry, session, seconds
        self._held: list[str] = []
        self._has_begun = False

    def query(self, sql: str, values: Mapping[str, Any], *, alone: bool = False) -> Rows:
        self.execute(sql, values)
        return self._send(ends=alone)

    def execute(self, sql: str, values: Mapping[str, Any]) -> None:
        self._held.append(self._session.text_of(sql, values))

    def commit(self) -> None:
        if self._has_begun:
            self._held.append("COMMIT")
        if self._held:
            self._send(ends=True)

    def rollback(self) -> None:
        if self._has_begun:
            self._held = ["ROLLBACK"]
            self._send(ends=True)

    def _send(self, *, ends: bool) -> Rows:
        session, statements, self._held = self._session, self._held, []
        if not self._has_begun:
            limit, before = self._seconds * 1000, []
            if not ends:
                self._has_begun = True
                before = ["BEGIN", f"SET LOCAL idle_in_transaction_session_timeout = {limit}"]
            if not session.is_direct:
                before.append("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            if not session.is_direct or self._seconds != session.seconds:
                before.append(f"SET LOCAL statement_timeout = {limit}")
            statements = before + statements
        return session.send(statements, self._seconds)


class _Watchdog:
    """Cuts a connection whose server has gone silent, which no setting of libpq does."""

    def __init__(self) -> None:
        self._ticker = Ticker("watchdog", self._cut_overdue, 1.0)
        reset_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._deadlines: dict[int, float] = {}

    def watch(self, descriptor: int, seconds: float) -> None:
        with self._lock:
            self._deadlines[descriptor] = time.monotonic() + seconds
        with contextlib.suppress(NoThread):
            self._ticker.start()

    def release(self, descriptor: int) -> bool:
        """False if the connection was cut."""
        with self._lock:
            return self._deadlines.pop(descriptor, None) != math.inf

    def _cut_overdue(self) -> bool:
        with self._lock:
            for descriptor, deadline in self._deadlines.items():
                if deadline < time.monotonic():
                    self._deadlines[descriptor] = math.inf
                    with (
                        contextlib.suppress(OSError),
                        socket.socket(fileno=os.dup(descriptor)) as s,
                    ):
                        s.shutdown(socket.SHUT_RDWR)
            return bool(self._deadlines)


_watchdog = _Watchdog()
