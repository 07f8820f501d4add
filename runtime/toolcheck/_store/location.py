"""From what a host gives as `store=` or `audit=` to a database. Nothing is opened yet."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from .._base.extras import MissingExtraError, require
from .._base.values.results import UnavailableError
from .database import Database, Rows, Transaction
from .sqlite import Sqlite

if TYPE_CHECKING:
    from sqlalchemy import Engine

T = TypeVar("T")
Location: TypeAlias = "str | os.PathLike[str] | Engine"

_NOT_DURABLE = "store must be a SQLite file or a PostgreSQL URL: records must be durable"


def names_database(given: object) -> bool:
    """Whether this is a database URL or an engine, and so no plain path."""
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
    if is_url and kind != "sqlite":
        raise ValueError(_NOT_DURABLE)
    if engine:
        return _sqlite_at(engine.url.database or "")
    return _sqlite_at(_path_in(rest[1:]) if is_url else url)


def _path_in(rest: str) -> str:
    """A SQLite URL's parameters are left aside, since toolcheck sets its own."""
    path, _, parameters = rest.partition("?")
    if "mode=memory" in parameters or "mode=ro" in parameters:
        raise ValueError(_NOT_DURABLE)
    # Store format 1 took the parameters for a part of the file's name.
    return rest if os.path.exists(rest) else path


def _sqlite_at(path: str) -> Sqlite:
    if path in ("", ":memory:") or path.startswith("file:") or "://" in path:
        raise ValueError(_NOT_DURABLE)
    # An absolute path means the same after the working folder has changed.
    return Sqlite(Path(os.path.abspath(path)))


class _Unusable(Database):
    """Calls that need no store still work where its driver is missing."""

    def __init__(self, cause: str) -> None:
        self.identity = cause

    def transact(self, work: Callable[[Transaction], T]) -> T:
        raise UnavailableError(f"cannot use the store: {self.identity}")

    def query(self, sql: str, values: Mapping[str, Any]) -> Rows:
        return self.transact(lambda transaction: transaction.query(sql, values))

    def close(self) -> None:
        pass
