"""Rules on names: clear, few, spelt one way, and accepted by every provider."""

import re
from collections import Counter
from collections.abc import Iterable

from ..._base.text.strings import as_json, shorten, words
from ..._contracts.schema.walk import declared_properties
from .subject import Conventions, Problem, Problems, Subject, about

# The narrowest of the providers' rules.
_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_PROPERTY_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")

_VAGUE = frozenset(
    {"id", "ids", "value", "val", "type", "data", "input", "info", "item", "object", "obj"}
    | {"param", "params", "parameters", "arg", "args", "arguments", "payload", "flag", "thing"}
)
_ABBREVIATIONS = {"identifier": "id", "num": "number", "qty": "quantity", "msg": "message"}


def vague_name(tool: Subject, _: Conventions) -> Problems:
    for name, value in tool.parameters:
        # Below the top, the parent's name says whose id or value it is.
        if value.is_top_level and name.lower() in _VAGUE:
            fix = "name it for what it holds, as in order_id, refund_reason or chart_points"
            yield about(value, "does not say what it holds", fix)


def too_many_parameters(tool: Subject, conventions: Conventions) -> Problems:
    # Branches are alternatives: a call takes the parameters of only one.
    count = max(len(declared_properties(parts + around)) for parts, around in tool.values[0].layers)
    count -= len(tool.contract.fill)
    if count > conventions.max_parameters:
        message = f"has {count} parameters, more than {conventions.max_parameters}"
        fix = "split the tool by task, or let the server decide what the model need not"
        yield about(tool.values[0], message, fix)


def inconsistent_name(tool: Subject, conventions: Conventions) -> Problems:
    for name, value in tool.parameters:
        if name in conventions.spellings:
            usual, user = conventions.spellings[name]
            yield about(value, f"is spelt {usual} in {user}", f"rename it to {usual}")


def unportable_name(tool: Subject, _: Conventions) -> Problems:
    fix = "use at most 64 ASCII {}, and start with a letter or an underscore"
    if not _TOOL_NAME.fullmatch(tool.contract.name):
        message = f"some providers refuse the tool name {as_json(tool.contract.name)}"
        yield Problem(tool.key("name"), message, fix.format("letters, digits, _ and -"))
    for name, value in tool.parameters:
        if not _PROPERTY_NAME.fullmatch(name):
            message = f"some providers refuse the parameter name {as_json(shorten(name, 80))}"
            yield Problem(value.spot, message, fix.format("letters, digits and _"), value)


def rarer_spellings(tools: Iterable[Subject]) -> dict[str, tuple[str, str]]:
    """Each name that the tools more often spell another way: that way, and a tool that uses it."""
    users: dict[str, dict[str, None]] = {}
    for tool in tools:
        for name, _ in tool.parameters:
            users.setdefault(name, {})[tool.contract.name] = None
    concepts: dict[str, list[str]] = {}
    # A sigil or another script can carry meaning: $filter need not be filter.
    for name in (name for name in users if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]+", name)):
        concept = "".join(_ABBREVIATIONS.get(word, word) for word in words(name))
        concepts.setdefault(concept, []).append(name)
    styles = Counter(_style(name) for name in users if len(words(name)) > 1)
    rarer = {}
    for names in concepts.values():
        usual = max(names, key=lambda name: (len(users[name]), styles[_style(name)], name))
        rarer.update({name: (usual, next(iter(users[usual]))) for name in names if name != usual})
    return rarer


def _style(name: str) -> tuple[bool, bool, bool]:
    return "_" in name, "-" in name, name.islower()
