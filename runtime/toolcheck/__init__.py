"""Schema-first contracts for LLM tool calls: typed, guarded, approved and audited."""

from ._contract.explain import Violation
from ._contract.faults import ContractError
from ._contract.load import load_contracts, read_contract
from ._contract.mend import Repair
from ._contract.model import Contract
from ._guard.arguments import Limits
from ._guard.context import CallContext, Context
from ._guard.results import Ok, Pending, Preview, Refusal, Result, UnavailableError
from ._guard.tool import Tool, collect_tools
from ._providers.respond import Reply
from ._providers.toolbox import Toolbox

__all__ = [
    "CallContext",
    "Context",
    "Contract",
    "ContractError",
    "Limits",
    "Ok",
    "Pending",
    "Preview",
    "Refusal",
    "Repair",
    "Reply",
    "Result",
    "Tool",
    "Toolbox",
    "UnavailableError",
    "Violation",
    "collect_tools",
    "load_contracts",
    "read_contract",
]
