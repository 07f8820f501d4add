"""Two rules in Python, to show how. Most of the desk's rules are checks in its contracts."""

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
    _own(loaded_order(ctx), ctx)


def load_order(id_or_reference: str, ctx: Desk) -> None:
    """Leave the order in `ctx.state`, for the rules and the handler that follow."""
    ctx.state["order"] = existing(ctx.deps.find(id_or_reference))


def loaded_order(ctx: Desk) -> Order:
    order: Order = ctx.state["order"]
    return order


def current_order(db: sqlite3.Connection, order_id: str, ctx: Desk) -> Order:
    """The caller's order, read inside a handler's transaction: it may have changed just now."""
    return _own(existing(find_order(db, order_id)), ctx)


def existing(order: Order | None) -> Order:
    if order is None:
        raise Refusal("ORDER_NOT_FOUND")
    return order


def _own(order: Order, ctx: Desk) -> Order:
    if order.owner != ctx.user_id:
        raise Refusal("PERMISSION_DENIED", "This order belongs to someone else.")
    return order
