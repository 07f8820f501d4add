"""Searching an audit table of 1,000,000 events, beside one of 10,000.

Both tables hold the same traffic, 2,000 events a day, so the large one only has a longer history.
Their rows are loaded in bulk. `TOOLCHECK_BENCH_EVENTS` sets another size.
"""

import contextlib
import functools
import io
import itertools
import json
import multiprocessing
import os
import random
import sqlite3
import tempfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path

import jiter
import psycopg
from starlette.testclient import TestClient
from toolcheck import AuditLog, Context, Preview
from toolcheck._audit.event import first_id_at
from toolcheck._audit.table import _terms
from toolcheck._base.text.search import term_for
from toolcheck.server import create_app

from bench.measure import Row, interleaved
from support.postgres import Postgres
from support.tools import make_box, make_tool

EVENTS = int(os.environ.get("TOOLCHECK_BENCH_EVENTS", "1000000"))
_SMALL, _LARGE = 10_000, EVENTS
_GAP = timedelta(days=1) / 2000
_END = datetime(2026, 1, 1, tzinfo=UTC)
_ROUNDS = 11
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
    for call in reversed(range(count // len(steps))):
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
                    "time": moment.isoformat(timespec="microseconds")[:-6] + "Z",
                    "decided_by": user if step["decided_by"] == "caller" else step["decided_by"],
                }
            )


def _searched_terms(line):
    """Seven of the twenty or so terms that the audit files an event under: all that are asked for.

    The others would only make the index three times as large, and take minutes to load.
    """
    words = (line["user_id"], line["tool"], *line["targets"][0].split())
    return (
        term_for("in tenant", line["tenant_id"]),
        term_for("id", line["trace_id"]),
        term_for("id", line["call_id"]),
        *(term_for("word", word) for word in words),
    )


def write_events(folder, steps, count):
    """A JSON Lines file of events, and each call's terms with the ids of its events."""
    file, calls = Path(folder, f"{count}.jsonl"), []
    with file.open("wb") as out:
        for _, lines in itertools.groupby(refund_lines(steps, count), itemgetter("call_id")):
            lines = list(lines)
            out.writelines(jiter.to_json(line) + b"\n" for line in lines)
            calls.append((_searched_terms(lines[0]), [line["id"] for line in lines]))
    assert not calls or all(set(calls[-1][0]) <= _terms(line) for line in lines)
    return file, calls


def _events(file):
    with file.open() as lines:
        yield from ((jiter.from_json(line.encode())["id"], line) for line in lines)


def fill_sqlite(file, terms=()):
    """The URL of a new database that holds the events of a file."""
    path = file.with_suffix(".db")
    assert not list(AuditLog(f"sqlite:///{path}").search())  # this makes the tables
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
        database.executemany("INSERT INTO toolcheck_events VALUES (?, ?)", _events(file))
        database.executemany("INSERT INTO toolcheck_event_terms VALUES (?, ?)", terms)
        database.commit()
    return f"sqlite:///{path}"


def _fill_postgres(url, file, terms):
    assert not list(AuditLog(url).search())
    with psycopg.connect(url) as server:
        for table, rows in (("toolcheck_events", _events(file)), ("toolcheck_event_terms", terms)):
            with server.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        server.execute("ANALYZE")


def _in_index_order(calls):
    ids = defaultdict(list)
    for terms, events in calls:
        for term in terms:
            ids[term] += events
    return ((term, event) for term in sorted(ids) for event in ids[term])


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
    on_disk, on_server = {}, {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(fsync="off", max_wal_size="8GB") as postgres,
    ):
        steps = approved_refund(folder)
        for count in (_SMALL, _LARGE):
            file, calls = write_events(folder, steps, count)
            on_server[count] = postgres.new_database()
            arguments = (on_server[count], file, _in_index_order(calls))
            loader = multiprocessing.get_context("fork").Process(
                target=_fill_postgres, args=arguments
            )
            loader.start()
            on_disk[count] = fill_sqlite(file, _in_index_order(calls))
            loader.join()
            assert loader.exitcode == 0
        del calls, arguments  # the garbage collector would search them during the timings
        yield from _compare("SQLite", on_disk)
        yield from _compare("PostgreSQL", on_server)
