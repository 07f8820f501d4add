"""Steps 3 and 4: from what the model sent to valid arguments with their defaults."""

import dataclasses
import re
import sys
from typing import Any

from ..._audit.event import new_trace_id
from ..._base.text.decimals import plain_json
from ..._base.text.jsontext import JsonError, copy_json
from ..._base.text.messages import say
from ..._base.values.arguments import LimitError, Limits, parse_arguments
from ..._base.values.context import Context
from ..._base.values.results import Repair, Result, Stop, Violation
from ..._contracts.schema import patterns
from ..._contracts.schema.defaults import TooManyDefaults
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.repair import as_repairs, repaired
from ..call import ApplicationBug, Call, Checked, StoredText
from ..compiled import CompiledTool
from ..options import Options

_FENCE = re.compile(r"```[A-Za-z0-9]*+\s*+(\S.*)```", re.DOTALL)

UNREADABLE = (JsonError, LimitError, patterns.TooCostly)


def checked_arguments(tool: CompiledTool, call: Call, options: Options) -> Checked:
    """Raises `Stop` for arguments that do not parse, or that the contract refuses."""
    # What a person has written or been shown is never repaired.
    limits, repair = options.limits, options.repair and not call.is_waiting
    if type(call.arguments) is StoredText:
        # Our spelling of the stored arguments may be longer than the one that met the limit.
        limits = dataclasses.replace(limits, max_bytes=sys.maxsize)
    try:
        value, has_whole_floats, repairs = parsed(tool, call, limits, repair)
        filled = _filled(tool, call, value) if tool.contract.fill else None
        if type(value) is not dict or not tool.model_schema.is_valid(value):
            mended = _mended(tool, value, limits) if repair else None
            if mended is None:
                raise refusal_of_invalid(tool, _violations(tool, value))
            value, has_whole_floats, repairs = mended[0], True, repairs + mended[1]
        sent = value
        if filled is not None:
            value = _with_filled(tool, sent, filled)
        if has_whole_floats or tool.completer.has_defaults:
            value = _completed(tool, value, has_whole_floats, limits)
        if tool.rich.applies and (
            found := tool.rich.violations(value, tool.language, tool.masker.show_path)
        ):
            raise refusal_of_invalid(tool, found)
        if tool.paths.applies and (found := tool.paths.outside(value)):
            raise refusal_of_invalid(tool, found)
    except UNREADABLE as error:
        raise refusal_of_unreadable(error, tool.language) from None
    return Checked(tool, value, sent, repairs)


def parsed(
    tool: CompiledTool, call: Call, limits: Limits, repair: bool
) -> tuple[Any, bool, tuple[Repair, ...]]:
    """A fresh JSON value, whether it has floats such as `5.0`, and what it took to read it."""
    repairs: tuple[Repair, ...] = ()
    if call.stop:
        raise call.stop
    try:
        value, has_floats = parse_arguments(call.arguments, limits, decimals=tool.has_decimals)
    except JsonError as error:
        inside = _inside_fence(call.arguments) if repair else None
        if inside is None:
            raise
        try:
            value, has_floats = parse_arguments(inside, limits, decimals=tool.has_decimals)
        except JsonError:
            raise error from None
        repairs = (Repair("", "code_fence"),)
    if value is None and repair and tool.model_schema.is_valid({}):
        value, repairs = {}, (*repairs, Repair("", "null_for_no_arguments"))
    if call.reply.restore:
        value = call.reply.restore(tool.model_schema, value)
    return value, has_floats, repairs


def refusal_of_invalid(tool: CompiledTool, violations: tuple[Violation, ...]) -> Stop:
    errors = [f"{v.path or say('root', tool.language)}: {v.message}" for v in violations]
    return Stop("INVALID_ARGUMENT", errors, violations)


def refusal_of_unreadable(error: Exception, language: str) -> Stop:
    """The refusal for one of `UNREADABLE`."""
    if isinstance(error, JsonError):
        return Stop("INVALID_JSON", [error.sentence(language)], retryable=error.cause == "cut_off")
    if not isinstance(error, LimitError):
        error = LimitError("pattern", patterns.MAX_BACKTRACKED_LENGTH)
    return Stop("LIMIT_EXCEEDED", [error.message(language)])


def result_of_nameless(sent: object, caller: Context, limits: Limits, language: str) -> Result:
    """The result for text that does not parse, and so does not even name its tool."""
    try:
        parse_arguments(sent, limits)
        stop = Stop("UNKNOWN_TOOL")
    except UNREADABLE as error:
        stop = refusal_of_unreadable(error, language)
    message, trace_id = say(stop.code, language), caller.trace_id or new_trace_id()
    return Result(stop.code, message, trace_id, errors=stop.errors, retryable=stop.retryable)


def _filled(tool: CompiledTool, call: Call, value: Any) -> dict[str, Any]:
    """The arguments that the contract supplies. An amendment may repeat them, and a model not."""
    assert tool.expressions is not None
    filled = tool.expressions.fill(call.caller)
    if call.is_waiting and type(value) is dict:
        for name in [name for name in filled if name in value]:
            if plain_json(value[name]) == plain_json(filled[name]):
                del value[name]
    _refuse_if_sent(tool, value, filled)
    return filled


def _with_filled(
    tool: CompiledTool, sent: dict[str, Any], filled: dict[str, Any]
) -> dict[str, Any]:
    _refuse_if_sent(tool, sent, filled)  # again, since a repair may have unwrapped the arguments
    if not tool.schema.is_valid(whole := sent | filled):
        raise ApplicationBug("the contract's fill gives a value that its own parameters refuse")
    return whole


def _refuse_if_sent(tool: CompiledTool, value: Any, filled: dict[str, Any]) -> None:
    if sent := [name for name in filled if type(value) is dict and name in value]:
        said = say("filled", tool.language)
        raise refusal_of_invalid(tool, tuple(Violation(dotted((n,)), "fill", said) for n in sent))


def _inside_fence(sent: object) -> str | None:
    text = sent.decode(errors="surrogateescape") if isinstance(sent, bytes) else sent
    fenced = _FENCE.fullmatch(text.strip()) if isinstance(text, str) else None
    return fenced[1] if fenced else None


def _mended(
    tool: CompiledTool, value: Any, limits: Limits
) -> tuple[dict[str, Any], tuple[Repair, ...]] | None:
    mended = repaired(tool.model_schema, tool.masker.root, value, decimals=tool.has_decimals)
    if mended is None:
        return None
    # What was decoded from a string has not been held to the limits yet.
    arguments, _ = parse_arguments(mended[0], limits, decimals=tool.has_decimals)
    return arguments, as_repairs(mended[1], tool.masker.show_path)


def _violations(tool: CompiledTool, value: Any) -> tuple[Violation, ...]:
    if type(value) is dict:
        return tool.explainer.violations(value)
    expected = say("kind.object", tool.language)
    return (Violation("", "type", say("type", tool.language, expected=expected)),)


def _completed(
    tool: CompiledTool, sent: dict[str, Any], has_whole_floats: bool, limits: Limits
) -> dict[str, Any]:
    arguments: dict[str, Any] = copy_json(sent)
    try:
        tool.completer.complete(arguments, whole_floats=has_whole_floats, limit=limits.max_values)
    except TooManyDefaults:
        raise LimitError("values", limits.max_values) from None
    return arguments
