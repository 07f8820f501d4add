"""Any provider's tool list as the contents of contract files."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..._base.text.strings import as_json, shorten
from ..._contracts.loading.dialect import LATEST, draft_named, with_numeric_bounds
from ..._contracts.loading.faults import ContractError
from ..._contracts.loading.forms import CONTRACT_KEYS, read_form
from ..._contracts.loading.load import read_contract
from ..._contracts.schema.walk import CONSTRAINTS, rebuild
from .batch import Batch, Imported, SourceError
from .selection import Selection

_CONTAINERS = (
    *("result", "toolConfig", "tool_config", "config", "tools", "functions"),
    *("functionDeclarations", "function_declarations"),
)
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
_SCHEMA_HOLDERS = ("function", "toolSpec", *_SCHEMA_KEYS)
_OTHER_SCHEMA_KEYS = frozenset({"args", "arguments", "params", "inputs", "parameter_definitions"})
# The int64 fields of Gemini's own schema type, which its JSON spells as strings.
_GEMINI_COUNTS = frozenset(
    {"minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"}
)
_GEMINI_SNAKE = {f"{name[:3]}_{name[3:].lower()}": name for name in _GEMINI_COUNTS} | {
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "defs": "$defs",
}


def import_tool_lists(documents: Sequence[Any], stem: str, selection: Selection) -> Batch:
    """The tools of each list, request or `tools/list` page. `stem` names a bare schema."""
    batch = Batch()
    replies = [reply for document in documents for reply in _replies(document)]
    definitions = [definition for reply in replies for definition in definitions_in(reply)]
    if not definitions:
        raise SourceError("there is no tool in it")
    names = [_name_of(definition, stem) for definition in definitions]
    selection.check(names)
    for number, (definition, name) in enumerate(zip(definitions, names, strict=True), 1):
        if not selection.takes([name]):
            continue
        if _is_built_in(definition):
            batch.notes.append(f"skipped entry {number}: a provider's own tool has no schema")
        elif not isinstance(definition, dict):
            batch.problems.append(f"entry {number} is not a tool definition")
        else:
            try:
                batch.tools.append(import_definition(definition, stem))
            except ContractError as error:
                faults = (f"{name}: {fault.path}: {fault.cause}" for fault in error.faults)
                batch.problems += [f"entry {number}: {fault}" for fault in faults]
    cursors = [_next_cursor(reply) for reply in replies]
    if all(cursors):
        batch.problems.append(
            f"the list has more pages: ask for tools/list with the cursor {as_json(cursors[-1])}, "
            "and import that reply too"
        )
    return batch


def import_definition(definition: dict[str, Any], stem: str = "tool") -> Imported:
    """One published tool in our own form. Raises `ContractError` if it makes no valid contract."""
    if _states_no_parameters(definition):
        definition = _without_arguments(definition)
    form = read_form(definition, stem)
    if form.problems:
        # This raises, with each fault at its place in the definition.
        read_contract(definition, name=stem)
    values, notes = {"risk": "high", **form.values}, []
    for key in (key for key in ("parameters", "returns") if isinstance(values.get(key), dict)):
        if "$schema" not in values[key] and draft_named(definition.get("$schema")):
            values[key] = {"$schema": definition["$schema"], **values[key]}
        is_latest = draft_named(values[key].get("$schema")) in (None, LATEST)
        if is_latest and (respelt := _respelt(values[key])) != values[key]:
            values[key] = respelt
            notes.append(f"{key}: an older draft's tuple or exclusive bound is respelt for 2020-12")
    contents = {key: values[key] for key in CONTRACT_KEYS if key in values}
    read_contract(contents)
    return Imported(contents, tuple(notes))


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


def _replies(document: Any) -> Iterator[Any]:
    """The parts of a document that may hold tools. A saved session has other messages too."""
    if isinstance(document, list) and any(map(_is_page, document)):
        for message in document:
            yield from _replies(message)
    elif not (isinstance(document, dict) and "jsonrpc" in document):
        yield document
    elif "error" in document:
        raise SourceError(f"it holds an error reply: {shorten(as_json(document['error']), 200)}")
    elif isinstance(document.get("result"), dict) and "tools" in document["result"]:
        yield document["result"]


def _is_page(entry: Any) -> bool:
    return isinstance(entry, dict) and bool(entry.keys() & {"jsonrpc", "nextCursor", "next_cursor"})


def _next_cursor(reply: Any) -> Any:
    page = reply.get("result", reply) if isinstance(reply, dict) else None
    return (page.get("nextCursor") or page.get("next_cursor")) if isinstance(page, dict) else None


def _name_of(definition: Any, stem: str) -> str:
    return str(read_form(definition, stem).values.get("name", stem))


def _is_built_in(definition: Any) -> bool:
    """Whether this is one of the provider's own tools, such as web search, which has no schema."""
    if not isinstance(definition, dict) or definition.keys() & {*_SCHEMA_HOLDERS, "properties"}:
        return False
    kind = definition.get("type")
    if kind is None:
        return len(definition) == 1 and isinstance(next(iter(definition.values())), dict)
    return kind not in ("function", "object")


def _states_no_parameters(definition: dict[str, Any]) -> bool:
    """Whether a named tool has no schema under any key, which every provider reads as none."""
    tool = definition.get("toolSpec", definition)
    if not isinstance(tool, dict) or "name" not in tool or tool.get("type") == "function":
        return False
    if any(tool.get(key) is not None for key in _SCHEMA_HOLDERS):
        return False
    # A schema under a key that we do not know must not pass for a tool without parameters.
    others = [value for key, value in tool.items() if not key.lower().startswith("output")]
    has_schema = any(isinstance(value, dict) and CONSTRAINTS & value.keys() for value in others)
    is_schema = tool.get("type") == "object" or CONSTRAINTS & (tool.keys() - {"type"})
    return not (has_schema or is_schema or tool.keys() & _OTHER_SCHEMA_KEYS)


def _without_arguments(definition: dict[str, Any]) -> dict[str, Any]:
    """The tool as a flat function, the form in which a schema may be left out."""
    tool = definition.get("toolSpec", definition)
    return {**{k: v for k, v in tool.items() if k not in _SCHEMA_KEYS}, "type": "function"}


def _respelt(node: Any) -> Any:
    """A schema with the two old spellings that 2020-12 refuses, and whose meaning is certain."""
    node = rebuild(node, lambda _, child: _respelt(child))
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("items"), list) and "prefixItems" not in node:
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    return with_numeric_bounds(node)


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
