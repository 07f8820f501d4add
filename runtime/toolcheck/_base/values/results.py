"""How a call ends: the result, and the values with which handlers and rules shape it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import jiter

DataT_co = TypeVar("DataT_co", covariant=True)

Level: TypeAlias = Literal["confirm", "review"]
Cause: TypeAlias = Literal["error", "timeout", "cancelled", "crash", "contradicted"]
CallState: TypeAlias = Literal[
    "confirm", "review", "running", "unknown", "done", "not_done", "rejected", "expired", "replaced"
]

_RESERVED_CODES = ("OK", "NEED_CONFIRM", "NEED_REVIEW", "IN_PROGRESS", "STARTED")


def is_reserved(code: str) -> bool:
    """Whether a code would tell the model that a call succeeded or is still under way."""
    return code in _RESERVED_CODES


@dataclass(frozen=True, slots=True)
class Violation:
    """One reason why arguments are not valid. `rule` is the schema keyword that failed."""

    path: str
    rule: str
    message: str

    def to_dict(self) -> dict[str, str]:
        return {"path": self.path, "rule": self.rule, "message": self.message}


@dataclass(frozen=True, slots=True)
class Repair:
    """One repair: where it was made, and of which kind."""

    path: str
    kind: str

    def to_dict(self) -> dict[str, str]:
        return {"path": self.path, "kind": self.kind}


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


class PartialFailure(Refusal):
    """A write failed, and part of it may have been done. It stays charged, and keeps its key."""


class UnavailableError(Exception):
    """The store or the audit log cannot be used."""


class Stop(Exception):
    """Ends a call early. Without a `message`, the usual one for its code is given."""

    def __init__(
        self,
        code: str,
        errors: Iterable[str] = (),
        violations: tuple[Violation, ...] = (),
        retryable: bool = False,
        message: str | None = None,
    ) -> None:
        self.code, self.errors, self.violations = code, tuple(errors), violations
        self.retryable, self.message = retryable, message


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
        """The three fields, as JSON data."""
        return {"summary": self.summary, "targets": list(self.targets), "count": self.count}


@dataclass(frozen=True, slots=True)
class Decision:
    """What one person did to a call. `reason` is masked."""

    action: Literal["confirm", "approve", "reject", "settle", "amend"]
    by: str
    at: datetime
    reason: str | None = None
    #: For an amendment, the names of the arguments that it changed.
    changed: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Amendment:
    """One change that a person made to a waiting call. Nothing in it is masked.

    `before` and `after` hold only the arguments that changed. One that was added is missing from
    `before`, and one that was removed from `after`.
    """

    by: str
    at: datetime
    reason: str | None
    before: Mapping[str, Any]
    after: Mapping[str, Any]
    #: Why the call had been waiting until then.
    earlier_reasons: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class BudgetUse:
    """A budget that a waiting call does not fit. Its figures are exact decimal numbers."""

    name: str
    max: str
    within: str
    #: What other calls have taken when the card is read, and what this call would add.
    used: str
    amount: str
    #: The pointer to the argument that it adds up, or None if it counts calls.
    sum: str | None
    #: Whose budget it is: the value of each entry of `per`.
    per: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Pending:
    """A call that waits for a person. It is for the host, and never goes to a model.

    `arguments`, `preview` and `reasons` are the true ones, except at the stage `settle`: by then
    the sensitive values are erased.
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
    #: Why the call waits, in sentences for the person who decides.
    reasons: tuple[str, ...] = field(default=(), repr=False)
    masked_reasons: tuple[str, ...] = ()
    #: Whether a second person must approve it.
    needs_review: bool = False
    metadata: Any = field(default=None, repr=False)
    #: What the handler gets, or got, as `ctx.idempotency_key`.
    idempotency_key: str | None = None
    #: At the stage `settle`: when the handler started, and why its outcome is unknown.
    started_at: datetime | None = None
    cause: Cause | None = None
    #: At the stage `settle`: the handler has not returned yet, and may still do its work.
    still_running: bool = False
    #: A name for each of `reasons`, such as `risk`, `condition:is_flagged` or `budget:daily`.
    reason_names: tuple[str, ...] = ()
    budgets: tuple[BudgetUse, ...] = field(default=(), repr=False)
    #: Every amendment that led to this call, oldest first.
    amendments: tuple[Amendment, ...] = field(default=(), repr=False)

    @property
    def budgets_used(self) -> dict[str, str]:
        """The figures that this card shows, for `confirm(budgets_used=...)`."""
        return {budget.name: budget.used for budget in self.budgets}

    def to_dict(self) -> dict[str, Any]:
        """All fields, as JSON data."""
        return dict(jiter.from_json(jiter.to_json(self)))


@dataclass(frozen=True, slots=True)
class CallRecord:
    """What the store knows of a call, in any state. Only `pending` holds unmasked values."""

    id: str
    tool: str
    state: CallState
    #: The call's result code now, and its message as logs may show it.
    code: str
    message: str
    user_id: str
    tenant_id: str | None
    trace_id: str
    masked_arguments: Mapping[str, Any]
    masked_preview: Preview
    masked_reasons: tuple[str, ...]
    decisions: tuple[Decision, ...]
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    #: The id of the call that took this one's place, after an amendment or a change.
    replaced_by: str | None
    #: The handler has not returned yet, whatever the state says.
    still_running: bool
    metadata: Any = field(repr=False)
    #: Set while the call waits for a person, if the one who asks may act on it.
    pending: Pending | None = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """All fields, as JSON data."""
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
    needs: Level | None = None
    #: The id of the call's record in the store, if it has one.
    call_id: str | None = field(default=None, compare=False)
    #: The answer comes from the record of an earlier call or decision, and nothing ran now.
    replayed: bool = field(default=False, compare=False)
    #: From a decision: whether it was this one that changed the call.
    took_effect: bool | None = field(default=None, compare=False)

    @property
    def success(self) -> bool:
        """Whether the code is OK."""
        return self.code == "OK"

    def to_dict(self) -> dict[str, Any]:
        """What the model reads."""
        return {
            "success": self.code == "OK",
            "code": self.code,
            "message": self.message,
            "data": self.data,
            "errors": list(self.errors),
            "trace_id": self.trace_id,
        }

    def to_json(self) -> str:
        """What the model reads, as JSON text."""
        return jiter.to_json(self.to_dict()).decode()
