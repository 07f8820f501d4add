import asyncio
import stat
from datetime import timedelta

import pytest
import sqlalchemy
from toolcheck import Context, Refusal, Tool, Toolbox, UnavailableError, read_contract

from support.ledger import OPERATOR, PARAMETERS, PAYER, REVIEWER
from support.shared import field_case, read_lines
from support.tools import Recorder, closed, make_box, make_tool

MARKER = "CANARY-zq81"
SMALL, LARGE = {"cents": 100}, {"cents": 50_000}


def ask(box, arguments=SMALL, key=None):
    result = box.call("pay", arguments, PAYER, key)
    assert result.code == "NEED_CONFIRM"
    return result.pending.id


def run_sql(url, statement):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        result = connection.exec_driver_sql(statement)
        rows = result.all() if result.returns_rows else None
    engine.dispose()
    return rows


def test_a_call_waits_shows_the_true_arguments_and_runs_once_after_a_restart(ledger):
    asked = ledger.box().call("pay", {"cents": 100, "account": MARKER}, PAYER)
    assert asked.data == {"summary": "Pay 100 to ***", "targets": ["***"], "count": 1}
    assert asked.pending.id not in asked.to_json()
    box = ledger.box()
    (pending,) = box.pending(PAYER)
    assert pending.arguments == {"cents": 100, "account": MARKER, "notify": True}
    assert (pending.preview.summary, ledger.payments) == (f"Pay 100 to {MARKER}", [])
    assert pending.expires_at - pending.created_at == timedelta(minutes=15)
    first, again = (box.confirm(pending.id, PAYER, "as agreed") for _ in range(2))
    assert (first.data["to"], again.data["to"], again.code) == (MARKER, MARKER, "OK")
    assert (ledger.payments, box.pending(PAYER)) == ([100], [])
    assert box.reject(pending.id, PAYER).code == "OK"


def test_a_review_needs_a_second_person_and_leaves_one_trail(ledger):
    box = ledger.box()
    call = ask(box, LARGE)
    assert box.confirm(call, REVIEWER).code == "CONFIRMATION_NOT_FOUND"
    assert box.pending(REVIEWER) == []
    own_reviewer = PAYER.replace(permissions=["pay", "approve:pay"])
    assert [box.confirm(call, own_reviewer).code for _ in range(2)] == ["NEED_REVIEW"] * 2
    assert (box.pending(own_reviewer), ledger.payments) == ([], [])
    (pending,) = box.pending(REVIEWER)
    assert (pending.stage, [(d.action, d.by) for d in pending.decisions]) == (
        "review",
        [("confirm", "u1")],
    )
    result = box.confirm(call, REVIEWER, "checked")
    assert (result.data["by"], ledger.payments) == ("u1", [50_000])
    trail = [r for r in read_lines(box.audit_path) if r["trace_id"] == result.trace_id]
    assert [(r["event"], r["result"], r["user_id"], r["decided_by"]) for r in trail] == [
        ("call", "NEED_CONFIRM", "u1", None),
        ("confirm", "NEED_REVIEW", "u1", "u1"),
        ("confirm", "NEED_REVIEW", "u1", "u1"),
        ("start", "STARTED", "u1", "u2"),
        ("review", "OK", "u1", "u2"),
    ]
    assert trail[-1]["reason"] == "checked"


@pytest.mark.parametrize("in_review", [False, True])
def test_to_anyone_else_the_record_does_not_exist(ledger, in_review):
    box = ledger.box()
    call = ask(box, LARGE)
    if in_review:
        box.confirm(call, PAYER)
    strangers = [
        PAYER.replace(user_id="u9"),
        PAYER.replace(tenant_id="t9"),
        PAYER.replace(tenant_id=None),
        REVIEWER.replace(tenant_id="t9"),
        REVIEWER.replace(permissions=["approve:other"]),
    ]
    for person in strangers:
        for decide in (box.confirm, box.reject, box.outcome):
            result = decide(call, person)
            assert (result.code, result.data, result.pending) == (
                "CONFIRMATION_NOT_FOUND",
                None,
                None,
            )
        assert box.pending(person) == []
    for wrong_id in ("0" * 32, "", "\0", "' OR 1=1 --", None):
        assert box.confirm(wrong_id, PAYER).code == "CONFIRMATION_NOT_FOUND"
    assert box.confirm(call, Context()).code == "CONTEXT_MISSING"
    assert box.outcome(call, PAYER).code == ("NEED_REVIEW" if in_review else "NEED_CONFIRM")
    assert ledger.payments == []


