"""What is said about one call: to the model in its result, and to the logs in its event."""

import copy
from contextvars import ContextVar
from time import perf_counter
from typing import Any, Self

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
from .._store.records import Record
from .call import ApplicationBug, Call, Checked, Finding
from .checks.arguments import UNREADABLE, parsed
from .compiled import CompiledTool
from .events import Heading, added_paths, line_of, mask_paths
from .setup import Setup

#: Set by a test that wants the exceptions behind INTERNAL_ERROR and OUTCOME_UNKNOWN.
hidden_errors: ContextVar[list[BaseException] | None] = ContextVar("toolcheck_errors", default=None)


class Report:
    """Builds a call's results and events. Methods that add something return a copy.

    `checked` is None for a call that was refused before its arguments were found valid.
    """

    #: The kind of the call's final event, and what all its events hold beside the usual fields.
    event = "call"
    fields: dict[str, Any] = {}  # noqa: RUF012 - never changed, only replaced
    #: For the host's fields of the result.
    record: Record | None = None
    took_effect: bool | None = None

    _masked: tuple[Any, Scrubber] | None = None
    _hidden = NOTHING

    def __init__(self, setup: Setup, call: Call, checked: Checked | None, began: float) -> None:
        self.setup, self.call, self.checked, self._began = setup, call, checked, began

    @property
    def tool(self) -> CompiledTool | None:
        if self.checked:
            return self.checked.tool
        return (self.setup.fact_tool if self.call.is_fact else self.setup.compiled)(self.call.tool)

    @property
    def language(self) -> str:
        return self.setup.options.language

    def adding(self, **fields: Any) -> Self:
        """With further fields on its events."""
        return self._with(fields=self.fields | fields)

    def about(self, running: Record) -> Self:
        """For a call whose handler starts under this record."""
        targets = running.shown["preview"]["targets"]
        return self._with(record=running, fields=self.fields | {"targets": targets})

    def refused_by(self, finding: Finding | None) -> Self:
        """With the rule or the check that refuses the call on its event."""
        kind, _, name = finding.name.partition(":") if finding else ("", "", "")
        if finding and kind == "check":  # its message may quote a fact, which has its own schema
            return self.adding(checks=[name], message=self.masked_text(finding))
        return self.adding(rule=name) if kind == "rule" else self

    def hiding(self, values: Scrubber) -> Self:
        """With values from elsewhere, such as a fact, kept out of the logs too."""
        return self._with(_hidden=self._hidden | values, _masked=None)

    def also_masking(self, data: Any) -> Self:
        """With what logs may not show of a handler's result kept out of them."""
        return self._with(_masked=(self.masked()[0], self._scrubber_with(data)))

    # For the model

    def result(self, code: str, message_key: str | None = None, **fields: Any) -> Result:
        """A result in our own words, or in those that the contract's `errors` has for the code."""
        own = None if message_key or not self.tool else self.tool.contract.errors.get(code)
        return self.result_saying(code, own or say(message_key or code, self.language), **fields)

    def result_saying(self, code: str, message: str, data: Any = None, **fields: Any) -> Result:
        """Every result of a call that is not answered from its record is built here."""
        record, trace_id = self.record, self.call.trace_id
        if self.checked and self.checked.repairs:
            fields["repairs"] = self.checked.repairs
        if record:  # a request and all its runs are one trace
            trace_id, fields["call_id"] = record.trace_id, record.id
            fields["took_effect"] = self.took_effect
        return Result(code, message, trace_id, data, **fields)

    def for_model(self, text: str) -> str:
        """An application's sentence, with no secret of the call repeated in it."""
        # UTF-8 cannot carry half of a surrogate pair.
        return self._without_secrets()[1].text(text.encode(errors="replace").decode())

    def arguments_for_model(self) -> tuple[Any, Scrubber]:
        """The arguments without their secrets or what `fill` supplied, and those secrets."""
        arguments, secrets = self._without_secrets()
        filled = self.checked.tool.contract.fill if self.checked else ()
        if filled and type(arguments) is dict:
            arguments = {name: value for name, value in arguments.items() if name not in filled}
        return secrets.data(arguments), secrets

    # For the logs

    def masked(self) -> tuple[Any, Scrubber]:
        """The arguments as logs may show them, and the values that were taken out."""
        if self._masked is None:
            arguments, own = self._masked = self._mask()
            if self._hidden is not NOTHING:
                self._masked = self._hidden.data(arguments), own | self._hidden
        return self._masked

    def masked_text(self, finding: Finding) -> str:
        return mask_text(finding.masked or finding.text, self.masked()[1])

    def masked_words(self, result: Result) -> tuple[str, list[str]]:
        """A result's message and errors as logs may show them."""
        if result.message is self.setup.done:
            return result.message, []
        scrubber = self._scrubber_with(result.data if result.code == "OK" else None)
        errors = [mask_text(error, scrubber) for error in result.errors]
        return mask_text(result.message, scrubber), errors

    def line(self, result: Result, event: str | None = None, **fields: Any) -> Line | None:
        """The event's audit line, or None if nothing would receive it."""
        if not self.setup.journal.wants_lines:
            return None
        call, checked, tool = self.call, self.checked, self.tool
        if self.fields:
            fields = self.fields | fields
            if event == "start":
                fields.pop("candidate", None)
        if checked and checked.arguments is not checked.sent:
            fields["defaulted"] = added_paths(checked)
        if result.trace_id != call.trace_id:
            fields["request_trace_id"] = call.trace_id
        heading = Heading(
            event or self.event,
            call.caller.user_id,
            call.caller.tenant_id,
            tool.name if tool else _shown_name(call.tool),
            self.masked()[0],
            tool.digest if tool else None,
            call.metadata,
        )
        seconds = perf_counter() - self._began
        # A start has only a fixed sentence of ours, in which there is nothing to mask.
        message, errors = (result.message, []) if event == "start" else self.masked_words(result)
        line = line_of(heading, result, message, errors, seconds, fields)
        if fields or result.violations or result.repairs:
            mask_paths(line, self.logged_path)
        return line

    def logged_path(self, path: str) -> str:
        """A path as logs may show it. A key that the contract does not declare is free text."""
        is_declared = self.tool is not None and path in self.tool.argument_names
        return path if is_declared else self.masked()[1].text(path)

    def log_failure(self, error: BaseException) -> None:
        """Tell the application's log what the model is not told, with the secrets masked."""
        trace_id, tool = self.call.trace_id, _shown_name(self.call.tool)
        if (found := hidden_errors.get()) is not None:
            found.append(error)
        if isinstance(error, ApplicationBug):  # its words say it all, and its frames are ours
            error = error.with_traceback(None)
        message = f"trace {printable(trace_id)}: {tool} failed"
        log_masked(message, error, self.masked()[1], trace_id=trace_id)

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def _without_secrets(self) -> tuple[Any, Scrubber]:
        """The arguments without the values that not even the model may read again, and those."""
        if self.checked is None:
            return {}, NOTHING
        tool, arguments = self.checked.tool, self.checked.arguments
        try:
            return tool.masker.without_secrets(tool.as_json(arguments))
        except TooCostly:
            return outline(arguments), EVERYTHING

    def _scrubber_with(self, data: Any) -> Scrubber:
        known = self.masked()[1]
        if data is None or self.tool is None:
            return known
        try:
            return self.tool.result_masker.masked(data, True, known)[1]
        except TooCostly:
            return EVERYTHING

    def _mask(self) -> tuple[Any, Scrubber]:
        sent, checked, tool = self.call.arguments, self.checked, self.tool
        value = checked.arguments if checked else self._parsed_again()
        if type(value) is not dict:
            length = len(sent) if isinstance(sent, str | bytes | bytearray) else None
            return {"unparsed_length": length}, NOTHING
        if tool is None:
            return outline(value), NOTHING
        try:
            return tool.masker.masked(tool.as_json(value), checked is not None)
        except TooCostly:
            return outline(value), EVERYTHING

    def _parsed_again(self) -> Any:
        """Reading a refused call twice costs less than keeping every call's half-read values."""
        call, options = self.call, self.setup.options
        try:
            if self.tool:
                return parsed(self.tool, call, options.limits, options.repair)[0]
            return parse_arguments(call.arguments, options.limits)[0]
        except (*UNREADABLE, Stop):
            return None


def masked_alone(setup: Setup, tool: str, arguments: object) -> tuple[Any, Scrubber]:
    """`Report.masked`, for arguments that are part of no call."""
    return Report(setup, Call(tool, arguments, Context(), ""), None, 0).masked()


def _shown_name(name: object) -> str | None:
    """A name that may be the model's free text."""
    return shorten(mask_text(printable(name[:1000])), 128) if isinstance(name, str) else None
