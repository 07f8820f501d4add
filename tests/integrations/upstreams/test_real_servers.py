"""Published servers behind the guard, for the official clients."""

import os
import shutil
import signal

import pytest
from mcp import StdioServerParameters

from integrations.frameworks.mcp_host import talk, told
from integrations.upstreams.real import (
    OLD_FILESYSTEM,
    OLD_GIT,
    make_repository,
    node_server,
    python_server,
)
from integrations.upstreams.rig import ALICE, Gateway
from support.mcp_clients import CLIENTS, converse

pytestmark = pytest.mark.slow

# These two fetch a URL and print the environment.
LEFT_OUT = ["gzip-file-as-resource", "get-env"]


def fill(data):
    shutil.rmtree(data, ignore_errors=True)
    make_repository(data / "repo")
    (data / "docs").mkdir()
    (data / "docs/a.txt").write_text("第一行\nsecond line\n")
    (data / "docs/dot.png").write_bytes(bytes(range(256)) * 4096)  # over the limit on text
    (data / "docs/beep.wav").write_bytes(b"RIFF\0\0\0\0WAVE")


def settings_for(data):
    return {
        "files": {"command": [node_server("filesystem"), str(data / "docs")]},
        "git": {"command": [python_server("git"), "--repository", str(data / "repo")]},
        "memory": {
            "command": [node_server("memory")],
            "env": {"MEMORY_FILE_PATH": str(data / "memory.jsonl")},
        },
        "time": {"command": [python_server("time"), "--local-timezone", "UTC"]},
        "everything": {"command": [node_server("everything"), "stdio"], "exclude": LEFT_OUT},
    }


def calls_for(data):
    def at(name):
        return {"path": str(data / "docs" / name)}

    repo = {"repo_path": str(data / "repo")}
    entities = [
        {"name": name, "entityType": "city", "observations": []} for name in ("Oslo", "北京")
    ]
    road = {"from": "Oslo", "to": "北京", "relationType": "road"}
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    return {
        "files": [
            ("list_allowed_directories", {}),
            ("read_text_file", at("a.txt")),
            ("read_text_file", {**at("a.txt"), "head": 1}),
            ("read_text_file", at("missing.txt")),
            ("read_media_file", at("dot.png")),
            ("read_media_file", at("beep.wav")),
            ("read_multiple_files", {"paths": [at("a.txt")["path"]]}),
            ("create_directory", at("new")),
            ("write_file", {**at("new/b.txt"), "content": "old\n"}),
            ("edit_file", {**at("new/b.txt"), "edits": [{"oldText": "old", "newText": "new"}]}),
            ("move_file", {"source": at("new/b.txt")["path"], "destination": at("c.txt")["path"]}),
            ("list_directory", at("")),
            ("list_directory_with_sizes", at("new")),
            ("directory_tree", at("")),
            ("search_files", {**at(""), "pattern": "*.txt"}),
        ],
        "git": [
            ("git_status", repo),
            ("git_diff_unstaged", repo),
            ("git_add", {**repo, "files": ["a.txt"]}),
            ("git_diff_staged", repo),
            ("git_reset", repo),
            ("git_create_branch", {**repo, "branch_name": "next", "base_branch": None}),
            ("git_checkout", {**repo, "branch_name": "next"}),
            ("git_branch", {**repo, "branch_type": "local"}),
            ("git_log", repo),
            ("git_show", {**repo, "revision": "HEAD"}),
            ("git_show", {**repo, "revision": "nowhere"}),
        ],
        "memory": [
            ("create_entities", {"entities": entities}),
            ("create_relations", {"relations": [road]}),
            ("add_observations", {"observations": [{"entityName": "Oslo", "contents": ["cold"]}]}),
            ("search_nodes", {"query": "cold"}),
            ("open_nodes", {"names": ["北京"]}),
            ("delete_relations", {"relations": [road]}),
            ("delete_entities", {"entityNames": ["北京"]}),
            ("read_graph", {}),
        ],
        "time": [
            ("convert_time", {**zones, "time": "09:30"}),
            ("get_current_time", {"timezone": "Nowhere/Land"}),
        ],
        "everything": [
            ("echo", {"message": "a\u0000 😀"}),
            ("get-sum", {"a": 0.1, "b": 2}),
            ("get-tiny-image", {}),
            ("get-annotated-message", {"messageType": "error", "includeImage": True}),
            ("get-resource-links", {"count": 2}),
            ("get-structured-content", {"location": "Chicago"}),
            ("trigger-long-running-operation", {"duration": 0.6, "steps": 3}),
        ],
    }


