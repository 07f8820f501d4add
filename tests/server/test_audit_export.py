"""Taking a search away, and counting it: the page and `toolcheck audit` must agree."""

import codecs
import csv
import io
import json
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect
from toolcheck import AuditLog
from toolcheck._audit.event import first_id_at
from toolcheck._audit.table import adding
from toolcheck._store.location import database_at
from toolcheck.server import create_app

from server.harness import PEOPLE, by_name, in_review, links_of, read, running, text_of
from support.projects import json_lines
from support.replay import run

CALLER, REVIEWER = PEOPLE["caller"], PEOPLE["reviewer"]


def event(day, kind, code, call_id=None, **fields):
    """A line of that day of March 2026. A fraction is a time of the day."""
    moment = datetime(2026, 2, 28, tzinfo=UTC) + timedelta(days=day)
    line = {
        "id": f"{first_id_at(moment)}{random.getrandbits(48):012x}",
        "time": f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}",
        "event": kind,
        "result": code,
        "trace_id": call_id or "trace",
        "user_id": "ann",
        "tenant_id": "demo-shop",
        "tool": "pay",
        "contract_digest": "d",
    }
    if kind in ("confirm", "review", "amend", "reject", "settle"):
        line |= {"took_effect": True, "decided_by": "bob"}
    return line | ({"call_id": call_id} if call_id else {}) | fields


@pytest.fixture(params=["file", "table"])
def log_of(request, tmp_path):
    def log_of(lines):
        if request.param == "file":
            (tmp_path / "log").write_text("".join(json.dumps(line) + "\n" for line in lines))
            return str(tmp_path / "log")
        database = database_at(url := f"sqlite:///{tmp_path}/events.db")
        database.execute(s for line in lines for s in adding(json.dumps(line).encode()))
        database.close()
        return url

    return log_of


def audit(log, *options):
    done = run("audit", "--file", log, "--tenant", "demo-shop", *options)
    assert done.exit_code == 0, done.stderr
    return done


def charted(client, **search):
    page = read(client, "/audit", chart=1, **search).text
    counts = Counter()
    for code, count in re.findall(r'outcome=\w+">(\w+) <b>(\d+)', page):
        counts[code] += int(count)
    return counts


def counted(log, *options):
    counts = Counter()
    for row in json_lines(audit(log, "--stats", "--format", "json", *options).stdout):
        counts[row["code"]] += row["calls"]
    return counts


def table_of(content):
    assert content.startswith(codecs.BOM_UTF8)
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def week():
    """In the order of writing. The period of the tests is the 2nd."""
    return [
        event(1.1, "call", "NEED_CONFIRM", "began-before"),
        event(1.2, "call", "OK", "retried"),
        event(1.3, "call", "NEED_CONFIRM", "expired"),
        event(1.9999, "start", "STARTED", trace_id="no-id-in"),
        event(2.0001, "call", "OK", trace_id="no-id-in"),
        event(2.1, "start", "STARTED", "began-before", decided_by="ann"),
        event(2.11, "confirm", "OK", "began-before"),
        event(2.2, "call", "OK", "retried", replayed=True),
        event(2.21, "call", "IDEMPOTENCY_CONFLICT", "retried"),
        event(2.3, "call", "NEED_CONFIRM", "amended"),
        event(2.4, "call", "NEED_CONFIRM", "waits"),
        event(2.41, "reject", "PERMISSION_DENIED", "waits", took_effect=False),
        event(2.5, "start", "STARTED", trace_id="no-id-killed"),
        event(2.6, "call", "OK", tenant_id="other-shop"),
        event(2.9999, "start", "STARTED", trace_id="no-id-out"),
        event(3.0001, "call", "TIMEOUT", trace_id="no-id-out"),
        event(3.1, "amend", "NEED_CONFIRM", "second", replaces="amended"),
        event(3.2, "amend", "NEED_CONFIRM", "third", replaces="second"),
        event(4.1, "reject", "CANCELLED", "third"),
        event(6.1, "call", "INVALID_JSON"),
        event(2.05, "expire", "CONFIRMATION_EXPIRED", "expired"),  # noticed four days late
    ]


