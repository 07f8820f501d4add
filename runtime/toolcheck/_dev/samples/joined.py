"""Several linked schemas in one document, so that a goal can combine their parts."""

import hashlib
import json
import re
from typing import Any

from ..._contracts.schema.schema import KNOWN_FORMATS, Schema
from ..._contracts.schema.walk import CONSTRAINTS, Node, rebuild
from .maker import Maker

_PREFIX = "#/$defs/"


def bare(node: Node) -> Any:
    """A schema without what cannot refuse a value. Its definitions stay."""
    if isinstance(node, dict):
        node = {key: value for key, value in node.items() if key in CONSTRAINTS or key == "$defs"}
        if node.get("format") not in KNOWN_FORMATS:
            node.pop("format", None)
    return rebuild(node, lambda _, child: bare(child))


def spelling(value: Any) -> str:
    """Text by which to compare JSON values, since to Python `true` equals 1."""
    return json.dumps(value, sort_keys=True)


class Joined:
    """A definition is named after its meaning, so two parts that read the same mean the same."""

    def __init__(self, *schemas: Node) -> None:
        definitions: dict[str, Node] = {}
        self.roots = [_renamed(Schema(schema), definitions) for schema in schemas]
        self.maker = Maker({"$defs": definitions})
        self.schema = self.maker.schema


def as_written(text: str) -> str:
    """Text about joined schemas, with each definition under its own name again."""
    return re.sub(r"(#/\$defs/\w+)_[0-9a-f]{16}\b", r"\1", text)


def references(schema: Schema, node: Node) -> list[str]:
    parts = schema.reachable([node]) if schema.definitions else ()
    return sorted({part["$ref"].removeprefix(_PREFIX) for part in parts if "$ref" in part})


def _renamed(schema: Schema, definitions: dict[str, Node]) -> Node:
    """The root of `schema`. Its definitions go into `definitions`, under their new names."""
    texts = {name: spelling([name, bare(node)]) for name, node in schema.definitions.items()}
    names = {}
    for name, node in schema.definitions.items():
        meaning = "".join(texts[other] for other in (name, *references(schema, node)))
        names[name] = f"{name}_{hashlib.sha256(meaning.encode()).hexdigest()[:16]}"

    def copy(node: Node) -> Any:
        made = rebuild(node, lambda path, child: path[0] == "$defs" or copy(child))
        if isinstance(made, dict):
            made.pop("$defs", None)
            if "$ref" in made:
                made["$ref"] = _PREFIX + names[made["$ref"].removeprefix(_PREFIX)]
        return made

    definitions.update({names[name]: copy(node) for name, node in schema.definitions.items()})
    return copy(schema.root)  # type: ignore[no-any-return]
