"""When two calls are the same: one caller, one tool, the same context values and arguments.

Stores hold these digests, so the way in which each is made must never change.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from ..._base.text.decimals import plain_json
from ..._base.values.context import Context
from ..._contracts.contract import Contract
from ..._providers.wire import Occurrence
from ..._store.records import Record, digest
from ..call import Call, Checked

_IN_EVERY_DIGEST = ("user_id", "tenant_id")


class Identity(NamedTuple):
    """Digests of a call's key, of its arguments before and after defaults, and of its context."""

    key: str | None
    sent: str
    completed: str
    context: Mapping[str, str]

    def matches(self, record: Record) -> bool:
        """Whether `record` is of the same call, perhaps under an older contract."""
        if not {self.sent, self.completed} & {record.sent_digest, record.call_digest}:
            return False
        # A deploy may have changed which values the contract names, so only those of both count.
        theirs = _context_of(record)
        return all(theirs.get(name, ours) == ours for name, ours in self.context.items())

    @property
    def slot_prefix(self) -> str:
        """A record's slot is this, and the call's place among the identical calls of its reply."""
        return f"{digest(self.sent, self.context)}:"


def identity_of(call: Call, checked: Checked) -> Identity:
    caller, tool = call.caller, checked.tool
    sent = scoped_digest(caller, tool.name, comparable(checked.sent))
    completed = sent
    if checked.arguments is not checked.sent:
        completed = scoped_digest(caller, tool.name, comparable(checked.arguments))
    key = None if call.key is None else scoped_digest(caller, tool.name, call.key)
    names = [name for name in tool.contract.context if name not in _IN_EVERY_DIGEST]
    values = caller.to_dict() if names else {}
    return Identity(key, sent, completed, {name: _digest(values.get(name)) for name in names})


def shared_key(caller: Context, contract: Contract, arguments: Any) -> str:
    """An idempotency key that all of a caller's identical calls have, for MCP, which sends none."""
    values = caller.to_dict()
    context = {name: values.get(name) for name in contract.context}
    whose = (caller.tenant_id or "", caller.user_id, contract.name)
    return digest("mcp", *whose, comparable([context, arguments]))


def occurrences(calls: Iterable[tuple[str, Any]]) -> Iterator[Occurrence]:
    """The place of each call of a reply, as a name and parsed arguments, among those like it."""
    contents = [digest(name, comparable(arguments)) for name, arguments in calls]
    totals, before = Counter(contents), Counter[str]()
    for content in contents:
        yield Occurrence(before[content], totals[content])
        before[content] += 1


def scoped_digest(caller: Context, tool: str, value: Any) -> str:
    return digest(caller.tenant_id or "", caller.user_id, tool, value)


def comparable(value: Any) -> Any:
    """JSON counts 5 and 5.0 as one number, so a retry may spell it either way."""
    if type(value) is dict:
        return {key: comparable(member) for key, member in value.items()}
    if type(value) is list:
        return [comparable(member) for member in value]
    if type(value) is Decimal:
        value = plain_json(value)
    return int(value) if type(value) is float and value.is_integer() else value


def _context_of(record: Record) -> Mapping[str, str]:
    if "context" in record.details:
        return dict(record.details["context"])
    # A waiting record of format 1 has no digests, but still has its caller.
    stored = record.card["context"] if record.card else {}
    return {name: _digest(value) for name, value in stored.items()}


def _digest(value: Any) -> str:
    return digest(comparable(value))[:32]
