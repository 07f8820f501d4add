"""Real and random contracts through every export, and their calls back through `respond`."""

import functools
import random

import jsonschema_rs
import pytest
from pydantic import TypeAdapter
from toolcheck import Tool, read_contract
from toolcheck._contracts.schema.walk import ASSERTIONS

from support.provider_rules import check_request, nodes, unpack
from support.random_schemas import LEAVES, SCALARS, random_parameters, random_value
from support.replies import TARGETS, response_of
from support.shared import real_calls, real_tools
from support.tools import CALLER, Recorder, holds, make_box, make_tool

pytestmark = pytest.mark.slow

MODES = [(target, strict) for target in TARGETS for strict in (False, True)]


@functools.cache
def sdk_check(target):
    """A function that raises unless the SDK's own types take a tool list."""
    if target in ("openai", "deepseek"):
        from openai.types.chat import ChatCompletionFunctionTool

        return functools.partial(
            TypeAdapter(list[ChatCompletionFunctionTool]).validate_python, strict=True
        )
    if target == "openai-responses":
        from openai.types.responses import FunctionTool

        return TypeAdapter(list[FunctionTool]).validate_python
    if target == "anthropic":
        from anthropic.types import ToolParam

        return TypeAdapter(list[ToolParam]).validate_python
    if target == "gemini":
        from google.genai.types import Tool as GeminiTool

        return TypeAdapter(list[GeminiTool]).validate_python
    if target == "mcp":
        from mcp.types import Tool as McpTool

        return TypeAdapter(list[McpTool]).validate_python
    from botocore.session import Session
    from botocore.validate import validate_parameters

    shape = Session().get_service_model("bedrock-runtime").shape_for("ToolConfiguration")
    return lambda tools: validate_parameters({"tools": tools}, shape)


@pytest.fixture(scope="module")
def servers():
    return [
        [Tool(read_contract(tool), run=Recorder()) for tool in tools if tool["name"] != "read_pdf"]
        for tools in real_tools().values()
    ]


def renames(export, tool):
    notes = [n for n in export.notes if n.tool == tool and n.rule == "renamed" and n.message]
    return {note.path: note.message.removeprefix("sent as ") for note in notes}


@pytest.mark.parametrize(("target", "strict"), MODES)
def test_real_definitions_pass_the_sdk_types_and_the_documented_rules(servers, target, strict):
    count = strict_count = 0
    for tools in servers:
        check_request(target, make_box(*tools).export(target, strict=strict).definitions)
        # One at a time as well, so that no per-request limit keeps a tool out of strict mode.
        for tool in tools:
            export = make_box(tool).export(target, strict=strict)
            sdk_check(target)(export.definitions)
            check_request(target, export.definitions)
            ((_, _, schema, is_strict),) = unpack(target, export.definitions)
            written = [node for node, _ in nodes(tool.contract.parameters)]
            sent = [node for node, _ in nodes(schema)]
            safe = renames(export, tool.name)
            wanted = {safe.get(key, key) for node in written for key in node.get("properties", ())}
            assert wanted <= {key for node in sent for key in node.get("properties", ())}, tool.name
            assert_drops_are_reported(written, sent, export.notes)
            warned = any(note.rule == "not-strict" for note in export.notes)
            assert warned == (strict and not is_strict and target not in ("gemini", "mcp"))
            count, strict_count = count + 1, strict_count + is_strict
    assert count == 611
    assert strict_count > 450 if strict and target not in ("gemini", "mcp") else strict_count == 0


def assert_drops_are_reported(written, sent, notes):
    reported = {note.rule for note in notes}
    # A format on a number, such as double, constrains nothing.
    for node in (
        n for n in written if not (n.get("type") in ("number", "integer") and "format" in n)
    ):
        for keyword in node.keys() & {*ASSERTIONS[1:], "not", "dependentRequired", "propertyNames"}:
            name, value = (
                ("enum", [node["const"]]) if keyword == "const" else (keyword, node[keyword])
            )
            is_kept = any(
                other.get(keyword, ()) == node[keyword]
                or (name == "enum" and all(m in value for m in other.get("enum", [()])))
                or (keyword in other and isinstance(value, dict))
                for other in sent
            )
            assert is_kept or name in reported, (keyword, node)


def as_a_model_sends(value, schema, root, safe, strict, all_required):
    """Candidates for `value` under the exported schema, each with what it should come back as."""
    if not isinstance(schema, dict):
        schema = {}
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]

    def below(member, sub):
        return as_a_model_sends(member, sub, root, safe, strict, all_required)

    if strict and "anyOf" in schema:
        for branch in schema["anyOf"]:
            sent, back = below(value, branch)
            if jsonschema_rs.is_valid({**branch, "$defs": root.get("$defs", {})}, sent):
                return sent, back
        return value, value
    parts = list(alternatives(schema, root))
    if isinstance(value, list):
        items = [i for part in parts for i in (*part.get("prefixItems", ()), part.get("items"))]
        pairs = [
            below(member, schema.get("items") if strict else {"anyOf": items}) for member in value
        ]
        return [sent for sent, _ in pairs], [back for _, back in pairs]
    if not isinstance(value, dict):
        return value, value
    declared = schema.get("properties", {})
    if not strict:
        members = [member for part in parts for member in part.get("properties", {}).items()]
        declared = {key: {"anyOf": [sub for k, sub in members if k == key]} for key, _ in members}
    others = {"anyOf": [part.get("additionalProperties") for part in parts]}
    kept = [key for key in value if not strict or safe.get(key, key) in declared]
    pairs = {key: below(value[key], declared.get(safe.get(key, key), others)) for key in kept}
    sent = {safe[k] if safe.get(k) in declared else k: pair[0] for k, pair in pairs.items()}
    nulls = dict.fromkeys(declared) if strict and all_required else {}
    return nulls | sent, {key: pair[1] for key, pair in pairs.items()}


