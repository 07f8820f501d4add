"""`toolcheck diff`."""

import os
import tomllib
from collections import Counter
from pathlib import Path

import click

from .._contracts.contract import Contract
from .._contracts.loading.faults import ContractError
from .._contracts.loading.load import load_contracts, load_files
from .._dev.diff.revisions import RevisionError, find_revision
from .._project.settings import Project, ProjectError, find_project, read_pyproject
from .findings import findings_format_option, show_findings
from .options import named_folder, project_from, project_option
from .terminal import CannotRun, remark, show


@click.command("diff")
@click.argument("old")
@click.argument("new", required=False)
@findings_format_option
@project_option
def diff_command(old: str, new: str | None, output: str, folder: Path | None) -> None:
    """Find breaking changes and weakened guards, from OLD to NEW.

    Each is a folder or a git revision. NEW is the working tree by default.
    """
    from .._dev.diff.compare import diff_contracts

    before = _contracts(old, folder)
    if new is None:
        after = project_from(folder).load_schemas().contracts
    else:
        after = _contracts(new, folder)
    findings = list(diff_contracts(before, after, fail_on_widening=_fails_on_widening(new, folder)))
    is_in_project = new is None or not os.path.isdir(new)
    show_findings(findings, output, project_from(folder).root if is_in_project else None)
    if output == "text":
        counts = Counter(finding.severity for finding in findings)
        show(
            f"{len(before)} contract(s) before, {len(after)} after: {counts['error']} error(s), "
            f"{counts['warning']} warning(s), {counts['info']} for information"
        )
    if any(finding.fails for finding in findings):
        raise SystemExit(1)


def _fails_on_widening(new: str | None, folder: Path | None) -> bool:
    """The setting of the project that NEW is, or else of the one at hand, if there is one."""
    if new is not None and _is_project(Path(new)):
        project = find_project(Path(new))
    elif named_folder(folder) or any(map(_is_project, (Path.cwd(), *Path.cwd().parents))):
        project = project_from(folder)
    else:
        return False
    setting = project.table("diff", ["fail_on_widening"]).get("fail_on_widening", False)
    if not isinstance(setting, bool):
        raise CannotRun(
            "pyproject.toml: tool.toolcheck.diff.fail_on_widening must be true or false"
        )
    return setting


def _is_project(folder: Path) -> bool:
    return folder.is_dir() and "toolcheck" in read_pyproject(folder / "pyproject.toml").get(
        "tool", {}
    )


def _contracts(name: str, folder: Path | None) -> dict[str, Contract]:
    if os.path.isdir(name):
        if _is_revision(name, folder):
            raise CannotRun(f"{name} is a folder and a revision: write ./{name} or {name}^0")
        return _in_folder(name)
    try:
        return _at_revision(name, project_from(folder))
    except RevisionError as error:
        raise CannotRun(str(error)) from None


def _is_revision(name: str, folder: Path | None) -> bool:
    try:
        find_revision(project_from(folder).root, name)
    except (RevisionError, ProjectError):
        return False
    return True


def _in_folder(name: str) -> dict[str, Contract]:
    """A folder is a schemas folder, or a project that names one."""
    path = Path(name)
    if _is_project(path):
        path /= os.path.relpath((project := find_project(path)).schemas, project.root)
    contracts = load_contracts(path)
    if not contracts:
        remark(f"the folder {name} holds no contracts")
    return contracts


def _at_revision(name: str, project: Project) -> dict[str, Contract]:
    revision = find_revision(project.root, name)
    schemas = _schemas_then(revision.read("pyproject.toml"), project)
    files = revision.schema_files(schemas)
    if files is None:
        remark(f"{name} has no {schemas}/, so it counts as having no tools")
    try:
        return load_files(files or {}, schemas).contracts
    except ContractError as error:
        raise CannotRun(f"the contracts at {name} are faulty:\n{error}") from None


def _schemas_then(pyproject: bytes | None, project: Project) -> str:
    """Where a revision's own settings put the schemas, since the folder may have moved."""
    try:
        settings = tomllib.loads((pyproject or b"").decode("utf-8-sig"))["tool"]["toolcheck"]
        project = Project(project.root, dict(settings))
    except (ValueError, KeyError, TypeError):
        pass
    return project.shown(project.schemas)
