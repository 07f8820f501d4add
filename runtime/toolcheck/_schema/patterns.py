"""ECMA-262 patterns with a bound on their cost.

Most patterns run on an engine that takes linear time. Look-aheads at the start of an anchored
pattern are split off as further linear patterns. Only what is left backtracks, under a budget.
"""

import functools
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jsonschema_rs

MAX_BACKTRACKED_LENGTH = 4096
_BACKTRACKING_SECONDS = 0.25
_PROGRAM_BYTES = 64 << 20

LINEAR = jsonschema_rs.RegexOptions(size_limit=_PROGRAM_BYTES)
BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=50_000, size_limit=_PROGRAM_BYTES)
KEYWORD = "x-toolcheck-backtracking-pattern"

TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|.", re.DOTALL)
_CLASS_MEMBER = re.compile(r"\\.|.", re.DOTALL)
_SHORTHANDS = frozenset({r"\w", r"\d", r"\s", r"\W", r"\D", r"\S"})
_RESPELT_TOKEN = re.compile(rf"\\[pPu]\{{[^}}]*\}}|\{{\d*,?\d+,?\}}|{TOKEN.pattern}", re.DOTALL)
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


class _Budget(threading.local):
    seconds = _BACKTRACKING_SECONDS
    spent = False


_budget = _Budget()


def renew_budget() -> None:
    _budget.seconds, _budget.spent = _BACKTRACKING_SECONDS, False


def within_budget(judge: Callable[[Any], bool], value: Any) -> bool:
    """`judge(value)`, unless a pattern inside it gave up: under `not`, that must not pass."""
    verdict = judge(value)
    if _budget.spent:
        raise TooCostly
    return verdict


def respell(pattern: str, engine: Any = LINEAR) -> str:
    """The pattern for one engine, wherever that would read it otherwise than JavaScript does."""
    spellings = _SPELLINGS | (_ASCII_BOUNDARIES if engine is LINEAR else _LOOK_AROUND_BOUNDARIES)
    tokens = _RESPELT_TOKEN.findall(_ESCAPED_PAIR.sub(_as_one_character, pattern))
    return "".join(spellings.get(t) or (_in_class(t) if t[0] == "[" else t) for t in tokens)


def _in_class(token: str) -> str:
    r"""In `[\w-.]` the hyphen is a plain one."""
    members = _CLASS_MEMBER.findall(token)
    return "".join(
        r"\-"
        if member == "-" and _SHORTHANDS & {members[i - 1], members[i + 1]}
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
    linear = _compiled(pattern, LINEAR)
    if linear:
        return linear(text)
    found, missed = _compiled(pattern, BACKTRACKING), _compiled(pattern, BACKTRACKING, True)
    if found and missed and len(text) <= MAX_BACKTRACKED_LENGTH and _budget.seconds > 0:
        started = time.thread_time()
        # When the engine gives up, neither the pattern nor its negation holds.
        verdict = True if found(text) else False if missed(text) else None
        _budget.seconds -= time.thread_time() - started
        if verdict is not None:
            return verdict
    _budget.spent = True
    raise TooCostly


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
    ends, depth = list[int](), 0
    for token in TOKEN.finditer(pattern):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0 and token[0] == "|":
            ends = []
            break
        if depth == 0 and token[0] == ")":
            ends.append(token.end())
    start = 1
    for end in ends if pattern.startswith("^") else ():
        if not pattern.startswith(("(?=", "(?!"), start):
            break
        yield f"^(?:{pattern[start + 3 : end]}", pattern[start + 2] == "="
        start = end
    yield pattern[:1] + pattern[start:], True


class BacktrackingPattern:
    """`KEYWORD`, in the form that jsonschema-rs asks of a custom keyword."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: Any) -> None:
        self.pattern = value

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not matches(self.pattern, instance):
            raise ValueError("no match")
