"""How much a document makes. Through references, a small one can make very much."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from ...._contracts.schema.walk import subschemas
from ..batch import SourceError, Unsupported
from .bodies import schema_in
from .document import ApiDocument, listed, members

# The schema objects of all contracts together. A body counts once for each operation that takes it.
MAX_OBJECTS = 500_000


def check_count(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise SourceError(f"it makes more than {MAX_OBJECTS:,} schemas, the limit for import")


def check_size(document: ApiDocument, operations: Iterable[tuple[Any, Any]]) -> None:
    """Refuse a document before anything is converted, by an estimate of what its contracts hold.

    Each of `operations` is a path item, and one operation in it.
    """
    sizes: dict[int, int] = {}

    def size_below(schema: Any) -> int:
        if not isinstance(schema, dict):
            return 0
        if id(schema) not in sizes:
            sizes[id(schema)] = sum(1 + size_below(child) for _, child in subschemas(schema))
        return sizes[id(schema)]

    total = 0
    for item, operation in operations:
        # Conversion reports a faulty operation.
        with contextlib.suppress(Unsupported):
            total += sum(map(size_below, _copied(document, item, operation)))
        check_count(total)


def _copied(document: ApiDocument, item: Any, operation: Any) -> Iterator[Any]:
    """The schemas that stand in an operation's own contract, and not in the shared file."""
    for parameter in (*listed(item, "parameters"), *listed(operation, "parameters")):
        yield schema_in(document.resolved(parameter, "a parameter"))
    for status, response in members(operation, "responses").items():
        if status.startswith("2"):
            yield _first_schema(document, response)
    yield from document.conjuncts(_first_schema(document, members(operation, "requestBody")))


def _first_schema(document: ApiDocument, holder: Any) -> Any:
    content = document.content(document.resolved(holder, "a body"))
    return schema_in(next(iter(content.values()), None))
