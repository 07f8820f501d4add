"""A tool: a contract, and the functions that serve it."""

import importlib
import inspect
import pkgutil
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from types import MappingProxyType
from typing import Any, Generic

from .._contract.faults import ContractError, Fault
from .._contract.model import Contract
from .._text.strings import nearest
from .context import CallContext, DepsT
from .results import Preview


@dataclass(frozen=True, eq=False)
class Tool(Generic[DepsT]):
    """Each function takes `(args, ctx)`, and may be sync or async.

    `rules` must hold exactly the rules that the contract names. Arguments are a dict, unless the
    tool came from a generated module's `bind`.
    """

    contract: Contract
    _: KW_ONLY
    run: Callable[[Any, CallContext[DepsT]], Any]
    rules: Mapping[str, Callable[[Any, CallContext[DepsT]], Awaitable[None] | None]] = field(
        default_factory=dict
    )
    preview: Callable[[Any, CallContext[DepsT]], Preview | Awaitable[Preview]] | None = None
    # Makes the function that turns valid arguments into typed ones. Set by `bind`.
    _binder: Callable[[Any], tuple[Callable[[Any], Any], bool]] | None = field(
        default=None, repr=False
    )

    def __post_init__(self) -> None:
        if not isinstance(self.contract, Contract):
            raise TypeError("a Tool takes a contract from load_contracts or read_contract")
        named = self.contract.rules
        causes = [f"the rule {rule} is not registered" for rule in named if rule not in self.rules]
        for rule in (rule for rule in self.rules if rule not in named):
            hint = f"; did you mean {meant}?" if (meant := nearest(rule, named)) else ""
            causes.append(f"the rule {rule} is registered, but the contract does not name it{hint}")
        functions = {"run": self.run, **self.rules, "preview": self.preview or self.run}
        causes += [f"{name} is not a function" for name, f in functions.items() if not callable(f)]
        if inspect.isgeneratorfunction(self.run) or inspect.isasyncgenfunction(self.run):
            causes.append("run must return its result, not yield it")
        if causes:
            raise ContractError(Fault(self.name, cause) for cause in causes)
        in_order = MappingProxyType({rule: self.rules[rule] for rule in named})
        object.__setattr__(self, "rules", in_order)

    @property
    def name(self) -> str:
        return self.contract.name


def collect_tools(package: str) -> list[Tool[Any]]:
    """Import each module of a package, such as `"shop.handlers"`, and collect its `tool`."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = sorted(module.name for module in found if module.name != "__main__")
    modules = [importlib.import_module(f"{package}.{name}") for name in names]
    return [m.tool for m in modules if isinstance(getattr(m, "tool", None), Tool)]
