"""The log of every kind of call and decision, as a file and as a table, read by the commands."""

import time
from datetime import timedelta

import pytest
from toolcheck import Context, Conversation, Tool, Toolbox, read_contract
from toolcheck._cli import audit_input

from support.projects import json_lines, toolcheck
from support.replay import differences, run, schemas_in, with_another_digest, write_lines
from support.tools import CALLER, Recorder, closed

REVIEWER = Context(user_id="u2", tenant_id="t1", permissions={"approve:pay"})
LINE = closed(sku={"type": "string"}, count={"type": "integer", "default": 1})
PARAMETERS = closed(
    payee={"type": "string", "x-from": ["user"], "x-sensitive": False},
    pin={"type": "string", "pattern": "^[0-9]{4}$", "x-sensitive": True},
    cents={"type": "integer", "minimum": 1, "default": 5},
    lines={"type": "array", "items": LINE},
)
PAY = {
    "name": "pay",
    "risk": "write",
    "parameters": PARAMETERS,
    "confirm_if": {"properties": {"pin": {"const": "0000"}}, "required": ["pin"]},
    "review_if": {"properties": {"cents": {"minimum": 1000}}},
    "review_when": {"flagged": "Flagged."},
    "budgets": [{"name": "often", "max": 1, "per": ["/cents"], "within": "1h", "over": "confirm"}],
}


def changed(**properties):
    members = PARAMETERS["properties"] | properties
    return {**PAY, "parameters": {**PARAMETERS, "properties": members}}


