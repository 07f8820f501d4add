"""Refund part or all of a paid order."""

from toolcheck import Preview, Refusal

from generated.refund_order import Arguments, Result, bind
from orders.rules import Desk, caller_owns_order, loaded_order, order_exists, reload_order


def amount_is_refundable(args: Arguments, ctx: Desk) -> None:
    order = loaded_order(ctx)
    if order.status in ("UNPAID", "CLOSED"):
        raise Refusal("ORDER_NOT_REFUNDABLE")
    if args.amount_cents > order.refundable_cents:
        error = f"amount_cents: must be at most {order.refundable_cents}"
        raise Refusal("REFUND_TOO_LARGE", errors=[error])


def preview(args: Arguments, ctx: Desk) -> Preview:
    units, cents = divmod(args.amount_cents, 100)
    account = f"account {args.account}" if args.account else "the account that paid"
    summary = f"Refund {units}.{cents:02} of order {args.order_id} to {account}."
    return Preview(summary, targets=[f"order {args.order_id}"])


def run(args: Arguments, ctx: Desk) -> Result:
    with ctx.deps.transaction() as db:
        # Another refund may have gone through since the rules ran.
        reload_order(db, ctx)
        amount_is_refundable(args, ctx)
        paid = db.execute(
            "INSERT INTO refunds (order_id, amount_cents, account_ending, idempotency_key)"
            " VALUES (?, ?, ?, ?)",
            (args.order_id, args.amount_cents, (args.account or "")[-4:], ctx.idempotency_key),
        )
    return Result(refund_id=f"R{paid.lastrowid}")


tool = bind(
    run=run,
    rules={
        "order_exists": order_exists,
        "caller_owns_order": caller_owns_order,
        "amount_is_refundable": amount_is_refundable,
    },
    preview=preview,
)
