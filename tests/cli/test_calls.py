import contextlib
import json
import os
import pty
import sqlite3
import subprocess
import sys

import pytest

from support.projects import json_lines, toolcheck, write_json
from support.replies import TARGETS, response_of
from support.shared import ROOT

STATUS = {"name": "queryOrderStatus", "arguments": {"orderId": "A1001"}}
NOTICE = {"order_id": "100001", "channel": "sms", "reason": "It never came.", "preview_only": False}


def results(example, *arguments, stdin=""):
    run = toolcheck(*arguments, "--format", "json", cwd=example, stdin=stdin)
    return run.returncode, json_lines(run.stdout)


def lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def test_bare_arguments_find_their_tool_however_the_file_was_saved(example):
    (example / "args.json").write_text('{"orderId": "A1001"}')
    saved = example / "schemas" / ".." / "我的 args.JSON"
    saved.write_bytes(b'\xef\xbb\xbf\r\n{\r\n  "orderId": "A1001"\r\n}\r\n\r\n')
    plain = toolcheck("validate", "args.json", cwd=example)
    assert (plain.returncode, plain.stdout) == (
        0,
        "args.json: queryOrderStatus (chosen by its keys): OK: The call is valid.\n",
    )
    elsewhere = toolcheck(
        "--project", example, "validate", f"desk/{saved.name}", cwd=example.parent
    )
    assert elsewhere.stdout.partition(": ")[2] == plain.stdout.partition(": ")[2]


def test_bad_ids_and_a_forged_user_reach_no_rule_or_handler(example):
    ids = ["", "订单一号", "A1001\n", "A１００１", "A1001'; DROP TABLE orders; --"]
    calls = [{"orderId": order_id} for order_id in ids] + [{"orderId": "A1001", "userId": "x"}]
    status, found = results(example, "call", "-", stdin=lines(*calls))
    assert (status, [line["code"] for line in found]) == (1, ["INVALID_ARGUMENT"] * 6)
    assert found[-1]["violations"] == [
        {
            "path": "userId",
            "rule": "additionalProperties",
            "message": "is not a known key; the keys are orderId",
        }
    ]
    # The first rule opens the order book, which would have made this file.
    assert not (example / ".toolcheck/orders.db").exists()


def test_the_example_answers_from_its_order_book(example):
    days = {"start_date": "2026-01-01", "end_date": "2026-03-31"}
    calls = [{"orderId": order_id} for order_id in ("A1001", "A1002", "A9999", "A2001")]
    _, found = results(
        example, "call", "-", stdin=json.dumps([*calls, days, {**days, "include_closed": True}])
    )
    assert [line["data"]["status"] for line in found[:2]] == ["SHIPPED", "PAID"]
    assert [line["code"] for line in found[2:4]] == ["ORDER_NOT_FOUND", "PERMISSION_DENIED"]
    assert [len(line["data"]["orders"]) for line in found[4:]] == [3, 4]
    _, other = results(
        example, "call", "-", "--context", "user_id=other-user", stdin=lines(calls[3])
    )
    assert other[0]["code"] == "OK"


def test_a_broken_line_is_refused_and_the_rest_are_still_read(example):
    text = (
        '{"name": "queryOrderStatus", "argu\n'
        + lines(STATUS)
        + "\n"
        + lines({**STATUS, "name": "nope"})
    )
    status, found = results(example, "validate", "-", stdin=text)
    assert [(line["source"], line["code"]) for line in found] == [
        ("<stdin>:1", "INVALID_JSON"),
        ("<stdin>:2", "OK"),
        ("<stdin>:4", "UNKNOWN_TOOL"),
    ]
    assert status == 1


