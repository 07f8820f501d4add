"""Projects on disk, and the command line as a real subprocess."""

import json
import os
import shutil
import subprocess
import sys

from support.shared import ROOT


def toolcheck(*arguments, cwd, stdin="", env=None):
    return subprocess.run(
        [sys.executable, "-P", "-m", "toolcheck", *map(str, arguments)],
        cwd=cwd,
        input=stdin,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        check=False,
        timeout=300,
    )


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def copy_example(folder):
    """The order desk as a project of its own, so that a test can change it and its state."""
    for part in ("schemas", "generated", "runtime/orders"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    return folder


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(json.dumps(value, indent=2, ensure_ascii=False).encode())
    return path
