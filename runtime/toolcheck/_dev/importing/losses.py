"""What a file says now, and would no longer say once an import has overwritten it."""

import re
from collections.abc import Iterator
from typing import Any

from ..._base.text.jsontext import JsonPath, pointer
from ..._base.text.strings import as_json, shorten
from ..._contracts.loading.faults import Document
from ..._contracts.loading.files import is_yaml
from ..._contracts.loading.forms import read_form

_COMMENT = re.compile(r"(?:^|[ \t])#[ \t]", re.MULTILINE)


def contract_losses(old: Document, new: dict[str, Any]) -> list[str]:
    """One line for each key or keyword of a contract file that `new` drops or changes."""
    form = read_form(old.value, new["name"])
    own = {key: value for key, value in old.value.items() if key.startswith(("x-", "$comment"))}
    is_bare_schema = form.paths.get("parameters") == ()
    stated = {"risk": "high", **form.values, **({} if is_bare_schema else own)}
    return [*losses(stated, new), *comment_losses(old)]


def comment_losses(old: Document) -> list[str]:
    return ["its comments"] if is_yaml(old.file) and _COMMENT.search(old.text) else []


def losses(old: Any, new: Any, path: JsonPath = ()) -> Iterator[str]:
    """Compared as plain JSON, so that no kind of guard, now or later, can be overlooked."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from losses(value, new[key], (*path, key))
            else:
                yield f"{pointer((*path, key))}: {_shown(value)}"
    elif isinstance(old, list) and isinstance(new, list) and _are_schemas(old, new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, (*path, index))
    elif as_json(old) != as_json(new):
        yield f"{pointer(path)}: {_shown(old)}, which becomes {_shown(new)}"


def _are_schemas(old: list[Any], new: list[Any]) -> bool:
    return len(old) == len(new) and all(isinstance(item, dict) for item in old)


def _shown(value: Any) -> str:
    return shorten(as_json(value), 100)
