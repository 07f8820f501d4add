"""The lean image's recipe: its own commands, and then a project served from what they install."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from support.docs import blocks
from support.installs import run_installer
from support.projects import json_lines, toolcheck
from support.shared import ROOT

pytestmark = pytest.mark.slow

CONSTRAINTS = ROOT / "constraints.txt"
GENERATORS_OWN = {"datamodel-code-generator", "black", "isort", "inflect", "genson", "pyyaml"}


@pytest.fixture(scope="module")
def project(pip_install, tmp_path_factory):
    """A project that the full install generated, with the lean install in its `.venv`."""
    root = tmp_path_factory.mktemp("image")
    toolcheck("init", "--yaml", "--package", "shop", cwd=root).check_returncode()
    contract = root / "schemas/get_greeting.yaml"
    contract.write_text(contract.read_text().replace("risk: read", "risk: high"))
    toolcheck("generate", cwd=root).check_returncode()
    build = (sys.executable, "-m", "build", "--wheel", "--no-isolation")
    run_installer(*build, "--outdir", root / "wheels", ROOT)
    for _, file, text in blocks("docs/guides/production.md"):
        if file:
            (root / file).write_text(text)
    recipe = (root / "Dockerfile").read_text()
    install_uv, *commands = re.findall(r"^RUN (.*)", recipe, re.MULTILINE)
    assert install_uv == "pip install uv"
    uv = pip_install(*re.findall(r"^uv==.*", CONSTRAINTS.read_text(), re.MULTILINE))
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    env |= {"PATH": f"{uv / 'bin'}{os.pathsep}{env['PATH']}", "UV_CONSTRAINT": str(CONSTRAINTS)}
    for command in commands:
        subprocess.run(command, shell=True, cwd=root, env=env, check=True, timeout=600)
    return root


@contextmanager
def started(project, program, *arguments):
    """A program of the lean install, which can import nothing from the checkout."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [project / ".venv/bin" / program, *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=project, env=env, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def lean(project, *command):
    with started(project, *command) as process:
        said = process.communicate(timeout=120)[0]
        return process.returncode, said


def test_the_generator_and_what_it_brings_are_left_out(project):
    script = "import importlib.metadata as m; print(*(d.name.lower() for d in m.distributions()))"
    installed = set(lean(project, "python", "-c", script)[1].split())
    assert {"toolcheck", "fastapi"} <= installed and not installed & GENERATORS_OWN


def test_a_call_is_checked_confirmed_and_logged(project):
    [held] = json_lines(lean(project, "toolcheck", "call", "--format", "json", "args.json")[1])
    status, said = lean(project, "toolcheck", "confirm", held["pending"]["id"])
    assert (held["code"], status, "Hello, world" in said) == ("NEED_CONFIRM", 0, True)
    assert "confirm  get_greeting  OK" in lean(project, "toolcheck", "audit")[1]


def test_the_service_answers(project):
    with started(project, "toolcheck", "serve", "--dev", "--port", "0") as server:
        links = (re.search(r"(http://127\.0\.0\.1:\d+)\S*token=(\S+)", x) for x in server.stdout)
        url, token = next(filter(None, links)).groups()
        headers, retrying = {"Authorization": f"Bearer {token}"}, httpx.HTTPTransport(retries=5)
        with httpx.Client(base_url=url, headers=headers, transport=retrying, timeout=60) as client:
            reply = client.post("/api/tools/get_greeting/call", json={"person_name": ""})
    assert reply.json()["code"] == "INVALID_ARGUMENT"


def test_stale_modules_are_still_refused(project):
    contract = project / "schemas/get_greeting.yaml"
    before = contract.read_text()
    contract.write_text(before.replace("maxLength: 50", "maxLength: 5"))
    status, said = lean(project, "toolcheck", "call", "args.json")
    contract.write_text(before)
    assert (status, "is stale" in said) == (2, True)


@pytest.mark.parametrize("command", ["init other", "generate", "generate --check"])
def test_what_needs_the_generator_says_so(project, command):
    status, said = lean(project, "toolcheck", *command.split())
    assert (status, "has no code generator" in said) == (2, True)
    assert not (project / "other").exists()
