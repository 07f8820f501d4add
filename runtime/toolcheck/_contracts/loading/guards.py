"""Checks that the guards of a linked contract can be enforced."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..._base.text.jsontext import JsonPath, pointer
from ..._base.text.strings import nearest
from ..contract import Budget, Contract, uses_keyword
from ..schema.schema import KINDS, Schema, member_schemas, unions
from ..schema.walk import IN_PLACE, Node, descendants, subschemas
from .checks import Problems
from .faults import Fault

# What each mark can be put on, alone or as the items of an array.
_MARKABLE = {
    "x-from": ({"string", "integer"}, "a string, an integer or an array of those"),
    "x-under": ({"string"}, "a string or an array of strings"),
}
# A subschema under one of these only tests a value, so a mark there would hold nothing.
_TESTS = frozenset({"not", "if", "propertyNames", "contains", "contentSchema"})


def guard_faults(contract: Contract) -> list[Fault]:
    """The conditions, budgets and marks of a contract that could not be enforced as written."""
    schema = Schema(contract.parameters)
    problems = [*_condition_problems(contract), *_budget_problems(contract, schema)]
    faults = [fault_at_key(contract, path, cause) for path, cause in problems]
    for keyword in _MARKABLE:
        if uses_keyword(contract, keyword):
            for node, cause in _mark_problems(schema, keyword):
                faults.append(_fault_at_node(contract, node, keyword, cause))
    return faults


def budget_conflicts(contracts: Iterable[Contract]) -> list[Fault]:
    """A fault for each tool that states a shared budget differently from the first that has it."""
    first: dict[str, tuple[Contract, dict[str, Any]]] = {}
    faults = []
    for contract in contracts:
        for index, budget in enumerate(contract.budgets):
            terms = _terms(budget)
            other, expected = first.setdefault(budget.name, (contract, terms))
            if differing := [key for key in terms if terms[key] != expected[key]]:
                cause = (
                    f"{other.name} states the budget {budget.name} with another "
                    f"{' and '.join(differing)}; tools that share a budget must state it alike"
                )
                faults.append(fault_at_key(contract, ("budgets", index), cause))
    return faults


def pointer_steps(json_pointer: str) -> list[str]:
    """The steps of a JSON Pointer, unescaped."""
    return [step.replace("~1", "/").replace("~0", "~") for step in json_pointer.split("/")[1:]]


def value_at(value: Any, json_pointer: str) -> Any:
    """The member of a JSON value that a pointer names, or None if there is none."""
    for step in pointer_steps(json_pointer):
        if type(value) is list and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if type(value) is dict else None
    return value


def argument_at(schema: Schema, json_pointer: str) -> list[list[Node]]:
    """The subschemas that declare the value at a pointer: a list for each branch that has it."""
    found: list[list[Node]] = [[schema.root]]
    for step in pointer_steps(json_pointer):
        shapes = (shape for nodes in found for shape in _shapes(schema, nodes))
        found = [members for shape in shapes if (members := _declaring(shape, step))]
    return found


def _terms(budget: Budget) -> dict[str, Any]:
    return {
        "sum": budget.sum,
        "max": budget.limit,
        "per": budget.per,
        "within": budget.seconds,
        "over": budget.over,
    }


def _condition_problems(contract: Contract) -> Problems:
    taken = {rule.casefold(): f"the rule {rule}" for rule in contract.rules}
    for key in ("confirm_when", "review_when"):
        for name in getattr(contract, key):
            if other := taken.get(name.casefold()):
                yield (key, name), f"has the name of {other}; give each function its own name"
            taken[name.casefold()] = f"the condition {name} in {key}"


def _budget_problems(contract: Contract, schema: Schema) -> Problems:
    for index, budget in enumerate(contract.budgets):
        at, arguments = ("budgets", index), schema.declared(schema.root)
        if any(budget.name == earlier.name for earlier in contract.budgets[:index]):
            yield (*at, "name"), f"{budget.name} is the name of an earlier budget"
        if budget.sum is None:
            if budget.limit != budget.limit.to_integral_value():
                yield (*at, "max"), 'must be a whole number: without "sum", calls are counted'
        elif not (declarations := argument_at(schema, budget.sum)):
            yield (*at, "sum"), _no_argument(budget.sum, arguments)
        elif not all(_is_numeric(schema, nodes) for nodes in declarations):
            cause = 'must be an integer, a number, or a string with "format": "decimal"'
            yield (*at, "sum"), f"{budget.sum} {cause}"
        for position, name in enumerate(budget.per):
            if name.startswith("/") and not argument_at(schema, name):
                yield (*at, "per", position), _no_argument(name, arguments)
            elif name in arguments:
                yield (*at, "per", position), f"{name} is an argument, so write {pointer([name])}"


def _no_argument(written: str, arguments: Iterable[str]) -> str:
    meant = nearest(written, [pointer([name]) for name in arguments])
    return f"{written} names no declared argument" + (f"; did you mean {meant}?" if meant else "")


def _shapes(schema: Schema, nodes: Sequence[Node]) -> Iterator[list[dict[str, Any]]]:
    """The schema objects that apply to one value, once for each branch of each of its unions.

    The branches of two unions are not combined, since that could give very many.
    """
    parts = [part for node in nodes for part in schema.conjuncts(node)]
    branches = [branch for part in parts for union in unions(part) for branch in union]
    if not branches:
        yield parts
    for branch in branches:
        yield from ([*parts, *shape] for shape in _shapes(schema, [branch]))


def _declaring(parts: list[dict[str, Any]], step: str) -> list[Node]:
    named = [part["properties"][step] for part in parts if step in part.get("properties", ())]
    if not named and step.isascii() and step.isdigit():
        return [member for part in parts for member in member_schemas(part, int(step))]
    return named


def _kinds(schema: Schema, nodes: Iterable[Node]) -> frozenset[str]:
    return KINDS.intersection(*map(schema.kinds, nodes))


def _is_numeric(schema: Schema, nodes: Sequence[Node]) -> bool:
    for shape in _shapes(schema, nodes):
        is_decimal = any(part.get("format") == "decimal" for part in shape)
        allowed = {"integer", "number", "null", *(["string"] if is_decimal else [])}
        if not _kinds(schema, shape) <= allowed:
            return False
    return bool(_kinds(schema, nodes) - {"null"})


def _mark_problems(schema: Schema, keyword: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Each subschema with `keyword` that no value, or a value of the wrong type, would reach."""
    # With each subschema go the others that apply to the same value, and may state its type.
    queue: list[tuple[Node, tuple[Node, ...]]] = [(schema.root, ())]
    seen = set()
    for node, beside in queue:
        visit = (id(node), frozenset(map(id, beside)))
        if not isinstance(node, dict) or visit in seen:
            continue
        seen.add(visit)
        together = (*beside, node)
        if keyword in node and not _can_mark(schema, together, keyword):
            yield node, f"can only mark {_MARKABLE[keyword][1]}; state the value's type"
        if "$ref" in node:
            queue.append((schema.target(node), together))
        for path, child in subschemas(node):
            if path[0] in _TESTS:
                for marked in _written_marks(child, keyword):
                    yield marked, f"has no effect under {path[0]}; put it on the argument itself"
            elif path[0] in IN_PLACE:
                queue.append((child, together))
            elif path[0] != "$defs":
                queue.append((child, _members_beside(schema, together, path)))


