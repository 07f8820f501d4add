"""From what a handler returned, or anything raised, to a result that leaks nothing."""

import logging
from collections.abc import AsyncGenerator, Awaitable, Generator
from dataclasses import replace
from typing import Any

from .._base.text.messages import BUILT_IN_CODES, say
from .._base.text.strings import printable
from .._base.threads import NoThread
from .._base.values.results import Ok, Refusal, Result, Stop, UnavailableError
from .._contracts.data import BrokenResult, result_data
from .call import ApplicationBug
from .compiled import CompiledTool
from .report import Report

log = logging.getLogger("toolcheck")

_OURS = (UnavailableError, NoThread)


def success(report: Report, tool: CompiledTool, returned: Any) -> tuple[Result, Report]:
    """The result of a handler that returned. The host's scope is still open, for lazy rows."""
    message = report.setup.done
    if type(returned) is Ok:
        message = report.for_model(str(returned.message)) if returned.message else message
        returned = returned.data
    try:
        data = result_data(returned, tool.returns, tool.show_result_path)
    except BrokenResult as error:
        if isinstance(returned, Awaitable | Generator | AsyncGenerator):
            # Its work may never have begun, so it must not count as done.
            raise ApplicationBug(
                f"the handler left a {type(returned).__name__} unfinished"
            ) from None
        if error.violations and tool.contract.on_bad_result == "log":
            noted = [{"path": found.path, "rule": found.rule} for found in error.violations]
            return report.result_saying("OK", message, error.data), report.adding(bad_result=noted)
        report.log_failure(error)
        is_done = tool.changes_things
        return report.result("OK", "withheld") if is_done else report.result(
            "INTERNAL_ERROR"
        ), report
    return report.result_saying("OK", message, data), report


def failure(report: Report, error: BaseException, *, may_have_acted: bool = False) -> Result:
    """`may_have_acted`: a write's handler had started, so only a refusal says what it did."""
    if isinstance(error, Stop):
        if error.message:  # of a check, which may quote the arguments
            said = report.for_model(error.message)
            violations = tuple(replace(found, message=said) for found in error.violations)
            return report.result_saying(error.code, said, violations=violations)
        details = {"errors": error.errors, "violations": error.violations}
        return report.result(error.code, None, retryable=error.retryable, **details)
    try:
        if refusal := _as_refusal(report, error):
            return _refused(report, refusal)
    except Exception as mistake:  # noqa: BLE001 - the host's mapping failed, and the call still ends
        report.log_failure(mistake)
    if isinstance(error, _OURS) and not may_have_acted:
        log.error("trace %s: %s", printable(report.call.trace_id), error)
        return report.result("UNAVAILABLE", retryable=True)
    return unexpected(report, error, may_have_acted=may_have_acted)


def unexpected(report: Report, error: BaseException, *, may_have_acted: bool) -> Result:
    """The result of an error that says nothing about what was done."""
    report.log_failure(error)
    return report.result("OUTCOME_UNKNOWN" if may_have_acted else "INTERNAL_ERROR")


def _as_refusal(report: Report, error: BaseException) -> Refusal | None:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, (*_OURS, ApplicationBug)):
        return None
    mapped = report.setup.options.exceptions
    rule = next((mapped[kind] for kind in type(error).__mro__ if kind in mapped), None)
    return Refusal(rule) if isinstance(rule, str) else rule and rule(error)


def _refused(report: Report, refusal: Refusal) -> Result:
    code, tool, language = refusal.code, report.tool, report.language
    declared = tool.contract.errors.get(code) if tool else None
    if not (declared or refusal.message or code in BUILT_IN_CODES):
        names = map(printable, (code, str(report.call.tool)))
        log.warning("%s has no message, and is not in the errors of %s", *names)
    standard = declared or say(code if code in BUILT_IN_CODES else "refused", language)
    message = report.for_model(refusal.message) if refusal.message else standard
    errors = [report.for_model(error) for error in refusal.errors]
    errors += [say("retryable", language)] if refusal.retryable else []
    return report.result_saying(code, message, errors=tuple(errors), retryable=refusal.retryable)
