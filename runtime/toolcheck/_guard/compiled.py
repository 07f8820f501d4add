"""One tool, with the checks that its contract describes compiled for use."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._audit.masking.masker import Masker
from .._base.text.decimals import plain_json
from .._base.text.jsontext import copy_json
from .._base.text.messages import say
from .._base.values.context import Context
from .._base.values.results import Stop
from .._contracts.contract import Contract
from .._contracts.schema.defaults import Completer
from .._contracts.schema.explain import Explainer
from .._contracts.schema.patterns import TooCostly
from .._contracts.schema.rich import RichTypes
from .._contracts.schema.schema import Schema
from .._contracts.schema.walk import Node
from .._contracts.tool import Tool
from .checks.sources.check import SourceCheck
from .checks.sources.paths import PathCheck
from .execution.modes import is_async

if TYPE_CHECKING:
    from .._contracts.rules.judge import Rules


class CompiledTool:
    """Holds nothing of any call, so all threads share it. `fact_tools` are those that it asks."""

    def __init__(
        self,
        tool: Tool[Any],
        language: str,
        expressions: "Rules | None" = None,
        fact_tools: Sequence["CompiledTool"] = (),
    ) -> None:
        contract = tool.contract
        self.tool, self.contract, self.name, self.language = tool, contract, contract.name, language
        self.digest = contract.digest
        self.schema = Schema(contract.parameters)
        #: What a model may send, which is less than `schema` if the contract has `fill`.
        self.model_schema = Schema(contract.model_parameters) if contract.fill else self.schema
        self.expressions = expressions
        stated = expressions.expressions if expressions else ()
        self.reads_now = any("now" in expression.variables for _, expression in stated)
        self.returns = None if contract.returns is None else Schema(contract.returns)
        self.completer = Completer(self.schema)
        self.masker = Masker(self.schema)
        self.result_masker = Masker(self.returns or Schema(True))
        self.show_result_path = self.result_masker.show_path
        self.rich = RichTypes(self.schema, typed=tool._rich)
        #: Whether numbers are read as `Decimal`. A handler that takes JSON gets floats, and so the
        #: checks must see floats too.
        self.has_decimals = (tool._rich or tool._exact) and self.rich.has_decimals
        self.sources = SourceCheck(self.schema)
        self.paths = PathCheck(self.schema, language)
        #: Makes the arguments that one function gets, typed if the tool has a model.
        self.bind, self.binds_immutably = (
            tool._binder(self.schema) if tool._binder else (copy_json, False)
        )
        self.run, self.rules = tool.run, tuple(tool.rules.items())
        #: Whether it has checks or rules.
        self.has_rules = bool(self.rules or contract.checks)
        self.confirm_if = self._condition(contract.confirm_if)
        self.review_if = self._condition(contract.review_if)
        self.changes_things = contract.risk != "read"
        #: Whether a person, a source or a budget may hold a call of it back.
        self.may_be_held = contract.may_wait or bool(contract.budgets) or self.sources.applies
        self.argument_names = tuple(self.masker.root.declared)
        self._context = context_needed(contract)
        self._permissions = frozenset(contract.permissions)
        self.seconds = contract.timeout_seconds
        #: The shortest time limit of any function that a call of this tool may run.
        limits = [self.seconds, *(each.time_limit for each in fact_tools)]
        self.time_limit: float | None = min(filter(None, limits), default=None)
        functions = [tool.run, *tool.rules.values(), *tool.conditions.values()]
        self.has_async_handler = is_async(tool.run)
        self.is_all_async: bool = all(
            map(is_async, [*functions, tool.preview or tool.run])
        ) and all(each.is_all_async for each in fact_tools)
        #: A read that nothing holds, charges or times: it can be dropped at any point.
        self.is_droppable_read = not (self.changes_things or self.may_be_held or self.time_limit)

    def admit(self, caller: Context) -> None:
        """Raises `Stop` unless the caller has the context and the permissions for this tool."""
        if not self._context <= caller._supplied:
            raise self.missing(*sorted(self._context - caller._supplied))
        if not self._permissions <= caller.permissions:
            raise Stop("PERMISSION_DENIED")

    def missing(self, *names: str) -> Stop:
        """The refusal of a caller whose context lacks these values."""
        errors = (say("context.missing", self.language, name=name) for name in names)
        return Stop("CONTEXT_MISSING", errors)

    def as_json(self, arguments: Any) -> Any:
        """Arguments that any JSON library can write. They may be the same object."""
        return plain_json(arguments) if self.has_decimals else arguments

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.model_schema, self.language, self.masker.show_path)

    def _condition(self, node: Node | None) -> Callable[[Any], bool] | None:
        if node is None or node is False:
            return None
        is_valid = Schema(self.rich.condition(node)).is_valid

        def matches(arguments: Any) -> bool:
            try:
                return is_valid(arguments)
            except TooCostly:
                return True  # in doubt, a person is asked

        return matches


def context_needed(contract: Contract) -> frozenset[str]:
    """The context values without which no call of this tool runs."""
    return frozenset(contract.context).union(["user_id"] if contract.risk == "high" else [])
