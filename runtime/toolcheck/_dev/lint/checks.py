"""Rules on checks, and on the expressions of a contract."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from ..._base.text.jsontext import copy_json
from ..._base.values.context import Context
from ..._contracts.contract import Example
from ..._contracts.expressions.syntax import Node
from ..._contracts.rules import run
from ..._contracts.rules.judge import Rules
from ..._contracts.schema.defaults import Completer, TooManyDefaults
from ..._contracts.schema.patterns import TooCostly
from ..._contracts.schema.schema import Schema
from .subject import Conventions, Problem, Problems, Subject

# Fields that are known to be present, each as the form of its holder and its name.
_Present: TypeAlias = frozenset[tuple[Any, str]]

_MAX_DEFAULTS = 100_000


def untested_check(tool: Subject, conventions: Conventions) -> Problems:
    if not tool.contract.checks:
        return
    rules = conventions.rules[tool.contract.name]
    tested = {name for example in tool.contract.examples for name in _failed_by(example, rules)}
    for index, check in enumerate(tool.contract.checks):
        if check.name not in tested:
            message = f"no example makes the check {check.name} fail"
            fix = f'add one, with the facts that it needs and "check": "{check.name}"'
            yield Problem(tool.key("checks", index), message, fix)


def unguarded_field(tool: Subject, conventions: Conventions) -> Problems:
    if not tool.contract.has_expressions:
        return
    rules = conventions.rules[tool.contract.name]
    # What a check that refuses has established holds from there on.
    established = [_Present()]
    for check in rules.checks:
        shown = _present(check.require.tree, True) if check.stated.otherwise == "refuse" else ()
        established.append(established[-1].union(shown))
    filled = frozenset((Node("name", 0, "args").form(), name) for name in rules.fills)
    for (key, *steps), expression in rules.expressions:
        known = established[-1]
        if key == "checks":
            known = established[int(steps[0])]
            if steps[1] == "message":
                known |= _present(rules.checks[int(steps[0])].require.tree, False)
        elif key == "facts":
            known = established[_first_use(str(steps[0]), rules)]
        optional = {node.at for node in expression.optional}
        for at, name in _unguarded(expression.tree, known | filled):
            if at in optional:
                message = f"{name} is optional, and reading it when it is absent is an error"
                fix = "test it with has() first, or list it in required"
                yield Problem(tool.key(str(key), *steps), message, fix)


def _failed_by(example: Example, rules: Rules) -> list[str]:
    """The checks that an example fails. That it fails the one it names is for contract tests."""
    if example.refused_facts:
        return []  # a refused fact fails a check whatever its expression says
    if example.check:
        return [example.check]
    schema, arguments = Schema(rules.contract.model_parameters), copy_json(example.arguments)
    try:
        if not (type(arguments) is dict and schema.is_valid(arguments)):
            return []
        Completer(schema).complete(arguments, whole_floats=False, limit=_MAX_DEFAULTS)
        caller = Context(**{"permissions": example.permissions or (), **(example.context or {})})
    except (TooCostly, TooManyDefaults, TypeError):
        return []
    outcome = run(rules.judge_example(example, arguments, caller).checks())
    return [failure.name for failure in outcome.failures]


def _first_use(fact: str, rules: Rules) -> int:
    """The index of the first check that may look a fact up."""
    uses = (fact in rules.facts_behind("checks", index) for index in range(len(rules.checks)))
    return next((index for index, is_used in enumerate(uses) if is_used), len(rules.checks))


def _unguarded(node: Node, known: _Present) -> Iterator[tuple[int, str]]:
    """The offset and name of each field that is read where nothing shows that it is present."""
    parts = node.parts
    if node.kind == "field" and (parts[0].form(), node.value) not in known:
        yield node.at, node.value
    elif node.is_operator("[]") and (parts[0].form(), parts[1].value) not in known:
        yield parts[1].at, parts[1].value
    for index, part in enumerate(parts):
        more = _Present()
        if node.is_operator("&&", "||"):
            # The order does not matter: an error is dropped if any other operand decides.
            others = (other for other in parts if other is not part)
            more = more.union(*(_present(other, node.value == "&&") for other in others))
        elif node.is_operator("?:") and index:
            more = _present(parts[0], index == 1)
        elif node.kind == "method" and node.value == "map" and index == 3:
            more = _present(parts[2], True)
        elif node.kind == "method" and index > 1:
            more = _kept_by_filter(parts[0], parts[1])
        yield from _unguarded(part, known | more)


def _kept_by_filter(receiver: Node, variable: Node) -> _Present:
    """What `list.filter(x, has(x.name))` shows of the variable of the macro that follows it."""
    if (receiver.kind, receiver.value) != ("method", "filter"):
        return _Present()
    _, own, test = receiver.parts
    shown = _present(test, True)
    return frozenset((variable.form(), name) for holder, name in shown if holder == own.form())


def _present(node: Node, holds: bool) -> _Present:
    """The fields that must be present if `node` is `holds`."""
    parts = node.parts
    if node.is_operator("!"):
        return _present(parts[0], not holds)
    if node.is_operator("&&", "||"):
        each = [_present(part, holds) for part in parts]
        all_agree = holds == (node.value == "&&")
        return frozenset.union(*each) if all_agree else frozenset.intersection(*each)
    if holds and (node.kind, node.value) == ("function", "has"):
        return frozenset({(parts[0].parts[0].form(), parts[0].value)})
    if holds and node.is_operator("in") and parts[0].kind == "literal":
        return frozenset({(parts[1].form(), parts[0].value)})
    return _Present()