def test_every_providers_reply_is_read_from_a_file(example):
    files = [
        write_json(example / f"{t}.json", response_of(t, tuple(STATUS.values()))) for t in TARGETS
    ]
    cut = write_json(
        example / "cut.json", response_of("anthropic", tuple(STATUS.values()), stop="max_tokens")
    )
    _, found = results(example, "call", *files, cut)
    assert [line["code"] for line in found] == ["OK"] * len(TARGETS) + ["INVALID_JSON"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "status", "said"),
    [
        (
            b'{"order_id": "100001", "note": "Hi", "credit_cents": 1}',
            2,
            "fit several tools; name one with --tool: add_order_note, give_store",
        ),
        (b'{"colour": 1}', 2, "fit no tool"),
        (b'{\n "orderId": "A1001",\n}', 1, "no trailing comma (line 3"),
        (b'{\n // mine\n "orderId": "A1001"}', 1, "no comments (line 2"),
        ('{"orderId": "A1001"}\r\n'.encode("utf-16"), 2, "must be UTF-8"),
        (
            b'{"orderId": "A1001", "\\u001b[2J\\u009b": 1}',
            1,
            '["\\u001b[2J\\u009b"]: is not a known key',
        ),
    ],
)
def test_a_file_that_cannot_be_judged_says_why(example, content, status, said):
    (example / "args.json").write_bytes(content)
    run = toolcheck("validate", "args.json", cwd=example)
    assert (run.returncode, said in run.stdout + run.stderr) == (status, True), run


def test_schemas_alone_need_no_project_and_say_what_is_not_checked(tmp_path):
    arguments = [
        "validate",
        "-",
        "--schemas",
        ROOT / "schemas",
        "--tool",
        "refund_order",
        "--repair",
    ]
    run = toolcheck(
        *arguments, cwd=tmp_path, stdin='{"order_id": "999999", "amount_cents": "60000"}'
    )
    assert (run.returncode, list(tmp_path.iterdir())) == (0, [])
    assert "second person" in run.stdout
    assert "repaired amount_cents: quoted_number" in run.stdout
    assert "business rules and budgets are not checked" in run.stderr
    assert "refund_order, for want of facts or a caller: order_exists, caller_owns" in run.stderr


def on_a_terminal(*arguments, cwd, stdout=None):
    """All that the command shows there."""
    leader, follower = pty.openpty()
    command, shown = [sys.executable, "-m", "toolcheck", *arguments], b""
    with subprocess.Popen(command, cwd=cwd, stdout=stdout or follower, stderr=follower):
        os.close(follower)
        with contextlib.suppress(OSError):  # how Linux says that the other side is closed
            while chunk := os.read(leader, 65536):
                shown += chunk
    os.close(leader)
    return shown


@pytest.mark.slow
@pytest.mark.parametrize("stdout", [None, subprocess.DEVNULL])
def test_a_long_file_shows_a_bar_on_a_terminal_and_a_count_by_code(tmp_path, stdout):
    (tmp_path / "calls.jsonl").write_text(lines(*[STATUS] * 9999, {**STATUS, "arguments": {}}) * 2)
    arguments = ("validate", "--schemas", ROOT / "schemas", "calls.jsonl")
    shown = on_a_terminal(*arguments, cwd=tmp_path, stdout=stdout)
    assert b"50%" in shown
    assert b"20000 call(s): 19998 OK, 2 INVALID_ARGUMENT" in shown
    assert b"The call is valid" not in shown
    assert (b"\r\x1b[Kcalls.jsonl:10000: " in shown) == (stdout is None)


@pytest.mark.slow
def test_generating_many_tools_shows_a_bar_on_a_terminal(tmp_path):
    assert toolcheck("init", "shop", cwd=tmp_path).returncode == 0
    for number in range(25):
        tool = {"name": f"tool_{number}", "description": "Do.", "parameters": {"type": "object"}}
        (tmp_path / f"shop/schemas/tool_{number}.json").write_text(json.dumps(tool))
    shown = on_a_terminal("generate", cwd=tmp_path / "shop")
    assert (b"generating" in shown, b"100%" in shown) == (True, True)


