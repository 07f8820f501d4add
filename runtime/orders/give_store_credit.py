"""Make a small refund as store credit. A person is asked only when there is a reason."""

from generated.give_store_credit import Arguments, Result, bind
from orders.rules import Desk, existing


def order_was_refunded(args: Arguments, ctx: Desk) -> bool:
    return existing(ctx.deps.find(args.order_id)).refunded_cents > 0


def run(args: Arguments, ctx: Desk) -> Result:
    with ctx.deps.transaction() as db:
        given = db.execute(
            "INSERT INTO credits (order_id, amount_cents, idempotency_key) VALUES (?, ?, ?)",
            (args.order_id, args.credit_cents, ctx.idempotency_key),
        )
    return Result(credit_id=f"C{given.lastrowid}")


tool = bind(run=run, conditions={"order_was_refunded": order_was_refunded})
