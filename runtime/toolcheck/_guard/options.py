"""A Toolbox's options, checked once."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeAlias

from .._base.text.messages import LANGUAGES, Language
from .._base.values.arguments import Limits
from .._base.values.context import Context
from .._base.values.results import Refusal

if TYPE_CHECKING:
    from .._audit.delivery import Notifier
    from .._audit.listeners import OnEvent
    from .._audit.trail import Audit
    from .._contracts.contract import Contract
    from .._store.location import Location

Exceptions: TypeAlias = Mapping[type[Exception], str | Callable[[Any], Refusal]]
Refresh: TypeAlias = Callable[[Context], Context | Awaitable[Context | None] | None]
Scope: TypeAlias = Callable[
    [Context], AbstractContextManager[Any] | AbstractAsyncContextManager[Any]
]
Transaction: TypeAlias = Callable[
    [Any], AbstractContextManager[Any] | AbstractAsyncContextManager[Any]
]


class NotGiven(Enum):
    """The default of an option for which None is a choice."""

    NOT_GIVEN = "not given"


NOT_GIVEN = NotGiven.NOT_GIVEN


@dataclass(frozen=True)
class Options:
    """The keywords of `Toolbox`, which describes each. The defaults here serve only for judging."""

    deps: Any = field(default=None, repr=False)
    scope: Scope | None = None
    transaction: Transaction | NotGiven | None = NOT_GIVEN
    store: "Location | None" = field(default=None, repr=False)
    audit: "Audit | Sequence[Audit] | None" = field(default=None, repr=False)
    on_event: "OnEvent | Sequence[OnEvent] | None" = None
    notify: "Notifier | None" = None
    telemetry: bool = False
    candidate: "Sequence[Contract] | None" = None
    language: Language = "en"
    repair: bool = False
    limits: Limits = field(default_factory=Limits)
    exceptions: Exceptions = field(default_factory=dict)
    refresh_context: Refresh | None = None
    confirm_within: timedelta = timedelta(0)
    review_within: timedelta = timedelta(0)
    close_within: timedelta = timedelta(0)
    max_threads: int = 1

    def __post_init__(self) -> None:
        if self.language not in LANGUAGES:
            raise ValueError(f"language must be one of {', '.join(LANGUAGES)}")
        for name in ("confirm_within", "review_within", "close_within"):
            if not isinstance(getattr(self, name), timedelta):
                raise TypeError(f"{name} must be a timedelta")
        if type(self.max_threads) is not int or self.max_threads < 1:
            raise ValueError("max_threads must be a whole number, at least 1")
        if self.scope is not None and not callable(self.scope):
            raise TypeError("scope must be a function that takes the caller's Context")
        if self.transaction not in (None, NOT_GIVEN) and not callable(self.transaction):
            raise TypeError("transaction must be None, or a function that takes a call's deps")
        if self.scope is not None and self.deps is not None:
            raise TypeError("give deps or scope, not both: what scope yields becomes ctx.deps")
        if self.notify is not None and not hasattr(self.notify, "_receiver"):
            raise TypeError("notify must be a toolcheck.notify.Webhook")
        if self.notify is not None and self.store is None:
            raise ValueError("notify needs a store, from which its messages are delivered")


def as_list(given: Any) -> list[Any]:
    """An option that takes None, one thing or a list of things."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
