"""Running a script under the released code, which comes from the repository's history."""

import os
import shutil
import subprocess
import sys

import pytest

from support.installs import install_once
from support.shared import ROOT, require_slow

RELEASE = "f670f43"
PROJECT = ROOT / "tests/release/project"
STORED = ROOT / "tests/release/stored"


def released_checkout():
    """The release's files. The test skips in a shallow clone or a copy without history."""
    require_slow("the released code")
    find = ["git", "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    if (
        not shutil.which("git")
        or subprocess.run(find, cwd=ROOT, capture_output=True, check=False).returncode
    ):
        pytest.skip(f"this checkout's history does not reach the release, {RELEASE}")

    def unpack(folder):
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)

    return install_once([f"toolcheck {RELEASE}"], unpack)


def start_released(*arguments, cwd=None, env=None, **options):
    """Start `python ARGUMENTS` with the released `toolcheck`, and with text pipes to talk through.

    The script can import `bank`, the project in this folder, and the release's own `orders`.
    """
    path = os.pathsep.join(map(str, [released_checkout() / "runtime", PROJECT]))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen(
        [sys.executable, "-P", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": path, **(env or {})},
        **(pipes | options),
    )


def run_released(*arguments, cwd=None, env=None, stdin=""):
    """What `python ARGUMENTS` prints under the released code. It must succeed."""
    with start_released(*arguments, cwd=cwd, env=env, stderr=subprocess.PIPE) as process:
        try:
            output, errors = process.communicate(stdin, timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0, output + errors
    return output


def passed_in(report):
    """The tests that passed, by the report of `pytest -v`."""
    return [line.split()[0] for line in report.splitlines() if " PASSED" in line]
