"""Projects with upstream servers, for tests."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

from click.testing import CliRunner
from mcp import StdioServerParameters
from toolcheck import Context, Toolbox
from toolcheck._cli import cli
from toolcheck.mcp import upstream_tools

from integrations.frameworks.hosts import CHILD_ENV
from support.projects import json_lines, write_json

ALICE = Context(user_id="alice", permissions={"settle:save"})
ARGUMENTS = {"type": "object", "properties": {"text": {"type": "string"}, "do": {"type": "array"}}}
LOOK = {
    "name": "look",
    "description": "Look at something.",
    "inputSchema": ARGUMENTS,
    "annotations": {"readOnlyHint": True},
}
SAVE = {"name": "save", "description": "Save something.", "inputSchema": ARGUMENTS}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, default=str)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def text(words):
    return {"type": "text", "text": words}


class Scripted:
    """One scripted server, which may be started any number of times."""

    def __init__(self, folder, **script):
        self.folder, self._script = folder, {"tools": [LOOK, SAVE]}
        program = Path(__file__).with_name("scripted_server.py")
        self.command = [sys.executable, "-I", "-S", str(program), str(folder)]
        self.change(**script)

    def change(self, **script):
        self._script |= script
        os.replace(write_json(self.folder / "next.json", self._script), self.folder / "script.json")

    def events(self, kind):
        ledger = self.folder / "ledger.jsonl"
        lines = ledger.read_text().rpartition("\n")[0] if ledger.exists() else ""
        return [entry for entry in json_lines(lines) if entry["event"] == kind]

    def calls(self, tool):
        return [entry["arguments"] for entry in self.events("call") if entry["tool"] == tool]

    @property
    def pid(self):
        return self.events("start")[-1]["pid"]


class Gateway:
    """A project with no Python in it."""

    def __init__(self, folder):
        self.folder, self.upstreams = folder, {}
        self.settings = '[tool.toolcheck.context]\nuser_id = "alice"\n'
        self.opened = contextlib.ExitStack()
        folder.mkdir()

    def set(self, name, **settings):
        self.upstreams[name] = self.upstreams.get(name, {}) | settings
        tables = (
            f"[tool.toolcheck.upstreams.{name}]\n"
            + "".join(f"{key} = {toml(value)}\n" for key, value in table.items())
            for name, table in self.upstreams.items()
        )
        (self.folder / "pyproject.toml").write_text(self.settings + "".join(tables))

    def scripted(self, name="notes", script=None, **settings):
        server = Scripted(self.folder.parent / f"server-{name}", **(script or {}))
        self.set(name, command=server.command, **settings)
        return server

    def run(self, *arguments, stdin=None):
        """The command line, in this process."""
        with contextlib.chdir(self.folder):
            return CliRunner().invoke(cli, arguments, input=stdin, catch_exceptions=False)

    def pull(self, *options, status=0):
        done = self.run("pull", *options)
        assert done.exit_code == status, done.output
        return done.output

    def findings(self, *options, status=0):
        done = self.run("pull", "--format", "json", *options)
        assert done.exit_code == status, done.output
        return json_lines(done.stdout)

    def contract(self, file):
        return json.loads((self.folder / f"schemas/{file}.json").read_bytes())

    def edit(self, file, properties=None, **keys):
        contract = self.contract(file) | keys
        for name, keywords in (properties or {}).items():
            contract["parameters"]["properties"].setdefault(name, {}).update(keywords)
        write_json(self.folder / f"schemas/{file}.json", contract)

    def files(self):
        found = (path for path in (self.folder / "schemas").rglob("*") if path.is_file())
        return {
            path.relative_to(self.folder / "schemas").as_posix(): path.read_bytes()
            for path in found
        }

    def toolbox(self, **functions):
        """It shares the store and the log of the project's commands."""
        tools = self.opened.enter_context(upstream_tools(project=self.folder, **functions))
        state = self.folder / ".toolcheck"
        box = Toolbox(tools, store=state / "state.db", audit=state / "audit.jsonl")
        self.opened.callback(box.close)
        return box

    def audit(self):
        log = self.folder / ".toolcheck/audit.jsonl"
        return json_lines(log.read_text().rpartition("\n")[0]) if log.exists() else []

    def command(self, *arguments):
        return [sys.executable, "-P", "-m", "toolcheck", "--project", str(self.folder), *arguments]

    def over_stdio(self, *options):
        program, *arguments = self.command("mcp", *options)
        return StdioServerParameters(command=program, args=arguments, env=CHILD_ENV, cwd="/")
