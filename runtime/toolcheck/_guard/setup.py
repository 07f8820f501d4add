"""What one Toolbox's calls share: its tools, its options, its journal and its threads."""

import atexit
import re
from collections.abc import Container, Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from .._base.text.messages import say
from .._base.text.strings import nearest, printable
from .._base.threads import Pool
from .._base.values.arguments import Limits
from .._base.values.context import Context
from .._base.values.results import Stop
from .._contracts.contract import Contract, without_application
from .._contracts.loading.faults import ContractError, Fault
from .._contracts.loading.guards import budget_conflicts
from .._contracts.rules import rules_for, verified
from .._contracts.tool import Tool
from .call import Call
from .compiled import CompiledTool, context_needed
from .execution.in_flight import InFlight, wait_for_all
from .execution.modes import OnLoop
from .options import Options
from .records.journal import Journal, flush_all, journal_for

if TYPE_CHECKING:
    from .._audit.telemetry import Telemetry

_NAME = re.compile(r"[A-Za-z0-9_-]+")

#: Set while a project's application is loaded: the contracts of the upstream tools that will be
#: added to its Toolbox, and from which its facts may therefore come.
joining_later: ContextVar[tuple[Contract, ...]] = ContextVar("toolcheck_joining", default=())


class Setup:
    """With a `parent`, this shares whatever the two have in common.

    A parent's tool that is left out here still gives facts, though it cannot be called. One that
    `is_bare` judges by contracts alone, and may lack the tools that facts come from.
    """

    def __init__(
        self,
        tools: Iterable[Tool[Any]],
        options: Options,
        parent: "Setup | None" = None,
        *,
        is_bare: bool = False,
    ) -> None:
        self.options = options
        self.tools = _by_name(tools)
        contracts = [tool.contract for tool in self.tools.values()]
        _check_budgets(contracts, options)
        self._with_fact_tools: dict[str, Tool[Any]] = _with_fact_tools(
            self.tools, parent._with_fact_tools if parent else {}
        )
        known = (tool.contract for tool in self._with_fact_tools.values())
        self._contracts = verified([*joining_later.get(), *known], complete=not is_bare)
        self.journal: Journal = journal_for(options, parent.journal if parent else None)
        self.owns_journal = parent is None or self.journal is not parent.journal
        self.in_flight: InFlight = InFlight(
            options.close_within, parent.in_flight if parent else None
        )
        is_same_size = parent and parent.options.max_threads == options.max_threads
        self.pool: Pool = (
            parent.pool
            if parent and is_same_size
            else Pool("call", options.max_threads, nests=True)
        )
        self.on_loop = OnLoop(self.pool)
        self.telemetry = _telemetry() if options.telemetry else None
        self.candidate = self._bare_setups()
        #: An async read has no scope to leave and no event to wait for, so it is safe to cancel.
        self.reads_cancel_safely = not (
            options.scope or self.journal.may_block or self.journal.listeners
        )
        self.is_bare = is_bare
        self.done = say("OK", options.language)
        self._compiled: dict[str, CompiledTool] = {}
        self._only_for_facts: dict[str, CompiledTool] = {}

    def compiled(self, name: object) -> CompiledTool | None:
        """The tool of this name. Its checks are compiled when it is first asked for."""
        if not isinstance(name, str):
            return None
        return self._compiled.get(name) or (self._compile(name) if name in self.tools else None)

    def fact_tool(self, name: object) -> CompiledTool | None:
        """The same for a look-up, which may also use a tool that no model is offered."""
        if not (isinstance(name, str) and name in self._with_fact_tools):
            return None
        return self._compiled.get(name) or self._only_for_facts.get(name) or self._compile(name)

    def _compile(self, name: str) -> CompiledTool:
        own = self._with_fact_tools[name]
        asked = filter(None, (self.fact_tool(fact.tool) for fact in own.contract.facts.values()))
        rules = rules_for(own.contract, self._contracts)
        tool = CompiledTool(own, self.options.language, rules, list(asked))
        (self._compiled if name in self.tools else self._only_for_facts)[name] = tool
        return tool

    def unknown_tool(self, call: Call) -> Stop:
        """The refusal of a name that no tool has. Its hint names only what the caller may use."""
        name, stop = call.tool, call.stop
        if stop and stop.code == "UNKNOWN_TOOL":
            return stop  # a hint at our tool of that name would steer another toolset's call to it
        if not isinstance(name, str):
            return Stop("UNKNOWN_TOOL")
        held, language = call.caller.permissions.issuperset, self.options.language
        allowed = [n for n, tool in self.tools.items() if held(tool.contract.permissions)]
        inside = set(_NAME.findall(name[:1000])).intersection(allowed)
        if len(inside) == 1:
            return Stop("UNKNOWN_TOOL", [say("name.junk", language, name=inside.pop())])
        meant = nearest(name, allowed)
        hints = [say("did_you_mean", language, name=printable(meant))] if meant else []
        return Stop("UNKNOWN_TOOL", hints)

    def offered_to(self, caller: Context) -> list[Tool[Any]]:
        """The tools for which this caller has the context and the permissions."""
        return [
            tool
            for tool in self.tools.values()
            if caller.permissions.issuperset(tool.contract.permissions)
            and caller._supplied >= context_needed(tool.contract)
        ]

    def close(self) -> None:
        """Wait for running calls, then release what is this setup's own."""
        self.in_flight.wait()
        if self.owns_journal:
            self.journal.close()

    def _bare_setups(self) -> "tuple[Setup, Setup] | None":
        """Today's contracts and the candidates, on equal terms: neither has rules or budgets."""
        if self.options.candidate is None:
            return None
        rich = {name for name, tool in self.tools.items() if tool._rich}
        limits, repair = self.options.limits, self.options.repair
        current, candidate = (
            bare_setup(contracts, limits, repair=repair, rich=rich)
            for contracts in (
                [tool.contract for tool in self.tools.values()],
                self.options.candidate,
            )
        )
        return current, candidate


