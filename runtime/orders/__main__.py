"""`make demo`: good and bad calls, from the model's text to the order book."""

import json
import tempfile
from pathlib import Path
from typing import Any

from toolcheck import Context, Conversation, Result

from orders.app import toolbox
from orders.book import OrderBook

CALLER = Context(
    user_id="demo-user", tenant_id="demo-shop", permissions={"orders:notify", "orders:refund"}
)
REVIEWER = Context(
    user_id="demo-reviewer", tenant_id="demo-shop", permissions={"approve:refund_order"}
)
NOTICE = {"order_id": "100001", "channel": "sms", "reason": "It never came.", "preview_only": False}


def show(result: Result) -> str:
    """Print a result, and return the id under which it waits, if it does."""
    print(f"   <- {result.code}: {result.message}")
    for error in result.errors:
        print(f"      {error}")
    for reason in result.pending.reasons if result.pending else ():
        print(f"      why: {reason}")
    if result.data:
        print(f"      {json.dumps(result.data)}")
    return result.pending.id if result.pending else ""


def main(state: Path) -> None:
    box, book = toolbox(state), OrderBook(state / "orders.db")
    talk = Conversation()

    def call(title: str, tool: str, arguments: Any) -> str:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        print(f"\n{title}\n   -> {tool} {text}")
        return show(box.call(tool, text, CALLER, conversation=talk))

    def confirm(title: str, pending_id: str, person: Context, table: str) -> None:
        print(f"\n{title}")
        show(box.confirm(pending_id, person))
        with book.transaction() as db:
            (rows,) = db.execute(f"SELECT COUNT(*) FROM {table}").fetchone()
        print(f"      rows in {table}: {rows}")

    call("A good call runs.", "queryOrderStatus", {"orderId": "A1001"})
    too_much = {"order_id": "100002", "amount_cents": 90_000}
    call("A valid but wrong call is stopped by its contract's check.", "refund_order", too_much)
    call("A bad id never reaches the code.", "queryOrderStatus", {"orderId": "A1001'; DROP TABLE"})
    call("The model cannot say who it is.", "queryOrderStatus", {"orderId": "A2001", "userId": "x"})
    call("Someone else's order is refused.", "queryOrderStatus", {"orderId": "A2001"})
    call(
        "Cut-off text is never completed.", "add_order_note", '{"order_id": "100001", "note": "Do n'
    )
    call(
        "A write runs at once.",
        "add_order_note",
        {"order_id": "100001", "note": "Ring 202-555-0101"},
    )
    call("An error says how to mend the call.", "resend_order_notice", NOTICE | {"channel": "fax"})
    call(
        "A check looks the order up, and refuses.",
        "resend_order_notice",
        NOTICE | {"order_id": "100003"},
    )
    notice = call("A high-risk call waits, whatever the model says.", "resend_order_notice", NOTICE)
    confirm("The caller confirms, and it is sent.", notice, CALLER, "outbox")
    confirm("Confirming again sends nothing more.", notice, CALLER, "outbox")
    large = {"order_id": "100001", "amount_cents": 60_000, "account": "DEMO-ACCOUNT-0042"}
    refund = call("A large refund waits too.", "refund_order", large)
    confirm("Confirmed, it waits for a second person.", refund, CALLER, "refunds")
    confirm("A reviewer approves it.", refund, REVIEWER, "refunds")

    talk.add_user(words := "Orders 100001 and 100002 came late. Can I have some credit?")
    print(f"\nThe user writes: {words}")
    for title, order_id, cents in (
        ("An order number that nobody mentioned waits for a person.", "100004", 500),
        ("So does a call for which a condition holds.", "100001", 500),
        ("The user's own order number runs without a question.", "100002", 2000),
        ("So does another small refund.", "100002", 1900),
        ("But many small refunds add up.", "100002", 1800),
    ):
        call(title, "give_store_credit", {"order_id": order_id, "credit_cents": cents})

    print("\nThe large refund's audit trail, masked, under one trace id:")
    for record in map(json.loads, (state / "audit.jsonl").read_bytes().splitlines()):
        if record.get("call_id") == refund:
            event, code, by = record["event"], record["result"], record["decided_by"] or "-"
            print(
                f"   {record['trace_id'][:8]} {event:8}{code:13}{by:14}{json.dumps(record['args'])}"
            )
    box.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
