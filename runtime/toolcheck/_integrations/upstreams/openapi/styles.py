"""Values as text: exact JSON, and OpenAPI's styles for parameters and forms.

Whatever a server could not tell from the syntax around it is refused, and never sent changed.
"""

import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TypeAlias

from ...._base.text.decimals import plain_number
from ...._base.text.jsontext import JsonPath
from ...._contracts.request import Style, is_json

Escape: TypeAlias = Callable[[str], str]

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


class Unsendable(Exception):
    """A valid value has no place in the request. It holds a message's key and its fields."""

    def __init__(self, key: str, **fields: str) -> None:
        super().__init__(key)
        self.key, self.fields = key, fields


def json_text(
    value: Any, takes_text: Callable[[JsonPath], bool] = lambda _: False, path: JsonPath = ()
) -> str:
    """JSON with every digit of a `Decimal`.

    Most servers read a number into a float. So one that a float would round is written as text
    wherever `takes_text` says that the schema allows it.
    """
    if isinstance(value, dict):
        members = ((json_text(k), json_text(v, takes_text, (*path, k))) for k, v in value.items())
        return "{" + ",".join(map(":".join, members)) + "}"
    if isinstance(value, list):
        items = (json_text(item, takes_text, (*path, index)) for index, item in enumerate(value))
        return "[" + ",".join(items) + "]"
    if isinstance(value, Decimal):
        return f'"{value:f}"' if plain_number(value) is None and takes_text(path) else f"{value:f}"
    return json.dumps(value, ensure_ascii=False)


def as_text(value: Any) -> str:
    """No style says how to write a list or an object within another, so that is JSON."""
    if isinstance(value, float):
        value = Decimal(repr(value))  # without an exponent, which many servers do not read
    return value if isinstance(value, str) else json_text(value)


def in_place(name: str, value: Any, style: Style, escape: Escape) -> str:
    """A parameter of the path or a header: in the style `simple`, `label` or `matrix`."""
    if style.content_type:
        return escape(_document(value, style.content_type))
    if style.style == "matrix":
        found = pairs(name, value, Style(explode=bool(style.explode)), escape)
        return "".join(f";{key}={text}" if text else f";{key}" for key, text in found)
    prefix = "." if style.style == "label" else ""
    separator = prefix if prefix and style.explode else ","
    if isinstance(value, dict) and style.explode:
        members = (
            f"{_item(name, key, separator + '=', escape)}={_item(name, member, separator, escape)}"
            for key, member in value.items()
        )
        return prefix + separator.join(members)
    return prefix + _joined(name, value, separator, escape)


def pairs(name: str, value: Any, style: Style, escape: Escape) -> list[tuple[str, str]]:
    """A parameter of the query or a cookie, or a field of a form. Null is left out."""
    if value is None:
        return []
    if style.content_type:
        return [(escape(name), escape(_document(value, style.content_type)))]
    if style.style == "deepObject":
        found = list(_bracketed(name, name, value))
    elif not _explodes(style):
        return [
            (escape(name), _joined(name, value, _SEPARATORS.get(style.style or "", ","), escape))
        ]
    elif isinstance(value, dict):
        found = [(key, member) for key, member in value.items() if member is not None]
    else:
        found = [(name, item) for item in (value if isinstance(value, list) else [value])]
    if any(item is None for _, item in found):
        raise Unsendable("http.separator", name=name, separator='"&"')
    return [(escape(key), escape(as_text(item))) for key, item in found]


def spreads(value: Any, style: Style) -> bool:
    """Whether the keys of a value become parameters of their own."""
    is_flat = not style.content_type and style.style != "deepObject"
    return isinstance(value, dict) and is_flat and _explodes(style)


def _explodes(style: Style) -> bool:
    return style.style in (None, "form", "cookie") if style.explode is None else style.explode


def _document(value: Any, media_type: str) -> str:
    return json_text(value) if is_json(media_type) else as_text(value)


def _bracketed(name: str, key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """`items[0][price]`, as Stripe, Rails and PHP read it. OpenAPI defines only the first level."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _bracketed(name, f"{key.removesuffix('[]')}[{index}]", item)
    elif isinstance(value, dict):
        for step, member in value.items():
            if member is not None:
                yield from _bracketed(name, f"{key}[{_item(name, step, '[]', str)}]", member)
    else:
        yield key, value


def _joined(name: str, value: Any, separator: str, escape: Escape) -> str:
    if isinstance(value, dict):
        value = [part for member in value.items() for part in member]
    if not isinstance(value, list):
        return escape(as_text(value))
    between = separator if separator in ",." else escape(separator)
    return between.join(_item(name, item, separator, escape) for item in value)


def _item(name: str, item: Any, separators: str, escape: Escape) -> str:
    """Escaping a separator would not help, since servers split a value after unescaping it."""
    text = as_text(item)
    if item is None or any(separator in text for separator in separators):
        raise Unsendable(
            "http.separator", name=name, separator=" / ".join(map(json.dumps, separators))
        )
    return escape(text)
