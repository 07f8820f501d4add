"""Settings, and pulling an API from its document."""

import pytest
from toolcheck import ContractError
from toolcheck._integrations.upstreams.settings import read_upstreams

from dev.importing.test_openapi import FILE, TEXT, content, document, parameter, ref, taking, thing
from integrations.http_apis.rig import reply
from integrations.upstreams.rig import ALICE
from support.projects import write_json

NOTE = thing("text", text=TEXT)


@pytest.fixture
def publish(gateway, api):
    gateway.set("api", openapi="api.json", caller_headers={"X-User": "user_id"})

    def write(note=NOTE, url="/notes", query=("dry",), more=None, **schemas):
        stated = [parameter("x-user", "header", required=True), *map(parameter, query)]
        save = {"operationId": "save", "parameters": stated, **taking(thing(note=ref("Note")))}
        look = {"operationId": "look", "responses": {"200": content(ref("Note"))}}
        upload = {"operationId": "upload", **taking(FILE, "image/png")}
        paths = {url: {"post": save}, "/note": {"get": look, "put": upload}, **(more or {})}
        write_json(gateway.folder / "api.json", document(paths, schemas={"Note": note, **schemas}))

    write()
    return write


def rules(findings):
    return {(f["tool"], f["rule"]) for f in findings if f["severity"] != "info"}


def test_a_pull_writes_contracts_that_are_served(gateway, api, publish):
    gateway.set("api", prefix="n_")
    said = gateway.pull()
    assert "upload" in said and "api: 2 tool(s), pinned" in said
    names = "_definitions", "_upstream", "n_look", "n_save"
    assert set(gateway.files()) == {f"api/{name}.json" for name in names}
    assert list(gateway.contract("api/n_save")["parameters"]["properties"]) == ["dry", "note"]
    assert "as pinned" in gateway.pull("--check") and api.requests == []
    box = gateway.toolbox()
    assert box.confirm(box.call("n_save", {"note": {"text": "a"}}, ALICE).pending.id, ALICE).success
    assert api.requests[0].headers["x-user"] == "alice"


def test_a_later_pull_reports_changes_and_keeps_what_the_team_wrote(gateway, publish):
    gateway.pull()
    gateway.edit("api/save", permissions=["notes"])
    (gateway.folder / "schemas/api/look.json").unlink()
    before = gateway.files()
    tags = {"/tags": {"post": {"operationId": "tag", **taking(thing(tag=ref("Tag")))}}}
    publish(thing("text", text={**TEXT, "maxLength": 5}), more=tags, Tag=TEXT)
    assert rules(gateway.findings("--check", status=1)) == {("save", "arguments-narrowed")}
    assert gateway.files() == before
    gateway.pull()
    assert gateway.files()["api/save.json"] == before["api/save.json"]
    assert gateway.contract("api/_definitions")["$defs"] == {"Note": NOTE, "Tag": TEXT}
    assert set(gateway.toolbox().tools) == {"save", "tag"}


@pytest.mark.parametrize(
    ("change", "cause"), [({"url": "/v2/notes"}, "POST /v2/notes"), ({"query": ()}, "has dry")]
)
def test_a_contract_that_the_document_no_longer_backs_is_withheld(
    gateway, api, publish, change, cause
):
    gateway.pull()
    publish(**change)
    assert ("save", "contract-withheld") in rules(gateway.findings(status=1))
    result = gateway.toolbox().call("save", {}, ALICE)
    assert (result.code, api.requests) == ("UNAVAILABLE", []) and cause in result.errors[0]


def test_the_first_pull_names_an_origin_that_has_no_address(gateway, publish):
    away = {"operationId": "photos", "servers": [{"url": "https://media.example"}]}
    publish(more={"/photos": {"get": away}})
    assert rules(gateway.findings(status=1)) == {("photos", "contract-withheld")}
    gateway.set("api", exclude=["photos", "up*"])
    assert "upload" not in gateway.pull()


