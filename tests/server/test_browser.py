"""The review page in headless Chromium."""

import os
import re
import subprocess
import sys
import threading
from datetime import timedelta

from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Mount
from toolcheck import Preview
from toolcheck.server import create_app
from toolcheck.server._call_pages import PAGE_SIZE

from orders.book import OrderBook
from server.harness import (
    MARKUP,
    PEOPLE,
    Outbox,
    by_name,
    in_review,
    press,
    refunds,
    rows,
    running,
    serve,
    visit,
)
from support.tools import make_tool

CALLER, REVIEWER = PEOPLE["caller"], PEOPLE["reviewer"]


def card(page, text):
    return page.get_by_role("article", name=text)


def test_sign_in_approve_and_reject_as_make_serve_offers_them(page, example):
    command, env = [sys.executable, "-m", "orders.waiting"], {"PYTHONPATH": "runtime"}
    subprocess.run(command, cwd=example, env=os.environ | env, check=True, timeout=300)
    book = OrderBook(example / ".toolcheck/orders.db")
    with serve(example, "--dev") as served:
        page.goto(served.links["demo-user"])
        assert page.url == f"{served.url}/"
        expect(page.get_by_role("article")).to_have_count(2)
        refund, notice = card(page, "Refund 19.99"), card(page, "SHIPPED notice")
        for shown in ("demo-user", "order 100002", "Amount in cents", "min left"):
            expect(refund).to_contain_text(shown)
        refund.get_by_role("button", name="Confirm").dblclick()
        expect(refund).to_contain_text("Done Confirmed by demo-user")
        expect(refund).not_to_contain_text("did nothing")
        notice.get_by_label("Reason").fill("Sent by post.")
        press(notice, "Withdraw")
        expect(notice).to_contain_text("Withdrawn by demo-user")
        assert (refunds(book), rows(book, "SELECT * FROM outbox")) == ([("100002", 1999)], [])

        page.goto(served.links["demo-reviewer"])
        large = card(page, "Refund 600.00")
        assert "DEMO-ACCOUNT" not in page.content()
        large.get_by_role("link", name="***").click()
        expect(large).to_contain_text("to account DEMO-ACCOUNT-0042")
        press(large, "Approve")
        expect(large).to_contain_text("Done Approved by demo-reviewer")
        assert "DEMO-ACCOUNT" not in page.content()
    assert refunds(book) == [("100002", 1999), ("100001", 60_000)]


