"""The tests that follow from one contract, and need nothing from the application's data."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .._base.text.strings import as_json
from .._base.values.results import Level
from .._contracts.contract import Contract
from .._contracts.schema.explain import dotted
from .._contracts.schema.walk import Node, declared_properties, is_sensitive
from .._dev.samples.boundaries import constraints, inside, outside, spots
from .._dev.samples.maker import Maker
from . import _budget_checks, _expression_checks, _mark_checks
from ._calls import CannotTest, one
from ._rig import Rig
from ._second_opinion import second_opinion
from ._steps import admitted, agreed, reasons, runs_once

Check = Callable[[Rig], object]

_STRAY_SECRET = "stray-secret-value"
_MISFITS: tuple[Any, ...] = (None, True, 0, 1.5, "", "text", [], {})


def checks(contract: Contract) -> Iterator[tuple[str, Check]]:
    """Naming the tests is quick. Their calls are made only when they run, on the rig's contract."""
    maker = Maker(contract.model_parameters)
    yield "valid_call", lambda rig: admitted(rig, rig.calls.any_valid())
    for at, constraint in enumerate(constraints(maker)):
        yield f"inside-{constraint.name}", partial(_inside, at)
        yield f"outside-{constraint.name}", partial(_outside, at)
    for name in dict.fromkeys([*contract.context, *["user_id"] * (contract.risk == "high")]):
        yield f"needs_context-{name}", partial(_needs_context, name)
    for name in contract.permissions:
        yield f"needs_permission-{name}", partial(_needs_permission, name)
    yield from _waiting_checks(contract)
    for check in contract.checks:
        yield f"check-{check.name}", partial(_expression_checks.stops, check)
    for name in contract.fill:
        yield f"fill-{name}", partial(_expression_checks.is_supplied, name)
        yield f"fill_sent-{name}", partial(_expression_checks.cannot_be_sent, name)
    for budget in contract.budgets:
        yield f"budget-{budget.name}", partial(_budget_checks.fills_up, budget)
    if contract.idempotent and contract.risk != "read":
        yield "repeats-idempotent", _repeats
    yield "masks_stray_secret", _masks_stray_secret
    for at, spot in enumerate(spots(maker)):
        place = dotted(spot.path) or "arguments"
        if is_sensitive(spot.node):
            yield f"masks-{place}", partial(_masks, at)
        for source in spot.node.get("x-from", ()):
            yield f"sourced-{place}:{source}", partial(_mark_checks.sourced, at, source)
        if "x-from" in spot.node:
            yield f"unsourced-{place}", partial(_mark_checks.unsourced, at)
        if "x-under" in spot.node:
            yield f"inside-{place}:x-under", partial(_mark_checks.inside_folder, at)
            yield f"outside-{place}:x-under", partial(_mark_checks.outside_folder, at)
    yield "second_opinion", _second_opinion


def _waiting_checks(contract: Contract) -> Iterator[tuple[str, Check]]:
    conditions = {
        "high_risk": contract.risk == "high",
        "confirm_if": contract.confirm_if,
        "review_if": contract.review_if,
    }
    for name, condition in conditions.items():
        if condition is not None and condition is not False:
            yield f"waits-{name}", partial(_waits, condition)
    for name, reason in contract.confirm_when.items():
        yield f"waits-confirm_when:{name}", partial(_waits_when, name, "confirm", reason)
    for name, reason in contract.review_when.items():
        yield f"waits-review_when:{name}", partial(_waits_when, name, "review", reason)


def _inside(at: int, rig: Rig) -> None:
    admitted(rig, one(rig.calls.beside(inside, at), "valid call that this applies to"))


def _outside(at: int, rig: Rig) -> None:
    wanted = "call that this refuses; another branch of a union may accept them all"
    outcome = rig.call(one(rig.calls.beside(outside, at), wanted))
    outcome.expect_refusal("INVALID_ARGUMENT", "LIMIT_EXCEEDED")


