"""Any provider's tool list as the contents of contract files."""

from collections.abc import Iterator
from typing import Any

from .._contract.forms import CONTRACT_KEYS, read_form
from .._schema.walk import rebuild

_CONTAINERS = (
    *("result", "toolConfig", "tool_config", "config", "tools", "functions"),
    *("functionDeclarations", "function_declarations"),
)
_SCHEMA_HOLDERS = ("function", "toolSpec", "parameters", "input_schema", "inputSchema")
# The int64 fields of Gemini's own schema type, which its JSON spells as strings.
_GEMINI_COUNTS = frozenset(
    {"minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"}
)
_GEMINI_SNAKE = {f"{name[:3]}_{name[3:].lower()}": name for name in _GEMINI_COUNTS} | {
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "defs": "$defs",
}


def definitions_in(document: Any, is_gemini: bool = False) -> Iterator[Any]:
    """Each tool in a list, a request, a `tools/list` result, or a single definition."""
    if isinstance(document, list):
        for entry in document:
            yield from definitions_in(entry, is_gemini)
        return
    is_tool = not isinstance(document, dict) or document.keys() & {*_SCHEMA_HOLDERS, "properties"}
    holders = (
        [] if is_tool else [k for k in _CONTAINERS if isinstance(document.get(k), list | dict)]
    )
    for holder in holders:
        yield from definitions_in(document[holder], "eclarations" in holder)
    if not holders:
        is_gemini = isinstance(document, dict) and (is_gemini or _has_capital_type(document))
        yield _from_gemini(document) if is_gemini else document


def is_built_in(definition: Any) -> bool:
    """Whether this is one of the provider's own tools, such as web search, which has no schema."""
    if not isinstance(definition, dict) or definition.keys() & {*_SCHEMA_HOLDERS, "properties"}:
        return False
    kind = definition.get("type")
    if kind is None:
        return len(definition) == 1 and isinstance(next(iter(definition.values())), dict)
    return kind not in ("function", "object")


def as_contract_file(definition: Any, name: str) -> dict[str, Any]:
    """A valid definition in our own form, with its schemas as they were published."""
    values = {"risk": "high", **read_form(definition, name).values}
    return {key: values[key] for key in CONTRACT_KEYS if key in values}


def _has_capital_type(definition: dict[str, Any]) -> bool:
    parameters = definition.get("parameters")
    return isinstance(parameters, dict) and parameters.get("type") == "OBJECT"


def _from_gemini(declaration: dict[str, Any]) -> dict[str, Any]:
    tool = {"type": "function", "name": declaration.get("name")}
    tool["description"] = declaration.get("description")
    for ours, theirs in (("parameters", "parameters"), ("output_schema", "response")):
        as_written = declaration.get(f"{theirs}JsonSchema") or declaration.get(
            f"{theirs}_json_schema"
        )
        tool[ours] = as_written or _from_openapi(declaration.get(theirs))
    return tool


def _from_openapi(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    node = {_GEMINI_SNAKE.get(key, key): value for key, value in node.items() if value is not None}
    if isinstance(node.get("type"), str):
        node["type"] = node["type"].lower()
    if isinstance(node.get("ref"), str):
        node["$ref"] = node.pop("ref").replace("#/defs/", "#/$defs/")
    for key in _GEMINI_COUNTS & node.keys():
        node[key] = int(node[key]) if str(node[key]).isdecimal() else node[key]
    if node.get("type") == "integer" and isinstance(node.get("enum"), list):
        node["enum"] = [int(m) if str(m).removeprefix("-").isdecimal() else m for m in node["enum"]]
    if node.get("format") == "enum":
        del node["format"]
    is_nullable = node.pop("nullable", False)
    node = rebuild(node, lambda _, child: _from_openapi(child))
    return {"anyOf": [node, {"type": "null"}]} if is_nullable else node
