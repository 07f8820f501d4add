"""SQLite as people set it up: named by a URL or an engine, and shared with their application."""

import contextlib
import sqlite3

import pytest
import sqlalchemy
from toolcheck._store.location import database_at

from support.ledger import PAYER, Ledger
from support.tools import make_box, make_tool


def test_a_urls_parameters_are_part_of_the_name_only_where_such_a_file_exists(tmp_path):
    (tmp_path / "old.db?cache=shared").touch()
    for name in ("new.db?timeout=30&check_same_thread=False", "old.db?cache=shared"):
        with Ledger(tmp_path, f"sqlite:///{tmp_path}/{name}").box() as box:
            box.pending(PAYER)
    assert sorted(path.name for path in tmp_path.glob("*.db*")) == ["new.db", "old.db?cache=shared"]


@pytest.mark.parametrize("parameter", ["mode=memory", "mode=ro", "uri=true", "vfs=unix-none"])
def test_a_parameter_that_cannot_be_applied_is_refused_with_the_way_to_the_same_file(parameter):
    advice = f"'{parameter.split('=')[0]}': give it sqlite:///x.db,"
    with pytest.raises(ValueError, match=advice):
        make_box(store=f"sqlite:///x.db?{parameter}")


@pytest.mark.parametrize("url", ["sqlite+pysqlcipher:///x.db", "sqlite:///x.db?timeout=soon"])
def test_encryption_or_a_bad_timeout_is_refused(url):
    with pytest.raises(ValueError, match="URL"):
        make_box(store=url)


@pytest.mark.parametrize("named_by", [str, sqlalchemy.create_engine])
def test_a_urls_timeout_is_how_long_a_lock_is_waited_for(tmp_path, named_by):
    store = database_at(named_by(f"sqlite:///{tmp_path}/state.db?timeout=2.5"))
    with contextlib.closing(store):
        assert store.query("PRAGMA busy_timeout", {}) == [(2500,)]


@pytest.mark.parametrize(
    ("begin", "file", "code", "paid"),
    [
        ("BEGIN", "app.db", "UNAVAILABLE", 0),
        ("BEGIN IMMEDIATE", "app.db", "UNAVAILABLE", 0),
        ("", "app.db", "OK", 1),  # sqlite3 then begins at the first write
        ("BEGIN IMMEDIATE", "state.db", "OK", 1),
    ],
)
def test_a_scope_whose_transaction_the_store_would_break_is_refused_before_the_handler(
    tmp_path, caplog, begin, file, code, paid
):
    @contextlib.contextmanager
    def scope(caller=None):
        with contextlib.closing(sqlite3.connect(tmp_path / "app.db")) as database, database:
            database.execute(begin)
            yield database

    def read(args, ctx):
        ctx.deps.execute("SELECT * FROM payments").fetchall()

    def pay(args, ctx):
        runs.append(args)
        ctx.deps.execute("INSERT INTO payments VALUES (1)")

    with scope() as database:
        database.execute("CREATE TABLE payments (cents)")
    runs, tool = [], make_tool(risk="write", run=pay, rules={"read": read})
    with make_box(tool, scope=scope, store=f"sqlite:///{tmp_path}/{file}?timeout=0.1") as box:
        assert (box.call("tool", {}, PAYER).code, len(runs)) == (code, paid)
    with scope() as database:
        assert len(database.execute("SELECT * FROM payments").fetchall()) == paid
    assert ("a file of its own" in caplog.text) == (not paid)