def test_the_page_and_the_command_count_alike_whatever_straddles_the_period(connect, log_of):
    log = log_of(week())
    client = connect(audit_log=log)
    once = ("IDEMPOTENCY_CONFLICT", "CANCELLED", "NEED_CONFIRM", "STARTED", "TIMEOUT")
    expected = {"OK": 2, "CONFIRMATION_EXPIRED": 1, **dict.fromkeys(once, 1)}
    assert charted(client, since="2026-03-02", until="2026-03-02") == expected
    assert counted(log, "--since", "2026-03-02", "--until", "2026-03-03") == expected
    assert charted(client) == counted(log) == expected | {"OK": 3, "INVALID_JSON": 1}
    for name, value, expected in (
        ("user", "BOB", {"OK": 1, "CANCELLED": 1}),
        ("event", "amend", {"CANCELLED": 1}),
        ("code", "started", {"OK": 2, "STARTED": 1, "TIMEOUT": 1}),
        ("since", "2026-03-05", {"INVALID_JSON": 1}),
    ):
        assert charted(client, **{name: value}) == counted(log, f"--{name}", value) == expected
    assert counted(log, "--last", "2") == {"CANCELLED": 1, "INVALID_JSON": 1}


def test_an_expiry_is_found_and_listed_at_its_deadline(connect, log_of):
    lines = [line for line in week() if line["tenant_id"] == "demo-shop"]
    log, in_time = log_of(lines), sorted(lines, key=lambda line: line["time"])
    assert [found.to_dict() for found in AuditLog(log).search()] == in_time
    assert json_lines(audit(log, "--format", "json", "--last", "1").stdout) == in_time[-1:]
    assert "expire" not in audit(log, "--since", "2026-03-03").stdout
    page = read(connect(audit_log=log), "/audit").text.partition("<tbody>")[2]
    assert re.findall('datetime="(.*?)"', page) == [line["time"] for line in in_time[::-1]]


def test_an_expiry_ends_its_call_even_if_it_is_dated_before_it(log_of):
    lines = [event(2, "call", "NEED_CONFIRM", "a"), event(1, "expire", "CONFIRMATION_EXPIRED", "a")]
    assert counted(log_of(lines)) == {"CONFIRMATION_EXPIRED": 1}


def test_the_whole_search_is_counted_and_exported(connect, tmp_path):
    lines = [event(1, "call", "INVALID_ARGUMENT", tool="oldest")]
    lines += [event(2, "call", "OK") for _ in range(10_001)]
    (tmp_path / "log").write_text("".join(json.dumps(line) + "\n" for line in lines))
    client = connect(audit_log=tmp_path / "log")
    assert charted(client) == {"OK": 10_001, "INVALID_ARGUMENT": 1}
    assert len(read(client, "/audit/export", format="jsonl").text.splitlines()) == 10_002


def test_refusals_are_counted_by_rule_and_by_check(connect, log_of):
    check = {"violations": [{"path": "", "rule": "within_paid"}], "checks": ["within_paid"]}
    lines = [event(1, "call", "ORDER_CLOSED", rule="is_open") for _ in range(3)]
    lines += [event(1, "call", "TOO_MUCH", **check) for _ in range(2)]
    lines += [event(1, "call", "NEED_CONFIRM", "held", checks=["is_small"])]
    client = connect(audit_log=(log := log_of(lines)))
    page = read(client, "/audit")
    assert "Rules and checks: is_open 3 within_paid 2 Records" in text_of(page)
    assert [line.split() for line in audit(log, "--stats").stdout.splitlines()[-3:]] == [
        ["pay", "ORDER_CLOSED", "-", "is_open", "3"],
        ["pay", "TOO_MUCH", "-", "within_paid", "2"],
        ["pay", "NEED_CONFIRM", "-", "is_small", "1"],
    ]
    listed = read(client, *links_of(page, "within_paid"))
    assert text_of(listed).count("Rule or check: within_paid") == 2
    exported = table_of(read(client, *links_of(listed, "CSV")).content)
    assert [row["checks"] for row in exported] == ['["within_paid"]'] * 2


