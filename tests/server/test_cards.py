"""What a card says: why its call waits, its budgets, and how the call ended."""

import re
import tomllib

import pytest
from playwright.sync_api import expect
from toolcheck import Ok
from toolcheck.server import create_app

from server.harness import (
    PEOPLE,
    by_name,
    click,
    in_review,
    links_of,
    payments,
    press,
    read,
    running,
    text_of,
    visit,
)
from support.shared import ROOT
from support.tools import closed, make_tool

CALLER, REVIEWER = PEOPLE["caller"], PEOPLE["reviewer"]
DAILY = {"name": "daily", "sum": "/cents", "max": 100, "per": ["user_id"], "within": "24h"}


@pytest.fixture
def budgeted(box):
    return box.replace([payments(risk="write", budgets=[DAILY | {"over": "confirm"}])])


def spend(box, cents):
    assert box.call("pay", {"cents": cents}, CALLER).success


def test_a_budgets_figure_is_live_and_an_approval_sends_the_one_that_was_shown(page, budgeted):
    spend(budgeted, 80)
    budgeted.call("pay", {"cents": 30}, CALLER)
    with running(create_app(budgeted, authenticate=by_name)) as site:
        visit(page, site, "caller")
        shown = page.get_by_role("article").first
        said = "80 is used; this call adds 30. It adds up Amount for the user demo-user."
        expect(shown).to_contain_text(said)
        shown.get_by_label("Reason").fill("Half a thou")
        spend(budgeted, 15)
        expect(shown).to_contain_text("95 is used")
        expect(shown.get_by_label("Reason")).to_have_value("Half a thou")
        page.route("**/*seen=*", lambda route: route.fulfill(status=204))
        spend(budgeted, 1)
        press(shown, "Confirm")
        expect(shown).to_contain_text("The reasons for asking have changed")
        shown.get_by_role("link", name="Open the new call").click()
        expect(shown).to_contain_text("96 is used")
        page.unroute("**/*seen=*")
        spend(budgeted, 2)
        expect(shown).to_contain_text("98 is used")
        press(shown, "Confirm")
        expect(shown).to_contain_text("Confirmed by demo-user")


def test_the_api_takes_back_the_figures_that_it_gave(connect, budgeted):
    client, call_id = connect(budgeted), budgeted.call("pay", {"cents": 101}, CALLER).call_id
    spend(budgeted, 15)
    used = client.get(f"/api/pending/{call_id}").json()["pending"]["budgets_used"]
    url = f"/api/pending/{call_id}/confirm"
    assert client.post(url, json={"budgets_used": {"daily": "much"}}).status_code == 422
    assert (used, client.post(url, json={"budgets_used": used}).json()["code"]) == (
        {"daily": "15"},
        "OK",
    )


def test_a_masked_figure_is_neither_sent_to_the_browser_nor_agreed_to(connect, box):
    parameters = closed(cents={"type": "integer", "x-sensitive": True}, to={"type": "string"})
    budget = DAILY | {"over": "confirm", "per": ["/to", "region"]}
    tool = make_tool(parameters, risk="write", budgets=[budget], context=["region"])
    box, caller = box.replace([tool]), CALLER.replace(region="north")
    _, asked = (box.call("tool", {"cents": n, "to": "Ann Lee"}, caller) for n in (73, 45))
    assert asked.pending.reasons[0].endswith('for to "Ann Lee", region "north".')
    assert asked.pending.masked_reasons[0].endswith("for to ***, region ***.")
    for show, sent in (("", "{}"), (asked.call_id, "{&#34;daily&#34;: &#34;73&#34;}")):
        assert f'name="budgets_used" value="{sent}"' in connect(box).get(f"/?show={show}").text


@pytest.mark.parametrize(
    ("language", "said"),
    [
        ("en", "A second person must approve this call, because Amount is 500 or more."),
        ("zh", "此调用需要另一人审批，因为“Amount”不低于 500。"),
    ],
)
def test_reasons_use_titles_the_summary_and_each_checks_message(connect, box, language, said):
    check = {"name": "round", "require": "args.cents % 100 == 0", "otherwise": "confirm"}
    tool = payments(summary="Pay {args.cents} cents", checks=[check | {"message": "An odd sum."}])
    box = box.replace([tool], language=language)
    asked = box.call("pay", {"cents": 601}, CALLER)
    page = connect(box).get("/")
    assert re.search("<h2[^>]*>Pay 601 cents</h2>", page.text)
    assert (said in text_of(page), "An odd sum." in text_of(page)) == (True, True)
    assert " round" in text_of(read(connect(box), "/trace", id=asked.trace_id))


