"""The values that travel along the call path: a call, its checked form, and the verdicts."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from .._base.values.context import Context
from .._base.values.results import Level, Preview, Repair, Stop
from .._contracts.schema.schema import Schema
from .._providers.wire import Occurrence
from .compiled import CompiledTool

if TYPE_CHECKING:
    from .._store.budgets import Charge
    from .._store.records import Record
    from .checks.identity import Identity
    from .checks.sources.transcript import Transcript


class Mistake(TypeError):
    """An application's function returned the wrong kind of value. No mapping makes it a refusal."""


class Translation(NamedTuple):
    """What a provider's reply needs between parsing and judging.

    `restore` undoes what the export did to the schema. `stop` refuses the call unread.
    """

    restore: Callable[[Schema, Any], Any] | None = None
    stop: Stop | None = None


class Deciding(NamedTuple):
    """A person's decision on a stored call, for which that call is evaluated again."""

    record: "Record"
    event: Literal["confirm", "amend"]
    person: Context
    reason: str | None = None
    #: The caller as the host knows them now, if that differs from what was stored with the call.
    today: Context | None = None

    @property
    def event_name(self) -> str:
        is_review = self.event == "confirm" and self.record.state == "review"
        return "review" if is_review else self.event


ONLY = Occurrence(0, 1)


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
    #: The key was made from a reply's id, so the host did not ask for a call of its own.
    key_is_derived: bool = False
    occurrence: Occurrence = ONLY
    translation: Translation | None = None
    deciding: Deciding | None = None
    #: Only the verdict is wanted: no earlier answer is looked for, and no preview is made.
    is_dry_run: bool = False
    #: For replaying an audit line, whose conversation nobody has kept.
    skips_sources: bool = False


def unavailable(call: Call) -> Call:
    """A call that will be refused unread, because what it needs is not to be had now."""
    return call._replace(translation=Translation(stop=Stop("UNAVAILABLE", retryable=True)))


class Checked(NamedTuple):
    """Arguments that the schema accepts. They are ours: functions only ever get copies."""

    tool: CompiledTool
    #: With their defaults. Conditions, the person and the handler all get these.
    arguments: dict[str, Any]
    #: Before their defaults, which is what identifies the call across a deploy.
    sent: dict[str, Any]
    repairs: tuple[Repair, ...] = ()


class Reason(NamedTuple):
    """Why a call waits, in a sentence for the person who decides."""

    level: Level
    text: str
    #: Set where masking `text` would not do.
    masked: str | None = None
    #: The argument's path and the rule, for the audit line.
    violation: tuple[str, str] | None = None
    #: The name of the budget that the call does not fit.
    budget: str | None = None


class Vacancy(NamedTuple):
    """The store has no answer for the call, and this is where its record would go."""

    identity: "Identity"
    #: Identical calls that race all aim for one slot, so only one of them gets a record.
    slot: str | None = None
    #: A record with an unknown outcome, which an idempotent tool runs again.
    repeats: "Record | None" = None


class Run(NamedTuple):
    """The call may run now."""

    checked: Checked
    #: None for a call that gets no record.
    vacancy: Vacancy | None = None
    charges: "tuple[Charge, ...]" = ()


class Refuse(NamedTuple):
    """The call may not run. `checked` is set if its arguments had passed the schema."""

    error: Exception
    checked: Checked | None = None


class Ask(NamedTuple):
    """The call needs a person. `preview` is the tool's own, and a dry run has none."""

    checked: Checked
    reasons: tuple[Reason, ...]
    preview: Preview | None
    vacancy: Vacancy | None = None
    charges: "tuple[Charge, ...]" = ()

    @property
    def level(self) -> Level:
        return "review" if any(reason.level == "review" for reason in self.reasons) else "confirm"


class Answer(NamedTuple):
    """The store already knows this call. `is_twin`: it was found by its content, not its key."""

    checked: Checked
    record: "Record"
    is_twin: bool = False


Verdict: TypeAlias = Run | Refuse | Ask | Answer
