"""`toolcheck serve` as it is deployed: several workers, no disk, and behind nginx."""

import contextlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psycopg
import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from orders.app import toolbox
from server.harness import (
    LARGE_REFUND,
    PEOPLE,
    bearer,
    click,
    client_for,
    read,
    running,
    serve,
    text_of,
)
from support.docs import code_blocks
from support.postgres import free_port
from support.projects import write_json
from support.shared import ROOT, unavailable

MANUAL = "docs/reference/service.md"
PACKAGES = os.pathsep.join(
    [str(ROOT / "runtime"), *(p for p in sys.path if p.endswith("-packages"))]
)
SETTINGS = '[tool.toolcheck]\napp = "bank:box"\nauthenticate = "bank:authenticate"\n'
PAY = {"name": "pay", "review_if": {}, "parameters": {"type": "object"}}
BANK = """
import os, time

import psycopg
from toolcheck import Context, Tool, Toolbox, load_contracts

def pay(args, ctx):
    with psycopg.connect(os.environ["BANK"]) as db:
        db.execute("INSERT INTO paid VALUES (%s, %s)", [args["to"], ctx.idempotency_key])
    time.sleep(args.get("seconds", 0))

def authenticate(request):
    name = request.headers.get("authorization", "").removeprefix("Bearer ")
    rights = {"approve:pay", "settle:pay", "audit:read"} if name != "caller" else ()
    return Context(user_id=name, permissions=rights)

box = Toolbox([Tool(load_contracts("schemas")["pay"], run=pay)])
"""


@pytest.fixture
def database(postgres):
    with psycopg.connect(url := postgres.new_database()) as db:
        db.execute("CREATE TABLE paid (payee text, key text)")
    return url


@pytest.fixture
def bank():
    """A project that anyone can read. pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "pyproject.toml").write_text(SETTINGS)
        (folder / "bank.py").write_text(BANK)
        write_json(folder / "schemas/pay.json", PAY)
        yield folder


@pytest.fixture
def workers(bank, database):
    options, env = ("--store", database, "--audit", database), {"BANK": database}
    with (
        serve(bank, *options, env=env) as first,
        serve(bank, *options, env=env) as second,
        client_for(first.url, headers=bearer("caller")) as one,
        client_for(second.url, headers=bearer("caller")) as other,
    ):
        yield one, other, first.process
    assert not (bank / ".toolcheck").exists()


def paid(database):
    with psycopg.connect(database) as db:
        return db.execute("SELECT * FROM paid").fetchall()


def confirmed(asking, confirming, **arguments):
    asked = asking.post("/api/tools/pay/call", json=arguments).json()
    assert click(confirming, asked["call_id"], "approve").status_code == 202
    return asked["call_id"], asked["trace_id"]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_of_reviewers_who_click_at_once_on_two_workers_one_decides(workers, database):
    one, other, _ = workers
    together, runs = threading.Barrier(3, timeout=60), 0

    def press(client, person, verdict, call_id):
        together.wait()
        return person, text_of(click(client, call_id, verdict, person, f"Says {person}"))

    with ThreadPoolExecutor(3) as pool:
        for number in range(12):
            call_id, trace_id = confirmed(one, other, to=str(number))
            verdicts = ["approve", "approve", "reject" if number % 2 else "approve"]
            told = dict(pool.map(press, [one, other, one], "ABC", verdicts, [call_id] * 3))
            last = other.get(f"/api/calls/{call_id}").json()["decisions"][-1]
            assert "Your click" not in told.pop(last["by"])
            for text in told.values():
                assert f"Your click did nothing. {last['by']} had already" in text
            runs += last["action"] == "approve"

            here, there = (text_of(read(c, "/trace", "A", id=trace_id)) for c in (one, other))
            assert here == there
            assert re.search("Request by caller .* Confirmation by caller", here)
            assert here.count("Too late: no effect") == 2
            assert all(here.count(f"Says {person}") == 1 for person in "ABC"), here
    assert len(paid(database)) == runs


def test_a_call_whose_worker_is_killed_is_settled_on_the_other(workers, database):
    one, other, process = workers
    call_id, trace_id = confirmed(other, other, to="kim", seconds=600)
    with ThreadPoolExecutor(1) as pool:
        approving = pool.submit(click, one, call_id, "approve", "A", "Checked")
        until(lambda: paid(database))
        assert "Running Approved by A" in text_of(other.get(f"/calls/{call_id}"))
        process.kill()
        process.wait()
        assert isinstance(approving.exception(), httpx.TransportError)

    assert "Outcome unknown" in text_of(other.get("/calls"))
    ((_, key),) = paid(database)
    card = text_of(read(other, "/unknown", "B"))
    assert re.search(f"Its process stopped .* Started 2.* Idempotency key {key}", card)
    assert "still running" not in card
    assert "Settled as done" in text_of(click(other, call_id, "done", "B"))
    assert re.search(
        "Approval by A .* Checked .*Handler started .* Process stopped OUTCOME_UNKNOWN .* "
        "Settlement by B OK",
        text_of(read(other, "/trace", "B", id=trace_id)),
    )
    assert len(paid(database)) == 1


def unprivileged():
    """A Python, and a user other than root to run it. Root's own Python may be closed to others."""
    if os.geteuid() != 0:
        return sys.executable, None
    for python in (sys.executable, "/usr/bin/python3"):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command, env = [python, "-c", "import toolcheck, psycopg"], {"PYTHONPATH": PACKAGES}
            subprocess.run(command, env=env, user="nobody", check=True, capture_output=True)
            return python, "nobody"
    return pytest.skip("only root can run this Python")


