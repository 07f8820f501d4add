"""A contract: everything that is known about one tool, linked and checked."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, TypeAlias

from .._base.text.jsontext import JsonPath
from .loading.faults import Document, Origin
from .schema.schema import Schema
from .schema.walk import Node, declared_properties

Risk: TypeAlias = Literal["read", "write", "high"]
Otherwise: TypeAlias = Literal["refuse", "confirm", "review"]

CHECK_FAILED = "CHECK_FAILED"

SCHEMA_KEYS = ("parameters", "returns", "confirm_if", "review_if")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Budget:
    """A limit on what the calls within a sliding window add up to.

    `sum` points to the argument that is added up; without it, calls are counted. `per` holds
    names of context values, and pointers to arguments. `over` says what happens without room.
    """

    name: str
    max: int | float
    within: str
    sum: str | None = None
    per: tuple[str, ...] = ()
    over: Otherwise = "refuse"

    @property
    def seconds(self) -> int:
        """The length of the window."""
        return int(self.within[:-1]) * _UNIT_SECONDS[self.within[-1]]

    @property
    def limit(self) -> Decimal:
        """`max` as an exact number: 0.1 is one tenth."""
        return Decimal(str(self.max))

    def to_dict(self) -> dict[str, Any]:
        """The budget as the JSON of a contract file, without the keys that have their default."""
        return _stated(self)


@dataclass(frozen=True)
class Check:
    """An expression that must hold, and what happens `otherwise`."""

    name: str
    require: str
    otherwise: Otherwise = "refuse"
    code: str = CHECK_FAILED
    message: str = ""


@dataclass(frozen=True)
class Fact:
    """A read tool's answer to `arguments`, which are expressions, or its answers for `each`."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    each: str = ""

    def to_dict(self) -> dict[str, Any]:
        """The fact as the JSON of a contract file."""
        return _stated(self)


@dataclass(frozen=True)
class Example:
    """A call and the code that it must get. `context` and `permissions` replace the caller's.

    `facts`, `refused_facts` and `now` stand in for the back end and the clock. `check` names the
    check that the call must fail.
    """

    arguments: Any
    code: str = "OK"
    description: str = ""
    context: Mapping[str, Any] | None = None
    permissions: tuple[str, ...] | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    refused_facts: Collection[str] = ()
    now: str | None = None
    check: str | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """Where a contract and each of its parts were written."""

    document: Document
    keys: Mapping[str, JsonPath]  # the contract keys that the file states, and their paths
    origins: Mapping[int, Origin]  # by the id() of each schema object in the contract
    shared: Mapping[str, Document]
    lint_ignore: Mapping[str, str]

    def origin(self, node: Node) -> Origin:
        return self.origins.get(id(node), Origin(self.document.file, ()))

    def position(self, origin: Origin) -> tuple[str, int]:
        """The file, as the developer should read it, and the line."""
        document = self.shared.get(origin.file, self.document)
        return document.shown, document.locate(origin.path)[0]


@dataclass(frozen=True)
class Contract:
    """One tool's contract. Its schemas are self-contained draft 2020-12.

    Contracts come from `load_contracts`, `read_contract` or a generated module.
    """

    name: str
    parameters: dict[str, Any]
    description: str = ""
    risk: Risk = "high"
    confirm_if: Node | None = None
    review_if: Node | None = None
    context: tuple[str, ...] = ()
    permissions: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    errors: Mapping[str, str] = field(default_factory=dict)
    returns: Node | None = None
    timeout_seconds: float | None = None
    examples: tuple[Example, ...] = field(default=(), compare=False)
    _source: Source | None = field(default=None, compare=False, repr=False)
    idempotent: bool = False
    confirm_when: Mapping[str, str] = field(default_factory=dict)
    review_when: Mapping[str, str] = field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()
    unsourced: Literal["confirm", "refuse"] = "confirm"
    on_bad_result: Literal["refuse", "log"] = "refuse"
    fill: Mapping[str, Any] = field(default_factory=dict)
    facts: Mapping[str, Fact] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    summary: str = ""
    # The contracts of its facts' tools, once its expressions have been found sound against them.
    _sound_with: "tuple[Contract | None, ...] | None" = field(
        default=None, init=False, compare=False, repr=False
    )

    def to_dict(self) -> dict[str, Any]:
        """The keys that govern a call, as the JSON of a contract file."""
        stated = {f.name: getattr(self, f.name) for f in fields(self) if f.compare}
        if self.unsourced == "confirm":
            del stated["unsourced"]
        if self.on_bad_result == "refuse":
            del stated["on_bad_result"]
        order = [key for key in stated if key not in SCHEMA_KEYS] + list(SCHEMA_KEYS)
        return {
            key: _as_json(stated[key])
            for key in order
            if (key in SCHEMA_KEYS and stated[key] is not None)
            or (key not in SCHEMA_KEYS and stated[key])
        }

    @cached_property
    def digest(self) -> str:
        """Changes whenever `to_dict` does, whatever the order of its keys."""
        return hashlib.sha256(json.dumps(self.to_dict(), sort_keys=True).encode()).hexdigest()

    @cached_property
    def model_parameters(self) -> dict[str, Any]:
        """`parameters` as a model is shown them: without those that `fill` supplies."""
        return without_parameters(self.parameters, self.fill) if self.fill else self.parameters

    @property
    def has_expressions(self) -> bool:
        """Whether it has `checks`, `facts`, `fill` or a `summary`."""
        return bool(self.checks or self.facts or self.fill or self.summary)

    @cached_property
    def may_wait(self) -> bool:
        """Whether any call of this tool could wait for a person."""
        return (
            self.risk == "high"
            or self.confirm_if not in (None, False)
            or self.review_if not in (None, False)
            or bool(self.confirm_when or self.review_when)
            or any(check.otherwise != "refuse" for check in self.checks)
            or any(budget.over != "refuse" for budget in self.budgets)
            or (self.unsourced == "confirm" and uses_keyword(self, "x-from"))
        )


