"""`toolcheck pending`, `confirm`, `reject`, `settle` and `purge`."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from .._toolbox import Toolbox
from .._values.context import Context
from .._values.results import Result
from .hints import show_hints
from .options import (
    F,
    caller_from,
    caller_options,
    duration,
    format_option,
    project_from,
    project_option,
    toolbox_of,
)
from .terminal import remark, result_as_json, show, show_json, show_pending, show_result


def _decision_options(command: F) -> F:
    reason = click.option("--reason", metavar="TEXT", help="Why, for the record.")
    call_id = click.argument("call_id", metavar="ID")
    return call_id(reason(caller_options(format_option(project_option(command)))))


@click.command("pending")
@click.option("--unknown", is_flag=True, help="List calls with an unknown outcome instead.")
@caller_options
@format_option
@project_option
def pending_command(unknown: bool, output: str, **who: Any) -> None:
    """List the calls that the caller may decide."""
    box, caller = _open(**who)
    found = box.unsettled(caller) if unknown else box.pending(caller)
    for pending in found:
        show_json(pending.to_dict()) if output == "json" else show_pending(pending)
    if not found:
        needs = " (that takes the permission settle:<tool>)" if unknown else ""
        remark(f"There is nothing for {caller.user_id} to decide{needs}.")


@click.command("confirm")
@_decision_options
def confirm_command(call_id: str, reason: str | None, **options: Any) -> None:
    """Confirm a waiting call, or approve it as its reviewer."""
    _decide(lambda box, ctx: box.confirm(call_id, ctx, reason), call_id, "OK", **options)


@click.command("reject")
@_decision_options
def reject_command(call_id: str, reason: str | None, **options: Any) -> None:
    """Reject a waiting call, for good."""
    _decide(lambda box, ctx: box.reject(call_id, ctx, reason), call_id, "CANCELLED", **options)


@click.command("settle")
@_decision_options
@click.option("--done/--not-done", default=None, help="Whether the action took place.")
def settle_command(call_id: str, reason: str | None, done: bool | None, **options: Any) -> None:
    """Record what you found out about a call with an unknown outcome."""
    if done is None:
        raise click.UsageError("say --done or --not-done")

    def settle(box: Toolbox[Any], ctx: Context) -> Result:
        return box.settle(call_id, ctx, done=done, reason=reason)

    _decide(settle, call_id, "OK" if done else "CANCELLED", **options)


@click.command("purge")
@click.option("--older-than", "age", required=True, metavar="AGE", help="Such as 12h or 30d.")
@project_option
def purge_command(age: str, folder: Path | None) -> None:
    """Delete the records of calls that ended long ago."""
    older_than = duration(age)
    if older_than is None:
        raise click.BadParameter("write it as 90m, 12h or 30d", param_hint="--older-than")
    show(f"purged {toolbox_of(project_from(folder)).purge(older_than)} record(s)")


def _open(
    folder: Path | None, assignments: Sequence[str], permissions: Sequence[str]
) -> tuple[Toolbox[Any], Context]:
    project = project_from(folder)
    return toolbox_of(project), caller_from(project, assignments, permissions)


def _decide(
    decide: Callable[[Toolbox[Any], Context], Result],
    call_id: str,
    wanted: str,
    output: str,
    **who: Any,
) -> None:
    box, caller = _open(**who)
    with contextlib.closing(box), contextlib.redirect_stdout(sys.stderr):
        found = box.lookup(call_id, caller)
        tool = found.tool if found else None
        result = decide(box, caller)
    if output == "json":
        show_json(result_as_json(tool, result))
    else:
        show_result(tool or call_id, result)
        show_hints(box, tool, result)
    raise SystemExit(2 if result.code == "UNAVAILABLE" else int(result.code != wanted))
