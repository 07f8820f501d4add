"""The rule on text that a model reads and a reviewer cannot see."""

from collections.abc import Iterator
from typing import Any

from ..._base.text.invisible import hidden_characters
from ..._base.text.jsontext import JsonPath
from ..._contracts.schema.walk import MAPS, rebuild
from .subject import Conventions, Problem, Problems, Subject
from .values import Part, Spot

_FIX = "remove them, and find out who put them there"
_NOT_FOR_A_MODEL = frozenset({"$comment", "x-lint-ignore"})
# In a pattern these are nearly always the ends of a range that keeps control characters out.
_CONTROLS = frozenset(map(chr, [*range(0x20), *range(0x7F, 0xA0)]))


def hidden_text(tool: Subject, _: Conventions) -> Problems:
    stated = tool.contract.to_dict()
    for key in (key for key in stated if key not in tool.schemas):
        for path, text in _texts(stated[key], ()):
            if hidden := _hidden(text):
                yield Problem(tool.key(key, *path), _message(key, hidden), _FIX)
    for _schema, part in tool.parts:
        for path, text in _texts(_own_keywords(part), ()):
            hidden = _hidden(text)
            if path[0] in ("pattern", "patternProperties"):
                hidden = [character for character in hidden if character not in _CONTROLS]
            if hidden:
                subject = "a name" if path[0] in MAPS else str(path[0])
                yield Problem(Spot(part, path), _message(subject, hidden), _FIX)


def _own_keywords(part: Part) -> Part:
    """A schema object without the content of its subschemas, which are checked by themselves."""
    shallow = rebuild(part, lambda _path, _child: True)
    return {key: value for key, value in shallow.items() if key not in _NOT_FOR_A_MODEL}


def _texts(value: Any, path: JsonPath) -> Iterator[tuple[JsonPath, str]]:
    """Every string and key in a JSON value."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts(item, (*path, index))
    elif isinstance(value, dict):
        for key, member in value.items():
            yield (*path, key), key
            yield from _texts(member, (*path, key))


def _hidden(text: str) -> list[str]:
    # A carriage return without its line feed can overwrite a line in a terminal.
    found = hidden_characters(text.replace("\r\n", "\n"))
    return [character for _, character in found if character not in "\n\t"]


def _message(subject: str, hidden: list[str]) -> str:
    codes = [f"U+{ord(character):04X}" for character in dict.fromkeys(hidden)]
    listed = ", ".join(codes[:5]) + (", ..." if len(codes) > 5 else "")
    return f"{subject} holds {len(hidden)} invisible or control character(s): {listed}"
