"""Rich types in generated models.

The generator is told of them as classes of a module that does not exist. Its output then gets the
real names, so that a key called `date` keeps its attribute and cannot hide the type.
"""

import re
from collections.abc import Collection
from typing import Any

from ..._contracts.schema.rich import TYPES

MODULE = "stdlib_"

_BY_CLASS = {kind.__name__.capitalize(): kind for kind in TYPES.values()}
DEFINITIONS = {
    f"{MODULE}.{name}": {"type": "object", "properties": {"unused": {}}} for name in _BY_CLASS
}
# A reference, or else a docstring or a string, which is someone's text unless `cast` is given it.
_REFERENCE = rf"\b{MODULE}\.({'|'.join(_BY_CLASS)})\b"
_SOURCE = re.compile(
    rf'''(?P<cast>\bcast\(\s*"(?:\\.|[^"\\])*")|"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\])*"'''
    rf"|'(?:\\.|[^'\\])*'|(?P<code>{_REFERENCE})",
    re.DOTALL,
)


def rich_type(format_name: str) -> dict[str, Any]:
    """The type for one of the rich formats, as a schema for the generator."""
    return {"$ref": f"#/$defs/{MODULE}.{TYPES[format_name].__name__.capitalize()}"}


def with_real_names(source: str, taken: Collection[str]) -> tuple[str, set[tuple[str, str]]]:
    """`source` with the real types, and their imports. A `taken` name gets its module too."""
    imports = set[tuple[str, str]]()

    def real_name(reference: re.Match[str]) -> str:
        kind = _BY_CLASS[reference[1]]
        if kind.__name__ in taken:
            imports.add((kind.__module__, ""))
            return f"_{kind.__module__}.{kind.__name__}"
        imports.add((kind.__module__, kind.__name__))
        return kind.__name__

    def in_code(found: re.Match[str]) -> str:
        is_code = found["cast"] or found["code"]
        return re.sub(_REFERENCE, real_name, found[0]) if is_code else found[0]

    return _SOURCE.sub(in_code, source), imports
