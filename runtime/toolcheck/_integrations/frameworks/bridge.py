"""What every adapter asks of a Toolbox: make a call, and pass on a person's answer."""

import logging
import uuid
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ..._base.text.jsontext import JsonError
from ..._base.text.messages import say
from ..._base.values.arguments import LimitError, parse_arguments
from ..._base.values.context import Context
from ..._base.values.results import Pending, Result, UnavailableError
from ..._guard.conversations.conversation import Conversation
from ..._guard.conversations.updates import Standing
from ..._guard.execution.modes import ASYNC, Mode
from ..._guard.toolbox import Toolbox
from ..._providers.answers import for_model
from ..._providers.targets import TargetName
from ..._providers.wire import Call, Message, Received, shows_its_end
from ..._store.records import digest
from .arrival import Arrival

log = logging.getLogger("toolcheck")

_WHOLE = Arrival()


@dataclass(frozen=True, slots=True)
class Approved:
    """A yes holds only for the pending call that the person saw."""

    pending_id: str
    #: `Pending.budgets_used`, as it was shown.
    budgets_used: Mapping[str, object] | None = None


@dataclass(frozen=True, slots=True)
class Rejected:
    reason: str | None = None


Answer: TypeAlias = Approved | Rejected


class Untold(NamedTuple):
    """`box.updates`, before it is put into a framework's own messages."""

    #: Our calls that have no answer, by the `at` of their `call_message` and by their id.
    answers: dict[tuple[int, str], Standing]
    news: list[str]


def question_in(result: Result) -> Pending | None:
    """The call that its own caller must now confirm. A review is decided elsewhere."""
    return result.pending if result.code == "NEED_CONFIRM" else None