def _needs_context(name: str, rig: Rig) -> None:
    if name == "permissions":
        callers = [rig.caller.replace(permissions=())]
    else:
        callers = [rig.caller.replace(**{name: blank}) for blank in (None, " ")]
    for caller in callers:
        rig.call(rig.calls.any_valid(), caller).expect_refusal("CONTEXT_MISSING")


def _needs_permission(name: str, rig: Rig) -> None:
    # The other permission keeps the set from being blank, where the context asks for one.
    held = rig.caller.permissions - {name} | {f"not-{name}"}
    outcome = rig.call(rig.calls.any_valid(), rig.caller.replace(permissions=held))
    outcome.expect_refusal("PERMISSION_DENIED")


def _waits(condition: Node, rig: Rig) -> None:
    runs_once(rig, rig.calls.matching(condition))


def _waits_when(name: str, level: Level, reason: str, rig: Rig) -> None:
    with rig.fresh() as own:
        own.conditions_that_hold.add(name)
        outcome = runs_once(own, own.calls.any_valid(), at_least=level)
        outcome.expect(reason in reasons(outcome), "the person is not told the condition's reason")


def _repeats(rig: Rig) -> None:
    """A retry runs a call whose outcome is unknown again, under the key that it had."""
    with rig.fresh() as own:
        own.sends_retries, arguments = True, own.calls.any_valid()
        with own.failing_handler():
            waits = own.calls.person_needed(arguments) is not None
            first = agreed(own, admitted(own, arguments)) if waits else own.call(arguments)
        claim = "a handler that fails should leave OUTCOME_UNKNOWN"
        first.expect(first.result.code == "OUTCOME_UNKNOWN", claim)
        retry = own.call(arguments)
        retry.expect(retry.result.success and retry.handled == 1, "the retry should run the call")
        retry.expect(retry.keys == first.keys, "the retry has another ctx.idempotency_key")


def _masks_stray_secret(rig: Rig) -> None:
    """Whether or not the schema takes it, a credential stays out of the log."""
    outcome = rig.call({**rig.calls.any_valid(), "password": _STRAY_SECRET})
    is_logged = _STRAY_SECRET in json.dumps(outcome.records)
    outcome.expect(not is_logged, "the audit log shows a password")


def _masks(at: int, rig: Rig) -> None:
    """The rig looks for marked values in the record of each call, refused ones included."""
    maker = rig.calls.maker
    spot = list(spots(maker))[at]
    goal = spot.around({"allOf": [spot.node], "not": {"type": "null"}})
    arguments = one(maker.find(goal, maker.is_valid), "valid call with this value")
    admitted(rig, arguments)
    rig.call({**arguments, "undeclared": None}, rig.caller.replace(user_id=None, permissions=()))


def _second_opinion(rig: Rig) -> None:
    maker, parameters, valid = rig.calls.maker, rig.contract.model_parameters, rig.calls.any_valid()
    indexes = range(len(rig.calls.constraints))
    calls = [c for at in indexes for side in (inside, outside) for c in rig.calls.beside(side, at)]
    # The calls above were chosen by our validator, so these others are chosen blindly.
    keys = declared_properties(maker.schema.conjuncts(parameters))
    calls += [{}, *({**valid, key: misfit} for key in keys for misfit in _MISFITS)]
    distinct = {as_json(call): call for call in calls if isinstance(call, dict)}
    verdicts = [(call, second_opinion(parameters, call)) for call in distinct.values()]
    if all(verdict is None for _, verdict in verdicts):
        raise CannotTest("jsonschema cannot read this schema's patterns")
    for call, verdict in verdicts:
        outcome = rig.check(call)
        # jsonschema knows nothing of what rich types refuse.
        is_ours = maker.accepts(parameters, call) and not maker.is_valid(call)
        if verdict is not None and outcome.result.code != "LIMIT_EXCEEDED" and not is_ours:
            claim = f"jsonschema {'accepts' if verdict else 'refuses'} this call"
            outcome.expect(outcome.result.success == verdict, claim)
