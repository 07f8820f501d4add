"""What a conversation consists of, whichever provider's messages it was read from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True, slots=True)
class UserText:
    """Text under the role `user`. It may still be one of our own outcome messages."""

    text: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call as the model sent it: the name as exported, the arguments as text or a mapping."""

    id: Any
    name: Any
    arguments: Any


@dataclass(frozen=True, slots=True)
class ToolOutput:
    """The answer to a call. Each block is text or a JSON value. The id or the name may be None."""

    id: Any
    name: Any
    blocks: Sequence[Any]
    is_error: bool = False


Entry: TypeAlias = UserText | ToolCall | ToolOutput