def alternatives(schema, root, seen=()):
    """A schema, and every one that it combines or refers to."""
    if isinstance(schema, dict) and not any(schema is other for other in seen):
        yield schema
        below = [b for keyword in ("anyOf", "oneOf", "allOf") for b in schema.get(keyword, ())]
        below += [root["$defs"][schema["$ref"].rpartition("/")[2]]] if "$ref" in schema else []
        for branch in below:
            yield from alternatives(branch, root, (*seen, schema))


def round_trip(target, strict, tool, values):
    """Yield what the handler got for each value, beside what a direct call gives it."""
    box, run = make_box(tool), tool.run
    export = box.export(target, strict=strict)
    check_request(target, export.definitions)
    ((name, _, schema, is_strict),) = unpack(target, export.definitions)
    schema = schema or {"type": "object", "properties": {}}
    accepts = jsonschema_rs.validator_for(schema, validate_formats=True).is_valid
    all_required = target not in ("anthropic", "bedrock")
    safe = renames(export, tool.name)
    for value in values:
        sent, back = as_a_model_sends(value, schema, schema, safe, is_strict, all_required)
        if not box.call(tool.name, back, CALLER).success:
            continue
        assert accepts(sent), (tool.contract.parameters, schema, sent)
        (result,) = box.respond(target, response_of(target, (name, sent)), CALLER).results
        yield result, run.runs[-1], run.runs[-2 if result.success else -1], back


def without_added_nulls(got, direct):
    """Where the contract itself allows null, an absent member cannot be told from one."""
    if isinstance(got, dict) and isinstance(direct, dict):
        return {
            key: without_added_nulls(member, direct.get(key))
            for key, member in got.items()
            if member is not None or key in direct
        }
    if isinstance(got, list) and isinstance(direct, list):
        return list(map(without_added_nulls, got, direct))
    return got


@pytest.fixture(scope="module")
def labelled():
    return [
        (
            Tool(read_contract({**row["tool"], "risk": "read"}), run=Recorder()),
            [case["arguments"] for case in row["cases"] if case["valid"]],
        )
        for row in real_calls()
    ]


@pytest.mark.parametrize(("target", "strict"), [m for m in MODES if m[0] != "mcp" or not m[1]])
def test_real_calls_fit_the_export_and_come_back_as_the_original(labelled, target, strict):
    count = 0
    for tool, values in labelled:
        for result, got, direct, original in round_trip(target, strict, tool, values):
            assert result.code == "OK", result
            assert holds(got, original)
            assert (without_added_nulls(got, direct) if strict else got) == direct
            count += 1
    assert count == 3118


def random_union(rng):
    """A union at the root whose branches, open or closed, give the same few keys other types."""

    def branch():
        members = {key: rng.choice(LEAVES) for key in rng.sample("abc", rng.randint(1, 2))}
        required = [key for key in members if rng.random() < 0.5]
        closing = {"additionalProperties": False} if rng.random() < 0.3 else {}
        return {"type": "object", "properties": members, "required": required, **closing}

    return {"type": "object", rng.choice(["anyOf", "oneOf"]): [branch(), branch()]}


@pytest.mark.parametrize("target", ["openai", "deepseek", "anthropic", "gemini", "bedrock", "mcp"])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("make", [random_parameters, random_union])
def test_no_export_narrows_a_random_schema(target, strict, make):
    rng, count = random.Random(7), 0
    for schema in (make(rng) for _ in range(300)):
        tool = make_tool(schema)
        values = [random_value(rng, schema, stray=0) for _ in range(8)]
        objects = [value for value in values if isinstance(value, dict)]
        if make is random_union:  # an open branch lets another branch's key have any value
            objects += [{rng.choice("abc"): rng.choice(SCALARS), **value} for value in objects]
        for result, got, _, original in round_trip(target, strict, tool, objects):
            assert result.code == "OK", (schema, original, result)
            assert holds(got, original), (schema, original)
            count += 1
    assert count > 40


def test_an_mcp_client_accepts_every_result_that_a_random_returns_schema_does():
    rng, count = random.Random(11), 0
    for returns in (random_parameters(rng) for _ in range(300)):
        run = Recorder()
        box = make_box(make_tool(run=run, returns=returns))
        [definition] = box.definitions("mcp")
        client = jsonschema_rs.Draft7Validator(definition["outputSchema"], validate_formats=True)
        for run.returns in (random_value(rng, returns, stray=0) for _ in range(8)):
            [answer] = box.respond("mcp", response_of("mcp", ("tool", {})), CALLER).messages
            assert client.is_valid(answer["structuredContent"]), (returns, run.returns)
            count += not answer["isError"]
    assert count > 500
