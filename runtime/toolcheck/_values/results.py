"""How a call ends: the result, and the values with which handlers and rules shape it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

import jiter

from .._contract.checks import is_reserved
from .._schema.explain import Violation
from .._schema.repair import Repair

DataT_co = TypeVar("DataT_co", covariant=True)


class Refusal(Exception):
    """Raised by a rule or handler to refuse a call on purpose. Nothing may have changed.

    Without a message, the one that the contract gives for the code is used. `retryable` says that
    the same call may succeed later, and leaves its idempotency key unused.
    """

    def __init__(
        self,
        code: str,
        message: str | None = None,
        errors: Iterable[str] = (),
        *,
        retryable: bool = False,
    ) -> None:
        if not isinstance(code, str) or not code or is_reserved(code):
            raise ValueError(f"{code!r} cannot be the code of a refusal")
        super().__init__(code, message)
        self.code = code
        self.message = None if message is None else str(message)
        self.errors = (errors,) if isinstance(errors, str) else tuple(map(str, errors))
        self.retryable = retryable


class UnavailableError(Exception):
    """The store or the audit log cannot be used."""


class Stop(Exception):
    """Ends a call early with a built-in code. Its words are ours, so they need no masking."""

    def __init__(
        self,
        code: str,
        errors: Iterable[str] = (),
        violations: tuple[Violation, ...] = (),
        retryable: bool = False,
    ) -> None:
        self.code, self.errors, self.violations = code, tuple(errors), violations
        self.retryable = retryable


@dataclass(frozen=True)  # with slots, `Ok[X](...)` would fail on Python 3.11
class Ok(Generic[DataT_co]):
    """A handler's data, with a message of its own."""

    data: DataT_co
    message: str | None = None


@dataclass(frozen=True, init=False, slots=True)
class Preview:
    """What a call would do, for the person who decides. `count` defaults to that of `targets`."""

    summary: str
    targets: tuple[str, ...]
    count: int

    def __init__(self, summary: str, targets: Iterable[str] = (), count: int | None = None) -> None:
        listed = (targets,) if isinstance(targets, str) else tuple(map(str, targets))
        object.__setattr__(self, "summary", str(summary))
        object.__setattr__(self, "targets", listed)
        object.__setattr__(self, "count", len(listed) if count is None else int(count))

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary, "targets": list(self.targets), "count": self.count}


@dataclass(frozen=True, slots=True)
class Decision:
    action: Literal["confirm", "approve", "reject", "settle"]
    by: str
    at: datetime
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Pending:
    """A call that waits for a person. It is for the host, and never goes to a model.

    `arguments` and `preview` are the true ones, except at the stage `settle`: by then the
    sensitive values are erased.
    """

    id: str
    tool: str
    stage: Literal["confirm", "review", "settle"]
    user_id: str
    tenant_id: str | None
    trace_id: str
    arguments: Mapping[str, Any] = field(repr=False)
    preview: Preview = field(repr=False)
    masked_arguments: Mapping[str, Any]
    masked_preview: Preview
    created_at: datetime
    expires_at: datetime | None
    decisions: tuple[Decision, ...]

    def to_dict(self) -> dict[str, Any]:
        return dict(jiter.from_json(jiter.to_json(self)))


# Not frozen: one is made for every call, and freezing would add a fifth to a call's cost.
@dataclass(slots=True)
class Result:
    """How a call ended. `to_dict` is what the model reads; the other fields are for the host."""

    code: str
    message: str
    trace_id: str
    data: Any = None
    errors: tuple[str, ...] = ()
    violations: tuple[Violation, ...] = ()
    repairs: tuple[Repair, ...] = ()
    pending: Pending | None = None
    retryable: bool = False
    #: From `check`: the person for whom a valid call would wait.
    needs: Literal["confirm", "review"] | None = None

    @property
    def success(self) -> bool:
        return self.code == "OK"

    def to_dict(self) -> dict[str, Any]:
        return {
            "success": self.code == "OK",
            "code": self.code,
            "message": self.message,
            "data": self.data,
            "errors": list(self.errors),
            "trace_id": self.trace_id,
        }

    def to_json(self) -> str:
        return jiter.to_json(self.to_dict()).decode()