def test_records_expire_after_fifteen_minutes_or_a_day_in_review(ledger, pass_time):
    box = ledger.box()
    small, large = ask(box), ask(box, LARGE)
    box.confirm(large, PAYER)
    pass_time(15 * 60)
    assert box.confirm(small, PAYER).code == "CONFIRMATION_EXPIRED"
    assert len(box.pending(REVIEWER)) == 1
    pass_time(24 * 3600)
    assert (box.confirm(large, REVIEWER).code, ledger.payments) == ("CONFIRMATION_EXPIRED", [])


@pytest.mark.parametrize("change", ["default", "preview"])
def test_a_changed_call_is_asked_again_and_the_old_id_cannot_confirm_it(ledger, change):
    old = ask(ledger.box(), key="k")
    ledger.wording = "Pay" if change == "default" else "Send"
    other_default = closed(["cents"], cents={}, account={}, notify={"default": False})
    box = ledger.box({"parameters": other_default} if change == "default" else {})
    results = [box.confirm(old, PAYER), box.confirm(old, PAYER), box.call("pay", SMALL, PAYER, "k")]
    (fresh,) = box.pending(PAYER)
    assert [(r.code, r.pending.id) for r in results] == [("NEED_CONFIRM", fresh.id)] * 3
    assert (fresh.id != old, ledger.payments) == (True, [])
    assert (box.confirm(fresh.id, PAYER).code, ledger.payments) == ("OK", [100])


def test_a_deploy_that_changes_nothing_that_was_shown_keeps_both_approvals(ledger):
    call = ask(ledger.box(), LARGE)
    ledger.box().confirm(call, PAYER)
    mended = ledger.box({"description": "Pays a supplier.", "timeout_seconds": 30})
    assert (mended.confirm(call, REVIEWER).code, len(ledger.payments)) == ("OK", 1)


def test_a_change_during_review_goes_back_to_the_caller(ledger):
    box = ledger.box()
    call = ask(box, LARGE)
    box.confirm(call, PAYER)
    ledger.wording = "Send"
    result = box.confirm(call, REVIEWER)
    assert (result.code, result.pending, box.pending(REVIEWER)) == ("NEED_CONFIRM", None, [])
    assert (box.confirm(box.pending(PAYER)[0].id, PAYER).code, ledger.payments) == (
        "NEED_REVIEW",
        [],
    )


def test_everything_is_checked_again_on_confirming(ledger):
    box = ledger.box()
    call = ask(box, {"cents": 100, "account": MARKER})
    assert box.confirm(call, PAYER.replace(permissions=[])).code == "PERMISSION_DENIED"
    narrower = closed(cents={"maximum": 5}, account={}, notify={})
    assert ledger.box({"parameters": narrower}).confirm(call, PAYER).code == "INVALID_ARGUMENT"
    assert box.replace(tools=[]).confirm(call, PAYER).code == "UNKNOWN_TOOL"
    ledger.is_open = False
    assert (box.confirm(call, PAYER).code, ledger.payments) == ("CLOSED", [])
    assert MARKER not in box.audit_path.read_text()


@pytest.mark.parametrize(
    ("refresh", "code"),
    [
        (lambda caller: caller, "OK"),
        (lambda caller: caller.replace(permissions=[]), "PERMISSION_DENIED"),
        (lambda caller: None, "PERMISSION_DENIED"),
        (lambda caller: caller.replace(user_id="u2"), "INTERNAL_ERROR"),
        (lambda caller: 1 / 0, "INTERNAL_ERROR"),
    ],
)
def test_a_review_counts_the_callers_rights_as_they_are_now(ledger, refresh, code):
    box = ledger.box(refresh_context=refresh)
    call = ask(box, LARGE)
    box.confirm(call, PAYER)
    assert (box.confirm(call, REVIEWER).code, len(ledger.payments)) == (code, code == "OK")


def test_a_rejection_is_final_and_touches_no_other_call(ledger):
    async def main(box):
        first, second = [
            (await box.acall("pay", {"cents": n}, PAYER, f"k{n}")).pending.id for n in (1, 2)
        ]
        assert len(await box.apending(PAYER)) == 2
        codes = [await box.areject(first, PAYER), await box.aconfirm(first, PAYER)]
        codes += [
            await box.acall("pay", {"cents": 1}, PAYER, "k1"),
            await box.aconfirm(second, PAYER),
        ]
        return [result.code for result in codes]

    assert asyncio.run(main(ledger.box())) == ["CANCELLED", "CANCELLED", "CANCELLED", "OK"]
    assert ledger.payments == [2]


