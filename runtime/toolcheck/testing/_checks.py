"""The tests that follow from one contract, and need nothing from the application's data."""

import functools
import json
from collections.abc import Callable, Iterator
from typing import Any

from .._contract.model import Contract
from .._samples.boundaries import Constraint, Spot, constraints, inside, outside, spots
from .._samples.joined import Joined
from .._samples.maker import Maker
from .._schema.defaults import Completer
from .._schema.explain import dotted
from .._schema.patterns import TooCostly
from .._schema.schema import Schema
from .._schema.walk import Node, declared_properties, is_sensitive
from .._text.jsontext import copy_json
from .._text.strings import as_json
from .._values.arguments import Limits
from ._rig import CannotTest, Outcome, Rig
from ._sandbox import reviewer_for
from ._second_opinion import second_opinion

Check = Callable[[Rig], object]

_STRAY_SECRET = "stray-secret-value"
_MISFITS: tuple[Any, ...] = (None, True, 0, 1.5, "", "text", [], {})


class Checks:
    """Naming the tests is quick. Their calls are made only when they run."""

    def __init__(self, contract: Contract) -> None:
        self._contract, self._maker = contract, Maker(contract.parameters)
        self._constraints = list(constraints(self._maker))
        self._made: dict[tuple[object, int], list[Any]] = {}

    def __iter__(self) -> Iterator[tuple[str, Check]]:
        contract, bound = self._contract, functools.partial
        yield "valid_call", lambda rig: self._admitted(rig, self._valid())
        for at, constraint in enumerate(self._constraints):
            yield f"inside-{constraint.name}", bound(self._inside, at)
            yield f"outside-{constraint.name}", bound(self._outside, at)
        waits = contract.risk == "high"
        for name in dict.fromkeys([*contract.context, *(["user_id"] if waits else [])]):
            yield f"needs_context-{name}", bound(self._needs_context, name)
        for name in contract.permissions:
            yield f"needs_permission-{name}", bound(self._needs_permission, name)
        conditions = {"high_risk": waits or None, "confirm_if": contract.confirm_if}
        for name, condition in {**conditions, "review_if": contract.review_if}.items():
            if condition is not None and condition is not False:
                yield f"waits-{name}", bound(self._waits, condition)
        yield "masks_stray_secret", self._masks_stray_secret
        for spot in (spot for spot in spots(self._maker) if is_sensitive(spot.node)):
            yield f"masks-{dotted(spot.path) or 'arguments'}", bound(self._masks, spot)
        yield "second_opinion", self._second_opinion

    def _inside(self, at: int, rig: Rig) -> None:
        self._admitted(rig, _one(self._beside(inside, at), "valid call that this applies to"))

    def _outside(self, at: int, rig: Rig) -> None:
        wanted = "call that this refuses; another branch of a union may accept them all"
        outcome = rig.call(_one(self._beside(outside, at), wanted))
        outcome.expect_refusal("INVALID_ARGUMENT", "LIMIT_EXCEEDED")

    def _admitted(self, rig: Rig, arguments: Any) -> Outcome:
        """A valid call passes every rule in order, and then runs once or waits."""
        outcome, waits = rig.call(arguments), self._person_needed(arguments) is not None
        if outcome.result.code == "LIMIT_EXCEEDED":
            raise CannotTest("the call is beyond the toolbox's limits")
        code = "NEED_CONFIRM" if waits else "OK"
        outcome.expect(outcome.result.code == code, f"this valid call should get {code}")
        outcome.expect(
            outcome.rules == list(self._contract.rules), "each rule should run, in order"
        )
        if waits:
            outcome.expect(outcome.handled == 0, "the handler ran before a person confirmed")
        else:
            outcome.expect(outcome.handled == 1, "the handler should run once")
        return outcome

    def _needs_context(self, name: str, rig: Rig) -> None:
        if name == "permissions":
            callers = [rig.caller.replace(permissions=())]
        else:
            callers = [rig.caller.replace(**{name: blank}) for blank in (None, " ")]
        for caller in callers:
            rig.call(self._valid(), caller).expect_refusal("CONTEXT_MISSING")

    def _needs_permission(self, name: str, rig: Rig) -> None:
        # The other permission keeps the set from being blank, where the context asks for one.
        held = rig.caller.permissions - {name} | {f"not-{name}"}
        outcome = rig.call(self._valid(), rig.caller.replace(permissions=held))
        outcome.expect_refusal("PERMISSION_DENIED")

    def _waits(self, condition: Node, rig: Rig) -> None:
        """A matching call stops at its preview, and runs once the right people have agreed."""
        arguments = self._matching(condition)
        outcome = self._admitted(rig, arguments)
        preview = outcome.result.data
        outcome.expect(isinstance(preview, dict) and "summary" in preview, "there is no preview")
        decided = rig.confirm(outcome, rig.caller)
        if self._person_needed(arguments) == "review":
            reviewer = reviewer_for(self._contract.name, rig.caller)
            oneself = reviewer.replace(user_id=rig.caller.user_id)
            for attempt in (decided, rig.confirm(outcome, oneself)):
                attempt.expect(not attempt.handled, "the call ran without a second person")
            decided.expect(decided.result.code == "NEED_REVIEW", "the call should get NEED_REVIEW")
            decided = rig.confirm(outcome, reviewer)
        decided.expect(decided.result.success and decided.handled == 1, "the call should now run")
        again = rig.confirm(outcome, rig.caller)
        again.expect(not again.handled, "a second confirmation ran the call again")

    def _masks_stray_secret(self, rig: Rig) -> None:
        """Whether or not the schema takes it, a credential stays out of the log."""
        outcome = rig.call({**self._valid(), "password": _STRAY_SECRET})
        is_logged = _STRAY_SECRET in json.dumps(outcome.records)
        outcome.expect(not is_logged, "the audit log shows a password")

    def _masks(self, spot: Spot, rig: Rig) -> None:
        """The rig looks for marked values in the record of each call, refused ones included."""
        goal = spot.around({"allOf": [spot.node], "not": {"type": "null"}})
        arguments = _one(self._maker.find(goal, self._maker.is_valid), "valid call with this value")
        self._admitted(rig, arguments)
        rig.call(
            {**arguments, "undeclared": None}, rig.caller.replace(user_id=None, permissions=())
        )

    def _second_opinion(self, rig: Rig) -> None:
        valid, indexes = self._valid(), range(len(self._constraints))
        calls = [
            call for at in indexes for side in (inside, outside) for call in self._beside(side, at)
        ]
        # The calls above were chosen by our validator, so these others are chosen blindly.
        keys = declared_properties(self._maker.schema.conjuncts(self._contract.parameters))
        calls += [{}, *({**valid, key: misfit} for key in keys for misfit in _MISFITS)]
        distinct = {as_json(call): call for call in calls if isinstance(call, dict)}
        verdicts = [(c, second_opinion(self._contract.parameters, c)) for c in distinct.values()]
        if all(verdict is None for _, verdict in verdicts):
            raise CannotTest("jsonschema cannot read this schema's patterns")
        for call, verdict in verdicts:
            outcome = rig.check(call)
            if verdict is not None and outcome.result.code != "LIMIT_EXCEEDED":
                claim = f"jsonschema {'accepts' if verdict else 'refuses'} this call"
                outcome.expect(outcome.result.success == verdict, claim)

    def _beside(self, side: Callable[[Maker, Constraint], list[Any]], at: int) -> list[Any]:
        if (side, at) not in self._made:
            self._made[side, at] = side(self._maker, self._constraints[at])
        return self._made[side, at]

    def _valid(self) -> dict[str, Any]:
        goal = {"type": "object", "allOf": [self._contract.parameters]}
        return dict(_one(self._maker.find(goal, self._maker.is_valid), "valid call"))

    def _matching(self, condition: Node) -> Any:
        joined = Joined(self._contract.parameters, condition)

        def matches(call: Any) -> bool:
            return self._maker.is_valid(call) and _meets(condition, self._completed(call))

        found = joined.maker.find({"type": "object", "allOf": joined.roots}, matches)
        return _one(found, "valid call that meets this condition")

    def _person_needed(self, arguments: Any) -> str | None:
        contract = self._contract
        if contract.review_if is not None or contract.confirm_if is not None:
            arguments = self._completed(arguments)
        if _meets(contract.review_if, arguments):
            return "review"
        return (
            "confirm" if contract.risk == "high" or _meets(contract.confirm_if, arguments) else None
        )

    def _completed(self, arguments: Any) -> Any:
        copy = copy_json(arguments)
        Completer(self._maker.schema).complete(copy, whole_floats=False, limit=Limits().max_values)
        return copy


def _meets(condition: Node | None, arguments: Any) -> bool:
    try:
        return condition is not None and Schema(condition).is_valid(arguments)
    except TooCostly:
        return True


def _one(found: list[Any], wanted: str) -> Any:
    if not found:
        raise CannotTest(f"found no {wanted}")
    return found[0]
