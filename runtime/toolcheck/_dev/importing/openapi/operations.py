"""Finding a document's operations, and making a contract of each."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...._base.text.strings import shorten, words
from ...._contracts.request import is_json
from ...codegen.naming import identifier
from ..batch import Batch, Imported, SourceError, Unsupported
from ..selection import Selection
from .arguments import Arguments
from .bodies import is_file, schema_in
from .credentials import Credentials
from .document import ApiDocument, members, text, texts
from .risk import changing_verb
from .schemas import Definition, Schemas
from .servers import own_server
from .size import check_size

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
# The longest name that every provider takes.
_MAX_NAME = 64
# A contract holds a copy of all that it reaches, and in some APIs every result reaches everything.
_MAX_RESULT_DEFINITIONS = 200
_MAX_ARGUMENT_DEFINITIONS = 1000
MAX_OPERATIONS = 20_000


class _Operation(NamedTuple):
    name: str
    method: str
    path: str
    item: dict[str, Any]
    stated: dict[str, Any]

    @property
    def names(self) -> set[str]:
        return {self.name, text(self.stated, "operationId") or self.name}


def is_openapi(value: Any) -> bool:
    return isinstance(value, dict) and ("openapi" in value or "swagger" in value)


def title_of(value: dict[str, Any]) -> str:
    return text(value.get("info"), "title")


def import_openapi(
    value: dict[str, Any],
    path: Path,
    shared_file: str,
    selection: Selection,
    host_headers: Iterable[str] = (),
) -> Batch:
    """The chosen operations of a document that was read from `path`.

    `host_headers` are known to be set by the host, so they become no arguments.
    """
    if not re.match(r"3\.[012]\b", str(value.get("openapi"))):
        version = shorten(str(value.get("openapi", value.get("swagger"))), 20)
        raise SourceError(f"version {version} is not read: convert it to OpenAPI 3.0 or 3.1")
    document, batch = ApiDocument(value, path), Batch(shared_file=shared_file)
    operations = list(itertools.islice(_operations(document, batch.problems), MAX_OPERATIONS + 1))
    if len(operations) > MAX_OPERATIONS:
        raise SourceError(f"it has more than {MAX_OPERATIONS:,} operations, the limit for import")
    check_size(document, ((operation.item, operation.stated) for operation in operations))
    if not (operations or batch.problems):
        raise SourceError("there is no operation under its paths")
    selection.check(
        {name for operation in operations for name in operation.names},
        {tag for operation in operations for tag in texts(operation.stated, "tags")},
    )
    schemas, credentials = Schemas(document, shared_file), Credentials(document, host_headers)
    used: dict[str, Definition] = {}
    # All are converted, so that a definition has the same name whichever operations are chosen.
    for operation in operations:
        is_chosen = selection.takes(operation.names, texts(operation.stated, "tags"))
        try:
            tool, definitions = _contract(operation, document, schemas, credentials)
        except Unsupported as reason:
            label = f"{operation.name} ({operation.method} {operation.path})"
            batch.problems += [f"{label}: {reason}"] * is_chosen
            continue
        if is_chosen:
            batch.tools.append(tool)
            used |= definitions
    for name, definition in sorted(used.items()):
        batch.definitions[name] = schemas.in_shared_file(definition.schema)
        batch.notes += [f"{shared_file}: {name}: {note}" for note in definition.notes]
    if document.ignored:
        ignored = shorten(", ".join(document.ignored), 2000)
        batch.notes.append(f"OpenAPI 3.0 ignores what stands beside a $ref, as here: {ignored}")
    if members(value, "webhooks"):
        batch.notes.append("webhooks are requests that the API sends, so they are not tools")
    return batch


def _operations(document: ApiDocument, problems: list[str]) -> Iterator[_Operation]:
    taken = Counter[str]()
    for path, stated in members(document.root, "paths").items():
        try:
            item = {} if path.startswith("x-") else document.resolved(stated, "the path item")
        except Unsupported as reason:
            problems.append(f"{path}: {reason}")
            continue
        methods = {key: value for key, value in item.items() if key in _METHODS}
        for method, operation in (methods | members(item, "additionalOperations")).items():
            try:
                operation = document.resolved(operation, "the operation")
            except Unsupported as reason:
                problems.append(f"{method.upper()} {path}: {reason}")
                continue
            name = _free_name(text(operation, "operationId"), f"{method} {path}", taken)
            yield _Operation(name, method.upper(), path, item, operation)


def _free_name(operation_id: str, route: str, taken: Counter[str]) -> str:
    """A name that providers take, and that differs from earlier ones in more than its case.

    `taken` counts how often each name, and each name of a generated module, was asked for.
    """
    spellings = (operation_id, "_".join(words(route)))
    legal = (re.sub(r"[^A-Za-z0-9_-]+", "_", spelling).strip("_-") for spelling in spellings)
    name = stem = next(filter(None, legal), "operation")[:_MAX_NAME]
    while taken[name.lower()] or taken[identifier(name, "tool")]:
        number = taken[stem.lower()] = max(taken[stem.lower()], 1) + 1
        name = f"{stem[: _MAX_NAME - 1 - len(str(number))]}_{number}"
    taken.update({name.lower(), identifier(name, "tool")})
    return name


def _contract(
    operation: _Operation, document: ApiDocument, schemas: Schemas, credentials: Credentials
) -> tuple[Imported, dict[str, Definition]]:
    url = operation.path.partition("#")[0]  # a suffix only sets operations of one path apart
    arguments = Arguments(document, schemas, credentials, operation.method)
    parameters = arguments.build(url, operation.item, operation.stated)
    definitions, notes = schemas.definitions(parameters, _MAX_ARGUMENT_DEFINITIONS), arguments.notes
    contents = {
        "name": operation.name,
        "description": _description(operation),
        "risk": _risk(operation, notes),
        "parameters": parameters,
    }
    try:
        if (returns := _returns(operation, document, schemas, notes)) is not None:
            definitions |= schemas.definitions(returns, _MAX_RESULT_DEFINITIONS)
            # Published documents are often wrong about their own answers.
            contents |= {"returns": returns, "on_bad_result": "log"}
    except Unsupported as reason:
        notes.append(f"there is no returns: {reason}")
    if (stated := text(operation.stated, "operationId")) not in ("", operation.name):
        notes.append(f"the operation {shorten(stated, 100)} is called {operation.name}")
    if operation.stated.get("deprecated") is True:
        notes.append("the operation is deprecated")
    if members(operation.stated, "callbacks"):
        notes.append("its callbacks are left out")
    route = {"method": operation.method, "url": url}
    if server := own_server(document.root, operation.item, operation.stated):
        route["server"] = server
        notes.append(f"it has a server of its own: {server}")
    contents["x-openapi"] = route | arguments.request
    return Imported(contents, tuple(dict.fromkeys(notes)), frozenset(definitions)), definitions


def _risk(operation: _Operation, notes: list[str]) -> str:
    if operation.method != "GET":
        return "high"
    if verb := changing_verb(text(operation.stated, "operationId"), operation.path):
        notes.append(f'it is a GET, but its name says "{verb}": lower the risk if it only reads')
    return "high" if verb else "read"


def _description(operation: _Operation) -> str:
    for holder in (operation.stated, operation.item):
        summary, description = text(holder, "summary"), text(holder, "description")
        if description.startswith(summary.rstrip(".")):
            summary = ""
        if summary or description:
            return f"{summary}\n\n{description}".strip()
    return f"{operation.method} {operation.path}"


def _returns(
    operation: _Operation, document: ApiDocument, schemas: Schemas, notes: list[str]
) -> Any:
    """What any 2xx response holds, with null for one that is empty. None if all are."""
    branches, left_out = [], list[str]()
    for status, stated in members(operation.stated, "responses").items():
        if status.startswith("2"):
            content = document.content(document.resolved(stated, f"response {status}"))
            schema = _result_schema(document, content) if content else {"type": "null"}
            if (converted := schemas.convert(schema, "response", left_out)) not in branches:
                branches.append(converted)
    notes += [f"returns: {note}" for note in left_out]
    if branches in ([], [{"type": "null"}]):
        return None
    return branches[0] if len(branches) == 1 else {"anyOf": branches}


def _result_schema(document: ApiDocument, content: dict[str, Any]) -> Any:
    in_order = sorted(content, key=lambda media_type: not is_json(media_type))
    stated = [s for media_type in in_order if (s := schema_in(content[media_type])) is not None]
    for schema in stated:
        if not is_file(document, schema):
            return schema
    cause = "is a file" if stated else "has no schema"
    raise Unsupported(f"the response ({', '.join(content)}) {cause}")
