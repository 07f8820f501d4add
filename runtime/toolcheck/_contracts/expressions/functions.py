"""The operators and functions. One table serves both the type check and the evaluation."""

import itertools
import operator
import re
import string
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from ..schema import patterns
from . import numbers
from .errors import EvaluationError
from .numbers import MAX_INT, MIN_INT, int64, quotient
from .times import SECOND, TIMESTAMP_PARTS, Duration, Timestamp, parse_duration, parse_timestamp
from .values import CHARACTERS_IN_A_STEP, KINDS, NUMBERS, Run, as_text, equal


class Overload(NamedTuple):
    takes: tuple[str, ...]
    gives: str  # a type's name, or "item" for that of the first operand's items
    apply: Callable[..., Any]  # takes the `Run`, then the operands


# By name. That of a method starts with a dot, and its receiver is its first operand.
OVERLOADS: dict[str, list[Overload]] = {}
# The same functions by name, and then by the Python types of their operands.
DISPATCH: dict[str, dict[tuple[type, ...], Callable[..., Any]]] = {}

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BOOLS = {
    **dict.fromkeys(("1", "t", "true", "TRUE", "True"), True),
    **dict.fromkeys(("0", "f", "false", "FALSE", "False"), False),
}
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_INT = re.compile(r"[+-]?[0-9]{1,100}")
_MIXED = "int double, double int, double double"


def call(run: Run, name: str, *operands: Any) -> Any:
    if apply := DISPATCH[name].get(tuple(map(type, operands))):
        return apply(run, *operands)
    raise EvaluationError(mismatch(name, [KINDS[type(operand)] for operand in operands]))


def mismatch(name: str, kinds: list[str]) -> str:
    return f"{name.lstrip('.')} cannot take {' and '.join(kinds) or 'nothing'}"


def _define(names: str, signatures: str, gives: str, apply: Callable[..., Any]) -> None:
    for name, signature in itertools.product(names.split(), signatures.split(", ")):
        takes = tuple(signature.split())
        OVERLOADS.setdefault(name, []).append(Overload(takes, gives, apply))
        classes = [[cls for cls in KINDS if KINDS[cls] == kind] for kind in takes]
        DISPATCH.setdefault(name, {}).update(dict.fromkeys(itertools.product(*classes), apply))


