"""The pages on bringing existing tools, word for word."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from toolcheck._dev.importing import reading
from toolcheck._dev.importing.openapi import operations, schemas, size

from support.docs import blocks, code_blocks
from support.model_server import completion
from support.projects import toolcheck
from support.shared import ROOT


def follow(page, folder, **env):
    """Save the page's files and run its commands, which must print what it shows. Counts them."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    pending_id, count = "", 0
    for language, file, text in blocks(page):
        if file:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text)
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] * (language == "console"):
            command, _, shown = step.replace("\\\n", "").partition("\n")
            done = subprocess.run(
                command.replace(" ID", f" {pending_id}"),
                shell=True,
                cwd=folder,
                env={**os.environ, "PATH": path, **env},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            )
            pattern = re.escape(shown).replace(r"\.\.\.", ".*").replace(" ID", r" (\w{32})")
            found = re.fullmatch(pattern, done.stdout, re.DOTALL)
            assert found, f"{command}\n{done.stdout}"
            is_refused = " call " in command and ": OK: " not in shown
            assert done.returncode == is_refused, f"{command}\n{done.stdout}"
            pending_id, count = found[1] if found.groups() else pending_id, count + 1
    return count


@pytest.mark.slow
def test_an_application_in_four_frameworks_reaches_its_first_guarded_call(model, tmp_path):
    model.script += [
        completion(("refund", {"invoice": "I0042", "cents": 120_000})),
        completion(("refund", {"invoice": "I0042", "cents": 1200})),
    ]
    server = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
    assert (
        follow(
            "docs/guides/existing-application.md", tmp_path, MODEL="openai-chat:scripted", **server
        )
        >= 18
    )
    first, second = model.requests
    offered = {tool["function"]["name"] for tool in first["tools"]}
    assert offered >= {"refund", "send_invoice", "stock_level", "find_pets"}
    assert json.loads(second["messages"][-1]["content"])["code"] == "INVALID_ARGUMENT"
    assert "risk: read" in (tmp_path / "schemas/stock_level.yaml").read_text()


@pytest.mark.slow
def test_each_import_prints_what_the_reference_shows(tmp_path):
    assert toolcheck("init", "--package", "shop", cwd=tmp_path).returncode == 0
    assert follow("docs/reference/importing.md", tmp_path) >= 6
    assert toolcheck("generate", cwd=tmp_path).returncode == 0


def test_the_stated_limits_are_those_that_apply():
    table = (ROOT / "docs/reference/importing.md").read_text("utf-8").partition("\n## Limits")[2]
    limits = (
        f"| {reading.MAX_BYTES // 2**20} MiB",
        f"| {operations.MAX_OPERATIONS:,} |",
        f"| {size.MAX_OBJECTS:,} |",
        f"| {schemas.MAX_DEPTH} levels",
    )
    assert [limit for limit in limits if limit not in table] == []


def test_the_job_runs_again_when_the_label_that_it_reads_changes():
    job = YAML(typ="safe").load(code_blocks("docs/guides/testing.md", "yaml")[0])
    assert any("labels" in step.get("if", "") for step in job["jobs"]["contracts"]["steps"])
    usual = {"opened", "synchronize", "reopened"}  # naming any type replaces these
    assert set(job["on"]["pull_request"]["types"]) == usual | {"labeled", "unlabeled"}
