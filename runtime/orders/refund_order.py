"""Refund part or all of a paid order."""

from toolcheck import Preview, Refusal

from generated.refund_order import Arguments, Result, bind
from orders.rules import Desk, current_order


def preview(args: Arguments, ctx: Desk) -> Preview:
    units, cents = divmod(args.amount_cents, 100)
    account = f"account {args.account}" if args.account else "the account that paid"
    summary = f"Refund {units}.{cents:02} of order {args.order_id} to {account}."
    return Preview(summary, targets=[f"order {args.order_id}"])


def run(args: Arguments, ctx: Desk) -> Result:
    with ctx.deps.transaction() as db:
        # The checks have passed, but only this transaction keeps two refunds from racing.
        order = current_order(db, args.order_id, ctx)
        if order.status in ("UNPAID", "CLOSED"):
            raise Refusal("ORDER_NOT_REFUNDABLE")
        if args.amount_cents > order.refundable_cents:
            raise Refusal("REFUND_TOO_LARGE")
        paid = db.execute(
            "INSERT INTO refunds (order_id, amount_cents, account_ending, idempotency_key)"
            " VALUES (?, ?, ?, ?)",
            (args.order_id, args.amount_cents, (args.account or "")[-4:], ctx.idempotency_key),
        )
    return Result(refund_id=f"R{paid.lastrowid}")


tool = bind(run=run, preview=preview)
