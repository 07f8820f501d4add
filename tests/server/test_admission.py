"""Requests that must change nothing."""

import http.client
import json

import pytest
from toolcheck import Context
from toolcheck.server import create_app

from server.harness import PEOPLE, SMALL_REFUND, bearer, by_name, refunds, running
from support.shared import read_lines

OWN_SITE = {"Sec-Fetch-Site": "same-origin"}


@pytest.fixture
def call_id(box, book):
    """A waiting call, which must still be waiting when the test ends."""
    pending = box.call("refund_order", SMALL_REFUND, PEOPLE["caller"]).pending
    yield pending.id
    assert box.pending(PEOPLE["caller"]) == [pending]
    assert refunds(book) == []


def decisions(client, call_id, headers):
    """The statuses of every way to decide a call."""
    sent = [
        client.post(f"/api/pending/{call_id}/confirm", headers=headers),
        client.post(f"/api/pending/{call_id}/reject", headers=headers),
        client.post("/decide", data={"call": call_id, "verdict": "approve"}, headers=headers),
        client.post("/decide", data={"call": call_id, "verdict": "reject"}, headers=headers),
        client.post(f"/api/pending/{call_id}/amend", json={"arguments": {}}, headers=headers),
        client.post(f"/calls/{call_id}/amend", data={'"amount_cents"': "1"}, headers=headers),
    ]
    return {response.status_code for response in sent}


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site", "Origin": "https://other.example"},
        {"Sec-Fetch-Site": "same-site", "Origin": "http://testserver:8001"},
        {"Origin": "https://other.example"},
        {"Origin": "http://testserver.other.example"},
        {"Origin": "null"},
    ],
)
def test_a_post_from_another_site(client, call_id, headers):
    assert decisions(client, call_id, headers) == {403}
    another = client.post("/api/tools/refund_order/call", json=SMALL_REFUND, headers=headers)
    assert another.json()["code"] == "CROSS_SITE_REQUEST"


def test_a_form_that_does_not_say_where_it_is_from(client, call_id):
    assert client.post("/decide", data={"call": call_id, "verdict": "approve"}).status_code == 403
    for kind in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data"):
        url = f"/api/pending/{call_id}/confirm"
        assert client.post(url, content="{}", headers={"Content-Type": kind}).status_code == 415


def test_the_own_origin_and_a_trusted_one_may_post(connect):
    client = connect(trusted_origins=["https://shop.example"])
    trusted = {"Origin": "https://shop.example", "Sec-Fetch-Site": "cross-site"}
    for headers in (trusted, {"Origin": "http://testserver"}, OWN_SITE):
        assert client.post("/api/tools/send/check", json={"text": ""}, headers=headers).is_success


def test_every_route_but_the_public_ones_needs_an_identity(client, call_id):
    stranger = bearer("nobody") | OWN_SITE
    assert decisions(client, call_id, stranger) == {401}
    paths = client.get("/openapi.json", headers=stranger).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    routes += [("get", page) for page in ("/", "/calls", "/unknown", "/audit", "/trace")]
    routes += [("get", "/audit/export")]
    routes += [
        ("get", "/calls/{call_id}"),
        *((m, "/calls/{call_id}/amend") for m in ("get", "post")),
    ]
    named = {"name": "refund_order", "call_id": call_id, "conversation_id": "c1"}
    assert [
        path
        for method, path in routes
        if client.request(method, path.format(**named), headers=stranger).status_code != 401
    ] == ["/health"]


@pytest.mark.parametrize(
    "authenticate",
    [lambda request: True, lambda request: {"user_id": "demo-user"}, lambda request: 1 / 0],
)
def test_a_faulty_authenticate_is_no_identity_and_is_logged(connect, call_id, authenticate, caplog):
    assert decisions(connect(authenticate=authenticate), call_id, OWN_SITE) == {401}
    assert "authenticate" in caplog.text


def test_an_identity_without_a_user(connect, call_id):
    client = connect(authenticate=lambda request: Context(tenant_id="demo-shop"))
    assert decisions(client, call_id, OWN_SITE) == {403}


def test_there_is_no_app_without_authenticate(box):
    with pytest.raises(TypeError, match="authenticate"):
        create_app(box, authenticate=None)


@pytest.mark.parametrize("person", ["outsider", "tenantless", "colleague", "reviewer"])
def test_to_anyone_else_the_call_does_not_exist(client, call_id, person):
    headers = bearer(person) | OWN_SITE
    assert decisions(client, call_id, headers) == {404}
    assert client.get(f"/api/pending/{call_id}", headers=headers).status_code == 404
    assert "100002" not in client.get(f"/?show={call_id}", headers=headers).text


def test_a_get_on_a_decision_route(client, call_id):
    for url in (
        f"/api/pending/{call_id}/confirm",
        f"/api/pending/{call_id}/reject",
        f"/api/unsettled/{call_id}/settle",
        f"/decide?call={call_id}&verdict=approve",
    ):
        response = client.get(url, headers=OWN_SITE)
        assert (response.status_code, response.headers["allow"]) == (405, "POST")


def test_an_oversized_body_is_refused_before_its_end_is_sent(box, call_id):
    limit = box.limits.max_bytes
    beginnings = [
        ({"Content-Length": str(10 * limit)}, b""),
        ({"Transfer-Encoding": "chunked"}, b"%x\r\n%b" % (10 * limit, b" " * (limit + 1))),
    ]
    with running(create_app(box, authenticate=by_name)) as url:
        for route in ("/decide", f"/api/pending/{call_id}/confirm", "/api/tools/send/call"):
            for framing, beginning in beginnings:
                connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
                connection.request("POST", route, beginning, bearer("caller") | OWN_SITE | framing)
                response = connection.getresponse()
                status, body = response.status, response.read()
                connection.close()
                assert status == 413
    assert json.loads(body)["trace_id"] == read_lines(box.audit_path)[-1]["trace_id"]