@pytest.mark.parametrize(
    ("reason", "cell"),
    [
        ('包裹破损, "很严重"\r\n第二行', '包裹破损, "很严重"\n第二行'),
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1+1", "'-1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("  =1+1", "'  =1+1"),
        ("＝1+1", "'＝1+1"),
        ("\t=1+1", "\\u0009=1+1"),
        ("\r=1+1", "\\u000d=1+1"),
        ("a;=1+1;\n=2", "a;'=1+1;\n'=2"),
        ("a-b = c", "a-b = c"),
        ("1001", "1001"),
        ("007", "'007"),
        ("123456789012345678", "'123456789012345678"),
        pytest.param("长" * 40_000, "长" * 32_000 + "...", id="long"),
    ],
)
def test_a_cell_stays_the_text_that_it_was(tmp_path, reason, cell):
    (tmp_path / "log").write_text(json.dumps(event(1, "reject", "CANCELLED", reason=reason)))
    [row] = table_of(audit(tmp_path / "log", "--format", "csv").stdout_bytes)
    assert (row["reason"], row["result"], row["args"]) == (cell, "CANCELLED", "")


def test_an_export_holds_only_what_the_page_would_show(connect, box):
    box.call("send", {"text": "a", "note": "draft", "pin": "pin-8841"}, CALLER)
    box.call("你好", {}, CALLER, metadata={"own": "host-only"})
    box.call("send", {"text": "elsewhere"}, PEOPLE["outsider"])
    client = connect()
    for form in ("csv", "jsonl"):
        export = read(client, "/audit/export", format=form, tenant_id="other-shop")
        assert re.fullmatch(rf'attachment; .*\.{form}"', export.headers["content-disposition"])
        assert set(re.findall("你好|draft|pin-8841|host-only|elsewhere", export.text)) == {"你好"}
        assert read(client, "/audit/export", "caller", format=form).status_code == 403
    assert table_of(read(client, "/audit/export", "tenantless").content) == []
    assert "host-only" in audit(box.audit_path, "--format", "csv").stdout


def test_a_log_that_cannot_be_opened_gives_no_empty_export(connect, tmp_path):
    client = connect(audit_log=f"sqlite:///{tmp_path}")
    for form in ("csv", "jsonl"):
        assert read(client, "/audit/export", format=form).status_code == 503


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--since 2026-02-02 --until 2026-02-01", "ends before it starts"),
        ("--since 2026-02-02 --until 2026-02-02", "the day after"),
        ("--event start --code ok", "never has that code"),
        ("--since 2026-02-30", "write it as"),
        ("--stats --format csv", "text or json"),
    ],
)
def test_the_command_names_options_that_cannot_work(options, cause):
    done = run("audit", "--file", "log", *options.split())
    assert (done.exit_code, cause in done.stderr) == (2, True)


def test_an_auditor_finds_every_amendment_and_takes_them_away(page, box):
    for text in ("a", "b"):
        box.amend(in_review(box, text), REVIEWER, {"text": text * 2}, "改短一些")
    with running(create_app(box, authenticate=by_name)) as site:
        page.context.add_cookies([{"name": "person", "value": "reviewer", "url": site}])
        page.goto(f"{site}/audit")
        page.get_by_label("Event").select_option(label="Amendment")
        page.get_by_label("User").fill("Demo-Reviewer")
        page.get_by_role("button", name="Search").click()
        expect(page.locator("td.event")).to_have_text(["Amendment"] * 2)
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        rows = table_of(download.value.path().read_bytes())
        assert [(row["event"], row["reason"]) for row in rows] == [("amend", "改短一些")] * 2
        page.get_by_label("From").fill("2026-02-02")
        page.get_by_label("To", exact=True).fill("2026-02-01")
        page.get_by_role("button", name="Search").click()
        expect(page.get_by_role("alert")).to_contain_text("ends before it starts")
        expect(page.get_by_label("User")).to_have_value("Demo-Reviewer")
