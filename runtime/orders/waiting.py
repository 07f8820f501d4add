"""`make serve`: leave a few calls waiting, so that the review page has something to show."""

import contextlib
from typing import Any

from toolcheck import Result, Toolbox

from orders.__main__ import CALLER, REVIEWER
from orders.app import toolbox
from orders.book import OrderBook

NOTICE = {
    "order_id": "100001",
    "channel": "sms",
    "reason": "The customer never got the shipping notice.",
    "preview_only": False,
}
SMALL_REFUND = {"order_id": "100002", "amount_cents": 1999}
LARGE_REFUND = {"order_id": "100001", "amount_cents": 60_000, "account": "DEMO-ACCOUNT-0042"}
# What a model tends to get wrong, for the audit trail's chart.
MISTAKES: tuple[tuple[str, dict[str, Any]], ...] = (
    ("refund_order", SMALL_REFUND | {"amount_cents": 19.99}),
    ("refund_order", SMALL_REFUND | {"amount_cents": "19.99"}),
    ("resend_order_notice", NOTICE | {"order_id": "100003"}),
    ("queryOrderStatus", {"orderId": "1001"}),
)


def leave_waiting(box: Toolbox[OrderBook]) -> list[Result]:
    """Make each of the calls that is not waiting already, and return how those ended."""
    waiting = [call.arguments for call in (*box.pending(CALLER), *box.pending(REVIEWER))]
    calls = (
        ("resend_order_notice", NOTICE),
        ("refund_order", SMALL_REFUND),
        ("refund_order", LARGE_REFUND),
    )
    results = []
    for tool, arguments in (call for call in calls if call[1] not in waiting):
        result = box.call(tool, arguments, CALLER)
        if arguments is LARGE_REFUND and result.pending:
            result = box.confirm(result.pending.id, CALLER, "The parcel arrived damaged.")
        results.append(result)
    return results


def main() -> None:
    with contextlib.closing(toolbox()) as box:
        if box.audit_path and not box.audit_path.exists():
            for tool, arguments in (*MISTAKES, ("queryOrderStatus", {"orderId": "A1001"})):
                box.call(tool, arguments, CALLER)
        for result in leave_waiting(box):
            if not result.pending:
                print(f"One call was refused: {result.message} Delete .toolcheck/ to start afresh.")
        for person in (CALLER, REVIEWER):
            print(f"Waiting for {person.user_id}: {len(box.pending(person))}")


if __name__ == "__main__":
    main()
