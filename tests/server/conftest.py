import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient
from toolcheck.server import create_app

from orders.app import toolbox
from orders.book import OrderBook
from server.harness import Outbox, bearer, by_name, running
from support.shared import unavailable

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def outbox():
    return Outbox()


@pytest.fixture
def book(tmp_path):
    return OrderBook(tmp_path / "orders.db")


@pytest.fixture
def box(tmp_path, outbox):
    """The order desk, and the outbox's tool beside it."""
    desk = toolbox(tmp_path)
    with contextlib.closing(desk.replace([*desk.tools.values(), outbox.tool])) as box:
        yield box
        outbox.may_go.set()


@pytest.fixture
def connect(box):
    """Makes a client of a new app, which acts as the caller unless a request says otherwise."""

    def connect(box=box, authenticate=by_name, **options):
        app = create_app(box, authenticate=authenticate, **options)
        return TestClient(app, headers=bearer("caller"))

    return connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def site(box):
    """The app under a prefix, as an application mounts it."""
    with running(Starlette(routes=[Mount("/a/b", create_app(box, authenticate=by_name))])) as url:
        yield f"{url}/a/b"


# Not for the whole run: Playwright keeps an event loop going, which other tests must not find.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A page on which a script's error, or a breach of the page's own policy, fails the test."""
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        yield page
        assert faults == []
