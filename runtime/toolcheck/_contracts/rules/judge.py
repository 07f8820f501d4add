"""Judging one call by the compiled rules of its contract."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from ..._base.text.decimals import plain_json
from ..._base.values.context import Context
from ..contract import CHECK_FAILED, Check, Contract, Example
from ..expressions import DYN, EvaluationError, Expression, Misshapen, OutOfSteps, Type
from ..expressions.times import Timestamp, parse_timestamp
from ..expressions.values import KINDS
from ..schema.patterns import TooCostly
from .outcomes import Failure, Lookup, Outcome, RuleError, Steps, Unanswered
from .templates import Template

T = TypeVar("T")
# Takes a tool's name, which of its schemas describes the data, and the data. Gives a masked copy.
Mask: TypeAlias = Callable[[str, Literal["parameters", "returns"], Any], Any]

MAX_EACH = 100
_ERRORS = (EvaluationError, Misshapen, OutOfSteps, TooCostly)
_PASSED = Outcome()
# This is no JSON, so an expression that reads it raises `Misshapen`.
_UNREADABLE = object()


class CompiledCheck(NamedTuple):
    stated: Check
    require: Expression
    message: Template | None


class CompiledFact(NamedTuple):
    tool: str
    type: Type
    arguments: Mapping[str, Expression]
    parameters: Type  # of the tool
    each: Expression | None


@dataclass(frozen=True)
class Rules:
    """One contract's rules. `expressions` has every expression, with its path in the contract."""

    contract: Contract
    args: Type
    checks: tuple[CompiledCheck, ...]
    facts: Mapping[str, CompiledFact]
    fills: Mapping[str, Expression]
    summary: Template | None
    expressions: tuple[tuple[tuple[str | int, ...], Expression], ...]
    context: tuple[str, ...]  # the names of the caller's values that are read

    def fill(self, caller: Context) -> dict[str, Any]:
        """The arguments that the contract supplies for `caller`. Raises `RuleError`."""
        variables = _Variables(caller, None)
        try:
            return {name: self._filled(name, variables) for name in self.fills}
        except _Needed as needed:
            raise RuleError(f"fill: the caller has no {needed.variable}") from None
        except _ERRORS as error:
            raise RuleError(f"fill: {error}") from None

    def judge(
        self, arguments: dict[str, Any], caller: Context | None, now: datetime | None
    ) -> "Evaluation":
        """`arguments` are valid, with their defaults. Those of `fill` are added if absent."""
        return Evaluation(self, arguments, _Variables(caller, Timestamp.of(now) if now else None))

    def judge_example(
        self,
        example: Example,
        arguments: dict[str, Any],
        caller: Context | None,
        now: datetime | None = None,
    ) -> "Evaluation":
        """The same, but with the `now` and the facts that `example` gives."""
        clock = Timestamp.of(now) if now else None
        variables = _Variables(caller, parse_timestamp(example.now) if example.now else clock)
        given = {**example.facts, **dict.fromkeys(example.refused_facts, Unanswered.REFUSED)}
        return Evaluation(self, arguments, variables, given)

    def facts_behind(self, *path: str | int) -> set[str]:
        """The facts that the expressions at or under `path` may need, directly or not."""
        found, paths = set[str](), [path]
        for start in paths:
            under = (each for at, each in self.expressions if at[: len(start)] == start)
            names = {v[6:] for each in under for v in each.variables if v.startswith("facts.")}
            paths += [("facts", name) for name in names - found]
            found |= names
        return found

    def _filled(self, name: str, variables: "_Variables") -> Any:
        return self.fills[name].as_data(variables, self.args.member(name))


@dataclass(frozen=True, slots=True)
class Text:
    """A message or a summary. `text` has the true values."""

    text: str
    _template: Template = field(default=(), repr=False, compare=False)
    _evaluation: "Evaluation | None" = field(default=None, repr=False, compare=False)

    def masked(self, mask: Mask) -> str:
        """The text with `***` for each value that is made from anything that `mask` changes."""
        quoted = [part for part in self._template if isinstance(part, Expression)]
        if not (quoted and self._evaluation):
            return self.text
        variables = self._evaluation.unmasked({v for part in quoted for v in part.variables}, mask)

        def shown(part: Expression) -> str:
            try:
                return part.as_text(variables)
            except (*_ERRORS, _Needed):
                return "***"

        return "".join(part if isinstance(part, str) else shown(part) for part in self._template)