def test_a_bound_beyond_the_largest_float_is_pinned(gateway, publish):
    publish({"type": "number", "maximum": 12345})
    file = gateway.folder / "api.json"
    file.write_text(file.read_text().replace("12345", "1.79769313486232E+308"))
    gateway.pull()
    assert gateway.contract("api/_definitions")["$defs"]["Note"]["maximum"] > 1e308


def test_a_document_that_cannot_be_read_is_named(gateway, api):
    assert "nothing to pull" in gateway.pull()
    gateway.set("api", openapi="api.json")
    assert "api.json: No such file" in gateway.pull(status=2)
    write_json(gateway.folder / "api.json", {"tools": []})
    assert "api.json is not an OpenAPI document" in gateway.pull(status=2)


def test_an_application_may_serve_the_tools_itself(gateway, api, publish):
    gateway.settings = '[tool.toolcheck]\napp = "notes_host:box"\n' + gateway.settings
    gateway.set("api")
    gateway.pull()
    (gateway.folder / "notes_host.py").write_text(
        "from toolcheck import Toolbox\nfrom toolcheck.http import upstream_tools\n"
        "box = Toolbox(upstream_tools('api'))\n"
    )
    api.answers.append(reply({"text": "a"}))
    done = gateway.run("call", "--tool", "look", "-", stdin="{}")
    assert (done.exit_code, len(api.requests)) == (0, 1), done.output


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"base_url": "https://me:secret@api.example"}, "base_url must be"),
        ({"base_url": "https://api.example?key=secret"}, "base_url must be"),
        ({"base_url": "api.example"}, "base_url must be"),
        ({"url": "https://api.example"}, "either command or url, or base_url"),
        ({"pass_caller": True}, "pass_caller does not go with base_url"),
        ({"openapi": "https://api.example/openapi.json"}, "save the document"),
        ({"caller_headers": {"X-May": "permissions"}}, "caller_headers must be"),
        ({"origins": {"media.example": "https://a.example"}}, "origins must be"),
        ({"idempotency_header": "a b"}, "the name of a header"),
    ],
)
def test_faulty_settings_are_named(tmp_path, settings, cause):
    with pytest.raises(ContractError, match=cause) as raised:
        read_upstreams({"api": {"base_url": "https://api.example", **settings}}, tmp_path)
    assert "secret" not in str(raised.value)


def test_a_result_that_breaks_the_document_is_passed_on_and_noted(gateway, api, publish):
    gateway.pull()
    api.answers += [reply({"text": 5})] * 2
    assert gateway.toolbox().call("look", {}, ALICE).data == {"text": 5}
    assert gateway.audit()[-1]["bad_result"]
    gateway.edit("api/look", on_bad_result="refuse")
    assert not gateway.toolbox().call("look", {}, ALICE).success


@pytest.mark.parametrize("exclude", [[], ["export", "everything"]])
def test_a_path_value_cannot_lead_to_another_operation(gateway, api, publish, exclude):
    by_id = {"parameters": [parameter("id", "path", required=True)]}
    more = {
        "/notes/{id}": {"get": {"operationId": "one", **by_id}},
        "/notes/{id}:export": {"get": {"operationId": "export", **by_id}},
        "/notes/all": {"get": {"operationId": "everything"}},
        "/notes/new": {"post": {"operationId": "draft"}},
    }
    publish(more=more)
    gateway.set("api", exclude=exclude)
    gateway.pull()
    box = gateway.toolbox()
    for value in ("all", "ALL", "7:export"):
        assert "another operation" in box.call("one", {"id": value}, ALICE).errors[0]
    for value in ("new", "allergies", "export", "{all}"):
        assert box.call("one", {"id": value}, ALICE).success
    if not exclude:
        assert box.call("export", {"id": "all"}, ALICE).success
        assert box.call("everything", {}, ALICE).success
    assert len(api.requests) == (4 if exclude else 6)


def test_a_pull_does_not_start_afresh_in_a_misspelt_folder(gateway, publish):
    gateway.pull()
    (gateway.folder / "schemas").rename(gateway.folder / "tools")
    assert "there is tools/api/_upstream.json: correct `schemas`" in gateway.pull(status=2)
    assert not (gateway.folder / "schemas").exists()
