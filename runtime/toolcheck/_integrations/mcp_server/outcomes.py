"""Telling an MCP client, once, how a call ended that was decided elsewhere.

MCP has no way to send a result later, so the client repeats its call. Identical calls share a key
in the store until one of them has been given the outcome, which holds across processes.
"""

import contextlib
import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from ..._base.values.context import Context
from ..._base.values.results import Result, UnavailableError
from ..._guard.checks.identity import shared_key
from ..._guard.toolbox import Toolbox
from ..frameworks.bridge import Bridge

log = logging.getLogger("toolcheck")

# Later than this, an identical call is far more likely a new wish than a question about the old.
KEPT_FOR = timedelta(hours=24)
_NOT_ENDED = ("NEED_CONFIRM", "NEED_REVIEW", "IN_PROGRESS", "OUTCOME_UNKNOWN")


@dataclass(frozen=True)
class SharedKey:
    """The key of all of one caller's identical calls."""

    box: Toolbox[Any]
    tool: str
    caller: Context
    text: str

    @classmethod
    def of(cls, bridge: Bridge, name: str, sent: object, caller: Context) -> Self | None:
        """None for a call that cannot wait."""
        box = bridge.box
        if not (bridge.may_wait(name) and box.has_store and (caller.user_id or "").strip()):
            return None
        if (arguments := bridge.parsed({} if sent is None else sent)) is None:
            return None
        tool = bridge.names.get(name, name)
        return cls(box, tool, caller, shared_key(caller, box.tools[tool].contract, arguments))

    async def drop_if_stale(self) -> None:
        """Let the call start afresh if nobody decided the last one, or that was long ago."""
        with contextlib.suppress(UnavailableError):  # the call itself will say so
            last = await self.box.alookup_key(self.tool, self.text, self.caller)
            is_old = last and last.ended_at and datetime.now(UTC) - last.ended_at > KEPT_FOR
            if last and (is_old or last.state == "expired"):
                await self.box.arelease_key(self.tool, self.text, self.caller)

    async def has_let_go_of(self, call_id: str) -> bool:
        """Whether this call of the caller's has ended, and its outcome has been told."""
        with contextlib.suppress(UnavailableError):  # the decision that follows will say so
            record = await self.box.alookup(call_id, self.caller)
            while record and record.replaced_by:
                record = await self.box.alookup(record.replaced_by, self.caller)
            if record and record.ended_at:
                holder = await self.box.alookup_key(self.tool, self.text, self.caller)
                is_ours = (record.tool, record.user_id) == (self.tool, self.caller.user_id)
                return is_ours and (holder is None or holder.id != record.id)
        return False

    async def told(self, result: Result) -> None:
        """The client gets `result` now. If that is an outcome, its next call is a new one."""
        if result.call_id and result.code not in _NOT_ENDED:
            try:
                await self.box.arelease_key(self.tool, self.text, self.caller)
            except UnavailableError as error:
                log.error("trace %r: its outcome may be told again: %s", result.trace_id, error)
