"""OpenAPI's own ways of saying things, in small documents."""

import json
from types import SimpleNamespace

import pytest
from toolcheck import load_contracts
from toolcheck._base.text.yamltext import dump_yaml
from toolcheck._dev.importing.openapi import operations, schemas, size
from toolcheck._dev.importing.reading import MAX_BYTES

from support.tools import CALLER, Recorder, judged, make_box, make_tool

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
FILE = {"type": "string", "format": "binary"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def thing(*needed, **properties):
    return {"type": "object", "properties": properties, "required": list(needed)}


def content(schema, media_type="application/json", **beside):
    return {"content": {media_type: {"schema": schema, **beside}}}


def taking(schema, media_type="application/json", **beside):
    return {"requestBody": {"required": True, **content(schema, media_type, **beside)}}


def parameter(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def document(paths, **components):
    return {"openapi": "3.0.3", "info": {"title": "Shop"}, "paths": paths, "components": components}


@pytest.fixture
def one(run_import, tmp_path):
    """Imports a document of one operation."""

    def run(operation, url="/t", security=None, **named):
        paths = {url: {"post": {"operationId": "t", **operation}}}
        api = document(paths, schemas=named, securitySchemes=security or {})
        done = run_import(data=json.dumps(api).encode())
        assert done.exit_code == 0, done.stderr
        contract = load_contracts(tmp_path / "schemas")["t"]
        return SimpleNamespace(
            contract=contract,
            names=list(contract.parameters["properties"]),
            notes=done.stderr,
            request=json.loads((tmp_path / "schemas/t.json").read_bytes())["x-openapi"],
            takes=lambda **arguments: judged(contract.parameters, arguments)[0].success,
            gives=lambda value: gives(contract, value),
        )

    return run


def gives(contract, value):
    box = make_box(make_tool(run=Recorder(value), returns=contract.returns))
    return box.call("tool", {}, CALLER).success


def test_parameters_and_body_are_one_closed_object_and_a_clash_is_renamed(one):
    stated = [parameter("id", "path", NUMBER), parameter("id"), parameter("Accept", "header")]
    tool = one({"parameters": stated, **taking(thing("id", id=TEXT))}, url="/t/{id}/{forgotten}")
    assert tool.names == ["path_id", "forgotten", "query_id", "id"]
    assert tool.request["path"] == {"path_id": "id", "forgotten": "forgotten"}
    assert tool.takes(path_id=1, forgotten="a", id="b")
    assert not tool.takes(path_id=1, id="b")
    assert not tool.takes(path_id=1, forgotten="a", id="b", other=1)


def test_the_way_a_list_is_written_is_kept_for_the_handler(one):
    ids = parameter("ids", schema={"type": "array"}, explode=False)
    tool = one({"parameters": [ids, parameter("q", style="form")]})
    assert tool.request["styles"] == {"ids": {"explode": False}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({**TEXT, "nullable": True}, [None, "a"], [1]),
        ({**TEXT, "enum": ["a"], "nullable": True}, [None, "a"], ["b"]),
        ({"allOf": [ref("Code")], "nullable": True}, [None, "ab"], ["abc"]),
        (ref("Code"), ["ab"], [None]),
        ({**NUMBER, "minimum": 0, "exclusiveMinimum": True}, [1], [0]),
        ({**NUMBER, "maximum": 5, "exclusiveMaximum": False}, [5], [6]),
        ({"type": ["integer", "null"], "exclusiveMaximum": 5}, [4, None], [5]),
        ({"type": "array", "items": [NUMBER], "additionalItems": False}, [[1]], [["a"], [1, 2]]),
        ({**TEXT, "pattern": r"\A[a-z]+\z"}, ["ab"], ["a1", "1a"]),
        (thing(nullable=TEXT, example=NUMBER), [{"nullable": "a"}], [{"example": "a"}, None]),
    ],
)
def test_a_schema_keeps_its_meaning(one, schema, good, bad):
    tool = one(taking(thing(value=schema)), Code={**TEXT, "maxLength": 2})
    assert [value for value in (*good, *bad) if tool.takes(value=value)] == good


def test_a_faulty_keyword_is_listed_and_the_rest_still_holds(one):
    fields = thing(a={**TEXT, "pattern": "(", "maxLength": 1}, b={"enum": []})
    tool = one(taking(fields))
    assert 'a: pattern "(" is left out' in tool.notes and "b: its enum is empty" in tool.notes
    assert (tool.takes(a="x"), tool.takes(a="xx")) == (True, False)


def test_a_bodys_default_is_not_sent_for_the_caller(one):
    paged = [parameter("limit", schema={**NUMBER, "default": 20})]
    tool = one({"parameters": paged, **taking(thing(open={"type": "boolean", "default": True}))})
    assert judged(tool.contract.parameters, {})[1] == [{"limit": 20}]


def test_read_only_is_not_sent_and_write_only_is_not_returned(one):
    user = thing("id", "pin", id={**NUMBER, "readOnly": True}, pin={**TEXT, "writeOnly": True})
    team = {"allOf": [ref("User"), thing("id", boss=ref("User"))]}
    tool = one(
        {**taking(ref("Team")), "responses": {"201": content(ref("Team"))}}, User=user, Team=team
    )
    assert tool.names == ["boss", "pin"] and "since they are readOnly: id" in tool.notes
    assert tool.takes(pin="1", boss={"pin": "2"})
    assert not tool.takes(pin="1", boss={"pin": "2", "id": 1})
    assert (tool.gives({"id": 1, "boss": {"id": 2}}), tool.gives({})) == (True, False)


PETS = {
    "Cat": {"allOf": [ref("Pet"), thing(lives=NUMBER)]},
    "Dog": {"allOf": [ref("Pet"), thing("breed", breed=TEXT)]},
}
KIND = {"propertyName": "kind", "mapping": {"cat": "Cat", "dog": "#/components/schemas/Dog"}}


@pytest.mark.parametrize(
    ("body", "pet"),
    [
        ({"oneOf": [ref("Cat"), ref("Dog")], "discriminator": KIND}, {}),
        (ref("Pet"), {"discriminator": KIND}),
        (ref("Pet"), {"discriminator": KIND, "oneOf": [ref("Cat"), ref("Dog")]}),
    ],
    ids=["on a union", "on a parent", "on a parent that is a union too"],
)
def test_a_discriminator_picks_the_branch(one, body, pet):
    tool = one(taking(body), Pet={**thing("kind", kind=TEXT), **pet}, **PETS)
    good = [{"kind": "cat", "lives": 9}, {"kind": "dog", "breed": "pug"}]
    bad = [{"kind": "dog"}, {"kind": "cat", "lives": "9", "breed": "pug"}, {"kind": "eel"}, {}]
    assert [value for value in (*good, *bad) if tool.takes(body=value)] == good


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("mapping", [{}, {"card": "Card", "bank": "Bank"}])
def test_a_union_of_heirs_takes_their_parents_discriminator(one, mapping, is_closed):
    end = {"additionalProperties": False} if is_closed else {}
    union = {"oneOf": [ref("Payment"), ref("Card"), ref("Bank")]}
    tag = {"discriminator": {"propertyName": "kind", "mapping": mapping}}
    tool = one(
        {**taking(thing(by=union)), "responses": {"200": content(union)}},
        Payment=thing("kind", kind=TEXT, cents=NUMBER) | tag | end,
        Card={"allOf": [ref("Payment"), thing("last4", last4=TEXT) | end]},
        Bank={"allOf": [ref("Payment")], **thing(branch=TEXT, next=union), **end},
    )
    card, bank = mapping or ("Card", "Bank")
    whole = {"kind": card, "cents": 5, "last4": "1234"}
    for good in (whole, {"kind": bank, "branch": "b", "next": whole}):
        assert tool.takes(by=good)
        assert tool.gives(good)
    for bad in ({"kind": card}, {**whole, "kind": "cash"}, {**whole, "cents": "5"}):
        assert not tool.takes(by=bad)
    assert tool.takes(by={**whole, "other": 1}) is not is_closed
    assert ("so they are joined" in tool.notes) is is_closed


def test_a_closed_heir_that_picks_some_of_its_parents_fields_stays_narrow(one):
    end = {"additionalProperties": False}
    heir = {"allOf": [ref("User")], **thing(name=TEXT), **end}
    tool = one(taking(thing(user=ref("Edit"))), User=thing(name=TEXT, role=TEXT) | end, Edit=heir)
    assert tool.takes(user={"name": "a"})
    assert not tool.takes(user={"name": "a", "role": "admin"})


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "integer", "enum": ["1", "-2"]}, -2, 3),
        ({"type": ["number", "null"], "enum": ["0.5", None]}, 0.5, "0.5"),
        ({"type": "boolean", "enum": ["true"]}, True, False),
        ({"type": "string", "enum": [1, 2]}, "2", 2),
        ({"type": "array", "enum": ["a", "b"], "items": TEXT}, ["b", "a"], ["c"]),
        ({"type": "array", "enum": ["1"], "items": NUMBER}, [1], [2]),
    ],
)
def test_an_enum_that_its_own_type_refuses_is_read_as_it_was_meant(one, schema, good, bad):
    tool = one({"parameters": [parameter("v", schema=schema)]})
    assert (tool.takes(v=good), tool.takes(v=bad)) == (True, False)
    assert "its enum" in tool.notes


