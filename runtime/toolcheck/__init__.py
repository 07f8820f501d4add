"""Schema-first contracts for LLM tool calls: typed, guarded, approved and audited."""

import sys

from ._audit.event import Event
from ._audit.search import AuditLog
from ._base.publishing import publish
from ._base.values import context as _context
from ._base.values.arguments import Limits
from ._base.values.context import CallContext, Context
from ._base.values.results import (
    Amendment,
    BudgetUse,
    CallRecord,
    Decision,
    Ok,
    Pending,
    Preview,
    Refusal,
    Repair,
    Result,
    UnavailableError,
    Violation,
)
from ._contracts.contract import Budget, Contract
from ._contracts.loading.faults import ContractError
from ._contracts.loading.load import load_contracts, read_contract
from ._contracts.tool import Tool, collect_tools
from ._guard.conversations.conversation import Conversation
from ._guard.respond import Reply
from ._guard.toolbox import Toolbox
from ._providers.streams import StreamJoiner, ajoin_stream, join_stream

__all__ = [
    "Amendment",
    "AuditLog",
    "Budget",
    "BudgetUse",
    "CallContext",
    "CallRecord",
    "Context",
    "Contract",
    "ContractError",
    "Conversation",
    "Decision",
    "Event",
    "Limits",
    "Ok",
    "Pending",
    "Preview",
    "Refusal",
    "Repair",
    "Reply",
    "Result",
    "StreamJoiner",
    "Tool",
    "Toolbox",
    "UnavailableError",
    "Violation",
    "ajoin_stream",
    "collect_tools",
    "join_stream",
    "load_contracts",
    "read_contract",
]
publish(__name__, __all__)

# A Context that release 0.1 pickled, as in a task queue or a checkpoint, names this module.
sys.modules["toolcheck._values"] = sys.modules["toolcheck._values.context"] = _context
