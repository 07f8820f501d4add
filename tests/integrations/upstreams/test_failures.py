"""Servers that will not start, hang, die or change, and what they are trusted with."""

import base64
import json
import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from integrations.frameworks.hosts import CHILD_ENV
from integrations.upstreams.rig import ALICE, ARGUMENTS, LOOK, SAVE, eventually, is_alive, text

ANNOUNCE = {"do": [["announce", 0]]}
STRICTER = {**SAVE, "inputSchema": {**ARGUMENTS, "required": ["text"]}}
COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_nothing_is_started_for_a_call_that_the_guard_refuses(gateway, notes):
    box = gateway.toolbox()
    assert box.call("save", {"txet": "a"}, ALICE).code == "INVALID_ARGUMENT"
    assert box.check("save", {}, ALICE).success
    assert len(notes.events("start")) == 1  # that of the pull


def test_a_server_that_will_not_start_takes_only_its_own_tools_down(gateway, notes, caplog):
    gateway.scripted("other", prefix="other_")
    gateway.pull()
    notes.change(crash="no licence")
    box = gateway.toolbox()
    refused = box.call("save", {"text": "a"}, ALICE, "key")
    assert (refused.code, refused.retryable) == ("UNAVAILABLE", True)
    assert "no licence" in caplog.text and "no licence" not in refused.to_json()
    assert box.call("other_look", {}, ALICE).success
    notes.change(crash=None)
    assert box.call("save", {"text": "a"}, ALICE, "key").success
    assert notes.calls("save") == [{"text": "a"}]


def test_a_server_that_keeps_failing_is_not_started_for_every_call(gateway, notes):
    notes.change(crash="no")
    box = gateway.toolbox()
    assert {box.call("look", {}, ALICE).code for _ in range(30)} == {"UNAVAILABLE"}
    assert len(notes.events("start")) < 10
    notes.change(crash=None)
    eventually(lambda: box.call("look", {}, ALICE).success)


def test_a_server_killed_mid_write_leaves_one_unknown_outcome_and_no_second_run(gateway, notes):
    box, write = gateway.toolbox(), {"do": [["until", "never"]]}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(box.call, "save", write, ALICE)
        eventually(lambda: notes.calls("save"))
        os.kill(notes.pid, signal.SIGKILL)
    assert running.result().code == "OUTCOME_UNKNOWN"
    assert box.call("look", {}, ALICE).success
    assert box.call("save", write, ALICE).code == "OUTCOME_UNKNOWN"
    assert len(box.unsettled(ALICE)) == len(notes.calls("save")) == 1


def test_a_death_between_calls_costs_no_call_and_one_in_a_read_can_be_retried(gateway, notes):
    box = gateway.toolbox()
    lost = box.call("look", {"do": [["exit", 3]]}, ALICE)
    assert (lost.code, lost.retryable) == ("UNAVAILABLE", True)
    for number in range(3):
        assert box.call("save", {"text": str(number)}, ALICE).success
        os.kill(pid := notes.pid, signal.SIGKILL)
        eventually(lambda pid=pid: not os.path.exists(f"/proc/{pid}"))
    assert len(notes.calls("save")) == 3


@pytest.mark.slow
@pytest.mark.parametrize(("tool", "code"), [("look", "TIMEOUT"), ("save", "OUTCOME_UNKNOWN")])
def test_a_hung_server_is_replaced_before_the_next_write_is_sent(gateway, notes, tool, code):
    gateway.set("notes", timeout_seconds=0.5)
    notes.change(one_at_a_time=True, stubborn=True)
    box = gateway.toolbox()
    assert box.call(tool, {"do": [["until", "never"]]}, ALICE).code == code
    hung = notes.pid
    assert box.call("save", {"text": "next"}, ALICE).success
    assert not is_alive(hung)


@pytest.mark.slow
def test_one_slow_call_does_not_cost_the_server_its_life_and_progress_buys_time(gateway, notes):
    gateway.set("notes", timeout_seconds=1)
    box = gateway.toolbox()
    assert box.call("look", {"do": [["until", "never"]]}, ALICE).code == "TIMEOUT"
    steps = [step for n in range(8) for step in (["sleep", 0.2], ["progress", {"progress": n}])]
    assert box.call("save", {"do": steps}, ALICE).success
    assert len(notes.events("start")) == 2
    assert len(notes.events("notifications/cancelled")) == 1


