"""Values whose name is data too, as in lists of headers, variables and command-line arguments."""

import bisect
import itertools
from collections.abc import Container, Iterable
from typing import Any

from ..._base.text.lazy_regex import lazy_regex
from .commands import command_spans
from .keynames import Level, level_of_name
from .spans import lowered

_VALUE_KEY = lazy_regex(r"\w{0,40}(?:[vV]alues?|VALUE)|val|v|text|answer|input")
_NAME_KEY = lazy_regex(
    r"(?i)(\w{0,40}?)_?(?:name|key)|k|id|header|field|label|type|var(?:iable)?|param(?:eter)?"
    r"|setting|option|property|attribute|path|question|selector|locator|element|target"
)
# What is typed into a web page, and the field that gets it.
_TYPED_KEYS = ("text", "input")
_FIELD_KEYS = ("selector", "locator", "element", "target", "field")
_KIND_OF_FIELD = lazy_regex(r"(?i)[ _-]?field$")  # `Password field` gets the password itself
_MAX_MEMBERS = 20
_NAME = lazy_regex(r"""[\w./ ?#=\[\]"'-]{1,100}""")
# A header's or a variable's name, which a column's name or an ordinary word does not look like.
_HEADER_OR_VARIABLE = lazy_regex(r"(?i:authorization|cookie|\w+(?:-\w+)+)|[A-Z]+(?:_[A-Z0-9]+)+")


def may_hold_a_named_value(key: str, siblings: Iterable[str]) -> bool:
    if key in _TYPED_KEYS:
        return any(other in _FIELD_KEYS for other in siblings)
    return bool(_VALUE_KEY.fullmatch(key)) and any(map(_NAME_KEY.fullmatch, siblings))


def implied_by_sibling(members: dict[str, Any], key: str) -> Level:
    """The level of `value` in `{"name": "DB_PASSWORD", "value": "..."}`."""
    if not _VALUE_KEY.fullmatch(key):
        return Level.PLAIN
    if key == "answer" and (type(members[key]) is not str or " " in members[key]):
        return Level.PLAIN  # a sentence, as in the answer to "How do I reset my password?"
    level = Level.PLAIN
    for other in _FIELD_KEYS if key in _TYPED_KEYS else itertools.islice(members, _MAX_MEMBERS):
        name, found = members.get(other), _NAME_KEY.fullmatch(other)
        if found and type(name) is str and _NAME.fullmatch(name):
            name = _KIND_OF_FIELD.sub("", name)
            # Beside `secret_name`, the value is a secret whatever that name is.
            is_secret = (found[1] or "").lower() == "secret"
            level = max(level, Level.SECRET if is_secret else level_of_name(name))
    return level


def item_levels(items: list[Any]) -> list[Level]:
    """The level that each item of a list has through the others."""
    if str not in map(type, items):
        return [Level.PLAIN] * len(items)
    secret = _secret_arguments(items)
    return [
        Level.SECRET if index in secret else _implied_by_neighbour(items, index)
        for index in range(len(items))
    ]


def _secret_arguments(items: list[Any]) -> Container[int]:
    """Which items hold a credential, if the list is a command line."""
    if not all(type(item) is str for item in items) or not any(i[:1] == "-" for i in items):
        return ()
    line = " ".join(items)
    ends = list(itertools.accumulate(len(item) + 1 for item in items))
    spans = command_spans(line, lowered(line))
    found = {bisect.bisect_right(ends, start) for start, _ in spans}
    # An item that is a whole command by itself keeps all but its credential.
    return {i for i in found if not any(command_spans(items[i], lowered(items[i])))}


def _implied_by_neighbour(items: list[Any], index: int) -> Level:
    """The level of the item after `"--password"`, or of the second in `["X-Api-Key", "..."]`."""
    name, item = items[index - 1], items[index]
    if not index or type(name) is not str or type(item) is not str or not _NAME.fullmatch(name):
        return Level.PLAIN
    if name.startswith("-"):
        if name in ("-u", "--user") and ":" in item and not item[0].isdigit():
            return Level.SECRET
        return Level.PLAIN if item.startswith("-") else level_of_name(name)
    if len(items) != 2 or (item.isupper() and _HEADER_OR_VARIABLE.fullmatch(item[:100])):
        return Level.PLAIN
    # Two words, such as ["password", "username"], are more likely a list of fields.
    is_pair = _HEADER_OR_VARIABLE.fullmatch(name) or not item.replace("_", "").isalpha()
    return level_of_name(name) if is_pair else Level.PLAIN
