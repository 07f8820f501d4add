"""What import must get right for a request to be sent as its document means it."""

import json
from decimal import Decimal
from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from pydantic import BaseModel, Field
from toolcheck import load_contracts, read_contract

from dev.importing.test_openapi import FORM, NUMBER, TEXT, content, parameter, ref, taking, thing
from support.tools import judged


@pytest.fixture
def imported(run_import, tmp_path):
    def run(operation, version="3.1.0", url="/t", method="post", **top):
        paths = {url: {method: {"operationId": "t", **operation}}}
        done = run_import(data=json.dumps({"openapi": version, "paths": paths, **top}).encode())
        assert done.exit_code == 0, done.stderr
        [contract] = load_contracts(tmp_path / "schemas").values()
        return SimpleNamespace(
            contract=contract,
            notes=done.stderr,
            request=contract._source.document.value["x-openapi"],
            takes=lambda **arguments: judged(contract.parameters, arguments)[0].success,
        )

    return run


@pytest.mark.parametrize(("version", "is_ignored"), [("3.0.3", True), ("3.1.0", False)])
def test_only_3_0_ignores_what_stands_beside_a_reference(imported, version, is_ignored):
    body = taking(thing(n={**ref("N"), "maximum": 5}))
    needed = [{"$ref": "#/components/parameters/P", "required": True}]
    components = {"schemas": {"N": NUMBER}, "parameters": {"P": parameter("p")}}
    tool = imported({**body, "parameters": needed}, version, components=components)
    assert tool.takes(n=6, p="a") == is_ignored == ("maximum beside N" in tool.notes)
    assert tool.takes(n=5, p="a")
    assert not tool.takes(n=5)


def test_anchors_and_ids_resolve_as_in_json_schema(imported):
    def small(limit):
        return {"$anchor": "small", "type": "integer", "maximum": limit}

    own = {"$ref": "#small"}, {"$ref": "#/$defs/S"}, {"$ref": "b"}, ref("Top")
    named = {
        "A": {"$id": "https://x.example/a", "prefixItems": own, "$defs": {"S": small(2)}},
        "B": {"$id": "https://x.example/b", "type": "boolean"},
        "Top": small(9),
    }
    body = thing(a={"$ref": "https://x.example/a"}, n={"$ref": "#small"})
    tool = imported(taking(body), components={"schemas": named})
    assert tool.takes(a=[2, 2, True, 9], n=9)
    wrong = [3], [2, 3], [2, 2, 1], [2, 2, True, 10]
    assert not any(tool.takes(a=a) for a in wrong)
    assert not tool.takes(n=10)


def test_a_media_type_of_3_2_may_be_a_reference(imported):
    media = {"content": {"application/json": {"$ref": "#/components/mediaTypes/M"}}}
    components = {"mediaTypes": {"M": {"schema": thing(n=NUMBER)}}}
    operation = {"requestBody": media, "responses": {"200": media}}
    tool = imported(operation, "3.2.0", components=components)
    assert (tool.takes(n=1), tool.takes(n="a")) == (True, False)
    assert "n" in tool.contract.returns["properties"]


@pytest.mark.parametrize("inherits", [False, True])
def test_a_default_mapping_takes_the_values_that_no_tag_claims(imported, inherits):
    choice = {"discriminator": {"propertyName": "t", "defaultMapping": "Pet"}}
    cat, pet = thing("t", "lives", lives=NUMBER), thing(t=TEXT)
    named = {"Cat": cat, "Pet": pet, "Any": {"oneOf": [ref("Cat"), ref("Pet")], **choice}}
    if inherits:
        named = {"Cat": {"allOf": [ref("Pet"), cat]}, "Pet": pet | choice, "Any": ref("Pet")}
    tool = imported(taking(thing(a=ref("Any"))), "3.2.0", components={"schemas": named})
    assert all(tool.takes(a=a) for a in ({}, {"t": "Dog"}, {"t": "Cat", "lives": 9}))
    assert not tool.takes(a={"t": "Cat"})


def test_what_import_cannot_know_the_meaning_of_is_refused(run_import):
    stream = {"requestBody": {"content": {"application/x-ndjson": {"itemSchema": NUMBER}}}}
    paths = {"/t": {"post": stream}}
    for version, said in ("3.2.0", "a stream of items"), ("3.3.0", "version 3.3.0 is not read"):
        done = run_import(data=json.dumps({"openapi": version, "paths": paths}).encode())
        assert done.exit_code and said in done.stderr


