"""Schema-first contracts for LLM tool calls: typed, guarded, approved and audited."""

from ._contract.faults import ContractError
from ._contract.load import load_contracts, read_contract
from ._contract.model import Budget, Contract
from ._events.event import Event
from ._events.search import AuditLog
from ._providers.respond import Reply
from ._providers.streams import StreamJoiner, ajoin_stream, join_stream
from ._toolbox import Toolbox
from ._values.arguments import Limits
from ._values.context import CallContext, Context
from ._values.results import (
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
from ._values.tool import Tool, collect_tools
from .conversation import Conversation

__all__ = [
    "AuditLog",
    "Budget",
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
