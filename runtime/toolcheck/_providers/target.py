"""Everything that toolcheck needs to know of one provider."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .._base.values.results import Result
from .._contracts.contract import Contract
from .dialect import Budget, Dialect, NameRule, SchemaLimits
from .entries import Entry
from .joining import Joiner
from .wire import Call, Message, Received, user_text


@dataclass(frozen=True, slots=True)
class Exported:
    """A tool in a target's dialect. `head` holds its name and description."""

    head: dict[str, str]
    parameters: dict[str, Any]
    strict: bool
    contract: Contract

    @property
    def strict_flag(self) -> dict[str, bool]:
        return {"strict": True} if self.strict else {}

    @property
    def declares_nothing(self) -> bool:
        return not self.parameters["properties"] and not self.parameters.get("required")


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    langchain_models: tuple[str, ...] = ()  # the names of the classes that get this export

    # What the provider accepts in a tool list.
    tool_names: NameRule
    loose: Dialect
    strict: Dialect | None = None
    property_names: NameRule | None = None
    schema_limits: SchemaLimits | None = None
    budget: Budget | None = None
    all_or_none_strict: bool = False
    max_tools: int | None = None

    # How it writes things down.
    definition: Callable[[Exported], Message]
    tool_list: Callable[[list[Message]], list[Message]] = list
    read: Callable[[Any], Received | None]  # None: this is not the provider's shape
    joiner: Callable[[], Joiner] | None = None
    answer: Callable[[Call, Result], Message]
    answer_messages: Callable[[list[Message]], list[Message]] = list
    user_message: Callable[[str], Message] = user_text
    history: Callable[[Any], Iterable[Entry]]  # of one message; raises ForeignMessage
