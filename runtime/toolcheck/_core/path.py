"""The call path. The order of the checks is written here, once, for sync and async callers."""

from collections.abc import Awaitable
from types import CoroutineType
from typing import Any

from .._masking.shapes import MASK
from .._schema import patterns
from .._schema.repair import Repair
from .._text.jsontext import JsonError
from .._values.arguments import LimitError, parse_arguments
from .._values.context import CallContext, Context
from .._values.results import Result, Stop, UnavailableError
from . import running, waiting
from .attempt import Attempt, Translated, log
from .execution import ASYNC, SYNC
from .gate import Gate
from .setup import Setup


async def call_path(attempt: Attempt, only_check: bool = False) -> Result:
    setup, caller, mode = attempt.setup, attempt.caller, attempt.mode
    try:
        gate = attempt.gate = setup.gate(attempt.name, caller)  # 1 tool
        gate.admit(caller)  # 2 caller
        arguments = read_arguments(attempt, gate)  # 3 parse, 4 schema, defaults
        args = gate.bind(arguments)  # 5 bind
        needs = gate.person_needed(arguments) if gate.may_wait else None
        has_record = (needs or gate.changes_things) and waiting.needs_record(attempt, gate, needs)
        has_history = has_record and not only_check
        if has_history and (earlier := await waiting.earlier_answer(attempt)):
            return audited(attempt, earlier)
        ctx = CallContext(caller, setup.options.deps, attempt.trace_id)
        functions = gate.functions[mode]
        try:
            for rule in functions.rules:  # 6 rules
                verdict = rule(args, ctx)
                if type(verdict) is CoroutineType:
                    verdict = await mode.wait(verdict)
                if verdict is not None:
                    await heed(attempt, verdict)
        except Exception:
            # A twin with the same key may have run since, and be the reason for this refusal.
            if attempt.key and has_history and (earlier := await waiting.earlier_answer(attempt)):
                return audited(attempt, earlier)
            raise
        if only_check:
            return attempt.result("OK", f"valid.{needs}" if needs else "valid", needs=needs)
        if not gate.binds_immutably and gate.tool.rules:
            args = gate.bind(arguments)  # what runs is what was judged, whatever a rule did
        if setup.audit and not setup.audit.is_open:
            setup.audit.ready()
        if needs:  # 7 risk
            result = await waiting.ask_a_person(attempt, gate, args, ctx, needs)
        elif gate.changes_things:  # 8 run
            result = await running.run_write(attempt, gate, args, ctx, recorded=bool(has_record))
        elif gate.contract.timeout_seconds:
            result = await running.run_timed_read(attempt, gate, args, ctx)
        else:
            returned = functions.run(args, ctx)
            if mode is ASYNC or type(returned) is CoroutineType:
                returned = await mode.wait(returned)
            result = running.success(attempt, gate, returned)
    except Exception as error:  # noqa: BLE001 - every call ends in a result
        result = attempt.failure(error)
    except BaseException:
        if not only_check:
            audit_interruption(attempt)
        raise
    return result if only_check or setup.audit is None else audited(attempt, result)  # 9 audit


def read_arguments(attempt: Attempt, gate: Gate) -> dict[str, Any]:
    """Valid arguments with their defaults. They are ours: functions only ever get copies."""
    sent, restore = attempt.sent, None
    if type(sent) is Translated:
        sent, restore, stop = sent
        if stop:
            raise stop
    try:
        try:
            value, whole_floats = parse_arguments(sent, gate.limits)
        except JsonError:
            if not (attempt.setup.options.repair and (unfenced := gate.unfenced(sent))):
                raise
            (value, whole_floats), attempt.repairs = unfenced, (Repair("", "code_fence"),)
        attempt.arguments = value
        if restore:
            value = attempt.arguments = restore(gate, value)
        if type(value) is not dict or not gate.is_valid(value):
            if not (attempt.setup.options.repair and (mended := gate.repaired(value))):
                attempt.repairs = ()
                raise gate.refusal_of(value)
            value, whole_floats = mended[0], True
            attempt.arguments, attempt.repairs = value, attempt.repairs + mended[1]
        if whole_floats or gate.completer.has_defaults:
            gate.complete(value, whole_floats)
    except (JsonError, LimitError, patterns.TooCostly) as error:
        attempt.arguments, attempt.repairs = MASK, ()
        raise _unreadable(error, gate.language) from None
    attempt.valid = True
    return value  # type: ignore[no-any-return]


def refusal_of_unreadable(setup: Setup, sent: bytes, caller: Context) -> Result:
    """The result for text that does not parse, and so does not even name its tool."""
    attempt = Attempt(setup, SYNC, None, sent, caller)
    try:
        parse_arguments(sent, setup.options.limits)
    except (JsonError, LimitError) as error:
        return attempt.failure(_unreadable(error, setup.options.language))
    return attempt.result("UNKNOWN_TOOL")


def _unreadable(error: Exception, language: str) -> Stop:
    if isinstance(error, JsonError):
        return Stop("INVALID_JSON", [error.sentence(language)], retryable=error.cause == "cut_off")
    if not isinstance(error, LimitError):
        error = LimitError("pattern", patterns.MAX_BACKTRACKED_LENGTH)
    return Stop("LIMIT_EXCEEDED", [error.sentence(language)])


async def heed(attempt: Attempt, verdict: Any) -> None:
    """A rule passes by returning None. False, above all, must not be taken for a pass."""
    if isinstance(verdict, Awaitable):
        verdict = await attempt.mode.wait(verdict)
    if verdict is not None:
        kind = type(verdict).__name__
        attempt.log_failure(TypeError(f"a rule returned {kind}: return None, or raise Refusal"))
        raise Stop("INTERNAL_ERROR")


def audited(attempt: Attempt, result: Result) -> Result:
    """`result`, once it is on record. Only news of a change is worth more than its record."""
    try:
        attempt.record(result)
    except Exception as error:  # noqa: BLE001 - every call ends in a result
        if attempt.effects_possible or attempt.replayed or attempt.call_id:
            log.error(
                "trace %r: %s is not in the audit log: %s", result.trace_id, result.code, error
            )
        elif result.success or not isinstance(error, UnavailableError):
            return attempt.failure(error)
        else:
            log.error("trace %r: %s", result.trace_id, error)
    return result


def audit_interruption(attempt: Attempt) -> None:
    """The host cancelled the call, or the process is being stopped."""
    code = "OUTCOME_UNKNOWN" if attempt.effects_possible else "CANCELLED"
    audited(attempt, attempt.outcome or attempt.result(code))
