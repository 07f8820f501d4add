"""Fuzz targets for the YAML reader and for `toolcheck import`."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

from toolcheck._base.text.jsontext import JsonError, copy_json, parse_json
from toolcheck._base.text.yamltext import YamlError, dump_yaml, parse_yaml
from toolcheck._contracts.loading.load import load_files
from toolcheck._dev.importing.batch import SourceError
from toolcheck._dev.importing.openapi import import_openapi, is_openapi
from toolcheck._dev.importing.reading import read_values
from toolcheck._dev.importing.selection import Selection
from toolcheck._dev.importing.tool_lists import import_tool_lists
from toolcheck._dev.importing.writing import plan_files

# A reference to another file finds only this empty folder.
EMPTY = tempfile.TemporaryDirectory()
YAML = """\
%YAML 1.2
---
name: &n book  # a comment
a: &a {x: [1, -0.5e3, 0x1F, no, ~], "y\\u00e9": 'it''s'}
b:
  <<: *a
  ? 200
  : - *n
    - |+
      two
       lines
    - >-
      folded
"""
API = parse_yaml(b"""
openapi: 3.0.3
paths:
  /pets/{id}:
    parameters:
      - {name: id, in: path, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
      - $ref: '#/components/parameters/Key'
    put:
      operationId: putPet
      tags: [pets]
      requestBody:
        required: false
        content:
          multipart/form-data:
            example: {more: 1}
            schema:
              allOf: [$ref: '#/components/schemas/Cat']
              properties: {photo: {format: binary}, api_key: {type: string}}
              oneOf: [required: [photo], required: [api_key]]
      responses:
        200: {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
components:
  securitySchemes: {key: {type: apiKey, in: header, name: X-Key}}
  parameters:
    Key: {name: password, in: query, style: form, schema: {type: array, items: {}, default: []}}
  schemas:
    Pet:
      discriminator: {propertyName: kind, mapping: {cat: Cat}}
      required: [kind, id]
      properties:
        id: {readOnly: true, pattern: ^a}
        kind: {type: string, enum: [cat, dog], nullable: true}
    Cat:
      allOf:
        - $ref: '#/components/schemas/Pet'
        - properties: {mate: {$ref: '#/components/schemas/Pet'}}
""")[0]
TOOL = {"name": "a", "inputSchema": {"properties": {"at": {"items": [{"type": "number"}]}}}}
PAGE = json.dumps({"jsonrpc": "2.0", "result": {"tools": [TOOL, {"name": "b"}], "nextCursor": "2"}})
GEMINI = {"name": "g", "parameters": {"type": "OBJECT", "maxItems": "1", "nullable": True}}
LISTS = (
    *(PAGE, f"{PAGE}\n{PAGE}", f"HTTP/1.1 200 OK\n\nevent: message\ndata: {PAGE}\n\n"),
    json.dumps([{"type": "function", "function": {"name": "f", "parameters": {}}}]),
    json.dumps(
        {"toolConfig": {"tools": [{"toolSpec": {"name": "s", "inputSchema": {"json": {}}}}]}}
    ),
    json.dumps({"tools": [{"functionDeclarations": [GEMINI]}]}),
    json.dumps(API),
)
KEYS = (
    *("$ref", "allOf", "anyOf", "oneOf", "not", "items", "properties", "required", "type", "enum"),
    *("additionalProperties", "patternProperties", "dependencies", "dependentRequired", "const"),
    *("discriminator", "nullable", "readOnly", "writeOnly", "default", "example", "examples", "if"),
    *("format", "schema", "content", "description", "x-from", "x-sensitive", "$id", "$defs", "get"),
)
VALUES = (
    *(None, True, False, 0, -1.5, float("inf"), "", "(", "object", "null", "#", "a.json", "\0"),
    *([], {}, [[]], [{}], [None], ["id"], {"id": []}, {"$ref": "#/paths"}, {"$ref": 1}),
)


def yaml(data):
    try:
        value = parse_yaml(data[1:])[0]
    except YamlError as error:
        assert error.cause
        return
    text = json.dumps(value, allow_nan=False, ensure_ascii=False)
    assert json.dumps(parse_yaml(dump_yaml(value).encode())[0]) == json.dumps(json.loads(text))
    with contextlib.suppress(JsonError):
        assert parse_json(data[1:]) == value


def imports(data):
    with contextlib.suppress(SourceError):
        check_import(read_values(io.BytesIO(data[1:]), "tools"))


def openapi(data):
    """Each four bytes are an edit of a document, which so stays well-formed JSON."""
    document = copy_json(API)
    for where, what, key, how in zip(*(data[n:33:4] for n in range(1, 5)), strict=False):
        places = list(places_in(document))
        holder, step = places[where % len(places)]
        source, at = places[what % len(places)]
        value = copy_json(source[at] if how & 1 else VALUES[what % len(VALUES)])
        if how & 2 and isinstance(holder, dict):
            step = KEYS[key % len(KEYS)]
        holder[step] = value
    with contextlib.suppress(SourceError):
        check_import([document], ".yaml" if data[0] == 255 else ".json")


def places_in(value):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield value, step
            yield from places_in(value[step])


def check_import(values, suffix=".json"):
    """Whatever is read, each tool is written or listed, and what is written loads."""
    if values and is_openapi(values[0]):
        batch = import_openapi(values[0], Path(EMPTY.name, "api"), f"_api{suffix}", Selection())
    else:
        batch = import_tool_lists(values, "tool", Selection())
    plan = plan_files(batch, load_files({}, ""), suffix, force=False)
    folder = load_files({write.file: write.text.encode() for write in plan.writes}, "schemas")
    for tool in batch.tools:
        is_listed = any(problem.startswith(f"{tool.name}: ") for problem in plan.problems)
        assert is_listed or tool.name in folder.contracts


def importing_seeds(name, rng):
    if name == "openapi":
        return [rng.randbytes(1 + 4 * rng.randint(1, 4)) for _ in range(1000)]
    return [b"\0" + text.encode() for text in ((YAML, PAGE) if name == "yaml" else LISTS)]


IMPORTING = {"yaml": yaml, "imports": imports, "openapi": openapi}
