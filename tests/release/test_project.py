"""A project that was written and generated with a release works under today's commands."""

import json
import shutil
import subprocess
import sys

import pytest

from release.released import RELEASES, passed_in, released_checkout, run_released, stored_by
from release.stores import load_store
from support.model_server import completion
from support.projects import json_lines, toolcheck

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(project, tmp_path):
    return shutil.copytree(project, tmp_path / "project")


def succeeds(*arguments, cwd, **options):
    done = toolcheck(*arguments, cwd=cwd, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_its_own_contract_tests_pass(origin, release, folder):
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider"]
    passed_then = (stored_by(release) / "contract_tests.txt").read_text("utf-8").split()
    if origin == release:  # until `toolcheck generate` has run, its modules may count as drifted
        command += ["-k", "not no_drift"]
        passed_then = [test for test in passed_then if "no_drift" not in test]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert set(passed_in(done.stdout)) >= set(passed_then)


def test_the_command_line_finds_the_store_and_the_log_where_they_were(release, folder):
    (folder / ".toolcheck").mkdir()
    shutil.copy(stored_by(release) / "sqlite/audit.jsonl", folder / ".toolcheck")
    waiting = load_store(release, f"sqlite:///{folder}/.toolcheck/state.db")["confirm"]["id"]
    assert waiting in succeeds("pending", cwd=folder)
    done = json.loads(succeeds("confirm", waiting, "--format", "json", cwd=folder))
    assert (done["code"], done["data"]) == ("OK", {"paid": 100})
    trace = json_lines(succeeds("audit", "--trace", "confirm", "--format", "json", cwd=folder))
    assert [line["event"] for line in trace] == ["call", "start", "confirm"]


def test_its_chat_settings_still_apply(folder, model):
    model.script = [completion(text="Good morning.")]
    env = {"TOOLCHECK_BASE_URL": model.url, "BANK_MODEL_KEY": "none"}
    assert "Good morning." in succeeds("chat", cwd=folder, stdin="Hello\n", env=env)
    [request] = model.requests
    assert request["messages"][0]["content"] == "You work for a bank."
    tools = len(list(folder.glob("schemas/[!_]*.json")))
    assert [tool["function"]["strict"] for tool in request["tools"]] == [True] * tools


@pytest.mark.parametrize("commit", RELEASES)
def test_the_committed_modules_are_those_of_the_released_generator(commit):
    location = run_released("-c", "import toolcheck; print(toolcheck.__file__)", release=commit)
    assert location.startswith(str(released_checkout(commit)))
    project = stored_by(commit) / "project"
    run_released("-m", "toolcheck", "generate", "--check", release=commit, cwd=project)
