"""From the text of an expression to its tree."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .errors import ExpressionError
from .numbers import MAX_INT, MIN_INT, parse_double

MAX_LENGTH = 4000
MAX_NESTING = 50

_TOKEN = re.compile(
    r"""[ \t\n\r\f]*(?:
      (?P<name>(?![rRbB]["'])[A-Za-z_][A-Za-z0-9_]*)
    | (?P<double>[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+)
    | (?P<comment>//[^\n]*)
    | (?P<sign>&&|\|\||[<>=!]=|[-+*/%<>!?:.,()\[\]{}])
    | (?P<int>0[xX][0-9a-fA-F]+|[0-9]+)
    | (?P<string>[rR](?:'{3}.*?'{3}|"{3}.*?"{3}|'[^'\n\r]*'|"[^"\n\r]*")
        | '{3}(?:\\.|[^\\])*?'{3} | "{3}(?:\\.|[^\\])*?"{3}
        | '(?:\\.|[^\\'\n\r])*' | "(?:\\.|[^\\"\n\r])*")
    | (?P<quoted>`[A-Za-z0-9_./ -]+`)
    | (?P<end>\Z)
    | (?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"\\(?:([0-3][0-7]{2})|([xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))", re.DOTALL
)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONSTANTS = {"true": True, "false": False, "null": None}
_PRECEDENCE = {
    "||": 1,
    "&&": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in"), 3),
    **dict.fromkeys("+-", 4),
    **dict.fromkeys("*/%", 5),
}
_HINTS = {
    "and": "write &&",
    "&": "write &&",
    "or": "write ||",
    "|": "write ||",
    "=": "write ==",
    **dict.fromkeys("'\"", "the text is not closed"),
    **dict.fromkeys("uU", "there are no unsigned integers"),
    **dict.fromkeys("bB", "there are no bytes"),
}


class Node(NamedTuple):
    """One part of an expression, which is written at the offset `at`.

    `kind` is literal, name, field, list, map, operator, function or method. `value` is the
    literal's value, or else the name or sign. A method's first part is its receiver, a map's parts
    are keys and values in turn, and `&&` and `||` hold a whole chain.
    """

    kind: str
    at: int
    value: Any
    parts: tuple["Node", ...] = ()

    def is_operator(self, *signs: str) -> bool:
        return self.kind == "operator" and self.value in signs

    def form(self) -> tuple[Any, ...]:
        """Equal for two nodes that differ only in their spaces, quotes and parentheses."""
        return self.kind, type(self.value), self.value, *(part.form() for part in self.parts)


def parse(text: str) -> Node:
    """The tree of an expression. Raises `ExpressionError`."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"is longer than {MAX_LENGTH} characters", text, MAX_LENGTH)
    if half := not text.isascii() and _SURROGATE.search(text):
        raise ExpressionError("holds half a surrogate pair", text, half.start())
    parser = _Parser(text)
    tree = parser.expression()
    if parser.kind != "end":
        raise parser.unexpected("an operator")
    return tree


def closing_brace(text: str, start: int) -> int | None:
    """The offset of the `}` that ends the expression which begins at `start` in a longer text."""
    depth = 0
    for _, token, at in _tokens(text, start):
        depth += (token == "{") - (token == "}")
        if depth < 0:
            return at
    return None


def _tokens(text: str, start: int = 0) -> Iterator[tuple[str, str, int]]:
    for found in _TOKEN.finditer(text, start):
        kind = found.lastgroup
        if kind and kind != "comment":
            yield kind, found[kind], found.start(kind)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._nesting = text, 0
        self._next = _tokens(text).__next__
        self.kind, self._token, self._at = self._next()

    def expression(self) -> Node:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise ExpressionError(f"is nested over {MAX_NESTING} deep", self._text, self._at)
        node = self._binary(1)
        if self._token == "?":
            at, chosen = self._advance(), self._binary(1)
            self._expect(":")
            node = Node("operator", at, "?:", (node, chosen, self.expression()))
        self._nesting -= 1
        return node

    def unexpected(self, wanted: str) -> ExpressionError:
        hint = f"; {_HINTS[self._token]}" if self._token in _HINTS else ""
        return ExpressionError(f"expected {wanted}{hint}", self._text, self._at)

    def _advance(self) -> int:
        """Step past the current token, and give its offset."""
        at = self._at
        self.kind, self._token, self._at = self._next()
        return at

    def _expect(self, sign: str) -> None:
        if self._token != sign:
            raise self.unexpected(sign)
        self._advance()

    def _binary(self, lowest: int) -> Node:
        node = self._unary()
        while (precedence := _PRECEDENCE.get(sign := self._token, 0)) >= lowest:
            at, right = self._advance(), self._binary(precedence + 1)
            is_chain = sign in ("&&", "||") and node.is_operator(sign)
            node = Node("operator", at, sign, (*node.parts, right) if is_chain else (node, right))
        return node

    def _unary(self) -> Node:
        signs = []
        while self._token in ("!", "-"):
            signs.append((self._token, self._advance()))
        if signs and signs[-1][0] == "-" and self.kind in ("int", "double"):
            # The sign belongs to the literal, or the smallest int could not be written.
            node = self._number("-", signs.pop()[1])
        else:
            node = self._primary()
        while self._token in (".", "["):
            node = self._member(node)
        for sign, at in reversed(signs):
            node = Node("operator", at, sign, (node,))
        return node

    def _member(self, holder: Node) -> Node:
        if self._token == "[":
            at, index = self._advance(), self.expression()
            self._expect("]")
            return Node("operator", at, "[]", (holder, index))
        self._advance()
        if self.kind not in ("name", "quoted"):
            raise self.unexpected("the name of a field")
        name, at = self._token.strip("`"), self._advance()
        if self._token == "(":
            return Node("method", at, name, (holder, *self._listed(")")))
        return Node("field", at, name, (holder,))

    def _primary(self) -> Node:
        kind, token, at = self.kind, self._token, self._at
        if kind == "name" and token != "in":
            self._advance()
            if token in _CONSTANTS:
                return Node("literal", at, _CONSTANTS[token])
            if self._token == "(":
                return Node("function", at, token, self._listed(")"))
            return Node("name", at, token)
        if kind in ("int", "double"):
            return self._number("", at)
        if kind == "string":
            return Node("literal", at, self._string())
        if token == "[":
            return Node("list", at, None, self._listed("]"))
        if token == "{":
            return Node("map", at, None, self._listed("}"))
        if token != "(":
            raise self.unexpected("a value")
        self._advance()
        node = self.expression()
        self._expect(")")
        return node

    def _listed(self, closing: str) -> tuple[Node, ...]:
        self._advance()
        parts = []
        while self._token != closing:
            parts.append(self.expression())
            if closing == "}":
                self._expect(":")
                parts.append(self.expression())
            if self._token != ",":
                break
            self._advance()
        self._expect(closing)
        return tuple(parts)

    def _number(self, sign: str, at: int) -> Node:
        text = sign + self._token
        value: Any
        if self.kind == "double":
            value = parse_double(text)
        elif not MIN_INT <= (value := int(text, 16 if "x" in text.lower() else 10)) <= MAX_INT:
            value = None
        if value is None:
            raise ExpressionError("the number is out of range", self._text, at)
        self._advance()
        return Node("literal", at, value)

    def _string(self) -> str:
        token, at = self._token, self._advance()
        quoted = token.lstrip("rR")
        body = quoted[3:-3] if quoted.startswith(("'''", '"""')) else quoted[1:-1]

        def character(escape: re.Match[str]) -> str:
            octal, hexadecimal, letter = escape.groups()
            if letter in _ESCAPED:
                return _ESCAPED[letter]
            code = int(octal, 8) if octal else int(hexadecimal[1:], 16) if hexadecimal else -1
            if not (0 <= code < 0xD800 or 0xDFFF < code <= 0x10FFFF):
                cause = f"{escape[0]} is no escape; for a plain backslash write r'...'"
                raise ExpressionError(cause, self._text, at)
            return chr(code)

        return _ESCAPE.sub(character, body) if quoted == token else body
