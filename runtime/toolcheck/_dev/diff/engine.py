"""The verdict of jsonschema-rs on whether one schema contains another."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import jsonschema_rs
from jsonschema_rs.canonical import Containment

from ..._contracts.schema import patterns
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import Node, rebuild
from ..samples.joined import bare, references, spelling


class Engine:
    """Compares schemas whose references point into `schema`."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._definitions: dict[str, Node] = {}

    def proves(self, narrow: Sequence[Node], wide: Node) -> bool:
        """Whether `wide` is proved to accept whatever all of `narrow` accept."""
        return _covers(self._document(wide), self._document({"allOf": [True, *narrow]}))

    def _document(self, node: Node) -> str:
        whole = _as_validated(bare(node))
        for name in references(self._schema, node):
            if name not in self._definitions:
                self._definitions[name] = _as_validated(bare(self._schema.definitions[name]))
            whole.setdefault("$defs", {})[name] = self._definitions[name]
        return spelling(whole)


def _as_validated(node: Node) -> Any:
    """The schema as our validator reads it, where the engine's own defaults differ."""
    copy = rebuild(node, lambda _, child: _as_validated(child))
    if isinstance(copy, dict):
        if "pattern" in copy:
            copy["pattern"] = patterns.respell(copy["pattern"], patterns.BACKTRACKING)
        if keyed := copy.get("patternProperties"):
            copy["patternProperties"] = {
                patterns.respell(key, patterns.BACKTRACKING): keyed[key] for key in keyed
            }
        if copy.get("format") in ("email", "idn-email"):
            # `Bob <b@example.com>` is no address to the validator.
            copy["allOf"] = [*copy.get("allOf", ()), {"pattern": "[^>]$"}]
    return copy


@functools.lru_cache(maxsize=4096)
def _covers(wide: str, narrow: str) -> bool:
    try:
        return _canonical(wide).covers(_canonical(narrow)) == Containment.YES
    except ValueError:
        return False


@functools.lru_cache(maxsize=256)
def _canonical(document: str) -> jsonschema_rs.CanonicalSchema:
    return jsonschema_rs.canonicalize(
        json.loads(document),
        draft=jsonschema_rs.Draft202012,
        validate_formats=True,
        pattern_options=patterns.BACKTRACKING,
        offline=True,
    )