class Evaluation:
    """The judging of one call. Each fact is looked up at most once, when it is first needed."""

    __slots__ = ("_answers", "_arguments", "_rules", "_unfilled", "_variables")

    def __init__(
        self,
        rules: Rules,
        arguments: dict[str, Any],
        variables: "_Variables",
        answers: dict[str, Any] | None = None,
    ) -> None:
        self._rules, self._variables, self._answers = rules, variables, answers or {}
        # What each filled argument lacks, by its place, if this caller cannot supply it.
        self._unfilled: dict[str, str] = {}
        for name in rules.fills:
            if name not in arguments:
                arguments = {**arguments, name: self._fill(name)}
        self._arguments = arguments
        variables["args"] = rules.args.read(arguments)

    def passes_without_facts(self) -> bool:
        """A quick answer for the usual call. If it is False, `checks` has the true one."""
        if self._rules.facts:
            return False
        try:
            for check in self._rules.checks:
                if check.require.evaluate(self._variables) is not True:
                    return False
        except (*_ERRORS, _Needed):
            return False
        return True

    def checks(self) -> Steps:
        """Judge the checks in order. None runs after a refusal, which may guard what they quote."""
        failures: tuple[Failure, ...] = ()
        undecided: tuple[tuple[str, str], ...] = ()
        for check in self._rules.checks:
            name = check.stated.name
            try:
                failure = yield from self._check(check)
            except _Lacking as lacking:
                undecided += ((name, lacking.variable),)
                continue
            except (*_ERRORS, RuleError) as error:
                return Outcome(failures, undecided, _in(f"the check {name}", error))
            if failure:
                failures += (failure,)
                if failure.otherwise == "refuse":
                    break
        return Outcome(failures, undecided) if failures or undecided else _PASSED

    def summary(self) -> Steps:
        """An outcome with the `summary`, if the contract has one and nothing stands in its way."""
        try:
            return Outcome(summary=(yield from self._text(self._rules.summary)))
        except _Lacking as lacking:
            return Outcome(undecided=(("summary", lacking.variable),))
        except _Refused as refused:
            return Outcome((Failure("summary", "refuse", CHECK_FAILED, None, refused.fact),))
        except (*_ERRORS, RuleError) as error:
            return Outcome(error=_in("the summary", error))

    def unmasked(self, names: Iterable[str], mask: Mask) -> Mapping[str, Any]:
        """These variables, with every part that `mask` changes made unreadable."""
        known, rules = _Variables(None, None), self._rules
        for name in (name for name in names if name in self._variables):
            try:
                if name == "args":
                    shown = _unchanged(
                        self._arguments, partial(mask, rules.contract.name, "parameters")
                    )
                    known[name] = rules.args.read(shown)
                elif name.startswith("facts."):
                    fact, data = rules.facts[name[6:]], self._answers[name[6:]]
                    of_one = partial(_unchanged, mask=partial(mask, fact.tool, "returns"))
                    known[name] = fact.type.read(
                        [*map(of_one, data)] if fact.each else of_one(data)
                    )
                elif not name.startswith("caller.values."):  # no schema vouches for those
                    known[name] = self._variables[name]
            except Misshapen:
                continue
        return known

    def _fill(self, name: str) -> Any:
        try:
            return self._rules._filled(name, self._variables)
        except _Needed as needed:
            self._unfilled[f"args.{name}"] = needed.variable
        except _ERRORS:
            pass  # a check that reads it ends in an error
        return _UNREADABLE

    def _check(self, check: CompiledCheck) -> Generator[Lookup, Any, Failure | None]:
        stated, refused_fact, message = check.stated, None, None
        try:
            holds = yield from self._compute(check.require.evaluate)
            if holds is True:
                return None
            if holds is not False:
                raise EvaluationError(f"expected bool, not {KINDS[type(holds)]}")
        except _Refused as refused:
            refused_fact = refused.fact
        try:
            # A reason to ask a person would be a false reason for a refusal.
            if not refused_fact or stated.otherwise == "refuse":
                message = yield from self._text(check.message)
        except _Refused as refused:
            refused_fact = refused.fact
        except _Lacking:
            pass  # the check has failed, whatever its message would have said
        if not message and (declared := self._rules.contract.errors.get(stated.code)):
            message = Text(declared)
        otherwise = "refuse" if refused_fact else stated.otherwise
        return Failure(stated.name, otherwise, stated.code, message, refused_fact)

    def _text(self, template: Template | None) -> Generator[Lookup, Any, Text | None]:
        if template is None:
            return None
        text = ""
        for part in template:
            text += part if isinstance(part, str) else (yield from self._compute(part.as_text))
        return Text(text, template, self)

    def _compute(self, compute: Callable[["_Variables"], T]) -> Generator[Lookup, Any, T]:
        """An expression has no effects, so it is simply begun again once a missing fact is in."""
        while True:
            try:
                return compute(self._variables)
            except _Needed as needed:
                variable = needed.variable
            except Misshapen as error:
                if error.place not in self._unfilled:
                    raise
                variable = self._unfilled[error.place]
            if not variable.startswith("facts."):
                raise _Lacking(variable)
            yield from self._obtain(variable[6:])

    def _obtain(self, name: str) -> Generator[Lookup, Any, None]:
        fact = self._rules.facts[name]
        if name not in self._answers:
            answers = []
            for arguments in (yield from self._compute(partial(_calls, name, fact))):
                answers.append(answer := (yield Lookup(name, fact.tool, arguments)))
                if isinstance(answer, Unanswered):
                    self._answers[name] = answer
                    break
            else:
                self._answers[name] = answers if fact.each else answers[0]
        answer = self._answers[name]
        if answer is Unanswered.REFUSED:
            raise _Refused(name)
        if answer is Unanswered.UNKNOWN:
            raise _Lacking(f"facts.{name}")
        if answer is Unanswered.FAILED:
            raise RuleError(f"{fact.tool} failed to give the fact {name}", name)
        self._variables[f"facts.{name}"] = fact.type.read(answer)


