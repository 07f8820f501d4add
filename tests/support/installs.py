"""Programs that tests install once, into a folder that git ignores."""

import fcntl
import hashlib
import shutil
import subprocess

import pytest

from support.shared import ROOT

CACHE = ROOT / ".installs_cache"


def install_once(pins, install):
    """The folder for these pins. `install(folder)` fills it, while other workers wait."""
    folder = CACHE / hashlib.sha256("\n".join(sorted(pins)).encode()).hexdigest()[:16]
    CACHE.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".ready").exists():
            # An install that was interrupted starts again from nothing.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".ready").write_text("\n".join(pins))
    return folder


def run_installer(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=600)
    if done.returncode:
        pytest.fail(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
