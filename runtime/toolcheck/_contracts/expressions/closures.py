"""What a compiled expression is made of: a function of the `Run` for each kind of node."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from .errors import EvaluationError
from .functions import DISPATCH, call
from .types import Type
from .values import KINDS, Items, Map, Run, equal, stored_key

Code: TypeAlias = Callable[[Run], Any]


def constant(value: Any) -> Code:
    return lambda run: value


def field(holder: Code, name: str, expected: Type) -> Code:
    read = expected.member(name).read

    def select(run: Run) -> Any:
        value = holder(run)
        if type(value) is Map and value.type is expected and name in value.data:
            return read(value.data[name])
        if name in _map(value, name):
            return value[name]
        raise EvaluationError(f"the field {name} is absent")

    return select


def has(holder: Code, name: str) -> Code:
    return lambda run: name in _map(holder(run), name)


def application(name: str, operands: Sequence[Code]) -> Code:
    if len(operands) != 2:
        return lambda run: call(run, name, *[operand(run) for operand in operands])
    (first, second), by_types = operands, DISPATCH[name]

    # Nearly every operator has two operands, so these skip the general `call`.
    def binary(run: Run) -> Any:
        left, right = first(run), second(run)
        apply = by_types.get((type(left), type(right)))
        return apply(run, left, right) if apply else call(run, name, left, right)

    return binary


def equality(left: Code, right: Code, wanted: bool) -> Code:
    return lambda run: equal(run, left(run), right(run)) is wanted


def choice(condition: Code, chosen: Code, otherwise: Code) -> Code:
    return lambda run: chosen(run) if _bool(condition(run)) else otherwise(run)


def chain(operands: Sequence[Code], decisive: bool) -> Code:
    """`||` if true is decisive, and `&&` if false is."""
    return lambda run: _decide(run, operands, decisive)


def new_list(items: Sequence[Code]) -> Code:
    return lambda run: [item(run) for item in items]


def new_map(keys: Sequence[Code], values: Sequence[Code]) -> Code:
    def build(run: Run) -> Map:
        data = {}
        for key_of, value_of in zip(keys, values, strict=True):
            key = key_of(run)
            if type(key) not in (str, int, bool) or stored_key(key) in data:
                raise EvaluationError("a map's keys are different strings, ints or bools")
            data[stored_key(key)] = value_of(run)
        return Map(data)

    return build


def macro(name: str, over: Code, slot: int, bodies: Sequence[Code], steps: int) -> Code:
    """`steps` is the price of one round. Only a `map` that also filters has two bodies."""
    first, last = bodies[0], bodies[-1]

    def rounds(run: Run) -> Iterator[Any]:
        collection = over(run)
        if type(collection) not in (list, Items, Map):
            raise EvaluationError(f"{name} cannot take {KINDS[type(collection)]}")
        for item in collection:
            run.spend(steps)
            run.bound[slot] = item
            yield item

    if name in ("all", "exists"):
        return lambda run: _decide(run, (first for _ in rounds(run)), name == "exists")
    if name == "exists_one":
        return lambda run: sum(_bool(first(run)) for _ in rounds(run)) == 1
    if name == "filter":
        return lambda run: [item for item in rounds(run) if _bool(first(run))]
    return lambda run: [last(run) for _ in rounds(run) if len(bodies) == 1 or _bool(first(run))]


def _decide(run: Run, operands: Iterable[Code], decisive: bool) -> bool:
    """A decisive operand wins over an error in any other, whichever comes first."""
    error = None
    for operand in operands:
        try:
            value = operand(run)
            if type(value) is not bool:
                _bool(value)
            elif value == decisive:
                return decisive
        except EvaluationError as raised:
            run.spend(10)
            error = error or raised
    if error:
        raise error
    return not decisive


def _bool(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise EvaluationError(f"expected bool, not {KINDS[type(value)]}")


def _map(value: Any, name: str) -> Map:
    if type(value) is not Map:
        raise EvaluationError(f"{KINDS[type(value)]} has no field {name}")
    return value
