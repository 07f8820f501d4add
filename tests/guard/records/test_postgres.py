"""PostgreSQL as people run it: pooled, tuned, locked, silent, and named by any URL."""

import asyncio
import contextlib
import enum
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import psycopg
import pytest
import sqlalchemy
from psycopg.rows import namedtuple_row
from sqlalchemy.ext.asyncio import create_async_engine
from toolcheck import UnavailableError
from toolcheck._store import postgres as driver
from toolcheck._store.location import database_at

from support.ledger import PAYER, Ledger
from support.postgres import PgBouncer, Postgres
from support.tools import make_box
from support.waiting import eventually

BUDGETS = [{"name": "calls", "max": 1000, "within": "1h"}]
END_OTHER_SESSIONS = """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()"""


def ask_and_confirm(box, cents):
    return box.confirm(box.call("pay", {"cents": cents}, PAYER, f"k{cents}").call_id, PAYER).code


def test_writes_work_behind_pgbouncer_in_transaction_mode(tmp_path, pgbouncer):
    ledger = Ledger(tmp_path, pgbouncer)
    boxes = [ledger.box({"budgets": BUDGETS}, audit=pgbouncer) for _ in range(4)]
    with ThreadPoolExecutor(8) as threads:
        codes = set(threads.map(ask_and_confirm, boxes * 40, range(160)))
    assert (codes, sorted(ledger.payments)) == ({"OK"}, list(range(160)))
    ledger.close()


@pytest.mark.slow
def test_a_server_with_unusual_defaults_works(tmp_path, pass_time):
    settings = {"extra_float_digits": 0, "default_transaction_isolation": "serializable"}
    with (
        Postgres(**settings) as server,
        Ledger(tmp_path, server.new_database()).box({"budgets": BUDGETS}) as box,
    ):
        with ThreadPoolExecutor(4) as threads:
            assert set(threads.map(ask_and_confirm, [box] * 40, range(40))) == {"OK"}
        waiting = [box.call("pay", {"cents": n}, PAYER).call_id for n in range(3)]
        assert [pending.id for pending in box.pending(PAYER, after=waiting[0])] == waiting[1:]
        pass_time(3600)
        assert box.confirm(waiting[0], PAYER).code == "CONFIRMATION_EXPIRED"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(driver, "WAIT_SECONDS", 2)


def test_a_locked_table_is_unavailable_and_uses_up_no_approval(tmp_path, postgres, impatient):
    ledger = Ledger(tmp_path, postgres.new_database())
    with ledger.box() as box:
        call = box.call("pay", {"cents": 1}, PAYER).call_id
        with psycopg.connect(ledger.store) as other:
            other.execute("LOCK TABLE toolcheck_calls IN EXCLUSIVE MODE")
            assert box.confirm(call, PAYER).code == "UNAVAILABLE"
        assert (box.confirm(call, PAYER).code, ledger.payments) == ("OK", [1])


def test_a_silent_server_is_unavailable(tmp_path, postgres, impatient):
    ledger = Ledger(tmp_path, postgres.new_database())
    with ledger.box() as box:
        [(backend,)] = box._setup.journal.database.query("SELECT pg_backend_pid()", {})
        os.kill(backend, signal.SIGSTOP)
        try:
            assert box.call("pay", {"cents": 1}, PAYER).code == "UNAVAILABLE"
        finally:
            os.kill(backend, signal.SIGCONT)


@pytest.mark.parametrize(
    "scheme", ["postgres", "postgresql+psycopg2", "postgresql+asyncpg", "engine"]
)
def test_a_url_that_people_paste_works(tmp_path, postgres, scheme):
    url = postgres.new_database().replace(
        "postgresql", scheme.replace("engine", "postgresql+psycopg")
    )
    store = sqlalchemy.create_engine(url) if scheme == "engine" else f"{url}?sslmode=disable"
    with Ledger(tmp_path, store).box() as box:
        assert ask_and_confirm(box, 1) == "OK"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:hunter2@db.invalid/x?pgbouncer=true",
        "postgresql://u:hunter2@db.invalid:port/x",
        "mysql://u:hunter2@db.invalid/x",
        "sqlite://",
    ],
)
def test_a_url_that_could_never_work_is_refused_at_once_without_its_password(url):
    with pytest.raises(ValueError, match="URL") as refusal:
        make_box(store=url)
    assert "hunter2" not in str(refusal.value)


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(params=["postgres", "pgbouncer"])
def database(request):
    """The URL of an empty database, reached directly or through the pooler."""
    found = request.getfixturevalue(request.param)
    return found if request.param == "pgbouncer" else found.new_database()


class Tenant(enum.StrEnum):
    ACME = "acme"


class UserId(str):
    __slots__ = ()


def test_any_text_is_stored_as_text(tmp_path, database):
    with Ledger(tmp_path, database).box(audit=database) as box:
        for name in ("o'brien", "CORP\\ann", '"a"; --', "100% :id %(id)s $1", "张三") * 2:
            caller = PAYER.replace(user_id=UserId(name), tenant_id=Tenant.ACME)
            call = box.call("pay", {"cents": 1}, caller).call_id
            assert box.confirm(call, caller.replace(user_id=name, tenant_id="acme")).code == "OK"