class _Needed(Exception):
    """An expression has read a variable that is not there yet."""

    def __init__(self, variable: str) -> None:
        self.variable = variable


class _Lacking(Exception):
    """A variable is not to be had."""

    def __init__(self, variable: str) -> None:
        self.variable = variable


class _Refused(Exception):
    def __init__(self, fact: str) -> None:
        self.fact = fact


class _Variables(dict[str, Any]):
    """The values of variables by their full names. The caller's are added when first read."""

    __slots__ = ("_caller",)

    def __init__(self, caller: Context | None, now: Timestamp | None) -> None:
        self._caller = caller
        if now:
            self["now"] = now

    def __missing__(self, variable: str) -> Any:
        caller, value = self._caller, None
        if caller and variable == "caller.permissions":
            value = sorted(caller.permissions)
        elif caller and (name := context_name(variable)) and name in caller._supplied:
            is_own = variable.startswith("caller.values.")
            value = DYN.read(caller.values.get(name)) if is_own else getattr(caller, name)
        if value is None:
            raise _Needed(variable)
        self[variable] = value
        return value


@lru_cache(maxsize=1024)
def context_name(variable: str) -> str | None:
    """What `context` calls a variable of the caller.

    Permissions have no such name: to hold none is no omission, and to gain one makes no retry a
    different call.
    """
    if not variable.startswith("caller.") or variable == "caller.permissions":
        return None
    return variable.removeprefix("caller.").removeprefix("values.")


def _calls(name: str, fact: CompiledFact, variables: _Variables) -> list[dict[str, Any]]:
    """The arguments of each call that a fact takes."""
    items = fact.each.evaluate(variables) if fact.each else [None]
    if KINDS[type(items)] != "list" or len(items) > MAX_EACH:
        raise EvaluationError(f"the fact {name} takes a list of at most {MAX_EACH} items")
    calls, arguments = [], fact.arguments.items()
    for item in items:
        variables["item"] = item
        calls.append({k: e.as_data(variables, fact.parameters.member(k)) for k, e in arguments})
    return calls


def _in(place: str, error: Exception) -> RuleError:
    cause = "a text is too costly for its pattern" if isinstance(error, TooCostly) else error
    return RuleError(f"{place}: {cause}", getattr(error, "failed_fact", None))


def _unchanged(data: Any, mask: Callable[[Any], Any]) -> Any:
    """A copy of `data` in which whatever `mask` changes is unreadable."""

    def common(true: Any, masked: Any) -> Any:
        if type(true) is type(masked) is dict and true.keys() == masked.keys():
            return {key: common(true[key], masked[key]) for key in true}
        if type(true) is type(masked) is list and len(true) == len(masked):
            return list(map(common, true, masked))
        return true if true == masked else _UNREADABLE

    return common(plain_json(data), mask(plain_json(data)))
