"""Each way in which a request can end, and what it means for a read and for a write."""

import contextlib
import gzip
import json
import logging
import os
import socket
import ssl
import subprocess
import time

import pytest
from toolcheck._integrations.upstreams.openapi.connections import MAX_ANSWER_BYTES

from integrations.http_apis.rig import Scripted, reply, write_contract
from integrations.upstreams.rig import ALICE

BUDGET = [{"name": "once", "max": 1, "within": "1h"}]


@pytest.fixture
def box(gateway, api):
    def make(**settings):
        gateway.set("api", **settings)
        write_contract(gateway, "look", {"method": "GET", "url": "/t"})
        write_contract(gateway, "save", {"method": "POST", "url": "/t"}, budgets=BUDGET)
        return gateway.toolbox()

    return make


def cut_off(connection):
    connection.sendall(reply(b"{", content_length=10))


def drip(connection):
    connection.sendall(reply(b"", content_length=10**6))
    while True:
        connection.sendall(b" ")
        time.sleep(0.02)


def endless(connection):
    connection.sendall(reply(b"", content_length=None))
    while True:
        connection.sendall(b" " * 2**20)


def bomb(connection):
    connection.sendall(
        reply(gzip.compress(b" " * (MAX_ANSWER_BYTES + 1), 1), content_encoding="gzip")
    )


@pytest.mark.parametrize(
    ("answer", "of_read", "of_write"),
    [
        (reply(status=429), "UNAVAILABLE", "UNAVAILABLE"),
        (reply(status=404), "UPSTREAM_ERROR", "UPSTREAM_ERROR"),
        (
            lambda c: c.sendall(reply(b"{", 400, content_length=9)),
            "UPSTREAM_ERROR",
            "UPSTREAM_ERROR",
        ),
        (reply(status=307, location="/t"), "UPSTREAM_ERROR", "OUTCOME_UNKNOWN"),
        (reply(status=502), "UNAVAILABLE", "OUTCOME_UNKNOWN"),
        (reply(b"{not json"), "UNAVAILABLE", "OUTCOME_UNKNOWN"),
        (b"nonsense\r\n\r\n", "UNAVAILABLE", "OUTCOME_UNKNOWN"),
        (lambda connection: None, "UNAVAILABLE", "OUTCOME_UNKNOWN"),
        *((broken, "UNAVAILABLE", "OUTCOME_UNKNOWN") for broken in (cut_off, endless, bomb)),
        (drip, "TIMEOUT", "OUTCOME_UNKNOWN"),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value)[:24],
)
def test_a_failure_says_whether_the_server_may_have_acted(box, api, answer, of_read, of_write):
    box = box(timeout_seconds=0.5 if answer is drip else 60)
    api.answers += [answer, answer]
    read, write = box.call("look", {}, ALICE), box.call("save", {}, ALICE)
    assert (read.code, write.code, len(api.requests)) == (of_read, of_write, 2)
    assert read.retryable == (of_read != "UPSTREAM_ERROR")
    assert write.retryable == (of_write == "UNAVAILABLE")
    # Only a write that is known to have done nothing leaves the budget free, and is sent again.
    is_free = of_write != "OUTCOME_UNKNOWN"
    assert (box.call("save", {}, ALICE).success, len(api.requests)) == (is_free, 2 + is_free)


def test_without_a_connection_a_write_can_be_retried(box):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = box(base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}").call(
            "save", {}, ALICE
        )
    assert (result.code, result.retryable) == ("UNAVAILABLE", True)


