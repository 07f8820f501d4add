"""Sample calls for one contract, and who must agree to each by its schemas alone."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from .._base.text.jsontext import copy_json
from .._base.values.arguments import Limits
from .._base.values.results import Level
from .._contracts.contract import Contract
from .._contracts.schema.defaults import Completer
from .._contracts.schema.patterns import TooCostly
from .._contracts.schema.schema import Schema
from .._contracts.schema.walk import Node
from .._dev.samples.boundaries import Constraint, constraints
from .._dev.samples.joined import Joined
from .._dev.samples.maker import Maker

Side = Callable[[Maker, Constraint], list[Any]]


class CannotTest(Exception):
    """A test cannot be built. It is skipped, with this reason."""


class Calls:
    """With `typed`, a valid call is one that fits a generated model's types.

    No call holds a parameter of `fill`. `filled` has a valid value for each of those.
    """

    def __init__(self, contract: Contract, *, typed: bool) -> None:
        self._contract = contract
        self.maker = Maker(contract.model_parameters, rich=True, typed=typed)
        self.filled: dict[str, Any] = {}
        if contract.fill:
            whole = Maker(contract.parameters, rich=True, typed=typed)
            goal = {"type": "object", "allOf": [contract.parameters], "required": [*contract.fill]}
            made = one(whole.find(goal, whole.is_valid), "valid call")
            self.filled = {name: made[name] for name in contract.fill}
        self._made: dict[tuple[Side, int], list[Any]] = {}

    @cached_property
    def constraints(self) -> list[Constraint]:
        return list(constraints(self.maker))

    def valid(self, *goals: Node, check: Callable[[Any], bool] = bool) -> list[dict[str, Any]]:
        """A valid call that meets the goals, in a list. `check` gets it with its defaults."""

        def fits(call: Any) -> bool:
            return self._may_be_sent(call) and (not goals or check(self.completed(call)))

        goal = {"type": "object", "allOf": [self._contract.model_parameters, *goals]}
        return self.maker.find(goal, fits)

    def any_valid(self) -> dict[str, Any]:
        return dict(one(self.valid(), "valid call"))

    def beside(self, side: Side, at: int) -> list[Any]:
        """A call on one side of the constraint at this index, in a list."""
        if (side, at) not in self._made:
            self._made[side, at] = side(self.maker, self.constraints[at])
        return self._made[side, at]

    def matching(self, condition: Node) -> Any:
        joined = Joined(self._contract.model_parameters, condition)

        def matches(call: Any) -> bool:
            return self._may_be_sent(call) and self._meets(condition, self.completed(call))

        found = joined.maker.find({"type": "object", "allOf": joined.roots}, matches)
        return one(found, "valid call that meets this condition")

    def person_needed(self, arguments: Any, at_least: Level | None = None) -> Level | None:
        contract = self._contract
        if contract.review_if is not None or contract.confirm_if is not None:
            arguments = self.completed(arguments)
        if at_least == "review" or self._meets(contract.review_if, arguments):
            return "review"
        if contract.risk == "high" or self._meets(contract.confirm_if, arguments):
            return "confirm"
        return at_least

    def completed(self, arguments: Any) -> Any:
        copy = copy_json(arguments)
        Completer(self.maker.schema).complete(copy, whole_floats=False, limit=Limits().max_values)
        return copy | self.filled if self.filled else copy

    def _may_be_sent(self, call: Any) -> bool:
        return self.maker.is_valid(call) and self.filled.keys().isdisjoint(call)

    def _meets(self, condition: Node | None, arguments: Any) -> bool:
        if condition is None:
            return False
        rich = self.maker.rich
        try:
            return Schema(rich.condition(condition) if rich else condition).is_valid(arguments)
        except TooCostly:
            return True


def one(found: list[Any], wanted: str) -> Any:
    if not found:
        raise CannotTest(f"found no {wanted}")
    return found[0]