@pytest.mark.parametrize("variable", [r"id:\d+", "id: [0-9]{4}", "id=shops/*", "+id", "id?", "*id"])
def test_a_routers_syntax_in_a_path_makes_no_second_argument(one, variable):
    tool = one({"parameters": [parameter("id", "path")]}, url=f"/t/{{{variable}}}")
    assert tool.names == ["id"]


def test_a_body_with_a_default_may_be_left_out(one):
    body = content({**ref("Pair"), "default": {"a": "x", "b": "y"}})
    tool = one({"requestBody": body}, Pair=thing("a", "b", a=TEXT, b=TEXT))
    assert (tool.takes(), tool.takes(a="x")) == (True, False)


def test_a_form_gives_its_fields_and_an_optional_file_is_left_out(one):
    either = {"oneOf": [{"required": ["file"]}, {"required": ["url"]}]}
    tool = one(taking({**thing(file=FILE, url=TEXT), **either}, MULTIPART))
    assert tool.names == ["url"] and "cannot send a file: file" in tool.notes
    assert (tool.takes(url="a"), tool.takes()) == (True, False)


@pytest.mark.parametrize("more", [0, 40])
def test_an_optional_body_is_absent_or_whole(one, more):
    fields = thing("a", a=TEXT, b=TEXT, **{f"c{n}": TEXT for n in range(more)})
    tool = one({"requestBody": {"required": False, **content(fields)}})
    assert [tool.takes(), tool.takes(a="1"), tool.takes(b="1")] == [True, True, False]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "array", "items": NUMBER}, [1], ["a"]),
        ({"type": "object", "additionalProperties": NUMBER}, {"a": 1}, {"a": "b"}),
        ({**thing(a=TEXT, b=TEXT), "maxProperties": 1}, {"a": ""}, {"a": "", "b": ""}),
    ],
)
def test_a_body_that_is_no_plain_object_is_one_argument(one, schema, good, bad):
    tool = one(taking(schema))
    assert [tool.takes(body=good), tool.takes(body=bad), tool.takes()] == [True, False, False]


