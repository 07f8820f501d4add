"""The manual's FastAPI application, on PostgreSQL with an async SQLAlchemy session."""

import json

import psycopg
import pytest
from fastapi.testclient import TestClient
from toolcheck import Context

from support.docs import code_blocks, run_example

# A rule that the database checks only at COMMIT.
SCHEMA = """
CREATE TABLE accounts (owner TEXT PRIMARY KEY, cents INT UNIQUE DEFERRABLE INITIALLY DEFERRED);
INSERT INTO accounts VALUES ('ann', 100), ('bob', 13)
"""


@pytest.fixture
def bank(postgres, monkeypatch):
    url = postgres.new_database()
    monkeypatch.setenv("DATABASE_URL", url.replace("postgresql:", "postgresql+psycopg:"))
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(SCHEMA)
        names = run_example(code_blocks("docs/guides/transactions.md")[0], {})
        with TestClient(names["app"], headers={"x-user": "ann"}) as client:
            yield client, database, names["box"]


def send(client, *calls):
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    sent = [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    answers = client.post("/replies", json={"role": "assistant", "tool_calls": sent}).json()
    return [(r["code"], r["data"]) for r in (json.loads(answer["content"]) for answer in answers)]


def cents_of_ann(database):
    return database.execute("SELECT cents FROM accounts WHERE owner = 'ann'").fetchone()[0]


def test_a_write_commits_and_a_refusal_rolls_back(bank):
    client, database, _ = bank
    calls = [("withdraw", {"cents": 30}), ("withdraw", {"cents": 71}), ("balance", {})]
    assert send(client, *calls) == [("OK", 70), ("OVERDRAWN", None), ("OK", 70)]
    assert cents_of_ann(database) == 70


def test_a_failed_commit_is_never_ok(bank):
    client, database, box = bank
    assert send(client, ("withdraw", {"cents": 87})) == [("OUTCOME_UNKNOWN", None)]
    assert [event.result for event in box.audit_log().search()] == ["STARTED", "OUTCOME_UNKNOWN"]
    assert cents_of_ann(database) == 100


def test_more_parallel_reads_than_connections_work_on_a_cold_pool(bank):
    client, _, box = bank
    assert send(client, *[("balance", {})] * 40) == [("OK", 100)] * 40
    assert len(list(box.audit_log().search())) == 40


def test_the_production_example_shares_one_database(postgres, monkeypatch, capsys):
    monkeypatch.setenv("DATABASE_URL", postgres.new_database())
    with run_example(code_blocks("docs/guides/production.md")[0], {})["box"] as box:
        box.call("no_such_tool", {}, Context())
        (event,) = box.audit_log().search()
    assert json.loads(capsys.readouterr().out) == event.to_dict()
