"""`toolcheck import`."""

import contextlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import click

from .._contracts.loading.load import load_files, load_folder
from .._dev.importing.batch import Batch, SourceError
from .._dev.importing.openapi import import_openapi, is_openapi, title_of
from .._dev.importing.reading import read_values
from .._dev.importing.selection import Selection
from .._dev.importing.tool_lists import import_tool_lists
from .._dev.importing.writing import Plan, plan_files, shared_file_for
from .._project.application import import_path, import_reference
from .._project.settings import Project, ProjectError
from .options import project_from, project_option
from .terminal import CannotRun, remark, show


@click.command("import")
@click.argument("files", nargs=-1, type=click.File("rb"), metavar="[FILE]...")
@click.option(
    "--python",
    "references",
    multiple=True,
    metavar="MODULE:NAME",
    help="A function, model, tool, agent or server, or a list of them. Repeatable.",
)
@click.option("--name", "names", multiple=True, help="Only this tool; * is a wildcard. Repeatable.")
@click.option("--tag", "tags", multiple=True, help="Only tools with this tag. Repeatable.")
@click.option("--yaml", "as_yaml", is_flag=True, help="Write new files as YAML.")
@click.option(
    "--shared",
    metavar="NAME",
    help="Put shared definitions in _NAME. By default, the API's title or the package's name.",
)
@click.option(
    "--force", is_flag=True, help="Overwrite contracts of the same name, and say what is lost."
)
@click.option(
    "--schemas",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Write here instead of into the project.",
)
@project_option
def import_command(
    files: tuple[IO[bytes], ...],
    references: tuple[str, ...],
    names: tuple[str, ...],
    tags: tuple[str, ...],
    as_yaml: bool,
    shared: str | None,
    force: bool,
    schemas: Path | None,
    folder: Path | None,
) -> None:
    """Turn a tool list, a schema, an OpenAPI document or Python tools into contract files."""
    if bool(files) == bool(references):
        raise click.UsageError("name a FILE, or give --python MODULE:NAME, but not both")
    target = schemas or project_from(folder).schemas
    existing = load_folder(target) if target.exists() else load_files({}, "")
    selection, suffix = Selection(names, tags), ".yaml" if as_yaml else ".json"

    def shared_file(title: str) -> str:
        return shared_file_for(shared or title, existing, suffix)

    try:
        if files:
            batch = _from_files(files, selection, shared_file)
        else:
            batch = _from_python(references, selection, shared_file, folder)
        plan = plan_files(batch, existing, suffix, force=force)
    except SourceError as error:
        raise CannotRun(str(error)) from None
    _carry_out(plan, target)
    for note in batch.notes:
        remark(f"note: {note}")
    for problem in (*batch.problems, *plan.problems):
        remark(f"not imported: {problem}")
    raise SystemExit(1 if batch.problems or plan.problems or plan.kept else 0)


def _from_files(
    files: tuple[IO[bytes], ...], selection: Selection, shared_file: Callable[[str], str]
) -> Batch:
    paths = [Path(getattr(file, "name", "<stdin>")) for file in files]
    values = [
        v for file, path in zip(files, paths, strict=True) for v in read_values(file, str(path))
    ]
    try:
        if not any(map(is_openapi, values)):
            return import_tool_lists(values, paths[0].stem.strip("<>"), selection)
        if len(values) > 1:
            raise SourceError("import an OpenAPI document by itself")
        return import_openapi(values[0], paths[0], shared_file(title_of(values[0])), selection)
    except SourceError as error:
        raise SourceError(f"{', '.join(map(str, paths))}: {error}") from None


def _from_python(
    references: tuple[str, ...],
    selection: Selection,
    shared_file: Callable[[str], str],
    folder: Path | None,
) -> Batch:
    from .._dev.importing.python import import_python

    here = Path.cwd()
    try:
        project = project_from(folder)
    except ProjectError:
        # With --schemas there need be no project.
        project = Project(here, {})
    located = dict(map(_located, references))
    package = re.split("[.:]", next(iter(located)))[0]
    # What the application prints while it loads stays out of our output.
    with contextlib.redirect_stdout(sys.stderr), contextlib.chdir(here):
        objects: dict[str, Any] = {
            reference: import_reference(project, reference, [root, here, project.root / "src"])
            for reference, root in located.items()
        }
        return import_python(objects, shared_file(package), selection)


def _located(reference: str) -> tuple[str, Path]:
    """`module:name`, and a folder to import it from. People also write `server.py:name`."""
    file, _, name = reference.rpartition(":")
    if not (file.endswith(".py") and Path(file).is_file()):
        return reference, Path.cwd()
    root, module = import_path(Path(file).resolve().with_suffix(""))
    return f"{module}:{name}", root


def _carry_out(plan: Plan, target: Path) -> None:
    shown = target.relative_to(Path.cwd()) if target.is_relative_to(Path.cwd()) else target
    for write in plan.writes:
        target.mkdir(parents=True, exist_ok=True)
        (target / write.file).write_bytes(write.text.encode())
        show(f"wrote {shown / write.file}")
        for note in write.notes:
            remark(f"  note: {note}")
        for loss in write.losses:
            remark(f"  lost: {loss}")
    for name, write in plan.kept:
        remark(f"not imported: {name}: {shown / write.file} exists; --force overwrites it")
        for loss in write.losses:
            remark(f"  --force would lose {loss}")