def bare_setup(
    contracts: Iterable[Contract],
    limits: Limits,
    *,
    repair: bool = False,
    rich: Container[str] = (),
) -> Setup:
    """A setup that judges by contracts alone: it has no functions, no budgets and no journal.

    `rich` names the tools whose handlers take dates and decimals as such.
    """
    tools = [
        Tool(
            without_application(contract),
            run=_never_runs,
            _rich=contract.name in rich,
        )
        for contract in contracts
    ]
    return Setup(tools, Options(limits=limits, repair=repair), is_bare=True)


def _never_runs(*_: Any) -> None:
    raise RuntimeError("this tool is only judged")


def _by_name(tools: Iterable[Tool[Any]]) -> dict[str, Tool[Any]]:
    named: dict[str, Tool[Any]] = {}
    for tool in tools:
        if not isinstance(tool, Tool):
            raise TypeError("a Toolbox takes a list of tools, each from Tool(...) or bind(...)")
        if tool.name.casefold() in named:
            raise ContractError([Fault(tool.name, "two tools have this name")])
        named[tool.name.casefold()] = tool
    return {tool.name: tool for tool in named.values()}


def _with_fact_tools(
    tools: dict[str, Tool[Any]], others: dict[str, Tool[Any]]
) -> dict[str, Tool[Any]]:
    """The tools, and those of the `others` that their facts need, directly or not."""
    found, queue = dict(tools), list(tools.values())
    for tool in queue:
        for fact in tool.contract.facts.values():
            if fact.tool not in found and fact.tool in others:
                queue.append(found.setdefault(fact.tool, others[fact.tool]))
    return found


def _check_budgets(contracts: list[Contract], options: Options) -> None:
    faults = budget_conflicts(contracts)
    if options.store is None:
        cause = "its budgets are kept in the store, and this Toolbox has store=None"
        faults += [Fault(contract.name, cause) for contract in contracts if contract.budgets]
    if faults:
        raise ContractError(faults)


def _telemetry() -> "Telemetry":
    from .._audit.telemetry import Telemetry

    return Telemetry()


@atexit.register
def _before_exit() -> None:
    wait_for_all()
    flush_all()
