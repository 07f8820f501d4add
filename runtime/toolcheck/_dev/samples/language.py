"""The strings that match some patterns and miss others: the shortest first, or proof of none.

The patterns run side by side as one automaton, built as it is explored. A state is a set of
threads; a thread is the terms still to match, with the look-aheads that it has yet to settle.
"""

import functools
import itertools
import re
import string
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ..._contracts.schema import patterns
from .regex import Characters, Choice, LookAhead, Repeat, Term, parse

_MAX_STATES = 5_000
_MAX_VISITS = 400_000
_SPELLINGS_OF_A_LENGTH = 200
_READABLE = string.ascii_lowercase + "1234567890" + string.ascii_uppercase + "-_. "
# Where `\s` and `.` begin and end beyond ASCII, then letters and digits of several scripts.
_LANDMARKS = (
    "éÉ中яЯαあア한ع٣€😀\x85\xa0\u1680\u180e\u2000\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
)
_ESCAPED = re.compile(r"\\u\{([0-9a-fA-F]+)\}|\\u([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})")

_ANY = Characters(r"[\s\S]")
_REST = Repeat(_ANY, 0, None)


class _Thread(NamedTuple):
    todo: tuple[Term, ...]
    promises: "frozenset[tuple[bool, _State]]" = frozenset()


_State: TypeAlias = frozenset[_Thread]

_MATCHED = _Thread((_REST,))


class _TooLarge(Exception):
    """The search gave up."""


class Language:
    def __init__(self, matched: tuple[str, ...], missed: tuple[str, ...]) -> None:
        signed = [(parse(p), True) for p in matched] + [(parse(p), False) for p in missed]
        self._exact = all(regex.exact for regex, _ in signed)
        self._groups = _groups(frozenset().union(*(regex.sets for regex, _ in signed)))
        demands = [LookAhead(Choice(((_REST, r.tree),)), wanted) for r, wanted in signed]
        self._start = frozenset([_Thread((*demands, _REST))])
        self._moves: dict[tuple[_State, bool], tuple[bool, list[tuple[str, _State]]]] = {}

    def strings(self, least: int, most: float) -> Iterator[str]:
        """Members whose length is in range. An inexact pattern may let others through."""
        try:
            while (route := self._shortest(least, most)) is not None:
                head = "".join(group[0] for group in route[:-8])
                tails = itertools.product(*route[-8:])
                for tail in itertools.islice(tails, _SPELLINGS_OF_A_LENGTH if self._exact else 8):
                    yield head + "".join(tail)
                least = len(route) + 1
        except _TooLarge:
            return

    def is_surely_empty(self, least: int, most: float) -> bool:
        try:
            return self._exact and self._shortest(least, most) is None
        except _TooLarge:
            return False

    def _shortest(self, least: int, most: float) -> list[str] | None:
        """For each position of a shortest member, the characters that would do there."""
        visits: list[tuple[int, str]] = [(0, "")]  # the visit before, and the group read since
        queue, seen = deque([(self._start, 0, 0)]), set()
        while queue and least <= most:
            state, length, visit = queue.popleft()
            may_end, moves = self._moves_from(state, length == 0)
            if may_end and length >= least:
                route = []
                while visit:
                    visit, group = visits[visit]
                    route.append(group)
                return route[::-1]
            for group, after in moves if length < most else ():
                if (key := (after, min(length + 1, least))) not in seen:
                    seen.add(key)
                    queue.append((after, length + 1, len(visits)))
                    visits.append((visit, group))
            if len(visits) > _MAX_VISITS:
                raise _TooLarge
        return None

    def _moves_from(self, state: _State, first: bool) -> tuple[bool, list[tuple[str, _State]]]:
        if (state, first) not in self._moves:
            if len(self._moves) > _MAX_STATES:
                raise _TooLarge
            moves = [(group, _read(state, sets, first)) for sets, group in self._groups]
            self._moves[state, first] = _may_end(state, first), [m for m in moves if m[1]]
        return self._moves[state, first]


@functools.lru_cache(maxsize=256)
def language(matched: tuple[str, ...], missed: tuple[str, ...] = ()) -> Language:
    return Language(matched, missed)


@functools.lru_cache(maxsize=4096)
def _ready(state: _State, first: bool, last: bool) -> tuple[_Thread, ...]:
    """The threads that `state` becomes without reading: each is done, or wants a character."""
    queue, seen, ready = list(state), set(state), []
    for thread in queue:
        if not thread.todo or isinstance(thread.todo[0], Characters):
            ready.append(thread)
            continue
        fresh = set(_unfolded(thread, first, last)) - seen
        seen |= fresh
        queue += fresh
        if len(queue) > _MAX_STATES:
            raise _TooLarge
    return tuple(ready)


def _unfolded(thread: _Thread, first: bool, last: bool) -> Iterator[_Thread]:
    term, rest, promises = thread.todo[0], thread.todo[1:], thread.promises
    if isinstance(term, Choice):
        yield from (_Thread(branch + rest, promises) for branch in term.branches)
    elif isinstance(term, Repeat):
        if term.least == 0:
            yield _Thread(rest, promises)
        if term.most != 0:
            fewer = Repeat(term.body, max(term.least - 1, 0), term.most and term.most - 1)
            yield _Thread((term.body, fewer, *rest), promises)
    elif isinstance(term, LookAhead):
        yield _Thread(rest, promises | {(term.wanted, frozenset([_Thread((term.body, _REST))]))})
    elif first if term == "^" else last:
        yield _Thread(rest, promises)


def _may_end(state: _State, first: bool) -> bool:
    return any(
        not todo and all(_may_end(inner, first) == wanted for wanted, inner in promises)
        for todo, promises in _ready(state, first, True)
    )


def _read(state: _State, sets: frozenset[str], first: bool) -> _State:
    """The state after a character that is in exactly these sets."""
    after = set()
    for todo, promises in _ready(state, first, False):
        if not (todo and isinstance(todo[0], Characters) and todo[0].source in sets):
            continue
        unsettled = set()
        for wanted, before in promises:
            inner = _read(before, sets, first)
            if inner and _MATCHED not in inner:
                unsettled.add((wanted, inner))
            elif bool(inner) != wanted:
                break
        else:
            after.add(_Thread(todo[1:], frozenset(unsettled)))
    return frozenset([_MATCHED] if _MATCHED in after else after)


def _groups(sets: frozenset[str]) -> list[tuple[frozenset[str], str]]:
    """The characters, grouped by the sets that hold them, the most readable first."""
    groups: dict[frozenset[str], str] = {}
    for character in _alphabet(sorted(sets)):
        holders = frozenset([_ANY.source, *(s for s in sets if _holds(s, character))])
        groups[holders] = groups.get(holders, "") + character
    return list(groups.items())


def _alphabet(sets: Iterable[str]) -> Iterable[str]:
    """ASCII, and both sides of every edge that a set can have beyond it."""
    text = "".join(sets)
    edges = [*map(ord, _LANDMARKS + text), *(int("".join(m), 16) for m in _ESCAPED.findall(text))]
    near = (edge + offset for offset in (0, 1, -1) for edge in edges)
    beyond = (chr(code) for code in near if 127 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF)
    return dict.fromkeys([*_READABLE, *string.punctuation, *beyond, *map(chr, range(128))])


@functools.lru_cache(maxsize=65536)
def _holds(source: str, character: str) -> bool:
    whole = f"^(?:{source})$"
    return patterns.is_linear(whole) and patterns.matches(whole, character)