@dataclass(frozen=True, slots=True)
class Bridge:
    """Names are those that the model was given. A `key` must belong to one call alone, which a
    model's call id does not: some servers reuse them."""

    box: Toolbox[Any]
    target: TargetName = "openai"
    strict: bool = False
    mode: Mode = ASYNC
    # Of one run or connection: set them with `dataclasses.replace`.
    deps: Any = None
    metadata: Any = None
    conversation: Conversation | None = None
    #: The framework's name for the conversation. With None, the user's words stand in for one.
    place: str | None = None
    #: From each tool's name for the model to its contract's.
    names: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.names:
            object.__setattr__(self, "names", self.box.export(self.target).names)

    def functions(self, caller: Context | None = None) -> dict[str, dict[str, Any]]:
        """Each tool's `name`, `description`, `parameters` and `strict`, by name."""
        export = self.box.export(self.target, strict=self.strict, ctx=caller)
        for note in (note for note in export.notes if note.is_warning):
            warnings.warn(str(note), stacklevel=2)
        return {function["name"]: function for function in export.functions}

    def may_wait(self, name: str) -> bool:
        tool = self.box.tools.get(self.names.get(name, name))
        if tool is None:
            return False
        # A write whose stream may have been cut waits if it is valid without any arguments.
        # A request over MCP always arrives whole.
        contract = tool.contract
        may_be_empty = contract.risk != "read" and not contract.model_parameters.get("required")
        return contract.may_wait or (may_be_empty and self.target != "mcp")

    def say(self, sentence: str, **values: Any) -> str:
        return say(sentence, self.box.language, **values)

    def for_model(self, result: Result) -> Result:
        """The result itself, or a short stand-in if it is too large for a model."""
        return for_model(result, self.box.limits.max_result_bytes, self.box.language)

    def parsed(self, sent: object) -> dict[str, Any] | None:
        """The arguments as a dict, or None if only their text can say what is wrong with them."""
        try:
            value = parse_arguments(sent, self.box.limits)[0]
        except (JsonError, LimitError):
            return None
        return value if type(value) is dict else None

    async def call(
        self,
        name: str,
        sent: object,
        caller: Context,
        key: str | None = None,
        arrival: Arrival = _WHOLE,
    ) -> Result:
        box, asked = self.box, (self.target, self._response(name, sent, key, arrival), caller)
        options = self._options | {"metadata": self.metadata}
        if self.mode is ASYNC:
            return (await box.arespond(*asked, **options)).results[0]
        return box.respond(*asked, **options).results[0]

    async def cannot_run_at_once(
        self, name: str, sent: object, caller: Context, arrival: Arrival = _WHOLE
    ) -> bool:
        """True if `call` is sure to start no handler."""
        if self.box.tools[self.names[name]].contract.risk == "high":
            return True
        asked = (self.target, self._response(name, sent, None, arrival), caller)
        if self.mode is ASYNC:
            reply = await self.box.acheck_reply(*asked, **self._options)
        else:
            reply = self.box.check_reply(*asked, **self._options)
        return reply.results[0].needs is not None

    async def decide(
        self, name: str, caller: Context, key: str, answer: Answer | None
    ) -> Result | None:
        """Apply an answer to the call made under `key`. None if there is no such call.

        Without an answer, or with a yes to another pending id, this only says where the call
        stands: if that is NEED_CONFIRM, ask again.
        """
        if not self._keeps_records(caller):
            return None
        box, own_name = self.box, self.names.get(name, name)
        try:
            found = await self.mode.blocking(lambda: box.lookup_key(own_name, key, caller))
        except UnavailableError as error:
            trace_id = caller.trace_id or uuid.uuid4().hex
            log.error("trace %r: %s", trace_id, error)
            return Result("UNAVAILABLE", self.say("UNAVAILABLE"), trace_id, retryable=True)
        if found is None:
            return None
        return await self.decide_on(found.id, caller, answer)

    async def decide_on(self, current: str, caller: Context, answer: Answer | None) -> Result:
        """`decide`, for the call that now has this id."""
        box, is_async = self.box, self.mode is ASYNC
        if isinstance(answer, Rejected):
            rejection = (current, caller, answer.reason)
            return await box.areject(*rejection) if is_async else box.reject(*rejection)
        if answer and answer.pending_id == current:
            options = {"deps": self.deps, "budgets_used": answer.budgets_used}
            if is_async:
                return await box.aconfirm(current, caller, **options)
            return box.confirm(current, caller, **options)
        return await box.aoutcome(current, caller) if is_async else box.outcome(current, caller)

    async def untold(self, history: Iterable[Message], caller: Context) -> Untold:
        """What the model has yet to hear. `history` is in the shape of `openai`."""

        def read() -> Untold:
            messages, place = list(history), self.place and digest(self.place)
            updates = self.box.follow(self.target, messages, caller, place=place, shape="openai")
            ours = (each for each in updates.unanswered if each.made.call.name in self.names)
            answers = {(messages[s.made.made_at]["at"], s.made.call.id): s for s in ours}
            return Untold(answers, updates.news())

        return await self.mode.blocking(read)

    @property
    def _options(self) -> dict[str, Any]:
        return {"strict": self.strict, "conversation": self.conversation, "deps": self.deps}

    def _response(self, name: str, sent: object, key: str | None, arrival: Arrival) -> Received:
        """One call, as a response that `respond` takes."""
        # A top-level function with `defer_loading` is called in a namespace of its own name.
        namespace = None if arrival.namespace == name else arrival.namespace
        is_blank = not (shows_its_end(sent) if isinstance(sent, str) else sent)
        call = Call(
            arrival.said and arrival.said.id,
            name,
            sent,
            namespace=namespace,
            is_cut=is_blank and arrival.ending == "missing",
            may_be_cut=arrival.ending != "normal",
            key=key,
            occurrence=arrival.occurrence,
            written=arrival.said and arrival.said.arguments,
            place=self.place and digest(self.place),
        )
        return Received((call,), is_whole=arrival.ending != "early")

    def _keeps_records(self, caller: Context) -> bool:
        return bool(self.box.has_store and (caller.user_id or "").strip())
