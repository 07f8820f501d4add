"""Searching an audit table of 1,000,000 events, beside one of 10,000.

Both tables hold the same traffic, 2,000 events a day, so the large one only has a longer history.
Their rows are those that the audit would write, but are loaded in bulk.
"""

import contextlib
import functools
import io
import json
import random
import sqlite3
import tempfile
from datetime import UTC, datetime, timedelta

import psycopg
from starlette.testclient import TestClient
from toolcheck import AuditLog, Context, Preview
from toolcheck._audit.event import first_id_at
from toolcheck._audit.table import _terms
from toolcheck.server import create_app

from bench.measure import Row, interleaved
from support.postgres import Postgres
from support.tools import make_box, make_tool

_SMALL, _LARGE = 10_000, 1_000_000
_GAP = timedelta(days=1) / 2000
_END = datetime(2026, 1, 1, tzinfo=UTC)
_ROUNDS = 41
_AUDITOR = Context(user_id="auditor", tenant_id="shop0", permissions={"audit:read"})


def approved_refund(folder):
    """The four events of a real call that is confirmed and approved."""
    tool = make_tool(risk="high", review_if={}, preview=lambda args, ctx: Preview("Refund", ["o"]))
    caller, log = Context(user_id="caller"), io.StringIO()
    with make_box(tool, store=f"{folder}/sample.db", audit=log) as box:
        call_id = box.call("tool", {}, caller).call_id
        box.confirm(call_id, caller, "The parcel arrived damaged.")
        box.confirm(call_id, Context(user_id="reviewer", permissions={"approve:tool"}), "Checked.")
    return [json.loads(line) for line in log.getvalue().splitlines()]


def refund_lines(steps, count):
    """Call `n` refunds order `5000000 + n`, and call 0 is the newest."""
    for call in range(count // len(steps)):
        pick, order = random.Random(call), str(5_000_000 + call)
        user = f"user{pick.randrange(20)}"
        own = {
            "trace_id": f"{call:032x}",
            "call_id": pick.randbytes(16).hex(),
            "tenant_id": f"shop{call % 2}",
            "user_id": user,
            "tool": f"tool{pick.randrange(20)}",
            "args": {"order_id": order, "amount_cents": pick.randrange(100_000)},
            "targets": [f"order {order}"],
        }
        for number, step in enumerate(steps):
            moment = _END - _GAP * (call * len(steps) - number)
            yield (
                step
                | own
                | {
                    "id": f"{first_id_at(moment)}{call:012x}",
                    "time": f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}",
                    "decided_by": user if step["decided_by"] == "caller" else step["decided_by"],
                }
            )


def _fill(path, postgres_url, lines):
    for url in (f"sqlite:///{path}", postgres_url):
        assert not list(AuditLog(url).search())  # this makes the tables
    with contextlib.closing(sqlite3.connect(path)) as db, psycopg.connect(postgres_url) as server:
        db.execute("CREATE TEMP TABLE unsorted (term, event_id)")
        for line in lines:
            db.execute("INSERT INTO toolcheck_events VALUES (?, ?)", (line["id"], json.dumps(line)))
            terms = [(term, line["id"]) for term in _terms(line)]
            db.executemany("INSERT INTO unsorted VALUES (?, ?)", terms)
        db.execute("INSERT INTO toolcheck_event_terms SELECT * FROM unsorted ORDER BY 1, 2")
        db.commit()
        for table in ("toolcheck_events", "toolcheck_event_terms"):
            with server.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in db.execute(f"SELECT * FROM {table}"):
                    copy.write_row(row)
        server.execute("ANALYZE")


def _searches(count):
    """Each as keywords of `AuditLog.search`, and as a page. Single calls are from the middle."""
    call, middle = count // 8, _END - _GAP * count / 2
    trace, order, after = f"{call:032x}", f"order {5_000_000 + call}", first_id_at(middle)
    day = middle.replace(hour=0)
    return {
        "a trace": ({"trace_id": trace}, f"/trace?id={trace}"),
        "a user": ({"user_id": "user7"}, "/audit?user=user7"),
        "a tool": ({"tool": "tool7"}, "/audit?tool=tool7"),
        "a day": (
            {"since": day, "until": day + timedelta(days=1)},
            f"/audit?since={day.date()}&until={day.date()}",
        ),
        "a target id": ({"text": order}, f"/audit?text={order}"),
        "the next page": (
            {"user_id": "user7", "after": after},
            f"/audit?user=user7&before={after}",
        ),
    }


def _search(log, filters):
    found = list(log.search(tenant_id="shop0", newest_first=True, limit=50, **filters))
    assert len(found) in (4, 50)


def _open(client, url):
    assert "tool" in client.get(url).raise_for_status().text.partition("<time")[2]


def _compare(kind, urls):
    work = {}
    for count, url in urls.items():
        app = create_app(make_box(), authenticate=lambda request: _AUDITOR, audit_log=url)
        log, client = AuditLog(url), TestClient(app)
        for name, (filters, page) in _searches(count).items():
            work.setdefault(f"{name}, search", {})[count] = functools.partial(_search, log, filters)
            work.setdefault(f"{name}, page", {})[count] = functools.partial(_open, client, page)
    for name, contenders in work.items():
        times = interleaved(contenders, _ROUNDS)
        detail = f"{times[_LARGE] * 1000:.1f} ms"
        yield Row(f"{kind}: {name}", times[_LARGE] / times[_SMALL], 2, detail)


def run():
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        steps = approved_refund(folder)
        on_server = {count: postgres.new_database() for count in (_SMALL, _LARGE)}
        for count, url in on_server.items():
            _fill(f"{folder}/{count}.db", url, refund_lines(steps, count))
        yield from _compare("SQLite", {n: f"sqlite:///{folder}/{n}.db" for n in on_server})
        yield from _compare("PostgreSQL", on_server)
