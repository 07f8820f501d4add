"""One walk over an expression's tree checks its types and builds the function that evaluates it."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._base.text.strings import nearest
from ..schema import patterns
from . import closures
from .closures import Code
from .errors import EvaluationError, ExpressionError
from .functions import OVERLOADS, call, mismatch
from .syntax import Node, parse
from .times import time_zone
from .types import DYN, Declared, Namespace, Type, are_comparable, common_type
from .values import KINDS, NUMBERS, Run, as_data, as_text

MAX_DEPTH = 100

_TYPES = {name: Type(name) for name in KINDS.values()} | {"dyn": DYN}
_BOOL = _TYPES["bool"]
_MACROS = ("all", "exists", "exists_one", "filter", "map")


@dataclass(frozen=True, slots=True)
class Expression:
    """A compiled expression.

    `variables` are the full names of those that it may read, such as `facts.order`. `optional` are
    the nodes that read a field which its schema does not require.
    """

    text: str
    tree: Node
    type: Type
    variables: tuple[str, ...]
    optional: tuple[Node, ...]
    _code: Code

    def evaluate(self, variables: Mapping[str, Any]) -> Any:
        """The value, given variables that their types have `read`.

        Raises `EvaluationError`, `Misshapen` or `OutOfSteps`, and whatever `variables` raises.
        """
        return self._code(Run(variables))

    def as_text(self, variables: Mapping[str, Any]) -> str:
        """The value as plain text on one line."""
        run = Run(variables)
        return as_text(run, self._code(run))

    def as_data(self, variables: Mapping[str, Any], wanted: Type = DYN) -> Any:
        """The value as JSON, for a place of the type `wanted`."""
        run = Run(variables)
        return as_data(run, self._code(run), wanted)


def compile_expression(text: str, names: Mapping[str, Type]) -> Expression:
    """`names` has the type of each variable. Raises `ExpressionError`."""
    tree, compiler = parse(text), _Compiler(text, names)
    code, of_type, _ = compiler.value(tree)
    variables, optional = tuple(compiler.variables), tuple(compiler.optional)
    return Expression(text, tree, of_type, variables, optional, code)


class _Part(NamedTuple):
    code: Code
    type: Type
    prefix: str = ""  # the full name of a namespace


class _Compiler:
    def __init__(self, text: str, names: Mapping[str, Type]) -> None:
        self._text, self._names = text, names
        self._bound: list[tuple[str, Type]] = []
        self._depth = self._nodes = 0
        self.variables: dict[str, None] = {}
        self.optional: list[Node] = []

    def value(self, node: Node, may_be_namespace: bool = False) -> _Part:
        self._depth += 1
        self._nodes += 1
        if self._depth > MAX_DEPTH:
            raise self._fault(f"is nested over {MAX_DEPTH} deep", node)
        part: _Part = getattr(self, f"_{node.kind}")(node)
        self._depth -= 1
        if part.prefix and not may_be_namespace:
            raise self._fault(f"{part.prefix} is no value; write {part.prefix}.NAME", node)
        return part

    def _fault(self, cause: str, node: Node, among: Iterable[str] = ()) -> ExpressionError:
        meant = nearest(str(node.value), among)
        hint = f"; did you mean {meant}?" if meant else ""
        return ExpressionError(cause + hint, self._text, node.at)

    def _literal(self, node: Node) -> _Part:
        return _Part(closures.constant(node.value), _TYPES[KINDS[type(node.value)]])

    def _name(self, node: Node) -> _Part:
        slots = [slot for slot, (name, _) in enumerate(self._bound) if name == node.value]
        if slots:
            slot = slots[-1]
            return _Part(lambda run: run.bound[slot], self._bound[slot][1])
        if node.value not in self._names:
            known = [*self._names, *(name for name, _ in self._bound)]
            cause = f"{node.value} is not known here, only {', '.join(known) or 'constants'}"
            raise self._fault(f"{cause}; text needs quotes", node, known)
        return self._variable(node.value, self._names[node.value])

    def _variable(self, name: str, of_type: Type) -> _Part:
        if isinstance(of_type, Namespace):
            return _Part(closures.constant(None), of_type, name)
        self.variables[name] = None
        return _Part(lambda run: run.variables[name], of_type)

    def _field(self, node: Node) -> _Part:
        holder, name = self.value(node.parts[0], may_be_namespace=True), node.value
        if isinstance(space := holder.type, Namespace):
            if member := space.members.get(name, space.other):
                return self._variable(f"{holder.prefix}.{name}", member)
            raise self._fault(f"{holder.prefix} has no {name}", node, space.members)
        member = self._member(holder.type, node)
        is_optional = name in holder.type.fields and name not in holder.type.required
        if is_optional and not member.has_default:
            self.optional.append(node)
        return _Part(closures.field(holder.code, name, holder.type), member)

    def _member(self, holder: Type, node: Node) -> Type:
        if holder.name not in ("map", "dyn"):
            raise self._fault(f"{holder} has no fields", node)
        if holder.fields and node.value not in holder.fields:
            raise self._fault(f"{holder.place} has no field {node.value}", node, holder.fields)
        return holder.member(node.value)

    def _list(self, node: Node) -> _Part:
        items = [self.value(part) for part in node.parts]
        of_type = Type("list", common_type([item.type for item in items]))
        return _Part(closures.new_list([item.code for item in items]), of_type)

    def _map(self, node: Node) -> _Part:
        parts = [self.value(part) for part in node.parts]
        codes, of_values = [part.code for part in parts], [part.type for part in parts[1::2]]
        return _Part(closures.new_map(codes[::2], codes[1::2]), Type("map", common_type(of_values)))

    def _condition(self, node: Node) -> Code:
        part = self.value(node)
        if part.type.name not in ("bool", "dyn"):
            raise self._fault(f"expected bool, not {part.type}", node)
        return part.code

    def _operator(self, node: Node) -> _Part:
        sign, parts = node.value, node.parts
        if sign in ("&&", "||"):
            return _Part(closures.chain([self._condition(p) for p in parts], sign == "||"), _BOOL)
        if sign == "?:":
            return self._choice(node)
        if sign == "[]" and parts[1].kind == "literal" and type(parts[1].value) is str:
            return self._field(Node("field", parts[1].at, parts[1].value, parts[:1]))
        operands = [self.value(part) for part in parts]
        left, right = operands[0].type, operands[-1].type
        if sign in ("==", "!=") or (sign == "in" and right.name == "list"):
            other = right.item if sign == "in" else right
            if not are_comparable(left, other):
                raise self._fault(f"{_spelt(left)} is never equal to {_spelt(other)}", node)
            if sign != "in":
                code = closures.equality(operands[0].code, operands[1].code, sign == "==")
                return _Part(code, _BOOL)
        part = self._apply(sign, operands, node)
        if sign == "/" and part.type.name == "double":
            return self._apply("exact/", operands, node)
        if sign == "+" and part.type.name == "list":
            return _Part(part.code, Type("list", common_type([left.item, right.item])))
        return part

    def _choice(self, node: Node) -> _Part:
        condition = self._condition(node.parts[0])
        chosen, otherwise = map(self.value, node.parts[1:])
        if not are_comparable(chosen.type, otherwise.type):
            cause = f"one side is {_spelt(chosen.type)}, and the other {_spelt(otherwise.type)}"
            raise self._fault(cause, node)
        is_mixed = {chosen.type.name, otherwise.type.name} == set(NUMBERS)
        of_type = _TYPES["double"] if is_mixed else common_type([chosen.type, otherwise.type])
        return _Part(closures.choice(condition, chosen.code, otherwise.code), of_type)

    def _function(self, node: Node) -> _Part:
        if node.value == "dyn" and len(node.parts) == 1:
            return _Part(self.value(node.parts[0]).code, DYN)
        if node.value != "has":
            return self._call(node.value, node)
        if len(node.parts) != 1 or (field := node.parts[0]).kind != "field":
            raise self._fault("has takes one field, as in has(args.note)", node)
        holder = self.value(field.parts[0], may_be_namespace=True)
        if holder.prefix:
            raise self._fault(f"{holder.prefix}.{field.value} cannot be absent once read", node)
        self._member(holder.type, field)
        return _Part(closures.has(holder.code, field.value), _BOOL)

    def _method(self, node: Node) -> _Part:
        return self._macro(node) if node.value in _MACROS else self._call(f".{node.value}", node)

    def _macro(self, node: Node) -> _Part:
        name, (receiver, *rest) = node.value, node.parts
        if len(rest) not in ((2, 3) if name == "map" else (2,)) or rest[0].kind != "name":
            raise self._fault(f"{name} takes a name and an expression: {name}(x, x > 0)", node)
        over, slot, before = self.value(receiver), len(self._bound), self._nodes
        if over.type.name not in ("list", "map", "dyn"):
            raise self._fault(mismatch(name, [over.type.name]), node)
        item = over.type.item if over.type.name == "list" else DYN
        if over.type.name == "map" and isinstance(over.type, Declared):
            item = _TYPES["string"]
        self._bound.append((rest[0].value, item))
        bodies = [self._condition(part) for part in (rest[1:-1] if name == "map" else rest[1:])]
        if name == "map":
            code, item, _ = self.value(rest[-1])
            bodies.append(code)
        self._bound.pop()
        code = closures.macro(name, over.code, slot, bodies, 2 + self._nodes - before)
        return _Part(code, Type("list", item) if name in ("map", "filter") else _BOOL)

    def _call(self, name: str, node: Node) -> _Part:
        if name not in OVERLOADS:
            if f".{name}" in OVERLOADS or name in _MACROS:
                raise self._fault(f"{name} follows its value, as in x.{name}(...)", node)
            known = [n.lstrip(".") for n in (*OVERLOADS, *_MACROS) if n[-1].isalpha()]
            raise self._fault(f"there is no such {node.kind}", node, set(known) - {node.value})
        part, last = self._apply(name, [self.value(p) for p in node.parts], node), node.parts[-1]
        is_text = last.kind == "literal" and type(last.value) is str
        if node.value == "matches" and not (is_text and patterns.is_linear(last.value)):
            # A pattern from the data could cost any amount of time to compile.
            cause = "matches takes a valid pattern in quotes, with no look-around or back-reference"
            raise self._fault(cause, last)
        if node.value == "matches" and re.search(r"\[:\^?[a-z]+:\]", last.value):
            raise self._fault("write a class such as [:alpha:] out, as in [A-Za-z]", last)
        if name == ".sum" and part.type.name not in (*NUMBERS, "duration", "dyn"):
            raise self._fault(f"sum cannot take a list of {part.type}", node)
        if name in (".min", ".max") and part.type.name in ("list", "map", "null"):
            raise self._fault(f"{node.value} cannot take a list of {part.type}", node)
        # A slip such as duration('30d') is found now, and not by the first call that meets it.
        try:
            if is_text and name in ("timestamp", "duration"):
                return _Part(closures.constant(_converted(name, last.value)), part.type)
            if is_text and name.startswith(".get"):
                time_zone(last.value)
        except EvaluationError as error:
            raise self._fault(str(error), last) from None
        return part

    def _apply(self, name: str, operands: Sequence[_Part], node: Node) -> _Part:
        kinds = tuple([operand.type.name for operand in operands])
        gives = _result(name, kinds)
        if gives is None:
            raise self._fault(mismatch(name, list(kinds)), node)
        of_type = operands[0].type.item if gives == "item" else _TYPES[gives]
        return _Part(closures.application(name, [operand.code for operand in operands]), of_type)


@functools.lru_cache(maxsize=1024)
def _result(name: str, kinds: tuple[str, ...]) -> str | None:
    """What the overloads that fit these operands give, or None if none fits."""
    results = {
        overload.gives
        for overload in OVERLOADS[name]
        if len(overload.takes) == len(kinds)
        and all(kind in (taken, "dyn") for kind, taken in zip(kinds, overload.takes, strict=True))
    }
    return "dyn" if len(results) > 1 else next(iter(results), None)


@functools.lru_cache(maxsize=1024)
def _converted(name: str, text: str) -> Any:
    return call(Run({}), name, text)


def _spelt(of_type: Type) -> str:
    return f"{of_type} of {of_type.item}" if of_type.name in ("list", "map") else of_type.name
