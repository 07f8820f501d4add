"""The order book, in SQLite. It seeds itself on first use."""

import contextlib
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, TypeAlias

from generated._shared import OrderStatus

Channel: TypeAlias = Literal["sms", "email", "site_message"]

_TABLES = (
    """CREATE TABLE orders (
        id TEXT PRIMARY KEY, reference TEXT UNIQUE NOT NULL, owner TEXT NOT NULL,
        status TEXT NOT NULL, placed_on TEXT NOT NULL, total_cents INTEGER NOT NULL,
        phone TEXT, email TEXT)""",
    """CREATE TABLE notes (
        id INTEGER PRIMARY KEY, order_id TEXT NOT NULL, author TEXT NOT NULL, note TEXT NOT NULL,
        idempotency_key TEXT UNIQUE)""",
    """CREATE TABLE outbox (
        id INTEGER PRIMARY KEY, order_id TEXT NOT NULL, channel TEXT NOT NULL,
        reason TEXT NOT NULL, idempotency_key TEXT UNIQUE)""",
    """CREATE TABLE refunds (
        id INTEGER PRIMARY KEY, order_id TEXT NOT NULL, amount_cents INTEGER NOT NULL,
        account_ending TEXT, idempotency_key TEXT UNIQUE)""",
)
# An order book of an earlier release lacks this one.
_CREDITS = """CREATE TABLE IF NOT EXISTS credits (
    id INTEGER PRIMARY KEY, order_id TEXT NOT NULL, amount_cents INTEGER NOT NULL,
    idempotency_key TEXT UNIQUE)"""
_SEED = (
    ("100001", "A1001", "demo-user", "SHIPPED", "2026-01-12", 129_900, "555-0101", "a@example.com"),
    ("100002", "A1002", "demo-user", "PAID", "2026-02-03", 89_900, None, "a@example.com"),
    ("100003", "A1003", "demo-user", "CLOSED", "2026-02-20", 4_500, "555-0101", "a@example.com"),
    ("100004", "A1004", "demo-user", "UNPAID", "2026-03-08", 1_999, "555-0101", None),
    ("200001", "A2001", "other-user", "PAID", "2026-02-14", 25_000, "555-0102", "b@example.com"),
)
_ORDERS = """SELECT *, (SELECT COALESCE(SUM(amount_cents), 0) FROM refunds WHERE order_id = o.id)
             FROM orders AS o"""


@dataclass(frozen=True)
class Order:
    id: str
    reference: str
    owner: str
    status: OrderStatus
    placed_on: str
    total_cents: int
    phone: str | None
    email: str | None
    refunded_cents: int

    @property
    def refundable_cents(self) -> int:
        return self.total_cents - self.refunded_cents

    @property
    def channels(self) -> list[Channel]:
        addresses: dict[Channel, str | None]
        addresses = {"sms": self.phone, "email": self.email, "site_message": self.owner}
        return [channel for channel, address in addresses.items() if address]


@dataclass(frozen=True)
class OrderBook:
    path: Path

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the write lock from the start, so that what is read stays true until the end."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(self.path, timeout=8)) as db, db:
            db.execute("BEGIN IMMEDIATE")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for table in _TABLES:
                    db.execute(table)
                db.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?)", _SEED)
            db.execute(_CREDITS)
            yield db

    def find(self, id_or_reference: str) -> Order | None:
        with self.transaction() as db:
            return find_order(db, id_or_reference)

    def placed_between(self, owner: str | None, first_day: date, last_day: date) -> list[Order]:
        query = f"{_ORDERS} WHERE owner = ? AND placed_on BETWEEN ? AND ? ORDER BY placed_on"
        with self.transaction() as db:
            return [
                Order(*row) for row in db.execute(query, (owner, str(first_day), str(last_day)))
            ]


def find_order(db: sqlite3.Connection, id_or_reference: str) -> Order | None:
    row = db.execute(f"{_ORDERS} WHERE ? IN (id, reference)", (id_or_reference,)).fetchone()
    return Order(*row) if row else None
