"""Each tool's own schemas in the OpenAPI document, and the TypeScript that is made from them."""

import json
import subprocess

import jsonschema_rs
import pytest
from toolcheck import Tool, read_contract
from toolcheck.server import create_app

from server.harness import bearer, by_name, serve
from support.docs import code_blocks
from support.projects import toolcheck
from support.shared import real_calls
from support.tools import Recorder, closed, make_box, make_tool

PINS = ("typescript@5.9.3", "openapi-typescript@7.10.1", "openapi-fetch@0.15.0")
MISTAKES = """
import type { components } from "./service.js";
type Schemas = components["schemas"];
export const right: Schemas["RefundOrderArguments"] = { order_id: "100001", amount_cents: 1 };
// @ts-expect-error: the amount is a number
export const text: Schemas["RefundOrderArguments"] = { order_id: "100001", amount_cents: "1" };
// @ts-expect-error: the amount is required
export const less: Schemas["RefundOrderArguments"] = { order_id: "100001" };
// @ts-expect-error: there is no such argument
export const more: Schemas["RefundOrderArguments"] = { ...right, user_id: "other" };
export const needs: Schemas["Result"]["needs"] = "review";
// @ts-expect-error: there is no such status
export const status: Schemas["QueryOrderStatusData"]["status"] = "LOST";
"""


def tools_in(document):
    return {path.split("/")[3] for path in document["paths"] if path.startswith("/api/tools/")}


def test_a_request_is_told_only_of_the_tools_that_its_caller_may_use(client, box):
    def told(person):
        return tools_in(client.get("/openapi.json", headers=bearer(person)).json()) - {"{name}"}

    assert told("caller") == tools_in(client.app.openapi()) - {"{name}"} == set(box.tools)
    assert "refund_order" not in told("colleague") != set()
    assert told("nobody") == set()
    assert '"x-' not in client.get("/openapi.json").text


def test_tools_whose_names_give_one_type_name_keep_their_own_schemas(connect):
    names = ["a.b", "a_b", "Tool", "1st"]
    tools = [make_tool(closed(**{name: {"type": "string"}}), name=name) for name in names]
    document = connect(make_box(*tools)).app.openapi()
    operations = [document["paths"][f"/api/tools/{name}/call"]["post"] for name in names]
    assert [list(arguments_of(document, o)["properties"]) for o in operations] == [
        [n] for n in names
    ]
    assert len({operation["operationId"] for operation in operations}) == len(names)
    assert "tool" in document["components"]["schemas"]["ToolResult"]["properties"]


def type_of(operation):
    return operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]


def arguments_of(document, operation):
    return document["components"]["schemas"][type_of(operation)]


@pytest.fixture
def compile_typescript(npm_install, tmp_path):
    folder, modules = tmp_path / "client", npm_install(*PINS) / "node_modules"
    folder.mkdir()
    (folder / "node_modules").symlink_to(modules)
    (folder / "package.json").write_text('{"type": "module"}')

    def run(*command):
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert ran.returncode == 0, ran.stdout[:5000] + ran.stderr[:5000]
        return ran.stdout

    def compile_typescript(document, **sources):
        (folder / "openapi.json").write_text(document)
        run(modules / ".bin/openapi-typescript", "openapi.json", "--output", "service.ts")
        for name, source in sources.items():
            (folder / f"{name}.ts").write_text(source)
        options = ("--strict", "--module", "nodenext", "--target", "es2022")
        run(modules / ".bin/tsc", *options, "service.ts", *(f"{name}.ts" for name in sources))
        return run

    return compile_typescript


def test_the_manuals_typescript_compiles_and_calls_the_service(compile_typescript, example):
    (source,) = code_blocks("docs/reference/service.md", language="ts")
    document = toolcheck("serve", "--openapi", cwd=example).stdout
    with serve(example, "--dev") as served:
        source = source.replace("http://127.0.0.1:8000", served.url)
        token = served.token("demo-user")
        source += f'\nfor (const id of ["A1001", "1"]) console.log(await statusOf(id, "{token}"));'
        run = compile_typescript(document, client=source, mistakes=MISTAKES)
        assert run("node", "client.js").split() == ["SHIPPED", "INVALID_ARGUMENT"]


def test_real_definitions_keep_their_verdicts_and_their_valid_calls_compile(compile_typescript):
    rows = real_calls()
    tools = [
        Tool(
            read_contract({"name": f"t{n}", "parameters": row["tool"]["parameters"]}),
            run=Recorder(),
        )
        for n, row in enumerate(rows)
    ]
    document = create_app(make_box(*tools), authenticate=by_name).openapi()
    lines = ['import type { components } from "./service.js";']
    for tool, row in zip(tools, rows, strict=True):
        name = type_of(document["paths"][f"/api/tools/{tool.name}/call"]["post"])
        own = {k: v for k, v in document["components"]["schemas"].items() if k.startswith(name)}
        published = {"$ref": f"#/components/schemas/{name}", "components": {"schemas": own}}
        ours, theirs = map(
            jsonschema_rs.Draft202012Validator, (tool.contract.parameters, published)
        )
        for arguments in (call["arguments"] for call in row["cases"]):
            assert ours.is_valid(arguments) == theirs.is_valid(arguments)
            if ours.is_valid(arguments):
                typed = f'components["schemas"]["{name}"] = {json.dumps(arguments)}'
                lines.append(f"const call{len(lines)}: {typed};")
    assert len(lines) > 3000
    compile_typescript(json.dumps(document), calls="\n".join(lines))