@pytest.mark.parametrize("is_open", [True, False])
def test_a_field_that_only_an_example_sends_is_taken_if_the_schema_takes_it(one, is_open):
    fields = thing(a=TEXT) | ({} if is_open else {"additionalProperties": False})
    tool = one(taking(fields, examples={"usual": {"value": {"a": "x", "b": 1}}}))
    assert (tool.takes(a="x", b=1), "b stands only in an example" in tool.notes) == (is_open,) * 2


def test_credentials_are_left_to_the_handler(one):
    gone = [
        *(parameter(name, "header") for name in ("Authorization", "X-Shop", "X-CSRF-Token")),
        *(parameter("sid", "cookie"), parameter("access_token"), parameter("apiKey", "path")),
        parameter("key", description="Your API key."),
        *(parameter(name) for name in ("secret_key", "$$app_token", "oauth_token_secret")),
        parameter("shop_token", description="Authenticates your account."),
    ]
    kept = [parameter("page_token"), parameter("token")]
    kept += [parameter("sort_key", description="The column."), parameter("author")]
    body = thing("client_secret", client_secret=TEXT, rotate_api_key={"type": "boolean"})
    declared = {"shop": {"type": "apiKey", "in": "header", "name": "x-shop"}}
    tool = one({"parameters": gone + kept, **taking(body)}, "/t/{apiKey}", declared)
    assert tool.names == [*(p["name"] for p in kept), "rotate_api_key"]
    assert set(tool.request["credentials"]) == {"client_secret", *(p["name"] for p in gone)}
    assert tool.takes()


