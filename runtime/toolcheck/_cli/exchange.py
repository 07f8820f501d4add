"""`toolcheck export` and `toolcheck import`."""

import json
from pathlib import Path
from typing import IO, Any

import click

from .._codegen.naming import identifier
from .._contract.faults import ContractError
from .._contract.load import load_folder, read_contract
from .._importing.tool_lists import as_contract_file, definitions_in, is_built_in
from .._providers.export import Exporter
from .._providers.targets import TARGETS
from .._text.jsontext import JsonError, parse_json
from .options import contracts_from, project_from, project_option, schemas_option
from .terminal import CannotRun, remark, show


@click.command("export")
@click.option("--for", "target", required=True, type=click.Choice(list(TARGETS)))
@click.option("--strict", is_flag=True, help="Use the target's strict mode where it can be used.")
@schemas_option
@project_option
def export_command(target: str, strict: bool, schemas: Path | None, folder: Path | None) -> None:
    """Print the contracts as a provider's tool list. What changed goes to standard error."""
    contracts = contracts_from(folder, schemas).values()
    export = Exporter(contracts, TARGETS[target]).export(strict=strict)
    for line in _pretty(export.definitions).split("\n"):
        show(line)
    for note in export.notes:
        remark(f"{'warning' if note.is_warning else 'note'}: {note}")
    if strict and not TARGETS[target].strict:
        remark(f"note: {target} has no strict flag on a tool, so --strict changes nothing")


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--force", is_flag=True, help="Overwrite the contracts of the same name.")
@click.option(
    "--schemas",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Write here instead of into the project.",
)
@project_option
def import_command(file: IO[bytes], force: bool, schemas: Path | None, folder: Path | None) -> None:
    """Turn a tool list, a tools/list result or a schema into contract files."""
    source = Path(getattr(file, "name", "tool"))
    try:
        definitions = list(definitions_in(parse_json(file.read())))
    except JsonError as error:
        raise CannotRun(f"{source}: {error}") from None
    if not definitions:
        raise CannotRun(f"{source} holds no tool")
    schemas = schemas or project_from(folder).schemas
    schemas.mkdir(parents=True, exist_ok=True)
    existing = {
        identifier(name, "tool"): schemas / contract._source.document.file
        for name, contract in load_folder(schemas).contracts.items()
        if contract._source
    }
    written: set[Path] = set()
    problems = []
    for number, definition in enumerate(definitions, 1):
        if is_built_in(definition):
            remark(f"skipped entry {number}: a provider's own tool has no schema")
            continue
        try:
            if not isinstance(definition, dict):
                problems.append(f"entry {number} is not a tool definition")
                continue
            name = read_contract(definition, name=source.stem.strip("<>")).name
        except ContractError as error:
            problems += [f"entry {number}: {f.file}: {f.path}: {f.cause}" for f in error.faults]
            continue
        stem = identifier(name, "tool")
        path = existing.get(stem, schemas / f"{stem}.json")
        if path in written:
            problems.append(f"{name}: an earlier entry has this name too")
        elif path.exists() and not force:
            problems.append(f"{name}: {path} exists; --force overwrites it")
        else:
            path.write_bytes((_pretty(as_contract_file(definition, name)) + "\n").encode())
            written.add(path)
            show(f"wrote {path}")
    for problem in problems:
        remark(f"not imported: {problem}")
    raise SystemExit(1 if problems else 0)


def _pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
