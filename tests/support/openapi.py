"""What an OpenAPI document itself says of a request. It uses nothing of toolcheck."""

from typing import Any, NamedTuple

import jsonschema_rs
import referencing
from referencing.jsonschema import DRAFT202012

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")


class Operation(NamedTuple):
    method: str
    url: str
    parameters: list[dict[str, Any]]
    content: dict[str, Any]
    needs_body: bool


class Original:
    def __init__(self, document):
        self.document = _respelt(document)
        resource = DRAFT202012.create_resource(self.document)
        self._registry = referencing.Registry().with_resource("urn:api", resource)
        self._compiled = jsonschema_rs.Registry([("urn:api", self.document)])

    def resolved(self, value):
        while "$ref" in value:
            value = self._registry.resolver().lookup(value["$ref"]).contents
        return value

    def operations(self):
        for url, item in self.document["paths"].items():
            for method in item.keys() & METHODS:
                stated = [*item.get("parameters", ()), *item[method].get("parameters", ())]
                latest = {(p["in"], p["name"]): p for p in map(self.resolved, stated)}
                body = self.resolved(item[method].get("requestBody", {}))
                content, is_needed = body.get("content", {}), body.get("required", False)
                yield Operation(method.upper(), url, list(latest.values()), content, is_needed)

    def examples(self, holder):
        """The examples of a parameter or a media type."""
        named = [self.resolved(example) for example in holder.get("examples", {}).values()]
        single = [holder["example"]] if "example" in holder else []
        return [*single, *(example["value"] for example in named if "value" in example)]

    def accepts(self, schema, value):
        return jsonschema_rs.Draft202012Validator(
            schema, registry=self._compiled, validate_formats=True, offline=True
        ).is_valid(value)


def _respelt(value):
    """A document with absolute references, and with 3.0's `nullable` as a union."""
    if isinstance(value, list):
        return [_respelt(item) for item in value]
    if not isinstance(value, dict):
        return value
    node = {key: _respelt(member) for key, member in value.items()}
    if isinstance(node.get("$ref"), str):
        node["$ref"] = "urn:api" + node["$ref"]
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node
