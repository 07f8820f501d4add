"""Rules on budgets, conditions, sources and folders."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ..._base.text.jsontext import pointer
from ..._base.text.strings import as_json, nearest, shorten
from ..._contracts.contract import Budget, Contract, uses_keyword
from ..._contracts.loading.guards import argument_at, pointer_steps
from ..._contracts.schema.schema import Schema, member_schemas
from ..._contracts.schema.walk import Node, descendants
from .subject import Conventions, Problem, Problems, Subject, about
from .values import Spot, Value

# This matches a whole name, as its lower-case words joined by underscores.
_DESTINATION = re.compile(
    r"(\w+_)?((recipient|payee|beneficiary|receiver|account|wallet)s?(_(ids?|number|no))?"
    r"|ibans?|address(es)?|e_?mails?)|to|cc|bcc|(send|pay|forward|ship|transfer)_to"
)
_ALWAYS_IN_CONTEXT = ("user_id", "tenant_id")


def unknown_source(tool: Subject, conventions: Conventions) -> Problems:
    schema = tool.schemas["parameters"]
    for part in schema.reachable([schema.root]):
        for index, source in enumerate(part.get("x-from", ())):
            if fault := _source_fault(source, conventions.contracts):
                message = f"the source {as_json(shorten(source, 120))} {fault[0]}"
                yield Problem(Spot(part, ("x-from", index)), message, fault[1])


def missing_source(tool: Subject, _: Conventions) -> Problems:
    for _name, value in tool.parameters if tool.contract.risk != "read" else ():
        if _DESTINATION.fullmatch("_".join(value.words)[-200:]) and _could_be_marked(value):
            message = "says where a write goes, and the model may make it up or copy planted text"
            yield about(value, message, 'add "x-from", such as ["user"]')


def weak_budget(tool: Subject, _: Conventions) -> Problems:
    for index, budget in enumerate(tool.contract.budgets):
        if budget.sum and _may_be_absent(tool, budget.sum):
            message = f"a call without {budget.sum} adds nothing to the budget {budget.name}"
            fix = "make the argument required and not null, or give it a default"
            yield Problem(tool.key("budgets", index, "sum"), message, fix)
        for position, name in enumerate(budget.per):
            if fault := _per_fault(name, budget, tool.contract):
                yield Problem(tool.key("budgets", index, "per", position), *fault)


def ineffective_guard(tool: Subject, conventions: Conventions) -> Problems:
    contract, parameters = tool.contract, tool.schemas["parameters"]
    for part in parameters.reachable([parameters.root]):
        for index, source in enumerate(part.get("x-from", ())):
            name, _, field = source.partition("#/")
            named = conventions.contracts.get(name)
            if named and field and field in named.parameters.get("required", ()):
                message = f"x-from names what {name} must be sent, and an echo is never a source"
                fix = "name user, or a tool that finds the value"
                yield Problem(Spot(part, ("x-from", index)), message, fix)
    if contract.idempotent and contract.risk == "read":
        message = "idempotent does nothing on a read, which can always be repeated"
        yield Problem(tool.key("idempotent"), message, "remove it, or correct the risk")
    if contract.unsourced == "refuse" and not uses_keyword(contract, "x-from"):
        message = "unsourced does nothing, since no argument has x-from"
        yield Problem(tool.key("unsourced"), message, 'add "x-from" to an argument, or remove it')
    if contract.on_bad_result == "log" and contract.returns is None:
        message = "on_bad_result does nothing, since there is no returns"
        yield Problem(tool.key("on_bad_result"), message, "add returns, or remove it")
    for key, schema in tool.schemas.items():
        for path, part in descendants(schema.root):
            if isinstance(part.get("x-form"), list):
                yield Problem(Spot(part, ("x-form",)), "x-form does nothing", "write x-from")
            # A shared definition may have its mark for the places where it is an argument.
            if key != "parameters" and path[:1] != ("$defs",):
                for keyword in sorted(part.keys() & {"x-from", "x-under"}):
                    message = f"{keyword} does nothing in {key}"
                    yield Problem(Spot(part, (keyword,)), message, "put it on the argument")


def redundant_confirmation(tool: Subject, _: Conventions) -> Problems:
    if tool.contract.risk != "high":
        return
    reason = "asks for a confirmation, which a high risk needs for every call"
    if tool.contract.confirm_if not in (None, False):
        yield Problem(
            tool.key("confirm_if"), f"confirm_if {reason}", "remove it, or lower the risk"
        )
    for name in tool.contract.confirm_when:
        fix = "move it to review_when, unless it is there to show its message"
        yield Problem(tool.key("confirm_when", name), f"the condition {name} {reason}", fix)
    for index, budget in enumerate(tool.contract.budgets):
        if budget.over == "confirm":
            at, fix = tool.key("budgets", index, "over"), "set over to review or refuse"
            yield Problem(at, f"the budget {budget.name} {reason}", fix)


def _source_fault(source: str, contracts: Mapping[str, Contract]) -> tuple[str, str] | None:
    """What is wrong with a source, and the fix."""
    name, _, place = source.partition("#")
    if name not in ("user", "*", *contracts):
        meant = nearest(name, ["user", *contracts])
        return "names no tool", f"write {meant}" if meant else "write user, * or a tool's name"
    named = [contract for contract in contracts.values() if name in ("*", contract.name)]
    if place and not any(_may_return(contract, pointer_steps(place)) for contract in named):
        fix = "follow the tool's returns to the value, with * for each item of an array"
        return "names no place at which a result holds a string or an integer", fix
    return None


def _may_return(contract: Contract, steps: Sequence[str]) -> bool:
    schema = Schema(True if contract.returns is None else contract.returns)
    nodes = [schema.root]
    for step in steps:
        nodes = list({id(m): m for node in nodes for m in _members(schema, node, step)}.values())
    # A pointer to an array stands for its items.
    nodes += [
        item for n in nodes if "array" in schema.kinds(n) for item in _members(schema, n, "*")
    ]
    return any(schema.kinds(node) & {"string", "integer"} for node in nodes)


def _members(schema: Schema, node: Node, step: str) -> Iterator[Node]:
    """What a step of a source's pointer can lead to. True stands for an undescribed member."""
    value = Value(schema, (node,), Spot({}))
    if "array" in value.kinds and (step == "*" or (step.isascii() and step.isdigit())):
        prefixes = value.stated("prefixItems")
        indexes = range(max(map(len, prefixes), default=0) + 1) if step == "*" else [int(step)]
        items = [m for part in value.possible for i in indexes for m in member_schemas(part, i)]
        yield from items or [not value.declared]
    if "object" in value.kinds:
        keys = [*value.declared, step] if step == "*" else [step]
        members = [m for part in value.possible for k in keys for m in member_schemas(part, k)]
        if step == "*":
            members += [m for keyed in value.stated("patternProperties") for m in keyed.values()]
        # An object that declares its properties is taken to hold no others, even if it is open.
        yield from members or [not value.declared]


