"""Writing to the terminal. Whatever a model or a file said is printed as inert text."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any

import click
import jiter

from .._base.text.strings import as_json, printable
from .._base.values.results import CallRecord, Decision, Pending, Result
from .._guard.records.views import pending_reference
from .._guard.titles import amendment_lines, root_of

if TYPE_CHECKING:
    from .._guard.toolbox import Toolbox

_DECIDED = {
    "confirm": "confirmed",
    "approve": "approved",
    "reject": "rejected",
    "settle": "settled",
    "amend": "amended",
}
_CAUSES = {
    "error": "the handler failed",
    "timeout": "the handler ran out of time",
    "cancelled": "the call was cancelled while it ran",
    "crash": "its process stopped",
    "contradicted": "the handler's late result contradicts the settlement",
    None: "not on record",
}
_STILL_RUNNING = "  warning:   the handler is still running, and may yet do its work"


class CannotRun(click.ClickException):
    exit_code = 2

    def show(self, file: IO[Any] | None = None) -> None:
        for line in self.message.split("\n"):
            remark(f"error: {line}")


def show(line: str = "") -> None:
    sys.stdout.write(printable(line) + "\n")


def remark(line: str) -> None:
    """A line for the person, kept apart from the output that a program may be reading."""
    sys.stdout.flush()
    sys.stderr.write(printable(line) + "\n")


def show_json(value: Any) -> None:
    show(jiter.to_json(value).decode())


@contextmanager
def progress(length: int, label: str, wanted: bool = True) -> Iterator[Any]:
    """A bar on standard error, if that is a terminal."""
    hidden = not (wanted and sys.stderr.isatty())
    steps = max(1, length // 500)
    with click.progressbar(
        length=length, label=label, file=sys.stderr, hidden=hidden, update_min_steps=steps
    ) as bar:
        yield bar


def erase_bar() -> None:
    """Free the bar's line for other output. Its next step draws it again."""
    click.echo("\r\x1b[K", nl=False, err=True)


def result_as_json(tool: str | None, result: Result) -> dict[str, Any]:
    line = result.to_dict()
    line["tool"], line["violations"], line["repairs"] = tool, result.violations, result.repairs
    if result.pending:
        line["pending"] = pending_reference(result.pending)
    if result.call_id:
        line["call_id"] = result.call_id
    if result.took_effect is not None:
        line["took_effect"] = result.took_effect
    return line


def show_result(heading: str, result: Result) -> None:
    show(f"{heading}: {result.code}: {result.message}")
    for error in result.errors:
        show(f"  - {error}")
    for repair in result.repairs:
        show(f"  repaired {repair.path or 'arguments'}: {repair.kind}")
    if result.pending:
        show(f"  preview: {result.pending.masked_preview.summary}")
        _show_why(result.pending, result.pending.masked_reasons, len("preview: "))
        show_decisions(made for made in result.pending.decisions if made.action == "amend")
    elif result.data is not None:
        show(f"  data: {as_json(result.data)}")


def show_pending(box: "Toolbox[Any]", pending: Pending) -> None:
    """For the person who decides, and who therefore sees the true arguments."""
    preview = pending.preview
    until = f", until {_moment(pending.expires_at)}" if pending.expires_at else ""
    show(f"{pending.id}  {pending.tool}, asked by {pending.user_id}: to {pending.stage}{until}")
    show(f"  preview:   {preview.summary}")
    if preview.count or preview.targets:  # "0" would say that the call affects nothing
        listed = f" ({', '.join(preview.targets)})" if preview.targets else ""
        show(f"  targets:   {preview.count}{listed}")
    show(f"  arguments: {as_json(pending.arguments)}")
    if pending.stage == "settle":
        show(f"  key:       {pending.idempotency_key}")
        if pending.started_at:
            show(f"  started:   {_moment(pending.started_at)}")
        show(f"  cause:     {_CAUSES[pending.cause]}")
    else:
        _show_why(pending, pending.reasons, len("arguments: "))
    root = root_of(tool.contract if (tool := box.tools.get(pending.tool)) else None)
    for line in amendment_lines(root, pending, box.language):
        show(f"  {line}")
    shown = {made.at for made in pending.amendments}
    show_decisions(made for made in pending.decisions if made.at not in shown)
    if pending.still_running:
        show(_STILL_RUNNING)


def show_record(call: CallRecord) -> None:
    """A stored call in any state, masked."""
    show(f"{call.id}  {call.tool}, {_moment(call.created_at)}: {call.state} ({call.code})")
    show(f"  preview:   {call.masked_preview.summary}")
    if call.state in ("done", "unknown"):
        show(f"  result:    {call.message}")
    show_decisions(call.decisions)
    if call.replaced_by:
        show(f"  now:       {call.replaced_by}")
    if call.still_running and call.state != "running":
        show(_STILL_RUNNING)


def show_decisions(decisions: Iterable[Decision]) -> None:
    for made in decisions:
        reason = f": {made.reason}" if made.reason else ""
        changed = f" (changed {', '.join(made.changed)})" if made.changed else ""
        show(f"  {_DECIDED[made.action]} by {made.by}, {_moment(made.at)}{changed}{reason}")


def _show_why(pending: Pending, reasons: Iterable[str], label_width: int) -> None:
    for reason in reasons:
        show(f"  {'why:':{label_width}}{reason}")
    if pending.stage == "confirm" and pending.needs_review:
        show(f"  {'then:':{label_width}}a second person must approve it")


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"
