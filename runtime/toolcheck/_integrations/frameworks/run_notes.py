"""Notes on prepared calls, kept inside an OpenAI Agents run so that they are saved with it."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from agents import Agent, RunContextWrapper, ToolApprovalItem

_LEDGER_NAME = "toolcheck.notes"


@dataclass(frozen=True, slots=True)
class Note:
    """`pending_id` is the id with which the run paused. `result` is there once it is known."""

    arguments: str
    key: str
    pending_id: str | None = None
    result: str | None = None


@dataclass(frozen=True, slots=True)
class Notes:
    """One tool's notes in one run, by call id.

    The SDK has no metadata for a call. The one free text that it saves with a run, and does not
    send to the model, is the rejection message of a call that was never made.
    """

    run: RunContextWrapper[Any]
    agent: Agent[Any]
    tool: str

    def read(self) -> dict[str, Note]:
        text = self.run.get_rejection_message(
            _LEDGER_NAME, self._entry_id, existing_pending=self._entry()
        )
        return {call_id: Note(**note) for call_id, note in json.loads(text or "{}").items()}

    def put(self, call_id: str, note: Note) -> None:
        self._write({**self.read(), call_id: note})

    def pop(self, call_id: str) -> Note | None:
        notes = self.read()
        if note := notes.pop(call_id, None):
            self._write(notes)
        return note

    def item(self, call_id: str, arguments: str) -> ToolApprovalItem:
        """A call of this tool, as the SDK's approvals know it."""
        return _item(self.agent, self.tool, call_id, arguments)

    def decision(self, call_id: str, arguments: str) -> bool | None:
        item = self.item(call_id, arguments)
        return self.run.get_approval_status(self.tool, call_id, current_invocation=item)

    def _write(self, notes: dict[str, Note]) -> None:
        text = json.dumps({call_id: asdict(note) for call_id, note in notes.items()})
        self.run.reject_tool(self._entry(), rejection_message=text)

    def _entry(self) -> ToolApprovalItem:
        return _item(self.agent, _LEDGER_NAME, self._entry_id, "{}")

    @property
    def _entry_id(self) -> str:
        return f"{_LEDGER_NAME}:{self.tool}"


def _item(agent: Agent[Any], tool: str, call_id: str, arguments: str) -> ToolApprovalItem:
    call = {"type": "function_call", "name": tool, "call_id": call_id, "arguments": arguments}
    return ToolApprovalItem(agent=agent, raw_item=call)
