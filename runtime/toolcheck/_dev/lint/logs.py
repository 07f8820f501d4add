"""What logs will not show."""

from ..._audit.masking.vouching import Shown, shown_at
from ..._base.text.jsontext import JsonPath
from .subject import Conventions, Problems, Subject, about
from .values import Value


def withheld_argument(tool: Subject, _: Conventions) -> Problems:
    holders = {value.parent for value in tool.values}
    for value in tool.values:
        if value.parent is None or value in holders:
            continue
        if shown_at(value.schema, _path(value)) is Shown.WITHHELD:
            fix = 'Add "x-sensitive": false to show it, or "x-sensitive": true if it is private.'
            yield about(value, "will be *** in logs", fix)


def _path(value: Value) -> JsonPath:
    if value.parent is None:
        return ()
    unnamed = 0 if value.parent.is_typed("array") else "*"
    return (*_path(value.parent), unnamed if value.name is None else value.name)
