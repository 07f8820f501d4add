"""Send the customer a notice about an order again."""

from toolcheck import Ok, Preview, Refusal

from generated.resend_order_notice import Arguments, Result, bind
from orders.book import Order
from orders.rules import Desk, caller_owns_order, loaded_order, order_exists, reload_order


def reason_is_given(args: Arguments, ctx: Desk) -> None:
    if not args.reason.strip():
        raise Refusal("REASON_MISSING")


def state_allows_notice(args: Arguments, ctx: Desk) -> None:
    if loaded_order(ctx).status == "CLOSED":
        raise Refusal("ORDER_CLOSED")


def customer_is_reachable(args: Arguments, ctx: Desk) -> None:
    channels = _channels(loaded_order(ctx))
    if args.channel not in channels:
        raise Refusal("CHANNEL_UNAVAILABLE", errors=[f"channel: use {' or '.join(channels)}"])


def preview(args: Arguments, ctx: Desk) -> Preview:
    status = loaded_order(ctx).status
    summary = f"Send the {status} notice for order {args.order_id} again, by {args.channel}."
    return Preview(summary, targets=[f"order {args.order_id}"])


def run(args: Arguments, ctx: Desk) -> Ok[Result]:
    with ctx.deps.transaction() as db:
        reload_order(db, ctx)
        state_allows_notice(args, ctx)
        customer_is_reachable(args, ctx)
        queued = db.execute(
            "INSERT INTO outbox (order_id, channel, reason, idempotency_key) VALUES (?, ?, ?, ?)",
            (args.order_id, args.channel, args.reason, ctx.idempotency_key),
        )
    result = Result(notice_id=f"M{queued.lastrowid}", channel=args.channel)
    return Ok(result, message="The notice is in the outbox.")


def _channels(order: Order) -> list[str]:
    addresses = {"sms": order.phone, "email": order.email, "site_message": order.owner}
    return [channel for channel, address in addresses.items() if address]


tool = bind(
    run=run,
    rules={
        "reason_is_given": reason_is_given,
        "order_exists": order_exists,
        "caller_owns_order": caller_owns_order,
        "state_allows_notice": state_allows_notice,
        "customer_is_reachable": customer_is_reachable,
    },
    preview=preview,
)