def test_a_credential_is_left_out_of_each_branch_of_a_body(one):
    grants = {"oneOf": [ref("ByCode"), thing("client_secret", client_secret=TEXT)]}
    by_code = thing("code", "client_secret", code=TEXT, client_secret=TEXT)
    tool = one(taking(ref("Grant"), FORM), Grant=grants, ByCode=by_code)
    assert tool.takes(body={"code": "a"}) and tool.takes(body={})
    assert not tool.takes(body={"code": "a", "client_secret": "b"})


def test_a_secret_that_the_operation_is_about_is_marked_at_any_depth(one):
    user = thing(password=TEXT, password_id=TEXT, has_password={"type": "boolean"})
    tool = one(taking(thing(user=ref("User"))), User=user)
    fields = tool.contract.parameters["$defs"]["User"]["properties"]
    assert [name for name, schema in fields.items() if schema.get("x-sensitive")] == ["password"]


def test_returns_holds_every_success_and_no_failure(one):
    tool = one({"responses": {"200": content(NUMBER), "204": {}, "404": content(TEXT)}})
    assert [tool.gives(value) for value in (1, None, "gone")] == [True, True, False]


def test_what_cannot_be_carried_is_listed_and_stops_no_other(run_import, tmp_path):
    (tmp_path / "api").mkdir()
    (tmp_path / "outside.json").write_text(json.dumps(TEXT))
    reasons = {
        "a file upload": taking(FILE, "image/png"),
        "a file upload (multipart/form-data, in f)": taking(thing("f", f=FILE, a=TEXT), MULTIPART),
        "nothing is at that place": taking(ref("Missing")),
        "nothing is fetched": taking({"$ref": "https://api.example/a.json"}),
        "outside the document's folder": taking({"$ref": "../outside.json"}),
        'is in "body"': {"parameters": [parameter("a", "body")]},
        "without ever reading into the value": taking(thing(a=ref("Loop"))),
        "stands where a schema belongs": {"parameters": [parameter("a", schema="string")]},
    }
    paths = {f"/{n}": {"put": operation} for n, operation in enumerate(reasons.values())}
    api = document({**paths, "/fine": {"get": {}}}, schemas={"Loop": ref("Loop")})
    done = run_import(data=json.dumps(api).encode(), name="api/shop.json")
    lines = {line.split()[2].rstrip(":"): line for line in done.stderr.splitlines()}
    assert [reason for n, reason in enumerate(reasons) if reason not in lines[f"put_{n}"]] == []
    assert (done.exit_code, list(load_contracts(tmp_path / "schemas"))) == (1, ["get_fine"])


def test_names_that_clash_are_set_apart(run_import, tmp_path):
    stated = ["getOAuth", "getOauth", "get_o_auth", "pets/list", "pets.list", "x" * 70, "x" * 71]
    paths = {f"/{n}": {"get": {"operationId": name}} for n, name in enumerate(stated)}
    assert run_import(data=json.dumps(document(paths)).encode()).exit_code == 0
    names = set(load_contracts(tmp_path / "schemas"))
    assert len(names) == len(stated) and max(map(len, names)) == 64
    assert names > {"getOAuth", "getOauth_2", "pets_list", "pets_list_2"}


SHOP = document(
    {
        "/pets": {
            "get": {"operationId": "listPets", "tags": ["pets"]},
            "post": {"operationId": "addPet", "tags": ["pets"], **taking(thing(pet=ref("Pet")))},
        },
        "/sales": {"post": {"operationId": "addSale", **taking(thing(sale=ref("Sale")))}},
    },
    schemas={"Pet": thing(name=TEXT), "Sale": thing(pet=ref("Pet"))},
)


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--tag", "pets"], ["addPet", "listPets"]),
        (["--name", "add*"], ["addPet", "addSale"]),
        (["--name", "addSale", "--name", "listPets"], ["addSale", "listPets"]),
    ],
)
def test_operations_are_chosen_by_tag_or_name(run_import, tmp_path, flags, names):
    assert run_import(*flags, data=json.dumps(SHOP).encode()).exit_code == 0
    assert list(load_contracts(tmp_path / "schemas")) == names


