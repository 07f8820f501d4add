"""`toolcheck pending`, `calls`, `confirm`, `amend`, `reject`, `settle` and `purge`."""

import contextlib
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

import click

from .._audit.masking.shapes import MASK
from .._base.text.strings import printable
from .._base.values.context import Context
from .._base.values.results import CallRecord, Pending, Result, UnavailableError
from .._guard.records.edits import NO_ARGUMENTS, typed_value
from .._guard.records.requests import figures
from .._guard.toolbox import Toolbox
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
from .terminal import (
    remark,
    result_as_json,
    show,
    show_decisions,
    show_json,
    show_pending,
    show_record,
    show_result,
)

CallT = TypeVar("CallT", Pending, CallRecord)

_FILTERS = ("after", "tool", "search")
_OWN_CALLS = 50


def _decision_options(command: F) -> F:
    reason = click.option("--reason", metavar="TEXT", help="Why, for the record.")
    call_id = click.argument("call_id", metavar="ID")
    return call_id(reason(caller_options(format_option(project_option(command)))))


def _list_options(command: F) -> F:
    for option in (
        click.option("--search", metavar="TEXT", help="Whole words in arguments, reasons or ids."),
        click.option("--tool", metavar="NAME", help="Only calls of this tool."),
        click.option("--after", metavar="ID", help="The last call of the page before."),
        click.option("--limit", type=click.IntRange(1), help="At most this many calls."),
    ):
        command = option(command)
    return caller_options(format_option(project_option(command)))


@click.command("pending")
@click.option("--unknown", is_flag=True, help="List calls with an unknown outcome instead.")
@_list_options
def pending_command(unknown: bool, output: str, **options: Any) -> None:
    """List the calls that the caller may decide, oldest first."""
    box, caller = _open(options)

    def as_text(pending: Pending) -> None:
        show_pending(box, pending)
        if pending.cause == "contradicted" and (call := box.lookup(pending.id, caller)):
            show(f"  result:    {call.message}")
        if pending.budgets:
            used = (f"--budget-used={name}={used}" for name, used in pending.budgets_used.items())
            show(f"  to agree to these figures: toolcheck confirm {pending.id} {shlex.join(used)}")

    found = _page(box.unsettled if unknown else box.pending, caller, as_text, output, options)
    if not found and any(options[name] for name in _FILTERS):
        remark("No call matches.")
    elif not found:
        needs = " (that takes the permission settle:<tool>)" if unknown else ""
        remark(f"There is nothing for {caller.user_id} to decide{needs}.")


@click.command("calls")
@_list_options
def calls_command(output: str, **options: Any) -> None:
    """List the caller's own calls with their decisions, newest first: 50 without --limit."""
    box, caller = _open(options)
    options["limit"] = options["limit"] or _OWN_CALLS

    def as_text(call: CallRecord) -> None:
        show_record(call)
        if (
            call.state == "rejected" and MASK in call.message
        ):  # its caller may read all of the reason
            show(f"  result:    {box.outcome(call.id, caller).message}")

    if not _page(box.calls, caller, as_text, output, options):
        remark(f"No call of {caller.user_id} was found.")


@click.command("confirm")
@_decision_options
@click.option(
    "--budget-used",
    "shown",
    multiple=True,
    metavar="NAME=FIGURE",
    help="How much of a budget you saw used, as `pending` prints it. Repeatable.",
)
def confirm_command(call_id: str, reason: str | None, shown: Sequence[str], **options: Any) -> None:
    """Confirm a waiting call, or approve it as its reviewer."""
    try:
        used = figures(dict(pair.rsplit("=", 1) for pair in shown))
    except ValueError:
        raise click.BadParameter("write it as NAME=FIGURE", param_hint="--budget-used") from None

    def confirm(box: Toolbox[Any], ctx: Context) -> Result:
        return box.confirm(call_id, ctx, reason, budgets_used=used)

    _decide(confirm, call_id, "OK", **options)


