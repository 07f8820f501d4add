import json
import threading

import pytest
from toolcheck import Limits, Tool, Toolbox, read_contract

from server.harness import LARGE_REFUND, PEOPLE, SMALL_REFUND, bearer, refunds, rows, without_store
from support.model_server import completion
from support.shared import read_lines

STATUS = "/api/tools/queryOrderStatus"
REFUND = "/api/tools/refund_order/call"
NOTE = {"order_id": "100001", "note": "Leave it at the door."}


def ending(response):
    return response.status_code, response.json()["code"]


def waiting(client, arguments=SMALL_REFUND):
    return f"/api/pending/{client.post(REFUND, json=arguments).json()['pending']['id']}"


def test_a_read_answers_with_the_result_that_a_model_reads(client):
    response = client.post(f"{STATUS}/call", json={"orderId": "A1001"})
    body = response.json()
    assert ending(response) == (200, "OK")
    assert list(body) == ["success", "code", "message", "data", "errors", "trace_id"]
    assert body["data"] == {"orderId": "A1001", "status": "SHIPPED"}
    assert response.headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    ("sent", "status", "code"),
    [
        (b'{"orderId": "A1001", "orderId": "A2001"}', 400, "INVALID_JSON"),
        (b'{"orderId": NaN}', 400, "INVALID_JSON"),
        (b'{"orderId": "A10', 400, "INVALID_JSON"),
        (b'{"orderId": "\xff"}', 400, "INVALID_JSON"),
        (b'{"orderId": "A1001"}{}', 400, "INVALID_JSON"),
        (b"[" * 70 + b"]" * 70, 413, "LIMIT_EXCEEDED"),
        (b"", 422, "INVALID_ARGUMENT"),
        (b'{"orderId": "A2001", "user_id": "other-user"}', 422, "INVALID_ARGUMENT"),
        (b'{"orderId": "A9999"}', 422, "ORDER_NOT_FOUND"),
        (b'{"orderId": "A2001"}', 403, "PERMISSION_DENIED"),
    ],
)
def test_a_body_is_judged_exactly_as_the_library_judges_it(client, box, sent, status, code):
    expected = box.check("queryOrderStatus", sent, PEOPLE["caller"])
    for verb in ("check", "call"):
        response = client.post(f"{STATUS}/{verb}", content=sent)
        assert ending(response) == (status, code)
        assert response.json()["errors"] == list(expected.errors)


def test_check_runs_nothing_and_stores_nothing(client, box, book):
    assert ending(client.post("/api/tools/add_order_note/check", json=NOTE)) == (200, "OK")
    assert ending(client.post("/api/tools/refund_order/check", json=SMALL_REFUND)) == (200, "OK")
    assert rows(book, "SELECT * FROM notes") == box.pending(PEOPLE["caller"]) == []


def test_check_says_whom_a_call_would_wait_for(client):
    calls = [
        ("add_order_note", NOTE),
        ("refund_order", SMALL_REFUND),
        ("refund_order", LARGE_REFUND),
    ]
    plain = [client.post(f"/api/tools/{name}/check", json=sent) for name, sent in calls]
    in_conversation = [
        client.post(
            "/api/conversation/check", json={"messages": [], "name": name, "arguments": sent}
        )
        for name, sent in calls
    ]
    for answers in (plain, in_conversation):
        assert [answer.json().get("needs") for answer in answers] == [None, "confirm", "review"]


def test_the_tool_list_is_the_callers_own_in_the_targets_format(client):
    def names(person):
        listed = client.get("/api/tools?target=anthropic", headers=bearer(person)).json()
        return {tool["name"] for tool in listed if "input_schema" in tool}

    assert names("caller") - names("colleague") == {
        "give_store_credit",
        "refund_order",
        "resend_order_notice",
    }
    assert ending(client.get("/api/tools?target=other")) == (422, "INVALID_ARGUMENT")
    assert ending(client.post("/api/tools/no/such/call")) == (404, "UNKNOWN_TOOL")


def test_an_idempotency_key_makes_a_retry_safe(client, book):
    def note(key, **changes):
        headers = {"Idempotency-Key": key}
        return client.post("/api/tools/add_order_note/call", json=NOTE | changes, headers=headers)

    assert note("k").json() == note("k").json()
    assert ending(note("k", note="Something else.")) == (409, "IDEMPOTENCY_CONFLICT")
    assert ending(note("")) == ending(note("k" * 256)) == (422, "INVALID_ARGUMENT")
    assert len(rows(book, "SELECT * FROM notes")) == 1


