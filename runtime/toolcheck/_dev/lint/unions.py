"""The rule on unions through which a value can get around a bound."""

from collections.abc import Iterator
from decimal import Decimal

from ..._base.text.strings import as_json
from ..._contracts.schema.patterns import TooCostly
from ..._contracts.schema.schema import unions
from ..samples.maker import Maker
from .subject import Conventions, Problems, Subject, about
from .values import Part, Spot, Value

# For each bound on a number, the direction in which the refused values lie.
_NUMBER_BOUNDS = {"minimum": -1, "exclusiveMinimum": -1, "maximum": 1, "exclusiveMaximum": 1}
# For each type, its bounds, and the other keywords by which a branch shows that it is meant.
_LIMITS = {
    "integer": ((*_NUMBER_BOUNDS, "multipleOf"), ()),
    "string": (("minLength", "maxLength", "pattern"), ("format",)),
    "array": (("minItems", "maxItems"), ("items", "prefixItems")),
}


def bypassable_bound(tool: Subject, _: Conventions) -> Problems:
    for value in tool.values:
        for at, way, fix in (*_as_text(value), *_in_another_branch(value))[:1]:
            yield about(value, f"can get around its {at.steps[0]} {way}", fix, at)


def _as_text(value: Value) -> Iterator[tuple[Spot, str, str]]:
    """Bounds on a number that the same digits pass when they are sent as a string."""
    for part in value.possible if value.is_typed("string") and "integer" in value.kinds else ():
        for keyword in (keyword for keyword in _NUMBER_BOUNDS if keyword in part):
            beyond = Decimal(str(part[keyword])) + _NUMBER_BOUNDS[keyword]
            text = format(beyond, "f")
            if _takes(value, text) and not _takes(value, float(beyond)):
                fix = (
                    'allow only numbers, or give the string "format": "decimal" and the same bound'
                )
                yield Spot(part, (keyword,)), f"as a string, such as {as_json(text)}", fix


def _in_another_branch(value: Value) -> Iterator[tuple[Spot, str, str]]:
    """Bounds in one branch, where another takes the same type with no limit at all."""
    branches = (b for part in value.possible for union in unions(part) for b in union)
    for branch in branches:
        for kind in (kind for kind in _LIMITS if kind in value.schema.kinds(branch)):
            bounds = _LIMITS[kind][0]
            parts = value.schema.conjuncts(branch)
            spots = [Spot(part, (key,)) for part in parts for key in bounds if key in part]
            if spots and _is_unlimited_somewhere(value, kind):
                yield spots[0], "through another branch", "state the bound in each branch"


def _is_unlimited_somewhere(value: Value, kind: str) -> bool:
    def limits(part: Part) -> bool:
        return any(keyword in part for keywords in _LIMITS[kind] for keyword in keywords)

    return not value.always(kind, limits)


def _takes(value: Value, candidate: object) -> bool:
    """Whether a tool takes it, given rich types, which hold a decimal's text to its bounds."""
    root = {"allOf": list(value.nodes), "$defs": value.schema.definitions}
    try:
        return Maker(root, rich=True).is_valid(candidate)
    except TooCostly:
        return False
