"""The order desk's Toolbox."""

import os
from pathlib import Path

from toolcheck import Toolbox, collect_tools

from orders.book import OrderBook


def toolbox(state: Path | None = None) -> Toolbox[OrderBook]:
    """The order book, store and audit log live in `state`: by default ORDERS_STATE or .toolcheck.

    ORDERS_STORE names another store, such as a PostgreSQL URL.
    """
    state = (state or Path(os.environ.get("ORDERS_STATE", ".toolcheck"))).absolute()
    return Toolbox(
        collect_tools("orders"),
        deps=OrderBook(state / "orders.db"),
        store=os.environ.get("ORDERS_STORE") or state / "state.db",
        audit=state / "audit.jsonl",
    )