@pytest.mark.parametrize(
    ("condition", "why"),
    [
        ({"properties": {"cents": {"exclusiveMaximum": 9}}}, "Amount is under 9"),
        ({"properties": {"day": {"minimum": 9}}}, "of what it gives for Day"),
        ({"not": {"properties": {"cents": {"minimum": 9}}}}, "of what it gives for Amount"),
        (
            {"anyOf": [{"required": ["memo"]}, {"required": ["cents"]}]},
            "of what it gives for Amount, Memo",
        ),
        (True, "this tool asks for that"),
    ],
)
def test_a_threshold_says_only_what_is_true_of_the_call(box, condition, why):
    box = box.replace([payments(risk="write", confirm_if=condition)])
    reasons = box.call("pay", {"cents": 5}, CALLER).pending.reasons
    assert reasons == (f"This call needs confirmation, because {why}.",)


def test_without_a_summary_the_heading_has_titles_and_no_secret(connect, box):
    box = box.replace([payments()])
    box.call("pay", {"memo": "rent", "account": '"' + "x" * 300, "cents": 5}, CALLER)
    heading = 'Run pay with Payer: "demo-user", Amount: 5, Account: "***", Memo: "rent"'
    assert heading in text_of(connect(box).get("/"))


def test_the_buttons_say_what_they_will_do(client, box, outbox):
    box.call("send", {"text": "a"}, CALLER)
    assert "If you confirm, this call runs now." in text_of(client.get("/"))
    call_id = in_review(box, "b")
    assert "It runs as soon as a second person approves" in text_of(client.get(f"/calls/{call_id}"))
    assert "If you approve, this call runs now." in text_of(read(client, "/"))
    outbox.crashes = True
    box.confirm(call_id, REVIEWER)
    assert "Neither button runs anything." in text_of(read(client, "/unknown"))


def test_its_caller_and_its_deciders_see_how_a_call_ended_as_logs_may(connect, box):
    box = box.replace([payments(run=lambda args, ctx: Ok({}, f"Paid 600 to {args['account']}."))])
    call_id = box.call("pay", {"cents": 600, "account": "MY-ACCOUNT"}, CALLER).call_id
    for person in (CALLER, REVIEWER):
        box.confirm(call_id, person)
    for person in ("caller", "reviewer"):
        assert "Done Paid 600 to ***." in text_of(read(connect(box), f"/calls/{call_id}", person))


def test_a_reviewer_is_told_that_a_changed_call_went_back_to_its_caller(client, box, outbox):
    call_id, outbox.heading = in_review(box, "a"), "Broadcast"
    for page in (click(client, call_id, "approve", "reviewer"), read(client, f"/calls/{call_id}")):
        assert "it went back to demo-user to confirm again" in text_of(page)
        assert "Open the new call" not in page.text


def test_only_its_caller_reads_whom_a_rejection_says_to_contact(client, box):
    call_id, reason = in_review(box, "a"), "Write to ann@example.com or call +1 415 555 0132"
    box.reject(call_id, REVIEWER, f"{reason}, not about 8841")
    for url in ("/calls", f"/calls/{call_id}"):
        assert f"{reason}, not about ***" in text_of(client.get(url))
    assert "ann@example.com" not in read(client, f"/calls/{call_id}", "second").text
    assert "demo-user can read any contact details" in text_of(read(client, f"/calls/{call_id}"))


@pytest.mark.parametrize("over", ["refuse", "confirm"])
def test_a_card_says_whether_a_budget_can_overrule_a_yes(connect, box, over):
    box = box.replace([payments(budgets=[DAILY | {"over": over}])])
    first, second = (box.call("pay", {"cents": cents}, CALLER).call_id for cents in (60, 70))
    client, is_hard = connect(box), over == "refuse"
    assert ("must still fit its budget" in text_of(client.get("/"))) == is_hard
    click(client, first, "approve")
    assert ("The call still waits." in text_of(click(client, second, "approve"))) == is_hard


def test_a_reviewer_finds_the_way_back_to_their_decisions(client, box):
    box.amend(in_review(box, "a"), REVIEWER, {"text": "b", "pin": "8841"}, "Mine")
    box.reject(in_review(box, "c"), PEOPLE["second"], "Theirs")
    [url] = links_of(read(client, "/"), "Find what you decided")
    found = text_of(read(client, url))
    assert "What changed: text Mine" in found
    assert "Theirs" not in found
    assert links_of(read(client, "/", "caller"), "Find what you decided") == []


def test_the_timeline_says_where_a_result_broke_its_contract(connect, box):
    returns = closed(["id"], id={"type": "integer"})
    tool = make_tool(run=lambda args, ctx: {"id": "x"}, returns=returns, on_bad_result="log")
    box = box.replace([tool])
    timeline = read(connect(box), "/trace", id=box.call("tool", {}, CALLER).trace_id)
    assert "did not match the contract, at: id (type)" in text_of(timeline)


def test_a_demo_identity_can_decide_each_call_of_the_example(box):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["toolcheck"]
    held = {name for who in settings["identities"].values() for name in who["permissions"]}
    contracts = [tool.contract for name, tool in box.tools.items() if name != "send"]
    needed = {f"settle:{c.name}" for c in contracts if c.risk != "read"}
    needed |= {f"approve:{c.name}" for c in contracts if c.review_if or c.review_when}
    assert needed | {"approve:give_store_credit"} <= held