@pytest.mark.slow
def test_https_checks_the_certificate_and_tunnels_through_a_proxy(box, api, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with contextlib.closing(Scripted(tls)) as secure:

        def save():
            return box(base_url=secure.url, headers={"X-Key": "k"}).call("save", {}, ALICE)

        assert (save().retryable, secure.requests) == (True, [])
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setenv("HTTPS_PROXY", api.url)
        api.answers.append(reply(status=403))
        assert (save().retryable, secure.requests) == (True, [])
        assert [(r.method, r.headers["x-key"]) for r in api.requests] == [("CONNECT", None)]
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert save().success and len(secure.requests) == 1


@pytest.mark.parametrize(
    ("answer", "data"),
    [
        (reply(b"", 204, content_type=None), None),
        (reply(b'\xef\xbb\xbf{"a":1}', 201, content_type="application/hal+json"), {"a": 1}),
        (reply("中".encode("gbk"), content_type="text/plain; charset=gbk"), "中"),
        (reply(b"<a/>", content_type="application/xml"), "<a/>"),
        (reply(gzip.compress(b"[1]"), content_encoding="gzip"), [1]),
        (
            reply(b"[19.90, 0.10000000000000001, 1234567890123456789.01]"),
            [19.9, 0.1, "1234567890123456789.01"],
        ),
    ],
)
def test_the_body_is_the_data(box, api, answer, data):
    api.answers.append(answer)
    result = box().call("look", {}, ALICE)
    assert (result.code, result.data) == ("OK", data)


def test_a_file_is_named_by_its_type_and_the_write_still_counts(box, api):
    api.answers += [reply(b"%PDF\xff", content_type="application/pdf")] * 2
    box = box()
    read, write = box.call("look", {}, ALICE), box.call("save", {}, ALICE)
    assert read.code == "UPSTREAM_ERROR" and "application/pdf" in read.errors[0]
    assert write.code == "OK" and "application/pdf" in write.data


def test_a_refusal_has_the_servers_words(box, api):
    api.answers.append(reply({"detail": "Over the limit."}, 422))
    [words] = box().call("save", {}, ALICE).errors
    assert words.startswith("HTTP 422") and "Over the limit." in words


def test_credentials_appear_nowhere_and_links_stay_whole(gateway, api, monkeypatch, caplog):
    token, key = "t0ken/of-the-api", "key-in-the-query"
    monkeypatch.setenv("API_TOKEN", token)
    monkeypatch.setenv("API_URL", api.url)
    gateway.set("api", base_url="${API_URL}", headers={"Authorization": "Bearer ${API_TOKEN}"})
    gateway.set("api", credentials={"k": key})
    write_contract(gateway, "t", {"method": "POST", "url": "/t", "credentials": {"k": "query"}})
    echo = json.dumps({"said": [token, key], "next": f"{api.url}/t?page=2"}).replace("/", "\\/")
    api.answers += [
        reply(echo.encode()),
        reply(echo.encode(), 401),
        f"{token} {key}\r\n\r\n".encode(),
    ]
    caplog.set_level(logging.INFO)
    box = gateway.toolbox()
    results = [box.call("t", {}, ALICE) for _ in range(3)]
    assert [result.code for result in results] == ["OK", "UPSTREAM_ERROR", "OUTCOME_UNKNOWN"]
    assert results[0].data == {"said": ["***", "***"], "next": f"{api.url}/t?page=2"}
    written = str([result.to_dict() for result in results]) + caplog.text + str(gateway.audit())
    assert "of-the-api" not in written and key not in written
    assert api.requests[0].headers["authorization"] == f"Bearer {token}"


def test_no_approval_is_opened_while_a_variable_is_missing(gateway, api, caplog):
    gateway.set("api", headers={"Authorization": "${NO_SUCH_TOKEN}"})
    write_contract(gateway, "t", {"method": "POST", "url": "/t"}, risk="high")
    assert gateway.toolbox().call("t", {}, ALICE).code == "UNAVAILABLE"
    assert "NO_SUCH_TOKEN is not set" in caplog.text


def test_a_connection_that_the_server_has_closed_is_not_used(box, api):
    def answer_and_close(connection):
        connection.sendall(reply())
        connection.shutdown(socket.SHUT_RDWR)
        api.ended.set()

    api.answers.append(answer_and_close)
    box = box()
    assert box.call("look", {}, ALICE).success and api.ended.wait(60)
    assert box.call("save", {}, ALICE).success
    assert [request.method for request in api.requests] == ["GET", "POST"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_connections_are_pooled_and_a_forked_child_has_its_own(box, api):
    box = box()
    assert all(box.call("look", {}, ALICE).success for _ in range(10))
    parents = {request.port for request in api.requests}
    assert len(parents) < 10
    if not (child := os.fork()):
        os._exit(not box.call("look", {}, ALICE).success)
    assert os.waitpid(child, 0)[1] == 0
    assert api.requests[10].port not in parents
    assert box.call("look", {}, ALICE).success