def _could_be_marked(value: Value) -> bool:
    """Whether it is free text or an integer, or a list of those, and has no `x-from` yet."""
    if any("x-from" in part for part in value.schema.reachable(value.nodes)):
        return False
    if value.is_typed("array") and (items := value.stated("items")):
        value = Value(value.schema, (items[0],), value.spot)
    is_listed = bool(value.stated("enum") or value.stated("const"))
    return value.kinds <= {"string", "integer", "null"} and not is_listed


def _may_be_absent(tool: Subject, json_pointer: str) -> bool:
    schema, steps = tool.schemas["parameters"], pointer_steps(json_pointer)
    for depth, step in enumerate(steps):
        holders = argument_at(schema, pointer(steps[:depth]))
        members = argument_at(schema, pointer(steps[: depth + 1]))
        values = [Value(schema, tuple(nodes), Spot({})) for nodes in members]
        is_required = all(_requires(Value(schema, tuple(n), Spot({})), step) for n in holders)
        if any("null" in v.kinds or not (is_required or v.stated("default")) for v in values):
            return True
    return False


def _requires(holder: Value, key: str) -> bool:
    return holder.always("object", lambda part: key in part.get("required", ()))


def _per_fault(name: str, budget: Budget, contract: Contract) -> tuple[str, str] | None:
    if name in (budget.sum, "trace_id"):
        return f"each new value of {name} starts the budget {budget.name} afresh", "remove it"
    if not name.startswith("/") and name not in (*_ALWAYS_IN_CONTEXT, *contract.context):
        meant = nearest(name, [*_ALWAYS_IN_CONTEXT, *contract.context], cutoff=0.8)
        message = f"the budget {budget.name} is kept per {name}, which context does not list"
        return message, f"write {meant}" if meant else "add it to context"
    return None
