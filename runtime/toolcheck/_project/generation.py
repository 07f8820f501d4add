"""Bringing a project's generated package and handler stubs in line with its contracts."""

from collections.abc import Callable
from pathlib import Path

from .._base.extras import require_generator
from .._contracts.loading.load import Folder
from .._contracts.schema.rich import uses_rich_formats
from .._dev.codegen.drift import Drift, find_drift, imported_modules, missing_stubs
from .._dev.codegen.naming import module_names
from .application import import_path
from .misplaced import check_paths
from .settings import Project, ProjectError


def project_drift(
    project: Project, folder: Folder, on_file: Callable[[], None] = lambda: None
) -> list[Drift]:
    """Generate in memory, and compare. `on_file` is called as each file is ready."""
    require_generator()
    from .._dev.codegen.render import render_package

    folder = project.own_part(folder)
    check_paths(project, set(module_names(folder.contracts.values())))
    _refuse_plain_types(project, folder)
    wanted = {}
    for name, text in render_package(folder):
        wanted[name] = text
        on_file()
    return find_drift(project.generated, wanted)


def _refuse_plain_types(project: Project, folder: Folder) -> None:
    """Handlers that asked for text and floats must not get other types unawares."""
    if project.settings.get("types") != "plain":
        return
    contracts = folder.contracts.values()
    if changed := [c.name for c in contracts if uses_rich_formats(c.parameters, c.returns)]:
        raise ProjectError(
            'pyproject.toml: types = "plain" can no longer be generated. Change the handlers of '
            f"{', '.join(changed)} to take date, time, datetime, UUID and Decimal, "
            "then delete that line. Until then the modules that you have keep working"
        )


def orphaned_handlers(project: Project, drifts: list[Drift]) -> list[Path]:
    gone = {drift.file.removesuffix(".py") for drift in drifts if drift.wanted is None}
    if not (gone and project.handlers):
        return []
    imports = imported_modules(project.handlers, project.generated.name)
    return [path for path, modules in imports.items() if modules & gone]


def write_stubs(project: Project, folder: Folder) -> list[Path]:
    """Write a stub for each tool that has no handler. No file is ever overwritten."""
    from .._dev.codegen.render import render_stub

    handlers, written = project.handlers, []
    if handlers is None:
        return []
    package = import_path(project.generated)[1]
    contracts = project.own_part(folder).contracts.values()
    missing = missing_stubs(handlers, project.generated.name, contracts)
    for module, contract in missing.items():
        if not handlers.exists():
            handlers.mkdir(parents=True)
            (handlers / "__init__.py").touch()
        written.append(handlers / f"{module}.py")
        with written[-1].open("xb") as stub:
            stub.write(render_stub(contract, f"{package}.{module}").encode())
    return written
