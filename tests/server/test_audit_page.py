"""The audit trail, its chart and its timelines, on a file and on the table."""

import io
import json
import os
import re
import sqlite3

import pytest
from toolcheck import Refusal

from server.harness import (
    LARGE_REFUND,
    PEOPLE,
    SMALL_REFUND,
    Outbox,
    in_review,
    links_of,
    read,
    text_of,
)
from support.shared import ROOT
from support.tools import make_tool

CALLER, REVIEWER = PEOPLE["caller"], PEOPLE["reviewer"]


@pytest.fixture(params=["file", "table"])
def logged(request, box, tmp_path):
    audit = {"audit": f"sqlite:///{tmp_path}/state.db"} if request.param == "table" else {}
    with box.replace(**audit) as logged:
        yield logged


@pytest.fixture
def client(connect, logged):
    return connect(logged)


@pytest.fixture
def trace_id(logged):
    """Three failed calls, one good read, and a reviewed refund under the id that is returned."""
    for amount in (19.99, "19.99", 10**9):
        logged.call("refund_order", SMALL_REFUND | {"amount_cents": amount}, CALLER)
    logged.call("queryOrderStatus", {"orderId": "A1001"}, CALLER)
    result = logged.call("refund_order", LARGE_REFUND, CALLER.replace(trace_id="a/b?c&d"), "key")
    logged.confirm(result.call_id, CALLER)
    logged.confirm(result.call_id, REVIEWER, 'Seen the "before" photos')
    return result.trace_id


def rows(page):
    return page.text.count('<td class="when">')


def timeline(client, trace_id):
    """The heading of each step, with its reason."""
    steps = re.findall(
        r"<li class=.*?(?=<li class=|</ol>)", read(client, "/trace", id=trace_id).text, re.DOTALL
    )
    parts = (re.findall(r"<p>.*?</p>|<q>.*?</q>", step, re.DOTALL) for step in steps)
    return [" ".join(re.sub(r"<[^>]*>|&#34;", " ", " ".join(found)).split()) for found in parts]


def test_a_timeline_is_request_decisions_run_result_and_then_what_came_too_late(
    client, logged, trace_id
):
    logged.reject(logged.calls(CALLER)[0].id, PEOPLE["second"], "Looks wrong")
    logged.call("refund_order", LARGE_REFUND, CALLER.replace(trace_id="retry"), "key")
    steps = timeline(client, trace_id)
    # The order is looked up again for each decision.
    assert [steps.pop(at) for at in (4, 2, 0)] == ["Look-up OK"] * 3
    assert steps == [
        "Request by demo-user NEED_CONFIRM",
        "Confirmation by demo-user NEED_REVIEW",
        "Approval by demo-reviewer Seen the before photos",
        "Handler started",
        "Result OK",
        "Rejection by second-reviewer Too late: no effect Looks wrong",
        "Repeat by demo-user OK Nothing ran again",
    ]
    assert timeline(client, "retry") == steps
    listed = read(client, "/audit", tool="refund_order")
    assert listed.text.count('class="code good"') == 1
    assert re.search("Repeat .* Nothing ran again .* Too late: no effect", text_of(listed))


def test_a_timeline_shows_an_amendment_a_refusal_and_an_expiry(client, logged, outbox, monkeypatch):
    call_id = in_review(logged, "a")
    outbox.is_closed = True
    logged.confirm(call_id, REVIEWER)
    outbox.is_closed = False
    amended = logged.amend(call_id, REVIEWER, {"text": "b"}, "Shorter")
    monkeypatch.setattr("toolcheck._store.records.now", lambda: 4e9)
    logged.outcome(amended.call_id, CALLER)
    assert timeline(client, amended.trace_id)[2:] == [
        "Approval by demo-reviewer OUTBOX_CLOSED No effect",
        "Amendment by demo-reviewer NEED_CONFIRM Shorter",
        "Expiry CONFIRMATION_EXPIRED",
    ]
    assert "send 0 of 1 failed CONFIRMATION_EXPIRED 1" in text_of(read(client, "/audit"))


def test_the_chart_counts_arguments_and_final_outcomes_and_agrees_with_the_list(
    client, logged, outbox
):
    for number in range(20):
        logged.call(
            "refund_order",
            SMALL_REFUND | {"amount_cents": number + 0.5 if number % 2 else -number},
            CALLER,
        )
    for _ in range(7):
        logged.call("refund_order", SMALL_REFUND | {"order_id": "x"}, CALLER)
    outbox.crashes = True
    for number in range(5):
        logged.confirm(in_review(logged, f"n{number}"), REVIEWER)
    logged.call("send", {"text": "n0", "pin": "8841"}, CALLER)  # a retry
    logged.reject(in_review(logged, "rejected"), REVIEWER)

    page = read(client, "/audit", chart=1)
    assert (
        "refund_order 27 of 27 failed INVALID_ARGUMENT 27 "
        "Arguments at fault: amount_cents 20 order_id 7 "
        "Rules and checks: minimum 10 type 10 pattern 7 "
        "send 5 of 6 failed OUTCOME_UNKNOWN 5 CANCELLED 1"
    ) in text_of(page)
    listed = [rows(read(client, link)) for link in links_of(page, "<b>")]
    assert listed == [27, 20, 7, 10, 10, 7, 5, 1]
    # These find only each call's first event, and the calls still count as they ended.
    assert "OUTCOME_UNKNOWN 5 CANCELLED 1" in text_of(read(client, "/audit", code="need_confirm"))


