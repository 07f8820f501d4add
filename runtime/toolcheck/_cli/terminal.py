"""Writing to the terminal. Whatever a model or a file said is printed as inert text."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import click
import jiter

from .._text.strings import as_json, printable
from .._values.results import Pending, Result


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
    if pending := result.pending:
        line["pending"] = {
            "id": pending.id,
            "stage": pending.stage,
            "expires_at": pending.expires_at,
        }
    return line


def show_result(heading: str, result: Result) -> None:
    show(f"{heading}: {result.code}: {result.message}")
    for error in result.errors:
        show(f"  - {error}")
    for repair in result.repairs:
        show(f"  repaired {repair.path or 'arguments'}: {repair.kind}")
    if result.pending:
        show(f"  preview: {result.pending.masked_preview.summary}")
    elif result.data is not None:
        show(f"  data: {as_json(result.data)}")


def show_pending(pending: Pending) -> None:
    """For the person who decides, and who therefore sees the true arguments."""
    preview = pending.preview
    until = f", until {pending.expires_at:%Y-%m-%d %H:%M:%S} UTC" if pending.expires_at else ""
    show(f"{pending.id}  {pending.tool}, asked by {pending.user_id}: to {pending.stage}{until}")
    show(f"  preview:   {preview.summary}")
    show(
        f"  targets:   {preview.count}"
        + (f" ({', '.join(preview.targets)})" if preview.targets else "")
    )
    show(f"  arguments: {as_json(pending.arguments)}")