def test_a_large_refund_runs_after_a_confirmation_and_a_review(client, book):
    asked = client.post(REFUND, json=LARGE_REFUND)
    assert ending(asked) == (202, "NEED_CONFIRM")
    assert LARGE_REFUND["account"] not in asked.text
    call, reviewer = f"/api/pending/{asked.json()['pending']['id']}", bearer("reviewer")
    assert client.get("/api/pending", headers=reviewer).json() == []

    for _ in range(2):
        assert ending(client.post(f"{call}/confirm")) == (202, "NEED_REVIEW")
    (listed,) = client.get("/api/pending", headers=reviewer).json()
    assert (listed["stage"], listed["arguments"]) == ("review", LARGE_REFUND)
    assert refunds(book) == []

    assert ending(client.post(f"{call}/confirm", headers=reviewer)) == (200, "OK")
    assert ending(client.get(call)) == (200, "OK")
    assert ending(client.post(f"{call}/reject")) == (409, "OK")
    assert refunds(book) == [("100001", 60_000)]


def test_a_rejection_is_final_and_its_reason_is_on_record(client, box, book):
    call = waiting(client)
    assert ending(client.post(f"{call}/reject", json={"reason": "No."})) == (200, "CANCELLED")
    assert read_lines(box.audit_path)[-1]["reason"] == "No."
    assert ending(client.post(f"{call}/confirm")) == (409, "CANCELLED")
    assert refunds(book) == []


@pytest.mark.parametrize(
    "sent", ['{"reason": 5}', '{"user_id": "x"}', '{"reason": "a", "reason": "b"}', "[]", "{"]
)
def test_a_decision_with_a_faulty_body_decides_nothing(client, sent):
    call = waiting(client)
    assert client.post(f"{call}/confirm", content=sent).status_code in (400, 422)
    assert ending(client.get(call)) == (202, "NEED_CONFIRM")


def test_an_unknown_outcome_is_settled_once(client, outbox):
    outbox.crashes, reviewer = True, bearer("reviewer")
    call_id = client.post("/api/tools/send/call", json={"text": "hi"}).json()["pending"]["id"]
    assert ending(client.post(f"/api/pending/{call_id}/confirm")) == (500, "OUTCOME_UNKNOWN")
    assert client.get("/api/unsettled").json() == []
    assert [c["id"] for c in client.get("/api/unsettled", headers=reviewer).json()] == [call_id]

    def settle(person, done):
        url = f"/api/unsettled/{call_id}/settle"
        return ending(client.post(url, json={"done": done}, headers=bearer(person)))

    assert settle("caller", True) == settle("outsider", True) == (404, "CONFIRMATION_NOT_FOUND")
    assert settle("reviewer", "false") == (422, "INVALID_ARGUMENT")
    assert settle("reviewer", False) == (200, "CANCELLED")
    assert settle("reviewer", True) == (409, "CANCELLED")


def test_respond_undoes_the_names_and_nulls_of_a_strict_list_from_another_worker(connect):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    contract = read_contract({"name": "weather.now", "risk": "read", "parameters": parameters})
    tool = Tool(contract, run=lambda args, ctx: {"got": args})
    lister, caller = (connect(Toolbox([tool], store=None, audit=None)) for _ in range(2))
    name = lister.get("/api/tools?strict=true").json()[0]["function"]["name"]
    assert name != "weather.now"

    reply = caller.post("/api/respond?strict=true", json=completion((name, {"city": None}))).json()
    assert [(r["tool"], r["data"]) for r in reply["results"]] == [("weather.now", {"got": {}})]
    assert json.loads(reply["messages"][0]["content"])["code"] == "OK"
    assert ending(caller.post("/api/respond", json={"a": 1})) == (422, "INVALID_ARGUMENT")


def test_the_toolboxs_limits_and_language_hold_for_every_body(connect, box):
    client = connect(box.replace(limits=Limits(max_bytes=30), language="zh"))
    assert client.post(f"{STATUS}/call", content='{"orderId": "A1001"}'.ljust(30)).is_success
    for route in (f"{STATUS}/call", "/api/tool-chat", "/api/pending/0/reject"):
        response = client.post(route, content=" " * 31)
        assert (response.status_code, response.json()["message"]) == (413, "参数超出了限制。")


def test_without_a_store_reads_go_on_and_the_rest_is_unavailable(connect, box):
    client = connect(without_store(box))
    assert client.get("/health").json() == {"status": "ok"}
    assert ending(client.post(f"{STATUS}/call", json={"orderId": "A1001"})) == (200, "OK")
    assert ending(client.get("/api/pending")) == (503, "UNAVAILABLE")
    assert ending(client.post(REFUND, json=SMALL_REFUND)) == (503, "UNAVAILABLE")


def test_a_sync_authenticate_does_not_hold_up_other_requests(connect):
    entered, release, statuses = threading.Event(), threading.Event(), []

    def slow(request):
        entered.set()
        return PEOPLE["caller"] if release.wait(60) else None

    with connect(authenticate=slow) as client:
        first = threading.Thread(target=lambda: statuses.append(client.get("/api/tools")))
        first.start()
        assert entered.wait(60)
        assert client.get("/health").is_success
        release.set()
        first.join()
    assert statuses[0].is_success
