"""`toolcheck lint`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

import click

from .._contracts.loading.load import load_folder
from .._dev.lint.rules import RULES, reference
from .._dev.lint.run import lint
from .._dev.lint.settings import KEYS, Settings, SettingsError, read_settings
from .._project.settings import Project, ProjectError
from .findings import findings_format_option, show_findings
from .options import named_folder, project_from, project_option, schemas_option
from .terminal import show, show_json


@click.command("lint")
@click.option("--rules", "list_rules", is_flag=True, help="List the rules, and check nothing.")
@schemas_option
@project_option
@findings_format_option
def lint_command(list_rules: bool, schemas: Path | None, folder: Path | None, output: str) -> None:
    """Check the contracts for poor parameter design."""
    if list_rules:
        _show_rules(output)
        return
    if schemas:
        is_named = named_folder(folder)
        settings = _settings(project_from(folder)) if is_named else Settings()
        loaded, root = load_folder(schemas), Path()
    else:
        project = project_from(folder)
        settings, loaded, root = _settings(project), project.load_schemas(), project.root
    findings = lint(loaded.contracts.values(), settings)
    show_findings(findings, output, root)
    counts = Counter(finding.severity for finding in findings)
    summary = ", ".join(f"{count} {severity}(s)" for severity, count in sorted(counts.items()))
    if output == "text":
        show(f"{summary or 'no findings'} in {len(loaded.contracts)} contract(s)")
    if any(finding.fails for finding in findings):
        raise SystemExit(1)


def _settings(project: Project) -> Settings:
    try:
        return read_settings(project.table("lint", KEYS))
    except SettingsError as error:
        raise ProjectError(f"pyproject.toml: tool.toolcheck.lint.{error}") from None


def _show_rules(output: str) -> None:
    if output == "json":
        for rule in RULES.values():
            show_json(asdict(rule))
    else:
        for line in reference():
            show(line)
