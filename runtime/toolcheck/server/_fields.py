"""The fields of the form that amends a call, and the arguments that their texts stand for."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .._base.text.invisible import hidden_characters
from .._base.text.strings import as_json, printable
from .._base.values.results import Pending
from .._contracts.contract import Contract
from .._contracts.schema.places import Place
from .._contracts.schema.schema import Schema, choices, unions
from .._contracts.schema.walk import Node
from .._guard.records.edits import amendable, typed_value
from .._guard.titles import annotation, root_of, titles_at
from ._rendering import as_value, visible

# An empty field leaves its argument out, so the empty text needs a spelling.
_EMPTY = '""'
_ONE_LINE = 200
_DAY = re.compile(r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}")
_ZERO_DECIMALS = re.compile(r"\s*-?[0-9]+\.0+\s*")


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    title: str
    description: str
    kind: Literal["line", "lines", "integer", "number", "date", "choice"]
    text: str
    is_required: bool
    #: For a choice: each value under its text, which is JSON.
    options: Mapping[str, Any]

    @property
    def key(self) -> str:
        """Its name in the form: JSON, so that any name comes back as it is, and none is ours."""
        return json.dumps(self.name)

    @property
    def has_stray_point(self) -> bool:
        """A schema takes 20.00 and 1.000 as the integers 20 and 1, but few people mean that."""
        return self.kind == "integer" and bool(_ZERO_DECIMALS.fullmatch(self.text))


def fields_for(
    contract: Contract | None, pending: Pending, shown: Mapping[str, Any]
) -> list[Field]:
    """One for each argument that the call has or could have. `shown` may be masked."""
    root = root_of(contract)
    required = {
        name for n in root.schema.conjuncts(root.schema.root) for name in n.get("required", ())
    }
    # A name can be sensitive too. Such an argument gets no field, and so stays as it is.
    titles = titles_at(root)
    titles |= {
        name: as_json(name) for name in shown if name in pending.arguments and name not in titles
    }
    fields = []
    for name, title in amendable(contract, titles).items():
        place, value = root.at(name), shown.get(name)
        options = {
            as_json(choice): choice
            for choice in _choices(root.schema, {"anyOf": root.declared.get(name, [True])}) or ()
        }
        if name not in shown:
            text = ""
        elif options:
            options[text := as_json(value)] = value
        else:
            text = visible(value if value and isinstance(value, str) else as_value(value))
        kind = "choice" if options else _kind(place, text)
        description = annotation(place, "description")
        fields.append(Field(name, title, description, kind, text, name in required, options))
    return fields


def arguments_from(
    contract: Contract | None, pending: Pending, edited: list[Field]
) -> dict[str, Any]:
    """A field that was left alone keeps its stored value, however a browser sent it back."""
    arguments = amendable(contract, pending.arguments)
    for field in edited:
        before = arguments.get(field.name)
        if not field.text:
            arguments.pop(field.name, None)
        elif field.text in field.options:
            arguments[field.name] = field.options[field.text]
        elif field.text == _EMPTY:
            arguments[field.name] = ""
        elif isinstance(before, str):
            arguments[field.name] = _restored(field.text, before)
        else:
            arguments[field.name] = typed_value(contract, field.name, field.text, before)
    return arguments


def _choices(schema: Schema, node: Node) -> list[Any] | None:
    """Every value that a schema could allow, if it lists them."""
    for part in schema.conjuncts(node):
        if (listed := choices(part)) is not None:
            return listed
        for branches in unions(part):
            if None not in (found := [_choices(schema, branch) for branch in branches]):
                return [choice for some in found for choice in some or ()]
    kinds = schema.kinds(node)
    simple: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}
    return [v for kind in sorted(kinds) for v in simple[kind]] if kinds <= simple.keys() else None


def _kind(place: Place, text: str) -> Literal["line", "lines", "integer", "number", "date"]:
    typed = [node for node in place.nodes if "type" in node]
    kinds = {kind for node in typed for kind in place.schema.kinds(node)} - {"null"}
    longest = max([len(text), *(node.get("maxLength", 0) for node in place.nodes)])
    if "\n" in text or longest > _ONE_LINE or kinds & {"object", "array"}:
        return "lines"
    if kinds and kinds <= {"integer", "number"}:
        return "integer" if kinds == {"integer"} else "number"
    # A browser empties a date field that holds anything but a date.
    is_date = not text or _DAY.fullmatch(text)
    return "date" if is_date and place.formats == {"date"} and len(typed) == 1 else "line"


def _restored(text: str, before: str) -> str:
    """An edited text, with the tabs, line ends and unseen characters that the form spelt out."""
    if before.count("\r\n") == before.count("\n") > 0:
        text = text.replace("\n", "\r\n")
    for character in {character for _, character in hidden_characters(before)}:
        if (escape := printable(character)) not in before:
            text = text.replace(escape, character)
    return text
