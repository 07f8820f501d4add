"""Loading contracts from a folder, from files in memory, or from one definition."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ..._base.text.jsontext import JsonPath
from ..contract import SCHEMA_KEYS, Contract, Source, contract_from
from ..rules import verified
from ..schema.schema import Schema
from ..schema.walk import declared_properties
from .checks import contract_problems, parameters_problems, schema_problems
from .dialect import LATEST, META_SCHEMAS, draft_named, old_tuples
from .faults import ContractError, Document, Fault, Origin
from .files import (
    is_schema_file,
    is_shared,
    looks_like_contract,
    parse_document,
)
from .forms import read_form
from .guards import budget_conflicts, guard_faults
from .link import Library, LinkError, link

_NOT_READ = (
    "looks like a contract, but only .json, .yaml and .yml files are read: convert it, "
    "or start its name with _ to have it ignored"
)
_OLD_TUPLE = (
    "a list under items is draft 7's spelling of a tuple: write prefixItems (and items for "
    f'additionalItems), or add "$schema": "{META_SCHEMAS[7]}"'
)


@dataclass(frozen=True)
class Folder:
    """A schemas folder: its contracts by name, and its shared files by path."""

    contracts: dict[str, Contract]
    shared: dict[str, Document]
    library: Library


def load_contracts(folder: str | os.PathLike[str]) -> dict[str, Contract]:
    """Every contract under `folder`, by name. Raises one `ContractError` for all faults."""
    return load_folder(Path(folder)).contracts


def read_contract(definition: Mapping[str, Any], *, name: str = "tool") -> Contract:
    """A contract from one definition in any published form. `name` names a bare schema."""
    text = json.dumps(definition, indent=2)
    document = Document("contract.json", str(definition.get("name", name)), text, json.loads(text))
    contract = link_contract(document, name, {}, Library({}))
    return verified([contract], complete=False)[contract.name]


def load_folder(folder: Path, shown: str | None = None) -> Folder:
    """`shown` is the folder's name in faults, if it should not be the path given."""
    shown = folder.as_posix() if shown is None else shown
    if not folder.is_dir():
        raise ContractError([Fault(shown, "is not a folder")])
    files, faults = {}, []
    for path in folder.rglob("*"):
        file = path.relative_to(folder).as_posix()
        if not is_schema_file(file):
            if path.is_file() and looks_like_contract(file, path):
                faults.append(Fault(f"{shown}/{file}", _NOT_READ))
            continue
        if path.is_dir():
            continue
        # Names are UTF-8 whatever the locale says, so that a reference finds its file.
        file = os.fsencode(file).decode(errors="replace")
        try:
            if is_shared(file) and not path.resolve().is_relative_to(folder.resolve()):
                faults.append(Fault(f"{shown}/{file}", "is a link that leaves the folder"))
            else:
                files[file] = path.read_bytes()
        except OSError as error:
            faults.append(Fault(f"{shown}/{file}", f"cannot be read: {error.strerror}"))
    return load_files(files, shown, faults)


def load_files(files: Mapping[str, bytes], shown: str, earlier: Iterable[Fault] = ()) -> Folder:
    """Load a folder from its files' contents, by relative POSIX path."""
    faults, documents = list(earlier), []
    for file in sorted(files):
        try:
            documents.append(parse_document(file, files[file], shown))
        except ContractError as error:
            faults += error.faults
    shared = {}
    for document in (d for d in documents if is_shared(d.file)):
        problems = [document.fault(*problem) for problem in _problems(document.value, LATEST)]
        faults += problems
        if not problems:
            shared[document.file] = document
    library = Library({file: document.value for file, document in shared.items()})
    found: dict[str, tuple[Contract, Document]] = {}
    for document in (d for d in documents if not is_shared(d.file)):
        try:
            contract = link_contract(document, PurePosixPath(document.file).stem, shared, library)
        except ContractError as error:
            faults += error.faults
            continue
        first, first_document = found.setdefault(contract.name.casefold(), (contract, document))
        if first is not contract:
            cause = f"{first_document.shown} names a tool {first.name} too"
            if first.name != contract.name:
                cause += ", and names must differ by more than case"
            faults.append(document.fault(("name",), cause))
    contracts = [contract for contract, _ in found.values()]
    # A fact's tool may be in one of the files that failed to load.
    complete = not faults
    faults += budget_conflicts(contracts)
    try:
        contracts = list(verified(contracts, complete=complete).values())
    except ContractError as error:
        faults += error.faults
    if faults:
        raise ContractError(faults)
    contracts.sort(key=lambda contract: contract.name.casefold())
    return Folder({contract.name: contract for contract in contracts}, shared, library)


def link_contract(
    document: Document, stem: str, shared: Mapping[str, Document], library: Library
) -> Contract:
    """Check one file's contract, and link it. `stem` names a bare schema."""
    if isinstance(document.value, dict) and "openapi" in document.value:
        cause = "is an OpenAPI document: keep it outside this folder, and run `toolcheck import`"
        raise ContractError([document.fault((), cause)])
    form = read_form(document.value, stem)
    faults = [document.fault(*problem) for problem in form.problems]
    if faults and not form.values:
        raise ContractError(faults)

    def report(path: JsonPath, cause: str) -> None:
        at = (*form.paths.get(str(path[0]), ()), *path[1:]) if path else ()
        faults.append(document.fault(at, cause))

    for problem in contract_problems(form.values):
        report(*problem)
    draft = draft_named(document.value.get("$schema")) or LATEST
    stated, origins = dict(form.values), dict[int, Origin]()
    for key in (key for key in SCHEMA_KEYS if isinstance(stated.get(key), dict)):
        problems = _problems(stated[key], draft)
        if key == "parameters":
            problems += parameters_problems(stated[key])
        for path, cause in problems:
            report((key, *path), cause)
        try:
            if not problems:
                origin = Origin(document.file, form.paths.get(key, ()))
                linked = link(stated[key], origin, library, draft)
                stated[key] = linked.schema
                origins.update(linked.origins)
        except LinkError as error:
            faults += [shared.get(at.file, document).fault(at.path, c) for at, c in error.problems]
    if not faults:
        for problem in _linked_problems(stated):
            report(*problem)
    if faults:
        raise ContractError(faults)
    ignored = stated.get("x-lint-ignore", {})
    contract = contract_from(stated, Source(document, form.paths, origins, shared, ignored))
    if faults := guard_faults(contract):
        raise ContractError(faults)
    return contract


def _problems(schema: Any, draft: int) -> list[tuple[JsonPath, str]]:
    """What is wrong with a schema, with the way out where it spells a tuple as draft 7 did."""
    tuples = old_tuples(schema, draft)
    return [
        (path, _OLD_TUPLE if path in tuples else cause)
        for path, cause in schema_problems(schema, draft)
    ]


def _linked_problems(stated: dict[str, Any]) -> Iterable[tuple[JsonPath, str]]:
    for key in (key for key in SCHEMA_KEYS if key in stated):
        try:
            Schema(stated[key]).is_valid(None)
        except ValueError as error:
            yield (key,), str(error).splitlines()[0]
            return
    schema = Schema(stated["parameters"])
    if "object" not in schema.kinds(schema.root):
        yield ("parameters", "type"), "arguments are an object, and this schema accepts none"
    declared = declared_properties(schema.conjuncts(schema.root))
    for index, name in enumerate(stated.get("context", ())):
        if name in declared and name not in stated.get("fill", ()):
            yield ("context", index), f"{name} comes from the host, so it cannot be a parameter too"
