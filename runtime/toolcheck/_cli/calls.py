"""`toolcheck validate` and `toolcheck call`."""

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import click

from .._base.values.context import Context
from .._base.values.results import Result
from .._contracts.contract import without_application
from .._contracts.loading.load import load_contracts
from .._contracts.rules.reducing import reduced
from .._contracts.tool import Tool
from .._guard.checks.arguments import result_of_nameless
from .._guard.toolbox import Toolbox
from .callfiles import CallReader, FoundCall, FoundReply
from .hints import show_hints
from .options import (
    F,
    caller_from,
    caller_options,
    format_option,
    project_from,
    project_option,
    schemas_option,
    toolbox_of,
)
from .terminal import CannotRun, erase_bar, progress, remark, result_as_json, show_json, show_result

_LARGE_BYTES = 1 << 20


def _shared_options(command: F) -> F:
    options = (
        click.argument("files", nargs=-1, required=True, type=click.File("rb"), metavar="FILE..."),
        click.option("--tool", metavar="NAME", help="The tool that bare arguments are for."),
        click.option("--repair", is_flag=True, help="Make lossless repairs to calls that fail."),
        click.option("--strict", is_flag=True, help="Replies answer a strict export."),
        click.option("--quiet", "-q", is_flag=True, help="Print only calls that are not OK."),
        caller_options,
        format_option,
        project_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command("validate")
@_shared_options
@schemas_option
def validate_command(schemas: Path | None, **options: Any) -> None:
    """Check each call in the files, and run none. FILE may be -."""
    if schemas:
        remark(f"Using {schemas} alone: the caller, business rules and budgets are not checked.")
    _run(only_check=True, schemas=schemas, key=None, **options)


@click.command("call")
@_shared_options
@click.option("--idempotency-key", "key", metavar="KEY", help="Sent again, calls do not run again.")
def call_command(**options: Any) -> None:
    """Check and run each call in the files. FILE may be -."""
    _run(only_check=False, schemas=None, **options)


@dataclass(frozen=True)
class _Runner:
    box: Toolbox[Any]
    caller: Context
    only_check: bool
    strict: bool

    def results(
        self, found: FoundCall | FoundReply, key: str | None
    ) -> Iterator[tuple[str | None, Result]]:
        if isinstance(found, FoundReply):
            asked: tuple[Any, Any, Context] = (found.target, found.received, self.caller)
            with contextlib.redirect_stdout(sys.stderr):
                if self.only_check:
                    reply = self.box.check_reply(*asked, strict=self.strict)
                else:
                    reply = self.box.respond(*asked, key, strict=self.strict)
            yield from zip(reply.tools, reply.results, strict=True)
            return
        if found.tool is None:
            yield (
                None,
                result_of_nameless(
                    found.arguments, self.caller, self.box.limits, self.box.language
                ),
            )
            return
        # A rule or handler that prints must not corrupt the output.
        with contextlib.redirect_stdout(sys.stderr):
            if self.only_check:
                result = self.box.check(found.tool, found.arguments, self.caller)
            else:
                result = self.box.call(found.tool, found.arguments, self.caller, found.key or key)
        yield found.tool, result


def _run(
    *,
    only_check: bool,
    schemas: Path | None,
    key: str | None,
    files: Sequence[IO[bytes]],
    tool: str | None,
    repair: bool,
    strict: bool,
    quiet: bool,
    assignments: Sequence[str],
    permissions: Sequence[str],
    output: str,
    folder: Path | None,
) -> None:
    size = sum(map(_size, files))
    if schemas:
        (box, unapplied), caller = _schemas_alone(schemas), Context(user_id="nobody")
    else:
        project, unapplied = project_from(folder), {}
        box, caller = toolbox_of(project), caller_from(project, assignments, permissions)
    runner = _Runner(box.replace(repair=True) if repair else box, caller, only_check, strict)
    reader = CallReader({name: tool.contract for name, tool in box.tools.items()}, tool)
    counts: Counter[str] = Counter()
    is_large, on_screen = size > _LARGE_BYTES, sys.stdout.isatty()
    # Thousands of lines that say OK would push every refusal off the screen.
    quiet = quiet or (is_large and on_screen and only_check and output == "text")
    shows_bar = is_large and (quiet or not on_screen)
    with progress(size, "reading", shows_bar) as bar, contextlib.closing(runner.box):
        for file in files:
            for found in _with_progress(reader, file, bar):
                own_key = key and f"{key}/{counts.total()}"
                for name, result in runner.results(found, own_key):
                    counts[result.code] += 1
                    if checks := unapplied.pop(name or "", None):
                        if not bar.hidden:
                            erase_bar()
                        names = ", ".join(checks)
                        remark(f"Not applied to {name}, for want of facts or a caller: {names}.")
                    if not (quiet and result.success):
                        if on_screen and not bar.hidden:
                            erase_bar()
                        _show(found, name, result, output, box)
    if not counts:
        raise CannotRun("there is no call in " + ", ".join(map(_name, files)))
    if counts.total() > 1 or quiet:
        by_code = ", ".join(f"{count} {code}" for code, count in counts.most_common())
        remark(f"{counts.total()} call(s): {by_code}")
    raise SystemExit(2 if "UNAVAILABLE" in counts else 0 if set(counts) == {"OK"} else 1)


def _with_progress(
    reader: CallReader, file: IO[bytes], bar: Any
) -> Iterator[FoundCall | FoundReply]:
    position, is_measured = 0, not bar.hidden and file.seekable()
    for found in reader.read(_name(file), file):
        yield found
        if is_measured:
            bar.update(file.tell() - position)
            position = file.tell()


def _show(
    found: FoundCall | FoundReply, tool: str | None, result: Result, output: str, box: Toolbox[Any]
) -> None:
    if output == "json":
        show_json(result_as_json(tool, result) | {"source": found.place})
        return
    guessed = " (chosen by its keys)" if isinstance(found, FoundCall) and found.guessed else ""
    show_result(f"{found.place}: {tool}{guessed}" if tool else found.place, result)
    show_hints(box, tool, result)


def _schemas_alone(folder: Path) -> tuple[Toolbox[None], dict[str, list[str]]]:
    """A Toolbox that needs no application, and each tool's checks that it cannot apply."""

    def never(args: Any, ctx: Any) -> None:
        raise AssertionError("validate runs no handler")

    tools, unapplied = [], {}
    for whole in load_contracts(folder).values():
        contract, left_out = reduced(without_application(whole), lambda variable: variable == "now")
        tools.append(Tool(replace(contract, context=(), permissions=()), run=never))
        unapplied[contract.name] = [check.name for check in left_out]
    return Toolbox(tools, store=None, audit=None), unapplied


def _name(file: IO[bytes]) -> str:
    return str(getattr(file, "name", "<stdin>"))


def _size(file: IO[bytes]) -> int:
    path = Path(_name(file))
    return path.stat().st_size if path.is_file() else 0
