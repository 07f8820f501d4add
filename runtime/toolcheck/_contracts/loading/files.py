"""Which files of a schemas folder are read, and how."""

import re
from pathlib import Path, PurePosixPath

from ..._base.text.jsontext import JsonError, parse_json
from .faults import ContractError, Document, Fault

_YAML = (".yaml", ".yml")
_JSON_DIALECTS = (".jsonc", ".json5", ".hjson")
# Backups, prose, code and recorded calls may well hold the text of a contract, and are not one.
_BYSTANDERS = (
    *("~", ".bak", ".orig", ".rej", ".old", ".tmp", ".disabled", ".example", ".sample"),
    *(".md", ".mdx", ".rst", ".html", ".py", ".pyi", ".pyc", ".js", ".ts", ".jsonl", ".ndjson"),
)
_SCHEMA_KEY = re.compile(
    rb"""(?mx) (?:^|[{,]) [ \t]* ["']? (?:parameters|input_schema|inputSchema|properties) ["']?
    [ \t]* [:=] | ^\[parameters\b"""
)
_SNIFFED_BYTES = 2**16


def is_schema_file(file: str) -> bool:
    """Whether a file, named by its POSIX path in the folder, is a contract or a shared file."""
    return file.lower().endswith((".json", *_YAML)) and not _is_hidden(file)


def is_yaml(file: str) -> bool:
    return file.lower().endswith(_YAML)


def is_shared(file: str) -> bool:
    return any(part.startswith("_") for part in file.split("/"))


def looks_like_contract(file: str, path: Path) -> bool:
    """Whether someone probably meant a file that is not read to be a contract."""
    if _is_hidden(file) or is_shared(file) or file.lower().endswith(_BYSTANDERS):
        return False
    if file.lower().endswith(_JSON_DIALECTS):
        return True
    try:
        with path.open("rb") as opened:
            return bool(_SCHEMA_KEY.search(opened.read(_SNIFFED_BYTES)))
    except OSError:
        return False


def parse_document(file: str, data: bytes, folder: str) -> Document:
    """One file of `folder`, as JSON or YAML by its name. Raises `ContractError`."""
    shown = str(PurePosixPath(folder, file))
    if is_yaml(file):
        # Imported here, so that a process without YAML contracts never loads the parser.
        from ..._base.text.yamltext import YamlError, parse_yaml

        try:
            value, position = parse_yaml(data)
        except YamlError as error:
            fault = Fault(shown, error.cause, line=error.line, column=error.column)
            raise ContractError([fault]) from None
        return Document(file, shown, data.decode("utf-8-sig"), value, position)
    try:
        value = parse_json(data)
    except JsonError as error:
        cause = "ends too early" if error.cause == "cut_off" else JsonError(error.cause).sentence()
        cause = cause if data.strip() else "is empty"
        raise ContractError([Fault(shown, cause, line=error.line, column=error.column)]) from None
    return Document(file, shown, data.decode("utf-8-sig"), value)


def _is_hidden(file: str) -> bool:
    return any(part.startswith(".") for part in file.split("/"))