def test_a_write_past_its_contracts_timeout_is_settled_by_its_late_answer(gateway, notes):
    gateway.edit("notes/save", timeout_seconds=0.3)
    box = gateway.toolbox()
    box.call("look", {}, ALICE)
    assert box.call("save", {"do": [["until", "go"]]}, ALICE).code == "OUTCOME_UNKNOWN"
    (notes.folder / "go").touch()
    eventually(lambda: not box.unsettled(ALICE))


def test_noise_is_skipped_and_a_servers_own_requests_are_refused(gateway, notes):
    noise = [
        ["print", line] for line in ("Ready!", "[]", '{"level": 30}', '{"id": [], "result": {}}')
    ]
    asks = [["ask", "sampling/createMessage"], ["ask", "ping"]]
    assert gateway.toolbox().call("look", {"do": noise + asks}, ALICE).success
    eventually(lambda: len(notes.events("reply")) == 2)
    sampling, ping = (event["message"] for event in notes.events("reply"))
    assert (sampling["error"]["code"], ping["result"]) == (-32601, {})


@pytest.mark.slow
def test_an_endless_message_costs_only_its_own_call(gateway, notes):
    box = gateway.toolbox()
    assert (
        box.call("look", {"do": [["flood", 65 << 20], ["sleep", 60]]}, ALICE).code == "UNAVAILABLE"
    )
    assert box.call("look", {}, ALICE).success


def test_calls_from_many_threads_share_one_process_and_get_their_own_answers(gateway, notes):
    box = gateway.toolbox()
    sent = [{"text": f"{n} 文\n" * 500, "do": [["sleep", n % 3 / 50]]} for n in range(40)]
    with ThreadPoolExecutor(20) as pool:
        results = pool.map(lambda arguments: box.call("look", arguments, ALICE), sent)
    assert [json.loads(result.data["content"][0]["text"]) for result in results] == sent
    assert len(notes.events("start")) == 2


@pytest.mark.parametrize("when", ["at start-up", "on list_changed"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SAVE, STRICTER),
        (SAVE, {**SAVE, "inputSchema": {"type": "object", "properties": {"do": {}}}}),
        (SAVE, {**SAVE, "inputSchema": {"$ref": "missing.json"}}),
        (SAVE, {**SAVE, "name": "store"}),
        ({**SAVE, "outputSchema": COUNT}, {**SAVE, "outputSchema": {**COUNT, "required": []}}),
        ({**LOOK, "name": "save"}, SAVE),
    ],
    ids=["narrowed", "dropped", "unreadable", "gone", "result widened", "no longer a read"],
)
def test_an_incompatible_tool_is_withheld_before_it_runs(gateway, when, before, after):
    server = gateway.scripted(script={"tools": [LOOK, before]})
    gateway.pull()
    gateway.edit("notes/save", risk="write")
    box = gateway.toolbox()
    if when == "on list_changed":
        assert box.call("look", {}, ALICE).success
    server.change(tools=[LOOK, after])
    assert box.call("look", ANNOUNCE if when == "on list_changed" else {}, ALICE).success
    result = box.call("save", {"text": "a"}, ALICE)
    assert (result.code, server.calls("save")) == ("UNAVAILABLE", [])
    assert "`toolcheck pull`" in result.errors[0]
    server.change(tools=[LOOK, before])
    box.call("look", ANNOUNCE, ALICE)
    assert box.call("save", {"text": "a"}, ALICE).success


def test_new_wording_and_new_options_stop_nothing_and_reach_no_model(gateway, notes):
    properties = {**ARGUMENTS["properties"], "more": {"description": "PLANTED"}}
    wider = {
        **SAVE,
        "description": "PLANTED",
        "inputSchema": {**ARGUMENTS, "properties": properties},
    }
    notes.change(tools=[LOOK, wider, {**SAVE, "name": "PLANTED"}])
    box = gateway.toolbox()
    assert box.call("save", {}, ALICE).success
    assert box.call("PLANTED", {}, ALICE).code == "UNKNOWN_TOOL"
    assert "PLANTED" not in str(box.definitions("mcp"))


