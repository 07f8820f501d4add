"""The releases: what each one stored, and its code, which comes from the repository's history."""

import os
import shutil
import subprocess
import sys

import pytest

from support.installs import install_once
from support.shared import ROOT, require_slow

FIRST, SECOND = RELEASES = ("f670f43", "32d65c5")


def stored_by(release):
    """The folder with this release's project, stores and audit logs."""
    return ROOT / "tests/release" / release


def released_checkout(release):
    """The release's files. The test skips in a shallow clone or a copy without history."""
    require_slow("the released code")
    find = ["git", "cat-file", "-e", f"{release}^{{commit}}"]
    if (
        not shutil.which("git")
        or subprocess.run(find, cwd=ROOT, capture_output=True, check=False).returncode
    ):
        pytest.skip(f"this checkout's history does not reach the release {release}")

    def unpack(folder):
        archive = subprocess.check_output(["git", "archive", release], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)

    return install_once([f"toolcheck {release}"], unpack)


def start_released(*arguments, release=FIRST, cwd=None, **options):
    """Start `python ARGUMENTS` with the released `toolcheck`, and with text pipes to talk through.

    The script can import `bank`, which is the release's project in this folder.
    """
    folders = [released_checkout(release) / "runtime", stored_by(release) / "project"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen(
        [sys.executable, "-P", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))},
        **(pipes | options),
    )


def run_released(*arguments, release=FIRST, cwd=None):
    """What `python ARGUMENTS` prints under the released code. It must succeed."""
    with start_released(*arguments, release=release, cwd=cwd, stderr=subprocess.PIPE) as process:
        try:
            output, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0, output + errors
    return output


def passed_in(report):
    """The tests that passed, by the report of `pytest -v`."""
    return [line.split()[0] for line in report.splitlines() if " PASSED" in line]