@pytest.fixture(params=["file", "sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def log(request, tmp_path):
    """Where thirteen calls and an amendment are on record."""
    store = f"sqlite:///{tmp_path}/state.db"
    if request.param == "postgres":
        store = request.getfixturevalue("postgres").new_database()
    log = str(tmp_path / "audit.jsonl") if request.param == "file" else store
    flagged = {"flagged": lambda args, ctx: args["cents"] == 13}
    tool, talk = Tool(read_contract(PAY), run=Recorder(), conditions=flagged), Conversation()
    talk.add_user("Pay kim@example.com.")
    with Toolbox([tool], store=store, audit=log) as box:

        def pay(key=None, box=box, **arguments):
            return box.call("pay", arguments, CALLER, key, conversation=talk)

        assert pay("k", payee="kim@example.com", pin="1234", lines=[{"sku": "a"}]).success
        assert pay("k", payee="kim@example.com", pin="1234", lines=[{"sku": "a"}]).replayed
        assert pay(pin="12", cents=6).code == "INVALID_ARGUMENT"
        assert box.confirm(pay(pin="0000", cents=7).pending.id, CALLER).success
        assert box.confirm(pay(cents=7).pending.id, CALLER).success  # over its budget
        assert pay(payee="eve", cents=8).pending.id == pay(payee="eve", cents=8).pending.id
        box.reject(pay(payee="bob", cents=9).pending.id, CALLER)
        for cents in (13, 2000):
            waiting = box.confirm(pay(cents=cents).pending.id, CALLER).pending
            assert box.confirm(waiting.id, REVIEWER).success
        amended = box.amend(pay(cents=3000).pending.id, CALLER, {"cents": 30})
        assert box.confirm(amended.pending.id, CALLER).success
        hasty = box.replace(confirm_within=timedelta(milliseconds=1))
        late = pay(box=hasty, cents=4000).pending.id
        time.sleep(0.01)
        assert box.confirm(late, CALLER).code == "CONFIRMATION_EXPIRED"
        assert box.call("gone", {"a": 1}, CALLER).code == "UNKNOWN_TOOL"
    return log


def lines_of(log, *options):
    done = run("audit", "--file", log, "--format", "json", *options)
    assert done.exit_code == 0, done.stderr
    return json_lines(done.stdout)


def test_unchanged_contracts_change_nothing(log, tmp_path, monkeypatch):
    monkeypatch.setattr(audit_input, "_MANY_EVENTS", 7)
    schemas = schemas_in(tmp_path / "same", PAY)
    done = run("replay", log, "--schemas", schemas)
    assert (done.exit_code, done.stdout) == (0, "")
    assert done.stderr.endswith("14 call(s): 0 changed, 14 unchanged\n")
    # Nor does any call seem to change where the digest cannot show that the contract is the same.
    other = write_lines(tmp_path / "other", map(with_another_digest, lines_of(log)))
    assert {status for status, *_ in differences(other, schemas)} == {"undecided"}


@pytest.mark.parametrize(
    ("new", "causes"),
    [
        (changed(cents={"type": "integer", "minimum": 6, "default": 6}), []),
        (changed(lines={"items": closed(sku={})}), []),
        (changed(lines={"items": closed(["count"], sku={}, count={})}), ["lines[0].count"] * 2),
    ],
)
def test_the_defaults_of_that_time_give_way_to_todays(log, tmp_path, new, causes):
    found = differences(log, schemas_in(tmp_path / "next", new))
    assert [c[0][0] for status, _, _, c in found if status == "changed"] == causes


def test_each_call_is_counted_once(log):
    assert {(r["tool"], r["code"]): r["calls"] for r in lines_of(log, "--stats")} == {
        ("pay", "OK"): 6,
        ("pay", "INVALID_ARGUMENT"): 1,
        ("pay", "NEED_CONFIRM"): 1,
        ("pay", "CANCELLED"): 1,
        ("pay", "CONFIRMATION_EXPIRED"): 1,
        ("gone", "UNKNOWN_TOOL"): 1,
    }
    [row] = lines_of(log, "--stats", "--search", "eve")
    assert row["violations"] == [{"path": "payee", "rule": "x-from", "calls": 1}]
    [row] = lines_of(log, "--stats", "--user", "u2")
    assert (row["code"], row["calls"]) == ("OK", 2)


def test_searching(log):
    everything = lines_of(log)
    assert lines_of(log, "--last", "3") == everything[-3:]
    assert lines_of(log, "--since", everything[-2]["time"]) == everything[-2:]
    assert {line["args"]["cents"] for line in lines_of(log, "--user", "u2")} == {13, 2000}
    asked, rejected = lines_of(log, "--search", "bob")
    assert lines_of(log, "--call", asked["call_id"]) == [asked, rejected]
    assert lines_of(log, "--code", "CANCELLED", "--tool", "pay") == [rejected]


@pytest.mark.parametrize("command", ["audit --file", "audit --stats --file", "replay"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.db", "No such file"),
        ("sqlite:///gone.db", "no such SQLite file"),
        ("mysql://ann:s3cret@127.0.0.1/shop", "PostgreSQL"),
    ],
)
def test_a_log_that_cannot_be_read(tmp_path, monkeypatch, command, name, cause):
    monkeypatch.chdir(schemas_in(tmp_path, PAY))
    done = run(*command.split(), name, *(["--schemas", "."] if command == "replay" else []))
    assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr
    assert "s3cret" not in done.output
    assert not (tmp_path / "gone.db").exists()


def test_a_database_that_refuses_does_not_show_its_password(postgres):
    done = run("audit", "--stats", "--file", postgres.new_database().replace("@", ":s3cret@") + "x")
    assert (done.exit_code, "does not exist" in done.stderr) == (2, True)
    assert "s3cret" not in done.output


@pytest.mark.parametrize("log", ["sqlite"], indirect=True)
@pytest.mark.parametrize("options", [[], ["--stats"]])
def test_a_database_that_is_named_like_a_file(log, options):
    done = run("audit", "--file", log.removeprefix("sqlite:///"), *options)
    assert (done.exit_code, f"name it as {log}\n" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("audit", "status", "said"),
    [("'sqlite:///events.db'", 0, "1 unchanged"), ("sys.stderr", 2, "only to a stream")],
)
def test_the_applications_own_log(tmp_path, audit, status, said):
    (tmp_path / "pyproject.toml").write_text('[tool.toolcheck]\napp = "app:box"\n')
    schemas_in(tmp_path / "schemas", {"name": "ping", "risk": "read", "parameters": closed()})
    (tmp_path / "app.py").write_text(
        "import sys\nfrom toolcheck import Tool, Toolbox, load_contracts\n"
        "tool = Tool(load_contracts('schemas')['ping'], run=lambda args, ctx: None)\n"
        f"box = Toolbox([tool], store=None, audit={audit})\n"
    )
    assert (
        toolcheck("call", "-", stdin='{"name": "ping", "arguments": {}}', cwd=tmp_path).returncode
        == 0
    )
    done = toolcheck("replay", cwd=tmp_path)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr
    for options in ([], ["--stats"]):
        done = toolcheck("audit", *options, cwd=tmp_path)
        assert (done.returncode, "ping" in done.stdout) == (status, status == 0)