def test_the_inbox_follows_the_store_without_moving_a_card_or_losing_a_reason(page, site, box):
    visit(page, site, "caller")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    first, _ = (box.call("send", {"text": text}, CALLER) for text in ("first", "second"))
    reason = card(page, "Send second").get_by_label("Reason")
    reason.fill("Half a thou")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_hidden()
    place = reason.bounding_box()

    box.reject(first.pending.id, CALLER)
    expect(card(page, "Send first")).to_contain_text("Withdrawn by demo-user")
    expect(card(page, "Send first").get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    expect(reason).to_have_value("Half a thou")
    expect(reason).to_be_focused()
    assert reason.bounding_box() == place

    page.context.clear_cookies()
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")


def test_by_keyboard_a_refusal_leaves_the_call_open_and_a_change_asks_again(
    page, site, box, outbox
):
    box.call("send", {"text": "this"}, CALLER)
    visit(page, site, "caller")
    outbox.is_closed = True
    page.get_by_role("link", name="Link", exact=True).focus()
    for key in ("Tab", "k", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)  # give a reason, confirm
    expect(page.locator(".answer")).to_contain_text("ran nothing. The outbox is closed.")
    expect(page.locator(".answer")).to_be_focused()
    expect(page.get_by_label("Reason")).to_have_value("k\n")

    outbox.is_closed, outbox.heading = False, "Broadcast"
    for key in ("Shift+Tab", "Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(card(page, "Send this")).to_contain_text("Changed Nothing ran.")
    assert outbox.sent == []
    press(card(page, "Broadcast this"), "Confirm")
    expect(card(page, "Broadcast this")).to_contain_text("Done Confirmed by")
    assert outbox.sent == ["this"]


def test_markup_stays_text_and_long_text_fits_a_phone(page, site, box):
    def holds_only_text(times):
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main").inner_text().count(MARKUP) >= times
        assert page.locator("main img, main script").count() == 0
        assert page.locator("html").evaluate("root => root.scrollWidth") == 360

    page.set_viewport_size({"width": 360, "height": 700})
    arguments = {"text": MARKUP, "pin": "w" * 290, "<img src=key>": "x"}
    asked = box.call("send", arguments, CALLER.replace(trace_id=MARKUP))
    box.confirm(asked.pending.id, CALLER, MARKUP)
    box.call(MARKUP, {}, CALLER)
    visit(page, site, "reviewer")
    page.get_by_role("link", name="Show sensitive values").click()
    expect(page.locator("main")).to_contain_text("w" * 290)
    expect(page.locator("main")).to_contain_text("<img src=key>")
    holds_only_text(4)  # the summary, the reason, the target and a value
    press(page, "Approve")
    expect(page.locator(".answer")).to_contain_text(MARKUP)
    holds_only_text(5)
    page.get_by_role("link", name="Timeline").click()
    page.wait_for_url("**/trace?*")
    holds_only_text(3)  # the trace, the value and the reason
    page.get_by_role("link", name="Audit trail", exact=True).click()
    page.get_by_label("Words or an id").fill(MARKUP[:15])
    press(page, "Search")
    page.wait_for_url("**/audit?*")
    expect(page.get_by_label("Words or an id")).to_have_value(MARKUP[:15])
    page.get_by_role("link", name="Clear the search").click()
    holds_only_text(1)


def test_an_unknown_outcome_is_settled_without_scripts(browser, site, box, outbox):
    outbox.crashes = True
    call_id = box.call("send", {"text": "this"}, CALLER).pending.id
    box.confirm(call_id, CALLER)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        visit(page, site, "reviewer")
        page.get_by_role("link", name="To settle 1").click()
        press(card(page, "Send this"), "It was not done")
        expect(page.locator("main")).to_contain_text("Settled as not done")
        page.get_by_role("link", name="Back to the list").click()
        expect(page.get_by_text("Nothing to settle")).to_be_visible()
    assert box.outcome(call_id, CALLER).code == "CANCELLED"


def test_a_form_on_another_origin_decides_nothing_though_it_carries_the_cookie(page, site, box):
    pending = box.call("send", {"text": "this"}, CALLER).pending
    form = (
        f'<form method="post" action="{site}/decide"><input name="call" value="{pending.id}">'
        '<button name="verdict" value="approve">Go</button></form>'
    )
    visit(page, site, "caller")
    with running(Starlette(routes=[Mount("/", HTMLResponse(form))])) as elsewhere:
        page.goto(elsewhere)
        with page.expect_response("**/decide") as answered:
            press(page, "Go")
    assert "person=caller" in answered.value.request.header_value("cookie")
    assert answered.value.status == 403
    assert box.pending(CALLER) == [pending]


def test_a_card_says_how_its_call_went_on_elsewhere(page, site, box, outbox):
    ids = {
        text: in_review(box, text) for text in ("runs", "refused", "crashes", "edited", "purged")
    }
    visit(page, site, "reviewer")
    second = PEOPLE["second"]
    box.reject(ids["purged"], second)
    box.purge(timedelta(0))
    box.reject(ids["refused"], second, "Wrong customer")
    box.amend(ids["edited"], second, {"text": "other"})
    outbox.crashes = True
    box.confirm(ids["crashes"], second)
    outbox.crashes = False
    outbox.may_go.clear()
    approving = threading.Thread(target=box.confirm, args=(ids["runs"], second))
    approving.start()
    for text, said in {
        "runs": "Running Approved by second-reviewer",
        "refused": re.compile(r"Rejected by second-reviewer.*Wrong customer", re.DOTALL),
        "crashes": "The handler failed partway.",
        "edited": "Amended by second-reviewer",
        "purged": "can no longer be shown",
    }.items():
        expect(page.locator(f"#call-{ids[text]}")).to_contain_text(said)
    outbox.may_go.set()
    approving.join()
    expect(card(page, "Send runs")).to_contain_text("Done Approved by second-reviewer")


def test_a_card_says_that_its_call_has_expired(page, site, box, monkeypatch):
    expires_at = box.call("send", {"text": "this"}, CALLER).pending.expires_at
    visit(page, site, "caller")
    expect(page.get_by_role("button", name="Confirm")).to_be_visible()
    monkeypatch.setattr("toolcheck._store.records.now", lambda: expires_at.timestamp() + 1)
    expect(card(page, "Send this")).to_contain_text("Expired Nobody decided in time")


def test_a_stale_click_is_told_who_decided_and_that_it_did_nothing(page, site, box, outbox):
    paid, changed = in_review(box, "paid"), in_review(box, "changed")
    page.route("**/*seen=*", lambda route: route.fulfill(status=204))
    visit(page, site, "reviewer")
    box.confirm(paid, PEOPLE["second"], "Fine by me")
    box.amend(changed, CALLER, {"text": "other"})
    press(card(page, "Send paid"), "Approve")
    press(card(page, "Send changed"), "Approve")
    page.unroute("**/*seen=*")
    with page.expect_response("**/*seen=*"):
        pass
    told = "Your click did nothing. second-reviewer had already approved this call."
    expect(card(page, "Send paid")).to_contain_text(told)
    expect(card(page, "Send changed")).to_contain_text("did nothing. demo-user had already amended")
    assert outbox.sent == ["paid"]


def test_a_late_result_that_contradicts_a_settlement_comes_back(page, box):
    slow = Outbox(risk="write", timeout_seconds=0.05)
    slow.may_go.clear()
    box = box.replace([slow.tool])
    asked = box.call("send", {"text": "this"}, CALLER)
    (pending,) = box.unsettled(REVIEWER)
    with running(create_app(box, authenticate=by_name)) as site:
        visit(page, site, "reviewer")
        page.get_by_role("link", name="To settle 1").click()
        shown = page.get_by_role("article")
        for said in (pending.idempotency_key, "ran out of time", "Started", "still running"):
            expect(shown).to_contain_text(said)
        press(shown, "It was not done")
        expect(shown).to_contain_text("Settled by demo-reviewer")
        expect(shown).to_contain_text("still running")
        assert box.call("send", {"text": "this"}, CALLER).code == "IN_PROGRESS"
        slow.may_go.set()
        expect(shown).to_contain_text("its result (OK: Done.) contradicts what a person found")
        expect(shown).not_to_contain_text("still running")
        press(shown, "It was done")
        expect(shown).to_contain_text("Settled as done")
    assert (slow.sent, box.outcome(asked.call_id, CALLER).code) == (["this"], "OK")


def test_after_back_each_reason_is_on_its_own_card(page, site, box):
    ids = [box.call("send", {"text": text}, CALLER).call_id for text in ("a", "b", "c", "d")]
    visit(page, site, "caller")
    for text in "bc":
        card(page, f"Send {text}").get_by_label("Reason").fill(f"Reason {text}")
    page.get_by_role("link", name="My calls").click()
    box.reject(ids[0], CALLER)
    page.go_back()
    for text, reason in (("b", "Reason b"), ("c", "Reason c"), ("d", "")):
        expect(card(page, f"Send {text}").get_by_label("Reason")).to_have_value(reason)
        press(card(page, f"Send {text}"), "Withdraw")
        expect(card(page, f"Send {text}")).to_contain_text("Withdrawn by")
    stored = [box.lookup(call_id, CALLER).decisions[0].reason for call_id in ids[1:]]
    assert stored == ["Reason b", "Reason c", None]


def test_a_call_that_is_pushed_off_the_page_can_still_be_decided(page, site, box, outbox):
    older = box.call("send", {"text": "older", "pin": "8841"}, CALLER).call_id
    for number in range(PAGE_SIZE):
        in_review(box, f"n{number}.")
    visit(page, site, "reviewer")
    box.confirm(older, CALLER)
    expect(card(page, "Send older")).to_be_visible()
    expect(page.get_by_role("link", name="Next page")).to_be_visible()
    last = f"n{PAGE_SIZE - 1}."
    press(card(page, f"Send {last}"), "Approve")
    expect(card(page, f"Send {last}")).to_contain_text("Done Approved by demo-reviewer")
    assert outbox.sent == [last]


def test_a_caller_follows_their_own_calls_and_withdraws_one(page, site, box):
    visit(page, site, "caller")
    page.get_by_role("link", name="My calls").click()
    rejected = box.call("send", {"text": "one", "pin": "8841"}, CALLER).call_id
    one = card(page, "Send one")
    expect(one).to_contain_text("a second person must approve this call")
    one.get_by_label("Reason").fill("Urgent")
    press(one, "Confirm")
    expect(one).to_contain_text("Waits for a second person")
    expect(one.get_by_label("Reason")).to_have_value("")
    expect(one.get_by_role("button")).to_have_text(["Withdraw"])
    box.reject(rejected, REVIEWER, "Wrong customer")
    in_review(box, "two")
    expect(one).to_contain_text("Wrong customer")
    expect(page.get_by_role("article").first).to_contain_text("Send two")
    press(card(page, "Send two"), "Withdraw")
    expect(card(page, "Send two")).to_contain_text("Withdrawn by demo-user")
    assert box.pending(REVIEWER) == []


def test_buttons_that_have_just_moved_take_no_click(page, site, box):
    box.call("send", {"text": "old"}, CALLER)
    visit(page, site, "caller")
    page.clock.install()
    page.get_by_role("link", name="My calls").click()
    button = page.get_by_role("button", name="Confirm").bounding_box()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
    page.wait_for_load_state("networkidle")
    new = box.call("send", {"text": "new"}, CALLER).call_id
    while not card(page, "Send new").count():
        page.clock.run_for(100)
    assert card(page, "Send new").get_by_role("button", name="Confirm").bounding_box() == button
    sent = []
    page.on("request", lambda request: sent.append(request.method))
    page.mouse.click(button["x"] + 5, button["y"] + 5)
    page.clock.resume()
    press(card(page, "Send old"), "Withdraw")
    expect(card(page, "Send old")).to_contain_text("Withdrawn by")
    assert (sent.count("POST"), box.lookup(new, CALLER).state) == (1, "confirm")


def test_an_amendment_alters_only_what_was_typed(page, site, box):
    untouched = {"text": "\n two\r\nlines\r\u202e ", "pin": "8841", "blank": "", "a\nb": None}
    call_id = box.call("send", {**untouched, "count": 1}, CALLER).call_id
    box.confirm(call_id, CALLER)
    visit(page, site, "reviewer")
    page.get_by_role("link", name="Amend").click()
    assert "8841" not in page.content().replace(call_id, "")
    page.get_by_label("count").fill("2")
    page.get_by_label("Reason").fill("One more")
    press(page, "Look at the change")
    press(page, "Send the change")
    expect(page.get_by_role("article")).to_contain_text("Nothing runs until demo-user confirms it.")
    (new,) = box.pending(CALLER)
    assert (new.arguments, new.decisions[0].reason) == ({**untouched, "count": 2}, "One more")


def test_a_call_with_80_items_folds_and_hides_no_argument(page, box):
    items = [{"sku": f"SKU-{number}", "count": 1} for number in range(80)]
    preview = Preview("\n".join(f"Ship {item}" for item in items), [i["sku"] for i in items])
    box = box.replace([make_tool(risk="high", preview=lambda args, ctx: preview)])
    box.call("tool", {"memo": "Long. " * 900, "items": items, "payee": "DE01"}, CALLER)
    page.set_viewport_size({"width": 360, "height": 700})
    with running(create_app(box, authenticate=by_name)) as site:
        visit(page, site, "caller")
        assert page.get_by_role("article").bounding_box()["height"] < 1200
        expect(page.get_by_text("DE01")).to_be_visible()
        whole = page.locator(".values .whole").filter(has_text="SKU-79")
        expect(whole).to_be_hidden()
        page.get_by_text("Show all (80)").click()
        expect(whole).to_be_visible()


def test_times_and_days_are_in_the_browsers_zone_and_back_keeps_the_search(browser, site, box):
    for number in range(60):
        box.call("queryOrderStatus", {"orderId": f"A7{number:03}"}, CALLER)
    lines = box.audit_path.read_text().splitlines()
    late = (
        '{"time": "2026-03-01T20:00:00.000000Z", "trace_id": "t", "result": "OK", "event": "call",'
    )
    box.audit_path.write_text("\n".join([late + '"tenant_id": "demo-shop"}', *lines]) + "\n")
    with browser.new_context(timezone_id="Asia/Shanghai", locale="en-GB") as context:
        page = context.new_page()
        visit(page, site, "reviewer")
        page.get_by_role("link", name="Audit trail").click()
        expect(page.locator("#chart")).to_contain_text("60 of 60 failed")
        for label in ("From", "To"):
            page.get_by_label(label, exact=True).fill("2026-03-02")
        press(page, "Search")
        expect(page.locator("td.when")).to_have_text(["2 Mar 2026, 04:00:00 GMT+8"])
        for go_back in (page.go_back, page.get_by_role("link", name="Back to the audit").click):
            page.locator("td.when a").click()
            page.wait_for_url("**/trace?*")
            go_back()
            expect(page.get_by_label("From", exact=True)).to_have_value("2026-03-02")
            expect(page.locator("td.when")).to_have_count(1)