@pytest.mark.parametrize(
    "ending", ["confirm", "reject", "expire", "change", "review", "write", "crash"]
)
def test_a_day_after_a_decision_a_marked_value_is_in_no_row(ledger, pass_time, ending):
    box = ledger.box({"risk": "write"} if ending == "write" else {})
    arguments = {"cents": 50_000 if ending == "review" else 1, "account": MARKER}
    asked = box.call("pay", arguments, PAYER.replace(session=MARKER), MARKER)
    ledger.before_paying = lambda: ending == "crash" and 1 / 0
    ledger.wording = "Send" if ending == "change" else "Pay"
    if ending == "expire":
        pass_time(3600)
    elif ending != "write":
        assert MARKER in str(run_sql(ledger.store, "SELECT * FROM toolcheck_calls"))
        (box.reject if ending == "reject" else box.confirm)(
            asked.pending.id, PAYER, f"for {MARKER}"
        )
    for person in (PAYER, REVIEWER):
        for pending in box.pending(person):
            box.confirm(pending.id, person, f"for {MARKER}")
    pass_time(24 * 3600)  # for so long, a result that repeats the value is kept
    box.purge(timedelta(days=30))
    rows = run_sql(ledger.store, "SELECT * FROM toolcheck_calls")
    assert rows
    assert MARKER not in str(rows) + box.audit_path.read_text()


def test_conditions_decide_per_call_with_defaults_applied(ledger):
    box = ledger.box({"risk": "write", "confirm_if": {"properties": {"notify": {"const": True}}}})
    assert box.call("pay", {"cents": 1, "notify": False}, PAYER).code == "OK"
    assert box.call("pay", {"cents": 2}, PAYER).code == "NEED_CONFIRM"
    large = ask(box, {"cents": 50_000, "notify": False})
    assert box.confirm(large, PAYER).code == "NEED_REVIEW"
    assert box.call("pay", {"cents": 2}, Context(permissions={"pay"})).code == "CONTEXT_MISSING"
    assert ledger.payments == [1]


def test_the_same_key_gives_the_first_answer_even_where_the_rules_now_refuse(ledger):
    box = ledger.box()
    call = ask(box, key="k")
    assert ask(box, '{"notify": true, "cents": 100.0}', key="k") == call
    first = box.confirm(call, PAYER)
    ledger.is_open = False
    assert box.call("pay", SMALL, PAYER, "k").to_dict() == first.to_dict()
    assert box.call("pay", {"cents": 101}, PAYER, "k").code == "IDEMPOTENCY_CONFLICT"
    for other in (PAYER.replace(user_id="u9"), PAYER.replace(tenant_id="t9")):
        assert box.call("pay", SMALL, other, "k").code == "CLOSED"
    assert ledger.payments == [100]


def test_a_refused_call_leaves_its_key_unused(ledger):
    box = ledger.box({"risk": "write"})
    ledger.is_open = False
    assert box.call("pay", {"cents": 1}, PAYER, "k").code == "CLOSED"
    ledger.is_open = True

    def busy():
        raise Refusal("BUSY", retryable=True)

    ledger.before_paying = busy
    assert box.call("pay", {"cents": 2}, PAYER, "k").code == "BUSY"
    ledger.before_paying = lambda: None
    assert [box.call("pay", {"cents": 3}, PAYER, key).code for key in ("k", "k", None, None)] == [
        "OK"
    ] * 4
    assert (
        box.call("pay", {"cents": 3}, Context(permissions={"pay"}), "k").code == "CONTEXT_MISSING"
    )
    assert ledger.payments == [3, 3, 3]


@pytest.mark.parametrize("done", [True, False])
def test_an_unknown_outcome_blocks_its_twins_until_a_person_settles_it(ledger, done):
    box = ledger.box()
    first, twin = ask(box, key="k"), ask(box)
    ledger.before_paying = lambda: 1 / 0
    assert box.confirm(first, PAYER).code == "OUTCOME_UNKNOWN"
    ledger.before_paying = lambda: None
    again = [box.confirm(first, PAYER), box.confirm(twin, PAYER)]
    again += [box.call("pay", SMALL, PAYER, key) for key in ("k", "other", None)]
    assert ({result.code for result in again}, ledger.payments) == ({"OUTCOME_UNKNOWN"}, [])
    for person in (PAYER, OPERATOR.replace(tenant_id="t9")):
        assert box.unsettled(person) == []
        assert box.settle(first, person, done=done).code == "CONFIRMATION_NOT_FOUND"
    assert [(p.id, p.stage) for p in box.unsettled(OPERATOR)] == [(first, "settle")]
    settled = "OK" if done else "CANCELLED"
    assert [box.settle(first, OPERATOR, done=d).code for d in (done, not done)] == [settled] * 2
    assert box.call("pay", SMALL, PAYER, "k").code == ("OK" if done else "NEED_CONFIRM")
    assert (box.unsettled(OPERATOR), ledger.payments) == ([], [])


