"""Values whose name is data too, as in lists of headers, variables and command-line arguments."""

import re
from typing import Any

from .keynames import Level, level_of_name

VALUE_KEYS = frozenset(
    {"value", "values", "val", "Value", "Values", "ParameterValue", "new_value", "secretValue"}
    | {"text"}
)
_NAME_KEYS = ("name", "key", "Name", "Key", "ParameterKey", "header", "field", "label", "type")
_FIELD_KEYS = ("selector", "locator", "element")  # the field of a web page that is typed into
_NAME = re.compile(r"""[\w./ #=\[\]"'-]{1,100}""")
# A header's or a variable's name, which a column's name or an ordinary word does not look like.
_HEADER_OR_VARIABLE = re.compile(r"(?i:authorization|cookie|\w+(?:-\w+)+)|[A-Z]+(?:_[A-Z0-9]+)+")


def implied_by_sibling(members: dict[str, Any], key: str) -> Level:
    """The level of `value` in `{"name": "DB_PASSWORD", "value": "..."}`."""
    if key not in VALUE_KEYS:
        return Level.PLAIN
    names = map(members.get, _FIELD_KEYS if key == "text" else _NAME_KEYS + _FIELD_KEYS)
    levels = (level_of_name(name) for name in names if type(name) is str and _NAME.fullmatch(name))
    return max(levels, default=Level.PLAIN)


def implied_by_neighbour(items: list[Any], index: int) -> Level:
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
