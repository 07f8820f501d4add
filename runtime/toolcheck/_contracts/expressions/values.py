"""The values of a running expression, and the count of its steps.

JSON data is not copied. `Items` and `Map` lie over it, and convert and test a member when it is
read, so a large result costs nothing and a flaw in a part that is not read does no harm.
"""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from ..._base.text.decimals import plain_json
from ..._base.text.strings import printable
from .errors import EvaluationError, Misshapen, OutOfSteps
from .numbers import as_decimal, number_text
from .times import Duration, Timestamp

if TYPE_CHECKING:
    from .types import Type

MAX_STEPS = 1_000_000
CHARACTERS_IN_A_STEP = 20


class Run:
    """One evaluation. `bound` has the variable of each macro that is running, by its depth."""

    __slots__ = ("bound", "steps_left", "variables")

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.variables, self.steps_left = variables, MAX_STEPS
        self.bound: dict[int, Any] = {}

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise OutOfSteps(f"it takes over {MAX_STEPS:,} steps")


class Items:
    """A JSON array as a list. The lists that an expression makes are Python's own."""

    __slots__ = ("data", "type")

    def __init__(self, data: Sequence[Any], type: "Type") -> None:
        self.data, self.type = data, type

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Any:
        return self.type.member(index).read(self.data[index])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self.data)))


class Map:
    """A JSON object of the given type, or with no type, a map that an expression made."""

    __slots__ = ("data", "type")

    def __init__(self, data: Mapping[Any, Any], type: "Type | None" = None) -> None:
        self.data, self.type = data, type

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Any]:
        return (key[0] if type(key) is tuple else key for key in self.data)

    def __contains__(self, key: Any) -> bool:
        if stored_key(key) in self.data:
            return True
        if self.type and key in self.type.required:
            raise Misshapen(f"{self.type.place}.{key}")
        return False

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise EvaluationError("a map has no such key")
        return (
            self.type.member(key).read(self.data[key]) if self.type else self.data[stored_key(key)]
        )


KINDS: dict[type, str] = {
    type(None): "null",
    bool: "bool",
    int: "int",
    Decimal: "double",
    Fraction: "double",
    str: "string",
    list: "list",
    Items: "list",
    Map: "map",
    Timestamp: "timestamp",
    Duration: "duration",
}
NUMBERS = ("int", "double")


def stored_key(key: Any) -> Any:
    """To Python `True` and 1 are one key, so a bool is kept in a tuple."""
    if type(key) not in (str, int, bool, Decimal, Fraction):
        raise EvaluationError(f"a {KINDS[type(key)]} cannot be a key")
    return (key,) if type(key) is bool else key


def equal(run: Run, left: Any, right: Any) -> bool:
    """Values of two types are unequal, except for numbers."""
    if type(left) is str:
        if len(left) > CHARACTERS_IN_A_STEP and type(right) is str and len(left) == len(right):
            run.spend(len(left) // CHARACTERS_IN_A_STEP)
        return bool(left == right)
    kind, other = KINDS[type(left)], KINDS[type(right)]
    if kind != other:
        return kind in NUMBERS and other in NUMBERS and left == right
    if kind in ("list", "map"):
        if len(left) != len(right):
            return False
        run.spend(4 * len(left))
        if kind == "list":
            return all(equal(run, *pair) for pair in zip(left, right, strict=True))
        return all(key in right and equal(run, left[key], right[key]) for key in left)
    return bool(left == right)


def as_text(run: Run, value: Any) -> str:
    """A value for a sentence: on one line, with a list as its items between commas."""
    kind = KINDS[type(value)]
    if kind == "list":
        text = ", ".join(as_text(run, item) for item in value)
    elif kind == "map":
        text = ", ".join(f"{as_text(run, key)}: {as_text(run, value[key])}" for key in value)
    elif kind in NUMBERS:
        text = number_text(value)
    elif kind in ("bool", "null"):
        text = {True: "true", False: "false", None: "null"}[value]
    else:
        text = printable(str(value))
    run.spend(10 + len(text) // CHARACTERS_IN_A_STEP)
    return text


def as_data(run: Run, value: Any, wanted: "Type") -> Any:
    """A value as JSON, for a place of the type `wanted`."""
    run.spend(10)
    kind = KINDS[type(value)]
    if kind == "list":
        return [as_data(run, item, wanted.member(index)) for index, item in enumerate(value)]
    if kind == "map":
        names = {key: key if type(key) is str else as_text(run, key) for key in value}
        return {name: as_data(run, value[key], wanted.member(name)) for key, name in names.items()}
    if kind in NUMBERS and wanted.is_decimal_text:
        return format(as_decimal(value), "f")
    if kind == "double":
        return int(value) if value == int(value) else plain_json(as_decimal(value))
    return str(value) if kind in ("timestamp", "duration") else value
