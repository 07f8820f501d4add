"""The changelog's numbered steps take a project of each release to this one."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from release.released import RELEASES, passed_in, run_released, stored_by
from release.stores import load_store
from support.projects import json_lines, toolcheck, write_json
from support.shared import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("commit", RELEASES)]

# What each step says, in the words that the test below acts on.
STEPS = [
    "Back up the store.",
    "Delete the `types` line from `[tool.toolcheck]`, run `toolcheck generate`",
    "Run `toolcheck lint`. It names each `withheld-argument`",
    "Stop the old workers, and start the new ones.",
]


def copy_store(source, target):
    with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)


def test_the_steps_lead_to_a_project_that_passes_and_keeps_its_calls(commit, tmp_path):
    def run(*arguments, stdin=""):
        done = toolcheck(*arguments, cwd=folder, stdin=stdin)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def withheld():
        findings = json_lines(run("lint", "--format", "json"))
        return [finding for finding in findings if finding["rule"] == "withheld-argument"]

    written = re.findall(r"^\d+\. (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)
    assert [step[: len(start)] for step, start in zip(written, STEPS, strict=True)] == STEPS

    folder = shutil.copytree(stored_by(commit) / "project", tmp_path / "project")
    store, backup = folder / ".toolcheck/state.db", tmp_path / "backup.db"
    store.parent.mkdir()
    shutil.copy(stored_by(commit) / "sqlite/audit.jsonl", store.parent)
    waiting = load_store(commit, f"sqlite:///{store}")["confirm"]["id"]

    # Step 1
    copy_store(store, backup)

    # Step 2
    settings = folder / "pyproject.toml"
    settings.write_text(re.sub(r"(?m)^types = .*\n", "", settings.read_text()))
    run("generate")
    assert run("diff", stored_by(commit) / "project/schemas", "schemas", "--format", "json") == ""

    # Step 3
    for finding in withheld():
        node = contract = json.loads((folder / finding["file"]).read_bytes())
        for key in finding["path"].split("/")[1:]:
            node = node[key]
        node["x-sensitive"] = False
        write_json(folder / finding["file"], contract)
    run("generate")

    # Step 4: each command is a new worker, and the first of them migrates the store.
    assert waiting in run("pending")
    done = json.loads(run("confirm", waiting, "--format", "json"))
    assert (done["code"], done["data"]) == ("OK", {"paid": 100})
    trace = json_lines(run("audit", "--trace", "confirm", "--format", "json"))
    assert [line["event"] for line in trace] == ["call", "start", "confirm"]

    run("generate", "--check")
    assert withheld() == []
    run("call", "--tool", "post_note", "-", stdin='{"ledger": "L001", "text": "Plain to read"}')
    assert "Plain to read" in (store.parent / "audit.jsonl").read_text("utf-8")
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider"]
    tested = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert tested.returncode == 0, tested.stdout
    passed_then = (stored_by(commit) / "contract_tests.txt").read_text("utf-8").split()
    assert set(passed_in(tested.stdout)) >= set(passed_then)

    # To roll back: the earlier release opens the backup, in which the call still waits.
    earlier = shutil.copytree(stored_by(commit) / "project", tmp_path / "earlier")
    (earlier / ".toolcheck").mkdir()
    copy_store(backup, earlier / ".toolcheck/state.db")
    assert waiting in run_released("-m", "toolcheck", "pending", release=commit, cwd=earlier)
