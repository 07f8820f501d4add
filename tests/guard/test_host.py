"""The Toolbox inside a host: scopes, per-call services, copies, closing, and cancellation."""

import asyncio
import contextlib
import dataclasses
import threading
from datetime import timedelta

import pytest
from toolcheck import Preview, Refusal
from toolcheck._base.values.results import Stop
from toolcheck._guard import evaluate
from toolcheck.testing import Sandbox

from support.ledger import PAYER, REVIEWER, Ledger
from support.tools import CALLER, Recorder, closed, make_box, make_tool
from support.waiting import eventually


class Transactions:
    """A scope of either kind that notes how it was entered and left."""

    def __init__(self, kind, commit=lambda: None):
        self.steps, self._commit = [], commit
        self.scope = self._sync if kind == "sync" else self._async

    @contextlib.contextmanager
    def _sync(self, caller):
        self.steps.append("begin")
        try:
            yield self.steps
        except BaseException:  # noqa: BLE001
            self.steps.append("rollback")
            return  # it even swallows the error
        self._commit()
        self.steps.append("commit")

    @contextlib.asynccontextmanager
    async def _async(self, caller):
        with self._sync(caller) as deps:
            await asyncio.sleep(0)
            yield deps


def step(name, kind, ends_with=None):
    def plain(args, ctx):
        ctx.deps.append(name)
        if isinstance(ends_with, Exception):
            raise ends_with
        return ends_with

    async def awaitable(args, ctx):
        return plain(args, ctx)

    return plain if kind == "sync" else awaitable


@pytest.fixture(params=["call", "acall"])
def call(request):
    if request.param == "call":
        return lambda box, *args, **options: box.call("tool", *args, **options)
    return lambda box, *args, **options: asyncio.run(box.acall("tool", *args, **options))


@pytest.mark.parametrize("functions", ["sync", "async"])
@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.parametrize(
    ("rule", "handler", "code", "steps"),
    [
        (None, None, "OK", "begin rule handler commit"),
        (Refusal("NO", "No."), None, "NO", "begin rule rollback"),
        (None, Refusal("NO", "No."), "NO", "begin rule handler rollback"),
        (None, KeyError(), "OUTCOME_UNKNOWN", "begin rule handler rollback"),
    ],
)
def test_a_scope_spans_one_pass(tmp_path, call, kind, functions, rule, handler, code, steps):
    host, rules = Transactions(kind), {"r": step("rule", functions, rule)}
    tool = make_tool(closed(), run=step("handler", functions, handler), rules=rules, risk="write")
    box = make_box(tool, scope=host.scope, store=tmp_path / "s.db")
    assert (call(box, {"stray": 1}, CALLER).code, host.steps) == ("INVALID_ARGUMENT", [])
    assert (call(box, {}, CALLER).code, host.steps) == (code, steps.split())


@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.parametrize(
    ("risk", "code"), [("write", "OUTCOME_UNKNOWN"), ("read", "INTERNAL_ERROR")]
)
def test_a_failed_commit_is_never_ok(tmp_path, call, kind, risk, code):
    host = Transactions(kind, commit=lambda: 1 / 0)
    options = {"store": tmp_path / "s.db", "exceptions": {ZeroDivisionError: "MAPPED"}}
    box = make_box(make_tool(risk=risk), scope=host.scope, **options)
    assert [call(box, {}, CALLER, "k").code for _ in range(2)] == [code, code]


@pytest.mark.parametrize("risk", ["write", "read"])
def test_a_failed_commit_does_not_log_what_the_result_marks(tmp_path, call, caplog, risk):
    issued = {"voucher": "orchid-lantern", "batch": "spring"}

    def commit():
        raise ValueError(f"duplicate row {issued}")

    returns = closed(voucher={"type": "string", "x-sensitive": True}, batch={"x-sensitive": False})
    tool = make_tool(run=Recorder(issued), risk=risk, returns=returns)
    box = make_box(tool, scope=Transactions("sync", commit).scope, store=tmp_path / "s.db")
    assert not call(box, {}, CALLER).success
    assert "spring" in caplog.text
    assert "orchid-lantern" not in caplog.text


def test_the_outcome_is_stored_only_after_the_commit(tmp_path):
    seen = []
    host = Transactions("sync", commit=lambda: seen.append(box.calls(CALLER)[0].state))
    box = make_box(make_tool(risk="write"), scope=host.scope, store=tmp_path / "s.db")
    assert (box.call("tool", {}, CALLER).code, seen) == ("OK", ["running"])


