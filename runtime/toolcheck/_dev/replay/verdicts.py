"""The core's verdict on a recorded call, by contracts alone."""

import functools
from collections.abc import Awaitable, Callable, Collection, Container
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..._audit.masking.spans import MASK
from ..._audit.records import Cause, Record, text_of
from ..._base.values.arguments import Limits
from ..._base.values.context import Context
from ..._contracts.contract import Contract, without_checks
from ..._contracts.rules import Lookup
from ..._contracts.rules.reducing import LeftOut, reduced
from ..._contracts.schema.schema import Schema
from ..._guard.call import Call, InReply, Recorded
from ..._guard.candidate import Judgement, judge, unknown_fact
from ..._guard.checks.sources.transcript import Transcript
from ..._guard.setup import Setup, bare_setup
from .outcomes import Outcome, Possible

# The application may have raised its own limits, and a recorded call was within them.
LIMITS = Limits(max_bytes=64 << 20, max_depth=128, max_values=10_000_000)

_OUTCOMES = {"OK": Outcome.RUN, "NEED_CONFIRM": Outcome.CONFIRM, "NEED_REVIEW": Outcome.REVIEW}


class Known(NamedTuple):
    """What a record tells of a call beside its arguments, for its contract's expressions."""

    user_id: str | None = None
    tenant_id: str | None = None
    now: datetime | None = None
    #: The arguments that have a mask in them.
    withheld: frozenset[str] = frozenset()
    #: Gives a fact, or an `Unanswered`. An audit log holds no results, and so has none.
    look_up: Callable[[Lookup], Awaitable[Any]] = unknown_fact

    @classmethod
    def of(cls, record: Record) -> "Known":
        ids = (text_of(record, key) for key in ("user_id", "tenant_id"))
        user_id, tenant_id = (text if text.strip() and MASK not in text else None for text in ids)
        try:
            now = datetime.fromisoformat(text_of(record, "time"))
        except ValueError:
            return cls(user_id, tenant_id)
        return cls(user_id, tenant_id, now if now.tzinfo else now.replace(tzinfo=UTC))


class Verdicts:
    """A record does not hold its caller's rights, so no contract asks for any."""

    def __init__(
        self, contracts: Collection[Contract], rich: Container[str], repair: bool = False
    ) -> None:
        self._contracts = {c.name: replace(c, context=(), permissions=()) for c in contracts}
        self._plain = {name: without_checks(c) for name, c in self._contracts.items()}
        self._setup_of = functools.partial(bare_setup, limits=LIMITS, repair=repair, rich=rich)
        self._setup = self._setup_of(self._plain.values())
        self._reduced = functools.lru_cache(maxsize=256)(self._reduce)

    def of(
        self,
        tool: str,
        arguments: Any,
        known: Known,
        conversation: Transcript | None = None,
        restore: Callable[[Schema, Any], Any] | None = None,
    ) -> Possible:
        """Without a conversation, `x-from` is left aside."""
        call = Call(
            tool,
            arguments,
            Context(user_id=known.user_id or "replay", tenant_id=known.tenant_id),
            trace_id="",
            conversation=conversation,
            reply=InReply(restore=restore),
            had_source=(lambda _: True) if conversation is None else None,
            recorded=Recorded(known.look_up, known.now),
        )
        if not self._contracts[tool].has_expressions:
            return _possible(judge(self._setup, call))
        stated = {"caller.user_id": known.user_id, "caller.tenant_id": known.tenant_id}
        variables = frozenset(name for name, v in (stated | {"now": known.now}).items() if v)
        setup, left_out = self._reduced(tool, variables, known.withheld, ())
        if (judgement := judge(setup, call)).code == "UNDECIDED":
            # The other checks, and the rest of the contract, may still have something to say.
            setup, left_out = self._reduced(tool, variables, known.withheld, judgement.violations)
            judgement = judge(setup, call)
        possible = _possible(judgement)
        for check in left_out:
            may = {Outcome[check.otherwise.upper()], *[Outcome.REFUSE] * check.has_facts}
            if stricter := [outcome for outcome in may if outcome > possible.least]:
                possible = possible.or_else(stricter, [Cause(check.lacks, check.name)])
        return possible

    def _reduce(
        self,
        tool: str,
        variables: frozenset[str],
        withheld: frozenset[str],
        undecided: tuple[tuple[str, str], ...],
    ) -> tuple[Setup, list[LeftOut]]:
        """A setup without the tool's checks that lack something, or that were found `undecided`."""
        contract, left_out = reduced(
            self._contracts[tool], lambda v: v in variables or v.startswith("facts."), withheld
        )
        lacks = {name: fact for fact, name in undecided}
        left_out += (
            LeftOut(check.name, check.otherwise, lacks[check.name], has_facts=True)
            for check in contract.checks
            if check.name in lacks
        )
        contract = replace(
            contract, checks=tuple(c for c in contract.checks if c.name not in lacks)
        )
        return self._setup_of((self._plain | {tool: contract}).values()), left_out


def _possible(judgement: Judgement) -> Possible:
    causes = tuple(Cause(*violation) for violation in judgement.violations)
    return Possible.exactly(_OUTCOMES.get(judgement.code, Outcome.REFUSE), judgement.code, causes)
