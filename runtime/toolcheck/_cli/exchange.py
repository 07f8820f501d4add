"""`toolcheck export`."""

import json
from pathlib import Path

import click

from .._providers.export import Exporter
from .._providers.targets import TARGETS
from .options import contracts_from, project_option, schemas_option
from .terminal import remark, show


@click.command("export")
@click.option("--for", "target", required=True, type=click.Choice(list(TARGETS)))
@click.option("--strict", is_flag=True, help="Use the target's strict mode where it can be used.")
@schemas_option
@project_option
def export_command(target: str, strict: bool, schemas: Path | None, folder: Path | None) -> None:
    """Print the contracts as a provider's tool list. What changed goes to standard error."""
    contracts = contracts_from(folder, schemas).values()
    export = Exporter(contracts, TARGETS[target]).export(strict=strict)
    for line in json.dumps(export.definitions, indent=2, ensure_ascii=False).split("\n"):
        show(line)
    for note in export.notes:
        remark(f"{'warning' if note.is_warning else 'note'}: {note}")
    if strict and not TARGETS[target].strict:
        remark(f"note: {target} has no strict flag on a tool, so --strict changes nothing")
