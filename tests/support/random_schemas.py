"""Seeded random schemas, with values that often fit them and sometimes do not."""

KEYS = (
    *("a", "b", "kind", "row-id", "row_id", "_id", "class", "list", "str", "schema", "json"),
    *(
        "model_config",
        "model_x",
        "ＩＤ",
        "ID",
        "订单",
        "",
        "1st",
        "$ref",
        "title",
        "Result",
        "self",
    ),
    *("properties", "a b", "None", "shared", "__class__", "copy", "type"),
)
SCALARS = (
    *(None, True, False, 0, 1, -3, 5.0, 2.5, 2**53 + 1, 1e22),
    *("", "a", "A", "5", "true", "null", "x\n", "订", "2026-01-31", "HTTP://Example.com", "P1M"),
)
LEAVES = (
    {},
    {"type": "string"},
    {"type": "integer"},
    {"type": "number"},
    {"type": "boolean"},
    {"type": "null"},
    {"type": ["string", "null"]},
    {"type": ["integer", "boolean"]},
    {"type": ["array", "string"]},
    {"type": "object"},
    {"type": "string", "maxLength": 1},
    {"type": "string", "pattern": "^(?!a).*$"},
    {"type": "string", "format": "date"},
    {"type": "string", "format": "uri"},
    {"type": "string", "format": "duration"},
    {"type": "integer", "exclusiveMinimum": 0},
    {"minimum": 1},
    {"enum": ["a", "A", 1, True, None]},
    {"enum": [5.0, 2.5]},
    {"type": "string", "enum": ["a", "true"]},
    {"const": "a"},
)


def random_parameters(rng):
    definitions = {"Node": _object(rng, 1), "Leaf": dict(rng.choice(LEAVES))}
    root = _object(rng, 3)
    if rng.random() < 0.1:
        root = {"type": "object", rng.choice(["anyOf", "oneOf", "allOf"]): [root, _object(rng, 1)]}
    return {**root, "$defs": definitions}


def _schema(rng, depth):
    roll = rng.random() if depth else rng.random() * 0.45
    if roll < 0.38:
        schema = dict(rng.choice(LEAVES))
    elif roll < 0.45:
        schema = {"$ref": rng.choice(["#/$defs/Node", "#/$defs/Leaf"])}
    elif roll < 0.62:
        schema = _object(rng, depth - 1)
    elif roll < 0.72:
        schema = {"type": "array", "items": _schema(rng, depth - 1)}
    elif roll < 0.75:
        schema = {
            "type": "array",
            "prefixItems": [_schema(rng, depth - 1)],
            "items": _schema(rng, 0),
        }
    elif roll < 0.79:
        schema = {"type": "object", "additionalProperties": _schema(rng, depth - 1)}
    else:
        make = rng.choice([_schema, _object])
        branches = [make(rng, depth - 1) for _ in range(rng.randint(1, 3))]
        schema = {rng.choice(["anyOf", "anyOf", "oneOf", "allOf"]): branches}
    if rng.random() < 0.2:
        schema["default"] = rng.choice([*SCALARS, [], {}, ["a"]])
    return schema


def _object(rng, depth):
    keys = rng.sample(KEYS, rng.randint(1, 4))
    schema = {"type": "object", "properties": {key: _schema(rng, depth) for key in keys}}
    schema["required"] = [key for key in keys if rng.random() < 0.35]
    roll = rng.random()
    if roll < 0.55:
        schema["additionalProperties"] = False
    elif roll < 0.6:
        schema["unevaluatedProperties"] = False
    elif roll < 0.65:
        schema |= {"patternProperties": {"^r": _schema(rng, 0)}, "additionalProperties": False}
    roll = rng.random()
    if roll < 0.05:
        schema["not"] = {"required": keys[:2]}
    elif roll < 0.1:
        schema |= {"if": {"required": keys[:1]}, "then": {"required": keys[-1:]}}
    elif roll < 0.13:
        schema["anyOf"] = [{"required": [key]} for key in keys]
    return schema


def random_value(rng, schema, root=None, depth=5, stray=0.1):
    """`stray` is the chance that an object gets a key which its schema does not declare."""
    root = root or schema
    if not depth or rng.random() < 0.02:
        return rng.choice([*SCALARS, [], {}])

    def below(sub, less=1):
        return random_value(rng, sub, root, depth - less, stray)

    if "$ref" in schema:
        return below(root["$defs"][schema["$ref"].rpartition("/")[2]], 0)
    if "properties" in schema:
        members = schema["properties"].items()
        value = {
            k: below(sub) for k, sub in members if k in schema["required"] or rng.random() < 0.6
        }
        return ({rng.choice(KEYS): rng.choice(SCALARS)} if rng.random() < stray else {}) | value
    if "allOf" in schema:
        parts = [below(branch, 0) for branch in schema["allOf"]]
        all_objects = all(isinstance(part, dict) for part in parts)
        return {k: v for part in parts for k, v in part.items()} if all_objects else parts[0]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return below(rng.choice(branches), 0)
    if "enum" in schema or "const" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    kind = schema.get("type")
    kind = rng.choice(kind) if isinstance(kind, list) else kind
    if kind == "array":
        rest = [schema.get("items", {})] * rng.randint(0, 2)
        return [below(sub) for sub in schema.get("prefixItems", []) + rest]
    if kind == "object":
        return {key: below(schema.get("additionalProperties", {})) for key in rng.sample(KEYS, 2)}
    types = {"string": [str], "integer": [int, float], "number": [int, float], "boolean": [bool]}
    return rng.choice([s for s in SCALARS if not kind or type(s) in types.get(kind, [type(None)])])