def _costing(steps: int, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, at the price of `steps` and of reading the texts that it is given."""

    def apply(run: Run, *operands: Any) -> Any:
        length = sum(len(operand) for operand in operands if type(operand) is str)
        run.spend(steps + length // CHARACTERS_IN_A_STEP)
        return function(*operands)

    return apply


def _concatenate(run: Run, left: Any, right: Any) -> list[Any]:
    run.spend(len(left) + len(right))
    return [*left, *right]


def _is_in(run: Run, value: Any, items: Any) -> bool:
    run.spend(2 * len(items))
    return any(equal(run, value, item) for item in items)


def _item(run: Run, items: Any, index: Any) -> Any:
    if not 0 <= index < len(items) or index != int(index):
        raise EvaluationError("a list has no such index")
    return items[int(index)]


def _sum(run: Run, items: Any) -> Any:
    run.spend(4 * len(items))
    total: Any = Duration(0) if len(items) and type(items[0]) is Duration else 0
    for item in items:
        total = call(run, "+", total, item)
    return total


def _extreme(sign: str) -> Callable[[Run, Any], Any]:
    def find(run: Run, items: Any) -> Any:
        run.spend(4 * len(items))
        if not len(items):
            raise EvaluationError("an empty list has no min or max")
        best = items[0]
        for item in items:
            best = item if call(run, sign, item, best) else best
        return best

    return find


def _truncated(number: Any) -> int:
    # As in CEL, the ends of the range are out too, since a float cannot tell them from beyond.
    if not MIN_INT < number < MAX_INT:
        raise EvaluationError("an int overflows")
    return int(number)


def _parsing(kind: str, parse: Callable[[str], Any]) -> Callable[..., Any]:
    def apply(text: str) -> Any:
        if (value := parse(text)) is None:
            raise EvaluationError(f"the text is no {kind}")
        return value

    return _costing(5, apply)


def _define_order(sign: str, compare: Callable[[Any, Any], bool]) -> None:
    alike = "bool bool, int int, timestamp timestamp, duration duration"
    _define(sign, f"{alike}, {_MIXED}", "bool", lambda _, left, right: compare(left, right))
    _define(sign, "string string", "bool", _costing(1, compare))


def _define_arithmetic(sign: str, on_ints: Callable[[int, int], int]) -> None:
    _define(sign, "int int", "int", lambda _, left, right: int64(on_ints(left, right)))


def _define_shift(sign: str, signatures: str, gives: type[Timestamp | Duration]) -> None:
    combine = operator.add if sign == "+" else operator.sub
    apply = _costing(3, lambda left, right: gives(combine(left.nanoseconds, right.nanoseconds)))
    _define(sign, signatures, KINDS[gives], apply)


def _define_part(name: str, part: Callable[[Any], int]) -> None:
    _define(name, "timestamp", "int", _costing(10, lambda at: part(at.local())))
    _define(name, "timestamp string", "int", _costing(100, lambda at, zone: part(at.local(zone))))


def _define_unit(name: str, count: Callable[[int], int]) -> None:
    _define(name, "duration", "int", lambda _, span: count(span.nanoseconds))


for _sign, _compare in _ORDERS.items():
    _define_order(_sign, _compare)
_define("!", "bool", "bool", lambda _, value: not value)
_define("in", ", ".join(f"{kind} list" for kind in set(KINDS.values())), "bool", _is_in)
_define("in", "string map, bool map, int map, double map", "bool", lambda _, key, of: key in of)
_define("[]", "list int, list double", "item", _item)
_define("[]", "map string, map bool, map int, map double", "item", lambda _, of, key: of[key])

_define_arithmetic("+", operator.add)
_define_arithmetic("-", operator.sub)
_define_arithmetic("*", operator.mul)
_define_arithmetic("/", quotient)
_define_arithmetic("%", numbers.remainder)
_define("+", _MIXED, "double", numbers.add)
_define("-", _MIXED, "double", numbers.subtract)
_define("*", _MIXED, "double", numbers.multiply)
_define("/", _MIXED, "double", numbers.divide)
_define("-", "int", "int", lambda _, number: int64(-number))
_define("-", "double", "double", lambda run, number: numbers.subtract(run, 0, number))
# An int whose expression has the type double, such as the sum of no doubles, must not truncate.
_define("exact/", f"int int, {_MIXED}", "double", numbers.divide)

_define("+", "list list", "list", _concatenate)
_define("size .size", "string, list, map", "int", lambda _, value: len(value))
_define(".sum", "list", "item", _sum)
_define(".min", "list", "item", _extreme("<"))
_define(".max", "list", "item", _extreme(">"))

_define("+", "string string", "string", _costing(1, operator.add))
_define(".contains", "string string", "bool", _costing(1, operator.contains))
_define(".startsWith", "string string", "bool", _costing(1, str.startswith))
_define(".endsWith", "string string", "bool", _costing(1, str.endswith))
_define(".lowerAscii", "string", "string", _costing(1, lambda text: text.translate(_LOWER)))
_matches = _costing(10, lambda text, pattern: patterns.matches(pattern, text))
_define("matches .matches", "string string", "bool", _matches)

_define_shift("+", "timestamp duration, duration timestamp", Timestamp)
_define_shift("+", "duration duration", Duration)
_define_shift("-", "timestamp duration", Timestamp)
_define_shift("-", "timestamp timestamp, duration duration", Duration)
_define("-", "duration", "duration", lambda _, span: Duration(-span.nanoseconds))
for _name, _part in TIMESTAMP_PARTS.items():
    _define_part(f".{_name}", _part)
_define_unit(".getHours", lambda span: quotient(span, 3600 * SECOND))
_define_unit(".getMinutes", lambda span: quotient(span, 60 * SECOND))
_define_unit(".getSeconds", lambda span: quotient(span, SECOND))
_define_unit(".getMilliseconds", lambda span: numbers.remainder(quotient(span, 10**6), 1000))

for _kind in ("bool", "string", "timestamp", "duration", *NUMBERS):
    _define(_kind, _kind, _kind, lambda _, value: value)
_define("bool", "string", "bool", _parsing("bool", _BOOLS.get))
_define("int", "double", "int", _costing(1, _truncated))
_define("int", "string", "int", _parsing("int", lambda t: _INT.fullmatch(t) and int64(int(t))))
_define("int", "timestamp", "int", lambda _, at: at.nanoseconds // SECOND)
_define("double", "int", "double", lambda _, number: Decimal(number))
_define("double", "string", "double", _parsing("number", numbers.parse_double))
_define("string", "bool, int, double, timestamp, duration", "string", as_text)
_define("timestamp", "string", "timestamp", _costing(20, parse_timestamp))
_define("timestamp", "int", "timestamp", lambda _, seconds: Timestamp(seconds * SECOND))
_define("duration", "string", "duration", _costing(40, parse_duration))
