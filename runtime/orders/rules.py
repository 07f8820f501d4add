"""The rules that several tools share."""

import sqlite3
from typing import Protocol, TypeAlias

from toolcheck import CallContext, Refusal

from orders.book import Order, OrderBook, find_order

Desk: TypeAlias = CallContext[OrderBook]


class NamesAnOrder(Protocol):
    @property
    def order_id(self) -> str: ...


def order_exists(args: NamesAnOrder, ctx: Desk) -> None:
    load_order(args.order_id, ctx)


def caller_owns_order(args: object, ctx: Desk) -> None:
    if loaded_order(ctx).owner != ctx.user_id:
        raise Refusal("PERMISSION_DENIED", "This order belongs to someone else.")


def load_order(id_or_reference: str, ctx: Desk) -> None:
    """Leave the order in `ctx.state`, for the rules and the handler that follow."""
    _keep(ctx.deps.find(id_or_reference), ctx)


def reload_order(db: sqlite3.Connection, ctx: Desk) -> None:
    """Read the order again inside a handler's transaction: it may have changed since the rules."""
    _keep(find_order(db, loaded_order(ctx).id), ctx)
    caller_owns_order(None, ctx)


def loaded_order(ctx: Desk) -> Order:
    order: Order = ctx.state["order"]
    return order


def _keep(order: Order | None, ctx: Desk) -> None:
    if order is None:
        raise Refusal("ORDER_NOT_FOUND")
    ctx.state["order"] = order
