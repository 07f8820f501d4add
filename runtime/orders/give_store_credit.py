"""Make a small refund as store credit. A person is asked only when there is a reason."""

from generated.give_store_credit import Arguments, Result, bind
from orders.rules import Desk, caller_owns_order, loaded_order, order_exists


def order_was_refunded(args: Arguments, ctx: Desk) -> bool:
    return loaded_order(ctx).refunded_cents > 0


def run(args: Arguments, ctx: Desk) -> Result:
    with ctx.deps.transaction() as db:
        given = db.execute(
            "INSERT INTO credits (order_id, amount_cents, idempotency_key) VALUES (?, ?, ?)",
            (args.order_id, args.credit_cents, ctx.idempotency_key),
        )
    return Result(credit_id=f"C{given.lastrowid}")


tool = bind(
    run=run,
    rules={"order_exists": order_exists, "caller_owns_order": caller_owns_order},
    conditions={"order_was_refunded": order_was_refunded},
)
