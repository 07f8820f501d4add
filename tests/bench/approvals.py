"""A call and its confirmation, beside the three durable commits that they need."""

import os
import sqlite3
import time

from toolcheck import Toolbox

from bench.measure import Row, interleaved
from bench.workload import CALLER, SCRATCH, VALID, typed_tools

BATCH = 30
OLD_RECORDS = 100_000


def confirming(box):
    def batch():
        for _ in range(BATCH):
            assert box.confirm(box.call("refund", VALID, CALLER).pending.id, CALLER).success

    return batch


def bare_commits():
    db = sqlite3.connect(SCRATCH / "bare.db")
    db.execute("PRAGMA journal_mode=WAL")
    db.execute("PRAGMA synchronous=FULL")
    db.execute("CREATE TABLE calls (id TEXT PRIMARY KEY, state TEXT, arguments TEXT)")

    def batch():
        for _ in range(BATCH):
            call_id = os.urandom(16).hex()
            with db:
                db.execute("INSERT INTO calls VALUES (?, 'waiting', ?)", (call_id, VALID))
            for state in ("running", "done"):
                with db:
                    db.execute("UPDATE calls SET state = ? WHERE id = ?", (state, call_id))

    return batch


def add_old_records(path):
    """Copies of a finished record: the same caller and arguments, which is the worst case."""
    db = sqlite3.connect(path)
    _, *rest = db.execute("SELECT * FROM toolcheck_calls").fetchone()
    with db:
        rows = ((os.urandom(16).hex(), *rest) for _ in range(OLD_RECORDS))
        db.executemany(f"INSERT INTO toolcheck_calls VALUES (?{', ?' * len(rest)})", rows)
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    db.close()
    time.sleep(1)


def run():
    tool, _ = typed_tools(risk="high")
    empty, full = (
        confirming(Toolbox([tool], store=SCRATCH / name, audit=SCRATCH / "approvals.jsonl"))
        for name in ("empty.db", "full.db")
    )
    full()
    add_old_records(SCRATCH / "full.db")
    taken = interleaved({"bare": bare_commits(), "empty": empty, "full": full}, 21)
    each = {name: f"{seconds / BATCH * 1e3:.2f} ms" for name, seconds in taken.items()}
    yield Row(
        "call and confirm / three durable sqlite3 commits",
        taken["empty"] / taken["bare"],
        3,
        f"{each['empty']} / {each['bare']}",
    )
    yield Row(
        "with 100,000 old records / with none", taken["full"] / taken["empty"], 1.5, each["full"]
    )
