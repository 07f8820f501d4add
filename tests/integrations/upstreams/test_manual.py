"""The manual's way from an empty folder to a desktop client, run as it is written."""

import json
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import StdioServerParameters
from playwright.sync_api import expect
from toolcheck._integrations.upstreams.settings import read_upstreams

from integrations.frameworks.hosts import CHILD_ENV
from integrations.frameworks.mcp_host import YES, talk, told
from integrations.upstreams.real import NEW_NPM, make_repository, node_server, python_server
from integrations.upstreams.rig import ALICE, eventually
from server.conftest import browser  # noqa: F401
from support.docs import blocks, code_blocks, run_example
from support.mcp_clients import converse
from support.projects import json_lines

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The project, the documents' folder, and the server as the client's settings start it."""
    root, docs = (tmp_path_factory.mktemp(name) for name in ("my project", "docs"))
    (docs / "a.txt").write_text("one")
    (_, _, install), *steps = blocks("docs/guides/mcp-server.md")
    # What the first block would install is here already.
    assert NEW_NPM[0] in install
    (root / ".venv").symlink_to(Path(sys.executable).parents[1])
    (root / "node_modules").symlink_to(Path(node_server("filesystem")).parents[1])
    for language, file, text in steps:
        text = text.replace("/srv/docs", str(docs)).replace("/PATH/TO/PROJECT", str(root))
        if file:
            (root / file).write_text(text)
        elif language == "sh":
            subprocess.run(["sh", "-ec", text], cwd=root, env=CHILD_ENV, check=True)
        else:
            settings = json.loads(text)["mcpServers"]["files"]
    return root, docs, StdioServerParameters(**settings, env=CHILD_ENV, cwd="/")


def test_the_client_is_held_to_the_folder_and_confirms_in_a_form(followed):
    root, docs, server = followed
    (docs / "link").symlink_to(root)
    outside = [
        f"{docs}/../x",
        f"{docs}/link/pyproject.toml",
        f"{docs}-old/a.txt",
        "~/a.txt",
        "a.txt",
    ]

    async def work(client):
        names = {tool.name for tool in (await client.list_tools()).tools}
        paths = (f"{docs}/a.txt", *outside)
        reads = [await client.call_tool("read_text_file", {"path": path}) for path in paths]
        await client.call_tool("write_file", {"path": f"{docs}/b.txt", "content": "two"})
        return names, reads

    forms = []
    names, (inside, *refused) = talk(server, work, answer=lambda form: forms.append(form) or YES)
    assert names == {"list_directory", "read_text_file", "write_file"}
    assert inside.content[0].text == "one"
    assert {told(result)["code"] for result in refused} == {"INVALID_ARGUMENT"}
    assert (len(forms), (docs / "b.txt").read_text()) == (1, "two")
    assert not list(root.glob("*.py"))


def test_a_check_on_the_servers_own_read_stops_a_write_even_after_its_form_is_shown(followed):
    _, docs, server = followed

    async def work(client):
        writes = [{"path": f"{docs}/c.txt", "content": words} for words in ("three", "four")]
        return [told(await client.call_tool("write_file", write)) for write in writes]

    forms = []
    try:
        results = talk(
            server, work, answer=lambda f: forms.append((docs / "FROZEN").touch()) or YES
        )
    finally:
        (docs / "FROZEN").unlink(missing_ok=True)
    assert [result["message"] for result in results] == ["The documents are frozen."] * 2
    assert (len(forms), (docs / "c.txt").exists()) == (1, False)


def test_a_write_is_confirmed_on_the_review_page_and_the_client_learns_of_it(followed, browser):  # noqa: F811
    root, docs, server = followed
    target = docs / "minutes.txt"
    write = ("write_file", {"path": str(target), "content": "We agreed."})
    _, waiting = converse("typescript-1", server, [write, write])
    assert [result["structuredContent"]["code"] for result in waiting] == ["NEED_CONFIRM"] * 2
    assert not target.exists()
    serve = [root / ".venv/bin/toolcheck", "serve", "--dev", "--port", "0"]
    with subprocess.Popen(
        serve, cwd=root, env=CHILD_ENV, stdout=subprocess.PIPE, text=True
    ) as ours:
        try:
            with browser.new_page() as page:
                page.goto(re.search(r"http://\S+", ours.stdout.readline())[0])
                expect(page.get_by_text("We agreed.").first).to_be_visible()
                # The newest card is last. A call that another test left waiting may precede it.
                page.get_by_role("button", name=re.compile("^(Confirm|Approve)")).last.click()
                eventually(target.exists)
        finally:
            ours.send_signal(signal.SIGINT)
    assert target.read_text() == "We agreed."
    target.unlink()
    _, (outcome, fresh) = converse("typescript-1", server, [write, write])
    assert outcome["content"] == [{"type": "text", "text": f"Successfully wrote to {target}"}]
    assert fresh["structuredContent"]["code"] == "NEED_CONFIRM"
    log = json_lines((root / ".toolcheck/audit.jsonl").read_text())
    starts = [line for line in log if line["event"] == "start" and "minutes" in str(line["args"])]
    assert (len(starts), target.exists()) == (1, False)


def test_the_references_settings_and_rule_work(gateway, tmp_path, monkeypatch):
    [settings] = code_blocks("docs/reference/upstreams.md", "toml")
    tables = tomllib.loads(settings)["tool"]["toolcheck"]["upstreams"]
    assert set(read_upstreams(tables, tmp_path)) == {"git", "tickets"}
    make_repository(repo := tmp_path / "repo")
    gateway.set("git", **tables["git"] | {"command": [python_server("git"), "-r", str(repo)]})
    gateway.pull()
    gateway.edit("git/git_checkout", rules=["not_on_main"])
    monkeypatch.chdir(gateway.folder)
    names = run_example(*code_blocks("docs/reference/upstreams.md"), {})
    with names["tools"], names["toolbox"] as box:
        arguments = {"repo_path": str(repo), "branch_name": "main"}
        assert box.call("git_checkout", arguments, ALICE).code == "PROTECTED_BRANCH"
        assert box.call("git_status", {"repo_path": str(repo)}, ALICE).success
        assert "git_reset" not in box.tools
