"""A scope beside time limits, cancellation and context variables, in each mix of sync and async."""

import asyncio
import contextlib
import threading
from contextvars import ContextVar

import pytest
from toolcheck import Refusal

from support.tools import CALLER, make_box, make_tool
from support.waiting import eventually

tenant = ContextVar("tenant", default=None)
each_scope = pytest.mark.parametrize("scope_kind", ["sync", "async"])
each_handler = pytest.mark.parametrize("handler_kind", ["sync", "async"])


def scope_of(kind, steps, fails=False):
    @contextlib.contextmanager
    def scope(caller):
        token = tenant.set(caller.tenant_id)
        try:
            yield
            if fails:
                raise ConnectionError
        except BaseException:
            steps.append("rollback")
            raise
        else:
            steps.append("commit")
        finally:
            tenant.reset(token)

    @contextlib.asynccontextmanager
    async def async_scope(caller):
        task = asyncio.current_task()
        with scope(caller):
            try:
                yield
            finally:
                await asyncio.sleep(0)
                assert asyncio.current_task() is task  # as anyio's cancel scopes require

    return scope if kind == "sync" else async_scope


def handler_of(kind, work, go=None):
    def handler(args, ctx):
        assert go is None or go.wait(30)
        return work()

    async def async_handler(args, ctx):
        while go and not go.is_set():
            await asyncio.sleep(0.005)
        return work()

    return handler if kind == "sync" else async_handler


def refuse():
    raise Refusal("NO", "No.")


@each_scope
@each_handler
def test_a_handler_sees_the_variables_that_its_scope_sets(scope_kind, handler_kind):
    box = make_box(
        make_tool(run=handler_of(handler_kind, tenant.get)), scope=scope_of(scope_kind, [])
    )

    async def main():
        return (await box.acall("tool", {}, CALLER)).data, tenant.get()

    assert asyncio.run(main()) == ("t1", None)


def test_and_those_that_a_rule_of_the_other_kind_sets():
    async def first(args, ctx):
        tenant.set("a")

    async def third(args, ctx):
        tenant.set(tenant.get() + "c")

    def second(args, ctx):
        tenant.set(tenant.get() + "b")

    rules = {"first": first, "second": second, "third": third}
    box = make_box(make_tool(run=lambda *_: tenant.get(), rules=rules))
    assert asyncio.run(box.acall("tool", {}, CALLER)).data == "abc"


def test_a_sync_handler_that_raises_cancelled_does_not_cancel_its_caller():
    def run(args, ctx):
        raise asyncio.CancelledError

    box = make_box(make_tool(risk="write", run=run))
    assert asyncio.run(box.acall("tool", {}, CALLER)).code == "OUTCOME_UNKNOWN"


@each_scope
@each_handler
@pytest.mark.parametrize("leaves", ["timeout", "cancelled"])
@pytest.mark.parametrize(
    ("work", "commit_fails", "step", "code"),
    [
        (bool, False, "commit", "OK"),
        (bool, True, "rollback", "OUTCOME_UNKNOWN"),
        (refuse, False, "rollback", "NO"),
    ],
)
def test_a_late_write_is_recorded_as_its_scope_ended(
    tmp_path, scope_kind, handler_kind, leaves, work, commit_fails, step, code
):
    steps, go, events = [], threading.Event(), []
    limit = {"timeout_seconds": 0.02} if leaves == "timeout" else {}
    tool = make_tool(risk="write", run=handler_of(handler_kind, work, go), **limit)
    scope = scope_of(scope_kind, steps, commit_fails)
    box = make_box(tool, scope=scope, store=tmp_path / "s.db", on_event=events.append)

    async def main():
        call = asyncio.create_task(box.acall("tool", {}, CALLER))
        if leaves == "cancelled":
            await asyncio.to_thread(eventually, lambda: events)
            await asyncio.sleep(0.05)
            call.cancel()
        await asyncio.wait([call])
        before = list(steps)
        go.set()
        await box.aclose()
        return before

    assert (asyncio.run(main()), steps) == ([], [step])
    assert [call.code for call in box.calls(CALLER)] == [code]
    assert [(e.event, e.result) for e in events[1:]] == [
        ("call", "OUTCOME_UNKNOWN"),
        ("late", code),
    ]


@each_scope
@each_handler
@pytest.mark.parametrize("budgets", [[], [{"name": "reads", "max": 9, "within": "1h"}]])
def test_a_read_that_timed_out_leaves_its_scope_cleanly(
    tmp_path, caplog, scope_kind, handler_kind, budgets
):
    steps, go = [], threading.Event()
    tool = make_tool(run=handler_of(handler_kind, bool, go), timeout_seconds=0.02, budgets=budgets)
    box = make_box(tool, scope=scope_of(scope_kind, steps), store=tmp_path / "s.db")

    async def main():
        result = await box.acall("tool", {}, CALLER)
        await asyncio.sleep(0.02)
        go.set()
        await asyncio.to_thread(eventually, lambda: steps)
        await asyncio.sleep(0.02)
        return result.code

    assert (asyncio.run(main()), len(steps)) == ("TIMEOUT", 1)
    assert "Traceback" not in caplog.text