@pytest.fixture(scope="module")
def five(tmp_path_factory):
    """All five behind one project, whose writes need no person."""
    gateway = Gateway(tmp_path_factory.mktemp("five") / "project")
    data = gateway.folder.parent / "data"
    fill(data)
    for name, settings in settings_for(data).items():
        gateway.set(name, **settings, start_timeout_seconds=120)
    gateway.pull()
    for file in (file.removesuffix(".json") for file in gateway.files() if "/_" not in file):
        if gateway.contract(file)["risk"] == "high":
            gateway.edit(file, risk="write")
    return gateway, data


def comparable(result):
    # A client may drop the last step, when it comes together with the result.
    parts = (result["content"], result.get("structuredContent"), result["progress"][:2])
    return *parts, bool(result.get("isError"))


@pytest.mark.parametrize("client", CLIENTS)
def test_each_call_gives_what_a_direct_call_gives(five, client):
    gateway, data = five
    calls, direct, names = calls_for(data), [], set()
    fill(data)
    for name, settings in settings_for(data).items():
        program, *arguments = settings["command"]
        server = StdioServerParameters(command=program, args=arguments, env=settings.get("env"))
        tools, results = converse(client, server, calls[name])
        direct += results
        names |= {tool["name"] for tool in tools}
    fill(data)
    sent, before = [call for listed in calls.values() for call in listed], len(gateway.audit())
    tools, guarded = converse(client, gateway.over_stdio(), sent)
    assert {tool["name"] for tool in tools} == names - {*LEFT_OUT, "simulate-research-query"}
    for call, ours, theirs in zip(sent, guarded, direct, strict=True):
        assert comparable(ours) == comparable(theirs), call
    kinds = {block["type"] for result in guarded for block in result["content"]}
    assert kinds == {"text", "image", "audio", "resource_link"}
    assert guarded[-1]["progress"][:2] == [1, 2]
    logged = [line["result"] for line in gateway.audit()[before:] if line["event"] == "call"]
    assert logged == ["UPSTREAM_ERROR" if result.get("isError") else "OK" for result in direct]
    assert logged.count("UPSTREAM_ERROR") == 3


def upgrade(gateway, name, old, new, edits):
    """Pull the old version, edit the contracts, and give what a check of the new one finds."""
    gateway.set(name, command=old, start_timeout_seconds=120)
    gateway.pull()
    for tool, keys in edits.items():
        gateway.edit(f"{name}/{tool}", **keys)
    gateway.pull("--check")
    gateway.set(name, command=new)
    before = gateway.files()
    findings = gateway.findings("--check", status=1)
    assert gateway.files() == before
    return findings, before


def pull_and_keep(gateway, before):
    gateway.pull()
    assert [f for f, data in before.items() if gateway.files()[f] != data and "/_" not in f] == []
    gateway.pull("--check")


def test_the_filesystem_upgrade_is_reported_and_loses_no_edit(gateway, tmp_path):
    fill(tmp_path / "data")
    docs = str(tmp_path / "data/docs")
    old, new = ([node_server("filesystem", *pins), docs] for pins in ([OLD_FILESYSTEM], []))
    edits = {
        t: {"properties": {"path": {"x-under": [docs]}}} for t in ("read_media_file", "write_file")
    }
    findings, before = upgrade(gateway, "files", old, new, edits)
    assert {(f["tool"], f["rule"]) for f in findings if f["severity"] != "info"} == {
        ("read_media_file", "result-widened")
    }
    sound = {"path": f"{docs}/beep.wav"}
    box = gateway.toolbox()
    assert "toolcheck pull" in box.call("read_media_file", sound, ALICE).errors[0]
    assert box.call("list_directory", {"path": docs}, ALICE).success
    pull_and_keep(gateway, before)
    box = gateway.toolbox()
    assert box.call("read_media_file", sound, ALICE).data["content"][0]["type"] == "audio"
    assert box.call("read_media_file", {"path": f"{docs}/../repo/a.txt"}, ALICE).violations


