"""Lossless, schema-directed repairs to a value that its schema refuses. Nothing is mutated."""

import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

from .._text.jsontext import JsonError, JsonPath, kind_of, parse_json
from .._text.strings import nearest
from .explain import dotted
from .places import Place
from .schema import KINDS, Schema, choices, member_schemas, unions
from .walk import Node

_MAX_WRAPPERS = 3
# Trying each branch of nested unions has no bound of its own.
_SECONDS = 0.3

_Notes: TypeAlias = tuple[tuple[JsonPath, str], ...]
Mended: TypeAlias = tuple[Any, _Notes]


@dataclass(frozen=True, slots=True)
class Repair:
    """One repair: where it was made, and of which kind."""

    path: str
    kind: str

    def to_dict(self) -> dict[str, str]:
        return {"path": self.path, "kind": self.kind}


class _GaveUp(Exception):
    pass


def without_refused_nulls(schema: Schema, value: Any) -> Any:
    """`value` without the nulls that stand for optional members which may not be null."""
    try:
        return _Mender(schema, respell=False).location([schema.root], value, ())[0]
    except _GaveUp:
        return value


def repaired(schema: Schema, wide_root: Place, value: Any) -> Mended | None:
    """Valid arguments that say what `value` says, with the repairs made; or None."""
    mender, notes = _Mender(schema, respell=True), list[tuple[JsonPath, str]]()
    for _ in range(1 + _MAX_WRAPPERS):
        if type(value) is str and type(decoded := _decoded(value)) is dict:
            value = decoded
            notes.append(((), "double_encoding"))
        if type(value) is not dict:
            return None
        try:
            mended, made = mender.location([schema.root], value, ())
        except _GaveUp:
            return None
        if schema.accepts(schema.root, mended):
            # Unwrapped arguments must say something, or the call would run on its defaults.
            unwrapped = any(kind == "wrapper_key" for _, kind in notes)
            if not (unwrapped and wide_root.declared) or mended.keys() & wide_root.declared.keys():
                return mended, (*notes, *made)
        if len(value) != 1 or nearest(key := next(iter(value)), wide_root.declared, cutoff=0.85):
            return None
        value = value[key]
        notes.append(((key,), "wrapper_key"))
    return None


def as_repairs(notes: _Notes, show: Any = dotted) -> tuple[Repair, ...]:
    return tuple(Repair(show(path), kind) for path, kind in notes)


class _Mender:
    def __init__(self, schema: Schema, *, respell: bool) -> None:
        self._schema, self._respell = schema, respell
        self._places = Place.root(schema, wide=True)
        self._deadline = time.thread_time() + _SECONDS

    def location(self, nodes: list[Node], value: Any, path: JsonPath) -> Mended:
        notes: _Notes = ()
        if all(self._schema.accepts(node, value) for node in nodes):
            return value, notes
        if self._respell and type(value) is str:
            value, notes = self._text(nodes, value, path)
        for node in nodes if type(value) in (dict, list) else ():
            value, more = self._inside(node, value, path)
            notes += more
        return value, notes

    def _text(self, nodes: list[Node], text: str, path: JsonPath) -> Mended:
        kinds = KINDS.intersection(*map(self._schema.kinds, nodes))
        if "string" in kinds:
            members = (m for node in self._places.of(nodes).nodes for m in choices(node) or ())
            fitting = {m for m in members if type(m) is str and m.lower() == text.lower()}
            return (fitting.pop(), ((path, "enum_case"),)) if len(fitting) == 1 else (text, ())
        value = _decoded(text)
        kind = kind_of(value)
        if kind not in kinds or kind == "null":
            return text, ()
        if kind in ("object", "array"):
            return value, ((path, "json_in_string"),)
        if text != text.strip().removeprefix("\ufeff"):
            return text, ()
        if kind == "boolean":
            return value, ((path, "quoted_boolean"),)
        is_exact = len(text) < 400 and _decimal(text) == Decimal(repr(value))
        return (value, ((path, "quoted_number"),)) if is_exact else (text, ())

    def _inside(self, node: Node, value: Any, path: JsonPath) -> Mended:
        if time.thread_time() > self._deadline:
            raise _GaveUp
        accepts = self._schema.accepts
        if isinstance(node, bool) or accepts(node, value):
            return value, ()
        value, notes = self._members(node, value, path)
        for part in self._schema.parts_for(node, value):
            value, more = self._inside(part, value, path)
            notes += more
        for branches in unions(node):
            if not any(accepts(branch, value) for branch in branches):
                value, more = self._one_reading(branches, value, path)
                notes += more
        return value, notes

    def _members(self, node: dict[str, Any], value: Any, path: JsonPath) -> Mended:
        copy, notes = value.copy(), list[tuple[JsonPath, str]]()
        optional = node.get("properties", {}).keys() - set(node.get("required", ()))
        for step, member in value.items() if type(value) is dict else enumerate(value):
            judges = member_schemas(node, step)
            if member is None and step in optional:
                if not all(self._schema.accepts(judge, None) for judge in judges):
                    del copy[step]
                    notes.append(((*path, step), "null_for_optional"))
            else:
                copy[step], more = self.location(judges, member, (*path, step))
                notes += more
        return (copy, tuple(notes)) if notes else (value, ())

    def _one_reading(self, branches: list[Node], value: Any, path: JsonPath) -> Mended:
        """The repair that satisfies a branch, unless branches disagree about what was meant."""
        tried = [(branch, self._inside(branch, value, path)) for branch in branches]
        valid = [mended for branch, mended in tried if self._schema.accepts(branch, mended[0])]
        if valid and not self._respell:
            return min(valid, key=lambda mended: len(mended[1]))
        return valid[0] if valid and all(other == valid[0] for other in valid) else (value, ())


def _decoded(text: str) -> Any:
    try:
        return parse_json(text.encode())
    except JsonError:
        return None


def _decimal(text: str) -> Decimal | None:
    try:
        return Decimal(text)
    except ArithmeticError:
        return None
