"""Each provider's documented rules, as checks. They share no code or table with the exporter."""

import re

OPENAI_FORMATS = {
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
}
BASE = {"type", "description", "title", "properties", "required", "additionalProperties", "items"}
BASE |= {"enum", "anyOf", "$ref", "$defs"}
NUMERIC = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}


def unpack(target, definitions):
    """(name, description, schema or None, strict) for each tool."""
    if target == "gemini":
        declared = [tool for group in definitions for tool in group["functionDeclarations"]]
        return [
            (t["name"], t["description"], t.get("parametersJsonSchema"), False) for t in declared
        ]
    unpacked = []
    for entry in definitions:
        tool = entry.get("function") or entry.get("toolSpec") or entry
        schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema")
        schema = schema["json"] if target == "bedrock" else schema
        unpacked.append((tool["name"], tool["description"], schema, tool.get("strict", False)))
    return unpacked


def nodes(schema, depth=1):
    if not isinstance(schema, dict):
        return
    yield schema, depth
    for key in ("properties", "patternProperties", "dependentSchemas"):
        for child in schema.get(key, {}).values():
            yield from nodes(child, depth + 1)
    for child in schema.get("$defs", {}).values():
        yield from nodes(child)
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for child in schema.get(key, ()):
            yield from nodes(child, depth)
    for key in ("items", "additionalProperties", "not", "if", "then", "else", "propertyNames"):
        yield from nodes(schema.get(key), depth + 1)


def types(node):
    return [node["type"]] if isinstance(node.get("type"), str) else node.get("type", [])


def is_recursive(schema):
    def reaches(node, trail):
        names = {n["$ref"].rpartition("/")[2] for n, _ in nodes(node) if "$ref" in n}
        return any(n in trail or reaches(schema["$defs"][n], trail | {n}) for n in names)

    return reaches({k: v for k, v in schema.items() if k != "$defs"}, frozenset())


def check_request(target, definitions):
    tools = unpack(target, definitions)
    assert len({name for name, *_ in tools}) == len(tools)
    for name, description, schema, strict in tools:
        check_tool(target, name, description, schema, strict)
    strict_schemas = [schema for *_, schema, strict in tools if strict]
    if target == "openai-responses":
        assert all(isinstance(tool["strict"], bool) for tool in definitions)
    if target == "deepseek":
        assert len(strict_schemas) in (0, len(tools))
    if target in ("anthropic", "bedrock"):
        every = [node for schema in strict_schemas for node, _ in nodes(schema)]
        optional = [
            k for n in every for k in n.get("properties", ()) if k not in n.get("required", ())
        ]
        assert len(strict_schemas) <= 20
        assert len(optional) <= 24
        assert sum("anyOf" in n or isinstance(n.get("type"), list) for n in every) <= 16


def check_tool(target, name, description, schema, strict):
    name_rule = {
        "anthropic": r"[A-Za-z0-9_-]{1,128}",
        "gemini": r"[A-Za-z_][A-Za-z0-9_-]{0,63}",
        "mcp": r"[A-Za-z0-9_.-]{1,128}",
    }.get(target, r"[A-Za-z0-9_-]{1,64}")
    assert re.fullmatch(name_rule, name)
    assert description.strip()
    if schema is None:
        assert target in ("gemini", "deepseek")
        return
    assert schema["type"] == "object"
    assert isinstance(schema["properties"], dict)
    if target != "mcp":
        assert not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}
    if target == "bedrock" and not strict and not is_recursive(schema):
        assert schema.keys() <= {"type", "properties", "required"}
    for node, depth in nodes(schema):
        assert not [keyword for keyword in node if keyword.startswith("x-")]
        assert "$ref" not in node or node["$ref"].removeprefix("#/$defs/") in schema["$defs"]
        assert "array" not in types(node) or isinstance(node["items"], dict)
        for key in node.get("properties", ()):
            if target in ("anthropic", "bedrock"):
                assert re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", key)
            if target == "gemini":
                assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", key)
        if target == "gemini":
            check_gemini(node)
        if strict:
            check_strict(target, node, depth)
    if target == "gemini" or (strict and target in ("anthropic", "bedrock")):
        assert not is_recursive(schema)


def check_gemini(node):
    assert node.keys() <= BASE | {"format", "minimum", "maximum", "minItems", "maxItems"}
    assert not isinstance(node.get("type"), list)
    assert all(isinstance(member, str) and member for member in node.get("enum", ()))
    assert set(node.get("required", ())) <= set(node.get("properties", ()))
    assert "$ref" not in node or all(key.startswith("$") for key in node)


def check_strict(target, node, depth):
    assert node.keys() & {"type", "anyOf", "$ref"}
    assert "$ref" not in node or len(node) == 1
    assert "anyOf" not in node or not node.keys() & {"type", "properties", "enum"}
    assert not re.search(r"\(\?<?[=!]", node.get("pattern", ""))
    assert not any(isinstance(member, dict | list) for member in node.get("enum", ()))
    if "object" in types(node):
        assert node["additionalProperties"] is False
    if target in ("anthropic", "bedrock"):
        assert node.keys() <= BASE | {"pattern", "format", "minItems", "default", "const"}
        assert node.get("format", "uri") in OPENAI_FORMATS | {"uri"}
        assert node.get("minItems", 0) <= 1
        assert not re.search(r"\\[bB1-9]", node.get("pattern", ""))
        return
    if "object" in types(node):
        assert set(node["required"]) == set(node["properties"])
    if target == "deepseek":
        assert node.keys() <= BASE | NUMERIC | {"pattern", "format"}
        assert node.get("format", "email") in {"email", "hostname", "ipv4", "ipv6", "uuid"}
        assert "object" not in types(node) or node["properties"]
        assert len(types(node)) < 2 or not {"object", "array"} & set(types(node))
        assert all("type" in branch for branch in node.get("anyOf", ()))
    else:
        assert node.keys() <= BASE | NUMERIC | {"pattern", "format", "minItems", "maxItems"}
        assert node.get("format", "email") in OPENAI_FORMATS
        assert depth <= 10
