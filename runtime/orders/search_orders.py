"""List the caller's orders within a range of days."""

from datetime import date

from generated.search_orders import Arguments, Result, ResultOrdersItem, bind
from orders.book import Order
from orders.rules import Desk

MAX_ORDERS = 50


def run(args: Arguments, ctx: Desk) -> Result:
    def is_wanted(order: Order) -> bool:
        if args.status:
            return order.status == args.status
        return args.include_closed or order.status != "CLOSED"

    placed = ctx.deps.placed_between(ctx.user_id, args.start_date, args.end_date)
    found = [
        ResultOrdersItem(
            order_id=order.id,
            reference=order.reference,
            status=order.status,
            placed_on=date.fromisoformat(order.placed_on),
            total_cents=order.total_cents,
        )
        for order in filter(is_wanted, placed)
    ]
    return Result(orders=found[:MAX_ORDERS], has_more=len(found) > MAX_ORDERS)


tool = bind(run=run)