@pytest.mark.parametrize(
    ("is_done", "fails", "code"),
    [(False, False, "OUTCOME_UNKNOWN"), (True, False, "OK"), (False, True, "CANCELLED")],
)
def test_the_chart_follows_the_record_after_a_late_result(connect, logged, is_done, fails, code):
    slow = Outbox(risk="write", timeout_seconds=0.01)
    slow.may_go.clear()
    slow.crashes = fails
    with logged.replace([slow.tool]) as box:
        call_id = box.call("send", {"text": "a"}, CALLER).call_id
        box.settle(call_id, REVIEWER, done=is_done)
        slow.may_go.set()
    assert box.lookup(call_id, CALLER).code == code
    assert f"of 1 failed {code} 1" in text_of(read(connect(box), "/audit"))


def test_a_handlers_refusal_is_a_failed_call(connect, logged):
    def refuse(args, ctx):
        raise Refusal("BANK_SAYS_NO", "The bank declined.")

    box = logged.replace([make_tool(risk="high", run=refuse)])
    box.confirm(box.call("tool", {}, CALLER).call_id, CALLER)
    assert "1 of 1 failed BANK_SAYS_NO 1" in text_of(read(connect(box), "/audit"))
    assert "Failed BANK_SAYS_NO The bank declined." in text_of(connect(box).get("/calls"))


def test_a_read_with_a_budget_is_listed_as_one_request(connect, logged):
    box = logged.replace([make_tool(budgets=[{"name": "reads", "max": 5, "within": "1h"}])])
    box.call("tool", {}, CALLER)
    listed = re.findall('<td class="event">(.*?)</td>', read(connect(box), "/audit").text)
    assert listed == ["Request", "Handler started"]


def test_the_trail_is_searched_by_each_field(client, logged, trace_id):
    def found(**query):
        page = read(client, "/audit", **query)
        assert page.is_success
        return rows(page)

    assert found() == found(period="hour") == found(since="", until="") == 12
    assert found(event="fact") == found(tool="get_order") == 4
    assert found(code="invalid_argument") == found(user="demo-reviewer") == 2
    assert found(tool="queryOrderStatus") == found(text=" a1001 ") == 1
    assert found(text=trace_id) == 7
    assert found(text='"Seen the "before" photos"') == found(text="“before” photos") == 2
    assert found(text=LARGE_REFUND["account"]) == found(text="10000") == found(text="\0") == 0
    refused = logged.call("refund_order", SMALL_REFUND | {"order_id": "x"}, CALLER)
    assert "100001" in refused.errors[0]
    assert found(text="100001") == 7
    today = next(logged.audit_log().search()).time[:10]
    assert found(since=today, zone="No/Such") == 13
    assert found(until="2020-01-01") == found(since="9000-01-01", zone="Asia/Tokyo") == 0
    assert found(user="Demo-REVIEWER") == found(user="demo-reviewer") == 2
    assert found(tool="QUERYorderstatus") == found(event="review") == found(event="start") == 1
    assert found(user="demo") == found(tool="refund") == found(event="amend") == 0
    assert found(text="１００００１") == 7
    assert found(text="photos 100001") == 2


def test_a_filter_by_kind_lists_each_event_under_that_kind(client, logged, trace_id):
    logged.amend(in_review(logged, "a"), REVIEWER, {"text": "b"})
    for kind, label in (("amend", "Amendment"), ("review", "Approval")):
        page = read(client, "/audit", event=kind)
        assert re.findall('<td class="event">(.*?)</td>', page.text) == [label]


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        ({"since": "0001-01-01"}, "A date is not valid"),
        ({"until": "2026-02-30"}, "A date is not valid"),
        ({"since": "20260-01-01"}, "A date is not valid"),
        ({"since": "2026-02-02", "until": "2026-02-01"}, "ends before it starts"),
        ({"period": "hour", "until": "2020-01-01"}, "no time in common"),
        ({"event": "expire", "code": "ok"}, "never has that code"),
        ({"event": "amend", "code": "STARTED"}, "never has that code"),
        ({"event": "dance"}, "no such kind"),
    ],
)
def test_a_search_that_cannot_be_made_says_why_and_keeps_the_form(connect, search, cause):
    page = read(connect(), "/audit", text="typed", **search)
    assert (page.status_code, cause in text_of(page)) == (422, True)
    assert 'name="text" value="typed"' in page.text
    export = read(connect(), "/audit/export", **search)
    assert (export.status_code, cause in text_of(export)) == (422, True)


