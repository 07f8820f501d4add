"""Compiling the rules of a set of contracts, with a fault for all that could not be enforced."""

import functools
import graphlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import nearest
from ..._base.values.results import is_reserved
from ..contract import Check, Contract, Fact, answer_schema
from ..expressions import (
    DYN,
    Declared,
    EvaluationError,
    Expression,
    ExpressionError,
    Namespace,
    Type,
    compile_expression,
)
from ..expressions.times import parse_timestamp
from ..expressions.types import are_comparable
from ..loading.faults import ContractError, Fault
from ..loading.guards import fault_at_key
from ..schema.schema import Schema
from ..schema.walk import IN_PLACE, Node, subschemas
from .judge import CompiledCheck, CompiledFact, Rules, context_name
from .templates import Template, compile_template

_TEXT, _NOW = Type("string"), Type("timestamp")
_CALLER = Namespace(
    {
        "user_id": _TEXT,
        "tenant_id": _TEXT,
        "permissions": Type("list", _TEXT),
        "values": Namespace({}, DYN),
    }
)
# Stands in for a faulty expression, so that the faults after it are found too.
_FAULTY = compile_expression("dyn(null)", {})


def compile_rules(
    wanted: Iterable[Contract],
    contracts: Mapping[str, Contract],
    complete: bool,
    known_faults: Iterable[Fault] = (),
) -> Iterator[Rules]:
    """The rules of the `wanted`, whose facts come from `contracts`. Faults come at the end."""
    tools, faults = _Tools(contracts, complete), list[Fault]()
    for contract in wanted:
        compiler = _Compiler(contract, tools)
        yield compiler.rules()
        faults += compiler.faults
    if faults := [*faults, *known_faults]:
        raise ContractError(faults)


def circle_faults(contracts: Mapping[str, Contract]) -> Iterator[Fault]:
    asks = {name: [fact.tool for fact in each.facts.values()] for name, each in contracts.items()}
    if circle := _circle(asks):
        cause = f"these tools ask each other for facts: {' -> '.join(circle)}"
        yield fault_at_key(contracts[circle[0]], ("facts",), cause)


class _Tools:
    """The contracts that facts may come from. Each one's types are made once."""

    def __init__(self, contracts: Mapping[str, Contract], complete: bool) -> None:
        self.contracts, self.complete = contracts, complete
        self.parameters = functools.cache(self._parameters)
        self.result = functools.cache(self._result)
        self.may_wait = functools.cache(self._may_wait)

    def _parameters(self, name: str) -> Type:
        return Declared(Schema(self.contracts[name].model_parameters), name)

    def _result(self, name: str, place: str) -> Type:
        returns = answer_schema(self.contracts[name]) if name in self.contracts else None
        return DYN if returns is None else Declared(Schema(returns), place, verify=True)

    def _may_wait(self, name: str) -> bool:
        # A fact needs no source and takes no budget, so neither can make it wait.
        return replace(self.contracts[name], budgets=(), unsourced="refuse").may_wait


