"""What pydantic checks or does to arguments, and a schema cannot: read from its core schema."""

import functools
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from enum import Flag
from typing import Any

from pydantic_core import to_jsonable_python

from ...._base.text.decimals import plain_number
from ...._contracts.schema.walk import CONSTRAINTS
from .originals import name_of

CONVERSIONS = (
    'pydantic converts values, such as "5" to a number, reads loose spellings of dates, UUIDs and '
    "URLs, and drops unknown keys. A contract refuses all that; Toolbox(repair=True) converts the "
    "plainest cases"
)

_BOUNDS = ("gt", "ge", "lt", "le", "multiple_of")
# Keys under which a core schema holds no schema that validates a call.
_NOT_SCHEMAS = frozenset(
    {"metadata", "serialization", "config", "default", "expected", "members", "computed_fields"}
    | {"json_schema_input_schema", "return_schema", "python_schema", "strict_schema"}
)
# pydantic's own validators that only build a value, or whose check the schema states.
_CARRIED = re.compile(
    r"(^|\.)(sequence|deque|defaultdict|path|ip_v[46]_address|(min|max)_length)_validator$"
    r"|(^|\.)(validate_secret_value|pattern_(str|either)_validator|_mapping_schema)|wrap_val$"
    r"|^_SecretField\.|^Secret(Str|Bytes)$"
    r"|^EmailStr\._validate$|_(deque|ordered_dict|counter|defaultdict|mapping)_schema\."
)
_NOT_CARRIED_TYPES = {
    "json": "that the text is JSON of its type",
    "complex": "that the text is a complex number",
    "fraction": "that the text is a fraction",
    "multi-host-url": "that the text is a URL",
}


def differences(node: Any, label: str = "", root: Any = None) -> Iterator[str]:
    """One note for each difference, after the argument or `Model.field` that it concerns.

    `root` is the class whose fields are the arguments, if there is one.
    """
    if isinstance(node, list | tuple):
        for item in node:
            yield from differences(item, label, root)
    if not isinstance(node, dict):
        return
    kind = node.get("type")
    if (owner := _class_of(node)) is not None:
        label = "" if owner is root else owner.__name__
    yield from (f"{label}: {note}" if label else note for note in _own_differences(node))
    for key, member in node.items():
        if key in ("fields", "arguments_schema") and kind not in ("call", "dataclass"):
            named = member.items() if isinstance(member, dict) else ((m["name"], m) for m in member)
            for name, field in named:
                yield from differences(field, f"{label}.{name}".lstrip("."), root)
        elif key == "choices" and isinstance(member, dict):
            yield from differences(list(member.values()), label, root)
        elif key not in _NOT_SCHEMAS and key != "function":
            yield from differences(member, label, root)


def _class_of(node: dict[str, Any]) -> Any:
    """The class that a schema describes. A model's own validators stand around its schema."""
    while str(node.get("type")).startswith("function-") and "schema" in node:
        if not isinstance(node["schema"], dict) or node["schema"].get("type") == "definition-ref":
            return None
        if "ref" not in node and "ref" in node["schema"]:
            return None
        node = node["schema"]
    return node.get("cls") if node.get("type") in ("model", "dataclass", "typed-dict") else None


def _own_differences(node: dict[str, Any]) -> Iterator[str]:
    kind, config = str(node.get("type")), node.get("config", {})
    if kind.startswith("function-"):
        yield from _of_validator(node["function"]["function"])
    elif kind in ("model", "dataclass", "typed-dict"):
        yield from _of_class(node, config)
    elif kind == "str":
        yield from _of_text(node)
    elif kind == "decimal":
        yield from _of_decimal(node)
    elif kind in ("date", "time", "datetime", "timedelta"):
        yield from _of_time(node, kind)
    elif kind in ("set", "frozenset"):
        yield "a repeated item was dropped, and is now refused"
    elif kind == "default" and ("default_factory" in node or _is_opaque(node.get("default"))):
        if node.get("default_factory") not in (list, dict, set, tuple):
            yield "its default is computed, secret or not JSON: left out, the handler gets None"
    elif kind == "enum" and issubclass(node["cls"], Flag):
        yield "a sum of flags is now refused: add each that is allowed to the enum"
    elif kind == "enum" and node.get("missing"):
        yield "values that the enum's _missing_ took are now refused"
    elif kind == "tagged-union" and callable(node["discriminator"]):
        yield f"the discriminator {name_of(node['discriminator'])} must become a rule"
    elif kind == "dict" and node.get("keys_schema", {}).get("type") not in ("str", "any", None):
        yield "its keys reach the handler as text, and any check of them must become a rule"
    elif kind == "bytes":
        yield "it reaches the handler as text, and its length counts characters"
    elif kind in _NOT_CARRIED_TYPES:
        yield f"the check {_NOT_CARRIED_TYPES[kind]} must become a rule"
    if kind == "enum":
        name = name_of(node["cls"])
        yield f"the handler gets the plain value, and not a member of {name}: use {name}(value)"
    yield from _of_written_schema(node.get("metadata") or {})
    alias = node.get("validation_alias", node.get("alias"))
    if isinstance(alias, list):
        yield "it has several names or a path, and the contract takes one name"


