"""From what a handler returned, or anything raised, to a result that leaks nothing."""

import logging
from collections.abc import AsyncGenerator, Awaitable, Generator
from typing import Any

from .._base.text.messages import BUILT_IN_CODES, say
from .._base.text.strings import printable
from .._base.threads import NoThread
from .._base.values.results import Ok, Refusal, Result, Stop, UnavailableError
from .._contracts.data import BrokenResult, result_data
from .call import Mistake
from .compiled import CompiledTool
from .subject import Subject

log = logging.getLogger("toolcheck")

_OURS = (UnavailableError, NoThread)


def success(subject: Subject, tool: CompiledTool, returned: Any) -> Result:
    """The result of a handler that returned. The host's scope is still open, for lazy rows."""
    message = subject.setup.done
    if type(returned) is Ok:
        message = subject.for_model(str(returned.message)) if returned.message else message
        returned = returned.data
    try:
        data = result_data(returned, tool.returns, tool.result_masker.show_path)
    except BrokenResult as error:
        if isinstance(returned, Awaitable | Generator | AsyncGenerator):
            # Its work may never have begun, so it must not count as done.
            raise Mistake(f"the handler left a {type(returned).__name__} unfinished") from None
        subject.log_failure(error)
        if tool.changes_things:
            return subject.result("OK", "withheld")
        return subject.result("INTERNAL_ERROR")
    repairs = subject.checked.repairs if subject.checked else ()
    return Result("OK", message, subject.call.trace_id, data, (), (), repairs)


def failure(subject: Subject, error: BaseException, *, has_acted: bool = False) -> Result:
    """`has_acted`: a write's handler had started, so only a refusal says what it did."""
    if isinstance(error, Stop):
        return subject.result(
            error.code, errors=error.errors, violations=error.violations, retryable=error.retryable
        )
    trace_id = printable(subject.call.trace_id)
    try:
        if refusal := _as_refusal(subject, error):
            return _refused(subject, refusal)
    except Exception as mistake:  # noqa: BLE001 - the host's mapping failed, and the call still ends
        subject.log_failure(mistake)
    if isinstance(error, _OURS) and not has_acted:
        log.error("trace %s: %s", trace_id, error)
        return subject.result("UNAVAILABLE", retryable=True)
    return unexpected(subject, error, has_acted=has_acted)


def unexpected(subject: Subject, error: BaseException, *, has_acted: bool) -> Result:
    """The result of an error that says nothing about what was done."""
    subject.log_failure(error)
    return subject.result("OUTCOME_UNKNOWN" if has_acted else "INTERNAL_ERROR")


def _as_refusal(subject: Subject, error: BaseException) -> Refusal | None:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, (*_OURS, Mistake)):
        return None
    mapped = subject.setup.options.exceptions
    rule = next((mapped[kind] for kind in type(error).__mro__ if kind in mapped), None)
    return Refusal(rule) if isinstance(rule, str) else rule and rule(error)


def _refused(subject: Subject, refusal: Refusal) -> Result:
    code, checked, language = refusal.code, subject.checked, subject.setup.options.language
    declared = checked.tool.contract.errors.get(code) if checked else None
    if not (declared or refusal.message or code in BUILT_IN_CODES):
        names = map(printable, (code, str(subject.call.tool)))
        log.warning("%s has no message, and is not in the errors of %s", *names)
    standard = declared or say(code if code in BUILT_IN_CODES else "refused", language)
    errors = [subject.for_model(error) for error in refusal.errors]
    errors += [say("retryable", language)] if refusal.retryable else []
    return Result(
        code,
        subject.for_model(refusal.message) if refusal.message else standard,
        subject.call.trace_id,
        errors=tuple(errors),
        repairs=checked.repairs if checked else (),
        retryable=refusal.retryable,
    )
