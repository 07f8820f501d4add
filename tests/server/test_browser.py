"""The review page in headless Chromium."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Mount
from toolcheck.server import create_app

from orders.book import OrderBook
from server.harness import MARKUP, PEOPLE, by_name, refunds, rows, running, serve

CALLER, REVIEWER = PEOPLE["caller"], PEOPLE["reviewer"]


@pytest.fixture
def page(browser):
    """A page on which a script's error, or a breach of the page's own policy, fails the test."""
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        yield page
        assert faults == []


@pytest.fixture
def site(box):
    """The app under a prefix, as an application mounts it."""
    with running(Starlette(routes=[Mount("/a/b", create_app(box, authenticate=by_name))])) as url:
        yield f"{url}/a/b"


def visit(page, site, person):
    page.context.add_cookies([{"name": "person", "value": person, "url": site}])
    page.goto(site)


def card(page, text):
    return page.get_by_role("article").filter(has_text=text)


def press(holder, name):
    holder.get_by_role("button", name=name, exact=True).click()


def test_sign_in_approve_and_reject_as_make_serve_offers_them(page, example):
    command, env = [sys.executable, "-m", "orders.waiting"], {"PYTHONPATH": "runtime"}
    subprocess.run(command, cwd=example, env=os.environ | env, check=True, timeout=300)
    book = OrderBook(example / ".toolcheck/orders.db")
    with serve(example, "--dev") as served:
        page.goto(served.links["demo-user"])
        assert page.url == f"{served.url}/"
        expect(page.get_by_role("article")).to_have_count(2)
        refund, notice = card(page, "Refund 19.99"), card(page, "SHIPPED notice")
        for shown in ("demo-user", "order 100002", "amount_cents", "min left"):
            expect(refund).to_contain_text(shown)
        refund.get_by_role("button", name="Approve").dblclick()
        expect(refund).to_contain_text("Approved and done")
        notice.get_by_label("Reason").fill("Sent by post.")
        press(notice, "Reject")
        expect(notice).to_contain_text("Rejected")
        assert (refunds(book), rows(book, "SELECT * FROM outbox")) == ([("100002", 1999)], [])

        page.goto(served.links["demo-reviewer"])
        large = card(page, "Refund 600.00")
        assert "DEMO-ACCOUNT" not in page.content()
        large.get_by_role("link", name="***").click()
        expect(large).to_contain_text("to account DEMO-ACCOUNT-0042")
        press(large, "Approve")
        expect(large).to_contain_text("Approved and done")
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
    expect(card(page, "Send first")).to_contain_text("No longer waiting")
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
    for key in ("Tab", "Enter", "Tab", "k", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)  # skip to the content, give a reason, approve
    expect(page.locator(".outcome")).to_contain_text("The outbox is closed.")
    expect(page.locator(".outcome")).to_be_focused()
    expect(page.get_by_label("Reason")).to_have_value("k\n")

    outbox.is_closed, outbox.heading = False, "Broadcast"
    for key in ("Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(card(page, "Send this")).to_contain_text("The call has changed")
    assert outbox.sent == []
    press(card(page, "Broadcast this"), "Approve")
    expect(card(page, "Broadcast this")).to_contain_text("Approved and done")
    assert outbox.sent == ["this"]


def test_markup_stays_text_and_long_text_fits_a_phone(page, site, box):
    def holds_only_text(times):
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main").inner_text().count(MARKUP) >= times
        assert page.locator("main img, main script").count() == 0
        assert page.locator("html").evaluate("root => root.scrollWidth") == 360

    page.set_viewport_size({"width": 360, "height": 700})
    arguments = {"text": MARKUP, "pin": "w" * 300, MARKUP: "x"}
    asked = box.call("send", arguments, CALLER.replace(trace_id=MARKUP))
    box.confirm(asked.pending.id, CALLER, MARKUP)
    box.call(MARKUP, {}, CALLER)
    visit(page, site, "reviewer")
    page.get_by_role("link", name="Show sensitive values").click()
    expect(page.locator("main")).to_contain_text("w" * 300)
    holds_only_text(5)  # the summary, the reason, the target, a value and a key
    press(page, "Approve")
    expect(page.locator(".outcome")).to_contain_text(MARKUP)
    holds_only_text(6)
    page.get_by_role("link", name="Timeline").click()
    page.wait_for_url("**/trace?*")
    holds_only_text(4)
    page.get_by_role("link", name="Audit trail", exact=True).click()
    page.get_by_label("Text or trace id").fill(MARKUP[:15])
    press(page, "Search")
    page.wait_for_url("**/audit?*")
    expect(page.get_by_label("Text or trace id")).to_have_value(MARKUP[:15])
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
