"""YAML 1.2 as another spelling of JSON: the same values, with the position of each.

Values are built here from the parser's events. That way no tag can construct an object, and the
limits apply before a hostile file has cost anything.
"""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.tag import Tag

from .jsontext import copy_json
from .strings import as_json, shorten

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
# All the aliases of a file may together repeat this many values, and this many characters.
MAX_REPEATED_VALUES = 100_000
MAX_REPEATED_CHARACTERS = 4 * 2**20
_TOO_LARGE = f"is larger than {MAX_BYTES // 2**20} MiB, the limit for YAML"
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"

# The plain scalars of YAML 1.2's core schema. Any other, such as `no` or `12:30`, is a string.
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]+|(?P<prefixed>0o[0-7]+|0x[0-9a-fA-F]+)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_LONG_ESCAPE = re.compile(r"\\U([0-9a-fA-F]{8})")
_MAX_DIGITS = 1000
_STRING_TAG = Tag(suffix="tag:yaml.org,2002:str")
# Text that is written in quotes, since a reader of YAML 1.2 or 1.1 might take it for another type.
_AMBIGUOUS = re.compile(r"(?i)(|y|n|yes|no|on|off|true|false|null|[-+.0-9~=<?:].*)")


class YamlError(ValueError):
    """Text is not YAML, or says something that JSON cannot."""

    def __init__(self, cause: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(cause, line, column)
        self.cause, self.line, self.column = cause, line, column

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}: {self.cause}" if self.line else self.cause


class Position(NamedTuple):
    """Where a value stands (for a member of a mapping, its key), and where its members do."""

    line: int
    column: int
    members: Mapping[str | int, "Position"]

    def locate(self, path: Sequence[str | int]) -> tuple[int, int]:
        """The line and column of `path`, or of its nearest existing ancestor."""
        found = self
        for step in path:
            if step not in found.members:
                break
            found = found.members[step]
        return found.line, found.column


def parse_yaml(data: bytes) -> tuple[Any, Position]:
    """The one document in `data` as JSON values, and their positions. Raises `YamlError`."""
    if len(data) > MAX_BYTES:
        raise YamlError(_TOO_LARGE)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise YamlError("the encoding must be UTF-8", line, 1) from None
    return _Builder(_events(text)).document()


def _events(text: str) -> Iterator[Any]:
    stand_ins = _stand_ins(text)
    originals = {stand_in: original for original, stand_in in stand_ins.items()}
    try:
        for event in YAML(typ="safe", pure=True).parse(text.translate(stand_ins)):
            if originals and isinstance(event, events.ScalarEvent):
                event.value = event.value.translate(originals)
            yield event
    except ReaderError as error:
        cause = f"YAML does not allow the character U+{error.character:04X}; is the file UTF-8?"
        raise YamlError(cause, text.count("\n", 0, error.position) + 1, 1) from None
    except MarkedYAMLError as error:
        mark, cause = error.problem_mark, str(error.problem)
        if mark is None:
            # For this one fault, the library hands its arguments over in the wrong places.
            cause = "a block of text starts with a line of spaces: remove them"
            raise YamlError(cause, error.context_mark.line + 1, 1) from None
        if "'\\t'" in cause:
            cause = "YAML takes spaces here, not a tab"
        elif error.context_mark and error.context_mark.line != mark.line:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        raise YamlError(f"is not YAML: {cause}", mark.line + 1, mark.column + 1) from None
    except (AssertionError, ValueError, OverflowError):
        # The library has no error of its own for an unknown version or an escape beyond Unicode.
        raise YamlError("is not YAML 1.2: it has a wrong %YAML line or \\U escape") from None


def _stand_ins(text: str) -> dict[int, int]:
    """An unused character for each that YAML 1.2 keeps, and that the library folds like 1.1."""
    breaks = [ord(character) for character in "\x85\u2028\u2029" if character in text]
    if not breaks:
        return {}
    used = {*map(ord, set(text)), *(int(code, 16) for code in _LONG_ESCAPE.findall(text))}
    unused = (code for code in range(0x10FFFD, 0xFFFF, -1) if code not in used)
    return dict(zip(breaks, unused, strict=False))