def test_a_misspelt_choice_is_named(run_import):
    done = run_import("--tag", "pet", data=json.dumps(SHOP).encode())
    assert (done.exit_code, "did you mean pets?" in done.stderr) == (2, True)


def test_a_later_import_adds_to_the_shared_file_and_keeps_what_was_edited(run_import, tmp_path):
    data, shared = dump_yaml(SHOP).encode(), tmp_path / "schemas/_shop.yaml"
    run_import("--yaml", "--tag", "pets", data=data, name="shop.yml")
    edited = shared.read_text().replace("type: string", "maxLength: 9  # The tag is small.")
    shared.write_text(edited)
    done = run_import("--name", "addSale", data=data, name="shop.yml")
    assert shared.read_text().startswith(edited)
    assert "would lose /$defs/Pet/properties/name/maxLength: 9" in done.stderr
    sale = load_contracts(tmp_path / "schemas")["addSale"].parameters
    assert not judged(sale, {"sale": {"pet": {"name": "x" * 10}}})[0].success


def test_two_documents_of_one_title_can_have_a_shared_file_each(run_import, tmp_path):
    run_import("--tag", "pets", data=json.dumps(SHOP).encode())
    other = json.dumps(SHOP).replace('"string"', '"integer"').encode()
    assert run_import("--name", "addSale", "--shared", "sales", data=other).exit_code == 0
    assert sorted(file.name for file in tmp_path.glob("schemas/_*")) == [
        "_sales.json",
        "_shop.json",
    ]


def test_a_document_may_be_split_into_files(run_import, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/pets.yaml").write_text(dump_yaml({"put": taking({"$ref": "pet.yaml"})}))
    (tmp_path / "parts/pet.yaml").write_text(dump_yaml(thing(age={"$ref": "../api.json#/x-age"})))
    api = {**document({"/pets": {"$ref": "parts/pets.yaml"}}), "x-age": NUMBER}
    assert run_import(data=json.dumps(api).encode(), name="api.json").exit_code == 0
    schema = load_contracts(tmp_path / "schemas")["put_pets"].parameters
    assert [judged(schema, {"age": age})[0].success for age in (1, "old")] == [True, False]


def nested(levels):
    return {"items": nested(levels - 1)} if levels else TEXT


def chain(link, length):
    named = {f"S{n}": link(ref(f"S{n + 1}")) for n in range(length)} | {f"S{length}": TEXT}
    return json.dumps(document({"/t": {"put": taking(ref("S0"))}}, schemas=named)).encode()


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: b'{"swagger": "2.0"}', "version 2.0 is not read"),
        (lambda: b'{"openapi": "3.1.0", "paths": []}', "no operation"),
        (lambda: b" " * (MAX_BYTES + 1), "larger than 32 MiB"),
        (lambda: b"[" * 10**6, "nested"),
        (lambda: b"a: " + b"[" * 10**6, "nested more than 100"),
        (lambda: json.dumps(document({"/t": {"put": taking(nested(50))}})).encode(), "than 40"),
        (lambda: chain(lambda link: {"allOf": [link]}, 300), "join over 500"),
        (lambda: chain(lambda link: thing(next=link), 1100), "more than 1,000 components"),
    ],
)
def test_a_document_past_a_limit_is_refused_with_the_limit(run_import, tmp_path, make, said):
    done = run_import(data=make(), name="api")
    assert said in done.stderr and done.exit_code in (1, 2)
    assert not (tmp_path / "schemas").exists()