def test_the_git_upgrade_is_reported_and_loses_no_edit(gateway, tmp_path):
    make_repository(repo := tmp_path / "repo")
    old, new = ([python_server("git", *pins), "--repository", str(repo)] for pins in (OLD_GIT, []))
    edits = {
        "git_add": {"risk": "write", "properties": {"files": {"maxItems": 1}}},
        "git_status": {"risk": "read", "description": "Our own words."},
    }
    findings, before = upgrade(gateway, "git", old, new, edits)
    [narrowed] = [finding for finding in findings if finding["severity"] != "info"]
    assert (narrowed["tool"], narrowed["witness"]["files"]) == ("git_add", [])
    assert ("git_branch", "tool-added") in {(f["tool"], f["rule"]) for f in findings}
    add, box = {"repo_path": str(repo), "files": ["a.txt"]}, gateway.toolbox()
    assert box.call("git_add", add, ALICE).code == "UNAVAILABLE"
    assert "git_branch" not in box.tools
    pull_and_keep(gateway, before)
    box = gateway.toolbox()
    assert box.call("git_add", add, ALICE).success
    assert box.call("git_add", {**add, "files": ["a", "b"]}, ALICE).code == "INVALID_ARGUMENT"
    assert box.tools["git_branch"].contract.risk == "read"


def test_a_release_whose_schemas_say_nothing_is_reported(gateway, tmp_path):
    pins = ("@modelcontextprotocol/server-filesystem@2025.8.21", "zod@4.1.12")
    gateway.set("files", command=[node_server("filesystem", *pins), str(tmp_path)])
    empty = {f["tool"] for f in gateway.findings() if f["rule"] == "schema-empty"}
    assert len(empty) == 13 and "list_allowed_directories" not in empty
    gateway.edit("files/list_directory", risk="read", parameters={"properties": {"path": {}}})
    result = gateway.toolbox().call("list_directory", {"path": str(tmp_path)}, ALICE)
    assert "[DIR] project" in result.data["content"][0]["text"]


def test_a_release_of_the_first_revision_is_served(gateway, tmp_path):
    pin = "@modelcontextprotocol/server-filesystem@2025.3.28"
    gateway.set("files", command=[node_server("filesystem", pin), str(tmp_path)])
    gateway.pull()
    box = gateway.toolbox()
    waiting = box.call("list_allowed_directories", {}, ALICE).pending
    assert str(tmp_path) in box.confirm(waiting.id, ALICE).data["content"][0]["text"]


def test_a_server_killed_mid_write_leaves_one_unknown_outcome_and_no_second_run(gateway):
    noting_its_id = ["sh", "-c", 'echo $$ > pid; exec "$0" stdio', node_server("everything")]
    gateway.set("everything", command=noting_its_id, exclude=LEFT_OUT)
    gateway.pull()
    gateway.edit("everything/trigger_long_running_operation", risk="write")
    write = ("trigger-long-running-operation", {"duration": 300, "steps": 1000})
    killed = []

    async def kill(progress, total, message):
        if not killed:
            killed.append(int((gateway.folder / "pid").read_text()))
            os.kill(killed[0], signal.SIGKILL)

    async def work(client):
        first = await client.call_tool(*write, progress_callback=kill)
        echo = await client.call_tool("echo", {"message": "back"})
        return first, echo, await client.call_tool(*write)

    first, echo, again = talk(gateway.over_stdio(), work)
    assert told(first)["code"] == told(again)["code"] == "OUTCOME_UNKNOWN"
    assert echo.content[0].text == "Echo: back"
    settler = ALICE.replace(permissions=[f"settle:{write[0]}"])
    assert len(gateway.toolbox().unsettled(settler)) == 1
    assert [line["event"] for line in gateway.audit()].count("start") == 1
