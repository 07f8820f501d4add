"""How to open a psycopg connection, given a URL or the application's SQLAlchemy engine."""

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psycopg
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from .database import WAIT_SECONDS


def options_in(url: str) -> dict[str, Any]:
    """Raises ValueError, without the password, if psycopg could not use the URL."""
    try:
        options = _parsed(f"postgresql://{url.partition('://')[2]}")
    except psycopg.Error as error:
        unknown = re.search(
            r'invalid (?:connection option|URI query parameter):? (".*")', str(error)
        )
        cause = f"has the unknown parameter {unknown[1]}" if unknown else "is not valid"
        raise ValueError(f"the PostgreSQL URL {cause}") from None
    if not re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
        raise ValueError("the PostgreSQL URL has no valid port; percent-encode its password")
    if "," in (options.get("host") or options.get("hostaddr") or os.environ.get("PGHOST", "")):
        # By itself, libpq takes the first host that answers, even if that is a standby.
        options.setdefault("target_session_attrs", "read-write")
    return {"connect_timeout": WAIT_SECONDS, **options}


def _parsed(url: str) -> dict[str, Any]:
    try:
        parsed = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
        options = parsed.get_dialect()().create_connect_args(parsed)[1]
        return conninfo_to_dict(make_conninfo("", **options))
    except (ValueError, sqlalchemy.exc.ArgumentError):
        return conninfo_to_dict(url)  # SQLAlchemy cannot read `host1:port1,host2:port2`


def connect_like(engine: Any) -> psycopg.Connection[Any]:
    """A new connection, opened by the engine's own code, so with all its arguments and hooks.

    It is not taken from the engine's pool. There, scopes that hold every connection would wait for
    ever for the store to get one more.
    """

    def connect(_: object = None) -> Any:
        pooled = engine.pool.recreate().connect()
        connection = pooled.driver_connection
        pooled.detach()
        return connection

    if not engine.dialect.is_async:
        return connect()  # type: ignore[no-any-return]
    from sqlalchemy.ext.asyncio import AsyncSession

    # This thread may be running an event loop already, so a new loop needs a thread of its own.
    with ThreadPoolExecutor(1) as thread:
        opened = thread.submit(asyncio.run, AsyncSession().run_sync(connect)).result()
    return _SyncConnection(opened)


class _SyncConnection(psycopg.Connection[Any]):
    """Takes over an async connection. Both classes wrap the same kind of libpq connection."""

    def __init__(self, opened: psycopg.AsyncConnection[Any]) -> None:
        super().__init__(opened.pgconn)
        self.prepare_threshold = opened.prepare_threshold
        self._opened = opened  # if it were collected now, it would warn that it was left open
