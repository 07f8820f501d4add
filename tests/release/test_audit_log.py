"""An audit log that the release wrote stays readable, and today's code adds to it."""

import contextlib
import shutil

import pytest
from click.testing import CliRunner
from starlette.testclient import TestClient
from toolcheck import Context
from toolcheck._cli import cli
from toolcheck.server import create_app

from release.released import STORED
from release.stores import load_store
from support.projects import json_lines
from support.shared import read_lines
from support.tools import holds

LOG = STORED / "sqlite/audit.jsonl"
LINES = read_lines(LOG)


def search(log, *options):
    done = CliRunner().invoke(cli, ["audit", "--file", str(log), "--format", "json", *options])
    assert (done.exit_code, done.stderr) == (0, "")
    return json_lines(done.stdout)


@pytest.mark.parametrize(
    ("options", "matches"),
    [
        ((), lambda line: True),
        (("--trace", "done-reviewed"), lambda line: line["trace_id"] == "done-reviewed"),
        (("--user", "bob"), lambda line: line["decided_by"] == "bob"),
        (("--tenant", "acme"), lambda line: line["tenant_id"] == "acme"),
        (("--tool", "get_balance"), lambda line: line["tool"] == "get_balance"),
        (("--code", "OUTCOME_UNKNOWN"), lambda line: line["result"] == "OUTCOME_UNKNOWN"),
        (("--since", LINES[20]["time"]), lambda line: line["time"] >= LINES[20]["time"]),
        (("--last", "2"), lambda line: line in LINES[-2:]),
    ],
)
def test_the_old_log_is_searchable(options, matches):
    assert holds(search(LOG, *options), list(filter(matches, LINES)))


@pytest.fixture
def upgraded(bank, tmp_path):
    """Today's Toolbox on the old log, after it has approved the call that waited for review."""
    url, log = f"sqlite:///{tmp_path}/state.db", shutil.copy(LOG, tmp_path)
    waiting = load_store(url)["review"]
    carol = Context(user_id="carol", tenant_id="acme", permissions={"approve:pay"})
    with contextlib.closing(bank.toolbox(store=url, audit=log)) as box:
        assert box.confirm(waiting["id"], carol).code == "OK"
        yield box


def test_a_trace_goes_on_in_the_old_log_with_the_same_fields(upgraded):
    assert upgraded.audit_path.read_bytes().startswith(LOG.read_bytes())
    now, then = (search(upgraded.audit_path, "--trace", t) for t in ("review", "done-reviewed"))
    assert [line["event"] for line in now] == ["call", "confirm", "start", "review"]
    for new, old in zip(now, then, strict=True):
        assert new.keys() >= old.keys() - {"reason"}
        assert (new["result"], new["args"]["account"]) == (old["result"], "***")


def test_the_audit_page_shows_old_and_new_lines(bank, upgraded):
    client = TestClient(create_app(upgraded, authenticate=bank.authenticate))
    page = client.get("/audit").text
    for trace in {line["trace_id"] for line in LINES if line["tenant_id"] == "acme"}:
        assert f'trace?id={trace}"' in page
        assert client.get("/trace", params={"id": trace}).status_code == 200
    assert "confirm-no-tenant" not in page
    timeline = client.get("/trace", params={"id": "review"}).text
    assert "The invoice is due" in timeline
    assert "carol" in timeline
