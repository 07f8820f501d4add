"""Real servers on loopback, and the people who use them."""

import contextlib
import html
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from typing import NamedTuple

import httpx
import uvicorn
from toolcheck import Context, Preview, Refusal, Tool, read_contract

from support.tools import closed, make_tool

SHOP = {"tenant_id": "demo-shop"}
REVIEWING = {"approve:refund_order", "approve:pay", "approve:send", "settle:send", "audit:read"}
PEOPLE = {
    "caller": Context(user_id="demo-user", permissions={"orders:notify", "orders:refund"}, **SHOP),
    "reviewer": Context(user_id="demo-reviewer", permissions=REVIEWING, **SHOP),
    "second": Context(user_id="second-reviewer", permissions=REVIEWING, **SHOP),
    "colleague": Context(user_id="other-user", **SHOP),
    # The caller's own user id and every permission, so that only the tenant sets them apart.
    "outsider": Context(user_id="demo-user", tenant_id="other-shop", permissions=REVIEWING),
    "tenantless": Context(user_id="demo-user", permissions=REVIEWING),
}
SMALL_REFUND = {"order_id": "100002", "amount_cents": 1999}
LARGE_REFUND = {"order_id": "100001", "amount_cents": 60_000, "account": "DEMO-ACCOUNT-0042"}
MARKUP = '<img src="none" onerror="document.title=1"></textarea><script>document.title=1</script>'


def by_name(request):
    """A person's name is their credential, as a bearer token or a cookie."""
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    return PEOPLE.get(token or request.cookies.get("person"))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def text_of(response):
    """What a person reads on a page."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def links_of(response, mark):
    """Where the links whose markup holds `mark` lead."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"(.*?)</a>', response.text, re.DOTALL)
    return [str(response.url.join(html.unescape(url))) for url, rest in found if mark in rest]


def read(client, url, person="reviewer", **query):
    return client.get(url, params=query or None, headers=bearer(person))


def post(client, url, person, **form):
    return client.post(url, data=form, headers=bearer(person) | {"Sec-Fetch-Site": "same-origin"})


def click(client, call_id, verdict, person="caller", reason=""):
    return post(client, "/decide", person, call=call_id, verdict=verdict, reason=reason)


def amend(client, call_id, person="caller", query="", **typed):
    form = {json.dumps(name): text for name, text in typed.items()}
    return post(client, f"/calls/{call_id}/amend{query}", person, step="send", **form)


def visit(page, site, person):
    page.context.add_cookies([{"name": "person", "value": person, "url": site}])
    page.goto(site)


def press(holder, name):
    holder.get_by_role("button", name=name, exact=True).click()


def payments(**keys):
    """The tool `pay`, which has titles, a secret, choices and a filled value."""
    properties = {
        "payer": {"type": "string", "title": "Payer"},
        "cents": {"type": "integer", "title": "Amount", "description": "In cents.", "minimum": 1},
        "account": {"type": "string", "title": "Account", "x-sensitive": True},
        "speed": {"enum": ["slow", "fast", 1, "1"], "title": "Speed"},
        "notify": {"type": ["boolean", "null"], "title": "Notify"},
        "day": {"type": "string", "format": "date", "title": "Day"},
        "memo": {"type": "string", "maxLength": 5000, "title": "Memo"},
    }
    usual = {"risk": "high", "fill": {"payer": "caller.user_id"}}
    usual["review_if"] = {"properties": {"cents": {"minimum": 500}}}
    return make_tool(closed(["payer", "cents"], **properties), name="pay", **usual | keys)


def without_store(box):
    """A tool with a budget would not start without one."""
    return box.replace([t for t in box.tools.values() if not t.contract.budgets], store=None)


def in_review(box, text):
    """The id of a call of `send` that its caller has confirmed."""
    call_id = box.call("send", {"text": text, "pin": "8841"}, PEOPLE["caller"]).call_id
    assert box.confirm(call_id, PEOPLE["caller"]).code == "NEED_REVIEW"
    return call_id


class Outbox:
    """A tool with free text in its arguments and preview, whose behaviour a test can change."""

    def __init__(self, **keys):
        self.may_go = threading.Event()
        self.may_go.set()
        self.sent, self.heading, self.is_closed, self.crashes = [], "Send", False, False
        text = {"type": "string", "x-sensitive": False}
        properties = {"text": text, "pin": {"type": "string", "x-sensitive": True}}
        contract = {
            "name": "send",
            "rules": ["is_open"],
            "review_if": {"required": ["pin"]},
            "errors": {"OUTBOX_CLOSED": "The outbox is closed."},
            "parameters": {"type": "object", "properties": properties, "required": ["text"]},
        }
        self.tool = Tool(
            read_contract(contract | keys),
            run=self._run,
            rules={"is_open": self._is_open},
            preview=lambda args, ctx: Preview(f"{self.heading} {args['text']}", [args["text"]]),
        )

    def _is_open(self, args, ctx):
        if self.is_closed:
            raise Refusal("OUTBOX_CLOSED")

    def _run(self, args, ctx):
        self.may_go.wait(120)
        if self.crashes:
            raise ConnectionError("the line went dead")
        self.sent.append(args["text"])
        return {"echo": args["text"]}


def rows(book, query):
    with book.transaction() as db:
        return db.execute(query).fetchall()


def refunds(book):
    return rows(book, "SELECT order_id, amount_cents FROM refunds")


def client_for(url, **options):
    # Plain HTTP needs no certificates, and loading them is slow.
    return httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60, **options)


@contextlib.contextmanager
def running(app):
    """The URL of `app` under uvicorn, in a thread."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(60)


class Served(NamedTuple):
    url: str
    links: dict[str, str]
    process: subprocess.Popen

    def token(self, user_id):
        return self.links[user_id].partition("token=")[2]


@contextlib.contextmanager
def serve(project, *options, env=None):
    """`toolcheck serve` as a process of its own, which must stop cleanly on Ctrl-C."""
    command = [sys.executable, "-P", "-m", "toolcheck", "serve", "--port", "0", *options]
    with subprocess.Popen(
        command,
        cwd=project,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        try:
            links, line = {}, process.stdout.readline()
            while link := re.match(r"Sign in as (.+): (http\S+)$", line):
                links[link[1]], line = link[2], process.stdout.readline()
            assert line.startswith("Serving on "), "the server did not start"
            with client_for(url := line.split()[2]) as client:
                client.get("/health").raise_for_status()
            yield Served(url, links, process)
            if process.returncode is None:  # unless the test has ended it
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0
        finally:
            process.kill()