@click.command("amend")
@_decision_options
@click.option("--set", "changes", multiple=True, metavar="NAME=VALUE", help="Repeatable.")
@click.option("--unset", "dropped", multiple=True, metavar="NAME", help="Repeatable.")
@click.option(
    "--arguments",
    "file",
    type=click.File("rb"),
    metavar="FILE",
    help="All the new arguments, as JSON. - is standard input.",
)
def amend_command(
    call_id: str,
    reason: str | None,
    changes: Sequence[str],
    dropped: Sequence[str],
    file: IO[bytes] | None,
    **options: Any,
) -> None:
    """Replace a waiting call with one that its caller must confirm."""
    if bool(file) == bool(changes or dropped):
        raise click.UsageError("give either --set and --unset, or --arguments")
    if not all("=" in change for change in changes):
        raise click.BadParameter("write it as NAME=VALUE", param_hint="--set")

    def amend(box: Toolbox[Any], ctx: Context) -> Result:
        if file:
            return box.amend(call_id, ctx, file.read(box.limits.max_bytes + 1), reason)
        call = box.lookup(call_id, ctx)
        if call and call.pending:
            return box.amend(call_id, ctx, _changed(box, call.pending, changes, dropped), reason)
        return box.amend(call_id, ctx, NO_ARGUMENTS, reason)  # the result says why not

    _decide(amend, call_id, None, **options)


@click.command("reject")
@_decision_options
def reject_command(call_id: str, reason: str | None, **options: Any) -> None:
    """Reject a waiting call for good, or withdraw your own."""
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


def _open(options: Mapping[str, Any]) -> tuple[Toolbox[Any], Context]:
    project = project_from(options["folder"])
    return toolbox_of(project), caller_from(project, options["assignments"], options["permissions"])


def _page(
    listing: Callable[..., Sequence[CallT]],
    caller: Context,
    as_text: Callable[[CallT], None],
    output: str,
    options: Mapping[str, Any],
) -> bool:
    """Print one page of a list, and say how to get the next. False if it is empty."""
    limit, filters = options["limit"], {name: options[name] for name in _FILTERS}
    found = listing(caller, limit=limit and limit + 1, **filters)
    for call in found[:limit]:
        show_json(call.to_dict()) if output == "json" else as_text(call)
    if limit and len(found) > limit:
        remark(f"There are more: add --after {found[limit - 1].id}")
    return bool(found)


def _changed(
    box: Toolbox[Any], pending: Pending, changes: Sequence[str], dropped: Sequence[str]
) -> dict[str, Any]:
    arguments, tool = dict(pending.arguments), box.tools.get(pending.tool)
    for name in dropped:
        if name not in pending.arguments:
            raise click.BadParameter(f"the call has no {printable(name)}", param_hint="--unset")
        arguments.pop(name, None)
    for name, _, text in (change.partition("=") for change in changes):
        before = pending.arguments.get(name)
        arguments[name] = typed_value(tool.contract if tool else None, name, text, before)
    return arguments


def _decide(
    decide: Callable[[Toolbox[Any], Context], Result],
    call_id: str,
    wanted: str | None,
    output: str,
    **options: Any,
) -> None:
    """`wanted` is the code that means success. Without one, the decision must take effect."""
    box, caller = _open(options)
    with contextlib.closing(box), contextlib.redirect_stdout(sys.stderr):
        result, call = decide(box, caller), None
        with contextlib.suppress(UnavailableError):  # the result matters more than its heading
            call = box.lookup(call_id, caller)
    tool = call.tool if call else None
    if output == "json":
        show_json(result_as_json(tool, result))
    else:
        show_result(tool or call_id, result)
        if call and result.replayed:
            show("  This command changed nothing.")
            show_decisions(call.decisions)
        elif call and call.replaced_by and result.took_effect and not result.pending:
            show_decisions(call.decisions[-1:])  # a reviewer is not shown the new card
            show(f"  now:       {call.replaced_by}")
        elif call and call.pending and not (result.success or result.pending):
            show("  The call still waits. `toolcheck reject` ends it.")
        show_hints(box, tool, result)
    is_met = result.code == wanted if wanted else result.took_effect
    raise SystemExit(2 if result.code == "UNAVAILABLE" else int(not is_met))
