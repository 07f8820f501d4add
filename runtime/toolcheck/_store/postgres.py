"""PostgreSQL: a pool of connections that recovers from restarts and failovers."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import psycopg
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.pool import QueuePool

from .._base.threads import reset_after_fork
from .._base.values.results import UnavailableError
from . import migrations
from .database import WAIT_SECONDS, Database, Rows, Transaction
from .postgres_connect import connect_like, options_in
from .postgres_session import NoAnswer, Session

T = TypeVar("T")

_CONNECTIONS = 10
_MIGRATION_LOCK = 0x746F6F6C  # any number, the same in every process and release
_MIGRATION_SECONDS = 3600


def from_url(url: str) -> "Postgres":
    options = options_in(url)
    return Postgres(repr(sorted(options.items())), lambda: psycopg.connect(**options))


def from_engine(engine: Any) -> "Postgres":
    if engine.dialect.driver != "psycopg":
        raise ValueError(
            f"toolcheck connects with psycopg, so it cannot use the settings of this "
            f"{engine.dialect.driver} engine: give it a URL that holds them, such as "
            "postgresql://user@host/name?sslmode=require"
        )
    return Postgres(f"engine {id(engine)}", lambda: connect_like(engine), engine.dialect.is_async)


class Postgres(Database):
    def __init__(
        self, identity: str, connect: Callable[[], Any], is_async_engine: bool = False
    ) -> None:
        self.identity, self._connect, self._is_async_engine = identity, connect, is_async_engine
        self._is_migrated = False
        reset_after_fork(self)

    def reset(self) -> None:
        """Start a new pool. After a fork, the connections of the old one belong to the parent."""
        connect = self._connect
        new_session: Any = lambda: Session(connect(), WAIT_SECONDS)  # noqa: E731
        self._pool = QueuePool(
            new_session, _CONNECTIONS, 0, timeout=WAIT_SECONDS, use_lifo=True, reset_on_return=None
        )
        self._timed_out_at = -math.inf

    def transact(self, work: Callable[[Transaction], T]) -> T:
        if time.monotonic() - self._timed_out_at < 1:
            # Otherwise each of the calls that queued up meanwhile would wait out a timeout in turn.
            raise UnavailableError("cannot use the store: it does not answer")
        try:
            if not self._is_migrated:
                self._migrate()
            try:
                return self._try(work)
            except _StaleConnection:
                return self._try(work, is_retry=True)
        except (psycopg.Error, SQLAlchemyError, UnicodeError, _StaleConnection) as error:
            if isinstance(error, psycopg.errors.ConnectionTimeout | NoAnswer):
                self._timed_out_at = time.monotonic()
            cause = str(error).strip().partition("\n")[0]  # further lines may quote a row
            raise UnavailableError(f"cannot use the store: {cause}") from None

    def query(self, sql: str, values: Mapping[str, Any]) -> Rows:
        return self.transact(lambda transaction: transaction.query(sql, values, alone=True))

    def close(self) -> None:
        self._pool.dispose()

    def _migrate(self) -> None:
        def migrate(transaction: Transaction) -> None:
            transaction.query("SELECT pg_advisory_xact_lock(:lock)", {"lock": _MIGRATION_LOCK})
            transaction.execute(f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'", {})
            migrations.migrate(transaction)

        version = self._format_in("toolcheck_format")
        # Up to format 2, an async engine's search path was ignored. A new, empty store beside the
        # old one would forget its idempotency keys.
        may_be_elsewhere = self._is_async_engine and not version
        if may_be_elsewhere and self._format_in("public.toolcheck_format") in (1, 2):
            raise UnavailableError(
                "cannot use the store: an earlier toolcheck kept its tables in the schema public, "
                "outside this engine's search path; move them, or give toolcheck the plain URL"
            )
        if not migrations.is_current(version):
            self._try(migrate, seconds=_MIGRATION_SECONDS)
        self._is_migrated = True

    def _format_in(self, table: str) -> int:
        """0 if there is no such table."""

        def read(transaction: Transaction) -> int:
            if not transaction.query("SELECT to_regclass(:table)", {"table": table})[0][0]:
                return 0
            return int(transaction.query(f"SELECT version FROM {table}", {})[0][0])

        return self._try(read)

    def _try(
        self, work: Callable[[Transaction], T], is_retry: bool = False, seconds: int | None = None
    ) -> T:
        pooled = self._pool.connect()
        session: Any = pooled.dbapi_connection
        try:
            value: T = session.transact(work, is_retry, seconds)
        except psycopg.Error as error:
            is_read_only = isinstance(error, psycopg.errors.ReadOnlySqlTransaction)
            if not (is_read_only or session.connection.closed):
                raise
            # The server has restarted or is no longer the primary, so the idle connections are of
            # no use either. A new one finds the server that takes writes now.
            session.close()
            self._pool.dispose()
            raise error if isinstance(error, NoAnswer) else _StaleConnection(error) from None
        finally:
            pooled.close() if session.is_idle else pooled.invalidate()
        return value


class _StaleConnection(Exception):
    """The connection was lost or takes no writes. A new one may work."""
