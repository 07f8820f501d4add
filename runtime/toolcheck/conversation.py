"""The conversation against which `x-from` is checked."""

from collections.abc import Collection

from ._providers.names import safe_names
from ._providers.targets import TARGETS
from ._sources.transcript import Transcript

__all__ = ["Conversation"]


class Conversation(Transcript):
    """What the user wrote and what tools returned, for `conversation=` on a call.

    It lives in the host's memory alone. Keep one and add to it, or build one for each call.
    """

    def __init__(self) -> None:
        super().__init__(_exported_names)


def _exported_names(tool: str, tools: Collection[str]) -> set[str]:
    """A tool's own name, and those that it gets where a provider refuses that one."""
    refusing = {t.tool_names for t in TARGETS.values() if not t.tool_names.allows(tool)}
    return {tool, *(safe_names({tool, *tools}, rule)[tool] for rule in refusing)}