class _Compiler:
    def __init__(self, contract: Contract, tools: _Tools) -> None:
        self.contract, self._tools = contract, tools
        self.faults: list[Fault] = []
        self._expressions: list[tuple[JsonPath, Expression]] = []
        self._schema = Schema(contract.parameters)
        self._args = Declared(self._schema, "args")
        self._facts = {name: self._type_of(name, fact) for name, fact in contract.facts.items()}
        facts = Namespace(self._facts)
        self._names = {"args": self._args, "facts": facts, "caller": _CALLER, "now": _NOW}

    def rules(self) -> Rules:
        contract = self.contract
        facts = {name: self._fact(name, fact) for name, fact in contract.facts.items()}
        self._refuse_circles()
        checks = tuple(self._check(index, check) for index, check in enumerate(contract.checks))
        fills = {name: self._fill(name, stated) for name, stated in contract.fill.items()}
        summary = self._template(("summary",), contract.summary)
        self._check_examples()
        read = (context_name(name) for _, each in self._expressions for name in each.variables)
        context = tuple(dict.fromkeys(filter(None, read)))
        expressions = tuple(self._expressions)
        return Rules(contract, self._args, checks, facts, fills, summary, expressions, context)

    def _fault(self, path: JsonPath, cause: str, name: str = "", among: Iterable[str] = ()) -> None:
        meant = nearest(name, among)
        hint = f"; did you mean {meant}?" if meant else ""
        self.faults.append(fault_at_key(self.contract, path, cause + hint))

    def _expression(self, path: JsonPath, stated: Any, names: Mapping[str, Type]) -> Expression:
        try:
            text = stated if isinstance(stated, str) else json.dumps(stated)
            expression = compile_expression(text, names)
        except ExpressionError as error:
            self._fault(path, str(error))
            return _FAULTY
        self._expressions.append((path, expression))
        return expression

    def _template(self, path: JsonPath, text: str) -> Template | None:
        try:
            template = compile_template(text, self._names) if text else None
        except ExpressionError as error:
            self._fault(path, str(error))
            return None
        self._expressions += [(path, p) for p in template or () if isinstance(p, Expression)]
        return template

    def _check(self, index: int, check: Check) -> CompiledCheck:
        at = ("checks", index)
        contract = self.contract
        earlier = [other.name for other in contract.checks[:index]]
        if check.name in (*earlier, *contract.rules, *contract.confirm_when, *contract.review_when):
            self._fault((*at, "name"), f"another check, rule or condition is named {check.name}")
        if is_reserved(check.code):
            self._fault((*at, "code"), "is a built-in code that is not a refusal")
        require = self._expression((*at, "require"), check.require, self._names)
        if require.type.name not in ("bool", "dyn"):
            self._fault((*at, "require"), f"must be true or false, but is {require.type}")
        return CompiledCheck(check, require, self._template((*at, "message"), check.message))

    def _type_of(self, name: str, fact: Fact) -> Type:
        one = self._tools.result(fact.tool, f"facts.{name}{'[]' if fact.each else ''}")
        return Type("list", one) if fact.each else one

    def _fact(self, name: str, fact: Fact) -> CompiledFact:
        at, names, each = ("facts", name), self._names, None
        parameters = self._parameters_of(fact.tool, (*at, "tool"))
        if fact.each:
            each = self._expression((*at, "each"), fact.each, names)
            if each.type.name not in ("list", "dyn"):
                self._fault((*at, "each"), f"must be a list, but is {each.type}")
            names = {**names, "item": each.type.item}
        arguments = {}
        for key, stated in fact.arguments.items():
            path = (*at, "arguments", key)
            tool = self._tools.contracts.get(fact.tool)
            if (parameters.fields and key not in parameters.fields) or (tool and key in tool.fill):
                self._fault(path, f"{fact.tool} takes no {key}", key, parameters.fields)
            arguments[key] = self._argument(path, stated, names, parameters.member(key))
        for key in sorted(set(parameters.required) - arguments.keys()):
            self._fault(at, f"{fact.tool} needs the argument {key}")
        return CompiledFact(fact.tool, self._facts[name], arguments, parameters, each)

    def _parameters_of(self, name: str, path: JsonPath) -> Type:
        contracts = self._tools.contracts
        if name not in contracts:
            if self._tools.complete:
                self._fault(path, f"there is no tool {name}", name, contracts)
            return DYN
        if contracts[name].risk != "read":
            self._fault(path, f"a fact comes from a read, and {name} is {contracts[name].risk}")
        elif self._tools.may_wait(name):
            self._fault(path, f"a call of {name} could wait for a person, which a fact cannot")
        return self._tools.parameters(name)

    def _argument(
        self, path: JsonPath, stated: Any, names: Mapping[str, Type], wanted: Type
    ) -> Expression:
        expression = self._expression(path, stated, names)
        given = _TEXT if expression.type.name in ("timestamp", "duration") else expression.type
        is_spelt_out = wanted.is_decimal_text and given.name == "string"
        if not (is_spelt_out or are_comparable(given, wanted)):
            self._fault(path, f"must be {wanted}, but is {expression.type}")
        return expression

    def _fill(self, name: str, stated: Any) -> Expression:
        path, declared = ("fill", name), self.contract.parameters.get("properties", {})
        if name not in declared:
            self._fault(path, f"{name} is not under the properties of parameters", name, declared)
        elif name in _tied_names(self._schema, self.contract.parameters):
            self._fault(path, f"the schema ties {name} to other parameters, so it cannot be hidden")
        return self._argument(path, stated, {"caller": _CALLER}, self._args.member(name))

    def _refuse_circles(self) -> None:
        uses: dict[str, list[str]] = {}
        for path, expression in self._expressions:
            used = [name[6:] for name in expression.variables if name.startswith("facts.")]
            uses.setdefault(str(path[1]), []).extend(used)
        if circle := _circle(uses):
            self._fault(("facts", circle[0]), f"these facts need each other: {' -> '.join(circle)}")

    def _check_examples(self) -> None:
        for index, example in enumerate(self.contract.examples):
            at, checks = ("examples", index), [check.name for check in self.contract.checks]
            if example.check and example.check not in checks:
                self._fault((*at, "check"), "names no check", example.check, checks)
            for key in ("facts", "refused_facts"):
                for name in (name for name in getattr(example, key) if name not in self._facts):
                    self._fault((*at, key), f"there is no fact {name}", name, self._facts)
            try:
                if example.now:
                    parse_timestamp(example.now)
            except EvaluationError as error:
                self._fault((*at, "now"), str(error))


def _tied_names(schema: Schema, node: Node, is_top: bool = True) -> Iterator[str]:
    """The parameters that the schema speaks of beyond its own `properties` and `required`."""
    for part in schema.conjuncts(node):
        if not (is_top and part is node):
            yield from (*part.get("properties", ()), *part.get("required", ()))
        if part.keys() & {"minProperties", "maxProperties"}:
            yield from schema.declared(schema.root)
        yield from part.get("dependentSchemas", ())
        for name, others in part.get("dependentRequired", {}).items():
            yield from (name, *others)
        for path, child in subschemas(part):
            if path[0] in IN_PLACE and path[0] != "allOf":
                yield from _tied_names(schema, child, is_top=False)


def _circle(needs: Mapping[str, list[str]]) -> list[str] | None:
    try:
        if any(needs.values()):
            graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return None