def _written_marks(node: Node, keyword: str) -> Iterator[dict[str, Any]]:
    # References are not followed: a shared definition may have its mark for other places.
    return (part for _, part in descendants(node) if keyword in part)


def _members_beside(schema: Schema, holders: Sequence[Node], path: JsonPath) -> tuple[Node, ...]:
    parts = [part for holder in holders for part in schema.conjuncts(holder)]
    if path[0] in ("properties", "prefixItems"):
        return tuple(member for part in parts for member in member_schemas(part, path[1]))
    return tuple(part["items"] for part in parts if path[0] == "items" and "items" in part)


def _can_mark(schema: Schema, nodes: Sequence[Node], keyword: str) -> bool:
    allowed = {*_MARKABLE[keyword][0], "null"}
    for shape in _shapes(schema, nodes):
        kinds = _kinds(schema, shape)
        if not kinds <= {*allowed, "array"}:
            return False
        if "array" in kinds:
            last = max(len(part.get("prefixItems", ())) for part in shape)
            for index in range(last + 1):
                items = [member for part in shape for member in member_schemas(part, index)]
                if not _kinds(schema, items) <= allowed:
                    return False
    return True


def fault_at_key(contract: Contract, path: JsonPath, cause: str) -> Fault:
    """A fault at a path that starts with a key of the contract."""
    if contract._source is None:
        return Fault(contract.name, cause, pointer(path))
    return contract._source.document.fault((*contract._source.keys[str(path[0])], *path[1:]), cause)


def _fault_at_node(contract: Contract, node: Node, keyword: str, cause: str) -> Fault:
    source = contract._source
    if source is None:
        return Fault(contract.name, cause, keyword)
    origin = source.origin(node)
    return source.shared.get(origin.file, source.document).fault((*origin.path, keyword), cause)
