"""Options that several commands share."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import click

from .._base.text.strings import nearest
from .._base.values.context import Context
from .._contracts.loading.load import load_contracts
from .._guard.toolbox import Toolbox
from .._project.settings import Project, find_project, make_context
from .terminal import remark

F = TypeVar("F", bound=Callable[..., Any])

_FOLDER = click.Path(path_type=Path, file_okay=False)
_CALLER_KEYS = ("user_id", "tenant_id", "permissions")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}

project_option = click.option(
    "--project", "folder", type=_FOLDER, metavar="DIR", help="The project's folder."
)
schemas_option = click.option(
    "--schemas", type=_FOLDER, metavar="DIR", help="Use these contracts alone, with no application."
)
format_option = click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json"]),
    default="text",
    help="json prints one object a line.",
)


def caller_options(command: F) -> F:
    command = click.option(
        "--permission",
        "permissions",
        multiple=True,
        metavar="P",
        help="Hold these permissions instead of the configured ones. Repeatable.",
    )(command)
    return click.option(
        "--context",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="Override a value of the configured caller. Repeatable.",
    )(command)


def named_folder(folder: Path | None) -> Path | None:
    """The folder that `--project` names, before or after the command's name."""
    return folder or click.get_current_context().find_root().params.get("project")


def project_from(folder: Path | None) -> Project:
    """The project that `--project` names, or the nearest."""
    return find_project(named_folder(folder))


def caller_from(
    project: Project, assignments: Sequence[str], permissions: Sequence[str]
) -> Context:
    values = project.table("context")
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not (key and equals):
            raise click.BadParameter("write it as KEY=VALUE", param_hint="--context")
        values[key] = value
    if permissions:
        values["permissions"] = [name for name in permissions if name]
    for key in values:
        # Any other key is a value of the host's own, so this cannot be an error.
        if (meant := nearest(key, _CALLER_KEYS, cutoff=0.75)) and meant not in values:
            remark(f"warning: the caller has {key}, but no {meant}; is that a slip?")
    return make_context(values, "the caller")


def toolbox_of(project: Project) -> Toolbox[Any]:
    """The project's application. What it prints while loading stays out of our output."""
    from .._project.application import load_toolbox

    with contextlib.redirect_stdout(sys.stderr):
        return load_toolbox(project)


def contracts_from(folder: Path | None, schemas: Path | None) -> dict[str, Any]:
    return load_contracts(schemas) if schemas else project_from(folder).load_schemas().contracts


def duration(text: str) -> timedelta | None:
    """`90m`, `12h` or `30d`."""
    if text[-1:] in _UNITS and text[:-1].isdecimal() and len(text) < 7:
        return timedelta(**{_UNITS[text[-1]]: int(text[:-1])})
    return None
