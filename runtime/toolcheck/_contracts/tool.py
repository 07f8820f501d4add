"""A tool: a contract, and the functions that serve it."""

import importlib
import inspect
import pkgutil
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from types import MappingProxyType
from typing import Any, Generic

from .._base.text.strings import nearest
from .._base.values.context import CallContext, DepsT
from .._base.values.results import Preview
from .contract import Contract
from .loading.faults import ContractError, Fault


@dataclass(frozen=True, eq=False)
class Tool(Generic[DepsT]):
    """Each function takes `(args, ctx)`, and may be sync or async.

    `rules` and `conditions` must hold exactly those that the contract names. Arguments are a dict,
    unless the tool came from a generated module's `bind`.
    """

    contract: Contract
    _: KW_ONLY
    run: Callable[[Any, CallContext[DepsT]], Any]
    rules: Mapping[str, Callable[[Any, CallContext[DepsT]], Awaitable[None] | None]] = field(
        default_factory=dict
    )
    preview: Callable[[Any, CallContext[DepsT]], Preview | Awaitable[Preview]] | None = None
    conditions: Mapping[str, Callable[[Any, CallContext[DepsT]], bool | Awaitable[bool]]] = field(
        default_factory=dict
    )
    # Set by `bind`: what makes the function that builds typed arguments, and whether they are rich.
    _binder: Callable[[Any], tuple[Callable[[Any], Any], bool]] | None = field(
        default=None, repr=False
    )
    _rich: bool = field(default=False, repr=False)
    # For a handler that takes JSON, but with each decimal number as a `Decimal`.
    _exact: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        contract = self.contract
        if not isinstance(contract, Contract):
            raise TypeError("a Tool takes a contract from load_contracts or read_contract")
        conditions = (*contract.confirm_when, *contract.review_when)
        causes = [
            *_mismatches("rule", contract.rules, self.rules),
            *_mismatches("condition", conditions, self.conditions),
        ]
        functions = [("run", self.run), *self.rules.items(), *self.conditions.items()]
        functions += [("preview", self.preview)] if self.preview else []
        causes += [f"{name} is not a function" for name, f in functions if not callable(f)]
        if inspect.isgeneratorfunction(self.run) or inspect.isasyncgenfunction(self.run):
            causes.append("run must return its result, not yield it")
        if causes:
            raise ContractError(Fault(self.name, cause) for cause in causes)
        for kind, named in (("rules", contract.rules), ("conditions", conditions)):
            in_order = {name: getattr(self, kind)[name] for name in named}
            object.__setattr__(self, kind, MappingProxyType(in_order))

    @property
    def name(self) -> str:
        """The contract's name."""
        return self.contract.name


def _mismatches(kind: str, named: Collection[str], given: Collection[str]) -> Iterator[str]:
    for name in (name for name in named if name not in given):
        yield f"the {kind} {name} is not registered"
    for name in (name for name in given if name not in named):
        hint = f"; did you mean {meant}?" if (meant := nearest(name, named)) else ""
        yield f"the {kind} {name} is registered, but the contract does not name it{hint}"


def collect_tools(package: str) -> list[Tool[Any]]:
    """Import each module of a package, such as `"shop.handlers"`, and collect its `tool`.

    A module that looks like a handler and has no `tool` gets a warning.
    """
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = sorted(module.name for module in found if module.name != "__main__")
    tools = []
    for module in [importlib.import_module(f"{package}.{name}") for name in names]:
        if isinstance(tool := getattr(module, "tool", None), Tool):
            tools.append(tool)
        elif _looks_like_a_handler(vars(module)):
            warnings.warn(
                f"{module.__name__} is not served, since it has no Tool named `tool`: "
                "end it with tool = bind(run=...)",
                stacklevel=2,
            )
    return tools


def _looks_like_a_handler(names: Mapping[str, Any]) -> bool:
    """A package may hold other modules too, such as helpers that its handlers share."""
    if "tool" in names or "bind" in names:
        return True
    run = names.get("run")
    return inspect.isfunction(run) and list(inspect.signature(run).parameters) == ["args", "ctx"]