@pytest.mark.parametrize("timeout", [{}, {"timeout_seconds": 60}])
def test_a_sync_scope_and_sync_functions_stay_on_one_thread(tmp_path, call, timeout):
    threads = []

    @contextlib.contextmanager
    def scope(caller):
        threads.append(threading.get_ident())
        yield
        threads.append(threading.get_ident())

    def note(args, ctx):
        threads.append(threading.get_ident())

    tool = make_tool(run=note, rules={"r": note}, risk="write", **timeout)
    assert call(make_box(tool, scope=scope, store=tmp_path / "s.db"), {}, CALLER).success
    assert (len(threads), len(set(threads))) == (4, 1)


def test_a_scope_that_cannot_be_entered_uses_up_no_approval(tmp_path):
    host = Transactions("sync")
    box = make_box(make_tool(risk="high"), scope=host.scope, store=tmp_path / "s.db")
    waiting = box.call("tool", {}, CALLER).call_id
    assert box.replace(scope=lambda _: 1 / 0).confirm(waiting, CALLER).code == "INTERNAL_ERROR"
    assert box.confirm(waiting, CALLER).code == "OK"


def test_deps_of_a_call_replace_the_scope_in_every_function(tmp_path):
    host, own = Transactions("sync"), []
    preview = step("preview", "sync", Preview("x"))
    tool = make_tool(
        run=step("run", "sync"), rules={"r": step("rule", "sync")}, preview=preview, risk="high"
    )
    box = make_box(tool, scope=host.scope, transaction=None, store=tmp_path / "s.db")
    box.check("tool", {}, CALLER, deps=own)
    box.confirm(box.call("tool", {}, CALLER, deps=own).call_id, CALLER, deps=own)
    assert (own, host.steps) == (["rule", "rule", "preview", "rule", "preview", "run"], [])


@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.parametrize(
    ("handler", "commit", "code", "steps"),
    [
        (None, bool, "OK", "begin handler commit"),
        (Refusal("NO", "No."), bool, "NO", "begin handler rollback"),
        (None, lambda: 1 / 0, "OUTCOME_UNKNOWN", "begin handler"),
    ],
)
def test_the_transaction_of_a_calls_own_deps_ends_before_its_outcome_is_stored(
    tmp_path, call, kind, handler, commit, code, steps
):
    host = Transactions(kind, commit)
    tool = make_tool(run=step("handler", "sync", handler), risk="write")
    box = make_box(tool, transaction=host.scope, store=tmp_path / "s.db")
    codes = [call(box, {}, CALLER, "k", deps=host.steps).code for _ in range(2)]
    assert (codes, host.steps) == ([code, code], steps.split())


def test_a_write_with_its_own_deps_and_no_word_on_transactions_does_not_run(tmp_path, call, caplog):
    run = Recorder()
    box = make_box(make_tool(run=run, risk="high"), store=tmp_path / "s.db")
    waiting = call(box, {}, CALLER).call_id
    for result in (call(box, {"n": 1}, CALLER, deps=[]), box.confirm(waiting, CALLER, deps=[])):
        assert (result.code, "transaction=" in result.errors[0]) == ("INTERNAL_ERROR", True)
    assert (run.runs, "transaction=" in caplog.text) == ([], True)
    assert box.replace(transaction=None).confirm(waiting, CALLER, deps=[]).code == "OK"
    assert call(make_box(make_tool()), {}, CALLER, deps=[]).code == "OK"


def test_threads_that_come_back_after_a_timeout_do_not_raise_the_limit():
    stalled, lock, now, peaks = threading.Event(), threading.Lock(), [], []

    def work(args, ctx):
        with lock:
            now.append(1)
            peaks.append(len(now))
        threading.Event().wait(0.005)
        with lock:
            now.pop()

    slow = make_tool(name="slow", run=lambda *_: stalled.wait(60), timeout_seconds=0.01)
    box = make_box(slow, make_tool(run=work), max_threads=2)

    async def main():
        await asyncio.gather(*[box.acall("slow", {}, CALLER) for _ in range(6)])
        stalled.set()
        await asyncio.to_thread(eventually, lambda: not box._setup.pool._abandoned)
        await asyncio.gather(*[box.acall("tool", {}, CALLER) for _ in range(30)])

    asyncio.run(main())
    assert (len(peaks), max(peaks)) == (30, 2)


