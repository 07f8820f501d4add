"""Names that a target refuses, mapped to safe ones and back."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from .._contracts.schema.places import Place
from .._contracts.schema.walk import Node, descendants
from .dialect import NameRule


def safe_names(names: Iterable[str], rule: NameRule | None) -> dict[str, str]:
    """A distinct, allowed name for each of `names` that `rule` refuses."""
    names = set(names)
    refused = sorted(name for name in names if rule and not rule.allows(name))
    plain = {name: re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_") for name in refused}
    plain = {name: f"_{safe}" if safe[:1].isdigit() else safe for name, safe in plain.items()}
    uses = Counter([*plain.values(), *names])
    return {
        name: safe
        if 0 < len(safe) <= 64 and uses[safe] == 1 and name.isascii()
        else f"{safe[:55] or 'n'}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        for name, safe in plain.items()
    }


def property_names(schema: Node) -> set[str]:
    return {
        key
        for _, node in descendants(schema)
        for key in (*node.get("properties", ()), *node.get("required", ()))
    }


def with_own_names(place: Place, value: Any, originals: Mapping[str, str]) -> Any:
    """`value` with each safe key that the schema names at its place put back. `place` is wide."""
    if not place.nodes:
        return value
    if type(value) is list:
        return [with_own_names(place.at(i), item, originals) for i, item in enumerate(value)]
    if type(value) is not dict:
        return value
    members = {}
    for sent, member in value.items():
        key = originals.get(sent, sent)
        is_named = key in place.declared or any(key in n.get("required", ()) for n in place.nodes)
        if key in value or not is_named:
            key = sent
        members[key] = with_own_names(place.at(key), member, originals)
    return members