def test_it_runs_as_a_user_who_can_write_no_file_and_logs_to_standard_output(bank, database):
    (command,) = (block for block in code_blocks(MANUAL, language="sh") if "--audit -" in block)
    options = command.replace('"$DATABASE_URL"', database).split()[1:]
    python, user = unprivileged()
    with subprocess.Popen(
        [python, "-P", "-m", "toolcheck", *options, "--port", "0"],
        cwd=bank,
        env={**os.environ, "BANK": database, "HOME": "/nonexistent", "PYTHONPATH": PACKAGES},
        user=user,
        # Not even a temporary file can take a byte.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),  # noqa: PLW1509
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving on "), line + process.stderr.read()
            with client_for(line.split()[2], headers=bearer("caller")) as client:
                call_id, trace_id = confirmed(client, client, to="kim")
                assert click(client, call_id, "approve", "A").status_code == 200
                assert "Result OK" in text_of(read(client, "/trace", "A", id=trace_id))
            process.send_signal(signal.SIGTERM)
            printed, complaints = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, complaints) == (0, "")
    events = [json.loads(line)["event"] for line in printed.splitlines()]
    assert (events, len(paid(database))) == (["call", "confirm", "start", "review"], 1)


@pytest.mark.slow
def test_an_applications_own_standard_output_gets_its_audit(bank):
    source = BANK.replace("run=pay)]", "run=pay)], audit=sys.stdout")
    (bank / "bank.py").write_text("import sys\n" + source)
    with serve(bank) as served, client_for(served.url, headers=bearer("caller")) as client:
        assert "cannot read the audit log" in text_of(read(client, "/audit", "A"))
        client.post("/api/tools/pay/call", json={})
        served.process.terminate()
        assert json.loads(served.process.communicate(timeout=60)[0])["result"] == "NEED_CONFIRM"


def sign_in_service(stranger_status):
    """Signs anyone in as the reviewer. To nginx's question, a stranger is `stranger_status`."""

    def auth(request):
        if request.cookies.get("session") != "open":
            return Response(status_code=stranger_status)
        person = {"X-Auth-Request-User": "demo-reviewer", "X-Auth-Request-Groups": "finance"}
        return Response(headers=person)

    def login(request):
        if request.method == "GET":
            return HTMLResponse('<form method="post"><button>Log in</button></form>')
        response = RedirectResponse(request.query_params["next"], 303)
        response.set_cookie("session", "open")
        return response

    return Starlette(routes=[Route("/auth", auth), Route("/login", login, methods=["GET", "POST"])])


@contextlib.contextmanager
def nginx(folder, service_url, sign_in_url):
    """The manual's configuration, with this test's addresses."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if not program:
        unavailable("nginx is not installed")
    (locations,) = code_blocks(MANUAL, language="nginx")
    locations = locations.replace("http://127.0.0.1:8000", service_url)
    locations = locations.replace("http://127.0.0.1:4180", sign_in_url)
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}"
        f"http {{ access_log off; {paths} server {{ listen 127.0.0.1:{port}; {locations} }} }}"
    )
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            until(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.mark.parametrize("stranger_status", [401, 200], ids=["proxy redirects", "page links"])
def test_behind_nginx_a_link_leads_through_sign_in_to_its_call(
    page, example, tmp_path, stranger_status
):
    (identity,) = (b for b in code_blocks(MANUAL, language="python") if "PROXY_SECRET" in b)
    (link,) = (b for b in code_blocks(MANUAL, language="toml") if "sign_in_url" in b)
    (example / "identity.py").write_text(identity)
    own = 'handlers = "runtime/orders"\napp = "orders.app:toolbox"\n'
    (example / "pyproject.toml").write_text(f'{link}\n{own}authenticate = "identity:authenticate"')
    with toolbox(example / ".toolcheck") as box:
        call_id = box.call("refund_order", LARGE_REFUND, PEOPLE["caller"]).call_id
        box.confirm(call_id, PEOPLE["caller"])

    def log_in():
        if stranger_status == 200:
            page.get_by_role("link", name="Sign in", exact=True).click()
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url(f"{proxy}/tools/calls/{call_id}")

    with (
        serve(example, env={"PROXY_SECRET": "change-me"}) as served,
        running(sign_in_service(stranger_status)) as sign_in_url,
        nginx(tmp_path, served.url, sign_in_url) as proxy,
        client_for(proxy) as stranger,
    ):
        claimed = {"X-Forwarded-User": "demo-reviewer", "X-Forwarded-Groups": "finance"}
        assert stranger.get("/tools/api/pending", headers=claimed).status_code in (302, 401)

        page.goto(f"{proxy}/tools/calls/{call_id}")
        log_in()
        page.get_by_label("Reason").fill("Seen the photos")
        page.context.clear_cookies()
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("article")).to_contain_text("signed out, so nothing was decided")
        page.get_by_role("link", name="Sign in again").click()
        log_in()
        expect(page.get_by_label("Reason")).to_have_value("Seen the photos")
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("article")).to_contain_text("Done Approved by demo-reviewer")
        page.get_by_role("link", name="Link", exact=True).click()
        expect(page.get_by_role("article")).to_contain_text("Seen the photos")

        page.goto(f"{proxy}/tools/calls/mistyped/address")
        page.get_by_role("link", name="Go to the inbox").click()
        expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
