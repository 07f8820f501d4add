"""The store's tables, and opening SQLite or PostgreSQL with them in place."""

import os
import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from .._extras import require
from .._values.results import UnavailableError

FORMAT_VERSION = 1

_WAIT_SECONDS = 10
_SETUP_LOCK = 0x746F6F6C  # any number, the same in every process

_metadata = sql.MetaData()
_format = sql.Table(
    "toolcheck_format", _metadata, sql.Column("version", sql.Integer, nullable=False)
)
_Json = sql.JSON(none_as_null=True)
calls = sql.Table(
    "toolcheck_calls",
    _metadata,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("state", sql.Text, nullable=False),
    sql.Column("tenant_id", sql.Text, nullable=False),
    sql.Column("user_id", sql.Text, nullable=False),
    sql.Column("tool", sql.Text, nullable=False),
    sql.Column("trace_id", sql.Text, nullable=False),
    sql.Column("key_digest", sql.Text),
    sql.Column("call_digest", sql.Text, nullable=False),
    sql.Column("contract_digest", sql.Text, nullable=False),
    sql.Column("handler_key", sql.Text, nullable=False),
    sql.Column("needs_review", sql.Boolean, nullable=False),
    sql.Column("created_at", sql.Double, nullable=False),
    sql.Column("due_at", sql.Double, nullable=False),
    sql.Column("shown", _Json, nullable=False),
    sql.Column("secret", _Json),
    sql.Column("decisions", _Json, nullable=False),
    sql.Column("runner", sql.Text),
    sql.Column("result", _Json),
    sql.Column("replaced_by", sql.Text),
    sql.Index("toolcheck_calls_by_state", "state", "due_at"),
    sql.Index(
        "toolcheck_calls_by_key",
        "key_digest",
        unique=True,
        sqlite_where=sql.text("key_digest IS NOT NULL"),
        postgresql_where=sql.text("key_digest IS NOT NULL"),
    ),
)


def open_database(url: str) -> sql.Engine:
    """An engine whose tables exist, in a format that this version knows."""
    engine = _sqlite(Path(url[10:])) if url.startswith("sqlite:///") else _postgres(url)
    try:
        with engine.begin() as connection:
            # Several processes may start at once, and only one may make the tables.
            if engine.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SETUP_LOCK)))
            if not sql.inspect(connection).has_table(_format.name):
                _metadata.create_all(connection)
                connection.execute(_format.insert().values(version=FORMAT_VERSION))
            version = connection.execute(sql.select(_format.c.version)).scalar_one()
        if version > FORMAT_VERSION:
            raise UnavailableError(
                f"the store has format {version}, and this toolcheck knows formats up to "
                f"{FORMAT_VERSION}: upgrade toolcheck"
            )
    except BaseException:
        engine.dispose()
        raise
    return engine


def _postgres(url: str) -> sql.Engine:
    require("postgres", "psycopg")
    stated = sql.make_url(url).query
    timeouts = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 3000 * _WAIT_SECONDS}
    return sql.create_engine(
        url,
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args={name: value for name, value in timeouts.items() if name not in stated},
    )


def _sqlite(path: Path) -> sql.Engine:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        # SQLite gives its side files the mode of this one.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    engine = sql.create_engine(
        sql.URL.create("sqlite", database=str(path)),
        hide_parameters=True,
        connect_args={"timeout": _WAIT_SECONDS},
    )
    sql.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:
            # Changing the journal mode does not wait for other processes by itself.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA secure_delete=ON")
