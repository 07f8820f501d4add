"""Writes and confirmations, beside a DBOS workflow, and with a full store."""

import itertools
import sqlite3
import time

import psycopg
from toolcheck import Context, Toolbox

from bench.measure import Row, interleaved
from bench.workload import CALLER, SCRATCH, VALID, typed_tools
from support.postgres import Postgres

BATCH, ROUNDS = 15, 15
BACKLOG, CHARGES = 500_000, 100_000
STATES = ("confirm", "review", "running", "unknown", "done", "not_done", "rejected", "expired")
BUDGET = {"name": "b", "sum": "/amount_cents", "max": 10**15, "per": ["user_id"], "within": "24h"}
KEYS = map(str, itertools.count())


def batched(work):
    def batch():
        started = time.perf_counter()
        for _ in range(BATCH):
            work()
        return (time.perf_counter() - started) / BATCH

    return batch


def writing(box):
    def write():
        assert box.call("refund", VALID, CALLER, next(KEYS)).success

    return batched(write)


def confirming(box):
    def confirm():
        assert box.confirm(box.call("refund", VALID, CALLER).pending.id, CALLER).success

    return batched(confirm)


def listing(box):
    person = Context(user_id="u2", tenant_id="t1", permissions={"orders:refund", "approve:refund"})
    for _ in range(20):
        box.call("refund", VALID, person, next(KEYS))

    def page():
        assert len(box.pending(person, limit=20)) == 20

    return batched(page)


def dbos_workflow(url):
    from dbos import DBOS, SetWorkflowID

    settings = {"name": "bench", "system_database_url": url, "log_level": "ERROR"}
    DBOS(config={**settings, "run_admin_server": False, "enable_otlp": False})

    @DBOS.step()
    def refund(arguments):
        return {"refund_id": "R1"}

    @DBOS.workflow()
    def workflow(arguments):
        return refund(arguments)

    def run_once():
        with SetWorkflowID(next(KEYS)):
            assert workflow(VALID)

    DBOS.launch()
    return batched(run_once), DBOS.destroy


def fill(store, rows, insert):
    is_server = "://" in str(store)
    database = (
        psycopg.connect(store, autocommit=True)
        if is_server
        else sqlite3.connect(store, isolation_level=None)
    )
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
    database.execute(f"{numbers} {insert}")
    database.execute("CHECKPOINT" if is_server else "PRAGMA wal_checkpoint(TRUNCATE)")
    if is_server:
        database.execute("VACUUM ANALYZE")  # as autovacuum would soon
    database.close()


def add_backlog(store):
    """Other people's records, in every state, of the same tool. None is due."""
    state = " ".join(f"WHEN {n} THEN '{name}'" for n, name in enumerate(STATES))
    fill(
        store,
        BACKLOG,
        f"""INSERT INTO toolcheck_calls (id, state, tenant_id, user_id, tool, trace_id, key_digest,
            call_digest, sent_digest, contract_digest, handler_key, needs_review, created_at,
            due_at, shown, decisions)
        SELECT 'id' || i, CASE i % 8 {state} END, CASE i % 8 WHEN 1 THEN 't2' ELSE 't1' END,
            'other' || i % 5000, tool, 'trace' || i, 'key' || i, 'call' || i, 'call' || i,
            contract_digest, handler_key, needs_review, created_at - i, 4e9, shown, decisions
        FROM n, (SELECT * FROM toolcheck_calls LIMIT 1) AS first""",
    )


def add_charges(store):
    fill(
        store,
        CHARGES,
        """INSERT INTO toolcheck_charges SELECT 'claim' || i, account, '0', taken_at - i / 100.0
        FROM n, (SELECT * FROM toolcheck_charges LIMIT 1) AS first""",
    )


def compare(kind, new_store, peers):
    write, high = typed_tools(risk="write")[0], typed_tools(risk="high")[0]
    budgeted = typed_tools(risk="write", budgets=[BUDGET])[0]
    stores = {name: new_store(name) for name in ("empty", "full", "charged")}
    contenders = dict(peers)
    for name in ("empty", "full"):
        box = Toolbox([write], store=stores[name], audit=SCRATCH / "approvals.jsonl")
        contenders["write", name] = writing(box)
        contenders["confirm", name] = confirming(box.replace([high]))
        contenders["page", name] = listing(box.replace([high]))
    for name in ("empty", "charged"):
        box = Toolbox([budgeted], store=stores[name], audit=SCRATCH / "approvals.jsonl")
        contenders["budget", name] = writing(box)
    contenders["budget", "charged"]()
    add_backlog(stores["full"])
    add_charges(stores["charged"])
    taken = interleaved(contenders, ROUNDS)

    def row(work, ours, theirs, target):
        detail = f"{taken[ours] * 1e3:.2f} ms / {taken[theirs] * 1e3:.2f} ms"
        return Row(f"{kind}: {work}", taken[ours] / taken[theirs], target, detail)

    if peers:
        yield row("keyed write / one-step DBOS workflow", ("write", "empty"), "dbos", 0.5)
    for work in ("write", "confirm", "page"):
        yield row(f"{work}, {BACKLOG:,} records / none", (work, "full"), (work, "empty"), 1.5)
    yield row("write with a budget / without", ("budget", "empty"), ("write", "empty"), 1.5)
    yield row(f"budget, {CHARGES:,} charges / few", ("budget", "charged"), ("budget", "empty"), 1.2)


def run():
    yield from compare("SQLite", lambda name: SCRATCH / f"{name}.db", {})
    with Postgres() as server:
        workflow, stop = dbos_workflow(server.new_database())
        yield from compare("PostgreSQL", lambda _: server.new_database(), {"dbos": workflow})
        stop()
