"""Send the customer a notice about an order again."""

from toolcheck import Ok, Preview, Refusal

from generated.resend_order_notice import Arguments, Result, bind
from orders.rules import Desk, current_order, existing


def preview(args: Arguments, ctx: Desk) -> Preview:
    status = existing(ctx.deps.find(args.order_id)).status
    summary = f"Send the {status} notice for order {args.order_id} again, by {args.channel}."
    return Preview(summary, targets=[f"order {args.order_id}"])


def run(args: Arguments, ctx: Desk) -> Ok[Result]:
    with ctx.deps.transaction() as db:
        order = current_order(db, args.order_id, ctx)
        if order.status == "CLOSED":
            raise Refusal("ORDER_CLOSED")
        if args.channel not in order.channels:
            raise Refusal("CHANNEL_UNAVAILABLE")
        queued = db.execute(
            "INSERT INTO outbox (order_id, channel, reason, idempotency_key) VALUES (?, ?, ?, ?)",
            (args.order_id, args.channel, args.reason, ctx.idempotency_key),
        )
    result = Result(notice_id=f"M{queued.lastrowid}", channel=args.channel)
    return Ok(result, message="The notice is in the outbox.")


tool = bind(run=run, preview=preview)
