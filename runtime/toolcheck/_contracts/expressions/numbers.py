"""Exact arithmetic.

An int is Python's, held to 64 bits. A double is a `Decimal` while that is exact, because decimals
are fast, and otherwise a `Fraction`, so that even `1.0 / 3.0 * 3.0` is 1.
"""

import decimal
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

from .errors import EvaluationError

if TYPE_CHECKING:
    from .values import Run

Number: TypeAlias = int | Decimal | Fraction

MIN_INT, MAX_INT = -(2**63), 2**63 - 1
_MAX_DIGITS = 400
_MAX_FRACTION_BITS = 4096
_STEPS_OF_A_FRACTION = 100

_DOUBLE = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?")
# Contexts of our own, since the application may have changed the thread's.
_EXACT = decimal.Context(prec=38, Emin=-_MAX_DIGITS, Emax=_MAX_DIGITS, traps=[decimal.Inexact])
_ROUNDING = decimal.Context(prec=38, rounding=decimal.ROUND_HALF_EVEN, traps=[])


def parse_double(text: str) -> Decimal | None:
    """The number that `text` spells, unless it spells none or one of absurd size."""
    if len(text) > _MAX_DIGITS or not _DOUBLE.fullmatch(text):
        return None
    number = Decimal(text)
    return number if abs(number.adjusted()) <= _MAX_DIGITS else None


def int64(number: int) -> int:
    if MIN_INT <= number <= MAX_INT:
        return number
    raise EvaluationError("an int overflows")


def quotient(dividend: int, divisor: int) -> int:
    """Division that cuts toward zero, where Python's rounds down."""
    if not divisor:
        raise EvaluationError("division by zero")
    whole = abs(dividend) // abs(divisor)
    return whole if (dividend < 0) == (divisor < 0) else -whole


def remainder(dividend: int, divisor: int) -> int:
    return dividend - int64(quotient(dividend, divisor)) * divisor


def _exactly(
    on_decimals: Callable[[Any, Any], Decimal], on_fractions: Callable[[Any, Any], Fraction]
) -> Callable[["Run", Number, Number], Number]:
    def calculate(run: "Run", left: Number, right: Number) -> Number:
        if type(left) is not Fraction and type(right) is not Fraction:
            try:
                return on_decimals(left, right)
            except decimal.Inexact:
                pass
        run.spend(_STEPS_OF_A_FRACTION)
        result = on_fractions(Fraction(left), Fraction(right))
        if max(result.numerator.bit_length(), result.denominator.bit_length()) > _MAX_FRACTION_BITS:
            raise EvaluationError("a number has too many digits")
        return result

    return calculate


add = _exactly(_EXACT.add, operator.add)
subtract = _exactly(_EXACT.subtract, operator.sub)
multiply = _exactly(_EXACT.multiply, operator.mul)
_divide = _exactly(_EXACT.divide, operator.truediv)


def divide(run: "Run", dividend: Number, divisor: Number) -> Number:
    # An infinity is no exact number, and would pass every lower bound.
    if not divisor:
        raise EvaluationError("division by zero")
    return _divide(run, dividend, divisor)


def as_decimal(number: Number) -> Decimal:
    """The same number, but rounded to 38 digits if it is a fraction."""
    if isinstance(number, Fraction):
        return _ROUNDING.divide(number.numerator, number.denominator)
    return Decimal(number)


def number_text(number: Number) -> str:
    """Plain digits, with no exponent and no zeros at the end of a fraction."""
    text = format(as_decimal(number), "f") if number else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text
