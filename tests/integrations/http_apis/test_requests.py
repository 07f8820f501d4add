"""What reaches the server: the request that the contract describes, and nothing else."""

import email
import json
from urllib.parse import unquote

import pytest
from toolcheck import Context

from integrations.http_apis.rig import Scripted, reply, write_contract
from integrations.upstreams.rig import ALICE

FORM = "application/x-www-form-urlencoded"
LIST, MAP = ["a b", "c"], {"r": 1, "g": True}


@pytest.fixture
def send(gateway, api):
    """Makes one call. Gives the request that arrived, or else the result."""

    def run(request, arguments, properties=None, caller=ALICE):
        names = properties or (arguments if isinstance(arguments, dict) else {})
        properties = properties or {name: {} for name in names}
        write_contract(gateway, "t", {"method": "POST", "url": "/t", **request}, properties)
        api.requests.clear()
        result = gateway.toolbox().call("t", arguments, caller)
        assert result.success == (len(api.requests) == 1), result
        return api.requests[0] if result.success else result

    return run


def styled(place, style, explode):
    stated = {"style": style, "explode": explode}
    url = "/t/{v}" if place == "path" else "/t"
    return {"url": url, place: {"v": "v"}, "styles": {"v": stated}}


@pytest.mark.parametrize(
    ("place", "style", "explode", "of_text", "of_list", "of_map"),
    [
        ("path", None, None, "/x", "/a%20b,c", "/r,1,g,true"),
        ("path", "simple", True, "/x", "/a%20b,c", "/r=1,g=true"),
        ("path", "label", False, "/.x", "/.a%20b,c", "/.r,1,g,true"),
        ("path", "label", True, "/.x", "/.a%20b.c", "/.r=1.g=true"),
        ("path", "matrix", None, "/;v=x", "/;v=a%20b,c", "/;v=r,1,g,true"),
        ("path", "matrix", True, "/;v=x", "/;v=a%20b;v=c", "/;r=1;g=true"),
        ("query", None, None, "?v=x", "?v=a%20b&v=c", "?r=1&g=true"),
        ("query", "form", False, "?v=x", "?v=a%20b,c", "?v=r,1,g,true"),
        ("query", "pipeDelimited", None, "?v=x", "?v=a%20b%7Cc", "?v=r%7C1%7Cg%7Ctrue"),
        ("query", "spaceDelimited", False, "?v=x", None, "?v=r%201%20g%20true"),
        (
            "query",
            "deepObject",
            True,
            "?v=x",
            "?v%5B0%5D=a%20b&v%5B1%5D=c",
            "?v%5Br%5D=1&v%5Bg%5D=true",
        ),
        ("header", None, None, "x", "a b,c", "r,1,g,true"),
        ("header", "simple", True, "x", "a b,c", "r=1,g=true"),
        ("cookie", None, None, "v=x", "v=a%20b; v=c", "r=1; g=true"),
        ("cookie", "form", False, "v=x", "v=a%20b,c", "v=r,1,g,true"),
    ],
)
def test_each_style(send, place, style, explode, of_text, of_list, of_map):
    for value, expected in ("x", of_text), (LIST, of_list), (MAP, of_map):
        sent = send(styled(place, style, explode), {"v": value})
        if expected is None:
            assert sent.code == "INVALID_ARGUMENT"
        elif place in ("path", "query"):
            assert sent.target == "/t" + expected
        else:
            assert sent.headers["v" if place == "header" else "cookie"] == expected


def test_text_stays_text_in_every_place(send):
    text = "a?b=c&d#e;f=%2e@:中"
    places = {place: {place: "v"} for place in ("path", "query", "header", "cookie")}
    sent = send({"url": "/t/{v}/end", **places}, dict.fromkeys(places, text))
    path, query = sent.target.split("?")
    assert [*map(unquote, path.split("/"))] == ["", "t", text, "end"]
    assert [*map(unquote, query.split("="))] == ["v", text] and "&" not in query
    assert sent.headers["v"].encode("latin-1").decode() == text
    assert unquote(sent.headers["cookie"]) == f"v={text}" and ";" not in sent.headers["cookie"]


