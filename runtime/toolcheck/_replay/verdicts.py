"""One contract's verdict on a recorded call, as the core gives it."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from .._contract.model import Contract
from .._core.call import Call, Translation
from .._core.entry import guarded
from .._core.execution import SYNC, drive
from .._core.options import Options
from .._core.setup import Setup
from .._schema.schema import Schema
from .._sources.check import SourceCheck
from .._sources.transcript import Transcript
from .._values.arguments import Limits
from .._values.context import Context
from .._values.tool import Tool
from .outcomes import Outcome, Possible
from .records import Cause

# The application may have raised its own limits, and a recorded call was within them.
LIMITS = Limits(max_bytes=64 << 20, max_depth=128, max_values=10_000_000)


class Verdicts:
    def __init__(
        self, contract: Contract, rich: bool, repair: bool = False, tools: Collection[str] = ()
    ) -> None:
        bare = replace(
            contract,
            context=(),
            permissions=(),
            rules=("keep",),
            budgets=(),
            confirm_when={},
            review_when={},
        )
        self._contract, self._tools = contract, tools
        self._sources = SourceCheck(Schema(contract.parameters))
        self._valid: Any = None
        tool = Tool(bare, run=print, rules={"keep": self._keep})
        self._setup = Setup([tool], Options(limits=LIMITS, repair=repair))

    def _keep(self, arguments: Any, _: object) -> None:
        self._valid = arguments

    def of(
        self,
        arguments: Any,
        conversation: Transcript | None = None,
        restore: Callable[[Any, Any], Any] | None = None,
    ) -> Possible:
        """Without a conversation, `x-from` is left aside."""
        call = Call(
            self._contract.name,
            arguments,
            Context(user_id="replay"),
            "",
            translation=Translation(restore),
            is_dry_run=True,
            skips_sources=True,
        )
        result = drive(guarded(self._setup, SYNC, call))
        if not result.success:
            causes = tuple(Cause(v.path, v.rule) for v in result.violations)
            return Possible.exactly(Outcome.REFUSE, result.code, causes)
        missing = conversation and self._sources.unsourced(self._valid, conversation, self._tools)
        causes = tuple(Cause(value.path, "x-from") for value in missing or ())
        if causes and self._contract.unsourced == "refuse":
            return Possible.exactly(Outcome.REFUSE, "UNSOURCED_VALUE", causes)
        if result.needs == "review":
            return Possible.exactly(
                Outcome.REVIEW, "NEED_REVIEW", (Cause("", "review_if"), *causes)
            )
        if causes or result.needs:
            rule = "risk" if self._contract.risk == "high" else "confirm_if"
            return Possible.exactly(Outcome.CONFIRM, "NEED_CONFIRM", causes or (Cause("", rule),))
        return Possible.exactly(Outcome.RUN, "OK")