def test_calls_that_share_deps_run_one_at_a_time_and_others_side_by_side():
    async def run(args, ctx):
        ctx.deps.append("in")
        await asyncio.sleep(0.001)
        if args.get("nested"):
            assert (await box.acall("tool", {}, CALLER, deps=ctx.deps)).success
        ctx.deps.append("out")

    async def both(first, second):
        calls = [box.acall("tool", {"nested": first is second}, CALLER, deps=first)]
        return await asyncio.gather(*calls, box.acall("tool", {}, CALLER, deps=second))

    box, shared = make_box(make_tool(run=run)), []
    assert [result.code for result in asyncio.run(both(shared, shared))] == ["OK", "OK"]
    assert shared == ["in", "in", "out", "out", "in", "out"]


def test_deps_that_a_timed_out_handler_still_holds_serve_no_other_call():
    release, session = threading.Event(), object()
    box = make_box(make_tool(run=lambda *_: release.wait(60), timeout_seconds=0.02))
    codes = [box.call("tool", {}, CALLER, deps=session).code for _ in range(2)]
    assert codes == ["TIMEOUT", "UNAVAILABLE"]
    release.set()
    assert eventually(lambda: box.call("tool", {}, CALLER, deps=session).success)


def test_a_cancelled_caller_stays_until_a_write_has_let_go_of_its_deps(tmp_path):
    steps = []

    async def run(args, ctx):
        steps.append("started")
        await asyncio.sleep(0.05)
        steps.append("ended")

    async def request():
        box = make_box(make_tool(run=run, risk="write"), store=tmp_path / "s.db", transaction=None)
        task = asyncio.create_task(box.acall("tool", {}, CALLER, deps=object()))
        while not steps:
            await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled(), list(steps)

    assert asyncio.run(request()) == (True, ["started", "ended"])


def test_a_check_that_is_added_in_one_place_holds_for_every_way_in(tmp_path, monkeypatch):
    ledger = Ledger(tmp_path, tmp_path / "s.db")
    box = ledger.box()
    to_confirm, to_review = (box.call("pay", {"cents": n}, PAYER).call_id for n in (1, 60_000))
    box.confirm(to_review, PAYER)

    def with_one_more_check(*arguments):
        checked_arguments(*arguments)
        raise Stop("LIMIT_EXCEEDED")

    checked_arguments = evaluate.checked_arguments
    monkeypatch.setattr(evaluate, "checked_arguments", with_one_more_check)
    results = [
        box.call("pay", {"cents": 2}, PAYER),
        box.check("pay", {"cents": 2}, PAYER),
        box.confirm(to_confirm, PAYER),
        box.confirm(to_review, REVIEWER),
        box.amend(to_confirm, PAYER, {"cents": 3}),
    ]
    assert ([result.code for result in results], ledger.payments) == (["LIMIT_EXCEEDED"] * 5, [])


def test_every_function_sees_the_same_values_whatever_another_does_to_its_own(call):
    seen = []

    def meddle(args, ctx):
        seen.append(repr(args))
        args["lines"].append("more")

    tool = make_tool(run=meddle, rules={"first": meddle, "second": meddle})
    assert call(make_box(tool), {"lines": []}, CALLER).success
    assert seen == ["{'lines': []}"] * 3


def test_a_task_that_a_rule_leaves_in_the_state_is_still_alive_for_the_handler(call):
    async def start(args, ctx):
        ctx.state["load"] = asyncio.create_task(asyncio.sleep(0.001, "loaded"))

    async def run(args, ctx):
        return await ctx.state["load"]

    assert call(make_box(make_tool(run=run, rules={"r": start})), {}, CALLER).data == "loaded"


def test_a_handlers_own_cancellation_is_a_failure_and_not_the_callers(call):
    async def run(args, ctx):
        raise asyncio.CancelledError

    assert call(make_box(make_tool(run=run)), {}, CALLER).code == "INTERNAL_ERROR"


def test_a_costly_value_in_a_strict_reply_leaves_nothing_behind_for_the_next_call():
    box = make_box(make_tool(closed(slug={"type": "string", "pattern": "^[a-z-]+(?<!-)$"}, n={})))
    function = {"name": "tool", "arguments": f'{{"slug": "{"a" * 5000}", "n": null}}'}
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": function}],
    }
    box.respond("openai", message, CALLER, strict=True)
    assert box.call("tool", {"slug": "a-b"}, CALLER.replace(user_id="u2")).code == "OK"


