"""An audit log that a release wrote stays readable, and today's code adds to it."""

import contextlib
import shutil

import pytest
from click.testing import CliRunner
from starlette.testclient import TestClient
from toolcheck import Context
from toolcheck._cli import cli
from toolcheck.server import create_app

from release.released import stored_by
from release.stores import load_store
from support.projects import json_lines
from support.shared import read_lines
from support.tools import holds


@pytest.fixture
def log(release):
    return stored_by(release) / "sqlite/audit.jsonl"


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
    ],
)
def test_the_old_log_is_searchable(log, options, matches):
    assert holds(search(log, *options), list(filter(matches, read_lines(log))))


def test_the_old_log_is_searchable_by_time(log):
    lines = read_lines(log)
    since = lines[20]["time"]
    assert holds(search(log, "--since", since), [line for line in lines if line["time"] >= since])
    assert holds(search(log, "--last", "2"), lines[-2:])


@pytest.fixture
def upgraded(release, bank, log, tmp_path):
    """Today's Toolbox on the old log, after it has approved the call that waited for review."""
    url, log = f"sqlite:///{tmp_path}/state.db", shutil.copy(log, tmp_path)
    waiting = load_store(release, url)["review"]
    carol = Context(user_id="carol", tenant_id="acme", permissions={"approve:pay"})
    with contextlib.closing(bank.toolbox(store=url, audit=log)) as box:
        assert box.confirm(waiting["id"], carol).code == "OK"
        yield box


def test_a_trace_goes_on_in_the_old_log_with_the_same_fields(log, upgraded):
    assert upgraded.audit_path.read_bytes().startswith(log.read_bytes())
    now, then = (search(upgraded.audit_path, "--trace", t) for t in ("review", "done-reviewed"))
    assert [line["event"] for line in now] == ["call", "confirm", "start", "review"]
    for new, old in zip(now, then, strict=True):
        assert new.keys() >= old.keys() - {"reason"}
        assert (new["result"], new["args"]["account"]) == (old["result"], "***")


def test_the_audit_page_shows_old_and_new_lines(bank, log, upgraded):
    client = TestClient(create_app(upgraded, authenticate=bank.authenticate))
    page = client.get("/audit").text
    for trace in {line["trace_id"] for line in read_lines(log) if line["tenant_id"] == "acme"}:
        assert f'trace?id={trace}"' in page
        assert client.get("/trace", params={"id": trace}).status_code == 200
    assert "confirm-no-tenant" not in page
    timeline = client.get("/trace", params={"id": "review"}).text
    assert "The invoice is due" in timeline
    assert "carol" in timeline
