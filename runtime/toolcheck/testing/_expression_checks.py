"""The tests of `checks` and `fill`. What a check's expression means is tested by examples."""

import dataclasses

from .._contracts.contract import Check
from .._contracts.rules import rules_for
from .._contracts.schema.schema import Schema
from ._calls import CannotTest
from ._rig import Rig, as_fill
from ._steps import runs_once


def stops(check: Check, rig: Rig) -> None:
    """When a check does not hold, the call is refused with its code, or waits for its person."""
    failing = dataclasses.replace(check, require="false", message="")
    with rig.fresh(checks=(failing,)) as own:
        if check.otherwise == "refuse":
            outcome = own.call(own.calls.any_valid())
            outcome.expect_refusal(check.code)
        else:
            outcome = runs_once(own, own.calls.any_valid(), at_least=check.otherwise)
        outcome.expect_failed_check(check.name)


def is_supplied(name: str, rig: Rig) -> None:
    """The handler gets what the contract's own expression gives for the caller."""
    rules = rules_for(rig.contract, {})
    assert rules is not None
    value, arguments = rules.fill(rig.caller)[name], rig.calls.any_valid()
    constants = rig.calls.filled
    if not Schema(rig.contract.parameters).is_valid(arguments | constants | {name: value}):
        raise CannotTest(f"the caller of these tests gives no valid {name}")
    with rig.untyped(fill=as_fill(constants) | {name: rig.contract.fill[name]}) as own:
        own.calls.filled[name] = value
        outcome = runs_once(own, arguments)
        outcome.expect(own.received.get(name) == value, f"the handler should get the filled {name}")


def cannot_be_sent(name: str, rig: Rig) -> None:
    """Not even with the value that it would get anyway."""
    outcome = rig.call(rig.calls.any_valid() | {name: rig.calls.filled[name]})
    outcome.expect_refusal("INVALID_ARGUMENT")
