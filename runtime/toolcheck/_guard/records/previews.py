"""What the person who decides is shown of a call."""

from collections.abc import Callable, Mapping
from typing import Any

from ..._audit.masking.scrubber import Scrubber
from ..._audit.masking.shapes import mask_text
from ..._base.text.messages import say
from ..._base.text.strings import as_json, printable, shorten, words
from ..._base.values.results import Preview
from ..._contracts.schema.places import Place
from ..compiled import CompiledTool
from ..titles import titled

_LISTED_TARGETS = 20
_VALUE_LENGTH = 120
_LISTED_ITEMS = 10
_SHOWN_DEPTH = 3


def default_preview(tool: CompiledTool, arguments: Any) -> Preview:
    """Every argument, true or masked, in the contract's order. Its targets are the ids among them.

    Each value is cut by itself, so a long one cannot push another out of sight.
    """
    if type(arguments) is not dict:
        arguments = {}
    ordered = {name: arguments[name] for name in tool.argument_names if name in arguments}
    ordered |= arguments
    targets = []
    for key, value in ordered.items():
        if words(key)[-1:] in (["id"], ["ids"]):
            listed = value if isinstance(value, list) else [value]
            targets += [str(member) for member in listed if type(member) in (str, int)]
    summary = say(
        "preview" if ordered else "preview.bare",
        tool.language,
        tool=tool.name,
        arguments=listed_arguments(tool.masker.root, ordered),
    )
    shown = [shorten(printable(target), 2 * _VALUE_LENGTH) for target in targets[:_LISTED_TARGETS]]
    return Preview(summary, shown, len(targets))


def listed_arguments(root: Place, arguments: Mapping[str, Any]) -> str:
    return ", ".join(titled(root, arguments, lambda value: abridged(value, 1)))


def visible(preview: Preview) -> Preview:
    """An application's preview with its invisible characters escaped. It keeps its layout."""

    def escaped(text: str) -> str:
        lines = text.encode(errors="replace").decode().replace("\r\n", "\n").split("\n")
        return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)

    return reworded(preview, escaped)


def masked_preview(preview: Preview, masked_arguments: Any, scrubber: Scrubber) -> Preview:
    """An application's preview, fit to be written down. An id that the arguments show stays."""
    values = masked_arguments.values() if type(masked_arguments) is dict else ()
    ids = {value for value in values if type(value) is str}
    # A value with an invisible character in it stands escaped in the preview.
    escaped = Scrubber(printable(value) for value in scrubber.values if type(value) is str)
    return reworded(preview, lambda t: t if t in ids else mask_text(t, scrubber | escaped))


def reworded(preview: Preview, change: Callable[[str], str]) -> Preview:
    return Preview(change(preview.summary), map(change, preview.targets), preview.count)


def abridged(value: Any, depth: int = 0) -> str:
    """JSON, but for a mark where something is left out."""
    if type(value) is dict and depth < _SHOWN_DEPTH:
        members = [
            f"{abridged(key, depth)}: {abridged(item, depth + 1)}" for key, item in value.items()
        ]
        return "{" + ", ".join(members) + "}"
    if type(value) is list and depth < _SHOWN_DEPTH:
        items = [abridged(item, depth + 1) for item in value[:_LISTED_ITEMS]]
        more = [f"… +{len(value) - _LISTED_ITEMS}"] if len(value) > _LISTED_ITEMS else []
        return "[" + ", ".join(items + more) + "]"
    if type(value) is str:
        return as_json(shorten(value, _VALUE_LENGTH))
    return as_json(value) if type(value) is int else shorten(as_json(value), _VALUE_LENGTH)
