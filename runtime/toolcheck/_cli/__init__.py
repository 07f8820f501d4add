"""The command line. Exit status: 0 all is well, 1 refused or found, 2 could not run."""

import gc
import importlib
import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from .._base.extras import MissingExtraError
from .._base.values.results import UnavailableError
from .._contracts.loading.faults import ContractError
from .._project.settings import ProjectError
from .terminal import CannotRun

# Each command's module is imported only when the command is used.
_COMMANDS = {
    "init": "init",
    "generate": "generate",
    "validate": "calls",
    "call": "calls",
    "pending": "decide",
    "calls": "decide",
    "confirm": "decide",
    "amend": "decide",
    "reject": "decide",
    "settle": "decide",
    "purge": "decide",
    "audit": "audit",
    "replay": "replay",
    "export": "exchange",
    "import": "importing",
    "pull": "pull",
    "lint": "lint",
    "diff": "diff",
    "chat": "chat",
    "mcp": "mcp",
    "serve": "serve",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ContractError, ProjectError, UnavailableError, MissingExtraError) as error:
            raise CannotRun(str(error)) from error
        except BrokenPipeError:
            # The reader, such as `head`, has had enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(2)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise CannotRun(f"{place}{error.strerror or error}") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--project", type=click.Path(path_type=Path), help="The project's folder.")
@click.version_option(package_name="toolcheck")
def cli(project: Path | None) -> None:
    """Schema-first contracts for LLM tool calls."""


def main() -> None:
    # All that is loaded so far lives to the end. Without this, the garbage collector would search
    # it again and again, and take it apart at exit, which is a seventh of a short command's time.
    gc.freeze()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    cli(prog_name="toolcheck")
