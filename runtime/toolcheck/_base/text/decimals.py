"""Exact numbers. The arguments of a tool with rich types are JSON that may hold a `Decimal`."""

import json
import math
import re
from decimal import Decimal
from typing import Any

from .jsontext import JsonError, parse_json

# The validator compares longer numbers wrongly or slowly, and a float holds no more.
MAX_DIGITS = 308

DECIMAL_PATTERN = r"^[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?$"
_DECIMAL = re.compile(DECIMAL_PATTERN)


def exact_amount(value: Any) -> Decimal | None:
    """A number, or text that spells one, with the digits that were written. Otherwise None."""
    if type(value) is str and _DECIMAL.fullmatch(value):
        amount = Decimal(value)
        return None if is_too_long(amount) else amount
    return Decimal(str(value)) if type(value) in (int, float, Decimal) else None


def is_too_long(amount: Decimal) -> bool:
    """Whether a finite number has over `MAX_DIGITS` digits, or ends that far from its point."""
    _, digits, exponent = amount.as_tuple()
    return max(len(digits), abs(int(exponent)), amount.adjusted() + 1) > MAX_DIGITS


def parse_decimals(data: bytes) -> Any:
    """Text that `parse_json` accepts, with a `Decimal` in the place of each float."""
    return json.loads(data.decode("utf-8-sig"), parse_float=_bounded)


def _bounded(text: str) -> Decimal:
    amount = exact_amount(text)
    if amount is None:
        raise JsonError("huge_number")
    return amount


class SentFloat(float):
    """A float that remembers how it was written, where that is not how Python writes it."""

    text: str


def keeping_digits(text: str) -> float:
    """The float for a JSON number, with its text if the float would lose some of that."""
    if repr(float(text)) == text:
        return float(text)
    number = SentFloat(text)
    number.text = text
    return number


def parse_keeping_digits(data: bytes) -> Any:
    """`parse_json` for a document that has a call's arguments somewhere inside it.

    Its floats serve as any others do, but `parse_arguments` can still read all their digits.
    """
    parse_json(data)  # the standard parser forgives what this one refuses
    return json.loads(data.decode("utf-8-sig"), parse_float=keeping_digits)


def plain_number(amount: Decimal) -> int | float | None:
    """The int or float that JSON writes with the value of a finite `amount`, if there is one."""
    rounded = float(amount)
    if amount.as_tuple().exponent != 0 and Decimal(repr(rounded)) == amount:
        return rounded
    return int(amount) if math.isfinite(rounded) and amount == amount.to_integral() else None


def as_parsed(amount: Decimal) -> int | float:
    """A float, but an int for a whole number that a float would round, as 9007199254740993.0."""
    rounded = float(amount)
    is_lost = amount == amount.to_integral() and amount != Decimal(repr(rounded))
    return int(amount) if is_lost else rounded


def plain_json(value: Any) -> Any:
    """A copy of arguments that any JSON library can write, with nothing rounded.

    A `Decimal` becomes a number of the same value, or text where a float cannot hold it. Equal
    amounts give equal results, so `19.90` and `19.9` have one digest.
    """
    if type(value) is dict:
        return {key: plain_json(member) for key, member in value.items()}
    if type(value) is list:
        return [plain_json(member) for member in value]
    if type(value) is not Decimal:
        return value
    number = plain_number(value)
    return format(value, "f").rstrip("0") if number is None else number
