"""List the caller's orders within a range of days."""

from datetime import date

from toolcheck import Refusal

from generated.search_orders import Arguments, Result, ResultOrdersItem, bind
from orders.book import Order
from orders.rules import Desk

MAX_DAYS = 92
MAX_ORDERS = 50


def range_runs_forward(args: Arguments, ctx: Desk) -> None:
    if args.start_date > args.end_date:
        raise Refusal("RANGE_BACKWARDS")


def range_is_short(args: Arguments, ctx: Desk) -> None:
    if (args.end_date - args.start_date).days >= MAX_DAYS:
        raise Refusal("RANGE_TOO_LONG")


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


tool = bind(
    run=run, rules={"range_runs_forward": range_runs_forward, "range_is_short": range_is_short}
)
