"""`toolcheck generate`."""

from pathlib import Path

import click

from .._project.settings import Project
from .options import project_from, project_option
from .terminal import progress, show


@click.command("generate")
@click.option("--check", is_flag=True, help="Write nothing, and fail if anything would change.")
@project_option
def generate_command(check: bool, folder: Path | None) -> None:
    """Write the typed modules, and a stub for each new tool."""
    if not generate(project_from(folder), check=check):
        raise SystemExit(1)


def generate(project: Project, *, check: bool = False) -> bool:
    """False if `check` finds drift."""
    from .._dev.codegen.drift import remove_drift
    from .._project.generation import orphaned_handlers, project_drift, write_stubs

    schemas, package = project.load_schemas(), project.shown(project.generated)
    schemas = project.own_part(schemas)
    if project.table("upstreams") and not (schemas.contracts or project.generated.exists()):
        show("there is nothing to generate: the tools of upstream servers need no code")
        return True
    with progress(len(schemas.contracts), "generating", len(schemas.contracts) > 20) as bar:
        drifts = project_drift(project, schemas, lambda: bar.update(1))
    if check and drifts:
        for line in (line for drift in drifts for line in drift.diff(package)):
            show(line)
        for drift in drifts:
            show(f"{drift.kind}: {package}/{drift.file}")
        show(f"{package}/ has drifted from the contracts: run `toolcheck generate`")
        return False
    if not check:
        remove_drift(project.generated, drifts)
        for drift in drifts:
            show(f"{'wrote' if drift.wanted else 'deleted'} {package}/{drift.file}")
        for handler in orphaned_handlers(project, drifts):
            show(
                f"{project.shown(handler)} imports a module that is gone: delete it, or correct it"
            )
        for stub in write_stubs(project, schemas):
            show(f"wrote {project.shown(stub)}: fill in this stub")
    show(f"{package}/ is up to date with {len(schemas.contracts)} contract(s)")
    return True
