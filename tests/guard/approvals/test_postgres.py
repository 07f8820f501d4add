"""PostgreSQL as people run it: pooled, tuned, locked, silent, and named by any URL."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy
from toolcheck._store import postgres as driver

from support.ledger import PAYER, Ledger
from support.postgres import Postgres
from support.tools import make_box

BUDGETS = [{"name": "calls", "max": 1000, "within": "1h"}]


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
        "sqlite:///x.db?mode=memory",
    ],
)
def test_a_url_that_could_never_work_is_refused_at_once_without_its_password(url):
    with pytest.raises(ValueError, match="URL") as refusal:
        make_box(store=url)
    assert "hunter2" not in str(refusal.value)


def test_a_sqlite_urls_parameters_are_no_part_of_a_new_files_name(tmp_path):
    for name in ("new.db", "old.db"):
        if name == "old.db":
            (tmp_path / "old.db?timeout=30").touch()
        with Ledger(tmp_path, f"sqlite:///{tmp_path}/{name}?timeout=30").box() as box:
            box.pending(PAYER)
    assert sorted(path.name for path in tmp_path.glob("*.db*")) == ["new.db", "old.db?timeout=30"]