def without_application(contract: Contract) -> Contract:
    """The part of a contract that can be checked with no function and no store."""
    return replace(contract, rules=(), confirm_when={}, review_when={}, budgets=())


def without_checks(contract: Contract) -> Contract:
    """A contract with no expression but its `fill`, and without the examples that name them."""
    return replace(contract, checks=(), facts={}, summary="", examples=())


def request_of(contract: Contract) -> Any:
    """The `x-openapi` of the contract's file, unchecked. None if there is none."""
    return contract._source and contract._source.document.value.get("x-openapi")


def is_of_mcp_server(contract: Contract) -> bool:
    """Whether the contract lies beside a pin, and describes no HTTP request."""
    if contract._source is None or request_of(contract):
        return False
    folder = contract._source.document.file.partition("/")[0]
    return f"{folder}/_upstream.json" in contract._source.shared


def answer_schema(contract: Contract) -> Node | None:
    """The schema of the tool's answer as a fact. None if nothing describes it.

    An MCP tool's `returns` describes its whole result, and a fact is only the structured content.
    """
    returns = contract.returns
    if not (returns and is_of_mcp_server(contract)):
        return returns
    schema = Schema(returns)
    nodes = declared_properties(schema.conjuncts(returns)).get("structuredContent")
    return {"allOf": list(nodes), "$defs": schema.definitions} if nodes else None


def without_parameters(parameters: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """A schema of arguments with no mention of `names` at its top level."""

    def without(value: Any) -> Any:
        is_object = isinstance(value, dict)
        return {k: v for k, v in value.items() if k not in names} if is_object else value

    rest = dict(parameters)
    for keyword in rest.keys() & {"properties", "default", "example"}:
        rest[keyword] = without(rest[keyword])
    if "required" in rest:
        rest["required"] = [name for name in rest["required"] if name not in names]
    if "examples" in rest:
        rest["examples"] = [without(example) for example in rest["examples"]]
    return rest


def uses_keyword(contract: Contract, keyword: str) -> bool:
    """Whether the schema of any argument has this keyword."""
    schema = Schema(contract.parameters)
    return any(keyword in node for node in schema.reachable([schema.root]))


def contract_from(stated: Mapping[str, Any], source: Source | None = None) -> Contract:
    """A contract from keys that are already checked and linked."""
    values = {f.name: stated[f.name] for f in fields(Contract) if f.compare and f.name in stated}
    for key in values.keys() & {"context", "permissions", "rules"}:
        values[key] = tuple(values[key])
    values["budgets"] = tuple(map(_budget_from, stated.get("budgets", ())))
    values["checks"] = tuple(Check(**_uncommented(c)) for c in stated.get("checks", ()))
    values["facts"] = {k: Fact(**_uncommented(v)) for k, v in stated.get("facts", {}).items()}
    examples = tuple(
        Example(**{**e, "permissions": tuple(e["permissions"]) if "permissions" in e else None})
        for e in stated.get("examples", ())
    )
    return Contract(**values, examples=examples, _source=source)


def _budget_from(stated: Mapping[str, Any]) -> Budget:
    return Budget(**{**_uncommented(stated), "per": tuple(stated.get("per", ()))})


def _uncommented(stated: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stated.items() if key != "$comment"}


def _stated(part: Budget | Check | Fact) -> dict[str, Any]:
    """A part of a contract as JSON, without the keys that have their default."""
    defaults = {
        f.name: f.default if f.default_factory is MISSING else f.default_factory()
        for f in fields(part)
    }
    values = {key: getattr(part, key) for key in defaults}
    return {key: _as_json(value) for key, value in values.items() if value != defaults[key]}


def _as_json(value: Any) -> Any:
    if isinstance(value, Budget | Check | Fact):
        return _stated(value)
    if isinstance(value, dict) and any(isinstance(member, Fact) for member in value.values()):
        return {key: _stated(fact) for key, fact in value.items()}
    return [_as_json(item) for item in value] if isinstance(value, tuple) else value
