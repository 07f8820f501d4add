"""The facts that a conversation holds: what its own look-ups were told, until a write came."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._base.text.decimals import parse_keeping_digits, plain_json
from ..._base.text.jsontext import JsonError
from ..._base.values.arguments import LimitError, parse_arguments
from ..._contracts.contract import Contract, is_of_mcp_server
from ..._contracts.rules import Lookup, Unanswered
from ..._contracts.schema.defaults import Completer, TooManyDefaults
from ..._contracts.schema.patterns import TooCostly
from ..._contracts.schema.schema import Schema
from ..._guard.checks.facts import FAILURES
from ..._guard.checks.sources.results import is_envelope
from ..._guard.checks.sources.transcript import texts_of
from ..._providers.entries import ToolOutput
from .outcomes import Possible
from .verdicts import LIMITS


@dataclass(slots=True)
class PastCall:
    """A call in a conversation, what the contracts say of it `now`, and its answer once read."""

    tool: str
    arguments: Any
    now: Possible
    answer: ToolOutput | None = None


class PastLookups:
    """Takes a conversation's calls in order."""

    def __init__(self, contracts: Mapping[str, Contract]) -> None:
        self._contracts = contracts
        self._reads: list[PastCall] = []
        self._reply_has_write = False

    def add(self, call: PastCall, is_new_reply: bool) -> None:
        """A tool with no contract may be a write, and a reply's calls may run in any order."""
        contract = self._contracts.get(call.tool)
        is_write = contract is None or contract.risk != "read"
        self._reply_has_write = is_write or (self._reply_has_write and not is_new_reply)
        if self._reply_has_write:
            self._reads.clear()
        else:
            self._reads.append(call)

    async def look_up(self, lookup: Lookup) -> Any:
        """The answer to the latest same call, or an `Unanswered`."""
        reads = [read for read in self._reads if read.tool == lookup.tool and read.answer]
        if not reads:
            return Unanswered.UNKNOWN
        contract = self._contracts[lookup.tool]
        completer = Completer(Schema(contract.model_parameters))
        wanted = _completed(plain_json(lookup.arguments), completer)
        for read in reversed(reads):
            if (
                read.answer
                and wanted is not None
                and _completed(read.arguments, completer) == wanted
            ):
                return _fact_in(read.answer, contract)
        return Unanswered.UNKNOWN


def _completed(sent: Any, completer: Completer) -> Any:
    """Arguments with their defaults. None if they cannot be read."""
    try:
        arguments, _ = parse_arguments(sent, LIMITS)
        completer.complete(arguments, whole_floats=False, limit=LIMITS.max_values)
    except (JsonError, LimitError, TooCostly, TooManyDefaults):
        return None
    return arguments


def _fact_in(answer: ToolOutput, contract: Contract) -> Any:
    """Only a result of ours shows that a tool refused. Any other error may have been a failure."""
    try:
        [text] = texts_of(answer)
        value = parse_keeping_digits(text.encode(errors="replace"))
        if not is_envelope(value):
            return Unanswered.UNKNOWN if answer.is_error else value
        if value["code"] != "OK":
            return Unanswered.UNKNOWN if value["code"] in FAILURES else Unanswered.REFUSED
        data = value["data"]
        if not is_of_mcp_server(contract):
            return data
        if "structuredContent" in data:
            return data["structuredContent"]
        [text] = [block["text"] for block in data["content"] if "text" in block]
        return parse_keeping_digits(str(text).encode(errors="replace"))
    except (JsonError, ValueError, LookupError, TypeError):
        return Unanswered.UNKNOWN
