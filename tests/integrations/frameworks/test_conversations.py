"""A conversation outlives its request, in the service's loop and in each framework."""

import contextlib
import json
import multiprocessing
import os
import re
import signal
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import pytest

from integrations.frameworks.backends import BACKENDS, decide, step
from integrations.frameworks.shop import ALICE, BOB, Shop
from support.model_server import completion
from support.waiting import eventually

LARGE = ("refund", {"order": "A1", "cents": 5000})
IMPORTED_ONCE = ["agents", "langchain.agents", "langchain_openai", "pydantic_ai.models.openai"]
IMPORTED_ONCE += ["psycopg", "pytest", "starlette.testclient", "toolcheck.chat", "toolcheck.server"]


def script(model, *calls):
    texts = (completion(text="Noted.", response_id=f"text-{n}") for n in range(9))
    model.script = [completion(*calls), *texts]


def told(model):
    """The codes in the last request, once each request is known to follow OpenAI's rules."""
    for request in model.requests:
        unanswered = []
        for message in request["messages"]:
            if message["role"] == "tool":
                unanswered.remove(message["tool_call_id"])
            else:
                assert unanswered == []
                unanswered = [call["id"] for call in message.get("tool_calls") or ()]
        assert (unanswered, message["role"] != "assistant") == ([], True)
    return re.findall(r'"code\\*": ?\\*"(\w+)', json.dumps(model.requests[-1]["messages"]))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_reviewers_decision_reaches_the_model_once(backend, shop, model):
    where = (backend, shop.folder, shop.folder / "state.db", model.url)
    script(model, LARGE)
    step(*where, "Refund it.")
    [pending] = shop.waiting()
    assert shop.box._setup.journal.store.get(pending.id).details["model_call_id"] == "call_0"
    step(*where, approve=pending.id)
    assert told(model) == ["NEED_REVIEW"]
    shop.box.confirm(pending.id, BOB)
    for text in ("Well?", "Thanks."):
        step(*where, text)
        assert told(model) == ["NEED_REVIEW", "OK"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_typed_yes_decides_nothing_and_loses_no_other_result(backend, shop, model):
    where = (backend, shop.folder, shop.folder / "state.db", model.url)
    script(model, LARGE, ("credit", {"cents": 5}))
    step(*where, "Refund it.")
    step(*where, "yes please")
    assert "yes please" in json.dumps(model.requests[-1])
    assert sorted(told(model)) == ["NEED_CONFIRM", "OK"]
    assert (len(shop.waiting()), shop.runs()) == (1, [{"by": "alice", "cents": 5}])


class Worker:
    """A process of its own, forked from one that has imported the frameworks."""

    def __init__(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(IMPORTED_ONCE)
        self.pool = ProcessPoolExecutor(1, context)
        self.pid = self(os.getpid)

    def __call__(self, function, *given, **options):
        return self.pool.submit(function, *given, **options).result()

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        self.pool.shutdown()


@pytest.fixture(scope="module")
def survivor():
    with contextlib.closing(Worker()) as worker:
        yield worker


@pytest.fixture(scope="module")
def one_database(postgres):
    return postgres.new_database()


@pytest.fixture
def database(one_database, tmp_path):
    """Making a database takes longer than a test does, so they take turns with one."""
    with Shop(tmp_path, store=one_database).box as box:
        box.purge(timedelta())
    return one_database


@pytest.mark.parametrize("ending", ["approval", "rejection", "amendment", "expiry"])
@pytest.mark.parametrize("backend", list(BACKENDS)[:4])
def test_two_workers_and_a_kill(backend, ending, survivor, database, model, tmp_path):
    shop, where = Shop(tmp_path, store=database), (backend, tmp_path, database, model.url)
    script(model, LARGE)
    with shop.box, contextlib.closing(Worker()) as doomed:
        survivor(step, *where, "Refund it.")
        doomed(step, *where, "How long will it take?")
        [pending] = shop.waiting()
        within = {"review_seconds": 0.001} if ending == "expiry" else {}
        code = doomed(decide, tmp_path, database, "confirm", pending.id, ALICE, **within)
        assert (code, told(model)) == ("NEED_REVIEW", ["NEED_CONFIRM"])
    with shop.box:
        if ending == "amendment":
            pending = shop.box.amend(pending.id, BOB, {"order": "A1", "cents": 4000})
            shop.box.confirm(pending.call_id, ALICE)
            shop.box.confirm(pending.call_id, BOB)
        else:
            action = "reject" if ending == "rejection" else "confirm"
            survivor(decide, tmp_path, database, action, pending.id, BOB, "Checked by Bob")
    code, words, cents = {
        "approval": ("OK", '"for":"alice"', [5000]),
        "rejection": ("CANCELLED", "Checked by Bob", []),
        "amendment": ("OK", "4000", [4000]),
        "expiry": ("CONFIRMATION_EXPIRED", '"CONFIRMATION_EXPIRED"', []),
    }[ending]
    for text in ("Well?", "Thanks."):
        survivor(step, *where, text)
        assert told(model) == ["NEED_CONFIRM", code]
        said = json.dumps(model.requests[-1]["messages"]).replace("\\", "")
        assert len(re.findall(rf"(?<!\w){words}(?!\w)", said)) == 1
    assert [run["cents"] for run in shop.runs()] == cents


def test_a_worker_that_dies_in_a_call_leaves_a_conversation_that_goes_on(
    survivor, database, model, tmp_path
):
    shop, where = Shop(tmp_path, store=database), ("service", tmp_path, database, model.url)
    os.mkfifo(tmp_path / "runs.jsonl")  # so that the handler hangs
    script(model, ("credit", {"cents": 5}))
    with shop.box:
        with contextlib.closing(Worker()) as doomed:
            doomed.pool.submit(step, *where, "Credit me.")
            assert eventually(lambda: shop.box.calls(ALICE))
        survivor(step, *where, "Well?")
        assert told(model) == ["OUTCOME_UNKNOWN"]
        [call] = shop.box.calls(ALICE)
        shop.box.settle(call.id, BOB.replace(permissions={"settle:credit"}), done=True)
    survivor(step, *where)
    assert told(model) == ["OUTCOME_UNKNOWN", "OK"]
