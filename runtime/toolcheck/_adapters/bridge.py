"""What every adapter asks of a Toolbox: make a call, and pass on a person's answer."""

import logging
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from .._core.execution import ASYNC, Mode
from .._providers.replies import Call, read_reply
from .._providers.targets import TargetName
from .._text.jsontext import JsonError
from .._text.messages import say
from .._toolbox import Toolbox
from .._values.arguments import LimitError, parse_arguments
from .._values.context import Context
from .._values.results import Pending, Result, UnavailableError

log = logging.getLogger("toolcheck")

RunT = TypeVar("RunT")
#: From a framework's run context to ours. Sync or async.
ContextOf: TypeAlias = Callable[[RunT], Context | Awaitable[Context]]


@dataclass(frozen=True, slots=True)
class Approved:
    """A yes holds only for the pending call that the person saw."""

    pending_id: str


@dataclass(frozen=True, slots=True)
class Rejected:
    reason: str | None = None


Answer: TypeAlias = Approved | Rejected


def question_in(result: Result) -> Pending | None:
    """The call that its own caller must now confirm. A review is decided elsewhere."""
    return result.pending if result.code == "NEED_CONFIRM" else None


def is_whole(stop_reason: object) -> bool:
    """Whether a response that stopped for this reason holds its calls in full."""
    return read_reply("openai", {"role": "assistant", "finish_reason": stop_reason}).is_whole


@dataclass(frozen=True, slots=True)
class Bridge:
    """Names are those that the model was given. A `key` must belong to one call alone, which a
    model's call id does not: some servers reuse them."""

    box: Toolbox[Any]
    target: TargetName = "openai"
    strict: bool = False
    mode: Mode = ASYNC

    def functions(self, caller: Context | None = None) -> dict[str, dict[str, Any]]:
        """Each tool's `name`, `description`, `parameters` and `strict`, by name."""
        tools = self.box.definitions("openai", strict=self.strict, ctx=caller)
        # Where the flag is left out, frameworks choose for themselves.
        return {t["function"]["name"]: {"strict": False, **t["function"]} for t in tools}

    def may_wait(self, name: str) -> bool:
        tool = self.box.tools.get(self._own_name(name))
        if tool is None:
            return False
        conditions = (tool.contract.confirm_if, tool.contract.review_if)
        return tool.contract.risk == "high" or any(c not in (None, False) for c in conditions)

    def say(self, sentence: str, **values: Any) -> str:
        return say(sentence, self.box._setup.options.language, **values)

    def parsed(self, sent: object) -> dict[str, Any] | None:
        """The arguments as a dict, or None if only their text can say what is wrong with them."""
        try:
            value = parse_arguments(sent, self.box._setup.options.limits)[0]
        except (JsonError, LimitError):
            return None
        return value if type(value) is dict else None

    async def caller(self, context: ContextOf[RunT], run: RunT) -> Context:
        caller = context(run)
        if isinstance(caller, Awaitable):
            caller = await self.mode.wait(caller)
        if not isinstance(caller, Context):
            raise TypeError(f"context must return a toolcheck.Context, not {type(caller).__name__}")
        return caller

    async def call(
        self, name: str, sent: object, caller: Context, key: str | None = None, whole: bool = True
    ) -> Result:
        responder = self.box._responder(self.target, self.mode, caller, self.strict)
        # A key needs a record. Without a store or a user, a plain write must still run.
        usable_key = key if self._keeps_records(caller) else None
        return await responder.run(Call(None, name, sent), usable_key, whole)

    async def cannot_run_at_once(self, name: str, sent: object, caller: Context) -> bool:
        """True if `call` is sure to start no handler."""
        if self.box.tools[self._own_name(name)].contract.risk == "high":
            return True
        checker = self.box._responder(self.target, self.mode, caller, self.strict, only_check=True)
        return (await checker.run(Call(None, name, sent), None)).needs is not None

    async def decide(
        self, name: str, caller: Context, key: str, answer: Answer | None
    ) -> Result | None:
        """Apply an answer to the call made under `key`. None if there is no such call.

        Without an answer, or with a yes to another pending id, this only says where the call
        stands: if that is NEED_CONFIRM, ask again.
        """
        if not self._keeps_records(caller):
            return None
        box, own_name, is_async = self.box, self._own_name(name), self.mode is ASYNC
        try:
            current = await self.mode.blocking(lambda: box._id_under_key(own_name, caller, key))
        except UnavailableError as error:
            trace_id = caller.trace_id or uuid.uuid4().hex
            log.error("trace %r: %s", trace_id, error)
            return Result("UNAVAILABLE", self.say("UNAVAILABLE"), trace_id, retryable=True)
        if current is None:
            return None
        if isinstance(answer, Rejected):
            rejection = (current, caller, answer.reason)
            return await box.areject(*rejection) if is_async else box.reject(*rejection)
        if answer == Approved(current):
            return await box.aconfirm(current, caller) if is_async else box.confirm(current, caller)
        return await box.aoutcome(current, caller) if is_async else box.outcome(current, caller)

    def _own_name(self, name: str) -> str:
        return self.box._exporter(self.target).original_tool_names.get(name, name)

    def _keeps_records(self, caller: Context) -> bool:
        return bool(self.box._setup.options.store and (caller.user_id or "").strip())