class _Built(NamedTuple):
    value: Any
    position: Position
    # What repeating this value through an alias would add.
    values: int
    characters: int
    height: int


class _Builder:
    def __init__(self, stream: Iterator[Any]) -> None:
        self.stream = stream
        self.anchors: dict[str, _Built] = {}
        self.repeated_values = self.repeated_characters = 0

    def document(self) -> tuple[Any, Position]:
        next(self.stream)
        start = next(self.stream)
        if isinstance(start, events.StreamEndEvent):
            raise YamlError("is empty", 1, 1)
        if start.version not in (None, (1, 2)):
            raise _error(start, "only YAML 1.2 is read: remove the %YAML line")
        root = self._build(next(self.stream), 0)
        next(self.stream)
        if not isinstance(after := next(self.stream), events.StreamEndEvent):
            raise _error(after, "a file holds one document, and a second starts here")
        return root.value, root.position

    def _build(self, event: Any, depth: int) -> _Built:
        if isinstance(event, events.AliasEvent):
            return self._repeat(event, depth)
        _refuse_tag(event)
        # An alias inside this value must not find an earlier anchor of the same name.
        self.anchors.pop(event.anchor, None)
        if isinstance(event, events.ScalarEvent):
            built = _Built(_scalar(event), _position(event, {}), 1, len(event.value), 0)
        elif depth >= MAX_DEPTH:
            raise _error(event, _TOO_DEEP)
        elif isinstance(event, events.SequenceStartEvent):
            built = self._sequence(event, depth + 1)
        else:
            built = self._mapping(event, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = built
        return built

    def _repeat(self, alias: Any, depth: int) -> _Built:
        built = self.anchors.get(alias.anchor)
        if built is None:
            name = shorten(alias.anchor, 40)
            raise _error(alias, f"*{name} names no value that is complete above it")
        self.repeated_values += built.values
        self.repeated_characters += built.characters
        if (
            self.repeated_values > MAX_REPEATED_VALUES
            or self.repeated_characters > MAX_REPEATED_CHARACTERS
        ):
            limit = f"{MAX_REPEATED_VALUES:,} values or {MAX_REPEATED_CHARACTERS // 2**20} MiB"
            raise _error(alias, f"aliases repeat more than {limit}; use $ref")
        if depth + built.height > MAX_DEPTH:
            raise _error(alias, _TOO_DEEP)
        position = _position(alias, built.position.members)
        return built._replace(value=copy_json(built.value), position=position)

    def _sequence(self, start: Any, depth: int) -> _Built:
        items = []
        while not isinstance(event := next(self.stream), events.SequenceEndEvent):
            items.append(self._build(event, depth))
        position = _position(start, {index: item.position for index, item in enumerate(items)})
        return _holding([item.value for item in items], position, items)

    def _mapping(self, start: Any, depth: int) -> _Built:
        value: dict[str, Any] = {}
        members: dict[str | int, Position] = {}
        stated, parts = set(), []
        while not isinstance(event := next(self.stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise _error(event, "a key must be text; put quotes around a value with { or [")
            _refuse_tag(event)
            # A key is always text, as in JSON: `200` is "200".
            key = _text(event)
            if key in stated:
                raise _error(event, f"duplicate key {shorten(as_json(key), 60)}")
            stated.add(key)
            member = self._build(next(self.stream), depth)
            parts.append(member._replace(characters=member.characters + len(key)))
            if key == "<<" and not event.style:
                for name, merged, position in _merged(event, member):
                    value.setdefault(name, merged)
                    members.setdefault(name, position)
            else:
                value[key], members[key] = member.value, _position(event, member.position.members)
        return _holding(value, _position(start, members), parts)


def _merged(key: Any, member: _Built) -> Iterator[tuple[str, Any, Position]]:
    """The members that `<<` brings in, from one mapping or from a list of them."""
    sources = [(member.value, member.position)]
    if isinstance(member.value, list):
        sources = list(zip(member.value, member.position.members.values(), strict=True))
    for mapping, position in sources:
        if not isinstance(mapping, dict):
            raise _error(key, "<< takes a mapping, or a list of mappings")
        yield from ((name, value, position.members[name]) for name, value in mapping.items())


def _holding(value: Any, position: Position, parts: list[_Built]) -> _Built:
    values, characters = sum(p.values for p in parts), sum(p.characters for p in parts)
    height = max((part.height for part in parts), default=0)
    return _Built(value, position, values + 1, characters, height + 1)


def _scalar(event: Any) -> Any:
    text = _text(event)
    if event.style:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if integer := _INTEGER.fullmatch(text):
        if len(text) > _MAX_DIGITS:
            raise _error(event, f"a number may have {_MAX_DIGITS} digits")
        return int(text, 0 if integer["prefixed"] else 10)
    is_float = _FLOAT.fullmatch(text)
    if _NOT_FINITE.fullmatch(text) or (is_float and math.isinf(float(text))):
        raise _error(event, f"{shorten(text, 40)} is not a finite number; as text it needs quotes")
    return float(text) if is_float else text


def _text(event: Any) -> str:
    text: str = event.value
    if event.style != '"':
        return text
    try:
        # JSON spells a character beyond U+FFFF as two escapes, and the parser leaves them apart.
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise _error(event, "an escape names half a surrogate pair") from None


def _refuse_tag(event: Any) -> None:
    if event.ctag is not None:
        raise _error(event, "tags are not allowed; put quotes around text that starts with !")


def _position(event: Any, members: Mapping[str | int, Position]) -> Position:
    return Position(event.start_mark.line + 1, event.start_mark.column + 1, members)


def _error(event: Any, cause: str) -> YamlError:
    return YamlError(cause, event.start_mark.line + 1, event.start_mark.column + 1)


def dump_yaml(value: Any) -> str:
    """A JSON value as YAML that `parse_yaml`, and a reader of YAML 1.1, read back unchanged.

    Raises `YamlError` for a value that is past the limits of `parse_yaml`.
    """
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.width = MAX_BYTES
    start = [events.StreamStartEvent(), events.DocumentStartEvent()]
    end = [events.DocumentEndEvent(), events.StreamEndEvent()]
    body, depth = list(_events_of(value)), 0
    for event in body:
        depth += isinstance(event, events.CollectionStartEvent)
        depth -= isinstance(event, events.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise YamlError(_TOO_DEEP)
    writer.emit([*start, *body, *end], text)
    if len(text.getvalue().encode()) > MAX_BYTES:
        raise YamlError(_TOO_LARGE)
    return text.getvalue()


def _events_of(value: Any, is_key: bool = False) -> Iterator[Any]:
    if isinstance(value, dict):
        yield events.MappingStartEvent(None, None, True, flow_style=False)
        for key, member in value.items():
            yield from _events_of(key, is_key=True)
            yield from _events_of(member)
        yield events.MappingEndEvent()
    elif isinstance(value, list):
        is_flat = not any(isinstance(item, dict | list) for item in value)
        fits_a_line = is_flat and len(line := as_json(value)) < 70 and "\\n" not in line
        yield events.SequenceStartEvent(None, None, True, flow_style=fits_a_line)
        for item in value:
            yield from _events_of(item)
        yield events.SequenceEndEvent()
    elif isinstance(value, str):
        yield events.ScalarEvent(
            None, _STRING_TAG, (True, True), value, style=_style(value, is_key)
        )
    else:
        # YAML 1.1 reads 1e-07 as a number only with a point in it.
        spelt = re.sub(r"^(-?\d+)e", r"\1.0e", as_json(value))
        yield events.ScalarEvent(None, None, (True, True), spelt)


def _style(text: str, is_key: bool) -> str | None:
    lines = text.split("\n")
    if not all(line.isprintable() for line in lines):
        return '"'
    if len(lines) > 1:
        return "|" if text == text.strip() and not is_key else '"'
    return '"' if _AMBIGUOUS.fullmatch(text) or "?" in text else None
