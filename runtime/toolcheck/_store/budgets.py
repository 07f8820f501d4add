"""What calls have taken from their budgets.

An account is one budget for one tenant and one set of `per` values. It keeps the total of its
charges, so a call's cost does not grow with their number. Whoever changes charges locks the account
first, and takes accounts in sorted order, so that two calls cannot deadlock.
"""

import decimal
import functools
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from . import records
from .database import Conflict, Database, Transaction

#: Adds without ever rounding.
EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)

_PAGE = 1000
_OUT_OF_WINDOW = "account = :account AND taken_at <= :start"
_LOCK = """INSERT INTO toolcheck_budgets VALUES (:account, '0', 0)
    ON CONFLICT (account) DO UPDATE SET total = toolcheck_budgets.total RETURNING total,
    (SELECT MIN(taken_at) FROM toolcheck_charges WHERE account = :account)"""
_USED = f"""SELECT total, 1 FROM toolcheck_budgets WHERE account = :account
    UNION ALL SELECT amount, 0 FROM toolcheck_charges WHERE {_OUT_OF_WINDOW}"""
_OLDEST = f"""SELECT amount, taken_at FROM toolcheck_charges
    WHERE account = :account AND taken_at > :start ORDER BY taken_at LIMIT {_PAGE} OFFSET :skip"""


class Charge(NamedTuple):
    """One call's share of one budget. `limit` is the most that the account may hold after it."""

    account: str
    amount: Decimal
    seconds: float
    limit: Decimal

    def fits(self, used: Decimal) -> bool:
        return not self.amount or EXACT.add(used, self.amount) <= self.limit


def used(database: Database, account: str, seconds: float) -> Decimal:
    """What the calls within the window have taken from this account."""
    rows = database.query(_USED, _window(account, seconds))
    total = _sum(amount for amount, is_total in rows if is_total)
    return EXACT.subtract(total, _sum(amount for amount, is_total in rows if not is_total))


def room_at(database: Database, charge: Charge, in_use: Decimal) -> float | None:
    """When enough will have left the window for this charge to fit. None if it never can."""
    if not charge.fits(Decimal(0)):
        return None
    window, skip = _window(charge.account, charge.seconds), 0
    while rows := database.query(_OLDEST, {**window, "skip": skip}):
        for amount, taken_at in rows:
            in_use = EXACT.subtract(in_use, Decimal(amount))
            if charge.fits(in_use):
                return float(taken_at) + charge.seconds
        skip += len(rows)
    return records.now()


def take(transaction: Transaction, claim: str, charges: Sequence[Charge]) -> None:
    """Raises `Conflict` if other calls have used up the room since it was looked at."""
    for charge in sorted(charges, key=lambda charge: charge.account):
        window = _window(charge.account, charge.seconds)
        [(stated, oldest)] = transaction.query(_LOCK, {"account": charge.account})
        if transaction.is_retry and charge.account in _accounts_of(transaction, claim):
            continue
        total = Decimal(stated)
        if oldest is not None and oldest <= window["start"]:
            slid = f"DELETE FROM toolcheck_charges WHERE {_OUT_OF_WINDOW} RETURNING amount"
            total = EXACT.subtract(total, _sum(row[0] for row in transaction.query(slid, window)))
        if not charge.fits(total):
            raise Conflict
        now = records.now()
        transaction.execute(
            "INSERT INTO toolcheck_charges VALUES (:claim, :account, :amount, :now)",
            {"claim": claim, "account": charge.account, "amount": str(charge.amount), "now": now},
        )
        transaction.execute(
            "UPDATE toolcheck_budgets SET total = :total, empty_at = :end WHERE account = :account",
            {
                "total": str(EXACT.add(total, charge.amount)),
                "end": now + charge.seconds,
                "account": charge.account,
            },
        )


def give_back(transaction: Transaction, claim: str) -> None:
    """Undo `take`. Doing so twice changes nothing."""
    for account in _accounts_of(transaction, claim):
        [(total, _)] = transaction.query(_LOCK, {"account": account})
        freed = transaction.query(
            "DELETE FROM toolcheck_charges WHERE claim = :claim AND account = :account "
            "RETURNING amount",
            {"claim": claim, "account": account},
        )
        left = EXACT.subtract(Decimal(total), _sum(row[0] for row in freed))
        transaction.execute(
            "UPDATE toolcheck_budgets SET total = :total WHERE account = :account",
            {"total": str(left), "account": account},
        )


def purge(transaction: Transaction) -> None:
    """Delete the accounts whose every charge has left its window."""
    emptied = transaction.query(
        "DELETE FROM toolcheck_budgets WHERE empty_at <= :now RETURNING account",
        {"now": records.now()},
    )
    for (account,) in emptied:
        transaction.execute(
            "DELETE FROM toolcheck_charges WHERE account = :account", {"account": account}
        )


def _accounts_of(transaction: Transaction, claim: str) -> list[str]:
    sql = "SELECT account FROM toolcheck_charges WHERE claim = :claim"
    return sorted(row[0] for row in transaction.query(sql, {"claim": claim}))


def _window(account: str, seconds: float) -> dict[str, Any]:
    return {"account": account, "start": records.now() - seconds}


def _sum(amounts: Iterable[str]) -> Decimal:
    return functools.reduce(EXACT.add, map(Decimal, amounts), Decimal(0))