@pytest.mark.parametrize(
    ("servers", "server"),
    [
        (["https://api.example/v1/"], None),
        (["https://other.example", "https://sandbox.example/v1"], None),
        (["https://api.example/v2"], "../v2"),
        (["/"], ".."),
        (["https://{region}.example/v9"], "https://eu.example/v9"),
    ],
)
def test_an_operations_own_server_is_kept(imported, servers, server):
    own = [{"url": url, "variables": {"region": {"default": "eu"}}} for url in servers]
    usual = [{"url": "https://api.example/v1"}, {"url": "https://sandbox.example/v1"}]
    assert imported({"servers": own}, servers=usual).request.get("server") == server


def test_a_suffix_is_no_part_of_the_url(imported):
    assert imported({}, url="/files/{id}#add_link").request["url"] == "/files/{id}"


def test_a_path_parameter_with_no_place_in_the_path_is_no_argument(imported):
    tool = imported({"parameters": [parameter("id", "path")]})
    assert tool.takes() and "id is left out" in tool.notes


def test_no_model_invents_an_idempotency_key(imported):
    fields = thing("idempotency_key", idempotency_key=TEXT, original_idempotency_key=TEXT)
    headers = [parameter(name, "header", required=True) for name in ("X-Idempotency-Key", "Host")]
    tool = imported({"parameters": headers, **taking(fields)})
    assert list(tool.contract.parameters["properties"]) == ["original_idempotency_key"]
    keys = {"X-Idempotency-Key": "header", "idempotency_key": "json"}
    assert tool.request["idempotency_key"] == keys
    assert tool.takes() and "ctx.idempotency_key" in tool.notes


def test_a_search_by_idempotency_key_keeps_its_argument(imported):
    tool = imported({"parameters": [parameter("idempotency_key")]}, method="get")
    assert tool.takes(idempotency_key="a")


@pytest.mark.parametrize(
    ("name", "url", "risk"),
    [
        *((name, "/t", "high") for name in ("apps_uninstall", "auth.revoke", "deleteList")),
        ("getOrCreateUser", "/t", "high"),
        ("", "/users/{id}/activate", "high"),
        ("do_logout_session_get", "/session", "high"),
        *((name, "/t", "read") for name in ("getRefund", "admin_inviteRequests_list", "orders")),
        ("", "/users/{update}", "read"),
        ("one_orders__id__refund_get", "/orders/{id}/refund", "read"),
    ],
)
def test_a_get_that_changes_things_by_its_name_is_high(imported, name, url, risk):
    tool = imported({"operationId": name}, url=url, method="get")
    assert tool.contract.risk == risk
    assert ("it is a GET" in tool.notes) == (risk == "high")


def test_a_result_that_breaks_its_document_is_logged(imported):
    tool = imported({"responses": {"200": content(NUMBER)}})
    assert tool.contract.on_bad_result == "log"


def test_a_forms_encoding_and_a_key_in_the_query_are_kept(imported):
    encoding = {"a": {"style": "deepObject"}, "b": {"contentType": "application/json"}}
    scheme = {"securitySchemes": {"s": {"type": "apiKey", "in": "query", "name": "k"}}}
    body = taking(thing(a={}, b={}), FORM, encoding=encoding)
    request = imported(body, security=[{"s": []}], components=scheme).request
    assert request["encoding"] == encoding | {"b": {"content_type": "application/json"}}
    assert request["credentials"] == {"k": "query"}


def test_fastapis_decimal_is_bounded_as_text_too_and_can_be_summed(imported):
    class Refund(BaseModel):
        amount: Decimal = Field(gt=0, le=100)
        fee: Decimal | None = None
        level: float | str = "auto"

    app = FastAPI()

    @app.post("/t")
    def t(refund: Refund): ...

    api = app.openapi()
    tool = imported(api["paths"]["/t"]["post"], components=api["components"])
    assert tool.takes(amount=19.9, fee=None, level="high") and tool.takes(amount="19.90")
    assert not any(tool.takes(amount=amount) for amount in (101, "101", "-1", "all"))
    assert "amount: a number or text is taken for a decimal" in tool.notes
    budget = {"name": "daily", "sum": "/amount", "max": 500, "within": "24h"}
    assert read_contract(tool.contract.to_dict() | {"budgets": [budget]}).budgets
