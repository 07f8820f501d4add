"""The conversation against which `x-from` is checked."""

from ._guard.conversation import Conversation

__all__ = ["Conversation"]