def _of_written_schema(metadata: dict[str, Any]) -> Iterator[str]:
    """pydantic shows a schema that was written by hand, and validates as if it were not there."""
    extra = metadata.get("pydantic_js_extra") or {}
    if callable(extra) or CONSTRAINTS & extra.keys():
        yield "what json_schema_extra states is now enforced"
    for key in ("pydantic_js_functions", "pydantic_js_annotation_functions"):
        for function in metadata.get(key, ()):
            owner = name_of(getattr(function, "__self__", function))
            is_pydantics = str(getattr(function, "__module__", "")).startswith("pydantic")
            if owner == "SkipJsonSchema":
                yield "what SkipJsonSchema hides is now refused"
            elif owner == "WithJsonSchema" or not is_pydantics:
                yield f"its schema comes from {owner}: any check that this lacks must become a rule"


def _of_validator(function: Any) -> Iterator[str]:
    keywords = function.keywords if isinstance(function, functools.partial) else {}
    inner = function.func if isinstance(function, functools.partial) else function
    name = getattr(inner, "__qualname__", name_of(inner)).rpartition("<locals>.")[2]
    if str(getattr(inner, "__module__", "")).partition(".")[0] == "pydantic":
        is_number = all(type(value) in (int, float, Decimal) for value in keywords.values())
        is_bound = bool(keywords) and keywords.keys() <= {*_BOUNDS} and is_number
        if is_bound or _CARRIED.search(getattr(inner, "__qualname__", "")):
            return
        name = ", ".join(f"{key}={value}" for key, value in keywords.items()) or name
    elif name == "<lambda>":
        name = f"lambda on line {inner.__code__.co_firstlineno} of {inner.__module__}"
    yield f"the validator {name} must become a rule, or move into the handler if it changes a value"


def _of_class(node: dict[str, Any], config: dict[str, Any]) -> Iterator[str]:
    name = name_of(node.get("cls"))
    hook = node.get("post_init")
    # pydantic sets private attributes through the same hook.
    is_pydantics = name_of(getattr(node.get("cls"), str(hook), None)) == "init_private_attributes"
    if hook and not is_pydantics:
        yield f"any check in {name}.{'__post_init__' if hook is True else hook} must become a rule"
    if node.get("custom_init"):
        yield f"any check in {name}.__init__ must become a rule"
    if config.get("validate_by_name") or config.get("populate_by_name"):
        yield "a field with an alias was also taken by its name, and is not now"
    yield from _of_text({key.removeprefix("str_"): value for key, value in config.items()})


def _of_text(node: dict[str, Any]) -> Iterator[str]:
    for change in ("strip_whitespace", "to_lower", "to_upper", "coerce_numbers_to_str"):
        if node.get(change):
            yield f"{change} is not applied: text is checked and passed on as it is sent"
    pattern = node.get("pattern", "")
    if isinstance(pattern, re.Pattern):
        if pattern.flags & ~re.UNICODE:
            yield "the flags of its pattern are lost: write them into the pattern"
        pattern = pattern.pattern
    if re.search(r"\\[dwb]", pattern.replace("\\\\", ""), re.IGNORECASE):
        yield r"\d, \w and \b in its pattern now match ASCII only"


def _of_decimal(node: dict[str, Any]) -> Iterator[str]:
    if "max_digits" in node and "decimal_places" not in node:
        yield f"max_digits={node['max_digits']} must become a rule"
    for key in (key for key in _BOUNDS if key in node):
        if plain_number(Decimal(str(node[key]))) is None:
            yield f"{key}={node[key]} is rounded to what a float holds"


def _of_time(node: dict[str, Any], kind: str) -> Iterator[str]:
    for key in (key for key in _BOUNDS if key in node):
        yield f"{key}={node[key]} must become a rule"
    if "now_op" in node:
        yield f"the check that it lies in the {node['now_op']} must become a rule"
    zone = node.get("tz_constraint")
    if kind == "datetime" and zone is None:
        yield "a time without an offset, such as Z or +08:00, is now refused"
    elif kind in ("time", "datetime") and zone in (None, "naive"):
        yield f"it reaches the handler as text, since it needs no offset: use {kind}.fromisoformat"
    elif kind == "timedelta":
        yield "it reaches the handler as ISO 8601 text, with no sign or fraction of a second"


def _is_opaque(default: Any) -> bool:
    try:
        json.dumps(to_jsonable_python(default), allow_nan=False)
    except ValueError:
        return True
    return hasattr(default, "get_secret_value")