def test_a_refused_reader_is_told_what_to_do_next(connect):
    page = read(connect(sign_in_url="/in?next={next}"), "/audit", "caller")
    assert page.status_code == 403
    assert re.search("audit:read. Ask whoever manages your account", text_of(page))
    assert links_of(page, "Sign in again") == ["http://testserver/in?next=/audit"]


@pytest.mark.parametrize("person", ["outsider", "tenantless"])
def test_the_trail_holds_only_the_readers_tenant(client, trace_id, person):
    page = text_of(read(client, "/audit", person, tenant_id="demo-shop", chart=1))
    assert ("no records of your tenant" in page, "First record" in page) == (True, False)
    assert read(client, "/trace", person, id=trace_id).status_code == 404
    assert "takes the permission audit:read" in text_of(read(client, "/trace", "caller", id="a"))


def test_paging_loses_no_record_whatever_their_order_and_times(connect, box, tmp_path):
    for number in range(120):
        box.call("queryOrderStatus", {"orderId": f"A7{number:03}"}, CALLER)
    lines = [json.loads(line) for line in box.audit_path.read_text().splitlines()]
    for line in lines:  # as the first release wrote them, and all in one instant
        line.update(time=lines[0]["time"])
        del line["id"]
    collected = tmp_path / "collected.jsonl"
    collected.write_text("\r\n".join(map(json.dumps, lines[::2] + lines[1::2])))
    client, pages, seen = connect(audit_log=collected), ["/audit"], []
    while pages:
        page = read(client, pages.pop())
        seen += re.findall(r"A7(\d{3})", page.text)
        pages += links_of(page, 'rel="next"')
    assert sorted(seen) == [f"{number:03}" for number in range(120)]


def test_a_log_of_the_first_release_is_read_alike(connect, box):
    log = ROOT / "tests/release/f670f43/sqlite/audit.jsonl"
    approval = next(
        x for x in map(json.loads, log.read_text("utf-8").splitlines()) if x["event"] == "review"
    )
    auditor = REVIEWER.replace(tenant_id=approval["tenant_id"])
    client = connect(authenticate=lambda request: auditor, audit_log=log)
    steps = timeline(client, approval["trace_id"])
    assert steps[2:] == ["Approval by bob Checked", "Handler started", "Result OK"]
    assert "Damaged" not in text_of(read(client, "/audit", chart=1))


def test_a_missing_rotated_or_damaged_file_is_named(connect, box):
    client, log = connect(), box.audit_path
    box.call("queryOrderStatus", {"orderId": "A1001"}, CALLER)
    good = log.read_bytes()
    assert "covers the file audit.jsonl" in text_of(read(client, "/audit"))
    wrong_types = json.dumps(json.loads(good) | {"errors": 5, "call_id": []}).encode()
    log.write_bytes(b'{"cut\n' + good + b"\n\xff\0\n[]\n" + wrong_types)
    page = read(client, "/audit")
    assert rows(page) == 1
    assert re.search(r"could not be read \(4\).*: 1, 4, 5, 6 ", text_of(page))
    log.rename(log.with_name("audit.jsonl.1"))
    for url in ("/audit", "/trace?id=none"):
        page = text_of(read(client, url))
        assert "The log file audit.jsonl is missing" in page
        assert "are not searched: audit.jsonl.1." in page


def test_a_damaged_row_of_the_table_is_reported(connect, box, tmp_path):
    url = f"sqlite:///{tmp_path}/events.db"
    with box.replace(audit=url) as logged:
        for order in ("A1001", "A9999"):
            logged.call("queryOrderStatus", {"orderId": order}, CALLER)
    with sqlite3.connect(tmp_path / "events.db") as db:
        db.execute("UPDATE toolcheck_events SET line = '{' WHERE line LIKE '%A9999%'")
    db.close()
    page = read(connect(audit_log=url), "/audit")
    assert (rows(page), "Damaged rows of the table" in text_of(page)) == (1, True)


def test_a_log_that_cannot_be_read_back_says_so_and_loses_no_line(connect, box, tmp_path):
    reader, writer = os.pipe()
    os.mkfifo(tmp_path / "fifo")
    for audit, cause in (
        (f"/dev/fd/{writer}", "standard output, a pipe or a device"),
        ("/dev/stdout", "standard output, a pipe or a device"),
        (io.StringIO(), "only to a stream"),
        (None, "switched off"),
    ):
        with box.replace(audit=audit) as other:
            for url in ("/audit", "/trace?id=a"):
                page = read(connect(other), url)
                assert page.status_code == 503
                assert re.search(f"cannot read the audit log. .*{cause}", text_of(page))
            other.call("queryOrderStatus", {"orderId": "A1001"}, CALLER)
    assert json.loads(os.read(reader, 10_000))["result"] == "OK"
    for place in (tmp_path / "fifo", tmp_path, f"sqlite:///{tmp_path}"):
        assert "cannot read the audit log" in text_of(read(connect(audit_log=place), "/audit"))
    os.close(reader)
    os.close(writer)
