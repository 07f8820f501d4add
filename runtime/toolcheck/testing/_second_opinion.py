"""jsonschema's verdict on a value, outside the places where it is known to be wrong.

It reads patterns as Python does, divides floats inexactly, and checks few formats.
"""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import jsonschema
import referencing

from .._contracts.schema.schema import Schema
from .._contracts.schema.walk import Node
from .._dev.samples.scalars import exact

# On short, printable ASCII, a pattern without these means the same to Python, and is quick.
_READ_OTHERWISE = re.compile(r"\\[AZacpPuUk]|\[\^?\]|\[\[|\{,|\)[*+{]")
_SHORT = 200


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[jsonschema.ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield jsonschema.ValidationError("pattern")


def _matches(pattern: str, text: str) -> bool:
    is_plain = len(text) <= _SHORT and text.isascii() and text.isprintable()
    if is_plain and not _READ_OTHERWISE.search(pattern):
        try:
            return bool(re.search(pattern, text))
        except re.error:
            pass
    return Schema({"pattern": pattern}).is_valid(text)


def _format(_: Any, name: str, value: Any, __: Any) -> Iterator[jsonschema.ValidationError]:
    if not Schema({"format": name}).is_valid(value):
        yield jsonschema.ValidationError("format")


def _multiple_of(_: Any, step: float, value: Any, __: Any) -> Iterator[jsonschema.ValidationError]:
    if type(value) in (int, float) and exact(value) % exact(step):
        yield jsonschema.ValidationError("multipleOf")


_Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    jsonschema.Draft202012Validator,
    {"pattern": _pattern, "format": _format, "multipleOf": _multiple_of},
)


def second_opinion(schema: Node, value: Any) -> bool | None:
    """None if jsonschema cannot tell, which is when Python cannot read a pattern for keys."""
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return bool(_Validator(schema, registry=referencing.Registry()).is_valid(value))
    except re.error:
        return None
