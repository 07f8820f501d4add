"""The core's verdict on a recorded call, by contracts alone."""

from collections.abc import Callable, Collection, Container
from dataclasses import replace
from typing import Any

from ..._audit.records import Cause
from ..._base.values.arguments import Limits
from ..._base.values.context import Context
from ..._contracts.contract import Contract
from ..._contracts.schema.schema import Schema
from ..._guard.call import Call, InReply
from ..._guard.candidate import judge
from ..._guard.checks.sources.transcript import Transcript
from ..._guard.setup import bare_setup
from .outcomes import Outcome, Possible

# The application may have raised its own limits, and a recorded call was within them.
LIMITS = Limits(max_bytes=64 << 20, max_depth=128, max_values=10_000_000)

_CALLER = Context(user_id="replay")
_OUTCOMES = {"OK": Outcome.RUN, "NEED_CONFIRM": Outcome.CONFIRM, "NEED_REVIEW": Outcome.REVIEW}


class Verdicts:
    """A record does not hold its caller's rights, so no contract asks for any."""

    def __init__(
        self, contracts: Collection[Contract], rich: Container[str], repair: bool = False
    ) -> None:
        self._setup = bare_setup(
            (replace(contract, context=(), permissions=()) for contract in contracts),
            LIMITS,
            repair=repair,
            rich=rich,
        )

    def of(
        self,
        tool: str,
        arguments: Any,
        conversation: Transcript | None = None,
        restore: Callable[[Schema, Any], Any] | None = None,
    ) -> Possible:
        """Without a conversation, `x-from` is left aside."""
        call = Call(
            tool,
            arguments,
            _CALLER,
            trace_id="",
            conversation=conversation,
            reply=InReply(restore=restore),
            had_source=(lambda _: True) if conversation is None else None,
        )
        code, violations = judge(self._setup, call)
        causes = tuple(Cause(*violation) for violation in violations)
        return Possible.exactly(_OUTCOMES.get(code, Outcome.REFUSE), code, causes)
