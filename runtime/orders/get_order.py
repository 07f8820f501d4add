"""Look up an order. The checks of the other contracts take their facts from here."""

from generated.get_order import Arguments, Result, ResultDetails, bind
from orders.rules import Desk, existing


def run(args: Arguments, ctx: Desk) -> Result:
    order = existing(ctx.deps.find(args.order_id))
    if order.owner != ctx.user_id:
        return Result(order_id=order.id)
    details = ResultDetails(
        status=order.status, refundable_cents=order.refundable_cents, channels=order.channels
    )
    return Result(order_id=order.id, details=details)


tool = bind(run=run)