def test_purging_keeps_what_is_recent_waiting_or_unknown(ledger, pass_time):
    box = ledger.box(confirm_within=timedelta(days=9))
    old, unknown, waiting, recent = (ask(box, {"cents": n}) for n in range(4))
    box.confirm(old, PAYER)
    ledger.before_paying = lambda: 1 / 0
    box.confirm(unknown, PAYER)
    pass_time(3 * 86400)
    box.reject(recent, PAYER)
    assert box.purge(timedelta(days=2)) == 1
    codes = [box.outcome(call, PAYER).code for call in (old, unknown, waiting, recent)]
    assert codes == ["CONFIRMATION_NOT_FOUND", "OUTCOME_UNKNOWN", "NEED_CONFIRM", "CANCELLED"]
    pass_time(3 * 86400)
    assert asyncio.run(box.apurge(timedelta(days=2))) == 1
    assert box.outcome(recent, PAYER).code == "CONFIRMATION_NOT_FOUND"


def test_a_newer_store_is_refused_clearly(ledger):
    call = ask(ledger.box())
    run_sql(ledger.store, "UPDATE toolcheck_format SET version = 99")
    box = ledger.box()
    assert (box.confirm(call, PAYER).code, ledger.payments) == ("UNAVAILABLE", [])
    with pytest.raises(UnavailableError, match=r"has format 99.*upgrade toolcheck"):
        box.pending(PAYER)


def test_the_default_store_is_made_on_first_use_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    box = Toolbox([make_tool(PARAMETERS, risk="high")])
    assert list(tmp_path.iterdir()) == []
    preview = box.call("tool", {"cents": 1, "account": MARKER}, PAYER).pending.masked_preview
    assert preview.summary == 'Run tool with cents: 1, account: "***", notify: true'
    files = list((tmp_path / ".toolcheck").iterdir())
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert {"state.db", "audit.jsonl"} <= {file.name for file in files}


def case_box(case_id, store, **options):
    case, run = field_case(case_id), Recorder()
    box = make_box(Tool(read_contract(case["tool"]), run=run), store=store, **options)
    return (
        box,
        run,
        lambda text=case["arguments_text"], key=None: box.call(
            case["tool"]["name"], text, PAYER, key
        ),
    )


@pytest.mark.slow
def test_d02_the_value_that_is_shown_is_the_one_that_runs(store):
    box, run, call = case_box("d02", store, repair=True)
    pending = call().pending
    assert pending.arguments == {"cents": 7000, "notify_all": True}
    pending.arguments["cents"] = 1
    box.confirm(pending.id, PAYER)
    assert run.runs == [{"cents": 7000, "notify_all": True}]


@pytest.mark.parametrize("case_id", ["d03", "d04", "d05", "d06"])
@pytest.mark.slow
def test_d03_to_d06_each_call_has_its_own_durable_record_and_one_decision(store, case_id):
    box, run, call = case_box(case_id, store)
    first, second = call(key="a").pending, call(key="b").pending
    assert (first.id != second.id, first.preview.targets) == (True, ("O-7",))
    restarted = box.replace()
    assert restarted.confirm("f" * 32, PAYER).code == "CONFIRMATION_NOT_FOUND"
    assert [d(second.id, PAYER).code for d in (restarted.confirm, box.confirm, box.reject)] == [
        "OK"
    ] * 3
    assert (len(run.runs), [p.id for p in box.pending(PAYER)]) == (1, [first.id])


@pytest.mark.slow
def test_d07_an_approval_covers_one_call(store):
    box, run, call = case_box("d07", store)
    box.confirm(call('{"cart_id": "c1"}').pending.id, PAYER)
    assert (call().code, call('{"cart_id": "c1"}').code, len(run.runs)) == (
        "NEED_CONFIRM",
        "NEED_CONFIRM",
        1,
    )


@pytest.mark.slow
def test_d08_no_argument_approves_and_without_a_store_the_call_is_blocked():
    _, run, call = case_box("d08", None)
    assert call().code == "INVALID_ARGUMENT"
    assert (call('{"order_id": "O-7", "amount": 9}').code, run.runs) == ("UNAVAILABLE", [])
