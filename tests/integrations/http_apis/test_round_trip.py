"""Requests to published APIs, as openapi-core reads them. They go only to a server on loopback."""

import json
from collections import Counter
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from jsonschema_path import SchemaPath
from openapi_core import V30RequestUnmarshaller, V31RequestUnmarshaller
from openapi_core.testing import MockRequest
from toolcheck._base.text.yamltext import parse_yaml
from toolcheck._contracts.contract import request_of
from toolcheck._dev.samples.maker import Maker
from werkzeug.datastructures import MultiDict

from integrations.upstreams.rig import ALICE
from support.projects import write_json
from support.shared import shared

pytestmark = pytest.mark.slow

# Each document's importable operations, and those that the reader does not give back, with why.
UNDECLARED = "the reader drops MailerSid, which the document has only in an example"
DOCUMENTS = {
    "petstore.yaml": (18, {}),
    "twilio-verify.yaml": (57, {"CreateService": UNDECLARED, "UpdateService": UNDECLARED}),
    "discord.json": (239, {}),
}


def fullest_call(contract):
    """A valid call with as many arguments as fit together, and awkward text where any will do."""
    maker = Maker(contract.parameters)
    call = next(iter(maker.find(contract.parameters)))
    for name, schema in contract.parameters["properties"].items():
        awkward = "a b&c=d+é%41?#"
        full = [awkward, [awkward, "x"], {"k": awkward}]
        for value in (*full, *maker.find(schema)):
            if value not in (None, "", [], {}) and maker.is_valid(call | {name: value}):
                call[name] = value
                break
    return call


def read_back(reader, sent, request):
    """The arguments that the reader finds in a request, and its complaints."""
    url = urlsplit(sent.target)
    result = reader.unmarshal(
        MockRequest(
            "http://api",
            sent.method,
            url.path,
            args=MultiDict(parse_qsl(url.query, keep_blank_values=True)),
            headers=dict(sent.headers),
            data=sent.body or None,
            content_type=sent.headers.get("content-type", ""),
        )
    )
    found = {
        argument: getattr(result.parameters, place)[name]
        for place in ("path", "query", "header")
        for argument, name in request.get(place, {}).items()
        if name in getattr(result.parameters, place)
    }
    # The reader splits the path, and leaves it to its web framework to unescape the parts.
    found |= {a: unquote(found[a]) for a in request.get("path", ()) if type(found.get(a)) is str}
    body = {"body": result.body} if "body_argument" in request else result.body
    return found | (body or {}), [str(error.__cause__ or error)[:200] for error in result.errors]


def for_the_reader(value):
    """Without what makes the reader change a value, or ask for an address or a credential."""
    if isinstance(value, list):
        return [*map(for_the_reader, value)]
    if not isinstance(value, dict):
        return value
    kinds = {"servers": list, "security": list, "format": str}
    kept = (k for k, v in value.items() if not isinstance(v, kinds.get(k, ())))
    is_schema = "type" in value and not isinstance(value["type"], dict)
    return {k: for_the_reader(value[k]) for k in kept if not (is_schema and k == "default")}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_an_independent_reader_finds_the_values_that_were_sent(gateway, api, name):
    source = shared(f"data/openapi/{name}")
    data = source.read_bytes()
    document = json.loads(data) if source.suffix == ".json" else parse_yaml(data)[0]
    write_json(gateway.folder / "api.json", document)
    secrets = dict.fromkeys(
        ["access_token", "client_secret", "external_auth_token"], "from-the-settings"
    )
    gateway.set("api", openapi="api.json", credentials=secrets)
    gateway.pull()
    kind = V30RequestUnmarshaller if document["openapi"] < "3.1" else V31RequestUnmarshaller
    reader = kind(SchemaPath.from_dict(for_the_reader(document)), spec_validator_cls=None)
    box, differing, counts = gateway.toolbox(), {}, Counter()
    for tool in box.tools.values():
        call = fullest_call(tool.contract)
        api.requests.clear()
        result = box.call(tool.name, call, ALICE)
        result = box.confirm(result.pending.id, ALICE) if result.pending else result
        if len(api.requests) != 1:
            differing[tool.name] = result.code, result.errors
            continue
        found, complaints = read_back(reader, api.requests[0], request_of(tool.contract))
        found = {key: value for key, value in found.items() if key not in secrets}
        counts.update(values=len(call))
        if complaints or found != call:
            wrong = {
                k: (call.get(k), found.get(k)) for k in call | found if call.get(k) != found.get(k)
            }
            differing[tool.name] = complaints or wrong
    count, exceptions = DOCUMENTS[name]
    print(name, len(box.tools), counts)
    assert (len(box.tools), set(differing)) == (count, set(exceptions)), "\n".join(
        f"{tool}: {cause}" for tool, cause in differing.items()
    )