def test_copies_share_connections_and_know_what_went_out_strict(tmp_path):
    run = Recorder()
    tool = make_tool(closed(note={"type": "string"}), run=run, risk="write", description="A tool.")
    box = make_box(tool, store=tmp_path / "s.db", audit=tmp_path / "a.jsonl")
    box.replace(language="zh").definitions("openai", strict=True)
    copies = [box.replace(deps=number) for number in range(30)] + [box.replace(audit=None)]
    assert len({id(copy._setup.journal.database) for copy in copies}) == 1
    function = {"name": "tool", "arguments": '{"note": null}'}
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": function}],
    }
    assert (copies[0].respond("openai", message, CALLER).results[0].code, run.runs) == ("OK", [{}])
    with pytest.raises(TypeError, match="dep"):
        box.replace(dep=1)


@pytest.mark.parametrize("entry", ["with", "async with"])
def test_closing_waits_for_a_write_that_a_copy_left_running(tmp_path, entry):
    done = []
    tool = make_tool(
        run=lambda *_: done.append(threading.Event().wait(0.1)), risk="write", timeout_seconds=0.01
    )
    box = make_box(tool, store=tmp_path / "s.db")

    async def inside():
        async with box:
            return await box.replace(deps=1).acall("tool", {}, CALLER)

    if entry == "with":
        with box:
            result = box.replace(deps=1).call("tool", {}, CALLER)
    else:
        result = asyncio.run(inside())
    assert (result.code, done, box.outcome(result.call_id, CALLER).code) == (
        "OUTCOME_UNKNOWN",
        [False],
        "OK",
    )


def test_closing_gives_up_on_a_write_that_hangs(tmp_path, caplog):
    release = threading.Event()
    tool = make_tool(run=lambda *_: release.wait(60), risk="write", timeout_seconds=0.01)
    with make_box(tool, store=tmp_path / "s.db", close_within=timedelta(seconds=0.01)) as box:
        box.call("tool", {}, CALLER)
    assert "still running" in caplog.text
    release.set()


def test_slow_sync_handlers_leave_the_hosts_own_threads_free():
    release = threading.Event()
    box = make_box(make_tool(run=lambda *_: release.wait(60)), max_threads=4)

    async def host():
        calls = [asyncio.create_task(box.acall("tool", {}, CALLER)) for _ in range(60)]
        await asyncio.sleep(0)
        await asyncio.to_thread(release.set)
        return {result.data for result in await asyncio.gather(*calls)}

    assert asyncio.run(host()) == {True}


def test_a_cancelled_read_that_hangs_leaves_its_place_in_the_pool():
    started, release = threading.Event(), threading.Event()

    async def passes(args, ctx):
        pass

    def run(args, ctx):
        return args or (started.set(), release.wait(60))

    async def host():
        box = make_box(make_tool(run=run, rules={"r": passes}), max_threads=1)
        hung = asyncio.create_task(box.acall("tool", {}, CALLER))
        await asyncio.to_thread(started.wait, 60)
        hung.cancel()
        return await asyncio.wait_for(box.acall("tool", {"n": 1}, CALLER), 30)

    assert asyncio.run(host()).data == {"n": 1}
    release.set()


def test_the_sandbox_runs_coroutines_on_the_tests_own_loop(tmp_path):
    async def on_this_loop(args, ctx):
        assert asyncio.get_running_loop() is ctx.deps

    async def test():
        tool = make_tool(run=on_this_loop, rules={"r": on_this_loop}, risk="high")
        async with Sandbox(make_box(tool), deps=asyncio.get_running_loop()) as sandbox:
            called = await sandbox.acall("tool", {"n": 1})
            return [called, await sandbox.arule("tool", "r", {}), await sandbox.arun("tool", {})]

    assert [result.code for result in asyncio.run(test())] == ["NEED_CONFIRM", "OK", "OK"]


def test_the_sandbox_raises_an_exception_that_holds_a_secret():
    def run(args, ctx):
        raise LookupError(args["pin"])

    tool = make_tool(closed(pin={"x-sensitive": True}), run=run)
    with Sandbox(make_box(tool)) as sandbox, pytest.raises(LookupError, match="73920"):
        sandbox.run("tool", {"pin": "73920"})


def test_a_candidate_contract_is_heard_and_changes_no_result():
    heard, tool = [], make_tool(closed(n={"maximum": 9}))
    stricter = dataclasses.replace(tool.contract, parameters=closed(n={"maximum": 5}))
    with make_box(tool, candidate=[stricter], on_event=heard.append) as box:
        assert [box.call("tool", {"n": n}, CALLER).code for n in (1, 7)] == ["OK", "OK"]
    found = {
        "result": "INVALID_ARGUMENT",
        "current": "OK",
        "violations": [{"path": "n", "rule": "maximum"}],
    }
    assert [event.candidate for event in heard] == [None, found]