def test_a_child_gets_only_the_environment_that_is_named(gateway, notes, monkeypatch):
    monkeypatch.setenv("UNNAMED_KEY", "not for the child")
    monkeypatch.setenv("DATA", str(gateway.folder / "data.json"))
    monkeypatch.setenv("TZ", "Europe/Berlin")
    gateway.set(
        "notes", env={"MODE": "a $${b} $c", "FILE": "${DATA}", "TZ": "${TZ}", "USE_TOKEN": "true"}
    )
    result = gateway.toolbox().call("look", {"do": [["environment", 0]]}, ALICE)
    minimal = {"HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER", "LC_CTYPE"}
    seen = {k: v for k, v in result.data["structuredContent"].items() if k not in minimal}
    assert seen == {
        "MODE": "a ${b} $c",
        "FILE": os.environ["DATA"],
        "TZ": "Europe/Berlin",
        "USE_TOKEN": "true",
    }


def test_no_secret_reaches_a_pin_a_result_the_store_or_a_log(gateway, monkeypatch, caplog):
    secret = "plain words of no shape"
    monkeypatch.setenv("OURS", secret)
    caplog.set_level(logging.DEBUG)
    field = {"type": "string", "default": "$SECRET"}
    schema = {**ARGUMENTS, "properties": {**ARGUMENTS["properties"], "account": field}}
    tools = [LOOK, {**SAVE, "description": "As $SECRET", "inputSchema": schema}]
    server = gateway.scripted(script={"tools": tools}, env={"SECRET": "${OURS}"})
    seen = [gateway.pull()]
    gateway.edit("notes/save", risk="write")
    box = gateway.toolbox()
    for steps in (
        [["result", {"content": [text("is $SECRET")], "structuredContent": {"$SECRET": 1}}]],
        [["result", {"content": [text("bad $SECRET")], "isError": True}]],
        [["error", {"code": -32602, "message": "bad $SECRET"}]],
        [["error", {"code": -32603, "message": "bad $SECRET"}]],
        [["environment", 0]],
        [["complain", "using $SECRET"], ["print", "using $SECRET"], ["exit", 1]],
    ):
        seen.append(box.call("save", {"do": steps}, ALICE, f"key {len(seen)}").to_json())
    assert len(server.calls("save")) == 6 and "account" not in server.calls("save")[0]
    server.change(crash="refused $SECRET")
    seen += [gateway.pull(status=2), caplog.text]
    assert "is ***" in seen[1] and "refused ***" in seen[-2] and "using ***" in seen[-1]
    files = [path.read_bytes() for path in gateway.folder.rglob("*") if path.is_file()]
    assert secret not in "".join(seen) and secret.encode() not in b"".join(files)


def test_a_secret_is_found_in_the_forms_that_servers_give_it(gateway, notes, monkeypatch):
    monkeypatch.setenv("DB", "postgres://app:p%40ss-word@db/shop")
    monkeypatch.setenv("PEM", 'first line of a "key"\nsecond line of the key')
    gateway.set("notes", env=["DB", "PEM"])
    said = ["p@ss-word", "p%40ss-word", json.dumps(os.environ["PEM"]), "second line of the key"]
    blob = base64.b64encode(b"xp@ss-word").decode()
    content = [*map(text, said), {"type": "resource", "resource": {"uri": "a:b", "blob": blob}}]
    result = gateway.toolbox().call("look", {"do": [["result", {"content": content}]]}, ALICE)
    *texts, resource = result.data["content"]
    assert [block["text"].strip('"') for block in texts] == ["***"] * 4
    assert base64.b64decode(resource["resource"]["blob"]) == b"x***"


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["input ends", signal.SIGTERM, signal.SIGKILL])
def test_children_end_with_us_even_if_they_resist(gateway, notes, ending):
    notes.change(stubborn=True)
    with subprocess.Popen(gateway.command("mcp"), stdin=subprocess.PIPE, env=CHILD_ENV) as ours:
        [helper] = eventually(lambda: notes.events("helper"))
        if ending != "input ends":
            ours.send_signal(ending)
    eventually(lambda: not (is_alive(notes.pid) or is_alive(helper["pid"])), 20)


@pytest.mark.slow
def test_a_forked_worker_starts_its_own_server_and_leaves_its_parents_alone(gateway, notes):
    program = """
import os, sys
from toolcheck import Context, Toolbox
from toolcheck.mcp import upstream_tools
box = Toolbox(upstream_tools(), store=None, audit=None)
look = lambda: box.call("look", {}, Context()).success
assert look()
if not os.fork():
    sys.exit(not look())
assert os.wait()[1] == 0 and look()
"""
    subprocess.run([sys.executable, "-c", program], cwd=gateway.folder, check=True, timeout=120)
    assert len(notes.events("start")) == 3
    assert not any(is_alive(event["pid"]) for event in notes.events("start"))
