"""Published servers, at pinned versions."""

import os
import subprocess

from support import environments, npm

NEW_NPM = [
    f"@modelcontextprotocol/server-{n}@2026.8.31" for n in ("filesystem", "memory", "everything")
]
NEW_PYTHON = ("mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19")
OLD_FILESYSTEM = "@modelcontextprotocol/server-filesystem@2026.1.14"
OLD_GIT = ("mcp-server-git==2025.1.14", "mcp==1.30.0")


def node_server(name, *pins):
    return str(npm.install(*(pins or NEW_NPM)) / f"node_modules/.bin/mcp-server-{name}")


def python_server(name, *pins):
    return str(environments.install(*(pins or NEW_PYTHON)) / f"bin/mcp-server-{name}")


def make_repository(folder):
    """One commit, which is the same every time, and one change."""
    when = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-02T03:04:05Z")
    folder.mkdir(parents=True)
    (folder / "a.txt").write_text("one\n")
    for step in (
        ["init", "-b", "main"],
        ["config", "user.name", "test"],
        ["config", "user.email", "test@example.com"],
        ["add", "a.txt"],
        ["commit", "-m", "First"],
    ):
        subprocess.run(
            ["git", *step], cwd=folder, env=os.environ | when, check=True, capture_output=True
        )
    (folder / "a.txt").write_text("two\n")