@pytest.mark.slow
def test_calls_are_decided_and_traced_across_processes(example, store):
    def run(*arguments, stdin=""):
        done = toolcheck(
            *arguments, "--format", "json", cwd=example, stdin=stdin, env={"ORDERS_STORE": store}
        )
        return done.returncode, json_lines(done.stdout)

    large = {"order_id": "100001", "amount_cents": 60_000, "account": "CANARY-1"}
    other = {**NOTICE, "reason": "Once more."}
    _, (notice, refund, unwanted) = run("call", "-", stdin=lines(NOTICE, large, other))
    assert [p["arguments"] for p in run("pending")[1]] == [NOTICE, large, other]
    assert run("confirm", notice["pending"]["id"])[0] == 0
    assert run("reject", unwanted["pending"]["id"], "--reason", "twice")[0] == 0
    assert run("confirm", refund["pending"]["id"])[1][0]["code"] == "NEED_REVIEW"
    reviewer = ["--context", "user_id=demo-reviewer", "--permission", "approve:refund_order"]
    assert run("confirm", refund["pending"]["id"], *reviewer)[1][0]["data"] == {"refund_id": "R1"}
    book = sqlite3.connect(example / ".toolcheck/orders.db")
    assert book.execute("SELECT order_id, channel FROM outbox").fetchall() == [("100001", "sms")]
    book.close()
    _, trail = run("audit", "--trace", refund["trace_id"], "--since", "1h")
    assert [r["tool"] for r in trail if r["event"] == "fact"] == ["get_order"] * 3
    assert [(r["event"], r["args"]["account"]) for r in trail if r["event"] != "fact"] == [
        (event, "***") for event in ("call", "confirm", "start", "review")
    ]
    assert (
        len(run("audit", "--user", "demo-reviewer", "--code", "OK", "--tool", "refund_order")[1])
        == 1
    )
    assert run("audit", "--until", "2020-01-01") == (0, [])


@pytest.mark.slow
def test_an_unknown_outcome_is_listed_settled_and_purged(example):
    handler = example / "runtime/orders/add_order_note.py"
    handler.write_text(
        handler.read_text().replace("    return Result(", "    print(1 / 0)\n    return Result(")
    )
    results(example, "call", "-", stdin='{"order_id": "100001", "note": "x"}')
    operator = ["--permission", "settle:add_order_note"]
    _, (unknown,) = results(example, "pending", "--unknown", *operator)
    status, (settled,) = results(example, "settle", unknown["id"], "--done", *operator)
    assert (status, settled["code"], settled["tool"]) == (0, "OK", "add_order_note")
    assert toolcheck("purge", "--older-than", "0s", cwd=example).stdout == "purged 1 record(s)\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (None, "run `toolcheck init`"),
        ('[tool.toolcheck]\nshemas = "s"', "did you mean schemas?"),
        ("[tool.toolcheck", "pyproject.toml: Expected"),
        ('[tool.toolcheck]\napp = "nowhere:box"', "cannot load nowhere:box: ModuleNotFoundError"),
    ],
)
def test_a_command_that_cannot_run_says_why_in_one_line(tmp_path, settings, said):
    (tmp_path / "schemas").mkdir()
    if settings:
        (tmp_path / "pyproject.toml").write_text(settings)
    run = toolcheck("pending", cwd=tmp_path)
    assert (run.returncode, run.stderr.count("\n"), said in run.stderr) == (2, 1, True), run.stderr


def test_the_demo_goes_on_to_the_end():
    env = {**os.environ, "PYTHONPATH": "runtime"}
    shown = subprocess.check_output([sys.executable, "-m", "orders"], cwd=ROOT, env=env, text=True)
    counts = [line.strip() for line in shown.splitlines() if "rows in" in line]
    assert "REFUND_TOO_LARGE: At most 89900 cents are left" in shown
    assert counts == ["rows in outbox: 1"] * 2 + ["rows in refunds: 0", "rows in refunds: 1"]
