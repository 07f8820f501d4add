"""What the developer at the terminal can do about a result. None of it is for a model."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import click

from .._base.values.results import Result
from .._contracts.contract import Contract
from .._guard.toolbox import Toolbox
from .options import named_folder
from .terminal import show


def show_hints(box: Toolbox[Any], tool: str | None, result: Result) -> None:
    if not result.success and tool is not None and tool in box.tools:
        for hint in _hints(box.tools[tool].contract, result):
            show(f"  {hint}")


def _hints(contract: Contract, result: Result) -> Iterator[str]:
    if result.pending and result.pending.stage == "review":
        who = _flags(["user_id=REVIEWER"], [f"approve:{contract.name}"])
        yield f"decide:  {_command('confirm', result.pending.id, *who)}   (or reject)"
    elif result.pending:
        yield f"decide:  {_command('confirm', result.pending.id, *_flags())}   (or reject)"
    elif result.code == "PERMISSION_DENIED" and contract.permissions:
        yield f"needs:   the permission(s) {', '.join(contract.permissions)}"
    elif result.code == "OUTCOME_UNKNOWN":
        who = _flags(permissions=[f"settle:{contract.name}"])
        yield f"find it: {_command('pending', '--unknown', *who)}"
        yield f"then:    {_command('settle', 'ID', '--done', *who)}   (or --not-done)"


def _flags(assignments: Sequence[str] = (), permissions: Sequence[str] = ()) -> list[str]:
    """The flags that name this run's project and caller, with these changes."""
    given = click.get_current_context().params
    folder = named_folder(given["folder"])
    flags = ["--project", str(folder)] if folder else []
    values = {a.partition("=")[0]: a for a in (*given["assignments"], *assignments)}
    for assignment in values.values():
        flags += ["--context", assignment]
    for permission in permissions or given["permissions"]:
        flags += ["--permission", permission]
    return flags


def _command(*words: str) -> str:
    return shlex.join(["toolcheck", *words])
