"""One PostgreSQL connection: its settings, its transactions, and its time limits."""

import contextlib
import functools
import math
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from .._base.threads import NoThread, Ticker, reset_after_fork
from .._base.values.results import UnavailableError
from .database import Rows, Transaction

T = TypeVar("T")

_PARAMETER = re.compile(r"(?<!:):([a-z_]\w*)")
_DIRECT_SETTINGS = (
    "SET default_transaction_isolation = 'read committed'",
    # A prepared statement that was planned while its table was small would keep scanning all of it.
    "SET enable_seqscan = off",
    # A plain index scan marks the entries of ended calls as dead, and a bitmap scan does not.
    "SET enable_bitmapscan = off",
    "SET jit = off",
)
# How much longer than the server's own timeout we wait before we cut the connection.
_GRACE_SECONDS = 2


class NoAnswer(psycopg.OperationalError):
    """The server did not answer in time, so the connection was cut."""


class Session:
    """A connection that runs one transaction at a time.

    A direct connection is set up once. Behind a pooler, each transaction may get another server
    connection, which other clients use too. So there it brings its own settings, and nothing is
    prepared.
    """

    def __init__(self, connection: psycopg.Connection[Any], seconds: int) -> None:
        self.connection, self.is_retry = connection, False
        self._usual_seconds = self._seconds = seconds
        self._is_direct = False
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise

    def _set_up(self) -> None:
        connection, info = self.connection, self.connection.info
        # SQL_ASCII stores whatever bytes it is given, so it can hold UTF-8 too.
        if (encoding := info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise UnavailableError(
                f"cannot use the store: the database's encoding is {encoding}, which cannot hold "
                "every text; use a UTF8 database, and restore any toolcheck_* tables into it"
            )
        connection.commit()  # keeps the settings that an engine's connect hook has made
        connection.autocommit = True
        self._cursor = psycopg.Cursor(connection, row_factory=tuple_row)
        if info.parameter_status("client_encoding") != "UTF8":
            self._send("SET client_encoding = 'UTF8'")  # poolers keep this one for each client
        # A pooler makes up the process id that it announces.
        self._is_direct = self._send("SELECT pg_backend_pid()") == [(info.backend_pid,)]
        if self._is_direct:
            self._send("; ".join([*_DIRECT_SETTINGS, _settings(self._seconds, is_local=False)]))
        else:
            connection.prepare_threshold = None

    @property
    def is_idle(self) -> bool:
        return self.connection.info.transaction_status == TransactionStatus.IDLE

    def close(self) -> None:
        self.connection.close()

    def transact(self, work: Callable[[Transaction], T], is_retry: bool, seconds: int | None) -> T:
        self.is_retry, self._seconds = is_retry, seconds or self._usual_seconds
        self._has_begun = False
        try:
            value = work(self)
        except Exception:
            if self._has_begun and not self.connection.closed:
                self._send("ROLLBACK")
            raise
        if self._has_begun:
            self._send("COMMIT")
        return value

    def query(self, sql: str, values: Mapping[str, Any], *, alone: bool = False) -> Rows:
        is_set_up = self._is_direct and self._seconds == self._usual_seconds
        if not (self._has_begun or (alone and is_set_up)):
            self._has_begun = True
            begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
            self._send(
                begin if is_set_up else f"{begin}; {_settings(self._seconds, is_local=True)}"
            )
        return self._send(_in_psycopg_style(sql), values) if values else self._send(sql)

    def execute(self, sql: str, values: Mapping[str, Any]) -> None:
        self.query(sql, values)

    def _send(self, sql: str, values: Mapping[str, Any] | None = None) -> Rows:
        descriptor, cursor = self.connection.fileno(), self._cursor
        # The best plan for a page of rows depends on its values, so it is planned each time.
        may_prepare = values and "LIMIT" not in sql
        _watchdog.watch(descriptor, self._seconds + _GRACE_SECONDS)
        try:
            cursor.execute(sql, values, prepare=None if may_prepare else False)
        finally:
            if not _watchdog.release(descriptor):
                raise NoAnswer("the server does not answer")
        return [] if cursor.rownumber is None else cursor.fetchall()


def _settings(seconds: int, *, is_local: bool) -> str:
    """Time limits, and commits that survive a crash: a handler runs on the strength of one."""
    return f"""SELECT set_config('statement_timeout', '{seconds}s', {is_local}),
        set_config('idle_in_transaction_session_timeout', '{seconds}s', {is_local}),
        set_config('synchronous_commit',
            replace(current_setting('synchronous_commit'), 'off', 'on'), {is_local})"""


@functools.lru_cache(maxsize=256)
def _in_psycopg_style(sql: str) -> str:
    return _PARAMETER.sub(r"%(\1)s", sql.replace("%", "%%"))


class _Watchdog:
    """Cuts a connection whose server has stopped answering. No setting of libpq does that."""

    def __init__(self) -> None:
        self._ticker = Ticker("watchdog", self._cut_overdue, 1.0)
        reset_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._deadlines: dict[int, float] = {}  # by socket; infinite once it has been cut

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
                        socket.socket(fileno=os.dup(descriptor)) as copy,
                    ):
                        copy.shutdown(socket.SHUT_RDWR)
            return bool(self._deadlines)


_watchdog = _Watchdog()
