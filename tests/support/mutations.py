"""Random schemas, changes to them, and calls. None of it uses the product's own value maker."""

import copy

from toolcheck._contracts.schema.walk import descendants

KEYS = ("a", "b", "c", "d")
TEXTS = ("", "a", "b", "ab", "abc", "A1", "12", "123", "1234", "abcdef", "x-1", "2026-01-31")
NUMBERS = (-2, -1, 0, 1, 2, 3, 4, 5, 6, 10, 0.5, 2.5)
SCALARS = (*TEXTS, *NUMBERS, "a@b.co", True, False, None)
PATTERNS = ("^[a-z]+$", "^[a-z]*$", r"^\d{2,3}$", r"^\d+$", "^a", "b", r"^(?=.*\d)\w+$", "^.{0,3}$")
TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")

_SETTINGS = {
    "string": {
        "minLength": (0, 1, 2, 3),
        "maxLength": (2, 3, 4, 10),
        "pattern": PATTERNS,
        "format": ("date", "email", "colour"),
        "enum": (["a", "b"], ["a", "ab", "12"], ["a"]),
    },
    "number": {
        "minimum": (-1, 0, 1, 2),
        "maximum": (3, 5, 10),
        "exclusiveMinimum": (0, 1),
        "exclusiveMaximum": (5, 6),
        "multipleOf": (0.5, 1, 2),
    },
    "array": {
        "minItems": (0, 1, 2),
        "maxItems": (1, 2, 3),
        "uniqueItems": (True, False),
        "contains": ({"type": "string"}, {"minimum": 2}),
        "maxContains": (1, 2),
        "prefixItems": ([{"type": "string"}], [{"type": "integer"}, {"maxLength": 2}]),
    },
    "object": {
        "required": (["a"], ["b"], ["a", "b"], []),
        "additionalProperties": (False, False, {"type": "integer"}, {"type": "string"}),
        "unevaluatedProperties": (False,),
        "patternProperties": ({"^x-": {"type": "string"}}, {"^x-": {"type": "integer"}}),
        "propertyNames": ({"maxLength": 1}, {"enum": ["a", "b"]}),
        "minProperties": (1, 2),
        "maxProperties": (1, 2, 3),
        "dependentRequired": ({"a": ["b"]}, {"b": ["a"]}),
        "dependentSchemas": ({"a": {"required": ["b"]}}, {"b": {"maxProperties": 2}}),
        "not": ({"required": ["a", "b"]}, {"required": ["b"]}),
    },
}
_SETTINGS["integer"] = _SETTINGS["number"]


def random_parameters(rng):
    definitions = {"Leaf": _node(rng, 1, ()), "Tree": _object(rng, 1, ("Leaf",))}
    definitions["Tree"]["properties"]["d"] = {"type": "array", "items": {"$ref": "#/$defs/Tree"}}
    return {**_object(rng, 2, tuple(definitions)), "$defs": definitions}


def _node(rng, depth, names):
    shapes = ["string", "string", "integer", "number", "boolean"] + ["ref"] * 3 * bool(names)
    shape = rng.choice(
        shapes + ["object", "object", "array", "anyOf", "oneOf", "allOf"] * bool(depth)
    )
    if shape == "ref":
        return {"$ref": f"#/$defs/{rng.choice(names)}"}
    if shape == "object":
        return _object(rng, depth - 1, names)
    if shape.endswith("Of"):
        make = _object if shape == "allOf" or rng.random() < 0.3 else _node
        return {shape: [make(rng, depth - 1, names) for _ in range(2)]}
    node = {"type": shape, **({"items": _node(rng, depth - 1, names)} if shape == "array" else {})}
    for _ in range(rng.randrange(3)):
        _set_keyword(rng, node)
    return node


def _object(rng, depth, names):
    keys = KEYS[: rng.randrange(2, 4)]
    node = {"type": "object", "properties": {key: _node(rng, depth, names) for key in keys}}
    for _ in range(rng.randrange(3)):
        _set_keyword(rng, node)
    if rng.random() < 0.15:
        node["if"] = {"required": ["a"]}
        node[rng.choice(["then", "else"])] = {"properties": {"b": _node(rng, 0, names)}}
    return node


def _set_keyword(rng, node):
    kind = node["type"] if isinstance(node.get("type"), str) else rng.choice(TYPES)
    settings = _SETTINGS.get(kind, {"const": (True, None)})
    keyword = rng.choice(sorted(settings))
    node[keyword] = copy.deepcopy(rng.choice(settings[keyword]))


def mutated(rng, parameters):
    """The schema with one change, and the path of the subschema that has it."""
    changed = copy.deepcopy(parameters)
    path, node = rng.choice(list(descendants(changed)))
    how = rng.choice(["set", "set", "set", "unset", "type", "add", "drop", "swap"])
    removable = sorted(node.keys() - {"$defs"})
    union = next((k for k in ("anyOf", "oneOf", "allOf") if k in node), None)
    if how == "unset" and removable:
        del node[rng.choice(removable)]
    elif how == "type" and path:
        node["type"] = rng.choice([rng.choice(TYPES), rng.sample(TYPES, 2)])
    elif how == "add" and (union or "properties" in node):
        if union:
            node[union].append(_node(rng, 1, ()))
        else:
            node["properties"][rng.choice(KEYS)] = _node(rng, 1, ())
    elif how == "drop" and node.get("properties"):
        del node["properties"][rng.choice(sorted(node["properties"]))]
    elif how == "swap" and union:
        node[rng.choice(["anyOf", "oneOf", "allOf"])] = node.pop(union)
    else:
        _set_keyword(rng, node)
    return changed, path


def random_value(rng, node, definitions, depth=0):
    """A value shaped like the schema, with declared properties only. It need not be valid."""
    parts = [node] if isinstance(node, dict) else []
    for part in parts:
        more = [definitions[part["$ref"].split("/")[-1]]] if "$ref" in part else []
        more += part.get("allOf", [])
        more += [rng.choice(part[k]) for k in ("anyOf", "oneOf") if k in part]
        parts += more
    kind = next((part["type"] for part in parts if "type" in part), None)
    if kind == "object":
        members = {}
        for part in parts:
            members |= part.get("properties", {})
            if isinstance(part.get("additionalProperties"), dict):
                members["z"] = part["additionalProperties"]
            if "patternProperties" in part:
                members["x-1"] = part["patternProperties"]["^x-"]
        required = [key for part in parts for key in part.get("required", ())]
        return {
            key: random_value(rng, member, definitions, depth + 1)
            for key, member in members.items()
            if key in required or rng.random() < 0.55
        }
    if kind == "array":
        item = next(part["items"] for part in parts if "items" in part)
        length = rng.randrange(4 if depth < 4 else 1)
        return [random_value(rng, item, definitions, depth + 1) for _ in range(length)]
    pools = {"string": (*TEXTS, "a@b.co"), "integer": NUMBERS, "number": NUMBERS}
    return rng.choice((True, False) if kind == "boolean" else pools.get(kind, SCALARS))
