"""The values that travel along the call path: a call, what the checks find, and the verdicts."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from .._audit.event import Line
from .._audit.masking.scrubber import Scrubber
from .._base.values.context import Context
from .._base.values.results import Level, Preview, Repair, Stop
from .._contracts.rules import Lookup
from .._contracts.schema.schema import Schema
from .._providers.wire import Occurrence
from .compiled import CompiledTool

if TYPE_CHECKING:
    from .._store.budgets import Charge
    from .._store.links import Link
    from .._store.records import Record
    from .checks.identity import Identity
    from .checks.sources.check import Unsourced
    from .checks.sources.transcript import Transcript

ONLY = Occurrence(0, 1)


class ApplicationBug(TypeError):
    """A check or a function of the application is faulty. No mapping makes that a refusal."""


class StoredText(str):
    """A waiting call's arguments. They met the size limit as the model wrote them."""

    __slots__ = ()


class InReply(NamedTuple):
    """What is known of a call from the model's reply that holds it."""

    #: The id that the model gave the call. Some servers reuse them.
    call_id: str | None = None
    occurrence: Occurrence = ONLY
    #: Stored with its record, so that a history which holds the call leads to that record.
    link: "Link | None" = None
    #: The call's key was made from the reply's id, and not chosen by the host.
    key_is_derived: bool = False
    #: The framework hides whether the reply was cut off.
    may_be_cut: bool = False
    #: Undoes, in the arguments, what the export for that provider did to the schema.
    restore: Callable[[Schema, Any], Any] | None = None


class Recorded(NamedTuple):
    """Where the checks of a call that is only judged get their facts, and the time."""

    #: Gives the fact, or an `Unanswered`.
    look_up: Callable[[Lookup], Awaitable[Any]]
    now: datetime | None


class Call(NamedTuple):
    """One request to run a tool. Only `tool` and `arguments` come from the model."""

    tool: object
    arguments: object
    caller: Context
    trace_id: str
    key: str | None = None
    deps: Any = None
    metadata: Any = None
    conversation: "Transcript | None" = None
    #: Only the verdict is wanted: no earlier answer is looked for, and no preview is made.
    is_dry_run: bool = False
    reply: InReply = InReply()
    #: Refuses the call with its arguments unread, as when its reply was cut off.
    stop: Stop | None = None
    #: The call already waits for a person. It is not repaired, and the verdict is to ask or refuse.
    is_waiting: bool = False
    #: For a call whose conversation is gone: whether a value had a source at the time.
    had_source: "Callable[[Unsourced], bool] | None" = None
    #: The call looks a fact up for another call's check, and needs no source, budget or person.
    is_fact: bool = False
    recorded: Recorded | None = None


class LookedUp(NamedTuple):
    """A fact that an attempt has looked up. `evaluate` writes nothing, so its event waits here."""

    #: The caller, the tool and the arguments.
    asked: tuple[Context, str, dict[str, Any]]
    answer: Any
    #: What is sensitive in the answer, which a message or a person's reason may quote.
    secrets: Scrubber
    #: Its event, until that is written.
    unwritten: list[Line]


class Checked(NamedTuple):
    """Arguments that the schema accepts. They are ours: functions only ever get copies."""

    tool: CompiledTool
    #: With their defaults. Conditions, the person and the handler all get these.
    arguments: dict[str, Any]
    #: Before their defaults, which is what identifies the call across a deploy.
    sent: dict[str, Any]
    repairs: tuple[Repair, ...] = ()


class Finding(NamedTuple):
    """One reason why a call may not simply run. Rules, sources, budgets and the rest give these."""

    action: Literal["refuse", "confirm", "review"]
    #: Its kind and its subject, such as `risk` or `budget:daily`. An approval covers these names.
    name: str
    #: For the person who decides.
    text: str = ""
    #: What logs show instead, where masking `text` would not do.
    masked: str | None = None
    #: The argument's path and the rule, for the event.
    violation: tuple[str, str] | None = None
    #: For a refusal: the exception from which its result is made.
    error: Exception | None = None
    #: For a budget: its figures, as JSON data.
    budget: dict[str, Any] | None = None


class Earlier(NamedTuple):
    """What the store knows of a call."""

    identity: "Identity"
    #: The record of the same call, which answers this one.
    answer: "Record | None" = None
    #: A record with an unknown outcome, which an idempotent tool runs again.
    to_rerun: "Record | None" = None
    #: For a new record. Identical calls that race all ask for one slot, and only one gets it.
    slot: str | None = None
    #: Records that have expired or crashed, which the store does not show yet.
    outdated: "tuple[Record, ...]" = ()


class Run(NamedTuple):
    """The call may run now. `earlier` is None for a call that gets no record."""

    checked: Checked
    earlier: Earlier | None = None
    charges: "tuple[Charge, ...]" = ()


class Refuse(NamedTuple):
    """The call may not run. `checked` is set if its arguments had passed the schema."""

    error: Exception
    checked: Checked | None = None
    #: The finding that refuses it, if it got that far.
    finding: Finding | None = None


class Ask(NamedTuple):
    """The call needs a person. `preview` is the tool's own, and a dry run has none."""

    checked: Checked
    findings: tuple[Finding, ...]
    preview: Preview | None = None
    earlier: Earlier | None = None
    charges: "tuple[Charge, ...]" = ()
    #: If the preview is the contract's `summary`: its text as logs may show it.
    logged_summary: str | None = None

    @property
    def level(self) -> Level:
        return "review" if any(found.action == "review" for found in self.findings) else "confirm"


class Answer(NamedTuple):
    """The same call was made before, and `earlier.answer` is its record."""

    checked: Checked
    earlier: Earlier


Verdict: TypeAlias = Run | Refuse | Ask | Answer
