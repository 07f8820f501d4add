"""An ECMA-262 pattern as a tree. What one character class means is left to the validator."""

import functools
import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..._contracts.schema.regex import LOOK_AHEADS, repeat, tokens

# Unicode properties, and the engine's own extensions, have edges that no token shows.
_UNCHARTED = re.compile(r"\\[pPAzZhHRKG<>]|\\x\{|\\U|.\[|&&|~~|--")


@dataclass(frozen=True, eq=False)
class Characters:
    """One character out of a set, such as `a`, `\\d` or `[^x-z]`."""

    source: str


@dataclass(frozen=True, eq=False)
class Choice:
    branches: "tuple[tuple[Term, ...], ...]"


@dataclass(frozen=True)
class Repeat:
    body: "Term"
    least: int
    most: int | None


@dataclass(frozen=True, eq=False)
class LookAhead:
    body: Choice
    wanted: bool


Term: TypeAlias = Characters | Choice | Repeat | LookAhead | Literal["^", "$"]

_NOTHING = Choice(((),))


@dataclass(frozen=True)
class Regex:
    """If it is not `exact`, the tree only guesses at the pattern: good for samples, not proofs."""

    tree: Choice
    sets: frozenset[str]
    exact: bool


@functools.lru_cache(maxsize=1024)
def parse(pattern: str) -> Regex:
    """`pattern` must be one that the validator takes."""
    parser = _Parser(pattern)
    tree = parser.choice()
    return Regex(tree, frozenset(parser.sets), parser.exact and not parser.tokens)


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.tokens: list[str] = tokens(pattern)[::-1]
        self.sets: set[str] = set()
        self.groups: dict[str, Choice] = {}
        self.opened = 0
        self.exact = True

    def choice(self) -> Choice:
        branches: list[list[Term]] = [[]]
        while self.tokens and (token := self.tokens.pop()) != ")":
            terms, count = branches[-1], repeat(token)
            if token == "|":
                branches.append([])
            elif count and terms:
                # To the engine, a second sign makes the first one possessive.
                self.exact &= not isinstance(terms[-1], Repeat)
                terms[-1] = Repeat(terms[-1], *count)
            else:
                terms.append(self._term(token))
        return Choice(tuple(map(tuple, branches)))

    def _term(self, token: str) -> Term:
        if token in ("^", "$"):
            return "^" if token == "^" else "$"
        if token[0] == "(":
            return self._group(token)
        if re.fullmatch(r"\\[1-9]\d*|\\k<\w+>|\\[bB]|[{*+?].*", token):
            self.exact = False
            return self.groups.get(token[1:].removeprefix("k"), _NOTHING)
        self.exact &= not _UNCHARTED.search(token)
        self.sets.add(token)
        return Characters(token)

    def _group(self, opening: str) -> Term:
        if opening in LOOK_AHEADS:
            return LookAhead(self.choice(), opening == "(?=")
        if opening == "(" or opening.endswith(">"):
            self.opened += 1
            number, body = str(self.opened), self.choice()
            self.groups[number] = self.groups[opening.lstrip("(?P")] = body
            return body
        self.exact &= opening == "(?:"
        body = _NOTHING if opening.endswith(")") else self.choice()
        return _NOTHING if opening.startswith("(?<") else body
