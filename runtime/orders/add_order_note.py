"""Add a note to one of the caller's orders."""

from generated.add_order_note import Arguments, Result, bind
from orders.rules import Desk, caller_owns_order, current_order, order_exists


def run(args: Arguments, ctx: Desk) -> Result:
    with ctx.deps.transaction() as db:
        current_order(db, args.order_id, ctx)
        added = db.execute(
            "INSERT INTO notes (order_id, author, note, idempotency_key) VALUES (?, ?, ?, ?)",
            (args.order_id, ctx.user_id, args.note, ctx.idempotency_key),
        )
    return Result(note_id=f"N{added.lastrowid}")


tool = bind(run=run, rules={"order_exists": order_exists, "caller_owns_order": caller_owns_order})
