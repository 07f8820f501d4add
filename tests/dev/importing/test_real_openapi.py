"""Three published OpenAPI documents, from import to a call."""

import json
import re
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from toolcheck import Tool, load_contracts
from toolcheck._dev.samples.boundaries import constraints, inside, outside
from toolcheck._dev.samples.maker import Maker

from support.openapi import Original
from support.projects import toolcheck
from support.replies import TARGETS
from support.shared import ROOT, shared
from support.tools import CALLER, Recorder, make_box

pytestmark = pytest.mark.slow

# The operations of each document, and those of them that upload a file.
DOCUMENTS = {
    "petstore.yaml": (19, {"uploadFile"}),
    "twilio-verify.yaml": (57, set()),
    "discord.json": (
        242,
        {"upload_application_attachment", "update_invite_target_users", "create_guild_sticker"},
    ),
}
# By their names. The last only reads, but its name starts with a verb that could mean a change.
CHANGING_GETS = {"loginUser", "logoutUser", "invite_resolve"}
PLACES = ("path", "query", "header", "cookie")


@pytest.fixture(scope="module", params=DOCUMENTS)
def api(request, tmp_path_factory):
    source, root = shared(f"data/openapi/{request.param}"), tmp_path_factory.mktemp("api")
    (root / "pyproject.toml").write_text('[tool.toolcheck]\ntypes = "rich"\nhandlers = "tools"\n')
    said = toolcheck("import", source, cwd=root).stderr
    reader = YAML(typ="safe")
    reader.constructor.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
    text = source.read_text("utf-8")
    original = Original(json.loads(text) if source.suffix == ".json" else reader.load(text))
    by_route = {(o.method, o.url): o for o in original.operations()}
    contracts, tools = load_contracts(root / "schemas"), []
    for file in sorted((root / "schemas").glob("[!_]*")):
        stated = json.loads(file.read_bytes())
        route = stated["x-openapi"]
        tools.append((contracts[stated["name"]], route, by_route[route["method"], route["url"]]))
    return SimpleNamespace(name=request.param, root=root, said=said, original=original, tools=tools)


def test_each_operation_is_imported_or_is_a_file_upload(api):
    count, uploads = DOCUMENTS[api.name]
    listed = dict(re.findall(r"^not imported: (\w+) .*?: (.*)", api.said, re.MULTILINE))
    assert (len(api.tools) + len(listed), set(listed)) == (count, uploads)
    assert all(reason.startswith("its body is a file upload") for reason in listed.values())
    for contract, _, operation in api.tools:
        is_read = operation.method == "GET" and contract.name not in CHANGING_GETS
        assert contract.risk == ("read" if is_read else "high"), contract.name
        assert contract.parameters["additionalProperties"] is False
        assert not contract.parameters["properties"].keys() & {"api_key", "client_secret"}
    assert len(list((api.root / "schemas").glob("_*"))) == 1


def test_the_contracts_generate_and_pass_mypy(api):
    assert toolcheck("generate", cwd=api.root).returncode == 0
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache", "."]
    done = subprocess.run(command, cwd=api.root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[:3000]


@pytest.mark.filterwarnings("ignore::UserWarning")  # many tools are too large to be strict
@pytest.mark.parametrize("strict", [False, True])
def test_the_contracts_export_to_every_target(api, strict):
    box = make_box(*(Tool(contract, run=Recorder()) for contract, _, _ in api.tools))
    for target in TARGETS:
        text = json.dumps(box.definitions(target, strict=strict))
        assert "x-openapi" not in text
        assert [c.name for c, _, _ in api.tools if f'"name": "{c.name}"' not in text] == []


def is_valid_request(original, route, operation, arguments):
    """The verdict of the document's own schemas on the request that `arguments` stand for."""
    rest = dict(arguments)
    sent = {
        (place, name): rest.pop(argument)
        for place in PLACES
        for argument, name in route.get(place, {}).items()
        if argument in rest
    }
    for parameter in operation.parameters:
        key = parameter["in"], parameter["name"]
        if key not in sent and parameter.get("required"):
            return False
        if key in sent and not original.accepts(parameter["schema"], sent[key]):
            return False
    if "content_type" not in route or ("body_argument" in route and not rest):
        return not (rest or operation.needs_body)
    body = rest.get("body") if "body_argument" in route else rest
    return original.accepts(operation.content[route["content_type"]]["schema"], body)


def compare(api, calls_of):
    """Counts of the verdicts that agree, and the calls on which they do not."""
    counts, differing = Counter(), []
    for contract, route, operation in api.tools:
        box = make_box(Tool(contract, run=Recorder()))
        for arguments in calls_of(contract, route, operation):
            theirs = is_valid_request(api.original, route, operation, arguments)
            result = box.check(contract.name, arguments, CALLER)
            if theirs == (result.code != "INVALID_ARGUMENT"):
                counts[theirs] += 1
            else:
                differing.append((contract, route, arguments, result))
    return counts, differing


def test_the_documents_examples_get_the_verdict_of_its_own_schemas(api):
    def examples(contract, route, operation):
        call = next(iter(Maker(contract.parameters).find(contract.parameters)), {})
        located = {a: (p, n) for p in PLACES for a, n in route.get(p, {}).items()}
        stated = {(p["in"], p["name"]): p for p in operation.parameters}
        for argument, key in located.items():
            yield from ({**call, argument: v} for v in api.original.examples(stated[key]))
        media = operation.content.get(route.get("content_type"), {})
        around = {argument: value for argument, value in call.items() if argument in located}
        for body in api.original.examples(media):
            yield around | ({"body": body} if "body_argument" in route else body)
        fields = api.original.resolved(media.get("schema", {})).get("properties", {})
        if of_fields := {name: f["example"] for name, f in fields.items() if "example" in f}:
            yield call | of_fields

    counts, differing = compare(api, examples)
    print(api.name, dict(counts))
    assert [(c.name, call, result.errors) for c, _, call, result in differing] == []
    assert counts.total() >= {"petstore.yaml": 5, "twilio-verify.yaml": 40}.get(api.name, 0)


def test_calls_on_either_side_of_each_limit_get_the_verdict_of_its_own_schemas(api):
    def edges(contract, *_):
        maker = Maker(contract.parameters)
        limits = list(constraints(maker))
        for limit in limits[:: len(limits) // 25 + 1]:
            calls = (call for side in (inside, outside) for call in side(maker, limit))
            yield from (call for call in calls if isinstance(call, dict))

    counts, differing = compare(api, edges)
    print(api.name, dict(counts), len(differing))
    for contract, route, call, result in differing:
        # The arguments are closed, and the handler adds a credential that the body requires.
        is_closed_out = not call.keys() <= contract.parameters["properties"].keys()
        lacks_credential = "json" in route.get("credentials", {}).values() and not result.errors
        assert is_closed_out or lacks_credential, (contract.name, call, result.errors)
    assert min(counts[True], counts[False]) > 2 * len(api.tools)
