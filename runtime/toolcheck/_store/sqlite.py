"""SQLite, through one connection that the threads of a process take turns on.

No connection may cross a fork. The child would believe that it holds the parent's file locks, and
would go on writing to a journal that the parent deletes when it closes.
"""

import contextlib
import math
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
from .database import Database, Rows, Statement, Transaction

T = TypeVar("T")

_APPLICATION_TABLES = """SELECT 1 FROM sqlite_master WHERE type = 'table'
    AND name NOT GLOB 'toolcheck_*' AND name NOT GLOB 'sqlite_*' LIMIT 1"""
_SHARED_WITH_SCOPE = (
    "a scope cannot hold a transaction on the store's own SQLite file; "
    "give the store a file of its own"
)


class Sqlite(Database):
    def __init__(self, path: Path, seconds: float) -> None:
        """`seconds` is how long to wait for a lock."""
        self.identity, self._path, self._seconds = str(path), path, seconds
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._process_id = os.getpid()
        with _databases_lock:
            _databases.add(self)

    def transact(self, work: Callable[[Transaction], T]) -> T:
        return self._with_connection(lambda connection: _transact(connection, work))

    def query(self, sql: str, values: Mapping[str, Any]) -> Rows:
        return self._with_connection(lambda connection: connection.execute(sql, values).fetchall())

    def check_scope(self) -> None:
        """In SQLite, a transaction that has read cannot write once another one has committed.

        So where the application shares this file, we commit a trial change. A checkpoint can copy
        it into the file only when no older transaction is open, and a scope's never ends meanwhile.
        """
        if not self.query(_APPLICATION_TABLES, {}):
            return
        try:
            self.execute([Statement("UPDATE toolcheck_format SET version = -version", {})] * 2)
        except UnavailableError as error:
            raise UnavailableError(f"{error}; {_SHARED_WITH_SCOPE}") from error
        deadline, pages = time.monotonic() + self._seconds, math.inf
        while True:
            [(is_busy, written, copied)] = self.query("PRAGMA wal_checkpoint(PASSIVE)", {})
            if not is_busy and copied >= (pages := min(pages, written)):
                return
            if time.monotonic() > deadline:
                raise UnavailableError(f"cannot use the store: {_SHARED_WITH_SCOPE}")
            time.sleep(0.01)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    __del__ = close

    def _with_connection(self, use: Callable[[sqlite3.Connection], T]) -> T:
        if self._process_id != os.getpid():
            _close_inherited()
        if not self._lock.acquire(timeout=self._seconds):
            raise UnavailableError("cannot use the store: database is locked")
        try:
            self._connection = self._connection or _open(self._path, self._seconds)
            return use(self._connection)
        except (sqlite3.Error, OSError, OverflowError, UnicodeError) as error:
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


def _open(path: Path, seconds: float) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # We create the file so that only its owner can read it; SQLite's journal gets the same mode.
    # Closing any descriptor drops all of a process's locks on a file, so other threads must wait.
    with _creation_lock:
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    connection = sqlite3.connect(path, seconds, isolation_level=None, check_same_thread=False)
    try:
        _use_write_ahead_log(connection, seconds)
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


def _use_write_ahead_log(connection: sqlite3.Connection, seconds: float) -> None:
    deadline = time.monotonic() + seconds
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
_databases_lock, _creation_lock = threading.RLock(), threading.Lock()
_held_for_fork: list[Sqlite] = []


def _before_fork() -> None:
    _databases_lock.acquire()
    for database in list(_databases):
        database._lock.acquire()
        _held_for_fork.append(database)
        database.close()


def _after_fork() -> None:
    while _held_for_fork:
        database = _held_for_fork.pop()
        database._process_id = os.getpid()
        database._lock.release()
    with contextlib.suppress(RuntimeError):  # not held if the server skipped `_before_fork`
        _databases_lock.release()


def _close_inherited() -> None:
    """Close the parent's connections in a child. uWSGI forks in C, and skips `_before_fork`."""
    with _databases_lock:
        for database in list(_databases):
            if database._process_id != os.getpid():
                database._lock = threading.RLock()
                database.close()
                database._process_id = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
