"""Amending a call on the page, and what each person is then shown of it."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from server.harness import (
    LARGE_REFUND,
    MARKUP,
    PEOPLE,
    SMALL_REFUND,
    amend,
    links_of,
    payments,
    press,
    read,
    refunds,
    text_of,
    visit,
)
from support.tools import closed, make_tool

CALLER, REVIEWER = PEOPLE["caller"], PEOPLE["reviewer"]
PAYMENT = {"cents": 600, "account": "OLD-ACCOUNT", "memo": "rent"}


@pytest.fixture
def box(box):
    return box.replace([*box.tools.values(), payments()])


def reviewed(box):
    return box.confirm(box.call("pay", PAYMENT, CALLER).call_id, CALLER).call_id


def open_form(page, site, box):
    reviewed(box)
    visit(page, site, "reviewer")
    page.get_by_role("link", name="Amend").click()


def test_a_masked_change_is_marked_and_shown_old_beside_new(page, site, box):
    box.amend(reviewed(box), REVIEWER, PAYMENT | {"account": "NEW-ACCOUNT"}, "Not OLD-ACCOUNT")
    visit(page, site, "caller")
    shown = page.get_by_role("article")
    expect(shown).to_contain_text("Account Amended *** → ***")
    expect(shown).to_contain_text("An amendment changed a sensitive value")
    assert (shown.locator("ins").count(), "-ACCOUNT" in page.content()) == (1, False)
    shown.locator("ins a").click()
    expect(shown).to_contain_text("Account Amended OLD-ACCOUNT → NEW-ACCOUNT")
    expect(shown).to_contain_text("Not OLD-ACCOUNT")


def test_the_api_names_each_change(client, box):
    changed = {"arguments": PAYMENT | {"account": "NEW-ACCOUNT"}}
    result = client.post(f"/api/pending/{reviewed(box)}/amend", json=changed)
    assert (result.json()["pending"]["changed"], "-ACCOUNT" in result.text) == (["account"], False)
    [made] = client.get("/api/pending").json()[0]["amendments"]
    assert (made["before"], made["after"]) == (
        {"account": "OLD-ACCOUNT"},
        {"account": "NEW-ACCOUNT"},
    )


def test_a_secret_that_an_amendment_removed_still_waits_for_a_click(client, box):
    call_id = box.amend(reviewed(box), REVIEWER, {"cents": 600}).call_id
    assert "Account Amended *** → (left out)" in text_of(client.get("/"))
    assert "OLD-ACCOUNT → (left out)" in text_of(client.get(f"/?show={call_id}"))


def test_a_small_change_in_a_long_text_is_not_folded_away(client, box):
    memo = "Long. " * 200 + "pay {} now" + " Long." * 200
    call_id = box.call("pay", {"cents": 1, "memo": memo.format("Ann")}, CALLER).call_id
    box.amend(call_id, CALLER, {"cents": 1, "memo": memo.format("Eve")})
    assert re.search("<del>…[^<]*Ann[^<]*…</del> → <ins>…[^<]*Eve", client.get("/").text)


def test_the_card_and_the_timeline_show_the_whole_chain(client, box):
    first = box.amend(reviewed(box), REVIEWER, PAYMENT | {"cents": 400}, "Too much")
    second = box.amend(first.call_id, CALLER, PAYMENT | {"cents": 450, "memo": "deposit"}, "More")
    chain = (
        "because Amount is 500 or more.*demo-reviewer.*Too much Amount 600 → 400"
        ".*demo-user.*More Amount 400 → 450 Memo rent → deposit.*Amount Amended 600 → 450"
    )
    assert re.search(chain, text_of(client.get("/")))
    timeline = text_of(read(client, "/trace", id=second.trace_id))
    steps = "demo-reviewer.*Amount Amended 600 → 400.*demo-user.*400 → 450.*Memo Amended"
    assert (bool(re.search(steps, timeline)), "deposit" in timeline) == (True, False)
    box.confirm(second.call_id, CALLER)
    ended = text_of(client.get(f"/calls/{second.call_id}"))
    assert ("What changed: Amount, Memo" in ended, "Done Confirmed by" in ended) == (True, True)


def test_fields_fit_the_schema_and_enter_leads_to_a_look_at_the_change(page, site, box):
    open_form(page, site, box)
    expect(page.get_by_label("Amount")).to_have_accessible_description("In cents.")
    expect(page.get_by_label("Day")).to_have_attribute("type", "date")
    expect(page.get_by_label("Payer")).to_have_count(0)
    expect(page.locator("form")).to_contain_text("Payer demo-user This is filled in")
    page.get_by_label("Speed").select_option('"1"')
    page.get_by_label("Notify").select_option(label="No")
    page.get_by_label("Day").fill("2027-01-31")
    page.get_by_label("Memo").fill(f"\na\tb\n{MARKUP}")
    page.get_by_label("Account").fill("NEW-ACCOUNT")
    page.get_by_label("Account").press("Enter")
    expect(page.locator("form")).to_contain_text("*** → NEW-ACCOUNT")
    assert box.pending(CALLER) == []
    press(page, "Go on editing")
    expect(page.get_by_label("Speed")).to_have_value('"1"')
    press(page, "Look at the change")
    press(page, "Send the change")
    expect(page.get_by_role("article")).to_contain_text("Waits for its caller")
    typed = {"speed": "1", "notify": False, "day": "2027-01-31", "memo": f"\na\tb\n{MARKUP}"}
    kept = {"payer": "demo-user", "cents": 600}
    assert box.pending(CALLER)[0].arguments == kept | typed | {"account": "NEW-ACCOUNT"}


def test_what_was_typed_outlasts_showing_secrets_a_long_reason_and_a_refusal(page, site, box):
    def holds(amount, reason):
        for label, value in (("Account", "OLD-ACCOUNT"), ("Amount", amount), ("Reason", reason)):
            expect(page.get_by_label(label)).to_have_value(value)

    open_form(page, site, box)
    page.get_by_label("Amount").fill("0")
    page.get_by_label("Reason").fill("x" * 2001)
    press(page, "Show sensitive values")
    holds("0", "x" * 2001)
    press(page, "Look at the change")
    expect(page.get_by_role("alert")).to_contain_text("has 2001 characters, and may have 2000")
    holds("0", "x" * 2001)
    lines = "x\n" * 5 + "x" * 1990  # a browser sends 2,005 characters for these 2,000
    page.get_by_label("Reason").fill(lines)
    press(page, "Look at the change")
    press(page, "Send the change")
    expect(page.get_by_label("Amount")).to_have_accessible_description(re.compile("at least 1"))
    holds("0", lines)


def test_a_double_click_amends_once_and_the_amender_follows_the_call(page, site, box):
    open_form(page, site, box)
    page.get_by_label("Amount").fill("400")
    press(page, "Look at the change")
    page.get_by_role("button", name="Send the change").dblclick()
    shown = page.get_by_role("article")
    expect(shown).to_contain_text("Nothing runs until demo-user confirms it.")
    expect(shown).not_to_contain_text("did nothing")
    (new,) = box.pending(CALLER)
    assert new.expires_at > datetime.now(UTC) + timedelta(hours=23)
    box.confirm(new.id, CALLER)
    expect(shown).to_contain_text(re.compile("Done.*Confirmed by demo-user", re.DOTALL))


def test_without_scripts_a_second_click_is_told_that_the_first_was_its_own(client, box):
    call_id = reviewed(box)
    first, again = (amend(client, call_id, "reviewer", cents="400") for _ in range(2))
    assert "You had already amended this call." in text_of(again)
    assert links_of(again, "Open the new call") == [str(first.url)]
    late = text_of(amend(client, call_id, "second", cents="300"))
    assert "demo-reviewer had already amended" in late


def test_a_typed_value_is_not_called_made_up_and_one_that_only_moved_still_is(box):
    payee = {"type": "string", "x-from": ["user", "look#/id"]}
    parameters = closed(to={"type": "array", "items": payee, "title": "Payees"})
    box = box.replace([make_tool(parameters, risk="high"), make_tool(name="look")])
    asked = box.call("tool", {"to": ["A", "B"]}, CALLER)
    amended = box.amend(asked.call_id, CALLER, {"to": ["B", "C"]}).pending
    assert amended.reasons[1:3] == (
        (
            'Payees > 1 is "B", which did not come from the user or a result of look.'
            " Check that it is right."
        ),
        "Payees > 2 was typed in by demo-user, and has not been checked against the conversation.",
    )
    assert box.amend(amended.id, CALLER, {"to": ["B", "C"]}).pending.reasons == amended.reasons


def test_a_refused_amendment_keeps_what_was_typed_and_the_call(client, box):
    call_id = box.call("refund_order", LARGE_REFUND, CALLER).call_id
    for typed, said in (
        ({"amount_cents": "19,99"}, "Give the amount in whole cents"),
        ({"account": "***7"}, "A masked value would be lost"),
        ({"order_id": "100001"}, "No argument was changed"),
    ):
        page = amend(client, call_id, **typed)
        assert (page.status_code, said in text_of(page)) == (422, True)
        assert f'value="{next(iter(typed.values()))}"' in page.text
        assert LARGE_REFUND["account"] not in page.text
    assert [call.id for call in box.pending(CALLER)] == [call_id]


def test_an_amendment_adds_changes_and_drops_arguments(client, box, book):
    call_id = box.call("refund_order", SMALL_REFUND, CALLER).call_id
    page = amend(client, call_id, order_id="100001", account="0042")
    (new,) = box.pending(CALLER)
    assert new.arguments == {"order_id": "100001", "amount_cents": 1999, "account": "0042"}
    assert page.url.path == f"/calls/{new.id}"
    late = amend(client, call_id, amount_cents="5")
    assert (late.status_code, "Your click did nothing" in text_of(late)) == (409, True)
    assert links_of(late, "Open the new call") == [str(page.url)]

    assert 'value="0042"' in client.get(f"/calls/{new.id}/amend?show={new.id}").text
    amend(client, new.id, query=f"?show={new.id}", account="")
    assert box.pending(CALLER)[0].arguments == {"order_id": "100001", "amount_cents": 1999}
    assert refunds(book) == []


def test_an_amendment_sets_a_text_to_empty_and_drops_an_empty_one(client, box):
    amend(client, box.call("send", {"text": "a", "pin": ""}, CALLER).call_id, text='""')
    (new,) = box.pending(CALLER)
    assert new.arguments == {"text": "", "pin": ""}
    amend(client, new.id, query=f"?show={new.id}", text='""', pin="")
    assert box.pending(CALLER)[0].arguments == {"text": ""}


@pytest.mark.parametrize("text", ["old\tb\r\nc\r\n", "old\n\u200fשלום", r"old \u0009"])
def test_an_edit_changes_nothing_else_in_its_text(client, box, text):
    call_id = box.call("send", {"text": text}, CALLER).call_id
    form = client.get(f"/calls/{call_id}/amend").text
    offered = re.search(r'(?:\n|value=")(old.*?)(?:</textarea>|">)', form, re.DOTALL)[1]
    amend(client, call_id, text=offered.replace("old", "new").replace("\n", "\r\n"))
    assert box.pending(CALLER)[0].arguments == {"text": text.replace("old", "new")}


@pytest.mark.parametrize("typed", ["20.00", "1.000", " 20.0 "])
def test_a_price_typed_for_an_integer_is_not_taken_as_so_many_cents(client, box, typed):
    call_id = reviewed(box)
    page = amend(client, call_id, cents=typed)
    assert (page.status_code, box.lookup(call_id, CALLER).state) == (422, "review")
    assert "no decimal point in: Amount" in text_of(page)
    assert f'value="{typed}"' in page.text
    amend(client, call_id, cents="2000", memo=typed)
    assert box.lookup(call_id, CALLER).state == "replaced"
