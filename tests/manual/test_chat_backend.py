"""The guide to a chat back end, against a real server that is killed halfway."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import httpx
import pytest
from toolcheck import Context

from orders.app import toolbox
from orders.book import OrderBook
from server.harness import bearer, refunds
from support.docs import code_blocks, run_example
from support.model_server import completion
from support.shared import ROOT

BACKEND, ASKING, REVIEWING, OWN_HISTORY = code_blocks("docs/guides/chat-backend.md")
REFUND = ("refund_order", {"order_id": "100001", "amount_cents": 60_000})


@contextlib.contextmanager
def running(folder, listener, model):
    env = os.environ | {"MODEL": "m", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
    env |= {"ORDERS_STATE": str(folder), "PYTHONPATH": f"{ROOT}/tests:{ROOT}/runtime:{ROOT}"}
    command = [sys.executable, "-m", "uvicorn", "backend:app", "--fd", str(listener.fileno())]
    with subprocess.Popen(command, cwd=folder, env=env, pass_fds=[listener.fileno()]) as server:
        try:
            yield
        finally:
            server.kill()


@pytest.mark.slow
def test_a_refund_is_confirmed_reviewed_and_told_across_a_restart(tmp_path, model, capsys):
    assert len(BACKEND.splitlines()) <= 25
    (tmp_path / "backend.py").write_text(BACKEND)
    (tmp_path / "identity.py").write_text("from server.harness import by_name as authenticate")
    model.script = [completion(REFUND), *(completion(text=text) for text in "ABC")]
    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as clients:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        names = {
            name: clients.enter_context(httpx.Client(base_url=url, headers=bearer(who), timeout=60))
            for name, who in (("user", "caller"), ("reviewer", "reviewer"))
        }
        for example in (ASKING, REVIEWING):
            with running(tmp_path, listener, model):
                run_example(example, names)
    question, *answers = capsys.readouterr().out.splitlines()
    assert (question.startswith("Refund 600.00 of order 100001"), answers) == (True, ["B", "C"])
    assert refunds(OrderBook(tmp_path / "orders.db")) == [("100001", 60_000)]
    assert json.dumps(model.requests[-1]["messages"]).count("refund_id") == 1


def test_ones_own_history_gets_the_outcome_before_the_next_message(tmp_path):
    ctx = Context(user_id="demo-user", tenant_id="demo-shop", permissions={"orders:refund"})
    with toolbox(tmp_path) as box:
        response = completion(REFUND)
        reply = box.respond("openai", response, ctx)
        messages = [response["choices"][0]["message"], *reply.messages]
        box.reject(reply.pending[0].id, ctx)
        run_example(OWN_HISTORY, {"box": box, "messages": messages, "ctx": ctx, "text": "Well?"})
    assert ("CANCELLED" in messages[2]["content"], messages[3]["content"]) == (True, "Well?")
