"""The conversation against which `x-from` is checked."""

from collections.abc import Collection, Iterable
from typing import Any, Self

from ..._providers.history import read_history
from ..._providers.names import safe_names
from ..._providers.targets import TARGETS, TargetName
from ..checks.sources.transcript import Transcript

__all__ = ["Conversation"]


class Conversation(Transcript):
    """What the user wrote and what tools returned, for `conversation=` on a call.

    It lives in the host's memory alone. Keep one and add to it, or build one for each call.
    """

    def __init__(self) -> None:
        super().__init__(_exported_names)

    @classmethod
    def from_messages(cls, target: TargetName, messages: Iterable[Any]) -> Self:
        """Read a provider's message list, as dicts or as its SDK's objects.

        Raises ValueError if a message is not in that provider's shape, or if the user's text, the
        calls and the results have over 16,000,000 characters in all.
        """
        conversation = cls()
        conversation._read_whole(read_history(target, messages))
        return conversation

    def add_messages(self, target: TargetName, messages: Iterable[Any]) -> None:
        """Add the messages that are new since the last ones, the model's own included.

        Raises ValueError, and adds nothing, if a message is not in that provider's shape.
        """
        self._read(list(read_history(target, messages)))


def _exported_names(tool: str, tools: Collection[str]) -> set[str]:
    """A tool's own name, and those that it gets where a provider refuses that one."""
    refusing = {t.tool_names for t in TARGETS.values() if not t.tool_names.allows(tool)}
    return {tool, *(safe_names({tool, *tools}, rule)[tool] for rule in refusing)}
