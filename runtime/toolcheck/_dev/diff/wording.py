"""Changes to the words that a model or a person reads, each shown as it was and as it is."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import as_json
from ..._contracts.contract import Contract
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.walk import MAPS, Node, descendants
from ..samples.joined import spelling
from . import rules
from .rules import Change

_KEYWORDS = ("description", "title", "x-message", "examples", "example")
# How many unchanged characters are shown on each side of a change in a long text.
_CONTEXT = 80


def wording_changes(old: Contract, new: Contract) -> Iterator[Change]:
    if old.description != new.description:
        message = in_words("the description", old.description or None, new.description or None)
        yield Change(rules.WORDING_CHANGED, "description", message)
    if old.summary != new.summary:
        message = in_words("the summary", old.summary or None, new.summary or None)
        yield Change(rules.WORDING_CHANGED, "summary", message)
    for key in ("errors", "confirm_when", "review_when"):
        yield from _in_messages(key, getattr(old, key), getattr(new, key))
    for key in ("parameters", "returns"):
        yield from _in_schema(key, getattr(old, key), getattr(new, key))
    if old.examples != new.examples:
        yield Change(rules.WORDING_CHANGED, "examples", "the examples changed")


def _in_messages(key: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Change]:
    for name in (name for name in new if name in old and old[name] != new[name]):
        message = in_words(f"the message of {name}", old[name], new[name])
        yield Change(rules.WORDING_CHANGED, key, message, path=(name,))


def _in_schema(key: str, old: Node | None, new: Node | None) -> Iterator[Change]:
    before, after = _wordings(old), _wordings(new)
    # Words that only moved, as into a shared definition, are no news.
    known = {spelling(text) for place, text in before.items() if place not in after}
    kept = {spelling(text) for place, text in after.items() if place not in before}
    nodes = dict(descendants(new or False))
    for place in {**after, **before}:
        was, now = (before.get(place), after.get(place))
        path, keyword = place
        is_moved = spelling(now) in known if was is None else now is None and spelling(was) in kept
        if spelling(was) != spelling(now) and not is_moved and path in nodes:
            message = in_words(f"the {keyword} of {_name(path) or key}", was, now)
            yield Change(rules.WORDING_CHANGED, key, message, keyword=keyword, node=nodes[path])


def _wordings(root: Node | None) -> dict[tuple[JsonPath, str], Any]:
    return {
        (path, keyword): node[keyword]
        for path, node in descendants(root or False)
        for keyword in _KEYWORDS
        if keyword in node
    }


def _name(path: JsonPath) -> str:
    """The names of the properties and definitions along a path through a schema."""
    steps = iter(path)
    return dotted(tuple(next(steps) for step in steps if step in MAPS))


def in_words(subject: str, old: Any, new: Any) -> str:
    """A change, with the old beside the new. None stands for absence."""
    if old is None:
        return f"{subject} is new: {as_json(new)}"
    if new is None:
        return f"{subject} is gone: {as_json(old)}"
    if isinstance(old, str) and isinstance(new, str):
        old, new = _around_the_change(old, new)
    return f"{subject} changed from {as_json(old)} to {as_json(new)}"


def _around_the_change(old: str, new: str) -> tuple[str, str]:
    """Both texts without a long common start and end. What changed is never cut."""
    start = _common_length(old, new)
    end = _common_length(old[start:][::-1], new[start:][::-1])

    def cut(text: str) -> str:
        if end > 2 * _CONTEXT:
            text = text[: _CONTEXT - end] + "..."
        return "..." + text[start - _CONTEXT :] if start > 2 * _CONTEXT else text

    return cut(old), cut(new)


def _common_length(first: str, second: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
