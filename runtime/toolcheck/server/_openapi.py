"""The OpenAPI document, in which each tool has a route with its own request and result schema."""

import copy
import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response

from .._base.text.strings import unused, words
from .._contracts.contract import Contract
from .._contracts.schema.walk import Node, descendants, rebuild
from .._integrations.identity import identify
from ._answers import json_response
from ._service import service_of

_SCHEMAS = "#/components/schemas/"
_ANY_TOOL = "/api/tools/{name}/call"
_WAITING = ["NEED_CONFIRM", "NEED_REVIEW"]
_AS_OBJECT: dict[bool, Node] = {True: {}, False: {"not": {}}}


def describe_tools(app: FastAPI) -> None:
    """`app.openapi()` gets every tool. A request gets those that its caller may use, if any."""
    without_tools = app.openapi

    def with_every_tool() -> dict[str, Any]:
        return _with_tools(without_tools(), _contracts(app))

    async def openapi(request: Request) -> Response:
        service, document = service_of(request), without_tools()
        if caller := await identify(service.authenticate, request):
            offered = service.box.export("mcp", ctx=caller).definitions
            tools = (service.box.tool_named("mcp", tool["name"]) for tool in offered)
            document = _with_tools(document, _contracts(app), {t.name for t in tools if t})
        if prefix := request.scope.get("root_path", "").rstrip("/"):
            document = {**document, "servers": [{"url": prefix}]}
        return json_response(document)

    app.openapi = with_every_tool  # type: ignore[method-assign]
    app.add_route("/openapi.json", openapi, include_in_schema=False)


def _contracts(app: FastAPI) -> list[Contract]:
    return [tool.contract for _, tool in sorted(app.state.service.box.tools.items())]


def _with_tools(
    general: dict[str, Any], contracts: Iterable[Contract], only: set[str] | None = None
) -> dict[str, Any]:
    document, stems = copy.deepcopy(general), set[str]()
    schemas, template = document["components"]["schemas"], general["paths"][_ANY_TOOL]["post"]
    waiting = _result(schemas["Result"], _WAITING, {"$ref": f"{_SCHEMAS}Preview"})
    responses = {**template["responses"], "202": _response(schemas, "WaitingResult", waiting)}
    template = {**template, "responses": responses}
    for contract in contracts:
        # Named among all tools, so that a type has one name whoever asks.
        stems.add(stem := unused(_type_name(contract.name), stems))
        if only is not None and contract.name not in only:
            continue
        arguments = _add(schemas, f"{stem}Arguments", contract.model_parameters)
        data = _add(schemas, f"{stem}Data", True if contract.returns is None else contract.returns)
        # The data is null where it was withheld, or where a person settled the call.
        done = _result(schemas["Result"], ["OK"], {"anyOf": [data, {"type": "null"}]})
        responses = {**template["responses"], "200": _response(schemas, f"{stem}Result", done)}
        if not contract.may_wait:
            del responses["202"]
        document["paths"][_ANY_TOOL.format(name=quote(contract.name, safe=""))] = {
            "post": {
                **template,
                "operationId": f"call{stem}",
                "summary": contract.name,
                "description": contract.description,
                "parameters": [p for p in template["parameters"] if p["in"] != "path"],
                "requestBody": {"required": True, **_json(arguments)},
                "responses": responses,
            }
        }
    return document


def _type_name(name: str) -> str:
    spelt = "".join(word.capitalize() for word in words(name) if word.isascii())
    return spelt if spelt[:1].isalpha() else f"Tool{spelt}"


def _json(schema: Node) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _result(general: dict[str, Any], codes: list[str], data: Node) -> dict[str, Any]:
    """A result with these codes, by which a client can tell what its data is."""
    own = {"code": {"type": "string", "enum": codes}, "data": data}
    properties = general["properties"] | own
    return {"type": "object", "properties": properties, "required": general["required"]}


def _response(schemas: dict[str, Any], wanted: str, result: dict[str, Any]) -> dict[str, Any]:
    schemas[name := unused(wanted, schemas)] = result
    codes = ", ".join(result["properties"]["code"]["enum"])
    return {"description": codes, **_json({"$ref": _SCHEMAS + name})}


def _add(schemas: dict[str, Any], wanted: str, root: Node) -> dict[str, str]:
    """Put a contract's schema and its definitions among the components, and refer to it."""
    name = unused(wanted, schemas)
    schemas[name] = {}
    definitions = root.get("$defs", {}) if isinstance(root, dict) else {}
    names = {}
    for key in definitions:
        names[f"#/$defs/{key}"] = own = unused(name + _type_name(key), schemas)
        schemas[own] = {}
    may_open = not any("unevaluatedProperties" in node for _, node in descendants(root))

    def published(node: Node) -> Node:
        if isinstance(node, bool):
            return node
        kept = {k: v for k, v in node.items() if k != "$defs" and not k.startswith("x-")}
        if "$ref" in kept:
            kept["$ref"] = _SCHEMAS + names[kept["$ref"]]
        if "default" in kept:
            # Generators take a member with a default to be always there, and so require it.
            default = json.dumps(kept.pop("default"), ensure_ascii=False)
            kept["description"] = f"{kept.get('description', '')} Default: {default}".lstrip()
        if may_open and kept.get("type") == "object":
            # Unless it is stated, they take an object to be closed.
            kept.setdefault("additionalProperties", True)
        changed: Node = rebuild(kept, lambda _, child: published(child))
        return changed

    for target, node in [(name, root), *zip(names.values(), definitions.values(), strict=True)]:
        schemas[target] = published(node) if isinstance(node, dict) else _AS_OBJECT[node]
    return {"$ref": _SCHEMAS + name}
