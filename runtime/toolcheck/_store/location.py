"""Turns the value of `store=` or `audit=` into a database, without opening it."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar
from urllib.parse import parse_qsl

from .._base.extras import MissingExtraError, require
from .._base.values.results import UnavailableError
from .database import WAIT_SECONDS, Database, Rows, Transaction
from .sqlite import Sqlite

if TYPE_CHECKING:
    from sqlalchemy import Engine

T = TypeVar("T")
Location: TypeAlias = "str | os.PathLike[str] | Engine"

_NOT_DURABLE = "store must be a SQLite file or a PostgreSQL URL: records must be durable"


def names_database(given: object) -> bool:
    """Whether this is a database URL or an engine, rather than a plain path."""
    return "://" in given if isinstance(given, str) else hasattr(given, "dialect")


def database_at(location: Any) -> Database:
    """A plain path means SQLite. Raises ValueError for a URL that could never work."""
    engine = location if hasattr(location, "dialect") else None
    url = str(engine.url) if engine else os.fspath(location)
    scheme, is_url, rest = url.partition("://")
    kind = scheme.split("+")[0].lower()
    if is_url and kind in ("postgres", "postgresql"):
        try:
            require("postgres", "psycopg")
        except MissingExtraError as error:
            return _Unusable(str(error))
        from . import postgres

        return postgres.from_engine(engine) if engine else postgres.from_url(url)
    if not is_url:
        return _sqlite_at(url)
    if scheme.lower() not in ("sqlite", "sqlite+pysqlite", "sqlite+aiosqlite"):
        raise ValueError(_NOT_DURABLE)
    path, _, query = rest[1:].partition("?")
    if engine:
        path = engine.url.database or ""
    elif query and os.path.exists(rest[1:]):
        return _sqlite_at(rest[1:])  # the first release took the parameters as part of the name
    return _sqlite_at(path, dict(parse_qsl(query, keep_blank_values=True)))


def _sqlite_at(path: str, parameters: Mapping[str, str] = {}) -> Sqlite:
    if path in ("", ":memory:") or path.startswith("file:") or "://" in path:
        raise ValueError(_NOT_DURABLE)
    # toolcheck's connection is safe in any thread, so `check_same_thread` has nothing to change.
    if unknown := sorted(parameters.keys() - {"timeout", "check_same_thread"}):
        raise ValueError(
            f"toolcheck cannot apply the SQLite URL's parameter {unknown[0]!r}: "
            f"give it sqlite:///{path}, which is the same file"
        )
    seconds = parameters.get("timeout", str(WAIT_SECONDS))
    if not re.fullmatch(r"\d{1,6}(\.\d*)?", seconds):
        raise ValueError("the SQLite URL's timeout must be a number of seconds")
    # An absolute path still names the same file after the working folder has changed.
    return Sqlite(Path(os.path.abspath(path)), float(seconds))


class _Unusable(Database):
    """Stands in for a database whose driver is missing, so that calls without a record work."""

    def __init__(self, cause: str) -> None:
        self.identity = cause

    def transact(self, work: Callable[[Transaction], T]) -> T:
        raise UnavailableError(f"cannot use the store: {self.identity}")

    def query(self, sql: str, values: Mapping[str, Any]) -> Rows:
        return self.transact(lambda transaction: transaction.query(sql, values))

    def close(self) -> None:
        pass
