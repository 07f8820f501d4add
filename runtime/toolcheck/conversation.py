"""The conversation against which `x-from` is checked."""

from ._guard.conversations.conversation import Conversation

__all__ = ["Conversation"]
