"""What a person calls each argument, and a call's arguments and amendments in plain lines."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._base.text.jsontext import JsonPath
from .._base.text.messages import say
from .._base.text.strings import as_json, printable
from .._base.values.results import Pending
from .._contracts.contract import Contract
from .._contracts.schema.places import Place
from .._contracts.schema.schema import Schema


def root_of(contract: Contract | None) -> Place:
    """The place of all the arguments. A tool that is gone declares none."""
    return Place.root(Schema(contract.parameters if contract else True), wide=True)


def annotation(place: Place, keyword: str) -> str:
    """The nearest `title` or `description`."""
    return next((str(node[keyword]) for node in place.nodes if node.get(keyword)), "")


def titles_at(place: Place) -> dict[str, str]:
    """For each declared key, in order, its title. Where that is missing or shared, the key."""
    titles = {key: annotation(place.at(key), "title") or key for key in place.declared}
    uses = Counter(titles.values())
    return {key: printable(title if uses[title] == 1 else key) for key, title in titles.items()}


def title_of(root: Place, path: JsonPath) -> str | None:
    """Such as `Lines > 2 > Price`. None if a key on the way is not declared."""
    place, steps = root, list[str]()
    for step in path:
        title = str(step + 1) if isinstance(step, int) else titles_at(place).get(step)
        if title is None:
            return None
        place, steps = place.at(step), [*steps, title]
    return " > ".join(steps)


def titled(
    root: Place, arguments: Mapping[str, Any], spell: Callable[[Any], str] = as_json
) -> list[str]:
    """`Title: value` for each. An undeclared key is quoted, so that it cannot pass for a title."""
    titles = titles_at(root)
    names = dict.fromkeys([*(name for name in titles if name in arguments), *arguments])
    return [f"{titles.get(name) or spell(name)}: {spell(arguments[name])}" for name in names]


def amendment_lines(root: Place, pending: Pending, language: str) -> Iterator[str]:
    """Who changed what, old beside new, and why the call had been waiting. Nothing is masked."""
    titles = titles_at(root)
    for made in pending.amendments:
        reason = f" {as_json(made.reason)}" if made.reason else ""
        yield say("ask.amended", language, who=made.by) + reason
        for name in {**made.before, **made.after}:
            old, new = (
                as_json(values[name]) if name in values else say("ask.left_out", language)
                for values in (made.before, made.after)
            )
            yield f"  {titles.get(name) or as_json(name)}: {old} → {new}"
        for earlier in (text for text in made.earlier_reasons if text not in pending.reasons):
            yield "  " + say("ask.until_then", language, reason=earlier)