@pytest.mark.parametrize(
    ("module", "limit"), [(operations, "MAX_OPERATIONS"), (size, "MAX_OBJECTS")]
)
def test_a_document_that_makes_too_much_is_refused_whole(run_import, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    done = run_import(data=json.dumps(SHOP).encode())
    assert (done.exit_code, done.stdout, "more than 2 " in done.stderr) == (2, "", True)


@pytest.mark.parametrize("place", ["body", "response", "parameter"])
def test_a_small_document_that_makes_too_much_is_refused_unconverted(
    run_import, monkeypatch, place
):
    wide = thing(**{f"field_{n}": TEXT for n in range(1000)})
    operation = {
        "body": taking(ref("Wide")),
        "response": {"responses": {"200": {"$ref": "#/components/responses/Wide"}}},
        "parameter": {"parameters": [{"$ref": "#/components/parameters/Wide"}]},
    }[place]
    api = document(
        {f"/p{n}": {"post": operation} for n in range(501)},
        schemas={"Wide": wide},
        responses={"Wide": content(wide)},
        parameters={"Wide": parameter("filter", schema=wide)},
    )
    monkeypatch.delattr(schemas.Schemas, "convert")
    done = run_import(data=json.dumps(api).encode())
    assert (done.exit_code, "more than 500,000 schemas" in done.stderr) == (2, True)


def test_a_file_that_can_only_be_text_is_an_argument(one):
    tool = one(taking(FILE, "text/plain"))
    assert tool.takes(body="-----BEGIN CERTIFICATE-----") and not tool.takes(body=5)
    assert tool.request["content_type"] == "text/plain"


@pytest.mark.parametrize(("is_shared", "written"), [(False, ["get_t"]), (True, [])])
def test_no_yaml_is_written_that_is_too_deep_to_load(run_import, tmp_path, is_shared, written):
    deep = thing(a={"example": json.loads("[" * 110 + "]" * 110)})
    body = thing(inner=ref("Deep")) if is_shared else deep
    api = document({"/t": {"put": taking(body), "get": {}}}, schemas={"Deep": deep})
    done = run_import("--yaml", data=json.dumps(api).encode())
    assert "more than 100 levels deep: write it as JSON" in done.stderr and done.exit_code
    assert [file.stem for file in tmp_path.glob("schemas/*")] == written


@pytest.mark.parametrize(("stated", "name"), [("查询订单", "get_t"), ("pets/list", "pets_list")])
def test_an_operation_that_gets_another_name_is_noted(run_import, stated, name):
    api = document({"/t": {"get": {"operationId": stated}, "put": {"operationId": "kept"}}})
    done = run_import(data=json.dumps(api).encode())
    assert done.stderr == f"  note: the operation {stated} is called {name}\n"


@pytest.mark.parametrize("mapping", [{}, {"c": "Cat", "d": "#/components/schemas/Dog"}])
@pytest.mark.parametrize("pet", [ref("Pet"), {"$ref": "pet.json"}, {"$ref": "either.json"}])
@pytest.mark.parametrize("parent", ["pet.json", "api.json#/components/schemas/Pet"])
def test_whole_sections_and_a_family_may_lie_in_files(run_import, tmp_path, mapping, pet, parent):
    call = {"operationId": "t", "parameters": [parameter("shop")], **taking(thing(pet=pet))}
    tag = {"discriminator": {"propertyName": "kind", "mapping": mapping}}
    sections = {"schemas": {"$ref": "index.json"}, "securitySchemes": {"$ref": "keys.json"}}
    files = {
        "api": document({"$ref": "paths.json"}, **sections),
        "paths": {"/t": {"post": json.loads(json.dumps(call).replace('"#/', '"api.json#/'))}},
        "keys": {"key": {"type": "apiKey", "in": "query", "name": "shop"}},
        "index": {name: {"$ref": f"{name.lower()}.json"} for name in ("Pet", "Cat", "Dog")},
        "pet": thing("kind", kind=TEXT) | json.loads(json.dumps(tag).replace('"#/', '"api.json#/')),
        "cat": {"allOf": [{"$ref": parent}, thing("lives", lives=NUMBER)]},
        "dog": {"allOf": [{"$ref": parent}]},
        "either": {"oneOf": [{"$ref": "cat.json"}, {"$ref": "dog.json"}]},
    }
    for name, contents in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(contents))
    done = run_import(str(tmp_path / "api.json"))
    assert done.exit_code == 0, done.stderr
    parameters = load_contracts(tmp_path / "schemas")["t"].parameters
    cat, dog = mapping or ("Cat", "Dog")
    pets = [{"kind": cat, "lives": 9}, {"kind": dog}, {"kind": cat}, {"kind": "fish"}]
    assert [judged(parameters, {"pet": p})[0].success for p in pets] == [True, True, False, False]
    assert list(parameters["properties"]) == ["pet"]
