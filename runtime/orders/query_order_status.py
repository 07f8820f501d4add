"""Look up the status of one of the caller's orders."""

from generated.query_order_status import Arguments, Result, bind
from orders.rules import Desk, caller_owns_order, load_order, loaded_order


def order_exists(args: Arguments, ctx: Desk) -> None:
    load_order(args.orderId, ctx)


def run(args: Arguments, ctx: Desk) -> Result:
    return Result(orderId=args.orderId, status=loaded_order(ctx).status)


tool = bind(run=run, rules={"order_exists": order_exists, "caller_owns_order": caller_owns_order})
