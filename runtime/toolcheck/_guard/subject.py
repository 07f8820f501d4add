"""What may be said about one call: to the model in its result, and in its audit line."""

from contextvars import ContextVar
from time import perf_counter
from typing import Any

from .._audit.event import Line
from .._audit.masking.masker import outline
from .._audit.masking.scrubber import EVERYTHING, NOTHING, Scrubber
from .._audit.masking.shapes import mask_text
from .._audit.masking.tracebacks import log_masked
from .._base.text.messages import say
from .._base.text.strings import printable, shorten
from .._base.values.arguments import parse_arguments
from .._base.values.context import Context
from .._base.values.results import Result, Stop
from .._contracts.schema.patterns import TooCostly
from .call import Call, Checked
from .checks.arguments import UNREADABLE, parsed
from .execution.modes import SYNC
from .lines import Heading, added_paths, line_of, masked_reason
from .passes import Pass
from .setup import Setup

#: Set by a test that wants the exceptions behind INTERNAL_ERROR and OUTCOME_UNKNOWN.
hidden_errors: ContextVar[list[BaseException] | None] = ContextVar("toolcheck_errors", default=None)


class Subject:
    """`checked` is None for a call that was refused before its arguments were found valid."""

    __slots__ = ("_masked", "_pass", "call", "checked", "setup")

    def __init__(self, this: Pass, checked: Checked | None) -> None:
        self._pass, self.checked = this, checked
        self.setup, self.call = this.setup, this.call
        self._masked: tuple[Any, Scrubber] | None = None

    def result(self, code: str, message_key: str | None = None, **fields: Any) -> Result:
        """A result in our own words."""
        message = say(message_key or code, self.setup.options.language)
        repairs = self.checked.repairs if self.checked else ()
        return Result(code, message, self.call.trace_id, repairs=repairs, **fields)

    def secrets(self) -> Scrubber:
        """The values that not even the model may read again."""
        if self.checked is None:
            return NOTHING
        try:
            return self.checked.tool.masker.without_secrets(
                self.checked.tool.plain(self.checked.arguments)
            )[1]
        except TooCostly:
            return EVERYTHING

    def for_model(self, text: str) -> str:
        """An application's sentence, encodable and with no secret repeated."""
        return self.secrets().text(encodable(text))

    def masked(self) -> tuple[Any, Scrubber]:
        """The arguments as they may be written down, and the values that were taken out."""
        if self._masked is None:
            self._masked = self._mask()
        return self._masked

    def also_mask(self, data: Any) -> None:
        """Keep the sensitive values of a handler's result out of all that is written from now."""
        assert self.checked is not None
        arguments, known = self.masked()
        try:
            known = self.checked.tool.result_masker.masked(data, True, known)[1]
        except TooCostly:
            known = EVERYTHING
        self._masked = arguments, known

    def reason(self) -> str | None:
        """The masked reason that a person gave for a decision."""
        deciding = self.call.deciding
        if deciding is None:
            return None
        known = self.masked()[1]
        if deciding.reason and deciding.event == "amend" and self.checked is None:
            known = secrets_in(self.setup, deciding.record.tool, self.call.arguments)
        return masked_reason(deciding.reason, deciding.record, known)

    def line(self, result: Result, event: str | None = None, **fields: Any) -> Line | None:
        """The audit line, or None if nothing would receive it."""
        if not self.setup.journal.wants_lines:
            return None
        call, checked, deciding = self.call, self.checked, self.call.deciding
        arguments, scrubber = self.masked()
        tool = checked.tool if checked else self.setup.compiled(call.tool)
        if tool and result.data is not None and result.message is not self.setup.done:
            scrubber |= tool.result_masker.without_secrets(result.data)[1]
        if checked and checked.arguments is not checked.sent:
            fields["defaulted"] = added_paths(checked)
        if self._pass.candidate and event != "start":
            fields["candidate"] = self._pass.candidate
        if deciding:
            event = event or deciding.event_name
            fields = {**deciding_fields(call), "reason": self.reason(), **fields}
        elif result.trace_id != call.trace_id:
            fields["request_trace_id"] = call.trace_id
        heading = Heading(
            event or "call",
            call.caller.user_id,
            call.caller.tenant_id,
            tool.name if tool else _shown_name(call.tool),
            arguments,
            tool.digest if tool else None,
            call.metadata,
        )
        is_ours = result.message is self.setup.done
        seconds = perf_counter() - self._pass.began
        return line_of(heading, result, None if is_ours else scrubber, seconds, fields)

    def log_failure(self, error: BaseException) -> None:
        """Tell the application's log what the model is not told, with the secrets masked."""
        trace_id, tool = self.call.trace_id, _shown_name(self.call.tool)
        if (found := hidden_errors.get()) is not None:
            found.append(error)
        message = f"trace {printable(trace_id)}: {tool} failed"
        log_masked(message, error, self.masked()[1], trace_id=trace_id)

    def _mask(self) -> tuple[Any, Scrubber]:
        call, checked = self.call, self.checked
        if call.deciding and call.deciding.event == "confirm" and checked is None:
            return call.deciding.record.shown["arguments"], NOTHING
        tool = checked.tool if checked else self.setup.compiled(call.tool)
        value = checked.arguments if checked else self._parsed_again()
        if type(value) is not dict:
            is_text = isinstance(call.arguments, str | bytes | bytearray)
            return {"unparsed_length": len(call.arguments) if is_text else None}, NOTHING  # type: ignore[arg-type]
        if tool is None:
            return outline(value), NOTHING
        try:
            return tool.masker.masked(tool.plain(value), checked is not None)
        except TooCostly:
            return outline(value), EVERYTHING

    def _parsed_again(self) -> Any:
        """Reading a refused call twice costs less than keeping every call's half-read values."""
        call, options = self.call, self.setup.options
        tool = self.setup.compiled(call.tool)
        try:
            if tool:
                return parsed(tool, call, options.limits, options.repair)[0]
            return parse_arguments(call.arguments, options.limits)[0]
        except (*UNREADABLE, Stop):
            return None


def masked_alone(setup: Setup, tool: str, arguments: object) -> tuple[Any, Scrubber]:
    """`Subject.masked`, for arguments that are part of no call."""
    return Subject(Pass(setup, Call(tool, arguments, Context(), ""), SYNC), None).masked()


def secrets_in(setup: Setup, tool: str, arguments: object) -> Scrubber:
    """The masked values of an amendment that was not read. With no contract, any may be one."""
    return masked_alone(setup, tool, arguments)[1] if tool in setup.tools else EVERYTHING


def deciding_fields(call: Call) -> dict[str, Any]:
    assert call.deciding is not None
    record, person = call.deciding.record, call.deciding.person
    return {
        "decided_by": person.user_id,
        "call_id": record.id,
        "took_effect": False,
        "request_trace_id": person.trace_id if person.trace_id != record.trace_id else None,
    }


def encodable(text: str) -> str:
    """`text` with each half of a surrogate pair replaced, since UTF-8 cannot carry one."""
    return text.encode(errors="replace").decode()


def _shown_name(name: object) -> str | None:
    """A name that may be the model's free text."""
    return shorten(mask_text(printable(name[:1000])), 128) if isinstance(name, str) else None
