"""Schemas for sample calls of a tool that has `x-from` or `x-under`."""

import os.path
import re
from collections.abc import Iterator
from typing import Any

from ..._contracts.schema.walk import Node, rebuild

MARKS = ("x-from", "x-under")

_SYNTAX = re.compile(r"[\\^$.|?*+()\[\]{}]")
# Names joined by single dots, dashes and slashes, so that none of them is `..`.
_RELATIVE_PATH = r"\w+([./-]\w+)*"


def confined(node: Node) -> Any:
    """A schema that takes, for each `x-under`, only plain paths inside its folders."""
    copy = rebuild(node, lambda _, child: confined(child))
    if isinstance(copy, dict) and "x-under" in copy:
        folders = (os.path.join(folder, "") for folder in copy["x-under"])
        starts = "|".join(_SYNTAX.sub(r"\\\g<0>", folder) for folder in folders)
        inside = {"pattern": f"^({starts}){_RELATIVE_PATH}$"}
        copy["allOf"] = [*copy.get("allOf", ()), {**inside, "items": inside}]
    return copy


def without_marks(node: Node, marks: tuple[str, ...] = MARKS, but: Node = False) -> Any:
    """A schema without these keywords, except in the one subschema `but`."""
    copy = rebuild(node, lambda _, child: without_marks(child, marks, but))
    if isinstance(copy, dict) and node is not but:
        return {key: value for key, value in copy.items() if key not in marks}
    return copy


def with_one_mark(root: Node, marked: Node, mark: str) -> Any:
    """A schema whose only mark is the one that the subschema `marked` has."""
    others = tuple(other for other in MARKS if other != mark)
    return without_marks(without_marks(root, but=marked), others)


def markable_values(value: Any) -> Iterator[str | int]:
    """Every string and integer in a JSON value."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from markable_values(member)
    elif type(value) in (str, int):
        yield value