@pytest.mark.parametrize(
    ("request_", "value"),
    [
        *(
            (styled("path", None, None), v)
            for v in ("", ".", "..", "..;x", "a/b", "a\\b", None, [])
        ),
        (styled("path", "label", None), "."),
        *((styled("header", None, None), v) for v in ("a\r\nX-Admin: 1", " admin", ["a,b"])),
        (styled("query", "form", False), ["a,b"]),
        (styled("query", "form", True), [None]),
        (styled("query", "deepObject", True), {"a][admin": 1}),
        ({"query": {"v": "v", "o": "owner"}}, {"Owner[]": "bob"}),
        ({"query": {"v": "v"}, "credentials": {"key": "query"}}, {"key": "mine"}),
        ({"query": {"v": "v"}, "url": "/t?mode=safe"}, {"mode": "all"}),
        ({"query": {"v": "v"}}, "x" * 70_000),
        ({"content_type": "application/xml", "body_argument": "v"}, {"a": 1}),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_value_that_a_server_would_misread_is_not_sent(send, request_, value):
    result = send(request_, {"v": value})
    assert (result.code, len(result.errors)) == ("INVALID_ARGUMENT", 1)


def test_a_slash_is_sent_escaped_where_the_settings_allow_it(gateway, send):
    gateway.set("api", allow_encoded_slashes=True)
    assert send(styled("path", None, None), {"v": "group/app"}).target == "/t/group%2Fapp"
    assert send(styled("path", None, None), {"v": "a/../b"}).code == "INVALID_ARGUMENT"


def test_decimals_keep_every_digit(send):
    long, number = "1234567890123456789.01", {"type": "number", "format": "decimal"}
    either = {**number, "type": ["number", "string"]}
    properties = {"q": number, "n": number, "e": either, "short": either, "f": {"type": "number"}}
    arguments = f'{{"q": {long}, "f": 1e-7, "n": {long}, "e": {long}, "short": 19.90}}'
    request = {"query": {"q": "q", "f": "f"}, "content_type": "application/json"}
    sent = send(request, arguments, properties)
    assert sent.target == f"/t?q={long}&f=0.0000001"
    assert sent.body.decode() == f'{{"n":{long},"e":"{long}","short":19.90}}'


def test_a_time_that_python_cannot_hold_is_sent_as_it_is(send):
    at, properties = (
        "2026-01-02T03:04:05.123456789Z",
        {"at": {"type": "string", "format": "date-time"}},
    )
    assert unquote(send({"query": {"at": "at"}}, {"at": at}, properties).target) == f"/t?at={at}"


def test_a_form_follows_its_encoding(send):
    request = {"content_type": FORM, "encoding": {"items": {"style": "deepObject"}}}
    items = [{"price": "p&1", "data": {"n": 2}}]
    sent = send(request, {"items": items, "tags": ["a", "b+"], "meta": {"a": 1}, "none": None})
    assert sent.headers["content-type"] == FORM
    assert [unquote(pair) for pair in sent.body.decode().split("&")] == [
        *("items[0][price]=p&1", "items[0][data][n]=2", "tags=a", "tags=b+", 'meta={"a":1}')
    ]


def test_a_multipart_form_has_a_part_for_each_field(send):
    sent = send({"content_type": "multipart/form-data"}, {"text": "中\r\n--", "meta": {"a": 1}})
    head = f"content-type: {sent.headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + sent.body).get_payload()
    assert [(p.get_content_type(), p.get_payload(decode=True).decode()) for p in parts] == [
        *(("text/plain", "中\r\n--"), ("application/json", '{"a":1}'))
    ]


@pytest.mark.parametrize(
    ("request_", "arguments", "body"),
    [
        ({"content_type": "application/merge-patch+json"}, {"v": None}, b'{"v":null}'),
        ({"content_type": "application/json"}, {}, b"{}"),
        ({"content_type": "application/json", "optional_body": True}, {}, None),
        ({"content_type": "application/json", "body_argument": "v"}, {}, None),
        ({"content_type": "application/json", "body_argument": "v"}, {"v": ["a"]}, b'["a"]'),
        ({"content_type": "text/csv", "body_argument": "v"}, {"v": "a,中"}, "a,中".encode()),
    ],
)
def test_bodies(send, request_, arguments, body):
    sent = send(request_, arguments, {"v": {}})
    assert sent.body == (body or b"")
    assert sent.headers["content-type"] == (body and request_["content_type"])


def test_the_host_supplies_credentials_the_caller_and_the_key(gateway, send, monkeypatch):
    monkeypatch.setenv("KEY", "k&y-12345")
    callers = {"X-User": "user_id", "X-Desk": "desk", "X-Trace": "trace_id"}
    gateway.set(
        "api", headers={"Cookie": "s=1"}, caller_headers=callers, idempotency_header="X-Once"
    )
    gateway.set("api", credentials={"key": "${KEY}", "secret": "s3cret", "unused": "nowhere"})
    request = {
        "content_type": "application/json",
        "header": {"user": "x-user", "host": "Host", "once": "X-Once"},
        "cookie": {"s": "s", "c": "c"},
        "credentials": {"key": "query", "secret": "json", "absent": "query"},
        "idempotency_key": {"request_id": "json"},
    }
    arguments = dict.fromkeys(["user", "host", "once", "s", "c"], "model")
    sent = send(request, arguments, caller=Context(user_id="ann", desk=7, trace_id="t-1"))
    assert [sent.headers.get_all(name) for name in callers] == [["ann"], ["7"], ["t-1"]]
    assert (sent.target, sent.headers["cookie"]) == ("/t?key=k%26y-12345", "s=1; c=model")
    assert json.loads(sent.body) == {"secret": "s3cret", "request_id": sent.headers["x-once"]}
    assert "model" not in (sent.headers["host"], sent.headers["x-once"])
    assert "idempotency-key" not in sent.headers
    assert send(request, arguments, caller=Context(user_id="ann")).code == "CONTEXT_MISSING"


def test_a_caller_value_is_part_of_what_makes_two_calls_the_same(gateway, api):
    gateway.set("api", caller_headers={"X-Desk": "desk"})
    write_contract(gateway, "t", {"method": "POST", "url": "/t"})
    box = gateway.toolbox()
    callers = (ALICE.replace(desk=desk) for desk in "aab")
    codes = [box.call("t", {}, caller, idempotency_key="k").code for caller in callers]
    assert (codes, len(api.requests)) == (["OK", "OK", "IDEMPOTENCY_CONFLICT"], 1)


def test_one_callers_cookie_does_not_reach_the_next(gateway, api):
    write_contract(gateway, "t", {"method": "GET", "url": "/t"})
    api.answers.append(reply(set_cookie="session=alice"))
    box = gateway.toolbox()
    assert box.call("t", {}, ALICE).success and box.call("t", {}, Context(user_id="bob")).success
    assert set(api.requests[1].headers) == {"Host", "accept", "accept-encoding", "user-agent"}


def test_an_operations_own_server_follows_the_settings(gateway, api, send):
    gateway.set("api", base_url=f"{api.url}/staging/v1/")
    assert send({}, {}).target == "/staging/v1/t"
    assert send({"server": "../v2"}, {}).target == "/staging/v2/t"
    other = Scripted()
    gateway.opened.callback(other.close)
    result = send({"server": f"{other.url}/v9"}, {})
    assert (result.code, other.requests) == ("UNAVAILABLE", [])
    assert other.url in result.errors[0] and "origins" in result.errors[0]
    gateway.set("api", origins={other.url: f"{api.url}/media"})
    assert (send({"server": f"{other.url}/v9"}, {}).target, other.requests) == ("/media/v9/t", [])


def test_what_the_last_release_imported_is_sent(send):
    request = {
        "url": r"/files/{id:\d+}#add_link",
        "content_type": "application/json",
        "path": {"path_id": "id"},
        "header": {"Idempotency-Key": "Idempotency-Key"},
        "credentials": {"X-Api-Key": "header"},
    }
    sent = send(request, {"path_id": 7, "Idempotency-Key": "invented", "id": "a"})
    assert (sent.target, sent.body) == ("/files/7", b'{"id":"a"}')
    assert sent.headers["idempotency-key"] not in (None, "invented")


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"qurey": {"v": "v"}}, "x-openapi.qurey"),
        ({"url": ".other.example/t", "query": {"v": "v"}}, "x-openapi.url"),
        ({}, "where v goes"),
        ({"url": "/{id}", "query": {"v": "v"}}, "fills {id}"),
        ({"content_type": "application/xml"}, "not as application/xml"),
    ],
)
def test_a_request_that_cannot_be_sent_is_withheld_with_its_cause(send, request_, cause):
    result = send(request_, {"v": 1})
    assert result.code == "UNAVAILABLE" and cause in result.errors[0]