@pytest.mark.parametrize(("stated", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_durable_whatever_the_databases_default(postgres, database, stated, used):
    change = f"ALTER DATABASE {database.split('/')[-1]} SET synchronous_commit = {stated}"
    sql(postgres.new_database(), change)
    store = database_at(database)
    with contextlib.closing(store):
        assert store.query("SHOW synchronous_commit", {}) == [(used,)]


def test_nothing_is_left_on_a_poolers_connection(tmp_path, postgres):
    with PgBouncer(postgres, default_pool_size=1) as pooler:
        url = pooler.new_database()
        before = sql(url, "SHOW ALL")
        with Ledger(tmp_path, url).box() as box:
            assert {ask_and_confirm(box, cents) for cents in range(8)} == {"OK"}
        assert (sql(url, "SHOW ALL"), sql(url, "TABLE pg_prepared_statements")) == (before, [])


def test_writes_resume_when_a_read_only_database_takes_them_again(tmp_path, postgres):
    url = postgres.new_database()
    admin, name = postgres.new_database(), url.split("/")[-1]
    with Ledger(tmp_path, url).box() as box:
        assert ask_and_confirm(box, 1) == "OK"
        sql(admin, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        sql(url, END_OTHER_SESSIONS)
        assert box.call("pay", {"cents": 2}, PAYER).code == "UNAVAILABLE"
        assert box.pending(PAYER) == []  # reading still works, and leaves a connection open
        sql(admin, f"ALTER DATABASE {name} RESET ALL")
        assert ask_and_confirm(box, 2) == "OK"


@pytest.mark.slow
def test_a_url_with_several_hosts_follows_the_primary(tmp_path):
    with Postgres() as primary:
        url = primary.new_database()
        with Postgres(standby_of=primary) as standby:
            ledger = Ledger(tmp_path, url.replace("@", f"@127.0.0.1:{standby.port},"))
            with ledger.box() as box:
                assert ask_and_confirm(box, 1) == "OK"
                waiting = box.call("pay", {"cents": 2}, PAYER).call_id
                [(position,)] = sql(url, "SELECT pg_current_wal_lsn()")
                has_it = f"SELECT 1 FROM pg_stat_replication WHERE flush_lsn >= '{position}'"
                assert eventually(lambda: sql(url, has_it))
                primary.crash()
                assert box.confirm(waiting, PAYER).code == "UNAVAILABLE"
                standby.promote()
                assert (box.confirm(waiting, PAYER).code, ask_and_confirm(box, 1)) == ("OK", "OK")
    assert ledger.payments == [1, 2]


@pytest.mark.parametrize(("server", "client"), [("SQL_ASCII", "SQL_ASCII"), ("UTF8", "LATIN1")])
def test_any_text_survives_an_encoding_that_can_hold_it(tmp_path, postgres, server, client):
    url = postgres.new_database(f"ENCODING {server} LOCALE 'C' TEMPLATE template0")
    url, caller = f"{url}?client_encoding={client}", PAYER.replace(user_id="张三")
    with Ledger(tmp_path, url).box(audit=url) as box:
        assert box.confirm(box.call("pay", {"cents": 1}, caller).call_id, caller).code == "OK"
        assert {event.user_id for event in box.audit_log().search()} == {"张三"}


def test_another_encoding_is_refused_by_name(tmp_path, postgres):
    url = postgres.new_database("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with Ledger(tmp_path, url).box() as box, pytest.raises(UnavailableError, match="LATIN1"):
        box.pending(PAYER)


def test_it_works_under_a_publication_of_all_tables(tmp_path, postgres):
    url = postgres.new_database()
    sql(url, "CREATE PUBLICATION everything FOR ALL TABLES")
    with Ledger(tmp_path, url).box({"budgets": BUDGETS}, audit=url) as box:
        assert ask_and_confirm(box, 1) == "OK"
    without_key = """SELECT relname FROM pg_class WHERE relkind = 'r' AND relname ~ '^toolcheck'
        AND oid NOT IN (SELECT indrelid FROM pg_index WHERE indisprimary)"""
    assert sql(url, without_key) == []


def engine_for(url, create, **options):
    return create(url.replace("postgresql", "postgresql+psycopg"), **options)


ENGINES = [sqlalchemy.create_engine, create_async_engine]


@pytest.mark.parametrize("create", ENGINES)
def test_an_engine_that_requires_tls_gets_no_connection_without_it(tmp_path, postgres, create):
    engine = engine_for(postgres.new_database(), create, connect_args={"sslmode": "require"})
    with Ledger(tmp_path, engine).box() as box, pytest.raises(UnavailableError, match="SSL"):
        box.pending(PAYER)


@pytest.mark.parametrize("create", ENGINES)
def test_an_engines_hooks_apply_and_its_row_format_does_not(tmp_path, postgres, create):
    url = postgres.new_database()
    sql(url, "CREATE SCHEMA app")
    engine = engine_for(url, create, connect_args={"row_factory": namedtuple_row})

    @sqlalchemy.event.listens_for(getattr(engine, "sync_engine", engine), "connect")
    def use_schema(connection, _):
        connection.cursor().execute("SET search_path = app")

    async def inside_an_event_loop():
        return ask_and_confirm(box, 1)

    with Ledger(tmp_path, engine).box() as box:
        assert asyncio.run(inside_an_event_loop()) == "OK"
    schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'toolcheck%'"
    assert sql(url, schemas) == [("app",)]


def test_an_engine_of_another_driver_is_refused():
    driver = Mock(__version__="1.31.0", paramstyle="format")  # it is never asked to connect
    engine = sqlalchemy.create_engine("postgresql+pg8000://u@db.invalid/x", module=driver)
    with pytest.raises(ValueError, match="pg8000 engine: give it a URL"):
        make_box(store=engine)
