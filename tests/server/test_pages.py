"""The pages as the server sends them, which is all that a browser without scripts has."""

import html
import re
from datetime import timedelta

import pytest

from server.harness import LARGE_REFUND, PEOPLE, SMALL_REFUND, bearer, refunds

CALLER = PEOPLE["caller"]


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def decide(client, call_id, verdict):
    form = {"call": call_id, "verdict": verdict}
    return client.post("/decide", data=form, headers={"Sec-Fetch-Site": "same-origin"})


def read(client, url, person="reviewer", **query):
    return client.get(url, params=query or None, headers=bearer(person))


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


def test_a_long_inbox_says_how_many_more_there_are(client, box):
    for number in range(102):
        box.call("send", {"text": str(number)}, CALLER)
    page = client.get("/")
    assert page.text.count("<article") == 100
    assert "2 more will follow" in text_of(page)


def test_a_decision_that_comes_too_late_says_what_happened_instead(client, box, book):
    done, rejected = (
        box.call("refund_order", SMALL_REFUND, CALLER, key).pending.id for key in "ab"
    )
    expired = box.replace(confirm_within=timedelta(0)).call(
        "refund_order", SMALL_REFUND, CALLER, "c"
    )
    assert "Approved and done" in text_of(decide(client, done, "approve"))
    assert "Too late to reject" in text_of(decide(client, done, "reject"))
    assert "Rejected" in text_of(decide(client, rejected, "reject"))
    assert "Already rejected" in text_of(decide(client, rejected, "approve"))
    assert "Expired" in text_of(decide(client, expired.pending.id, "approve"))
    assert decide(client, done, "maybe").status_code == 422
    assert len(refunds(book)) == 1


def test_pages_allow_nothing_inline_and_nothing_from_elsewhere(client):
    for url in ("/", "/unknown", "/audit", "/trace?id=none", "/static/icon.svg"):
        for person in ("reviewer", "nobody"):
            policy = read(client, url, person).headers["content-security-policy"]
            assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
            assert set(re.findall(r" ([^ ;]+)(?=;|$)", policy)) == {"'none'", "'self'"}
    assert client.get("/static/_app.py").status_code == client.get("/docs").status_code == 404


def test_empty_and_error_states_say_what_is_the_matter(client, connect, box, tmp_path):
    assert "No records yet" in text_of(read(client, "/audit"))
    assert "No record matches" in text_of(read(client, "/audit", tool="send"))
    assert "You are not signed in" in text_of(read(client, "/", "nobody"))
    assert "takes the permission audit:read" in text_of(read(client, "/audit", "caller"))
    assert "switched its audit log off" in text_of(read(connect(box.replace(audit=None)), "/audit"))
    assert read(connect(audit_log=tmp_path), "/audit").status_code == 503
    storeless = connect(box.replace(store=None))
    assert "This page is unavailable" in text_of(read(storeless, "/"))
    assert read(storeless, "/audit").is_success


@pytest.fixture
def trace_id(box):
    """Three failed calls, one good read, and a reviewed refund under the id that is returned."""
    for amount in (19.99, "19.99", 10**9):
        box.call("refund_order", SMALL_REFUND | {"amount_cents": amount}, CALLER)
    box.call("queryOrderStatus", {"orderId": "A1001"}, CALLER)
    result = box.call("refund_order", LARGE_REFUND, CALLER.replace(trace_id="a/b?c&d"))
    box.confirm(result.pending.id, CALLER)
    box.confirm(result.pending.id, PEOPLE["reviewer"], "Seen the photos")
    return result.trace_id


def test_the_chart_puts_the_tool_that_fails_most_on_top(client, trace_id):
    assert re.search(
        r"refund_order 3 of 4 failed INVALID_ARGUMENT 2 REFUND_TOO_LARGE 1 NEED_CONFIRM 1 "
        r"Commonest error \(2.\): amount_cents: .* queryOrderStatus 0 of 1 failed OK 1",
        text_of(read(client, "/audit")),
    )


def test_the_trail_is_searched_by_each_field(client, trace_id):
    def found(**query):
        return read(client, "/audit", **query).text.count('<td class="when">')

    assert found() == found(period="hour") == 8
    assert found(code="invalid_argument") == found(user="demo-reviewer") == 2
    assert found(tool="queryOrderStatus") == found(text=" a1001 ") == 1
    assert found(text=trace_id) == 4
    assert found(text=LARGE_REFUND["account"]) == 0


def test_a_trace_is_a_timeline_in_order(client, trace_id):
    link = html.unescape(re.search(r'href="(trace\?[^"]+)"', read(client, "/audit").text)[1])
    assert re.search(
        "Call by demo-user NEED_CONFIRM .* Confirmation by demo-user NEED_REVIEW .* "
        "Handler started .* Review by demo-reviewer OK .* Seen the photos",
        text_of(read(client, link)),
    )


@pytest.mark.parametrize("person", ["outsider", "tenantless"])
def test_the_trail_holds_only_the_readers_tenant(client, trace_id, person):
    assert "No records yet" in text_of(read(client, "/audit", person, tenant_id="demo-shop"))
    assert read(client, "/trace", person, id=trace_id).status_code == 404
    assert read(client, "/trace", "caller", id=trace_id).status_code == 403


def test_a_collected_log_is_paged_newest_first_whatever_its_order(connect, box, tmp_path):
    for number in range(60):
        box.call("queryOrderStatus", {"orderId": f"A7{number:03}"}, CALLER)
    lines = box.audit_path.read_text().splitlines()
    collected = tmp_path / "collected.jsonl"
    collected.write_text("\n".join([*lines[::2], '{"cut', *lines[1::2]]))
    client = connect(audit_log=collected)
    first = read(client, "/audit").text
    older = read(client, html.unescape(re.search(r'href="([^"]+)" rel="next"', first)[1])).text
    assert re.findall(r"A7(\d{3})", first + older) == [f"{n:03}" for n in reversed(range(60))]
    assert 'rel="next"' not in older
