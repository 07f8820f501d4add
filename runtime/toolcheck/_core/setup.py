"""What one Toolbox's calls share: its tools, its options, its store and its audit log."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeAlias

from .._contract.faults import ContractError, Fault
from .._events.file import AuditLog
from .._text.messages import LANGUAGES, Language, say
from .._text.strings import nearest, printable
from .._values.arguments import Limits
from .._values.context import Context
from .._values.results import Refusal, Stop, UnavailableError
from .._values.tool import Tool
from .gate import Gate, context_needed

if TYPE_CHECKING:
    from .._store.store import Store

Location: TypeAlias = str | os.PathLike[str] | None
Exceptions: TypeAlias = Mapping[type[Exception], str | Callable[[Any], Refusal]]
Refresh: TypeAlias = Callable[[Context], Context | Awaitable[Context | None] | None]


@dataclass(frozen=True)
class Options:
    deps: Any = field(repr=False)
    store: str | None = field(repr=False)
    audit: str | None
    language: Language
    repair: bool
    limits: Limits
    exceptions: Exceptions
    refresh_context: Refresh | None
    confirm_within: timedelta
    review_within: timedelta

    def __post_init__(self) -> None:
        if self.language not in LANGUAGES:
            raise ValueError(f"language must be one of {', '.join(LANGUAGES)}")
        for name in ("confirm_within", "review_within"):
            if not isinstance(getattr(self, name), timedelta):
                raise TypeError(f"{name} must be a timedelta")


def store_url(store: Location) -> str | None:
    """A URL that means the same after the working folder has changed. A path means SQLite."""
    if store is None:
        return None
    url = os.fspath(store)
    scheme, _, rest = url.partition("://")
    if rest and scheme.split("+")[0] in ("postgres", "postgresql"):
        return f"postgresql+psycopg://{rest}" if "+" not in scheme else url
    path = rest[1:] if scheme.split("+")[0] == "sqlite" and "://" in url else url
    if "://" in path or path in ("", ":memory:"):
        raise ValueError("store must be a SQLite file or a PostgreSQL URL: records must be durable")
    return f"sqlite:///{os.path.abspath(path)}"


class Setup:
    def __init__(self, tools: Iterable[Tool[Any]], options: Options) -> None:
        self.options = options
        self.tools: dict[str, Tool[Any]] = {}
        names = set()
        for tool in tools:
            if not isinstance(tool, Tool):
                raise TypeError("a Toolbox takes a list of tools, each from Tool(...) or bind(...)")
            if tool.name.casefold() in names:
                raise ContractError([Fault(tool.name, "two tools have this name")])
            names.add(tool.name.casefold())
            self.tools[tool.name] = tool
        self.gates: dict[str, Gate] = {}
        self.audit = None if options.audit is None else AuditLog(options.audit)
        self.done = say("OK", options.language)
        self._store: Store | None = None
        self._lock = threading.Lock()

    def gate(self, name: object, caller: Context) -> Gate:
        """Step 1. A tool's checks are compiled when it is first called."""
        if not isinstance(name, str):
            raise Stop("UNKNOWN_TOOL")
        if name in self.gates:
            return self.gates[name]
        if name not in self.tools:
            held = caller.permissions.issuperset
            meant = nearest(
                name, (n for n, t in self.tools.items() if held(t.contract.permissions))
            )
            hint = meant and say("did_you_mean", self.options.language, name=printable(meant))
            raise Stop("UNKNOWN_TOOL", [hint] if hint else [])
        with self._lock:
            if name not in self.gates:
                self.gates[name] = Gate(
                    self.tools[name], self.options.limits, self.options.language
                )
        return self.gates[name]

    def offered_to(self, caller: Context) -> list[Tool[Any]]:
        """The tools whose step 2 this caller passes."""
        return [
            tool
            for tool in self.tools.values()
            if caller.permissions.issuperset(tool.contract.permissions)
            and caller._supplied >= context_needed(tool.contract)
        ]

    @property
    def store(self) -> "Store":
        if self.options.store is None:
            raise UnavailableError("this Toolbox has no store")
        if self._store is None:
            from .._store.store import Store

            with self._lock:
                self._store = self._store or Store(self.options.store)
        return self._store

    def close(self) -> None:
        for resource in (self.audit, self._store):
            if resource:
                resource.close()
