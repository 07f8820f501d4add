"""What a keyword demands, as a message: for errors, docstrings and exported descriptions."""

import re
from collections.abc import Collection
from typing import Any

from ..._base.text.messages import say
from ..._base.text.strings import as_json, printable, shorten
from .walk import ASSERTIONS, CONSTRAINTS, rebuild

_KIND_ORDER = ("string", "integer", "number", "boolean", "array", "object", "null")
# Text that could be taken for another JSON value, or for two members, keeps its quotes.
_BARE_WORD = re.compile(r"(?!(?:true|false|null)$)[^\W\d][\w.:/-]*")
_FORMAT_EXAMPLES = {
    "date": "2026-01-31",
    "date-time": "2026-01-31T09:30:00Z",
    "time": "09:30:00Z",
    "duration": "P1DT12H",
    "uri": "https://example.com/page",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
}


def requirement(keyword: str, node: dict[str, Any], language: str = "en") -> str:
    """What `keyword` of a schema object asks of a value."""
    expected = node[keyword]
    if keyword == "type":
        return type_message([expected] if isinstance(expected, str) else expected, language)
    if keyword in ("enum", "const"):
        members = expected if keyword == "enum" else [expected]
        return say(keyword, language, expected=list_values(members))
    if keyword in ("pattern", "format"):
        message = say(keyword, language, expected=printable(expected))
        example = _FORMAT_EXAMPLES.get(expected) if keyword == "format" else None
        return say("such_as", language, message=message, example=example) if example else message
    if keyword in ASSERTIONS:
        return say(keyword, language, expected=expected)
    if keyword == "contains":
        least, most = node.get("minContains", 1), node.get("maxContains")
        count = f"{least}+" if most is None else f"{least}-{most}"
        return say(keyword, language, count=count, expected=describe(expected))
    if keyword == "not":
        if isinstance(expected, dict) and CONSTRAINTS.intersection(expected) == {"required"}:
            key = "not.together" if len(expected["required"]) > 1 else "not.key"
            return say(key, language, names=list_values(expected["required"]))
        return say(keyword, language, expected=describe(expected))
    return say("schema", language, expected=describe({keyword: expected}))


def type_message(kinds: Collection[str], language: str) -> str:
    shown = [k for k in _KIND_ORDER if k in kinds and not (k == "integer" and "number" in kinds)]
    if not shown:
        return say("false", language)
    expected = say("or", language).join(say(f"kind.{kind}", language) for kind in shown)
    return say("type", language, expected=expected)


def list_values(values: list[Any]) -> str:
    shown = (v if isinstance(v, str) and _BARE_WORD.fullmatch(v) else as_json(v) for v in values)
    return shorten(", ".join(shown), 4000)


def describe(schemas: Any) -> str:
    """The constraints of a schema, or of a list of them, as short JSON."""

    def bare(node: Any) -> Any:
        if isinstance(node, dict):
            node = {keyword: value for keyword, value in node.items() if keyword in CONSTRAINTS}
        return rebuild(node, lambda _, child: bare(child))

    plain = list(map(bare, schemas)) if isinstance(schemas, list) else bare(schemas)
    return shorten(as_json(plain), 600)
