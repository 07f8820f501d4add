"""The files that `toolcheck replay` reads, and what it prints."""

import gzip
import json
import os
import pty
import re
import subprocess
import sys

import pytest
from toolcheck._dev.replay import files

from support.projects import json_lines
from support.replay import run, schemas_in, write_lines
from support.tools import closed

LINES = {"type": "array", "items": {"maximum": 5}}
CONTRACT = {"name": "add", "risk": "read", "parameters": closed(lines=LINES), "rules": ["fits"]}


def record(lines, time="2026-01-02T03:04:05.000000Z", **fields):
    called = {"time": time, "trace_id": "t", "tool": "add", "args": {"lines": lines}}
    return called | {"event": "call", "result": "OK"} | fields


RECORDS = [record([1]), record([9, 9]), record([1, 9], "2026-02-02T03:04:05.000000Z")]
TEXT = "".join(json.dumps(line) + "\n" for line in RECORDS)


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    schemas_in(tmp_path / "next", CONTRACT)

    def replay(content, *options):
        (tmp_path / "log").write_bytes(content if type(content) is bytes else content.encode())
        return run("replay", "log", "--schemas", "next", *options)

    return replay


def test_the_report(replay):
    done = replay(TEXT)
    assert done.stdout.splitlines() == [
        "log:2  t  add  OK -> INVALID_ARGUMENT  lines[0]: maximum, lines[1]: maximum",
        "log:3  t  add  OK -> INVALID_ARGUMENT  lines[1]: maximum",
        "",
        "TOOL  NOW               PATH      RULE     CALLS",
        "add   INVALID_ARGUMENT  lines[*]  maximum      2",
    ]
    assert done.stderr == "Replay does not apply: rules.\n3 call(s): 2 changed, 1 unchanged\n"
    assert done.exit_code == 1
    assert json_lines(replay(TEXT, "--quiet", "--format", "json").stdout) == [
        {
            "tool": "add",
            "now": "INVALID_ARGUMENT",
            "path": "lines[*]",
            "rule": "maximum",
            "calls": 2,
        }
    ]


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        (("--since", "2026-02-01"), "1 call(s): 1 changed"),
        (("--until", "2026-01-02T04:04:05+01:00"), "2 call(s): 1 changed"),
        (("--tool", "add", "--tool", "other"), "3 call(s): 2 changed"),
        (("--tool", "other"), "error: there is no call to replay"),
    ],
)
def test_choosing_calls(replay, options, counts):
    assert counts in replay(TEXT, *options).stderr


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + TEXT,
        "\ufeff\n" + TEXT,
        TEXT.replace("\n", "\r\n\r\n"),
        TEXT.rstrip(),
        TEXT + '{"time": "2026-03',
        "Listening on port 80\n[]\n" + TEXT,
        TEXT + "[" * 100_000,
    ],
    ids=range(7),
)
def test_a_file_as_people_have_it(replay, content):
    assert "3 call(s): 2 changed" in replay(content).stderr


CALL = {"id": "1", "function": {"name": "add", "arguments": '{"lines": [9]}'}}
TALK = [{"role": "user", "content": "Add."}, {"role": "assistant", "tool_calls": [CALL]}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("array", "last"),
    [([{"messages": TALK}] * 2, "log[1]#1"), ([TALK] * 2, "log[1]#1"), (TALK, "log[0]#1")],
)
def test_a_json_array_of_conversations(replay, array, last, indent):
    done = replay("\ufeff" + json.dumps(array, indent=indent))
    assert (done.exit_code, f"{last}  add  OK -> INVALID_ARGUMENT" in done.stdout) == (1, True)


def test_a_call_with_its_name_at_the_top_is_read(replay):
    said = {"role": "assistant", "tool_calls": [{"id": "1", "name": "add", "args": {"lines": [1]}}]}
    assert "1 unchanged" in replay(json.dumps({"messages": [said]})).stderr


@pytest.mark.parametrize("whole", [RECORDS[0], {"messages": TALK}])
def test_a_line_that_cannot_be_read_is_never_a_pass(replay, whole):
    line = json.dumps(whole).replace("[9]", "[1]")
    assert replay(line).exit_code == 0
    done = replay(f"{line}\n{line[:-9]}\n")
    assert (done.exit_code, "1 line(s) could not be read" in done.stderr) == (2, True)


def test_standard_input(replay):
    assert "2 changed" in run("replay", "-", "--schemas", "next", stdin=TEXT).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "there is no call"),
        (TEXT.encode("utf-16"), "must be UTF-8"),
        (gzip.compress(TEXT.encode(), mtime=0), "zcat"),
        (json.dumps(RECORDS[0], indent=2), "each must be one whole JSON object"),
        (json.dumps(RECORDS, indent=2)[:-9], "log is not one whole JSON array"),
        ("[\n" + "{},\n" * (1 << 18), "an array may have at most 1 MiB"),
        (TEXT + " " * (1 << 20) + TEXT, "log:4: a line may have at most 1 MiB"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read(replay, content, cause, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 1 << 20)
    done = replay(content)
    assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr


def test_a_file_that_is_not_there(replay):
    done = run("replay", "gone.jsonl", "--schemas", "next")
    assert (done.exit_code, done.stderr) == (2, "error: gone.jsonl: No such file or directory\n")


@pytest.mark.parametrize("value", [None, 7, "x", [], [7, {"path": 7}], {"a": [None]}, True])
def test_no_field_of_a_record_can_crash_a_command(replay, value):
    fields = (*RECORDS[0], "violations", "errors", "message", "call_id", "defaulted", "replaces")
    fields += ("took_effect", "contract_digest", "decided_by", "replayed", "candidate")
    lines = [
        record([9], event=event, result=code, call_id="c") | {field: value}
        for field in fields
        for event in ("call", "start", "confirm")
        for code in ("NEED_CONFIRM", "INVALID_ARGUMENT", "OK")
    ]
    done = replay("".join(json.dumps(line) + "\n" for line in lines))
    # A line whose time is not text is no record, and so counts as unread.
    assert (done.exit_code, " changed" in done.stderr) == (1 if type(value) is str else 2, True)
    assert run("audit", "--file", "log", "--stats").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("command", ["replay --schemas next", "audit --stats --file"])
def test_a_large_file_has_a_progress_bar_on_a_terminal(replay, tmp_path, command):
    write_lines(tmp_path / "log", [record([1])] * 12_000)
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "toolcheck", *command.split(), "log"]
    with subprocess.Popen(arguments, stderr=theirs, stdout=subprocess.DEVNULL) as process:
        os.close(theirs)
        shown = b""
        while process.poll() is None:
            try:
                shown += os.read(ours, 1 << 16)
            except OSError:
                break
    os.close(ours)
    assert process.returncode == 0
    assert len(set(re.findall(rb"(\d+)%", shown))) > 10
