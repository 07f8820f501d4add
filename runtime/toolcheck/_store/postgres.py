"""PostgreSQL, as it is run: behind a pooler, with any settings, and not always answering."""

import functools
import math
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import psycopg
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy.pool import Pool, QueuePool

from .._base.threads import reset_after_fork
from .._base.values.results import UnavailableError
from . import migrations
from .database import WAIT_SECONDS, Database, Rows, Transaction
from .postgres_session import PostgresTransaction, Session, Silence

T = TypeVar("T")

_CONNECTIONS = 10
_MIGRATION_LOCK = 0x746F6F6C  # any number, the same in every process and release
_MIGRATION_SECONDS = 3600


def from_url(url: str) -> "Postgres":
    """Raises ValueError, without the password, if psycopg could not use the URL."""
    options = {"connect_timeout": WAIT_SECONDS, **_connection_options(url)}
    connect: Any = functools.partial(psycopg.connect, **options)
    pool = QueuePool(
        connect, _CONNECTIONS, 0, timeout=WAIT_SECONDS, use_lifo=True, reset_on_return=None
    )
    return Postgres(repr(sorted(options.items())), pool)


def from_engine(engine: Any) -> "Postgres":
    """Connects as the engine does, in a pool apart.

    In the engine's own pool, scopes that hold every connection would wait for ever for one more.
    """
    if engine.dialect.driver != "psycopg" or engine.dialect.is_async:
        return from_url(engine.url.render_as_string(hide_password=False))
    return Postgres(f"engine {id(engine)}", engine.pool.recreate())


def _connection_options(url: str) -> dict[str, Any]:
    plain = f"postgresql://{url.partition('://')[2]}"
    try:
        try:
            parsed = sqlalchemy.make_url(plain).set(drivername="postgresql+psycopg")
            options = parsed.get_dialect()().create_connect_args(parsed)[1]
            return conninfo_to_dict(make_conninfo("", **options))
        except (ValueError, sqlalchemy.exc.ArgumentError):
            options = conninfo_to_dict(plain)  # libpq's own form of several hosts
    except psycopg.Error as error:
        unknown = re.search(
            r'invalid (?:connection option|URI query parameter):? (".*")', str(error)
        )
        cause = f"has the unknown parameter {unknown[1]}" if unknown else "is not valid"
        raise ValueError(f"the PostgreSQL URL {cause}") from None
    if not re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
        raise ValueError("the PostgreSQL URL has no valid port; percent-encode its password")
    return dict(options)


class Postgres(Database):
    def __init__(self, identity: str, pool: Pool) -> None:
        self.identity, self._pool = identity, pool
        self._is_migrated = False
        reset_after_fork(self)

    def reset(self) -> None:
        self._pool = self._pool.recreate()  # the connections of the old one are the parent's
        self._gave_up_at = -math.inf

    def transact(self, work: Callable[[Transaction], T]) -> T:
        began = time.monotonic()
        if began - self._gave_up_at < 1:
            # Otherwise each of the calls that queued up meanwhile would wait out a timeout in turn.
            raise UnavailableError("cannot use the store: it does not answer")
        try:
            if not self._is_migrated:
                self._migrate()
            try:
                return self._try(work, is_retry=False)
            except _ConnectionLost:
                # After a restart or a failover, the other idle connections are dead too.
                self._pool.dispose()
                return self._try(work, is_retry=True)
        except (psycopg.Error, sqlalchemy.exc.SQLAlchemyError, _ConnectionLost) as error:
            if isinstance(error, psycopg.errors.ConnectionTimeout | Silence):
                self._gave_up_at = time.monotonic()
            cause = str(error).strip().partition("\n")[0]
            raise UnavailableError(f"cannot use the store: {cause}") from None

    def query(self, sql: str, values: Mapping[str, Any]) -> Rows:
        return self.transact(lambda transaction: transaction.query(sql, values, alone=True))

    def close(self) -> None:
        self._pool.dispose()

    def _migrate(self) -> None:
        def read_format(transaction: Transaction) -> int:
            if not transaction.query("SELECT to_regclass('toolcheck_format')", {})[0][0]:
                return 0
            return int(transaction.query(migrations.READ_VERSION, {})[0][0])

        def migrate(transaction: Transaction) -> None:
            transaction.query("SELECT pg_advisory_xact_lock(:lock)", {"lock": _MIGRATION_LOCK})
            transaction.execute(f"SET LOCAL lock_timeout = {WAIT_SECONDS * 1000}", {})
            migrations.migrate(transaction)

        if not migrations.is_current(self._try(read_format)):
            self._try(migrate, seconds=_MIGRATION_SECONDS)
        self._is_migrated = True

    def _try(
        self, work: Callable[[Transaction], T], is_retry: bool = False, seconds: int | None = None
    ) -> T:
        pooled = self._pool.connect()
        connection: Any = pooled.dbapi_connection
        try:
            session = pooled.info.get("toolcheck") or Session(connection, WAIT_SECONDS)
            pooled.info["toolcheck"] = session
            transaction = PostgresTransaction(session, is_retry, seconds or WAIT_SECONDS)
            try:
                value = work(transaction)
                transaction.commit()
            except Exception:
                if not connection.closed:
                    transaction.rollback()
                raise
        except psycopg.Error as error:
            if connection.closed and not isinstance(error, Silence):
                raise _ConnectionLost(error) from None
            raise
        finally:
            is_idle = connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE
            pooled.close() if is_idle else pooled.invalidate()
        return value


class _ConnectionLost(Exception):
    pass
