"""One pass through the guard: what is known so far, and how it becomes a result and a record."""

import logging
import os
import random
import traceback
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

from .._events.file import FORMAT_VERSION
from .._masking.masker import EVERYTHING, NOTHING, Scrubber, outline
from .._masking.shapes import MASK, mask_shapes
from .._schema import patterns
from .._schema.repair import Repair
from .._text.jsontext import JsonError
from .._text.messages import BUILT_IN_CODES, say
from .._text.strings import printable, shorten
from .._values.arguments import LimitError, parse_arguments
from .._values.context import Context
from .._values.results import Refusal, Result, Stop, UnavailableError
from .execution import SYNC, Mode, Overdue
from .gate import Gate
from .setup import Setup

log = logging.getLogger("toolcheck")

UNREAD: Any = object()

# Trace ids need to be distinct, not secret. A generator of our own cannot be seeded by accident.
_random = random.Random()
_random_bits = _random.getrandbits
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


class Translated(NamedTuple):
    """Arguments from a provider's reply, with what must happen between parsing and judging.

    `restore` undoes what the export did to the schema. `stop` refuses the call unread.
    """

    sent: object
    restore: Callable[[Gate, Any], Any] | None = None
    stop: Stop | None = None


class Attempt:
    # Most calls leave most of these as they are, so they are set on the class.
    event = "call"
    gate: Gate | None = None
    arguments: Any = UNREAD
    valid = False
    repairs: tuple[Repair, ...] = ()
    key: str | None = None
    call_id: str | None = None
    decided_by: str | None = None
    reason: str | None = None
    erased = False  # the arguments come from a decided record, and are masked already
    hidden = NOTHING  # the values that were masked in them, while the record still has those
    replayed = False
    effects_possible = False  # a handler that changes things has started
    on_record: Result | None = None  # a result whose record is written already
    outcome: Result | None = None  # what that handler ended with

    def __init__(self, setup: Setup, mode: Mode, name: Any, sent: object, caller: Context) -> None:
        if not isinstance(caller, Context):
            raise TypeError("ctx must be a toolcheck.Context")
        self.setup = setup
        self.mode = mode
        self.name = name
        self.sent = sent
        self.caller = caller
        self.trace_id = caller.trace_id or _random_bits(128).to_bytes(16).hex()
        self.began = perf_counter() if setup.audit else 0.0

    def say(self, key: str) -> str:
        return say(key, self.setup.options.language)

    def result(self, code: str, sentence: str | None = None, **fields: Any) -> Result:
        message = self.say(sentence or code)
        return Result(code, message, self.trace_id, repairs=self.repairs, **fields)

    def secrets(self) -> Scrubber:
        if self.gate is None or not self.valid:
            return self.hidden
        return self.gate.masker.without_secrets(self.arguments)[1]

    def tell(self, text: str, secrets: Scrubber | None = None) -> str:
        """An application's sentence, fit for the model: encodable, and with no secret repeated."""
        return (secrets or self.secrets()).text(text).encode(errors="replace").decode()

    def failure(self, error: BaseException) -> Result:
        """The result for whatever ended this attempt early. It repeats nothing unexpected."""
        if isinstance(error, Stop):
            return self.result(
                error.code,
                errors=error.errors,
                violations=error.violations,
                retryable=error.retryable,
            )
        if isinstance(error, Overdue) and not self.effects_possible:
            return self.result("TIMEOUT", retryable=True)
        try:
            if refusal := self._as_refusal(error):
                return self._refused(refusal)
        except Exception:
            log.exception("trace %s: cannot map an exception to a code", printable(self.trace_id))
        if isinstance(error, UnavailableError) and not self.effects_possible:
            log.error("trace %s: %s", printable(self.trace_id), error)
            return self.result("UNAVAILABLE", retryable=True)
        self.log_failure(error)
        return self.result("OUTCOME_UNKNOWN" if self.effects_possible else "INTERNAL_ERROR")

    def log_failure(self, error: BaseException) -> None:
        trace_id, tool = self.trace_id, self.gate and self.gate.contract.name
        extra = {"trace_id": trace_id}
        written = "".join(traceback.format_exception(error))
        try:
            masked = self.secrets().text(written)
        except patterns.TooCostly:
            masked = MASK
        if masked == written:
            log.error("trace %s: %s failed", printable(trace_id), tool, exc_info=error, extra=extra)
        else:
            log.error("trace %s: %s failed\n%s", printable(trace_id), tool, masked, extra=extra)

    def _as_refusal(self, error: BaseException) -> Refusal | None:
        if isinstance(error, Refusal):
            return error
        mapped = self.setup.options.exceptions
        ours = isinstance(error, Overdue | UnavailableError)
        rule = next((mapped[c] for c in type(error).__mro__ if c in mapped and not ours), None)
        return Refusal(rule) if isinstance(rule, str) else rule and rule(error)

    def _refused(self, refusal: Refusal) -> Result:
        code, secrets = refusal.code, self.secrets()
        declared = self.gate.contract.errors.get(code) if self.gate else None
        if not (declared or refusal.message or code in BUILT_IN_CODES):
            log.warning(
                "%s has no message, and is not in the errors of %s",
                *map(printable, (code, str(self.name))),
            )
        standard = declared or self.say(code if code in BUILT_IN_CODES else "refused")
        message = self.tell(refusal.message, secrets) if refusal.message else standard
        errors = [self.tell(error, secrets) for error in refusal.errors]
        errors += [self.say("retryable")] if refusal.retryable else []
        return Result(
            code,
            message,
            self.trace_id,
            None,
            tuple(errors),
            (),
            self.repairs,
            None,
            refusal.retryable,
        )

    def record(self, result: Result, event: str | None = None) -> None:
        """Step 9: write one masked audit record. Raises `UnavailableError`."""
        audit = self.setup.audit
        if audit is None or result is self.on_record:
            return
        caller, message = self.caller, result.message
        arguments, scrubber = self.masked_arguments()
        if message is not self.setup.done:
            if result.code == "OK" and self.gate:
                message = self.gate.result_masker.without_marked(result.data)[1].text(message)
            message = mask_shapes(scrubber.text(message))
        line = {
            "time": "",
            "trace_id": result.trace_id,
            "user_id": caller.user_id,
            "tenant_id": caller.tenant_id,
            "tool": self.name if self.gate or self.erased else self._unknown_name(),
            "args": arguments,
            "result": result.code,
            "message": message,
            "duration_ms": int((perf_counter() - self.began) * 1e6) / 1000,
            "event": event or self.event,
            "decided_by": self.decided_by,
            "v": FORMAT_VERSION,
        }
        if result.errors:
            line["errors"] = [mask_shapes(scrubber.text(error)) for error in result.errors]
        if self.repairs:
            line["repairs"] = self.repairs
        if self.call_id:
            line["call_id"] = self.call_id
        if self.replayed:
            line["replayed"] = True
        if self.reason:
            line["reason"] = mask_shapes(self.tell(self.reason, scrubber))
        audit.write(line)

    def masked_arguments(self) -> tuple[Any, Scrubber]:
        value = self.arguments
        if value is UNREAD:
            value = self._read_for_the_record()
        if type(value) is dict and self.gate and not self.erased:
            try:
                return self.gate.masker.masked(value, self.valid)
            except patterns.TooCostly:
                return outline(value), EVERYTHING
        if self.erased:
            return value, self.hidden
        if self.sent is UNREAD and value is MASK:
            return None, NOTHING
        if type(value) is not dict:
            sent = self.sent.sent if type(self.sent) is Translated else self.sent
            length = len(sent) if isinstance(sent, str | bytes | bytearray) else None
            return {"unparsed_length": length}, NOTHING
        return outline(value), NOTHING

    def _read_for_the_record(self) -> Any:
        """The arguments of a call that was refused before they were parsed."""
        sent = self.sent.sent if type(self.sent) is Translated else self.sent
        try:
            return parse_arguments(sent, self.setup.options.limits)[0]
        except (JsonError, LimitError):
            return MASK

    def _unknown_name(self) -> str | None:
        if not isinstance(self.name, str):
            return None
        return shorten(mask_shapes(printable(self.name[:1000])), 128)


def masked_for_display(setup: Setup, name: str, sent: object, caller: Context) -> Any:
    """Arguments as the audit log would hold them."""
    attempt = Attempt(setup, SYNC, name, sent, caller)
    attempt.gate = setup.gates.get(name)
    return attempt.masked_arguments()[0]
