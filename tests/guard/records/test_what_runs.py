"""What runs is what the person was shown, once, and never counts as done without having run."""

import asyncio

import pytest
from toolcheck import Context, ContractError, Ok, Preview, Refusal

from support.tools import CALLER, Recorder, closed, make_box, make_tool


@pytest.fixture
def box_of(tmp_path):
    return lambda *given, **keys: make_box(make_tool(*given, **keys), store=tmp_path / "state.db")


def test_confirming_adds_no_further_default(box_of):
    run, endless = Recorder(), closed(next={"$ref": "#", "default": {}})
    box = box_of(endless, risk="high", run=run, preview=lambda args, ctx: Preview("Go"))
    pending = box.call("tool", {}, CALLER).pending
    assert (box.confirm(pending.id, CALLER).code, run.runs) == ("OK", [pending.arguments])


def test_a_call_runs_with_the_values_it_was_made_with_if_todays_allow_it(box_of):
    def is_admin(args, ctx):
        if ctx.values["role"] != "admin":
            raise Refusal("NOT_ADMIN")

    box = box_of(risk="high", run=lambda args, ctx: ctx.values["db"], rules={"is_admin": is_admin})
    asked = box.call("tool", {}, CALLER.replace(db="staging", role="admin")).pending.id
    assert box.confirm(asked, CALLER.replace(db="staging", role="guest")).code == "NOT_ADMIN"
    assert box.confirm(asked, CALLER.replace(db="live", role="admin")).data == "staging"


@pytest.mark.parametrize(("token", "is_ordinary"), [("q7Lm2xVt90", False), ("USDC", True)])
def test_only_the_person_sees_a_credential_in_our_preview(box_of, token, is_ordinary):
    result = box_of(closed(token={"anyOf": [{"enum": ["USDC"]}, {}]}), risk="high").call(
        "tool", {"token": token}, CALLER
    )
    shown = [result.pending.preview, result.pending.masked_preview, result.to_json()]
    assert [token in str(text) for text in shown] == [True, is_ordinary, is_ordinary]


def test_a_key_of_zero_is_a_key(box_of):
    run = Recorder()
    box = box_of(risk="write", run=run)
    box.call("tool", {}, CALLER, 0)
    asyncio.run(box.acall("tool", {}, CALLER, 0))
    assert run.runs == [{}]


def test_work_that_never_began_is_not_done(box_of):
    def yields(args, ctx):
        yield

    with pytest.raises(ContractError, match="not yield it"):
        box_of(run=yields)
    box = box_of(risk="write", run=lambda args, ctx: yields(args, ctx))
    assert box.call("tool", {}, CALLER).code == "OUTCOME_UNKNOWN"


def test_ok_may_be_given_its_type(box_of):
    box = box_of(risk="write", run=lambda args, ctx: Ok[int](5))
    assert box.call("tool", {}, CALLER).data == 5


def test_a_hosts_slips_are_named(box_of):
    box = box_of(risk="high")
    with pytest.raises(TypeError, match=r"pending\.id"):
        box.confirm(box.call("tool", {}, CALLER).pending, CALLER)
    with pytest.raises(TypeError, match="did you mean permissions"):
        Context(permission={"pay"})


def test_a_retry_that_loses_a_race_gets_the_result_and_not_the_refusal_that_it_caused(box_of):
    run, is_racing = Recorder("paid"), [True]

    def not_paid_yet(args, ctx):
        if is_racing and is_racing.pop():
            assert box.call("tool", {}, CALLER, "k").code == "OK"  # overtakes this call
        if run.runs:
            raise Refusal("ALREADY_PAID", "It is paid already.")

    box = box_of(risk="write", run=run, rules={"not_paid_yet": not_paid_yet})
    retry = box.call("tool", {}, CALLER, "k")
    assert (retry.code, retry.data, retry.replayed, len(run.runs)) == ("OK", "paid", True, 1)
