"""Searching the inbox of a reviewer for whom 100,000 calls wait."""

import os

from toolcheck import Context, Toolbox

from bench.approvals import fill
from bench.measure import Row, interleaved
from bench.workload import SCRATCH
from support.postgres import Postgres
from support.tools import make_tool

CALLS = int(os.environ.get("TOOLCHECK_BENCH_CALLS", "100000"))
KINDS, PAGE = 100, 26
REVIEWER = Context(user_id="reviewer", permissions={"approve:tool"})


def add_copies(store):
    """Each of the calls that were really made is copied, with its terms, under further ids."""
    copies = CALLS // KINDS - 1
    fill(
        store,
        copies,
        """INSERT INTO toolcheck_calls (id, state, tenant_id, user_id, tool, trace_id, call_digest,
            contract_digest, handler_key, needs_review, created_at, due_at, shown, card, decisions)
        SELECT id || i, state, tenant_id, user_id, tool, trace_id, id || i, contract_digest,
            handler_key, needs_review, created_at + i, due_at, shown, card, decisions
        FROM n, toolcheck_calls""",
    )
    fill(
        store,
        copies,
        """INSERT INTO toolcheck_call_terms SELECT term, called_at + i, call_id || i
        FROM n, toolcheck_call_terms ORDER BY 1, 2""",
    )


def compare(kind, store):
    tool, caller = make_tool(risk="high", review_if=True), Context(user_id="ann")
    with Toolbox([tool], store=store, audit=None) as box:
        for number in range(KINDS):
            arguments = {"order": f"A{number}", "note": "damaged parcel"}
            box.confirm(box.call("tool", arguments, caller).call_id, caller)
        add_copies(store)

        def search(text, count):
            assert len(box.pending(REVIEWER, limit=PAGE, search=text)) == count

        nothing = {"an unknown word": "zebra", "it and a common one": "damaged zebra"}
        nothing["two words of different calls"] = "A1 A2"
        contenders = {name: lambda text=text: search(text, 0) for name, text in nothing.items()}
        taken = interleaved(contenders | {"page": lambda: search("damaged", PAGE)}, 15)
    for name in nothing:
        detail = f"{taken[name] * 1e3:.2f} ms / {taken['page'] * 1e3:.2f} ms"
        yield Row(f"{kind}: {name} / a page", taken[name] / taken["page"], 5, detail)


def run():
    yield from compare("SQLite", SCRATCH / "search.db")
    with Postgres() as server:
        yield from compare("PostgreSQL", server.new_database())
