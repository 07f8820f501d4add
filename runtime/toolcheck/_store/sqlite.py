"""SQLite, through one connection that the threads of a process take turns on.

No connection may cross a fork. The child would believe that it holds the parent's file locks, and
would go on writing to a journal that the parent deletes when it closes.
"""

import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from .._base.values.results import UnavailableError
from . import migrations
from .database import WAIT_SECONDS, Database, Rows, Transaction

T = TypeVar("T")


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self.identity, self._path = str(path), path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._process_id = os.getpid()
        with _registering:
            _databases.add(self)

    def transact(self, work: Callable[[Transaction], T]) -> T:
        return self._with_connection(lambda connection: _transact(connection, work))

    def query(self, sql: str, values: Mapping[str, Any]) -> Rows:
        return self._with_connection(lambda connection: connection.execute(sql, values).fetchall())

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    __del__ = close

    def _with_connection(self, use: Callable[[sqlite3.Connection], T]) -> T:
        if self._process_id != os.getpid():
            _close_inherited()
        if not self._lock.acquire(timeout=WAIT_SECONDS):
            raise UnavailableError("cannot use the store: database is locked")
        try:
            self._connection = self._connection or _open(self._path)
            return use(self._connection)
        except (sqlite3.Error, OSError, OverflowError) as error:
            self.close()  # the file may have been replaced
            raise UnavailableError(f"cannot use the store: {error}") from error
        finally:
            self._lock.release()


class _Transaction:
    is_retry = False

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def query(self, sql: str, values: Mapping[str, Any], *, alone: bool = False) -> Rows:
        if not (alone or self._connection.in_transaction):
            self._connection.execute("BEGIN IMMEDIATE")
        return self._connection.execute(sql, values).fetchall()

    def execute(self, sql: str, values: Mapping[str, Any]) -> None:
        self.query(sql, values)


def _transact(connection: sqlite3.Connection, work: Callable[[Transaction], T]) -> T:
    with connection:
        return work(_Transaction(connection))


def _open(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # SQLite gives its side files the mode of this one. Closing a descriptor drops the process's
    # locks on the file, so no other thread may open it meanwhile.
    with _creating:
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    connection = sqlite3.connect(
        path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=ON")
        if not migrations.is_current(_format_of(connection)):
            _transact(connection, migrations.migrate)
    except BaseException:
        connection.close()
        raise
    return connection


def _format_of(connection: sqlite3.Connection) -> int:
    with contextlib.suppress(sqlite3.OperationalError):  # a new file has no such table
        return int(connection.execute(migrations.READ_VERSION).fetchall()[0][0])
    return 0


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            # Changing the journal mode does not wait for other processes by itself.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


_databases: "weakref.WeakSet[Sqlite]" = weakref.WeakSet()
_registering, _creating = threading.RLock(), threading.Lock()
_held_for_fork: list[Sqlite] = []


def _before_fork() -> None:
    _registering.acquire()
    for database in list(_databases):
        database._lock.acquire()
        _held_for_fork.append(database)
        database.close()


def _after_fork() -> None:
    while _held_for_fork:
        database = _held_for_fork.pop()
        database._process_id = os.getpid()
        database._lock.release()
    with contextlib.suppress(RuntimeError):  # see _close_inherited
        _registering.release()


def _close_inherited() -> None:
    """For a server that forks in C, such as uWSGI, and so skips the hook before the fork."""
    with _registering:
        for database in list(_databases):
            if database._process_id != os.getpid():
                database._lock = threading.RLock()
                database.close()
                database._process_id = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
