"""The pages as the server sends them, which is all that a browser without scripts has."""

import re
from datetime import timedelta

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient
from toolcheck.server import create_app

from server.harness import (
    LARGE_REFUND,
    PEOPLE,
    SMALL_REFUND,
    by_name,
    click,
    in_review,
    links_of,
    read,
    text_of,
    without_store,
)

CALLER = PEOPLE["caller"]
BROWSER = {"Accept": "text/html,*/*"}


def test_only_the_call_that_was_clicked_sends_its_sensitive_values(client, box):
    first = box.call("refund_order", LARGE_REFUND, CALLER).pending
    box.call("refund_order", LARGE_REFUND | {"account": "DEMO-ACCOUNT-0043"}, CALLER)
    assert "DEMO-ACCOUNT" not in client.get("/").text
    assert set(re.findall(r"DEMO-ACCOUNT-\d+", client.get(f"/?show={first.id}").text)) == {
        "DEMO-ACCOUNT-0042"
    }


def test_characters_that_disguise_text_are_spelt_out(client, box):
    box.call("send", {"text": "pay \u202e001\u200b"}, CALLER)
    page = client.get("/").text
    assert page.count(r"pay \u202e001\u200b") == 3  # the summary, the target and the argument
    assert "\u202e" not in page


def test_an_unchanged_inbox_is_not_sent_again(client, box):
    version = re.search(r'data-version="(\w+)"', client.get("/").text)[1]
    assert client.get(f"/?seen={version}").status_code == 204
    box.call("refund_order", SMALL_REFUND, CALLER)
    assert "Refund 19.99" in client.get(f"/?seen={version}").text


@pytest.mark.parametrize("url", ["/", "/calls"])
def test_every_call_of_a_long_list_is_reached_by_paging_search_and_link(client, box, url):
    ids = [box.call("send", {"text": f"n{number}"}, CALLER).call_id for number in range(102)]
    pages, reached = [url], []
    while pages:
        page = client.get(pages.pop())
        reached += links_of(page, 'rel="bookmark"')
        pages += links_of(page, 'rel="next"')
    assert [link[-32:] for link in reached] == (ids if url == "/" else ids[::-1])
    assert "Inbox 99+" in text_of(page)
    (link,) = links_of(client.get(url, params={"search": "n101", "tool": "send"}), "bookmark")
    assert "Send n101" in text_of(client.get(link))
    assert "No call matches" in text_of(client.get(url, params={"tool": "refund_order"}))


def test_a_calls_page_is_for_those_who_may_see_it(client, box):
    call_id = box.call("refund_order", LARGE_REFUND, CALLER).call_id
    for person in ("reviewer", "colleague", "outsider"):
        for url in (f"/calls/{call_id}", f"/calls/{call_id}/amend", "/", "/calls"):
            page = read(client, url, person, show=call_id, watch=call_id)
            assert "600.00" not in page.text
            assert (page.status_code == 404) == (call_id in url)
    box.confirm(call_id, CALLER)
    assert "Approve Reject Amend" in text_of(read(client, f"/calls/{call_id}"))


def test_a_decision_that_comes_too_late_says_what_happened_instead(client, box, outbox):
    done, rejected = in_review(box, "a"), in_review(box, "b")
    expired = box.replace(confirm_within=timedelta(0)).call("send", {"text": "c"}, CALLER).call_id
    assert "did nothing" not in text_of(click(client, done, "approve", "second"))
    assert "did nothing" not in text_of(click(client, rejected, "reject", "second", "No"))
    for call_id, did in ((done, "approved"), (rejected, "rejected")):
        for verdict in ("approve", "reject"):
            told = text_of(click(client, call_id, verdict, "reviewer"))
            assert f"Your click did nothing. second-reviewer had already {did}" in told
    assert re.search("Expired .* click did nothing", text_of(click(client, expired, "approve")))
    assert click(client, done, "maybe").status_code == 422
    assert outbox.sent == ["a"]


def test_a_call_whose_twin_has_an_unknown_outcome_has_not_started(client, box, outbox):
    first, twin = (box.call("send", {"text": "a"}, CALLER, key).call_id for key in "12")
    outbox.crashes = True
    assert "It started, and a person must" in text_of(click(client, first, "approve"))
    told = text_of(click(client, twin, "approve"))
    assert "Confirm your call" in told
    assert "Your click ran nothing. This call has not started." in told


def test_a_model_cannot_fold_an_argument_away_by_sending_it_last(client, box):
    box.call("send", {f"extra{n}": n for n in range(20)} | {"text": "a"}, CALLER)
    assert re.findall("<dt>(?:&#34;)?(text|extra0)", client.get("/").text) == ["text", "extra0"]


def test_a_stranger_gets_the_hosts_sign_in_link_and_no_link_back(connect):
    assert links_of(read(connect(), "/audit", "nobody"), "") == ["http://testserver/audit#main"]
    client = connect(sign_in_url="https://sso.example/in?next={next}")
    page = read(client, "/audit", "nobody", text="a&b")
    assert page.status_code == 401
    assert links_of(page, "Sign in") == ["https://sso.example/in?next=/audit%3Ftext%3Da%2526b"]
    assert links_of(click(client, "0", "approve", "nobody"), "Sign in")[0].endswith("next=/")


@pytest.mark.parametrize("path", ["inbx", "calls/", "a/b/c/", "a%2Fb/c", "static/none"])
def test_a_mistyped_address_is_a_page_that_leads_home(box, path):
    client = TestClient(Starlette(routes=[Mount("/x", create_app(box, authenticate=by_name))]))
    page = client.get(f"/x/{path}", headers=BROWSER)
    assert (page.status_code, "There is no such page" in text_of(page)) == (404, True)
    assert links_of(page, "Go to the inbox") == ["http://testserver/x/"]
    assert client.get(f"/x/api/{path}x/y", headers=BROWSER).json()["code"] == "NO_SUCH_ROUTE"
    assert client.get(f"/x/{path}").json()["code"] == "NO_SUCH_ROUTE"


def test_pages_allow_nothing_inline_and_nothing_from_elsewhere(client):
    for url in (
        "/",
        "/calls",
        "/calls/0",
        "/unknown",
        "/audit",
        "/trace?id=none",
        "/static/icon.svg",
    ):
        for person in ("reviewer", "nobody"):
            policy = read(client, url, person).headers["content-security-policy"]
            assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
            assert set(re.findall(r" ([^ ;]+)(?=;|$)", policy)) == {"'none'", "'self'"}
    assert client.get("/static/_app.py").status_code == client.get("/docs").status_code == 404


def test_without_a_store_the_lists_are_unavailable_and_the_trail_is_not(connect, box):
    storeless = connect(without_store(box))
    assert "This page is unavailable" in text_of(read(storeless, "/"))
    assert "Your click ran nothing" in text_of(click(storeless, "0" * 32, "approve"))
    assert read(storeless, "/audit").is_success
