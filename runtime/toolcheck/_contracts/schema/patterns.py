"""ECMA-262 patterns with a bound on their cost.

Most patterns run on an engine that takes linear time. Look-aheads at the start of an anchored
pattern are split off as further linear patterns. Only what is left backtracks, under a budget.
The budget counts work and not time, so a verdict is the same on every machine.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

import jsonschema_rs

from .regex import (
    LOOK_AHEADS,
    LOOK_AROUNDS,
    SHORTHANDS,
    alternatives,
    class_members,
    nesting,
    tokens,
)

P = ParamSpec("P")
T = TypeVar("T")

MAX_BACKTRACKED_LENGTH = 4096
_PROGRAM_BYTES = 64 << 20
# The unit of work is reading one character. A step back costs about as much as a hundred of those.
_MAX_WORK = 500_000_000
_WORK_OF_A_STEP = 100

LINEAR = jsonschema_rs.RegexOptions(size_limit=_PROGRAM_BYTES)
# The engine does not report the steps that it took, so a match is tried under rising limits.
_ENGINES = {
    steps: jsonschema_rs.FancyRegexOptions(backtrack_limit=steps, size_limit=_PROGRAM_BYTES)
    for steps in (16, 64, 256, 1024, 4096, 16_384, 50_000)
}
BACKTRACKING = _ENGINES[max(_ENGINES)]
KEYWORD = "x-toolcheck-backtracking-pattern"

_ESCAPED_PAIR = re.compile(r"\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})|\\.")
_PLAIN_ESCAPES = {r"\<": "<", r"\>": ">"}
_SPELLINGS = {"[^]": r"[\s\S]", "[]": r"[^\s\S]", "{": r"\{", **_PLAIN_ESCAPES}
_ASCII_BOUNDARIES = {r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)"}
_WORD = "[A-Za-z0-9_]"
_LOOK_AROUND_BOUNDARIES = {
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}


class TooCostly(Exception):
    """A backtracking pattern could not be decided within its budget."""


@dataclass
class _Budget:
    work_left: int = _MAX_WORK
    gave_up: bool = False
    # A match that is asked for again, by another walk over the same value, costs nothing more.
    verdicts: dict[tuple[str, str], bool] = field(default_factory=dict)


# The validator calls our keyword with the text alone, so the budget has to reach it this way.
_budget: ContextVar[_Budget | None] = ContextVar("backtracking_budget", default=None)


def budgeted(function: Callable[P, T]) -> Callable[P, T]:
    """Give all the matches in one run of `function` one budget, which ends when it returns.

    The outermost such function holds the budget. It raises `TooCostly` if any match gave up, even
    where the validator took that for a mismatch: under `not`, a mismatch would let the value pass.
    """

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        budget = _budget.get() or _Budget()
        token = _budget.set(budget)
        try:
            result = function(*args, **kwargs)
        finally:
            _budget.reset(token)
        if budget.gave_up:
            raise TooCostly
        return result

    return run


def respell(pattern: str, engine: Any = LINEAR) -> str:
    """The pattern for one engine, wherever that would read it otherwise than JavaScript does."""
    spellings = _SPELLINGS | (_ASCII_BOUNDARIES if engine is LINEAR else _LOOK_AROUND_BOUNDARIES)
    pieces = tokens(_ESCAPED_PAIR.sub(_as_one_character, pattern))
    return "".join(spellings.get(t) or (_in_class(t) if t[0] == "[" else t) for t in pieces)


def _in_class(token: str) -> str:
    r"""In `[\w-.]` the hyphen is a plain one."""
    members = class_members(token)
    return "".join(
        r"\-"
        if member == "-" and SHORTHANDS & {members[i - 1], members[i + 1]}
        else _PLAIN_ESCAPES.get(member, member)
        for i, member in enumerate(members)
    )


def _as_one_character(escape: re.Match[str]) -> str:
    return bytes.fromhex(escape[1] + escape[2]).decode("utf-16-be") if escape[1] else escape[0]


def is_linear(pattern: str) -> bool:
    return _compiled(pattern, LINEAR) is not None


def is_valid(pattern: str) -> bool:
    return is_linear(pattern) or _compiled(pattern, BACKTRACKING) is not None


@functools.lru_cache(maxsize=4096)
def _compiled(pattern: str, engine: Any, negated: bool = False) -> Callable[[Any], bool] | None:
    schema = {"pattern": respell(pattern, engine)}
    try:
        return jsonschema_rs.Draft202012Validator(
            {"not": schema} if negated else schema, pattern_options=engine
        ).is_valid
    except jsonschema_rs.ValidationError:
        return None


def matches(pattern: str, text: str) -> bool:
    """Whether `pattern` is found in `text`. Raises `TooCostly` if that cannot be decided."""
    linear = _compiled(pattern, LINEAR)
    return linear(text) if linear else _backtracked(pattern, text)


@budgeted
def _backtracked(pattern: str, text: str) -> bool:
    budget = _budget.get()
    assert budget is not None
    if (pattern, text) in budget.verdicts:
        return budget.verdicts[pattern, text]
    # Each step back may read the whole text again, and so may a look-around at each position.
    rereads = len(text) if _looks_far(pattern) else 0
    for steps, engine in _ENGINES.items() if len(text) <= MAX_BACKTRACKED_LENGTH else ():
        budget.work_left -= (steps + rereads) * (len(text) + _WORK_OF_A_STEP)
        found, missed = _compiled(pattern, engine), _compiled(pattern, engine, True)
        if budget.gave_up or budget.work_left < 0 or not (found and missed):
            break
        # When the engine reaches its limit, neither the pattern nor its negation holds.
        if (verdict := found(text)) or missed(text):
            budget.verdicts[pattern, text] = verdict
            return verdict
    budget.gave_up = True
    raise TooCostly


@functools.lru_cache(maxsize=4096)
def _looks_far(pattern: str) -> bool:
    """Whether a look-around holds a repeat, so that it can read to the end of the text."""
    open_groups = []
    for token in tokens(pattern):
        if nesting(token) > 0:
            open_groups.append(token)
        elif nesting(token) < 0:
            del open_groups[-1:]
        elif token[0] in "*+{" and any(group in LOOK_AROUNDS for group in open_groups):
            return True
    return False


def as_schema(pattern: str, engine: Any = LINEAR) -> dict[str, Any]:
    """A schema with the meaning of `{"pattern": pattern}` and a bounded cost."""
    if is_linear(pattern):
        spelt = respell(pattern)
        return {"pattern": spelt} if spelt == respell(pattern, engine) else {KEYWORD: pattern}
    parts = list(_split_look_aheads(pattern))
    if not all(is_linear(part) for part, _ in parts):
        return {KEYWORD: pattern}
    return {
        "allOf": [
            as_schema(part, engine)
            if wanted
            else {"not": {"type": "string", **as_schema(part, engine)}}
            for part, wanted in parts
        ]
    }


def _split_look_aheads(pattern: str) -> Iterator[tuple[str, bool]]:
    """`^(?=a)(?!b)c` as `^(?:a)` wanted, `^(?:b)` unwanted and `^c` wanted."""
    terms, *others = alternatives(tokens(pattern))
    if others or terms[:1] != [["^"]]:
        yield pattern, True
        return
    ahead = list(itertools.takewhile(lambda term: term[0] in LOOK_AHEADS, terms[1:]))
    for opening, *rest in ahead:
        yield f"^(?:{''.join(rest)}", opening == "(?="
    yield "^" + "".join(itertools.chain(*terms[1 + len(ahead) :])), True


class BacktrackingPattern:
    """`KEYWORD`, in the form that jsonschema-rs asks of a custom keyword."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: Any) -> None:
        self.pattern = value

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not matches(self.pattern, instance):
            raise ValueError("no match")
